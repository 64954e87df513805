//! How owners, times and values are worded in every text view.

use jiff::Timestamp;
use serde_json::Value;

use super::page::{Cell, Look, Tone};
use crate::model::entry::{Operation, Owner};
use crate::model::path::Element;
use crate::render::flow::flow;
use crate::render::privacy::{HIDDEN, Privacy};

pub const NOBODY: &str = "<none>";

/// One word, for `awk`: a name with spaces or commas is quoted.
pub fn name(owner: &Owner) -> String {
    let label = owner.label();
    if label.contains([' ', ',', '"']) { Value::from(label).to_string() } else { label }
}

pub fn owner(look: &Look, owner: &Owner) -> Cell {
    look.cell(Tone::of(owner), name(owner))
}

/// Co-owners, joined by commas. A name that is there twice gets its operation.
pub fn owners<O: std::ops::Deref<Target = Owner>>(look: &Look, all: &[O]) -> Cell {
    let has_twin =
        |one: &Owner| all.iter().any(|other| other.operation == Operation::Apply && other.label() == one.label());
    let mut cells = all.iter().map(|one| match one.operation {
        Operation::Update if all.len() > 1 && has_twin(one) => owner(look, one).and(look.faint("(Update)")),
        _ => owner(look, one),
    });
    let first = cells.next().unwrap_or_else(|| look.faint(NOBODY));
    cells.fold(first, |list, next| list.and(look.plain(",")).and(next))
}

/// `kubectl-set (Update; by hand: kubectl set)`.
pub fn introduced(look: &Look, one: &Owner) -> Cell {
    owner(look, one).and(look.faint(format!(" ({}; {})", one.operation.name(), one.role.description)))
}

pub fn when(look: &Look, time: Option<Timestamp>) -> String {
    let Some(time) = time else { return "not recorded".into() };
    match look.now.as_second() - time.as_second() {
        seconds if look.wide || seconds < -60 => time.to_string(),
        seconds @ ..120 => format!("{}s ago", seconds.max(0)),
        seconds @ ..7200 => format!("{}m ago", seconds / 60),
        seconds @ ..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

pub fn value(privacy: &Privacy, path: &[Element], value: &Value) -> String {
    privacy.show(path, value).map_or(HIDDEN.into(), flow)
}
