//! Learns which types a server offers: from our cache, from kubectl's, or by asking.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use kube::client::APIGroupDiscoveryList;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::catalog::{Catalog, Resource, version_path};
use super::failure::Failure;
use super::request::Request;
use super::{Cluster, lock};
use crate::model::object::split_api_version;
use crate::model::problem::Problem;

const CACHE_FILE: &str = "discovery.json";
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";
/// kubectl's own limit for discovery.
const PATIENCE: Duration = Duration::from_secs(32);
/// One hanging extension server must not hold up the rest for long.
const GROUP_PATIENCE: Duration = Duration::from_secs(8);

impl Cluster {
    /// The catalog, possibly from a cache.
    pub fn catalog(&self) -> Result<Arc<Catalog>, Problem> {
        let cached = || self.cache.read_recent(CACHE_FILE).or_else(|| self.catalog_of_kubectl());
        let known = {
            let mut current = lock(&self.catalog);
            *current = current.take().or_else(|| cached().map(Arc::new));
            current.clone()
        };
        known.map_or_else(|| self.fresh_catalog(), Ok)
    }

    /// The catalog as the server has it now. It is asked at most once.
    pub fn fresh_catalog(&self) -> Result<Arc<Catalog>, Problem> {
        let mut current = lock(&self.catalog);
        if let Some(catalog) = current.clone().filter(|catalog| catalog.is_fresh) {
            return Ok(catalog);
        }
        let mut catalog = Catalog { is_fresh: true, ..Catalog::default() };
        self.discover("/api", &mut catalog)?;
        self.discover("/apis", &mut catalog)?;
        self.cache.write(CACHE_FILE, &catalog);
        Ok(current.insert(Arc::new(catalog)).clone())
    }

    /// What a user's word for a type means. A miss in a cache is not believed.
    pub fn resolve(&self, term: &str) -> Result<Vec<Resource>, Problem> {
        self.catalog()?.resolve(term).or_else(|_| self.fresh_catalog()?.resolve(term))
    }

    pub fn resource_of(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, Problem> {
        match self.catalog()?.by_kind(api_version, kind) {
            Some(resource) => Ok(Some(resource.clone())),
            None => Ok(self.fresh_catalog()?.by_kind(api_version, kind).cloned()),
        }
    }

    /// The API versions of a kind, best first. `None` if part of its group is down, so that the list may be short.
    pub fn served_versions(&self, group: &str, kind: &str) -> Result<Option<Vec<String>>, Problem> {
        let catalog = self.fresh_catalog()?;
        let is_whole = catalog.unavailable.iter().all(|version| split_api_version(version).0 != group);
        Ok(is_whole.then(|| catalog.versions_of(group, kind).into_iter().map(String::from).collect()))
    }

    /// Makes a request, and again if a cache was wrong about where the type is served.
    pub fn with_current<T>(
        &self,
        resource: &Resource,
        mut request: impl FnMut(&Resource) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match request(resource) {
            Err(failure) if failure.is_missing_type() => {
                let catalog = self.fresh_catalog()?;
                match catalog.by_kind(&resource.api_version, &resource.kind) {
                    Some(current) if current == resource => Err(failure),
                    Some(current) => request(current),
                    None => catalog.resolve(&resource.name())?.first().map_or(Err(failure), request),
                }
            }
            result => result,
        }
    }

    fn catalog_of_kubectl(&self) -> Option<Catalog> {
        let mut catalog = Catalog::default();
        for version in versions_by_preference(self.cache.read_kubectl("servergroups.json")?) {
            catalog.resources.extend(resources(self.cache.read_kubectl(&format!("{version}/serverresources.json"))?));
        }
        // One file is quicker to read than kubectl's dozens.
        self.cache.write(CACHE_FILE, &catalog);
        Some(catalog)
    }

    fn discover(&self, root: &str, catalog: &mut Catalog) -> Result<(), Failure> {
        let body = self.transport.fetch(&Request::Get { path: root, query: &[], accept: AGGREGATED }, PATIENCE)?;
        // An older server ignores the Accept header, and its answer would parse as an empty list.
        let versions = match parse::<Value>(&body)?["kind"].as_str() {
            Some("APIGroupDiscoveryList") => return parse(&body).map(|groups| add_aggregated(groups, catalog)),
            Some("APIGroupList") => versions_by_preference(parse(&body)?),
            Some("APIVersions") => vec!["v1".into()],
            _ => return Err(Failure::unexpected(&body)),
        };
        let ask =
            |version: &String| parse(&self.transport.fetch(&Request::json(&version_path(version)), GROUP_PATIENCE)?);
        for batch in versions.chunks(16) {
            let answers: Vec<_> = std::thread::scope(|scope| {
                let asking: Vec<_> = batch.iter().map(|version| scope.spawn(|| ask(version))).collect();
                asking.into_iter().map(|thread| thread.join()).collect()
            });
            for (version, answer) in batch.iter().zip(answers) {
                match answer {
                    Ok(Ok(list)) => catalog.resources.extend(resources(list)),
                    Ok(Err(failure)) if root == "/api" => return Err(failure),
                    _ => catalog.unavailable.push(version.clone()),
                }
            }
        }
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|_| Failure::unexpected(body))
}

fn versions_by_preference(list: APIGroupList) -> Vec<String> {
    let of_group = |mut group: k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup| {
        group.versions.sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
        group.versions.into_iter().map(|version| version.group_version)
    };
    list.groups.into_iter().flat_map(of_group).collect()
}

fn resources(list: APIResourceList) -> impl Iterator<Item = Resource> {
    list.resources.into_iter().filter(|resource| !resource.name.contains('/')).map(move |resource| Resource {
        api_version: list.group_version.clone(),
        kind: resource.kind,
        plural: resource.name,
        singular: resource.singular_name,
        short_names: resource.short_names.unwrap_or_default(),
        categories: resource.categories.unwrap_or_default(),
        verbs: resource.verbs,
        namespaced: resource.namespaced,
    })
}

fn add_aggregated(list: APIGroupDiscoveryList, catalog: &mut Catalog) {
    for group in list.items {
        let prefix = group.metadata.and_then(|metadata| metadata.name).filter(|name| !name.is_empty());
        let prefix = prefix.map(|name| name + "/").unwrap_or_default();
        for version in group.versions {
            let api_version = format!("{prefix}{}", version.version.unwrap_or_default());
            if version.freshness.as_deref() == Some("Stale") {
                catalog.unavailable.push(api_version);
                continue;
            }
            catalog.resources.extend(version.resources.into_iter().filter_map(|resource| {
                Some(Resource {
                    api_version: api_version.clone(),
                    kind: resource.response_kind?.kind.filter(|kind| !kind.is_empty())?,
                    plural: resource.resource?,
                    singular: resource.singular_resource.unwrap_or_default(),
                    short_names: resource.short_names,
                    categories: resource.categories,
                    verbs: resource.verbs,
                    namespaced: resource.scope.as_deref() == Some("Namespaced"),
                })
            }));
        }
    }
}
