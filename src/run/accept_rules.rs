//! The team's `accept` rules over a whole run. It keeps the best outcome of each rule, and at the end warns about those
//! that have expired or matched nothing.

use std::collections::BTreeMap;
use std::sync::Mutex;

use jiff::civil::Date;

use crate::config::accept::{Acceptance, NearMiss, RuleMatcher, RuleOutcome};
use crate::config::{AcceptRule, UnseenRule};
use crate::model::entry::labels;
use crate::model::object::Object;
use crate::output::notice::Notice;
use crate::report::ReportBuilder;
use crate::store::cache::lock;

/// The `accept` rules of the team's file.
pub struct TeamRules {
    /// The team's file, as the user named it.
    file: String,
    rules: Vec<AcceptRule>,
    today: Date,
    /// One for each rule.
    best_outcomes: Mutex<Vec<BestOutcome>>,
}

/// A rule's best outcome with any object. Later variants are better.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum BestOutcome {
    NoObject,
    Unmatched,
    Missed(String),
    Matched,
}

/// How much a run has looked at. This decides whether it is worth a warning that a rule matched nothing.
#[derive(Clone, Copy)]
pub enum DriftCoverage<'a> {
    /// The command does not look for drift, or looks only for part of it.
    Partial,
    /// All drift of some objects.
    Objects,
    /// Every object of every kind in this namespace.
    Namespace(&'a str),
    Cluster,
}

impl TeamRules {
    pub fn new(file: String, rules: Vec<AcceptRule>, today: Date) -> Self {
        Self { file, best_outcomes: vec![BestOutcome::NoObject; rules.len()].into(), rules, today }
    }

    /// Starts matching the rules against one object's changes. `None` if there are no rules.
    pub fn matcher<'a>(&'a self, object: &'a Object) -> Option<RuleMatcher<'a>> {
        (!self.rules.is_empty()).then(|| RuleMatcher::new(&self.rules, self.today, object))
    }

    /// Keeps each rule's best outcome, for the warnings at the end of the run.
    pub fn record<'w>(&self, outcomes: BTreeMap<usize, RuleOutcome>, builder: impl Fn() -> ReportBuilder<'w>) {
        for (index, outcome) in outcomes {
            let outcome = match outcome {
                RuleOutcome::Unmatched => BestOutcome::Unmatched,
                RuleOutcome::Missed(near_miss) => BestOutcome::Missed(builder().near_miss(&near_miss)),
                RuleOutcome::Matched => BestOutcome::Matched,
            };
            let best = &mut lock(&self.best_outcomes)[index];
            if outcome > *best {
                *best = outcome;
            }
        }
    }

    /// The warnings, at most one for each rule.
    pub fn notices(&self, target: RuleTarget, coverage: DriftCoverage) -> Vec<Notice> {
        let best_outcomes = lock(&self.best_outcomes);
        let rules = self.rules.iter().zip(best_outcomes.iter());
        rules.filter_map(|(rule, outcome)| self.notice(rule, outcome, target, coverage)).collect()
    }

    fn notice(
        &self,
        rule: &AcceptRule,
        outcome: &BestOutcome,
        target: RuleTarget,
        coverage: DriftCoverage,
    ) -> Option<Notice> {
        if rule.finding.is_some() && matches!(target, RuleTarget::Drift) {
            return None;
        }
        let is_partial = matches!(coverage, DriftCoverage::Partial);
        if let Some(warning) = expired_warning(&self.file, rule.line, &rule.acceptance, self.today) {
            let is_relevant = !is_partial || *outcome != BestOutcome::NoObject;
            return is_relevant.then_some(warning);
        }

        let (should_warn, near_miss) = match outcome {
            BestOutcome::Matched => (false, None),
            BestOutcome::Missed(explanation) => (true, Some(explanation.as_str())),
            BestOutcome::Unmatched => (!is_partial, None),
            BestOutcome::NoObject => (coverage.has_all_objects_of(rule), None),
        };
        should_warn.then(|| unmatched_warning(&self.file, rule, target, near_miss))
    }
}

impl DriftCoverage<'_> {
    fn has_all_objects_of(self, rule: &AcceptRule) -> bool {
        match self {
            Self::Partial | Self::Objects => false,
            Self::Namespace(name) => rule.namespace.as_ref().is_some_and(|glob| glob.patterns() == [name]),
            Self::Cluster => true,
        }
    }
}

impl ReportBuilder<'_> {
    fn near_miss(&self, near_miss: &NearMiss) -> String {
        let id = self.id;
        match near_miss {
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

/// `None` unless the rule has expired.
pub(super) fn expired_warning(file: &str, line: usize, acceptance: &Acceptance, today: Date) -> Option<Notice> {
    let until = acceptance.until.filter(|_| acceptance.has_expired(today))?;
    let title = rule_title(file, line, &acceptance.reason);
    Some(Notice::Warning(format!("{title} expired after {until}, and accepts nothing.")))
}

pub(super) fn unneeded_warning(file: &str, rule: &UnseenRule) -> Notice {
    let title = rule_title(file, rule.line, &rule.acceptance.reason);
    Notice::Warning(format!("{title} matched nothing that went unseen."))
}

/// What a command matches the rules against.
#[derive(Clone, Copy)]
pub enum RuleTarget {
    Drift,
    HandEdits,
}

fn unmatched_warning(file: &str, rule: &AcceptRule, target: RuleTarget, near_miss: Option<&str>) -> Notice {
    let among = match target {
        RuleTarget::Drift => "in the objects that were compared",
        RuleTarget::HandEdits if rule.finding.is_some() => "among the findings",
        RuleTarget::HandEdits => "among the hand edits that scan can see",
    };
    let near_miss = near_miss.map(|explanation| format!(" {explanation}")).unwrap_or_default();
    Notice::Warning(format!(
        "{} matched nothing {among}.{near_miss}",
        rule_title(file, rule.line, &rule.acceptance.reason)
    ))
}
