//! The settings that change what a sync does: those of an Application, and those in an object's own annotation.

use serde_json::Value;

use crate::deployers::json::strings;
use crate::deployers::kubectl::CLIENT_SIDE_MANAGER;
use crate::model::entry::{Operation, Owner};

pub fn object_has_option(body: &Value, option: &str) -> bool {
    object_options(body).any(|found| found == option)
}

/// The value that an object gives to an option, such as `false` for `Prune`.
pub fn object_option<'a>(body: &'a Value, name: &str) -> Option<&'a str> {
    object_options(body).find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
}

fn object_options(body: &Value) -> impl Iterator<Item = &str> {
    let options = body["metadata"]["annotations"]["argocd.argoproj.io/sync-options"].as_str().unwrap_or_default();
    options.split(',').map(str::trim)
}

/// An Application's sync settings. It holds the Application's body, or null if that was not read.
#[derive(Clone, Copy)]
pub struct SyncOptions<'a>(pub &'a Value);

impl SyncOptions<'_> {
    pub fn has(self, option: &str) -> bool {
        strings(&self.0["spec"]["syncPolicy"]["syncOptions"]).any(|found| found == option)
    }

    /// Whether automated sync is on, and has this setting.
    pub fn automates(self, setting: &str) -> bool {
        let automated = &self.0["spec"]["syncPolicy"]["automated"];
        automated["enabled"] != false && automated[setting] == true
    }

    /// Whether a server-side sync merges this entry into its own.
    pub fn migrates(self, owner: &Owner) -> bool {
        let named = &self.0["metadata"]["annotations"]["argocd.argoproj.io/client-side-apply-migration-manager"];
        let manager = named.as_str().unwrap_or(CLIENT_SIDE_MANAGER);
        !self.has("ClientSideApplyMigration=false") && owner.is(manager, Operation::Update)
    }

    pub fn respects_ignore_rules(self) -> bool {
        self.has("RespectIgnoreDifferences=true")
    }

    pub fn skips_synced_objects(self) -> bool {
        self.has("ApplyOutOfSyncOnly=true")
    }

    pub fn depends_on_ignore_rules(self) -> bool {
        self.respects_ignore_rules() || self.skips_synced_objects()
    }
}
