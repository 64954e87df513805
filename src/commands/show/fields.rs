//! An object as a redacted tree, in which each field knows its owners.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::ownership::{EntryIndexes, Node, Ownership};
use crate::model::path::{Element, Path};
use crate::model::value::has_contents;
use crate::redact::Shown;
use crate::report::ReportBuilder;
use crate::run::filter::Filter;

#[derive(Clone)]
pub struct Field {
    pub step: Element,
    pub value: FieldValue,
    /// In the object's own order. Those that it lacks are among them.
    pub children: Vec<Field>,
    /// Indexes into the report's managers.
    pub owners: EntryIndexes,
    pub standing: Standing,
    /// A later list item with the key of an earlier one, which stands for both.
    pub is_repeat: bool,
    pub marks: Marks,
}

#[derive(Clone, PartialEq)]
pub enum FieldValue {
    Absent,
    Whole(Shown),
    Map,
    List,
}

/// Whether a node has a row of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Listed,
    /// A map or item whose owners all own something in it, so that only data lists it.
    Implied,
    /// It only holds other fields, is never tracked, or was filtered out.
    Unlisted,
}

#[derive(Clone, Default)]
pub struct Marks {
    pub atomic: bool,
    /// The map or item itself, whose contents are fields of their own.
    pub container: bool,
    pub absent: bool,
    /// Its value is the list of the items that share its key.
    pub duplicated: bool,
    pub uncertain: bool,
    /// It has no owner that we can see, but may have one.
    pub may_have_owner: bool,
    /// Set where it exists only in this other API version.
    pub api_version: Option<String>,
}

impl Marks {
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

impl Field {
    pub fn unlisted(step: Element, value: FieldValue) -> Self {
        Self {
            step,
            value,
            children: Vec::new(),
            owners: EntryIndexes::new(),
            standing: Standing::Unlisted,
            is_repeat: false,
            marks: Marks::default(),
        }
    }

    /// Visits the fields below this one, parents first. Each comes with its path and its parent.
    pub fn walk<'f>(&'f self, path: &mut Path, visit: &mut impl FnMut(&Path, &'f Field, &'f Field)) {
        for child in self.children.iter().filter(|child| !child.is_repeat) {
            path.push(child.step.clone());
            if child.standing != Standing::Unlisted {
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
        self.value != FieldValue::Absent && self.marks.api_version.is_none()
    }

    /// The value, with its parts put together again.
    pub fn whole(&self) -> Option<Shown> {
        let parts = self.children.iter().filter(|child| child.is_in_object());
        let value: Option<Value> = match &self.value {
            FieldValue::Absent => return None,
            FieldValue::Whole(shown) => return Some(shown.clone()),
            FieldValue::List => parts.map(|part| part.whole()?.value().cloned()).collect(),
            FieldValue::Map => parts.map(|part| Some((part.step.name()?, part.whole()?.value()?.clone()))).collect(),
        };
        Some(value.map_or(Shown::Hidden, Shown::Value))
    }

    /// This node as the object spells it, with a map or list that is owned whole split into its parts too.
    pub fn as_written(&self) -> Cow<'_, Field> {
        let value = match &self.value {
            FieldValue::Whole(Shown::Value(items)) if self.marks.duplicated && !self.is_repeat => &items[0],
            FieldValue::Whole(Shown::Value(value)) if has_contents(value) => value,
            _ => return Cow::Borrowed(self),
        };
        let Self { value, children, .. } = Self::split(self.step.clone(), value);
        Cow::Owned(Self {
            step: self.step.clone(),
            owners: self.owners.clone(),
            marks: self.marks.clone(),
            value,
            children,
            ..*self
        })
    }

    fn split(step: Element, value: &Value) -> Self {
        match value {
            Value::Object(fields) if !fields.is_empty() => Self {
                children: fields.iter().map(|(name, value)| Self::split(Element::field(name), value)).collect(),
                ..Self::unlisted(step, FieldValue::Map)
            },
            Value::Array(items) if !items.is_empty() => Self {
                children: items.iter().zip(0..).map(|(item, index)| Self::split(Element::Index(index), item)).collect(),
                ..Self::unlisted(step, FieldValue::List)
            },
            _ => Self::unlisted(step, FieldValue::Whole(Shown::Value(value.clone()))),
        }
    }
}

impl ReportBuilder<'_> {
    pub fn fields(&self, tree: &Ownership, filter: &Filter) -> Field {
        Copyist { builder: self, tree, filter, path: Path::default() }.field(&tree.root)
    }

    pub fn field(&self, node: &Node, path: &Path, tree: &Ownership) -> Field {
        Copyist { builder: self, tree, filter: &Filter::default(), path: path.clone() }.field(node)
    }
}

/// Copies the ownership tree, through the redactor.
struct Copyist<'a, 'w> {
    builder: &'a ReportBuilder<'w>,
    tree: &'a Ownership<'a>,
    filter: &'a Filter,
    path: Path,
}

impl Copyist<'_, '_> {
    fn field(&mut self, node: &Node) -> Field {
        let value = match node.value.as_deref() {
            None => FieldValue::Absent,
            Some(value) if !node.is_container() || !has_contents(value) => self.whole(value),
            Some(Value::Array(_)) => FieldValue::List,
            Some(_) => FieldValue::Map,
        };
        let standing = if !node.is_field() || !self.filter.matches_field(self.tree, &self.path, node) {
            Standing::Unlisted
        } else if node.is_implied() {
            Standing::Implied
        } else {
            Standing::Listed
        };

        Field {
            step: self.builder.redactor.last_step(&self.path),
            children: if node.is_container() || self.path.is_empty() { self.children(node) } else { Vec::new() },
            value: if self.path.is_empty() { FieldValue::Map } else { value },
            owners: node.owners.clone(),
            standing,
            is_repeat: false,
            marks: Marks::of(node, self.tree),
        }
    }

    fn whole(&self, value: &Value) -> FieldValue {
        FieldValue::Whole(self.builder.redactor.value(&self.path, value))
    }

    fn below<T>(&mut self, step: &Element, copy: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step.clone());
        let result = copy(self);
        self.path.pop();
        result
    }

    fn children(&mut self, node: &Node) -> Vec<Field> {
        let nodes = node.in_order();
        let mut children: Vec<_> =
            nodes.iter().map(|child| self.below(&child.element, |own| own.field(child))).collect();

        match node.value.as_deref() {
            // Only the root and its metadata have fields that are never tracked.
            Some(Value::Object(fields)) if self.path.len() <= 1 => {
                for (name, value) in fields {
                    let step = Element::field(name);
                    if node.child(&step).is_none() {
                        let value = self.below(&step, |own| own.whole(value));
                        let place = children.partition_point(|child| child.step < step);
                        children.insert(place, Field::unlisted(step, value));
                    }
                }
            }
            Some(Value::Array(items)) if nodes.iter().filter(|child| child.value.is_some()).count() < items.len() => {
                self.insert_repeats(items, &nodes, &mut children);
            }
            _ => {}
        }
        children
    }

    fn insert_repeats(&mut self, items: &[Value], nodes: &[&Node], children: &mut Vec<Field>) {
        for (position, item) in items.iter().enumerate() {
            let is_repeat = nodes.binary_search_by_key(&position, |node| node.position).is_err();
            if let Some(first) = is_repeat.then(|| nodes.iter().find(|node| node.stands_for_repeat(item))).flatten() {
                let repeat =
                    self.below(&first.element, |own| Field { value: own.whole(item), is_repeat, ..own.field(first) });
                children.insert(position.min(children.len()), repeat);
            }
        }
    }
}
