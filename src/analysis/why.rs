//! One field, one answer: whose it is, and what an apply would do to it.

use std::sync::Arc;

use serde_json::Value;

use super::autoscaler::{Handover, is_scale_field, is_switched_off};
use super::drift::{Baseline, Deviation, Drift};
use super::next_step::NextStep;
pub use super::outlook::Dropped;
use super::outlook::Outlook;
use super::ownership::{Node, Ownership};
use super::surroundings::Surroundings;
use crate::apply::foresee;
use crate::apply::stored::{alias_of, string_data};
use crate::model::entry::{Class, Owner, Owners};
use crate::model::lookup::Lookup;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::tools::deployer::{AnyDeployer, Deployer};
use crate::tools::{Catalogued, applies_client_side, behind};

/// Each needs a deploy of the whole object, so a question about more fields goes without.
const MOST_FIELDS_DROPPED: usize = 32;

pub struct FieldAnswer<'t> {
    pub path: Path,
    /// `None` for a declared field that is gone.
    pub node: Option<&'t Node<'t>>,
    pub declared: Option<Value>,
    /// The drift that this field is part of.
    pub change: Option<&'t Deviation>,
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
    pub surroundings: &'t dyn Surroundings,
    /// The HPA that targets the object. Asking can cost a request.
    pub autoscaler: &'t dyn Fn() -> Option<Object>,
}

impl<'t> Inquiry<'t> {
    pub fn answers(&self, mut paths: Vec<Path>) -> Vec<FieldAnswer<'t>> {
        paths.retain(|path| self.tree.node(path).is_none_or(|node| !node.is_implied()));

        let declared = self.baseline.and_then(|baseline| baseline.declared.as_deref()).unwrap_or(&Value::Null);
        let declared = string_data::folded(&self.tree.object.id, declared);
        let lookup = Lookup::default();
        let outlook = (paths.len() <= MOST_FIELDS_DROPPED).then(|| Outlook::new(self.tree.object, self.tree.ty));

        let answer = |path: Path| self.answer(lookup.find(&declared, &path).cloned(), path, outlook.as_ref());
        paths.into_iter().map(answer).collect()
    }

    fn answer(&self, declared: Option<Value>, path: Path, outlook: Option<&Outlook>) -> FieldAnswer<'t> {
        let node = self.tree.node(&path);
        let owners = self.tree.owners_at(&path);

        let mut facts = node.map_or(vec![FieldFact::DeclaredButAbsent], |node| self.on_nature(&path, node));
        if is_scale_field(&path, &owners) {
            facts.extend((self.autoscaler)().map(|autoscaler| self.on_scaling(autoscaler, &path)));
        }
        facts.extend(self.on_applying(&path, node, &owners, outlook));

        // The hand-over has already said what dropping it does, and for any value that it may have by then.
        if facts.iter().any(|fact| matches!(fact, FieldFact::Autoscaled { .. })) {
            facts.retain(|fact| !matches!(fact, FieldFact::IfDropped(_)));
        }

        FieldAnswer { change: self.drift.change_around(&path), declared, node, facts, path }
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
        let handover = self.surroundings.deployer().and_then(|deployer| {
            Handover::of(live, ty, path, &Outlook::new(live, ty).last_request(deployer), deployer)
        });
        FieldFact::Autoscaled { autoscaler: autoscaler.id.name, path: path.clone(), handover }
    }

    fn on_applying(
        &self,
        path: &Path,
        node: Option<&Node>,
        owners: &Owners,
        outlook: Option<&Outlook>,
    ) -> Vec<FieldFact> {
        if path.is_status() {
            return vec![FieldFact::Status];
        }
        if node.is_none_or(|node| !self.tree.is_certain_of(node)) {
            return Vec::new();
        }
        if foresee::is_immutable(self.tree.object, path) {
            return vec![FieldFact::Immutable];
        }
        if self.tree.object.entries.is_empty() {
            return vec![FieldFact::Untracked];
        }
        if owners.is_empty() {
            return vec![FieldFact::FreeToTake];
        }

        let contested = FieldFact::Contested { owners: owners.clone(), exception: exception(owners) };
        let if_dropped = self.if_dropped(path, owners, outlook).map(FieldFact::IfDropped);
        [contested].into_iter().chain(if_dropped).chain(self.hand_over(path, owners)).collect()
    }

    fn if_dropped(&self, path: &Path, owners: &Owners, outlook: Option<&Outlook>) -> Option<IfDropped> {
        let resolution = self.surroundings.resolution();
        let deployer = resolution.deployer.clone();

        let declares = |deployer: &AnyDeployer| {
            let request = outlook?.last_request(&**deployer);
            path.find(&string_data::folded(&self.tree.object.id, &request)).is_some().then_some(request)
        };
        let applier = owners.iter().find(|owner| owner.deploys()).map(|owner| behind(owner, &resolution.claimants));
        for dropper in deployer.iter().chain(&applier) {
            if let Some(request) = declares(dropper) {
                return self.if_dropped_by(&**dropper, &request, path, outlook?);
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
        outlook: &Outlook,
    ) -> Option<IfDropped> {
        let is_unsure = path.is_key_field() || dropper.alternative().is_some();
        let fate = outlook.dropping(path, request, dropper).filter(|_| !is_unsure)?;
        Some(IfDropped::By { manager: dropper.manager().into(), fate, alias: alias_of(self.tree.ty, path) })
    }

    fn hand_over(&self, path: &Path, owners: &Owners) -> Option<FieldFact> {
        let [holder] = &owners[..] else { return None };
        if holder.applies() || holder.class() == Class::Controller {
            return None;
        }

        let deployer = self.surroundings.deployer();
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
