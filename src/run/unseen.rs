//! What a run did not see, and the rules under `acceptUnseen` in the team's file that accept it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;

use jiff::civil::Date;

use super::accept_rules;
use crate::config::accept::Acceptance;
use crate::config::{Need, UnseenRule};
use crate::model::catalog::Resource;
use crate::model::object::Identity;
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::report::unread::Unchecked;
use crate::store::cache::lock;

pub struct UnseenLog {
    /// The team's file, as the user named it.
    file: String,
    rules: Vec<UnseenRule>,
    today: Date,
    /// One for each rule.
    uses: Mutex<Vec<RuleUse>>,
    /// What no rule accepts, by what is lacking and whether it was forbidden.
    unchecked: Mutex<BTreeMap<(Need, bool), Unchecked>>,
}

/// The most that a rule has done. Later variants are more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RuleUse {
    NotAsked,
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
            rule.what == Need::Objects && rule.covers_namespace(namespace) && rule.names_resource(resource)
        })
    }

    /// Notes that an object was compared, so that a rule for its baseline was there to be used.
    pub fn note_compared(&self, id: &Identity) {
        let is_for_drift = |need| !matches!(need, Need::Objects | Need::DeployerSettings);
        self.mark(RuleUse::NotNeeded, |rule| is_for_drift(rule.what) && rule.is_about(id));
    }

    /// Notes that every kind was asked for there.
    pub fn tried_all_kinds(&self, namespace: Option<&str>) {
        self.mark(RuleUse::NotNeeded, |rule| rule.what == Need::Objects && rule.covers_namespace(namespace));
    }

    /// Notes that the verdict on an object rests on these.
    pub fn needed(&self, needs: &[Need], id: &Identity) {
        self.mark(RuleUse::NotNeeded, |rule| needs.contains(&rule.what) && rule.is_about(id));
    }

    pub fn accept_object(&self, need: Need, id: &Identity) -> Option<Acceptance> {
        self.accept(|rule| rule.what == need && rule.is_about(id))
    }

    pub fn take_unchecked(&self) -> Vec<(Need, Unchecked)> {
        let unchecked = std::mem::take(&mut *lock(&self.unchecked));
        unchecked.into_iter().map(|((need, _), objects)| (need, objects)).collect()
    }

    /// The rule that lasts longest. An expired rule is matched too, but accepts nothing.
    fn accept(&self, matches: impl Fn(&UnseenRule) -> bool) -> Option<Acceptance> {
        self.mark(RuleUse::Matched, &matches);

        let valid = self.rules.iter().filter(|rule| matches(rule) && !rule.has_expired(self.today));
        let rule = valid.min_by_key(|rule| Reverse(rule.until.unwrap_or(Date::MAX)))?;
        Some(Acceptance { reason: rule.reason.clone(), until: rule.until })
    }

    fn mark(&self, how: RuleUse, matches: impl Fn(&UnseenRule) -> bool) {
        for (index, _) in self.rules.iter().enumerate().filter(|(_, rule)| matches(rule)) {
            let most = &mut lock(&self.uses)[index];
            *most = how.max(*most);
        }
    }

    pub fn add(&self, need: Need, id: &Identity, refusal: Option<Problem>) {
        let mut unchecked = lock(&self.unchecked);
        let key = (need, refusal.is_some());
        match unchecked.get_mut(&key) {
            Some(known) => known.add(id, refusal),
            None => _ = unchecked.insert(key, Unchecked::new(id, refusal)),
        }
    }

    /// A run over a few objects says nothing of a rule that others may need.
    pub fn warnings_on_rules(&self, is_of_all_kinds: bool) -> Vec<Notice> {
        let warning = |(rule, used): (&UnseenRule, &RuleUse)| {
            if let Some(until) = rule.until.filter(|_| rule.has_expired(self.today)) {
                return Some(accept_rules::expired(&self.file, rule.line, &rule.reason, until));
            }
            let is_telling = is_of_all_kinds || rule.name.is_some();
            (*used == RuleUse::NotNeeded && is_telling).then(|| accept_rules::unneeded(&self.file, rule))
        };
        self.rules.iter().zip(lock(&self.uses).iter()).filter_map(warning).collect()
    }
}
