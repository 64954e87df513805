//! Writes a value as a YAML document in block style, as people write manifests. `flow` writes the scalars.

use serde_json::{Map, Value};

use super::escape::escape;
use super::flow;
use crate::model::value::{has_contents, is_unsafe_char};
use crate::redact::Redacted;

/// YAML allows no longer key without a `?` before it.
pub const MAX_KEY_LENGTH: usize = 1000;
pub const REDACTED_COMMENT: &str = "# cannot be applied; --show-secrets prints the hidden values";

/// The keys that people write first, in a document and in a list item. The others follow in alphabetical order.
const FIRST_IN_DOCUMENT: [&str; 3] = ["apiVersion", "kind", "metadata"];
const FIRST_IN_MAP: [&str; 4] = ["op", "name", "namespace", "image"];

/// The lines of the document, escaped.
pub fn lines(document: &Redacted<Value>) -> Vec<String> {
    let mut lines = Lines::default();
    match document.value() {
        Some(Value::Object(fields)) if !fields.is_empty() => lines.fields(fields, &FIRST_IN_DOCUMENT, 0, None),
        Some(Value::Array(items)) if !items.is_empty() => lines.items(items, 0, None),
        _ => lines.push(flow::redacted(document)),
    }
    lines.0
}

/// The line that replaces the kind of a document with placeholders, since applying that would overwrite real values.
/// No server has the new kind, so every client refuses it before any write, with or without validation.
pub fn redacted_kind(kind: &str) -> String {
    format!("kind: {}", flow::plain(&format!("{kind} (redacted)").into()))
}

/// Whether a literal block reads back as exactly this text, with nothing in it to escape.
pub fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.contains(|c| c != '\n' && is_unsafe_char(c))
        && !text.lines().any(|line| line.ends_with(' '))
}

/// The lines so far. Its methods take `dashes`, which replaces the first line's indentation if that line starts one or
/// more list items.
#[derive(Default)]
struct Lines(Vec<String>);

impl Lines {
    fn push(&mut self, line: String) {
        self.0.push(escape(&line).into_owned());
    }

    fn fields(&mut self, fields: &Map<String, Value>, first: &[&str], indent: usize, mut dashes: Option<String>) {
        let mut ordered: Vec<_> = fields.iter().collect();
        ordered.sort_by_key(|(name, _)| first.iter().position(|key| key == name).unwrap_or(first.len()));

        for (name, value) in ordered {
            let (lead, key) = (dashes.take().unwrap_or_else(|| " ".repeat(indent)), flow::key(name));
            let start = if escape(&key).len() <= MAX_KEY_LENGTH {
                format!("{lead}{key}:")
            } else {
                self.push(format!("{lead}? {key}"));
                format!("{}:", " ".repeat(indent))
            };

            match value {
                Value::Object(fields) if has_contents(value) => {
                    self.push(start);
                    self.fields(fields, &FIRST_IN_MAP, indent + 2, None);
                }
                Value::Array(items) if has_contents(value) => {
                    self.push(start);
                    self.items(items, indent, None);
                }
                _ => self.scalar(&start, value, indent + 2),
            }
        }
    }

    fn items(&mut self, items: &[Value], indent: usize, mut dashes: Option<String>) {
        for item in items {
            let start = dashes.take().unwrap_or_else(|| " ".repeat(indent)) + "-";
            match item {
                Value::Object(fields) if has_contents(item) => {
                    self.fields(fields, &FIRST_IN_MAP, indent + 2, Some(start + " "))
                }
                Value::Array(items) if has_contents(item) => self.items(items, indent + 2, Some(start + " ")),
                _ => self.scalar(&start, item, indent + 2),
            }
        }
    }

    fn scalar(&mut self, start: &str, value: &Value, block_indent: usize) {
        let Some(text) = value.as_str().filter(|text| fits_a_block(text)) else {
            return self.push(format!("{start} {}", on_one_line(value)));
        };

        self.push(format!("{start} |{}", if text.ends_with('\n') { "" } else { "-" }));
        for line in text.lines() {
            self.push(if line.is_empty() { String::new() } else { " ".repeat(block_indent) + line });
        }
    }
}

/// Text with double quotes in it reads better between single ones, which have no escapes.
fn on_one_line(value: &Value) -> String {
    match value.as_str().filter(|text| text.contains('"') && !text.contains(|c| c == '\'' || is_unsafe_char(c))) {
        Some(text) => format!("'{text}'"),
        None => flow::plain(value),
    }
}
