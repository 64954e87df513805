//! Gathers the Secrets that are deployed together with an object, so that their credentials are hidden in it too.

use std::sync::Arc;

use serde_json::Value;

use super::Run;
use crate::deployers::helm::{ReleaseName, Revision};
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

    /// For a hook, or for what a controller makes from a workload's template. Neither has a deployer, and any revision
    /// of its release may have declared it.
    pub(super) fn credentials_of_releases_behind(
        &self,
        object: &Object,
        states: &[&Value],
    ) -> Vec<Arc<SharedCredentials>> {
        if self.secrets == Secrets::Shown {
            return Vec::new();
        }
        let of_release = |name: ReleaseName| {
            let superseded = self.store.cache().get(CredentialsKey::Superseded(name.clone()), || {
                Arc::new(SharedCredentials::of(&self.helm_storage().superseded_secrets(&name).unwrap_or_default()))
            });
            [self.credentials_of_release(&name), superseded]
        };
        self.releases_behind(object, states).into_iter().flat_map(of_release).collect()
    }

    pub fn credentials_of_history(&self, name: &ReleaseName, revisions: &[Revision]) -> Arc<SharedCredentials> {
        self.store.cache().get(CredentialsKey::History(name.clone()), || {
            let manifests = revisions.iter().flat_map(Revision::manifests).map(|(_, manifest)| manifest);
            let hooks = revisions.iter().flat_map(|revision| &revision.hook_secrets);
            Arc::new(SharedCredentials::of(manifests.chain(hooks)))
        })
    }
}
