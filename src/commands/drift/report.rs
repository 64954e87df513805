//! Puts an object's drift into words, and prints it as text, Markdown or JSON. `show` prints the same section.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::analysis::Drift;
use super::baseline::{BaselineKind, BaselineSource};
use super::changes::{Cause, DriftChange, NextApply};
use crate::config::accept::{self, Acceptance};
use crate::deployers::StoredIn;
use crate::deployers::release::ReleaseId;
use crate::deployers::release_kind::ReleaseKind;
use crate::model::Named;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::labels;
use crate::output::changes::Row;
use crate::output::manager::Manager;
use crate::output::note::NoteReport;
use crate::output::printer::{Cell, Style};
use crate::output::report::{Body, Report, Visibility};
use crate::output::writer::TextWriter;
use crate::output::{cells, json};
use crate::redact::Redacted;
use crate::report::ReportBuilder;
use crate::report::note::Note;

/// The report of `drift` on one object. Among several objects, one with no changes is only counted.
pub(super) fn build(builder: &ReportBuilder, drift: &Drift, notes: &[Note]) -> Report<DriftReport> {
    let visibility = if drift.changes.is_empty() { Visibility::IfAlone } else { Visibility::Always };
    Report { visibility, ..builder.report(notes, DriftReport::new(builder, drift)) }
}

/// Puts a report under its group's heading. That of a release names the deployer and the baseline already.
pub(super) fn put_in_group(report: &mut Report<DriftReport>, group: String, release: Option<&ReleaseId>) {
    if report.visibility == Visibility::Always {
        report.visibility = Visibility::InGroup(group);
    }
    report.body.release = release.map(|id| ReleaseKeys {
        kind: ReleaseKind::of(id).names[0],
        namespace: id.namespace.clone(),
        name: id.name.clone(),
    });
}

/// Names an item of the JSON document's `releases`.
#[derive(Serialize)]
struct ReleaseKeys {
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
}

/// An object's drift, ready to print. In JSON it is the value of the key `drift`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DriftReport {
    pub(super) baseline: Option<BaselineKind>,
    #[serde(skip_serializing_if = "json::is_false")]
    partial: bool,
    /// There was no manifest, so changed values and removals could not be found.
    #[serde(skip_serializing_if = "json::is_false")]
    edits_only: bool,
    /// What the comparison lacked, as the team's file names it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unseen: Vec<&'static str>,
    pub changes: Vec<DriftRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    release: Option<ReleaseKeys>,
    /// The verdict in one line.
    #[serde(skip)]
    headline: String,
    /// Why the next apply fails.
    #[serde(skip)]
    rejection: Option<String>,
    #[serde(skip)]
    pub notes: Vec<NoteReport>,
}

/// A [`DriftChange`], ready to print.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DriftRow {
    #[serde(flatten, serialize_with = "as_declared_and_live")]
    change: Redacted<Change>,
    owners: Vec<Manager>,
    pub(super) next_apply: NextApply,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
    /// Why the next apply fails, if that is this change's `next_apply`.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Timestamp>,
    #[serde(flatten)]
    pub(super) accepted: Option<Acceptance>,
    /// Whether it is accepted, and what the next apply does to it.
    #[serde(skip)]
    remark: String,
}

fn as_declared_and_live<S: Serializer>(change: &Redacted<Change>, serializer: S) -> Result<S::Ok, S::Error> {
    json::change(change, ["declared", "live"]).serialize(serializer)
}

impl DriftReport {
    pub fn new(builder: &ReportBuilder, drift: &Drift) -> Self {
        let baseline = drift.baseline.as_ref().map(BaselineSource::kind);
        let rejection = drift.rejection.as_ref().map(|rejection| builder.rejection(rejection));
        Self {
            baseline,
            partial: drift.partial,
            edits_only: baseline == Some(BaselineKind::Applier),
            unseen: drift.unmet_needs.iter().map(|need| need.name()).collect(),
            changes: drift.changes.iter().map(|change| DriftRow::new(builder, change, rejection.as_ref())).collect(),
            release: None,
            headline: headline(drift),
            rejection,
            notes: builder.notes(&drift.notes),
        }
    }

    /// Writes everything but the object's name.
    pub fn write_section(&self, out: &mut dyn TextWriter) {
        let label = match self.baseline {
            None => Style::Detail,
            Some(_) if self.changes.is_empty() => Style::Success,
            Some(_) => Style::Heading,
        };
        out.paragraph(0, "", label, &self.headline);
        self.write_changes(out);
    }

    fn write_changes(&self, out: &mut dyn TextWriter) {
        let has_width_limit = out.options().width.is_some();
        let mut changes: Vec<_> = self.changes.iter().collect();
        if has_width_limit {
            changes.sort_by_key(|change| (change.accepted.is_some(), reading_order(change.next_apply)));
        }
        let rows: Vec<_> = changes.into_iter().map(|change| change.to_row(has_width_limit)).collect();
        out.changes(&rows);

        if let Some(rejection) = &self.rejection {
            out.paragraph(0, "", Style::Failure, &format!("The next apply is refused: {rejection}."));
        }
        out.notes(&self.notes);
    }
}

impl Body for DriftReport {
    fn write_view(&self, out: &mut dyn TextWriter, report: &Report) {
        if self.release.is_some() && self.baseline.is_none() && !self.notes.is_empty() {
            report.write_heading(out);
            return out.notes(&self.notes);
        }
        if self.release.is_none() || self.changes.is_empty() {
            report.write_heading(out);
            return self.write_section(out);
        }

        if let [deletion] = &self.changes[..]
            && deletion.change.path.is_empty()
        {
            let who = deletion.describe_cause().unwrap_or_default();
            // A file can be ahead of the last deploy.
            let is_of_file = self.baseline == Some(BaselineKind::File);
            let what = if is_of_file { "deleted, or not yet created".into() } else { format!("deleted ({who})") };

            out.title(&[report.title()]);
            return out.paragraph(2, "", Style::Failure, &format!("{what}; {}", deletion.remark));
        }
        out.title(&[report.title()]);
        out.notes(&report.notes);
        self.write_changes(out);
    }

    fn to_json(&self, report: &Report) -> String {
        json::object(report, &self.notes, BTreeMap::from([("drift", self)]))
    }
}

/// On a terminal, what would stop the next deploy comes first.
fn reading_order(next_apply: NextApply) -> u8 {
    match next_apply {
        NextApply::Fails => 0,
        NextApply::Conflicts => 1,
        NextApply::Changes | NextApply::Reverts => 2,
        NextApply::Unknown => 3,
        NextApply::Leaves => 4,
    }
}

impl DriftRow {
    fn new(builder: &ReportBuilder, change: &DriftChange, rejection: Option<&String>) -> Self {
        Self {
            change: builder.change(&change.change),
            owners: Manager::all(&change.owners),
            next_apply: change.next_apply,
            cause: change.cause,
            reason: rejection.filter(|_| change.next_apply == NextApply::Fails).cloned(),
            time: change.time,
            accepted: change.accepted.clone(),
            remark: change.describe_next_apply(),
        }
    }

    /// With a limit on the width, the cause has no room after the owners and joins the remark above the row.
    fn to_row(&self, has_width_limit: bool) -> Row<'_> {
        let cause = self.describe_cause();
        let mut remark = self.remark.as_str().into();

        let who = match cause {
            _ if self.owners.is_empty() => Cell::detail(cause.unwrap_or_default()),
            None => cells::owners(&self.owners),
            Some(cause) if has_width_limit => {
                remark = format!("{} (the deployer {cause})", self.remark).into();
                cells::owners(&self.owners)
            }
            Some(cause) => cells::owners(&self.owners).and(Cell::plain(format!(" {cause}"))),
        };
        Row { kind: cells::change_kind(self.change.kind), change: &self.change, who, remark }
    }

    /// Words that follow the owners' names, or stand in their place where there are none.
    fn describe_cause(&self) -> Option<&'static str> {
        Some(match self.cause? {
            Cause::AuthorNotRecorded => "author not recorded",
            Cause::ProbablyAdmission => "still owns it: probably admission",
            Cause::AdmissionOrOtherManifest => {
                "still owns it: it last applied another manifest, or admission changed it"
            }
            Cause::FailedRevision if self.owners.is_empty() => "probably by the failed revision",
            Cause::FailedRevision => "wrote it in the failed revision",
            Cause::LeftBehind if self.owners.is_empty() => "probably left by an earlier apply",
            Cause::LeftBehind => "left it in an earlier apply",
        })
    }
}

impl DriftChange {
    /// What the next apply does to it, after the terms on which the team accepts it, if it does.
    pub fn describe_next_apply(&self) -> String {
        let is_edit = self.kind() == ChangeKind::Edited;
        let outcome = match self.next_apply {
            NextApply::Reverts if self.path().is_empty() => "next apply creates it",
            NextApply::Reverts => "next apply reverts it",
            NextApply::Conflicts => "next apply conflicts on it",
            NextApply::Leaves => "next apply leaves it in place",
            NextApply::Fails => "next apply fails",
            NextApply::Changes => "next apply changes it, but not back",
            NextApply::Unknown if self.may_be_rejected && is_edit => {
                "next apply unknown: it fails if an edit clashes with the manifest, or else reverts it"
            }
            NextApply::Unknown if self.may_be_rejected => {
                "next apply unknown: it may fail, as it brings back an item that was replaced"
            }
            NextApply::Unknown if is_edit => "next apply unknown: it depends on a manifest that was not seen",
            NextApply::Unknown => "next apply unknown: it depends on how it is rendered or applied",
        };

        match &self.accepted {
            Some(acceptance) => format!("accepted{}; {outcome}", accept::terms(acceptance)),
            None => outcome.into(),
        }
    }
}

impl BaselineSource {
    /// The baseline's name in a sentence.
    pub fn title(&self) -> String {
        match self {
            Self::File(origin) => origin.clone(),
            Self::Stored(StoredIn::LastApplied) => "last-applied".into(),
            Self::Stored(StoredIn::Helm { release, revision }) => {
                format!("Helm release {release}, revision {revision}")
            }
            Self::Inventory(release) => release.title(),
            Self::Appliers(appliers) => format!("what {} applied", labels(appliers)),
        }
    }
}

fn headline(drift: &Drift) -> String {
    let Some(source) = &drift.baseline else {
        return "Drift is unknown: no baseline was found to compare with.".into();
    };
    let title = source.title();
    let left_out = drift.ignored.len() + drift.filtered_out;
    let filters = if left_out > 0 { format!(" ({left_out} left out by your filters)") } else { String::new() };

    if !drift.changes.is_empty() {
        format!("Drift from {title}: {}{filters}", counts_by_kind(&drift.changes))
    } else if source.kind() == BaselineKind::Applier && drift.partial {
        format!("Drift is not known: only edits could be looked for, and none was found{filters}.")
    } else if source.kind() == BaselineKind::Applier {
        format!("No edits found{filters}. Values and removals were not compared: add -f MANIFEST.")
    } else if left_out > 0 {
        format!("No other drift from {title}{filters}.")
    } else if drift.partial {
        format!("No difference from {title} in what could be compared.")
    } else {
        format!("No drift from {title}.")
    }
}

/// Such as "2 changed, 1 added (1 accepted)".
fn counts_by_kind(changes: &[DriftChange]) -> String {
    use ChangeKind::{Added, Changed, Edited, Removed, Reordered};

    let mut counts = Vec::new();
    for kind in [Changed, Added, Removed, Edited, Reordered] {
        let count = changes.iter().filter(|change| change.kind() == kind).count();
        if count > 0 {
            counts.push(format!("{count} {}", kind.name()));
        }
    }

    match changes.iter().filter(|change| change.accepted.is_some()).count() {
        0 => counts.join(", "),
        accepted => format!("{} ({accepted} accepted)", counts.join(", ")),
    }
}
