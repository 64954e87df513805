//! Prints a revert as part of a shell script: what it does as comments, and then its commands.

use serde_json::{Value, json};

use super::report::RevertReport;
use crate::commands::fix::script::Comments;
use crate::model::change::{Change, ChangeKind};
use crate::output::report::{Body, Report};
use crate::output::shorten::shortened;
use crate::output::{self, Chunk, flow};
use crate::redact::Redacted;

const HEADER: &str =
    "#!/bin/sh\n# Puts back what was declared. Nothing has been changed yet: read this, then run it with sh.\n";
/// The patch has the whole value.
const MAX_VALUE_WIDTH: usize = 70;

impl Body for RevertReport {
    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &[], json!({"revert": self}))
    }

    fn to_script(&self, report: &Report) -> Chunk {
        Chunk { header: HEADER, separator: "", text: self.explanation(report), deferred: self.commands.clone() }
    }
}

impl RevertReport {
    fn explanation(&self, report: &Report) -> String {
        let mut comments = Comments::about(report);

        if !self.changes.is_empty() {
            comments.paragraph(2, &format!("Back to {}:", self.baseline));
            self.changes.iter().for_each(|row| comments.line(4, &change_line(&row.change)));
        }
        if !self.reclaimed.is_empty() {
            comments.paragraph(2, "No value changes here, but its editor stops being an owner:");
            self.reclaimed.iter().for_each(|path| comments.line(4, &path.to_string()));
        }
        if !self.left_alone.is_empty() {
            comments.paragraph(2, "Left alone:");
            self.left_alone.iter().for_each(|left| comments.paragraph(4, &format!("{}: {}", left.path, left.message)));
        }

        self.consequences.iter().for_each(|sentence| comments.paragraph(2, sentence));
        self.command.iter().for_each(|command| comments.line(4, command));
        comments.notes(&report.notes);
        if self.is_verified {
            let of_missing = "The server accepts the object in a dry run.";
            comments.line(2, if self.command.is_some() { of_missing } else { "Verified by a dry run." });
        }
        comments.into_text()
    }
}

fn change_line(change: &Redacted<Change>) -> String {
    let text = |value: &Option<Redacted<Value>>| {
        let whole = value.as_ref().map(|value| flow::redacted_at(change.path.last(), value)).unwrap_or_default();
        shortened(&whole, MAX_VALUE_WIDTH)
    };
    let (path, live, declared) = (&change.path, text(&change.before), text(&change.after));

    match change.kind {
        ChangeKind::Added => format!("restore  {path}  {declared}"),
        ChangeKind::Removed => format!("remove   {path}  {live}"),
        ChangeKind::Reordered => format!("reorder  {path}"),
        _ => format!("set      {path}  {live} -> {declared}"),
    }
}
