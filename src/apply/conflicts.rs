//! Matches the conflicts that a real server reported to the entries and paths of the live object.
//!
//! The server's text is ambiguous (`.data.a.b` may be one key or two), so we never parse it. We format every owned path
//! as the server would, and compare the texts.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::server_side::Clash;
use crate::model::object::Object;
use crate::model::server_syntax;

/// One conflict, in the server's words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReportedConflict {
    /// Names the owner, as in `conflict with "helm"`.
    pub message: String,
    pub field: String,
}

/// Returns the conflicts that match an entry of `live`, and the reported ones that match none.
pub fn identify(
    reported: Vec<ReportedConflict>,
    live: &Object,
    manifest: &Value,
) -> (Vec<Clash>, Vec<ReportedConflict>) {
    let possible = possible_conflicts(&reported, live);
    let is_changed = |clash: &&Clash| {
        let wanted = clash.path.find(manifest);
        wanted.is_some() && wanted != clash.path.find(&live.body)
    };

    let (mut clashes, mut unmatched) = (Vec::new(), Vec::new());
    for conflict in reported {
        match possible.get(&conflict).map(Vec::as_slice) {
            Some([only]) => clashes.push(only.clone()),
            // Two paths can have the same text. Only those that the manifest changes are in conflict.
            Some(several) => clashes.extend(several.iter().filter(is_changed).cloned()),
            None => unmatched.push(conflict),
        }
    }
    (clashes, unmatched)
}

/// Every path of the reported owners, keyed by the text that the server would use for a conflict on it.
fn possible_conflicts(reported: &[ReportedConflict], live: &Object) -> HashMap<ReportedConflict, Vec<Clash>> {
    let reported_owners: HashSet<_> = reported.iter().map(|conflict| &conflict.message).collect();

    let mut possible = HashMap::<_, Vec<_>>::new();
    for entry in &live.entries {
        let message = server_syntax::conflict_message(&entry.owner);
        if !reported_owners.contains(&message) {
            continue;
        }
        for path in entry.fields.members() {
            let as_reported = ReportedConflict { message: message.clone(), field: server_syntax::path(&path) };
            possible.entry(as_reported).or_default().push(Clash { path, owner: entry.owner.clone() });
        }
    }
    possible
}
