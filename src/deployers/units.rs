//! Finds the Kustomizations, HelmReleases and Applications that objects name, each once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::release::Unit;
use crate::model::object::{Identity, Object};
use crate::store::cache::Memo;
use crate::store::cluster::Query;
use crate::store::{MOST_SINGLES, ReadError, ReadResult, Store};

#[derive(Default)]
pub struct Units {
    found: Memo<Unit, ReadResult<Arc<Object>>>,
    /// How many were looked for with no namespace. After a few, one list of their kind serves the rest.
    searches: AtomicUsize,
    everywhere: Memo<&'static str, ReadResult<Arc<Vec<Object>>>>,
}

impl Units {
    pub fn get(&self, group: &str, unit: &Unit, store: &dyn Store) -> ReadResult<Arc<Object>> {
        self.found.get(unit.clone(), || self.find(group, unit, store).map(Arc::new))
    }

    fn namesakes(&self, api_version: &str, unit: &Unit, store: &dyn Store) -> ReadResult<Vec<Object>> {
        if self.searches.fetch_add(1, Ordering::Relaxed) < MOST_SINGLES {
            return store.list(api_version, unit.kind, &Query::default().named(&unit.name));
        }
        let all =
            self.everywhere.get(unit.kind, || store.list(api_version, unit.kind, &Query::default()).map(Arc::new))?;
        let namesakes: Vec<_> = all.iter().filter(|resource| resource.id.name == unit.name).cloned().collect();

        // Files may lack any resource.
        if namesakes.is_empty() && store.live().is_none() { Err(ReadError::Unavailable) } else { Ok(namesakes) }
    }

    fn find(&self, group: &str, unit: &Unit, store: &dyn Store) -> ReadResult<Object> {
        let api_version = store.version_of(group, unit.kind)?;
        if unit.namespace.is_some() {
            let (namespace, name) = (unit.namespace.clone(), unit.name.clone());
            return store.look_up(&Identity { api_version, kind: unit.kind.into(), namespace, name });
        }

        let mut namesakes = self.namesakes(&api_version, unit, store)?;
        match namesakes.len() {
            0 | 1 => namesakes.pop().ok_or(ReadError::Absent),
            // Nothing tells which of them is meant.
            _ => Err(ReadError::Unavailable),
        }
    }
}
