//! Paths to the fields of an object, such as `.spec.containers[name="app"].image`.
//!
//! [`Path`] and [`Element`] are the counterparts of `fieldpath.Path` and `PathElement` in
//! kubernetes-sigs/structured-merge-diff v6.3.0. Our text form differs: it quotes a name that has a dot, as in
//! `.data["a.b"]`, so that no two paths have the same text.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::byte_set::ByteSet;
use super::value;

/// A value that identifies a list item. It is compared by meaning: `1e-07` equals `1e-7`, but `1` is not `"1"`.
#[derive(Clone, Debug)]
pub struct Literal(pub Value);

impl Literal {
    fn matches(&self, value: &Value) -> bool {
        value::order(&self.0, value).is_eq()
    }
}

impl Ord for Literal {
    fn cmp(&self, other: &Self) -> Ordering {
        value::order(&self.0, &other.0)
    }
}

impl PartialOrd for Literal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Literal {}

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    Field(CompactString),
    /// An item of a keyed list. The fields are sorted by name.
    Key(Arc<[(CompactString, Literal)]>),
    /// A member of a set.
    Value(Arc<Literal>),
    Index(i64),
    /// A FieldsV1 key with a prefix that we do not know, and the JSON below it.
    Unknown(Arc<(String, Literal)>),
}

impl Element {
    pub fn field(name: &str) -> Self {
        Self::Field(name.into())
    }

    pub fn key(fields: impl IntoIterator<Item = (CompactString, Value)>) -> Self {
        let mut fields = fields.into_iter().map(|(name, value)| (name, Literal(value)));
        match (fields.next(), fields.next()) {
            // Most keys have one field, which needs no list to be sorted in.
            (Some(only), None) => Self::Key(Arc::new([only])),
            (first, second) => {
                let mut fields: Vec<_> = first.into_iter().chain(second).chain(fields).collect();
                fields.sort();
                Self::Key(fields.into())
            }
        }
    }

    pub fn value(value: Value) -> Self {
        Self::Value(Arc::new(Literal(value)))
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Field(name) => Some(name),
            _ => None,
        }
    }

    pub fn is_item(&self) -> bool {
        matches!(self, Self::Key(_) | Self::Value(_) | Self::Index(_))
    }

    pub fn has_key_field(&self, name: &str) -> bool {
        matches!(self, Self::Key(key) if key.iter().any(|(field, _)| field == name))
    }

    /// Whether this key is `other` with some of its fields left out.
    pub fn is_part_of(&self, other: &Element) -> bool {
        let (Self::Key(part), Self::Key(whole)) = (self, other) else { return false };
        part.len() < whole.len() && part.iter().all(|field| whole.contains(field))
    }

    /// The child of `parent` that this element leads to. Uses no schema. An item that omits a key field (and so has its
    /// default) matches only if no item has the whole key.
    pub fn find<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => parent.as_object()?.get(name.as_str()),
            Self::Key(key) => find_keyed(parent.as_array()?, key),
            Self::Value(member) => parent.as_array()?.iter().find(|item| member.matches(item)),
            Self::Index(index) => parent.as_array()?.get(usize::try_from(*index).ok()?),
            Self::Unknown(_) => None,
        }
    }

    pub fn write(&self, out: &mut String) {
        match self {
            Self::Field(name) if is_plain(name) => {
                out.push('.');
                out.push_str(name);
            }
            Self::Field(name) => {
                out.push('[');
                write_quoted(name, out);
                out.push(']');
            }
            Self::Key(key) => write_key(key, out),
            Self::Value(member) => _ = write!(out, "[={}]", member.0),
            Self::Index(index) => _ = write!(out, "[{index}]"),
            Self::Unknown(step) => _ = write!(out, "[?{}]", Value::from(step.0.as_str())),
        }
    }
}

fn find_keyed<'a>(items: &'a [Value], key: &[(CompactString, Literal)]) -> Option<&'a Value> {
    let full_match = items.iter().find(|item| matching_key_fields(item, key) == Some(key.len()) && !key.is_empty());
    full_match.or_else(|| items.iter().find(|item| matching_key_fields(item, key).is_some_and(|count| count > 0)))
}

/// How many of the key's fields the item has. `None` if one of them has another value.
fn matching_key_fields(item: &Value, key: &[(CompactString, Literal)]) -> Option<usize> {
    let mut count = 0;
    for (name, wanted) in key {
        match item.get(name.as_str()) {
            Some(value) if wanted.matches(value) => count += 1,
            Some(_) => return None,
            None => {}
        }
    }
    Some(count)
}

fn write_key(key: &[(CompactString, Literal)], out: &mut String) {
    out.push('[');
    for (position, (name, value)) in key.iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write_key_field(name, &value.0, out);
    }
    out.push(']');
}

fn write_key_field(name: &str, value: &Value, out: &mut String) {
    if is_plain(name) {
        out.push_str(name);
    } else {
        write_quoted(name, out);
    }

    out.push('=');
    match value {
        Value::String(text) => write_quoted(text, out),
        other => _ = write!(out, "{other}"),
    }
}

pub(super) fn is_plain(name: &str) -> bool {
    static PLAIN: ByteSet = ByteSet::alphanumeric_and(b"_-");
    !name.is_empty() && PLAIN.has_all_of(name)
}

/// Writes `text` as a JSON string.
pub fn write_quoted(text: &str, out: &mut String) {
    if text.bytes().any(|b| b < 0x20 || b == b'"' || b == b'\\') {
        _ = write!(out, "{}", Value::from(text));
    } else {
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}

/// The steps from an object's root to one field.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<Element>);

impl Path {
    pub fn of(names: &[&str]) -> Self {
        Self(names.iter().copied().map(Element::field).collect())
    }

    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.iter().try_fold(root, |value, element| element.find(value))
    }

    pub fn name_at(&self, depth: usize) -> Option<&str> {
        self.get(depth)?.name()
    }

    pub fn is(&self, names: &[&str]) -> bool {
        self.len() == names.len() && self.iter().zip(names).all(|(element, name)| element.name() == Some(name))
    }

    pub fn is_status(&self) -> bool {
        self.name_at(0) == Some("status")
    }

    /// Whether this is a field that names its list item, such as a container's `name`.
    pub fn is_key_field(&self) -> bool {
        matches!(&self[..], [.., item, Element::Field(name)] if item.has_key_field(name))
    }

    /// For the `name` or `value` of a list item such as `env[A]`, the path of the item. People think of it as one
    /// field.
    pub fn named_item_path(&self) -> Option<&[Element]> {
        let is_value = matches!(&self[..], [.., Element::Key(_), Element::Field(name)] if name == "value");
        (is_value || self.is_key_field()).then(|| &self[..self.len() - 1])
    }
}

/// For each path, whether it is redundant in a listing: it is a list item or an item's key field, and another of the
/// paths leads to an ordinary field inside that item.
pub fn redundant_item_paths(paths: &[&Path]) -> Vec<bool> {
    let mut described = BTreeSet::new();
    for path in paths.iter().filter(|path| !path.is_key_field()) {
        let item_ends = (1..path.len()).filter(|end| path[end - 1].is_item());
        described.extend(item_ends.map(|end| &path[..end]));
    }

    let item_length = |path: &Path| path.len() - usize::from(path.is_key_field());
    paths.iter().map(|path| described.contains(&path[..item_length(path)])).collect()
}

pub fn text_of(elements: &[Element]) -> String {
    let mut text = String::new();
    elements.iter().for_each(|element| element.write(&mut text));
    text
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() { f.write_str(".") } else { f.write_str(&text_of(self)) }
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Deref for Path {
    type Target = Vec<Element>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Path {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
