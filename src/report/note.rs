//! Limits on, and caveats to, the answer for one object.
//!
//! The code and the sentence of each note.

use std::sync::Arc;

use jiff::Timestamp;

use super::builder::ReportBuilder;
use super::deployer_notes;
use super::unread::{self, FailedRead};
use crate::apply::dry_run::NoDryRun;
use crate::apply::server_side::ReportedConflict;
use crate::config::Need;
use crate::config::accept::{self, Acceptance};
use crate::deployers::kubectl::last_applied::Trust;
use crate::deployers::release::{KeepReason, ReleaseId};
use crate::deployers::{Caveat, IdleReason, Method, NoStoredManifest, Tool};
use crate::model::Named;
use crate::model::entry::{Owner, Owners, labels};
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::problem::counted;
use crate::output::note::{NoteCode, NoteReport};
use crate::store::ReadError;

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
    NotRead(FailedRead),
    UnseenAccepted {
        need: Need,
        acceptance: Acceptance,
    },

    LastApplied(Trust),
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
    Missing,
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
    /// The object is deployed in this way, and the plan is for another.
    DeployedOtherwise {
        tool: &'static Tool,
        method: Method,
        manager: String,
    },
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

pub fn worded(code: NoteCode, message: impl Into<String>) -> NoteReport {
    NoteReport { code, message: message.into() }
}

impl ReportBuilder<'_> {
    pub fn notes(&self, notes: &[Note]) -> Vec<NoteReport> {
        notes.iter().map(|note| self.note(note)).collect()
    }

    fn screened(&self, note: NoteReport) -> NoteReport {
        NoteReport { message: self.redactor.hide_credentials(note.message), ..note }
    }

    /// Only what a server said is scrubbed. A gap in a sentence of our own would give a value away.
    fn note(&self, note: &Note) -> NoteReport {
        match note {
            Note::Untracked => worded(
                NoteCode::Untracked,
                "This object is not tracked: it has no managedFields, and the server records no writer until its \
                 first server-side apply.",
            ),
            Note::NoManagedFields => worded(
                NoteCode::NoManagedFields,
                "This copy has no managedFields, so no owner is known. kubectl leaves them out unless it is given \
                 --show-managed-fields.",
            ),
            Note::DamagedEntry => {
                worded(NoteCode::DamagedEntry, "An entry is damaged, so fields may have owners that are not shown.")
            }
            Note::IncompleteCopy => worded(
                NoteCode::IncompleteCopy,
                "This copy lacks fields that its managedFields list. It may have been cut short or edited.",
            ),
            Note::UnknownStep => {
                worded(NoteCode::UnknownStep, "An entry has steps of an unknown kind. Like the server, we skip them.")
            }
            Note::DuplicateKeys(paths) => worded(
                NoteCode::DuplicateKeys,
                format!("Items that share a key are owned together: {}.", self.abridged_paths(paths, 3)),
            ),
            Note::StringData(appliers) => worded(
                NoteCode::StringData,
                format!(
                    "{} applied stringData, which is stored as data: stringData.KEY stands for data.KEY, and the \
                     next apply overwrites that key with no conflict.",
                    labels(appliers)
                ),
            ),
            Note::Deleting => worded(
                NoteCode::Deleting,
                "This object is being deleted. It goes as soon as its last finalizer is removed, by an apply too.",
            ),

            Note::OtherVersion { writers, api_version } => worded(
                NoteCode::OtherVersion,
                format!(
                    "{} wrote as {api_version}, not {}. Its paths were looked up in that version.",
                    labels(writers),
                    self.id.api_version
                ),
            ),
            Note::VersionNotRead { writers, api_version } => worded(
                NoteCode::VersionNotRead,
                format!(
                    "{} wrote as {api_version}, and the object could only be read as {}. Fields that the two may \
                     name differently are marked uncertain.",
                    labels(writers),
                    self.id.api_version
                ),
            ),
            Note::NoSchema => worded(
                NoteCode::NoSchema,
                "No schema at hand says whether some maps and lists are owned whole or only as empty containers, \
                 so they are marked uncertain.",
            ),
            Note::NotRead(gap) => self.screened(unread::note(gap)),
            Note::UnseenAccepted { need, acceptance } => worded(
                NoteCode::UnseenAccepted,
                format!("Not seen: {} (accepted{}).", need.name(), accept::terms(acceptance)),
            ),

            Note::LastApplied(trust) => on_last_applied(trust),
            Note::NoStoredManifest(missing) => self.screened(on_missing_record(missing)),
            Note::BaselineVersion { api_version, not_compared } => worded(
                NoteCode::BaselineVersion,
                format!(
                    "The baseline is in {api_version}, and the object could not be read in that version. Not \
                     compared: {}.",
                    self.abridged_paths(not_compared, 3)
                ),
            ),
            Note::UnknownFields(paths) => worded(
                NoteCode::UnknownField,
                format!("Declared, but not a field of this kind, so never stored: {}.", self.abridged_paths(paths, 3)),
            ),
            Note::AdditionsUnknown => worded(
                NoteCode::AdditionsUnknown,
                "Without their owners, not every added field can be told from a default, so some may not be reported.",
            ),
            Note::ScaledToZero(time) => {
                worded(NoteCode::Scaled, format!("It was scaled to 0 at {time}, by its events, which name nobody."))
            }
            Note::ScalerUnknown => worded(
                NoteCode::Scaled,
                "It was scaled, by nobody known. That is drift unless an autoscaler did it, and none could be looked for.",
            ),
            Note::SecondApplier { first, second } => worded(
                NoteCode::AppliedSince,
                format!(
                    "{second} has applied over {first}. If it has taken the object over for good, the command fix \
                     with --transfer and --to hands it the fields of {first}.",
                    first = labels(first),
                    second = second.manager,
                ),
            ),
            Note::Missing => worded(NoteCode::Missing, "This object is declared, but does not exist."),
            Note::MayBeOverwritten(paths) => worded(
                NoteCode::StringData,
                format!(
                    "The applier may have overwritten {} since: it applies stringData, which leaves the owner as it is.",
                    self.abridged_paths(paths, 3)
                ),
            ),
            Note::Idle { idle_reason, release } => deployer_notes::on_idleness(*idle_reason, release.as_ref()),

            Note::Estimate(why) => worded(
                NoteCode::Estimate,
                format!(
                    "This is an estimate, because {}. Validation, admission and some defaults are not checked.",
                    because(*why)
                ),
            ),
            Note::EstimateAcrossVersions => worded(
                NoteCode::OtherVersion,
                "Entries in another API version are taken to use this version's paths, so conflicts may be missed.",
            ),
            Note::ServerWarning(text) => {
                worded(NoteCode::ServerWarning, format!("The server warns: {}", self.redactor.hide_quoted_values(text)))
            }
            Note::LastAppliedRemoved => {
                worded(NoteCode::LastAppliedRemoved, "This apply deletes the last-applied annotation.")
            }
            Note::SecondApplyFails => worded(
                NoteCode::SecondApplyFails,
                "kubectl applies once and takes over the client-side applied fields, but its second apply is \
                 refused, and it only warns. Every later apply of this manifest will fail.",
            ),
            Note::UnmatchedConflict(ReportedConflict { message, field }) => worded(
                NoteCode::UnmatchedConflict,
                format!(
                    "The server also reports a {message}: {}, which fits no entry that we read.",
                    self.redactor.hide_quoted_credentials(field)
                ),
            ),
            Note::Caveat(caveat) => deployer_notes::on_caveat(caveat),
            Note::Recreated => worded(NoteCode::Recreated, "The object is DELETED and created again."),
            Note::DeployedOtherwise { tool, method, manager } => {
                deployer_notes::on_other_deployer(tool, *method, manager)
            }
            Note::InputLacks { release, ids } => deployer_notes::on_shortfall(release, ids),
            Note::NotInInput { release, keep_reason } => deployer_notes::on_departure(release, *keep_reason),

            Note::DamagedAuditLines(count) => worded(
                NoteCode::DamagedAuditLines,
                format!("Skipped {} of the audit log.", counted(*count, "damaged line")),
            ),
            Note::Unverified(why) => {
                worded(NoteCode::Unverified, format!("This patch is unverified, because {}.", because(*why)))
            }
        }
    }
}

fn because(why: NoDryRun) -> &'static str {
    match why {
        NoDryRun::Offline => "no server was asked",
        NoDryRun::NoRights => "you may not write this object, even as a dry run",
        NoDryRun::WebhookHasSideEffects => "a webhook does not support dry runs",
        NoDryRun::KindIsNew => "its kind does not exist until this input is applied",
        NoDryRun::NamespaceIsNew => "its namespace does not exist until this input is applied",
        NoDryRun::AccountIsNew => "its ServiceAccount does not exist until this input is applied",
        NoDryRun::OnlyByCreating => "only a real creation would show it",
    }
}

pub fn on_last_applied(trust: &Trust) -> NoteReport {
    match trust {
        Trust::Current(since) => worded(
            NoteCode::AppliedSince,
            format!("{} has applied since, so last-applied may be stale.", labels(since)),
        ),
        Trust::Unreadable => {
            worded(NoteCode::UnreadableLastApplied, "Last-applied is unreadable: it is not a JSON object.")
        }
        Trust::Foreign => {
            worded(NoteCode::ForeignLastApplied, "Last-applied describes another object; it was copied here.")
        }
        Trust::Rewritten(by) => worded(
            NoteCode::RewrittenLastApplied,
            format!("Last-applied was rewritten by {}, so it proves nothing.", labels(by)),
        ),
        Trust::Stale(by) => {
            worded(NoteCode::StaleLastApplied, format!("Last-applied is stale: {} has applied since.", labels(by)))
        }
    }
}

pub fn on_missing_record(missing: &NoStoredManifest) -> NoteReport {
    let (name, why) = match missing {
        NoStoredManifest::NotInRelease { name, revision } => {
            (name, format!("revision {revision} does not have this object"))
        }
        NoStoredManifest::Unreadable { name, cause } => (name, cause.clone()),
        NoStoredManifest::Release { name, error: ReadError::Absent } => (name, "it has no deployed revision".into()),
        NoStoredManifest::Release { name, error: ReadError::Unavailable } => {
            (name, "its release Secret is only in the cluster".into())
        }
        NoStoredManifest::Release { name, error: ReadError::Forbidden(problem) | ReadError::Failed(problem) } => {
            (name, problem.message.clone())
        }
    };
    worded(NoteCode::HelmUnreadable, format!("Helm release {name} is no baseline: {why}."))
}

#[test]
fn the_manual_lists_exactly_these_codes() {
    use std::collections::BTreeSet;

    use strum::VariantArray;

    let section = include_str!("../../docs/output.md").split("## ").find(|section| section.starts_with("Note codes"));
    let listed: BTreeSet<_> = section.unwrap().split('`').skip(1).step_by(2).collect();
    assert_eq!(listed, NoteCode::VARIANTS.iter().map(|code| code.name()).collect());
}
