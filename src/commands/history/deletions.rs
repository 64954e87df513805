//! Decides what a logged deletion did to one object.
//!
//! The server answers a dry run, and a deletion that has to wait for a finalizer, as it answers a real one. At the
//! `Metadata` level only the object's survival tells them apart. A `deletecollection`, or the deletion of a namespace,
//! may not even name the object.

use std::cmp::Ordering;

use jiff::Timestamp;
use serde_json::Value;

use crate::audit::write::{LoggedWrite, WHOLE_COLLECTION};
use crate::deployers::managers::{is_machine, runs_unattended};
use crate::model::labels::LabelSelector;
use crate::model::object::Object;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeletionOutcome {
    Deleted,
    /// It waits, or waited, for a finalizer or a grace period.
    Marked,
    DryRun,
    /// A later request found the object. So it was one of the two above, unless the log lacks a new creation.
    MarkedOrDryRun,
}

/// A logged deletion, and what is known of the object afterwards.
pub struct Deletion<'d> {
    pub write: &'d LoggedWrite,
    /// The request names this object, and not its namespace or its collection.
    pub is_direct: bool,
    /// The last request before it that created the object.
    pub creation: Option<&'d LoggedWrite>,
    /// The later writes that name the object, oldest first.
    pub later: &'d [&'d LoggedWrite],
    /// The object of that name, as it was at some time after the request.
    pub present: Option<&'d Object>,
}

impl Deletion<'_> {
    pub fn outcome(&self) -> DeletionOutcome {
        if let Some(survivor) = self.survivor() {
            let is_by_this = |marked: i64| !self.is_direct || marked <= *self.write.seconds().end();
            let is_marked = !self.was_answered_as_done() && marked_at(&survivor.body).is_some_and(is_by_this);
            return if is_marked { DeletionOutcome::Marked } else { DeletionOutcome::DryRun };
        }
        if self.is_direct && self.write.response.value().is_some_and(|object| self.has_to_wait(object)) {
            return DeletionOutcome::Marked;
        }

        let mut survived = self.later.iter().take_while(|write| needs_existing_object(write)).peekable();
        if survived.peek().is_none() {
            DeletionOutcome::Deleted
        } else if self.was_answered_as_done() {
            DeletionOutcome::DryRun
        } else if self.write.request.is_logged() || !survived.any(|write| is_deletion_by_hand(write)) {
            DeletionOutcome::Marked
        } else {
            DeletionOutcome::MarkedOrDryRun
        }
    }

    /// The object, if it is still there. One that was created again under its name is another.
    pub fn survivor(&self) -> Option<&Object> {
        self.present.filter(|present| self.is_same_object(present))
    }

    fn is_same_object(&self, present: &Object) -> bool {
        if let Some((deleted, uid)) = self.deleted_uid().zip(present.metadata("uid")) {
            return deleted == uid;
        }
        self.is_older(present) && !self.later.iter().any(|write| write.creates())
    }

    /// A controller replaces a Pod within the second, and many logs leave that out. So an object from the request's own
    /// second is older only if something shows that.
    fn is_older(&self, present: &Object) -> bool {
        let Some(created) = present.created().map(Timestamp::as_second) else { return false };
        match created.cmp(&self.write.received.as_second()) {
            Ordering::Less => true,
            Ordering::Greater => false,
            Ordering::Equal => {
                let is_logged = self.creation.is_some_and(|creation| creation.seconds().contains(&created));
                is_logged || marked_at(&present.body).is_some() || !self.is_direct
            }
        }
    }

    fn deleted_uid(&self) -> Option<&str> {
        self.write.http.as_ref()?.deleted_uid.as_deref().filter(|_| self.is_direct)
    }

    fn was_answered_as_done(&self) -> bool {
        self.deleted_uid().is_some()
    }

    /// A `deletecollection` answers with the objects as they were before it.
    fn has_to_wait(&self, answered: &Value) -> bool {
        let has_finalizers = ["metadata", "spec"].iter().any(|part| answered[part]["finalizers"].get(0).is_some());
        let has_grace_period = answered["metadata"]["deletionGracePeriodSeconds"].as_i64() > Some(0);
        (has_finalizers || has_grace_period) && (self.write.deletes_collection() || marked_at(answered).is_some())
    }
}

/// The second in which the object's deletion was asked for. The timestamp is that of the end of the grace period.
fn marked_at(object: &Value) -> Option<i64> {
    let due: Timestamp = object["metadata"]["deletionTimestamp"].as_str()?.parse().ok()?;
    Some(due.as_second().saturating_sub(object["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or(0)))
}

/// Whether a write shows that the object was still there. With no HTTP status, a patch may be an apply that created it.
fn needs_existing_object(write: &LoggedWrite) -> bool {
    let may_create = write.creates() || (write.http.is_none() && write.verb == "patch");
    !may_create && write.left_out_before.is_none()
}

/// A kubelet or a controller only finishes a deletion that somebody began.
pub fn is_deletion_by_hand(write: &LoggedWrite) -> bool {
    write.is_delete() && !is_machine(&write.user) && !runs_unattended(write.writer())
}

/// Whether the selectors of a deletion that does not name the object are known to match it. `whole` is its last state.
pub fn selects(write: &LoggedWrite, name: &str, whole: Option<&Value>) -> bool {
    if write.object.name != WHOLE_COLLECTION {
        return true;
    }
    if write.http.is_none() || write.parameter("limit").is_some() {
        return false;
    }

    let names_it = |fields: &str| fields.replace("==", "=").strip_prefix("metadata.name=") == Some(name);
    let matches_labels = |labels: &str| {
        let selector = LabelSelector::parse(labels).ok();
        selector.zip(whole).is_some_and(|(selector, object)| selector.matches(&object["metadata"]["labels"]))
    };
    write.parameter("fieldSelector").is_none_or(|fields| names_it(&fields))
        && write.parameter("labelSelector").is_none_or(|labels| matches_labels(&labels))
}
