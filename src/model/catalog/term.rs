//! kubectl's rules for what a user's word for a type means.

use std::collections::HashSet;

use super::resource::Resource;

/// A category, or `NAME[.VERSION][.GROUP]`, in lower case.
pub struct TypeTerm(String);

/// What a version in a term has to agree with.
#[derive(Clone, Copy)]
pub enum VersionRule {
    /// A server converts, so the term picks the version that it is asked for.
    Served,
    /// A saved object is in the version that it was saved in, so any will do.
    Any,
}

/// The ways to read what follows the name, in the order in which they are tried.
#[derive(Clone, Copy)]
enum QualifierSense {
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

    /// The types that the term means, of `resources` in order of preference: a category's, or one, or none.
    pub fn pick<'r>(
        &self,
        resources: impl Iterator<Item = &'r Resource> + Clone,
        versions: VersionRule,
    ) -> Vec<&'r Resource> {
        let category = self.category_members(resources.clone());
        if !category.is_empty() || self.name().is_empty() {
            return category;
        }

        let senses = [QualifierSense::VersionAndGroup, QualifierSense::Group, QualifierSense::GroupPrefix];
        let named = senses.into_iter().find_map(|sense| {
            self.first_named(resources.clone().filter(move |resource| self.qualifies(resource, sense, versions)))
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

    fn qualifies(&self, resource: &Resource, sense: QualifierSense, versions: VersionRule) -> bool {
        let qualifier = self.qualifier();
        match sense {
            QualifierSense::VersionAndGroup => qualifier
                .split_once('.')
                .is_some_and(|(version, group)| group == resource.group() && versions.admits(version, resource)),
            QualifierSense::Group => qualifier.is_empty() || qualifier == resource.group(),
            QualifierSense::GroupPrefix => resource.group().starts_with(qualifier),
        }
    }
}

impl VersionRule {
    fn admits(self, version: &str, resource: &Resource) -> bool {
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
