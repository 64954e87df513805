//! One field, one answer: whose it is, and what an apply would do to it.
//!
//! Which of the general facts about applying a field bear on this object, once its origin is known.

use std::sync::Arc;

use serde_json::Value;

use super::origin::{Link, Origin, OriginStep, TrailEnd};
use crate::apply::defaults::{alias_of, string_data};
use crate::apply::validation;
use crate::commands::drift::{Baseline, Drift, DriftChange};
use crate::deployers::predict::{Dropped, Predictor};
use crate::deployers::{AnyDeployer, Deployer, KnownManager, Method, applies_client_side, behind};
use crate::model::entry::{Class, Owner, Owners};
use crate::model::lookup::Lookup;
use crate::model::object::Object;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::Path;
use crate::report::next_step::NextStep;
use crate::run::autoscaler::{Handover, is_scale_field, is_switched_off};
use crate::run::related_objects::RelatedObjects;

/// Each needs a deploy of the whole object, so a question about more fields goes without.
const MOST_FIELDS_DROPPED: usize = 32;

pub struct FieldAnswer<'t> {
    pub path: Path,
    /// `None` for a declared field that is gone.
    pub node: Option<&'t Node<'t>>,
    pub declared: Option<Value>,
    /// The drift that this field is part of.
    pub change: Option<&'t DriftChange>,
    pub facts: Vec<FieldFact>,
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
    Autoscaled {
        autoscaler: String,
        path: Path,
        handover: Option<Handover>,
    },
    /// The count is 0, which this HPA neither sets nor changes.
    AutoscalerOff(String),
    Status,
    Immutable,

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
    /// The manifest of this manager has it. `alias` is another name under which the server keeps it.
    By {
        manager: String,
        fate: Dropped,
        alias: Option<&'static str>,
    },
    /// This deployer takes the holder's entry over.
    TakenOver {
        holder: Arc<Owner>,
        heir: String,
    },
    HolderKeeps(Arc<Owner>),
    OthersKeep,
}

pub struct Inquiry<'t> {
    pub tree: &'t Ownership<'t>,
    pub baseline: Option<&'t Baseline>,
    pub drift: &'t Drift,
    pub related_objects: &'t dyn RelatedObjects,
    /// The HPA that targets the object. Asking can cost a request.
    pub autoscaler: &'t dyn Fn() -> Option<Object>,
}

impl<'t> Inquiry<'t> {
    pub fn answers(&self, mut paths: Vec<Path>) -> Vec<FieldAnswer<'t>> {
        paths.retain(|path| self.tree.node(path).is_none_or(|node| !node.is_implied()));

        let declared = self.baseline.and_then(|baseline| baseline.declared.as_deref()).unwrap_or(&Value::Null);
        let declared = string_data::folded(&self.tree.object.id, declared);
        let lookup = Lookup::default();
        let predictor = (paths.len() <= MOST_FIELDS_DROPPED).then(|| Predictor::new(self.tree.object, self.tree.ty));

        let answer = |path: Path| self.answer(lookup.find(&declared, &path).cloned(), path, predictor.as_ref());
        paths.into_iter().map(answer).collect()
    }

    fn answer(&self, declared: Option<Value>, path: Path, predictor: Option<&Predictor>) -> FieldAnswer<'t> {
        let node = self.tree.node(&path);
        let owners = self.tree.owners_at(&path);

        let mut facts = node.map_or(vec![FieldFact::DeclaredButAbsent], |node| self.on_nature(&path, node));
        if is_scale_field(&path, &owners) {
            facts.extend((self.autoscaler)().map(|autoscaler| self.on_scaling(autoscaler, &path)));
        }
        facts.extend(self.on_applying(&path, node, &owners, predictor));

        // The hand-over has already said what dropping it does, and for any value that it may have by then.
        if facts.iter().any(|fact| matches!(fact, FieldFact::Autoscaled { .. })) {
            facts.retain(|fact| !matches!(fact, FieldFact::IfDropped(_)));
        }

        FieldAnswer { change: self.drift.change_containing(&path), declared, node, facts, path }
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

    fn on_scaling(&self, autoscaler: Object, path: &Path) -> FieldFact {
        if is_switched_off(&autoscaler, self.tree.value(path)) && autoscaler.controller_id().is_none() {
            return FieldFact::AutoscalerOff(autoscaler.id.name);
        }

        let (live, ty) = (self.tree.object, self.tree.ty);
        let handover = self.related_objects.deployer().and_then(|deployer| {
            Handover::of(live, ty, path, &Predictor::new(live, ty).last_request(deployer), deployer)
        });
        FieldFact::Autoscaled { autoscaler: autoscaler.id.name, path: path.clone(), handover }
    }

    fn on_applying(
        &self,
        path: &Path,
        node: Option<&Node>,
        owners: &Owners,
        predictor: Option<&Predictor>,
    ) -> Vec<FieldFact> {
        if path.is_status() {
            return vec![FieldFact::Status];
        }
        if node.is_none_or(|node| !self.tree.is_certain_of(node)) {
            return Vec::new();
        }
        if validation::is_immutable(self.tree.object, path) {
            return vec![FieldFact::Immutable];
        }
        if self.tree.object.entries.is_empty() {
            return vec![FieldFact::Untracked];
        }
        if owners.is_empty() {
            return vec![FieldFact::FreeToTake];
        }

        let contested = FieldFact::Contested { owners: owners.clone(), exception: exception(owners) };
        let if_dropped = self.if_dropped(path, owners, predictor).map(FieldFact::IfDropped);
        [contested].into_iter().chain(if_dropped).chain(self.hand_over(path, owners)).collect()
    }

    fn if_dropped(&self, path: &Path, owners: &Owners, predictor: Option<&Predictor>) -> Option<IfDropped> {
        let detection = self.related_objects.detection();
        let deployer = detection.deployer.clone();

        let declares = |deployer: &AnyDeployer| {
            let request = predictor?.last_request(&**deployer);
            path.find(&string_data::folded(&self.tree.object.id, &request)).is_some().then_some(request)
        };
        let applier = owners.iter().find(|owner| owner.deploys()).map(|owner| behind(owner, &detection.claimants));
        for dropper in deployer.iter().chain(&applier) {
            if let Some(request) = declares(dropper) {
                return self.if_dropped_by(&**dropper, &request, path, predictor?);
            }
        }

        match (&owners[..], deployer) {
            _ if applier.is_some() => None,
            ([only], Some(deployer)) if deployer.takes_over(only) => {
                Some(IfDropped::TakenOver { holder: only.clone(), heir: deployer.manager().into() })
            }
            ([only], _) if !only.applies() => Some(IfDropped::HolderKeeps(only.clone())),
            ([_], _) => None,
            _ => Some(IfDropped::OthersKeep),
        }
    }

    /// Without its key, an item is another item.
    fn if_dropped_by(
        &self,
        dropper: &dyn Deployer,
        request: &Value,
        path: &Path,
        predictor: &Predictor,
    ) -> Option<IfDropped> {
        let is_unsure = path.is_key_field() || dropper.alternative().is_some();
        let fate = predictor.dropping(path, request, dropper).filter(|_| !is_unsure)?;
        Some(IfDropped::By { manager: dropper.manager().into(), fate, alias: alias_of(self.tree.ty, path) })
    }

    fn hand_over(&self, path: &Path, owners: &Owners) -> Option<FieldFact> {
        let [holder] = &owners[..] else { return None };
        if holder.applies() || holder.class() == Class::Controller {
            return None;
        }

        let deployer = self.related_objects.deployer();
        let step = NextStep::hand_over_edit(holder, deployer, std::slice::from_ref(path))?;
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

pub struct Circumstances<'a> {
    pub origin: &'a Origin,
    pub owners: &'a Owners,
    pub deployer: Option<&'a dyn Deployer>,
    /// The user has pasted a conflict.
    pub has_conflict: bool,
}

impl Circumstances<'_> {
    pub fn keep(&self, fact: &FieldFact) -> bool {
        match fact {
            FieldFact::Unowned { can_be_scaled } => *can_be_scaled || self.is_unexplained(),
            FieldFact::FreeToTake => self.is_unexplained() && self.stops_at_conflicts(),
            FieldFact::Untracked => self.has_conflict || self.stops_at_conflicts(),
            FieldFact::Contested { .. } => self.has_conflict || self.is_contested(),
            // The advice on an autoscaled field covers dropping it.
            FieldFact::IfDropped(_) if matches!(self.origin.end, TrailEnd::Autoscaled(_)) => false,
            FieldFact::IfDropped(fate) => self.is_surprising(fate),
            // Nobody applies what a controller makes.
            FieldFact::Immutable => !self.is_made_by_controller(),
            _ => true,
        }
    }

    fn is_unexplained(&self) -> bool {
        matches!(self.origin.end, TrailEnd::Unexplained(_) | TrailEnd::Untracked | TrailEnd::Status)
    }

    fn is_made_by_controller(&self) -> bool {
        let is_controller = |step: &_| matches!(step, OriginStep::Object(step) if step.link == Link::Controller);
        self.origin.supply.controller.is_some() || self.origin.steps.iter().any(is_controller)
    }

    /// Whether the object's next apply is server-side and unforced. With no deployer, it may be.
    fn stops_at_conflicts(&self) -> bool {
        let stops = |deployer: &dyn Deployer| deployer.method() == Method::ServerSide && !deployer.forces();
        self.deployer.map_or(!self.is_made_by_controller(), stops)
    }

    fn is_contested(&self) -> bool {
        let is_rival = |owner: &_| !self.deployer.is_some_and(|deployer| deployer.wrote(owner) && owner.applies());
        self.stops_at_conflicts() && self.owners.iter().any(|owner| is_rival(owner))
    }

    /// People expect a field to go, or return to its default, when they drop it from the manifest.
    fn is_surprising(&self, fate: &IfDropped) -> bool {
        match fate {
            IfDropped::By { fate, alias, .. } => alias.is_some() || *fate == Dropped::Stays,
            IfDropped::TakenOver { .. } => true,
            IfDropped::HolderKeeps(_) | IfDropped::OthersKeep => self.deployer.is_some() && self.is_contested(),
        }
    }
}
