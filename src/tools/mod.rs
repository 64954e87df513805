//! The programs that write to objects. No other layer compares a tool's name.

mod argo;
mod catalogue;
pub mod deployer;
mod flux;
mod helm;
mod kubectl;
pub mod last_applied;
mod other;
mod registry;

pub use self::catalogue::{Catalogued, has_two_meanings};
pub use self::helm::stores_release;
pub use self::kubectl::{PATCHER, applies_client_side, never_applies};
pub use self::registry::{CLIENTS, Resolution};
