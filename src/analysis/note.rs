//! Limits on, and caveats to, the answer for one object.

use super::repair::RepairWarning;
use super::surroundings::Gap;
use crate::apply::forecast::{ReportedConflict, Unasked};
use crate::model::entry::Owners;
use crate::model::path::Path;
use crate::tools::deployer::{Caveat, NoRecord};
use crate::tools::last_applied::Trust;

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

    LastApplied(Trust),
    NoRecord(NoRecord),
    BaselineVersion {
        api_version: String,
        not_compared: Vec<Path>,
    },
    UnknownFields(Vec<Path>),
    AdditionsUnknown,
    Missing,

    Estimate(Unasked),
    EstimateAcrossVersions,
    ServerWarning(String),
    LastAppliedRemoved,
    SecondApplyFails,
    UnmatchedConflict(ReportedConflict),
    Caveat(Caveat),

    DamagedAuditLines(usize),
    Unverified(Unasked),
    Repair(RepairWarning),
}
