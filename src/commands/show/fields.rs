//! Copies an object's ownership tree through the redactor, into the tree of [`Field`]s that every format prints.

use std::borrow::Cow;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use crate::model::ownership::{EntryIndexes, Node, Ownership};
use crate::model::path::{Element, Path};
use crate::model::value::has_contents;
use crate::redact::Redacted;
use crate::report::ReportBuilder;
use crate::run::filter::Filter;

/// A field, map, list or list item, with its redacted value and its owners.
#[derive(Clone)]
pub struct Field {
    pub element: Element,
    pub value: FieldValue,
    /// In the object's own order. This includes those that are owned but absent.
    pub children: Vec<Field>,
    /// Indexes into the report's managers.
    pub owners: EntryIndexes,
    pub listing: Listing,
    /// A list item with the same key as an earlier one. Only YAML prints it, as the first one's value has both.
    pub is_duplicate: bool,
    pub flags: FieldProperties,
}

#[derive(Clone, PartialEq)]
pub enum FieldValue {
    Absent,
    Whole(Redacted<Value>),
    /// The contents of a map or a list are in the field's children.
    Map,
    List,
}

impl FieldValue {
    /// The value, if it is in one piece and not hidden.
    pub fn visible(&self) -> Option<&Value> {
        if let Self::Whole(whole) = self { whole.value() } else { None }
    }
}

/// Whether a node has a row of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    Listed,
    /// A map or item whose owners all own something in it. JSON lists it, and the table does not.
    Implied,
    /// It only holds other fields, is never tracked, or was filtered out.
    Unlisted,
}

/// What is special about a field. Most of these repeat those of its [`Node`].
#[derive(Clone, Default)]
pub struct FieldProperties {
    pub atomic: bool,
    /// The map or item itself, whose contents are fields of their own.
    pub container: bool,
    pub absent: bool,
    /// Its value is the list of the items that share its key.
    pub duplicated: bool,
    pub uncertain: bool,
    /// It seems unowned, but entries are damaged or were not saved.
    pub may_have_owner: bool,
    /// Set where it exists only in this other API version.
    pub api_version: Option<String>,
}

impl FieldProperties {
    pub fn of(node: &Node, tree: &Ownership) -> Self {
        Self {
            atomic: node.atomic,
            container: node.is_container(),
            absent: node.is_absent(),
            duplicated: node.duplicated,
            uncertain: node.uncertain,
            may_have_owner: !tree.knows_owners_of(node),
            api_version: node.api_version.map(String::from),
        }
    }

    pub fn is_unsettled(&self) -> bool {
        self.uncertain || self.may_have_owner
    }
}

/// Only the flags that are set have a key.
impl Serialize for FieldProperties {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let flags = [
            ("atomic", self.atomic),
            ("container", self.container),
            ("absent", self.absent),
            ("uncertain", self.is_unsettled()),
        ];

        let mut map = serializer.serialize_map(None)?;
        for (key, _) in flags.iter().filter(|(_, is_set)| *is_set) {
            map.serialize_entry(key, &true)?;
        }
        if let Some(api_version) = &self.api_version {
            map.serialize_entry("apiVersion", api_version)?;
        }
        map.end()
    }
}

impl Field {
    pub fn unlisted(element: Element, value: FieldValue) -> Self {
        Self {
            element,
            value,
            children: Vec::new(),
            owners: EntryIndexes::new(),
            listing: Listing::Unlisted,
            is_duplicate: false,
            flags: FieldProperties::default(),
        }
    }

    /// Visits the listed and implied fields below this one, parents first. Each comes with its path and its parent.
    pub fn walk<'f>(&'f self, path: &mut Path, visit: &mut impl FnMut(&Path, &'f Field, &'f Field)) {
        for child in self.children.iter().filter(|child| !child.is_duplicate) {
            path.push(child.element.clone());
            if child.listing != Listing::Unlisted {
                visit(path, child, self);
            }
            child.walk(path, visit);
            path.pop();
        }
    }

    /// Whether `test` holds for this node or any below it.
    pub fn any(&self, test: &impl Fn(&Field) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    pub fn is_in_object(&self) -> bool {
        self.value != FieldValue::Absent && self.flags.api_version.is_none()
    }

    /// The value, with its parts put together again.
    pub fn whole(&self) -> Option<Redacted<Value>> {
        let parts = self.children.iter().filter(|child| child.is_in_object());
        let value_of = |part: &Field| part.whole().unwrap_or(Redacted::HIDDEN);
        match &self.value {
            FieldValue::Absent => None,
            FieldValue::Whole(shown) => Some(shown.clone()),
            FieldValue::List => Some(Redacted::list(parts.map(value_of))),
            FieldValue::Map => Some(Redacted::map(parts.map(|part| (&part.element, value_of(part))))),
        }
    }

    /// This field as it stands in the object: an atomic map or list is split into children, and of duplicate items
    /// only this one is left.
    pub fn as_written(&self) -> Cow<'_, Field> {
        let value = match &self.value {
            FieldValue::Whole(items) if self.flags.duplicated && !self.is_duplicate => items.get(0),
            FieldValue::Whole(whole) if whole.value().is_some_and(has_contents) => whole.clone(),
            _ => return Cow::Borrowed(self),
        };
        let Self { value, children, .. } = Self::split(self.element.clone(), value);
        Cow::Owned(Self {
            element: self.element.clone(),
            owners: self.owners.clone(),
            flags: self.flags.clone(),
            value,
            children,
            ..*self
        })
    }

    fn split(step: Element, value: Redacted<Value>) -> Self {
        let collection = match value.value() {
            Some(Value::Object(fields)) if !fields.is_empty() => FieldValue::Map,
            Some(Value::Array(items)) if !items.is_empty() => FieldValue::List,
            _ => return Self::unlisted(step, FieldValue::Whole(value)),
        };
        let children = value.into_parts().into_iter().map(|(step, part)| Self::split(step, part)).collect();
        Self { children, ..Self::unlisted(step, collection) }
    }
}

impl ReportBuilder<'_> {
    /// The whole object. Fields that do not pass `filter` are unlisted.
    pub fn fields(&self, tree: &Ownership, filter: &Filter) -> Field {
        FieldCopier::new(self, tree, filter, Path::default()).field(&tree.root)
    }

    pub fn field(&self, node: &Node, path: &Path, tree: &Ownership) -> Field {
        FieldCopier::new(self, tree, &Filter::default(), path.clone()).field(node)
    }
}

/// Copies nodes, and keeps the path of the current one for the redactor.
struct FieldCopier<'a, 'w> {
    builder: &'a ReportBuilder<'w>,
    tree: &'a Ownership<'a>,
    filter: &'a Filter,
    path: Path,
    /// An entry is in another API version, so a value can come from the object as it was read in that one.
    has_other_versions: bool,
}

impl<'a, 'w> FieldCopier<'a, 'w> {
    fn new(builder: &'a ReportBuilder<'w>, tree: &'a Ownership<'a>, filter: &'a Filter, path: Path) -> Self {
        let object = tree.object;
        let has_other_versions = object.entries.iter().any(|entry| entry.owner.api_version != object.id.api_version);
        Self { builder, tree, filter, path, has_other_versions }
    }

    fn field(&mut self, node: &Node) -> Field {
        let value = match node.value.as_deref() {
            None => FieldValue::Absent,
            Some(value) if !node.is_container() || !has_contents(value) => self.whole(value),
            Some(Value::Array(_)) => FieldValue::List,
            Some(_) => FieldValue::Map,
        };
        let listing = if !node.is_field() || !self.filter.matches_field(self.tree, &self.path, node) {
            Listing::Unlisted
        } else if node.is_implied() {
            Listing::Implied
        } else {
            Listing::Listed
        };

        Field {
            element: self.builder.redactor.last_element(&self.path),
            children: if node.is_container() || self.path.is_empty() { self.children(node) } else { Vec::new() },
            value: if self.path.is_empty() { FieldValue::Map } else { value },
            owners: EntryIndexes::from_slice(&node.owners),
            listing,
            is_duplicate: false,
            flags: FieldProperties::of(node, self.tree),
        }
    }

    fn whole(&self, value: &Value) -> FieldValue {
        let redactor = &self.builder.redactor;
        if self.has_other_versions {
            FieldValue::Whole(redactor.value(&self.path, value))
        } else {
            FieldValue::Whole(redactor.own_value(&self.path, value))
        }
    }

    fn below<T>(&mut self, element: &Element, copy: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(element.clone());
        let result = copy(self);
        self.path.pop();
        result
    }

    fn children(&mut self, node: &Node) -> Vec<Field> {
        let nodes = node.in_order();
        let mut children: Vec<_> =
            nodes.iter().map(|child| self.below(&child.element, |copier| copier.field(child))).collect();

        match node.value.as_deref() {
            // Only the root and its metadata have fields that are never tracked.
            Some(Value::Object(fields)) if self.path.is_empty() || self.path.is(&["metadata"]) => {
                for (name, value) in fields {
                    let element = Element::field(name);
                    if node.child(&element).is_none() {
                        let value = self.below(&element, |copier| copier.whole(value));
                        let place = children.partition_point(|child| child.element < element);
                        children.insert(place, Field::unlisted(element, value));
                    }
                }
            }
            Some(Value::Array(items)) if nodes.iter().filter(|child| child.value.is_some()).count() < items.len() => {
                self.insert_duplicates(items, &nodes, &mut children);
            }
            _ => {}
        }
        children
    }

    fn insert_duplicates(&mut self, items: &[Value], nodes: &[&Node], children: &mut Vec<Field>) {
        for (position, item) in items.iter().enumerate() {
            if nodes.binary_search_by_key(&position, |node| node.position).is_ok() {
                continue;
            }
            let Some(first) = nodes.iter().find(|node| node.has_occurrence(item)) else { continue };

            let copy =
                |copier: &mut Self| Field { value: copier.whole(item), is_duplicate: true, ..copier.field(first) };
            children.insert(position.min(children.len()), self.below(&first.element, copy));
        }
    }
}
