//! API discovery: builds the [`Catalog`] of the resource types that the server offers. We try our own cache, then
//! kubectl's, and then the server. A cache may be stale, so a type that is missing from it is looked up on the server
//! before we report an error.
//!
//! Current servers send one aggregated document. Older servers send a list of groups, and then a list of resources for
//! each group version. kubectl caches that older form.
//!
//! It follows kubernetes/client-go v0.34.0, `discovery.(*DiscoveryClient).GroupsAndMaybeResources` and
//! `discovery.SplitGroupsAndResources`, but leaves out subresources.

use std::sync::Arc;
use std::thread::Builder;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use kube::client::{APIGroupDiscoveryList, APIResourceDiscovery};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Cluster;
use super::error::RequestError;
use super::request::{ApiRequest, version_path};
use super::timeouts::IdleTimeout;
use crate::model::catalog::{Catalog, Resource};
use crate::model::object::split_api_version;
use crate::model::problem::Problem;
use crate::store::cache::lock;

const CACHE_FILE: &str = "discovery.json";
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";
/// The same as client-go's `defaultTimeout` for discovery.
const DISCOVERY_TIMEOUT: IdleTimeout = IdleTimeout::with_server(32);
/// One hanging extension server must not hold up the rest for long.
const GROUP_TIMEOUT: IdleTimeout = IdleTimeout::with_one_api_group(8);
const GROUPS_AT_ONCE: usize = 16;

impl Cluster {
    /// The catalog, possibly from a cache.
    pub fn catalog(&self) -> Result<Arc<Catalog>, Problem> {
        match self.cached_catalog() {
            Some(catalog) => Ok(catalog),
            None => self.fresh_catalog(),
        }
    }

    /// The catalog from the server, never from a disk cache. A successful answer is reused for the rest of the run.
    pub fn fresh_catalog(&self) -> Result<Arc<Catalog>, Problem> {
        let mut current = lock(&self.catalog);
        if let Some(catalog) = current.clone().filter(|catalog| catalog.is_fresh) {
            return Ok(catalog);
        }

        let mut catalog = Catalog { is_fresh: true, ..Catalog::default() };
        for root in ["/api", "/apis"] {
            self.discover(root, &mut catalog).map_err(|error| Problem::from(error).about("discovery failed"))?;
        }
        // After a timeout the remaining groups were never asked, and must not be cached as unavailable.
        if let Some(timeout) = self.has_given_up() {
            return Err(timeout);
        }

        self.cache.write(CACHE_FILE, &catalog);
        Ok(current.insert(Arc::new(catalog)).clone())
    }

    /// Resolves a user's word for a type. If the cached catalog has no match, asks the server.
    pub fn resolve(&self, term: &str) -> Result<Vec<Resource>, Problem> {
        self.catalog()?.resolve(term).or_else(|_| self.fresh_catalog()?.resolve(term))
    }

    pub fn resource_of(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, Problem> {
        match self.catalog()?.by_kind(api_version, kind) {
            Some(resource) => Ok(Some(resource.clone())),
            None => Ok(self.fresh_catalog()?.by_kind(api_version, kind).cloned()),
        }
    }

    /// The best version of a kind, if it is served.
    pub fn version_of(&self, group: &str, kind: &str) -> Result<Option<String>, Problem> {
        let best = |catalog: Arc<Catalog>| catalog.versions_of(group, kind).first().map(|version| version.to_string());
        match best(self.catalog()?) {
            None => Ok(best(self.fresh_catalog()?)),
            found => Ok(found),
        }
    }

    /// The API versions of a kind, preferred first. `None` if part of its group is down, since some could be missing.
    pub fn served_versions(&self, group: &str, kind: &str) -> Result<Option<Vec<String>>, Problem> {
        let catalog = self.fresh_catalog()?;
        if catalog.unavailable.iter().any(|version| split_api_version(version).0 == group) {
            return Ok(None);
        }
        Ok(Some(catalog.versions_of(group, kind).into_iter().map(String::from).collect()))
    }

    /// Makes a request. If the cached catalog was wrong about where the type is served, retries at the right place.
    pub fn with_rediscovery<T>(
        &self,
        resource: &Resource,
        mut request: impl FnMut(&Resource) -> Result<T, RequestError>,
    ) -> Result<T, RequestError> {
        let error = match request(resource) {
            Err(error) if error.is_missing_type() => error,
            result => return result,
        };
        match self.rediscover(resource)? {
            Some(current) => request(&current),
            None => Err(error),
        }
    }

    /// The type as the server has it now. `None` if that is the same as `resource`.
    fn rediscover(&self, resource: &Resource) -> Result<Option<Resource>, Problem> {
        let catalog = self.fresh_catalog()?;
        match catalog.by_kind(&resource.api_version, &resource.kind) {
            Some(current) if current == resource => Ok(None),
            Some(current) => Ok(Some(current.clone())),
            None => Ok(catalog.resolve(&resource.name())?.into_iter().next()),
        }
    }

    fn cached_catalog(&self) -> Option<Arc<Catalog>> {
        let mut current = lock(&self.catalog);
        if current.is_none() {
            *current = self.cache.read_recent(CACHE_FILE).or_else(|| self.catalog_of_kubectl()).map(Arc::new);
        }
        current.clone()
    }

    fn catalog_of_kubectl(&self) -> Option<Catalog> {
        let mut catalog = Catalog::default();
        for version in versions_by_preference(self.cache.read_kubectl("servergroups.json")?) {
            let list = self.cache.read_kubectl(&format!("{version}/serverresources.json"))?;
            catalog.resources.extend(resources_in(list));
        }

        // One file is quicker to read than kubectl's dozens.
        self.cache.write(CACHE_FILE, &catalog);
        Some(catalog)
    }

    fn discover(&self, root: &str, catalog: &mut Catalog) -> Result<(), RequestError> {
        let request = ApiRequest::Get { path: root, query: &[], accept: AGGREGATED };
        let body = self.transport.fetch(&request, DISCOVERY_TIMEOUT)?;

        // An older server ignores the Accept header, and its answer would parse as an empty list.
        match parse::<Value>(&body)?["kind"].as_str() {
            Some("APIGroupDiscoveryList") => add_aggregated(parse(&body)?, catalog),
            Some("APIGroupList") => self.discover_each(&versions_by_preference(parse(&body)?), catalog),
            Some("APIVersions") => catalog.resources.extend(self.resources_of_version("v1", DISCOVERY_TIMEOUT)?),
            _ => return Err(RequestError::unexpected(&body)),
        }
        Ok(())
    }

    /// Fetches each group version separately, for a server without aggregated discovery. One that fails is marked as
    /// unavailable, and is not an error.
    fn discover_each(&self, versions: &[String], catalog: &mut Catalog) {
        for batch in versions.chunks(GROUPS_AT_ONCE) {
            for (version, answer) in batch.iter().zip(self.fetch_in_parallel(batch)) {
                match answer {
                    Some(resources) => catalog.resources.extend(resources),
                    None => catalog.unavailable.push(version.clone()),
                }
            }
        }
    }

    /// Uses one thread for each version, or the current thread if no other can be started.
    fn fetch_in_parallel(&self, versions: &[String]) -> Vec<Option<Vec<Resource>>> {
        std::thread::scope(|scope| {
            let threads =
                versions.iter().map(|version| Builder::new().spawn_scoped(scope, || self.fetch_group_version(version)));
            let threads: Vec<_> = threads.collect();

            let answers = threads.into_iter().zip(versions).map(|(thread, version)| match thread {
                Ok(thread) => thread.join().unwrap_or_default(),
                Err(_) => self.fetch_group_version(version),
            });
            answers.collect()
        })
    }

    fn fetch_group_version(&self, api_version: &str) -> Option<Vec<Resource>> {
        self.resources_of_version(api_version, GROUP_TIMEOUT).ok()
    }

    fn resources_of_version(
        &self,
        api_version: &str,
        idle_timeout: IdleTimeout,
    ) -> Result<Vec<Resource>, RequestError> {
        let body = self.transport.fetch(&ApiRequest::json(&version_path(api_version)), idle_timeout)?;
        Ok(resources_in(parse(&body)?))
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, RequestError> {
    serde_json::from_slice(body).map_err(|_| RequestError::unexpected(body))
}

fn versions_by_preference(list: APIGroupList) -> Vec<String> {
    list.groups.into_iter().flat_map(versions_of_group).collect()
}

fn versions_of_group(mut group: APIGroup) -> impl Iterator<Item = String> {
    group.versions.sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
    group.versions.into_iter().map(|version| version.group_version)
}

/// Leaves out subresources, such as `deployments/scale`.
fn resources_in(list: APIResourceList) -> Vec<Resource> {
    let types = list.resources.into_iter().filter(|resource| !resource.name.contains('/'));
    let resources = types.map(|resource| Resource {
        api_version: list.group_version.clone(),
        kind: resource.kind,
        plural: resource.name,
        singular: resource.singular_name,
        short_names: resource.short_names.unwrap_or_default(),
        categories: resource.categories.unwrap_or_default(),
        verbs: resource.verbs,
        namespaced: resource.namespaced,
    });
    resources.collect()
}

fn add_aggregated(list: APIGroupDiscoveryList, catalog: &mut Catalog) {
    for group in list.items {
        let group_name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        let slash = if group_name.is_empty() { "" } else { "/" };

        for version in group.versions {
            let api_version = format!("{group_name}{slash}{}", version.version.unwrap_or_default());
            if version.freshness.as_deref() == Some("Stale") {
                catalog.unavailable.push(api_version);
            } else {
                let resources = version.resources.into_iter();
                catalog.resources.extend(resources.filter_map(|resource| aggregated_resource(&api_version, resource)));
            }
        }
    }
}

/// Returns `None` for an entry without a kind. Such an entry exists only to hold subresources.
fn aggregated_resource(api_version: &str, resource: APIResourceDiscovery) -> Option<Resource> {
    Some(Resource {
        api_version: api_version.into(),
        kind: resource.response_kind?.kind.filter(|kind| !kind.is_empty())?,
        plural: resource.resource?,
        singular: resource.singular_resource.unwrap_or_default(),
        short_names: resource.short_names,
        categories: resource.categories,
        verbs: resource.verbs,
        namespaced: resource.scope.as_deref() == Some("Namespaced"),
    })
}
