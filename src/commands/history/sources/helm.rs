//! Events from the revisions of the object's Helm release. `helm_states.rs` says what each one changed.
//!
//! Helm does not record which ReplicaSet or request belongs to a revision. They are matched by time, by manager and by
//! what they changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::uninstalls::is_deleted_by_uninstall;
use super::{EventGroup, EventsBuilder, EvidenceReport, Source, kept_revision_notes, previous_revision_caveat};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::normalise;
use crate::audit::RequestMatch;
use crate::audit::write::LoggedWrite;
use crate::commands::history::diff::{is_before_known, removal_of, touching};
use crate::commands::history::event::{Event, EventTime, Evidence, HelmEvidence, PreviousRevision};
use crate::commands::history::helm_states::{Effect, HelmStates, declared};
use crate::commands::history::records::{HelmHistory, HistoryRecords};
use crate::commands::history::workload_revisions::Rollout;
use crate::deployers::KnownManager;
use crate::deployers::helm::{self, FirstWrite, Revision, writes_releases};
use crate::deployers::release::ReleaseId;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Class, Owner};
use crate::model::schema::Type;
use crate::model::workload::is_in_template;
use crate::output::note::{NoteCode, NoteReport};
use crate::report::ReportBuilder;

/// How long a revision's writes can take once they may begin, including any hooks that its record does not date.
const LONGEST_UPGRADE: SignedDuration = SignedDuration::from_mins(15);
/// Once its hooks are done, a revision's rollouts start within this many seconds.
const PROMPT_SECONDS: i64 = 2;

pub struct HelmRevisions;

impl Source for HelmRevisions {
    fn add_events<'a>(&self, draft: &mut EventsBuilder<'a>, records: &'a HistoryRecords<'a>) {
        let Some(release) = &records.release else { return };
        let mut states = HelmStates::new(&records.object.id, records.ty, release.revisions.first());
        let mut without_rollout = Vec::new();

        for (position, revision) in release.revisions.iter().enumerate() {
            let upgrade = Upgrade { records, release, position, revision };
            let requests: Vec<_> = draft.requests.iter().filter(|request| upgrade.has_sent(request)).collect();
            let writes: Vec<_> = requests.iter().filter_map(|request| request.request()).collect();

            let effect = states.effect_of(revision);
            let has_written = upgrade.has_written(&effect, &writes);
            let follows_unknown_edit = upgrade.earlier_edits(draft).any(|write| !write.has_body());
            states.advance(revision, has_written);
            if is_deleted_by_uninstall(revision, records) {
                states.delete();
            }
            let Some(mut event) = upgrade.event(effect, has_written, follows_unknown_edit) else { continue };

            // A revision that takes over an existing object also declares it for the first time.
            if !writes.is_empty() && !writes.iter().any(|write| write.creates()) {
                event.object_change.take_if(|change| *change == ChangeKind::Created);
            }
            if event.matched.requests.is_empty() {
                event.matched = RequestMatch { requests: writes.clone(), is_complete: true };
            }
            // The move to server-side apply first sends a patch that changes only managedFields.
            let request = requests.iter().rfind(|request| !request.changes().is_empty()).or(requests.first()).copied();
            match request.filter(|request| request.changes.is_some() || request.object_change.is_some()) {
                Some(request) => take_logged_changes(&mut event, request),
                None if writes.is_empty() && upgrade.found_nothing_to_write(&event, draft) => continue,
                None => upgrade.drop_changes_made_earlier(&mut event),
            }

            if has_written != Some(false)
                && let Some(rollout) = upgrade.find_rollout(&event, &writes, &mut draft.events)
            {
                merge_into_rollout(rollout, event, &requests, request);
                continue;
            }

            let is_logged_in_full = request.is_some_and(|request| request.changes.is_some());
            let has_same_manifest = event.changes == Some(Vec::new()) && has_written != Some(false);
            if has_written.is_none()
                || (has_same_manifest && !is_logged_in_full && upgrade.can_have_undone_edits(draft))
            {
                event.forget_changes();
            }

            let is_unchanged = event.changes == Some(Vec::new()) && event.object_change.is_none();
            let left_object_alone = is_unchanged && revision.has_succeeded() && writes.is_empty();
            if !left_object_alone {
                if let Some(request) = request {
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

        let manager = &records.release.as_ref()?.manager;
        let group = EventGroup {
            release: ReleaseId::of_helm(release.clone()),
            started: revision.started,
            title: title(revision),
            command: if manager == helm::MANAGER { format!("{manager} {}", revision.action) } else { manager.clone() },
            has_failed: revision.has_failed(),
        };
        let json = vec![
            ("kind", helm::MANAGER.into()),
            ("release", release.name.clone().into()),
            ("revision", revision.number.into()),
            ("status", revision.status.clone().into()),
            ("chart", revision.chart.clone().into()),
            ("repeats", revision.rolls_back_to.into()),
            ("comparedWith", previous.older().into()),
        ];
        Some(EvidenceReport { title: Some(format!("Helm {}", group.title)), group: Some(group), json })
    }

    fn caveats(&self, event: &Event) -> Vec<String> {
        let Some(helm) = event.helm() else { return Vec::new() };

        let mut caveats = Vec::new();
        // The changes of an event with a rollout are measured from the rollout before it.
        if event.rollout().is_none() {
            caveats.extend(previous_revision_caveat("revision", helm.previous));
        }
        if helm.follows_unknown_edit && !event.declared_before.is_empty() && event.object_change.is_none() {
            caveats.push(
                "The log has an earlier edit without its values, which may have made these changes first.".into(),
            );
        }
        if helm.drops_object && event.object_change.is_none() {
            caveats.push("The revision does not declare this object.".into());
        }

        let outcome = match helm.has_written {
            _ if helm.revision.writes_from().is_none() => "A hook stopped the revision before it wrote anything.",
            _ if helm.has_conflicted => "It conflicted with another manager, and did not write this object.",
            _ if helm.was_refused => "The server refused its write to this object.",
            Some(false) => "The revision failed before it came to this object.",
            None if event.rollout().is_none() => "The revision did not finish, and may not have written this object.",
            _ => return caveats,
        };
        caveats.push(outcome.into());
        caveats
    }

    fn limits(&self, records: &HistoryRecords, _: &ReportBuilder) -> Vec<NoteReport> {
        let Some(HelmHistory { revisions, .. }) = &records.release else { return Vec::new() };
        let numbers: Vec<_> = revisions.iter().map(|revision| revision.number).collect();
        kept_revision_notes("Helm revision", &numbers, revisions.first().map(|first| first.started))
    }
}

/// A note for each record of the object's release that could not be read.
pub fn damage_notes(records: &HistoryRecords) -> Vec<NoteReport> {
    let damaged = records.release.iter().flat_map(|release| &release.damaged);
    let message = damaged.map(|problem| format!("{}, so that Helm revision is left out.", problem.message));
    message.map(|message| NoteReport::new(NoteCode::HelmUnreadable, message)).collect()
}

/// The event of a revision that changed no object of its release.
pub fn empty_revision<'a>(records: &'a HistoryRecords<'a>, number: u64) -> Option<Event<'a>> {
    let release = records.release.as_ref()?;
    let (position, revision) = release.revisions.iter().enumerate().find(|(_, revision)| revision.number == number)?;

    let upgrade = Upgrade { records, release, position, revision };
    Some(Event { changes: Some(Vec::new()), ..upgrade.bare_event(upgrade.evidence(Some(true))) })
}

/// Whether a write at this time can be one of the revision's, and no later revision had begun before that second.
pub fn is_time_of(revision: &Revision, time: Timestamp, records: &HistoryRecords) -> bool {
    let mut revisions = records.release.iter().flat_map(|release| release.revisions.iter());
    let next = revisions.find(|other| other.number > revision.number);
    can_have_written_at(revision, time) && next.is_none_or(|next| time.as_second() <= next.started.as_second())
}

/// Whether a write at this time can be one of the revision's.
fn can_have_written_at(revision: &Revision, time: Timestamp) -> bool {
    let Some(start) = revision.writes_from() else { return false };
    // The end of a hook is known only by the client's clock, so it can be a second off.
    let earliest = (start.as_second() - 1).max(revision.started.as_second());
    time.as_second() >= earliest && time.duration_since(start) <= LONGEST_UPGRADE
}

fn title(revision: &Revision) -> String {
    let rollback = revision.rolls_back_to.map(|number| format!("back to {number}"));
    let status = if revision.has_failed() { "failed" } else { &revision.status };
    let status = (!revision.has_succeeded()).then(|| status.into());
    let remarks: Vec<_> = [revision.chart.clone(), rollback, status].into_iter().flatten().collect();

    let title = format!("revision {}", revision.number);
    if remarks.is_empty() { title } else { format!("{title} ({})", remarks.join(", ")) }
}

/// One install, upgrade or rollback, as it concerns one object.
struct Upgrade<'a> {
    records: &'a HistoryRecords<'a>,
    release: &'a HelmHistory<'a>,
    /// Of `revision`, among the release's.
    position: usize,
    revision: &'a Revision,
}

impl<'a> Upgrade<'a> {
    /// Where the record of a revision that did not finish does not say, the object's own times can.
    fn has_written(&self, effect: &Effect, writes: &[&LoggedWrite]) -> Option<bool> {
        if !writes.is_empty() {
            return Some(true);
        }
        let by_record = self.revision.has_written(&self.records.object.id);
        if by_record.is_some() || !self.records.is_live {
            return by_record;
        }

        let has_changes = matches!(effect, Effect::Updates(Some(changes)) if !changes.is_empty());
        match self.last_helm_write() {
            Some(time) if self.alone_has_time(time) => Some(true),
            Some(time) if has_changes && time.as_second() < self.revision.started.as_second() => Some(false),
            _ => self.has_created().then_some(true),
        }
    }

    /// `None` if the object has no part in the revision.
    fn event(&self, effect: Effect, has_written: Option<bool>, follows_unknown_edit: bool) -> Option<Event<'a>> {
        let drops_object = matches!(effect, Effect::Drops { .. });
        let mut event =
            self.bare_event(HelmEvidence { drops_object, follows_unknown_edit, ..self.evidence(has_written) });
        let created = self.records.object.created().map(Timestamp::as_second);
        let was_there = created.is_some_and(|created| created < self.revision.started.as_second());

        match effect {
            Effect::None => return None,
            _ if has_written == Some(false) => event.changes = Some(Vec::new()),
            Effect::Creates => {
                let is_created = event.is_one_step() && has_written == Some(true) && !was_there;
                event.object_change = is_created.then_some(ChangeKind::Created);
            }
            // Somebody had deleted it.
            Effect::Updates(_) if self.has_created() => event.object_change = Some(ChangeKind::Created),
            Effect::Updates(None) => {}
            Effect::Updates(Some(changes)) => event.add_declared_changes(&changes, is_before_known),
            Effect::Drops { last_state, is_kept } => {
                // Times are in whole seconds, so an object from the revision's own second may be the old one too.
                let may_have_survived = created.is_some_and(|created| created <= self.revision.started.as_second());
                if has_written == Some(true) && !is_kept && !may_have_survived {
                    event.object_change = Some(ChangeKind::Deleted);
                    event.add_declared_changes(&removal_of(&last_state, self.records.ty), |_| true);
                }
            }
        }
        Some(event)
    }

    fn evidence(&self, has_written: Option<bool>) -> HelmEvidence<'a> {
        let (revision, id) = (self.revision, &self.records.object.id);
        HelmEvidence {
            revision,
            previous: PreviousRevision::of(revision.number, self.previous().map(|previous| previous.number)),
            drops_object: false,
            follows_unknown_edit: false,
            has_written,
            was_refused: has_written == Some(false) && revision.was_refused(id),
            has_conflicted: has_written == Some(false) && revision.has_conflicted(id),
        }
    }

    /// The event without its changes.
    fn bare_event(&self, evidence: HelmEvidence<'a>) -> Event<'a> {
        let revision = self.revision;
        Event {
            manager: Some(self.release.manager.clone()),
            matched: self.release.creations[self.position].map(RequestMatch::certain).unwrap_or_default(),
            ..Event::new(EventTime::At(revision.writes_from().unwrap_or(revision.started)), Evidence::Helm(evidence))
        }
    }

    fn previous(&self) -> Option<&'a Revision> {
        self.release.revisions[..self.position].last()
    }

    /// When Helm last changed a value of the object.
    fn last_helm_write(&self) -> Option<Timestamp> {
        let own =
            self.records.object.entries_where(|owner| owner.subresource.is_none() && self.is_helm(&owner.manager));
        own.iter().filter_map(|entry| entry.owner.time).max()
    }

    /// Whether a write of Helm's at this time can only have been this revision's.
    fn alone_has_time(&self, time: Timestamp) -> bool {
        let second = time.as_second();
        let next = self.release.revisions.get(self.position + 1);
        let previous_start = self.previous().and_then(Revision::writes_from);

        can_have_written_at(self.revision, time)
            && next.is_none_or(|next| second < next.started.as_second())
            && previous_start.is_none_or(|start| second > start.as_second() + 1)
    }

    /// Whether the live object came to be in this revision, and not by somebody else's hand in its wake.
    fn has_created(&self) -> bool {
        let object = self.records.object;
        let Some(created) = object.created().filter(|created| self.alone_has_time(*created)) else { return false };

        let is_by_other = |owner: &Owner| {
            owner.subresource.is_none()
                && !self.is_helm(&owner.manager)
                && (owner.creates() || owner.time == Some(created))
        };
        self.last_helm_write().is_some() && object.entries_where(is_by_other).is_empty()
    }

    /// A revision that declares nothing new for the object still writes it if somebody has edited it.
    fn can_have_undone_edits(&self, draft: &EventsBuilder<'a>) -> bool {
        let follows_edit = self.earlier_edits(draft).next().is_some();
        self.last_helm_write().is_some_and(|time| self.alone_has_time(time))
            || (follows_edit && draft.requests.iter().any(|request| self.has_sent(request)))
    }

    /// For a revision with no request in the log. A client-side one sends none if edits have made all its changes. A log
    /// that has those edits, and that lasts from the revision's first record to its last, should have shown one.
    fn found_nothing_to_write(&self, event: &Event, draft: &EventsBuilder<'a>) -> bool {
        let is_update = event.object_change.is_none() && event.helm().is_some_and(|helm| !helm.drops_object);
        let is_covered = self.release.creations[self.position].is_some() && self.earlier_edits(draft).next().is_some();
        let is_whole =
            self.records.changing_writes().all(|write| !write.follows_gap && write.left_out_before.is_none());
        let log_end = self.records.log.as_ref().map(|log| log.coverage.span.last.as_second());
        let lasts = self.revision.record_updated.is_some_and(|updated| log_end >= Some(updated));
        let has_own_entry = self.last_helm_write().is_some_and(|time| self.alone_has_time(time));

        let is_shown_by_log = is_covered && is_whole && lasts && !has_own_entry;
        is_update && is_shown_by_log && self.revision.has_succeeded() && !self.revision.is_server_side
    }

    /// The logged writes by others since the revision before.
    fn earlier_edits(&self, draft: &EventsBuilder<'a>) -> impl Iterator<Item = &'a LoggedWrite> {
        let (since, until) =
            (self.position.checked_sub(1).and_then(|one| self.start_of(one)), self.start_of(self.position));
        let is_between = move |write: &LoggedWrite| since < Some(write.received) && Some(write.received) < until;
        let writes = draft.requests.iter().filter_map(Event::request);
        writes.filter(move |write| !self.is_helm(write.writer()) && is_between(write))
    }

    /// A manifest can catch up with an edit. The field then had its new value before the revision began.
    fn drop_changes_made_earlier(&self, event: &mut Event) {
        let HistoryRecords { object, rollouts, ty, .. } = self.records;
        let is_earlier =
            |time: Option<Timestamp>| time.is_some_and(|time| time.as_second() < self.revision.started.as_second());
        let earlier_rollouts = rollouts.iter().take_while(|rollout| is_earlier(rollout.time.latest()));
        let template = earlier_rollouts.last().map(Rollout::state);

        let was_made_earlier = |change: &Change| {
            let is_editor = |owner: &Arc<Owner>| {
                let is_before = is_earlier(owner.time) || self.follows_scaling(owner);
                !owner.applies() && !self.is_helm(&owner.manager) && is_before
            };
            let state = match &template {
                Some(template) if is_in_template(&change.path) => template,
                _ if object.owners_of(&change.path).iter().any(is_editor) => &object.body,
                _ => return false,
            };
            let values = change.after.as_ref().zip(change.path.find(state));
            values.is_some_and(|(after, held)| divergence(after, held, ty.at(&change.path)) < Divergence::MoreItems)
        };

        let Some(changes) = event.changes.take() else { return };
        let kept: Vec<_> = changes.into_iter().filter(|change| !was_made_earlier(change)).collect();
        event.declared_before.retain(|path| !touching(&kept, path).is_empty());
        event.changes = Some(kept);
    }

    /// Scaling leaves no time in its entry, so only the log can show that the last one came before this revision.
    fn follows_scaling(&self, owner: &Owner) -> bool {
        let last = self.records.changing_writes().filter(|write| write.is_scaling()).last();
        let is_earlier = last.is_some_and(|write| Some(write.received) < self.start_of(self.position));
        owner.time.is_none() && owner.writes("scale") && owner.class() == Class::Manual && is_earlier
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

        // A revision that succeeds deletes only what it drops, so any other deletion is an uninstall's.
        let is_declared = self.revision.manifest_of(&self.records.object.id).is_some();
        let deletes_own_object = write.is_delete() && is_declared && self.revision.has_succeeded();

        is_after_start
            && !deletes_own_object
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
        let mut manifest = declared(self.revision, &self.records.object.id).unwrap_or(json!({}));
        normalise(&mut manifest, self.records.ty);

        let next_start = self.release.revisions.get(self.position + 1).map(|next| next.started.as_second());
        // Rollouts come in the order of their revisions, however wide their bounds are.
        let last_taken = events.iter().filter(|event| event.helm().is_some()).filter_map(Event::rollout).next_back();
        let is_later = |event: &Event| event.rollout().map(|own| own.number) > last_taken.map(|taken| taken.number);

        let mut previous_time = None;
        for rollout in events.iter_mut().filter(|event| event.rollout().is_some()) {
            // After somebody else's rollout, only a manager or a request can show that this one is the revision's.
            let is_first = previous_time.is_none_or(|previous: Timestamp| previous.as_second() <= start.as_second());
            // A manager does not tell one revision from the next, if the rollout's bounds reach into that.
            let can_be_later = rollout.time.exact().is_none()
                && next_start.is_some_and(|next| rollout.time.latest().is_none_or(|latest| latest.as_second() >= next));
            let is_attributed =
                (rollout.manager.is_some() && !can_be_later) || rollout.matched.sole_request().is_some();
            let is_free = is_later(rollout) && rollout.manager.as_ref().is_none_or(|name| self.is_helm(name));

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

        let is_shared =
            |change: &Change| event.changes().iter().any(|own| own.path == change.path && own.after == change.after);
        let fits = |change| is_shared(change) || declares(manifest, change, self.records.ty);
        if !rollout.is_one_step() || !rollout.changes().iter().all(fits) {
            return false;
        }

        // Someone may have made the same change by hand, if the revision failed to or while it waited for a hook.
        let is_dated = self.revision.first_write != FirstWrite::AfterUndatedHook;
        let is_written_and_dated = self.revision.has_written(&self.records.object.id) == Some(true) && is_dated;
        let shares_a_change = rollout.changes().iter().any(is_shared);

        rollout.manager.is_some()
            || (shares_a_change && (is_written_and_dated || is_logged))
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

/// The log has what really changed. A manifest adds only the old values that the log has not shown.
fn take_logged_changes(event: &mut Event, request: &Event) {
    if request.object_change == Some(ChangeKind::Created) {
        event.object_change = request.object_change;
        return event.forget_changes();
    }
    let Some(logged) = &request.changes else { return };

    let by_manifests = event.changes.take().unwrap_or_default();
    let with_old_value = |change: &Change| {
        let position = by_manifests.binary_search_by(|own| own.path.cmp(&change.path)).ok()?;
        let own = Some(&by_manifests[position]).filter(|own| is_before_known(own) && own.after == change.after);
        own.filter(|_| !is_before_known(change)).cloned()
    };
    let completed: Vec<_> = logged.iter().filter_map(with_old_value).collect();

    event.declared_before.clear();
    event.add_declared_changes(&completed, |_| true);
    event.add_declared_changes(logged, |_| false);
}

/// `requests` are those that the revision sent, and `request` is the one that changed the object.
fn merge_into_rollout<'a>(
    rollout: &mut Event<'a>,
    revision: Event<'a>,
    requests: &[&Event<'a>],
    request: Option<&Event<'a>>,
) {
    let has_template = rollout.changes.is_some();
    let is_wanted = |change: &&Change| !(has_template && is_in_template(&change.path));
    let more: Vec<_> = revision.changes().iter().filter(is_wanted).cloned().collect();
    if revision.is_one_step() && !more.is_empty() {
        let declared: BTreeSet<_> = revision.declared_before.iter().collect();
        rollout.add_declared_changes(&more, |change| declared.contains(&change.path));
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
    if let Some(request) = request {
        rollout.merge_request(request);
    }
}
