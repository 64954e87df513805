//! The edits that still stand in an object. `drift` finds them, and gives the declared value as the old one.
//!
//! Each is added to the event that made it: the logged request that must have set the field, or else the last write of
//! the field's owner. One that has no such event, as a removal has not, becomes an event with bounds for a time.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::managed_fields::{self, declared_fields};
use super::{EvidenceReport, Source};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::audit::RequestMatch;
use crate::audit::write::LoggedWrite;
use crate::commands::drift::{BaselineSource, Cause, DriftChange, NextApply};
use crate::commands::history::diff::{is_implied, touching};
use crate::commands::history::event::{BaselineEvidence, Event, EventTime, Evidence, ScalingEvidence};
use crate::commands::history::records::{BaselineRecords, HistoryRecords};
use crate::deployers::managers::runs_unattended;
use crate::deployers::{KnownManager, StoredIn};
use crate::model::Named;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Class, Entry, Owners};
use crate::model::object::Object;
use crate::model::path::Element;

const DECLARED_CAVEAT: &str = "An old value is the declared one, and other edits may lie between.";
const LAST_WRITE_CAVEAT: &str = "The time is that of this manager's last write, which may be later than the change.";
const NO_AUTHOR_CAVEAT: &str = "Kubernetes does not record who made such a change.";

/// These hold for most edits, so a log shows them in its columns and says them once.
pub const GENERAL_CAVEATS: [&str; 3] = [DECLARED_CAVEAT, LAST_WRITE_CAVEAT, NO_AUTHOR_CAVEAT];

pub struct StandingEdits;

/// One field that was edited, and has stayed so.
struct Edit<'a> {
    change: Change,
    owners: Owners,
    /// `None` if it is no drift.
    drift: Option<&'a DriftChange>,
}

/// What is known of the write behind an edit. Edits for which this is the same are one event.
#[derive(Clone)]
struct Origin<'a> {
    entry: Option<&'a Entry>,
    matched: RequestMatch<'a>,
    cause: Option<Cause>,
    time: EventTime,
}

impl Source for StandingEdits {
    fn explain_events<'a>(&self, events: &mut Vec<Event<'a>>, records: &'a HistoryRecords<'a>) {
        let Some(baseline) = &records.baseline else { return };

        let mut by_origin = BTreeMap::<_, (Origin, Vec<Edit>)>::new();
        for edit in edits(baseline, records) {
            if !complete_known_change(events, &edit, records) {
                let origin = Origin::of(&edit, events, records);
                by_origin.entry(origin.key(records)).or_insert((origin, Vec::new())).1.push(edit);
            }
        }
        for (origin, edits) in by_origin.into_values() {
            add_edits(events, &origin, &edits, records);
        }
    }

    fn evidence(&self, event: &Event, records: &HistoryRecords) -> Option<EvidenceReport> {
        event.baseline().filter(|evidence| evidence.is_drift)?;
        let source = records.baseline.as_ref()?.drift.baseline.as_ref()?;

        let mut report = EvidenceReport::of_kind("baseline");
        report.json.push(("baseline", source.kind().name().into()));
        Some(report)
    }

    fn caveats(&self, event: &Event) -> Vec<String> {
        let mut caveats = Vec::new();
        if !event.declared_before.is_empty() {
            caveats.push(DECLARED_CAVEAT);
        }

        let Some(BaselineEvidence { cause, can_be_older, .. }) = event.baseline() else {
            return caveats.into_iter().map(String::from).collect();
        };
        if can_be_older {
            caveats.push(LAST_WRITE_CAVEAT);
        }
        caveats.extend(cause.map(|cause| match cause {
            Cause::AuthorNotRecorded => NO_AUTHOR_CAVEAT,
            Cause::ProbablyAdmission | Cause::AdmissionOrOtherManifest => {
                "The deployer holds a value that it does not declare. Admission may have changed its request."
            }
            Cause::FailedRevision => "A deploy that did not finish left this.",
            Cause::LeftBehind => "An earlier manifest had this, and dropping it there did not remove it.",
        }));
        caveats.into_iter().map(String::from).collect()
    }
}

/// What `drift` reports, and whatever else a person's entry holds.
fn edits<'a>(baseline: &'a BaselineRecords, records: &HistoryRecords) -> Vec<Edit<'a>> {
    let of_drift = |drift: &'a DriftChange| {
        let kind = if drift.kind() == ChangeKind::Edited { ChangeKind::Changed } else { drift.kind() };
        Edit { change: Change { kind, ..drift.change.clone() }, owners: drift.owners.clone(), drift: Some(drift) }
    };
    let mut edits: Vec<_> = baseline.drift.changes.iter().map(of_drift).collect();

    let object = records.object;
    for entry in object.entries_where(|owner| owner.class() == Class::Manual && !owner.applies()) {
        let Some(kind) = kind_of_held_fields(entry, records) else { continue };

        for path in declared_fields(entry) {
            let Some(value) = path.find(&object.body) else { continue };
            let is_only_a_holder = *value == json!({}) || (value.is_object() && is_partly_owned(&path, object));
            let is_listed = baseline.drift.change_containing(&path).is_some();

            if !is_only_a_holder && !is_listed && !is_implied(&path, value, &object.body, records.ty) {
                let change = Change { after: Some(value.clone()), ..Change::new(path, kind) };
                edits.push(Edit { change, owners: vec![entry.owner.clone()], drift: None });
            }
        }
    }
    edits
}

/// An update gains a field only by setting it. `None` if the entry can hold both a creation and later edits.
fn kind_of_held_fields(entry: &Entry, records: &HistoryRecords) -> Option<ChangeKind> {
    if entry.owner.writes("status") {
        return None;
    }
    if managed_fields::is_creation(entry, records.object) {
        // A workload's first rollout says that already.
        return records.rollouts.is_empty().then_some(ChangeKind::Added);
    }
    let can_have_created = entry.owner.creates() || managed_fields::can_be_sole_creator(entry, records.object);
    (!can_have_created).then_some(ChangeKind::Changed)
}

/// Whether some entry holds a field inside this map or list item.
fn is_partly_owned(path: &[Element], object: &Object) -> bool {
    object.entries.iter().any(|entry| !entry.fields.at(path).children().is_empty())
}

/// Returns whether an event has the edit already. If that lacks the old value, it gets the declared one.
fn complete_known_change(events: &mut [Event], edit: &Edit, records: &HistoryRecords) -> bool {
    let path = &edit.change.path;
    let changing = events.iter_mut().filter(|event| !touching(event.changes(), path).is_empty());
    let Some(newest) = changing.max_by_key(|event| event.time.latest().or(event.time.earliest())) else { return false };

    let known = touching(newest.changes(), path);
    let is_by_other = newest.helm().is_some() && newest.request().is_none() && !is_deployers(edit, records);
    if is_by_other || !known.iter().all(|change| still_stands(change, path, records)) {
        return false;
    }

    if let [only] = known[..]
        && only.path == *path
        && only.before.is_none()
        && only.kind != ChangeKind::Added
        && edit.change.before.is_some()
    {
        newest.set_change(Change { after: only.after.clone(), ..edit.change.clone() });
        newest.declared_before.push(path.clone());
        newest.evidence.push(Evidence::Baseline(BaselineEvidence { is_drift: true, cause: None, can_be_older: false }));
    }
    true
}

fn is_deployers(edit: &Edit, records: &HistoryRecords) -> bool {
    edit.owners.iter().all(|owner| records.is_deployer(&owner.manager))
}

/// Whether a change left the field at `path` as it is now. The change can be to a part of it, or to what holds it.
fn still_stands(change: &Change, path: &[Element], records: &HistoryRecords) -> bool {
    if change.kind == ChangeKind::Reordered {
        return true;
    }
    let deeper = if path.len() > change.path.len() { path } else { &change.path[..] };
    let below = |root, steps: &[Element]| steps.iter().try_fold(root, |value, step| step.find(value));

    let left = change.after.as_ref().and_then(|after| below(after, &deeper[change.path.len()..]));
    match (left, below(&records.object.body, deeper)) {
        (Some(left), Some(now)) => divergence(left, now, records.ty.at(deeper)) < Divergence::MoreItems,
        (left, now) => left == now,
    }
}

impl<'a> Origin<'a> {
    fn of(edit: &Edit, events: &[Event<'a>], records: &HistoryRecords<'a>) -> Self {
        let object = records.object;
        let Change { path, after, .. } = &edit.change;
        let cause = edit.drift.and_then(|drift| drift.cause);

        // An applier also gains a field by repeating its value, so of several owners an updater is the one that set it.
        let entries = object.entries.iter().filter(|entry| edit.owners.contains(&entry.owner));
        let entry = entries.max_by_key(|entry| (!entry.owner.applies(), entry.owner.time));

        let earliest = earliest_time(edit, records);
        let latest = entry.and_then(|entry| entry.owner.time).or_else(|| records.last_seen_by_controller(path));
        let time = match edit.drift.and_then(|drift| drift.time) {
            Some(time) => EventTime::At(time),
            None => EventTime::Between(earliest.filter(|_| latest.is_none() || earliest <= latest), latest),
        };

        let by_owners = records.log.as_ref().filter(|_| cause.is_none() || entry.is_none());
        let by_owners = by_owners.map(|log| log.match_field(path, &edit.owners, after.as_ref(), records.ty.at(path)));
        let mut matched = by_owners.map_or_else(RequestMatch::default, |found| RequestMatch {
            requests: found.requests.iter().map(|request| request.write).collect(),
            is_complete: found.shortfall.is_none(),
        });

        if entry.is_none() && matched.requests.is_empty() {
            matched = RequestMatch { requests: unexplained_requests(events, earliest, records), is_complete: false };
        }
        Self { entry, matched, cause, time }
    }

    fn key(&self, records: &HistoryRecords) -> impl Ord + use<> {
        let is_own = |entry: &Entry| self.entry.is_some_and(|own| std::ptr::eq(own, entry));
        let entry = records.object.entries.iter().position(is_own);
        let requests: Vec<_> = self.matched.requests.iter().map(|write| write.received).collect();
        let own_time = self.entry.is_none().then(|| (self.time.earliest(), self.time.latest()));
        (entry, requests, self.matched.is_complete, self.cause.map(|cause| cause as u8), own_time)
    }

    /// The position of the event that is this write.
    fn find_event(&self, events: &[Event<'a>]) -> Option<usize> {
        if let Some(sole) = self.matched.sole_request() {
            return events.iter().position(|event| event.request().is_some_and(|write| std::ptr::eq(write, sole)));
        }

        let entry = self.entry.filter(|_| self.cause.is_none() && self.matched.requests.is_empty())?;
        let is_its_last_write = |event: &Event| event.entry().is_some_and(|own| std::ptr::eq(own, entry));
        events.iter().position(|event| is_its_last_write(event) && event.matched.requests.is_empty())
    }

    fn new_event(&self) -> Event<'a> {
        let last_write = self.entry.and_then(|entry| entry.owner.time).filter(|_| self.cause.is_none());
        let requests = &self.matched.requests;
        let time = match (last_write, requests.first()) {
            (Some(time), _) if requests.len() <= 1 => {
                EventTime::At(requests.first().map_or(time, |only| only.received))
            }
            (_, Some(first)) if self.matched.is_complete => {
                EventTime::Between(Some(first.received), requests.last().map(|last| last.received))
            }
            _ => self.time,
        };

        Event {
            time,
            manager: self.entry.map(|entry| entry.owner.manager.clone()),
            matched: self.matched.clone(),
            evidence: Vec::from_iter(self.entry.map(Evidence::Entry)),
            ..Event::default()
        }
    }
}

/// An edit that the next deploy would undo came after the last one.
fn earliest_time(edit: &Edit, records: &HistoryRecords) -> Option<Timestamp> {
    let object = records.object;
    let is_undone = |drift: &DriftChange| {
        matches!(drift.next_apply, NextApply::Reverts | NextApply::Conflicts)
            && matches!(drift.cause, None | Some(Cause::AuthorNotRecorded))
    };
    if !edit.drift.is_some_and(is_undone) {
        return object.created();
    }

    let own_entries = object.entries_where(|owner| owner.subresource.is_none() && records.is_deployer(&owner.manager));
    let last_write = own_entries.iter().filter_map(|entry| entry.owner.time).max();
    [object.created(), last_write, baseline_revision_time(records)].into_iter().max().flatten()
}

fn baseline_revision_time(records: &HistoryRecords) -> Option<Timestamp> {
    let source = records.baseline.as_ref()?.drift.baseline.as_ref()?;
    let BaselineSource::Stored(StoredIn::Helm { revision: number, .. }) = source else { return None };

    let revision = records.release.as_ref()?.revisions.iter().find(|revision| revision.number == *number)?;
    revision.writes_from().filter(|_| revision.has_succeeded())
}

/// The requests by people since a time whose bodies the log lacks. Any of them can have removed a field.
fn unexplained_requests<'a>(
    events: &[Event<'a>],
    since: Option<Timestamp>,
    records: &HistoryRecords,
) -> Vec<&'a LoggedWrite> {
    let edits = events.iter().filter(|event| event.object_change.is_none()).filter_map(Event::request);
    let can_have_made_it = |write: &&LoggedWrite| {
        let is_automatic = records.is_deployer(write.writer()) || runs_unattended(write.writer());
        !write.has_body() && !is_automatic && Some(write.received) >= since
    };

    let mut requests: Vec<_> = edits.filter(can_have_made_it).collect();
    requests.sort_by_key(|write| write.received);
    requests
}

fn add_edits<'a>(events: &mut Vec<Event<'a>>, origin: &Origin<'a>, edits: &[Edit], records: &HistoryRecords) {
    let position = origin.find_event(events).unwrap_or_else(|| {
        events.push(origin.new_event());
        events.len() - 1
    });
    let event = &mut events[position];
    event.time = event.time.within(origin.time.earliest(), origin.time.latest());

    let changes: Vec<_> = edits.iter().map(|edit| edit.change.clone()).collect();
    let with_manifest = records.baseline.as_ref().filter(|baseline| baseline.declared.is_some());
    let is_declared =
        |change: &Change| with_manifest.and_then(|one| one.drift.change_containing(&change.path)).is_some();
    event.add_declared_changes(&changes, is_declared);

    let is_dated_by_entry = origin.entry.is_some() && event.time.exact().is_some() && event.request().is_none();
    event.evidence.push(Evidence::Baseline(BaselineEvidence {
        is_drift: edits.iter().any(|edit| edit.drift.is_some()),
        cause: origin.cause,
        can_be_older: is_dated_by_entry && event.object_change.is_none(),
    }));
    if edits.iter().any(|edit| edit.drift.is_some_and(|drift| drift.time.is_some())) {
        event.evidence.push(Evidence::Scaling(ScalingEvidence { is_automatic: false }));
    }
}
