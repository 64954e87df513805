//! The conditions that stop a whole sync. See `SyncAppState` in controller/sync.go.

use serde_json::Value;

use crate::deployers::json::items;

pub const INVALID_SPEC: &str = "InvalidSpecError";
/// One live object is enough, such as one with a port twice in a server-side Application. A sync by hand can still
/// pass, if it takes its diff from the cache.
const COMPARISON: &str = "ComparisonError";

/// The type of such a condition, if the Application has one.
pub fn blocking(application: &Value) -> Option<&'static str> {
    let has = |name: &&str| items(&application["status"]["conditions"]).any(|condition| condition["type"] == *name);
    [INVALID_SPEC, COMPARISON].into_iter().find(has)
}
