//! Reads from a Kustomization's status which commit was applied, and when. Flux overwrites much of it, so a commit is
//! given only where the status proves it.
//!
//! The rules follow fluxcd/kustomize-controller v1.9.4, `reconcile`, and fluxcd/pkg e2cfd1a2, `History.Upsert`.

use jiff::SignedDuration;
use serde_json::Value;

use super::SHORT_RECONCILIATION;
use crate::deployers::json::{text, time};
use crate::deployers::release::SyncRecord;
use crate::model::duration;
use crate::model::value::items;

/// The results of a reconciliation that applied every object.
const APPLIED: [&str; 3] = ["ReconciliationSucceeded", "HealthCheckFailed", "PruneFailed"];

/// The revision at which the objects are. `lastAppliedRevision` is set only once the health checks pass, so it can lag.
pub fn applied_revision(status: &Value) -> Option<String> {
    let ready = items(&status["conditions"]).find(|condition| condition["type"] == "Ready");
    let reason = ready.map_or(&Value::Null, |ready| &ready["reason"]);
    let has_applied = |result: &Value| APPLIED.iter().any(|applied| result == applied);

    let (applied, attempted) = (text(&status["lastAppliedRevision"]), text(&status["lastAttemptedRevision"]));
    if has_applied(reason) {
        return attempted.or(applied);
    }

    // A build that fails writes nothing, and leaves no item in the history.
    let newest = &status["history"][0];
    let newest_revision = text(&newest["metadata"]["revision"]);
    if newest_revision.is_some() && (newest_revision == attempted || reason == "BuildFailed") {
        let is_whole = has_applied(&newest["lastReconciledStatus"]) || newest_revision == applied;
        return newest_revision.filter(|_| is_whole);
    }
    applied.clone().filter(|_| attempted.is_none() || attempted == applied)
}

/// An item of `status.history` stands for some content, and is dated by its first reconciliation. Each later one
/// overwrites the revision and the duration, and may be of another commit that builds to the same content.
pub fn sync_record(item: &Value) -> Option<SyncRecord> {
    let finished = time(&item["firstReconciled"])?;
    let is_first = item["totalReconciliations"] == 1;
    let recorded = text(&item["lastReconciledDuration"]).filter(|_| is_first);
    let length = recorded.and_then(|text| SignedDuration::try_from(duration::parse(&text).ok()?).ok());

    Some(SyncRecord {
        revision: text(&item["metadata"]["revision"]).filter(|_| is_first),
        started: finished.checked_sub(length.unwrap_or(SHORT_RECONCILIATION)).ok()?,
        finished,
        is_brief: length.is_none_or(|length| length <= SHORT_RECONCILIATION),
        user: None,
        source_settings: None,
        has_failed: text(&item["lastReconciledStatus"]).is_some_and(|status| status.ends_with("Failed")),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_objects_are_at_a_revision_only_if_all_of_it_was_applied() {
        const SUCCEEDED: &str = "ReconciliationSucceeded";
        // The Ready reason, the attempted revision, the newest item of the history, and the answer.
        let table = [
            (SUCCEEDED, "old", Some(("old", SUCCEEDED)), Some("old")),
            ("Progressing", "old", None, Some("old")),
            ("HealthCheckFailed", "new", None, Some("new")),
            ("PruneFailed", "new", Some(("new", "PruneFailed")), Some("new")),
            ("Progressing", "new", Some(("new", "HealthCheckFailed")), Some("new")),
            ("Progressing", "new", Some(("old", SUCCEEDED)), None),
            ("ReconciliationFailed", "new", Some(("new", "ReconciliationFailed")), None),
            ("ReconciliationFailed", "old", Some(("old", "ReconciliationFailed")), Some("old")),
            ("BuildFailed", "new", Some(("old", SUCCEEDED)), Some("old")),
            ("BuildFailed", "new", Some(("between", "HealthCheckFailed")), Some("between")),
            ("BuildFailed", "new", Some(("between", "ReconciliationFailed")), None),
            ("BuildFailed", "new", None, None),
        ];
        for (reason, attempted, newest, expected) in table {
            let item = |(revision, result)| json!({"metadata": {"revision": revision}, "lastReconciledStatus": result});
            let status = json!({
                "lastAppliedRevision": "old",
                "lastAttemptedRevision": attempted,
                "conditions": [{"type": "Ready", "reason": reason}],
                "history": Vec::from_iter(newest.map(item)),
            });
            assert_eq!(applied_revision(&status).as_deref(), expected, "{status}");
        }
    }

    #[test]
    fn content_that_was_reconciled_again_no_longer_names_its_first_commit() {
        let revision_after = |count: u64| {
            let metadata = json!({"revision": "main@sha1:abc"});
            let item =
                json!({"firstReconciled": "2026-01-01T10:00:00Z", "totalReconciliations": count, "metadata": metadata});
            sync_record(&item).unwrap().revision
        };
        assert_eq!([revision_after(1), revision_after(2)], [Some("main@sha1:abc".into()), None]);
    }
}
