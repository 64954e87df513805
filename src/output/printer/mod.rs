//! The one printer of text for people. Views give it spans that say what they are, and it styles them last.
//!
//! Lines, paragraphs and columns.
//!
//! Breaks sentences and commands into lines, so that a command can still be pasted.

mod cell;

use std::fmt::Write;

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};
use jiff::Timestamp;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use self::cell::paint;
pub use self::cell::{Cell, Line, Style, truncate};
use super::escape::escape;

#[derive(Clone, Copy)]
pub struct TextOptions {
    pub color: bool,
    /// The terminal's, or `None` in a pipe and for `-o wide`.
    pub width: Option<usize>,
    pub wide: bool,
    /// The text will be read on another day, so it has dates and no ages.
    pub absolute_times: bool,
    pub now: Timestamp,
}

const GAP: usize = 2;
/// One very long cell does not widen its whole column.
const WIDEST_COLUMN: usize = 110;
const WIDEST_WRAPPED_NAME: u16 = 30;
const NARROWEST_LAST_COLUMN: u16 = 18;

pub struct Page {
    pub options: TextOptions,
    /// Starts every line.
    pub prefix: &'static str,
    text: String,
}

impl Page {
    pub fn render(options: TextOptions, write: impl FnOnce(&mut Page)) -> String {
        let mut page = Self { options, prefix: "", text: String::new() };
        write(&mut page);
        page.text
    }

    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn line(&mut self, indent: usize, cell: Cell) {
        self.row(indent, &[cell], &[]);
    }

    /// Wrapped on a terminal, under the end of `lead`.
    pub fn paragraph(&mut self, indent: usize, lead: &str, style: Style, text: &str) {
        let lines = match self.options.width {
            Some(width) => wrap(&escape(text), width.saturating_sub(indent + lead.len())),
            None => vec![text.into()],
        };
        self.hanging(indent, lead, style, lines);
    }

    /// On a terminal, one that is too long is continued with backslashes.
    pub fn command(&mut self, indent: usize, lead: &str, command: &str) {
        let room = self.options.width.map_or(usize::MAX, |width| width.saturating_sub(indent + lead.len()));
        self.hanging(indent, lead, Style::Plain, continued(&escape(command), room));
    }

    fn hanging(&mut self, indent: usize, lead: &str, style: Style, lines: Vec<String>) {
        for (number, line) in lines.into_iter().enumerate() {
            let lead = if number == 0 { lead.into() } else { " ".repeat(lead.len()) };
            self.line(indent, Cell::new(style, lead + &line));
        }
    }

    /// Pads each cell but the last to its width in `widths`.
    pub fn row(&mut self, indent: usize, cells: &[Cell], widths: &[usize]) {
        self.text.push_str(self.prefix);

        let mut padding = indent;
        for (column, cell) in cells.iter().enumerate() {
            if cell.width > 0 {
                self.pad(std::mem::take(&mut padding));
                paint(cell, self.options.color, &mut self.text);
            }
            match widths.get(column) {
                Some(0) if cell.width == 0 => {}
                width => padding += width.map_or(0, |width| width.saturating_sub(cell.width)) + GAP,
            }
        }
        self.text.push('\n');
    }

    fn pad(&mut self, width: usize) {
        const SPACES: &str = "                                ";
        self.text.extend(std::iter::repeat_n(SPACES, width / SPACES.len()));
        self.text.push_str(&SPACES[..width % SPACES.len()]);
    }

    pub fn columns(&mut self, indent: usize, rows: &[Vec<Cell>]) {
        let widths = widths(rows);
        rows.iter().for_each(|row| self.row(indent, row, &widths));
    }

    /// Whether `rows` fit the terminal as columns.
    pub fn fits(&self, indent: usize, rows: &[Vec<Cell>]) -> bool {
        let Some(room) = self.options.width else { return true };
        let needed: usize = widths(rows).iter().filter(|width| **width > 0).map(|width| width + GAP).sum();
        indent + needed <= room + GAP && rows.iter().flatten().all(|cell| cell.width <= WIDEST_COLUMN)
    }

    /// A short table whose first and last columns wrap if the terminal is too narrow. Long ones use
    /// [`Self::columns`], which is twenty times as fast.
    pub fn table(&mut self, rows: &[Vec<Cell>]) {
        let Some(width) = self.options.width.filter(|_| !self.fits(0, rows)) else { return self.columns(0, rows) };

        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(width.try_into().unwrap_or(u16::MAX));
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| self.painted(cell))));

        let widths = widths(rows);
        for (index, column) in table.column_iter_mut().enumerate() {
            let is_last = index + 1 == widths.len();
            column.set_padding((0, if is_last { 0 } else { GAP as u16 }));
            column.set_constraint(if index == 0 && widths[0] > WIDEST_WRAPPED_NAME.into() {
                ColumnConstraint::Absolute(Width::Fixed(WIDEST_WRAPPED_NAME))
            } else if is_last {
                ColumnConstraint::LowerBoundary(Width::Fixed(NARROWEST_LAST_COLUMN))
            } else {
                ColumnConstraint::ContentWidth
            });
        }
        _ = writeln!(self.text, "{}", table.trim_fmt());
    }

    fn painted(&self, cell: &Cell) -> String {
        let mut text = String::new();
        paint(cell, self.options.color, &mut text);
        text
    }
}

pub fn widths(rows: &[Vec<Cell>]) -> Vec<usize> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = (if cell.width <= WIDEST_COLUMN { cell.width } else { 1 }).max(*width);
        }
    }
    widths
}

const CONTINUATION: &str = " \\";
const CONTINUED_INDENT: &str = "  ";

/// Text in backquotes is a command, and counts as one word.
pub fn sentence_words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |c| {
        is_quoted ^= c == '`';
        c == ' ' && !is_quoted
    })
}

/// A command is kept on one line if it fits one.
pub fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in sentence_words(text) {
        match lines.last_mut().filter(|line| line.width() + 1 + word.width() <= room) {
            Some(line) => line.extend([" ", word]),
            None if word.starts_with('`') && word[1..].contains('`') => lines.extend(continued(word, room)),
            None => lines.push(word.into()),
        }
    }
    lines
}

/// Breaks a value after spaces and commas, and inside a word only if no line can hold it. Later lines are indented.
pub fn fold(text: &str, room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let (mut line, mut width) = (String::new(), 0);

    for word in text.split_inclusive([' ', ',']) {
        let word_width = word.trim_end().width();
        let mut needs_new_line = width + word_width > room && CONTINUED_INDENT.len() + word_width <= room;

        for c in word.chars() {
            let char_width = c.width().unwrap_or(0);
            if c != ' ' && (needs_new_line || width + char_width > room) {
                lines.push(line.trim_end().into());
                (line, width, needs_new_line) = (CONTINUED_INDENT.into(), CONTINUED_INDENT.len(), false);
            }
            line.push(c);
            width += char_width;
        }
    }
    lines.push(line);
    lines
}

/// A shell reads the lines as it reads the command.
pub fn continued(command: &str, room: usize) -> Vec<String> {
    if command.width() <= room {
        return vec![command.into()];
    }

    let mut lines: Vec<String> = Vec::new();
    for phrase in phrases(command) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + phrase.width() + CONTINUATION.len() <= room => line.extend([" ", &phrase]),
            Some(line) => {
                line.push_str(CONTINUATION);
                lines.push(format!("{CONTINUED_INDENT}{phrase}"));
            }
            None => lines.push(phrase),
        }
    }
    lines
}

/// Words, with each flag's value kept beside it.
fn phrases(command: &str) -> Vec<String> {
    let mut phrases: Vec<String> = Vec::new();
    let mut awaits_value = false;

    for word in shell_words(command) {
        match phrases.last_mut().filter(|_| awaits_value && !word.starts_with('-')) {
            Some(flag) => flag.extend([" ", word]),
            None => phrases.push(word.into()),
        }
        awaits_value = word.starts_with('-') && !word.contains('=');
    }
    phrases
}

fn shell_words(command: &str) -> impl Iterator<Item = &str> {
    let (mut open_quote, mut is_escaped) = (None, false);
    command.split(move |c| {
        match (c, open_quote) {
            _ if is_escaped => is_escaped = false,
            ('\\', None | Some('"')) => is_escaped = true,
            ('\'' | '"', None) => open_quote = Some(c),
            (' ', None) => return true,
            (_, Some(quote)) if c == quote => open_quote = None,
            _ => {}
        }
        false
    })
}

#[test]
#[cfg(unix)]
fn a_shell_reads_a_continued_command_as_the_same_words() {
    let command = r#"printf '<%s>' --field '.a[name="b c"]' --to 'it'\''s a name' --token="${HOME:+a b}" -n shop"#;
    let run = |script: &str| std::process::Command::new("sh").args(["-c", script]).output().unwrap().stdout;

    for room in [10, 30, 50] {
        let lines = continued(command, room);
        assert!(lines.len() > 1 && (room < 50 || lines.iter().all(|line| line.len() <= room)), "{lines:#?}");
        assert_eq!(run(&lines.join("\n    ")), run(command));
    }
    assert!(run(command).starts_with(br#"<--field><.a[name="b c"]><--to><it's a name>"#));
}
