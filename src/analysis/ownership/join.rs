//! Builds the ownership tree by walking an object and all its entries together.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;
use smallvec::SmallVec;

use super::{EntryIndexes, Node};
use crate::analysis::subject::Subject;
use crate::model::entry::Owner;
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::object::{Object, is_tracked};
use crate::model::path::{Element, Path};
use crate::model::schema::{Grain, Naming, Shape, Type};
use crate::model::value;

/// The root, and whether a better schema would change anything below it.
pub fn tree(subject: &Subject) -> (Node<'_>, bool) {
    let object = &subject.object;
    let version_of = |owner: &Owner| subject.versions.iter().position(|v| v.api_version == owner.api_version);
    let claims = object.entries.iter().zip(0..).map(|(entry, index)| Claim {
        entry: index,
        set: &entry.fields,
        version: version_of(&entry.owner),
    });
    let elsewhere = subject.versions.iter().map(|version| Elsewhere {
        api_version: &version.api_version,
        was_read: version.object.is_some(),
        value: version.object.as_ref().map(|object| &object.body),
        ty: version.ty,
    });
    let place = Place {
        value: Some(Cow::Borrowed(&object.body)),
        ty: subject.ty,
        claims: claims.collect(),
        elsewhere: elsewhere.collect(),
        covered_by: EntryIndexes::new(),
        only_in: None,
    };
    let mut join = Join { path: Path::default(), wants_schema: false, lookup: Lookup::default() };
    let mut root = join.node(Element::field(""), 0, place);
    for version in &subject.versions {
        doubt_renamed_fields(&mut root, object, &version.api_version, version.object.as_ref().map(|o| &o.body));
    }
    (root, join.wants_schema)
}

/// One entry's paths at and below a place.
#[derive(Clone, Copy)]
struct Claim<'a> {
    entry: u32,
    set: &'a FieldSet,
    /// Index into [`Place::elsewhere`], for an entry in another version.
    version: Option<usize>,
}

/// The same place in another API version.
#[derive(Clone, Copy)]
struct Elsewhere<'a> {
    api_version: &'a str,
    was_read: bool,
    value: Option<&'a Value>,
    ty: Type<'a>,
}

struct Place<'a> {
    value: Option<Cow<'a, Value>>,
    ty: Type<'a>,
    claims: SmallVec<[Claim<'a>; 4]>,
    elsewhere: Vec<Elsewhere<'a>>,
    /// Entries for whom a parent is atomic, although others own paths below it.
    covered_by: EntryIndexes,
    only_in: Option<&'a str>,
}

struct Join<'a> {
    lookup: Lookup<'a>,
    path: Path,
    wants_schema: bool,
}

impl<'a> Join<'a> {
    fn node(&mut self, element: Element, position: usize, mut place: Place<'a>) -> Node<'a> {
        let members = place.claims.iter().filter(|claim| claim.set.is_member()).map(|claim| claim.entry);
        let mut node = Node {
            element,
            value: None,
            owners: members.chain(place.covered_by.iter().copied()).collect(),
            children: Vec::new(),
            position,
            atomic: false,
            duplicated: matches!(place.value, Some(Cow::Owned(_))),
            uncertain: false,
            api_version: None,
        };
        node.owners.sort_unstable();
        self.consult_other_versions(&mut node, &mut place);
        let split = self.path.is_empty() || place.claims.iter().any(|claim| !claim.set.children().is_empty());
        let descends = match place.value.as_deref().filter(|value| value::has_contents(value)) {
            _ if node.duplicated => false,
            Some(value) => self.settle_grain(&mut node, value, split, &place),
            None => split,
        };
        if descends {
            if let Some(value) = place.value.as_deref().filter(|value| value::has_contents(value)) {
                let whole = place.claims.iter().filter(|claim| place.grain_for(claim, value) == Some(Grain::Atomic));
                let whole: EntryIndexes = whole.map(|claim| claim.entry).collect();
                place.covered_by.extend(whole);
            }
            node.children = self.children(&place);
        } else {
            node.atomic = node.duplicated || place.is_atomic();
        }
        (node.value, node.api_version) = (place.value, place.only_in);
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
    fn settle_grain(&mut self, node: &mut Node, value: &Value, split: bool, place: &Place) -> bool {
        let grains = || place.claims.iter().filter_map(|claim| place.grain_for(claim, value));
        let own = place.ty.grain(value);
        let undecided = grains().any(|grain| grain == Grain::Unknown);
        node.uncertain |= undecided;
        self.wants_schema |= undecided || (own == Grain::Unknown && !split && value.is_array());
        match own {
            _ if split => true,
            _ if grains().any(|grain| grain != Grain::Granular) => false,
            Grain::Unknown => value.is_object(),
            _ => own == Grain::Granular,
        }
    }

    fn children(&mut self, place: &Place<'a>) -> Vec<Node<'a>> {
        let steps = || place.claims.iter().flat_map(|claim| claim.set.children()).map(|(step, _)| step);
        let mut present: Vec<(Element, usize, Option<Cow<'a, Value>>)> = match place.value {
            Some(Cow::Borrowed(Value::Object(fields))) => {
                fields.iter().map(|(name, value)| (Element::field(name), 0, Some(Cow::Borrowed(value)))).collect()
            }
            Some(Cow::Borrowed(Value::Array(items))) => {
                let naming = Naming::shown_by(steps(), place.ty.naming()).unwrap_or(Naming::Index);
                let groups = naming.group(items, place.ty.item());
                let groups = if place.ty.is_unknown() { adopt_defaulted_keys(groups, steps()) } else { groups };
                groups.into_iter().map(|(element, group)| (element, group.position, Some(group.value()))).collect()
            }
            _ => Vec::new(),
        };
        let is_missing = |step: &&Element| present.binary_search_by(|(other, ..)| other.cmp(step)).is_err();
        let missing: Vec<_> = steps().filter(|step| !matches!(step, Element::Unknown(_))).filter(is_missing).collect();
        if !missing.is_empty() {
            present.extend(
                missing.into_iter().map(|step| (step.clone(), if step.is_item() { usize::MAX } else { 0 }, None)),
            );
            present.sort_by(|a, b| a.0.cmp(&b.0));
            present.dedup_by(|a, b| a.0 == b.0);
        }
        let mut children = Vec::with_capacity(present.len());
        for (element, position, value) in present {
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

impl<'a> Place<'a> {
    /// What a claim's `{}` over `value` means. `None` if the claim does not end here.
    fn grain_for(&self, claim: &Claim, value: &Value) -> Option<Grain> {
        if !claim.set.children().is_empty() {
            return None;
        }
        // Paths below, recorded in the same version, prove that it was granular when they were written.
        if self.claims.iter().any(|other| other.version == claim.version && !other.set.children().is_empty()) {
            return Some(Grain::Granular);
        }
        let ty = claim.version.map_or(self.ty, |index| self.elsewhere[index].ty);
        // Kubernetes 1.22 owns a map in free-form content whole, and later versions do not.
        let depends_on_server = matches!(ty.shape(), Shape::Free) && value.is_object();
        Some(if depends_on_server { Grain::Unknown } else { ty.grain(value) })
    }

    fn is_atomic(&self) -> bool {
        let atomic = |value: &Value| {
            self.ty.grain(value) == Grain::Atomic
                || self.claims.iter().any(|claim| self.grain_for(claim, value) == Some(Grain::Atomic))
        };
        self.value.as_deref().is_some_and(|value| value::has_contents(value) && atomic(value))
    }

    fn child(&self, element: &Element, value: Option<Cow<'a, Value>>, lookup: &Lookup<'a>) -> Place<'a> {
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

/// An entry whose version has fields that this one lacks may own what looks unowned here, under
/// another name. A leaf that is equal in both versions is the same field, so it stays certain.
fn doubt_renamed_fields(root: &mut Node, object: &Object, api_version: &str, there: Option<&Value>) {
    fn doubt<'v>(node: &mut Node, there: Option<&'v Value>, lookup: &Lookup<'v>) {
        if node.children.is_empty() && node.owners.is_empty() {
            node.uncertain |= there.is_none() || there != node.value.as_deref();
        }
        for child in &mut node.children {
            doubt(child, there.and_then(|there| lookup.step(there, &child.element)), lookup);
        }
    }
    let is_theirs = |&index: &u32| object.entries[index as usize].owner.api_version == api_version;
    let is_renamed = |node: &Node| {
        (node.api_version.is_some() || (node.value.is_none() && node.uncertain)) && node.owners.iter().any(is_theirs)
    };
    let sections: Vec<bool> = root.children.iter().map(|section| section.any(&is_renamed)).collect();
    for (section, has_renamed) in root.children.iter_mut().zip(&sections) {
        // An older version keeps a newer one's fields in annotations.
        let holds_stand_ins = section.element.name() == Some("metadata") && there.is_some() && sections.contains(&true);
        if *has_renamed || holds_stand_ins {
            doubt(section, there.and_then(|there| section.element.find(there)), &Lookup::default());
        }
    }
}
