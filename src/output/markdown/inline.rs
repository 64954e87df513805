//! Escapes text so that it is not read as Markdown, HTML, a link or a mention.
//!
//! A backslash does not stop GitHub from linking `@name` or `#1`, but a code span does. So everything that is not an
//! ordinary word goes into one.

use crate::output::printer::{Cell, Style, sentence_words};

/// A code span.
pub fn code(text: &str) -> String {
    let fence = fence_for(text, 1);
    let padding = if text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// A run of backquotes that is longer than any in `text`.
pub fn fence_for(text: &str, min_length: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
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

pub fn escape_cell(cell: &Cell) -> String {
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

#[test]
fn only_ordinary_words_stay_outside_code_spans() {
    let table = [
        ("It was changed (twice).", "It was changed (twice)."),
        ("ask @dana about #1, <b>", "ask `@dana` about `#1`, `<b>`"),
        ("1. Run `kubectl get pods`.", "`1.` Run `kubectl get pods`."),
    ];
    for (text, expected) in table {
        assert_eq!(prose(text), expected);
    }
}
