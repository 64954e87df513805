//! [`TextWriter`], which lets a command write one view that is printed both as text and as Markdown. This file
//! implements it for text, and `markdown` does for a comment.

use super::changes::{self, Row};
use super::note::NoteReport;
use super::printer::{Cell, Page, Style, TextOptions};

/// The lead of a paragraph that is a note.
pub const NOTE: &str = "Note: ";

/// The blocks that a view is made of. Markdown has no indents or blank lines, and ignores them.
pub trait TextWriter {
    fn options(&self) -> TextOptions;

    /// The heading of an object or an event, in parts.
    fn title(&mut self, parts: &[Cell]);

    /// The heading of a block: a word in a column of `label_width`, and text that wraps beside it.
    fn labelled(&mut self, label: Cell, label_width: usize, text: &str);

    fn blank(&mut self);

    fn line(&mut self, indent: usize, cell: Cell);

    /// `lead` is a word such as `Note: `, or `- ` for an item of a list.
    fn paragraph(&mut self, indent: usize, lead: &str, style: Style, text: &str);

    fn command(&mut self, indent: usize, lead: &str, command: &str);

    /// The first row is the header.
    fn table(&mut self, rows: &[Vec<Cell>]);

    fn changes(&mut self, rows: &[Row]);

    fn heading(&mut self, text: &str) {
        self.paragraph(0, "", Style::Heading, text);
    }

    fn notes(&mut self, notes: &[NoteReport]) {
        notes.iter().for_each(|note| self.paragraph(0, NOTE, Style::Warning, &note.message));
    }
}

impl TextWriter for Page {
    fn options(&self) -> TextOptions {
        self.options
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
            Page::paragraph(self, 2, "", span.style, &span.text);
        }
    }

    fn labelled(&mut self, label: Cell, label_width: usize, text: &str) {
        let indent = label_width + 1;
        let mut lines = self.wrapped(indent, text).into_iter();

        let padding = " ".repeat(indent.saturating_sub(label.width));
        Page::line(self, 0, label.and(Cell::plain(padding + &lines.next().unwrap_or_default())));
        lines.for_each(|line| Page::line(self, indent, Cell::plain(line)));
    }

    fn blank(&mut self) {
        Page::blank(self);
    }

    fn line(&mut self, indent: usize, cell: Cell) {
        Page::line(self, indent, cell);
    }

    fn paragraph(&mut self, indent: usize, lead: &str, style: Style, text: &str) {
        Page::paragraph(self, indent, lead, style, text);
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
