//! The interface through which a simulation asks a server to try a write. `run/dry_run.rs` implements it for a real
//! cluster.

use serde_json::Value;

use super::rejection::ServerRejection;
use super::server_side::ReportedConflict;
use crate::model::object::Object;
use crate::model::patch::Patch;
use crate::model::problem::Problem;

/// A server that tries writes to one object, and keeps none.
pub trait DryRunner {
    fn dry_run(&self, patch: &Patch) -> Result<DryRunReply, Problem>;

    /// Tries the creation of an object that exists or has no name, by applying `manifest` under another name.
    fn dry_run_copy(&self, manifest: &Value, manager: &str) -> Result<DryRunReply, Problem>;
}

/// How a server answers a dry run.
pub enum DryRunReply {
    Accepted(Box<Object>),
    Conflicts(Vec<ReportedConflict>),
    Invalid(ServerRejection),
    /// The object's namespace does not exist.
    NoNamespace(ServerRejection),
    NoDryRun(NoDryRun),
}

/// Why a write could not be tried on a server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoDryRun {
    Offline,
    NoRights,
    /// The object is a role or a binding, and grants rights that the user lacks.
    GrantsMoreRights,
    WebhookHasSideEffects,
    /// The same input defines the object's kind.
    KindIsNew,
    /// The same input changes the schema of its kind, and the server would judge by the old one.
    KindChanges,
    /// The same input declares the object's namespace.
    NamespaceIsNew,
    /// The server refuses the object now, for something that the same deploy writes first.
    WrittenFirst(Dependency),
    /// Only a real creation would show the result. Our dry runs are all patches.
    OnlyByCreating,
}

/// Another object that the server consults when it admits one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependency {
    Account,
    PriorityClass,
    /// The role of a binding. The server looks it up unless the user may bind any role.
    Role,
    Quota,
    LimitRange,
    /// The Service that holds a node port.
    NodePort,
}

/// Why there is no answer for an object.
pub enum ObjectError {
    /// The object changed between our read and a dry run, so that the two cannot be compared.
    Outdated,
    /// The message may quote the object, and must be redacted.
    Failed(Problem),
    /// The message is our own, and already redacted.
    Refused(Problem),
}

impl From<Problem> for ObjectError {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}
