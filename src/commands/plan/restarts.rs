//! Decides whether an update replaces running Pods. The rules are those of the Deployment, StatefulSet and DaemonSet
//! controllers in kubernetes/kubernetes v1.34.3, pkg/controller.

use serde::Serialize;
use serde_json::Value;

use super::changes::PlannedChange;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::workload::{TEMPLATE, is_in_template};

/// Why running Pods are replaced.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RestartCause {
    /// The Pod template changes.
    Template,
    /// The workload is deleted and created again.
    Recreated,
    /// An earlier change of the template now reaches the Pods that were held back.
    Resumed,
}

/// An object before and after an update.
pub struct Rollout<'a> {
    pub live: &'a Object,
    pub result: &'a Object,
    pub changes: &'a [PlannedChange],
    /// We computed `result`, so it may spell a value otherwise than the server would.
    pub is_computed: bool,
    /// The object is deleted and created again.
    pub is_recreated: bool,
}

impl Rollout<'_> {
    /// `None` if the Pods stay.
    pub fn restart_cause(&self) -> Option<RestartCause> {
        let (before, after) = (&self.live.body["spec"], &self.result.body["spec"]);
        // Pods that only start, or only stop, are not replaced.
        let kept = replicas(before).min(replicas(after));
        if kept == 0 {
            return None;
        }
        if self.is_recreated {
            return self.has_pods().then_some(RestartCause::Recreated);
        }

        let kind = if self.live.id.group() == "apps" { self.live.id.kind.as_str() } else { "" };
        if !matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet") || held_back(after, kept) == kept {
            return None;
        }
        if self.changes_template() {
            return Some(RestartCause::Template);
        }
        let releases_pods = held_back(after, kept) < held_back(before, kept);
        (releases_pods && self.has_outdated_pods()).then_some(RestartCause::Resumed)
    }

    fn changes_template(&self) -> bool {
        if self.is_computed {
            return self.changes.iter().any(|change| is_in_template(change.path()));
        }
        // The controllers also see what is no change to us, such as a new `securityContext: {}`.
        let template = Path::of(&TEMPLATE);
        template.find(&self.live.body) != template.find(&self.result.body)
    }

    /// Whether an earlier change of the template has yet to reach some Pods.
    fn has_outdated_pods(&self) -> bool {
        let count = |field: &str| self.live.body["status"][field].as_u64().unwrap_or(0);
        count("updatedReplicas") < count("replicas")
            || count("updatedNumberScheduled") < count("currentNumberScheduled")
    }

    fn has_pods(&self) -> bool {
        matches!(
            (self.live.id.group(), self.live.id.kind.as_str()),
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
                | ("", "Pod" | "ReplicationController")
                | ("batch", "Job")
        )
    }
}

/// A kind with no such field counts as having one Pod.
fn replicas(spec: &Value) -> u64 {
    spec["replicas"].as_u64().unwrap_or(1)
}

/// How many of the first `pods` a new template does not reach.
fn held_back(spec: &Value, pods: u64) -> u64 {
    let strategy = &spec["updateStrategy"];
    if spec["paused"] == true || strategy["type"] == "OnDelete" {
        return pods;
    }
    strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0).min(pods)
}
