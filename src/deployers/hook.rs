//! Hooks: manifests that a deployer runs at certain events, and never applies like the others.

use serde_json::Value;

use super::TOOLS;
use super::added_metadata::ANNOTATIONS;

#[derive(Clone, PartialEq)]
pub struct Hook {
    /// As the annotation spells them.
    pub events: Vec<String>,
    /// How many times it runs in each. Helm can run one both before and after.
    pub(super) runs_on_install: usize,
    pub(super) runs_on_upgrade: usize,
    /// Whether an object that an earlier run has left is deleted first.
    pub replaces: bool,
    /// Whether its object is deleted once it has succeeded.
    pub(super) cleans_up: bool,
    /// Whether it is applied like any other manifest. Otherwise a client-side deploy can only create it.
    pub is_applied: bool,
}

/// Which deploy of its release a plan is for.
#[derive(Clone, Copy, PartialEq)]
pub enum ReleaseAction {
    Install,
    Upgrade,
    /// The input has nothing but hooks, so it does not tell.
    Either,
}

impl Hook {
    /// Whether any tool would take this manifest for a hook.
    pub fn is_declared_by(manifest: &Value) -> bool {
        TOOLS.iter().any(|tool| (tool.hook)(manifest).is_some())
    }

    pub fn runs_on(&self, action: ReleaseAction) -> bool {
        self.runs(action) > 0
    }

    /// Whether its second run in one deploy meets the object of its first.
    pub fn meets_itself(&self, action: ReleaseAction) -> bool {
        self.runs(action) > 1 && !self.cleans_up && !self.replaces
    }

    fn runs(&self, action: ReleaseAction) -> usize {
        match action {
            ReleaseAction::Install => self.runs_on_install,
            ReleaseAction::Upgrade => self.runs_on_upgrade,
            ReleaseAction::Either => self.runs_on_install.max(self.runs_on_upgrade),
        }
    }
}

/// The items of a comma-separated annotation.
pub(super) fn annotation_items(manifest: &Value, annotation: &str) -> Option<Vec<String>> {
    let text = manifest["metadata"][ANNOTATIONS][annotation].as_str()?;
    Some(text.split(',').map(|item| item.trim().into()).collect())
}

pub(super) fn has_any(items: &[String], wanted: &[&str]) -> bool {
    items.iter().any(|item| wanted.contains(&item.as_str()))
}
