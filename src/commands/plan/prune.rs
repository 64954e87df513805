//! The objects that a deploy of the input would delete.
//!
//! The objects that a unit has and an input lacks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::analysis::Plan;
use super::report::PlanReport;
use crate::deployers::Deployer;
use crate::deployers::helm::{release_inventory, release_named_by};
use crate::deployers::release::{Inventory, KeepReason, ReleaseId};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::output::report::Report;
use crate::report::note::Note;
use crate::run::Run;
use crate::run::context::ObjectContext;
use crate::run::manifests::{Declared, Manifests};
use crate::run::objects::Results;
use crate::store::cache::lock;
use crate::store::pipeline::{self, Concurrency};
use crate::store::{ReadError, ReadResult};

type PlanReporter<'a> = &'a (dyn Fn(&ObjectContext, Plan) -> Report<PlanReport> + Sync);

pub struct Pruner<'a> {
    manifests: &'a Manifests<'a>,
    /// The user says that the input is whole.
    prunes: bool,
    units: Mutex<BTreeMap<ReleaseId, ReadResult<Arc<Shortfall>>>>,
}

/// An object that its unit has and the input lacks.
struct Departure {
    id: Identity,
    unit: ReleaseId,
    shortfall: Arc<Shortfall>,
}

impl<'a> Pruner<'a> {
    pub fn new(manifests: &'a Manifests<'a>, prunes: bool) -> Self {
        Self { manifests, prunes, units: Mutex::default() }
    }

    /// Remembers the unit of a planned object. One object of each unit gets a note on what the input lacks.
    pub fn take_stock(&self, id: &Identity, deployer: &dyn Deployer) -> Option<Note> {
        let unit = deployer.release_id()?;
        let compare = || {
            let inventory = deployer.deployed_release().ok_or(ReadError::Unavailable)?.inventory()?;
            Ok(Arc::new(Shortfall::new(inventory, &self.manifests.declared, &self.manifests.planned)))
        };
        let shortfall = lock(&self.units).entry(unit.clone()).or_insert_with(compare).clone().ok()?;

        let is_messenger = shortfall.messenger.as_ref().is_some_and(|messenger| messenger.declares(id));
        let has_news = is_messenger && !self.prunes && !shortfall.missing.is_empty();
        has_news.then(|| Note::InputLacks { unit: unit.clone(), ids: shortfall.missing.clone() })
    }

    /// How many objects of the units have no plan.
    pub fn unplanned(&self) -> usize {
        if self.prunes { 0 } else { lock(&self.units).values().flatten().map(|one| one.missing.len()).sum() }
    }

    pub fn plan_departures(&self, run: &Run, report: PlanReporter) -> Result<(), Problem> {
        if !self.prunes {
            return Ok(());
        }
        if !self.manifests.is_complete {
            return Err(Problem::new("--prune needs the whole input, and part of it could not be read"));
        }

        if lock(&self.units).is_empty() && !run.reporter.has_problems() {
            self.find_unit_by_label(run)?;
        }

        let departures = self.departures(run);
        pipeline::run(
            Concurrency::requests(departures.len()),
            |emit| departures.iter().try_for_each(emit),
            |departure| departure.plan(run, report),
            |results| run.print(results),
        )
    }

    /// For an input of which no live object is in a unit. That is a first install, or a chart that renames all of its
    /// objects and so deletes all the old ones. The release that its labels name tells which.
    fn find_unit_by_label(&self, run: &Run) -> Result<(), Problem> {
        let named = self.manifests.pairs().find_map(|pair| release_named_by(&pair.manifest));
        let Some(name) = named else {
            let message = "--prune cannot tell what is deleted: no object of the input is in a release, Kustomization \
                           or Application";
            return Err(Problem::new(message).hint("for a first install, or for kubectl, leave --prune out"));
        };

        let what = format!("what the release {}/{} holds", name.namespace, name.name);
        match run.helm_storage().current_revisions(&name) {
            Ok(release) => {
                let inventory = release_inventory(&release, &name.namespace).map_err(|miss| unknown(what, &miss))?;
                let shortfall = Shortfall::new(inventory, &self.manifests.declared, &self.manifests.planned);
                lock(&self.units).insert(ReleaseId::of_helm(name), Ok(shortfall.into()));
                Ok(())
            }
            Err(ReadError::Absent)
                if self.manifests.pairs().all(|pair| pair.live.is_none() || pair.namespace().is_none()) =>
            {
                Ok(())
            }
            Err(miss) => Err(unknown(what, &miss)),
        }
    }

    /// The gravest first.
    fn departures(&self, run: &Run) -> Vec<Departure> {
        let units = lock(&self.units);
        let mut departures = Vec::new();
        for (unit, shortfall) in units.iter() {
            match shortfall {
                Ok(shortfall) => departures.extend(shortfall.missing.iter().map(|id| Departure {
                    id: shortfall.placed(id),
                    unit: unit.clone(),
                    shortfall: shortfall.clone(),
                })),
                Err(miss) => run.problem(unknown(format!("what the {unit} holds"), miss)),
            }
        }
        departures.sort_by_key(|departure| gravity(&departure.id));
        departures
    }
}

impl Departure {
    fn plan<'r>(&self, run: &'r Run, report: PlanReporter) -> Results<'r> {
        let work = |context: &ObjectContext| {
            let keep_reason = self.shortfall.keep_reason(&context.object, &self.unit);
            Ok(Some(report(context, Plan::of_departure(&self.unit, keep_reason))))
        };
        match run.store.look_up(&self.id) {
            Ok(live) => run.process_object(live, None, &work),
            Err(ReadError::Absent) => Results::default(),
            Err(miss) => Results::failed(unknown(format!("whether {} is deleted", self.id), &miss)),
        }
    }
}

fn unknown(what: String, miss: &ReadError) -> Problem {
    let cause = match miss {
        ReadError::Forbidden(problem) | ReadError::Failed(problem) => problem.clone(),
        ReadError::Absent => Problem::new("it was not found"),
        ReadError::Unavailable => Problem::new("it cannot be read from here"),
    };
    cause.about(format!("--prune cannot tell {what}"))
}

/// Deleting one of these deletes data.
const GRAVE_KINDS: [&str; 4] = ["Namespace", "PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition"];

pub struct Shortfall {
    /// The gravest first.
    pub missing: Vec<Identity>,
    /// The one object whose plan mentions it.
    pub messenger: Option<Identity>,
    inventory: Inventory,
}

impl Shortfall {
    /// `planned` are those of `declared` that a selector has kept.
    pub fn new(mut inventory: Inventory, declared: &Declared, planned: &Declared) -> Self {
        let messenger = inventory.ids.iter().find(|id| planned.has(id)).cloned();

        let mut missing = std::mem::take(&mut inventory.ids);
        missing.retain(|id| !declared.has(id));
        missing.sort_by_cached_key(|id| (gravity(id), id.clone()));
        missing.dedup();

        Self { missing, messenger, inventory }
    }

    pub fn placed(&self, id: &Identity) -> Identity {
        Identity { namespace: id.namespace.clone().or(self.inventory.namespace.clone()), ..id.clone() }
    }

    pub fn keep_reason(&self, live: &Object, unit: &ReleaseId) -> Option<KeepReason> {
        (self.inventory.spares)(live, unit).or((!self.inventory.prunes).then_some(KeepReason::PruningIsOff))
    }
}

/// Lower is graver.
pub fn gravity(id: &Identity) -> usize {
    GRAVE_KINDS.iter().position(|kind| *kind == id.kind).unwrap_or(GRAVE_KINDS.len())
}
