//! What `kubectl auth reconcile`, which a sync runs before it applies a role or a binding, does beyond that apply.
//!
//! Follows kubernetes/component-helpers v0.34.0, `computeReconciledRole` and `computeReconciledRoleBinding`.

use serde_json::Value;

use crate::model::object::Object;
use crate::model::path::Path;

const API_VERSION: &str = "rbac.authorization.k8s.io/v1";
const AUTO_UPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";

/// Whether it deletes the binding and creates it again. It compares the manifest without defaults, so a `roleRef` with
/// no `apiGroup` differs every time.
pub fn recreates(manifest: &Value, live: &Object) -> bool {
    is_reconciled(live) && manifest.get("roleRef").is_some_and(|role| *role != live.body["roleRef"])
}

/// The field that it removes from a ClusterRole, although no manifest ever had it.
pub fn removed_field(manifest: &Value, live: &Object) -> Option<Path> {
    (is_reconciled(live) && manifest["aggregationRule"].is_null()).then(|| Path::of(&["aggregationRule"]))
}

fn is_reconciled(live: &Object) -> bool {
    live.id.api_version == API_VERSION && live.annotation(AUTO_UPDATE) != Some("false")
}
