//! Builds the ownership tree by walking an object and all its entries together.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use super::place::Place;
use super::{Node, renamed};
use crate::analysis::subject::Subject;
use crate::model::lookup::Lookup;
use crate::model::object::is_tracked;
use crate::model::path::{Element, Path};
use crate::model::schema::{Grain, Naming};

/// The root, and whether a better schema would change anything below it.
pub fn tree(subject: &Subject) -> (Node<'_>, bool) {
    let mut join = Join { path: Path::default(), wants_schema: false, lookup: Lookup::default() };
    let mut root = join.node(Element::field(""), 0, Place::root(subject));

    for version in &subject.versions {
        renamed::doubt(&mut root, &subject.object, version);
    }
    (root, join.wants_schema)
}

struct Join<'a> {
    lookup: Lookup<'a>,
    path: Path,
    wants_schema: bool,
}

/// A field or item that the object has, or that an entry names.
struct Member<'a> {
    element: Element,
    position: usize,
    value: Option<Cow<'a, Value>>,
}

impl<'a> Join<'a> {
    fn node(&mut self, element: Element, position: usize, mut place: Place<'a>) -> Node<'a> {
        let mut node = Node {
            element,
            value: None,
            owners: place.owners(),
            children: Vec::new(),
            position,
            atomic: false,
            duplicated: matches!(place.value, Some(Cow::Owned(_))),
            uncertain: false,
            api_version: None,
        };
        self.consult_other_versions(&mut node, &mut place);

        if !node.duplicated && self.has_parts(&mut node, &place) {
            place.cover_parts();
            node.children = self.children(&place);
        } else {
            node.atomic = node.duplicated || place.is_atomic();
        }

        node.value = place.value;
        node.api_version = place.only_in;
        node
    }

    /// Finds the value of a path that only an entry's own version has, or doubts a path that cannot be checked.
    fn consult_other_versions(&self, node: &mut Node<'a>, place: &mut Place<'a>) {
        // Metadata is the same in every version, except for annotations that stand in for newer fields.
        let is_metadata = self.path.name_at(0) == Some("metadata");
        for claim in &place.claims {
            let Some(there) = claim.version.map(|index| place.elsewhere[index]) else { continue };
            if place.value.is_none() && there.value.is_some() {
                (place.value, place.ty) = (there.value.map(Cow::Borrowed), there.ty);
                place.only_in = Some(there.api_version);
            }

            let is_same_field =
                is_metadata || (there.ty.is_native() && !there.ty.is_unknown() && !place.ty.is_unknown());
            node.uncertain |= !there.was_read && claim.set.is_member() && (place.value.is_none() || !is_same_field);
        }
    }

    /// Whether the contents of a map or list are fields of their own.
    fn has_parts(&mut self, node: &mut Node, place: &Place) -> bool {
        let is_split = self.path.is_empty() || place.steps().next().is_some();
        let Some(value) = place.contents() else { return is_split };

        let grain = place.ty.grain(value);
        let claimed_grains = || place.claims.iter().filter_map(|claim| place.grain_for(claim, value));
        let is_undecided = claimed_grains().any(|grain| grain == Grain::Unknown);
        node.uncertain |= is_undecided;
        self.wants_schema |= is_undecided || (grain == Grain::Unknown && !is_split && value.is_array());

        let is_granular = grain == Grain::Granular || (grain == Grain::Unknown && value.is_object());
        is_split || (is_granular && claimed_grains().all(|grain| grain == Grain::Granular))
    }

    fn children(&mut self, place: &Place<'a>) -> Vec<Node<'a>> {
        let members = with_absent(present_members(place), place);

        let mut children = Vec::with_capacity(members.len());
        for Member { element, position, value } in members {
            self.path.push(element.clone());
            let below = place.child(&element, value, &self.lookup);
            if is_tracked(&self.path) || !below.claims.is_empty() {
                let child = self.node(element, position, below);
                // Metadata that holds only untracked fields is no field.
                if !(self.path.is(&["metadata"]) && child.children.is_empty() && child.owners.is_empty()) {
                    children.push(child);
                }
            }
            self.path.pop();
        }
        children
    }
}

/// Sorted by element.
fn present_members<'a>(place: &Place<'a>) -> Vec<Member<'a>> {
    match place.value {
        Some(Cow::Borrowed(Value::Object(fields))) => fields
            .iter()
            .map(|(name, value)| Member {
                element: Element::field(name),
                position: 0,
                value: Some(Cow::Borrowed(value)),
            })
            .collect(),
        Some(Cow::Borrowed(Value::Array(items))) => {
            let naming = Naming::shown_by(place.steps(), place.ty.naming()).unwrap_or(Naming::Index);
            let mut groups = naming.group(items, place.ty.item());
            if place.ty.is_unknown() {
                groups = adopt_defaulted_keys(groups, place.steps());
            }
            groups
                .into_iter()
                .map(|(element, group)| Member { element, position: group.position, value: Some(group.value()) })
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Adds what the entries name and the object lacks. Such items come last in their list.
fn with_absent<'a>(mut members: Vec<Member<'a>>, place: &Place<'a>) -> Vec<Member<'a>> {
    let is_absent = |step: &&Element| members.binary_search_by(|member| member.element.cmp(step)).is_err();
    let absent: Vec<_> = place.steps().filter(|step| !matches!(step, Element::Unknown(_))).filter(is_absent).collect();
    if absent.is_empty() {
        return members;
    }

    for step in absent {
        members.push(Member {
            element: step.clone(),
            position: if step.is_item() { usize::MAX } else { 0 },
            value: None,
        });
    }
    members.sort_by(|a, b| a.element.cmp(&b.element));
    members.dedup_by(|a, b| a.element == b.element);
    members
}

/// Without a schema a key field's default is unknown, so an item that omits one takes the only
/// recorded key that agrees with the rest of it.
fn adopt_defaulted_keys<'e, G>(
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
