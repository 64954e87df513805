//! A team's rules of acceptance, and how each has fared in this run.
//!
//! What a team accepts, and what is said of its rules and of filters that did nothing.

use std::collections::BTreeMap;
use std::sync::Mutex;

use jiff::civil::Date;

use crate::config::accept::{NearMiss, RuleMatcher, RuleOutcome};
use crate::config::{AcceptRule, UnseenRule};
use crate::model::entry::labels;
use crate::model::object::Object;
use crate::output::notice::Notice;
use crate::report::ReportBuilder;
use crate::store::cache::lock;

pub struct TeamRules {
    /// As the user named it.
    file: String,
    rules: Vec<AcceptRule>,
    today: Date,
    /// One for each rule.
    records: Mutex<Vec<RuleRecord>>,
}

/// The best that a rule has done with any object. Later variants are better.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum RuleRecord {
    NoObject,
    Unmatched,
    Missed(String),
    Matched,
}

/// How much a run has looked at, which decides whether it says anything that a rule matched nothing.
#[derive(Clone, Copy)]
pub enum Coverage<'a> {
    /// Drift was not the question, or was looked for only in part.
    Partial,
    /// Some objects, thoroughly.
    Objects,
    /// Every object of every kind there.
    Namespace(&'a str),
    Cluster,
}

impl TeamRules {
    pub fn new(file: String, rules: Vec<AcceptRule>, today: Date) -> Self {
        Self { file, records: vec![RuleRecord::NoObject; rules.len()].into(), rules, today }
    }

    /// Starts matching the rules against one object's changes. `None` if there are no rules.
    pub fn matcher<'a>(&'a self, object: &'a Object) -> Option<RuleMatcher<'a>> {
        (!self.rules.is_empty()).then(|| RuleMatcher::new(&self.rules, self.today, object))
    }

    /// Keeps each rule's best outcome, for the warnings at the end of the run.
    pub fn record<'w>(&self, outcomes: BTreeMap<usize, RuleOutcome>, builder: impl Fn() -> ReportBuilder<'w>) {
        for (index, outcome) in outcomes {
            let record = match outcome {
                RuleOutcome::Unmatched => RuleRecord::Unmatched,
                RuleOutcome::Missed(miss) => RuleRecord::Missed(builder().near_miss(&miss)),
                RuleOutcome::Matched => RuleRecord::Matched,
            };
            let best = &mut lock(&self.records)[index];
            if record > *best {
                *best = record;
            }
        }
    }

    /// At most one for each rule.
    pub fn notices(&self, offered: RuleTarget, coverage: Coverage) -> Vec<Notice> {
        let records = lock(&self.records);
        let rules = self.rules.iter().zip(records.iter());
        rules.filter_map(|(rule, record)| self.notice(rule, record, offered, coverage)).collect()
    }

    fn notice(
        &self,
        rule: &AcceptRule,
        record: &RuleRecord,
        offered: RuleTarget,
        coverage: Coverage,
    ) -> Option<Notice> {
        let is_glance = matches!(coverage, Coverage::Partial);
        if let Some(until) = rule.until.filter(|_| rule.has_expired(self.today)) {
            let is_relevant = !is_glance || *record != RuleRecord::NoObject;
            return is_relevant.then(|| expired(&self.file, rule.line, &rule.reason, until));
        }

        let (is_telling, near_miss) = match record {
            RuleRecord::Matched => (false, None),
            RuleRecord::Missed(words) => (true, Some(words.as_str())),
            RuleRecord::Unmatched => (!is_glance, None),
            RuleRecord::NoObject => (coverage.has_all_objects_of(rule), None),
        };
        is_telling.then(|| unmatched(&self.file, rule, offered, near_miss))
    }
}

impl Coverage<'_> {
    fn has_all_objects_of(self, rule: &AcceptRule) -> bool {
        match self {
            Self::Partial | Self::Objects => false,
            Self::Namespace(name) => rule.namespace.as_ref().is_some_and(|glob| glob.patterns() == [name]),
            Self::Cluster => true,
        }
    }
}

impl ReportBuilder<'_> {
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
pub enum RuleTarget {
    Drift,
    HandEdits,
}

fn unmatched(file: &str, rule: &AcceptRule, offered: RuleTarget, near_miss: Option<&str>) -> Notice {
    let among = match offered {
        RuleTarget::Drift => "in the objects that were compared",
        RuleTarget::HandEdits => "among the hand edits that scan can see",
    };
    let near_miss = near_miss.map(|words| format!(" {words}")).unwrap_or_default();
    Notice::Warning(format!("{} matched nothing {among}.{near_miss}", rule_title(file, rule.line, &rule.reason)))
}
