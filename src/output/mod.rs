//! Reports to text, in a format that no command knows. Every string passes through [`escape`].

pub mod cells;
pub mod changes;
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
use self::report::{Report, Summary};
use crate::model::problem::Problem;
use crate::redact::Secrets;

#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FormatName {
    Table,
    Wide,
    Yaml,
    Json,
    /// What `json` means to a command that never ends.
    #[strum(serialize = "json")]
    JsonLines,
    Markdown,
    Script,
}

impl FormatName {
    pub fn format(self, options: TextOptions, secrets: Secrets) -> Box<dyn Format> {
        match self {
            Self::Table => Box::new(text::Text(options)),
            Self::Wide => Box::new(text::Text(TextOptions { width: None, wide: true, ..options })),
            Self::Yaml => Box::new(yaml::Yaml(TextOptions { width: None, ..options }, secrets)),
            Self::Json => Box::new(json::JsonDocument(secrets)),
            Self::JsonLines => Box::new(json::JsonLines(TextOptions { color: false, ..options }, secrets)),
            Self::Markdown => Box::new(markdown::Markdown(TextOptions { color: false, width: None, ..options })),
            Self::Script => Box::new(script::Script),
        }
    }
}

pub trait Format: Send + Sync {
    /// Reports are rendered on any thread, and printed in order.
    fn render(&self, report: &Report) -> Chunk;

    /// What ends the output, however the run has ended.
    fn footer(&self, end: &RunEnd) -> Footer;

    /// Data has every report. People are spared those with nothing to say.
    fn is_machine_readable(&self) -> bool;

    fn path_style(&self) -> PathStyle {
        PathStyle::Whole
    }

    /// Whether its reader sees no standard error.
    fn includes_notices(&self) -> bool {
        false
    }

    /// How many bytes the pieces may have. Those that do not fit are counted for the [`RunEnd`].
    fn max_bytes(&self) -> usize {
        usize::MAX
    }
}

/// One report's text.
#[derive(Default)]
pub struct Chunk {
    /// Goes before it if it is the first, and the separator if it is not.
    pub header: &'static str,
    pub separator: &'static str,
    pub text: String,
    /// Kept back for the [`RunEnd`].
    pub deferred: String,
}

pub struct RunEnd<'a> {
    pub has_chunks: bool,
    pub chunks_left_out: usize,
    pub deferred: &'a [String],
    pub summary: Option<&'a dyn Summary>,
    pub problems: &'a [Problem],
    /// What was said on standard error besides, if the format [repeats it](Format::repeats_notices).
    pub notices: &'a [String],
    /// The kubeconfig context that was read.
    pub context: Option<&'a str>,
}

#[derive(Default)]
pub struct Footer {
    pub text: String,
    /// For standard error.
    pub stderr: String,
}

impl From<String> for Footer {
    fn from(text: String) -> Self {
        Self { text, stderr: String::new() }
    }
}

/// Whether the reader is short of room.
#[derive(Clone, Copy, PartialEq)]
pub enum PathStyle {
    /// Every field and its whole path, for programs and for `grep`.
    Whole,
    Brief,
}
