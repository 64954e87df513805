//! Patterns for the names of field managers, as flags such as `--manager` take them.

use wildmatch::WildMatch;

use super::entry::Owner;

/// A list of patterns with `*` and `?`. A pattern matches a manager's name, or `NAME/SUBRESOURCE` as tables show it.
#[derive(Clone, Debug, Default)]
pub struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn new<S: AsRef<str>>(patterns: &[S]) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(pattern.as_ref())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn patterns(&self) -> Vec<String> {
        self.0.iter().map(WildMatch::pattern).collect()
    }

    pub fn matches(&self, owner: &Owner) -> bool {
        self.0.iter().any(|glob| glob.matches(&owner.manager) || glob.matches(&owner.label()))
    }

    pub fn matches_name(&self, name: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(name))
    }

    /// Like [`Self::matches`], but an empty list matches every owner.
    pub fn admits(&self, owner: &Owner) -> bool {
        self.is_empty() || self.matches(owner)
    }
}
