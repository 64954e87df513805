//! The deletions that `helm uninstall --keep-history` made. Helm notes the time in the release's newest revision, and
//! deletes each object of that revision's manifest which does not ask to be kept.

use jiff::{SignedDuration, Timestamp};

use super::{EventGroup, EventsBuilder, EvidenceReport, Source};
use crate::commands::history::diff::removal_of;
use crate::commands::history::event::{Event, EventTime, Evidence};
use crate::commands::history::helm_states::declared;
use crate::commands::history::records::HistoryRecords;
use crate::deployers::helm::{self, Revision, outlives_release, writes_releases};
use crate::deployers::release::ReleaseId;
use crate::model::change::ChangeKind;

/// The time is by the client's clock, and hooks run between it and the deletions.
const EARLIEST_REQUEST: SignedDuration = SignedDuration::from_secs(-2);
const LATEST_REQUEST: SignedDuration = SignedDuration::from_mins(15);

pub struct Uninstalls;

impl Source for Uninstalls {
    fn add_events<'a>(&self, draft: &mut EventsBuilder<'a>, records: &'a HistoryRecords<'a>) {
        let Some(release) = &records.release else { return };

        for revision in release.revisions.iter() {
            let Some(time) = revision.uninstalled.filter(|_| is_deleted_by_uninstall(revision, records)) else {
                continue;
            };
            let mut event = Event {
                manager: Some(release.manager.clone()),
                ..Event::new(EventTime::At(time), Evidence::Uninstall(revision))
            };

            let deletions = || draft.requests.iter().filter(|request| request.object_change.is_some());
            match deletions().find(|request| is_deletion_by_helm(request, time)) {
                Some(request) => event.merge_request(request),
                None if was_gone_before(deletions(), time) => continue,
                None => event.object_change = Some(ChangeKind::Deleted),
            }
            if let Some(manifest) = declared(revision, &records.object.id).filter(|_| event.changes.is_none()) {
                event.add_declared_changes(&removal_of(&manifest, records.ty), |_| true);
            }
            draft.events.push(event);
        }
    }

    fn evidence(&self, event: &Event, records: &HistoryRecords) -> Option<EvidenceReport> {
        let (revision, release) = (event.uninstall()?, &records.release.as_ref()?.name);
        let group = EventGroup {
            release: ReleaseId::of_helm(release.clone()),
            started: revision.uninstalled?,
            title: "uninstall".into(),
            command: format!("{} uninstall", helm::MANAGER),
            has_failed: false,
        };
        let json = vec![
            ("kind", "helm-uninstall".into()),
            ("release", release.name.clone().into()),
            ("revision", revision.number.into()),
        ];
        Some(EvidenceReport { title: Some("Helm uninstall".into()), group: Some(group), json })
    }
}

/// Whether an uninstall of this revision has deleted the object. One that did not finish may not have come to it.
pub fn is_deleted_by_uninstall(revision: &Revision, records: &HistoryRecords) -> bool {
    let Some(time) = revision.uninstalled.filter(|_| revision.status != "uninstalling") else { return false };
    let is_doomed = revision.manifest_of(&records.object.id).is_some_and(|manifest| !outlives_release(manifest));
    let has_survived = records.object.created().is_some_and(|created| created.as_second() < time.as_second());

    // A failed revision need not have created it.
    is_doomed && !has_survived && (revision.number > 1 || revision.has_succeeded())
}

fn is_deletion_by_helm(request: &Event, uninstalled: Timestamp) -> bool {
    request.request().is_some_and(|write| {
        let is_in_time = (EARLIEST_REQUEST..=LATEST_REQUEST).contains(&write.received.duration_since(uninstalled));
        write.is_delete() && is_in_time && writes_releases(write.writer())
    })
}

/// `requests` are the logged creations and deletions, oldest first.
fn was_gone_before<'e, 'a: 'e>(requests: impl Iterator<Item = &'e Event<'a>>, time: Timestamp) -> bool {
    let last = requests.filter(|request| request.time.latest() < Some(time)).last();
    last.is_some_and(|request| request.object_change == Some(ChangeKind::Deleted))
}
