//! Gathers the Secrets that are deployed together with an object, so that their credentials are hidden in it too.

use std::sync::Arc;

use serde_json::Value;

use super::Run;
use crate::deployers::helm::{ReleaseName, Revision, release_label};
use crate::model::object::Object;
use crate::redact::{Secrets, SharedCredentials};
use crate::store::cache::lock;

/// The cache's keys for the credentials of a Helm release's revisions.
#[derive(PartialEq, Eq, Hash)]
enum CredentialsKey {
    Current(ReleaseName),
    Superseded(ReleaseName),
    /// All that were read for a history.
    History(ReleaseName),
}

impl Run {
    /// Hides the credentials of these manifests' or objects' Secrets in every later report.
    pub fn share_credentials<'b>(&self, bodies: impl IntoIterator<Item = &'b Value>) {
        lock(&self.shared_credentials).push(SharedCredentials::of(bodies).into());
    }

    /// It makes no request for a release that is the deployer of an object.
    pub fn credentials_of_release(&self, name: &ReleaseName) -> Arc<SharedCredentials> {
        self.store.cache().get(CredentialsKey::Current(name.clone()), || {
            let secrets = self.helm_storage().current_revisions(name).map(|revisions| revisions.secrets());
            Arc::new(SharedCredentials::of(&secrets.unwrap_or_default()))
        })
    }

    /// For what a controller makes from a workload's template. Only its labels point to a release, and any revision of
    /// that may have declared the template.
    pub(super) fn credentials_of_copy(&self, object: &Object, states: &[&Value]) -> Vec<Arc<SharedCredentials>> {
        let is_copy = matches!(object.id.kind.as_str(), "Pod" | "ReplicaSet" | "ControllerRevision" | "Job");
        if !is_copy || self.secrets == Secrets::Shown {
            return Vec::new();
        }
        let label = [&object.body].into_iter().chain(states.iter().copied()).find_map(release_label);
        let Some((name, namespace)) = label.zip(object.id.namespace.clone()) else { return Vec::new() };

        let name = ReleaseName { namespace, name: name.into() };
        let superseded = self.store.cache().get(CredentialsKey::Superseded(name.clone()), || {
            Arc::new(SharedCredentials::of(&self.helm_storage().superseded_secrets(&name).unwrap_or_default()))
        });
        vec![self.credentials_of_release(&name), superseded]
    }

    pub fn credentials_of_history(&self, name: &ReleaseName, revisions: &[Revision]) -> Arc<SharedCredentials> {
        self.store.cache().get(CredentialsKey::History(name.clone()), || {
            let manifests = revisions.iter().flat_map(Revision::manifests).map(|(_, manifest)| manifest);
            let hooks = revisions.iter().flat_map(|revision| &revision.hook_secrets);
            Arc::new(SharedCredentials::of(manifests.chain(hooks)))
        })
    }
}
