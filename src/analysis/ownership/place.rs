//! One position in an object, with what each entry and each API version has there.

use std::borrow::Cow;

use serde_json::Value;
use smallvec::SmallVec;

use super::EntryIndexes;
use crate::analysis::subject::Subject;
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::path::Element;
use crate::model::schema::{Grain, Shape, Type};
use crate::model::value;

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
    pub fn root(subject: &'a Subject) -> Self {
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
        let whole = self.claims.iter().filter(|claim| self.grain_for(claim, value) == Some(Grain::Atomic));
        let whole: EntryIndexes = whole.map(|claim| claim.entry).collect();
        self.covered_by.extend(whole);
    }

    /// What a claim's `{}` over `value` means. `None` if the claim does not end here.
    pub fn grain_for(&self, claim: &Claim, value: &Value) -> Option<Grain> {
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

    pub fn is_atomic(&self) -> bool {
        let Some(value) = self.contents() else { return false };
        self.ty.grain(value) == Grain::Atomic
            || self.claims.iter().any(|claim| self.grain_for(claim, value) == Some(Grain::Atomic))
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
