//! The rejections that can be foreseen without asking a server. A rule is here only if the server is certain to
//! refuse what breaks it, so finding no fault does not mean that a write is valid.

mod fault;
mod immutable;
mod located;
mod manifest;
mod relations;
mod rivals;
mod structs;
mod tables;
mod transitions;

use serde_json::Value;

pub use self::fault::{Fault, Refused, Rule};
pub use self::immutable::is_immutable;
pub use self::manifest::in_manifest;
pub use self::rivals::may_have_rival;
use crate::model::object::Object;
use crate::model::schema::Type;

/// Why the server would refuse to store `after`, which is settled, in the place of `before`.
pub fn in_result(before: Option<&Object>, after: &Object, ty: Type) -> Vec<Fault> {
    if !ty.is_native() {
        return Vec::new();
    }

    let mut faults = structs::faults_since(before.map_or(&Value::Null, |before| &before.body), &after.body, ty);

    // This server has stored the old object, so it does not enforce what that breaks.
    if let Some(before) = before.filter(|_| !faults.is_empty()) {
        let mut tolerated = structs::faults(&before.body, ty);
        tolerated.sort();
        faults.retain(|fault| tolerated.binary_search(fault).is_err());
    }

    if ty.name() == Some("StatefulSet") && !before.is_some_and(|before| validates_pod_template(before, ty)) {
        faults.retain(|fault| !is_in_pod_template(fault));
    }

    if let Some(before) = before {
        faults.extend(immutable::changes(before, after, ty));
        faults.extend(transitions::faults(before, after));
    }
    faults
}

/// Only since 1.34 is a StatefulSet's template validated, and then only while the old one is valid. The same
/// release stopped writing a null `creationTimestamp` into templates, which is how such a server is recognised.
fn validates_pod_template(stateful_set: &Object, ty: Type) -> bool {
    let is_recent = stateful_set.body["spec"]["template"]["metadata"].get("creationTimestamp").is_none();
    is_recent && !structs::faults(&stateful_set.body, ty).iter().any(is_in_pod_template)
}

fn is_in_pod_template(fault: &Fault) -> bool {
    fault.path.name_at(1) == Some("template")
}
