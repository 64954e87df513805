//! What kubectl's other commands write, and under which manager names.

use super::PROGRAM;
use crate::deployers::managers::is_controller_manager;

/// The name under which `kubectl patch` writes.
pub const PATCH_MANAGER: &str = "kubectl-patch";

/// The name under which the script of `fix --revert` writes, until it hands its fields to the deployer.
pub const REVERT_MANAGER: &str = "kubectl-owners-revert";

/// The annotation that `kubectl rollout restart` sets on a pod template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// The name under which `kubectl rollout undo` writes. It sets none, so the server takes its user agent's.
pub const UNDO_MANAGER: &str = PROGRAM;

/// The parts of a workload that a manager can change.
#[derive(Clone, Copy, PartialEq)]
pub enum WriteScope {
    Metadata,
    Template,
    /// It pauses, resumes or restarts. `kubectl rollout undo` names no manager, and so writes as plain `kubectl`.
    Rollouts,
    Anything,
}

/// Only kubectl's narrow commands and Kubernetes' own controllers are known to be limited.
pub fn write_scope(manager: &str) -> WriteScope {
    match manager {
        "kubectl-label" | "kubectl-annotate" => WriteScope::Metadata,
        "kubectl-set" => WriteScope::Template,
        "kubectl-rollout" => WriteScope::Rollouts,
        _ if is_controller_manager(manager) => WriteScope::Metadata,
        _ => WriteScope::Anything,
    }
}

/// The command that writes under a manager's name, such as `kubectl edit`. Plain `kubectl` names none, so its `action`
/// does, which is `scale` or `delete`. Any other name is returned as it is.
pub fn command_of(manager: &str, action: Option<&str>) -> String {
    let subcommand = match manager.strip_prefix(PROGRAM) {
        Some("") => action,
        Some("-client-side-apply") => Some("apply"),
        Some(_) if manager == REVERT_MANAGER => return "fix --revert".into(),
        Some(rest) => rest.strip_prefix('-').filter(|word| !word.contains('-')),
        None => None,
    };
    subcommand.map_or(manager.into(), |word| format!("{PROGRAM} {word}"))
}

/// Whether `program` is kubectl and `manager` is one of its commands, such as `kubectl-edit`.
pub fn is_subcommand_of(program: &str, manager: &str) -> bool {
    program == PROGRAM && manager.starts_with("kubectl-")
}
