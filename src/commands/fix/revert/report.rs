//! Puts a revert into words, and gives its JSON its keys.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::commands;
use crate::apply::defaults::is_newly_allocated;
use crate::apply::typed;
use crate::commands::drift::{DriftChange, HandEdits, LeftAlone, NextRun, Revert};
use crate::commands::plan::Rollout;
use crate::model::change::Change;
use crate::model::edit;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::references::is_configuration;
use crate::model::schema::Type;
use crate::model::workload::{TEMPLATE, is_in_template};
use crate::output::json;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::notice::Notice;
use crate::output::report::{Report, Visibility};
use crate::redact::Redacted;
use crate::report::note::Note;
use crate::report::{ReportBuilder, data_loss};

/// How many paths a sentence names.
const MOST_LISTED: usize = 4;

/// In JSON it is the value of the key `revert`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevertReport {
    pub changes: Vec<RevertedChange>,
    pub reclaimed: Vec<Path>,
    pub left_alone: Vec<LeftChange>,
    #[serde(skip_serializing_if = "json::is_false")]
    pub restarts: bool,
    #[serde(rename = "verified")]
    pub is_verified: bool,
    /// To be sent in order. `None` if one would hold a hidden value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patches: Option<Vec<Value>>,
    /// The deployer's command that creates a missing object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// What the declared values are taken from.
    #[serde(skip)]
    pub baseline: String,
    /// Sentences on what follows from the script.
    #[serde(skip)]
    pub consequences: Vec<String>,
    /// The lines of the script that put the object back.
    #[serde(skip)]
    pub commands: String,
}

/// From the live value to the declared one.
#[derive(Serialize)]
pub struct RevertedChange {
    #[serde(flatten, serialize_with = "as_before_and_after")]
    pub change: Redacted<Change>,
}

fn as_before_and_after<S: Serializer>(change: &Redacted<Change>, serializer: S) -> Result<S::Ok, S::Error> {
    json::change(change, ["before", "after"]).serialize(serializer)
}

#[derive(Serialize)]
pub struct LeftChange {
    pub path: Path,
    pub code: &'static str,
    pub message: String,
}

impl RevertReport {
    /// `warnings` are the server's. Fails if the script would have to hold a credential.
    pub fn of(edits: &HandEdits, revert: Option<&Revert>, warnings: Vec<Note>) -> Result<Report<Self>, Problem> {
        let (context, builder) = (edits.context, edits.context.builder());
        let left_alone = revert.map_or_else(|| edits.left_alone.clone(), |revert| revert.left_alone(edits));

        let mut body = Self {
            baseline: edits.comparison.baseline.map(|baseline| baseline.source.title()).unwrap_or_default(),
            left_alone: left_alone.iter().map(|(change, reason)| left_change(&builder, change, reason)).collect(),
            patches: Some(Vec::new()),
            ..Self::default()
        };
        let mut notes = context.with_read_notes([&edits.comparison.drift.notes[..], &warnings].concat());
        let mut next_run_warnings = Vec::new();

        if let Some(revert) = revert.filter(|revert| !revert.is_empty()) {
            body.add_writes(edits, revert, &builder)?;
            notes.extend(revert.no_dry_run.map(Note::Unverified));

            // The script is often run unread, so this goes to standard error too.
            if let Some(loss) = data_loss::of_update(&context.object, &revert.result) {
                notes.insert(0, loss);
                let warning = format!("putting {} back DESTROYS data. Read the script first.", context.object.id);
                context.run.reporter.final_notice(Notice::Warning(warning));
            }

            next_run_warnings = revert.next_run.iter().flat_map(|run| next_run_warnings_of(run, &builder)).collect();
            if revert.next_run.is_some() && next_run_warnings.is_empty() {
                body.consequences.push("The next deploy then succeeds on this object, and changes nothing.".into());
            }
        }

        let has_nothing_to_say = body.commands.is_empty() && body.left_alone.is_empty() && !edits.is_partial();
        let visibility = if has_nothing_to_say { Visibility::Never(Notice::NoHandEdits) } else { Visibility::Always };

        let mut report = Report { visibility, ..builder.report(&notes, body) };
        report.notes.extend(next_run_warnings.into_iter().map(|message| NoteReport::new(NoteCode::Warning, message)));
        Ok(report)
    }

    fn add_writes(&mut self, edits: &HandEdits, revert: &Revert, builder: &ReportBuilder) -> Result<(), Problem> {
        let live = &*edits.context.object;
        self.changes = revert.changes.iter().map(|change| RevertedChange { change: builder.change(change) }).collect();
        self.reclaimed = builder.paths(&revert.reclaimed);
        self.is_verified = revert.no_dry_run.is_none();

        self.restarts = replaces_pods(live, revert);
        if self.restarts && live.body["spec"]["paused"] == true {
            self.consequences
                .push("This resumes it. Its Pods RESTART, unless they still run the declared template.".into());
        } else if self.restarts {
            self.consequences.push("This RESTARTS its Pods.".into());
        }
        if allocates(live, &revert.result, edits.comparison.typed.ty) {
            self.consequences
                .push("The server picks its address or node ports anew. They need not be the old ones.".into());
        }
        if is_configuration(&live.id) && changes_data(revert) {
            self.consequences
                .push("No Pod restarts. Running Pods may keep the edited values until you restart them.".into());
        }

        builder.check_printable(revert.entries.iter().flatten())?;
        if holds_hidden_value(revert, builder) {
            self.patches = None;
            self.commands = commands::rerun_with_secrets(edits, revert, builder)?;
            self.consequences.push("A hidden value is not written here. The script reads it when it runs.".into());
        } else {
            let patches: Vec<_> = [revert.first_patch(live)].into_iter().chain(revert.second_patch(live)).collect();
            self.commands = commands::send_patches(&patches, builder);
            self.patches = Some(patches);
        }
        Ok(())
    }
}

fn replaces_pods(live: &Object, revert: &Revert) -> bool {
    // An estimate may spell the template otherwise than the server, so it counts only if the revert touches that.
    let mut result = revert.result.clone();
    let template = Path::of(&TEMPLATE);
    if !revert.operations.iter().any(|operation| is_in_template(&operation.path)) {
        edit::put(&mut result.body, &template, template.find(&live.body).cloned());
    }
    Rollout { live, result: &result, changes: &[], is_computed: false, is_recreated: false }.restart_cause().is_some()
}

/// Whether the server fills in a value that nobody asked for.
fn allocates(live: &Object, result: &Object, ty: Type) -> bool {
    let is_picked = |change: Change| {
        let is_new = change.after.as_ref().is_some_and(|value| is_newly_allocated(live, &change.path, value));
        is_new && result.owners_of(&change.path).is_empty()
    };
    live.id.is_core("Service") && typed::leaf_changes(&live.body, &result.body, ty).any(is_picked)
}

fn changes_data(revert: &Revert) -> bool {
    revert.changes.iter().any(|change| change.path.name_at(0) != Some("metadata"))
}

fn holds_hidden_value(revert: &Revert, builder: &ReportBuilder) -> bool {
    revert.operations.iter().any(|operation| {
        let is_hidden = |value| builder.redactor.value(&operation.path, value).value() != Some(value);
        builder.redactor.hides_part_of_path(&operation.path) || operation.json.get("value").is_some_and(is_hidden)
    })
}

fn left_change(builder: &ReportBuilder, change: &DriftChange, reason: &LeftAlone) -> LeftChange {
    LeftChange { path: builder.redactor.path(change.path()), code: reason.code(), message: reason.message() }
}

fn next_run_warnings_of(next_run: &NextRun, builder: &ReportBuilder) -> Option<String> {
    let listed = |paths| builder.abridged_paths(paths, MOST_LISTED);
    if !next_run.conflicts.is_empty() {
        Some(format!("The next deploy still conflicts on {}.", listed(&next_run.conflicts)))
    } else if let Some(rejection) = &next_run.rejection {
        Some(format!("The next deploy is still refused: {}.", builder.rejection(rejection)))
    } else if !next_run.changes.is_empty() {
        Some(format!("The next deploy still changes {}.", listed(&next_run.changes)))
    } else {
        None
    }
}
