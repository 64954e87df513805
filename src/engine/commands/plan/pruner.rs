//! The objects that a deploy of the input would delete.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::analysis::note::Note;
use crate::analysis::plan::Plan;
use crate::analysis::pruning::{Shortfall, gravity};
use crate::engine::Run;
use crate::engine::case::Case;
use crate::engine::manifests::Manifests;
use crate::engine::memo::lock;
use crate::engine::pipeline::{self, Pace};
use crate::engine::results::Results;
use crate::model::object::Identity;
use crate::model::problem::Problem;
use crate::model::reading::{Miss, Reading};
use crate::report::Report;
use crate::tools::deployer::Deployer;
use crate::tools::unit::Unit;
use crate::tools::{release_inventory, release_named_by};

type Reporter<'a> = &'a (dyn Fn(&Case, Plan) -> Report + Sync);

pub struct Pruner<'a> {
    manifests: &'a Manifests<'a>,
    /// The user says that the input is whole.
    prunes: bool,
    units: Mutex<BTreeMap<Unit, Reading<Arc<Shortfall>>>>,
}

/// An object that its unit has and the input lacks.
struct Departure {
    id: Identity,
    unit: Unit,
    shortfall: Arc<Shortfall>,
}

impl<'a> Pruner<'a> {
    pub fn new(manifests: &'a Manifests<'a>, prunes: bool) -> Self {
        Self { manifests, prunes, units: Mutex::default() }
    }

    /// Remembers the unit of a planned object. One object of each unit gets a note on what the input lacks.
    pub fn take_stock(&self, id: &Identity, deployer: &dyn Deployer) -> Option<Note> {
        let unit = deployer.unit()?;
        let compare = || {
            let inventory = deployer.inventory().unwrap_or(Err(Miss::OutOfReach))?;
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

    pub fn plan_departures(&self, run: &Run, report: Reporter) -> Result<(), Problem> {
        if !self.prunes {
            return Ok(());
        }
        if !self.manifests.is_whole {
            return Err(Problem::new("--prune needs the whole input, and part of it could not be read"));
        }

        if lock(&self.units).is_empty() && !run.audience.has_problems() {
            self.find_unit_by_label(run)?;
        }

        let departures = self.departures(run);
        pipeline::run(
            Pace::requests(departures.len()),
            |emit| departures.iter().try_for_each(emit),
            |departure| departure.plan(run, report),
            |results| run.deliver(results),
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
        match run.releases.get(&name, &*run.source, &run.selection) {
            Ok(release) => {
                let inventory = release_inventory(&release, &name.namespace).map_err(|miss| unknown(what, &miss))?;
                let shortfall = Shortfall::new(inventory, &self.manifests.declared, &self.manifests.planned);
                lock(&self.units).insert(Unit::of_release(name), Ok(shortfall.into()));
                Ok(())
            }
            Err(Miss::Absent)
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
    fn plan<'r>(&self, run: &'r Run, report: Reporter) -> Results<'r> {
        let work = |case: &Case| {
            let reprieve = self.shortfall.reprieve(&case.object, &self.unit);
            Ok(Some(report(case, Plan::of_departure(&self.unit, reprieve))))
        };
        match run.source.look_up(&self.id) {
            Ok(live) => run.attend(live, None, &work),
            Err(Miss::Absent) => Results::default(),
            Err(miss) => Results::failed(unknown(format!("whether {} is deleted", self.id), &miss)),
        }
    }
}

fn unknown(what: String, miss: &Miss) -> Problem {
    let cause = match miss {
        Miss::Forbidden(problem) | Miss::Failed(problem) => problem.clone(),
        Miss::Absent => Problem::new("it was not found"),
        Miss::OutOfReach => Problem::new("it cannot be read from here"),
    };
    cause.about(format!("--prune cannot tell {what}"))
}
