//! What we need from a kind's OpenAPI schema: whether a value is owned as a whole or in parts, how list items are
//! identified, which defaults it has, and how a strategic merge patch treats it.
//!
//! `openapi` reduces a server's documents to a [`Table`] of [`Shape`]s. The table for built-in kinds is embedded. Code
//! that walks a value carries a [`Type`] along, which is a cursor into a table, and steps it with `field`, `item` or
//! `child`. A step never fails: outside the schema, the type is unknown.

mod list_type;
pub mod openapi;
mod shape;
mod table;

use std::sync::LazyLock;

use compact_str::format_compact;
use serde_json::{Map, Value};

pub use self::list_type::{ItemGroup, ListType};
use self::shape::{ListShape, MapShape};
pub use self::shape::{PatchStrategy, Shape};
use self::table::BUILT_IN;
pub use self::table::{LazyTable, Table, built_in_kind_name};
use super::entry::Entry;
use super::field_set::FieldSet;
use super::path::Element;

/// The schema of an unknown kind. We know only that it has ordinary metadata.
pub(super) static ANY_OBJECT: LazyLock<Shape> = LazyLock::new(|| {
    let fields = [("metadata".into(), Shape::Named("meta.v1.ObjectMeta".into()))].into_iter().collect();
    Shape::Map(Box::new(MapShape { fields, values: Some(Shape::Unknown), ..MapShape::default() }))
});

/// Whether a map or list is owned as a whole (atomic), or field by field and item by item (granular).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Granularity {
    Atomic,
    Granular,
    Unknown,
}

/// The schema of one value, with the table in which its references are resolved.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    table: &'a Table,
    shape: &'a Shape,
    /// The nearest Go type at or above this value, with its package. `None` inside free-form content.
    go_type: Option<&'a str>,
    /// Whether this value is of that Go type itself, as opposed to being inside it.
    is_named: bool,
}

impl Table {
    pub fn kind(&self, api_version: &str, kind: &str) -> Option<Type<'_>> {
        let shape = self.get(&format_compact!("{api_version}/{kind}"))?;
        Some(Type::root(self, shape))
    }
}

/// Loads the table, and parses the longest of the rows that most runs need.
pub fn load_built_in() {
    for name in ["meta.v1.ObjectMeta", "core.v1.PodSpec", "core.v1.Container"] {
        BUILT_IN.get(name);
    }
}

impl Type<'static> {
    /// The type of a kind as far as it is known without asking a server.
    pub fn built_in(api_version: &str, kind: &str) -> Self {
        BUILT_IN.kind(api_version, kind).unwrap_or_else(|| Type::root(&BUILT_IN, &ANY_OBJECT))
    }
}

impl<'a> Type<'a> {
    pub(super) fn root(table: &'a Table, shape: &'a Shape) -> Self {
        Self { table, shape, go_type: None, is_named: false }.descend(shape)
    }

    /// Moves to `shape`, and resolves it if it is a reference.
    fn descend(self, shape: &'a Shape) -> Self {
        match shape {
            Shape::Named(name) => {
                let shape = self.table.get(name).unwrap_or(&Shape::Unknown);
                Self { shape, go_type: Some(name), is_named: true, ..self }
            }
            Shape::Free | Shape::Opaque => Self { shape, go_type: None, is_named: false, ..self },
            _ => Self { shape, is_named: false, ..self },
        }
    }

    pub fn shape(self) -> &'a Shape {
        self.shape
    }

    /// The Go type's name, such as `PodSpec`.
    pub fn name(self) -> Option<&'a str> {
        let qualified = self.qualified_name()?;
        let start = qualified.bytes().rposition(|byte| byte == b'.').map_or(0, |dot| dot + 1);
        Some(&qualified[start..])
    }

    /// The Go type's name with its package, such as `core.v1.PodSpec`.
    pub fn qualified_name(self) -> Option<&'a str> {
        self.go_type.filter(|_| self.is_named)
    }

    /// Whether this is a plain map, list or scalar inside the Go type with this qualified name.
    pub fn is_inside(self, go_type: &str) -> bool {
        !self.is_named && self.go_type == Some(go_type)
    }

    /// Whether the server decodes this value into a Go type, which normalises it. False in a custom resource's own
    /// fields.
    pub fn is_native(self) -> bool {
        self.go_type.is_some()
    }

    pub fn is_unknown(self) -> bool {
        matches!(self.shape, Shape::Unknown) || std::ptr::eq(self.shape, &*ANY_OBJECT)
    }

    fn map(self) -> Option<&'a MapShape> {
        if let Shape::Map(map) = self.shape { Some(map) } else { None }
    }

    pub(super) fn list(self) -> Option<&'a ListShape> {
        if let Shape::List(list) = self.shape { Some(list) } else { None }
    }

    pub fn field(self, name: &str) -> Self {
        let Some(map) = self.map() else { return self.untyped_child() };
        let shape = map.fields.get(name).or(map.values.as_ref());
        self.descend(shape.unwrap_or(&Shape::Unknown))
    }

    pub fn item(self) -> Self {
        self.list().map_or_else(|| self.untyped_child(), |list| self.descend(&list.item))
    }

    fn untyped_child(self) -> Self {
        self.descend(if self.takes_any_content() { self.shape } else { &Shape::Unknown })
    }

    /// Whether any JSON is allowed here. The server stores it as it was sent.
    pub fn takes_any_content(self) -> bool {
        matches!(self.shape, Shape::Free | Shape::Opaque)
    }

    pub fn child(self, element: &Element) -> Self {
        element.name().map_or_else(|| self.item(), |name| self.field(name))
    }

    pub fn at(self, path: &[Element]) -> Self {
        path.iter().fold(self, Self::child)
    }

    /// Whether `name` is a field of a struct, as opposed to a key of a free-form map.
    pub fn declares(self, name: &str) -> bool {
        self.map().is_some_and(|map| map.fields.contains_key(name))
    }

    /// Whether this is a struct that has no field `name`, and allows no extra fields.
    pub fn rejects_field(self, name: &str) -> bool {
        self.map().is_some_and(|map| map.values.is_none() && !map.fields.contains_key(name))
    }

    /// Whether the schema requires a map or a list here.
    pub fn is_typed_collection(self) -> bool {
        matches!(self.shape, Shape::Map(_) | Shape::List(_))
    }

    /// A map whose keys the user chooses, such as labels.
    pub fn is_free_form_map(self) -> bool {
        self.map().is_some_and(|map| map.fields.is_empty() && !matches!(map.values, Some(Shape::Free)))
    }

    pub fn defaults(self) -> Option<&'a Map<String, Value>> {
        self.map().map(|map| &map.defaults)
    }

    /// How `value`, a map or a list, is owned here.
    pub fn granularity(self, value: &Value) -> Granularity {
        let granular = match (self.shape, value) {
            (Shape::Unknown, _) => return Granularity::Unknown,
            (Shape::Map(map), Value::Object(_)) => !map.atomic,
            (Shape::List(list), Value::Array(_)) => list.set || !list.keys.is_empty(),
            (Shape::Free, Value::Object(_)) => true,
            _ => false,
        };
        if granular { Granularity::Granular } else { Granularity::Atomic }
    }

    /// How a strategic merge patch treats the field `name`.
    pub fn patch_strategy(self, name: &str) -> &'a PatchStrategy {
        self.map().and_then(|map| map.patches.get(name)).unwrap_or(&PatchStrategy::PLAIN)
    }

    /// Whether every field of `value` has a known type.
    pub fn covers(self, value: &Value) -> bool {
        if self.is_unknown() {
            return false;
        }

        match value {
            Value::Object(fields) => fields.iter().all(|(name, child)| self.field(name).covers(child)),
            Value::Array(items) => items.iter().all(|item| self.item().covers(item)),
            _ => true,
        }
    }
}

/// A schema inferred from managedFields, for a kind whose real schema is not available. The recorded paths show which
/// maps are granular, and by which keys list items are identified. It knows only the fields that some entry mentions.
pub struct InferredSchema(Shape);

impl InferredSchema {
    pub fn from<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Self {
        let mut root = ANY_OBJECT.clone();
        entries.into_iter().for_each(|entry| extend_shape(&mut root, &entry.fields));
        Self(root)
    }

    /// Returns `known` if that is a real schema, and otherwise the inferred one.
    pub fn as_fallback_for<'a>(&'a self, known: Type<'a>) -> Type<'a> {
        if known.is_unknown() { Type::root(&BUILT_IN, &self.0) } else { known }
    }
}

fn extend_shape(shape: &mut Shape, set: &FieldSet) {
    if matches!(shape, Shape::Unknown) && !set.children().is_empty() {
        *shape = infer_collection(set);
    }

    for (step, below) in set.children() {
        match (&mut *shape, step.name()) {
            (Shape::Map(map), Some(name)) => extend_shape(map.fields.entry(name.into()).or_default(), below),
            (Shape::List(list), None) => extend_shape(&mut list.item, below),
            _ => {}
        }
    }
}

/// The shape of the map or list whose children are in `set`. The children's own shapes are left unknown.
fn infer_collection(set: &FieldSet) -> Shape {
    let steps = set.children().iter().map(|(step, _)| step);
    let Some(list_type) = ListType::from_managed_fields(steps, None) else {
        return Shape::Map(Box::new(MapShape { values: Some(Shape::Unknown), ..MapShape::default() }));
    };

    let mut list = ListShape::default();
    match list_type {
        ListType::Key(keys) => list.keys = keys.into_iter().map(String::from).collect(),
        ListType::Value => list.set = true,
        ListType::Index => {}
    }
    Shape::List(Box::new(list))
}
