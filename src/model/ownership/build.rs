//! Builds the ownership tree by walking an object and all its managedFields entries together.
//!
//! An entry's paths are in the API version that its manager wrote, and the server never converts them. So the walk
//! also follows the object in each of those versions, and marks as uncertain what it cannot match between them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde_json::Value;
use smallvec::SmallVec;

use super::{EntryIndexes, Node, ObjectInVersion, TypedObject};
use crate::model::field_set::FieldSet;
use crate::model::lookup::PathIndex;
use crate::model::object::{Object, is_tracked};
use crate::model::path::{Element, Path};
use crate::model::schema::{Granularity, ListType, Shape, Type};
use crate::model::value;

/// Returns the root, and whether a better schema would change anything below it.
pub fn tree(typed: &TypedObject) -> (Node<'_>, bool) {
    let mut builder = TreeBuilder { path: Path::default(), wants_schema: false, lookup: PathIndex::default() };
    let mut root = Node::new(Element::field(""), 0, None);
    builder.fill(&mut root, &mut Cursor::root(typed));

    for version in &typed.versions {
        mark_renamed_sections(&mut root, &typed.object, version);
    }
    (root, builder.wants_schema)
}

/// The state of the walk.
struct TreeBuilder<'a> {
    lookup: PathIndex<'a>,
    path: Path,
    wants_schema: bool,
}

impl<'a> TreeBuilder<'a> {
    /// Nodes and cursors are large, so they are filled in place and not passed around.
    fn fill(&mut self, node: &mut Node<'a>, cursor: &mut Cursor<'a>) {
        node.owners = cursor.owners();
        // Only the list of the items that share a key is a new value. All others are borrowed from the object.
        node.duplicated = matches!(cursor.value, Some(Cow::Owned(_)));
        self.check_other_versions(node, cursor);

        if !node.duplicated && self.has_child_fields(node, cursor) {
            cursor.inherit_atomic_owners();
            node.children = self.children(cursor);
        } else {
            node.atomic = node.duplicated || cursor.is_atomic();
        }

        node.value = cursor.value.take();
        node.api_version = cursor.only_in_version;
    }

    /// Takes the value from an entry's own version if only that has it. If that version was not read, the node may
    /// be uncertain.
    fn check_other_versions(&self, node: &mut Node<'a>, cursor: &mut Cursor<'a>) {
        // Metadata is the same in every version, except for annotations that stand in for newer fields.
        let is_metadata = self.path.name_at(0) == Some("metadata");
        for paths in &cursor.entries {
            let Some(other) = paths.version.map(|index| cursor.other_versions[index]) else { continue };
            if cursor.value.is_none() && other.value.is_some() {
                (cursor.value, cursor.ty) = (other.value.map(Cow::Borrowed), other.ty);
                cursor.only_in_version = Some(other.api_version);
            }

            let is_same_field =
                is_metadata || (other.ty.is_native() && !other.ty.is_unknown() && !cursor.ty.is_unknown());
            node.uncertain |= !other.was_read && paths.set.is_member() && (cursor.value.is_none() || !is_same_field);
        }
    }

    /// Whether the contents of a map or list are fields of their own.
    fn has_child_fields(&mut self, node: &mut Node, cursor: &Cursor) -> bool {
        let has_recorded_children = self.path.is_empty() || cursor.recorded_children().next().is_some();
        let Some(value) = cursor.contents() else { return has_recorded_children };

        let granularity = cursor.ty.granularity(value);
        let recorded = || cursor.entries.iter().filter_map(|paths| cursor.granularity_for(paths, value));
        let is_undecided = recorded().any(|granularity| granularity == Granularity::Unknown);
        node.uncertain |= is_undecided;
        self.wants_schema |=
            is_undecided || (granularity == Granularity::Unknown && !has_recorded_children && value.is_array());

        let is_granular =
            granularity == Granularity::Granular || (granularity == Granularity::Unknown && value.is_object());
        has_recorded_children || (is_granular && recorded().all(|granularity| granularity == Granularity::Granular))
    }

    fn children(&mut self, cursor: &Cursor<'a>) -> Vec<Node<'a>> {
        let mut children = present_children(cursor);
        let mut absent = absent_children(self.fill_each(&mut children, cursor));

        if !absent.is_empty() {
            self.fill_each(&mut absent, cursor);
            children.append(&mut absent);
            children.sort_by(|a, b| a.element.cmp(&b.element));
        }
        children
    }

    /// Fills `children`, which are sorted, and drops those that are no field. Returns the other elements that the entries
    /// name here.
    fn fill_each(&mut self, children: &mut Vec<Node<'a>>, cursor: &Cursor<'a>) -> Vec<&'a Element> {
        let mut recorded = RecordedChildren::of(cursor);
        let mut below = Cursor::empty(cursor.ty);

        children.retain_mut(|child| {
            self.path.push(child.element.clone());
            recorded.take(&child.element, &mut below.entries);
            below.move_to_child(cursor, child, &self.lookup);

            let has_node = is_tracked(&self.path) || !below.entries.is_empty();
            if has_node {
                self.fill(child, &mut below);
            }
            // Metadata that holds only untracked fields is no field.
            let is_bare_metadata = self.path.is(&["metadata"]) && child.children.is_empty() && child.owners.is_empty();
            self.path.pop();
            has_node && !is_bare_metadata
        });
        recorded.not_taken()
    }
}

/// The fields or items that the object has here, sorted by element. So far they have only their values.
fn present_children<'a>(cursor: &Cursor<'a>) -> Vec<Node<'a>> {
    match cursor.value {
        Some(Cow::Borrowed(Value::Object(fields))) => {
            let mut children = Vec::with_capacity(fields.len());
            for (name, value) in fields {
                children.push(Node::new(Element::field(name), 0, Some(Cow::Borrowed(value))));
            }
            children
        }
        Some(Cow::Borrowed(Value::Array(items))) => {
            let list_type = ListType::from_managed_fields(cursor.recorded_children(), cursor.ty.list_type())
                .unwrap_or(ListType::Index);
            let mut groups = list_type.group(items, cursor.ty.item());
            if cursor.ty.is_unknown() {
                groups = complete_defaulted_keys(groups, cursor.recorded_children());
            }
            groups.into_iter().map(|(element, group)| Node::new(element, group.position, Some(group.value()))).collect()
        }
        _ => Vec::new(),
    }
}

/// Nodes for what the entries name and the object lacks, sorted by element. Such items come last in their list.
fn absent_children<'a>(mut steps: Vec<&Element>) -> Vec<Node<'a>> {
    steps.retain(|step| !matches!(step, Element::Unknown(_)));
    steps.sort();
    steps.dedup();

    let node = |step: &Element| Node::new(step.clone(), if step.is_item() { usize::MAX } else { 0 }, None);
    steps.into_iter().map(node).collect()
}

/// An item may omit a key field that has a default, and without a schema that default is unknown. Such an item gets
/// the recorded key that agrees with its other key fields, if it is the only item that does.
fn complete_defaulted_keys<'e, G>(
    mut groups: BTreeMap<Element, G>,
    recorded: impl Iterator<Item = &'e Element>,
) -> BTreeMap<Element, G> {
    let unmatched: Vec<&Element> = recorded.filter(|step| !groups.contains_key(step)).collect();
    let width = |key: &Element| if let Element::Key(fields) = key { fields.len() } else { 0 };
    let widest = unmatched.iter().copied().map(width).max().unwrap_or(0);
    let partial: Vec<_> = groups.keys().filter(|item| width(item) < widest).cloned().collect();

    for step in unmatched {
        let mut fitting = partial.iter().filter(|item| item.is_part_of(step));
        if let (Some(item), None) = (fitting.next(), fitting.next()) {
            groups.remove(item).and_then(|group| groups.insert(step.clone(), group));
        }
    }
    groups
}

/// The paths that one entry has at and below a cursor.
#[derive(Clone, Copy)]
struct EntryPaths<'a> {
    entry: u32,
    set: &'a FieldSet,
    /// An index into [`Cursor::other_versions`], for an entry in another version.
    version: Option<usize>,
}

/// What the entries have directly below a cursor.
struct RecordedChildren<'a> {
    /// For each entry, the children that the walk has not come to.
    remaining: SmallVec<[(EntryPaths<'a>, RemainingChildren<'a>); 4]>,
    passed_over: Vec<&'a Element>,
}

type RemainingChildren<'a> = &'a [(Element, FieldSet)];

impl<'a> RecordedChildren<'a> {
    fn of(cursor: &Cursor<'a>) -> Self {
        let remaining = cursor.entries.iter().map(|paths| (*paths, paths.set.children())).collect();
        Self { remaining, passed_over: Vec::new() }
    }

    /// Sets `entries` to those with paths at or below `element`. The caller takes elements in ascending order.
    fn take(&mut self, element: &Element, entries: &mut SmallVec<[EntryPaths<'a>; 4]>) {
        entries.clear();
        for (paths, remaining) in &mut self.remaining {
            while let [(step, set), rest @ ..] = *remaining {
                match step.cmp(element) {
                    Ordering::Less => {
                        self.passed_over.push(step);
                        *remaining = rest;
                    }
                    Ordering::Equal => {
                        entries.push(EntryPaths { set, ..*paths });
                        *remaining = rest;
                        break;
                    }
                    Ordering::Greater => break,
                }
            }
        }
    }

    fn not_taken(mut self) -> Vec<&'a Element> {
        for (_, remaining) in &self.remaining {
            self.passed_over.extend(remaining.iter().map(|(step, _)| step));
        }
        self.passed_over
    }
}

/// What another API version of the object has at a cursor's path.
#[derive(Clone, Copy)]
struct OtherVersion<'a> {
    api_version: &'a str,
    was_read: bool,
    value: Option<&'a Value>,
    ty: Type<'a>,
}

/// One path of the walk, with what the object, each entry and each other API version have there.
struct Cursor<'a> {
    value: Option<Cow<'a, Value>>,
    ty: Type<'a>,
    entries: SmallVec<[EntryPaths<'a>; 4]>,
    other_versions: Vec<OtherVersion<'a>>,
    /// The entries that own a parent as one atomic value, although other entries own paths below it.
    atomic_owners: EntryIndexes,
    /// Set if the value exists only in this other API version.
    only_in_version: Option<&'a str>,
}

impl<'a> Cursor<'a> {
    fn empty(ty: Type<'a>) -> Self {
        Self {
            value: None,
            ty,
            entries: SmallVec::new(),
            other_versions: Vec::new(),
            atomic_owners: EntryIndexes::new(),
            only_in_version: None,
        }
    }

    fn root(typed: &'a TypedObject) -> Self {
        let entries = typed.object.entries.iter().zip(0..).map(|(entry, index)| EntryPaths {
            entry: index,
            set: &entry.fields,
            version: typed.versions.iter().position(|version| version.api_version == entry.owner.api_version),
        });
        let other_versions = typed.versions.iter().map(|version| OtherVersion {
            api_version: &version.api_version,
            was_read: version.object.is_some(),
            value: version.object.as_ref().map(|object| &object.body),
            ty: version.ty,
        });

        Self {
            value: Some(Cow::Borrowed(&typed.object.body)),
            entries: entries.collect(),
            other_versions: other_versions.collect(),
            ..Self::empty(typed.ty)
        }
    }

    /// The value, if it is a map or list with something in it.
    fn contents(&self) -> Option<&Value> {
        self.value.as_deref().filter(|value| value::has_contents(value))
    }

    /// The fields or items that the entries name directly below this path.
    fn recorded_children(&self) -> impl Iterator<Item = &'a Element> {
        self.entries.iter().flat_map(|paths| paths.set.children()).map(|(step, _)| step)
    }

    fn owners(&self) -> EntryIndexes {
        let mut owners = EntryIndexes::from_slice(&self.atomic_owners);
        for paths in self.entries.iter().filter(|paths| paths.set.is_member()) {
            owners.push(paths.entry);
        }
        owners.sort_unstable();
        owners
    }

    /// Makes the entries that own this value atomically owners of everything in it.
    fn inherit_atomic_owners(&mut self) {
        let Some(value) = self.contents() else { return };
        let whole = self.entries.iter().filter(|paths| self.granularity_for(paths, value) == Some(Granularity::Atomic));
        let whole: EntryIndexes = whole.map(|paths| paths.entry).collect();
        self.atomic_owners.extend(whole);
    }

    /// Whether an entry that records `{}` here owns all of `value`, or only the map or list itself. `None` if the
    /// entry has paths below.
    fn granularity_for(&self, paths: &EntryPaths, value: &Value) -> Option<Granularity> {
        if !paths.set.children().is_empty() {
            return None;
        }
        // Paths below, recorded in the same version, prove that it was granular when they were written.
        if self.entries.iter().any(|peer| peer.version == paths.version && !peer.set.children().is_empty()) {
            return Some(Granularity::Granular);
        }

        let ty = paths.version.map_or(self.ty, |index| self.other_versions[index].ty);
        // Kubernetes 1.22 owns a map in free-form content whole, and later versions do not.
        let depends_on_server = matches!(ty.shape(), Shape::Free) && value.is_object();
        Some(if depends_on_server { Granularity::Unknown } else { ty.granularity(value) })
    }

    fn is_atomic(&self) -> bool {
        let Some(value) = self.contents() else { return false };
        self.ty.granularity(value) == Granularity::Atomic
            || self.entries.iter().any(|paths| self.granularity_for(paths, value) == Some(Granularity::Atomic))
    }

    /// Moves to `child` of `parent`, and takes its value. `entries` must be set already.
    fn move_to_child(&mut self, parent: &Cursor<'a>, child: &mut Node<'a>, lookup: &PathIndex<'a>) {
        let element = &child.element;
        let step = |other: &OtherVersion<'a>| OtherVersion {
            value: other.value.and_then(|value| lookup.step(value, element)),
            ty: other.ty.child(element),
            ..*other
        };
        self.other_versions.clear();
        if self.entries.iter().any(|paths| paths.version.is_some()) {
            self.other_versions.extend(parent.other_versions.iter().map(step));
        }

        self.value = child.value.take();
        self.ty = parent.ty.child(element);
        self.atomic_owners = EntryIndexes::from_slice(&parent.atomic_owners);
        self.only_in_version = parent.only_in_version;
    }
}

/// If an entry in `version` owns a field that this version lacks, the field may be here under another name. So the
/// unowned leaves of the same top-level section become uncertain.
fn mark_renamed_sections(root: &mut Node, object: &Object, version: &ObjectInVersion) {
    let is_in_version = |&index: &u32| object.entries[index as usize].owner.api_version == version.api_version;
    let is_renamed = |node: &Node| {
        let is_foreign = node.api_version.is_some() || (node.value.is_none() && node.uncertain);
        is_foreign && node.owners.iter().any(is_in_version)
    };
    let has_renamed: Vec<bool> = root.children.iter().map(|section| section.any(&is_renamed)).collect();

    let other = version.object.as_ref().map(|object| &object.body);
    // An older version keeps a newer one's fields in annotations.
    let has_round_trip_annotations = other.is_some() && has_renamed.contains(&true);
    for (section, has_renamed) in root.children.iter_mut().zip(has_renamed) {
        if has_renamed || (has_round_trip_annotations && section.element.name() == Some("metadata")) {
            mark_unowned_leaves(section, other.and_then(|other| section.element.find(other)), &PathIndex::default());
        }
    }
}

/// A leaf that is equal in both versions is the same field, so it stays certain.
fn mark_unowned_leaves<'v>(node: &mut Node, other: Option<&'v Value>, lookup: &PathIndex<'v>) {
    if node.children.is_empty() && node.owners.is_empty() {
        node.uncertain |= other.is_none() || other != node.value.as_deref();
    }
    for child in &mut node.children {
        mark_unowned_leaves(child, other.and_then(|other| lookup.step(other, &child.element)), lookup);
    }
}
