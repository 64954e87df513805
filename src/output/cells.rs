//! How owners, times and kinds of change are written, so that they look the same in every view.

use std::borrow::Borrow;

use jiff::Timestamp;
use serde_json::Value;

use super::manager::Manager;
use super::printer::{Cell, Style, TextOptions};
use crate::model::Named;
use crate::model::change::ChangeKind;

pub const NOBODY: &str = "<none>";
pub const UNKNOWN: &str = "<unknown>";

/// A manager's name as one word, for `awk`. A name with spaces or commas is quoted.
pub fn owner(manager: &Manager) -> Cell {
    let label = manager.label();
    let name = if label.contains([' ', ',', '"']) { Value::from(label).to_string() } else { label };
    Cell::new(Style::of(manager), name)
}

/// Co-owners, joined by commas. A manager that both applied and updated is marked `(Update)` for the latter.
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

/// Such as `kubectl-set (Update; by hand: kubectl set)`.
pub fn described_owner(manager: &Manager) -> Cell {
    owner(manager).and(Cell::detail(format!(" ({}; {})", manager.operation.name(), manager.description)))
}

pub fn change_kind(kind: ChangeKind) -> Cell {
    let style = match kind {
        ChangeKind::Added | ChangeKind::Created => Style::Added,
        ChangeKind::Removed | ChangeKind::Deleted | ChangeKind::MarkedForDeletion => Style::Removed,
        ChangeKind::Changed | ChangeKind::Edited | ChangeKind::Reordered | ChangeKind::Ownership => Style::Changed,
    };
    Cell::new(style, kind.name())
}

pub fn time_or_age(options: &TextOptions, time: Option<Timestamp>) -> String {
    match time {
        None => "not recorded".into(),
        Some(time) if options.wide || options.absolute_times => time.to_string(),
        Some(time) => age(options.now, time),
    }
}

/// Such as `5m ago`. A time more than a minute in the future is printed as it is.
pub fn age(now: Timestamp, time: Timestamp) -> String {
    match now.as_second() - time.as_second() {
        ..-60 => time.to_string(),
        seconds @ -60..120 => format!("{}s ago", seconds.max(0)),
        seconds @ 120..7200 => format!("{}m ago", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}
