//! Converts the server's discovery documents into our [`Catalog`]. Current servers send one aggregated document. Older
//! servers send a list of groups, and then a list of resources for each group version. kubectl caches that older form.
//!
//! Compare kubernetes/client-go v0.34.0, `discovery.SplitGroupsAndResources`. Unlike it, we leave out subresources.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use kube::client::{APIGroupDiscoveryList, APIResourceDiscovery};

use crate::model::catalog::{Catalog, Resource};

pub fn versions_by_preference(list: APIGroupList) -> Vec<String> {
    list.groups.into_iter().flat_map(versions_of_group).collect()
}

fn versions_of_group(mut group: APIGroup) -> impl Iterator<Item = String> {
    group.versions.sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
    group.versions.into_iter().map(|version| version.group_version)
}

/// Leaves out subresources, such as `deployments/scale`.
pub fn resources_in(list: APIResourceList) -> Vec<Resource> {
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

pub fn add_aggregated(list: APIGroupDiscoveryList, catalog: &mut Catalog) {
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
