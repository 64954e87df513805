//! Decides whether a run of `drift`, `plan` or `scan` passes. A run that could not see something that it needed does
//! not pass, unless the team's file accepts that.

use std::collections::BTreeMap;
use std::sync::Mutex;

use jiff::civil::Date;

use super::context::ObjectContext;
use super::{Run, accept_rules};
use crate::config::accept::Acceptance;
use crate::config::{RequiredData, UnseenRule};
use crate::model::catalog::Resource;
use crate::model::object::Identity;
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::report::unread::{self, Unchecked};
use crate::store::ReadError;
use crate::store::cache::lock;

/// What a command found, apart from its errors. It decides the exit code.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Clean,
    /// Drift, a conflict or a finding.
    Found,
    /// Nothing was found, but something was not checked.
    Incomplete,
}

impl ObjectContext<'_> {
    /// Declares what the verdict on this object depends on. Call it once, after the last read and before taking the
    /// notes.
    ///
    /// A forbidden read of one of `needs` becomes an error. One of `lacking`, which does not exist to be read, becomes
    /// exit code 3. The team's file can accept either, but not a read that failed.
    pub fn require(&self, needs: &[RequiredData], lacking: &[RequiredData]) -> Completeness {
        let (log, id) = (&self.run.unseen, &self.object.id);
        let mut needs = [needs, lacking].concat();
        needs.sort();
        needs.dedup();
        log.note_needed(&needs, id);

        let mut verification = Completeness::Complete;
        for need in needs {
            let denial = match self.mark_required(need) {
                Some((read, ReadError::Forbidden(cause))) => Some(unread::problem(&read, &cause)),
                Some(_) => {
                    verification = Completeness::Incomplete;
                    continue;
                }
                None if lacking.contains(&need) => None,
                None => continue,
            };

            match log.accept_object(need, id) {
                Some(acceptance) => {
                    self.note_acceptance(need, acceptance);
                    verification = verification.max(Completeness::Accepted);
                }
                None => {
                    log.add(need, id, denial);
                    verification = Completeness::Incomplete;
                }
            }
        }
        verification
    }
}

impl Run {
    /// Ends a run that called [`ObjectContext::require`]. It reports once what was not seen, and if there is any, turns
    /// a clean verdict into an incomplete one.
    pub fn final_verdict(&self, verdict: Verdict) -> Verdict {
        let unchecked = self.unseen.take_unchecked();
        for (need, objects) in &unchecked {
            match objects.problem(*need) {
                Some(problem) => self.problem(problem),
                None if verdict == Verdict::Clean => self.reporter.final_notice(objects.warning(*need)),
                None => {}
            }
        }

        let absent_types = self.store.absent_types();
        if verdict == Verdict::Clean {
            absent_types.iter().for_each(|term| self.reporter.final_notice(unread::absent_type(term)));
        }
        let warnings = self.unseen.rule_warnings(self.selection.all_kinds);
        warnings.into_iter().for_each(|warning| self.reporter.final_notice(warning));

        let saw_all = unchecked.is_empty() && absent_types.is_empty();
        if verdict == Verdict::Clean && !saw_all { Verdict::Incomplete } else { verdict }
    }
}

/// How much was seen of what the verdict on one object needs. Later variants are worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Completeness {
    Complete,
    /// The team's file accepts all that was not seen.
    Accepted,
    Incomplete,
}

/// What a run could not see, and the rules under `acceptUnseen` that may accept it.
pub struct UnseenLog {
    /// The team's file, as the user named it.
    file: String,
    rules: Vec<UnseenRule>,
    today: Date,
    /// One for each rule.
    uses: Mutex<Vec<RuleUse>>,
    /// What no rule accepts, by what is lacking and whether it was forbidden.
    unchecked: Mutex<BTreeMap<(RequiredData, bool), Unchecked>>,
}

/// How far a rule was used. Later variants are further.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RuleUse {
    /// The run never needed what the rule is about.
    NotAsked,
    /// The run needed it, and saw it.
    NotNeeded,
    Matched,
}

impl UnseenLog {
    pub fn new(file: String, rules: Vec<UnseenRule>, today: Date) -> Self {
        Self { file, uses: vec![RuleUse::NotAsked; rules.len()].into(), rules, today, unchecked: Mutex::default() }
    }

    /// `namespace` is where the kind could not be listed, with `None` for the whole cluster.
    pub fn accept_kind(&self, resource: &Resource, namespace: Option<&str>) -> Option<Acceptance> {
        self.accept(|rule| {
            rule.what == RequiredData::Objects && rule.covers_namespace(namespace) && rule.names_resource(resource)
        })
    }

    /// Records that an object was compared, so that a rule about its baseline could have been used.
    pub fn note_compared(&self, id: &Identity) {
        let is_for_drift = |need| !matches!(need, RequiredData::Objects | RequiredData::DeployerSettings);
        self.mark(RuleUse::NotNeeded, |rule| is_for_drift(rule.what) && rule.matches_object(id));
    }

    /// Records that every kind was listed in the namespace, or with `None` in the cluster.
    pub fn note_all_kinds(&self, namespace: Option<&str>) {
        self.mark(RuleUse::NotNeeded, |rule| rule.what == RequiredData::Objects && rule.covers_namespace(namespace));
    }

    /// Records that the verdict on an object depends on `needs`.
    fn note_needed(&self, needs: &[RequiredData], id: &Identity) {
        self.mark(RuleUse::NotNeeded, |rule| needs.contains(&rule.what) && rule.matches_object(id));
    }

    fn accept_object(&self, need: RequiredData, id: &Identity) -> Option<Acceptance> {
        self.accept(|rule| rule.what == need && rule.matches_object(id))
    }

    fn take_unchecked(&self) -> Vec<(RequiredData, Unchecked)> {
        let unchecked = std::mem::take(&mut *lock(&self.unchecked));
        unchecked.into_iter().map(|((need, _), objects)| (need, objects)).collect()
    }

    /// The acceptance of the matching rule that lasts longest. An expired rule counts as matched, but accepts nothing.
    fn accept(&self, matches: impl Fn(&UnseenRule) -> bool) -> Option<Acceptance> {
        self.mark(RuleUse::Matched, &matches);

        let valid = self.rules.iter().filter(|rule| matches(rule) && !rule.acceptance.has_expired(self.today));
        Acceptance::longest_lasting(valid.map(|rule| &rule.acceptance)).cloned()
    }

    fn mark(&self, rule_use: RuleUse, matches: impl Fn(&UnseenRule) -> bool) {
        for (index, _) in self.rules.iter().enumerate().filter(|(_, rule)| matches(rule)) {
            let best = &mut lock(&self.uses)[index];
            *best = rule_use.max(*best);
        }
    }

    fn add(&self, need: RequiredData, id: &Identity, denial: Option<Problem>) {
        let mut unchecked = lock(&self.unchecked);
        let key = (need, denial.is_some());
        match unchecked.get_mut(&key) {
            Some(known) => known.add(id, denial),
            None => _ = unchecked.insert(key, Unchecked::new(id, denial)),
        }
    }

    /// Warns about expired and unneeded rules. A run over a few objects does not call a rule unneeded that others may
    /// need.
    fn rule_warnings(&self, is_all_kinds: bool) -> Vec<Notice> {
        let warning = |(rule, used): (&UnseenRule, &RuleUse)| {
            if let Some(warning) = accept_rules::expired_warning(&self.file, rule.line, &rule.acceptance, self.today) {
                return Some(warning);
            }
            let should_warn = is_all_kinds || rule.name.is_some();
            (*used == RuleUse::NotNeeded && should_warn).then(|| accept_rules::unneeded_warning(&self.file, rule))
        };
        self.rules.iter().zip(lock(&self.uses).iter()).filter_map(warning).collect()
    }
}
