//! How owners, times and values look in every text view.
//!
//! Values on one line, in YAML's flow style, quoted wherever a reader could mistake their type.

use std::borrow::Borrow;
use std::fmt::Write;

use jiff::Timestamp;
use serde_json::Value;

use super::manager::Manager;
use super::printer::{Cell, Label, TextOptions};
use crate::model::Named;
use crate::model::change::ChangeKind;
use crate::model::path::{Element, write_quoted};
use crate::redact::Redacted;
use crate::redact::credentials::{HIDDEN, is_placeholder};

pub const NOBODY: &str = "<none>";
pub const UNKNOWN: &str = "<unknown>";

/// One word, for `awk`: a name with spaces or commas is quoted.
pub fn owner(manager: &Manager) -> Cell {
    let label = manager.label();
    let name = if label.contains([' ', ',', '"']) { Value::from(label).to_string() } else { label };
    Cell::new(Label::of(manager), name)
}

/// Co-owners, joined by commas. A name that is there twice gets its operation.
pub fn owners<M: Borrow<Manager>>(all: &[M]) -> Cell {
    let managers = || all.iter().map(M::borrow);

    let mut list = Cell::default();
    for manager in managers() {
        if list.width > 0 {
            list = list.and(Cell::plain(","));
        }
        list = list.and(owner(manager));
        if !manager.applies() && managers().any(|other| other.applies() && other.label() == manager.label()) {
            list = list.and(Cell::detail("(Update)"));
        }
    }
    if all.is_empty() { Cell::detail(NOBODY) } else { list }
}

/// `kubectl-set (Update; by hand: kubectl set)`.
pub fn introduced(manager: &Manager) -> Cell {
    owner(manager).and(Cell::detail(format!(" ({}; {})", manager.operation.name(), manager.description)))
}

pub fn verb(verb: ChangeKind) -> Cell {
    let label = match verb {
        ChangeKind::Added | ChangeKind::Created => Label::Added,
        ChangeKind::Removed | ChangeKind::Deleted => Label::Removed,
        ChangeKind::Changed | ChangeKind::Edited | ChangeKind::Reordered | ChangeKind::Ownership => Label::Changed,
    };
    Cell::new(label, verb.name())
}

pub fn when(look: &TextOptions, time: Option<Timestamp>) -> String {
    match time {
        None => "not recorded".into(),
        Some(time) if look.wide || look.is_kept => time.to_string(),
        Some(time) => age(look.now, time),
    }
}

pub fn age(now: Timestamp, time: Timestamp) -> String {
    match now.as_second() - time.as_second() {
        ..-60 => time.to_string(),
        seconds @ -60..120 => format!("{}s ago", seconds.max(0)),
        seconds @ 120..7200 => format!("{}m ago", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

pub fn value(shown: &Redacted<Value>) -> String {
    shown.value().map_or(HIDDEN.into(), spelled)
}

/// What stands in for a whole value has no quotes.
pub fn spelled(value: &Value) -> String {
    match value {
        Value::String(text) if is_placeholder(text) => text.clone(),
        _ => flow(value),
    }
}

/// The same without what `step`, which ends the value's path, has said already: an item's key.
pub fn value_at(step: Option<&Element>, shown: &Redacted<Value>) -> String {
    match (step, shown.value()) {
        (Some(Element::Value(_)), Some(_)) => String::new(),
        (Some(Element::Key(key)), Some(Value::Object(fields))) => {
            let mut rest = fields.clone();
            rest.retain(|name, _| !key.iter().any(|(field, _)| field == name));
            match (rest.len(), rest.get("value")) {
                (0, _) => String::new(),
                (1, Some(value)) => spelled(value),
                _ => flow(&rest.into()),
            }
        }
        _ => value(shown),
    }
}

pub fn flow(value: &Value) -> String {
    let mut text = String::with_capacity(32);
    write(value, false, &mut text);
    text
}

pub fn key(name: &str) -> String {
    let mut text = String::new();
    write_string(name, true, &mut text);
    text
}

fn write(value: &Value, is_nested: bool, out: &mut String) {
    match value {
        Value::String(text) => write_string(text, is_nested, out),
        Value::Array(items) => {
            out.push('[');
            for (position, item) in items.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { ", " });
                write(item, true, out);
            }
            out.push(']');
        }
        Value::Object(fields) => {
            out.push('{');
            for (position, (name, value)) in fields.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { ", " });
                write_string(name, true, out);
                out.push_str(": ");
                write(value, true, out);
            }
            out.push('}');
        }
        // YAML 1.1 reads an exponent only after a decimal point.
        Value::Number(number) if number.is_f64() && !number.to_string().contains('.') => {
            out.push_str(&number.to_string().replace('e', ".0e"));
        }
        _ => _ = write!(out, "{value}"),
    }
}

fn write_string(text: &str, is_nested: bool, out: &mut String) {
    if is_plain(text, is_nested) { out.push_str(text) } else { write_quoted(text, out) }
}

/// Whether readers of YAML 1.1 and 1.2 alike take the bare text for this string.
fn is_plain(text: &str, is_nested: bool) -> bool {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let bytes = text.as_bytes();
    let is_ordinary = |&byte: &u8| {
        byte.is_ascii_alphanumeric()
            || matches!(byte, b'-' | b'.' | b'/' | b'_' | b'%' | b'@' | b'+' | b'=' | b' ' | b'(' | b')')
            || (!is_nested && matches!(byte, b':' | b','))
    };
    let starts_well = match bytes.first() {
        Some(b'a'..=b'z' | b'A'..=b'Z' | b'/') => {
            text.len() > 5 || !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        }
        Some(b'0'..=b'9') => {
            let is_address = bytes.iter().filter(|&&byte| byte == b'.').count() > 1 && !text.contains(':');
            is_address || bytes.iter().any(|byte| !byte.is_ascii_hexdigit() && !b"xXoOtTZ_.:+-, ".contains(byte))
        }
        _ => false,
    };
    starts_well && bytes.iter().all(is_ordinary) && !text.ends_with([':', ' ']) && !text.contains(": ")
}
