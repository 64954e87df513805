//! Finds a generated ConfigMap or Secret that a newer one has replaced. Its last-applied annotation is still there, but
//! no apply will send it again.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::analysis::Drift;
use super::changes::NextApply;
use crate::deployers::kubectl::generated::{is_other_generation, without_hash};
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

/// The cache's key for the configuration that the workloads of a namespace read.
#[derive(PartialEq, Eq, Hash)]
struct ConfigurationKey(Option<String>);

/// Corrects the predictions. A manifest or a release already says whether the object is still declared.
pub(super) fn mark(context: &ObjectContext, drift: &mut Drift) {
    let id = &context.object.id;
    let is_in_question = without_hash(id).is_some() && !drift.changes.is_empty() && context.manifest.is_none();
    if !is_in_question || context.deployer().is_some_and(|deployer| deployer.release().is_some()) {
        return;
    }

    let outcome = match context.track_read(|| SideRead::Readers, configuration_in_use(context)) {
        Ok(in_use) if in_use.contains(id) => return,
        Ok(in_use) => {
            let Some(successor) = in_use.iter().find(|other| is_other_generation(id, other)) else { return };
            drift.notes.push(Note::Superseded(successor.clone()));
            NextApply::Leaves
        }
        Err(_) => NextApply::Unknown,
    };
    drift.rejection = None;
    drift.changes.iter_mut().for_each(|change| change.next_apply = outcome);
}

fn configuration_in_use(context: &ObjectContext) -> ReadResult<Arc<BTreeSet<Identity>>> {
    let (store, namespace) = (&context.run.store, &context.object.id.namespace);
    let query = Query { namespace: namespace.clone(), ..Query::default() };

    store.cache().get(ConfigurationKey(namespace.clone()), || {
        let mut in_use = BTreeSet::new();
        for (api_version, kind) in WORKLOADS {
            let mut add = |workload: Object| in_use.extend(configuration_of(&workload));
            match store.list_each(api_version, kind, &query, &mut add) {
                Ok(()) | Err(ReadError::Absent | ReadError::Unavailable) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Arc::new(in_use))
    })
}
