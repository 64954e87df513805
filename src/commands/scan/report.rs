//! Puts an object's findings into words, and prints them as text, Markdown or JSON.

use serde::Serialize;

use super::analysis::{Finding, FindingCode, FindingKind, Orphaned, SecretRemedy};
use crate::config::accept::{self, Acceptance};
use crate::deployers::release::{KeepReason, ReleaseId};
use crate::model::Named;
use crate::model::entry::labels;
use crate::model::path::{Path, redundant_item_paths};
use crate::model::problem::counted;
use crate::output::json;
use crate::output::printer::{Cell, Style};
use crate::output::report::{Body, Report};
use crate::output::writer::TextWriter;
use crate::report::ReportBuilder;
use crate::report::note_text::on_last_applied;

/// How many fields a finding lists on a terminal. A pipe and `-o wide` get all.
const MAX_FIELDS_SHOWN: usize = 5;

/// The findings on one object, ready to print.
#[derive(Serialize)]
pub struct ScanReport {
    findings: Vec<FindingReport>,
}

/// The fields are in alphabetical order, which is the order of their JSON keys.
#[derive(Serialize)]
struct FindingReport {
    #[serde(flatten)]
    accepted: Option<Acceptance>,
    code: FindingCode,
    /// The paths as people are shown them.
    #[serde(skip)]
    field_names: Vec<String>,
    managers: Vec<String>,
    message: String,
    /// The command to run next.
    next: String,
    paths: Vec<Path>,
}

impl ScanReport {
    pub fn new(builder: &ReportBuilder, findings: &[Finding]) -> Self {
        Self { findings: findings.iter().map(|finding| FindingReport::new(builder, finding)).collect() }
    }
}

impl Body for ScanReport {
    fn write_view(&self, out: &mut dyn TextWriter, report: &Report) {
        report.write_heading(out);
        self.findings.iter().for_each(|finding| finding.write(out));
    }

    fn to_json(&self, report: &Report) -> String {
        json::object(report, &[], self)
    }
}

impl FindingReport {
    fn new(builder: &ReportBuilder, finding: &Finding) -> Self {
        let mut managers: Vec<_> = finding.managers.iter().map(|owner| owner.manager.clone()).collect();
        managers.dedup();

        Self {
            accepted: finding.accepted.clone(),
            code: finding.kind.code(),
            field_names: builder.field_names(&finding.paths),
            managers,
            message: finding.message(),
            next: builder.command(&finding.next),
            paths: builder.paths(&finding.paths),
        }
    }

    fn write(&self, out: &mut dyn TextWriter) {
        let label = if self.code == FindingCode::Holds { Style::Plain } else { Style::Warning };
        out.paragraph(2, "", label, &format!("{}: {}", self.code.name(), self.message));

        // "and 1 more" would take the line that it saves.
        let names = &self.field_names;
        let is_abridged = out.options().width.is_some() && names.len() > MAX_FIELDS_SHOWN + 1;
        let (shown, rest) = names.split_at(if is_abridged { MAX_FIELDS_SHOWN } else { names.len() });
        shown.iter().for_each(|name| out.line(4, Cell::code(name)));
        if is_abridged {
            out.line(4, Cell::detail(format!("and {} more", rest.len())));
        }

        out.command(4, "Next: ", &self.next);
    }
}

impl Finding {
    /// What was found, in a sentence or two.
    pub fn message(&self) -> String {
        let terms = self.accepted.as_ref().map(accept::terms);
        self.description() + &terms.map(|terms| format!(" It is accepted{terms}.")).unwrap_or_default()
    }

    fn description(&self) -> String {
        let who = labels(&self.managers);
        let redundant = redundant_item_paths(&self.paths.iter().collect::<Vec<_>>());
        let fields = counted(redundant.into_iter().filter(|is_redundant| !is_redundant).count(), "field");

        match &self.kind {
            FindingKind::HandEdit { deployers } if deployers.is_empty() => {
                format!("{who} holds {fields}, and whoever created or deployed the object has none left.")
            }
            FindingKind::HandEdit { deployers } => {
                format!("{who} holds {fields} of an object that {} manages.", labels(deployers))
            }
            FindingKind::HandMade { saw_all_releases: true } => format!("{who} created it, and nothing deploys it."),
            FindingKind::HandMade { saw_all_releases: false } => {
                format!("{who} created it, and no deployer has written it. A release that was not read may list it.")
            }
            FindingKind::Orphan { release, why } => describe_orphan(release, why),
            FindingKind::ClaimedTwice(releases) => {
                let titles: Vec<_> = releases.iter().map(ReleaseId::title).collect();
                let (count, titles) = (titles.len(), titles.join(", "));
                format!("{count} releases list it, and each can overwrite what another deployed: {titles}.")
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
                describe_remedy(remedy)
            ),
            FindingKind::Holds => {
                let operation = self.managers.first().map_or("", |owner| owner.operation.name());
                format!("{who} ({operation}) holds {fields}.")
            }
        }
    }
}

fn describe_orphan(release: &ReleaseId, why: &Orphaned) -> String {
    let title = release.title();
    match why {
        Orphaned::ReleaseIsGone => {
            format!("The {title} deployed it, and that release is not installed in this cluster.")
        }
        Orphaned::NoLongerListed(Some(KeepReason::OptedOut(setting))) => {
            format!("The {title} no longer lists it. It is kept because of {setting}.")
        }
        Orphaned::NoLongerListed(Some(KeepReason::PruningIsOff | KeepReason::SyncIsManual)) => {
            format!("The {title} no longer lists it, and does not prune by itself.")
        }
        Orphaned::NoLongerListed(_) => format!("The {title} no longer lists it."),
    }
}

fn describe_remedy(remedy: &SecretRemedy) -> &'static str {
    match remedy {
        SecretRemedy::RemoveAnnotation => "Remove that, and apply it server-side from now on.",
        SecretRemedy::MigrateToServerSide => {
            "Hand its fields to kubectl, and apply it with --server-side from now on: that removes the annotation. \
             Removing it first would leave dropped keys behind."
        }
        SecretRemedy::ReconfigureDeployer => "Switch its deployer to server-side apply before you remove that.",
    }
}
