//! Builds the ownership tree by walking an object and all its entries together.
//!
//! One position in an object, with what each entry and each API version has there.
//!
//! An entry whose version has fields that this one lacks may own what looks unowned here, under another name.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;
use smallvec::SmallVec;

use super::{EntryIndexes, Node, TypedObject, Version};
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::object::{Object, is_tracked};
use crate::model::path::{Element, Path};
use crate::model::schema::{Granularity, ListType, Shape, Type};
use crate::model::value;

/// The root, and whether a better schema would change anything below it.
pub fn tree(subject: &TypedObject) -> (Node<'_>, bool) {
    let mut join = Join { path: Path::default(), wants_schema: false, lookup: Lookup::default() };
    let mut root = join.node(Element::field(""), 0, Place::root(subject));

    for version in &subject.versions {
        doubt(&mut root, &subject.object, version);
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

        let granularity = place.ty.granularity(value);
        let claimed_grains = || place.claims.iter().filter_map(|claim| place.grain_for(claim, value));
        let is_undecided = claimed_grains().any(|granularity| granularity == Granularity::Unknown);
        node.uncertain |= is_undecided;
        self.wants_schema |= is_undecided || (granularity == Granularity::Unknown && !is_split && value.is_array());

        let is_granular =
            granularity == Granularity::Granular || (granularity == Granularity::Unknown && value.is_object());
        is_split || (is_granular && claimed_grains().all(|granularity| granularity == Granularity::Granular))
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
            let naming = ListType::shown_by(place.steps(), place.ty.naming()).unwrap_or(ListType::Index);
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

/// One entry's paths at and below a place.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub entry: u32,
    pub set: &'a FieldSet,
    /// Index into [`Place::elsewhere`], for an entry in another version.
    pub version: Option<usize>,
}

/// The same place in another API version.
#[derive(Clone, Copy)]
pub struct Elsewhere<'a> {
    pub api_version: &'a str,
    pub was_read: bool,
    pub value: Option<&'a Value>,
    pub ty: Type<'a>,
}

pub struct Place<'a> {
    pub value: Option<Cow<'a, Value>>,
    pub ty: Type<'a>,
    pub claims: SmallVec<[Claim<'a>; 4]>,
    pub elsewhere: Vec<Elsewhere<'a>>,
    /// Entries for whom a parent is atomic, although others own paths below it.
    pub covered_by: EntryIndexes,
    pub only_in: Option<&'a str>,
}

impl<'a> Place<'a> {
    pub fn root(subject: &'a TypedObject) -> Self {
        let claims = subject.object.entries.iter().zip(0..).map(|(entry, index)| Claim {
            entry: index,
            set: &entry.fields,
            version: subject.versions.iter().position(|version| version.api_version == entry.owner.api_version),
        });
        let elsewhere = subject.versions.iter().map(|version| Elsewhere {
            api_version: &version.api_version,
            was_read: version.object.is_some(),
            value: version.object.as_ref().map(|object| &object.body),
            ty: version.ty,
        });

        Self {
            value: Some(Cow::Borrowed(&subject.object.body)),
            ty: subject.ty,
            claims: claims.collect(),
            elsewhere: elsewhere.collect(),
            covered_by: EntryIndexes::new(),
            only_in: None,
        }
    }

    /// The value, if it is a map or list with something in it.
    pub fn contents(&self) -> Option<&Value> {
        self.value.as_deref().filter(|value| value::has_contents(value))
    }

    /// The steps that the entries take from here.
    pub fn steps(&self) -> impl Iterator<Item = &'a Element> {
        self.claims.iter().flat_map(|claim| claim.set.children()).map(|(step, _)| step)
    }

    pub fn owners(&self) -> EntryIndexes {
        let members = self.claims.iter().filter(|claim| claim.set.is_member()).map(|claim| claim.entry);
        let mut owners: EntryIndexes = members.chain(self.covered_by.iter().copied()).collect();
        owners.sort_unstable();
        owners
    }

    /// Lets the entries that own this value whole own its parts too.
    pub fn cover_parts(&mut self) {
        let Some(value) = self.contents() else { return };
        let whole = self.claims.iter().filter(|claim| self.grain_for(claim, value) == Some(Granularity::Atomic));
        let whole: EntryIndexes = whole.map(|claim| claim.entry).collect();
        self.covered_by.extend(whole);
    }

    /// What a claim's `{}` over `value` means. `None` if the claim does not end here.
    pub fn grain_for(&self, claim: &Claim, value: &Value) -> Option<Granularity> {
        if !claim.set.children().is_empty() {
            return None;
        }
        // Paths below, recorded in the same version, prove that it was granular when they were written.
        if self.claims.iter().any(|other| other.version == claim.version && !other.set.children().is_empty()) {
            return Some(Granularity::Granular);
        }

        let ty = claim.version.map_or(self.ty, |index| self.elsewhere[index].ty);
        // Kubernetes 1.22 owns a map in free-form content whole, and later versions do not.
        let depends_on_server = matches!(ty.shape(), Shape::Free) && value.is_object();
        Some(if depends_on_server { Granularity::Unknown } else { ty.granularity(value) })
    }

    pub fn is_atomic(&self) -> bool {
        let Some(value) = self.contents() else { return false };
        self.ty.granularity(value) == Granularity::Atomic
            || self.claims.iter().any(|claim| self.grain_for(claim, value) == Some(Granularity::Atomic))
    }

    pub fn child(&self, element: &Element, value: Option<Cow<'a, Value>>, lookup: &Lookup<'a>) -> Place<'a> {
        let claims = self.claims.iter().map(|claim| Claim { set: claim.set.child(element), ..*claim });
        let claims: SmallVec<[Claim; 4]> = claims.filter(|claim| !claim.set.is_empty()).collect();

        let step = |there: &Elsewhere<'a>| Elsewhere {
            value: there.value.and_then(|value| lookup.step(value, element)),
            ty: there.ty.child(element),
            ..*there
        };
        let has_foreign_claim = claims.iter().any(|claim| claim.version.is_some());
        let elsewhere = if has_foreign_claim { self.elsewhere.iter().map(step).collect() } else { Vec::new() };

        Place {
            value,
            ty: self.ty.child(element),
            claims,
            elsewhere,
            covered_by: self.covered_by.clone(),
            only_in: self.only_in,
        }
    }
}

/// Marks the unowned leaves beside a renamed field as uncertain.
fn doubt(root: &mut Node, object: &Object, version: &Version) {
    let is_theirs = |&index: &u32| object.entries[index as usize].owner.api_version == version.api_version;
    let is_renamed = |node: &Node| {
        let is_foreign = node.api_version.is_some() || (node.value.is_none() && node.uncertain);
        is_foreign && node.owners.iter().any(is_theirs)
    };
    let has_renamed: Vec<bool> = root.children.iter().map(|section| section.any(&is_renamed)).collect();

    let there = version.object.as_ref().map(|object| &object.body);
    // An older version keeps a newer one's fields in annotations.
    let has_stand_ins = there.is_some() && has_renamed.contains(&true);
    for (section, has_renamed) in root.children.iter_mut().zip(has_renamed) {
        if has_renamed || (has_stand_ins && section.element.name() == Some("metadata")) {
            doubt_leaves(section, there.and_then(|there| section.element.find(there)), &Lookup::default());
        }
    }
}

/// A leaf that is equal in both versions is the same field, so it stays certain.
fn doubt_leaves<'v>(node: &mut Node, there: Option<&'v Value>, lookup: &Lookup<'v>) {
    if node.children.is_empty() && node.owners.is_empty() {
        node.uncertain |= there.is_none() || there != node.value.as_deref();
    }
    for child in &mut node.children {
        doubt_leaves(child, there.and_then(|there| lookup.step(there, &child.element)), lookup);
    }
}
