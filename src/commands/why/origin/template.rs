//! Compares a field with the template that a controller made its object from. If the template has the value, the
//! trail goes on to the object with the template.

use super::controllers::{self, CreatedBy, Parent};
use super::server_set::{self, ServerCause};
use super::tracer::{Next, TracedField, Tracer};
use super::{Link, ObjectStep, OriginEnd, Step};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;

/// `None` if the field did not come from a controller.
pub(super) fn follow<'a>(tracer: &Tracer<'a>, field: &mut TracedField<'a>) -> Option<Next> {
    let is_visited = |id: &Identity| tracer.visited.iter().any(|visited| id.declares(visited));

    let (id, end) = match tracer.controller() {
        CreatedBy::None => return None,
        CreatedBy::BuiltIn(parent) if is_visited(&parent.object.id) => {
            return Some(Next::End(OriginEnd::Cycle(parent.object.id.clone())));
        }
        CreatedBy::BuiltIn(parent) => return compare_with_template(tracer, field, parent),
        CreatedBy::Other(id) if is_visited(id) => return Some(Next::End(OriginEnd::Cycle(id.clone()))),
        _ if !may_be_from_creator(tracer.object, field) => return None,
        CreatedBy::Other(id) => (id, OriginEnd::OtherController(id.clone())),
        CreatedBy::Unread(id, error) => (id, OriginEnd::Unread(id.clone(), error.clone())),
        CreatedBy::Replaced(id) => (id, OriginEnd::OwnerReplaced(id.clone())),
    };

    let step = ObjectStep { link: Link::Controller, id: id.clone(), path: None, rollout: None, owners: Vec::new() };
    field.steps.push(Step::Object(step));
    Some(Next::End(end))
}

fn compare_with_template<'a>(tracer: &Tracer<'a>, field: &mut TracedField<'a>, parent: &'a Parent) -> Option<Next> {
    let object = tracer.object;
    let generated = OriginEnd::Generated(parent.workload());
    let Some(template_field) = parent.template_field(&object.id, &field.path) else {
        return may_be_from_creator(object, field).then_some(Next::End(generated));
    };

    let template_value = tracer.lookup.find(&parent.object.body, &template_field.path);
    if template_value.is_some_and(|written| tracer.is_made_from(written, field)) {
        return Some(Next::Object { link: Link::Controller, object: parent.object.clone(), path: template_field.path });
    }
    if !may_be_from_creator(object, field) {
        return None;
    }

    if template_value.is_none()
        && let Some(cause) = tracer.server_cause(field)
    {
        // A controller that owns the field may have chosen the value itself, so only the sure causes count then.
        let is_from_limit_range = tracer.live_field(field).is_some_and(|live| server_set::is_from_limit_range(&live));
        if matches!(cause, ServerCause::Default) || field.owners.is_empty() || is_from_limit_range {
            // A template that has changed since may have had the value, which makes the cause a guess.
            return Some(Next::End(field.end_at_server(cause, template_field.can_be_outdated)));
        }
    }

    let is_changed_by_admission =
        object.id.is_core("Pod") && template_value.is_some() && !is_set_by_daemon_set(&field.path, parent);
    let end = if template_field.can_be_outdated && !controllers::is_generated_key(&field.path) {
        OriginEnd::Outdated(parent.object.id.clone())
    } else if field.owners.is_empty() {
        OriginEnd::Untracked
    } else if is_changed_by_admission {
        tracer.end_at_admission(field)
    } else {
        generated
    };
    Some(Next::End(end))
}

/// False only if the field belongs to another manager than the one that created the object. The creator is the
/// manager that owns the ownerReferences, or a claim's access modes.
fn may_be_from_creator(object: &Object, field: &TracedField) -> bool {
    let set_at_creation = [Path::of(&["metadata", "ownerReferences"]), Path::of(&["spec", "accessModes"])];
    let entries = object.entries.iter();
    let mut creators =
        entries.filter(|entry| set_at_creation.iter().any(|path| !entry.fields.at(path).is_empty())).peekable();

    field.owners.is_empty() || creators.peek().is_none() || creators.any(|entry| field.owners.contains(&entry.owner))
}

/// A DaemonSet's controller adds tolerations to each Pod, and ties it to its node.
fn is_set_by_daemon_set(path: &Path, parent: &Parent) -> bool {
    parent.workload().kind == "DaemonSet" && matches!(path.name_at(1), Some("tolerations" | "affinity"))
}
