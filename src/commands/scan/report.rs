//! An object's findings, and a scan's closing summary.

use super::analysis::{Finding, FindingCode, FindingKind, ManagerCounts, SecretRemedy};
use crate::config::accept::{self, Acceptance};
use crate::model::Named;
use crate::model::entry::labels;
use crate::model::path::{Path, redundant_item_paths};
use crate::model::problem::counted;
use crate::output::manager::Manager;
use crate::output::report::Report;
use crate::report::ReportBuilder;
use crate::report::note::{Note, on_last_applied};
use crate::run::kinds::Unseen;

pub struct FindingReport {
    pub code: FindingCode,
    pub message: String,
    pub managers: Vec<Manager>,
    pub paths: Vec<Path>,
    /// The same for people.
    pub fields: Vec<String>,
    /// The command to run next.
    pub next: String,
    /// The message says so too.
    pub accepted: Option<Acceptance>,
}

pub struct ScanSummary {
    pub objects: usize,
    /// How many findings the team accepts.
    pub accepted: usize,
    pub managers: Vec<CensusRow>,
    pub verdict: String,
    pub unseen: Vec<String>,
}

pub struct CensusRow {
    pub manager: Manager,
    pub objects: usize,
    pub fields: usize,
}

pub fn summary(census: &ManagerCounts, faults: usize, accepted: usize, unseen: &[Unseen]) -> ScanSummary {
    let managers = census.managers().into_iter().map(|holdings| CensusRow {
        manager: Manager::of(&holdings.owner.clone().into()),
        objects: holdings.objects,
        fields: holdings.fields,
    });
    let found = if faults == 0 { "No findings".into() } else { counted(faults, "finding") };
    let beside = if accepted > 0 { format!(", beside {accepted} accepted") } else { String::new() };

    ScanSummary {
        accepted,
        objects: census.objects,
        managers: managers.collect(),
        verdict: match census.objects {
            0 => "No object was found to scan.".into(),
            objects => format!("{found} in {}{beside}.", counted(objects, "object")),
        },
        unseen: unseen.iter().map(Unseen::description).collect(),
    }
}

impl ReportBuilder<'_> {
    pub fn findings(&self, findings: &[Finding], notes: &[Note]) -> Report<Vec<FindingReport>> {
        let findings = findings.iter().map(|finding| FindingReport {
            code: finding.kind.code(),
            message: message(finding),
            managers: Manager::all(&finding.managers),
            paths: self.paths(&finding.paths),
            fields: self.field_names(&finding.paths),
            next: self.command(&finding.next),
            accepted: finding.accepted.clone(),
        });
        self.report(notes, findings.collect())
    }
}

impl Finding {
    pub fn message(&self) -> String {
        message(self)
    }
}

fn message(finding: &Finding) -> String {
    let who = labels(&finding.managers);
    let repeats = redundant_item_paths(&finding.paths.iter().collect::<Vec<_>>());
    let fields = counted(repeats.iter().filter(|is_repeat| !**is_repeat).count(), "field");

    match &finding.kind {
        FindingKind::HandEdit { deployers } => {
            let terms = finding.accepted.as_ref().map(accept::terms);
            let accepted = terms.map(|terms| format!(" It is accepted{terms}.")).unwrap_or_default();
            format!("{who} holds {fields} of an object that {} manages.{accepted}", labels(deployers))
        }
        FindingKind::SplitManager => {
            format!("{who} has both an Update and an Apply entry, so it can conflict with itself.")
        }
        FindingKind::MultipleDeployers => format!("More than one deployment tool holds fields: {who}."),
        FindingKind::PlaceholderManager => format!("{who} holds {fields}, whose real writers are not known."),
        FindingKind::DeadApiVersion { api_version, is_built_in } => {
            let risk = if *is_built_in {
                "The server drops such entries once it no longer knows the version."
            } else {
                "Once it is gone from the CRD, every apply fails and an update can wipe all entries."
            };
            format!("{who} wrote as {api_version}, which is no longer served. {risk}")
        }
        FindingKind::Untracked { is_saved_copy: true } => {
            "This copy has no managedFields: it is untracked, or was saved without --show-managed-fields.".into()
        }
        FindingKind::Untracked { is_saved_copy: false } => {
            "It has no managedFields, so nothing records who changes it until its first server-side apply.".into()
        }
        FindingKind::StaleLastApplied(trust) => on_last_applied(trust).message,
        FindingKind::SecretInLastApplied(remedy) => format!(
            "Its values also stand in its last-applied annotation, where tools that hide data show them. {}",
            match remedy {
                SecretRemedy::Remove => "Remove that, and apply it server-side from now on.",
                SecretRemedy::Migrate =>
                    "Hand its fields to kubectl, and apply it with --server-side from now on: that removes the \
                     annotation. Removing it first would leave dropped keys behind.",
                SecretRemedy::SwitchMethod => "Switch its deployer to server-side apply before you remove that.",
            }
        ),
        FindingKind::Holds => {
            let operation = finding.managers.first().map_or("", |owner| owner.operation.name());
            format!("{who} ({operation}) holds {fields}.")
        }
    }
}
