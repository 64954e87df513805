//! The conditions that stop a whole sync. See `SyncAppState` in controller/sync.go.

use serde_json::Value;

use crate::model::value::items;

const INVALID_SPEC: &str = "InvalidSpecError";
/// One live object is enough, such as one with a port twice in a server-side Application. A sync by hand can still
/// pass, if it takes its diff from the cache.
const COMPARISON: &str = "ComparisonError";

/// The type of such a condition, if the Application has one.
pub fn blocking(application: &Value) -> Option<&'static str> {
    let has = |name: &&str| items(&application["status"]["conditions"]).any(|condition| condition["type"] == *name);
    [INVALID_SPEC, COMPARISON].into_iter().find(has)
}

/// Whether its project does not exist, or forbids its repository or its destination. Other invalid specs, such as one
/// with no namespace for an object, can be mended by a commit. See `ValidatePermissions` in util/argo/argo.go.
pub fn is_refused_by_project(application: &Value) -> bool {
    const STARTS: [&str; 3] = ["Application referencing project", "application repo", "application destination"];

    let invalid = items(&application["status"]["conditions"]).filter(|condition| condition["type"] == INVALID_SPEC);
    let mut messages = invalid.filter_map(|condition| condition["message"].as_str());
    messages.any(|message| STARTS.iter().any(|start| message.starts_with(start)))
}
