//! What a command hands to the output: a [`Report`] for each object, and a [`Summary`] at the end.
//!
//! Each command has its own types for these, and implements [`Body`] and [`Summary`] for them. So this layer prints
//! every command without knowing any. A report holds no object, only values that have been redacted.

use serde::Serialize;

use super::note::{NoteCode, NoteReport};
use super::notice::Notice;
use super::printer::Page;
use super::text::TextWriter;
use super::{Chunk, json};
use crate::model::object::Identity;
use crate::redact::Secrets;

/// What one command says about one object. The formats see it as `Report<dyn Body>`.
pub struct Report<B: ?Sized = dyn Body> {
    pub id: Identity,
    pub deployer: Option<DeployerReport>,
    pub notes: Vec<NoteReport>,
    pub visibility: Visibility,
    pub body: B,
}

/// A command's own part of a report, in each format.
///
/// Every command has text and JSON. The other methods are called only if the command's `-o` flag offers that format.
pub trait Body: 'static {
    fn write_text(&self, page: &mut Page, report: &Report);

    /// One line of JSON.
    fn to_json(&self, report: &Report) -> String;

    fn write_markdown(&self, _out: &mut dyn TextWriter, _report: &Report) {}

    fn write_yaml(&self, _page: &mut Page, _report: &Report, _secrets: Secrets) {}

    fn to_script(&self, _report: &Report) -> Chunk {
        Chunk::default()
    }

    /// What separates the text of two reports.
    fn text_separator(&self) -> &'static str {
        "\n"
    }
}

/// Whether a report is printed for people. JSON and YAML print every report.
#[derive(Clone, PartialEq)]
pub enum Visibility {
    Always,
    /// Printed if it is the only report, and otherwise only counted in the summary.
    IfAlone,
    /// Not printed. The notice is shown if the run prints no report at all.
    Never(Notice),
}

/// What a command says after its last object, in each format that it offers.
pub trait Summary: Send {
    fn write_text(&self, page: &mut Page);

    fn write_markdown(&self, _out: &mut dyn TextWriter) {}

    /// The value of the JSON document's `summary` key.
    fn to_json(&self) -> Option<String> {
        None
    }

    /// The end of a script. `commands` are those that the reports held back.
    fn to_script(&self, _commands: &str) -> String {
        String::new()
    }

    fn needs_blank_line(&self, follows_reports: bool) -> bool {
        follows_reports
    }
}

/// The summary of `drift` and `plan`: one line of counts.
pub struct Totals {
    pub line: String,
    /// The notes on objects that were only counted.
    pub notes: Vec<NoteReport>,
}

impl Summary for Totals {
    fn write_text(&self, page: &mut Page) {
        self.write_markdown(page);
    }

    fn write_markdown(&self, out: &mut dyn TextWriter) {
        out.notes(&self.notes);
        out.heading(&self.line);
    }

    /// A kind that could not be listed has no object to carry its note, so the summary has it.
    fn to_json(&self) -> Option<String> {
        let notes = self.notes.iter().filter(|note| note.code == NoteCode::UnseenAccepted);
        let unseen: Vec<_> = notes.map(|note| &note.message).collect();
        (!unseen.is_empty()).then(|| json::line(&serde_json::json!({"unseen": unseen})))
    }
}

#[derive(Clone, PartialEq, Serialize)]
pub struct DeployerReport {
    pub tool: &'static str,
    pub method: &'static str,
    pub manager: String,
    /// All of it in a sentence.
    #[serde(skip)]
    pub line: String,
}
