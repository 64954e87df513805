//! Resolves `--field` in each object. As in `why`, it is a path or the tail of one, or else the name of a list item.
//!
//! A field that no object has or ever had is an error, which suggests similar names.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::event::Event;
use super::records::HistoryRecords;
use crate::apply::typed;
use crate::model::ownership::select::{has_item_called, item_name, tails};
use crate::model::path::Path;
use crate::model::problem::{Problem, counted};
use crate::model::selector::{Candidate, Match, Selector};
use crate::report::ReportBuilder;

/// Below this, two names are too different for one to be a typo of the other.
const LEAST_RESEMBLANCE: f64 = 0.8;
const MOST_SUGGESTIONS: usize = 3;

/// The fields of one object that `--field` selects.
pub struct SelectedFields<'a> {
    selectors: &'a [Selector],
    /// How each selector matches. `None` if it matches no field of this object.
    modes: Vec<Option<MatchMode>>,
    root: &'a Value,
    /// Every field that the object has, or is known to have had, with its value.
    known: Vec<(Path, Option<Value>)>,
}

#[derive(Clone, Copy)]
enum MatchMode {
    Path,
    ItemName,
}

impl<'a> SelectedFields<'a> {
    pub fn new(selectors: &'a [Selector], records: &HistoryRecords<'a>, events: &[Event]) -> Self {
        let known = if selectors.is_empty() { Vec::new() } else { known_fields(records, events) };
        let root = &records.object.body;

        let mode_of = |selector| {
            let finds_a_field =
                |mode: &MatchMode| known.iter().any(|(path, value)| mode.matches(selector, path, value.as_ref(), root));
            [MatchMode::Path, MatchMode::ItemName].into_iter().find(finds_a_field)
        };
        Self { selectors, modes: selectors.iter().map(mode_of).collect(), root, known }
    }

    pub fn selects(&self, path: &Path, value: Option<&Value>) -> bool {
        let mut selectors = self.selectors.iter().zip(&self.modes);
        selectors.any(|(selector, mode)| mode.is_some_and(|mode| mode.matches(selector, path, value, self.root)))
    }

    /// The selected fields that the object has now.
    pub fn present(&self) -> impl Iterator<Item = &Path> {
        let selected = self.known.iter().filter(|(path, value)| value.is_some() && self.selects(path, value.as_ref()));
        let paths: BTreeSet<_> = selected.map(|(path, _)| path).collect();
        paths.into_iter().filter(|path| path.find(self.root).is_some())
    }
}

impl MatchMode {
    fn matches(self, selector: &Selector, path: &Path, value: Option<&Value>, root: &Value) -> bool {
        let name = selector.text();
        match self {
            Self::Path => selector.match_path(Candidate { path, atomic: value, root }) != Match::None,
            Self::ItemName => {
                path.iter().any(|element| item_name(element) == Some(name))
                    || value.is_some_and(|value| has_item_called(value, name))
            }
        }
    }
}

fn known_fields(records: &HistoryRecords, events: &[Event]) -> Vec<(Path, Option<Value>)> {
    let object = records.object;
    let revisions = records.release.iter().flat_map(|release| release.revisions.iter());
    let last_manifest = revisions.rev().find_map(|revision| revision.manifest_of(&object.id));

    let states = [&object.body].into_iter().chain(last_manifest);
    let leaves = states.flat_map(|state| typed::leaf_changes(&json!({}), state, records.ty));
    let present = leaves.map(|leaf| (leaf.path, leaf.after));

    let changes = events.iter().flat_map(Event::changes);
    let past = changes.map(|change| (change.path.clone(), change.after.clone().or_else(|| change.before.clone())));
    let owned = object.entries.iter().flat_map(|entry| entry.fields.leaves()).map(|path| (path, None));
    present.chain(past).chain(owned).collect()
}

/// The values of `--field` that no object so far has had.
pub struct UnmatchedFields<'a> {
    selectors: &'a [Selector],
    /// For each selector, the most similar names so far, best first. `None` once it has matched.
    suggestions: Vec<Option<Vec<Suggestion>>>,
    objects: usize,
    first_object: String,
}

#[derive(Clone, PartialEq)]
struct Suggestion {
    name: String,
    resemblance: f64,
}

impl<'a> UnmatchedFields<'a> {
    pub fn new(selectors: &'a [Selector]) -> Self {
        let suggestions = vec![Some(Vec::new()); selectors.len()];
        Self { selectors, suggestions, objects: 0, first_object: String::new() }
    }

    pub fn add_object(&mut self, fields: &SelectedFields, builder: &ReportBuilder) {
        self.objects += 1;
        if self.objects == 1 {
            self.first_object = builder.id.to_string();
        }

        for (position, selector) in self.selectors.iter().enumerate() {
            if fields.modes[position].is_some() {
                self.suggestions[position] = None;
            }
            let Some(best) = &mut self.suggestions[position] else { continue };

            best.extend(similar_names(selector, fields, builder));
            best.sort_by(|a, b| b.resemblance.total_cmp(&a.resemblance).then_with(|| a.name.cmp(&b.name)));
            best.dedup();
            best.truncate(MOST_SUGGESTIONS);
        }
    }

    /// Whether fields were asked for, and the objects so far have none of them.
    pub fn are_all_unmatched(&self) -> bool {
        self.objects > 0 && !self.suggestions.is_empty() && self.suggestions.iter().all(Option::is_some)
    }

    pub fn problems(&self) -> Vec<Problem> {
        if self.objects == 0 {
            return Vec::new();
        }
        let selectors = self.selectors.iter().zip(&self.suggestions);
        selectors.filter_map(|(selector, best)| Some(self.problem(selector.text(), best.as_ref()?))).collect()
    }

    fn problem(&self, typed: &str, suggestions: &[Suggestion]) -> Problem {
        let problem = Problem::new(match self.objects {
            1 => format!("{} has no field {typed}, now or in the history that is kept", self.first_object),
            count => {
                format!("none of {} has a field {typed}, now or in the history that is kept", counted(count, "object"))
            }
        });

        let names: Vec<_> = suggestions.iter().map(|suggestion| suggestion.name.as_str()).collect();
        if names.is_empty() { problem } else { problem.hint(format!("did you mean {}?", names.join(" or "))) }
    }
}

fn similar_names(selector: &Selector, fields: &SelectedFields, builder: &ReportBuilder) -> Vec<Suggestion> {
    let last_word = selector.text().trim_end_matches(['"', ']']).rsplit(['.', '[', '=', '"']).next();
    let typed = last_word.unwrap_or_default().to_lowercase();

    let mut suggestions = Vec::new();
    for (path, _) in &fields.known {
        for name in tails(path) {
            let resemblance = resemblance(&typed, name);
            // A key can itself be secret.
            if resemblance >= LEAST_RESEMBLANCE && builder.redactor.path(path) == *path {
                suggestions.push(Suggestion { name: name.into(), resemblance });
            }
        }
    }
    suggestions
}

/// A name that contains the typed one, as `CACHE_TTL` contains `TTL`, ranks above any typo.
fn resemblance(typed: &str, name: &str) -> f64 {
    let name = name.to_lowercase();
    let contains_it = typed.len() > 1 && name.contains(typed);
    strsim::jaro_winkler(typed, &name) + if contains_it { 1.0 } else { 0.0 }
}
