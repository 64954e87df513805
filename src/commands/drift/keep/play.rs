//! Plays the next deploy with a draft of the file, and finds the edits that do not survive it.

use serde_json::Value;

use crate::apply::dry_run::{DryRunner, NoDryRun, ObjectError};
use crate::apply::rejection::Rejection;
use crate::apply::simulation::{Simulation, SimulationResult};
use crate::apply::typed;
use crate::commands::drift::changes::DriftChange;
use crate::deployers::AnyDeployer;
use crate::model::change::ChangeKind;
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;

/// One run of an object's deployer.
#[derive(Clone, Copy)]
pub struct DeployRequest<'a> {
    pub live: &'a Object,
    pub ty: Type<'a>,
    /// Every way in which it may be deployed.
    pub deployers: &'a [AnyDeployer],
    /// As the user writes it.
    pub manifest: &'a Value,
    pub kind: DeployKind,
    pub server: Result<&'a dyn DryRunner, NoDryRun>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DeployKind {
    /// A deploy of a new manifest.
    Upgrade,
    /// What the deployer does while its manifest stays the same.
    Reconciliation,
    /// The same, where we have only a part of the manifest.
    PartialReconciliation,
}

/// What the deploy does, in the worst of the ways in which it may be made.
#[derive(Default)]
pub struct Played {
    pub conflicts: Vec<Path>,
    pub rejection: Option<Rejection>,
    pub no_dry_run: Option<NoDryRun>,
    changed: FieldSet,
    reordered: FieldSet,
}

impl DeployRequest<'_> {
    pub fn play(self) -> Result<Played, ObjectError> {
        let mut played = Played::default();
        for deployer in self.deployers {
            let request = deployer.request(self.manifest.clone());
            let simulated = Simulation::play(self.live, self.ty, self.server, |simulation| match self.kind {
                DeployKind::Upgrade => deployer.deploy(&request, simulation),
                DeployKind::Reconciliation => deployer.restore(&request, simulation),
                DeployKind::PartialReconciliation => {
                    simulation.skip_validation();
                    deployer.restore(&request, simulation)
                }
            })?;
            played.add(simulated, self.live, self.ty);
        }
        Ok(played)
    }
}

impl Played {
    fn add(&mut self, simulated: SimulationResult, live: &Object, ty: Type) {
        let result = simulated.result.filter(|_| simulated.rejection.is_none());
        let deltas = result.map(|result| typed::compare(&live.body, &result.body, ty)).unwrap_or_default();
        let (reordered, changed): (Vec<_>, Vec<_>) = deltas.iter().partition(|delta| delta.is_reordering());

        let leaves = changed.iter().filter(|delta| delta.is_leaf());
        self.changed = self.changed.union(&FieldSet::from_paths(leaves.map(|delta| &delta.change.path)));
        self.reordered = self.reordered.union(&FieldSet::from_paths(reordered.iter().map(|delta| &delta.change.path)));

        self.conflicts.extend(simulated.conflicts.into_iter().map(|conflict| conflict.path));
        self.conflicts.sort();
        self.conflicts.dedup();
        self.rejection = self.rejection.take().or(simulated.rejection);
        self.no_dry_run = self.no_dry_run.or(simulated.no_dry_run);
    }

    pub fn undoes(&self, edit: &DriftChange) -> bool {
        let path = edit.path();
        if edit.kind() == ChangeKind::Reordered {
            return self.reordered.contains(path);
        }
        !self.changed.at(path).is_empty() || (0..path.len()).any(|length| self.changed.contains(&path[..length]))
    }

    pub fn conflicts_on(&self, edit: &DriftChange) -> bool {
        let first_inside = self.conflicts.partition_point(|path| path < edit.path());
        edit.kind() != ChangeKind::Reordered
            && self.conflicts.get(first_inside).is_some_and(|path| path.starts_with(edit.path()))
    }
}
