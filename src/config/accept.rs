//! Which of an object's changes and hand edits a team's rules accept.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::Serialize;
use serde_json::Value;

use super::AcceptRule;
use crate::deployers::KnownManager;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::selector::Candidate;
use crate::model::value::is_collection;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Acceptance {
    #[serde(rename = "accepted")]
    pub reason: String,
    #[serde(rename = "acceptedUntil", skip_serializing_if = "Option::is_none")]
    pub until: Option<Date>,
}

/// How a rule fared with one object that it could be about.
pub enum RuleOutcome {
    Unmatched,
    Missed(NearMiss),
    Matched,
}

/// Why a rule does not accept a change that it seems to be meant for.
pub enum NearMiss {
    /// It names something inside the change at this path.
    OnlyPart(Path),
    /// Nothing accepts these other owners of the change.
    OtherOwners(Path, Owners),
    NoAuthor(Path),
}

pub struct RuleMatcher<'a> {
    object: &'a Object,
    today: Date,
    /// Those about the object, each with its place among all. An expired rule is matched too, but accepts nothing.
    rules: Vec<(usize, &'a AcceptRule)>,
    outcomes: BTreeMap<usize, RuleOutcome>,
}

impl<'a> RuleMatcher<'a> {
    pub fn new(rules: &'a [AcceptRule], today: Date, object: &'a Object) -> Self {
        let rules = rules.iter().enumerate().filter(|(_, rule)| rule.is_about(&object.id)).collect();
        Self { object, today, rules, outcomes: BTreeMap::new() }
    }

    /// A change is accepted whole or not at all: each of its owners needs a rule that covers all of `path`.
    pub fn accept(&mut self, path: &Path, value: Option<&Value>, owners: &Owners) -> Option<Acceptance> {
        let whole = Candidate { path, atomic: None, root: &self.object.body };
        let (covering, others): (Vec<_>, Vec<_>) = self.rules.iter().partition(|(_, rule)| rule.reaches(whole));

        let inside = Candidate { atomic: value.filter(|value| is_collection(value)), ..whole };
        for (index, _) in others.into_iter().filter(|(_, rule)| goes_into(rule, inside)) {
            self.miss(index, NearMiss::OnlyPart(path.clone()));
        }

        let authors: Vec<_> = match &owners[..] {
            [] => vec![None],
            owners => owners.iter().map(|owner| Some(&**owner)).collect(),
        };
        let chosen: Option<Vec<_>> = authors.iter().map(|author| self.longest_lasting(&covering, *author)).collect();

        let mut unaccepted = owners.clone();
        unaccepted.retain(|owner| self.longest_lasting(&covering, Some(owner)).is_none());
        for (index, rule) in covering {
            let allowed = authors.iter().filter(|author| rule.allows(**author)).count();
            if allowed == authors.len() || (allowed > 0 && chosen.is_some()) {
                self.outcomes.insert(index, RuleOutcome::Matched);
            } else if allowed > 0 {
                self.miss(index, NearMiss::OtherOwners(path.clone(), unaccepted.clone()));
            } else if owners.is_empty() && rule.field.is_some() {
                self.miss(index, NearMiss::NoAuthor(path.clone()));
            }
        }
        chosen.map(|rules| joined(&rules))
    }

    /// Of two that last as long, the first.
    fn longest_lasting(&self, rules: &[(usize, &'a AcceptRule)], author: Option<&Owner>) -> Option<&'a AcceptRule> {
        let valid = rules.iter().map(|(_, rule)| *rule).filter(|rule| !rule.has_expired(self.today));
        valid.filter(|rule| rule.allows(author)).min_by_key(|rule| Reverse(rule.until.unwrap_or(Date::MAX)))
    }

    fn miss(&mut self, index: usize, miss: NearMiss) {
        self.outcomes.entry(index).or_insert(RuleOutcome::Missed(miss));
    }

    /// By the rules' places, once every change has been offered.
    pub fn outcomes_of_drift(self) -> BTreeMap<usize, RuleOutcome> {
        self.outcomes(could_have_field)
    }

    /// The same for hand edits, which a rule for some program's changes cannot be about.
    pub fn outcomes_of_edits(self) -> BTreeMap<usize, RuleOutcome> {
        self.outcomes(|rule, object| could_have_field(rule, object) && !names_only_programs(rule, object))
    }

    fn outcomes(mut self, could_match: fn(&AcceptRule, &Object) -> bool) -> BTreeMap<usize, RuleOutcome> {
        for (index, _) in self.rules.iter().filter(|(_, rule)| could_match(rule, self.object)) {
            self.outcomes.entry(*index).or_insert(RuleOutcome::Unmatched);
        }
        self.outcomes
    }
}

fn goes_into(rule: &AcceptRule, change: Candidate) -> bool {
    rule.field.as_ref().is_some_and(|field| field.goes_into(change))
}

/// It lasts as long as all of its rules do.
fn joined(rules: &[&AcceptRule]) -> Acceptance {
    let mut reasons = Vec::new();
    for rule in rules {
        if !reasons.contains(&rule.reason.as_str()) {
            reasons.push(&rule.reason);
        }
    }
    Acceptance { reason: reasons.join("; "), until: rules.iter().filter_map(|rule| rule.until).min() }
}

/// A rule for `.spec.replicas` of any object is not about a ConfigMap.
fn could_have_field(rule: &AcceptRule, object: &Object) -> bool {
    let names_objects = rule.kind.is_some() || rule.name.is_some();
    let top = rule.field.as_ref().and_then(|field| field.top_level());

    // With only its metadata at hand, the entries still show what else an object has.
    let is_owned = |top| object.entries.iter().any(|entry| !entry.fields.child(&Element::field(top)).is_empty());
    names_objects || top.is_none_or(|top| object.body.get(top).is_some() || is_owned(top))
}

fn names_only_programs(rule: &AcceptRule, object: &Object) -> bool {
    let Some(managers) = &rule.manager else { return false };
    let named = object.entries_where(|owner| managers.matches(owner));
    !named.is_empty() && named.iter().all(|entry| entry.owner.class() != Class::Manual)
}

/// What follows the word "accepted".
pub fn terms(Acceptance { reason, until }: &Acceptance) -> String {
    let until = until.map(|until| format!(" until {until}")).unwrap_or_default();
    format!("{until}: {}", reason.trim_end_matches('.'))
}
