//! The lists whose order has a meaning, and that are out of their declared order.

use std::collections::HashMap;

use serde_json::Value;

use super::deviation::{Cause, Deviation};
use crate::analysis::change::Verb;
use crate::analysis::ownership::Ownership;
use crate::model::lookup::Lookup;
use crate::model::path::{Element, Path};

/// Where the built-in kinds keep a pod's spec.
pub const POD_SPECS: [&[&str]; 4] = [
    &["spec"],
    &["template", "spec"],
    &["spec", "template", "spec"],
    &["spec", "jobTemplate", "spec", "template", "spec"],
];

pub fn reorderings(tree: &Ownership, declared: &Value) -> Vec<Deviation> {
    let lookup = Lookup::default();
    let mut changes = Vec::new();

    for path in ordered_lists(tree, declared) {
        let (Some(wanted), Some(live)) = (lookup.find(declared, &path), tree.value(&path)) else { continue };
        let (wanted_names, live_names) = (shared_names(wanted, live), shared_names(live, wanted));

        let is_env = path.last().and_then(Element::name) == Some("env");
        if wanted_names != live_names && (!is_env || changes_an_expansion(wanted, live)) {
            let (declared, live) = (Some(wanted_names.into()), Some(live_names.into()));
            let cause = Some(Cause::AuthorNotRecorded);
            changes.push(Deviation { declared, live, cause, ..Deviation::at(path, Verb::Reordered) });
        }
    }
    changes
}

/// Init containers run in turn, and a variable can refer only to those before it.
fn ordered_lists(tree: &Ownership, declared: &Value) -> Vec<Path> {
    let mut lists = Vec::new();
    for pod in POD_SPECS.map(Path::of).into_iter().filter(|path| tree.ty.at(path).name() == Some("PodSpec")) {
        lists.push(below(&pod, [Element::field("initContainers")]));

        for containers in ["containers", "initContainers"].map(|name| below(&pod, [Element::field(name)])) {
            for name in containers.find(declared).into_iter().flat_map(names) {
                lists.push(below(&containers, [Element::key([("name".into(), name.into())]), Element::field("env")]));
            }
        }
    }
    lists
}

pub fn below(path: &Path, steps: impl IntoIterator<Item = Element>) -> Path {
    Path(path.iter().cloned().chain(steps).collect())
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(|item| item["name"].as_str())
}

fn positions(list: &Value) -> HashMap<&str, usize> {
    names(list).zip(0..).collect()
}

/// A name that stands twice counts where it stands last.
fn shared_names<'v>(list: &'v Value, other: &Value) -> Vec<&'v str> {
    let (own, others) = (positions(list), positions(other));
    let shared = names(list).zip(0..).filter(|(name, position)| own[name] == *position && others.contains_key(name));
    shared.map(|(name, _)| name).collect()
}

fn changes_an_expansion(declared: &Value, live: &Value) -> bool {
    let (before, after) = (positions(declared), positions(live));
    let is_flipped = |user: &str, used: &str| {
        let is_expanded = |order: &HashMap<&str, usize>| Some(order.get(used)? < order.get(user)?);
        is_expanded(&before).zip(is_expanded(&after)).is_some_and(|(before, after)| before != after)
    };

    declared.as_array().into_iter().flatten().any(|variable| {
        let (user, text) = (variable["name"].as_str(), variable["value"].as_str());
        let mut used = text.unwrap_or_default().split("$(").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        used.any(|used| is_flipped(user.unwrap_or_default(), used))
    })
}
