//! Estimates what the API server stores when it is sent an object. The server drops zero values, adds defaults,
//! rewrites quantities and keeps its own fields, so the stored object differs from the manifest even without drift. The
//! estimate is used where no dry run is available. Admission webhooks are not modelled.
//!
//! Defaults come from three places, and an earlier one wins: the rules in `dependent.rs`, the table `built_in.tsv`, and
//! the OpenAPI schema. OpenAPI publishes few defaults, and does not say which fields keep a zero value. So
//! `scripts/schema-table` finds out both from a real server with dry runs, and writes that table.

pub mod compare;
mod dependent;
mod kinds;
mod live_field;
mod service;
pub mod string_data;
mod strip;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::dependent::NAMESPACE_NAME_LABEL;
pub use self::live_field::LiveField;
pub use self::service::{is_allocated, is_assigned_by_cluster, is_newly_allocated, remove_dry_run_allocations};
pub use self::strip::strip_defaults;
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::quantity::Quantity;
use crate::model::schema::{LazyTable, Shape, Type};
use crate::model::value;

/// The metadata that only the server writes.
const SERVER_METADATA: [&str; 6] =
    ["uid", "creationTimestamp", "generation", "resourceVersion", "deletionTimestamp", "deletionGracePeriodSeconds"];

/// Turns `written` into what the server would store after decoding and defaulting. `before` is the object that the
/// write replaces.
pub fn apply_defaults(written: &mut Object, before: &Object, ty: Type) {
    if written.id.is_core("Secret") {
        string_data::fold(&mut written.body);
    }

    // The old status is put back below.
    if let Some(fields) = written.body.as_object_mut().filter(|_| has_status_subresource(before, ty)) {
        fields.remove("status");
    }

    normalise(&mut written.body, ty);
    if ty.is_native() {
        kinds::apply_defaults(written, before);
    }

    restore_server_fields(&mut written.body, before, ty);
}

/// Restores the fields that a write to the main resource cannot change.
pub fn restore_server_fields(written: &mut Value, before: &Object, ty: Type) {
    if let Some(metadata) = written.get_mut("metadata") {
        SERVER_METADATA.iter().for_each(|name| kinds::restore(metadata, &before.body["metadata"], name));
    }
    if has_status_subresource(before, ty) {
        kinds::restore(written, &before.body, "status");
    }
}

/// The other name of a field that the server stores under two names, and keeps equal.
pub fn alias_of(root: Type, path: &Path) -> Option<&'static str> {
    let (field, parent) = path.split_last()?;
    match (root.at(parent).name()?, field.name()?) {
        ("PodSpec", "serviceAccountName") => Some("serviceAccount"),
        ("PodSpec", "serviceAccount") => Some("serviceAccountName"),
        _ => None,
    }
}

/// Whether writing `value` at `path` of an object is the same as leaving the field out.
pub fn means_unset_at(root: Type, path: &Path, value: &Value) -> bool {
    matches!(path.split_last(), Some((Element::Field(name), parent)) if means_unset(root.at(parent), name, value))
}

/// The part of [`apply_defaults`] that needs only the value and its type, and not the kind or the previous object.
pub fn normalise(value: &mut Value, ty: Type) {
    drop_unset(value, ty);
    fill(value, ty);
    to_canonical_form(value, ty);
}

pub fn normalised(value: &Value, ty: Type) -> Value {
    let mut value = value.clone();
    normalise(&mut value, ty);
    value
}

/// The schema of a custom resource does not say whether it has a status subresource. An entry for that subresource
/// proves that it has one.
fn has_status_subresource(object: &Object, ty: Type) -> bool {
    let is_built_in = ty.is_native() && ty.declares("status");
    is_built_in || object.entries.iter().any(|entry| entry.owner.subresource.as_deref() == Some("status"))
}

/// Whether writing `value` for field `name` of `parent` is the same as leaving the field out.
pub fn means_unset(parent: Type, name: &str, value: &Value) -> bool {
    if value.is_null() {
        return true;
    }
    if !value::is_zero(value) || !parent.is_native() || !parent.declares(name) {
        return false;
    }

    let field = parent.field(name);
    if field.takes_any_content() || matches!(field.shape(), Shape::Quantity) {
        return false;
    }

    match value {
        // An empty struct, such as `emptyDir: {}`, is stored.
        Value::Object(_) => name == "metadata" || field.is_free_form_map(),
        Value::Array(_) => true,
        _ => !observed(parent).is_some_and(|known| known.keeps_zero.contains(name)),
    }
}

/// Whether the server would give field `name` this `value` if nobody set it. `siblings` is the map that holds the
/// field.
pub fn is_default(parent: Type, siblings: &Value, name: &str, value: &Value) -> bool {
    if is_namespace_name_label(parent, name, value) {
        return true;
    }

    let dependent = dependent::defaults(parent, siblings);
    let constant = || constant_defaults(parent).find(|(field, _)| *field == name).map(|(_, default)| default);
    let default = dependent.get(name).or_else(constant);
    let Some(mut default) = default.filter(|default| !default.is_null()).cloned() else { return false };

    fill(&mut default, parent.field(name));
    value::same(&default, value)
}

/// Whether this is the label `kubernetes.io/metadata.name`, or a map of labels that holds only that one.
fn is_namespace_name_label(parent: Type, name: &str, value: &Value) -> bool {
    const METADATA: &str = "meta.v1.ObjectMeta";

    match value {
        Value::Object(labels) if name == "labels" && parent.qualified_name() == Some(METADATA) => {
            labels.keys().eq([NAMESPACE_NAME_LABEL])
        }
        _ => name == NAMESPACE_NAME_LABEL && parent.is_inside(METADATA),
    }
}

/// Adds the known defaults throughout `value`.
fn fill(value: &mut Value, ty: Type) {
    if !value::is_collection(value) {
        return;
    }
    dependent::reconcile(ty, value);
    let dependent = dependent::defaults(ty, value);

    match value {
        Value::Object(fields) => {
            add_missing(fields, constant_defaults(ty).filter(|(name, _)| !dependent.contains_key(*name)));
            add_missing(fields, dependent.iter().filter(|(_, default)| !default.is_null()));

            let collections = fields.iter_mut().filter(|(_, child)| value::is_collection(child));
            collections.for_each(|(name, child)| fill(child, ty.field(name)));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, ty.item())),
        _ => {}
    }
}

/// Removes, throughout `value`, what [`means_unset`].
pub fn drop_unset(value: &mut Value, ty: Type) {
    match value {
        Value::Object(fields) => fields.retain(|name, child| {
            if value::has_contents(child) {
                drop_unset(child, ty.field(name));
            }
            !means_unset(ty, name, child)
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_unset(item, ty.item())),
        _ => {}
    }
}

/// The defaults that depend on no other field: first those that a server was seen to add, then those in the schema.
fn constant_defaults<'a>(ty: Type<'a>) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let seen = observed(ty).into_iter().flat_map(|known| &known.defaults);
    // The schema of a Go type lists zero values as defaults, even those that the server never stores.
    let published = ty.defaults().into_iter().flatten();

    seen.chain(published.filter(move |(_, default)| !(ty.is_native() && value::is_zero(default))))
}

fn add_missing<'a>(fields: &mut Map<String, Value>, defaults: impl Iterator<Item = (&'a String, &'a Value)>) {
    for (name, default) in defaults {
        if !fields.contains_key(name) {
            fields.insert(name.clone(), default.clone());
        }
    }
}

const NANOS: i32 = -9;
const MILLIS: i32 = -3;

/// Rewrites quantities, times and base64 text as the server stores them, so that `0.5` becomes `500m`. The server does
/// not rewrite the fields of a custom resource.
fn to_canonical_form(value: &mut Value, ty: Type) {
    canonicalize(NANOS, value, ty);
}

/// `precision` is the power of ten to which a quantity is rounded up.
fn canonicalize(precision: i32, value: &mut Value, ty: Type) {
    match value {
        Value::Object(fields) => {
            // A map of quantities is a ResourceList, which the server rounds up to thousandths (kubernetes/kubernetes
            // v1.34, `SetDefaults_ResourceList`).
            let precision = if ty.is_free_form_map() { MILLIS } else { NANOS };
            fields.iter_mut().for_each(|(name, field)| canonicalize(precision, field, ty.field(name)));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| to_canonical_form(item, ty.item())),
        scalar => {
            if let Some(text) = canonical_text(scalar, ty, precision) {
                *scalar = text.into();
            }
        }
    }
}

fn canonical_text(scalar: &Value, ty: Type, precision: i32) -> Option<String> {
    match ty.shape() {
        Shape::Quantity => Quantity::of(scalar)?.rounded_up(precision).canonical(scalar.as_str().unwrap_or_default()),
        Shape::Bytes if ty.is_native() => value::from_base64(scalar.as_str()?).map(value::to_base64),
        // The schema table does not say which times keep their fraction of a second, so those are left alone.
        Shape::Time => {
            let text = scalar.as_str().filter(|text| !text.contains('.'))?;
            Some(text.parse::<Timestamp>().ok()?.to_string())
        }
        _ => None,
    }
}

static OBSERVED: LazyLock<LazyTable<StructDefaults>> =
    LazyLock::new(|| LazyTable::new(include_str!("built_in.tsv").into()));

pub fn load_built_in() {
    LazyLock::force(&OBSERVED);
}

/// What a real server was seen to do to one Go struct: a row of `built_in.tsv`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StructDefaults {
    /// The fields in which the server stores `false`, `0` or `""`.
    pub keeps_zero: BTreeSet<String>,
    /// The defaults that depend neither on the struct's parent nor on its other fields.
    pub defaults: Map<String, Value>,
}

pub fn observed(ty: Type) -> Option<&'static StructDefaults> {
    OBSERVED.get(ty.qualified_name()?)
}
