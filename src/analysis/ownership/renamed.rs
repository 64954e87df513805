//! An entry whose version has fields that this one lacks may own what looks unowned here, under another name.

use serde_json::Value;

use super::Node;
use crate::analysis::subject::Version;
use crate::model::lookup::Lookup;
use crate::model::object::Object;

/// Marks the unowned leaves beside a renamed field as uncertain.
pub fn doubt(root: &mut Node, object: &Object, version: &Version) {
    let is_theirs = |&index: &u32| object.entries[index as usize].owner.api_version == version.api_version;
    let is_renamed = |node: &Node| {
        let is_foreign = node.api_version.is_some() || (node.value.is_none() && node.uncertain);
        is_foreign && node.owners.iter().any(is_theirs)
    };
    let has_renamed: Vec<bool> = root.children.iter().map(|section| section.any(&is_renamed)).collect();

    let there = version.object.as_ref().map(|object| &object.body);
    // An older version keeps a newer one's fields in annotations.
    let has_stand_ins = there.is_some() && has_renamed.contains(&true);
    for (section, has_renamed) in root.children.iter_mut().zip(has_renamed) {
        if has_renamed || (has_stand_ins && section.element.name() == Some("metadata")) {
            doubt_leaves(section, there.and_then(|there| section.element.find(there)), &Lookup::default());
        }
    }
}

/// A leaf that is equal in both versions is the same field, so it stays certain.
fn doubt_leaves<'v>(node: &mut Node, there: Option<&'v Value>, lookup: &Lookup<'v>) {
    if node.children.is_empty() && node.owners.is_empty() {
        node.uncertain |= there.is_none() || there != node.value.as_deref();
    }
    for child in &mut node.children {
        doubt_leaves(child, there.and_then(|there| lookup.step(there, &child.element)), lookup);
    }
}
