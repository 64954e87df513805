//! Keeps characters that act on a terminal, or reorder its text, out of the output.

use std::borrow::Cow;
use std::fmt::Write;

use crate::model::value::is_unsafe_char;

/// Escapes as JSON does, so JSON stays JSON, and an escaped path can be pasted back.
pub fn escape(text: &str) -> Cow<'_, str> {
    if is_printable_ascii(text) || !text.contains(is_unsafe_char) {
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

pub fn is_printable_ascii(text: &str) -> bool {
    // No early exit, so that this compiles to vector instructions.
    let is_printable = |bytes: &[u8]| bytes.iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte));

    // The last block overlaps the one before it, so that no bytes are left to test one by one.
    let bytes = text.as_bytes();
    match bytes.last_chunk::<16>() {
        Some(last) => is_printable(last) && bytes.as_chunks::<16>().0.iter().all(|block| is_printable(block)),
        None => is_printable(bytes),
    }
}

#[test]
fn a_control_character_is_found_at_any_position() {
    for length in 1..50 {
        for position in 0..length {
            let text = "a".repeat(position) + "\x1b" + &"a".repeat(length - position - 1);
            assert_eq!(escape(&text), text.replace('\x1b', "\\u001b"));
        }
    }
}
