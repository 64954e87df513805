//! Resolves the word that a user types for a resource type, such as `deploy`, `deployments.v1.apps` or `all`.
//!
//! The rules are kubectl's. See kubernetes/client-go v0.34.0, `restmapper.shortcutExpander.expandResourceShortcut` for
//! short names and group prefixes, and `restmapper.discoveryCategoryExpander.Expand` for categories.

use std::collections::HashSet;

use super::resource::Resource;

/// A category, or `NAME[.VERSION][.GROUP]`, in lower case.
pub struct TypeTerm(String);

/// How to treat a version in the term.
#[derive(Clone, Copy)]
pub enum VersionRule {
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
        versions: VersionRule,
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

    fn matches_qualifier(&self, resource: &Resource, kind: QualifierKind, versions: VersionRule) -> bool {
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

impl VersionRule {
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
