//! Who owns each field: an object and its managedFields entries, joined into one tree.
//!
//! [`Ownership::of`] builds the tree from a [`TypedObject`]. Every command reads owners from it, and not from the
//! entries themselves.

mod build;
pub mod select;

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::Value;
use smallvec::SmallVec;

use super::entry::{Owner, Owners};
use super::object::Object;
use super::path::{Element, Path};
use super::schema::Type;
use super::selector::Candidate;
use super::value;

/// Indexes into the object's entries, in their order.
pub type EntryIndexes = SmallVec<[u32; 4]>;

/// The fields of one object, each with its owners.
pub struct Ownership<'a> {
    pub object: &'a Object,
    pub ty: Type<'a>,
    pub root: Node<'a>,
    /// Whether a better schema would change the answer.
    pub wants_schema: bool,
}

impl<'a> Ownership<'a> {
    pub fn of(typed: &'a TypedObject) -> Self {
        let (root, wants_schema) = build::tree(typed);
        Self { object: &typed.object, ty: typed.ty, root, wants_schema }
    }

    pub fn node(&self, path: &[Element]) -> Option<&Node<'a>> {
        path.iter().try_fold(&self.root, |node, element| node.child(element))
    }

    pub fn owner(&self, index: u32) -> &'a Owner {
        &self.object.entries[index as usize].owner
    }

    pub fn owners(&self, indexes: &[u32]) -> Owners {
        indexes.iter().map(|&index| self.object.entries[index as usize].owner.clone()).collect()
    }

    pub fn value(&self, path: &[Element]) -> Option<&Value> {
        self.node(path)?.value.as_deref()
    }

    pub fn owners_at(&self, path: &[Element]) -> Owners {
        self.node(path).map(|node| self.owners(&node.owners)).unwrap_or_default()
    }

    /// Whether the node's owners are exactly those that it lists.
    pub fn is_certain_of(&self, node: &Node) -> bool {
        !node.uncertain && self.knows_owners_of(node)
    }

    /// False for a field that only seems unowned, because entries are damaged or were not saved.
    pub fn knows_owners_of(&self, node: &Node) -> bool {
        let object = self.object;
        let were_left_out = object.origin.is_some() && object.entries.is_empty();
        !node.owners.is_empty() || (object.decode_errors.is_empty() && !were_left_out)
    }

    /// Visits every [field](Node::is_field).
    pub fn fields<'s>(&'s self, mut visit: impl FnMut(&Path, &'s Node<'a>)) {
        self.root.walk(&mut Path::default(), &mut |path, node| {
            if node.is_field() {
                visit(path, node);
            }
        });
    }

    /// The field in the form that a selector is matched against.
    pub fn candidate<'s>(&'s self, path: &'s [Element], node: &'s Node) -> Candidate<'s> {
        let atomic = node.value.as_deref().filter(|value| node.children.is_empty() && value::has_contents(value));
        Candidate { path, atomic, root: &self.object.body }
    }
}

/// A field, map, list or list item that the object has or that an entry names.
pub struct Node<'a> {
    pub element: Element,
    /// `None` for a path that entries name but the object lacks.
    pub value: Option<Cow<'a, Value>>,
    pub owners: EntryIndexes,
    /// Sorted by element. `position` gives a list's own order.
    pub children: Vec<Node<'a>>,
    pub position: usize,
    /// A map or list that is owned as one value.
    pub atomic: bool,
    /// Several list items with one key. The value is the list of them.
    pub duplicated: bool,
    /// Its owners cannot be settled without a schema, or without the object in another API version.
    pub uncertain: bool,
    /// Set where the path and value exist only in this other API version.
    pub api_version: Option<&'a str>,
}

impl<'a> Node<'a> {
    fn new(element: Element, position: usize, value: Option<Cow<'a, Value>>) -> Self {
        Self {
            element,
            value,
            owners: EntryIndexes::new(),
            children: Vec::new(),
            position,
            atomic: false,
            duplicated: false,
            uncertain: false,
            api_version: None,
        }
    }

    pub fn child(&self, element: &Element) -> Option<&Node<'a>> {
        self.children.binary_search_by(|child| child.element.cmp(element)).ok().map(|index| &self.children[index])
    }

    /// The children, with a list's items in the list's order.
    pub fn in_order(&self) -> SmallVec<[&Node<'a>; 12]> {
        let mut children: SmallVec<_> = self.children.iter().collect();
        children.sort_by_key(|child: &&Node| child.position);
        children
    }

    /// Whether it is a leaf, or a map or item that some entry owns itself.
    pub fn is_field(&self) -> bool {
        !self.owners.is_empty() || self.children.is_empty()
    }

    /// Whether it is a map, list or item whose contents are fields of their own.
    pub fn is_container(&self) -> bool {
        !self.children.is_empty()
    }

    /// Whether it is a container whose owners all own something in it too, so that listing it adds nothing.
    pub fn is_implied(&self) -> bool {
        self.is_container() && self.owners.iter().all(|&owner| self.has_owner_below(owner))
    }

    /// Whether the entry `owner` owns anything below this node.
    pub fn has_owner_below(&self, owner: u32) -> bool {
        self.children.iter().any(|child| child.owners.contains(&owner) || child.has_owner_below(owner))
    }

    /// Whether `item` is this list item, or one of its duplicates.
    pub fn has_occurrence(&self, item: &Value) -> bool {
        match self.value.as_deref() {
            Some(Value::Array(items)) if self.duplicated => items.contains(item),
            value => value == Some(item),
        }
    }

    pub fn is_absent(&self) -> bool {
        self.value.is_none() && !self.uncertain
    }

    /// Whether `test` holds for this node or any below it.
    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    /// The entries that own this node or anything below it.
    pub fn owners_within(&self) -> EntryIndexes {
        let mut owners = self.owners.clone();
        owners.extend(self.children.iter().flat_map(Node::owners_within));
        owners.sort_unstable();
        owners.dedup();
        owners
    }

    /// Visits the nodes below this one, parents first and lists in their own order.
    pub fn walk<'s>(&'s self, path: &mut Path, visit: &mut impl FnMut(&Path, &'s Node<'a>)) {
        for child in self.in_order() {
            path.push(child.element.clone());
            visit(path, child);
            child.walk(path, visit);
            path.pop();
        }
    }
}

/// An object with what is needed to read its entries: its schema, and its other API versions.
pub struct TypedObject {
    pub object: Rc<Object>,
    pub ty: Type<'static>,
    /// One for each other version that an entry names.
    pub versions: Vec<ObjectInVersion>,
}

impl TypedObject {
    /// Uses the built-in schemas, and reads no other version.
    pub fn new(object: Rc<Object>) -> Self {
        let mut versions: Vec<ObjectInVersion> = Vec::new();
        for entry in &object.entries {
            let api_version = &entry.owner.api_version;
            if *api_version != object.id.api_version && versions.iter().all(|v| v.api_version != *api_version) {
                let ty = Type::built_in(api_version, &object.id.kind);
                versions.push(ObjectInVersion { api_version: api_version.clone(), object: None, ty });
            }
        }

        Self { ty: Type::built_in(&object.id.api_version, &object.id.kind), object, versions }
    }
}

/// The object in another API version. The server never converts an entry, so its paths fit only its own version.
pub struct ObjectInVersion {
    pub api_version: String,
    /// `None` if it was not, or could not be, read in that version.
    pub object: Option<Rc<Object>>,
    pub ty: Type<'static>,
}
