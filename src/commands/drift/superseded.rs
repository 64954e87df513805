//! Finds a generated ConfigMap or Secret that a newer one has replaced. Its last-applied annotation is still there, but
//! no apply will send it again.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use super::analysis::Drift;
use super::changes::NextApply;
use crate::deployers::kubectl::generated::{by_generator, unhashed, without_hash};
use crate::model::object::{Identity, Object};
use crate::model::references::configuration_of;
use crate::report::note::Note;
use crate::report::unread::SideRead;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::store::cluster::Query;
use crate::store::{ReadError, ReadResult};

const WORKLOADS: [(&str, &str); 4] =
    [("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet"), ("batch/v1", "CronJob")];

/// The cache's key for the [`GenerationsInUse`] of a namespace.
#[derive(PartialEq, Eq, Hash)]
struct GenerationsKey(Option<String>);

/// Corrects the predictions. A manifest or a release already says whether the object is still declared.
pub(super) fn mark(context: &ObjectContext, drift: &mut Drift) {
    let id = &context.object.id;
    let is_in_question = without_hash(id).is_some() && !drift.changes.is_empty() && context.manifest.is_none();
    if !is_in_question || context.deployer().is_some_and(|deployer| deployer.release().is_some()) {
        return;
    }

    let outcome = match context.track_read(|| SideRead::Readers, GenerationsInUse::read(context)) {
        Ok(in_use) => {
            let Some((successor, is_certain)) = in_use.successor_of(id) else { return };
            drift.notes.push(Note::Superseded { successor: successor.clone(), is_certain });
            if is_certain { NextApply::Leaves } else { NextApply::Unknown }
        }
        Err(_) => NextApply::Unknown,
    };
    drift.rejection = None;
    drift.changes.iter_mut().for_each(|change| change.next_apply = outcome);
}

/// The generated objects that the workloads of a namespace name, by generator.
struct GenerationsInUse {
    /// In their last-applied annotations.
    applied: BTreeMap<Identity, BTreeSet<Identity>>,
    live: BTreeMap<Identity, BTreeSet<Identity>>,
}

impl GenerationsInUse {
    fn read(context: &ObjectContext) -> ReadResult<Arc<Self>> {
        let (store, namespace) = (&context.run.store, &context.object.id.namespace);
        let query = Query { namespace: namespace.clone(), ..Query::default() };

        store.cache().get(GenerationsKey(namespace.clone()), || {
            let (mut applied, mut live) = (Vec::new(), Vec::new());
            let mut add = |workload: Object| {
                let manifest = workload.last_applied().unwrap_or_default();
                applied.extend(configuration_of(&workload.with_state(Rc::unwrap_or_clone(manifest), Vec::new())));
                live.extend(configuration_of(&workload));
            };

            for (api_version, kind) in WORKLOADS {
                match store.list_each(api_version, kind, &query, &mut add) {
                    Ok(()) | Err(ReadError::Absent | ReadError::Unavailable) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(Arc::new(Self { applied: by_generator(applied), live: by_generator(live) }))
        })
    }

    /// With whether a manifest says so. A live template may only have been rolled back by hand.
    fn successor_of(&self, id: &Identity) -> Option<(&Identity, bool)> {
        let generator = unhashed(id);
        let applied = self.applied.get(&generator);
        let generations = applied.or(self.live.get(&generator)).filter(|generations| !generations.contains(id))?;
        Some((generations.first()?, applied.is_some()))
    }
}
