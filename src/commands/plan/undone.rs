//! The hand edits that a deploy undoes, and that no owner of a changed field reveals: a scaling that left no owner, a
//! deletion, and an edit to a ConfigMap or Secret that a new one replaces.

use std::sync::Arc;

use super::changes::PlannedChange;
use super::dependencies::DependencyIndex;
use crate::apply::defaults::string_data;
use crate::commands::drift::can_scale_to_zero;
use crate::deployers::release::{Absence, ReleaseId};
use crate::deployers::{Deployer, KnownManager};
use crate::model::entry::{Class, fields_of};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::references::{is_configuration, prerequisites};
use crate::model::schema::Type;
use crate::report::note::Note;
use crate::run::autoscaler::REPLICAS;
use crate::run::context::ObjectContext;
use crate::run::manifests::ManifestIds;

/// The cache's key for the objects that a release lists.
#[derive(PartialEq, Eq, Hash)]
struct ListedKey(ReleaseId);

/// Scaling to 0, or scaling unowned replicas, leaves no owner. The context's object is the live one.
pub fn mark_scaling(changes: &mut [PlannedChange], context: &ObjectContext) {
    let live = &context.object;
    let unowned = changes.iter_mut().find(|change| change.path().is(&REPLICAS) && change.owners.is_empty());
    let Some(change) = unowned.filter(|_| !live.entries.is_empty()) else { return };
    let Some(count) = change.change.before.as_ref().and_then(|count| count.as_u64()) else { return };

    // 1 is the default of built-in kinds, and a custom resource's can be anything but 0.
    let is_built_in = Type::built_in(&live.id.api_version, &live.id.kind).is_native();
    if count == 0 || (count > 1 && is_built_in) {
        let autoscaler = context.horizontal_autoscaler();
        change.undoes_hand_edit = autoscaler.is_none_or(|autoscaler| count == 0 && !can_scale_to_zero(&autoscaler));
    }
}

/// For an object that the deploy creates. The context's object is the manifest.
pub fn deletion(context: &ObjectContext, deployer: &dyn Deployer) -> Option<Note> {
    let (run, id) = (context.run, &context.object.id);
    // Saved objects may simply lack it.
    let release = &**deployer.release().filter(|_| !run.is_offline())?;

    let list = || Arc::new(ManifestIds::new(&run.objects_of(release).unwrap_or_default()));
    let is_listed = run.store.cache().get(ListedKey(release.id().clone()), list).has(id);
    (is_listed && release.absence_of(id) == Absence::Deleted).then_some(Note::UndoesDeletion)
}

/// A generator gives changed configuration a new name, so the workload stops reading the object that was edited.
pub fn replaced_configuration(context: &ObjectContext, manifest: &Object, input: &DependencyIndex) -> Vec<Note> {
    let (before, after) = (prerequisites(&context.object), prerequisites(manifest));
    let successors: Vec<_> = after.difference(&before).filter_map(|id| input.manifest_of(id)).collect();

    let mut notes = Vec::new();
    for id in before.difference(&after).filter(|id| is_configuration(id)) {
        let of_its_kind: Vec<_> = successors.iter().copied().filter(|successor| successor.id.kind == id.kind).collect();
        let Some(Ok(replaced)) = (!of_its_kind.is_empty()).then(|| context.run.store.get_batched(id)) else { continue };

        let paths = edits_lacking_in(&of_its_kind, &context.run.classified(replaced));
        notes.extend((!paths.is_empty()).then(|| Note::LeavesEditsBehind { id: id.clone(), paths }));
    }
    notes
}

/// The keys of `replaced` that a person has set, and whose values none of the `successors` has.
fn edits_lacking_in(successors: &[&Object], replaced: &Object) -> Vec<Path> {
    let editors = replaced.entries_where(|owner| owner.class() == Class::Manual && !owner.creates());
    let bodies: Vec<_> = successors.iter().map(|one| string_data::folded(&one.id, &one.body)).collect();

    let mut paths = fields_of(editors).leaves();
    paths.retain(|path| path.len() == 2 && matches!(path.name_at(0), Some("data" | "binaryData")));
    paths.retain(|path| bodies.iter().all(|body| path.find(body) != path.find(&replaced.body)));
    paths
}
