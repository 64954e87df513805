//! The manifests that Argo CD takes for hooks: its own, and Helm's. Follows gitops-engine/pkg/sync/hook.

use serde_json::Value;

use crate::deployers::helm;
use crate::deployers::hook::{Hook, annotation_items, has_any};

const HOOK: &str = "argocd.argoproj.io/hook";
const SYNC_PHASES: [&str; 3] = ["PreSync", "Sync", "PostSync"];
const OTHER_TYPES: [&str; 4] = ["SyncFail", "Skip", "PreDelete", "PostDelete"];

const DELETE_POLICIES: [&str; 2] = ["argocd.argoproj.io/hook-delete-policy", "helm.sh/hook-delete-policy"];
const DELETES_BEFORE: [&str; 2] = ["BeforeHookCreation", "before-hook-creation"];
const DELETES_AFTER: [&str; 4] = ["HookSucceeded", "HookFailed", "hook-succeeded", "hook-failed"];

/// A sync applies each hook with this finalizer, and takes it off when the hook has run.
const FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";

/// Helm's events count unless the object names a type of Argo CD's own. A sync does not tell an install from an upgrade.
pub fn hook(manifest: &Value) -> Option<Hook> {
    let is_known = |events: &Vec<String>| has_any(events, &SYNC_PHASES) || has_any(events, &OTHER_TYPES);
    let own_events = annotation_items(manifest, HOOK);
    let helm_events = annotation_items(manifest, helm::HOOK).filter(|events| *events != ["crd-install"]);
    let events = own_events.clone().filter(is_known).or(helm_events).or(own_events)?;

    let sync_events = [&SYNC_PHASES[..], &helm::INSTALL_EVENTS, &helm::UPGRADE_EVENTS];
    let runs = sync_events.iter().any(|names| has_any(&events, names)).into();

    let policies: Vec<_> = DELETE_POLICIES.iter().filter_map(|key| annotation_items(manifest, key)).flatten().collect();
    let replaces = has_any(&policies, &DELETES_BEFORE) || !has_any(&policies, &DELETES_AFTER);
    let cleans_up = has_any(&policies, &["HookSucceeded", "hook-succeeded"]);
    Some(Hook { events, runs_on_install: runs, runs_on_upgrade: runs, replaces, cleans_up, is_applied: true })
}

/// The finalizer is in a hook's last-applied annotation, but is not meant to stay.
pub fn without_finalizer(mut manifest: Value) -> Value {
    if let Some(Value::Array(finalizers)) = manifest.pointer_mut("/metadata/finalizers") {
        finalizers.retain(|finalizer| finalizer != FINALIZER);
    }
    manifest
}

#[test]
fn a_sync_runs_its_own_hooks_and_those_of_a_helm_install_or_upgrade() {
    use serde_json::json;

    let table = [
        (json!({}), None),
        (json!({"helm.sh/hook": "crd-install"}), None),
        (json!({"argocd.argoproj.io/hook": "PreSync"}), Some(true)),
        (json!({"argocd.argoproj.io/hook": "SyncFail"}), Some(false)),
        (json!({"argocd.argoproj.io/hook": "Skip", "helm.sh/hook": "pre-install"}), Some(false)),
        (json!({"helm.sh/hook": "pre-install"}), Some(true)),
        (json!({"helm.sh/hook": "test"}), Some(false)),
    ];
    for (annotations, runs) in table {
        let found = hook(&json!({"metadata": {"annotations": annotations}}));
        assert_eq!(found.map(|hook| hook.runs_on_upgrade > 0), runs, "{annotations}");
    }
}
