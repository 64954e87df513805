//! What `history` covers when no target is given: every kind, less what the cluster's own controllers do all day.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Mutex;

use super::event::{Event, Evidence};
use super::workload_revisions::revision_kind;
use crate::deployers::helm::is_release_record;
use crate::deployers::managers::is_controller_manager;
use crate::deployers::{KnownManager, is_status_write};
use crate::model::entry::{Class, Owner};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::references::is_configuration;
use crate::output::notice::Notice;
use crate::run::Run;
use crate::run::kinds::SkippedKind;
use crate::store::LiveStore;
use crate::store::cache::lock;

const WORKLOADS: [&str; 3] = ["deployments.apps", "statefulsets.apps", "daemonsets.apps"];

/// The objects of interest, workloads first, with one list for each kind. Kinds that failed are added to `problems`.
pub fn list_every_kind(run: &Run, live: &LiveStore, problems: &mut Vec<Problem>) -> Result<Vec<Object>, Problem> {
    let by_kind = Mutex::new(BTreeMap::new());
    let listed = run.for_each_kind(live, &|resource, results| {
        let mut objects = Vec::new();
        live.cluster.list(resource, &live.query, &mut |item| {
            results.objects += 1;
            match item.parse() {
                Ok(object) => objects.extend(is_of_interest(&object, run).then_some(object)),
                Err(problem) => results.problems.push(problem),
            }
            ControlFlow::Continue(())
        })?;
        lock(&by_kind).insert(resource.name(), objects);
        Ok(())
    });

    let by_kind = std::mem::take(&mut *lock(&by_kind));
    match listed {
        Ok(skipped) => skipped.iter().for_each(|kind| report_skipped(kind, !by_kind.is_empty(), run, problems)),
        // The audit log may know a namespace that is gone.
        Err(problem) if !by_kind.is_empty() && run.server_down().is_none() => problems.push(problem),
        Err(problem) => return Err(problem),
    }

    let mut objects: Vec<_> = by_kind.into_values().flatten().collect();
    objects.sort_by_key(|object| revision_kind(&object.id).is_none());
    Ok(objects)
}

/// Few people may list every kind, and most clusters have an API that is down at times, so those are warnings. A
/// timeline without the workloads would mislead.
fn report_skipped(kind: &SkippedKind, has_seen_others: bool, run: &Run, problems: &mut Vec<Problem>) {
    let problem = Problem::new(format!("could not see {}", kind.description()));
    match kind {
        SkippedKind::Forbidden { resources, .. } if resources.iter().any(|one| WORKLOADS.contains(&one.as_str())) => {
            problems.push(problem);
        }
        SkippedKind::Forbidden { .. } | SkippedKind::ApiDown(_) if has_seen_others => {
            run.reporter.notice(Notice::Warning(problem.message));
        }
        SkippedKind::Accepted { .. } | SkippedKind::ServedVersions => {}
        SkippedKind::Forbidden { .. } | SkippedKind::ApiDown(_) | SkippedKind::Failed { .. } => problems.push(problem),
    }
}

/// What a controller makes from another object, such as a Pod, is of interest only if somebody else has written to it.
pub fn is_of_interest(object: &Object, run: &Run) -> bool {
    if is_release_record(object) || object.id.kind == "Event" {
        return false;
    }
    let is_derived = object.controller_id().is_some() || object.id.kind == "Lease";
    if !is_derived || revision_kind(&object.id).is_some() || is_configuration(&object.id) {
        return true;
    }

    let is_by_somebody = |owner: &Owner| matches!(owner.class(), Class::Manual | Class::Deployer);
    !run.classified(object.clone()).entries_where(is_by_somebody).is_empty()
}

/// Whether it is only a controller's last write. One that renews a Secret or a ConfigMap can be the cause of an outage.
pub fn is_routine(event: &Event, object: &Object) -> bool {
    let is_plain_write = event.sync().is_none() && event.object_change.is_none() && event.changes().is_empty();
    if is_plain_write && event.manager.as_deref().is_some_and(|manager| is_status_write(&object.id, manager)) {
        return true;
    }

    let [Evidence::Entry(entry)] = event.evidence[..] else { return false };
    let is_controllers = entry.owner.class() == Class::Controller;

    if is_configuration(&object.id) {
        return is_controller_manager(&entry.owner.manager);
    }
    is_controllers || (entry.owner.class() == Class::Unknown && object.controller_id().is_some())
}
