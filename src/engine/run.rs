//! One command's source, its audience, and what its objects share.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::civil::Date;
use serde_json::Value;

use super::aiming;
use super::audience::Audience;
use super::memo::Memo;
use super::releases::Releases;
use super::selection::Selection;
use super::source::{LiveSource, SavedSource, Source};
use super::team::{Coverage, TeamRules};
use super::units::Units;
use super::unseen::UnseenLog;
use crate::cluster::{Cluster, ConnectionFlags, ServerRemark, Settings};
use crate::input::{self, files};
use crate::model::config::{ClassRule, Config, reclassify};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::reading::Reading;
use crate::report::acceptance::Offered;
use crate::report::{Aim, Brevity, Notice, Secrets, Wording};

pub struct RunOptions {
    pub connection: ConnectionFlags,
    pub logs_requests: bool,
    /// They win over those of the team's file.
    pub classes: Vec<ClassRule>,
    pub config: Option<ConfigFile>,
    /// In UTC, for the rules that expire.
    pub today: Date,
    pub secrets: Secrets,
    pub brevity: Brevity,
}

/// The team's file, by how it was named.
pub enum ConfigFile {
    Flag(PathBuf),
    Variable(PathBuf),
}

impl ConfigFile {
    fn path(&self) -> &Path {
        let (Self::Flag(path) | Self::Variable(path)) = self;
        path
    }

    pub(super) fn read(&self) -> Result<Config, Problem> {
        input::config::read(self.path()).map_err(|problem| match self {
            Self::Variable(_) if problem.hint.is_none() => problem.hint("KUBECTL_OWNERS_CONFIG names this file"),
            _ => problem,
        })
    }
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
    pub(super) rules: TeamRules,
    pub(super) unseen: UnseenLog,
    classes: Vec<ClassRule>,
}

impl Run {
    /// Sends nothing yet.
    pub fn open(options: RunOptions, selection: Selection, audience: Arc<dyn Audience>) -> Result<Self, Problem> {
        let config = options.config.as_ref().map(ConfigFile::read).transpose()?.unwrap_or_default();

        let (source, mut aim): (Box<dyn Source>, _) = if selection.is_offline() {
            (Box::new(SavedSource::new(selection.clone())?), aiming::as_typed(&options.connection))
        } else {
            let cluster = connect(&options, &selection, audience.clone())?;
            let aim = aiming::at_cluster(cluster.settings());
            (Box::new(LiveSource::new(cluster, selection.clone())), aim)
        };
        aim.context.iter().for_each(|context| audience.locate(context));
        if let Some(ConfigFile::Flag(path)) = &options.config {
            aim.config = Some(aiming::absolute(path));
        }

        let RunOptions { classes, secrets, brevity, today, config: file, .. } = options;
        let file = file.map(|file| file.path().display().to_string()).unwrap_or_default();
        Ok(Self {
            source,
            selection,
            audience,
            aim,
            secrets,
            brevity,
            classes: [config.managers, classes].concat(),
            unseen: UnseenLog::new(file.clone(), config.accept_unseen, today),
            rules: TeamRules::new(file, config.accept, today),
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

    /// Ends the run with the team's rules that have expired or matched nothing.
    pub(super) fn mention_rules(&self, offered: Offered, coverage: Coverage) {
        self.rules.notices(offered, coverage).into_iter().for_each(|notice| self.audience.afterword(notice));
    }

    pub(super) fn classified(&self, mut object: Object) -> Object {
        reclassify(&mut object, &self.classes);
        object
    }
}

fn connect(options: &RunOptions, selection: &Selection, audience: Arc<dyn Audience>) -> Result<Cluster, Problem> {
    let (logs_requests, names_kinds) = (options.logs_requests, !selection.all_kinds);
    Cluster::new(Settings::load(options.connection.clone(), files::read_value)?, move |remark| match remark {
        ServerRemark::Warning(text) => audience.notice(Notice::Warning(text)),
        ServerRemark::KindWarning(text) if names_kinds => audience.notice(Notice::Warning(text)),
        ServerRemark::Request(line) if logs_requests => audience.notice(Notice::Request(line)),
        ServerRemark::KindWarning(_) | ServerRemark::Request(_) => {}
    })
}
