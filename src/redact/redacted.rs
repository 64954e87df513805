//! [`Redacted`], the only form in which a value reaches a report or a format.
//!
//! Its field is private to `redact`, so code elsewhere can get one only from a [`Redactor`](super::Redactor), or by
//! taking apart and joining values that are redacted already.

use std::ops::Deref;

use serde_json::Value;
use serde_json::value::Index;

use crate::model::change::{Change, ChangeKind};
use crate::model::path::{Element, Path};

/// A [`Value`] or a [`Change`] that is safe to print.
#[derive(Clone, PartialEq)]
pub struct Redacted<T: Redactable>(pub(super) T::Printable);

/// What is left of a type once its secrets are taken out.
pub trait Redactable {
    type Printable: Clone + PartialEq;
}

impl Redactable for Value {
    /// `None` if the whole value is hidden.
    type Printable = Option<Value>;
}

impl Redactable for Change {
    type Printable = ChangeFields;
}

impl Redacted<Value> {
    /// A value of which nothing may be printed.
    pub const HIDDEN: Self = Self(None);

    /// What may be printed, with placeholders for its credentials. `None` if the whole value is hidden.
    pub fn value(&self) -> Option<&Value> {
        self.0.as_ref()
    }

    /// A field or an item, which is null if there is none.
    pub fn get(&self, index: impl Index) -> Self {
        Self(self.value().map(|value| value[index].clone()))
    }

    /// The fields of a map or the items of a list. Any other value has no parts.
    pub fn into_parts(self) -> Vec<(Element, Self)> {
        match self.0 {
            Some(Value::Object(fields)) => {
                fields.into_iter().map(|(name, value)| (Element::field(&name), Self(Some(value)))).collect()
            }
            Some(Value::Array(items)) => {
                (0..).zip(items).map(|(index, item)| (Element::Index(index), Self(Some(item)))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Joins items into a list, which is hidden if any of them is.
    pub fn list(items: impl Iterator<Item = Self>) -> Self {
        Self(items.map(|item| item.0).collect())
    }

    /// Joins fields into a map, which is hidden if any of them is, or has no name.
    pub fn map<'a>(fields: impl Iterator<Item = (&'a Element, Self)>) -> Self {
        Self(fields.map(|(step, value)| step.name().zip(value.0)).collect())
    }
}

/// The fields of a `Redacted<Change>`, which derefs to them. `None` stands for absent, as in [`Change`].
#[derive(Clone, PartialEq)]
pub struct ChangeFields {
    pub path: Path,
    /// The path as people are shown it, which on a terminal is its short form.
    pub name: String,
    pub kind: ChangeKind,
    pub before: Option<Redacted<Value>>,
    pub after: Option<Redacted<Value>>,
    /// Two lists or maps with their defaults filled in, so that a default is not listed as an item that changed.
    pub normalised: Option<[Redacted<Value>; 2]>,
}

impl Deref for Redacted<Change> {
    type Target = ChangeFields;

    fn deref(&self) -> &ChangeFields {
        &self.0
    }
}

#[test]
fn parts_join_into_the_same_value_unless_one_is_hidden() {
    let whole = Redacted::<Value>(Some(serde_json::json!({"a": 1, "b": [2]})));
    let parts = whole.clone().into_parts();
    assert!(Redacted::map(parts.iter().map(|(name, value)| (name, value.clone()))) == whole);

    assert!(Redacted::list([whole.get("a")].into_iter()).value() == Some(&serde_json::json!([1])));
    assert!(Redacted::list([whole.get("a"), Redacted::HIDDEN].into_iter()) == Redacted::HIDDEN);
    assert!(Redacted::map([(&parts[0].0, Redacted::HIDDEN)].into_iter()) == Redacted::HIDDEN);
}
