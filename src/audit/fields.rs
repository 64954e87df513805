//! Finds the logged requests that can have given a field its value, from the entries that own it.
//!
//! An entry's time is that of its manager's last write to any field. So every earlier request under the same name fits
//! too, and the true one is known to be among them only if something rules out a request that the log lacks.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::object_log::ObjectLog;
use super::request_body::{BodyValue, value_in_bodies};
use super::write::LoggedWrite;
use crate::deployers::kubectl::PATCH_MANAGER;
use crate::deployers::managers::is_controller_manager;
use crate::deployers::{AgentFit, agent_fit};
use crate::model::entry::{Entry, Owner, Owners};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::workload::REPLICAS;

/// The logged requests that can have set one field.
#[derive(Default)]
pub struct FieldMatch<'a> {
    /// Oldest first.
    pub requests: Vec<FieldRequest<'a>>,
    /// `None` if the request that set the field must be one of these.
    pub shortfall: Option<LogShortfall>,
}

/// A request that can have set a field.
#[derive(Clone, Copy)]
pub struct FieldRequest<'a> {
    pub write: &'a LoggedWrite,
    /// It is the write that the entry's time records.
    pub is_last_write: bool,
    /// Its logged body sets the field to its present value.
    pub sets_value: bool,
}

impl<'a> FieldRequest<'a> {
    /// A request that has not been compared with the entry or the value.
    pub fn new(write: &'a LoggedWrite) -> Self {
        Self { write, is_last_write: false, sets_value: false }
    }
}

/// Why the request that set a field may not be in the log.
#[derive(Clone, Copy, PartialEq)]
pub enum LogShortfall {
    /// The log ends before a write that can have set it.
    EndsTooEarly,
    /// The owner's last write is not in the log, which reaches that time.
    LacksLastWrite,
    /// The log begins after the object was created, has gaps or damage, or lacks other writes.
    Partial,
}

/// The field that is asked about, with its present value and its type.
struct FieldQuery<'q> {
    path: &'q Path,
    value: Option<&'q Value>,
    ty: Type<'q>,
}

impl<'a> ObjectLog<'a> {
    /// `ty` is the field's own type.
    pub fn match_field(&self, path: &Path, owners: &Owners, value: Option<&Value>, ty: Type) -> FieldMatch<'a> {
        let field = FieldQuery { path, value, ty };
        // Unowned replicas can only have been written by scaling.
        if owners.is_empty() && path.is(&REPLICAS) {
            return self.match_undated(self.to_subresource(Some("scale")), &field, true);
        }

        let mut all = FieldMatch::default();
        for entry in self.object.entries.iter().filter(|entry| owners.contains(&entry.owner)) {
            let writes = self.under_name(&entry.owner);
            let own = match entry.owner.time {
                Some(time) => self.match_dated(writes, &field, entry, time.as_second()),
                None => self.match_undated(writes, &field, entry.owner.writes("scale")),
            };
            all.requests.extend(own.requests);
            all.shortfall = all.shortfall.or(own.shortfall);
        }

        all.requests.sort_by_key(|request| request.write.received);
        all.requests.dedup_by(|a, b| std::ptr::eq(a.write, b.write));
        all
    }

    /// `time` is the second in the entry, and `writes` are those under its manager's name.
    fn match_dated(
        &self,
        writes: Vec<&'a LoggedWrite>,
        field: &FieldQuery,
        entry: &Entry,
        time: i64,
    ) -> FieldMatch<'a> {
        let until_then = writes.into_iter().filter(|write| *write.seconds().start() <= time);
        let requests: Vec<_> = until_then
            .map(|write| FieldRequest { write, is_last_write: write.seconds().contains(&time), sets_value: false })
            .collect();

        let Some(last_write) = requests.iter().find(|request| request.is_last_write).map(|request| request.write)
        else {
            let ends_early = !self.coverage.reaches(time + 1);
            let shortfall = if ends_early { LogShortfall::EndsTooEarly } else { LogShortfall::LacksLastWrite };
            return only_visible_setters(requests, field, shortfall);
        };

        let BodyMatch { mut requests, had_other_value } = narrow_by_bodies(requests, field);
        let was_last_write = self.last_write_was_to_its_only_field(entry, last_write);
        if was_last_write {
            requests.retain(|request| request.is_last_write);
        }

        let is_proven = |request: &FieldRequest| {
            rules_out_earlier_requests(request) && (had_other_value || !may_repeat_values(request.write))
        };
        let is_complete = was_last_write || self.is_whole_until(time) || requests.iter().any(is_proven);
        FieldMatch { requests, shortfall: (!is_complete).then_some(LogShortfall::Partial) }
    }

    /// For an entry with no time, which scaling leaves, as does an apply that changes nothing. The object's controller
    /// reacts to such a write, so the write is no later than the newest time in any other entry.
    fn match_undated(&self, writes: Vec<&'a LoggedWrite>, field: &FieldQuery, is_scaling: bool) -> FieldMatch<'a> {
        let mut requests: Vec<_> = writes.into_iter().map(FieldRequest::new).collect();

        let newest = self.newest_time();
        if !self.coverage.reaches(newest) {
            return only_visible_setters(requests, field, LogShortfall::EndsTooEarly);
        }
        if is_scaling && field.value.is_some_and(|count| count == 0) {
            drop_autoscaling(&mut requests);
        }

        let BodyMatch { requests, had_other_value } = narrow_by_bodies(requests, field);

        // Scaling to the present count changes nothing, so the real change may lie before the log.
        let reaches_back = had_other_value || self.is_whole_until(newest);
        let since_last = requests.last().map(|last| last.write.received.as_second()..=newest);
        let is_logged_since = since_last.is_some_and(|seconds| self.covers(&seconds));

        let is_complete =
            is_scaling && reaches_back && is_logged_since && !self.lacks_writes && !self.coverage.is_damaged;
        FieldMatch { requests, shortfall: (!is_complete).then_some(LogShortfall::Partial) }
    }

    fn newest_time(&self) -> i64 {
        let times = self.object.entries.iter().filter_map(|entry| entry.owner.time);
        times.max().map_or(i64::MIN, Timestamp::as_second)
    }

    /// True if an updater holds one field, and nobody can have taken or removed another of its fields since. It is
    /// never true of an applier, whose last write may only have dropped another field.
    fn last_write_was_to_its_only_field(&self, entry: &Entry, last_write: &LoggedWrite) -> bool {
        let is_status = |subresource: &Option<String>| subresource.as_deref() == Some("status");
        let mut later_writes = self.writes.iter().filter(|write| write.received > last_write.received);
        let mut later_entries = self.object.entries.iter().filter(|other| other.owner.time > entry.owner.time);

        !entry.owner.applies()
            && entry.fields.leaf_count() == 1
            && later_writes.all(|write| is_status(&write.subresource))
            && later_entries.all(|other| is_status(&other.owner.subresource))
    }

    fn to_subresource(&self, subresource: Option<&str>) -> Vec<&'a LoggedWrite> {
        self.writes.iter().copied().filter(|write| write.subresource.as_deref() == subresource).collect()
    }

    fn under_name(&self, owner: &Owner) -> Vec<&'a LoggedWrite> {
        let mut writes = self.to_subresource(owner.subresource.as_deref());
        let programs = programs_under_chosen_name(&writes, owner);

        writes.retain(|write| match name_fit(write, owner) {
            AgentFit::OwnName => true,
            AgentFit::ChosenName => programs.contains(write.program()),
            AgentFit::Never => false,
        });
        writes
    }
}

/// If the log lacks a later write, an earlier request counts only if its body shows the present value.
fn only_visible_setters<'a>(
    requests: Vec<FieldRequest<'a>>,
    field: &FieldQuery,
    shortfall: LogShortfall,
) -> FieldMatch<'a> {
    let mut requests = narrow_by_bodies(requests, field).requests;
    requests.retain(|request| request.sets_value);
    FieldMatch { requests, shortfall: Some(shortfall) }
}

/// An HPA normally leaves a count above 0, so whoever scaled to 0 came after its last write. If nobody wrote after it,
/// it must be an HPA that can scale to 0.
fn drop_autoscaling(requests: &mut Vec<FieldRequest>) {
    let last = requests.iter().rposition(|request| is_controller_manager(request.write.writer()));
    if let Some(last) = last.filter(|last| last + 1 < requests.len()) {
        requests.drain(..=last);
    }
}

/// Whether no earlier request can have set the field. That holds for a patch that states the value, and for a create
/// that states it or is the owner's last write. An apply or an update also repeats values that it does not change.
fn rules_out_earlier_requests(request: &FieldRequest) -> bool {
    let write = request.write;
    let is_whole_object = write.request.value().is_some_and(|body| body.get("kind").is_some());
    let is_creation = write.creates() && (request.is_last_write || request.sets_value);

    is_creation || (request.sets_value && !is_whole_object)
}

/// Whether it is a patch of several values that somebody typed. Other commands send only what differs.
pub fn may_repeat_values(write: &LoggedWrite) -> bool {
    let count = |body: &Value| body.as_array().map_or_else(|| leaf_count(body), Vec::len);
    write.writer() == PATCH_MANAGER && write.request.value().is_some_and(|body| count(body) > 1)
}

fn leaf_count(value: &Value) -> usize {
    value.as_object().map_or(1, |fields| fields.values().map(leaf_count).sum())
}

/// What the bodies of some requests show of one field.
struct BodyMatch<'a> {
    requests: Vec<FieldRequest<'a>>,
    /// Some request set another value, so the present one came later.
    had_other_value: bool,
}

/// Drops the requests whose bodies show that they did not set the present value.
fn narrow_by_bodies<'a>(requests: Vec<FieldRequest<'a>>, field: &FieldQuery) -> BodyMatch<'a> {
    let Some(value) = field.value else { return BodyMatch { requests, had_other_value: false } };

    let mut fitting = Vec::new();
    let mut had_other_value = false;
    for request in requests {
        match value_in_bodies(request.write, field.path, value, field.ty) {
            BodyValue::Same => fitting.push(FieldRequest { sets_value: true, ..request }),
            // Whatever came before was overwritten by this.
            BodyValue::Other => {
                fitting.clear();
                had_other_value = true;
            }
            BodyValue::Absent if !request.write.creates() => {}
            BodyValue::Absent | BodyValue::Unknown => fitting.push(request),
        }
    }

    // A create that omits the field can only have brought about its default.
    if fitting.iter().any(|request| request.sets_value) {
        fitting.retain(|request| request.sets_value || cannot_be_ruled_out(request.write));
    }
    BodyMatch { requests: fitting, had_other_value }
}

/// Whether a request still counts when another is seen to set the value. One with no body does. So does one with no
/// manager, since the other request may then have been another manager's.
fn cannot_be_ruled_out(write: &LoggedWrite) -> bool {
    !write.request.is_logged() || (write.manager.is_none() && !write.creates())
}

fn name_fit(write: &LoggedWrite, owner: &Owner) -> AgentFit {
    match &write.manager {
        Some(manager) if *manager == owner.manager => AgentFit::OwnName,
        Some(_) => AgentFit::Never,
        None => agent_fit(write.program(), owner),
    }
}

/// The programs that may have chosen this manager's name, for a log that names no managers. Almost any program could,
/// so one counts only if it wrote at the entry's time, and no program of that very name did.
fn programs_under_chosen_name<'w>(writes: &[&'w LoggedWrite], owner: &Owner) -> HashSet<&'w str> {
    let Some(time) = owner.time else { return HashSet::new() };
    let at_that_time = writes.iter().filter(|write| write.seconds().contains(&time.as_second()));

    if at_that_time.clone().any(|write| name_fit(write, owner) == AgentFit::OwnName) {
        return HashSet::new();
    }
    at_that_time.map(|write| write.program()).collect()
}
