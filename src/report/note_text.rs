//! The code and the sentence of each [`Note`]. Those about a deployer are in `deployer`.

use super::builder::ReportBuilder;
use super::deployer;
use super::note::Note;
use super::unread::{FailedRead, SideRead};
use crate::apply::dry_run::{Dependency, NoDryRun};
use crate::apply::server_side::ReportedConflict;
use crate::config::accept::{self};
use crate::deployers::NoStoredManifest;
use crate::deployers::kubectl::last_applied::LastAppliedStatus;
use crate::model::Named;
use crate::model::entry::labels;
use crate::model::problem::{abridged, counted};
use crate::output::note::{NoteCode, NoteReport};
use crate::store::ReadError;

impl ReportBuilder<'_> {
    pub fn notes(&self, notes: &[Note]) -> Vec<NoteReport> {
        notes.iter().map(|note| self.note(note)).collect()
    }

    fn without_credentials(&self, note: NoteReport) -> NoteReport {
        NoteReport { message: self.redactor.hide_credentials(note.message), ..note }
    }

    /// Only text from a server is searched for the object's hidden values. A gap in our own words would reveal one.
    fn note(&self, note: &Note) -> NoteReport {
        match note {
            Note::Untracked => NoteReport::new(
                NoteCode::Untracked,
                "This object is not tracked: it has no managedFields, and the server records no writer until its \
                 first server-side apply.",
            ),
            Note::NoManagedFields => NoteReport::new(
                NoteCode::NoManagedFields,
                "This copy has no managedFields, so no owner is known. kubectl leaves them out unless it is given \
                 --show-managed-fields.",
            ),
            Note::DamagedEntry => NoteReport::new(
                NoteCode::DamagedEntry,
                "An entry is damaged, so fields may have owners that are not shown.",
            ),
            Note::IncompleteCopy => NoteReport::new(
                NoteCode::IncompleteCopy,
                "This copy lacks fields that its managedFields list. It may have been cut short or edited.",
            ),
            Note::UnknownStep => NoteReport::new(
                NoteCode::UnknownStep,
                "An entry has steps of an unknown kind. Like the server, we skip them.",
            ),
            Note::DuplicateKeys(paths) => NoteReport::new(
                NoteCode::DuplicateKeys,
                format!("Items that share a key are owned together: {}.", self.abridged_paths(paths, 3)),
            ),
            Note::StringData(appliers) => NoteReport::new(
                NoteCode::StringData,
                format!(
                    "{} applied stringData, which is stored as data: stringData.KEY stands for data.KEY, and the \
                     next apply overwrites that key with no conflict.",
                    labels(appliers)
                ),
            ),
            Note::Deleting => NoteReport::new(
                NoteCode::Deleting,
                "This object is being deleted. It goes as soon as its last finalizer is removed, by an apply too.",
            ),

            Note::OtherVersion { writers, api_version } => NoteReport::new(
                NoteCode::OtherVersion,
                format!(
                    "{} wrote as {api_version}, not {}. Its paths were looked up in that version.",
                    labels(writers),
                    self.id.api_version
                ),
            ),
            Note::VersionNotRead { writers, api_version } => NoteReport::new(
                NoteCode::VersionNotRead,
                format!(
                    "{} wrote as {api_version}, and the object could only be read as {}. Fields that the two may \
                     name differently are marked uncertain.",
                    labels(writers),
                    self.id.api_version
                ),
            ),
            Note::NoSchema => NoteReport::new(
                NoteCode::NoSchema,
                "No schema at hand says whether some maps and lists are owned whole or only as empty containers, \
                 so they are marked uncertain.",
            ),
            Note::NotRead(read) => self.without_credentials(on_failed_read(read)),
            Note::UnseenAccepted { need, acceptance } => NoteReport::new(
                NoteCode::UnseenAccepted,
                format!("Not seen: {} (accepted{}).", need.name(), accept::terms(acceptance)),
            ),

            Note::LastApplied(trust) => on_last_applied(trust),
            Note::NoStoredManifest(missing) => self.without_credentials(on_no_stored_manifest(missing)),
            Note::BaselineVersion { api_version, not_compared } => NoteReport::new(
                NoteCode::BaselineVersion,
                format!(
                    "The baseline is in {api_version}, and the object could not be read in that version. Not \
                     compared: {}.",
                    self.abridged_paths(not_compared, 3)
                ),
            ),
            Note::UnknownFields(paths) => NoteReport::new(
                NoteCode::UnknownField,
                format!("Declared, but not a field of this kind, so never stored: {}.", self.abridged_paths(paths, 3)),
            ),
            Note::AdditionsUnknown => NoteReport::new(
                NoteCode::AdditionsUnknown,
                "Without their owners, not every added field can be told from a default, so some may not be reported.",
            ),
            Note::ScaledToZero(time) => {
                NoteReport::new(NoteCode::Scaled, format!("Its Events show that it was scaled to 0 at {time}."))
            }
            Note::ScalerUnknown => NoteReport::new(
                NoteCode::Scaled,
                "It was scaled, by nobody known. That is drift unless an autoscaler did it, and none could be looked for.",
            ),
            Note::SecondApplier { first, second } => NoteReport::new(
                NoteCode::AppliedSince,
                format!(
                    "{second} has applied over {first}. If it has taken the object over for good, the command fix \
                     with --transfer and --to hands it the fields of {first}.",
                    first = labels(first),
                    second = second.manager,
                ),
            ),
            Note::Superseded { successor, is_certain: true } => NoteReport::new(
                NoteCode::NotReconciled,
                format!(
                    "The last apply had {} in its place, so the next one does not touch it.",
                    successor.reference()
                ),
            ),
            Note::Superseded { successor, is_certain: false } => NoteReport::new(
                NoteCode::NotReconciled,
                format!(
                    "The workloads read {} in its place, so the next apply may not have it.",
                    successor.reference()
                ),
            ),
            Note::Missing => NoteReport::new(NoteCode::Missing, "This object is declared, but does not exist."),
            Note::JobMayHaveFinished => NoteReport::new(
                NoteCode::Missing,
                "This Job does not exist. It may have removed itself when it finished: -f with its manifest would tell.",
            ),
            Note::MayNeverHaveExisted => NoteReport::new(
                NoteCode::Missing,
                "This object does not exist. It was deleted, or its release has not created it yet.",
            ),
            Note::NotSaved => NoteReport::new(
                NoteCode::Missing,
                "The input lacks this object, and any other of its kind beside it. It was deleted, or not saved.",
            ),
            Note::MayBeOverwritten(paths) => NoteReport::new(
                NoteCode::StringData,
                format!(
                    "The applier may have overwritten {} since: it applies stringData, which leaves the owner as it is.",
                    self.abridged_paths(paths, 3)
                ),
            ),
            Note::Idle { idle_reason, release } => deployer::on_idle(*idle_reason, release.as_ref()),

            Note::Estimate(why) => NoteReport::new(
                NoteCode::Estimate,
                format!(
                    "This is an estimate, because {}. Validation, admission and some defaults are not checked.",
                    reason_for_no_dry_run(*why)
                ),
            ),
            Note::EstimateAcrossVersions => NoteReport::new(
                NoteCode::OtherVersion,
                "Entries in another API version are taken to use this version's paths, so conflicts may be missed.",
            ),
            Note::ServerWarning(text) => NoteReport::new(
                NoteCode::ServerWarning,
                format!("The server warns: {}.", self.redactor.hide_quoted_values(text).trim_end_matches('.')),
            ),
            Note::LastAppliedRemoved => {
                NoteReport::new(NoteCode::LastAppliedRemoved, "This apply deletes the last-applied annotation.")
            }
            Note::DeployedByOther(other) => NoteReport::new(
                NoteCode::Shared,
                format!("The {other} has this object too, and deployed it last. Each deploy undoes the other's."),
            ),
            Note::MayTakeLiveValues => NoteReport::new(
                NoteCode::Unforeseeable,
                "Its chart may keep its live values, by `lookup`, as charts do with a password. The edit can then be \
                 meant to stay. `plan` tells, if `helm template` has --dry-run=server.",
            ),
            Note::DeletedFromOther(other) => NoteReport::new(
                NoteCode::Shared,
                format!("The {other} has taken it over, and LOSES it. Helm deletes it whoever its annotations name."),
            ),
            Note::TakenFromOther(other) => NoteReport::new(
                NoteCode::Shared,
                format!("The {other} deploys this object now. Until that drops it, each deploy undoes the other's."),
            ),
            Note::SecondApplyFails => NoteReport::new(
                NoteCode::SecondApplyFails,
                "kubectl applies once and takes over the client-side applied fields, but its second apply is \
                 refused, and it only warns. Every later apply of this manifest will fail.",
            ),
            Note::UnmatchedConflict(ReportedConflict { message, field }) => NoteReport::new(
                NoteCode::UnmatchedConflict,
                format!(
                    "The server also reports a {message}: {}, which fits no entry that we read.",
                    self.redactor.hide_quoted_credentials(field)
                ),
            ),
            Note::Caveat(caveat) => deployer::on_caveat(caveat),
            Note::DeletesClaims { replicas: None } => NoteReport::new(
                NoteCode::DeletesClaims,
                "Its volume claims are DELETED too, with their data: its policy has whenDeleted: Delete.",
            ),
            Note::DeletesClaims { replicas: Some(count) } => NoteReport::new(
                NoteCode::DeletesClaims,
                format!(
                    "It stays, but the volume claims of {} are DELETED, with their data: its policy has whenScaled: \
                     Delete.",
                    counted(*count as usize, "replica")
                ),
            ),
            Note::UndoesDeletion => {
                NoteReport::new(NoteCode::UndoesEdit, "It was deleted since its last deploy, and is created again.")
            }
            Note::LeavesEditsBehind { id, paths } => NoteReport::new(
                NoteCode::UndoesEdit,
                format!(
                    "It stops reading {}. The one in its place lacks the hand edit to {}.",
                    id.reference(),
                    self.abridged_paths(paths, 4)
                ),
            ),
            Note::LosesPorts(paths) => NoteReport::new(
                NoteCode::LosesPorts,
                format!(
                    "It will LACK {}, which the manifest declares. A client-side patch cannot tell ports of one number \
                     apart, and a server-side apply can.",
                    self.abridged_paths(paths, 4)
                ),
            ),
            Note::DeletesRelease => {
                NoteReport::new(NoteCode::DeletesRelease, "What it has deployed is DELETED with it.")
            }
            Note::UncheckedLimit(limit) => NoteReport::new(
                NoteCode::Estimate,
                format!("It was not checked against {}, which this deploy writes first.", limit.reference()),
            ),
            Note::DropsFromSchema(paths) => NoteReport::new(
                NoteCode::DropsFromSchema,
                format!("Every object of its kind LOSES what the new schema lacks: {}.", abridged(paths, 4)),
            ),
            Note::TooLargeForClientSide => NoteReport::new(
                NoteCode::TooLargeForClientSide,
                "Only a server-side apply can create it. It is too large for the annotation of a plain kubectl apply.",
            ),
            Note::Recreated => NoteReport::new(
                NoteCode::Recreated,
                "The object is DELETED and created again. Whatever it holds that the manifest does not is lost.",
            ),
            Note::LeftDeleted => NoteReport::new(
                NoteCode::LeftDeleted,
                "The object is DELETED first, and its manifest is then refused. It is lost with all that it holds.",
            ),
            Note::DeployedOtherwise { tool, method, manager } => deployer::on_other_deployer(tool, *method, manager),
            Note::InputLacks { release, ids } => deployer::on_input_lacks(release, ids),
            Note::NotInInput { release, keep_reason } => deployer::on_not_in_input(release, *keep_reason),

            Note::DamagedAuditLines(count) => NoteReport::new(
                NoteCode::DamagedAuditLines,
                format!("Skipped {} of the audit log.", counted(*count, "damaged line")),
            ),
            Note::Unverified(why) => NoteReport::new(
                NoteCode::Unverified,
                format!("This patch is unverified, because {}.", reason_for_no_dry_run(*why)),
            ),
        }
    }
}

fn reason_for_no_dry_run(why: NoDryRun) -> &'static str {
    match why {
        NoDryRun::Offline => "no server was asked",
        NoDryRun::NoRights => "you may not write this object, even as a dry run",
        NoDryRun::GrantsMoreRights => {
            "it grants rights that you lack, so the server refuses it from you. A deploy as the same user FAILS"
        }
        NoDryRun::WebhookHasSideEffects => "a webhook does not support dry runs",
        NoDryRun::KindIsNew => "its kind does not exist until this input is applied",
        NoDryRun::KindChanges => {
            "this input changes the schema of its kind, and the server can only check it against the old one"
        }
        NoDryRun::NamespaceIsNew => "its namespace does not exist until this input is applied",
        NoDryRun::WrittenFirst(dependency) => match dependency {
            Dependency::Account => "its ServiceAccount does not exist until this input is applied",
            Dependency::PriorityClass => "its PriorityClass does not exist until this input is applied",
            Dependency::Role => "its role does not exist until this input is applied",
            Dependency::Quota => "a quota refuses it now. This input first changes a quota, which may not be enough",
            Dependency::LimitRange => {
                "a LimitRange refuses it now. This input first changes one, which may not be enough"
            }
            Dependency::NodePort => "its node port is taken until this input frees it",
        },
        NoDryRun::OnlyByCreating => "the server can check it only by really creating it",
    }
}

pub fn on_last_applied(trust: &LastAppliedStatus) -> NoteReport {
    match trust {
        LastAppliedStatus::Current(since) => NoteReport::new(
            NoteCode::AppliedSince,
            format!("{} has applied since, so last-applied may be stale.", labels(since)),
        ),
        LastAppliedStatus::Unreadable => {
            NoteReport::new(NoteCode::UnreadableLastApplied, "Last-applied is unreadable: it is not a JSON object.")
        }
        LastAppliedStatus::Foreign => {
            NoteReport::new(NoteCode::ForeignLastApplied, "Last-applied describes another object; it was copied here.")
        }
        LastAppliedStatus::Rewritten(by) => NoteReport::new(
            NoteCode::RewrittenLastApplied,
            format!("Last-applied was rewritten by {}, so it proves nothing.", labels(by)),
        ),
        LastAppliedStatus::Stale(by) => NoteReport::new(
            NoteCode::StaleLastApplied,
            format!("Last-applied is stale: {} has applied since.", labels(by)),
        ),
    }
}

fn on_no_stored_manifest(missing: &NoStoredManifest) -> NoteReport {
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
    NoteReport::new(NoteCode::HelmUnreadable, format!("Helm release {name} is no baseline: {why}."))
}

fn on_failed_read(FailedRead { read, error }: &FailedRead) -> NoteReport {
    let consequence = match read {
        SideRead::Release(name) => {
            return on_no_stored_manifest(&NoStoredManifest::Release { name: name.name.clone(), error: error.clone() });
        }
        SideRead::Version(api_version) => format!("The object was not read as {api_version}"),
        SideRead::Schema => "The server's schema of this kind was not read".into(),
        SideRead::Autoscalers => "An autoscaler may target this object, but none could be looked for".into(),
        SideRead::Events => "Its events, which may record a scaling, were not read".into(),
        SideRead::ServedVersions => "The versions in which this kind is served were not read".into(),
        SideRead::ReleaseResource(release) => {
            format!("{release} was not read, so its settings are taken to be the usual ones")
        }
        SideRead::DeployerSettings(id) => format!("Its deployer's settings in {id} were not read"),
        SideRead::Inventories(kind) => format!("It names no {kind}, and one that lists it could not be looked for"),
        SideRead::Rollouts => "Its rollouts were not read".into(),
        SideRead::Revisions(name) => format!("The revisions of Helm release {} were not read", name.name),
        SideRead::Related("Pod") => "The Pods that read it were not looked at".into(),
        SideRead::Related(kind) => format!("Its {kind}s were not read, so changes to them are left out"),
        SideRead::Readers => "A newer one may have replaced it, but the workloads that would tell were not read".into(),
        SideRead::Workload => "The workload of this Pod was not read".into(),
        SideRead::OriginObject(id) => format!("A value was not followed to {id}"),
        SideRead::OriginKind(kind) => format!("A value may come from a {kind}, but none could be looked for"),
        SideRead::DryRun => "No dry run was made".into(),
    };
    match error {
        ReadError::Forbidden(problem) | ReadError::Failed(problem) => {
            NoteReport::new(NoteCode::NotRead, format!("{consequence}: {}.", problem.message))
        }
        ReadError::Absent | ReadError::Unavailable => NoteReport::new(NoteCode::NotRead, format!("{consequence}.")),
    }
}
