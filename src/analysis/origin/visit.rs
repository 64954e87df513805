//! One object on a trail, and what every rule asks about a field of it.

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::Value;

use super::facts::{Link, OriginStep, TrailEnd, Unwritten};
use super::lineage::Lineage;
use super::neighbours::Neighbours;
use super::pod_admission;
use super::supply::SupplyLine;
use super::unwritten::LiveField;
use crate::analysis::drift::{Baseline, Drift};
use crate::analysis::ownership::Ownership;
use crate::analysis::surroundings::Surroundings;
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::string_data;
use crate::model::audit::MutatingWebhook;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::lookup::Lookup;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::value;
use crate::tools::Catalogued;

pub struct Station<'a> {
    pub tree: &'a Ownership<'a>,
    pub baseline: Option<&'a Baseline>,
    pub drift: &'a Drift,
    /// Those that an audit log shows to have changed the object.
    pub webhooks: &'a [MutatingWebhook],
    /// How the trail came here. `None` for the object that was asked about.
    pub link: Option<Link>,
    /// The objects before this one.
    pub passed: &'a [Identity],
    pub surroundings: &'a dyn Surroundings,
    pub neighbours: &'a dyn Neighbours,
}

/// What the fields of one object share.
pub struct Visit<'a> {
    pub station: &'a Station<'a>,
    pub object: &'a Object,
    pub manifest: Option<&'a Value>,
    /// What the deployer adds to any manifest.
    pub stamps: Value,
    /// It can cost a request.
    pub lineage: &'a OnceCell<Lineage>,
    pub supply_line: SupplyLine<'a>,
    pub lookup: Lookup<'a>,
}

/// A field, and the steps that its trail has gained here.
pub struct Clue<'a> {
    pub path: &'a Path,
    pub value: Option<&'a Value>,
    pub owners: Owners,
    /// A map or item, whose contents have trails of their own.
    pub is_container: bool,
    pub is_unowned: bool,
    pub steps: Vec<OriginStep>,
}

pub enum Turn {
    End(TrailEnd),
    To(Link, Arc<Object>, Path),
}

impl<'a> Visit<'a> {
    /// A path from another object can go on inside a value that is atomic here.
    pub(super) fn clue(&self, path: &'a Path) -> Clue<'a> {
        let tree = self.station.tree;
        let exact = tree.node(path);
        let around = (1..path.len()).rev().find_map(|length| tree.node(&path[..length]));
        let node = exact.or(around.filter(|node| !node.is_container()));

        let mut owners = node.map(|node| tree.owners(&node.owners)).unwrap_or_default();
        if owners.is_empty() {
            owners = string_data::appliers_of(self.object, path);
        }
        let is_tracked = !self.object.entries.is_empty() && node.is_some_and(|node| tree.is_certain_of(node));

        Clue {
            path,
            value: exact.and_then(|node| node.value.as_deref()).or_else(|| self.lookup.find(&self.object.body, path)),
            is_container: exact.is_some_and(|node| node.is_container()),
            is_unowned: is_tracked && owners.is_empty() && !node.is_some_and(|node| node.is_container()),
            owners,
            steps: Vec::new(),
        }
    }

    pub(super) fn edits_by_hand(&self, owner: &Owner) -> bool {
        (owner.class() == Class::Manual && !owner.creates())
            || self.station.surroundings.resolution().is_hand_apply(owner, self.object)
    }

    pub(super) fn deployer_among<'o>(&self, owners: &'o Owners) -> Option<&'o Arc<Owner>> {
        let deployer = self.station.surroundings.deployer()?;
        owners.iter().filter(|owner| deployer.wrote(owner)).max_by_key(|owner| owner.applies())
    }

    pub(super) fn lineage(&self) -> &'a Lineage {
        self.lineage.get_or_init(|| Lineage::of(self.object, self.station.neighbours))
    }

    /// Whether the live value is what the server makes of `written`. What admission adds to it gains a step.
    pub(super) fn is_made_from(&self, written: &Value, clue: &mut Clue) -> bool {
        let Some(live) = clue.value else { return false };
        if clue.is_container || value::same(written, live) {
            return true;
        }

        if let Some(causes) = pod_admission::additions(self.object, clue.path, Some(written), self.station.neighbours) {
            let step = |cause: Unwritten| OriginStep::Unwritten { is_guess: cause.is_unconfirmed(), cause };
            clue.steps.extend(causes.into_iter().map(step));
            return true;
        }
        likeness(written, live, self.station.tree.ty.at(clue.path)) == Likeness::Same
    }

    pub(super) fn declared(&self, path: &Path) -> Option<&'a Value> {
        let stored_as = string_data::stored_as(&self.object.id, path);
        self.lookup.find(self.manifest?, stored_as.as_ref().unwrap_or(path))
    }

    fn field<'l>(&'l self, clue: &Clue<'l>) -> Option<LiveField<'a, 'l>> {
        let (object, ty) = (self.object, self.station.tree.ty);
        Some(LiveField { object, ty, lookup: &self.lookup, path: clue.path, value: clue.value? })
    }

    pub(super) fn cause(&self, clue: &Clue) -> Option<Unwritten> {
        self.field(clue)?.cause(self.station.neighbours)
    }

    pub(super) fn is_limited(&self, clue: &Clue) -> bool {
        self.field(clue).is_some_and(|field| field.is_limited())
    }

    pub(super) fn by_admission(&self, clue: &mut Clue) -> TrailEnd {
        let causes: Vec<_> = self.station.webhooks.iter().cloned().map(Unwritten::Webhook).collect();
        if let [only] = &causes[..] {
            return unwritten_end(clue, only.clone(), true);
        }
        if causes.is_empty() {
            return unwritten_end(clue, Unwritten::Admission, true);
        }

        clue.steps.extend(causes.into_iter().map(|cause| OriginStep::Unwritten { cause, is_guess: true }));
        TrailEnd::Unwritten(Unwritten::Admission)
    }
}

pub fn unwritten_end(clue: &mut Clue, cause: Unwritten, is_guess: bool) -> TrailEnd {
    clue.steps.push(OriginStep::Unwritten { cause: cause.clone(), is_guess: is_guess || cause.is_unconfirmed() });
    TrailEnd::Unwritten(cause)
}
