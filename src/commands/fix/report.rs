//! Puts the results of `fix` into words: a patch with its consequences, the reasons to refuse one, and the suggested
//! repairs. The report types also give the JSON its keys.

use serde::Serialize;
use serde_json::Value;

use super::analysis::{Move, Refusal, Repair, Warning};
use super::suggestions::{Suggestion, SuggestionReason};
use crate::apply::dry_run::NoDryRun;
use crate::model::Named;
use crate::model::entry::{Entry, Owner};
use crate::model::object::split_api_version;
use crate::model::path::Path;
use crate::model::problem::{Problem, counted};
use crate::model::shell::quote;
use crate::output::manager::Manager;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::notice::Notice;
use crate::output::report::{Report, Visibility};
use crate::report::ReportBuilder;
use crate::report::note::Note;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepairReport {
    /// It names fields, and holds none of their values.
    pub patch: Value,
    /// Sends the patch from standard input, and passes a script's arguments on to kubectl.
    #[serde(skip)]
    pub command: String,
    #[serde(rename = "verified")]
    pub is_verified: bool,
    pub moves: Vec<MoveReport>,
    pub deleted_by_next_apply: PathList,
    pub reset_by_next_apply: PathList,
    pub unowned: PathList,
}

/// Paths under a heading. JSON has only the paths.
#[derive(Serialize)]
#[serde(transparent)]
pub struct PathList {
    #[serde(skip)]
    pub title: String,
    pub paths: Vec<Path>,
}

#[derive(Serialize)]
pub struct MoveReport {
    pub from: Manager,
    /// `None` for a release.
    pub to: Option<Manager>,
    #[serde(rename = "paths")]
    pub fields: PathList,
}

#[derive(Serialize)]
pub struct SuggestionReport {
    pub code: &'static str,
    pub message: String,
    pub command: String,
}

impl ReportBuilder<'_> {
    /// The patch repeats every path of every entry. A credential in a path must not be printed, and hiding it would
    /// break the patch.
    pub fn check_printable<'e>(&self, entries: impl IntoIterator<Item = &'e Entry>) -> Result<(), Problem> {
        let mut paths = entries.into_iter().flat_map(|entry| entry.fields.members());
        paths
            .find(|path| self.redactor.hides_part_of_path(path))
            .map_or(Ok(()), |path| Err(self.credential_in_path(&path)))
    }

    pub fn credential_in_path(&self, path: &Path) -> Problem {
        let message = format!("the patch would have to name {}, which holds a credential", self.path_text(path));
        let hint = "run it again with --show-secrets, and keep the script as you would the credential";
        Problem::new(message).hint(hint).about("refused")
    }

    pub fn repair(
        &self,
        repair: &Repair,
        patch: Value,
        no_dry_run: Option<NoDryRun>,
        read_notes: &[Note],
    ) -> Report<RepairReport> {
        let new_owner =
            repair.moves.iter().find_map(|moved| moved.to.as_ref()).map(|owner| owner.label()).unwrap_or_default();
        let condition = if repair.knows_manifest { "as the manifest lacks" } else { "unless its manifest has" };
        let next_apply = |effect: &str| format!("The next apply by {new_owner} will {effect}, {condition} them:");

        let body = RepairReport {
            patch,
            command: self.patch_command(),
            is_verified: no_dry_run.is_none(),
            moves: repair.moves.iter().map(|moved| self.move_report(moved)).collect(),
            deleted_by_next_apply: self.path_list(next_apply("DELETE these"), &repair.deleted_by_next_apply),
            reset_by_next_apply: self.path_list(next_apply("RESET these to defaults"), &repair.reset_by_next_apply),
            unowned: self.path_list("These will be unowned:".into(), &repair.unowned),
        };

        let notes: Vec<_> = read_notes.iter().cloned().chain(no_dry_run.map(Note::Unverified)).collect();
        let mut report = self.report(&notes, body);
        report.notes.splice(..0, repair.warnings.iter().map(|warning| self.repair_warning(warning)));
        report
    }

    fn path_list(&self, title: String, paths: &[Path]) -> PathList {
        PathList { title, paths: self.paths(paths) }
    }

    fn move_report(&self, Move { from, to, paths }: &Move) -> MoveReport {
        let title = match to {
            Some(to) => format!("These move from {} to {}:", entry_name(from), entry_name(to)),
            None => format!("{} gives these up:", entry_name(from)),
        };
        MoveReport { from: Manager::of(from), to: to.as_ref().map(Manager::of), fields: self.path_list(title, paths) }
    }

    pub fn patch_command(&self) -> String {
        let id = self.id;
        let (group, version) = split_api_version(&id.api_version);
        let kind = if group.is_empty() { id.kind.to_lowercase() } else { format!("{}.{version}.{group}", id.kind) };
        let target = quote(&format!("{kind}/{}", id.name));

        let mut command = self.cluster_flags.script_command("kubectl patch");
        command.extend(id.namespace.iter().map(|name| format!(" {}", quote(&format!("--namespace={name}")))));
        format!("{command} \"$@\" --type=json --patch-file=/dev/stdin {target}")
    }

    fn repair_warning(&self, warning: &Warning) -> NoteReport {
        let message = match warning {
            Warning::IgnoresOwnership(owner) => format!(
                "{} prunes by its own record of the manifest, and not by ownership. This protects the fields only \
                 from a server-side apply. For a client-side one, remove them with kubectl apply edit-last-applied.",
                owner.label()
            ),
            Warning::NewApplier(name) => format!(
                "{name} has not applied this object server-side yet, and no other kind of write prunes by ownership. \
                 Check that the name is spelled as it will apply."
            ),
            Warning::Unprotected(park) => format!(
                "An unowned field is not protected: any apply overwrites it with no conflict, and it is pruned when \
                 its list item or its last owned sibling is dropped. To keep it safe, park it under another name \
                 instead{}",
                park.as_ref().map_or(" by adding --park handover".into(), |step| format!(": `{}`", self.command(step)))
            ),
            Warning::StopsTracking => {
                "No entry will be left, so the server stops tracking this object until its next server-side apply."
                    .into()
            }
        };
        NoteReport { code: NoteCode::Warning, message }
    }

    pub fn refusal(&self, refusal: &Refusal) -> Problem {
        let problem = match refusal {
            Refusal::DamagedEntry => Problem::new("a patch would lose the damaged entry"),
            Refusal::NoResourceVersion => {
                Problem::new("the object has no resourceVersion to guard the patch with").hint("save it again, whole")
            }
            Refusal::NeverApplies(name) => {
                Problem::new(format!("{name} never applies server-side, so it would not act on these fields"))
                    .hint("name a manager that does, such as kubectl for `kubectl apply --server-side`")
            }
            Refusal::IgnoresOwnership { manager, method } => Problem::new(format!(
                "{manager} deploys this object by the method {}, which takes no notice of ownership, so the transfer would only \
                 hide these fields from drift",
                method.name()
            ))
            .hint("remove them with kubectl edit, or switch the deployer to server-side apply first"),
            Refusal::VersionNotRead(api_version) => {
                Problem::new(format!("the object cannot be read as {api_version}, so its paths there are not known"))
                    .hint("name a version that is served; a saved object must be in that version")
            }
            Refusal::PathsNotInVersion { api_version, paths } => {
                Problem::new(format!("{api_version} has no {}", self.abridged_paths(paths, 4)))
                    .hint("give those paths up first with --release MANAGER --field PATH, or leave them out")
            }
            Refusal::SideEffects(paths) => Problem::new(format!(
                "the patch would also change {}",
                self.abridged_paths(paths, 4)
            ))
            .hint(
                "a mutating webhook or a new default acts on every write; let an ordinary write take that change first",
            ),
            Refusal::EntriesNotKept => {
                Problem::new("in a dry run, the server did not keep the entries as they were sent").hint(
                    "it ignores the whole edit if one entry is invalid or names a removed version; `fix` with no \
                     action lists those",
                )
            }
            Refusal::DryRunRefused(message) => {
                Problem::new(format!("its dry run failed: {}", self.redactor.hide_quoted_values(message)))
            }
        };
        problem.about("refused")
    }

    pub fn suggestions(&self, suggestions: &[Suggestion], notes: &[Note]) -> Report<Vec<SuggestionReport>> {
        let is_empty = suggestions.is_empty() && notes.is_empty();
        let visibility = if is_empty { Visibility::Never(Notice::NoRepairs) } else { Visibility::Always };

        let suggestions = suggestions.iter().map(|suggestion| self.suggestion(suggestion)).collect();
        Report { visibility, ..self.report(notes, suggestions) }
    }

    fn suggestion(&self, Suggestion { reason, step }: &Suggestion) -> SuggestionReport {
        let (code, message) = match reason {
            SuggestionReason::Finding(finding) => (finding.kind.code().name(), finding.message()),
            SuggestionReason::HandEdits(paths) => {
                ("revert", format!("Put back the {} edited by hand.", counted(paths.len(), "field")))
            }
            SuggestionReason::EditsToKeep { caution } => {
                let caution = caution.map(|caution| format!(" But {caution}")).unwrap_or_default();
                ("keep", format!("Print the file that makes the hand edits last.{caution}"))
            }
            SuggestionReason::FormerApplier { owner, new_owner } => (
                "former-applier",
                format!("If {} no longer applies this object, hand its fields to {new_owner}.", owner.label()),
            ),
            SuggestionReason::AutoscalerHandover { autoscaler, manager } => (
                "autoscaler-handover",
                format!(
                    "HPA {autoscaler} targets it, but if {manager} drops replicas from its manifest now, they are reset."
                ),
            ),
        };
        SuggestionReport { code, message, command: self.command(step) }
    }
}

fn entry_name(owner: &Owner) -> String {
    format!("{} ({}, {})", owner.label(), owner.operation.name(), owner.api_version)
}
