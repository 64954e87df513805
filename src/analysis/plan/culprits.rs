//! Traces a validation error to the fields that stay although the manifest lacks them.

use super::Proposal;
use super::stays::Stay;
use crate::analysis::ownership::{Node, Ownership};
use crate::apply::foresee::{self, Fault, Rule};
use crate::apply::rejection::{Objection, Rejection};
use crate::apply::stored;
use crate::model::lookup::Lookup;
use crate::model::object::is_declarable;
use crate::model::path::{Element, Path};

pub(super) fn of(rejection: &Rejection, proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let objection = rejection.objection();
    // What may not change is refused for a change, and not for anything that stays.
    if objection == Objection::Immutable || is_invalid_by_itself(proposal) {
        return Vec::new();
    }
    let refused: Vec<_> = match rejection {
        Rejection::Server(rejection) => rejection.fields.iter().map(|field| locate(field, &after.root)).collect(),
        Rejection::Foreseen(faults) => faults.iter().flat_map(Fault::involved).collect(),
        Rejection::HasManagedFields | Rejection::LeftNull(_) | Rejection::AlreadyExists => Vec::new(),
    };

    let mut culprits: Vec<Stay> = Vec::new();
    for field in refused {
        let mut found = around(field, objection, proposal, after);
        found.retain(|stay| culprits.iter().all(|known| known.path != stay.path));
        culprits.extend(found);
    }
    culprits
}

/// A manifest may be partial, so only what it has is held against it, and nothing that it lacks.
fn is_invalid_by_itself(proposal: &Proposal) -> bool {
    let mut alone = proposal.live().with_state(proposal.request.clone(), Vec::new());
    stored::normalise(&mut alone.body, proposal.ty);

    let mut rules = foresee::in_result(None, &alone, proposal.ty).into_iter().map(|fault| fault.rule);
    rules
        .any(|rule| !matches!(rule, Rule::Required { .. } | Rule::MissingVolume { .. } | Rule::SelectorMismatch { .. }))
}

/// A field that is refused is either a leftover itself, or clashes with a leftover beside it,
/// as a probe's new handler does with its old one.
fn around(mut refused: Path, objection: Objection, proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let mut found = if refused.len() > 1 { leftovers(&refused, proposal, after) } else { Vec::new() };
    let looks_beside = found.is_empty() && refused.len() > 2 && objection == Objection::Exclusive;
    if looks_beside {
        refused.pop();
        found = leftovers(&refused, proposal, after);
    }

    // Defaults are to blame only where nothing that was written is.
    if looks_beside || found.iter().any(|stay| !stay.owners.is_empty()) {
        found.retain(|stay| !stay.owners.is_empty());
    }
    found
}

/// As much of a validation path as exists in the tree.
fn locate(field: &str, root: &Node) -> Path {
    let (mut node, mut path) = (root, Path::default());
    for step in field.split(['.', '[']).map(|step| step.trim_end_matches(']')) {
        let is_at_position = |child: &&Node| child.element.is_item() && step.parse() == Ok(child.position);
        let Some(child) = node.child(&Element::field(step)).or_else(|| node.children.iter().find(is_at_position))
        else {
            break;
        };
        path.push(child.element.clone());
        node = child;
    }
    path
}

fn leftovers(below: &Path, proposal: &Proposal, after: &Ownership) -> Vec<Stay> {
    let lookup = Lookup::default();
    let mut found = Vec::new();

    after.fields(|path, node| {
        let is_leaf_below = path.starts_with(below) && !node.is_container() && node.value.is_some();
        if is_leaf_below && is_declarable(path) && lookup.find(proposal.request, path).is_none() {
            let live = node.value.as_deref().cloned();
            found.push(Stay { path: path.clone(), live, owners: after.owners(&node.owners) });
        }
    });
    found
}
