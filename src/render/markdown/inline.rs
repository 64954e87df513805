//! Keeps text from being read as Markdown, HTML, a link or a mention.
//!
//! A backslash does not stop a forge from linking `@name` or `#1`, and a code span does. So each word that is not
//! plainly a word goes in one.

use crate::render::printer::{Cell, Label, sentence_words};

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

pub fn cell(cell: &Cell) -> String {
    let mut text = String::new();
    for span in cell.spans() {
        let inner = span.text.trim_matches(' ');
        let written = match span.label {
            Label::Code | Label::Manager { .. } => code(&span.text),
            Label::Failure | Label::Removed if !inner.is_empty() => format!("**{}**", prose(inner)),
            _ => prose(inner),
        };

        // Two code spans that touch would be read as one.
        let needs_space = span.text.starts_with(' ') || (text.ends_with('`') && written.starts_with('`'));
        text.extend([if needs_space { " " } else { "" }, &written, if span.text.ends_with(' ') { " " } else { "" }]);
    }
    text.trim_matches(' ').into()
}
