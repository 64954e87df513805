//! Which events, and which of their changes, the user asked for.
//!
//! What `--field` means in one object: a path or its tail, or else the name of a list item, as in `why`.
//!
//! The error for a `--field` that no object has, with the names that may have been meant.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::analysis::History;
use super::event::Event;
use super::fields::FieldHistory;
use super::records::Records;
use super::sources::managed_fields::declared_fields;
use crate::apply::typed;
use crate::audit::RequestMatch;
use crate::audit::write::LoggedWrite;
use crate::deployers::managers::{is_machine, runs_unattended};
use crate::model::globs::Globs;
use crate::model::ownership::select::{has_item_called, item_name, tails};
use crate::model::path::Path;
use crate::model::problem::{Problem, counted};
use crate::model::selector::{Candidate, Match, Selector};
use crate::report::ReportBuilder;

#[derive(Default)]
pub struct Sieve {
    pub since: Option<Timestamp>,
    pub fields: Vec<Selector>,
    pub by: Globs,
    pub only_people: bool,
}

impl Sieve {
    /// What may fit is kept: a bounded time that reaches past `since`, or a user among the candidates.
    pub fn sift<'a>(&self, history: &mut History<'a>, records: &Records<'a>, asked: &AskedFields) {
        if !self.fields.is_empty() {
            keep_fields(history, records, asked);
        }
        history.events.retain(|event| {
            let is_recent = event.moment.latest().is_none_or(|latest| Some(latest) >= self.since);
            is_recent && self.has_name(event) && (!self.only_people || can_be_a_person(event))
        });
    }

    fn has_name(&self, event: &Event) -> bool {
        let logged = event.matched.requests.iter().flat_map(|write| names_on(write));
        let mut names = logged.chain(event.sync.and_then(|sync| sync.user.as_deref())).chain(event.manager.as_deref());
        self.by.is_empty() || names.any(|name| self.by.matches_name(name))
    }
}

/// An event whose changes are not known stays if it can have set one of the fields.
fn keep_fields<'a>(history: &mut History<'a>, records: &Records<'a>, asked: &AskedFields) {
    let object = records.object;
    let fields = FieldHistory::new(records, &history.events);
    let author_of = |path: &_| fields.author_of(path, &object.owners_of(path), path.find(&object.body));

    let requests = asked.present().flat_map(|path| author_of(path).requests);
    let setters: HashSet<_> = requests.map(|request| std::ptr::from_ref(request.write)).collect();

    let mut kept = Vec::new();
    for event in &history.events {
        let Some(changes) = &event.changes else {
            let can_have_set = match event.request {
                Some(write) => setters.contains(&std::ptr::from_ref(write)),
                None => {
                    event.entry.is_some_and(|entry| declared_fields(entry).iter().any(|path| asked.selects(path, None)))
                }
            };
            kept.extend(can_have_set.then(|| Event { may_miss_field: event.fate.is_none(), ..event.clone() }));
            continue;
        };

        let selected =
            changes.iter().filter(|one| asked.selects(&one.path, one.after.as_ref().or(one.before.as_ref())));
        let selected: Vec<_> = selected.cloned().collect();
        let mut matched = event.matched.clone();

        // Of a rollout's several requests, one field may have fewer.
        if let ([only], [_, _, ..]) = (&selected[..], &matched.requests[..])
            && fields
                .last_change(&only.path, &object.owners_of(&only.path))
                .is_some_and(|past| std::ptr::eq(past.event, event))
        {
            let requests: Vec<_> = author_of(&only.path).requests.iter().map(|request| request.write).collect();
            if !requests.is_empty() {
                matched = RequestMatch { requests, ..matched };
            }
        }
        kept.extend((!selected.is_empty()).then(|| Event { changes: Some(selected), matched, ..event.clone() }));
    }
    history.events = kept;
}

fn names_on(write: &LoggedWrite) -> impl Iterator<Item = &str> {
    [write.user.as_str(), write.writer()]
        .into_iter()
        .chain(write.impersonated.as_deref())
        .chain(write.caller.as_deref())
}

fn can_be_a_person(event: &Event) -> bool {
    if let Some(sync) = event.sync {
        return sync.user.is_some();
    }
    if event.matched.requests.is_empty() {
        return !event.manager.as_deref().is_some_and(runs_unattended);
    }

    event.matched.requests.iter().any(|write| {
        let has_person =
            !is_machine(&write.user) || write.impersonated.as_deref().is_some_and(|user| !is_machine(user));
        has_person && !runs_unattended(write.writer())
    })
}

/// Below this, two names are too unlike for one to be a slip for the other.
const LEAST_RESEMBLANCE: f64 = 0.8;

pub struct AskedFields<'f> {
    selectors: &'f [Selector],
    /// One for each selector.
    meanings: Vec<SelectorMeaning>,
    root: &'f Value,
    /// Every field that the object has, or is known to have had, with its value.
    known: Vec<(Path, Option<Value>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum SelectorMeaning {
    Path,
    ItemName,
    Nothing,
}

/// A name that the user may have meant.
pub struct SimilarName<'f> {
    pub name: &'f str,
    pub path: &'f Path,
    pub resemblance: f64,
}

impl<'f> AskedFields<'f> {
    pub fn new(selectors: &'f [Selector], records: &Records<'f>, history: &History) -> Self {
        let known = if selectors.is_empty() { Vec::new() } else { known_fields(records, history) };
        let mut asked = Self { selectors, meanings: Vec::new(), root: &records.object.body, known };

        let meaning_of = |selector| {
            let mut meanings = [SelectorMeaning::Path, SelectorMeaning::ItemName].into_iter();
            let is_used = |meaning: &SelectorMeaning| {
                asked.known.iter().any(|(path, value)| asked.fits(selector, *meaning, path, value.as_ref()))
            };
            meanings.find(is_used).unwrap_or(SelectorMeaning::Nothing)
        };
        asked.meanings = selectors.iter().map(meaning_of).collect();
        asked
    }

    /// Whether the object has, or had, a field that the selector at this position means.
    pub fn is_found(&self, position: usize) -> bool {
        self.meanings[position] != SelectorMeaning::Nothing
    }

    pub fn names_like<'s>(&'s self, selector: &'s Selector) -> impl Iterator<Item = SimilarName<'s>> {
        let typed =
            selector.text().trim_end_matches(['"', ']']).rsplit(['.', '[', '=', '"']).next().unwrap_or_default();
        let typed = typed.to_lowercase();

        let names = self.known.iter().flat_map(|(path, _)| tails(path).map(move |name| (name, path)));
        let rated = names.map(move |(name, path)| SimilarName { name, path, resemblance: resemblance(&typed, name) });
        rated.filter(|similar| similar.resemblance >= LEAST_RESEMBLANCE)
    }

    pub fn selects(&self, path: &Path, value: Option<&Value>) -> bool {
        self.selectors.iter().zip(&self.meanings).any(|(selector, meaning)| self.fits(selector, *meaning, path, value))
    }

    /// The selected fields that the object has now.
    pub fn present(&self) -> impl Iterator<Item = &Path> {
        let selected = self.known.iter().filter(|(path, value)| value.is_some() && self.selects(path, value.as_ref()));
        let paths: BTreeSet<_> = selected.map(|(path, _)| path).collect();
        paths.into_iter().filter(|path| path.find(self.root).is_some())
    }

    fn fits(&self, selector: &Selector, meaning: SelectorMeaning, path: &Path, value: Option<&Value>) -> bool {
        let name = selector.text();
        match meaning {
            SelectorMeaning::Path => {
                selector.match_path(Candidate { path, atomic: value, root: self.root }) != Match::None
            }
            SelectorMeaning::ItemName => {
                path.iter().any(|element| item_name(element) == Some(name))
                    || value.is_some_and(|value| has_item_called(value, name))
            }
            SelectorMeaning::Nothing => false,
        }
    }
}

fn known_fields(records: &Records, history: &History) -> Vec<(Path, Option<Value>)> {
    let object = records.object;
    let revisions = records.release.iter().flat_map(|release| release.revisions.iter());
    let declared = revisions.rev().find_map(|revision| revision.manifest_of(&object.id));

    let states = [&object.body].into_iter().chain(declared);
    let leaves = states.flat_map(|state| typed::leaf_changes(&json!({}), state, records.ty));
    let present = leaves.map(|leaf| (leaf.path, leaf.after));

    let changes = history.events.iter().flat_map(|event| event.changes());
    let past = changes.map(|change| (change.path.clone(), change.after.clone().or_else(|| change.before.clone())));
    let owned = object.entries.iter().flat_map(|entry| entry.fields.leaves()).map(|path| (path, None));
    present.chain(past).chain(owned).collect()
}

/// A name that holds the typed one, as `CACHE_TTL` holds `TTL`, ranks above any slip of the hand.
fn resemblance(typed: &str, name: &str) -> f64 {
    let name = name.to_lowercase();
    let holds_it = typed.len() > 1 && name.contains(typed);
    strsim::jaro_winkler(typed, &name) + if holds_it { 1.0 } else { 0.0 }
}

const MOST_SUGGESTIONS: usize = 3;

pub struct FieldSearch<'s> {
    selectors: &'s [Selector],
    /// For each selector, the most similar names so far, best first. `None` once it is found.
    misses: Vec<Option<Vec<(f64, String)>>>,
    objects: usize,
    first_object: String,
}

impl<'s> FieldSearch<'s> {
    pub fn new(selectors: &'s [Selector]) -> Self {
        Self { selectors, misses: vec![Some(Vec::new()); selectors.len()], objects: 0, first_object: String::new() }
    }

    pub fn add(&mut self, asked: &AskedFields, builder: &ReportBuilder) {
        self.objects += 1;
        if self.objects == 1 {
            self.first_object = builder.id.to_string();
        }

        for (position, miss) in self.misses.iter_mut().enumerate() {
            miss.take_if(|_| asked.is_found(position));
            let Some(names) = miss else { continue };

            // A key can itself be hidden.
            let similar = asked.names_like(&self.selectors[position]);
            let shown = similar.filter(|one| builder.redactor.path(one.path) == *one.path);
            names.extend(shown.map(|one| (one.resemblance, one.name.to_string())));

            names.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
            names.dedup();
            names.truncate(MOST_SUGGESTIONS);
        }
    }

    /// Whether fields were asked for, and the objects so far have none of them.
    pub fn has_found_nothing(&self) -> bool {
        self.objects > 0 && !self.misses.is_empty() && self.misses.iter().all(Option::is_some)
    }

    pub fn problems(&self) -> Vec<Problem> {
        let missed = self.selectors.iter().zip(&self.misses).filter(|_| self.objects > 0);
        missed.filter_map(|(selector, miss)| Some(self.problem(selector.text(), miss.as_ref()?))).collect()
    }

    fn problem(&self, typed: &str, similar: &[(f64, String)]) -> Problem {
        let problem = Problem::new(match self.objects {
            1 => format!("{} has no field {typed}, now or in the history that is kept", self.first_object),
            count => {
                format!("none of {} has a field {typed}, now or in the history that is kept", counted(count, "object"))
            }
        });

        let names: Vec<_> = similar.iter().map(|(_, name)| name.as_str()).collect();
        if names.is_empty() { problem } else { problem.hint(format!("did you mean {}?", names.join(" or "))) }
    }
}
