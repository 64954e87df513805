//! Turns reports into text, in the format that `-o` names. Commands know no format: they implement [`report::Body`] and
//! [`report::Summary`].
//!
//! - `text`, `json`, `yaml`, `markdown`, `csv` and `script` are the formats. Each implements [`Format`].
//! - `printer` lays out and colours text for people, and `writer` lets one view serve both text and Markdown.
//! - `changes`, `cells`, `flow`, `block` and `shorten` write the parts that several views have.
//!
//! Every string passes through [`escape`] on its way out.

pub mod block;
pub mod cells;
pub mod changes;
pub mod csv;
pub mod escape;
pub mod flow;
pub mod json;
pub mod manager;
mod markdown;
pub mod note;
pub mod notice;
pub mod printer;
pub mod report;
mod script;
pub mod shorten;
pub mod terminal;
mod text;
pub mod writer;
mod yaml;

use strum::{IntoStaticStr, VariantArray};

pub use self::printer::TextOptions;
use self::report::{ReleaseReport, Report, Summary};
use crate::model::problem::Problem;
use crate::redact::Secrets;

/// The values of `-o`.
#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FormatName {
    Table,
    Wide,
    Yaml,
    /// YAML that is meant to be applied.
    Manifest,
    Json,
    /// What `-o json` means for `watch`, which never ends.
    #[strum(serialize = "json")]
    JsonLines,
    Markdown,
    Csv,
    Script,
}

impl FormatName {
    pub fn format(self, options: TextOptions, secrets: Secrets) -> Box<dyn Format> {
        match self {
            Self::Table => Box::new(text::Text(options)),
            Self::Wide => Box::new(text::Text(TextOptions { width: None, wide: true, ..options })),
            Self::Yaml | Self::Manifest => Box::new(yaml::Yaml(TextOptions { width: None, ..options }, secrets)),
            Self::Json => Box::new(json::JsonDocument(secrets)),
            Self::JsonLines => Box::new(json::JsonLines(TextOptions { color: false, ..options }, secrets)),
            Self::Markdown => Box::new(markdown::Markdown(TextOptions { color: false, width: None, ..options })),
            Self::Csv => Box::new(csv::Csv),
            Self::Script => Box::new(script::Script),
        }
    }
}

/// One output format. It renders each report into a [`Chunk`], and ends the output with a [`Footer`].
pub trait Format: Send + Sync {
    /// Reports are rendered on any thread, and printed in order.
    fn render(&self, report: &Report) -> Chunk;

    /// The heading of a group of reports. Only the formats for people have groups.
    fn render_heading(&self, _heading: &dyn Summary) -> Chunk {
        Chunk::default()
    }

    /// What ends the output. It is also called after a failure or an interrupt.
    fn footer(&self, end: &RunEnd) -> Footer;

    /// Such a format prints every report. The others skip reports that have nothing to say.
    fn is_machine_readable(&self) -> bool;

    fn path_style(&self) -> PathStyle {
        PathStyle::Whole
    }

    /// Whether it repeats what was said on standard error, which its reader will not see.
    fn includes_notices(&self) -> bool {
        false
    }

    /// The limit on the size of all chunks together. Those that do not fit are only counted, in [`RunEnd`].
    fn max_bytes(&self) -> usize {
        usize::MAX
    }
}

/// One report's text.
#[derive(Default)]
pub struct Chunk {
    /// Printed before the text if this is the first chunk.
    pub header: &'static str,
    /// Printed before the text of every later chunk.
    pub separator: &'static str,
    pub text: String,
    /// Not printed now, but handed to [`Format::footer`].
    pub deferred: String,
}

/// What a format needs to know to end its output.
pub struct RunEnd<'a> {
    pub has_chunks: bool,
    pub chunks_left_out: usize,
    /// The deferred text of each chunk that has any.
    pub deferred: &'a [String],
    pub summary: Option<&'a dyn Summary>,
    pub releases: &'a [ReleaseReport],
    pub problems: &'a [Problem],
    /// What was said on standard error, if the format [includes it](Format::includes_notices).
    pub notices: &'a [String],
    /// The kubeconfig context that was read.
    pub context: Option<&'a str>,
}

/// The last words of a run.
#[derive(Default)]
pub struct Footer {
    pub text: String,
    pub stderr: String,
}

impl From<String> for Footer {
    fn from(text: String) -> Self {
        Self { text, stderr: String::new() }
    }
}

/// How paths and fields are printed.
#[derive(Clone, Copy, PartialEq)]
pub enum PathStyle {
    /// Every field and its whole path, for programs and for `grep`.
    Whole,
    /// Short paths and fewer fields, for a terminal or a comment.
    Brief,
}
