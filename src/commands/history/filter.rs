//! Keeps the events, and the changes in them, that `--since`, `--until`, `--field`, `--by` and `--people` ask for.
//!
//! An event that may fit is kept: one whose bounds reach into the period, or one with the user among its candidates.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use super::event::Event;
use super::field_flag::SelectedFields;
use super::fields::FieldHistory;
use super::period::Period;
use super::records::HistoryRecords;
use super::sources::managed_fields::declared_fields;
use crate::audit::RequestMatch;
use crate::audit::write::LoggedWrite;
use crate::deployers::kubectl::{WriteScope, write_scope};
use crate::deployers::managers::{is_machine, runs_unattended};
use crate::model::change::Change;
use crate::model::entry::Owner;
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::selector::Selector;
use crate::model::spelling::TypedWords;
use crate::model::workload::{REPLICAS, is_in_template};

pub struct EventFilter {
    pub period: Period,
    pub fields: Vec<Selector>,
    pub by: Globs,
    /// The same, to find a mistyped name.
    pub typed_names: TypedWords,
    pub only_people: bool,
}

/// An event that passed the filter.
pub struct SelectedEvent<'a> {
    /// With all its changes, since an undo reverts them all.
    pub whole: &'a Event<'a>,
    /// With only the changes and the requests that concern `--field`.
    pub narrowed: Cow<'a, Event<'a>>,
    /// It can have changed a field of `--field`, but is not known to have.
    pub may_miss_field: bool,
}

impl<'a> SelectedEvent<'a> {
    pub fn whole(event: &'a Event<'a>) -> Self {
        Self { whole: event, narrowed: Cow::Borrowed(event), may_miss_field: false }
    }
}

impl EventFilter {
    pub fn select<'a>(
        &self,
        events: &'a [Event<'a>],
        records: &'a HistoryRecords<'a>,
        fields: &SelectedFields,
    ) -> Vec<SelectedEvent<'a>> {
        let mut selected = if self.fields.is_empty() {
            events.iter().map(SelectedEvent::whole).collect()
        } else {
            select_by_field(events, records, fields)
        };

        selected.retain(|SelectedEvent { narrowed: event, .. }| {
            self.period.overlaps(event.time.earliest(), event.time.latest()) && self.keeps_author(event)
        });
        selected
    }

    pub fn keeps_author(&self, event: &Event) -> bool {
        self.matches_by(event) && (!self.only_people || can_be_by_a_person(event))
    }

    /// Whether [`Self::keeps_write`] can be false.
    pub fn limits_writes(&self) -> bool {
        self.period.is_limited() || !self.by.is_empty() || self.only_people
    }

    /// Whether a logged write would pass as an event of its own, `--field` aside.
    pub fn keeps_write(&self, write: &LoggedWrite) -> bool {
        self.period.overlaps(Some(write.received), Some(write.received))
            && (self.by.is_empty() || names_on(write).any(|name| self.is_wanted(name)))
            && (!self.only_people || is_by_a_person(write))
    }

    fn matches_by(&self, event: &Event) -> bool {
        let logged = event.matched.requests.iter().flat_map(|write| names_on(write));
        let sync_starter = event.sync().and_then(|sync| sync.user.as_deref());
        let mut names = logged.chain(sync_starter).chain(event.manager.as_deref());
        self.by.is_empty() || names.any(|name| self.is_wanted(name))
    }

    fn is_wanted(&self, name: &str) -> bool {
        self.typed_names.see(name);
        self.by.matches_name(name)
    }
}

fn select_by_field<'a>(
    events: &'a [Event<'a>],
    records: &'a HistoryRecords<'a>,
    fields: &SelectedFields,
) -> Vec<SelectedEvent<'a>> {
    let object = records.object;
    let history = FieldHistory::new(records, events);

    let present: Vec<_> = fields.present().collect();
    let authors = present.iter().map(|path| history.author_of(path, &object.owners_of(path), path.find(&object.body)));
    let setters: HashSet<_> =
        authors.flat_map(|author| author.requests).map(|request| std::ptr::from_ref(request.write)).collect();

    let can_have_set_a_field = |event: &Event| match (event.request(), event.entry()) {
        (Some(write), _) => {
            let is_overwritten =
                |path| event.object_change.is_none() && may_have_been_overwritten(write, path, records);
            setters.contains(&std::ptr::from_ref(write)) || present.iter().copied().any(is_overwritten)
        }
        (None, Some(entry)) => declared_fields(entry).iter().any(|path| fields.selects(path, None)),
        (None, None) => false,
    };
    let is_selected = |change: &&Change| fields.selects(&change.path, change.after.as_ref().or(change.before.as_ref()));

    let mut selected = Vec::new();
    for event in events {
        let changes: Vec<_> = event.changes().iter().filter(is_selected).cloned().collect();

        if !changes.is_empty() {
            let matched = requests_behind(&changes, event, &history, object).unwrap_or_else(|| event.matched.clone());
            let narrowed = Event { changes: Some(changes), matched, ..event.clone() };
            selected.push(SelectedEvent { narrowed: Cow::Owned(narrowed), ..SelectedEvent::whole(event) });
        } else if event.changes.is_none() && can_have_set_a_field(event) {
            let may_miss_field = event.object_change.is_none();
            selected.push(SelectedEvent { may_miss_field, ..SelectedEvent::whole(event) });
        }
    }
    selected
}

/// Whether a write with no body can have given a field an earlier value. Rollouts record those of a Pod template.
fn may_have_been_overwritten(write: &LoggedWrite, path: &Path, records: &HistoryRecords) -> bool {
    let is_recorded = is_in_template(path) && !records.rollouts.is_empty();
    let is_in_reach = match write_scope(write.writer()) {
        _ if write.subresource.is_some() => write.is_scaling() && path.is(&REPLICAS),
        WriteScope::Metadata => path.name_at(0) == Some("metadata"),
        WriteScope::Template => is_in_template(path) || records.rollouts.is_empty(),
        WriteScope::Rollouts => path.is(&["spec", "paused"]),
        WriteScope::Anything => true,
    };

    let is_before = |owner: &Arc<Owner>| owner.time.is_none_or(|time| write.received.as_second() <= time.as_second());
    !is_recorded && is_in_reach && records.object.owners_of(path).iter().any(is_before)
}

/// Of an event's several requests, those that can have made its one selected change. `None` if that is not known.
fn requests_behind<'a>(
    changes: &[Change],
    event: &Event<'a>,
    history: &FieldHistory<'a>,
    object: &Object,
) -> Option<RequestMatch<'a>> {
    let [Change { path, .. }] = changes else { return None };
    if event.matched.requests.len() < 2 {
        return None;
    }

    let owners = object.owners_of(path);
    history.last_change(path, &owners).filter(|last| std::ptr::eq(last.event, event))?;

    let author = history.author_of(path, &owners, path.find(&object.body));
    let requests: Vec<_> = author.requests.iter().map(|request| request.write).collect();
    (!requests.is_empty()).then_some(RequestMatch { requests, is_complete: event.matched.is_complete })
}

fn names_on(write: &LoggedWrite) -> impl Iterator<Item = &str> {
    let names =
        [Some(write.user.as_str()), Some(write.writer()), write.impersonated.as_deref(), write.caller.as_deref()];
    names.into_iter().flatten()
}

fn can_be_by_a_person(event: &Event) -> bool {
    if event.scaling().is_some_and(|scaling| scaling.is_automatic) {
        return false;
    }
    if let Some(sync) = event.sync() {
        return sync.user.is_some();
    }
    if event.matched.requests.is_empty() {
        return !event.manager.as_deref().is_some_and(runs_unattended);
    }

    event.matched.requests.iter().any(|write| is_by_a_person(write))
}

fn is_by_a_person(write: &LoggedWrite) -> bool {
    let impersonates_person = write.impersonated.as_deref().is_some_and(|user| !is_machine(user));
    (!is_machine(&write.user) || impersonates_person) && !runs_unattended(write.writer())
}
