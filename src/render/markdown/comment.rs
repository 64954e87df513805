//! A sheet of Markdown blocks, which stops when it is full.

use super::inline::{self, code, fence_for, prose};
use crate::model::problem::counted;
use crate::render::escape::escape;
use crate::render::printer::{Cell, Label, Line, Look, cut};
use crate::render::text::changes::Row;
use crate::render::text::sheet::{NOTE, Sheet};
use crate::render::text::values::Values;

/// The width that views abridge to, and that values are cut to.
const WIDTH: usize = 120;
const LONGEST_SENTENCE: usize = 1000;
/// An API server cuts its warnings at this length.
const LONGEST_MESSAGE: usize = 4096;
/// Notes have room of their own, so that no table crowds them out, and they do not crowd out the totals.
const ROOM_FOR_NOTES: usize = 5000;
/// For the line that says how much of a list or a table is missing.
const ROOM_FOR_A_COUNT: usize = 50;
const MOST_ROWS: usize = 40;
const LIST_ITEM: &str = "- ";

pub struct Comment {
    look: Look,
    text: String,
    room: usize,
    room_for_notes: usize,
    is_full: bool,
    is_in_list: bool,
}

impl Comment {
    pub fn of(look: Look, room: usize, write: impl FnOnce(&mut Self)) -> String {
        let mut comment =
            Self { look, text: String::new(), room, room_for_notes: ROOM_FOR_NOTES, is_full: false, is_in_list: false };
        write(&mut comment);

        if comment.is_full {
            comment.text += "\n**The rest did not fit in a comment.** Run it without `-o markdown` to see all.\n";
        }
        comment.text
    }

    /// As many of the messages as fit, and a count of the others.
    pub fn list(&mut self, messages: &[&str], noun: &str) {
        let items = messages.iter().map(|message| format!("{LIST_ITEM}{}", prose(&cut(message, LONGEST_MESSAGE))));
        let shown = fitting(items, self.room_left());

        shown.iter().for_each(|item| self.block(item));
        self.left_out(messages.len() - shown.len(), noun);
    }

    fn room_left(&self) -> usize {
        self.room.saturating_sub(self.text.len() + ROOM_FOR_A_COUNT)
    }

    fn block(&mut self, block: &str) {
        self.is_full |= self.text.len() + block.len() + 2 > self.room;
        if !self.is_full && !block.is_empty() {
            self.push(block);
        }
    }

    fn note(&mut self, block: &str) {
        let size = block.len() + 2;
        let Some(left) = self.room_for_notes.checked_sub(size) else { return self.block(block) };

        self.room_for_notes = left;
        self.room += size;
        self.push(block);
    }

    fn push(&mut self, block: &str) {
        let is_item = block.starts_with(LIST_ITEM);
        let continues = self.text.is_empty() || (is_item && self.is_in_list);
        self.text.extend([if continues { "" } else { "\n" }, block, "\n"]);
        self.is_in_list = is_item;
    }

    fn fenced(&mut self, language: &str, text: &str) {
        let fence = fence_for(text, 3);
        self.block(&format!("{fence}{language}\n{text}\n{fence}"));
    }

    /// Leaves out a column that is empty in every row.
    fn grid(&mut self, header: &[Cell], rows: &[Vec<Cell>], more: usize) {
        let columns: Vec<_> =
            (0..header.len()).filter(|column| rows.iter().any(|row| row[*column].width > 0)).collect();
        let line = |row: &[Cell]| {
            let cells = columns.iter().map(|column| format!("| {} ", inline::cell(&row[*column]).replace('|', "\\|")));
            cells.chain(["|".into()]).collect::<String>()
        };

        let head = format!("{}\n{}|", line(header), "|---".repeat(columns.len()));
        let shown = fitting(rows.iter().map(|row| line(row)), self.room_left().saturating_sub(head.len()));
        if !shown.is_empty() {
            self.block(&format!("{head}\n{}", shown.join("\n")));
        }
        self.left_out(more + rows.len() - shown.len(), "more row");
    }

    fn left_out(&mut self, count: usize, noun: &str) {
        if count > 0 {
            self.block(&format!("And {}.", counted(count, noun)));
        }
    }

    /// The lines that a terminal has below a row. Only the size of the comment limits them.
    fn diff(&mut self, name: &str, lines: &[Line]) {
        if lines.is_empty() {
            return;
        }

        // A field leaves half of the room to those after it.
        let shown = fitting(lines.iter().map(|(_, line)| cut(line, LONGEST_SENTENCE)), self.room_left() / 2);

        self.block(&code(&escape(name)));
        self.fenced("diff", &shown.join("\n"));
        self.left_out(lines.len() - shown.len(), "more line");
    }
}

/// The first lines, as far as they fit in `room` bytes.
fn fitting(lines: impl Iterator<Item = String>, room: usize) -> Vec<String> {
    let mut used = 0;
    let fits = |line: &String| {
        used += line.len() + 1;
        used <= room
    };
    lines.take_while(fits).collect()
}

impl Sheet for Comment {
    fn look(&self) -> Look {
        Look { width: Some(WIDTH), is_kept: true, ..self.look }
    }

    fn title(&mut self, parts: &[Cell]) {
        let parts: Vec<_> = parts.iter().filter(|part| part.width > 0).map(inline::cell).collect();
        self.block(&format!("#### {}", parts.join(" · ")));
    }

    fn blank(&mut self) {}

    fn line(&mut self, _: usize, cell: Cell) {
        self.block(&format!("{LIST_ITEM}{}", inline::cell(&cell)));
    }

    fn paragraph(&mut self, _: usize, lead: &str, label: Label, text: &str) {
        let text = prose(&cut(text, LONGEST_SENTENCE));
        match label {
            Label::Heading => self.block(&format!("{lead}**{text}**")),
            Label::Failure => self.note(&format!("{lead}**{text}**")),
            Label::Warning if lead == NOTE => self.note(&format!("{lead}{text}")),
            _ => self.block(&format!("{lead}{text}")),
        }
    }

    fn command(&mut self, _: usize, lead: &str, command: &str) {
        self.block(lead.trim_end());
        self.fenced("sh", &escape(command));
    }

    fn table(&mut self, rows: &[Vec<Cell>]) {
        if let Some((header, rows)) = rows.split_first() {
            let shown = &rows[..rows.len().min(MOST_ROWS)];
            self.grid(header, shown, rows.len() - shown.len());
        }
    }

    fn changes(&mut self, rows: &[Row]) {
        let shown = &rows[..rows.len().min(MOST_ROWS)];
        if shown.is_empty() {
            return;
        }

        let values: Vec<_> = shown.iter().map(|row| Values::new(row.field, Some(WIDTH))).collect();
        let cells = |(row, values): (&Row, &Values)| {
            let name = Cell::code(&row.field.name);
            vec![row.verb.clone(), name, values.cell(WIDTH), row.who.clone(), Cell::plain(&*row.remark)]
        };
        let header = Cell::header(&["Change", "Field", "Value", "Owner", "Remark"]);
        self.grid(&header, &shown.iter().zip(&values).map(cells).collect::<Vec<_>>(), rows.len() - shown.len());
        shown.iter().zip(&values).for_each(|(row, values)| self.diff(&row.field.name, &values.below));
    }
}
