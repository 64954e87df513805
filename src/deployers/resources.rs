//! Reads the resource that defines a release, such as a Kustomization or an Application, once in a run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::release::ReleaseId;
use super::release_kind::ReleaseKind;
use crate::model::object::{Identity, Object, split_api_version};
use crate::store::cluster::Query;
use crate::store::{MAX_SINGLE_GETS, ReadError, ReadResult, Store};

/// The cache's key for the number of searches by name so far.
#[derive(PartialEq, Eq, Hash)]
struct SearchCountKey;

/// The cache's key for the resources of one kind in all namespaces.
#[derive(PartialEq, Eq, Hash)]
struct AllOfKindKey(&'static str);

/// The cache's key for the ids of one kind's resources, in a namespace or in all.
#[derive(PartialEq, Eq, Hash)]
struct NamesKey(&'static str, Option<String>);

/// The cache's key for an object that holds a tool's settings.
#[derive(PartialEq, Eq, Hash)]
struct SettingsKey(Identity);

/// The resource, in whichever API version the store has. With no namespace, the only one of that name.
pub fn read(release: &ReleaseId, store: &dyn Store) -> ReadResult<Arc<Object>> {
    store.cache().get(release.clone(), || find(release, store).map(Arc::new))
}

/// Reads those of a namespace, or with `None` of all, for [`read`]. There are none if the kind is not installed.
pub fn read_all(kind: &ReleaseKind, namespace: Option<&str>, store: &dyn Store) -> ReadResult<Vec<ReleaseId>> {
    store.cache().get(NamesKey(kind.kind, namespace.map(String::from)), || list(kind, namespace, store))
}

/// An object that holds a tool's settings for all its releases.
pub fn read_settings(id: &Identity, store: &dyn Store) -> ReadResult<Arc<Object>> {
    store.cache().get(SettingsKey(id.clone()), || store.get(id).map(Arc::new))
}

fn list(kind: &ReleaseKind, namespace: Option<&str>, store: &dyn Store) -> ReadResult<Vec<ReleaseId>> {
    let query = Query { namespace: namespace.map(String::from), ..Query::default() };
    let group = split_api_version(kind.api_version.unwrap_or_default()).0;
    let resources = match store.version_of(group, kind.kind).and_then(|version| store.list(&version, kind.kind, &query))
    {
        Err(ReadError::Unavailable) => Vec::new(),
        resources => resources?,
    };

    let keep = |resource: Object| {
        let id = kind.id(resource.id.namespace.as_deref(), &resource.id.name);
        let _: ReadResult<_> = store.cache().get(id.clone(), || Ok(Arc::new(resource)));
        id
    };
    Ok(resources.into_iter().map(keep).collect())
}

fn find(release: &ReleaseId, store: &dyn Store) -> ReadResult<Object> {
    let id = release.resource_id();
    let api_version = store.version_of(id.group(), release.kind)?;
    if id.namespace.is_some() {
        return store.get_batched(&Identity { api_version, ..id });
    }

    let mut found = search_by_name(&api_version, release, store)?;
    match found.len() {
        0 | 1 => found.pop().ok_or(ReadError::Absent),
        // Nothing tells which of them is meant.
        _ => Err(ReadError::Unavailable),
    }
}

/// After a few searches, one list of the whole kind serves the rest.
fn search_by_name(api_version: &str, release: &ReleaseId, store: &dyn Store) -> ReadResult<Vec<Object>> {
    let searches: Arc<AtomicUsize> = store.cache().get(SearchCountKey, Arc::default);
    if searches.fetch_add(1, Ordering::Relaxed) < MAX_SINGLE_GETS {
        return store.list(api_version, release.kind, &Query::default().named(&release.name));
    }

    let list_all = || store.list(api_version, release.kind, &Query::default()).map(Arc::new);
    let all = store.cache().get(AllOfKindKey(release.kind), list_all)?;
    let found: Vec<_> = all.iter().filter(|resource| resource.id.name == release.name).cloned().collect();

    // Files may lack any resource.
    if found.is_empty() && store.live().is_none() { Err(ReadError::Unavailable) } else { Ok(found) }
}
