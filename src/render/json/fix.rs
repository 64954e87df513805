//! The keys of `fix`: a patch with its consequences, or the repairs that suit an object.

use serde_json::{Value, json};

use super::{object, owner};
use crate::analysis::repair::Suggestion;
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::problem::Note;
use crate::render::script::Step;

fn texts(paths: &[Path]) -> Value {
    paths.iter().map(Path::to_string).collect()
}

pub fn repair(step: &Step) -> String {
    let repair = step.repair;
    let moves = repair
        .moves
        .iter()
        .map(|one| json!({"from": owner(&one.from), "to": one.to.as_deref().map(owner), "paths": texts(&one.paths)}));
    let fix = json!({
        "patch": step.patch,
        "verified": step.unverified.is_none(),
        "moves": moves.collect::<Value>(),
        "deletedByNextApply": texts(&repair.deleted_next),
        "resetByNextApply": texts(&repair.reset_next),
        "unowned": texts(&repair.unowned),
    });
    let unverified =
        step.unverified.map(|why| Note::new("unverified", format!("This patch is unverified, because {why}.")));
    let notes: Vec<_> = repair.warnings.iter().map(|warning| Note::new("warning", warning)).chain(unverified).collect();
    object(step.id, &notes, json!({"fix": fix}))
}

pub fn suggestions(id: &Identity, suggestions: &[Suggestion]) -> String {
    let repairs = suggestions.iter().map(
        |suggestion| json!({"code": suggestion.code, "message": suggestion.message, "command": suggestion.command}),
    );
    object(id, [], json!({"repairs": repairs.collect::<Value>()}))
}
