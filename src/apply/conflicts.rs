//! Finds the entries and paths that a server's conflicts name.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::server_side::Clash;
use crate::model::object::Object;
use crate::model::server_syntax;

/// One conflict, in the server's words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReportedConflict {
    /// Names the owner.
    pub message: String,
    pub field: String,
}

/// The clashes that `reported` stand for, and those that fit no entry of `live`.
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
            // Two paths can have one spelling. Only those that the manifest changes conflict.
            Some(several) => clashes.extend(several.iter().filter(is_changed).cloned()),
            None => unmatched.push(conflict),
        }
    }
    (clashes, unmatched)
}

/// Every path of the owners that were named, under the words that the server would use for it.
fn possible_conflicts(reported: &[ReportedConflict], live: &Object) -> HashMap<ReportedConflict, Vec<Clash>> {
    let named: HashSet<_> = reported.iter().map(|conflict| &conflict.message).collect();

    let mut possible = HashMap::<_, Vec<_>>::new();
    for entry in &live.entries {
        let message = server_syntax::conflict_message(&entry.owner);
        if !named.contains(&message) {
            continue;
        }
        for path in entry.fields.members() {
            let words = ReportedConflict { message: message.clone(), field: server_syntax::path(&path) };
            possible.entry(words).or_default().push(Clash { path, owner: entry.owner.clone() });
        }
    }
    possible
}
