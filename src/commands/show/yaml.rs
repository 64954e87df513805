//! `show -o yaml`: the object as valid YAML, with each line's owners in a comment.

use serde_json::Value;

use super::fields::{Field, FieldValue, Listing};
use super::report::ShowReport;
use crate::model::path::Path;
use crate::output::block::{self, MAX_KEY_LENGTH, fits_a_block};
use crate::output::escape::escape;
use crate::output::printer::{Cell, Page};
use crate::output::report::Report;
use crate::output::{cells, flow};
use crate::redact::Secrets;

/// Comments line up no further right than this.
const COMMENT_COLUMN: usize = 56;

pub fn write(page: &mut Page, report: &Report, show: &ShowReport, secrets: Secrets) {
    page.line(0, Cell::plain("---"));
    page.line(0, Cell::detail(format!("# {}", report.id)));
    report.deployer.iter().for_each(|deployer| page.line(0, Cell::detail(format!("# {}", deployer.line))));
    report.notes.iter().for_each(|note| page.line(0, Cell::detail(format!("# Note: {}", note.message))));

    object(page, show, &report.id.kind, secrets);
    fields_outside_object(page, show);

    page.prefix = "# ";
    show.drift.write_section(page);
}

fn object(page: &mut Page, show: &ShowReport, kind: &str, secrets: Secrets) {
    let mut document = AnnotatedLines { show, lines: Vec::new() };
    document.members(&show.root, 0, None);
    if document.lines.iter().any(|(text, _)| secrets.are_hidden_in(text)) {
        document.mark_as_redacted(kind);
    }

    let lines: Vec<_> = document.lines.into_iter().map(|(text, comment)| (Cell::plain(text), comment)).collect();
    let commented = lines.iter().filter(|(_, comment)| comment.width > 0);
    let column = commented.map(|(text, _)| text.width).filter(|width| *width <= COMMENT_COLUMN).max().unwrap_or(0);
    for (text, comment) in lines {
        page.row(0, &[text, comment], &[column]);
    }
}

/// Fields that are owned, and have no line in the object.
fn fields_outside_object(page: &mut Page, show: &ShowReport) {
    show.root.walk(&mut Path::default(), &mut |path, field, _| {
        if !field.is_in_object() {
            let version = field.flags.api_version.as_ref();
            let place = version.map_or("not in the object".into(), |version| format!("only in {version}"));
            page.line(0, Cell::detail(format!("# {path} ({place}): ")).and(owners(show, field)));
        }
    });
}

fn owners(show: &ShowReport, field: &Field) -> Cell {
    let owners = cells::owners(&show.owners_of(field).collect::<Vec<_>>());
    owners.and(Cell::detail(if field.flags.uncertain { " (uncertain)" } else { "" }))
}

/// Lines of YAML, each with its comment.
struct AnnotatedLines<'r> {
    show: &'r ShowReport,
    lines: Vec<(String, Cell)>,
}

impl AnnotatedLines<'_> {
    fn push(&mut self, text: String, comment: Cell) {
        self.lines.push((text, comment));
    }

    fn mark_as_redacted(&mut self, kind: &str) {
        let text = block::redacted_kind(kind);
        let comment = Cell::detail(block::REDACTED_COMMENT);

        match self.lines.iter_mut().find(|(line, _)| line.starts_with("kind: ")) {
            Some(line) => *line = (text, comment),
            None => self.lines.insert(0, (text, comment)),
        }
    }

    fn comment(&self, field: &Field) -> Cell {
        if field.listing != Listing::Listed || field.flags.may_have_owner {
            return Cell::default();
        }
        let whole = Cell::detail(if field.flags.atomic { " (whole value)" } else { "" });
        Cell::detail("# ").and(owners(self.show, field)).and(whole)
    }

    /// `dashes` replaces the first line's indentation, if that line starts one or more list items.
    fn members(&mut self, parent: &Field, indent: usize, mut dashes: Option<String>) {
        for field in parent.children.iter().filter(|field| field.is_in_object()) {
            let lead = dashes.take().unwrap_or_else(|| " ".repeat(indent));
            let start = match field.element.name().filter(|_| parent.value == FieldValue::Map).map(flow::key) {
                None => format!("{lead}-"),
                Some(name) if escape(&name).len() <= MAX_KEY_LENGTH => format!("{lead}{name}:"),
                Some(name) => {
                    self.push(format!("{lead}? {name}"), Cell::default());
                    format!("{}:", " ".repeat(indent))
                }
            };
            self.member(&field.as_written(), parent.value == FieldValue::List, start, indent);
        }
    }

    fn member(&mut self, field: &Field, is_item: bool, start: String, indent: usize) {
        let comment = self.comment(field);
        match &field.value {
            value
                if let Some(Value::String(text)) = value.visible()
                    && fits_a_block(text) =>
            {
                self.push(format!("{start} |{}", if text.ends_with('\n') { "" } else { "-" }), comment);
                self.block(text, indent + 2);
            }
            FieldValue::Whole(shown) => self.push(format!("{start} {}", flow::redacted(shown)), comment),
            _ if is_item && comment.width == 0 => self.members(field, indent + 2, Some(start + " ")),
            collection => {
                let is_flush = *collection == FieldValue::List && !is_item;
                self.push(start, comment);
                self.members(field, if is_flush { indent } else { indent + 2 }, None);
            }
        }
    }

    fn block(&mut self, text: &str, indent: usize) {
        for line in text.lines() {
            self.push(if line.is_empty() { String::new() } else { " ".repeat(indent) + line }, Cell::default());
        }
    }
}
