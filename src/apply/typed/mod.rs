//! The operations on values from which server-side apply is built: merge, prune, compare and extract. Each one walks a
//! value beside its schema, and needs no server.
//!
//! This mirrors the package `typed` of kubernetes-sigs/structured-merge-diff v6.3.0, the version in Kubernetes 1.34.
//! Unlike upstream, we do not validate the value, and we accept a missing schema: an unknown map counts as granular and
//! an unknown list as atomic, as under `x-kubernetes-preserve-unknown-fields`.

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
