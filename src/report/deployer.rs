//! Who deploys an object.

use crate::model::named::Named;
use crate::tools::deployer::{Deployer, Method};

#[derive(Clone, PartialEq)]
pub struct DeployerReport {
    pub tool: &'static str,
    pub method: &'static str,
    pub manager: String,
    /// All of it in a sentence.
    pub line: String,
}

impl DeployerReport {
    pub fn of(deployer: &dyn Deployer) -> Self {
        let (tool, method, manager) = (deployer.tool(), deployer.method(), deployer.manager());
        let unit = deployer.unit().map(|unit| format!(" ({unit})")).unwrap_or_default();
        let manner = if deployer.alternative().is_some() { String::new() } else { format!(", {}", manner(method)) };

        let line = format!("Deployed by {}{unit}{manner}.", tool.title_as(manager));
        Self { tool: tool.name, method: method.name(), manager: manager.into(), line }
    }
}

pub(super) fn manner(method: Method) -> &'static str {
    if method == Method::Replace { "by replacing it" } else { method.name() }
}
