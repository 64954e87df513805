//! One run of a command: what all commands need between their flags and their analysis.
//!
//! [`Run`] holds the store, the team's rules and the [`Reporter`] that prints. It takes a command through the selected
//! objects (`objects.rs`), whole kinds (`kinds.rs`), manifests (`manifests.rs`) or the objects of releases
//! (`release_objects.rs`). Each object gets an [`ObjectContext`](context::ObjectContext), which makes the side reads
//! that explain it. Nothing here knows about the argument parser or the terminal.

pub mod accept_rules;
pub mod audit_logs;
pub mod autoscaler;
pub mod charts;
pub mod context;
mod credentials;
pub mod dry_run;
pub mod filter;
mod inventories;
pub mod kinds;
pub mod listings;
pub mod manifests;
#[cfg(any(test, fuzzing))]
pub mod no_side_reads;
pub mod objects;
pub mod related_objects;
mod release_marks;
pub mod release_objects;
pub mod releases;
mod repeats;
mod reporter;
pub mod rollback;
pub mod siblings;
pub mod typos;
pub mod verdict;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::civil::Date;
use serde_json::Value;

use self::accept_rules::{DriftCoverage, RuleTarget, TeamRules};
use self::listings::Listings;
pub use self::reporter::{ObjectResults, PendingReport, Reporter};
use self::typos::Typos;
use self::verdict::UnseenLog;
pub use self::verdict::Verdict;
use crate::config::{ClassRule, Config, parse, reclassify};
use crate::deployers::helm;
use crate::model::Named;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::output::PathStyle;
use crate::output::notice::Notice;
use crate::output::report::Summary;
use crate::redact::{Secrets, SharedCredentials};
use crate::report::{ClusterFlags, ReportBuilder, command_line};
use crate::store::cache::lock;
use crate::store::cluster::{Cluster, ServerMessage};
use crate::store::connection::{ConnectionFlags, Settings};
use crate::store::selection::Selection;
use crate::store::{FileStore, LiveStore, Store, files};

/// What the flags that all commands share say about a run.
pub struct RunOptions {
    pub connection: ConnectionFlags,
    pub logs_requests: bool,
    /// From `--class`. They win over those of the team's file.
    pub classes: Vec<ClassRule>,
    pub config: Option<ConfigFile>,
    /// The date in UTC, which decides whether a rule has expired.
    pub today: Date,
    pub secrets: Secrets,
    pub path_style: PathStyle,
}

/// The path of the team's file, from `--config` or from `KUBECTL_OWNERS_CONFIG`.
pub enum ConfigFile {
    Flag(PathBuf),
    Variable(PathBuf),
}

impl ConfigFile {
    fn path(&self) -> &Path {
        let (Self::Flag(path) | Self::Variable(path)) = self;
        path
    }

    pub fn read(&self) -> Result<Config, Problem> {
        parse::read(self.path()).map_err(|problem| match self {
            Self::Variable(_) if problem.hint.is_none() => problem.hint("KUBECTL_OWNERS_CONFIG names this file"),
            _ => problem,
        })
    }
}

/// The state of one command, shared by all of its threads.
pub struct Run {
    pub store: Box<dyn Store>,
    pub selection: Selection,
    pub reporter: Arc<dyn Reporter>,
    /// The flags that make a printed command reach the same cluster as this run.
    pub cluster_flags: ClusterFlags,
    pub secrets: Secrets,
    pub path_style: PathStyle,
    /// The failed side reads that have been reported, so that many objects with the same failure give one message.
    reported_reads: Mutex<HashSet<String>>,
    pub rules: TeamRules,
    pub unseen: UnseenLog,
    pub listings: Listings,
    pub typos: Typos,
    /// Those of the Secrets among the manifests, and of their live objects.
    shared_credentials: Mutex<Vec<Arc<SharedCredentials>>>,
    classes: Vec<ClassRule>,
}

impl Run {
    /// Reads the team's file and the kubeconfig. It sends no request yet.
    pub fn open(options: RunOptions, selection: Selection, reporter: Arc<dyn Reporter>) -> Result<Self, Problem> {
        let config = options.config.as_ref().map(ConfigFile::read).transpose()?.unwrap_or_default();

        let (store, mut cluster_flags): (Box<dyn Store>, _) = if selection.is_offline() {
            (Box::new(FileStore::new(selection.clone())?), ClusterFlags::as_given(&options.connection))
        } else {
            let cluster = connect(&options, &selection, reporter.clone())?;
            let cluster_flags = ClusterFlags::of_connection(cluster.settings());
            (Box::new(LiveStore::new(cluster, selection.clone())), cluster_flags)
        };
        cluster_flags.context.iter().for_each(|context| reporter.set_context(context));
        if let Some(ConfigFile::Flag(path)) = &options.config {
            cluster_flags.config = Some(command_line::absolute(path));
        }

        for ClassRule { managers, declared } in &options.classes {
            let rules = managers.patterns().into_iter().map(|glob| format!("{glob}={}", declared.class.name()));
            cluster_flags.classes.extend(rules);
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
            reported_reads: Mutex::default(),
            listings: Listings::default(),
            typos: Typos::default(),
            shared_credentials: Mutex::default(),
        })
    }

    /// Adds this run's connection flags to the command in a problem's hint. If the server has timed out, returns that
    /// problem instead, because it is the cause of any other.
    pub fn with_cluster_flags(&self, problem: Problem) -> Problem {
        self.cluster_flags.add_to_hint(self.server_down().unwrap_or(problem))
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
    pub fn builder<'a>(&'a self, object: &'a Object, others: Vec<&'a Value>) -> ReportBuilder<'a> {
        let of_releases = self.credentials_of_releases_behind(object, &others);
        let builder = ReportBuilder::new(object, others, self.secrets, &self.cluster_flags).with_shared(of_releases);
        builder.with_path_style(self.path_style).with_shared(lock(&self.shared_credentials).clone())
    }

    /// The timeout after which the run gave up on the server, if there was one.
    pub fn server_down(&self) -> Option<Problem> {
        self.store.live()?.cluster.has_given_up()
    }

    /// Reports an error, which makes the exit code 2. The run goes on.
    pub fn problem(&self, problem: Problem) {
        self.reporter.problem(self.with_cluster_flags(problem));
    }

    /// Warns, at the end of the run, about the `accept` rules that have expired or matched nothing.
    pub fn warn_about_rules(&self, target: RuleTarget, coverage: DriftCoverage) {
        self.rules.notices(target, coverage).into_iter().for_each(|notice| self.reporter.final_notice(notice));
    }

    /// Warns, at the end of the run, about the managers and fields that seem mistyped.
    pub fn warn_about_typos(&self) {
        self.typos.warnings().into_iter().for_each(|notice| self.reporter.final_notice(notice));
    }

    /// Gives the object's managers the classes that the user has declared.
    pub fn classified(&self, mut object: Object) -> Object {
        reclassify(&mut object, &self.classes);
        object
    }
}

fn connect(options: &RunOptions, selection: &Selection, reporter: Arc<dyn Reporter>) -> Result<Cluster, Problem> {
    let (logs_requests, has_named_kinds) = (options.logs_requests, !selection.all_kinds);
    Cluster::new(Settings::load(options.connection.clone(), files::read_value)?, move |message| match message {
        ServerMessage::Warning(text) => reporter.notice(Notice::Warning(text)),
        ServerMessage::KindWarning(text) if has_named_kinds => reporter.notice(Notice::Warning(text)),
        ServerMessage::Request(line) if logs_requests => reporter.notice(Notice::Request(line)),
        ServerMessage::KindWarning(_) | ServerMessage::Request(_) => {}
    })
}

/// Loads the embedded tables that every command needs once it has an object. Otherwise each is loaded on first use.
pub fn load_tables() {
    crate::model::schema::load_built_in();
    crate::apply::defaults::load_built_in();
    crate::redact::credentials::load_keywords();
    crate::deployers::managers::load_catalog();
}
