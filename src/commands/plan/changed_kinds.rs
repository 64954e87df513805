//! Finds the kinds whose schema the deploy itself changes. The server would judge their objects by the old one.

use serde_json::Value;

use crate::deployers::helm;
use crate::model::value::{is_zero, same};
use crate::run::manifests::ManifestAndLive;

/// The group and the kind, for a CRD whose versions change. An upgrade does not send the files of `crds/`.
pub fn changed_kind(pair: &ManifestAndLive) -> Option<(&str, &str)> {
    let live = pair.live.as_ref().filter(|live| live.id.kind == "CustomResourceDefinition")?;
    let (old, new) = (&live.body["spec"], &pair.manifest.body["spec"]);
    if same(&without_zeros(&old["versions"]), &without_zeros(&new["versions"]))
        || helm::is_from_crds_folder(&pair.as_input())
    {
        return None;
    }
    old["group"].as_str().zip(old["names"]["kind"].as_str())
}

/// The server drops a CRD's `deprecated: false` and the like. It keeps an empty map, such as `status: {}`.
fn without_zeros(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(_, field)| field.is_object() || !is_zero(field));
            kept.map(|(name, field)| (name.clone(), without_zeros(field))).collect()
        }
        Value::Array(items) => items.iter().map(without_zeros).collect(),
        scalar => scalar.clone(),
    }
}
