//! Reports as a comment on a pull request: the views of text, on another sheet.
//!
//! A sheet of Markdown blocks, which stops when it is full.
//!
//! Keeps text from being read as Markdown, HTML, a link or a mention.
//!
//! A backslash does not stop a forge from linking `@name` or `#1`, and a code span does. So each word that is not
//! plainly a word goes in one.

use std::collections::HashSet;

use super::changes::Row;
use super::changes::values::ValueDiff;
use super::escape::escape;
use super::printer::{Cell, Line, Style, TextOptions, sentence_words, truncate};
use super::report::Report;
use super::writer::{NOTE, TextWriter};
use super::{Chunk, Footer, Format, PathStyle, RunEnd};
use crate::model::problem::counted;

/// GitHub refuses a comment of more than 65,536 characters. The rest is for notes, and words on what was left out.
const MOST_BYTES: usize = 59_000;
/// For one object, and for the summary. One of them cannot crowd out all the others.
const MOST_BYTES_OF_A_PART: usize = 15_000;
/// The errors and the warnings leave only the room that the totals need.
const MOST_BYTES_OF_MESSAGES: usize = 55_000;

pub struct Markdown(pub TextOptions);

impl Format for Markdown {
    /// Objects are held back, since a warning that comes later takes their room.
    fn render(&self, report: &Report) -> Chunk {
        let deferred = Comment::render(self.0, MOST_BYTES_OF_A_PART, |comment| report.body.write_view(comment, report));
        Chunk { deferred, ..Chunk::default() }
    }

    fn footer(&self, end: &RunEnd) -> Footer {
        let messages = self.messages(end);
        let mut room = MOST_BYTES.saturating_sub(messages.len());

        let summary_room = if end.deferred.is_empty() { room } else { room.min(MOST_BYTES_OF_A_PART) };
        let summary = Comment::render(self.0, summary_room, |comment| {
            end.summary.into_iter().for_each(|summary| summary.write_view(comment));
        });
        room = room.saturating_sub(summary.len());

        let mut parts = Vec::new();
        for object in end.deferred {
            if let Some(left) = room.checked_sub(object.len() + 1) {
                room = left;
                parts.push(object.as_str());
            }
        }
        let left_out = self.left_out(end.chunks_left_out + end.deferred.len() - parts.len());

        parts.extend([&left_out, &messages, &summary].map(String::as_str));
        parts.retain(|part| !part.is_empty());
        parts.join("\n").into()
    }

    fn is_machine_readable(&self) -> bool {
        false
    }

    fn path_style(&self) -> PathStyle {
        PathStyle::Brief
    }

    fn includes_notices(&self) -> bool {
        true
    }

    fn max_bytes(&self) -> usize {
        MOST_BYTES
    }
}

impl Markdown {
    /// Whoever reads the comment sees neither standard error nor the exit code.
    fn messages(&self, end: &RunEnd) -> String {
        let errors: Vec<_> = end.problems.iter().map(|problem| problem.message.as_str()).collect();
        let mut seen = HashSet::new();
        let notices: Vec<_> = end.notices.iter().map(String::as_str).filter(|notice| seen.insert(*notice)).collect();

        // Any one error says that the result is incomplete, so it is the errors that make way.
        let notices = Comment::render(self.0, MOST_BYTES_OF_MESSAGES - MOST_BYTES_OF_A_PART / 3, |comment| {
            comment.list(&notices, "more warning");
        });
        if errors.is_empty() {
            return notices;
        }

        let room = MOST_BYTES_OF_A_PART.min(MOST_BYTES_OF_MESSAGES.saturating_sub(notices.len()));
        let errors = Comment::render(self.0, room, |comment| {
            comment.heading(&format!("This result is incomplete, because of {}:", counted(errors.len(), "error")));
            comment.list(&errors, "more error");
        });
        if notices.is_empty() { errors } else { format!("{notices}\n{errors}") }
    }

    fn left_out(&self, objects: usize) -> String {
        Comment::render(self.0, MOST_BYTES_OF_A_PART, |comment| {
            if objects > 0 {
                let objects = counted(objects, "more object");
                comment
                    .heading(&format!("{objects} did not fit in a comment. Run it without `-o markdown` to see all."));
            }
        })
    }
}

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
    options: TextOptions,
    text: String,
    room: usize,
    room_for_notes: usize,
    is_full: bool,
    is_in_list: bool,
}

impl Comment {
    pub fn render(options: TextOptions, room: usize, write: impl FnOnce(&mut Self)) -> String {
        let mut comment = Self {
            options,
            text: String::new(),
            room,
            room_for_notes: ROOM_FOR_NOTES,
            is_full: false,
            is_in_list: false,
        };
        write(&mut comment);

        if comment.is_full {
            comment.text += "\n**The rest did not fit in a comment.** Run it without `-o markdown` to see all.\n";
        }
        comment.text
    }

    /// As many of the messages as fit, and a count of the others.
    pub fn list(&mut self, messages: &[&str], noun: &str) {
        let items = messages.iter().map(|message| format!("{LIST_ITEM}{}", prose(&truncate(message, LONGEST_MESSAGE))));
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
            let cells = columns.iter().map(|column| format!("| {} ", escape_cell(&row[*column]).replace('|', "\\|")));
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
        let shown = fitting(lines.iter().map(|(_, line)| truncate(line, LONGEST_SENTENCE)), self.room_left() / 2);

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

impl TextWriter for Comment {
    fn options(&self) -> TextOptions {
        TextOptions { width: Some(WIDTH), absolute_times: true, ..self.options }
    }

    fn title(&mut self, parts: &[Cell]) {
        let parts: Vec<_> = parts.iter().filter(|part| part.width > 0).map(escape_cell).collect();
        self.block(&format!("#### {}", parts.join(" · ")));
    }

    fn blank(&mut self) {}

    fn line(&mut self, _: usize, cell: Cell) {
        self.block(&format!("{LIST_ITEM}{}", escape_cell(&cell)));
    }

    fn paragraph(&mut self, _: usize, lead: &str, style: Style, text: &str) {
        let text = prose(&truncate(text, LONGEST_SENTENCE));
        match style {
            Style::Heading => self.block(&format!("{lead}**{text}**")),
            Style::Failure => self.note(&format!("{lead}**{text}**")),
            Style::Warning if lead == NOTE => self.note(&format!("{lead}{text}")),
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

        let values: Vec<_> = shown.iter().map(|row| ValueDiff::new(row.change, Some(WIDTH))).collect();
        let cells = |(row, values): (&Row, &ValueDiff)| {
            let name = Cell::code(&row.change.name);
            vec![row.kind.clone(), name, values.cell(WIDTH), row.who.clone(), Cell::plain(&*row.remark)]
        };
        let header = Cell::header(&["Change", "Field", "Value", "Owner", "Remark"]);
        self.grid(&header, &shown.iter().zip(&values).map(cells).collect::<Vec<_>>(), rows.len() - shown.len());
        shown.iter().zip(&values).for_each(|(row, values)| self.diff(&row.change.name, &values.below));
    }
}

pub fn code(text: &str) -> String {
    let fence = fence_for(text, 1);
    let padding = if text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// More backquotes than `text` has in a row.
pub fn fence_for(text: &str, least: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest_run + 1))
}

/// A sentence, in which text in backquotes is a command.
pub fn prose(text: &str) -> String {
    let words = sentence_words(text).filter(|word| !word.is_empty()).enumerate();
    words.map(|(position, text)| word(text, position == 0)).collect::<Vec<_>>().join(" ")
}

fn word(text: &str, is_first: bool) -> String {
    let opened = text.trim_start_matches('(');
    let core = opened.trim_end_matches(['.', ',', ':', ';', ')']);
    let (opening, closing) = (&text[..text.len() - opened.len()], &opened[core.len()..]);

    let starts_a_list = is_first && closing.starts_with(['.', ')']) && core.bytes().all(|byte| byte.is_ascii_digit());
    let command = core.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')).filter(|inner| !inner.is_empty());
    match command {
        _ if starts_a_list => code(text),
        Some(command) => format!("{opening}{}{closing}", code(command)),
        None if is_ordinary(core) || (core == "->" && !is_first) => text.into(),
        None => format!("{opening}{}{closing}", code(core)),
    }
}

fn is_ordinary(word: &str) -> bool {
    let starts_well = word.chars().next().is_none_or(char::is_alphanumeric);
    let is_time = word.chars().all(|c| c.is_ascii_digit() || "-:TZ".contains(c));
    starts_well && (is_time || word.chars().all(|c| c.is_alphabetic() || c.is_ascii_digit() || "-'".contains(c)))
}

fn escape_cell(cell: &Cell) -> String {
    let mut text = String::new();
    for span in cell.spans() {
        let inner = span.text.trim_matches(' ');
        let written = match span.style {
            Style::Code | Style::Manager { .. } => code(&span.text),
            Style::Failure | Style::Removed if !inner.is_empty() => format!("**{}**", prose(inner)),
            _ => prose(inner),
        };

        // Two code spans that touch would be read as one.
        let needs_space = span.text.starts_with(' ') || (text.ends_with('`') && written.starts_with('`'));
        text.extend([if needs_space { " " } else { "" }, &written, if span.text.ends_with(' ') { " " } else { "" }]);
    }
    text.trim_matches(' ').into()
}
