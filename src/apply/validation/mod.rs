//! Predicts the server's validation, for when no dry run is possible. A rule is here only if the server is certain to
//! refuse what breaks it. So an object with no error here may still be invalid.
//!
//! `structs` and `relations` hold the rules for one state of an object, and `update` those that compare two states. A
//! manifest is also checked against its schema, as server-side apply does before it reads the live object.

mod relations;
mod structs;
mod update;

use serde_json::Value;

pub use self::structs::may_exclude_declared_value;
pub use self::update::is_immutable;
use super::typed::parts;
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::schema::{Granularity, ItemGroup, Type};
use crate::model::value::has_contents;

/// Why the server would refuse to store `after`, which must have its defaults. `before` is `None` for a creation.
pub fn validate_object(before: Option<&Object>, after: &Object, ty: Type) -> Vec<ValidationError> {
    if !ty.is_native() {
        return Vec::new();
    }

    let mut errors = structs::validate_changed(before.map_or(&Value::Null, |before| &before.body), &after.body, ty);

    // If the stored object already breaks a rule, this server does not enforce that rule.
    if let Some(before) = before.filter(|_| !errors.is_empty()) {
        let mut tolerated = structs::validate(&before.body, ty);
        tolerated.sort();
        errors.retain(|error| tolerated.binary_search(error).is_err());
    }

    if ty.name() == Some("StatefulSet") && !before.is_some_and(|before| validates_pod_template(before, ty)) {
        errors.retain(|error| !is_in_pod_template(error));
    }

    if let Some(before) = before {
        errors.extend(update::immutable_changes(before, after, ty));
        errors.extend(update::forbidden_transitions(before, after));
    }
    errors
}

/// Only since 1.34 is a StatefulSet's template validated, and then only while the old one is valid. The same
/// release stopped writing a null `creationTimestamp` into templates, which is how such a server is recognised.
fn validates_pod_template(stateful_set: &Object, ty: Type) -> bool {
    let is_recent = stateful_set.body["spec"]["template"]["metadata"].get("creationTimestamp").is_none();
    is_recent && !structs::validate(&stateful_set.body, ty).iter().any(is_in_pod_template)
}

fn is_in_pod_template(error: &ValidationError) -> bool {
    error.path.name_at(1) == Some("template")
}

/// Returns the first unknown field or duplicate key in a manifest.
pub fn validate_manifest(manifest: &Value, ty: Type) -> Option<ValidationError> {
    match manifest {
        Value::Object(fields) if ty.granularity(manifest) != Granularity::Atomic => {
            fields.iter().find_map(|(name, value)| Some(validate_field(name, value, ty)?.under(Element::field(name))))
        }
        Value::Array(_) => parts(manifest, ty)?
            .into_iter()
            .find_map(|(element, items)| Some(validate_item(&items, ty)?.under(element))),
        _ => None,
    }
}

fn validate_field(name: &str, value: &Value, parent: Type) -> Option<ValidationError> {
    if parent.rejects_field(name) {
        return Some(ValidationError::here(Rule::NotAField));
    }
    if has_contents(value) { validate_manifest(value, parent.field(name)) } else { None }
}

fn validate_item(items: &ItemGroup, list: Type) -> Option<ValidationError> {
    if items.repeats.is_empty() {
        validate_manifest(items.first, list.item())
    } else {
        Some(ValidationError::here(Rule::DuplicateKey))
    }
}

/// One reason for the server to refuse a write. It holds paths and names, and never a value that could be secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ValidationError {
    /// The map, item or list that holds the incompatible fields, or the one field that is invalid.
    pub path: Path,
    pub rule: Rule,
}

/// The rule that is broken. A name is that of a field of [`ValidationError::path`]. A [`Path`] starts at
/// the object's root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// The kind has no such field.
    NotAField,
    /// A manifest has this item twice, which server-side apply refuses.
    DuplicateKey,
    /// An item of this list lacks the field by which a strategic patch merges it.
    MissingMergeKey { key: String },
    /// Items of this list that share a merge key are not adjacent, so the patch contradicts its own order.
    AmbiguousOrder,
    /// The patch removes something from this part, which the live object no longer has.
    StrayDirective,
    /// These fields are set, and only one of them may be.
    OneOf { fields: Vec<&'static str> },
    /// None of these fields is set, and one must be.
    Required { fields: Vec<&'static str> },
    /// The value at `by` does not allow the one at `field`, as `Recreate` does not allow `rollingUpdate`.
    RuledOut { field: Path, by: Path },
    /// Several items have this name, at `fields`.
    DuplicateName { name: String, fields: Vec<Path> },
    /// Several items have the same value at `fields`, such as a mount path or a node port.
    DuplicateValue { fields: Vec<Path> },
    /// The Service has several ports, and these have no name.
    UnnamedPorts { ports: Vec<Path> },
    /// This mount names a volume that is not at `volume`.
    MissingVolume { name: String, volume: Path },
    /// The selector does not select the template, because of these labels.
    SelectorMismatch { labels: Vec<Path> },
    /// The value at `field` is above that at `limit`.
    AboveLimit { field: Path, limit: Path },
    /// The field cannot be changed once the object exists.
    Immutable,
    /// The field can change, but not in this direction.
    OneWay(ForbiddenDirection),
}

/// The direction in which a field may not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ForbiddenDirection {
    Decrease,
    Increase,
    Addition,
    Removal,
}

impl ValidationError {
    /// An error at the current value. Each caller up the walk completes the path with [`Self::under`].
    pub fn here(rule: Rule) -> Self {
        Self { path: Path::default(), rule }
    }

    pub fn under(mut self, parent: Element) -> Self {
        self.path.insert(0, parent);
        self
    }

    /// The fields that cause the error. Some do so by being absent.
    pub fn involved(&self) -> Vec<Path> {
        match &self.rule {
            Rule::OneOf { fields } | Rule::Required { fields } => {
                fields.iter().map(|name| below(&self.path, &[name])).collect()
            }
            Rule::RuledOut { field, by: other } | Rule::AboveLimit { field, limit: other } => {
                vec![field.clone(), other.clone()]
            }
            Rule::DuplicateName { fields, .. } | Rule::DuplicateValue { fields } => fields.clone(),
            Rule::UnnamedPorts { ports } => ports.clone(),
            Rule::MissingVolume { volume, .. } => vec![self.path.clone(), volume.clone()],
            Rule::SelectorMismatch { labels } => [&[below(&self.path, &["selector"])], &labels[..]].concat(),
            Rule::NotAField
            | Rule::DuplicateKey
            | Rule::MissingMergeKey { .. }
            | Rule::AmbiguousOrder
            | Rule::StrayDirective
            | Rule::Immutable
            | Rule::OneWay(_) => vec![self.path.clone()],
        }
    }
}

fn below(path: &Path, names: &[&str]) -> Path {
    Path(path.iter().cloned().chain(names.iter().copied().map(Element::field)).collect())
}

/// A value, with its type and its path in the object.
struct Cursor<'a> {
    value: &'a Value,
    ty: Type<'a>,
    path: Path,
}

impl<'a> Cursor<'a> {
    /// Its value is null if the field is absent.
    fn field(&self, name: &str) -> Self {
        Self { value: &self.value[name], ty: self.ty.field(name), path: below(&self.path, &[name]) }
    }

    fn has(&self, name: &str) -> bool {
        !self.value[name].is_null()
    }

    fn items(&self) -> Vec<Self> {
        let mut items = Vec::new();

        for (position, value) in self.value.as_array().into_iter().flatten().enumerate() {
            let mut path = self.path.clone();
            path.push(self.ty.element_of(value, position));
            items.push(Self { value, ty: self.ty.item(), path });
        }

        items
    }

    fn error(&self, rule: Rule) -> ValidationError {
        ValidationError { path: self.path.clone(), rule }
    }
}
