//! The patches that we can send to a server as a dry run. The apply engine builds them, and the cluster code turns them
//! into requests.

use serde_json::Value;

/// The body and options of a PATCH request. There is one variant for each content type.
pub enum Patch<'a> {
    Apply { manifest: &'a Value, manager: &'a str, force: bool },
    Json { operations: &'a Value, manager: &'a str },
    Strategic { patch: &'a Value, manager: &'a str, validation: Validation },
    Merge { patch: &'a Value, manager: &'a str, validation: Validation },
}

/// Whether the server refuses a field that the kind does not have (`fieldValidation=Strict`), or drops it.
#[derive(Clone, Copy, PartialEq)]
pub enum Validation {
    Strict,
    Lenient,
}
