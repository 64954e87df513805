//! Argo CD.

use std::rc::Rc;

use serde_json::Value;

use super::catalogue::family;
use super::deployer::{AnyDeployer, Deployer, Evidence, Keeper, Method, NoRecord, Record, Tool, latest_deploying};
use crate::apply::rehearsal::{Halt, Rehearsal};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::model::entry::Owner;

const MANAGER: &str = "argocd-controller";

pub static TOOL: Tool = Tool {
    client: "argocd",
    default_manager: MANAGER,
    force_flag: None,
    recognise,
    assume: |_, _| Rc::new(ArgoCd { method: Method::ServerSide, record: None }),
};

struct ArgoCd {
    method: Method,
    record: Option<Record>,
}

fn is_argo(owner: &Owner) -> bool {
    owner.subresource.is_none() && family(owner) == Some(TOOL.client)
}

fn recognise(evidence: &Evidence) -> Option<AnyDeployer> {
    let entry = latest_deploying(evidence.object, is_argo)?;

    let own = evidence.last_applied.filter(|last| last.is_sound() && last.writers.iter().any(|writer| is_argo(writer)));
    let record =
        own.map(|last_applied| Record { keeper: Keeper::LastApplied, manifest: last_applied.manifest.clone() });

    Some(Rc::new(ArgoCd { method: Method::shown_by(&entry.owner), record }))
}

impl Deployer for ArgoCd {
    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn method(&self) -> Method {
        self.method
    }

    fn manager(&self) -> &str {
        MANAGER
    }

    fn wrote(&self, owner: &Owner) -> bool {
        is_argo(owner)
    }

    fn forces(&self) -> bool {
        true
    }

    fn record(&self) -> Option<Result<&Record, &NoRecord>> {
        self.record.as_ref().map(Ok)
    }

    fn deploy(&self, manifest: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        rehearsal.apply(ApplyRequest { manifest, manager: MANAGER, force: Force::Always })
    }
}
