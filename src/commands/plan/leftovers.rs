//! The fields that are still there after an update, although the manifest lacks them. Some of them make the result
//! invalid, as a probe's old handler does beside its new one. Those are found by following the validation error.

use serde_json::Value;

use super::changes::{ChangeMechanism, PlannedChange, PlannedUpdate};
use crate::apply::defaults::{self, alias_of, is_default, string_data};
use crate::apply::rejection::{Rejection, RejectionCause};
use crate::apply::typed;
use crate::apply::validation::{self, Rule, ValidationError};
use crate::commands::drift::{self, OwnerRole};
use crate::deployers::KnownManager;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Class, Owner, Owners, fields_of};
use crate::model::field_set::FieldSet;
use crate::model::lookup::PathIndex;
use crate::model::object::is_declarable;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::{Element, Path};
use crate::model::value::is_zero;

/// First the fields that others have added, and then the deployer's own. `after` is the result of the update.
pub(super) fn stays_of(update: &PlannedUpdate, after: &Ownership) -> Vec<PlannedChange> {
    let mut stays = Vec::new();
    for found in drift::undeclared_fields(after, update.request, |owner| role_of(owner, update)) {
        let (live, owners) = (found.live().cloned(), found.owners(after));
        stays.push(leftover(found.path, live, owners, ChangeMechanism::Stays));
    }
    let listed = FieldSet::from_paths(stays.iter().map(PlannedChange::path));
    let is_listed = |path: &Path| (1..=path.len()).any(|length| listed.contains(&path[..length]));

    let own = own_leftovers(update, after);
    stays.extend(own.into_iter().filter(|stay| !is_listed(stay.path())));
    stays
}

fn role_of(owner: &Owner, update: &PlannedUpdate) -> OwnerRole {
    let is_routine = owner.writes("status") || (owner.class() == Class::Controller && !owner.writes("scale"));
    if update.is_own(owner) && (owner.applies() || !update.is_server_side()) {
        OwnerRole::Applier
    } else if is_routine {
        OwnerRole::Ignored
    } else {
        OwnerRole::Editor
    }
}

/// The fields that an earlier manifest set, and that survive being dropped. Either the server puts them back, as it
/// does a `serviceAccountName` or a `nodePort`, or the deployer has lost track of them.
fn own_leftovers(update: &PlannedUpdate, after: &Ownership) -> Vec<PlannedChange> {
    let request = string_data::folded(&update.live().id, update.request);
    let declared = typed::all_paths(&request, update.ty);
    let lookup = PathIndex::default();
    let is_declared = |path: &Path| !declared.at(path).is_empty() || lookup.find(&request, path).is_some();

    let mut stays = Vec::new();
    for path in once_declared(update, after).leaves() {
        let Some(value) = after.value(&path).filter(|value| update.tree.value(&path) == Some(*value)) else {
            continue;
        };
        if is_declared(&path) || !is_declarable(&path) || path.is_key_field() || is_implied(&path, value, after) {
            continue;
        }

        // An earlier `annotations: {}` set nothing. What the map holds now is judged by its own paths.
        if after.node(&path).is_some_and(Node::is_container) {
            continue;
        }

        // A list item that stays whole is listed once.
        let mut parents = (1..path.len()).map(|length| Path(path[..length].to_vec()));
        let item = parents.find(|parent| parent.last().is_some_and(Element::is_item) && !is_declared(parent));
        let path = item.unwrap_or(path);

        let owners = after.node(&path).map(|node| after.owners(&node.owners_within())).unwrap_or_default();
        if owners.iter().all(|owner| update.is_own(owner)) {
            let live = after.value(&path).cloned();
            stays.push(leftover(path, live, owners, ChangeMechanism::Stays));
        }
    }
    stays.dedup_by(|later, earlier| later.path() == earlier.path());
    stays
}

/// The fields that the deployer is known to have sent at some time, under the names by which they are stored.
fn once_declared(update: &PlannedUpdate, after: &Ownership) -> FieldSet {
    let (live, deployer) = (update.live(), update.deployer);

    let applied = fields_of(live.entries_where(|owner| update.is_own(owner) && owner.applies())).leaves();
    let mut paths: Vec<_> =
        applied.into_iter().map(|path| string_data::stored_as(&live.id, &path).unwrap_or(path)).collect();

    let record = deployer.stored_manifest().and_then(Result::ok).map(|record| &*record.manifest);
    for manifest in record.into_iter().chain(deployer.attempt()).chain(deployer.failed_manifests()) {
        paths.extend(typed::all_paths(&string_data::folded(&live.id, manifest), update.ty).leaves());
    }

    // A field with two spellings is listed once, and only if the manifest has neither.
    paths.retain(|path| alias_of(update.ty, path).is_none());
    paths.extend(drift::leftover_service_account(after, update.request));
    FieldSet::from_paths(&paths)
}

/// Whether the field would have this value even if no manifest had ever set it.
fn is_implied(path: &Path, value: &Value, after: &Ownership) -> bool {
    let Some((Element::Field(name), parent)) = path.split_last() else { return false };
    let siblings = after.value(parent).unwrap_or(&Value::Null);
    let is_empty = is_zero(value) && !value.is_number() && !value.is_boolean();

    is_empty || is_default(after.ty.at(parent), siblings, name, value)
}

/// The leftovers that are the reason for a rejection. `after` is the object that was refused.
pub(super) fn invalidating_of(rejection: &Rejection, update: &PlannedUpdate, after: &Ownership) -> Vec<PlannedChange> {
    let cause = rejection.cause();
    // An immutable field is refused because it changes, so no leftover is the cause.
    if cause == RejectionCause::Immutable || is_invalid_by_itself(update) {
        return Vec::new();
    }
    let refused: Vec<_> = match rejection {
        Rejection::Server(rejection) => rejection.fields.iter().map(|field| locate(field, &after.root)).collect(),
        Rejection::Predicted(errors) => errors.iter().flat_map(ValidationError::involved).collect(),
        Rejection::HasManagedFields
        | Rejection::LeftNull(_)
        | Rejection::AlreadyExists
        | Rejection::WrittenLater(_)
        | Rejection::NodePortTaken { .. }
        | Rejection::ForcedServerSide => Vec::new(),
    };

    let mut invalidating: Vec<PlannedChange> = Vec::new();
    for field in refused {
        let mut found = leftovers_around(field, cause, update, after);
        found.retain(|stay| invalidating.iter().all(|known| known.path() != stay.path()));
        invalidating.extend(found);
    }
    invalidating
}

/// A manifest may be partial, so the errors that say that something is missing do not count.
fn is_invalid_by_itself(update: &PlannedUpdate) -> bool {
    let mut alone = update.live().with_state(update.request.clone(), Vec::new());
    defaults::normalise(&mut alone.body, update.ty);

    let mut rules = validation::validate_object(None, &alone, update.ty).into_iter().map(|error| error.rule);
    rules
        .any(|rule| !matches!(rule, Rule::Required { .. } | Rule::MissingVolume { .. } | Rule::SelectorMismatch { .. }))
}

/// A field that is refused is either a leftover itself, or is not allowed beside a leftover.
fn leftovers_around(
    mut refused: Path,
    cause: RejectionCause,
    update: &PlannedUpdate,
    after: &Ownership,
) -> Vec<PlannedChange> {
    let mut found = if refused.len() > 1 { leftovers_below(&refused, update, after) } else { Vec::new() };
    let looks_beside = found.is_empty() && refused.len() > 2 && cause == RejectionCause::Exclusive;
    if looks_beside {
        refused.pop();
        found = leftovers_below(&refused, update, after);
    }

    // An unowned field is probably a default. It is blamed only if it was refused itself, and no owned field was.
    if looks_beside || found.iter().any(|stay| !stay.owners.is_empty()) {
        found.retain(|stay| !stay.owners.is_empty());
    }
    found
}

/// Follows a field in the server's syntax, such as `spec.containers[0].name`, as far as it exists in the tree.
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

fn leftovers_below(below: &Path, update: &PlannedUpdate, after: &Ownership) -> Vec<PlannedChange> {
    let lookup = PathIndex::default();
    let mut found = Vec::new();

    after.fields(|path, node| {
        let is_leaf_below = path.starts_with(below) && !node.is_container() && node.value.is_some();
        if is_leaf_below && is_declarable(path) && lookup.find(update.request, path).is_none() {
            let live = node.value.as_deref().cloned();
            found.push(leftover(path.clone(), live, after.owners(&node.owners), ChangeMechanism::Invalidates));
        }
    });
    found
}

fn leftover(path: Path, live: Option<Value>, owners: Owners, effect: ChangeMechanism) -> PlannedChange {
    PlannedChange::new(Change { path, kind: ChangeKind::Removed, before: live, after: None }, effect, owners)
}

#[test]
fn a_servers_field_is_followed_as_far_as_it_exists() {
    use crate::model::object::Object;
    use crate::model::ownership::TypedObject;

    let spec = serde_json::json!({"containers": [{"name": "a"}, {"name": "b", "image": "b:1"}]});
    let pod = serde_json::json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
    let pod = TypedObject::new(Object::new(pod, None).unwrap().into());
    let tree = Ownership::of(&pod);
    let located = |field| locate(field, &tree.root).to_string();

    assert_eq!(located("spec.containers[1].image"), r#".spec.containers[name="b"].image"#);
    assert_eq!(located("spec.containers[0].livenessProbe.exec"), r#".spec.containers[name="a"]"#);
    assert_eq!(located("spec.containers[2].image"), ".spec.containers");
}
