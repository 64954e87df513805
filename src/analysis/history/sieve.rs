//! Which events, and which of their changes, the user asked for.

use jiff::Timestamp;
use serde_json::Value;

use super::entries::declared_fields;
use super::event::{HistoryEvent, writer_of};
use crate::model::audit::LoggedWrite;
use crate::model::globs::Globs;
use crate::model::path::Path;
use crate::model::selector::{Candidate, Selector, any_selects};
use crate::tools::writers::{is_machine, runs_unattended};

#[derive(Default)]
pub struct Sieve {
    pub since: Option<Timestamp>,
    pub fields: Vec<Selector>,
    pub by: Globs,
    pub only_people: bool,
}

impl Sieve {
    /// What may fit is kept: a bounded time that reaches past `since`, or a user among the candidates.
    pub fn sift(&self, events: &mut Vec<HistoryEvent>, root: &Value) {
        events.retain_mut(|event| {
            let is_recent = event.moment.latest().is_none_or(|latest| Some(latest) >= self.since);
            let has_author = self.has_name(event) && (!self.only_people || can_be_a_person(event));
            is_recent && has_author && self.keep_fields(event, root)
        });
    }

    fn has_name(&self, event: &HistoryEvent) -> bool {
        let logged = event.suspects.iter().chain(&event.author).flat_map(|write| names_on(write));
        let mut names = logged.chain(event.user()).chain(event.manager.as_deref());
        self.by.is_empty() || names.any(|name| self.by.matches_name(name))
    }

    /// Returns whether any is left.
    fn keep_fields(&self, event: &mut HistoryEvent, root: &Value) -> bool {
        if self.fields.is_empty() {
            return true;
        }
        let selects = |path: &Path, atomic| any_selects(&self.fields, Candidate { path, atomic, root });

        match &mut event.changes {
            Some(changes) => {
                changes.retain(|change| {
                    let value = change.after.as_ref().or(change.before.as_ref());
                    any_selects(&self.fields, Candidate { path: &change.path, atomic: value, root })
                });
                !changes.is_empty()
            }
            None => event.entry.is_some_and(|entry| declared_fields(entry).iter().any(|path| selects(path, None))),
        }
    }
}

fn names_on(write: &LoggedWrite) -> impl Iterator<Item = &str> {
    [write.user.as_str(), writer_of(write)]
        .into_iter()
        .chain(write.impersonated.as_deref())
        .chain(write.caller.as_deref())
}

fn can_be_a_person(event: &HistoryEvent) -> bool {
    if let Some(sync) = event.sync {
        return sync.user.is_some();
    }
    let mut writes = event.suspects.iter().chain(&event.author).peekable();
    if writes.peek().is_none() {
        return !event.manager.as_deref().is_some_and(runs_unattended);
    }

    writes.any(|write| {
        let has_person =
            !is_machine(&write.user) || write.impersonated.as_deref().is_some_and(|user| !is_machine(user));
        has_person && !runs_unattended(writer_of(write))
    })
}
