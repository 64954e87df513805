//! Reports for people: in colour and cut to fit on a terminal, whole and one line each in a pipe.
//!
//! What the views that are both text and Markdown write on.

use super::changes::{self, Row};
use super::note::NoteReport;
use super::printer::{Cell, Label, Page, TextOptions};
use super::report::Report;
use super::{Chunk, Footer, Format, PathStyle, RunEnd};

pub struct Text(pub TextOptions);

impl Format for Text {
    fn render(&self, report: &Report) -> Chunk {
        let text = Page::of(self.0, |page| report.body.write_text(page, report));
        if text.is_empty() {
            return Chunk::default();
        }

        let separator = report.body.text_separator();
        Chunk { text, separator, ..Chunk::default() }
    }

    fn footer(&self, end: &RunEnd) -> Footer {
        let Some(summary) = end.summary else { return Footer::default() };

        let text = Page::of(self.0, |page| summary.write_text(page));
        let has_blank_line = !text.is_empty() && summary.needs_blank_line(end.has_chunks);
        if has_blank_line { format!("\n{text}").into() } else { text.into() }
    }

    fn is_machine_readable(&self) -> bool {
        false
    }

    fn path_style(&self) -> PathStyle {
        if self.0.width.is_some() { PathStyle::Brief } else { PathStyle::Whole }
    }
}

pub fn name(report: &Report) -> Cell {
    Cell::new(Label::Heading, report.id.to_string())
}

pub fn deployer(out: &mut dyn TextWriter, report: &Report) {
    report.deployer.iter().for_each(|deployer| out.paragraph(0, "", Label::Detail, &deployer.line));
}

/// An object's name, and what stands under it.
pub fn introduce(out: &mut dyn TextWriter, report: &Report) {
    out.title(&[name(report)]);
    deployer(out, report);
    out.notes(&report.notes);
}

pub const NOTE: &str = "Note: ";

pub trait TextWriter {
    fn look(&self) -> TextOptions;

    /// An object's name, or an event's, in parts.
    fn title(&mut self, parts: &[Cell]);

    fn blank(&mut self);

    fn line(&mut self, indent: usize, cell: Cell);

    /// `lead` is a word such as `Note: `, or `- ` for an item of a list.
    fn paragraph(&mut self, indent: usize, lead: &str, label: Label, text: &str);

    fn command(&mut self, indent: usize, lead: &str, command: &str);

    /// The first row is the header.
    fn table(&mut self, rows: &[Vec<Cell>]);

    fn changes(&mut self, rows: &[Row]);

    fn heading(&mut self, text: &str) {
        self.paragraph(0, "", Label::Heading, text);
    }

    fn notes(&mut self, notes: &[NoteReport]) {
        notes.iter().for_each(|note| self.paragraph(0, NOTE, Label::Warning, &note.message));
    }
}

impl TextWriter for Page {
    fn look(&self) -> TextOptions {
        self.look
    }

    /// On a terminal, a part that does not fit goes to the next line.
    fn title(&mut self, parts: &[Cell]) {
        let fitting = (2..=parts.len()).rfind(|count| self.fits(0, &[parts[..*count].to_vec()])).unwrap_or(1);
        let (first_line, rest) = parts.split_at(fitting.min(parts.len()));

        match first_line {
            [only] if !self.fits(0, &[first_line.to_vec()]) && only.spans().len() > 1 => {
                let (name, verdict) = only.clone().split_first();
                Page::line(self, 0, name);
                Page::line(self, 2, verdict);
            }
            _ => self.row(0, first_line, &[0; 3]),
        }
        for span in rest.iter().flat_map(Cell::spans) {
            Page::paragraph(self, 2, "", span.label, &span.text);
        }
    }

    fn blank(&mut self) {
        Page::blank(self);
    }

    fn line(&mut self, indent: usize, cell: Cell) {
        Page::line(self, indent, cell);
    }

    fn paragraph(&mut self, indent: usize, lead: &str, label: Label, text: &str) {
        Page::paragraph(self, indent, lead, label, text);
    }

    fn command(&mut self, indent: usize, lead: &str, command: &str) {
        Page::command(self, indent, lead, command);
    }

    fn table(&mut self, rows: &[Vec<Cell>]) {
        Page::table(self, rows);
    }

    fn changes(&mut self, rows: &[Row]) {
        changes::write(self, rows);
    }
}
