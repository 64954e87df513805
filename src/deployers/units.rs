//! Finds the Kustomizations, HelmReleases and Applications that objects name, each once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::release::Unit;
use crate::model::object::{Identity, Object};
use crate::store::cluster::Query;
use crate::store::{MOST_SINGLES, ReadError, ReadResult, Store};

/// The cache's key for all resources of a kind, and for how often one was searched for.
#[derive(PartialEq, Eq, Hash)]
struct AllOfKind(&'static str);

#[derive(PartialEq, Eq, Hash)]
struct Searches;

pub fn read(group: &str, unit: &Unit, store: &dyn Store) -> ReadResult<Arc<Object>> {
    store.cache().get(unit.clone(), || find(group, unit, store).map(Arc::new))
}

fn namesakes(api_version: &str, unit: &Unit, store: &dyn Store) -> ReadResult<Vec<Object>> {
    let searches: Arc<AtomicUsize> = store.cache().get(Searches, Arc::default);
    if searches.fetch_add(1, Ordering::Relaxed) < MOST_SINGLES {
        return store.list(api_version, unit.kind, &Query::default().named(&unit.name));
    }
    let all = store
        .cache()
        .get(AllOfKind(unit.kind), || store.list(api_version, unit.kind, &Query::default()).map(Arc::new))?;
    let namesakes: Vec<_> = all.iter().filter(|resource| resource.id.name == unit.name).cloned().collect();

    // Files may lack any resource.
    if namesakes.is_empty() && store.live().is_none() { Err(ReadError::Unavailable) } else { Ok(namesakes) }
}

fn find(group: &str, unit: &Unit, store: &dyn Store) -> ReadResult<Object> {
    let api_version = store.version_of(group, unit.kind)?;
    if unit.namespace.is_some() {
        let (namespace, name) = (unit.namespace.clone(), unit.name.clone());
        return store.look_up(&Identity { api_version, kind: unit.kind.into(), namespace, name });
    }

    let mut namesakes = namesakes(&api_version, unit, store)?;
    match namesakes.len() {
        0 | 1 => namesakes.pop().ok_or(ReadError::Absent),
        // Nothing tells which of them is meant.
        _ => Err(ReadError::Unavailable),
    }
}
