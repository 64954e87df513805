//! What an apply does, as a plan says it and as the server did it, in one form that can be compared.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::aftermath::Aftermath;
use crate::support::leaves::{changes_between, in_server_syntax, planned_changes};
use crate::support::{column, items, text};

#[derive(PartialEq)]
pub struct Verdict {
    pub outcome: String,
    /// Manager and path.
    conflicts: BTreeSet<(String, String)>,
    changes: BTreeSet<String>,
}

impl Verdict {
    /// `complaint` is the client's: it can also fail before it sends anything.
    pub fn real(before: &Value, aftermath: &Aftermath, complaint: Option<&str>) -> Self {
        let outcome = if aftermath.refusal.is_some() || complaint.is_some() {
            "invalid"
        } else if aftermath.conflicts.is_empty() {
            "applies"
        } else {
            "conflicts"
        };
        let changes = changes_between(before, &with_allocations_masked(before, &aftermath.object));
        Self { outcome: outcome.into(), conflicts: aftermath.conflicts.clone(), changes }
    }

    /// For an object that has left its release. `after` is null if it is gone.
    pub fn of_dropped(after: &Value) -> Self {
        let is_deleted = after.is_null() || after["metadata"]["deletionTimestamp"].is_string();
        let outcome = if is_deleted { "deletes" } else { "skips" };
        Self { outcome: outcome.into(), conflicts: BTreeSet::new(), changes: BTreeSet::new() }
    }

    /// `object` is a record of `plan -o json`.
    pub fn planned(object: &Value) -> Self {
        let plan = &object["plan"];
        let mut conflicts = BTreeSet::new();
        for conflict in items(&plan["conflicts"]) {
            let path = in_server_syntax(&text(&conflict["path"]));
            conflicts.extend(column(&conflict["owners"], "manager").into_iter().map(|manager| (manager, path.clone())));
        }

        let first_apply_passes = column(&object["notes"], "code").contains(&"second-apply-fails".into());
        let is_written = plan["outcome"] != "invalid" || first_apply_passes;
        let changes = if is_written { planned_changes(plan) } else { BTreeSet::new() };
        Self { outcome: text(&plan["outcome"]), conflicts, changes }
    }

    pub fn missing(reason: &str) -> Self {
        Self { outcome: format!("no plan: {}", reason.trim()), conflicts: BTreeSet::new(), changes: BTreeSet::new() }
    }

    /// An estimate keeps the manifest's spelling of a value, so its changes are judged by their paths.
    pub fn agrees_in_outline(&self, other: &Self) -> bool {
        self.outcome == other.outcome && self.conflicts == other.conflicts && self.outline() == other.outline()
    }

    /// A line for each conflict and change. Those that `other` lacks have a star.
    pub fn beside(&self, other: &Self) -> String {
        let theirs = other.lines();
        let mut description = self.outcome.clone();
        for line in self.lines() {
            let star = if theirs.contains(&line) { ' ' } else { '*' };
            description += &format!("\n    {star} {line}");
        }
        description
    }

    fn lines(&self) -> Vec<String> {
        let conflicts = self.conflicts.iter().map(|(manager, path)| format!("conflict with {manager}: {path}"));
        conflicts.chain(self.changes.iter().cloned()).collect()
    }

    fn outline(&self) -> Vec<(&str, bool)> {
        self.changes.iter().map(|change| (change.split(": ").next().unwrap(), change.ends_with("absent"))).collect()
    }
}

/// No manifest here names a node port, so one that the Service did not have before was allocated.
fn with_allocations_masked(before: &Value, after: &Value) -> Value {
    let old_ports = before["spec"]["ports"].as_array().into_iter().flatten();
    let known: Vec<_> = old_ports.map(|port| &port["nodePort"]).collect();

    let mut masked = after.clone();
    // An object that was deleted and created again is judged by its content.
    for key in ["uid", "creationTimestamp"] {
        masked["metadata"][key] = before["metadata"][key].clone();
    }
    let ports = masked.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten();
    for number in ports.filter_map(|port| port.get_mut("nodePort")) {
        if !known.contains(&&*number) {
            *number = "allocated".into();
        }
    }
    masked
}
