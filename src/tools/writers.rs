//! What the name on a request says about the change that it made, and about who made it.

use serde_json::Value;

use super::catalogue::{Catalogued, family};
use crate::model::entry::{Class, Operation, Owner};

/// The annotation that `kubectl rollout restart` sets on a pod template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
pub const RELEASE_MANAGER: &str = "helm";
const RECORD_PREFIX: &str = "sh.helm.release.v1.";
/// The names of Kubernetes' controllers. k3s and MicroK8s run all components as one program.
const CONTROL_PLANES: [&str; 3] = ["kube-controller-manager", "k3s", "kubelite"];
const MACHINE_PREFIXES: [&str; 2] = ["system:", "eks:"];
const MACHINE_NAMES: [&str; 3] = ["aksService", "hcpService", "kubelet"];

/// The parts of a workload that a program can change.
#[derive(Clone, Copy, PartialEq)]
pub enum WriterReach {
    Metadata,
    Template,
    /// It pauses, resumes or restarts. `kubectl rollout undo` names no manager, and so writes as plain `kubectl`.
    Rollouts,
    Anything,
}

pub fn reach_of(manager: &str) -> WriterReach {
    match manager {
        "kubectl-label" | "kubectl-annotate" => WriterReach::Metadata,
        _ if CONTROL_PLANES.contains(&manager) => WriterReach::Metadata,
        "kubectl-set" => WriterReach::Template,
        "kubectl-rollout" => WriterReach::Rollouts,
        _ => WriterReach::Anything,
    }
}

/// Whether a write to `scale` under this name is an HPA's.
pub fn is_horizontal_autoscaler(manager: &str) -> bool {
    CONTROL_PLANES.contains(&manager)
}

pub fn writes_releases(manager: &str) -> bool {
    family(&updater(manager)) == Some(RELEASE_MANAGER)
}

pub fn is_release_record(name: &str) -> bool {
    name.starts_with(RECORD_PREFIX)
}

/// Whether Helm leaves the object in place when its release drops it.
pub fn outlives_release(manifest: &Value) -> bool {
    manifest["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}

/// Whether it writes without anyone running it.
pub fn runs_unattended(manager: &str) -> bool {
    let owner = updater(manager);
    owner.class() == Class::Controller || (owner.class() == Class::Deployer && manager.ends_with("-controller"))
}

/// Whether a user's name is one that Kubernetes or a cloud gives to its own programs.
pub fn is_machine(user: &str) -> bool {
    MACHINE_PREFIXES.iter().any(|prefix| user.starts_with(prefix)) || MACHINE_NAMES.contains(&user)
}

fn updater(manager: &str) -> Owner {
    Owner::new(manager, Operation::Update, "")
}
