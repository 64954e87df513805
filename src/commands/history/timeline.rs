//! Collects the events of many objects into one timeline, which is what `history` prints unless objects were named.

use super::groups;
use super::period::Period;
use super::report::{EventReport, HistoryReport};
use super::sources::audit_log::span_note;
use crate::audit::write::LogSpan;
use crate::model::object::Identity;
use crate::model::problem::counted;
use crate::output::note::NoteCode;
use crate::output::report::Report;
use crate::run::audit_logs::AuditIndex;

#[derive(Default)]
pub struct Timeline {
    events: Vec<(Identity, EventReport)>,
    /// How many objects have an event.
    objects: usize,
    warnings: Vec<String>,
}

/// The finished timeline, which is the run's summary.
pub struct TimelineReport {
    /// The release that it is about, if one was named.
    pub heading: Option<String>,
    /// The namespace that it is about. Its releases can have objects in others.
    pub namespace: Option<String>,
    /// Those of each object, newest first.
    pub events: Vec<(Identity, EventReport)>,
    pub warnings: Vec<String>,
    /// How many events were found, and how to find more.
    pub closing: String,
}

impl Timeline {
    /// Returns the report for the JSON output, which still lists each object, unless it has nothing to say.
    pub fn add(&mut self, mut report: Report<HistoryReport>) -> Option<Report<HistoryReport>> {
        report.notes.retain(|note| note.code != NoteCode::DamagedAuditLines);
        for note in &report.notes {
            if !self.warnings.contains(&note.message) {
                self.warnings.push(note.message.clone());
            }
        }

        // These notes would be wrong: older revisions were not read, and an object that a log names was not looked for.
        let history = &mut report.body;
        history.limits.retain(|limit| !matches!(limit.code, NoteCode::HistoryBegins | NoteCode::Missing));
        history.is_in_timeline = true;

        self.events.extend(history.events.iter().map(|event| (report.id.clone(), event.clone())));
        self.objects += usize::from(!history.events.is_empty());
        (!history.events.is_empty() || !report.notes.is_empty()).then_some(report)
    }

    pub fn finish(mut self, period: Period, audit: &AuditIndex, has_failed: bool) -> TimelineReport {
        if audit.damaged_lines > 0 {
            self.warnings.push(format!("Skipped {} of the audit log.", counted(audit.damaged_lines, "damaged line")));
        }

        let closing = self.closing(period, audit.span(), has_failed);
        TimelineReport { heading: None, namespace: None, events: self.events, warnings: self.warnings, closing }
    }

    fn closing(&self, Period { since, until }: Period, log: Option<LogSpan>, has_failed: bool) -> String {
        let ends = [("since", since), ("until", until)].into_iter();
        let period: String = ends.filter_map(|(word, time)| Some(format!(" {word} {:.0}", time?))).collect();
        let scope = if has_failed { " in what could be read" } else { "" };

        let mut sentences = vec![match groups::of(self.events.iter().map(|(id, event)| (id, event))).len() {
            0 => format!("No event was found{period}{scope}."),
            count => format!("{} of {}{period}{scope}.", counted(count, "event"), counted(self.objects, "object")),
        }];
        if since.is_some() && !has_failed {
            sentences.push("--since looks further back.".into());
        }
        sentences.push(match log {
            Some(span) => span_note(span).message,
            None => "Users, overwritten edits, and deletions outside a release need --audit-log.".into(),
        });
        sentences.join(" ")
    }
}
