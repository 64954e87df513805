//! The hand edits that a deploy undoes, and that no owner of a changed field reveals: a scaling that left no owner, a
//! deletion, and an edit to a ConfigMap or Secret that a new one replaces.

use std::sync::Arc;

use super::analysis::Plan;
use super::dependencies::DependencyIndex;
use crate::apply::defaults::string_data;
use crate::commands::drift::{Scaler, may_be_default};
use crate::config::RequiredData;
use crate::deployers::release::{Absence, ReleaseId};
use crate::deployers::{Deployer, KnownManager};
use crate::model::entry::{Class, fields_of};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::references::configuration_of;
use crate::model::workload::REPLICAS;
use crate::report::note::Note;
use crate::report::unread::SideRead;
use crate::run::context::ObjectContext;
use crate::run::manifests::ManifestIds;
use crate::store::ReadError;

/// The cache's key for the objects that a release lists.
#[derive(PartialEq, Eq, Hash)]
struct ListedKey(ReleaseId);

/// Looks for them in the plan of one update.
pub struct UndoneEdits<'a> {
    /// Its object is the live one.
    pub context: &'a ObjectContext<'a>,
    pub manifest: &'a Object,
    pub input: &'a DependencyIndex<'a>,
    /// The run fails on an undone edit, so it must not pass where it could not look for one.
    pub decides_verdict: bool,
}

impl UndoneEdits<'_> {
    pub fn add_to(&self, plan: &mut Plan) {
        self.mark_scaling(plan);
        plan.notes.extend(self.replaced_configuration());
    }

    /// Scaling to 0, or scaling unowned replicas, leaves no owner.
    fn mark_scaling(&self, plan: &mut Plan) {
        let (context, live) = (self.context, &self.context.object);
        let mut changes = plan.fields.changes.iter_mut().filter(|_| !live.entries.is_empty());
        let Some(change) = changes.find(|one| one.path().is(&REPLICAS) && one.owners.is_empty()) else { return };
        let Some(count) = &change.change.before else { return };
        if may_be_default(live, context.typed_object().ty, count) {
            return;
        }

        match Scaler::of(context, count == 0) {
            Scaler::Person => change.undoes_hand_edit = true,
            Scaler::Unknown if self.decides_verdict => _ = context.require(&[], &[RequiredData::Autoscalers]),
            Scaler::Unknown | Scaler::Autoscaler => {}
        }
    }

    /// A generator gives changed configuration a new name, so the workload stops reading the object that was edited.
    fn replaced_configuration(&self) -> Vec<Note> {
        let (before, after) = (configuration_of(&self.context.object), configuration_of(self.manifest));
        let successors: Vec<_> = after.difference(&before).filter_map(|id| self.input.manifest_of(id)).collect();

        let mut notes = Vec::new();
        for id in before.difference(&after) {
            let of_its_kind: Vec<_> = successors.iter().copied().filter(|one| one.id.kind == id.kind).collect();
            let Some(replaced) = (!of_its_kind.is_empty()).then(|| self.read(id)).flatten() else { continue };

            let paths = edits_lacking_in(&of_its_kind, &replaced);
            notes.extend((!paths.is_empty()).then(|| Note::LeavesEditsBehind { id: id.clone(), paths }));
        }
        notes
    }

    fn read(&self, id: &Identity) -> Option<Object> {
        let run = self.context.run;
        match run.store.get_batched(id) {
            Err(ReadError::Forbidden(cause)) if self.decides_verdict => {
                run.problem(cause.about(format!("hand edits to {id}, which this deploy replaces, cannot be seen")));
                None
            }
            read => {
                let kind = if id.is_core("Secret") { "Secret" } else { "ConfigMap" };
                self.context.track_read(|| SideRead::Related(kind), read).ok().map(|object| run.classified(object))
            }
        }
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

/// The keys of `replaced` that a person has set, and whose values none of the `successors` has.
fn edits_lacking_in(successors: &[&Object], replaced: &Object) -> Vec<Path> {
    let editors = replaced.entries_where(|owner| owner.class() == Class::Manual && !owner.creates());
    let bodies: Vec<_> = successors.iter().map(|one| string_data::folded(&one.id, &one.body)).collect();

    let mut paths = fields_of(editors).leaves();
    paths.retain(|path| path.len() == 2 && matches!(path.name_at(0), Some("data" | "binaryData")));
    paths.retain(|path| bodies.iter().all(|body| path.find(body) != path.find(&replaced.body)));
    paths
}
