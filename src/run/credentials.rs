//! Gathers the Secrets that are deployed together with an object, so that their credentials are hidden in it too.

use std::sync::Arc;

use serde_json::Value;

use super::Run;
use crate::deployers::helm::{ReleaseName, Revision};
use crate::redact::SharedCredentials;
use crate::store::cache::lock;

/// The cache's keys for the credentials of a Helm release's current revisions, and of all that were read for a history.
#[derive(PartialEq, Eq, Hash)]
enum CredentialsKey {
    Current(ReleaseName),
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

    pub fn credentials_of_history(&self, name: &ReleaseName, revisions: &[Revision]) -> Arc<SharedCredentials> {
        let manifests = || revisions.iter().flat_map(Revision::manifests).map(|(_, manifest)| manifest);
        self.store.cache().get(CredentialsKey::History(name.clone()), || Arc::new(SharedCredentials::of(manifests())))
    }
}
