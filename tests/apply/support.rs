//! Objects for the tables, written as YAML.

use serde_json::{Value, json};

use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::defaults::apply_defaults;
use crate::model::object::Object;
use crate::model::schema::Type;

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

pub fn object(value: &Value) -> Object {
    Object::new(value.clone(), None).unwrap()
}

pub fn type_of(value: &Value) -> Type<'static> {
    Type::built_in(value["apiVersion"].as_str().unwrap(), value["kind"].as_str().unwrap())
}

/// `written` as the engine expects it to be stored.
pub fn with_defaults(written: &Value, before: Option<&Value>) -> Object {
    let nothing = json!({"apiVersion": written["apiVersion"], "kind": written["kind"], "metadata": {}});
    let mut result = object(written);

    apply_defaults(&mut result, &object(before.unwrap_or(&nothing)), type_of(written));
    result
}

/// `base` with a JSON merge patch laid over it.
pub fn patched(base: &Value, patch: &Value) -> Value {
    ClientPatch { kind: PatchKind::Merge, body: patch.clone() }.apply_to(base, type_of(base)).unwrap()
}

/// A valid object of `kind`, with the merge patch `changes` laid over it. In that, `pod` stands for the pod spec
/// and `container` for its only container.
pub fn sample(kind: &str, changes: &str) -> Value {
    changed(&yaml(include_str!("kinds.yaml"))[kind], changes)
}

pub fn changed(base: &Value, changes: &str) -> Value {
    changed_by(base, &yaml(&format!("{{{changes}}}")))
}

/// Null changes nothing.
pub fn changed_by(base: &Value, changes: &Value) -> Value {
    let mut changes = changes.as_object().cloned().unwrap_or_default();
    let shorthands = ["pod", "container"].map(|name| changes.remove(name));
    let mut result = patched(base, &changes.into());

    let pod = if base["kind"] == "Pod" { "/spec" } else { "/spec/template/spec" };
    for (pointer, patch) in [pod.to_string(), format!("{pod}/containers/0")].iter().zip(shorthands) {
        if let Some(body) = patch {
            let part = result.pointer_mut(pointer).unwrap();
            *part = ClientPatch { kind: PatchKind::Merge, body }.apply_to(part, type_of(base)).unwrap();
        }
    }

    result
}

/// What two stored objects can be compared by: not the server's counters, nor what its controllers write.
pub fn content(stored: &Value) -> Value {
    let noise = yaml(
        "{status: null, metadata: {uid: null, creationTimestamp: null, generation: null, resourceVersion: null,
          managedFields: null, annotations: {deployment.kubernetes.io/revision: null}}}",
    );
    // Go writes null for some fields that are unset. A merge patch drops those.
    let without_nulls = patched(&json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"]}), stored);
    let mut content = patched(&without_nulls, &noise);

    content["metadata"].as_object_mut().unwrap().retain(|_, value| *value != json!({}));
    content
}
