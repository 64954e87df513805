//! Keeps the credentials of the watched objects' Helm releases up to date, since an upgrade can rotate them.

use std::collections::HashMap;
use std::sync::Arc;

use crate::deployers::helm::{ReleaseName, annotated_release, writes_releases};
use crate::model::object::Object;
use crate::redact::{Secrets, SharedCredentials};
use crate::run::Run;

use super::analysis::WatchedChange;

#[derive(Default)]
pub(super) struct ReleaseCredentials(HashMap<ReleaseName, Arc<SharedCredentials>>);

impl ReleaseCredentials {
    /// Helm stores a revision before it writes any object, so the record has whatever `changes` bring.
    pub fn of(&mut self, run: &Run, object: &Object, changes: &[WatchedChange]) -> Option<Arc<SharedCredentials>> {
        let name = annotated_release(object).filter(|_| !changes.is_empty() && run.secrets != Secrets::Shown)?;
        let mut authors = changes.iter().filter_map(|change| change.author.as_ref());
        let is_upgraded = authors.any(|author| writes_releases(&author.manager));

        if is_upgraded || !self.0.contains_key(&name) {
            match run.helm_storage().reread_current(&name) {
                Ok(revisions) => _ = self.0.insert(name.clone(), SharedCredentials::of(&revisions.secrets()).into()),
                Err(_) => _ = self.0.entry(name.clone()).or_insert_with(|| SharedCredentials::of([]).into()),
            }
        }
        self.0.get(&name).cloned()
    }
}
