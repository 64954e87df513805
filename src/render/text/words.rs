//! How owners, times and values look in every text view.

use std::borrow::Borrow;

use jiff::Timestamp;
use serde_json::Value;

use crate::model::named::Named;
use crate::model::path::Element;
use crate::render::flow::flow;
use crate::render::printer::{Cell, Label, Look};
use crate::report::{HIDDEN, Manager, Shown, Verb, is_stand_in};

pub const NOBODY: &str = "<none>";
pub const UNKNOWN: &str = "<unknown>";

/// One word, for `awk`: a name with spaces or commas is quoted.
pub fn owner(manager: &Manager) -> Cell {
    let label = manager.label();
    let name = if label.contains([' ', ',', '"']) { Value::from(label).to_string() } else { label };
    Cell::new(Label::of(manager), name)
}

/// Co-owners, joined by commas. A name that is there twice gets its operation.
pub fn owners<M: Borrow<Manager>>(all: &[M]) -> Cell {
    let managers = || all.iter().map(M::borrow);

    let mut list = Cell::default();
    for manager in managers() {
        if list.width > 0 {
            list = list.and(Cell::plain(","));
        }
        list = list.and(owner(manager));
        if !manager.applies() && managers().any(|other| other.applies() && other.label() == manager.label()) {
            list = list.and(Cell::detail("(Update)"));
        }
    }
    if all.is_empty() { Cell::detail(NOBODY) } else { list }
}

/// `kubectl-set (Update; by hand: kubectl set)`.
pub fn introduced(manager: &Manager) -> Cell {
    owner(manager).and(Cell::detail(format!(" ({}; {})", manager.operation.name(), manager.description)))
}

pub fn verb(verb: Verb) -> Cell {
    let label = match verb {
        Verb::Added | Verb::Created => Label::Added,
        Verb::Removed | Verb::Deleted => Label::Removed,
        Verb::Changed | Verb::Edited | Verb::Reordered | Verb::Ownership => Label::Changed,
    };
    Cell::new(label, verb.name())
}

pub fn when(look: &Look, time: Option<Timestamp>) -> String {
    match time {
        None => "not recorded".into(),
        Some(time) if look.wide || look.is_kept => time.to_string(),
        Some(time) => age(look.now, time),
    }
}

pub fn age(now: Timestamp, time: Timestamp) -> String {
    match now.as_second() - time.as_second() {
        ..-60 => time.to_string(),
        seconds @ -60..120 => format!("{}s ago", seconds.max(0)),
        seconds @ 120..7200 => format!("{}m ago", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

pub fn value(shown: &Shown) -> String {
    shown.value().map_or(HIDDEN.into(), spelled)
}

/// What stands in for a whole value has no quotes.
pub fn spelled(value: &Value) -> String {
    match value {
        Value::String(text) if is_stand_in(text) => text.clone(),
        _ => flow(value),
    }
}

/// The same without what `step`, which ends the value's path, has said already: an item's key.
pub fn value_at(step: Option<&Element>, shown: &Shown) -> String {
    match (step, shown.value()) {
        (Some(Element::Value(_)), Some(_)) => String::new(),
        (Some(Element::Key(key)), Some(Value::Object(fields))) => {
            let mut rest = fields.clone();
            rest.retain(|name, _| !key.iter().any(|(field, _)| field == name));
            match (rest.len(), rest.get("value")) {
                (0, _) => String::new(),
                (1, Some(value)) => spelled(value),
                _ => flow(&rest.into()),
            }
        }
        _ => value(shown),
    }
}
