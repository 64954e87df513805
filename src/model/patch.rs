//! The writes that a server can be asked to try.

use serde_json::Value;

pub enum Patch<'a> {
    Apply { manifest: &'a Value, manager: &'a str, force: bool },
    Json { operations: &'a Value, manager: &'a str },
    Strategic { patch: &'a Value, manager: &'a str },
    Merge { patch: &'a Value, manager: &'a str },
}
