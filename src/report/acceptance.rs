//! What a team accepts, and what is said of its rules and of filters that did nothing.

use jiff::civil::Date;

use super::shell::quote;
use super::{Notice, Wording};
pub use crate::analysis::acceptance::Acceptance;
use crate::analysis::acceptance::NearMiss;
use crate::analysis::drift::IgnoreFlag;
use crate::model::config::{AcceptRule, UnseenRule};
use crate::model::entry::labels;

/// What follows the word "accepted".
pub(super) fn terms(Acceptance { reason, until }: &Acceptance) -> String {
    let until = until.map(|until| format!(" until {until}")).unwrap_or_default();
    format!("{until}: {}", reason.trim_end_matches('.'))
}

impl Wording<'_> {
    pub fn near_miss(&self, miss: &NearMiss) -> String {
        let id = self.id;
        match miss {
            NearMiss::OnlyPart(path) => {
                format!("It names only a part of {}, which has drifted as a whole in {id}.", self.path_text(path))
            }
            NearMiss::OtherOwners(path, owners) => {
                format!("In {id}, {} is also held by {}.", self.path_text(path), labels(owners))
            }
            NearMiss::NoAuthor(path) => {
                format!("It names a manager, and nothing records who changed {} in {id}.", self.path_text(path))
            }
        }
    }
}

fn rule_title(file: &str, line: usize, reason: &str) -> String {
    format!("config {file}: line {line}: the rule \"{reason}\"")
}

pub fn expired(file: &str, line: usize, reason: &str, until: Date) -> Notice {
    Notice::Warning(format!("{} expired after {until}, and accepts nothing.", rule_title(file, line, reason)))
}

pub fn unneeded(file: &str, rule: &UnseenRule) -> Notice {
    let title = rule_title(file, rule.line, &rule.reason);
    Notice::Warning(format!("{title} matched nothing that went unseen."))
}

/// What a command offers to the rules.
#[derive(Clone, Copy)]
pub enum Offered {
    Drift,
    HandEdits,
}

pub fn unmatched(file: &str, rule: &AcceptRule, offered: Offered, near_miss: Option<&str>) -> Notice {
    let among = match offered {
        Offered::Drift => "in the objects that were compared",
        Offered::HandEdits => "among the hand edits that scan can see",
    };
    let near_miss = near_miss.map(|words| format!(" {words}")).unwrap_or_default();
    Notice::Warning(format!("{} matched nothing {among}.{near_miss}", rule_title(file, rule.line, &rule.reason)))
}

pub fn idle_filter(flag: &IgnoreFlag) -> Notice {
    let (flag, value) = match flag {
        IgnoreFlag::Field(path) => ("--ignore-field", path),
        IgnoreFlag::Manager(glob) => ("--ignore-manager", glob),
    };
    Notice::Warning(format!("{flag} {} matched nothing among the changes.", quote(value)))
}
