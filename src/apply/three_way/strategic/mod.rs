//! Computes and applies strategic merge patches, which `kubectl apply` sends for built-in kinds.
//!
//! Mirrors kubernetes/apimachinery v0.34.0, `pkg/util/strategicpatch`. We keep its quirks on purpose, because a
//! prediction must show what the real client does.

mod diff;
mod directive;
mod list;
mod merge;

use self::diff::DiffPass;
pub use self::directive::remove_stray_directives;
use self::merge::MergeStage;
use crate::apply::foresee::Fault;
use crate::apply::three_way::json::JsonMap;
use crate::model::schema::Type;

/// Upstream: `CreateThreeWayMergePatch`.
pub fn three_way(original: &JsonMap, modified: &JsonMap, live: &JsonMap, ty: Type) -> Result<JsonMap, Fault> {
    let changes = DiffPass::Changes.diff_maps(live, modified, ty)?;
    let mut patch = DiffPass::Deletions.diff_maps(original, modified, ty)?;

    MergeStage::Client.merge_maps(&mut patch, &changes, ty)?;
    Ok(patch)
}

/// Upstream: `StrategicMergeMapPatch`.
pub fn apply(object: &mut JsonMap, patch: &JsonMap, ty: Type) -> Result<(), Fault> {
    MergeStage::Server.merge_maps(object, patch, ty)
}
