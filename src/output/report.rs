//! What a command hands to the output: a [`Report`] for each object, and a [`Summary`] at the end.
//!
//! Each command has its own types for these, and implements [`Body`] and [`Summary`] for them. So this layer prints
//! every command without knowing any. A report holds no object, only values that have been redacted.

use serde::Serialize;
use serde_json::Value;

use super::Chunk;
use super::note::NoteReport;
use super::notice::Notice;
use super::printer::{Cell, Page, Style};
use super::writer::TextWriter;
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

impl Report {
    pub fn title(&self) -> Cell {
        Cell::new(Style::Heading, self.id.to_string())
    }

    /// The object's name, its deployer and its notes.
    pub fn write_heading(&self, out: &mut dyn TextWriter) {
        out.title(&[self.title()]);
        self.write_deployer(out);
        out.notes(&self.notes);
    }

    pub fn write_deployer(&self, out: &mut dyn TextWriter) {
        if let Some(deployer) = &self.deployer {
            out.paragraph(0, "", Style::Detail, &deployer.line);
        }
    }
}

/// A command's own part of a report, in each format.
///
/// Every command has JSON. The other methods are called only if the command's `-o` flag offers that format.
pub trait Body: 'static {
    /// One line of JSON.
    fn to_json(&self, report: &Report) -> String;

    /// The view for people, as text and as Markdown.
    fn write_view(&self, _out: &mut dyn TextWriter, _report: &Report) {}

    /// A command that has no Markdown implements this instead, and can then use all of the printer.
    fn write_text(&self, page: &mut Page, report: &Report) {
        self.write_view(page, report);
    }

    /// Only `show` has YAML.
    fn write_yaml(&self, _page: &mut Page, _report: &Report, _secrets: Secrets) {}

    /// Only `fix` has a script.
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
    /// Held back, and printed under the heading of this group.
    InGroup(String),
    /// Not printed. The notice is shown if the run prints no report at all.
    Never(Notice),
}

/// Takes the rows of a table, of which the first names the columns.
pub type RowWriter<'w> = &'w mut dyn FnMut(&[&str]);

/// What a command says after its last object, in each format that it offers.
pub trait Summary: Send {
    /// The view for people, as text and as Markdown.
    fn write_view(&self, _out: &mut dyn TextWriter) {}

    /// As in [`Body::write_text`].
    fn write_text(&self, page: &mut Page) {
        self.write_view(page);
    }

    /// The value of the JSON document's `summary` key.
    fn to_json(&self) -> Option<String> {
        None
    }

    /// The end of a script. `commands` are those that the reports deferred.
    fn to_script(&self, _commands: &str) -> String {
        String::new()
    }

    /// Only `history` has a table. Each of the `remarks` is `warning` or `error`, and its message.
    fn write_rows(&self, _write: RowWriter, _remarks: &[(&str, &str)]) {}

    /// Whether it is the whole result, with the verdict first. A comment then has its warnings and errors after it.
    fn opens_with_verdict(&self) -> bool {
        false
    }

    /// Whether a blank line goes before its text.
    fn needs_blank_line(&self, follows_reports: bool) -> bool {
        follows_reports
    }
}

/// An item of the JSON document's `releases`.
#[derive(Clone, Serialize)]
pub struct ReleaseReport {
    pub tool: &'static str,
    /// As `--for` names it.
    pub kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    /// Helm's number, or the revision of a source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// Why the tool would refuse the whole of the next deploy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// Its name and its revision, for people.
    #[serde(skip)]
    pub title: String,
}

/// The tool that deploys an object, and how it does.
#[derive(Clone, PartialEq, Serialize)]
pub struct DeployerReport {
    pub tool: &'static str,
    pub method: &'static str,
    pub manager: String,
    /// The same as a sentence, for people.
    #[serde(skip)]
    pub line: String,
}
