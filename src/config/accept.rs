//! Matches the team's `accept` rules against the changes and hand edits of one object. It also records how each rule
//! fared, so that the run can warn about rules that do nothing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::Serialize;
use serde_json::Value;

use super::{AcceptRule, ObjectFinding};
use crate::deployers::KnownManager;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::selector::Candidate;
use crate::model::value::is_collection;

/// Why the team accepts something, and for how long.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Acceptance {
    #[serde(rename = "accepted")]
    pub reason: String,
    #[serde(rename = "acceptedUntil", skip_serializing_if = "Option::is_none")]
    /// The last day on which it holds.
    pub until: Option<Date>,
}

impl Acceptance {
    pub fn has_expired(&self, today: Date) -> bool {
        self.until.is_some_and(|until| until < today)
    }

    /// Of two that last equally long, the first.
    pub fn longest_lasting<'a>(all: impl Iterator<Item = &'a Self>) -> Option<&'a Self> {
        all.min_by_key(|acceptance| Reverse(acceptance.until.unwrap_or(Date::MAX)))
    }
}

/// How a rule fared with one object that it could be about.
pub enum RuleOutcome {
    Unmatched,
    Missed(NearMiss),
    Matched,
}

/// Why a rule does not accept a change that it seems to be meant for.
pub enum NearMiss {
    /// The rule names only something inside the change at this path.
    OnlyPart(Path),
    /// No rule accepts these other owners of the change.
    OtherOwners(Path, Owners),
    /// The rule names a manager, and the change has no recorded author.
    NoAuthor(Path),
}

/// The rules for one object, and how each has fared so far.
pub struct RuleMatcher<'a> {
    object: &'a Object,
    today: Date,
    /// The rules that match the object, each with its index in the file. An expired rule is matched too, but accepts
    /// nothing.
    rules: Vec<(usize, &'a AcceptRule)>,
    outcomes: BTreeMap<usize, RuleOutcome>,
}

impl<'a> RuleMatcher<'a> {
    pub fn new(rules: &'a [AcceptRule], today: Date, object: &'a Object) -> Self {
        let rules = rules.iter().enumerate().filter(|(_, rule)| rule.matches_object(&object.id)).collect();
        Self { object, today, rules, outcomes: BTreeMap::new() }
    }

    /// A change is accepted whole or not at all: each of its owners needs a rule that covers all of `path`.
    pub fn accept(&mut self, path: &Path, value: Option<&Value>, owners: &Owners) -> Option<Acceptance> {
        let change = Candidate { path, atomic: None, root: &self.object.body };
        let for_drift = self.rules.iter().filter(|(_, rule)| rule.finding.is_none());
        let (covering, others): (Vec<_>, Vec<_>) = for_drift.partition(|(_, rule)| rule.covers_field(change));

        let inside = Candidate { atomic: value.filter(|value| is_collection(value)), ..change };
        for (index, _) in others.into_iter().filter(|(_, rule)| names_part_of(rule, inside)) {
            self.near_miss(index, NearMiss::OnlyPart(path.clone()));
        }

        let authors: Vec<_> = match &owners[..] {
            [] => vec![None],
            owners => owners.iter().map(|owner| Some(&**owner)).collect(),
        };
        let chosen: Option<Vec<_>> = authors.iter().map(|author| self.acceptance_for(&covering, *author)).collect();

        let mut unaccepted = owners.clone();
        unaccepted.retain(|owner| self.acceptance_for(&covering, Some(owner)).is_none());
        for (index, rule) in covering {
            let allowed = authors.iter().filter(|author| rule.allows_manager(**author)).count();
            if allowed == authors.len() || (allowed > 0 && chosen.is_some()) {
                self.outcomes.insert(index, RuleOutcome::Matched);
            } else if allowed > 0 {
                self.near_miss(index, NearMiss::OtherOwners(path.clone(), unaccepted.clone()));
            } else if owners.is_empty() && rule.field.is_some() {
                self.near_miss(index, NearMiss::NoAuthor(path.clone()));
            }
        }
        chosen.map(|acceptances| combined(&acceptances))
    }

    /// A rule with no `field` is about the whole object. Each of the finding's managers needs one.
    pub fn accept_finding(&mut self, finding: ObjectFinding, managers: &Owners) -> Option<Acceptance> {
        let mut covering = self.rules.clone();
        covering.retain(|(_, rule)| rule.field.is_none() && rule.finding.is_none_or(|own| own == finding));
        covering.retain(|(_, rule)| managers.iter().any(|manager| rule.allows_manager(Some(manager))));
        self.outcomes.extend(covering.iter().map(|(index, _)| (*index, RuleOutcome::Matched)));

        let chosen: Option<Vec<_>> = managers.iter().map(|one| self.acceptance_for(&covering, Some(one))).collect();
        chosen.filter(|acceptances| !acceptances.is_empty()).map(|acceptances| combined(&acceptances))
    }

    fn acceptance_for(&self, rules: &[(usize, &'a AcceptRule)], author: Option<&Owner>) -> Option<&'a Acceptance> {
        let valid = rules.iter().map(|(_, rule)| *rule).filter(|rule| !rule.acceptance.has_expired(self.today));
        let allowing = valid.filter(|rule| rule.allows_manager(author));
        Acceptance::longest_lasting(allowing.map(|rule| &rule.acceptance))
    }

    fn near_miss(&mut self, index: usize, near_miss: NearMiss) {
        self.outcomes.entry(index).or_insert(RuleOutcome::Missed(near_miss));
    }

    /// The outcomes by the rule's index. Call it after [`Self::accept`] has seen every change.
    pub fn outcomes_of_drift(self) -> BTreeMap<usize, RuleOutcome> {
        self.outcomes(|rule, object| rule.finding.is_none() && could_have_field(rule, object))
    }

    /// Like [`Self::outcomes_of_drift`], for hand edits and the findings that were `checked`. A rule that names only
    /// programs cannot match a hand edit, and is left out.
    pub fn outcomes_of_edits(self, checked: &[ObjectFinding]) -> BTreeMap<usize, RuleOutcome> {
        self.outcomes(|rule, object| match rule.finding {
            Some(finding) => checked.contains(&finding),
            None => could_have_field(rule, object) && !names_only_programs(rule, object),
        })
    }

    fn outcomes(mut self, could_match: impl Fn(&AcceptRule, &Object) -> bool) -> BTreeMap<usize, RuleOutcome> {
        for (index, _) in self.rules.iter().filter(|(_, rule)| could_match(rule, self.object)) {
            self.outcomes.entry(*index).or_insert(RuleOutcome::Unmatched);
        }
        self.outcomes
    }
}

fn names_part_of(rule: &AcceptRule, change: Candidate) -> bool {
    rule.field.as_ref().is_some_and(|field| field.goes_into(change))
}

/// Joins the reasons of several rules. The result expires with the first of them.
fn combined(acceptances: &[&Acceptance]) -> Acceptance {
    let mut reasons = Vec::new();
    for Acceptance { reason, .. } in acceptances {
        if !reasons.contains(&reason.as_str()) {
            reasons.push(reason);
        }
    }
    Acceptance { reason: reasons.join("; "), until: acceptances.iter().filter_map(|one| one.until).min() }
}

/// A rule for `.spec.replicas` of any object is not about a ConfigMap.
fn could_have_field(rule: &AcceptRule, object: &Object) -> bool {
    let names_objects = rule.kind.is_some() || rule.name.is_some();
    let top = rule.field.as_ref().and_then(|field| field.top_level());

    // If only the metadata was fetched, managedFields still shows which other fields the object has.
    let is_owned = |top| object.entries.iter().any(|entry| !entry.fields.child(&Element::field(top)).is_empty());
    names_objects || top.is_none_or(|top| object.body.get(top).is_some() || is_owned(top))
}

fn names_only_programs(rule: &AcceptRule, object: &Object) -> bool {
    let Some(managers) = &rule.manager else { return false };
    let named = object.entries_where(|owner| managers.matches(owner));
    !named.is_empty() && named.iter().all(|entry| entry.owner.class() != Class::Manual)
}

/// The text that follows the word "accepted": the last day, if there is one, and the reason.
pub fn terms(Acceptance { reason, until }: &Acceptance) -> String {
    let until = until.map(|until| format!(" until {until}")).unwrap_or_default();
    format!("{until}: {}", reason.trim_end_matches('.'))
}
