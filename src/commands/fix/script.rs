//! Prints repairs as a POSIX shell script: first the consequences of every patch as comments, and then the commands.
//!
//! Names and paths come from the cluster, so they only ever appear escaped in a comment, quoted
//! as one word, or as JSON in a quoted here-document.

use serde_json::json;

use super::report::{PathList, RepairReport, SuggestionReport};
use crate::output::escape::escape;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::printer;
use crate::output::report::{Body, Report, Summary};
use crate::output::{self, Chunk};
use crate::redact::credentials::{HIDDEN, HIDDEN_AND_CHANGED};
use crate::report::ClusterFlags;

const WIDTH: usize = 100;
const HEADER: &str =
    "#!/bin/sh\n# Repairs field ownership. Nothing has been changed yet: read this, then run it with sh.\n";

impl Body for RepairReport {
    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &[], json!({"fix": self}))
    }

    /// The commands are held back, so that every consequence is read before any of them.
    fn to_script(&self, report: &Report) -> Chunk {
        Chunk { header: HEADER, separator: "", text: explanation(report, self), deferred: command(self) }
    }
}

impl Body for Vec<SuggestionReport> {
    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &[], json!({"repairs": self}))
    }

    fn to_script(&self, report: &Report) -> Chunk {
        Chunk { separator: "\n", text: suggestions(report, self), ..Chunk::default() }
    }
}

/// The part of the script that runs the patches. A run that was cut short has none, so its script changes nothing.
pub struct ScriptEnd {
    pub cluster_flags: ClusterFlags,
}

impl Summary for ScriptEnd {
    fn to_script(&self, commands: &str) -> String {
        if commands.is_empty() {
            return "#\n# There is nothing for this script to run.\n".into();
        }
        format!("{}\nfailed=0\n{commands}\nexit \"$failed\"\n", instructions(&self.cluster_flags))
    }
}

/// Lines of shell comments.
#[derive(Default)]
pub struct Comments(String);

impl Comments {
    /// Opens the comments on one object.
    pub fn about(report: &Report) -> Self {
        let mut comments = Self("#\n".into());
        comments.line(0, &report.id.to_string());
        report.deployer.iter().for_each(|deployer| comments.paragraph(2, &deployer.line));
        comments
    }

    pub fn into_text(self) -> String {
        self.0
    }

    pub fn line(&mut self, indent: usize, text: &str) {
        // Comments use another word, so that a search for the placeholder proves that no command has one.
        let text = text.replace(HIDDEN, "(hidden)").replace(HIDDEN_AND_CHANGED, "(hidden, changed)");
        self.0 += format!("# {:indent$}{}", "", escape(&text)).trim_end();
        self.0.push('\n');
    }

    /// Text in backquotes is a command, and is never broken.
    pub fn paragraph(&mut self, indent: usize, text: &str) {
        printer::wrap(&escape(text), WIDTH - 2 - indent).iter().for_each(|line| self.line(indent, line));
    }

    fn list(&mut self, list: &PathList) {
        if !list.paths.is_empty() {
            self.paragraph(2, &list.title);
            list.paths.iter().for_each(|path| self.line(4, &path.to_string()));
        }
    }

    pub fn notes(&mut self, notes: &[NoteReport]) {
        for note in notes {
            let prefix = if note.code == NoteCode::Unverified { "" } else { "Warning: " };
            self.paragraph(2, &format!("{prefix}{}", note.message));
        }
    }
}

fn explanation(report: &Report, repair: &RepairReport) -> String {
    let mut comments = Comments::about(report);

    repair.moves.iter().for_each(|moved| comments.list(&moved.fields));
    for list in [&repair.deleted_by_next_apply, &repair.reset_by_next_apply, &repair.unowned] {
        comments.list(list);
    }

    comments.notes(&report.notes);
    if repair.is_verified {
        comments.line(2, "Verified by a dry run: the server keeps these entries, and nothing else changes.");
    }
    comments.0
}

/// The patch comes from standard input, so it can be larger than a command line. Being JSON on one
/// line, it cannot end the here-document.
fn command(repair: &RepairReport) -> String {
    format!("\n{} <<'PATCH' || failed=1\n{}\nPATCH\n", repair.command, output::json::line(&repair.patch))
}

fn instructions(cluster_flags: &ClusterFlags) -> String {
    let mut comments = Comments("#\n".into());
    comments.line(0, "Each patch fails if its object has changed since. Arguments are passed on to kubectl.");
    if cluster_flags.needs_token {
        comments.line(0, "The token is not written here: pass it again, as in `sh SCRIPT --token=...`.");
    }
    if cluster_flags.is_empty() {
        comments.line(0, "It names no cluster, so it uses kubectl's current context.");
    }
    comments.0
}

/// Suggestions are comments, so that piping them to a shell is harmless.
fn suggestions(report: &Report, suggestions: &[SuggestionReport]) -> String {
    let mut comments = Comments::default();
    comments.line(0, &report.id.to_string());
    report.deployer.iter().for_each(|deployer| comments.paragraph(2, &deployer.line));
    comments.notes(&report.notes);

    for suggestion in suggestions {
        comments.paragraph(2, &format!("{}: {}", suggestion.code, suggestion.message));
        comments.line(4, &suggestion.command);
    }
    comments.0
}
