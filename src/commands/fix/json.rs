//! The keys of `fix`: a patch with its consequences, or the repairs that suit an object.

use serde_json::{Value, json};

use super::report::{MoveReport, RepairReport, SuggestionReport};
use crate::output::json::{OwnerJson, texts};

pub fn repair_keys(repair: &RepairReport) -> Value {
    json!({"fix": {
        "patch": repair.patch,
        "verified": repair.is_verified,
        "moves": repair.moves.iter().map(moved).collect::<Value>(),
        "deletedByNextApply": texts(&repair.deleted_next.paths),
        "resetByNextApply": texts(&repair.reset_next.paths),
        "unowned": texts(&repair.unowned.paths),
    }})
}

fn moved(MoveReport { from, to, fields }: &MoveReport) -> Value {
    json!({"from": OwnerJson::of(from), "to": to.as_ref().map(OwnerJson::of), "paths": texts(&fields.paths)})
}

pub fn suggestion_keys(suggestions: &[SuggestionReport]) -> Value {
    let repairs =
        suggestions.iter().map(|one| json!({"code": one.code, "message": one.message, "command": one.command}));
    json!({"repairs": repairs.collect::<Value>()})
}
