//! Strategic merge patches. Their oddities are kept on purpose: a prediction has to be wrong where the client is.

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

pub fn three_way(original: &JsonMap, modified: &JsonMap, live: &JsonMap, ty: Type) -> Result<JsonMap, Fault> {
    let changes = DiffPass::Changes.maps(live, modified, ty)?;
    let mut patch = DiffPass::Deletions.maps(original, modified, ty)?;

    MergeStage::Client.maps(&mut patch, &changes, ty)?;
    Ok(patch)
}

pub fn apply(object: &mut JsonMap, patch: &JsonMap, ty: Type) -> Result<(), Fault> {
    MergeStage::Server.maps(object, patch, ty)
}
