//! Follows a field's value from object to object, and on to the source that declares it.

mod facts;
mod lineage;
mod manifests;
mod neighbours;
mod onward;
mod pod_admission;
mod scalers;
mod supply;
mod templates;
mod unwritten;
mod visit;

pub use self::facts::{
    Declaration, Link, ObjectStep, Origin, OriginStep, ReleaseStep, StrayValue, Supply, TrailEnd, Unwritten,
};
pub use self::neighbours::Neighbours;
pub use self::onward::Onward;
pub use self::unwritten::LiveField;
pub use self::visit::Station;
