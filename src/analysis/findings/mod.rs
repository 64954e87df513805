//! Faults in an object's ownership. All but `untracked` need only its metadata.

mod accepted;
mod inspection;

use jiff::Timestamp;
use strum::{IntoStaticStr, VariantArray};

pub use self::accepted::split;
pub use self::inspection::Inspection;
use super::acceptance::Acceptance;
use super::next_step::NextStep;
use crate::model::entry::{Owner, Owners};
use crate::model::globs::Globs;
use crate::model::path::Path;
use crate::tools::last_applied::Trust;

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FindingCode {
    HandEdit,
    SplitManager,
    MultipleDeployers,
    PlaceholderManager,
    DeadApiVersion,
    Untracked,
    StaleLastApplied,
    SecretInLastApplied,
    /// No fault: the answer to `--manager`.
    Holds,
}

pub enum Flaw {
    HandEdit { deployers: Owners },
    SplitManager,
    MultipleDeployers,
    PlaceholderManager,
    DeadApiVersion { api_version: String, is_built_in: bool },
    Untracked { is_saved_copy: bool },
    StaleLastApplied(Trust),
    SecretInLastApplied(SecretRemedy),
    Holds,
}

/// How a Secret's values get out of its last-applied annotation.
pub enum SecretRemedy {
    Remove,
    Migrate,
    /// Only the deployer's own settings can do it.
    SwitchMethod,
}

impl Flaw {
    pub fn code(&self) -> FindingCode {
        match self {
            Self::HandEdit { .. } => FindingCode::HandEdit,
            Self::SplitManager => FindingCode::SplitManager,
            Self::MultipleDeployers => FindingCode::MultipleDeployers,
            Self::PlaceholderManager => FindingCode::PlaceholderManager,
            Self::DeadApiVersion { .. } => FindingCode::DeadApiVersion,
            Self::Untracked { .. } => FindingCode::Untracked,
            Self::StaleLastApplied(_) => FindingCode::StaleLastApplied,
            Self::SecretInLastApplied(_) => FindingCode::SecretInLastApplied,
            Self::Holds => FindingCode::Holds,
        }
    }
}

pub struct Finding {
    pub flaw: Flaw,
    pub managers: Owners,
    pub paths: Vec<Path>,
    pub next: NextStep,
    pub accepted: Option<Acceptance>,
}

impl Finding {
    fn new(flaw: Flaw, managers: Owners, paths: Vec<Path>, next: NextStep) -> Self {
        Self { flaw, managers, paths, next, accepted: None }
    }

    pub fn is_fault(&self) -> bool {
        self.flaw.code() != FindingCode::Holds && self.accepted.is_none()
    }
}

/// `--manager`, `--since`, `--only` and `--ignore`.
#[derive(Default)]
pub struct Narrowing {
    pub managers: Globs,
    pub since: Option<Timestamp>,
    pub only: Vec<FindingCode>,
    pub ignore: Vec<FindingCode>,
}

impl Narrowing {
    /// An entry with no time cannot be shown to be old, so it is kept.
    pub fn admits(&self, owner: &Owner) -> bool {
        self.managers.admits(owner) && owner.time.is_none_or(|time| Some(time) >= self.since)
    }

    pub fn sees_every_hand_edit(&self) -> bool {
        self.wants(FindingCode::HandEdit) && self.managers.is_empty() && self.since.is_none()
    }

    pub fn wants(&self, code: FindingCode) -> bool {
        let is_possible = match code {
            FindingCode::Holds => !self.managers.is_empty(),
            FindingCode::Untracked => self.managers.is_empty() && self.since.is_none(),
            _ => true,
        };
        is_possible && (self.only.is_empty() || self.only.contains(&code)) && !self.ignore.contains(&code)
    }

    fn admits_finding(&self, finding: &Finding) -> bool {
        match &finding.managers[..] {
            [] => self.managers.is_empty(),
            managers => managers.iter().any(|owner| self.admits(owner)),
        }
    }
}
