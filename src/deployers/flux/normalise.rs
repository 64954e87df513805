//! What kustomize-controller does to a manifest just before it applies it. A built-in kind goes through its Go type and
//! back, so Flux owns other fields than the file declares.
//!
//! The rules follow fluxcd/pkg e2cfd1a2, `UnstructuredList` in ssa/normalize/normalize.go. Those that change no stored
//! value, such as `protocol: TCP` on a port, are left out.

use serde_json::{Value, json};

use crate::apply::defaults::{means_unset, string_data};
use crate::model::schema::Type;

/// Flux skips the first two on purpose, and client-go has no Go type for the others.
const SENT_AS_WRITTEN: [&str; 4] = ["Role", "ClusterRole", "CustomResourceDefinition", "APIService"];

/// The manifest without the fields that its Go type lacks. A server would refuse them from any other applier.
pub fn without_unknown_fields(manifest: &Value, ty: Type) -> Value {
    let mut manifest = manifest.clone();
    if has_go_type(&manifest, ty) {
        visit_maps(&mut manifest, ty, &|fields, ty| fields.retain(|name, _| !ty.rejects_field(name)));
    }
    manifest
}

/// The manifest as Go writes it: with no zero values where they mean "unset", and with the structs that it always has.
pub fn as_go_writes_it(manifest: &Value, ty: Type) -> Value {
    let mut manifest = manifest.clone();
    if !has_go_type(&manifest, ty) || unquoted_string_data(&mut manifest).next().is_some() {
        return manifest;
    }
    if manifest["kind"] == "Secret" {
        string_data::fold(&mut manifest);
    }

    visit_maps(&mut manifest, ty, &|fields, ty| {
        if ty.is_free_form_map() {
            fields.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
        }
        fields.retain(|name, value| !means_unset(ty, name, value));
        if let Some((name, zero)) = always_written(ty) {
            fields.entry(name).or_insert(zero);
        }
    });
    manifest
}

/// `flux build` 2.8 prints `"1"` in a Secret's `stringData` as `1`, when it looks for values to mask. The controller has
/// no such step.
pub fn quote_string_data(built: &mut Value) {
    unquoted_string_data(built).for_each(|value| *value = value.to_string().into());
}

fn unquoted_string_data(manifest: &mut Value) -> impl Iterator<Item = &mut Value> {
    let is_secret = manifest["kind"] == "Secret";
    let strings = manifest.get_mut("stringData").and_then(Value::as_object_mut).filter(|_| is_secret);
    strings.into_iter().flat_map(|strings| strings.values_mut()).filter(|value| value.is_number() || value.is_boolean())
}

/// The field of a struct that Go cannot leave out, and that Flux so owns although no manifest sets it.
fn always_written(ty: Type) -> Option<(&'static str, Value)> {
    match ty.name()? {
        "ServicePort" => Some(("targetPort", json!(0))),
        "Container" => Some(("resources", json!({}))),
        "DeploymentSpec" => Some(("strategy", json!({}))),
        "DaemonSetSpec" | "StatefulSetSpec" => Some(("updateStrategy", json!({}))),
        "NetworkPolicySpec" => Some(("podSelector", json!({}))),
        _ => None,
    }
}

fn has_go_type(manifest: &Value, ty: Type) -> bool {
    ty.is_native() && !SENT_AS_WRITTEN.iter().any(|kind| manifest["kind"] == *kind)
}

/// Calls `edit` on each map that has a schema, children first.
fn visit_maps(value: &mut Value, ty: Type, edit: &impl Fn(&mut serde_json::Map<String, Value>, Type)) {
    match value {
        _ if !ty.is_typed_collection() => {}
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, child)| visit_maps(child, ty.field(name), edit));
            edit(fields, ty);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| visit_maps(item, ty.item(), edit)),
        _ => {}
    }
}
