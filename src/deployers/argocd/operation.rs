//! An Application's last sync, from `status.operationState`.
//!
//! `status.history` has only the syncs of all objects that succeeded (argoproj/argo-cd v3.5.1, controller/sync.go,
//! `SyncAppState`). One that failed, is still running or was selective, as self-healing is, is only here.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::Value;

use crate::deployers::json::{text, time};
use crate::deployers::release::{LastSync, SyncRecord, SyncResult, SyncStatus};
use crate::model::object::{Identity, Object};
use crate::model::value::items;

/// Argo CD pauses for 2 s between waves, so a sync with a second wave takes at least this long.
pub(super) const SYNC_WITH_WAVES: SignedDuration = SignedDuration::from_secs(2);

/// Adds the last sync to those of `status.history`, unless it is among them, and gives its results.
pub(super) fn add_last_sync(status: &mut SyncStatus, application: &Arc<Object>) {
    let state = &application.body["status"]["operationState"];
    let Some(sync) = sync_record(state).filter(|_| state["operation"]["sync"]["dryRun"] != true) else { return };
    let is_running = state["finishedAt"].is_null();

    let is_whole_success = state["phase"] == "Succeeded" && !state["operation"]["sync"]["resources"].is_array();
    match status.syncs.last() {
        Some(last) if is_whole_success && last.started == sync.started => {}
        Some(last) if is_whole_success || last.started > sync.started => return,
        _ => status.syncs.push(sync),
    }
    status.last_sync = Some(LastSync { is_running, resource: application.clone(), result_of, pruned });
}

fn sync_record(state: &Value) -> Option<SyncRecord> {
    let (started, result) = (time(&state["startedAt"])?, &state["syncResult"]);
    let finished = time(&state["finishedAt"]);
    let revisions = result["revisions"].as_array().map(|all| all.iter().filter_map(text).collect::<Vec<_>>().join(","));

    Some(SyncRecord {
        revision: text(&result["revision"]).or(revisions),
        started,
        finished: finished.unwrap_or(started),
        is_brief: finished.is_some_and(|finished| finished.duration_since(started) < SYNC_WITH_WAVES),
        user: text(&state["operation"]["initiatedBy"]["username"]),
        source_settings: Some(source_settings(result)),
        has_failed: state["phase"] == "Failed" || state["phase"] == "Error",
    })
}

/// A hash of all that a sync's sources say, other than their revisions.
pub(super) fn source_settings(sync: &Value) -> u64 {
    let sources = items(&sync["sources"]).chain([&sync["source"]]).filter_map(Value::as_object);
    let settings = sources.flatten().filter(|(key, value)| *key != "targetRevision" && *value != "");

    let mut hasher = DefaultHasher::new();
    settings.for_each(|setting| setting.hash(&mut hasher));
    hasher.finish()
}

fn results(application: &Object) -> impl Iterator<Item = &Value> {
    items(&application.body["status"]["operationState"]["syncResult"]["resources"])
}

/// A retry starts its results anew, so they say nothing of what an earlier attempt wrote.
fn result_of(application: &Object, id: &Identity) -> SyncResult {
    let is_it = |result: &&Value| {
        let is_in_namespace = id.namespace.as_deref().is_none_or(|namespace| result["namespace"] == namespace);
        let group = result["group"].as_str().unwrap_or_default();
        result["name"] == *id.name && result["kind"] == *id.kind && group == id.group() && is_in_namespace
    };
    let was_retried = application.body["status"]["operationState"]["retryCount"].as_u64() > Some(0);
    let result = results(application).find(is_it).unwrap_or(&Value::Null);
    let message = result["message"].as_str().unwrap_or_default();

    match result["status"].as_str() {
        Some("SyncFailed") => SyncResult::Refused,
        Some("Pruned") => SyncResult::Pruned,
        Some("Synced") if !message.ends_with(" unchanged") && !message.contains("(dry run)") => SyncResult::Sent,
        _ if was_retried => SyncResult::Sent,
        _ => SyncResult::LeftAlone,
    }
}

fn pruned(application: &Object) -> Vec<Identity> {
    results(application).filter(|result| result["status"] == "Pruned").filter_map(resource_id).collect()
}

/// The object of an item of a sync's results, or of `status.resources`.
pub(super) fn resource_id(resource: &Value) -> Option<Identity> {
    let version = text(&resource["version"])?;
    Some(Identity {
        api_version: text(&resource["group"]).map_or(version.clone(), |group| format!("{group}/{version}")),
        kind: text(&resource["kind"])?,
        namespace: text(&resource["namespace"]),
        name: text(&resource["name"])?,
    })
}
