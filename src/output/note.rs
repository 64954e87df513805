//! A note as it is printed: a stable code for scripts, and a sentence for people.

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

/// Part of the JSON contract.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum NoteCode {
    Untracked,
    NoManagedFields,
    DamagedEntry,
    IncompleteCopy,
    UnknownStep,
    DuplicateKeys,
    StringData,
    Deleting,
    OtherVersion,
    VersionNotRead,
    NoSchema,
    UnknownField,
    NotRead,
    UnseenAccepted,
    StaleLastApplied,
    RewrittenLastApplied,
    UnreadableLastApplied,
    ForeignLastApplied,
    AppliedSince,
    HelmUnreadable,
    BaselineVersion,
    AdditionsUnknown,
    Scaled,
    Missing,
    NotReconciled,
    FailedRevision,
    Transformed,
    Encrypted,
    Unforeseeable,
    IgnoredFields,
    Shared,
    Estimate,
    ServerWarning,
    LastAppliedRemoved,
    SecondApplyFails,
    UnmatchedConflict,
    HelmAdoption,
    HelmHook,
    Recreated,
    LeftDeleted,
    DeletesClaims,
    DeletesRelease,
    DropsFromSchema,
    UndoesEdit,
    LosesPorts,
    TooLargeForClientSide,
    DeployedOtherwise,
    Prunes,
    NotInInput,
    HistoryBegins,
    RevisionsGone,
    NoValuesKept,
    LogSpan,
    DamagedAuditLines,
    Unverified,
    Warning,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct NoteReport {
    pub code: NoteCode,
    pub message: String,
}

impl NoteReport {
    pub fn new(code: NoteCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

#[test]
fn the_manual_lists_exactly_these_codes() {
    use std::collections::BTreeSet;

    use crate::model::Named;

    let section =
        include_str!("../../docs/reference/output.md").split("## ").find(|section| section.starts_with("Note codes"));
    let listed: BTreeSet<_> = section.unwrap().split('`').skip(1).step_by(2).collect();
    assert_eq!(listed, NoteCode::VARIANTS.iter().map(|code| code.name()).collect());
}
