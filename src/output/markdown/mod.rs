//! `-o markdown`: one comment for a pull request. It has the same views as text, written on a [`Comment`].
//!
//! A comment has a size limit. Warnings, errors and the summary get their space first, and objects take what is left.
//! Whatever is left out is counted.

mod inline;

use std::collections::HashSet;

use self::inline::{code, escape_cell, fence_for, prose};
use super::changes::Row;
use super::changes::values::ValueDiff;
use super::escape::escape;
use super::printer::{Cell, Line, Style, TextOptions, truncate};
use super::report::{Report, Summary};
use super::writer::{NOTE, TextWriter};
use super::{Chunk, Footer, Format, PathStyle, RunEnd};
use crate::model::problem::counted;

/// GitHub refuses a comment of more than 65,536 characters. The rest is for notes, and words on what was left out.
const MAX_BYTES: usize = 59_000;
/// The limit for one object or for the summary, so that none of them crowds out all the others.
const MAX_SECTION_BYTES: usize = 15_000;
/// Errors and warnings may take all but the space that the totals need.
const MAX_MESSAGES_BYTES: usize = 55_000;

pub struct Markdown(pub TextOptions);

impl Format for Markdown {
    /// Objects are deferred, because a later warning can take their space.
    fn render(&self, report: &Report) -> Chunk {
        let deferred = Comment::render(self.0, MAX_SECTION_BYTES, |comment| report.body.write_view(comment, report));
        Chunk { deferred, ..Chunk::default() }
    }

    fn render_heading(&self, heading: &dyn Summary) -> Chunk {
        let deferred = Comment::render(self.0, MAX_SECTION_BYTES, |comment| heading.write_view(comment));
        Chunk { deferred, ..Chunk::default() }
    }

    fn footer(&self, end: &RunEnd) -> Footer {
        let messages = self.messages(end);
        let mut budget = MAX_BYTES.saturating_sub(messages.len());

        let summary_budget = if end.deferred.is_empty() { budget } else { budget.min(MAX_SECTION_BYTES) };
        let summary = Comment::render(self.0, summary_budget, |comment| {
            end.summary.into_iter().for_each(|summary| summary.write_view(comment));
        });
        budget = budget.saturating_sub(summary.len());

        let mut parts = Vec::new();
        for object in end.deferred {
            if let Some(left) = budget.checked_sub(object.len() + 1) {
                budget = left;
                parts.push(object.as_str());
            }
        }
        let left_out = self.left_out(end.chunks_left_out + end.deferred.len() - parts.len());

        let is_summary_first = end.summary.is_some_and(Summary::opens_with_verdict);
        let ending = if is_summary_first { [&summary, &left_out, &messages] } else { [&left_out, &messages, &summary] };
        parts.extend(ending.map(String::as_str));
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
        MAX_BYTES
    }
}

impl Markdown {
    /// The warnings and errors. The reader of a comment sees neither standard error nor the exit code.
    fn messages(&self, end: &RunEnd) -> String {
        let errors: Vec<_> = end.problems.iter().map(|problem| problem.message.as_str()).collect();
        let mut seen = HashSet::new();
        let notices: Vec<_> = end.notices.iter().map(String::as_str).filter(|notice| seen.insert(*notice)).collect();

        // One error is enough to show that the result is incomplete, so errors are cut before warnings are.
        let notices = Comment::render(self.0, MAX_MESSAGES_BYTES - MAX_SECTION_BYTES / 3, |comment| {
            comment.list(&notices, "more warning");
        });
        if errors.is_empty() {
            return notices;
        }

        let budget = MAX_SECTION_BYTES.min(MAX_MESSAGES_BYTES.saturating_sub(notices.len()));
        let errors = Comment::render(self.0, budget, |comment| {
            comment.heading(&format!("This result is incomplete, because of {}:", counted(errors.len(), "error")));
            comment.list(&errors, "more error");
        });
        if notices.is_empty() { errors } else { format!("{notices}\n{errors}") }
    }

    fn left_out(&self, objects: usize) -> String {
        Comment::render(self.0, MAX_SECTION_BYTES, |comment| {
            if objects > 0 {
                let objects = counted(objects, "more object");
                comment
                    .heading(&format!("{objects} did not fit in a comment. Run it without `-o markdown` to see all."));
            }
        })
    }
}

/// The width that views are told to fit, and that values are cut to.
const WIDTH: usize = 120;
const MAX_SENTENCE_WIDTH: usize = 1000;
/// An API server cuts its warnings at this length.
const MAX_MESSAGE_WIDTH: usize = 4096;
/// Notes have a budget of their own, so that no table crowds them out, and they do not crowd out the totals.
const NOTES_BYTES: usize = 5000;
/// For the line that says how much of a list or a table is missing.
const COUNT_LINE_BYTES: usize = 50;
const MAX_ROWS: usize = 40;
const LIST_ITEM: &str = "- ";

/// A section of the comment. It takes Markdown blocks until its budget of bytes is spent, and then says so.
struct Comment {
    options: TextOptions,
    text: String,
    budget: usize,
    notes_budget: usize,
    is_full: bool,
    is_in_list: bool,
}

impl Comment {
    fn render(options: TextOptions, budget: usize, write: impl FnOnce(&mut Self)) -> String {
        let mut comment =
            Self { options, text: String::new(), budget, notes_budget: NOTES_BYTES, is_full: false, is_in_list: false };
        write(&mut comment);

        if comment.is_full {
            comment.text += "\n**The rest did not fit in a comment.** Run it without `-o markdown` to see all.\n";
        }
        comment.text
    }

    /// As many of the messages as fit, and a count of the others.
    fn list(&mut self, messages: &[&str], noun: &str) {
        let items =
            messages.iter().map(|message| format!("{LIST_ITEM}{}", prose(&truncate(message, MAX_MESSAGE_WIDTH))));
        let shown = first_lines_within(items, self.bytes_left());

        shown.iter().for_each(|item| self.block(item));
        self.left_out(messages.len() - shown.len(), noun);
    }

    fn bytes_left(&self) -> usize {
        self.budget.saturating_sub(self.text.len() + COUNT_LINE_BYTES)
    }

    fn block(&mut self, block: &str) {
        self.is_full |= self.text.len() + block.len() + 2 > self.budget;
        if !self.is_full && !block.is_empty() {
            self.push(block);
        }
    }

    /// Adds a block from the notes' budget, or from the common one once that is spent.
    fn note(&mut self, block: &str) {
        let size = block.len() + 2;
        let Some(left) = self.notes_budget.checked_sub(size) else { return self.block(block) };

        self.notes_budget = left;
        self.budget += size;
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

    /// A table, and a count of the rows that did not fit plus `more`. A column that is empty in every row is left out.
    fn table_with_count(&mut self, header: &[Cell], rows: &[Vec<Cell>], more: usize) {
        let columns: Vec<_> =
            (0..header.len()).filter(|column| rows.iter().any(|row| row[*column].width > 0)).collect();
        let line = |row: &[Cell]| {
            let cells = columns.iter().map(|column| format!("| {} ", escape_cell(&row[*column]).replace('|', "\\|")));
            cells.chain(["|".into()]).collect::<String>()
        };

        let head = format!("{}\n{}|", line(header), "|---".repeat(columns.len()));
        let shown = first_lines_within(rows.iter().map(|row| line(row)), self.bytes_left().saturating_sub(head.len()));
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

    /// The lines that a terminal shows below a row, as a diff block.
    fn diff(&mut self, name: &str, lines: &[Line]) {
        if lines.is_empty() {
            return;
        }

        // One field takes at most half of what is left, so that later fields get some too.
        let shown =
            first_lines_within(lines.iter().map(|(_, line)| truncate(line, MAX_SENTENCE_WIDTH)), self.bytes_left() / 2);

        self.block(&code(&escape(name)));
        self.fenced("diff", &shown.join("\n"));
        self.left_out(lines.len() - shown.len(), "more line");
    }
}

/// The first lines, as far as they fit in `budget` bytes.
fn first_lines_within(lines: impl Iterator<Item = String>, budget: usize) -> Vec<String> {
    let mut used = 0;
    let fits = |line: &String| {
        used += line.len() + 1;
        used <= budget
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

    fn labelled(&mut self, label: Cell, _: usize, text: &str) {
        self.block(&format!("**{}** {}", prose(&label.text()), prose(&escape(text))));
    }

    fn blank(&mut self) {}

    fn line(&mut self, _: usize, cell: Cell) {
        self.block(&format!("{LIST_ITEM}{}", escape_cell(&cell)));
    }

    fn paragraph(&mut self, _: usize, lead: &str, style: Style, text: &str) {
        let text = prose(&truncate(text, MAX_SENTENCE_WIDTH));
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
            let shown = &rows[..rows.len().min(MAX_ROWS)];
            self.table_with_count(header, shown, rows.len() - shown.len());
        }
    }

    fn changes(&mut self, rows: &[Row]) {
        let shown = &rows[..rows.len().min(MAX_ROWS)];
        if shown.is_empty() {
            return;
        }

        let values: Vec<_> = shown.iter().map(|row| ValueDiff::new(row.change, Some(WIDTH))).collect();
        let cells = |(row, values): (&Row, &ValueDiff)| {
            let name = Cell::code(&row.change.name);
            vec![row.kind.clone(), name, values.cell(WIDTH), row.who.clone(), Cell::plain(&*row.remark)]
        };
        let header = Cell::header(&["Change", "Field", "Value", "Owner", "Remark"]);
        self.table_with_count(
            &header,
            &shown.iter().zip(&values).map(cells).collect::<Vec<_>>(),
            rows.len() - shown.len(),
        );
        shown.iter().zip(&values).for_each(|(row, values)| self.diff(&row.change.name, &values.below));
    }
}
