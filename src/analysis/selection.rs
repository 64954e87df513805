//! The fields that a typed path means, for commands that must not guess too widely.

use super::ownership::Ownership;
use crate::model::object::is_tracked;
use crate::model::path::{Element, Path};
use crate::model::problem::Problem;
use crate::model::selector::{Candidate, Fit, Selector};

/// The fields at and below what `selector` names, among the object's and `others`. It is read as
/// a tail only if it is no whole path.
pub fn select(tree: &Ownership, selector: &Selector, others: &[&Path]) -> Vec<Path> {
    let (mut best, mut paths) = (Fit::Tail, Vec::new());
    let mut consider = |path: &Path, fit: Fit| {
        if fit > best {
            best = fit;
            paths.clear();
        }
        paths.extend((fit == best).then(|| path.clone()));
    };
    tree.fields(|path, node| consider(path, selector.fit(tree.candidate(path, node))));
    for path in others.iter().filter(|path| tree.node(path).is_none()) {
        // A path that goes on below an item which is gone still means that item.
        let contents = path.last().is_some_and(Element::is_item).then(|| serde_json::json!({}));
        consider(path, selector.fit(Candidate { path, atomic: contents.as_ref(), root: &tree.object.body }));
    }
    paths
}

/// Says that `selector` matches nothing, and which paths come nearest.
pub fn no_match(tree: &Ownership, selector: &Selector) -> Problem {
    let (typed, id) = (selector.text(), &tree.object.id);
    let plain: Vec<_> = typed.trim_start_matches('.').split('.').collect();
    if !is_tracked(&Path::of(&plain)) {
        return Problem::new(format!("{id}: {typed} has no owner: the server never tracks it"));
    }
    let mut ranked = Vec::new();
    let length = typed.chars().count().min(200);
    tree.root.walk(&mut Path::default(), &mut |path, _| {
        let text = path.to_string();
        let tail: String = text.chars().skip(text.chars().count().saturating_sub(length)).collect();
        let [whole, tail] = [&text, &tail].map(|text| strsim::sorensen_dice(typed, text));
        let last =
            path.last().and_then(Element::name).map_or(0.0, |name| strsim::jaro_winkler(plain[plain.len() - 1], name));
        ranked.push((whole.max(tail) + last, text));
    });
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<_> = ranked.into_iter().take(3).map(|(_, path)| path).collect();
    let problem = Problem::new(format!("{id} has no field {typed}: it is absent, and nobody owns it"));
    if nearest.is_empty() { problem } else { problem.hint(format!("the nearest paths are {}", nearest.join("  "))) }
}
