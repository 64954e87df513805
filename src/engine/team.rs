//! A team's rules of acceptance, and how each has fared in this run.

use std::collections::BTreeMap;
use std::sync::Mutex;

use jiff::civil::Date;

use super::memo::lock;
use crate::analysis::acceptance::{Acceptor, RuleOutcome};
use crate::analysis::drift::Drift;
use crate::analysis::findings::{self, Finding};
use crate::model::config::AcceptRule;
use crate::model::object::Object;
use crate::report::acceptance::{self, Offered};
use crate::report::{Notice, Wording};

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
    Glance,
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

    pub fn mark_drift<'w>(&self, drift: &mut Drift, object: &Object, wording: impl Fn() -> Wording<'w>) {
        if self.rules.is_empty() || drift.baseline.is_none() {
            return;
        }
        let mut acceptor = Acceptor::new(&self.rules, self.today, object);
        drift.accept(&mut acceptor);
        self.record(acceptor.outcomes_of_drift(), wording);
    }

    pub fn mark_findings<'w>(
        &self,
        findings: Vec<Finding>,
        object: &Object,
        wording: impl Fn() -> Wording<'w>,
    ) -> Vec<Finding> {
        if self.rules.is_empty() {
            return findings;
        }
        let mut acceptor = Acceptor::new(&self.rules, self.today, object);
        let findings = findings.into_iter().flat_map(|finding| findings::split(finding, &mut acceptor)).collect();
        self.record(acceptor.outcomes_of_edits(), wording);
        findings
    }

    fn record<'w>(&self, outcomes: BTreeMap<usize, RuleOutcome>, wording: impl Fn() -> Wording<'w>) {
        for (index, outcome) in outcomes {
            let record = match outcome {
                RuleOutcome::Unmatched => RuleRecord::Unmatched,
                RuleOutcome::Missed(miss) => RuleRecord::Missed(wording().near_miss(&miss)),
                RuleOutcome::Matched => RuleRecord::Matched,
            };
            let best = &mut lock(&self.records)[index];
            if record > *best {
                *best = record;
            }
        }
    }

    /// At most one for each rule.
    pub fn notices(&self, offered: Offered, coverage: Coverage) -> Vec<Notice> {
        let records = lock(&self.records);
        let rules = self.rules.iter().zip(records.iter());
        rules.filter_map(|(rule, record)| self.notice(rule, record, offered, coverage)).collect()
    }

    fn notice(&self, rule: &AcceptRule, record: &RuleRecord, offered: Offered, coverage: Coverage) -> Option<Notice> {
        let is_glance = matches!(coverage, Coverage::Glance);
        if let Some(until) = rule.until.filter(|_| rule.has_expired(self.today)) {
            let is_relevant = !is_glance || *record != RuleRecord::NoObject;
            return is_relevant.then(|| acceptance::expired(&self.file, rule.line, &rule.reason, until));
        }

        let (is_telling, near_miss) = match record {
            RuleRecord::Matched => (false, None),
            RuleRecord::Missed(words) => (true, Some(words.as_str())),
            RuleRecord::Unmatched => (!is_glance, None),
            RuleRecord::NoObject => (coverage.has_all_objects_of(rule), None),
        };
        is_telling.then(|| acceptance::unmatched(&self.file, rule, offered, near_miss))
    }
}

impl Coverage<'_> {
    fn has_all_objects_of(self, rule: &AcceptRule) -> bool {
        match self {
            Self::Glance | Self::Objects => false,
            Self::Namespace(name) => rule.namespace.as_ref().is_some_and(|glob| glob.patterns() == [name]),
            Self::Cluster => true,
        }
    }
}
