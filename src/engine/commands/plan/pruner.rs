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
use crate::report::{Notice, Report};
use crate::tools::deployer::Deployer;
use crate::tools::unit::Unit;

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

        let departures = self.departures(run);
        pipeline::run(
            Pace::requests(departures.len()),
            |emit| departures.iter().try_for_each(emit),
            |departure| departure.plan(run, report),
            |results| run.deliver(results),
        )
    }

    /// The gravest first.
    fn departures(&self, run: &Run) -> Vec<Departure> {
        let units = lock(&self.units);
        if units.is_empty() {
            run.audience.notice(Notice::NoUnits);
        }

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
