//! Formats paths and owners exactly as the API server does in a conflict message. That text is ambiguous, so we never
//! parse it. We format what we know in the same way, and compare the texts.
//!
//! Mirrors `fieldpath.PathElement.String` and `value.ToString` in kubernetes-sigs/structured-merge-diff v6.3.0, and
//! `printManager` in kubernetes/apimachinery v0.34.0, `pkg/util/managedfields/internal`.

use std::fmt::Write;

use serde_json::Value;

use super::entry::{Operation, Owner};
use super::path::Element;

pub fn path(elements: &[Element]) -> String {
    elements.iter().map(element).collect()
}

pub fn element(element: &Element) -> String {
    match element {
        Element::Field(name) => format!(".{name}"),
        Element::Key(fields) => {
            let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={}", literal(&value.0))).collect();
            format!("[{}]", fields.join(","))
        }
        Element::Value(member) => format!("[={}]", literal(&member.0)),
        Element::Index(index) => format!("[{index}]"),
        Element::Unknown(step) => step.0.clone(),
    }
}

/// The message of each conflict with `owner`.
pub fn conflict_message(owner: &Owner) -> String {
    let mut message = format!("conflict with {}", go_quoted(&owner.manager));
    if let Some(subresource) = &owner.subresource {
        _ = write!(message, " with subresource {}", go_quoted(subresource));
    }
    if owner.operation == Operation::Update {
        _ = write!(message, " using {}", owner.api_version);
    }
    message
}

fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => go_quoted(text),
        Value::Number(number) => go_float(number.as_f64().unwrap_or_default()),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => fields.iter().map(|(name, value)| format!("{name}={}", literal(value))).collect(),
        Value::Bool(_) | Value::Null => value.to_string(),
    }
}

/// Go's `%v` for a float.
fn go_float(number: f64) -> String {
    let scientific = format!("{number:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else { return number.to_string() };

    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}

/// Go's `%q`.
pub fn go_quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\x07'..='\r' => out.extend(['\\', char::from(b"abtnvfr"[c as usize - 7])]),
            ' '..='~' => out.push(c),
            '\0'..='\x7f' => _ = write!(out, "\\x{:02x}", c as u32),
            _ if is_printable(c) => out.push(c),
            '\u{80}'..='\u{ffff}' => _ = write!(out, "\\u{:04x}", c as u32),
            _ => _ = write!(out, "\\U{:08x}", c as u32),
        }
    }
    out.push('"');
    out
}

/// Go's `IsPrint`, by way of Rust's escaping. The leading letter keeps Rust from escaping a combining mark.
fn is_printable(c: char) -> bool {
    format!("a{c}").escape_debug().nth(1) == Some(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_go_writes_floats() {
        let table =
            [(80.0, "80"), (0.5, "0.5"), (999_999.0, "999999"), (2e7, "2e+07"), (1e-7, "1e-07"), (1e21, "1e+21")];
        for (number, text) in table {
            assert_eq!(go_float(number), text);
        }
    }

    #[test]
    fn strings_are_quoted_as_go_quotes_them() {
        assert_eq!(
            go_quoted("a\"\\<é日e\u{301}\n\x1b\u{202e}\u{a0}"),
            "\"a\\\"\\\\<é日e\u{301}\\n\\x1b\\u202e\\u00a0\""
        );
    }
}
