//! Keeps the credentials of the watched objects' Helm releases up to date, since an upgrade can rotate them.

use std::collections::HashMap;
use std::sync::Arc;

use crate::deployers::helm::{ReleaseName, annotated_release, writes_releases};
use crate::model::object::Object;
use crate::redact::{Secrets, SharedCredentials};
use crate::run::Run;

use super::analysis::WatchedChange;

#[derive(Default)]
pub(super) struct ReleaseCredentials(HashMap<ReleaseName, LastRead>);

#[derive(Default)]
struct LastRead {
    record_names: Vec<String>,
    credentials: Option<Arc<SharedCredentials>>,
}

impl ReleaseCredentials {
    /// Helm stores a revision before it writes any object, so the record has whatever `changes` bring.
    pub fn of(&mut self, run: &Run, object: &Object, changes: &[WatchedChange]) -> Option<Arc<SharedCredentials>> {
        let name = annotated_release(object).filter(|_| !changes.is_empty() && run.secrets != Secrets::Shown)?;
        let mut authors = changes.iter().filter_map(|change| change.author.as_ref());
        let is_upgraded = authors.any(|author| writes_releases(&author.manager));

        let is_new = !self.0.contains_key(&name);
        let last_read = self.0.entry(name.clone()).or_default();
        if is_upgraded || is_new {
            last_read.refresh(run, &name);
        }
        last_read.credentials.clone()
    }
}

impl LastRead {
    /// An upgrade writes many objects, and its record is large, so that is read only when it is a new one.
    fn refresh(&mut self, run: &Run, name: &ReleaseName) {
        let storage = run.helm_storage();
        let Ok(record_names) = storage.current_record_names(name) else { return };

        if record_names != self.record_names
            && let Ok(revisions) = storage.reread_current(name)
        {
            let credentials = Some(SharedCredentials::of(&revisions.secrets()).into());
            *self = Self { record_names, credentials };
        }
    }
}
