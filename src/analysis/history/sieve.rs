//! Which events, and which of their changes, the user asked for.

use std::collections::HashSet;

use jiff::Timestamp;

use super::asked_fields::AskedFields;
use super::entries::declared_fields;
use super::event::HistoryEvent;
use super::field::FieldTimeline;
use super::{Annals, History};
use crate::audit::RequestMatch;
use crate::model::audit::LoggedWrite;
use crate::model::globs::Globs;
use crate::model::selector::Selector;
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
    pub fn sift<'a>(&self, history: &mut History<'a>, annals: &Annals<'a>, asked: &AskedFields) {
        if !self.fields.is_empty() {
            keep_fields(history, annals, asked);
        }
        history.events.retain(|event| {
            let is_recent = event.moment.latest().is_none_or(|latest| Some(latest) >= self.since);
            is_recent && self.has_name(event) && (!self.only_people || can_be_a_person(event))
        });
    }

    fn has_name(&self, event: &HistoryEvent) -> bool {
        let logged = event.matched.requests.iter().flat_map(|write| names_on(write));
        let mut names = logged.chain(event.sync.and_then(|sync| sync.user.as_deref())).chain(event.manager.as_deref());
        self.by.is_empty() || names.any(|name| self.by.matches_name(name))
    }
}

/// An event whose changes are not known stays if it can have set one of the fields.
fn keep_fields<'a>(history: &mut History<'a>, annals: &Annals<'a>, asked: &AskedFields) {
    let object = annals.object;
    let fields = FieldTimeline::new(annals, history);
    let author_of = |path: &_| fields.author_of(path, &object.owners_of(path), path.find(&object.body));

    let requests = asked.present().flat_map(|path| author_of(path).requests);
    let setters: HashSet<_> = requests.map(|request| std::ptr::from_ref(request.write)).collect();

    let mut kept = Vec::new();
    for event in &history.events {
        let Some(changes) = &event.changes else {
            let can_have_set = match event.request {
                Some(write) => setters.contains(&std::ptr::from_ref(write)),
                None => {
                    event.entry.is_some_and(|entry| declared_fields(entry).iter().any(|path| asked.selects(path, None)))
                }
            };
            kept.extend(can_have_set.then(|| HistoryEvent { may_miss_field: event.fate.is_none(), ..event.clone() }));
            continue;
        };

        let selected =
            changes.iter().filter(|one| asked.selects(&one.path, one.after.as_ref().or(one.before.as_ref())));
        let selected: Vec<_> = selected.cloned().collect();
        let mut matched = event.matched.clone();

        // Of a rollout's several requests, one field may have fewer.
        if let ([only], [_, _, ..]) = (&selected[..], &matched.requests[..])
            && fields
                .past_of(&only.path, &object.owners_of(&only.path))
                .is_some_and(|past| std::ptr::eq(past.event, event))
        {
            let requests: Vec<_> = author_of(&only.path).requests.iter().map(|request| request.write).collect();
            if !requests.is_empty() {
                matched = RequestMatch { requests, ..matched };
            }
        }
        kept.extend((!selected.is_empty()).then(|| HistoryEvent { changes: Some(selected), matched, ..event.clone() }));
    }
    history.events = kept;
}

fn names_on(write: &LoggedWrite) -> impl Iterator<Item = &str> {
    [write.user.as_str(), write.writer()]
        .into_iter()
        .chain(write.impersonated.as_deref())
        .chain(write.caller.as_deref())
}

fn can_be_a_person(event: &HistoryEvent) -> bool {
    if let Some(sync) = event.sync {
        return sync.user.is_some();
    }
    if event.matched.requests.is_empty() {
        return !event.manager.as_deref().is_some_and(runs_unattended);
    }

    event.matched.requests.iter().any(|write| {
        let has_person =
            !is_machine(&write.user) || write.impersonated.as_deref().is_some_and(|user| !is_machine(user));
        has_person && !runs_unattended(write.writer())
    })
}
