//! Events from the revisions of the object's Helm release. Each one changed the object from what the revision before it
//! declared.
//!
//! Helm does not record which ReplicaSet or request belongs to a revision. They are matched by time, by manager and by
//! what they changed.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{EventGroup, EventsBuilder, EvidenceReport, Source, kept_revision_notes, previous_revision_caveat};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::{normalise, string_data};
use crate::audit::RequestMatch;
use crate::audit::write::LoggedWrite;
use crate::commands::history::diff::changes_between;
use crate::commands::history::event::{Event, EventTime, Evidence, HelmEvidence, PreviousRevision};
use crate::commands::history::records::{HelmHistory, HistoryRecords};
use crate::deployers::helm::{self, FirstWrite, Revision, outlives_release, writes_releases};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object};
use crate::model::schema::Type;
use crate::output::note::NoteReport;
use crate::report::ReportBuilder;

/// How long a revision's writes can take once they may begin, including any hooks that its record does not date.
const LONGEST_UPGRADE: SignedDuration = SignedDuration::from_mins(15);
/// Once its hooks are done, a revision's rollouts start within this many seconds.
const PROMPT_SECONDS: i64 = 2;

pub struct HelmRevisions;

impl Source for HelmRevisions {
    fn add_events<'a>(&self, draft: &mut EventsBuilder<'a>, records: &'a HistoryRecords<'a>) {
        let Some(release) = &records.release else { return };
        let mut without_rollout = Vec::new();

        for (position, revision) in release.revisions.iter().enumerate() {
            let upgrade = Upgrade { release, position, revision, object: records.object, ty: records.ty };
            let Some(mut event) = upgrade.event() else { continue };

            let requests: Vec<_> = draft.requests.iter().filter(|request| upgrade.has_sent(request)).collect();
            let writes: Vec<_> = requests.iter().filter_map(|request| request.request()).collect();
            if event.matched.requests.is_empty() {
                event.matched = RequestMatch { requests: writes.clone(), is_complete: true };
            }

            if let Some(rollout) = upgrade.find_rollout(&event, &writes, &mut draft.events) {
                merge_into_rollout(rollout, event, &requests);
                continue;
            }

            let left_object_alone = event.changes == Some(Vec::new()) && revision.has_succeeded() && writes.is_empty();
            if !left_object_alone {
                if let Some(request) = requests.first() {
                    event.merge_request(request);
                }
                without_rollout.push(event);
            }
        }
        draft.events.extend(without_rollout);
    }

    fn evidence(&self, event: &Event, records: &HistoryRecords) -> Option<EvidenceReport> {
        let HelmEvidence { revision, previous, .. } = event.helm()?;
        let release = &records.release.as_ref()?.name;

        let title = title(revision);
        let group =
            EventGroup { title: format!("{}/{}, {title}", release.namespace, release.name), started: revision.started };
        let json = vec![
            ("kind", helm::MANAGER.into()),
            ("release", release.name.clone().into()),
            ("revision", revision.number.into()),
            ("status", revision.status.clone().into()),
            ("chart", revision.chart.clone().into()),
            ("repeats", revision.rolls_back_to.into()),
            ("comparedWith", previous.older().into()),
        ];
        Some(EvidenceReport { title: Some(title), group: Some(group), json })
    }

    fn caveats(&self, event: &Event) -> Vec<String> {
        let Some(HelmEvidence { revision, previous, drops_object }) = event.helm() else { return Vec::new() };

        let mut caveats = Vec::new();
        // The changes of an event with a rollout are measured from the rollout before it.
        if event.rollout().is_none() {
            caveats.extend(previous_revision_caveat("revision", previous));
        }
        if drops_object && event.object_change.is_none() {
            caveats.push("The revision does not declare this object.".into());
        }
        if revision.writes_from().is_none() {
            caveats.push("A hook stopped the revision before it wrote anything.".into());
        } else if !revision.has_succeeded() && event.request().is_none() {
            caveats.push("The revision did not finish, so what it declares may not all have been written.".into());
        }
        caveats
    }

    fn limits(&self, records: &HistoryRecords, _: &ReportBuilder) -> Vec<NoteReport> {
        let Some(HelmHistory { revisions, .. }) = &records.release else { return Vec::new() };
        let numbers: Vec<_> = revisions.iter().map(|revision| revision.number).collect();
        kept_revision_notes("Helm revision", &numbers, revisions.first().map(|first| first.started))
    }
}

/// The event of a revision that changed no object of its release.
pub fn empty_revision<'a>(records: &'a HistoryRecords<'a>, number: u64) -> Option<Event<'a>> {
    let release = records.release.as_ref()?;
    let (position, revision) = release.revisions.iter().enumerate().find(|(_, revision)| revision.number == number)?;

    let upgrade = Upgrade { release, position, revision, object: records.object, ty: records.ty };
    Some(Event { changes: Some(Vec::new()), ..upgrade.bare_event(revision.started, false) })
}

/// Whether a write at this time can be one of the revision's.
pub fn can_have_written_at(revision: &Revision, time: Timestamp) -> bool {
    let Some(start) = revision.writes_from() else { return false };
    // The end of a hook is known only by the client's clock, so it can be a second off.
    let earliest = (start.as_second() - 1).max(revision.started.as_second());
    time.as_second() >= earliest && time.duration_since(start) <= LONGEST_UPGRADE
}

fn title(revision: &Revision) -> String {
    let rollback = revision.rolls_back_to.map(|number| format!("back to {number}"));
    let status = (!revision.has_succeeded()).then(|| revision.status.clone());
    let remarks: Vec<_> = [revision.chart.clone(), rollback, status].into_iter().flatten().collect();

    let title = format!("Helm revision {}", revision.number);
    if remarks.is_empty() { title } else { format!("{title} ({})", remarks.join(", ")) }
}

/// One install, upgrade or rollback, as it concerns one object.
struct Upgrade<'a> {
    release: &'a HelmHistory<'a>,
    /// Of `revision`, among the release's.
    position: usize,
    revision: &'a Revision,
    object: &'a Object,
    ty: Type<'static>,
}

impl<'a> Upgrade<'a> {
    /// `None` if the object has no part in the revision.
    fn event(&self) -> Option<Event<'a>> {
        let revision = self.revision;
        let Some(start) = revision.writes_from() else {
            revision.manifest_of(&self.object.id)?;
            return Some(Event { changes: Some(Vec::new()), ..self.bare_event(revision.started, false) });
        };

        match (self.declared_before(), declared(revision, &self.object.id)) {
            (Some(before), Some(after)) => {
                let changes = changes_between(&before, &after, self.ty);
                Some(Event { changes: Some(changes), ..self.bare_event(start, false) })
            }
            (None, Some(_)) => {
                let event = self.bare_event(start, false);
                let is_first = event.is_one_step() && self.earlier().last().is_none_or(|last| last.is_whole());
                let is_adopted =
                    self.object.created().is_some_and(|created| created.as_second() < revision.started.as_second());
                Some(Event { object_change: (is_first && !is_adopted).then_some(ChangeKind::Created), ..event })
            }
            (Some(before), None) if revision.is_whole() => {
                let is_deleted = revision.has_succeeded() && !outlives_release(&before);
                Some(Event { object_change: is_deleted.then_some(ChangeKind::Deleted), ..self.bare_event(start, true) })
            }
            (_, None) => None,
        }
    }

    /// The event without its changes.
    fn bare_event(&self, time: Timestamp, drops_object: bool) -> Event<'a> {
        let previous = PreviousRevision::of(self.revision.number, self.earlier().last().map(|last| last.number));
        let evidence = HelmEvidence { revision: self.revision, previous, drops_object };

        Event {
            manager: Some(self.release.manager.clone()),
            matched: self.release.creations[self.position].map(RequestMatch::certain).unwrap_or_default(),
            ..Event::new(EventTime::At(time), Evidence::Helm(evidence))
        }
    }

    fn earlier(&self) -> &'a [Revision] {
        &self.release.revisions[..self.position]
    }

    /// A failed revision that dropped the object is passed over, because it may not have deleted it.
    fn declared_before(&self) -> Option<Value> {
        let id = &self.object.id;
        let mut with_writes = self.earlier().iter().filter(|revision| revision.writes_from().is_some());
        let last = with_writes.rfind(|revision| revision.has_succeeded() || revision.manifest_of(id).is_some())?;
        declared(last, id)
    }

    fn is_helm(&self, manager: &str) -> bool {
        manager == self.release.manager || writes_releases(manager)
    }

    /// Whether Helm sent a logged request as part of this revision.
    fn has_sent(&self, request: &Event) -> bool {
        let Some(write) = request.request().filter(|write| write.subresource.is_none()) else { return false };
        let is_after_start = self.start_of(self.position) <= Some(write.received);
        let is_before_next = self.start_of(self.position + 1).is_none_or(|next| write.received < next);
        let is_same_user = self.release.creations[self.position].is_none_or(|creation| creation.user == write.user);

        is_after_start
            && is_before_next
            && is_same_user
            && can_have_written_at(self.revision, write.received)
            && self.is_helm(write.writer())
    }

    /// The log's time is preferred to the record's, which is by the client's clock.
    fn start_of(&self, position: usize) -> Option<Timestamp> {
        let started = self.release.revisions.get(position)?.started;
        Some(self.release.creations[position].map_or(started, |creation| creation.received))
    }

    /// The rollout that this revision caused. `event` and `writes` are the revision's own.
    fn find_rollout<'e>(
        &self,
        event: &Event,
        writes: &[&LoggedWrite],
        events: &'e mut [Event<'a>],
    ) -> Option<&'e mut Event<'a>> {
        let start = self.revision.writes_from()?;
        let mut manifest = declared(self.revision, &self.object.id).unwrap_or(json!({}));
        normalise(&mut manifest, self.ty);

        let mut previous_time = None;
        for rollout in events.iter_mut().filter(|event| event.rollout().is_some()) {
            // After somebody else's rollout, only a manager or a request can show that this one is the revision's.
            let is_first = previous_time.is_none_or(|previous: Timestamp| previous.as_second() <= start.as_second());
            let is_attributed = rollout.manager.is_some() || rollout.matched.sole_request().is_some();
            let is_free = rollout.helm().is_none() && rollout.manager.as_ref().is_none_or(|name| self.is_helm(name));

            let is_candidate = (is_first || is_attributed) && is_free && self.fits_time(rollout.time, start);
            if is_candidate && self.has_caused(rollout, event, writes, &manifest) {
                return Some(rollout);
            }
            previous_time = rollout.time.earliest();
        }
        None
    }

    /// Whether a rollout's time can lie between the revision's first write, at `start`, and the next revision.
    fn fits_time(&self, time: EventTime, start: Timestamp) -> bool {
        let next = self.release.revisions.get(self.position + 1);
        let is_after_start = |latest: Timestamp| latest >= start || can_have_written_at(self.revision, latest);
        let is_before_end = |earliest: Timestamp| {
            earliest.duration_since(start) <= LONGEST_UPGRADE
                && next.is_none_or(|next| earliest.as_second() <= next.started.as_second() + 1)
        };
        time.latest().is_none_or(is_after_start) && time.earliest().is_none_or(is_before_end)
    }

    fn has_caused(&self, rollout: &Event, event: &Event, writes: &[&LoggedWrite], manifest: &Value) -> bool {
        let requests = &rollout.matched.requests;
        let is_own = |request: &&LoggedWrite| writes.iter().any(|own| std::ptr::eq(*own, *request));
        let is_logged = !requests.is_empty();
        let are_all_own = requests.iter().all(is_own);

        if is_logged && !requests.iter().any(is_own) {
            return false;
        }
        if is_logged && are_all_own && rollout.matched.is_complete {
            return true;
        }
        if rollout.object_change == Some(ChangeKind::Created) {
            return event.object_change == Some(ChangeKind::Created);
        }
        if !rollout.is_one_step() || !rollout.changes().iter().all(|change| declares(manifest, change, self.ty)) {
            return false;
        }

        // Someone may have made the same change by hand, after the revision failed or while it waited for a hook.
        let is_dated = self.revision.first_write != FirstWrite::AfterUndatedHook;
        let is_finished_and_dated = self.revision.has_succeeded() && is_dated;
        let shares_a_change = rollout.changes().iter().any(|change| event.changes().contains(change));

        rollout.manager.is_some()
            || (shares_a_change && (is_finished_and_dated || is_logged))
            || (is_dated && are_all_own && self.is_promptly_followed_by(rollout))
    }

    fn is_promptly_followed_by(&self, rollout: &Event) -> bool {
        let times = rollout.time.exact().zip(self.revision.writes_from());
        times.is_some_and(|(time, start)| time.as_second() <= start.as_second() + PROMPT_SECONDS)
    }
}

/// Whether a change leaves its field as the manifest declares it.
fn declares(manifest: &Value, change: &Change, ty: Type) -> bool {
    match (change.path.find(manifest), &change.after) {
        (Some(_), _) if change.kind == ChangeKind::Reordered => true,
        (Some(declared), Some(after)) => divergence(declared, after, ty.at(&change.path)) < Divergence::MoreItems,
        (None, None) => true,
        _ => false,
    }
}

fn declared(revision: &Revision, id: &Identity) -> Option<Value> {
    Some(string_data::folded(id, revision.manifest_of(id)?).into_owned())
}

/// `requests` are those that the revision sent.
fn merge_into_rollout<'a>(rollout: &mut Event<'a>, revision: Event<'a>, requests: &[&Event<'a>]) {
    if revision.is_one_step() {
        rollout.add_changes(revision.changes());
    }
    if rollout.time.exact().is_none() {
        rollout.time = revision.time;
    }
    rollout.evidence.extend(revision.evidence);

    // If another user's request fits the rollout just as well, the revision does not settle who made it.
    let is_own_user =
        |write: &&LoggedWrite| requests.iter().filter_map(|own| own.request()).any(|own| own.user == write.user);
    if rollout.manager.is_none() && !rollout.matched.requests.iter().all(is_own_user) {
        return;
    }

    rollout.manager = rollout.manager.take().or(revision.manager);
    rollout.matched = revision.matched;
    if let Some(request) = requests.first() {
        rollout.merge_request(request);
    }
}
