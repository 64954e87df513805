//! What every format prints: owned, redacted and worded.
//!
//! A report holds no object. Its values and paths have passed [`Wording`], which is the only way from facts to a
//! report, so a renderer has nothing raw to reach.

pub mod acceptance;
mod aim;
mod commands;
mod credentials;
mod deployer;
pub mod digest;
pub mod drift;
mod echoes;
pub mod fields;
pub mod gap;
pub mod history;
mod manager;
pub mod misplaced;
pub mod note;
mod notice;
pub mod origin;
pub mod plan;
mod plan_advice;
mod redaction;
mod rejection;
pub mod repair;
pub mod scan;
mod shell;
pub mod show;
pub mod totals;
pub mod watch;
pub mod why;
mod wording;

pub use self::aim::{Aim, Kubeconfigs};
pub use self::credentials::{HIDDEN, HIDDEN_AND_CHANGED, is_stand_in};
pub use self::deployer::DeployerReport;
pub use self::manager::{Class, Manager};
pub use self::notice::Notice;
pub use self::redaction::{FieldChange, Secrets, Shown};
pub use self::shell::quote;
pub use self::wording::{Brevity, Wording};
pub use crate::analysis::change::Verb;
pub use crate::model::object::{Identity, LAST_APPLIED_PATH};

/// What one command says about one object.
pub struct Report {
    pub id: Identity,
    pub deployer: Option<DeployerReport>,
    pub notes: Vec<note::WordedNote>,
    pub prominence: Prominence,
    pub body: ReportBody,
}

pub enum ReportBody {
    Show(show::ShowReport),
    Drift(drift::DriftReport),
    Plan(plan::PlanReport),
    Why(Vec<why::AnswerReport>),
    History(history::HistoryReport),
    Findings(Vec<scan::FindingReport>),
    Repair(repair::RepairReport),
    Suggestions(Vec<repair::SuggestionReport>),
    Change(watch::ChangeReport),
}

/// Whether a person needs to see a report. Formats that are data print them all.
#[derive(Clone, PartialEq)]
pub enum Prominence {
    Always,
    /// Among many objects it is only counted.
    IfAlone,
    /// It would bury the others. The notice stands in if no report is printed at all.
    Never(Notice),
}

/// What a command says once it has seen every object.
pub enum Summary {
    Totals {
        line: String,
        /// Of objects that were only counted.
        notes: Vec<note::WordedNote>,
    },
    Scan(scan::ScanSummary),
    Watch(watch::WatchSummary),
    Timeline(history::TimelineSummary),
    /// Where the repairs are sent.
    Repairs(Aim),
}
