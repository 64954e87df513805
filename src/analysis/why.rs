//! One field, one answer: whose it is, and what an apply would do to it.

use std::sync::Arc;

use serde_json::Value;

use super::attribution::{Suspect, Trail};
use super::autoscaler::is_scale_field;
use super::drift::{Baseline, Deviation, Drift};
use super::next_step::NextStep;
use super::ownership::{Node, Ownership};
use super::surroundings::Surroundings;
use crate::apply::stored::string_data;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::lookup::Lookup;
use crate::model::path::Path;
use crate::tools::{Catalogued, applies_client_side};

pub struct FieldAnswer<'t> {
    pub path: Path,
    /// `None` for a declared field that is gone.
    pub node: Option<&'t Node<'t>>,
    pub declared: Option<Value>,
    /// The drift that this field is part of.
    pub change: Option<&'t Deviation>,
    pub facts: Vec<FieldFact>,
    /// `None` without an audit log.
    pub suspects: Option<Vec<Suspect<'t>>>,
}

pub enum FieldFact {
    DeclaredButAbsent,
    Duplicated,
    Atomic,
    ContainerOnly,
    Uncertain,
    /// It is owned but absent, and stored at this other path if there is one.
    NotStored(Option<Path>),
    AppliedAsStringData(Owners),
    Unowned {
        can_be_scaled: bool,
    },
    Autoscaled(String),
    Status,

    Untracked,
    FreeToTake,
    Contested {
        owners: Owners,
        exception: Option<ConflictException>,
    },
    IfDropped(IfDropped),
    HandOver {
        heir: String,
        step: NextStep,
    },
}

/// Who may apply another value without a conflict.
pub enum ConflictException {
    Itself(Arc<Owner>),
    KubectlWhileLastApplied,
}

/// What becomes of a field that is dropped from a manifest.
pub enum IfDropped {
    ApplierRemoves(Arc<Owner>),
    ClientRemoves(Arc<Owner>),
    HolderKeeps(Arc<Owner>),
    OthersKeep,
}

pub struct Inquiry<'t> {
    pub tree: &'t Ownership<'t>,
    pub baseline: Option<&'t Baseline>,
    pub drift: &'t Drift,
    pub trail: Option<Trail<'t>>,
    pub surroundings: &'t dyn Surroundings,
}

impl<'t> Inquiry<'t> {
    pub fn answers(&self, mut paths: Vec<Path>) -> Vec<FieldAnswer<'t>> {
        paths.retain(|path| self.tree.node(path).is_none_or(|node| !node.is_implied()));

        let declared = self.baseline.and_then(|baseline| baseline.declared.as_deref()).unwrap_or(&Value::Null);
        let declared = string_data::folded(&self.tree.object.id, declared);
        let lookup = Lookup::default();
        paths.into_iter().map(|path| self.answer(lookup.find(&declared, &path).cloned(), path)).collect()
    }

    fn answer(&self, declared: Option<Value>, path: Path) -> FieldAnswer<'t> {
        let node = self.tree.node(&path);
        let owners = self.tree.owners_at(&path);

        let mut facts = node.map_or(vec![FieldFact::DeclaredButAbsent], |node| self.on_nature(&path, node));
        if is_scale_field(&path, &owners) {
            facts.extend(self.surroundings.autoscaler().map(FieldFact::Autoscaled));
        }
        facts.extend(self.on_applying(&path, node, &owners));

        let suspects = self.trail.as_ref().map(|trail| self.suspects(trail, &path, &owners));
        FieldAnswer { change: self.drift.change_around(&path), declared, node, facts, suspects, path }
    }

    fn suspects(&self, trail: &Trail<'t>, path: &Path, owners: &Owners) -> Vec<Suspect<'t>> {
        let (value, ty) = (self.tree.value(path), self.tree.ty.at(path));
        // Unowned replicas can only have been written by scaling.
        if owners.is_empty() && is_scale_field(path, owners) {
            return trail.suspects(None, path, value, ty);
        }

        let entries = self.tree.object.entries.iter().filter(|entry| owners.contains(&entry.owner));
        entries.flat_map(|entry| trail.suspects(Some(entry), path, value, ty)).collect()
    }

    /// What sort of field this is, where that is not plain from its value and owners.
    fn on_nature(&self, path: &Path, node: &Node) -> Vec<FieldFact> {
        let object = self.tree.object;
        let mut facts = Vec::new();

        if node.duplicated {
            facts.push(FieldFact::Duplicated);
        } else if node.atomic {
            facts.push(FieldFact::Atomic);
        } else if node.is_container() {
            facts.push(FieldFact::ContainerOnly);
        }

        if node.uncertain {
            facts.push(FieldFact::Uncertain);
        } else if node.is_absent() {
            facts.push(FieldFact::NotStored(string_data::stored_as(&object.id, path)));
        }

        let by_string_data = string_data::appliers_of(object, path);
        if !by_string_data.is_empty() {
            facts.push(FieldFact::AppliedAsStringData(by_string_data));
        } else if node.owners.is_empty() && !node.uncertain && !object.is_untracked() {
            facts.push(FieldFact::Unowned { can_be_scaled: is_scale_field(path, &Vec::new()) });
        }
        facts
    }

    fn on_applying(&self, path: &Path, node: Option<&Node>, owners: &Owners) -> Vec<FieldFact> {
        if path.is_status() {
            return vec![FieldFact::Status];
        }
        if node.is_none_or(|node| !self.tree.is_certain_of(node)) {
            return Vec::new();
        }
        if self.tree.object.entries.is_empty() {
            return vec![FieldFact::Untracked];
        }
        if owners.is_empty() {
            return vec![FieldFact::FreeToTake];
        }

        let contested = FieldFact::Contested { owners: owners.clone(), exception: exception(owners) };
        [contested, FieldFact::IfDropped(if_dropped(owners))].into_iter().chain(self.hand_over(path, owners)).collect()
    }

    fn hand_over(&self, path: &Path, owners: &Owners) -> Option<FieldFact> {
        let [holder] = &owners[..] else { return None };
        if holder.applies() || holder.class() == Class::Controller {
            return None;
        }

        let deployer = self.surroundings.deployer();
        let step = NextStep::hand_over(holder, deployer, std::slice::from_ref(path))?;
        Some(FieldFact::HandOver { heir: deployer?.manager().into(), step })
    }
}

fn exception(owners: &Owners) -> Option<ConflictException> {
    match &owners[..] {
        [only] if only.applies() => Some(ConflictException::Itself(only.clone())),
        _ => {
            owners.iter().any(|owner| applies_client_side(owner)).then_some(ConflictException::KubectlWhileLastApplied)
        }
    }
}

fn if_dropped(owners: &Owners) -> IfDropped {
    match &owners[..] {
        [only] if only.applies() => IfDropped::ApplierRemoves(only.clone()),
        [only] if only.deploys() => IfDropped::ClientRemoves(only.clone()),
        [only] => IfDropped::HolderKeeps(only.clone()),
        _ => IfDropped::OthersKeep,
    }
}
