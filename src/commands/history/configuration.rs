//! Finds the objects that configure a workload: the ConfigMaps and Secrets that it reads, its autoscaler and its
//! Services. The history of a workload that was named includes theirs.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::commands::drift::Baseline;
use crate::model::object::{Identity, Object};
use crate::model::references::{self, pod_template};
use crate::report::unread::SideRead;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::store::ReadError;
use crate::store::cluster::Query;

/// Admission mounts it into every Pod.
const ROOT_CERTIFICATE: &str = "kube-root-ca.crt";

/// How an object configures a workload.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    Configuration,
    Autoscaler,
    Service,
}

pub enum Related {
    Found(Relation, Object),
    /// A ConfigMap or Secret that does not exist.
    Absent {
        id: Identity,
        is_optional: bool,
    },
    /// A Service or an autoscaler that the workload's release lists, and that does not exist.
    Missing(Relation, Identity),
}

/// The cache's key for the Services of a namespace.
#[derive(PartialEq, Eq, Hash)]
struct ServicesKey(Option<String>);

/// The context's object is the workload. A `pod` of it may run an older template, and then reads what that names.
pub fn find(context: &ObjectContext, pod: Option<&Object>) -> Vec<Related> {
    let Some(template) = pod_template(pod.unwrap_or(&context.object)) else { return Vec::new() };

    let mut related = read_by(&template["spec"], context);
    related.extend(autoscaler(context).map(|autoscaler| Related::Found(Relation::Autoscaler, autoscaler)));
    let services = services(&template["metadata"]["labels"], context);
    related.extend(services.into_iter().map(|service| Related::Found(Relation::Service, service)));

    let missing = missing_from_release(&template["metadata"]["labels"], &related, context);
    related.extend(missing);
    related
}

/// Where the release keeps no manifest, only the workload's name shows that an object belongs to it.
fn missing_from_release(labels: &Value, found: &[Related], context: &ObjectContext) -> Vec<Related> {
    let Some(release) = context.deployer().and_then(|deployer| deployer.release()) else { return Vec::new() };
    let workload = &context.object.id;

    let relation_of = |id: &Identity| {
        let relation = match (id.group(), id.kind.as_str()) {
            ("", "Service") => Relation::Service,
            ("autoscaling", "HorizontalPodAutoscaler") => Relation::Autoscaler,
            _ => return None,
        };
        let is_related = match release.manifest_of(id) {
            Some(manifest) if relation == Relation::Service => selects(&manifest, labels),
            Some(manifest) => scales(&manifest, workload),
            None => id.name == workload.name,
        };
        is_related.then_some(relation)
    };

    // The history of the workload itself reports a release that cannot be read.
    let listed = context.run.objects_of(&**release).unwrap_or_default();
    let beside = listed.into_iter().filter(|id| id.namespace == workload.namespace);
    let related = beside.filter_map(|id| Some((relation_of(&id)?, id)));

    let is_found =
        |id: &Identity| found.iter().any(|one| matches!(one, Related::Found(_, live) if id.declares(&live.id)));
    let is_absent = |id: &Identity| {
        !is_found(id) && matches!(context.run.store.get_listed(&mut id.clone()), Err(ReadError::Absent))
    };
    related.filter(|(_, id)| is_absent(id)).map(|(relation, id)| Related::Missing(relation, id)).collect()
}

fn selects(service: &Value, labels: &Value) -> bool {
    let selector = service["spec"]["selector"].as_object().filter(|selector| !selector.is_empty());
    selector.is_some_and(|selector| selector.iter().all(|(key, value)| labels[key] == *value))
}

fn scales(autoscaler: &Value, workload: &Identity) -> bool {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    target["kind"] == *workload.kind && target["name"] == *workload.name
}

fn read_by(spec: &Value, context: &ObjectContext) -> Vec<Related> {
    let mut optional_by_name = BTreeMap::new();
    for reference in references::all(spec).into_iter().filter(|reference| reference.name != ROOT_CERTIFICATE) {
        *optional_by_name.entry((reference.kind, reference.name)).or_insert(true) &= reference.is_optional;
    }

    let read = |((kind, name), is_optional): ((&'static str, String), bool)| {
        let namespace = context.object.id.namespace.clone();
        let id = Identity { api_version: "v1".into(), kind: kind.into(), namespace, name };
        match context.track_read(|| SideRead::Related(kind), context.run.store.get_batched(&id)) {
            Ok(object) => Some(Related::Found(Relation::Configuration, object)),
            Err(ReadError::Absent) => Some(Related::Absent { id, is_optional }),
            Err(ReadError::Unavailable | ReadError::Forbidden(_) | ReadError::Failed(_)) => None,
        }
    };
    optional_by_name.into_iter().filter_map(read).collect()
}

/// Autoscalers are listed in `autoscaling/v1`, which has most of their fields only as annotations.
fn autoscaler(context: &ObjectContext) -> Option<Object> {
    let listed = context.horizontal_autoscaler()?;
    let store = &context.run.store;

    let read = store.version_of(listed.id.group(), &listed.id.kind);
    let read = read.and_then(|api_version| store.get_batched(&Identity { api_version, ..listed.id.clone() }));
    context.track_read(|| SideRead::Autoscalers, read).ok()
}

/// An edit to a selector is a common cause of an outage, so a Service also counts if it should select these Pods.
fn services(labels: &Value, context: &ObjectContext) -> Vec<Object> {
    let (store, namespace) = (&context.run.store, &context.object.id.namespace);
    let query = Query { namespace: namespace.clone(), ..Query::default() };
    let listed =
        store.cache().get(ServicesKey(namespace.clone()), || store.list("v1", "Service", &query).map(Arc::new));
    let Ok(all) = context.track_read(|| SideRead::Related("Service"), listed) else { return Vec::new() };

    let is_related = |service: &&Object| {
        let is_namesake = service.id.name == context.object.id.name;
        selects(&service.body, labels)
            || declared(service, context).map_or(is_namesake, |declared| selects(&declared, labels))
    };
    all.iter().filter(is_related).cloned().collect()
}

/// Only a Service that is related has its failed reads reported, when its history is read.
fn declared(service: &Object, workload: &ObjectContext) -> Option<Value> {
    let context = ObjectContext::new(workload.run, service.clone(), None);
    let (baseline, _) = Baseline::choose(&context.object, None, None, context.initial_detection());
    baseline?.declared.as_deref().cloned()
}
