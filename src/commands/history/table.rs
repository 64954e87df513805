//! The history as one table, for `-o csv`: a row for each changed field, oldest first.

use jiff::Timestamp;
use serde_json::Value;

use super::event::EventTime;
use super::report::{EventReport, HistoryReport};
use super::sources::EvidenceReport;
use crate::model::Named;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::Identity;
use crate::output::cells::UNKNOWN;
use crate::output::csv::from_first_difference;
use crate::output::flow;
use crate::output::note::NoteCode;
use crate::output::report::{Report, RowWriter, Summary};
use crate::redact::Redacted;

const COLUMNS: [&str; 11] =
    ["time", "user", "tool", "namespace", "object", "change", "path", "before", "after", "evidence", "note"];

#[derive(Default)]
pub struct HistoryTable {
    events: Vec<EventRows>,
    /// The notes on objects, which say what could not be read.
    warnings: Vec<String>,
}

/// An event, with the cells that all its rows share.
struct EventRows {
    sort_time: Timestamp,
    /// From `time` to `object`.
    start: [String; 5],
    /// From `change` to `after`, for each row.
    fields: Vec<[Box<str>; 4]>,
    evidence: String,
    note: String,
}

impl HistoryTable {
    pub fn add(&mut self, report: &Report<HistoryReport>) {
        let events = report.body.events.iter().rev();
        self.events.extend(events.map(|event| EventRows::new(&report.id, event)));
        for related in &report.body.related {
            self.events.extend(related.events.iter().rev().map(|event| EventRows::new(&related.id, event)));
        }

        // The run says once how many lines were damaged.
        for note in report.notes.iter().filter(|note| note.code != NoteCode::DamagedAuditLines) {
            if !self.warnings.contains(&note.message) {
                self.warnings.push(note.message.clone());
            }
        }
    }
}

impl Summary for HistoryTable {
    fn write_rows(&self, write: RowWriter, remarks: &[(&str, &str)]) {
        write(&COLUMNS);

        let mut events: Vec<_> = self.events.iter().collect();
        events.sort_by_key(|event| event.sort_time);
        for EventRows { start: [time, user, tool, namespace, object], fields, evidence, note, .. } in events {
            for [change, path, before, after] in fields {
                write(&[time, user, tool, namespace, object, change, path, before, after, evidence, note]);
            }
        }

        let warnings = self.warnings.iter().map(|message| ("warning", message.as_str()));
        for (kind, message) in warnings.chain(remarks.iter().copied()) {
            write(&["", "", "", "", "", kind, "", "", "", "", message]);
        }
    }
}

impl EventRows {
    fn new(id: &Identity, event: &EventReport) -> Self {
        let headline = &event.headline;
        let user = headline.author.describe().unwrap_or_default();
        let tool = headline.manager.clone().or(headline.program.clone()).unwrap_or_default();

        let mut notes = event.caveats.clone();
        notes.extend(event.webhooks.iter().map(|webhook| format!("Changed on the way by webhook {webhook}.")));
        if event.changes_unknown {
            notes.insert(
                0,
                format!("What this {} changed is not known. Only a log with bodies has that.", headline.title),
            );
        }

        Self {
            sort_time: event.sort_time,
            start: [time(headline.time), user, tool, id.namespace.clone().unwrap_or_default(), id.reference()],
            fields: fields(event),
            evidence: headline.sources.iter().map(evidence).collect::<Vec<_>>().join("; "),
            note: notes.join(" "),
        }
    }
}

fn time(time: EventTime) -> String {
    match time {
        EventTime::At(time) => format!("{time:.0}"),
        EventTime::Between(Some(earliest), Some(latest)) if earliest.as_second() == latest.as_second() => {
            format!("{earliest:.0}")
        }
        EventTime::Between(Some(earliest), Some(latest)) => format!("{earliest:.0} to {latest:.0}"),
        EventTime::Between(Some(earliest), None) => format!("{earliest:.0} or later"),
        EventTime::Between(None, Some(latest)) => format!("{latest:.0} or earlier"),
        EventTime::Between(None, None) => String::new(),
    }
}

/// An event whose fields are not known has one row, for the whole object. One that changed nothing has none.
fn fields(event: &EventReport) -> Vec<[Box<str>; 4]> {
    let row = |change: &Redacted<Change>| {
        let had_value = matches!(change.kind, ChangeKind::Changed | ChangeKind::Removed | ChangeKind::Edited);
        let before = value(change.before.as_ref(), had_value);
        let after = match &change.after {
            Some(hidden) if hidden.value().is_none() => flow::later_value(change, hidden),
            after => value(after.as_ref(), change.kind == ChangeKind::Changed),
        };

        let [before, after] = from_first_difference(&before, &after);
        let kind = event.object_change.unwrap_or(change.kind);
        [kind.name().into(), change.path.to_string().into(), before.into(), after.into()]
    };

    if event.changes.is_empty() && (event.changes_unknown || event.object_change.is_some()) {
        let kind = event.object_change.map_or("unknown", |kind| kind.name());
        return vec![[kind, ".", "", ""].map(Box::from)];
    }
    event.changes.iter().map(row).collect()
}

/// An empty cell stands for a field that is absent.
fn value(value: Option<&Redacted<Value>>, is_present: bool) -> String {
    let Some(value) = value else { return if is_present { UNKNOWN.into() } else { String::new() } };
    match value.value() {
        Some(Value::String(text)) if !text.is_empty() => text.clone(),
        _ => flow::redacted(value),
    }
}

/// Such as `helm shop 7`, or `audit` and the ID of the request.
fn evidence(source: &EvidenceReport) -> String {
    let json = serde_json::to_value(source).unwrap_or_default();
    let word = |key: &str| match &json[key] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };

    let words = ["kind", "baseline", "release", "revision", "auditID"].into_iter().filter_map(word);
    let deleted_with = word("deletedWith").and(source.title.as_ref()).map(|title| format!("({title})"));
    words.chain(deleted_with).collect::<Vec<_>>().join(" ")
}
