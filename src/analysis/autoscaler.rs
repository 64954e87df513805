//! Which HorizontalPodAutoscaler, if any, sets a field.

use crate::model::entry::Owners;
use crate::model::object::{Identity, Object, split_api_version};
use crate::model::path::Path;

/// Whether an autoscaler could be setting this field. A custom resource may keep its replicas anywhere.
pub fn is_scale_field(path: &Path, owners: &Owners) -> bool {
    path.is(&["spec", "replicas"]) || owners.iter().any(|owner| owner.writes("scale"))
}

/// The name of the one among `autoscalers`, all in the object's namespace, that targets it.
pub fn targeting(id: &Identity, autoscalers: &[Object]) -> Option<String> {
    let targets = |autoscaler: &&Object| {
        let target = &autoscaler.body["spec"]["scaleTargetRef"];
        let group = target["apiVersion"].as_str().map(|api_version| split_api_version(api_version).0);
        target["kind"] == *id.kind && target["name"] == *id.name && group.is_none_or(|group| group == id.group())
    };
    autoscalers.iter().find(targets).map(|autoscaler| autoscaler.id.name.clone())
}
