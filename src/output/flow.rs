//! Writes a value on one line, in YAML's flow style. A string is quoted wherever a reader could mistake its type.

use std::fmt::Write;

use serde_json::Value;

use crate::model::byte_set::ByteSet;
use crate::model::change::{Change, ChangeKind};
use crate::model::path::{Element, write_quoted};
use crate::redact::Redacted;
use crate::redact::credentials::{HIDDEN, HIDDEN_AND_CHANGED, is_placeholder};

/// The value, or the placeholder if it is hidden.
pub fn redacted(whole: &Redacted<Value>) -> String {
    whole.value().map_or_else(|| HIDDEN.into(), value_or_placeholder)
}

/// The same for the later value of a change. Two equal placeholders would look like no change.
pub fn later_value(change: &Redacted<Change>, after: &Redacted<Value>) -> String {
    let are_both_hidden = after.value().is_none() && change.before.as_ref() == Some(after);
    if are_both_hidden && change.kind == ChangeKind::Changed { HIDDEN_AND_CHANGED.into() } else { redacted(after) }
}

/// For a part of a redacted value. A placeholder is not quoted, so that it does not look like a string.
pub fn value_or_placeholder(value: &Value) -> String {
    match value {
        Value::String(text) if is_placeholder(text) => text.clone(),
        _ => plain(value),
    }
}

/// Like [`redacted`], but leaves out an item's key, which `step`, the end of its path, already shows.
pub fn redacted_at(step: Option<&Element>, whole: &Redacted<Value>) -> String {
    match (step, whole.value()) {
        (Some(Element::Value(_)), Some(_)) => String::new(),
        (Some(key @ Element::Key(_)), Some(Value::Object(fields))) => {
            let mut rest = fields.clone();
            rest.retain(|name, _| !key.has_key_field(name));
            match (rest.len(), rest.get("value")) {
                (0, _) => String::new(),
                (1, Some(value)) => value_or_placeholder(value),
                _ => plain(&rest.into()),
            }
        }
        _ => redacted(whole),
    }
}

/// For a part of a redacted value, as valid YAML.
pub fn plain(value: &Value) -> String {
    let mut text = String::with_capacity(32);
    write(value, false, &mut text);
    text
}

/// The key of a map.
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
        Value::Number(number) => _ = write!(out, "{number}"),
        Value::Bool(_) | Value::Null => _ = write!(out, "{value}"),
    }
}

fn write_string(text: &str, is_nested: bool, out: &mut String) {
    if is_plain(text, is_nested) { out.push_str(text) } else { write_quoted(text, out) }
}

/// Whether both YAML 1.1 and YAML 1.2 read the text as this string when it has no quotes.
fn is_plain(text: &str, is_nested: bool) -> bool {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    static ORDINARY_IN_FLOW: ByteSet = ByteSet::alphanumeric_and(b"-./_%@+= ()");
    static ORDINARY_ALONE: ByteSet = ByteSet::alphanumeric_and(b"-./_%@+= ():,");

    let bytes = text.as_bytes();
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
    if !starts_well || text.ends_with(' ') {
        return false;
    }
    let is_plain_alone = || ORDINARY_ALONE.has_all_of(text) && !text.ends_with(':') && !text.contains(": ");
    ORDINARY_IN_FLOW.has_all_of(text) || (!is_nested && is_plain_alone())
}
