//! Finds the running Pods that started before a change to a ConfigMap or Secret, and read it only at their start.
//!
//! A container gets its variables and its `subPath` files when it starts. A whole volume follows its source by itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::event::Event;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object};
use crate::model::problem::{abridged, counted};
use crate::model::references::{self, ReadBy, Reference};
use crate::model::value::items;
use crate::output::printer::Style;
use crate::report::unread::SideRead;
use crate::run::context::ObjectContext;
use crate::store::ReadResult;
use crate::store::cluster::Query;

const MOST_NAMED: usize = 2;

/// Which Pods are asked about.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct PodScope {
    /// A label selector. Empty for all.
    pub labels: String,
    pub name: Option<String>,
}

/// The running Pods for which an event is the last change to something that they read only at their start.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodsReport {
    pub started_before: BTreeSet<String>,
    started_after: usize,
    read_by: BTreeSet<ReadBy>,
}

/// A container of a running Pod, and one thing that it read when it started.
struct Reader {
    pod: String,
    started: Timestamp,
    reference: Reference,
}

/// By the namespace, the kind and the name of what they read.
type Readers = HashMap<(Option<String>, String, String), Vec<Reader>>;

/// One for each of the `printed` events, which are among `events`: those of the context's object, newest first.
pub fn of_events(
    context: &ObjectContext,
    events: &[Event],
    printed: &[&Event],
    scope: &PodScope,
) -> Vec<Option<PodsReport>> {
    let is_worth_a_list = references::is_configuration(&context.object.id)
        && context.object.created().is_some()
        && printed.iter().any(|event| can_change(event, None));
    let readers =
        is_worth_a_list.then(|| context.track_read(|| SideRead::Related("Pod"), list_readers(context, scope)));

    let mut by_event: HashMap<_, _> = match readers {
        Some(Ok(readers)) => {
            events.iter().map(std::ptr::from_ref).zip(reports(&context.object.id, events, &readers)).collect()
        }
        _ => HashMap::new(),
    };
    printed.iter().map(|event| by_event.remove(&std::ptr::from_ref(*event)).flatten()).collect()
}

fn reports(id: &Identity, events: &[Event], all: &Readers) -> Vec<Option<PodsReport>> {
    let mut reports = vec![None::<PodsReport>; events.len()];
    let readers = all.get(&(id.namespace.clone(), id.kind.clone(), id.name.clone())).into_iter().flatten();

    let mut started_after = vec![BTreeSet::new(); events.len()];
    for Reader { pod, started, reference } in readers {
        let Some(position) = events.iter().position(|event| can_change(event, reference.key.as_deref())) else {
            continue;
        };
        let (event, started) = (&events[position], Some(started.as_second()));

        let is_before = started < event.time.earliest().map(Timestamp::as_second);
        let is_after = event.time.latest().is_some_and(|latest| started > Some(latest.as_second()));
        if is_before || (is_after && event.object_change.is_none()) {
            let report = reports[position].get_or_insert_default();
            report.read_by.insert(reference.read_by);
            if is_before { &mut report.started_before } else { &mut started_after[position] }.insert(pod.clone());
        }
    }

    for (report, after) in reports.iter_mut().zip(started_after) {
        if let Some(report) = report {
            report.started_after = after.difference(&report.started_before).count();
        }
    }
    reports
}

/// Whether the event changed this key, or any with `None`, or made a write whose changes are not known.
fn can_change(event: &Event, key: Option<&str>) -> bool {
    let changes_it = |change: &Change| {
        matches!(change.path.name_at(0), Some("data" | "binaryData"))
            && key.zip(change.path.name_at(1)).is_none_or(|(key, changed)| key == changed)
    };
    let is_write = event.request().is_some() || event.entry().is_some();

    event.object_change == Some(ChangeKind::Created)
        || (event.changes.is_none() && is_write)
        || event.changes().iter().any(changes_it)
}

fn list_readers(context: &ObjectContext, scope: &PodScope) -> ReadResult<Arc<Readers>> {
    let store = &context.run.store;
    let by_name = scope.name.as_ref().map(|name| format!(",metadata.name={name}")).unwrap_or_default();

    context.list_in_widest_scope(|namespace| {
        let fields = format!("status.phase=Running{by_name}");
        let query = Query { namespace: namespace.clone(), labels: scope.labels.clone(), fields, ..Query::default() };
        store.cache().get((scope.clone(), namespace), || {
            let mut readers = Readers::new();
            store.list_each("v1", "Pod", &query, &mut |pod| add_readers(&pod, &mut readers))?;
            Ok(Arc::new(readers))
        })
    })
}

fn add_readers(pod: &Object, readers: &mut Readers) {
    let (spec, status) = (&pod.body["spec"], &pod.body["status"]);
    let statuses = items(&status["containerStatuses"]).chain(items(&status["initContainerStatuses"]));

    for status in statuses {
        let Some(container) = references::containers(spec).find(|one| one["name"] == status["name"]) else { continue };
        let Some(started) = start_of(&status["state"]) else { continue };

        for reference in references::read_at_start(container, spec) {
            let key = (pod.id.namespace.clone(), reference.kind.into(), reference.name.clone());
            readers.entry(key).or_default().push(Reader { pod: pod.id.name.clone(), started, reference });
        }
    }
}

/// What a finished init container made of its configuration lasts. A container that failed will read it anew.
fn start_of(state: &Value) -> Option<Timestamp> {
    let has_finished = state["terminated"]["exitCode"] == 0;
    state[if has_finished { "terminated" } else { "running" }]["startedAt"].as_str()?.parse().ok()
}

impl PodsReport {
    pub fn style(&self) -> Style {
        if self.started_before.is_empty() { Style::Detail } else { Style::Warning }
    }

    pub fn sentence(&self) -> String {
        let ways: Vec<_> = self.read_by.iter().map(<&str>::from).collect();
        let (ways, stale) = (ways.join(", "), self.started_before.len());
        if stale == 0 {
            return format!("Read by {} that started since ({ways}).", counted(self.started_after, "running Pod"));
        }

        let pods = match self.started_after {
            0 => counted(stale, "running Pod"),
            after => format!("{stale} of {} running Pods", stale + after),
        };
        let names: Vec<_> = self.started_before.iter().cloned().collect();
        format!("{pods} started before this, and read it only at start ({ways}): {}.", abridged(&names, MOST_NAMED))
    }
}
