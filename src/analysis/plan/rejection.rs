//! Traces a validation error to the fields that stay although the manifest lacks them.

use super::{Apply, Stay};
use crate::analysis::ownership::{Node, Ownership};
use crate::model::lookup::Lookup;
use crate::model::object::is_declarable;
use crate::model::path::{Element, Path};

pub struct Rejection {
    pub message: String,
    /// As validation writes them: `spec.containers[0].livenessProbe.tcpSocket`.
    pub fields: Vec<String>,
}

impl Rejection {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), fields: Vec::new() }
    }

    /// A field that is refused is either a leftover itself, or clashes with a leftover beside it,
    /// as a probe's new handler does with its old one.
    pub(super) fn culprits(&self, apply: &Apply, after: &Ownership) -> Vec<Stay> {
        let mut culprits: Vec<Stay> = Vec::new();
        // What may not change is refused for a change, and not for anything that stays.
        if ["immutable", "updates", "may not change"].iter().any(|word| self.message.contains(word)) {
            return culprits;
        }
        for mut path in self.fields.iter().map(|field| locate(field, &after.root)) {
            let mut found = if path.len() > 1 { leftovers(apply, after, &path) } else { Vec::new() };
            if found.is_empty() && path.len() > 2 && self.message.contains("may not") {
                path.pop();
                found = leftovers(apply, after, &path);
                found.retain(|stay| !stay.owners.is_empty());
            }
            if found.iter().any(|stay| !stay.owners.is_empty()) {
                found.retain(|stay| !stay.owners.is_empty());
            }
            found.retain(|stay| culprits.iter().all(|known| known.path != stay.path));
            culprits.extend(found);
        }
        culprits
    }
}

/// As much of a validation path as exists in the tree.
fn locate(field: &str, root: &Node) -> Path {
    let (mut node, mut path) = (root, Path::default());
    for step in field.split(['.', '[']).map(|step| step.trim_end_matches(']')) {
        let by_position =
            || node.children.iter().find(|child| child.element.is_item() && step.parse() == Ok(child.position));
        let Some(child) = node.child(&Element::field(step)).or_else(by_position) else { break };
        path.push(child.element.clone());
        node = child;
    }
    path
}

fn leftovers(apply: &Apply, after: &Ownership, below: &Path) -> Vec<Stay> {
    let (mut found, lookup) = (Vec::new(), Lookup::default());
    after.fields(|path, node| {
        if path.starts_with(below)
            && !node.is_container()
            && is_declarable(path)
            && lookup.find(apply.manifest, path).is_none()
        {
            found.extend(node.value.as_deref().map(|value| Stay {
                path: path.clone(),
                live: Some(value.clone()),
                owners: after.owners(&node.owners),
            }));
        }
    });
    found
}
