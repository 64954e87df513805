//! Limits on, and caveats to, the answer for one object.

use std::sync::Arc;

use jiff::Timestamp;

use super::acceptance::Acceptance;
use super::repair::RepairWarning;
use super::surroundings::Gap;
use crate::apply::forecast::{ReportedConflict, Unasked};
use crate::model::config::Need;
use crate::model::entry::{Owner, Owners};
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::tools::deployer::{Method, Tool};
use crate::tools::last_applied::Trust;
use crate::tools::remarks::{Caveat, Idleness, NoRecord};
use crate::tools::unit::{Reprieve, Unit};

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

    OtherVersion {
        writers: Owners,
        api_version: String,
    },
    VersionNotRead {
        writers: Owners,
        api_version: String,
    },
    NoSchema,
    NotRead(Gap),
    UnseenAccepted {
        need: Need,
        acceptance: Acceptance,
    },

    LastApplied(Trust),
    NoRecord(NoRecord),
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
    Missing,
    /// An applier of `stringData` writes these keys without owning them.
    MayBeOverwritten(Vec<Path>),
    Idle {
        idleness: Idleness,
        unit: Option<Unit>,
    },

    Estimate(Unasked),
    EstimateAcrossVersions,
    ServerWarning(String),
    LastAppliedRemoved,
    SecondApplyFails,
    UnmatchedConflict(ReportedConflict),
    Caveat(Caveat),
    Recreated,
    /// The object is deployed in this way, and the plan is for another.
    DeployedOtherwise {
        tool: &'static Tool,
        method: Method,
        manager: String,
    },
    /// The unit has these objects, and the input does not.
    InputLacks {
        unit: Unit,
        ids: Vec<Identity>,
    },
    Left {
        unit: Unit,
        reprieve: Option<Reprieve>,
    },

    DamagedAuditLines(usize),
    Unverified(Unasked),
    Repair(RepairWarning),
}
