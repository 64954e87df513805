//! One command's source, its audience, and what its objects share.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::aiming;
use super::audience::Audience;
use super::memo::Memo;
use super::releases::Releases;
use super::selection::Selection;
use super::source::{LiveSource, SavedSource, Source};
use super::units::Units;
use crate::cluster::{Cluster, ConnectionFlags, ServerRemark, Settings};
use crate::input::files;
use crate::model::entry::Class;
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::reading::Reading;
use crate::report::{Aim, Brevity, Notice, Secrets, Wording};

pub struct RunOptions {
    pub connection: ConnectionFlags,
    pub logs_requests: bool,
    /// The user's own classes. The last rule that matches wins.
    pub classes: Vec<(Globs, Class)>,
    pub secrets: Secrets,
    pub brevity: Brevity,
}

pub struct Run {
    pub(super) source: Box<dyn Source>,
    pub(super) selection: Selection,
    pub(super) audience: Arc<dyn Audience>,
    pub(super) aim: Aim,
    pub(super) secrets: Secrets,
    pub(super) brevity: Brevity,
    pub(super) releases: Releases,
    pub(super) units: Units,
    /// What has been said of side reads, so that many objects with one gap give one message.
    pub(super) gaps_told: Mutex<HashSet<String>>,
    /// By namespace.
    pub(super) autoscalers: Memo<String, Reading<Arc<Vec<Object>>>>,
    classes: Vec<(Globs, Class)>,
}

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

        let RunOptions { classes, secrets, brevity, .. } = options;
        Ok(Self {
            source,
            selection,
            audience,
            aim,
            secrets,
            brevity,
            classes,
            releases: Releases::default(),
            units: Units::default(),
            gaps_told: Mutex::default(),
            autoscalers: Memo::default(),
        })
    }

    /// Aims the command in a problem's hint at this run's cluster. Once the server has stalled, that is the cause of all.
    pub fn directed(&self, problem: Problem) -> Problem {
        self.aim.direct(self.stall().unwrap_or(problem))
    }

    pub fn is_offline(&self) -> bool {
        self.selection.is_offline()
    }

    /// `others` are all the other states of the object that were read.
    pub(super) fn wording<'a>(&'a self, object: &'a Object, others: Vec<&'a Value>) -> Wording<'a> {
        Wording::new(object, others, self.secrets, &self.aim).with_brevity(self.brevity)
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
}

fn connect(options: &RunOptions, audience: Arc<dyn Audience>) -> Result<Cluster, Problem> {
    let logs_requests = options.logs_requests;
    Cluster::new(Settings::load(options.connection.clone(), files::read_value)?, move |remark| match remark {
        ServerRemark::Warning(text) => audience.notice(Notice::Warning(text)),
        ServerRemark::Request(line) if logs_requests => audience.notice(Notice::Request(line)),
        ServerRemark::Request(_) => {}
    })
}
