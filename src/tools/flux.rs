//! Flux's kustomize-controller.

use std::rc::Rc;

use serde_json::Value;

use super::deployer::{AnyDeployer, Deployer, Evidence, Method, Tool, latest_deploying};
use crate::apply::rehearsal::{Halt, Rehearsal};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::model::entry::Owner;

const MANAGER: &str = "kustomize-controller";

pub static TOOL: Tool =
    Tool { client: "flux", default_manager: MANAGER, force_flag: None, recognise, assume: |_, _| Rc::new(Flux) };

struct Flux;

fn recognise(evidence: &Evidence) -> Option<AnyDeployer> {
    latest_deploying(evidence.object, |owner| Flux.wrote(owner))?;
    Some(Rc::new(Flux))
}

impl Deployer for Flux {
    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn method(&self) -> Method {
        Method::ServerSide
    }

    fn manager(&self) -> &str {
        MANAGER
    }

    fn wrote(&self, owner: &Owner) -> bool {
        owner.is_named(MANAGER)
    }

    fn forces(&self) -> bool {
        true
    }

    fn deploy(&self, manifest: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        rehearsal.apply(ApplyRequest { manifest, manager: MANAGER, force: Force::Always })
    }
}
