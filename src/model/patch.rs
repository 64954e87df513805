//! The writes that a server can be asked to try.

use serde_json::Value;

pub enum Patch<'a> {
    Apply { manifest: &'a Value, manager: &'a str, force: bool },
    Json { operations: &'a Value, manager: &'a str },
    Strategic { patch: &'a Value, manager: &'a str, validation: Validation },
    Merge { patch: &'a Value, manager: &'a str, validation: Validation },
}

/// What the server does with a field that the kind does not have.
#[derive(Clone, Copy, PartialEq)]
pub enum Validation {
    Strict,
    Lenient,
}
