//! The last thing that happened to one field, for `why`.

use serde_json::Value;

use super::History;
use super::alterations::Alteration;
use super::event::HistoryEvent;
use crate::analysis::attribution::Suspect;
use crate::analysis::change::Verb;
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::model::path::Path;
use crate::model::schema::Type;

pub struct FieldPast<'h> {
    pub event: &'h HistoryEvent<'h>,
    /// `None` if the field was absent.
    pub previous: Option<&'h Value>,
    pub was_removed: bool,
}

impl History<'_> {
    /// The fields that were removed and have not come back.
    pub fn removed_paths<'h>(&'h self, live: &Value) -> Vec<&'h Path> {
        let changes = self.events.iter().filter(|event| event.is_one_step()).flat_map(HistoryEvent::changes);
        let removed = changes.filter(|change| change.verb == Verb::Removed).map(|change| &change.path);
        removed.filter(|path| path.find(live).is_none()).collect()
    }

    /// `None` unless the newest event that touched the field left it as it is now.
    pub fn past_of(&self, path: &Path, live: &Value, ty: Type) -> Option<FieldPast<'_>> {
        let (event, change) = self.events.iter().find_map(|event| Some((event, change_to(event, path)?)))?;
        let is_only_declared =
            event.rollout.is_none() && event.release.is_some_and(|mark| !mark.revision.has_succeeded());
        let has_before = change.before.is_some() || change.verb != Verb::Changed;
        if !event.is_one_step() || is_only_declared || !has_before {
            return None;
        }

        let inside = Path(path[change.path.len()..].to_vec());
        let [previous, left] = [&change.before, &change.after].map(|value| inside.find(value.as_ref()?));
        let still_stands = match (left, path.find(live)) {
            (Some(left), Some(now)) => likeness(left, now, ty.at(path)) < Likeness::MoreItems,
            (left, now) => left == now,
        };

        let was_removed = left.is_none() && (previous.is_some() || change.verb == Verb::Removed);
        (still_stands && (was_removed || previous != left)).then_some(FieldPast { event, previous, was_removed })
    }
}

fn change_to<'e>(event: &'e HistoryEvent, path: &Path) -> Option<&'e Alteration> {
    let up_to_path = &event.changes()[..event.changes().partition_point(|change| change.path <= *path)];
    up_to_path.last().filter(|change| change.verb != Verb::Reordered && path.starts_with(&change.path))
}

impl FieldPast<'_> {
    /// A rollout tells which of a manager's requests changed the template. Where that is not certain, the likely ones
    /// only come first.
    pub fn narrow(&self, suspects: &mut Vec<Suspect>) {
        let is_behind_event = |suspect: &Suspect| {
            let write = suspect.write;
            self.event.suspects.iter().any(|own| own.received == write.received && own.user == write.user)
        };

        let is_certain = self.event.author.is_some() && self.event.rollout.is_some();
        if is_certain && suspects.iter().any(is_behind_event) {
            suspects.retain(is_behind_event);
        }
        suspects.sort_by_key(|suspect| !is_behind_event(suspect));
    }
}
