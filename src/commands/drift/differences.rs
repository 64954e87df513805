//! Walks a manifest beside the live object and lists where they differ.
//!
//! A difference is not yet drift: `changes.rs` decides that.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::additions::{AdditionFinder, ChildNode, OwnerRole};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::{means_unset, string_data};
use crate::deployers::differ_only_in_dropped_zeros;
use crate::model::entry::{Owner, Owners};
use crate::model::object::is_declarable;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::{Element, Path};
use crate::model::schema::{Granularity, ItemGroup, ListType, Type};
use crate::model::value::has_contents;

/// Where `manifest` and the finder's object differ, sorted by path.
pub(super) fn differences<'t, 'a>(finder: &AdditionFinder<'t, 'a>, manifest: &Value) -> Vec<Difference<'t, 'a>> {
    let tree = finder.tree;
    let manifest = string_data::folded(&tree.object.id, manifest);

    let mut walker = ManifestWalker { finder, path: Path::default(), differences: Vec::new() };
    walker.compare_map(manifest.as_object().unwrap_or(&Map::new()), Some(&tree.root), tree.ty);

    let mut found = walker.differences;
    found.retain(|one| !differ_only_in_dropped_zeros(&tree.object.id, &one.path, [one.declared.as_ref(), one.live()]));
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

/// The fields that `manifest` does not declare and that an editor or the creator owns, sorted by path.
pub fn undeclared_fields<'t, 'a>(
    tree: &'t Ownership<'a>,
    manifest: &Value,
    role_of: impl Fn(&Owner) -> OwnerRole,
) -> Vec<Difference<'t, 'a>> {
    let mut fields = differences(&AdditionFinder::new(tree, role_of), manifest);
    fields.retain(|difference| difference.kind == DifferenceKind::Undeclared);
    fields
}

/// One place where the live object differs from a manifest. It borrows the live value, since many are dropped unused.
pub struct Difference<'t, 'a> {
    pub path: Path,
    pub(super) kind: DifferenceKind,
    pub(super) declared: Option<Value>,
    pub(super) node: Option<&'t Node<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DifferenceKind {
    /// Both have the field, with values that are not the same.
    Value(Divergence),
    /// Only the manifest has the field.
    Removed,
    /// Only the manifest has the field, and the schema does not know it.
    NotInSchema,
    /// Only the live object has the field.
    Undeclared,
}

impl Difference<'_, '_> {
    pub fn live(&self) -> Option<&Value> {
        self.node?.value.as_deref()
    }

    /// The owners of the field and of everything in it.
    pub fn owners(&self, tree: &Ownership) -> Owners {
        self.node.map(|node| tree.owners(&node.owners_within())).unwrap_or_default()
    }

    /// Whether a better schema could explain it.
    pub(super) fn wants_schema(&self, tree: &Ownership) -> bool {
        tree.ty.at(&self.path).is_unknown() && self.node.is_none_or(|node| node.api_version.is_none())
    }
}

/// The state of the walk. In its methods, `declared` is the manifest's value at `path`, and `node` is the live one.
struct ManifestWalker<'f, 't, 'a> {
    finder: &'f AdditionFinder<'t, 'a>,
    path: Path,
    differences: Vec<Difference<'t, 'a>>,
}

impl<'t, 'a> ManifestWalker<'_, 't, 'a> {
    fn compare_map(&mut self, declared: &Map<String, Value>, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        let mut children = node.map_or(&[][..], |node| &node.children);
        for (name, value) in declared {
            let (undeclared, child) = take_up_to(name, &mut children);
            self.record_additions(node, undeclared, ty);

            if !self.compare_field(name, value, child, ty) {
                self.record_additions(node, child, ty);
            }
        }
        self.record_additions(node, children, ty);
    }

    /// Returns whether the manifest accounts for `node`. `parent` is the type of the map.
    fn compare_field(&mut self, name: &str, declared: &Value, node: Option<&'t Node<'a>>, parent: Type<'a>) -> bool {
        let node = node.filter(|node| node.api_version.is_none());
        let present = node.filter(|node| node.value.is_some());

        if !self.is_set(parent, name, declared, present) {
            // A null in a map of strings is stored as "".
            return present.and_then(|node| node.value.as_deref()).is_some_and(|live| live == "");
        }
        self.descend(Element::field(name), |walker| match present {
            None if parent.rejects_field(name) => walker.record(DifferenceKind::NotInSchema, declared, None),
            _ => walker.compare_value(declared, node, parent.field(name)),
        });
        true
    }

    /// Whether the manifest really sets a field. A zero value often means the same as leaving the field out.
    fn is_set(&self, parent: Type, name: &str, declared: &Value, node: Option<&Node>) -> bool {
        if !means_unset(parent, name, declared) {
            return true;
        }
        match declared {
            Value::Null | Value::Object(_) | Value::Array(_) => false,
            Value::Bool(_) => node.is_some(),
            // The server may have put a default in place of `0` or `""`, unless someone else wrote the live value.
            Value::Number(_) | Value::String(_) => node.is_some_and(|node| self.finder.is_edited(node)),
        }
    }

    fn compare_value(&mut self, declared: &Value, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        if self.is_compared_in_parts(declared, node, ty) {
            let elements = node.into_iter().flat_map(|node| &node.children).map(|child| &child.element);
            match declared {
                Value::Object(fields) => return self.compare_map(fields, node, ty),
                Value::Array(items)
                    if let Some(list_type) = ListType::from_managed_fields(elements, ty.list_type()) =>
                {
                    return self.compare_list(items, &list_type, node, ty);
                }
                _ => {}
            }
        }

        match node.and_then(|node| node.value.as_deref()) {
            None => self.record(DifferenceKind::Removed, declared, node),
            Some(live) => self.record_unless_same(divergence(declared, live, ty), declared, node),
        }
    }

    fn is_compared_in_parts(&self, declared: &Value, node: Option<&Node>, ty: Type) -> bool {
        let Some((node, live)) = node.and_then(|node| Some((node, node.value.as_deref()?))) else {
            // A removed map is one difference, but labels, data keys and list items are reported one by one.
            let name = self.path.last().and_then(Element::name);
            let is_reported_by_key =
                self.path.len() == 1 || matches!(name, Some("metadata" | "labels" | "annotations"));
            return ty.granularity(declared) != Granularity::Atomic && (is_reported_by_key || declared.is_array());
        };

        let is_emptied = !has_contents(live) && ty.granularity(live) == Granularity::Granular;
        declared.is_array() == live.is_array() && (node.is_container() || is_emptied)
    }

    fn compare_list(&mut self, declared: &[Value], list_type: &ListType, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        let mut matched = BTreeSet::new();
        for (element, group) in list_type.group(declared, ty.item()) {
            let item = node.and_then(|list| find_live_item(list, &element, group.first, ty.item()));
            matched.extend(item.map(|item| &item.element));

            let element = item.map_or(element, |item| item.element.clone());
            self.descend(element, |walker| walker.compare_item(&group, item, ty));
        }

        let items = node.into_iter().flat_map(|list| &list.children);
        self.record_additions(node, items.filter(|item| !matched.contains(&item.element)), ty);
    }

    /// Where either side has several items with one key, those items are compared as one list. `ty` is the list's type.
    fn compare_item(&mut self, group: &ItemGroup, node: Option<&'t Node<'a>>, ty: Type<'a>) {
        let with_duplicates = node.filter(|node| node.duplicated || !group.repeats.is_empty());
        let declared = group.value();

        match with_duplicates.and_then(|node| node.value.as_deref()) {
            Some(live) => self.record_unless_same(divergence(&as_list(&declared), &as_list(live), ty), &declared, node),
            None => self.compare_value(&declared, node, ty.item()),
        }
    }

    /// Runs `visit` one element further down, unless no manifest can declare that path.
    fn descend(&mut self, element: Element, visit: impl FnOnce(&mut Self)) {
        self.path.push(element);
        if is_declarable(&self.path) {
            visit(self);
        }
        self.path.pop();
    }

    fn record(&mut self, kind: DifferenceKind, declared: &Value, node: Option<&'t Node<'a>>) {
        self.differences.push(Difference { path: self.path.clone(), kind, declared: Some(declared.clone()), node });
    }

    fn record_unless_same(&mut self, divergence: Divergence, declared: &Value, node: Option<&'t Node<'a>>) {
        if divergence != Divergence::Same {
            self.record(DifferenceKind::Value(divergence), declared, node);
        }
    }

    /// Records the additions among `undeclared`, which are children of `node`.
    fn record_additions(
        &mut self,
        node: Option<&'t Node<'a>>,
        undeclared: impl IntoIterator<Item = &'t Node<'a>>,
        ty: Type<'a>,
    ) {
        let Some(parent) = node else { return };

        for node in undeclared {
            self.path.push(node.element.clone());
            self.finder.find(ChildNode { node, parent, parent_type: ty }, &mut self.path, &mut |path, node| {
                let kind = DifferenceKind::Undeclared;
                self.differences.push(Difference { path: path.clone(), kind, declared: None, node: Some(node) });
            });
            self.path.pop();
        }
    }
}

/// Takes the fields before `name` off the front of sorted `nodes`, and then that field itself if it is there.
fn take_up_to<'t, 'a>(name: &str, nodes: &mut &'t [Node<'a>]) -> (&'t [Node<'a>], Option<&'t Node<'a>>) {
    // Items sort after all fields.
    let order = |node: &Node| node.element.name().map_or(Ordering::Greater, |own| own.cmp(name));
    let first_not_before = nodes.iter().map(order).enumerate().find(|(_, order)| order.is_ge());
    let (count, order) = first_not_before.unwrap_or((nodes.len(), Ordering::Greater));

    let before;
    (before, *nodes) = nodes.split_at(count);
    (before, if order.is_eq() { nodes.split_off_first() } else { None })
}

fn as_list(value: &Value) -> Value {
    if value.is_array() { value.clone() } else { vec![value.clone()].into() }
}

/// The live item that a declared one became. The keys can differ, where the server defaults a key field that the
/// manifest leaves out or sets to `""`.
fn find_live_item<'t, 'a>(
    list: &'t Node<'a>,
    element: &Element,
    declared: &Value,
    item_type: Type,
) -> Option<&'t Node<'a>> {
    if let Some(exact) = list.child(element).filter(|node| node.value.is_some()) {
        return Some(exact);
    }
    let Element::Key(key) = element else { return None };

    let is_unset = |name: &str| declared.get(name).is_some_and(|value| means_unset(item_type, name, value));
    let is_longer_key = |item: &Node| matches!(&item.element, Element::Key(live_key) if live_key.len() > key.len());
    let may_lack_key_field = item_type.is_unknown() && list.children.first().is_some_and(is_longer_key);
    if !may_lack_key_field && !key.iter().any(|(name, _)| is_unset(name)) {
        return None;
    }

    let set_fields = key.iter().filter(|(name, _)| declared.get(name.as_str()).is_some() && !is_unset(name));
    let partial_key = Element::key(set_fields.map(|(name, value)| (name.clone(), value.0.clone())));
    list.children.iter().find(|node| node.value.is_some() && partial_key.is_part_of(&node.element))
}
