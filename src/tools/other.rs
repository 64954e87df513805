//! Any other program that keeps an object to a manifest. An applier is taken to send one plain request.

use std::rc::Rc;

use serde_json::Value;

use super::catalogue::Catalogued;
use super::deployer::{AnyDeployer, Deployer, Method, Tool, Wish};
use super::evidence::Evidence;
use super::kubectl;
use crate::apply::rehearsal::{Halt, Rehearsal};
use crate::apply::three_way::{ClientPatch, PatchKind};
use crate::apply::typed;
use crate::model::entry::{Operation, Owner, fields_of};
use crate::model::patch::Validation;

pub static TOOL: Tool = Tool {
    name: "other",
    title: "another tool",
    client: "raw",
    default_manager: kubectl::SERVER_SIDE,
    patch_manager: None,
    own_names: &[],
    has_units: false,
    force_flag: None,
    recognise: |_| None,
    assume,
};

/// Known only by its entry.
pub struct OtherTool {
    owner: Owner,
    method: Method,
}

impl OtherTool {
    pub fn shown_by(owner: &Owner) -> Self {
        Self { owner: owner.clone(), method: Method::shown_by(owner) }
    }
}

fn assume(wish: &Wish, _: &Evidence) -> AnyDeployer {
    let manager = wish.manager.as_deref().unwrap_or(TOOL.default_manager);
    Rc::new(OtherTool::shown_by(&Owner::new(manager, Operation::Apply, "")))
}

impl Deployer for OtherTool {
    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn method(&self) -> Method {
        self.method
    }

    fn manager(&self) -> &str {
        &self.owner.manager
    }

    fn wrote(&self, owner: &Owner) -> bool {
        owner.subresource.is_none() && owner.is_same_tool(&self.owner)
    }

    /// An Update entry is left by a patch and by a replacement alike.
    fn alternative(&self) -> Option<AnyDeployer> {
        let replacing = Self { owner: self.owner.clone(), method: Method::Replace };
        (self.method == Method::ClientSide).then(|| Rc::new(replacing) as AnyDeployer)
    }

    fn deploy(&self, manifest: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        match self.method {
            Method::ServerSide => rehearsal.apply(kubectl::unforced(manifest, self.manager())),
            Method::Replace => rehearsal.replace(manifest, self.manager()),
            Method::ClientSide => {
                let (live, ty) = (rehearsal.state(), rehearsal.ty());
                let original = typed::extract(&live.body, &fields_of(live.entries_where(|one| self.wrote(one))), ty);
                let patch = ClientPatch::three_way(PatchKind::taken_by(ty), &original, manifest, &live.body, ty)?;
                rehearsal.patch(&patch, self.manager(), Validation::Lenient)
            }
        }
    }
}
