//! Keeps characters that act on a terminal, or reorder its text, out of the output.

use std::borrow::Cow;
use std::fmt::Write;

use crate::model::value::is_unsafe_char;

/// Escapes as JSON does, so JSON stays JSON, and an escaped path can be pasted back.
pub fn escape(text: &str) -> Cow<'_, str> {
    // No early exit, so that the common case compiles to vector instructions.
    let is_printable_ascii = text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte));
    if is_printable_ascii || !text.contains(is_unsafe_char) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        match c {
            '\n' => escaped.push_str("\\n"),
            '\t' => escaped.push_str("\\t"),
            '\r' => escaped.push_str("\\r"),
            _ if is_unsafe_char(c) => _ = write!(escaped, "\\u{:04x}", c as u32),
            _ => escaped.push(c),
        }
    }
    escaped.into()
}
