//! [`Note`], a caveat to what a command says about one object, such as a read that was forbidden. An analysis collects
//! them, and `note_text` puts them into words.

use std::sync::Arc;

use jiff::Timestamp;

use super::unread::FailedRead;
use crate::apply::dry_run::NoDryRun;
use crate::apply::server_side::ReportedConflict;
use crate::config::RequiredData;
use crate::config::accept::Acceptance;
use crate::deployers::kubectl::last_applied::LastAppliedStatus;
use crate::deployers::release::{KeepReason, ReleaseId};
use crate::deployers::{Caveat, IdleReason, Method, NoStoredManifest, Tool};
use crate::model::entry::{Owner, Owners};
use crate::model::object::Identity;
use crate::model::path::Path;

/// The sentence for each variant, in `note_text`, says what it means.
#[derive(Clone)]
pub enum Note {
    Untracked,
    /// A saved copy has no managedFields, which may only have been left out.
    NoManagedFields,
    DamagedEntry,
    IncompleteCopy,
    UnknownStep,
    DuplicateKeys(Vec<Path>),
    StringData(Owners),
    Deleting,
    /// It was generated, and the workloads now name another in its place. That is certain if their manifests do.
    Superseded {
        successor: Identity,
        is_certain: bool,
    },

    OtherVersion {
        writers: Owners,
        api_version: String,
    },
    VersionNotRead {
        writers: Owners,
        api_version: String,
    },
    NoSchema,
    NotRead(FailedRead),
    UnseenAccepted {
        need: RequiredData,
        acceptance: Acceptance,
    },

    LastApplied(LastAppliedStatus),
    NoStoredManifest(NoStoredManifest),
    BaselineVersion {
        api_version: String,
        not_compared: Vec<Path>,
    },
    UnknownFields(Vec<Path>),
    AdditionsUnknown,
    ScaledToZero(Timestamp),
    /// Nobody owns the replicas, and no autoscaler could be looked for.
    ScalerUnknown,
    /// The second has applied a whole manifest over the first one's.
    SecondApplier {
        first: Owners,
        second: Arc<Owner>,
    },
    /// The release that was asked about lists it, but this other one deployed it last.
    DeployedByOther(ReleaseId),
    Missing,
    /// A Job that its release lists does not exist, and we lack its manifest.
    JobMayHaveFinished,
    /// It does not exist, and its release does not show whether it was ever created.
    MayNeverHaveExisted,
    /// Its release lists it, and the saved objects have nothing of its kind from its namespace.
    NotSaved,
    /// An applier of `stringData` writes these keys without owning them.
    MayBeOverwritten(Vec<Path>),
    Idle {
        idle_reason: IdleReason,
        release: Option<ReleaseId>,
    },

    Estimate(NoDryRun),
    EstimateAcrossVersions,
    ServerWarning(String),
    LastAppliedRemoved,
    SecondApplyFails,
    UnmatchedConflict(ReportedConflict),
    Caveat(Caveat),
    Recreated,
    /// The object is deleted to be created again, and the creation is refused.
    LeftDeleted,
    /// A StatefulSet's volume claims are deleted: those of so many replicas, or else all.
    DeletesClaims {
        replicas: Option<u64>,
    },
    /// The deploy creates an object that somebody has deleted.
    UndoesDeletion,
    /// A workload stops reading this ConfigMap or Secret, and its new one lacks the hand edits to these keys.
    LeavesEditsBehind {
        id: Identity,
        paths: Vec<Path>,
    },
    /// A client-side patch loses these declared ports.
    LosesPorts(Vec<Path>),
    /// The object is the resource of a release, whose objects are deleted with it.
    DeletesRelease,
    /// The same deploy first writes this quota or LimitRange.
    UncheckedLimit(Identity),
    /// A CRD no longer has these fields.
    DropsFromSchema(Vec<String>),
    TooLargeForClientSide,
    /// The object is deployed in this way, and the plan is for another.
    DeployedOtherwise {
        tool: &'static Tool,
        method: Method,
        manager: String,
    },
    /// Its chart may call `lookup`.
    MayTakeLiveValues,
    /// The planned release deletes it, although this other one has taken it over.
    DeletedFromOther(ReleaseId),
    /// This other release deploys it now.
    TakenFromOther(ReleaseId),
    /// The release has these objects, and the input does not.
    InputLacks {
        release: ReleaseId,
        ids: Vec<Identity>,
    },
    NotInInput {
        release: ReleaseId,
        keep_reason: Option<KeepReason>,
    },

    DamagedAuditLines(usize),
    Unverified(NoDryRun),
}

impl Note {
    pub fn of_recreation(is_refused: bool) -> Self {
        if is_refused { Self::LeftDeleted } else { Self::Recreated }
    }
}
