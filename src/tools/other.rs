//! Any other program that keeps an object to a manifest. It is taken to send one plain request.

use std::rc::Rc;

use serde_json::Value;

use super::catalogue::Catalogued;
use super::deployer::{Deployer, Method, Tool};
use super::kubectl;
use crate::apply::rehearsal::{Halt, Rehearsal};
use crate::model::entry::{Operation, Owner};

pub static TOOL: Tool = Tool {
    client: "raw",
    default_manager: kubectl::SERVER_SIDE,
    force_flag: None,
    recognise: |_| None,
    assume: |manager, _| Rc::new(OtherTool(Owner::new(manager, Operation::Apply, ""))),
};

/// Known only by its entry.
pub struct OtherTool(pub Owner);

impl Deployer for OtherTool {
    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn method(&self) -> Method {
        Method::shown_by(&self.0)
    }

    fn manager(&self) -> &str {
        &self.0.manager
    }

    fn wrote(&self, owner: &Owner) -> bool {
        owner.subresource.is_none() && owner.is_same_tool(&self.0)
    }

    fn deploy(&self, manifest: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        rehearsal.apply(kubectl::unforced(manifest, self.manager()))
    }
}
