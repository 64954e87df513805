//! Server-side apply's operations on values, computed locally. An unknown map counts as granular,
//! and an unknown list as atomic, as they do under `x-kubernetes-preserve-unknown-fields`.

mod compare;
mod extract;
mod merge;
mod parts;
mod paths;
mod prune;

pub use self::compare::{Delta, Level, compare};
pub use self::extract::extract;
pub use self::merge::merge;
pub use self::parts::parts;
pub use self::paths::{all_paths, field_set};
pub use self::prune::prune;
