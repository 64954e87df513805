//! One command's source, its audience, and what its objects share.
//!
//! Fetches what an analysis asks for, from a cluster or from files alike. It knows no flags and no terminal.

pub mod accept_rules;
#[cfg(any(test, fuzzing))]
pub mod alone;
pub mod audit_logs;
pub mod autoscaler;
pub mod context;
pub mod dry_run;
pub mod filter;
pub mod kinds;
pub mod manifests;
pub mod objects;
pub mod related_objects;
mod reporter;
pub mod siblings;
mod unseen;
pub mod verdict;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::civil::Date;
use serde_json::Value;

use self::accept_rules::{Coverage, RuleTarget, TeamRules};
pub use self::reporter::{PendingReport, Reporter, Verdict};
use self::unseen::UnseenLog;
use crate::config::{ClassRule, Config, parse, reclassify};
use crate::deployers::helm;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::output::PathStyle;
use crate::output::notice::Notice;
use crate::output::report::Summary;
use crate::redact::Secrets;
use crate::report::{ClusterFlags, ReportBuilder, command_line};
use crate::store::cluster::{Cluster, ServerMessage};
use crate::store::connection::{ConnectionFlags, Settings};
use crate::store::selection::Selection;
use crate::store::{FileStore, LiveStore, Store, files};

pub struct RunOptions {
    pub connection: ConnectionFlags,
    pub logs_requests: bool,
    /// They win over those of the team's file.
    pub classes: Vec<ClassRule>,
    pub config: Option<ConfigFile>,
    /// In UTC, for the rules that expire.
    pub today: Date,
    pub secrets: Secrets,
    pub path_style: PathStyle,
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
        parse::read(self.path()).map_err(|problem| match self {
            Self::Variable(_) if problem.hint.is_none() => problem.hint("KUBECTL_OWNERS_CONFIG names this file"),
            _ => problem,
        })
    }
}

pub struct Run {
    pub(super) store: Box<dyn Store>,
    pub(super) selection: Selection,
    pub(super) reporter: Arc<dyn Reporter>,
    pub(super) cluster_flags: ClusterFlags,
    pub(super) secrets: Secrets,
    pub(super) path_style: PathStyle,
    /// What has been said of side reads, so that many objects with one gap give one message.
    pub(super) gaps_told: Mutex<HashSet<String>>,
    pub(super) rules: TeamRules,
    pub(super) unseen: UnseenLog,
    classes: Vec<ClassRule>,
}

impl Run {
    /// Sends nothing yet.
    pub fn open(options: RunOptions, selection: Selection, reporter: Arc<dyn Reporter>) -> Result<Self, Problem> {
        let config = options.config.as_ref().map(ConfigFile::read).transpose()?.unwrap_or_default();

        let (store, mut cluster_flags): (Box<dyn Store>, _) = if selection.is_offline() {
            (Box::new(FileStore::new(selection.clone())?), command_line::as_typed(&options.connection))
        } else {
            let cluster = connect(&options, &selection, reporter.clone())?;
            let cluster_flags = command_line::at_cluster(cluster.settings());
            (Box::new(LiveStore::new(cluster, selection.clone())), cluster_flags)
        };
        cluster_flags.context.iter().for_each(|context| reporter.set_context(context));
        if let Some(ConfigFile::Flag(path)) = &options.config {
            cluster_flags.config = Some(command_line::absolute(path));
        }

        let RunOptions { classes, secrets, path_style, today, config: file, .. } = options;
        let file = file.map(|file| file.path().display().to_string()).unwrap_or_default();
        Ok(Self {
            store,
            selection,
            reporter,
            cluster_flags,
            secrets,
            path_style,
            classes: [config.managers, classes].concat(),
            unseen: UnseenLog::new(file.clone(), config.accept_unseen, today),
            rules: TeamRules::new(file, config.accept, today),
            gaps_told: Mutex::default(),
        })
    }

    /// Aims the command in a problem's hint at this run's cluster. Once the server has stalled, that is the cause of all.
    pub fn with_cluster_flags(&self, problem: Problem) -> Problem {
        self.cluster_flags.direct(self.server_down().unwrap_or(problem))
    }

    /// Sets what is printed after the last object.
    pub fn set_summary(&self, summary: impl Summary + 'static) {
        self.reporter.set_summary(Box::new(summary));
    }

    pub fn helm_storage(&self) -> helm::Storage<'_> {
        helm::Storage { store: &*self.store, selection: &self.selection }
    }

    pub fn is_offline(&self) -> bool {
        self.selection.is_offline()
    }

    /// `others` are all the other states of the object that were read.
    pub(super) fn builder<'a>(&'a self, object: &'a Object, others: Vec<&'a Value>) -> ReportBuilder<'a> {
        ReportBuilder::new(object, others, self.secrets, &self.cluster_flags).with_brevity(self.path_style)
    }

    pub(super) fn server_down(&self) -> Option<Problem> {
        self.store.live()?.cluster.has_given_up()
    }

    pub(super) fn problem(&self, problem: Problem) {
        self.reporter.problem(self.with_cluster_flags(problem));
    }

    /// Ends the run with the team's rules that have expired or matched nothing.
    pub(super) fn warn_about_rules(&self, offered: RuleTarget, coverage: Coverage) {
        self.rules.notices(offered, coverage).into_iter().for_each(|notice| self.reporter.final_notice(notice));
    }

    pub(super) fn classified(&self, mut object: Object) -> Object {
        reclassify(&mut object, &self.classes);
        object
    }
}

fn connect(options: &RunOptions, selection: &Selection, reporter: Arc<dyn Reporter>) -> Result<Cluster, Problem> {
    let (logs_requests, names_kinds) = (options.logs_requests, !selection.all_kinds);
    Cluster::new(Settings::load(options.connection.clone(), files::read_value)?, move |remark| match remark {
        ServerMessage::Warning(text) => reporter.notice(Notice::Warning(text)),
        ServerMessage::KindWarning(text) if names_kinds => reporter.notice(Notice::Warning(text)),
        ServerMessage::Request(line) if logs_requests => reporter.notice(Notice::Request(line)),
        ServerMessage::KindWarning(_) | ServerMessage::Request(_) => {}
    })
}
