//! Any other program that keeps an object to a manifest. An applier is taken to send one plain request.

use std::rc::Rc;

use serde_json::Value;

use super::managers::KnownManager;
use super::{AnyDeployer, ClientOptions, Deployer, Evidence, Method, Tool, kubectl};
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::simulation::{Simulation, SimulationError};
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

fn assume(client_options: &ClientOptions, _: &Evidence) -> AnyDeployer {
    let manager = client_options.manager.as_deref().unwrap_or(TOOL.default_manager);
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

    fn deploy(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        match self.method {
            Method::ServerSide => simulation.apply(kubectl::unforced(manifest, self.manager())),
            Method::Replace => simulation.replace(manifest, self.manager()),
            Method::ClientSide => {
                let (live, ty) = (simulation.state(), simulation.ty());
                let original = typed::extract(&live.body, &fields_of(live.entries_where(|one| self.wrote(one))), ty);
                let patch = ClientPatch::three_way(PatchKind::for_type(ty), &original, manifest, &live.body, ty)?;
                simulation.patch(&patch, self.manager(), Validation::Lenient)
            }
        }
    }
}
