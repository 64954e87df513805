//! Which HorizontalPodAutoscaler, if any, sets a field.

use crate::model::entry::Owners;
use crate::model::object::{Identity, Object, split_api_version};
use crate::model::path::Path;

pub const REPLICAS: [&str; 2] = ["spec", "replicas"];

/// Whether an autoscaler could be setting this field. A custom resource may keep its replicas anywhere.
pub fn is_scale_field(path: &Path, owners: &Owners) -> bool {
    path.is(&REPLICAS) || owners.iter().any(|owner| owner.writes("scale"))
}

/// Whether an autoscaler in the object's namespace scales it.
pub fn targets(autoscaler: &Object, id: &Identity) -> bool {
    let target = &autoscaler.body["spec"]["scaleTargetRef"];
    let group = target["apiVersion"].as_str().map(|api_version| split_api_version(api_version).0);

    target["kind"] == *id.kind && target["name"] == *id.name && group.is_none_or(|group| group == id.group())
}
