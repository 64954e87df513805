//! Turns a field's manager into the requests, and so the users, that can have written it.

mod authors;
mod body;

use jiff::Timestamp;
use serde_json::Value;

use self::body::Said;
use crate::model::audit::{LoggedWrite, MutatingWebhook};
use crate::model::entry::Entry;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;

/// A request that can have set a field.
pub struct Suspect<'w> {
    pub write: &'w LoggedWrite,
    /// It is the write that the entry's time records.
    pub is_last_write: bool,
    /// Its logged body sets the field to its present value.
    pub sets_value: bool,
}

/// The logged writes to one object, oldest first.
pub struct Trail<'w>(Vec<&'w LoggedWrite>);

impl<'w> Trail<'w> {
    /// Deletes set no field, so they are left out, as are writes to an earlier object of the same name.
    pub fn of(object: &Object, writes: impl IntoIterator<Item = &'w LoggedWrite>) -> Self {
        let created = object.metadata("creationTimestamp").and_then(|time| time.parse::<Timestamp>().ok());
        let created = created.map(Timestamp::as_second);

        let mut writes: Vec<_> = writes.into_iter().filter(|write| !write.is_delete()).collect();
        writes.retain(|write| Some(*write.seconds().end()) >= created);
        writes.sort_by_key(|write| write.received);
        Self(writes)
    }

    /// The requests that can have given `path` its `value` under `entry`, or with none by scaling, newest first.
    ///
    /// An entry's time is that of its manager's last write to any field, so every earlier write under
    /// the same name fits too, unless a body or the rest of the trail rules it out.
    pub fn suspects(&self, entry: Option<&Entry>, path: &Path, value: Option<&Value>, ty: Type) -> Vec<Suspect<'w>> {
        let mut suspects = self.under_name(entry);
        if let Some(value) = value {
            suspects = narrow_by_bodies(suspects, path, value, ty);
        }
        if entry.is_some_and(|entry| self.last_write_was_to_its_only_field(entry, &suspects)) {
            suspects.retain(|suspect| suspect.is_last_write);
        }

        suspects.reverse();
        suspects
    }

    /// The webhooks that changed any of these writes, each once.
    pub fn webhooks(&self) -> Vec<MutatingWebhook> {
        let mut webhooks = Vec::new();
        for webhook in self.0.iter().flat_map(|write| &write.mutated_by) {
            if !webhooks.contains(webhook) {
                webhooks.push(webhook.clone());
            }
        }
        webhooks
    }

    fn under_name(&self, entry: Option<&Entry>) -> Vec<Suspect<'w>> {
        let recorded = entry.and_then(|entry| entry.owner.time).map(Timestamp::as_second);

        let mut suspects = Vec::new();
        for write in authors::possible(&self.0, entry) {
            let seconds = write.seconds();
            if recorded.is_none_or(|time| *seconds.start() <= time) {
                let is_last_write = recorded.is_some_and(|time| seconds.contains(&time));
                suspects.push(Suspect { write, is_last_write, sets_value: false });
            }
        }
        suspects
    }

    /// It was, if the entry holds one field and nobody can have taken another from it since.
    fn last_write_was_to_its_only_field(&self, entry: &Entry, suspects: &[Suspect]) -> bool {
        let Some(last) = suspects.iter().find(|suspect| suspect.is_last_write) else { return false };
        let mut since = self.0.iter().filter(|write| write.received > last.write.received);

        entry.fields.leaf_count() == 1
            && since
                .all(|write| authors::is_certain(write, &entry.owner) || write.subresource.as_deref() == Some("status"))
    }
}

fn narrow_by_bodies<'w>(suspects: Vec<Suspect<'w>>, path: &Path, value: &Value, ty: Type) -> Vec<Suspect<'w>> {
    let mut fitting = Vec::new();
    for suspect in suspects {
        match body::said(suspect.write, path, value, ty) {
            Said::Same => fitting.push(Suspect { sets_value: true, ..suspect }),
            // Whatever came before was overwritten by this.
            Said::Other => fitting.clear(),
            Said::Nothing if suspect.write.verb != "create" => {}
            Said::Nothing | Said::Unknown => fitting.push(suspect),
        }
    }

    // A create that omits the field can only have brought about its default.
    if fitting.iter().any(|suspect| suspect.sets_value) {
        fitting.retain(|suspect| suspect.sets_value || is_undecided(suspect.write));
    }
    fitting
}

/// Where managers are not logged, the write that is seen to set the value may have been another manager's.
fn is_undecided(write: &LoggedWrite) -> bool {
    write.request.is_none() || (write.manager.is_none() && write.verb != "create")
}
