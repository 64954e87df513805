//! Compares two states of an object, and lists the changes as a person would.
//!
//! A list item that was added or removed is one change. A default, another spelling of the same value, and the
//! metadata that the server maintains are no change.

use serde_json::Value;

use crate::apply::defaults;
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::typed;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::is_declarable;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::is_collection;

/// The Deployment controller writes it on a Deployment and on each of its ReplicaSets.
pub const REVISION_ANNOTATION: &str = "deployment.kubernetes.io/revision";

pub fn changes_between(before: &Value, after: &Value, ty: Type) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut whole_item: Option<Path> = None;

    for delta in typed::compare(before, after, ty) {
        let path = &delta.change.path;
        let is_in_whole_item = whole_item.as_ref().is_some_and(|item| path.starts_with(item));
        if is_in_whole_item || !is_declarable(path) || path.is(&["metadata", "annotations", REVISION_ANNOTATION]) {
            continue;
        }

        let is_listed = if delta.is_container {
            path.last().is_some_and(Element::is_item)
        } else {
            !(delta.is_leaf() && has_no_effect(&delta.change, before, after, ty))
        };
        if is_listed {
            if delta.is_container {
                whole_item = Some(path.clone());
            }
            changes.push(delta.change);
        }
    }
    changes
}

fn has_no_effect(change: &Change, before: &Value, after: &Value, ty: Type) -> bool {
    match (&change.before, &change.after) {
        (Some(old), Some(new)) => !is_collection(old) && divergence(old, new, ty.at(&change.path)) == Divergence::Same,
        (Some(only), None) => is_implied(&change.path, only, before, ty),
        (None, Some(only)) => is_implied(&change.path, only, after, ty),
        (None, None) => true,
    }
}

/// Whether `root` would mean the same without this field.
pub fn is_implied(path: &Path, value: &Value, root: &Value, ty: Type) -> bool {
    let Some((Element::Field(name), parent)) = path.split_last() else { return false };
    let siblings = Path(parent.to_vec()).find(root).unwrap_or(&Value::Null);

    let parent = ty.at(parent);
    value.is_null() || defaults::means_unset(parent, name, value) || defaults::is_default(parent, siblings, name, value)
}

/// Whether `path` is the changed field, lies in it or holds it.
pub fn touches(change: &Change, path: &[Element]) -> bool {
    change.path.starts_with(path) || path.starts_with(&change.path)
}

/// Those of the sorted `changes` that touch `path`. A reordered list does not touch the fields inside it.
pub fn touching<'c>(changes: &'c [Change], path: &[Element]) -> Vec<&'c Change> {
    let start_of = |path: &[Element]| changes.partition_point(|change| change.path[..] < *path);
    let above = (0..path.len()).filter_map(|depth| {
        let change = changes.get(start_of(&path[..depth]))?;
        (change.path[..] == path[..depth] && change.kind != ChangeKind::Reordered).then_some(change)
    });
    above.chain(changes[start_of(path)..].iter().take_while(|change| change.path.starts_with(path))).collect()
}

/// A logged patch, or an entry with no baseline, can show a new value or a removal without the old value.
pub fn is_before_known(change: &Change) -> bool {
    change.before.is_some() || !matches!(change.kind, ChangeKind::Changed | ChangeKind::Removed)
}

/// Everything in an object that was deleted, as removals.
pub fn removal_of(content: &Value, ty: Type) -> Vec<Change> {
    changes_between(content, &serde_json::json!({}), ty)
}

#[test]
fn a_new_item_is_one_change_and_a_default_is_none() {
    use serde_json::json;

    let before = json!({"spec": {"containers": [{"name": "web"}]}});
    let containers = json!([{"name": "web"}, {"name": "proxy", "image": "proxy:1"}]);
    let after = json!({"spec": {"dnsPolicy": "ClusterFirst", "containers": containers}});

    let changes = changes_between(&before, &after, Type::built_in("v1", "Pod"));
    let listed: Vec<_> = changes.iter().map(|change| (change.path.to_string(), change.kind)).collect();
    assert_eq!(listed, [(r#".spec.containers[name="proxy"]"#.into(), ChangeKind::Added)]);
}
