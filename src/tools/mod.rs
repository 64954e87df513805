//! The programs that write to objects. No other layer compares a tool's name.

mod agent;
mod argo;
mod catalogue;
pub mod chart;
pub mod deployer;
mod evidence;
mod flux;
mod helm;
pub mod hook;
mod kubectl;
pub mod last_applied;
mod other;
mod registry;
pub mod remarks;
mod selectors;
pub mod sources;
mod stamps;
pub mod syncs;
pub mod unit;
pub mod writers;

pub use self::agent::{AgentFit, agent_fit};
pub use self::catalogue::{Catalogued, applies_client_side, has_two_meanings};
pub use self::evidence::{Depth, Records};
pub use self::helm::{is_release_record, release_inventory, release_named_by, stores_release};
pub use self::kubectl::{KUSTOMIZE, PATCHER, PROGRAM, SERVER_SIDE, never_applies};
pub use self::registry::{CLIENTS, DEFAULT_CLIENT, Resolution, behind, likely_tool, possibilities};

#[cfg(test)]
pub mod tests;
