//! The events of many objects, told as one.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::EventReport;
use super::limits::log_covers;
use crate::model::audit::LogSpan;
use crate::model::problem::counted;
use crate::report::note::NoteCode;
use crate::report::{Identity, Report, ReportBody, Summary};

#[derive(Default)]
pub struct Timeline {
    since: Option<Timestamp>,
    log: Option<LogSpan>,
    events: Vec<(Identity, EventReport)>,
    objects: usize,
    warnings: Vec<String>,
}

pub struct TimelineSummary {
    /// Newest first. Those of one Helm revision stand together.
    pub events: Vec<(Identity, EventReport)>,
    pub warnings: Vec<String>,
    pub closing: Vec<String>,
}

impl Timeline {
    pub fn new(since: Option<Timestamp>, log: Option<LogSpan>) -> Self {
        Self { since, log, ..Self::default() }
    }

    /// Returns the report as formats that are data print it, unless it has nothing to say.
    pub fn add(&mut self, mut report: Report) -> Option<Report> {
        let ReportBody::History(history) = &mut report.body else { return Some(report) };
        report.notes.retain(|note| note.code != NoteCode::DamagedAuditLines);
        for note in &report.notes {
            if !self.warnings.contains(&note.message) {
                self.warnings.push(note.message.clone());
            }
        }

        // Older revisions were not read, and an object that a log names was not looked for.
        history.limits.retain(|limit| !matches!(limit.code, NoteCode::HistoryBegins | NoteCode::Missing));
        history.is_in_timeline = true;

        self.events.extend(history.events.iter().map(|event| (report.id.clone(), event.clone())));
        self.objects += usize::from(!history.events.is_empty());
        (!history.events.is_empty() || !report.notes.is_empty()).then_some(report)
    }

    pub fn finish(mut self, damaged_lines: usize, has_failed: bool) -> Summary {
        self.events.sort_by_key(|(_, event)| Reverse(event.release().map_or(event.rank, |release| release.started)));

        let since = self.since.map(|since| format!(" since {since:.0}")).unwrap_or_default();
        let scope = if has_failed { " in what could be read" } else { "" };
        let mut closing = vec![match self.events.len() {
            0 => format!("No event was found{since}{scope}."),
            count => format!("{} of {}{since}{scope}.", counted(count, "event"), counted(self.objects, "object")),
        }];
        closing.extend(self.since.map(|_| "--since looks further back.".into()));
        closing.push(match self.log {
            Some(span) => log_covers(span).message,
            None => "Users, deleted objects and most edits outside pod templates and releases need --audit-log.".into(),
        });

        self.warnings.extend(damage_warning(damaged_lines));
        Summary::Timeline(TimelineSummary { events: self.events, warnings: self.warnings, closing })
    }
}

fn damage_warning(lines: usize) -> Option<String> {
    (lines > 0).then(|| format!("Skipped {} of the audit log.", counted(lines, "damaged line")))
}
