//! What a schema says about a value: whether it is owned whole, how its items are named, how it compares.

mod inferred;
mod naming;
pub mod openapi;
mod shape;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use compact_str::CompactString;
use serde_json::{Map, Value};

pub use self::inferred::Inferred;
pub use self::naming::{Group, Naming};
pub use self::shape::Shape;
use self::shape::{ListShape, MapShape};
use super::path::Element;

static BUILT_IN: LazyLock<Table> = LazyLock::new(|| Table::new(include_str!("built_in.tsv").into()));

/// All that is certain of an unknown kind: it has ordinary metadata.
static ANY_OBJECT: LazyLock<Shape> = LazyLock::new(|| {
    let fields = BTreeMap::from([("metadata".into(), Shape::Named("meta.v1.ObjectMeta".into()))]);
    Shape::Map(Box::new(MapShape { fields, values: Some(Shape::Unknown), ..MapShape::default() }))
});

/// The format is described in [`openapi`]. A line is parsed when it is first used, to keep start-up short.
pub struct Table {
    text: Cow<'static, str>,
    lines: HashMap<CompactString, (Range<usize>, OnceLock<Shape>)>,
}

impl Table {
    pub fn new(text: Cow<'static, str>) -> Self {
        let (mut lines, mut start) = (HashMap::new(), 0);
        for line in text.split_inclusive('\n') {
            if let Some((name, _)) = line.split_once('\t') {
                lines.insert(name.into(), (start + name.len() + 1..start + line.len(), OnceLock::new()));
            }
            start += line.len();
        }
        Self { text, lines }
    }

    pub fn kind(&self, api_version: &str, kind: &str) -> Option<Type<'_>> {
        let shape = self.shape(&compact_str::format_compact!("{api_version}/{kind}"))?;
        Some(Type::root(self, shape))
    }

    fn shape(&self, name: &str) -> Option<&Shape> {
        let (range, shape) = self.lines.get(name)?;
        Some(shape.get_or_init(|| serde_json::from_str(&self.text[range.clone()]).unwrap_or_default()))
    }
}

/// The built-in kind that `kind` names when case is ignored.
pub fn built_in_spelling(api_version: &str, kind: &str) -> Option<&'static str> {
    let name = compact_str::format_compact!("{api_version}/{kind}");
    let exact = BUILT_IN.lines.get_key_value(&name).map(|(name, _)| name);
    exact.or_else(|| BUILT_IN.lines.keys().find(|other| other.eq_ignore_ascii_case(&name)))?.rsplit('/').next()
}

/// How a map or list is owned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grain {
    Atomic,
    Granular,
    Unknown,
}

/// A place in a schema.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    table: &'a Table,
    shape: &'a Shape,
    /// The Go type's name, without its package.
    name: Option<&'a str>,
    native: bool,
}

impl Type<'static> {
    /// The type of a kind as far as it is known without asking a server.
    pub fn built_in(api_version: &str, kind: &str) -> Self {
        BUILT_IN.kind(api_version, kind).unwrap_or_else(|| Type::root(&BUILT_IN, &ANY_OBJECT))
    }
}

impl<'a> Type<'a> {
    fn root(table: &'a Table, shape: &'a Shape) -> Self {
        Self { table, shape, name: None, native: false }.to(shape)
    }

    fn to(self, shape: &'a Shape) -> Self {
        match shape {
            Shape::Named(name) => {
                let shape = self.table.shape(name).unwrap_or(&Shape::Unknown);
                Self { shape, name: name.rsplit('.').next(), native: true, ..self }
            }
            Shape::Free | Shape::Opaque => Self { shape, name: None, native: false, ..self },
            _ => Self { shape, name: None, ..self },
        }
    }

    pub fn shape(self) -> &'a Shape {
        self.shape
    }

    pub fn name(self) -> Option<&'a str> {
        self.name
    }

    /// Whether the server decodes this into a Go type, and so normalises it. Custom resources keep their text.
    pub fn is_native(self) -> bool {
        self.native
    }

    pub fn is_unknown(self) -> bool {
        matches!(self.shape, Shape::Unknown) || std::ptr::eq(self.shape, &*ANY_OBJECT)
    }

    fn map(self) -> Option<&'a MapShape> {
        if let Shape::Map(map) = self.shape { Some(map) } else { None }
    }

    fn list(self) -> Option<&'a ListShape> {
        if let Shape::List(list) = self.shape { Some(list) } else { None }
    }

    pub fn field(self, name: &str) -> Self {
        match self.shape {
            Shape::Map(map) => self.to(map.fields.get(name).or(map.values.as_ref()).unwrap_or(&Shape::Unknown)),
            _ => self.any_content(),
        }
    }

    pub fn item(self) -> Self {
        self.list().map_or_else(|| self.any_content(), |list| self.to(&list.item))
    }

    fn any_content(self) -> Self {
        self.to(if matches!(self.shape, Shape::Free | Shape::Opaque) { self.shape } else { &Shape::Unknown })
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

    /// Whether this is a struct in which `name` is no field.
    pub fn rules_out(self, name: &str) -> bool {
        self.map().is_some_and(|map| map.values.is_none() && !map.fields.contains_key(name))
    }

    /// Whether only a map, or only a list, may stand here.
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
    pub fn grain(self, value: &Value) -> Grain {
        let granular = match (self.shape, value) {
            (Shape::Unknown, _) => return Grain::Unknown,
            (Shape::Map(map), Value::Object(_)) => !map.atomic,
            (Shape::List(list), Value::Array(_)) => list.set || !list.keys.is_empty(),
            (Shape::Free, Value::Object(_)) => true,
            _ => false,
        };
        if granular { Grain::Granular } else { Grain::Atomic }
    }

    /// How this list's items are named, unless it is atomic or unknown.
    pub fn naming(self) -> Option<Naming> {
        match self.list()? {
            ListShape { set: true, .. } => Some(Naming::Value),
            ListShape { keys, .. } if keys.is_empty() => None,
            ListShape { keys, .. } => Some(Naming::Key(keys.iter().map(CompactString::from).collect())),
        }
    }

    /// Whether every field of `value` has a known type.
    pub fn covers(self, value: &Value) -> bool {
        match value {
            _ if self.is_unknown() => false,
            Value::Object(fields) => fields.iter().all(|(name, child)| self.field(name).covers(child)),
            Value::Array(items) => items.iter().all(|item| self.item().covers(item)),
            _ => true,
        }
    }
}
