//! The settings that change what a sync does: those of an Application, and those in an object's own annotation.

use serde_json::Value;
use wildmatch::WildMatch;

use crate::deployers::json::{items, strings};
use crate::deployers::kubectl::CLIENT_SIDE_MANAGER;
use crate::model::edit::{self, copy_at_pointer};
use crate::model::entry::fields_of;
use crate::model::object::{Identity, Object};

pub fn object_has_option(body: &Value, option: &str) -> bool {
    let options = body["metadata"]["annotations"]["argocd.argoproj.io/sync-options"].as_str().unwrap_or_default();
    options.split(',').any(|found| found.trim() == option)
}

/// An Application's sync settings. It holds the Application's body, or null if that was not read.
#[derive(Clone, Copy)]
pub struct SyncOptions<'a>(pub &'a Value);

impl<'a> SyncOptions<'a> {
    pub fn has(self, option: &str) -> bool {
        strings(&self.0["spec"]["syncPolicy"]["syncOptions"]).any(|found| found == option)
    }

    /// Whether automated sync is on, and has this setting.
    pub fn automates(self, setting: &str) -> bool {
        let automated = &self.0["spec"]["syncPolicy"]["automated"];
        automated["enabled"] != false && automated[setting] == true
    }

    /// The manager whose Update entry a server-side sync merges into its own.
    pub fn migrated_manager(self) -> Option<&'a str> {
        let named = &self.0["metadata"]["annotations"]["argocd.argoproj.io/client-side-apply-migration-manager"];
        let manager = named.as_str().unwrap_or(CLIENT_SIDE_MANAGER);
        (!self.has("ClientSideApplyMigration=false")).then_some(manager)
    }

    pub fn has_jq_rules(self, id: &Identity) -> bool {
        self.respected_rules(id).any(|rule| strings(&rule["jqPathExpressions"]).next().is_some())
    }

    /// The manifest, with the live value of each field that the sync ignores.
    pub fn with_ignored_values(self, manifest: &Value, live: &Object) -> Value {
        let mut manifest = manifest.clone();
        for rule in self.respected_rules(&live.id) {
            for pointer in strings(&rule["jsonPointers"]) {
                copy_at_pointer(&mut manifest, &live.body, pointer);
            }

            let is_ignored = |manager: &str| strings(&rule["managedFieldsManagers"]).any(|name| name == manager);
            for path in fields_of(live.entries_where(|owner| is_ignored(&owner.manager))).leaves() {
                if path.find(&manifest).is_some() {
                    edit::put(&mut manifest, &path, path.find(&live.body).cloned());
                }
            }
        }
        manifest
    }

    /// The `ignoreDifferences` rules about an object. They change a sync only if it is told to respect them.
    fn respected_rules(self, id: &Identity) -> impl Iterator<Item = &'a Value> {
        let is_respected = self.has("RespectIgnoreDifferences=true");
        items(&self.0["spec"]["ignoreDifferences"]).filter(move |rule| is_respected && is_about(rule, id))
    }
}

fn is_about(rule: &Value, id: &Identity) -> bool {
    let field = |key: &str| rule[key].as_str().unwrap_or_default();
    let namespace = id.namespace.as_deref().unwrap_or_default();

    WildMatch::new(field("group")).matches(id.group())
        && WildMatch::new(field("kind")).matches(&id.kind)
        && ["", &id.name].contains(&field("name"))
        && ["", namespace].contains(&field("namespace"))
}
