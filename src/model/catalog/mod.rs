//! The resource types that a server offers, as `kubectl api-resources` lists them. The cluster code fills a catalog
//! from discovery, and the catalog resolves what the user types, such as `deploy`, `deployments.v1.apps` or `all`.
//!
//! The rules are kubectl's. See kubernetes/client-go v0.34.0, `restmapper.shortcutExpander.expandResourceShortcut` for
//! short names and group prefixes, and `restmapper.discoveryCategoryExpander.Expand` for categories.

mod built_in;

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

pub use self::built_in::{built_in_resource, is_built_in_term, similar_built_in, term_matches};
use super::object::{ItemType, split_api_version};
use super::problem::Problem;
use super::spelling;

const MAX_SUGGESTIONS: usize = 3;

/// The result of API discovery.
#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    /// In the server's order of preference, for groups and for each group's versions.
    pub resources: Vec<Resource>,
    /// Group versions that are registered but did not answer.
    pub unavailable: Vec<String>,
    /// Whether the catalog came from the server during this run, and not from a cache.
    #[serde(skip)]
    pub is_fresh: bool,
}

impl Catalog {
    /// Each type once, in its preferred version.
    pub fn preferred(&self) -> Vec<&Resource> {
        let mut seen = HashSet::new();
        self.resources.iter().filter(|resource| seen.insert((resource.group(), &resource.plural))).collect()
    }

    pub fn by_kind(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.api_version == api_version && resource.kind == kind)
    }

    pub fn versions_of(&self, group: &str, kind: &str) -> Vec<&str> {
        let same = self.resources.iter().filter(|resource| resource.group() == group && resource.kind == kind);
        same.map(|resource| resource.api_version.as_str()).collect()
    }

    /// Resolves a category, or `NAME[.VERSION][.GROUP]` where the name is a plural, singular, kind or short name.
    pub fn resolve(&self, typed: &str) -> Result<Vec<Resource>, Problem> {
        let term = TypeTerm::new(typed);
        let matches = term.pick(self.resources.iter(), VersionMatching::Served);
        if matches.is_empty() {
            return Err(self.unknown_type_error(typed, term.name()));
        }
        Ok(matches.into_iter().cloned().collect())
    }

    fn unknown_type_error(&self, typed: &str, name: &str) -> Problem {
        let problem = Problem::new(format!("the server doesn't have a resource type \"{typed}\""));
        let caveat = match &self.unavailable[..] {
            [] => String::new(),
            down => format!(" (it may be in an API that is down: {})", down.join(", ")),
        };

        match &similar_names(name, self.preferred())[..] {
            [] => problem.hint_to_run("kubectl api-resources", format!("lists the types{caveat}")),
            near => problem.hint(format!("did you mean {}?{caveat}", near.join(", "))),
        }
    }
}

/// The types of which `name` may be a misspelling, nearest first.
fn similar_names<'r>(name: &str, resources: impl IntoIterator<Item = &'r Resource>) -> Vec<String> {
    let with_typos = |resource: &Resource| {
        let names = [&resource.plural, &resource.kind].into_iter().chain(&resource.short_names);
        Some((names.filter_map(|other| spelling::typos(name, other)).min()?, resource.name()))
    };
    let near: BTreeSet<_> = resources.into_iter().filter_map(with_typos).collect();
    near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name).collect()
}

/// One row of `kubectl api-resources`. Never a subresource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub singular: String,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub verbs: Vec<String>,
    pub namespaced: bool,
}

impl Resource {
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn version(&self) -> &str {
        split_api_version(&self.api_version).1
    }

    /// The plural with its group, such as `deployments.apps`.
    pub fn name(&self) -> String {
        match self.group() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    pub fn supports(&self, verb: &str) -> bool {
        self.verbs.iter().any(|supported| supported == verb)
    }

    pub fn item_type(&self) -> ItemType {
        ItemType { api_version: self.api_version.clone(), kind: self.kind.clone() }
    }
}

/// A category, or `NAME[.VERSION][.GROUP]`, in lower case.
pub struct TypeTerm(String);

/// How to treat a version in the term.
#[derive(Clone, Copy)]
pub enum VersionMatching {
    /// The version must match. A server can return an object in any version that it serves.
    Served,
    /// Any version matches. An object in a file exists only in the version in which it was saved.
    Any,
}

/// The ways to interpret the text after the first dot, in the order in which they are tried.
#[derive(Clone, Copy)]
enum QualifierKind {
    VersionAndGroup,
    Group,
    GroupPrefix,
}

impl TypeTerm {
    pub fn new(typed: &str) -> Self {
        Self(typed.to_lowercase())
    }

    pub fn name(&self) -> &str {
        self.0.split_once('.').map_or(&self.0, |(name, _)| name)
    }

    fn qualifier(&self) -> &str {
        self.0.split_once('.').map_or("", |(_, qualifier)| qualifier)
    }

    /// Returns all members of a category, or the first type that has the name, or nothing. `resources` must be in order
    /// of preference.
    pub fn pick<'r>(
        &self,
        resources: impl Iterator<Item = &'r Resource> + Clone,
        versions: VersionMatching,
    ) -> Vec<&'r Resource> {
        let category = self.category_members(resources.clone());
        if !category.is_empty() || self.name().is_empty() {
            return category;
        }

        let kinds = [QualifierKind::VersionAndGroup, QualifierKind::Group, QualifierKind::GroupPrefix];
        let named = kinds.into_iter().find_map(|kind| {
            self.first_named(resources.clone().filter(move |resource| self.matches_qualifier(resource, kind, versions)))
        });
        named.into_iter().collect()
    }

    fn category_members<'r>(&self, resources: impl Iterator<Item = &'r Resource>) -> Vec<&'r Resource> {
        let mut seen = HashSet::new();
        let members = resources.filter(|resource| resource.categories.contains(&self.0));
        members.filter(|resource| seen.insert((resource.group(), &resource.plural))).collect()
    }

    /// A full name of any type wins over a short name.
    fn first_named<'r>(&self, mut resources: impl Iterator<Item = &'r Resource> + Clone) -> Option<&'r Resource> {
        let name = self.name();
        let by_full_name = resources.clone().find(|resource| has_full_name(resource, name));
        by_full_name.or_else(|| resources.find(|resource| resource.short_names.iter().any(|short| short == name)))
    }

    fn matches_qualifier(&self, resource: &Resource, kind: QualifierKind, versions: VersionMatching) -> bool {
        let qualifier = self.qualifier();
        match kind {
            QualifierKind::VersionAndGroup => qualifier
                .split_once('.')
                .is_some_and(|(version, group)| group == resource.group() && versions.accepts(version, resource)),
            QualifierKind::Group => qualifier.is_empty() || qualifier == resource.group(),
            QualifierKind::GroupPrefix => resource.group().starts_with(qualifier),
        }
    }
}

impl VersionMatching {
    fn accepts(self, version: &str, resource: &Resource) -> bool {
        match self {
            Self::Served => version == resource.version(),
            Self::Any => version == resource.version() || looks_like_a_version(version),
        }
    }
}

fn looks_like_a_version(word: &str) -> bool {
    word.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

fn has_full_name(resource: &Resource, name: &str) -> bool {
    resource.plural == name || resource.singular == name || resource.kind.eq_ignore_ascii_case(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resource(api_version: &str, kind: &str, short_name: &str, category: &str) -> Resource {
        Resource {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: format!("{}s", kind.to_lowercase()),
            short_names: vec![short_name.into()],
            categories: vec![category.into()],
            ..Resource::default()
        }
    }

    fn catalog() -> Catalog {
        let resources = vec![
            resource("v1", "Service", "svc", "all"),
            resource("example.com/v2", "Widget", "w", "all"),
            resource("example.com/v1", "Widget", "w", "all"),
            resource("serving.test/v1", "Service", "widget", "serving"),
        ];
        Catalog { resources, ..Catalog::default() }
    }

    #[test]
    fn a_term_means_the_first_type_that_fits_it() {
        let table: [(&str, &[&str]); 8] = [
            ("Services", &["v1"]),
            ("service.serving.test", &["serving.test/v1"]),
            ("service.serv", &["serving.test/v1"]),
            ("widget", &["example.com/v2"]),
            ("w.v1.example.com", &["example.com/v1"]),
            ("all", &["v1", "example.com/v2"]),
            ("w.v3.example.com", &[]),
            (".example.com", &[]),
        ];
        for (term, expected) in table {
            let matches = catalog().resolve(term).unwrap_or_default();
            let versions: Vec<_> = matches.iter().map(|resource| &resource.api_version).collect();
            assert_eq!(versions, expected, "{term}");
        }
    }

    #[test]
    fn an_unknown_term_gets_a_suggestion_or_a_command() {
        let misspelled = catalog().resolve("srevices").unwrap_err();
        assert_eq!(misspelled.hint_with_command().unwrap(), "did you mean services, services.serving.test?");

        let unknown = catalog().resolve("zebras").unwrap_err();
        assert_eq!(unknown.command.unwrap(), "kubectl api-resources");
    }
}
