//! One command's source, its audience, and what its objects share.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::audience::{Audience, Delivery};
use super::case::Case;
use super::gaps::GapsTold;
use super::manifests::Manifests;
use super::memo::Memo;
use super::releases::Releases;
use super::selection::Selection;
use super::source::{LiveSource, Pending, SavedSource, Source};
use super::units::Units;
use super::{aiming, pipeline};
use crate::analysis::surroundings::Gap;
use crate::apply::forecast::Upset;
use crate::cluster::{Cluster, ConnectionFlags, ServerRemark, Settings};
use crate::input::files;
use crate::model::entry::Class;
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::reading::Reading;
use crate::report::{Aim, Notice, Report, Secrets};

/// How often an object is read again when it changes under us.
const ATTEMPTS: usize = 5;

pub struct RunOptions {
    pub connection: ConnectionFlags,
    pub logs_requests: bool,
    /// The user's own classes. The last rule that matches wins.
    pub classes: Vec<(Globs, Class)>,
    pub secrets: Secrets,
}

pub struct Run {
    pub(super) source: Box<dyn Source>,
    pub(super) selection: Selection,
    pub(super) audience: Arc<dyn Audience>,
    pub(super) aim: Aim,
    pub(super) secrets: Secrets,
    pub(super) releases: Releases,
    pub(super) units: Units,
    pub(super) gaps_told: GapsTold,
    /// By namespace.
    pub(super) autoscalers: Memo<String, Reading<Arc<Vec<Object>>>>,
    classes: Vec<(Globs, Class)>,
}

/// What came of some objects. It waits for its turn to be printed.
#[derive(Default)]
pub(super) struct Results<'r> {
    pub problems: Vec<Problem>,
    /// Each with whether the user asked for what was not read.
    pub gaps: Vec<(Gap, bool)>,
    pub deliveries: Vec<Delivery<'r>>,
    pub objects: usize,
}

impl Results<'_> {
    pub fn failed(problem: Problem) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }

    pub fn absorb(&mut self, more: Self) {
        self.problems.extend(more.problems);
        self.gaps.extend(more.gaps);
        self.deliveries.extend(more.deliveries);
        self.objects += more.objects;
    }
}

/// A command's work on one object. With no report, the object is passed over.
pub(super) type Work<'w> = &'w (dyn Fn(&Case) -> Result<Option<Report>, Upset> + Sync);

impl Run {
    /// Sends nothing yet.
    pub fn open(options: RunOptions, selection: Selection, audience: Arc<dyn Audience>) -> Result<Self, Problem> {
        let (source, aim): (Box<dyn Source>, _) = if selection.is_offline() {
            (Box::new(SavedSource::new(selection.clone())?), aiming::as_typed(&options.connection))
        } else {
            let cluster = connect(&options, audience.clone())?;
            let aim = aiming::at_cluster(cluster.settings());
            (Box::new(LiveSource::new(cluster, selection.clone())), aim)
        };

        let RunOptions { classes, secrets, .. } = options;
        Ok(Self {
            source,
            selection,
            audience,
            aim,
            secrets,
            classes,
            releases: Releases::default(),
            units: Units::default(),
            gaps_told: GapsTold::default(),
            autoscalers: Memo::default(),
        })
    }

    /// Aims the command in a problem's hint at this run's cluster. Once the server has stalled, that is the cause of all.
    pub fn directed(&self, problem: Problem) -> Problem {
        self.aim.direct(self.stall().unwrap_or(problem))
    }

    pub(super) fn stall(&self) -> Option<Problem> {
        self.source.live()?.cluster.has_given_up()
    }

    pub(super) fn problem(&self, problem: Problem) {
        self.audience.problem(self.directed(problem));
    }

    pub(super) fn classified(&self, mut object: Object) -> Object {
        object.reclassify(&self.classes);
        object
    }

    /// Works on each selected object, several at a time, and prints the reports in order. What cannot be read is
    /// reported, and the rest go on.
    pub(super) fn each(&self, work: Work) -> Result<(), Problem> {
        self.each_object(&|object| self.attend(object, None, work))
    }

    pub(super) fn each_object<'r>(&'r self, work: &(dyn Fn(Object) -> Results<'r> + Sync)) -> Result<(), Problem> {
        if !self.selection.manifests.is_empty() {
            return Manifests::read(self)?.each_live(&|live, _| work(live));
        }

        let load = |pending: Pending| {
            let mut results = Results::default();
            pending().into_iter().for_each(|object| results.absorb(object.map_or_else(Results::failed, work)));
            results
        };
        let mut objects = 0;
        pipeline::run(
            self.source.pace(),
            |emit| self.source.select(emit),
            load,
            |results| {
                objects += results.objects;
                self.deliver(results)
            },
        )?;

        self.source.not_selected().into_iter().for_each(|problem| self.problem(problem));
        if objects == 0 && !self.audience.has_problems() {
            let namespace = self.source.live().and_then(|live| live.query.namespace.clone());
            self.audience.notice(Notice::NoResources { namespace });
        }
        Ok(())
    }

    /// Works on one object, and again if it changes meanwhile. `file` is its manifest.
    pub(super) fn attend(&self, object: Object, file: Option<&Object>, work: Work) -> Results<'_> {
        let mut results = Results { problems: object.damage.clone(), objects: 1, ..Results::default() };
        let mut case = Case::new(self, object, file);

        for attempt in 1.. {
            match work(&case) {
                Ok(report) => results.deliveries.extend(report.map(|report| self.audience.prepare(&report))),
                Err(Upset::Failed(problem)) => results.problems.push(case.wording().problem(problem)),
                Err(Upset::Refused(problem)) => results.problems.push(problem),
                Err(Upset::Outdated) if attempt == ATTEMPTS => results.problems.push(kept_changing(&case.object)),
                Err(Upset::Outdated) => match case.reopened() {
                    Ok(current) => {
                        case = current;
                        continue;
                    }
                    Err(problem) => results.problems.push(problem),
                },
            }
            break;
        }
        results.gaps = case.take_gaps();
        results
    }

    pub(super) fn deliver(&self, results: Results) -> ControlFlow<()> {
        let has_stalled = self.stall().is_some() && !(results.problems.is_empty() && results.gaps.is_empty());

        results.problems.into_iter().for_each(|problem| self.problem(problem));
        results.gaps.iter().for_each(|(gap, is_required)| self.tell(gap, *is_required));
        results.deliveries.into_iter().try_for_each(|delivery| delivery())?;

        if has_stalled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn connect(options: &RunOptions, audience: Arc<dyn Audience>) -> Result<Cluster, Problem> {
    let logs_requests = options.logs_requests;
    Cluster::new(Settings::load(options.connection.clone(), files::read_value)?, move |remark| match remark {
        ServerRemark::Warning(text) => audience.notice(Notice::Warning(text)),
        ServerRemark::Request(line) if logs_requests => audience.notice(Notice::Request(line)),
        ServerRemark::Request(_) => {}
    })
}

fn kept_changing(object: &Object) -> Problem {
    Problem::new(format!("{} kept changing, so any answer would already be stale", object.id))
        .hint("the command watch shows who changes it")
}
