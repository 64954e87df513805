//! An object's drift.

use jiff::Timestamp;

use super::analysis::Drift;
use super::baseline::{BaselineKind, BaselineSource};
use super::changes::{Cause, DriftChange, NextApply};
use crate::config::accept::{self, Acceptance};
use crate::deployers::Keeper;
use crate::model::Named;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::labels;
use crate::output::manager::Manager;
use crate::output::note::NoteReport;
use crate::output::report::{Report, Visibility};
use crate::redact::Redacted;
use crate::report::ReportBuilder;
use crate::report::note::Note;

pub struct DriftReport {
    pub baseline: Option<BaselineKind>,
    pub partial: bool,
    /// What the comparison lacked, as the team's file names it.
    pub unseen: Vec<&'static str>,
    /// The verdict in one line.
    pub headline: String,
    pub changes: Vec<DriftRow>,
    /// Why the next apply fails.
    pub refusal: Option<String>,
    pub notes: Vec<NoteReport>,
}

pub struct DriftRow {
    /// From declared to live.
    pub field: Redacted<Change>,
    pub verb: ChangeKind,
    pub owners: Vec<Manager>,
    pub cause: Option<Cause>,
    /// The cause in words. They follow the owners, if there are any.
    pub attribution: &'static str,
    pub next_apply: NextApply,
    /// Whether it is accepted, and what the next apply does to it.
    pub fate: String,
    pub accepted: Option<Acceptance>,
    pub time: Option<Timestamp>,
}

impl DriftReport {
    pub fn new(builder: &ReportBuilder, drift: &Drift) -> Self {
        builder.drift_section(drift)
    }

    pub fn write_section(&self, out: &mut dyn crate::output::text::TextWriter) {
        super::text::section(out, self);
    }
}

impl DriftChange {
    pub fn describe_next_apply(&self) -> String {
        fate(self)
    }
}

impl BaselineSource {
    pub fn title(&self) -> String {
        title(self)
    }
}

impl ReportBuilder<'_> {
    pub fn drift(&self, drift: &Drift, notes: &[Note]) -> Report<DriftReport> {
        let visibility = if drift.changes.is_empty() { Visibility::IfAlone } else { Visibility::Always };
        Report { visibility, ..self.report(notes, self.drift_section(drift)) }
    }

    pub fn drift_section(&self, drift: &Drift) -> DriftReport {
        DriftReport {
            baseline: drift.baseline.as_ref().map(BaselineSource::kind),
            partial: drift.partial,
            unseen: drift.lacking.iter().map(|need| need.name()).collect(),
            headline: headline(drift),
            changes: drift.changes.iter().map(|change| self.drift_row(change)).collect(),
            refusal: drift.refusal.as_ref().map(|rejection| self.rejection(rejection)),
            notes: self.notes(&drift.notes),
        }
    }

    fn drift_row(&self, change: &DriftChange) -> DriftRow {
        let attribution = match change.cause {
            None => "",
            Some(Cause::AuthorNotRecorded) => "author not recorded",
            Some(Cause::ProbablyAdmission) => "still owns it: probably admission",
            Some(Cause::FailedRevision) if change.owners.is_empty() => "probably by the failed revision",
            Some(Cause::FailedRevision) => "wrote it in the failed revision",
            Some(Cause::LeftBehind) if change.owners.is_empty() => "probably left by an earlier apply",
            Some(Cause::LeftBehind) => "left it in an earlier apply",
            Some(Cause::AdmissionOrOtherManifest) => {
                "still owns it: probably admission, or it applied another manifest"
            }
        };
        DriftRow {
            field: self.change(&change.change),
            verb: change.kind(),
            owners: Manager::all(&change.owners),
            cause: change.cause,
            attribution,
            next_apply: change.next_apply,
            fate: fate(change),
            accepted: change.accepted.clone(),
            time: change.time,
        }
    }
}

pub fn fate(change: &DriftChange) -> String {
    match &change.accepted {
        Some(acceptance) => format!("accepted{}; {}", accept::terms(acceptance), next_apply(change)),
        None => next_apply(change).into(),
    }
}

fn next_apply(change: &DriftChange) -> &'static str {
    match change.next_apply {
        NextApply::Reverts if change.change.path.is_empty() => "next apply creates it",
        NextApply::Reverts => "next apply reverts it",
        NextApply::Conflicts => "next apply conflicts on it",
        NextApply::Leaves => "next apply leaves it in place",
        NextApply::Fails => "next apply fails",
        NextApply::Changes => "next apply changes it, but not back",
        NextApply::Unknown if change.may_be_refused && change.kind() == ChangeKind::Edited => {
            "next apply unknown: it fails if an edit clashes with the manifest, or else reverts it"
        }
        NextApply::Unknown if change.may_be_refused => {
            "next apply unknown: it may fail, as it brings back an item that was replaced"
        }
        NextApply::Unknown if change.kind() == ChangeKind::Edited => {
            "next apply unknown: it depends on a manifest that was not seen"
        }
        NextApply::Unknown => "next apply unknown: it depends on how it is applied",
    }
}

/// A baseline's name in a sentence.
pub fn title(baseline_source: &BaselineSource) -> String {
    match baseline_source {
        BaselineSource::File(origin) => origin.clone(),
        BaselineSource::Record(Keeper::LastApplied) => "last-applied".into(),
        BaselineSource::Record(Keeper::Helm { release, revision }) => {
            format!("Helm release {release}, revision {revision}")
        }
        BaselineSource::Appliers(appliers) => format!("what {} applied", labels(appliers)),
    }
}

fn headline(drift: &Drift) -> String {
    let Some(baseline_source) = &drift.baseline else {
        return "Drift is unknown: no baseline was found to compare with.".into();
    };
    let title = title(baseline_source);
    let ignored =
        if drift.ignored > 0 { format!(" ({} left out by your filters)", drift.ignored) } else { String::new() };

    if !drift.changes.is_empty() {
        format!("Drift from {title}: {}{ignored}", counts(&drift.changes))
    } else if baseline_source.kind() == BaselineKind::Applier {
        format!(
            "No edits found{ignored}. Values and removals were not compared: that takes the manifest, given with -f."
        )
    } else if drift.ignored > 0 {
        format!("No other drift from {title}{ignored}.")
    } else if drift.partial {
        format!("No difference from {title} in what could be compared.")
    } else {
        format!("No drift from {title}.")
    }
}

fn counts(changes: &[DriftChange]) -> String {
    let mut counts = Vec::new();
    for verb in [ChangeKind::Changed, ChangeKind::Added, ChangeKind::Removed, ChangeKind::Edited, ChangeKind::Reordered]
    {
        let count = changes.iter().filter(|change| change.kind() == verb).count();
        counts.extend((count > 0).then(|| format!("{count} {}", verb.name())));
    }

    match changes.iter().filter(|change| change.accepted.is_some()).count() {
        0 => counts.join(", "),
        accepted => format!("{} ({accepted} accepted)", counts.join(", ")),
    }
}
