//! A patch with its consequences, the reasons to refuse one, and the repairs that suit an object.

use serde_json::Value;

use super::analysis::{Motive, Move, Repair, RepairRefusal, RepairWarning, Suggestion};
use crate::apply::dry_run::NoDryRun;
use crate::model::Named;
use crate::model::entry::Owner;
use crate::model::object::split_api_version;
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::output::manager::Manager;
use crate::output::notice::Notice;
use crate::output::report::{Report, Visibility};
use crate::report::ReportBuilder;
use crate::report::note::Note;

pub struct RepairReport {
    /// It names fields, and holds none of their values.
    pub patch: Value,
    /// Sends the patch from standard input, and passes a script's arguments on to kubectl.
    pub command: String,
    pub is_verified: bool,
    pub moves: Vec<MoveReport>,
    pub deleted_next: PathList,
    pub reset_next: PathList,
    pub unowned: PathList,
}

pub struct PathList {
    pub title: String,
    pub paths: Vec<Path>,
}

pub struct MoveReport {
    pub from: Manager,
    /// `None` for a release.
    pub to: Option<Manager>,
    pub fields: PathList,
}

pub struct SuggestionReport {
    pub code: &'static str,
    pub message: String,
    pub command: String,
}

impl ReportBuilder<'_> {
    /// The patch repeats every path of every entry. A credential in one can neither be printed nor be replaced.
    pub fn check_printable(&self, repair: &Repair) -> Result<(), Problem> {
        let mut paths = repair.entries.iter().flat_map(|entry| entry.fields.members());
        let Some(path) = paths.find(|path| self.redactor.hides_credential_in(path)) else { return Ok(()) };

        let message = format!("the patch would have to name {}, which holds a credential", self.path_text(&path));
        let hint = "run it again with --show-secrets, and keep the script as you would the credential";
        Err(Problem::new(message).hint(hint).about("refused"))
    }

    pub fn repair(
        &self,
        repair: &Repair,
        patch: Value,
        unverified: Option<NoDryRun>,
        gaps: &[Note],
    ) -> Report<RepairReport> {
        let heir =
            repair.moves.iter().find_map(|moved| moved.to.as_ref()).map(|owner| owner.label()).unwrap_or_default();
        let proviso = if repair.knows_manifest { "as the manifest lacks" } else { "unless its manifest has" };
        let next_apply = |deed: &str| format!("The next apply by {heir} will {deed}, {proviso} them:");

        let report = RepairReport {
            patch,
            command: self.patch_command(),
            is_verified: unverified.is_none(),
            moves: repair.moves.iter().map(|moved| self.moved(moved)).collect(),
            deleted_next: self.list(next_apply("DELETE these"), &repair.deleted_next),
            reset_next: self.list(next_apply("RESET these to defaults"), &repair.reset_next),
            unowned: self.list("These will be unowned:".into(), &repair.unowned),
        };

        let warnings = repair.warnings.iter().cloned().map(Note::Repair);
        let notes: Vec<_> = warnings.chain(gaps.iter().cloned()).chain(unverified.map(Note::Unverified)).collect();
        self.report(&notes, report)
    }

    fn list(&self, title: String, paths: &[Path]) -> PathList {
        PathList { title, paths: self.paths(paths) }
    }

    fn moved(&self, Move { from, to, paths }: &Move) -> MoveReport {
        let title = match to {
            Some(to) => format!("These move from {} to {}:", entry_name(from), entry_name(to)),
            None => format!("{} gives these up:", entry_name(from)),
        };
        MoveReport { from: Manager::of(from), to: to.as_ref().map(Manager::of), fields: self.list(title, paths) }
    }

    fn patch_command(&self) -> String {
        let id = self.id;
        let (group, version) = split_api_version(&id.api_version);
        let kind = if group.is_empty() { id.kind.to_lowercase() } else { format!("{}.{version}.{group}", id.kind) };
        let target = quote(&format!("{kind}/{}", id.name));

        let mut command = self.cluster_flags.script_line("kubectl patch");
        command.extend(id.namespace.iter().map(|name| format!(" {}", quote(&format!("--namespace={name}")))));
        format!("{command} \"$@\" --type=json --patch-file=/dev/stdin {target}")
    }

    pub fn repair_warning(&self, warning: &RepairWarning) -> String {
        match warning {
            RepairWarning::IgnoresOwnership(owner) => format!(
                "{} prunes by its own record of the manifest, and not by ownership. This protects the fields only \
                 from a server-side apply. For a client-side one, remove them with kubectl apply edit-last-applied.",
                owner.label()
            ),
            RepairWarning::NewApplier(name) => format!(
                "{name} has not applied this object server-side yet, and no other kind of write prunes by ownership. \
                 Check that the name is spelled as it will apply."
            ),
            RepairWarning::Unprotected(park) => format!(
                "An unowned field is not protected: any apply overwrites it with no conflict, and it is pruned when \
                 its list item or its last owned sibling is dropped. To keep it safe, park it under another name \
                 instead{}",
                park.as_ref().map_or(" by adding --park handover".into(), |step| format!(": `{}`", self.command(step)))
            ),
            RepairWarning::StopsTracking => {
                "No entry will be left, so the server stops tracking this object until its next server-side apply."
                    .into()
            }
        }
    }

    pub fn refusal(&self, refusal: &RepairRefusal) -> Problem {
        let problem = match refusal {
            RepairRefusal::DamagedEntry => Problem::new("a patch would lose the damaged entry"),
            RepairRefusal::NoResourceVersion => {
                Problem::new("the object has no resourceVersion to guard the patch with").hint("save it again, whole")
            }
            RepairRefusal::NeverApplies(name) => {
                Problem::new(format!("{name} never applies server-side, so it would not act on these fields"))
                    .hint("name a manager that does, such as kubectl for `kubectl apply --server-side`")
            }
            RepairRefusal::IgnoresOwnership { manager, method } => Problem::new(format!(
                "{manager} deploys this object by the method {}, which takes no notice of ownership, so the transfer would only \
                 hide these fields from drift",
                method.name()
            ))
            .hint("remove them with kubectl edit, or switch the deployer to server-side apply first"),
            RepairRefusal::VersionNotRead(api_version) => {
                Problem::new(format!("the object cannot be read as {api_version}, so its paths there are not known"))
                    .hint("name a version that is served; a saved object must be in that version")
            }
            RepairRefusal::PathsNotInVersion { api_version, paths } => {
                Problem::new(format!("{api_version} has no {}", self.some_paths(paths, 4)))
                    .hint("give those paths up first with --release MANAGER --field PATH, or leave them out")
            }
            RepairRefusal::SideEffects(paths) => Problem::new(format!(
                "the patch would also change {}",
                self.some_paths(paths, 4)
            ))
            .hint(
                "a mutating webhook or a new default acts on every write; let an ordinary write take that change first",
            ),
            RepairRefusal::EntriesNotKept => {
                Problem::new("in a dry run, the server did not keep the entries as they were sent").hint(
                    "it ignores the whole edit if one entry is invalid or names a removed version; `fix` with no \
                     action lists those",
                )
            }
            RepairRefusal::DryRunRefused(message) => {
                Problem::new(format!("its dry run failed: {}", self.redactor.scrub(message)))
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

    fn suggestion(&self, Suggestion { motive, step }: &Suggestion) -> SuggestionReport {
        let (code, message) = match motive {
            Motive::Finding(finding) => (finding.kind.code().name(), finding.message()),
            Motive::FormerApplier { owner, heir } => (
                "former-applier",
                format!("If {} no longer applies this object, hand its fields to {heir}.", owner.label()),
            ),
            Motive::AutoscalerHandover { autoscaler, manager } => (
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
