//! An embedded catalog of the built-in resource types. Objects that are read from files come with no server to ask, and
//! this lets `deploy` or `all` select among them all the same.

use std::sync::LazyLock;

use super::{Resource, TypeTerm, VersionMatching, similar_names};
use crate::model::object::Identity;

/// The group that Deployments, Ingresses and others had before they moved to their own.
const FORMER_GROUP: &str = "extensions";

/// `scripts/type-table` writes the table: API version, kind, plural, short names and categories.
static BUILT_IN: LazyLock<Vec<Resource>> =
    LazyLock::new(|| include_str!("built_in.tsv").lines().map(resource_of_row).collect());

fn resource_of_row(row: &str) -> Resource {
    let mut cells = row.split('\t');
    let mut cell = || cells.next().unwrap_or_default();
    Resource {
        api_version: cell().into(),
        kind: cell().into(),
        plural: cell().into(),
        short_names: split_commas(cell()),
        categories: split_commas(cell()),
        ..Resource::default()
    }
}

fn split_commas(cell: &str) -> Vec<String> {
    cell.split_terminator(',').map(String::from).collect()
}

pub fn built_in_resource(group: &str, plural: &str) -> Option<&'static Resource> {
    BUILT_IN.iter().find(|resource| resource.group() == group && resource.plural == plural)
}

/// Whether every cluster would know `term` as a type or a category.
pub fn is_built_in_term(term: &str) -> bool {
    !TypeTerm::new(term).pick(BUILT_IN.iter(), VersionMatching::Any).is_empty()
}

/// The built-in type of which `term` may be a misspelling.
pub fn similar_built_in(term: &str) -> Option<String> {
    similar_names(TypeTerm::new(term).name(), BUILT_IN.iter()).into_iter().next().filter(|_| !is_built_in_term(term))
}

/// Whether `term` would resolve to this object's type on a cluster that served it. The version is ignored.
pub fn term_matches(term: &str, id: &Identity) -> bool {
    let term = TypeTerm::new(term);

    // As on a server, the built-in types come first: `services` is not a custom kind of that name.
    let own_type = guessed_resource(id, term.name());
    let matches = term.pick(BUILT_IN.iter().chain([&own_type]), VersionMatching::Any);

    matches.into_iter().any(|resource| is_type_of(resource, id))
}

/// Guesses the discovery entry of a kind. The plural is unknown, so we accept the typed name if it is a plausible one.
fn guessed_resource(id: &Identity, typed_name: &str) -> Resource {
    let plural = if id.has_plural(typed_name) { typed_name } else { "" };
    Resource {
        api_version: id.api_version.clone(),
        kind: id.kind.clone(),
        plural: plural.into(),
        ..Resource::default()
    }
}

fn is_type_of(resource: &Resource, id: &Identity) -> bool {
    resource.kind == id.kind && (resource.group() == id.group() || id.group() == FORMER_GROUP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_picks_saved_objects_as_it_would_pick_live_ones() {
        let table = [
            ("cm", "v1", "ConfigMap", true),
            ("configmaps", "v1", "ConfigMap", true),
            ("configmaps.v1.", "v1", "ConfigMap", true),
            ("cm", "v1", "Secret", false),
            ("Deployment.v1.apps", "apps/v1", "Deployment", true),
            ("deploy.app", "apps/v1", "Deployment", true),
            ("deploy.batch", "apps/v1", "Deployment", false),
            ("deploy", "extensions/v1beta1", "Deployment", true),
            ("hpa.v1.autoscaling", "autoscaling/v2", "HorizontalPodAutoscaler", true),
            ("psp", "policy/v1beta1", "PodSecurityPolicy", true),
            ("ev", "v1", "Event", true),
            ("events", "events.k8s.io/v1", "Event", false),
            ("all", "apps/v1", "Deployment", true),
            ("all", "v1", "ConfigMap", false),
            ("all", "example.com/v1", "Widget", false),
            ("widgets", "example.com/v1", "Widget", true),
            ("Widget.v2.example.com", "example.com/v1", "Widget", true),
            ("widgets.other.example.com", "example.com/v1", "Widget", false),
            ("policies.example", "example.com/v1", "Policy", true),
            ("services", "serving.test/v1", "Service", false),
            ("services.serving.test", "serving.test/v1", "Service", true),
            ("", "example.com/v1", "Widget", false),
        ];
        for (term, api_version, kind, expected) in table {
            let id = Identity { api_version: api_version.into(), kind: kind.into(), namespace: None, name: "a".into() };
            assert_eq!(term_matches(term, &id), expected, "{term} for {kind} of {api_version}");
        }
    }

    #[test]
    fn types_and_categories_are_built_in_terms_and_paths_are_not() {
        for term in ["cm", "secrets", "Deployment.v1.apps", "crds", "all", "leases.coordination.k8s.io"] {
            assert!(is_built_in_term(term), "{term}");
        }
        for term in ["", "widgets", "image", ".data", "app.kubernetes.io", "service.name"] {
            assert!(!is_built_in_term(term), "{term}");
        }
    }
}
