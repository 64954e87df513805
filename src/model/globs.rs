//! Managers' names as users type them.

use wildmatch::WildMatch;

use super::entry::Owner;

/// Names with `*` and `?`. `NAME/SUBRESOURCE`, as tables show it, matches too.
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

    /// As a filter: no globs let everyone through.
    pub fn admits(&self, owner: &Owner) -> bool {
        self.is_empty() || self.matches(owner)
    }
}
