//! Finds the fields that a user means by a path or a name, and suggests the nearest paths if there are none.

use serde_json::{Value, json};

use super::Ownership;
use crate::model::object::is_tracked;
use crate::model::path::{Element, Path};
use crate::model::selector::{Candidate, Match, Selector};

const MAX_SUGGESTIONS: usize = 3;
/// A suggestion scores at least this of 2, and is this close to the best.
const LEAST_SCORE: f64 = 0.95;
const MAX_LAG: f64 = 0.1;

/// The fields at and below what `selector` names. `others` are paths to consider that the object may lack, such as
/// removed fields. The selector matches the end of a path only if it matches no whole path.
pub fn select(tree: &Ownership, selector: &Selector, others: &[&Path]) -> Vec<Path> {
    let mut best = BestFits { fit: Match::Suffix, paths: Vec::new() };
    tree.fields(|path, node| best.consider(path, selector.match_path(tree.candidate(path, node))));

    for path in others.iter().filter(|path| tree.node(path).is_none()) {
        // A path that goes on below an item which is gone still means that item.
        let contents = path.last().is_some_and(Element::is_item).then(|| json!({}));
        best.consider(
            path,
            selector.match_path(Candidate { path, atomic: contents.as_ref(), root: &tree.object.body }),
        );
    }
    best.paths
}

/// The fields of the list items that are called `name`, such as a variable or a container, among the object's and
/// `others`. The items' key fields are left out, unless there is nothing else.
pub fn select_by_name(tree: &Ownership, name: &str, others: &[&Path]) -> Vec<Path> {
    let is_in_item = |path: &Path| path.iter().any(|element| item_name(element) == Some(name));

    let mut paths = Vec::new();
    tree.fields(|path, node| {
        if is_in_item(path) || tree.candidate(path, node).atomic.is_some_and(|value| has_item_called(value, name)) {
            paths.push(path.clone());
        }
    });
    paths.extend(others.iter().filter(|path| tree.node(path).is_none() && is_in_item(path)).map(|&path| path.clone()));

    let is_informative = |path: &Path| !path.is_key_field() && tree.node(path).is_none_or(|node| !node.is_implied());
    if paths.iter().any(is_informative) {
        paths.retain(is_informative);
    }
    paths
}

/// What people call a list item: its `name`, its only key, or itself.
pub fn item_name(element: &Element) -> Option<&str> {
    match element {
        Element::Key(key) => key.iter().find(|(field, _)| field == "name" || key.len() == 1)?.1.0.as_str(),
        Element::Value(member) => member.0.as_str(),
        _ => None,
    }
}

/// Whether a list anywhere in `value` has an item with this `name`.
pub fn has_item_called(value: &Value, name: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| item["name"] == name || has_item_called(item, name)),
        Value::Object(fields) => fields.values().any(|child| has_item_called(child, name)),
        _ => false,
    }
}

/// The short ways to ask for a field: its last name, and the names of the items that it is in.
pub fn tails(path: &Path) -> impl Iterator<Item = &str> {
    path.iter().filter_map(item_name).chain(path.last().and_then(Element::name))
}

/// The paths that fit a selector best so far.
struct BestFits {
    fit: Match,
    paths: Vec<Path>,
}

impl BestFits {
    fn consider(&mut self, path: &Path, fit: Match) {
        if fit > self.fit {
            self.fit = fit;
            self.paths.clear();
        }
        if fit == self.fit {
            self.paths.push(path.clone());
        }
    }
}

/// Why a typed path selects nothing.
pub enum NoMatch {
    NeverTracked,
    Absent { nearest: Vec<Path> },
}

pub fn no_match(tree: &Ownership, selector: &Selector) -> NoMatch {
    let typed = selector.text();
    let names: Vec<_> = typed.trim_start_matches('.').split('.').collect();
    if !is_tracked(&Path::of(&names)) {
        return NoMatch::NeverTracked;
    }

    let mut ranked = Vec::new();
    tree.root.walk(&mut Path::default(), &mut |path, _| ranked.push((divergence(typed, path), path.clone())));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let least = ranked.first().map_or(0.0, |(best, _)| (best - MAX_LAG).max(LEAST_SCORE));
    ranked.retain(|(score, _)| *score >= least);
    NoMatch::Absent { nearest: ranked.into_iter().take(MAX_SUGGESTIONS).map(|(_, path)| path).collect() }
}

/// Adds two scores: one for the whole path or its end, whichever is closer, and one for the last name alone.
fn divergence(typed: &str, path: &Path) -> f64 {
    let whole = path.to_string();
    let tail_length = typed.chars().count().min(200);
    let tail: String = whole.chars().skip(whole.chars().count().saturating_sub(tail_length)).collect();

    let typed_name = typed.rsplit('.').next().unwrap_or(typed);
    let name_score = path.last().and_then(Element::name).map_or(0.0, |name| strsim::jaro_winkler(typed_name, name));
    let path_score = strsim::sorensen_dice(typed, &whole).max(strsim::sorensen_dice(typed, &tail));
    path_score + name_score
}
