//! Client-side apply. The client computes a patch from its previous manifest, its new manifest and the live object, and
//! the server applies that patch. This folder does both halves locally. Neither half looks at managedFields.
//!
//! Built-in kinds take a strategic merge patch, which is in `strategic/`. Custom resources have no merge keys and take
//! a JSON merge patch (RFC 7386), which is in this file.

mod strategic;

use serde_json::{Map, Value};

use super::validation::{Rule, ValidationError};
use crate::model::schema::Type;
use crate::model::value::same;

/// The two patch formats that a client-side apply can send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchKind {
    /// Lists merge according to the tags on their Go types. Only built-in kinds accept this format.
    Strategic,
    /// RFC 7386: maps merge by key, and every list is replaced, in the metadata too.
    Merge,
}

impl PatchKind {
    /// The format that kubectl uses for an object of this type.
    pub fn for_type(ty: Type) -> Self {
        if ty.is_native() { Self::Strategic } else { Self::Merge }
    }
}

/// A patch as the client would send it.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientPatch {
    pub kind: PatchKind,
    pub body: Value,
}

impl ClientPatch {
    /// The patch deletes what is in `original` and not in `modified`, and overwrites every live value that differs from
    /// `modified`. `original` is null if there was no previous manifest.
    pub fn three_way(
        kind: PatchKind,
        original: &Value,
        modified: &Value,
        live: &Value,
        ty: Type,
    ) -> Result<Self, ValidationError> {
        let empty = Map::new();
        let [original, modified, live] = [original, modified, live].map(|side| side.as_object().unwrap_or(&empty));

        let body = match kind {
            PatchKind::Strategic => strategic::three_way(original, modified, live, ty)?,
            PatchKind::Merge => three_way_merge_patch(original, modified, live),
        };
        Ok(Self { kind, body: body.into() })
    }

    /// The patch holds only what changed between the two manifests, so it leaves drift alone.
    pub fn two_way_merge(original: &Value, modified: &Value) -> Self {
        let empty = Map::new();
        let [original, modified] = [original, modified].map(|side| side.as_object().unwrap_or(&empty));

        Self { kind: PatchKind::Merge, body: merge_patch_between(original, modified).into() }
    }

    /// The client does not send an empty patch.
    pub fn is_empty(&self) -> bool {
        self.body.as_object().is_none_or(Map::is_empty)
    }

    /// Whether the patch has a field that the kind lacks. A directive is no field.
    pub fn has_unknown_field(&self, ty: Type) -> bool {
        has_unknown_field(&self.body, ty)
    }

    /// Applies the patch as the server does, but without the defaulting that follows.
    pub fn apply_to(&self, live: &Value, ty: Type) -> Result<Value, ValidationError> {
        let mut result = self.merged_into(live, ty)?;
        strategic::remove_stray_directives(&mut result, ty);
        Ok(result)
    }

    /// Like [`Self::apply_to`], under `fieldValidation=Strict`. The server then refuses a patch that has a directive
    /// inside a list item or map that the live object no longer has.
    pub fn apply_strictly_to(&self, live: &Value, ty: Type) -> Result<Value, ValidationError> {
        let mut result = self.merged_into(live, ty)?;
        match strategic::remove_stray_directives(&mut result, ty) {
            Some(path) => Err(ValidationError { path, rule: Rule::StrayDirective }),
            None => Ok(result),
        }
    }

    fn merged_into(&self, live: &Value, ty: Type) -> Result<Value, ValidationError> {
        let mut result = live.as_object().cloned().unwrap_or_default();

        match (self.kind, self.body.as_object()) {
            (PatchKind::Strategic, Some(patch)) => strategic::apply(&mut result, patch, ty)?,
            (PatchKind::Merge, Some(patch)) => apply_merge_patch(&mut result, patch),
            (_, None) => {}
        }
        Ok(result.into())
    }
}

fn has_unknown_field(patch: &Value, ty: Type) -> bool {
    match patch {
        Value::Object(fields) => fields.iter().any(|(name, value)| {
            let is_directive = ty.is_native() && strategic::is_directive(name);
            (ty.rejects_field(name) && !is_directive) || has_unknown_field(value, ty.field(name))
        }),
        Value::Array(items) => items.iter().any(|item| has_unknown_field(item, ty.item())),
        _ => false,
    }
}

/// The patch that turns `from` into `to`.
fn merge_patch_between(from: &JsonMap, to: &JsonMap) -> JsonMap {
    let mut patch = JsonMap::new();

    for (name, wanted) in to {
        match (from.get(name), wanted) {
            (Some(Value::Object(from)), Value::Object(to)) => {
                insert_unless_empty(&mut patch, name, merge_patch_between(from, to))
            }
            (Some(old), _) if same(old, wanted) => {}
            _ => _ = patch.insert(name.clone(), wanted.clone()),
        }
    }

    for name in from.keys().filter(|name| !to.contains_key(*name)) {
        patch.insert(name.clone(), Value::Null);
    }

    patch
}

/// The deletions from `original` to `modified`, plus the additions and changes from `live` to `modified`. So a null in
/// the manifest deletes the field only once: on the next apply, `original` has the null too.
///
/// Mirrors kubernetes/apimachinery v0.34.0, `jsonmergepatch.CreateThreeWayJSONMergePatch`.
fn three_way_merge_patch(original: &JsonMap, modified: &JsonMap, live: &JsonMap) -> JsonMap {
    let mut patch = only_deletions(merge_patch_between(original, modified));
    let changes = without_deletions(merge_patch_between(live, modified));

    apply_merge_patch(&mut patch, &changes);
    patch
}

fn apply_merge_patch(target: &mut JsonMap, patch: &JsonMap) {
    for (name, change) in patch {
        match (target.get_mut(name), change) {
            (_, Value::Null) => _ = target.remove(name),
            (Some(Value::Object(target)), Value::Object(patch)) => apply_merge_patch(target, patch),
            _ => {
                let mut value = change.clone();
                drop_nulls(&mut value);
                target.insert(name.clone(), value);
            }
        }
    }
}

fn only_deletions(patch: JsonMap) -> JsonMap {
    let mut deletions = JsonMap::new();

    for (name, change) in patch {
        match change {
            Value::Null => _ = deletions.insert(name, Value::Null),
            Value::Object(inner) => insert_unless_empty(&mut deletions, &name, only_deletions(inner)),
            _ => {}
        }
    }

    deletions
}

/// Removes the nulls, and the maps that held only nulls. A map that was already empty is a value to set, so it stays.
fn without_deletions(patch: JsonMap) -> JsonMap {
    let mut changes = JsonMap::new();

    for (name, change) in patch {
        match change {
            Value::Null => {}
            Value::Object(inner) if !inner.is_empty() => {
                insert_unless_empty(&mut changes, &name, without_deletions(inner));
            }
            value => _ = changes.insert(name, value),
        }
    }

    changes
}

fn insert_unless_empty(patch: &mut JsonMap, name: &str, inner: JsonMap) {
    if !inner.is_empty() {
        patch.insert(name.into(), inner.into());
    }
}

pub type JsonMap = Map<String, Value>;

/// Removes the null fields from a value that a patch sets as a whole. A null in a patch means "delete", and inside a
/// new value there is nothing to delete.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
