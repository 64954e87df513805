//! Finds the lists whose order matters and differs from the declared order.
//!
//! There are two: init containers run in turn, and an environment variable can refer only to those before it.

use std::collections::HashMap;

use serde_json::Value;

use super::changes::DriftChange;
use crate::model::change::{Change, ChangeKind};
use crate::model::lookup::PathIndex;
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::workload::CONTAINER_LISTS;

/// Where the built-in kinds keep a pod's spec.
const POD_SPECS: [&[&str]; 4] = [
    &["spec"],
    &["template", "spec"],
    &["spec", "template", "spec"],
    &["spec", "jobTemplate", "spec", "template", "spec"],
];

pub(super) fn pod_spec_path(kind: Type) -> Option<Path> {
    let type_at = |names: &[&str]| names.iter().copied().fold(kind, Type::field);
    POD_SPECS.into_iter().find(|names| type_at(names).name() == Some("PodSpec")).map(Path::of)
}

/// The values of each change are the names that both lists have, in the order of each.
pub(super) fn find(tree: &Ownership, manifest: &Value) -> Vec<DriftChange> {
    let lookup = PathIndex::default();
    let mut changes = Vec::new();

    for path in ordered_lists(tree, manifest) {
        let (Some(declared), Some(live)) = (lookup.find(manifest, &path), tree.value(&path)) else { continue };
        if names(declared).eq(names(live)) {
            continue;
        }
        let (declared_names, live_names) = (shared_names(declared, live), shared_names(live, declared));

        let is_env = path.last().and_then(Element::name) == Some("env");
        if declared_names != live_names && (!is_env || changes_an_expansion(declared, live)) {
            let (before, after) = (Some(declared_names.into()), Some(live_names.into()));
            changes.push(DriftChange::with_unknown_author(Change { path, kind: ChangeKind::Reordered, before, after }));
        }
    }
    changes
}

/// The paths of `initContainers`, and of the `env` of each declared container.
fn ordered_lists(tree: &Ownership, manifest: &Value) -> Vec<Path> {
    let mut lists = Vec::new();
    if let Some(pod_spec) = pod_spec_path(tree.ty) {
        lists.push(join(&pod_spec, [Element::field("initContainers")]));

        for field in CONTAINER_LISTS {
            let containers = join(&pod_spec, [Element::field(field)]);
            for name in containers.find(manifest).into_iter().flat_map(names) {
                lists.push(join(&containers, [Element::key([("name".into(), name.into())]), Element::field("env")]));
            }
        }
    }
    lists
}

pub(super) fn join(path: &Path, elements: impl IntoIterator<Item = Element>) -> Path {
    Path(path.iter().cloned().chain(elements).collect())
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(|item| item["name"].as_str())
}

/// A name that occurs twice has its last position.
fn positions(list: &Value) -> HashMap<&str, usize> {
    names(list).zip(0..).collect()
}

/// The names in `list` that `other` has too, each at its last position.
fn shared_names<'v>(list: &'v Value, other: &Value) -> Vec<&'v str> {
    let (own, others) = (positions(list), positions(other));
    let shared = names(list).zip(0..).filter(|(name, position)| own[name] == *position && others.contains_key(name));
    shared.map(|(name, _)| name).collect()
}

/// Whether a `$(NAME)` in a declared variable is expanded in one order and not in the other.
fn changes_an_expansion(declared: &Value, live: &Value) -> bool {
    let orders = [positions(declared), positions(live)];
    let expands_differently = |variable: &str, reference: &str| {
        let is_expanded = orders.each_ref().map(|order| Some(order.get(reference)? < order.get(variable)?));
        matches!(is_expanded, [Some(before), Some(after)] if before != after)
    };

    declared.as_array().into_iter().flatten().any(|variable| {
        let [name, value] = ["name", "value"].map(|key| variable[key].as_str().unwrap_or_default());
        references(value).any(|reference| expands_differently(name, reference))
    })
}

/// The name in each `$(NAME)`.
fn references(value: &str) -> impl Iterator<Item = &str> {
    value.split("$(").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn env(names: &[&str]) -> Value {
        let value_of = |name| if name == "URL" { "http://$(HOST)/" } else { "plain" };
        names.iter().map(|name| json!({"name": name, "value": value_of(*name)})).collect()
    }

    #[test]
    fn the_order_of_variables_matters_only_where_a_reference_crosses_its_target() {
        let declared = env(&["HOST", "URL", "MODE"]);
        assert!(changes_an_expansion(&declared, &env(&["URL", "HOST", "MODE"])));
        assert!(!changes_an_expansion(&declared, &env(&["MODE", "HOST", "URL"])));
        assert!(!changes_an_expansion(&declared, &env(&["MODE", "URL"])));
    }

    #[test]
    fn a_repeated_name_counts_at_its_last_position() {
        assert_eq!(shared_names(&env(&["A", "B", "EXTRA", "A"]), &env(&["A", "B"])), ["B", "A"]);
    }
}
