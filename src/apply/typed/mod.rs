//! Server-side apply's operations on values, computed locally. An unknown map counts as granular,
//! and an unknown list as atomic, as they do under `x-kubernetes-preserve-unknown-fields`.

mod compare;
mod merge;
mod parts;
mod paths;
mod prune;

use serde_json::Value;

pub use self::compare::{Delta, Level, compare};
pub use self::merge::merge;
pub use self::parts::parts;
pub use self::paths::{all_paths, field_set};
pub use self::prune::prune;
use super::foresee::{self, Rule};
use crate::model::path::Path;
use crate::model::schema::Type;

/// [`foresee::in_manifest`], in words.
pub fn fault_in(manifest: &Value, ty: Type) -> Option<(Path, &'static str)> {
    let fault = foresee::in_manifest(manifest, ty)?;
    let words = if fault.rule == Rule::NotAField { "is not a field of this kind" } else { "is in its list twice" };
    Some((fault.path, words))
}
