//! Finds the Helm releases behind an object that is in no release's manifest: a hook, or what a controller makes from
//! a workload's template, such as a Pod.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::Run;
use crate::deployers::helm::{ReleaseName, annotated_release, is_hook, release_label};
use crate::model::object::{Identity, Object};
use crate::store::cluster::Query;

const COPIED_KINDS: [&str; 4] = ["Pod", "ReplicaSet", "ControllerRevision", "Job"];

/// From a Pod to its Job, and on to that one's CronJob.
const MAX_STEPS: usize = 2;

/// What an object's metadata says of its release.
#[derive(Clone)]
enum Mark {
    Release(ReleaseName),
    /// Helm does not write its release on a hook.
    Hook,
    Controller(Identity),
}

/// The cache's keys for the marks of one kind, the releases of one namespace, and whether there is any release.
#[derive(PartialEq, Eq, Hash)]
struct MarksKey {
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
}
#[derive(PartialEq, Eq, Hash)]
struct ReleasesKey(String);
#[derive(PartialEq, Eq, Hash)]
struct AnyReleaseKey;

impl Run {
    /// `states` are the other states of the object that were read. A read that fails leaves its releases out.
    pub(super) fn releases_behind(&self, object: &Object, states: &[&Value]) -> Vec<ReleaseName> {
        let is_live_hook = is_hook(&object.body) && object.metadata("uid").is_some();
        let is_copy = COPIED_KINDS.contains(&object.id.kind.as_str());
        let Some(namespace) = object.id.namespace.clone().filter(|_| is_copy || is_live_hook) else {
            return Vec::new();
        };

        // A chart can put anything into that label, so it counts only if such a release exists.
        let label = [&object.body].into_iter().chain(states.iter().copied()).find_map(release_label);
        let labelled = label.map(|name| ReleaseName { namespace: namespace.clone(), name: name.into() });
        if let Some(name) = labelled.filter(|_| annotated_release(object).is_none())
            && self.helm_storage().current_revisions(&name).is_ok()
        {
            return vec![name];
        }

        let mut mark = mark_of(object);
        for _ in 0..MAX_STEPS {
            if let Some(Mark::Controller(id)) = &mark {
                mark = if self.may_have_releases() { self.read_mark(id) } else { None };
            }
        }
        match mark {
            Some(Mark::Release(name)) => vec![name],
            Some(Mark::Hook) => self.store.cache().get(ReleasesKey(namespace.clone()), || {
                Vec::from_iter(self.helm_storage().current_names(Some(&namespace)).unwrap_or_default())
            }),
            Some(Mark::Controller(_)) | None => Vec::new(),
        }
    }

    /// Saved objects are searched for a controller only if they hold a release, since that costs a pass for each kind.
    fn may_have_releases(&self) -> bool {
        let is_any_saved = || self.helm_storage().current_names(None).is_ok_and(|names| !names.is_empty());
        self.store.live().is_some() || self.store.cache().get(AnyReleaseKey, is_any_saved)
    }

    /// One list of metadata serves all the objects of a run.
    fn read_mark(&self, id: &Identity) -> Option<Mark> {
        let namespace = id.namespace.clone().filter(|_| !self.selection.all_namespaces);
        let name = self.selection.is_one_object().then(|| id.name.clone());

        let of_kind = Query { namespace: namespace.clone(), metadata_only: true, ..Query::default() };
        let query = if name.is_some() { of_kind.named(&id.name) } else { of_kind };
        let marks = self.store.cache().get(MarksKey { kind: id.kind.clone(), namespace, name }, || {
            let mut marks = HashMap::new();
            _ = self.store.list_each(&id.api_version, &id.kind, &query, &mut |one| {
                marks.extend(mark_of(&one).map(|mark| ((one.id.namespace, one.id.name), mark)));
            });
            Arc::new(marks)
        });
        marks.get(&(id.namespace.clone(), id.name.clone())).cloned()
    }
}

fn mark_of(object: &Object) -> Option<Mark> {
    if let Some(name) = annotated_release(object) {
        return Some(Mark::Release(name));
    }
    if is_hook(&object.body) {
        return object.metadata("uid").map(|_| Mark::Hook);
    }

    // A ReplicaSet and a ControllerRevision get their workload's annotations, so that would say no more.
    let has_own_annotations = matches!(object.id.kind.as_str(), "Pod" | "Job");
    let controller = object.controller_id().filter(|id| matches!(id.group(), "apps" | "batch"));
    controller.filter(|_| has_own_annotations).map(Mark::Controller)
}
