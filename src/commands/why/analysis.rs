//! Gathers the facts about each field: what kind of field it is, and what an apply would do to it. Once the field's
//! origin is known, the facts that do not matter for this object are dropped.

use std::sync::Arc;

use serde_json::Value;

use super::origin::{Origin, OriginEnd};
use crate::apply::defaults::{alias_of, string_data};
use crate::apply::validation;
use crate::commands::drift::{Baseline, Drift, DriftChange};
use crate::deployers::kubectl::applies_client_side;
use crate::deployers::predict::{DropOutcome, Predictor};
use crate::deployers::{AnyDeployer, Deployer, KnownManager, Method, deployer_of_entry};
use crate::model::entry::{Class, Owner, Owners};
use crate::model::lookup::PathIndex;
use crate::model::object::Object;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::Path;
use crate::report::next_step::NextStep;
use crate::run::autoscaler::{ReplicaHandover, is_scale_field, is_switched_off};
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;

/// To say what dropping a field does takes a simulated deploy of the whole object. With more fields, it is skipped.
pub const MAX_SIMULATED_FIELDS: usize = 32;

/// What is known about one field from the object and its baseline.
pub struct FieldAnswer<'t> {
    pub path: Path,
    /// `None` for a declared field that is gone.
    pub node: Option<&'t Node<'t>>,
    pub declared: Option<Value>,
    /// The drift that this field is part of.
    pub change: Option<&'t DriftChange>,
    pub facts: Vec<Fact>,
}

/// Something to tell the user about a field. Each becomes one sentence in `report`.
pub enum Fact {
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
    Autoscaled {
        autoscaler: String,
        path: Path,
        handover: Option<ReplicaHandover>,
    },
    /// The count is 0, which this HPA neither sets nor changes.
    AutoscalerOff(String),
    Status,
    Immutable,

    /// The object has no managedFields.
    Untracked,
    /// Nobody owns it, so any apply can take it.
    NoConflict,
    /// A server-side apply of another value conflicts with these owners.
    Conflicts {
        owners: Owners,
        exception: Option<ConflictException>,
    },
    IfDropped(IfDropped),
    /// `step` gives a hand edit to the object's deployer.
    HandOver {
        deployer_manager: String,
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
    /// The manifest of this manager has it. `alias` is another name under which the server keeps it.
    By {
        manager: String,
        outcome: DropOutcome,
        alias: Option<&'static str>,
    },
    /// The deployer takes over the entry of the only owner.
    TakenOver {
        owner: Arc<Owner>,
        deployer_manager: String,
    },
    OwnerKeeps(Arc<Owner>),
    OthersKeep,
}

/// Answers for the fields of one object.
pub struct Analysis<'t> {
    pub context: &'t ObjectContext<'t>,
    pub tree: &'t Ownership<'t>,
    pub baseline: Option<&'t Baseline>,
    pub drift: &'t Drift,
}

impl<'t> Analysis<'t> {
    pub fn answers(&self, mut paths: Vec<Path>) -> Vec<FieldAnswer<'t>> {
        paths.retain(|path| self.tree.node(path).is_none_or(|node| !node.is_implied()));

        let declared = self.baseline.and_then(|baseline| baseline.declared.as_deref()).unwrap_or(&Value::Null);
        let declared = string_data::folded(&self.tree.object.id, declared);
        let lookup = PathIndex::default();
        let predictor = (paths.len() <= MAX_SIMULATED_FIELDS).then(|| Predictor::new(self.tree.object, self.tree.ty));

        let answer = |path: Path| self.answer(lookup.find(&declared, &path).cloned(), path, predictor.as_ref());
        paths.into_iter().map(answer).collect()
    }

    fn answer(&self, declared: Option<Value>, path: Path, predictor: Option<&Predictor>) -> FieldAnswer<'t> {
        let node = self.tree.node(&path);
        let owners = self.tree.owners_at(&path);

        let mut facts = node.map_or(vec![Fact::DeclaredButAbsent], |node| self.describe_field(&path, node));
        if is_scale_field(&path, &owners) {
            facts.extend(
                self.context.horizontal_autoscaler().map(|autoscaler| self.describe_scaling(autoscaler, &path)),
            );
        }
        facts.extend(self.describe_applying(&path, node, &owners, predictor));

        // The advice on an autoscaled field covers dropping it, whatever the count is by then.
        if facts.iter().any(|fact| matches!(fact, Fact::Autoscaled { .. })) {
            facts.retain(|fact| !matches!(fact, Fact::IfDropped(_)));
        }

        FieldAnswer { change: self.drift.change_containing(&path), declared, node, facts, path }
    }

    /// What sort of field this is, where that is not plain from its value and owners.
    fn describe_field(&self, path: &Path, node: &Node) -> Vec<Fact> {
        let object = self.tree.object;
        let mut facts = Vec::new();

        if node.duplicated {
            facts.push(Fact::Duplicated);
        } else if node.atomic {
            facts.push(Fact::Atomic);
        } else if node.is_container() {
            facts.push(Fact::ContainerOnly);
        }

        if node.uncertain {
            facts.push(Fact::Uncertain);
        } else if node.is_absent() {
            facts.push(Fact::NotStored(string_data::stored_as(&object.id, path)));
        }

        let by_string_data = string_data::appliers_of(object, path);
        if !by_string_data.is_empty() {
            facts.push(Fact::AppliedAsStringData(by_string_data));
        } else if node.owners.is_empty() && !node.uncertain && !object.is_untracked() {
            facts.push(Fact::Unowned { can_be_scaled: is_scale_field(path, &Vec::new()) });
        }
        facts
    }

    fn describe_scaling(&self, autoscaler: Object, path: &Path) -> Fact {
        if is_switched_off(&autoscaler, self.tree.value(path)) && autoscaler.controller_id().is_none() {
            return Fact::AutoscalerOff(autoscaler.id.name);
        }

        let (live, ty) = (self.tree.object, self.tree.ty);
        let handover = self.context.deployer().and_then(|deployer| {
            ReplicaHandover::of(live, ty, path, &Predictor::new(live, ty).last_request(deployer), deployer)
        });
        Fact::Autoscaled { autoscaler: autoscaler.id.name, path: path.clone(), handover }
    }

    fn describe_applying(
        &self,
        path: &Path,
        node: Option<&Node>,
        owners: &Owners,
        predictor: Option<&Predictor>,
    ) -> Vec<Fact> {
        if path.is_status() {
            return vec![Fact::Status];
        }
        if node.is_none_or(|node| !self.tree.is_certain_of(node)) {
            return Vec::new();
        }
        if validation::is_immutable(self.tree.object, path) {
            return vec![Fact::Immutable];
        }
        if self.tree.object.entries.is_empty() {
            return vec![Fact::Untracked];
        }
        if owners.is_empty() {
            return vec![Fact::NoConflict];
        }

        let conflicts = Fact::Conflicts { owners: owners.clone(), exception: conflict_exception(owners) };
        let if_dropped = self.if_dropped(path, owners, predictor).map(Fact::IfDropped);
        [conflicts].into_iter().chain(if_dropped).chain(self.hand_over(path, owners)).collect()
    }

    fn if_dropped(&self, path: &Path, owners: &Owners, predictor: Option<&Predictor>) -> Option<IfDropped> {
        let detection = self.context.detection();
        let deployer = detection.deployer.clone();

        let declares = |deployer: &AnyDeployer| {
            let request = predictor?.last_request(&**deployer);
            path.find(&string_data::folded(&self.tree.object.id, &request)).is_some().then_some(request)
        };
        let applier =
            owners.iter().find(|owner| owner.deploys()).map(|owner| deployer_of_entry(owner, &detection.claimants));
        for deployer in deployer.iter().chain(&applier) {
            if let Some(request) = declares(deployer) {
                return self.if_dropped_by(&**deployer, &request, path, predictor?);
            }
        }

        match (&owners[..], deployer) {
            _ if applier.is_some() => None,
            ([only], Some(deployer)) if deployer.takes_over(only) => {
                Some(IfDropped::TakenOver { owner: only.clone(), deployer_manager: deployer.manager().into() })
            }
            ([only], _) if !only.applies() => Some(IfDropped::OwnerKeeps(only.clone())),
            ([_], _) => None,
            _ => Some(IfDropped::OthersKeep),
        }
    }

    /// `None` for a key field, since an item without its key is another item, and if the deployer's method is unsure.
    fn if_dropped_by(
        &self,
        deployer: &dyn Deployer,
        request: &Value,
        path: &Path,
        predictor: &Predictor,
    ) -> Option<IfDropped> {
        let is_unsure = path.is_key_field() || deployer.alternative().is_some();
        let outcome = predictor.without_field(path, request, deployer).filter(|_| !is_unsure)?;
        Some(IfDropped::By { manager: deployer.manager().into(), outcome, alias: alias_of(self.tree.ty, path) })
    }

    fn hand_over(&self, path: &Path, owners: &Owners) -> Option<Fact> {
        let [owner] = &owners[..] else { return None };
        if owner.applies() || owner.class() == Class::Controller {
            return None;
        }

        let deployer = self.context.deployer();
        let step = NextStep::hand_over_edit(owner, deployer, std::slice::from_ref(path))?;
        Some(Fact::HandOver { deployer_manager: deployer?.manager().into(), step })
    }
}

fn conflict_exception(owners: &Owners) -> Option<ConflictException> {
    match &owners[..] {
        [only] if only.applies() => Some(ConflictException::Itself(only.clone())),
        _ => {
            owners.iter().any(|owner| applies_client_side(owner)).then_some(ConflictException::KubectlWhileLastApplied)
        }
    }
}

/// Decides which of the facts about one field matter, given how its object is deployed and where its value is from.
pub struct FactFilter<'a> {
    pub origin: &'a Origin,
    pub owners: &'a Owners,
    pub deployer: Option<&'a dyn Deployer>,
    pub has_pasted_conflict: bool,
    /// The object's history shows the field's last change.
    pub has_last_change: bool,
}

impl FactFilter<'_> {
    pub fn apply(&self, answer: &mut FieldAnswer) {
        let is_declared = answer.declared.is_some() || answer.change.is_some();
        answer.facts.retain(|fact| self.is_relevant(fact, is_declared));
    }

    fn is_relevant(&self, fact: &Fact, is_declared: bool) -> bool {
        match fact {
            Fact::DeclaredButAbsent => is_declared && !self.has_last_change,
            Fact::Unowned { can_be_scaled } => *can_be_scaled || self.is_unexplained(),
            Fact::NoConflict => self.is_unexplained() && self.stops_at_conflicts(),
            Fact::Untracked => self.has_pasted_conflict || self.stops_at_conflicts(),
            Fact::Conflicts { .. } => self.has_pasted_conflict || self.would_conflict(),
            // The advice on an autoscaled field covers dropping it.
            Fact::IfDropped(_) if self.origin.has_autoscaler() => false,
            Fact::IfDropped(outcome) => self.is_surprising(outcome),
            // Nobody applies what a controller makes.
            Fact::Immutable => !self.origin.passes_controller(),
            _ => true,
        }
    }

    fn is_unexplained(&self) -> bool {
        matches!(self.origin.end, OriginEnd::Unexplained(_) | OriginEnd::Untracked | OriginEnd::Status)
    }

    /// Whether the object's next apply is server-side and unforced. With no deployer, it may be.
    fn stops_at_conflicts(&self) -> bool {
        let stops = |deployer: &dyn Deployer| deployer.method() == Method::ServerSide && !deployer.forces();
        self.deployer.map_or(!self.origin.passes_controller(), stops)
    }

    fn would_conflict(&self) -> bool {
        let is_other_manager =
            |owner: &_| !self.deployer.is_some_and(|deployer| deployer.wrote(owner) && owner.applies());
        self.stops_at_conflicts() && self.owners.iter().any(|owner| is_other_manager(owner))
    }

    /// People expect a field to go, or return to its default, when they drop it from the manifest.
    fn is_surprising(&self, outcome: &IfDropped) -> bool {
        match outcome {
            IfDropped::By { outcome, alias, .. } => alias.is_some() || *outcome == DropOutcome::Stays,
            IfDropped::TakenOver { .. } => true,
            IfDropped::OwnerKeeps(_) | IfDropped::OthersKeep => self.deployer.is_some() && self.would_conflict(),
        }
    }
}
