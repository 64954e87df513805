//! What `--field` means in one object: a path or its tail, or else the name of a list item, as in `why`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Annals, History};
use crate::analysis::selection::{has_item_called, item_name, tails};
use crate::apply::typed::{self, Level};
use crate::model::path::Path;
use crate::model::selector::{Candidate, Fit, Selector};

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
    pub fn new(selectors: &'f [Selector], annals: &Annals<'f>, history: &History) -> Self {
        let known = if selectors.is_empty() { Vec::new() } else { known_fields(annals, history) };
        let mut asked = Self { selectors, meanings: Vec::new(), root: &annals.object.body, known };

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

    pub(super) fn selects(&self, path: &Path, value: Option<&Value>) -> bool {
        self.selectors.iter().zip(&self.meanings).any(|(selector, meaning)| self.fits(selector, *meaning, path, value))
    }

    /// The selected fields that the object has now.
    pub(super) fn present(&self) -> impl Iterator<Item = &Path> {
        let selected = self.known.iter().filter(|(path, value)| value.is_some() && self.selects(path, value.as_ref()));
        let paths: BTreeSet<_> = selected.map(|(path, _)| path).collect();
        paths.into_iter().filter(|path| path.find(self.root).is_some())
    }

    fn fits(&self, selector: &Selector, meaning: SelectorMeaning, path: &Path, value: Option<&Value>) -> bool {
        let name = selector.text();
        match meaning {
            SelectorMeaning::Path => selector.fit(Candidate { path, atomic: value, root: self.root }) != Fit::None,
            SelectorMeaning::ItemName => {
                path.iter().any(|element| item_name(element) == Some(name))
                    || value.is_some_and(|value| has_item_called(value, name))
            }
            SelectorMeaning::Nothing => false,
        }
    }
}

fn known_fields(annals: &Annals, history: &History) -> Vec<(Path, Option<Value>)> {
    let object = annals.object;
    let revisions = annals.release.iter().flat_map(|release| release.revisions);
    let declared = revisions.rev().find_map(|revision| revision.manifest_of(&object.id));

    let states = [object].into_iter().chain(declared);
    let deltas = states.flat_map(|state| typed::compare(&json!({}), &state.body, annals.ty));
    let present = deltas.filter(|delta| matches!(delta.level, Level::Leaf)).map(|delta| (delta.path, delta.after));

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
