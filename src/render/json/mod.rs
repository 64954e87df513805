//! The JSON contract. These types exist only to be printed, so reports can change without breaking scripts.

mod drift;
mod fix;
mod history;
mod origin;
mod parts;
mod plan;
mod redacted;
mod scan;
mod show;
mod watch;
mod why;

use std::borrow::Cow;

use serde::Serialize;

use self::parts::{DeployerJson, IdentityJson, NoteJson};
use super::escape::escape;
use super::printer::{Look, Page};
use super::{Closing, Ending, Format, Piece, text};
use crate::report::note::{NoteCode, WordedNote};
use crate::report::{Report, ReportBody, Secrets, Summary};

const OPENING: &str = "{\"version\":1,\"objects\":[\n";

/// One document, written as objects arrive.
pub struct JsonDocument(pub Secrets);

impl Format for JsonDocument {
    fn render(&self, report: &Report) -> Piece {
        Piece { opening: OPENING, separator: ",\n", text: redacted::mark(json(report), self.0), ..Piece::default() }
    }

    fn close(&self, ending: &Ending) -> Closing {
        let errors =
            ending.problems.iter().map(|problem| ErrorJson { message: &problem.message, hint: problem.whole_hint() });
        let errors = redacted::mark(line(&errors.collect::<Vec<_>>()), self.0);
        let summary = match ending.summary {
            Some(Summary::Scan(summary)) => format!(",\"summary\":{}", line(&scan::summary(summary))),
            Some(Summary::Totals { notes, .. }) => accepted_unseen(notes),
            _ => String::new(),
        };
        let context = ending.context.map(|name| format!(",\"context\":{}", line(&name))).unwrap_or_default();

        let start = if ending.has_pieces { "\n" } else { OPENING };
        format!("{start}],\"errors\":{errors}{summary}{context}}}\n").into()
    }

    fn is_data(&self) -> bool {
        true
    }
}

/// A kind that could not be listed has no object to carry its note.
fn accepted_unseen(notes: &[WordedNote]) -> String {
    let notes = notes.iter().filter(|note| note.code == NoteCode::UnseenAccepted);
    let unseen: Vec<_> = notes.map(|note| &note.message).collect();
    if unseen.is_empty() { String::new() } else { format!(",\"summary\":{{\"unseen\":{}}}", line(&unseen)) }
}

/// A line for each report. The summary is for whoever pressed Ctrl-C.
pub struct JsonLines(pub Look, pub Secrets);

impl Format for JsonLines {
    fn render(&self, report: &Report) -> Piece {
        Piece { text: redacted::mark(json(report), self.1) + "\n", ..Piece::default() }
    }

    fn close(&self, ending: &Ending) -> Closing {
        let Some(Summary::Watch(summary)) = ending.summary else { return Closing::default() };
        Closing { aside: Page::of(self.0, |page| text::watch::summary(page, summary)), ..Closing::default() }
    }

    fn is_data(&self) -> bool {
        true
    }
}

/// JSON on one line. Whatever `escape` changes can only stand inside a string.
pub fn line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    if let Cow::Owned(escaped) = escape(&json) { escaped } else { json }
}

#[derive(Serialize)]
struct ErrorJson<'a> {
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize)]
struct ObjectJson<'a, B> {
    #[serde(flatten)]
    id: IdentityJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deployer: Option<DeployerJson<'a>>,
    notes: Vec<NoteJson<'a>>,
    /// A command's own keys.
    #[serde(flatten)]
    body: B,
}

fn json(report: &Report) -> String {
    match &report.body {
        ReportBody::Show(show) => object(report, &show.drift.notes, show::keys(show)),
        ReportBody::Drift(drift) => object(report, &drift.notes, drift::keys(drift)),
        ReportBody::Plan(plan) => object(report, &[], plan::keys(plan)),
        ReportBody::Why(answers) => object(report, &[], why::keys(answers)),
        ReportBody::History(history) => object(report, &history.limits, history::keys(history)),
        ReportBody::Findings(findings) => object(report, &[], scan::keys(findings)),
        ReportBody::Repair(repair) => object(report, &[], fix::repair_keys(repair)),
        ReportBody::Suggestions(suggestions) => object(report, &[], fix::suggestion_keys(suggestions)),
        ReportBody::Change(change) => line(&watch::change(&report.id, change)),
    }
}

fn object(report: &Report, more_notes: &[WordedNote], body: impl Serialize) -> String {
    let notes = report.notes.iter().chain(more_notes).map(NoteJson::of).collect();
    let deployer = report.deployer.as_ref().map(DeployerJson::of);
    line(&ObjectJson { id: IdentityJson::of(&report.id), deployer, notes, body })
}
