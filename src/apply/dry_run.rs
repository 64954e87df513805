//! What a rehearsal asks of a server, and what it foretells.

use super::rejection::{Rejection, ServerRejection};
use super::server_side::{FieldConflict, ReportedConflict};
use crate::model::entry::Owners;
use crate::model::object::Object;
use crate::model::patch::Patch;
use crate::model::problem::Problem;

/// A server that tries writes to one object, and keeps none.
pub trait DryRunner {
    fn dry_run(&self, patch: &Patch) -> Result<DryRunReply, Problem>;
}

pub enum DryRunReply {
    Accepted(Box<Object>),
    Conflicts(Vec<ReportedConflict>),
    Invalid(ServerRejection),
    NoNamespace(ServerRejection),
    NoDryRun(NoDryRun),
}

/// Why no server has judged a write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoDryRun {
    Offline,
    NoRights,
    WebhookHasSideEffects,
    /// The same input defines the object's kind.
    KindIsNew,
    /// The same input declares the object's namespace.
    NamespaceIsNew,
    /// The same input declares the ServiceAccount that a new Pod names.
    AccountIsNew,
    /// The write is a creation, which we may only try as an apply.
    OnlyByCreating,
}

/// Why there is no answer for an object.
pub enum ObjectError {
    /// The object changed between our read and a dry run, so that the two cannot be compared.
    Outdated,
    /// Its words may quote the object.
    Failed(Problem),
    /// Its words are our own, and already redacted.
    Refused(Problem),
}

impl From<Problem> for ObjectError {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

#[derive(Default)]
pub struct SimulationResult {
    /// Set for an estimate.
    pub no_dry_run: Option<NoDryRun>,
    pub conflicts: Vec<FieldConflict>,
    /// Conflicts that fit no entry that we know.
    pub unmatched_conflicts: Vec<ReportedConflict>,
    /// The object afterwards. For a refused write, the state that was refused, where there is one.
    pub result: Option<Object>,
    pub rejection: Option<Rejection>,
    /// The first write goes through and a later one is refused. `result` is what the first leaves.
    pub later_rejection: Option<Rejection>,
    /// The entries that the deployer merges into its own.
    pub taken_over: Owners,
    /// The object is deleted, and `result` is a new one.
    pub is_recreated: bool,
}
