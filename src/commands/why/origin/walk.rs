//! Follows fields from object to object until each trail ends. The trails that lead to the same object go there
//! together, so that it is analysed only once.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::env_from::Variable;
use super::source::SourceFinder;
use super::tracer::{Next, TracedField, Tracer};
use super::{Link, ObjectStep, Origin, OriginEnd, Step, autoscalers, controllers, manifest, reads, template};
use crate::apply::defaults::{alias_of, string_data};
use crate::audit::write::MutatingWebhook;
use crate::commands::drift::{self, BaselineKind, Comparison, DriftOptions};
use crate::model::lookup::PathIndex;
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path};
use crate::run::charts::read_chart;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;

/// A trail that has not ended yet, as it arrives at an object.
struct Trail {
    /// Its position among the fields that were asked about.
    index: usize,
    /// The field's path in this object.
    path: Path,
    /// How it came here. `None` in the object that was asked about.
    link: Option<Link>,
    steps: Vec<Step>,
}

/// Returns an origin for each of `paths`, in order. `webhooks` are those that an audit log shows changing the object.
pub fn trace(
    context: &ObjectContext,
    comparison: &Comparison,
    paths: &[&Path],
    webhooks: &[MutatingWebhook],
) -> Vec<Origin> {
    if paths.is_empty() {
        return Vec::new();
    }

    let start = |(index, &path): (usize, &&Path)| Trail { index, path: path.clone(), link: None, steps: Vec::new() };
    let trails = paths.iter().enumerate().map(start).collect();
    follow(context, comparison, trails, &[], webhooks).into_values().collect()
}

/// The origin of a variable that the context's object gets through `envFrom`.
pub fn trace_variable(context: &ObjectContext, variable: &Variable) -> Option<Origin> {
    let link = Some(Link::EnvFrom { may_be_overridden: variable.may_be_overridden });
    let trail = Trail { index: 0, path: variable.key.clone(), link, steps: Vec::new() };
    follow_into(context, &variable.holder, vec![trail], std::slice::from_ref(&context.object.id)).into_values().next()
}

/// Follows `trails` from the object of `context` to their ends. Each origin is under its trail's index.
fn follow(
    context: &ObjectContext,
    comparison: &Comparison,
    trails: Vec<Trail>,
    visited: &[Identity],
    webhooks: &[MutatingWebhook],
) -> BTreeMap<usize, Origin> {
    let object = comparison.tree.object;
    let visited = [visited, std::slice::from_ref(&object.id)].concat();

    // A file may be newer than what was applied, so it does not say where a live value is from.
    let applied = comparison.baseline.filter(|baseline| baseline.kind() != BaselineKind::File);
    let manifest = applied.and_then(|baseline| baseline.declared.as_deref());
    let manifest = manifest.map(|manifest| string_data::folded(&object.id, manifest));

    let chart = read_chart(context);
    let sources = SourceFinder::new(context, chart.as_ref(), manifest.as_deref());
    let controller = OnceCell::new();
    let tracer = Tracer {
        context,
        object,
        tree: comparison.tree,
        baseline: comparison.baseline,
        drift: &comparison.drift,
        manifest: manifest.as_deref(),
        deployer_metadata: context.deployer().map(|one| one.request(json!({"metadata": {}}))).unwrap_or_default(),
        webhooks,
        visited: &visited,
        controller: &controller,
        lookup: PathIndex::default(),
    };

    let mut origins = BTreeMap::new();
    let mut by_next_object: BTreeMap<Identity, (Arc<Object>, Vec<Trail>)> = BTreeMap::new();
    for trail in trails {
        let index = trail.index;
        let mut field = arrive(&tracer, trail);

        match next(&tracer, &sources, &mut field) {
            Next::End(end) => _ = origins.insert(index, finish(&tracer, &sources, field, end)),
            Next::Object { link, object, path } => {
                let (_, trails) = by_next_object.entry(object.id.clone()).or_insert((object, Vec::new()));
                trails.push(Trail { index, path, link: Some(link), steps: field.steps });
            }
        }
    }

    for (object, trails) in by_next_object.into_values() {
        origins.extend(follow_into(context, &object, trails, &visited));
    }
    origins
}

/// Follows `trails` on from another object, which that of `context` has led to.
fn follow_into(
    context: &ObjectContext,
    next: &Object,
    trails: Vec<Trail>,
    visited: &[Identity],
) -> BTreeMap<usize, Origin> {
    let next_context = ObjectContext::new(context.run, next.clone(), None);
    let go_on = |comparison: Comparison| follow(&next_context, &comparison, trails, visited, &[]);
    let origins = drift::compare(&next_context, &DriftOptions::default(), go_on);
    context.adopt_failed_reads(&next_context);
    origins
}

/// Looks the trail's field up in this object, which becomes a step of the trail.
fn arrive<'a>(tracer: &Tracer<'a>, Trail { path, link, steps, .. }: Trail) -> TracedField<'a> {
    let mut field = tracer.field(resolve_alias(tracer, path), link, steps);
    if let Some(link) = link {
        field.steps.push(Step::Object(ObjectStep {
            link,
            id: tracer.object.id.clone(),
            path: Some(field.path.clone()),
            rollout: controllers::rollout_of(tracer.object),
            owners: field.owners.clone(),
        }));
    }
    field
}

/// The server keeps the deprecated `serviceAccount` equal to `serviceAccountName`. So unless the old name is itself
/// declared or applied, its value comes from wherever that of the new name does.
fn resolve_alias(tracer: &Tracer, mut path: Path) -> Path {
    if let Some(name @ "serviceAccountName") = alias_of(tracer.tree.ty, &path)
        && tracer.manifest.and_then(|manifest| path.find(manifest)).is_none()
        && !tracer.tree.owners_at(&path).iter().any(|owner| owner.applies())
    {
        path.pop();
        path.push(Element::field(name));
    }
    path
}

/// Tries the rules in order. The first that explains the field decides where its trail goes.
fn next<'a>(tracer: &Tracer<'a>, sources: &SourceFinder, field: &mut TracedField<'a>) -> Next {
    if field.path.is_status() {
        return Next::End(OriginEnd::Status);
    }
    if let Some(next) = follow_value_from(tracer, field) {
        return next;
    }
    if tracer.is_hand_edit(field) {
        return Next::End(OriginEnd::HandEdit(manifest::undeclared_value(tracer, field)));
    }

    if let Some(end) = autoscalers::explain(tracer, field) {
        return Next::End(end);
    }

    // A field that nobody owns was in no controller's request.
    let is_deployed = sources.is_known() && tracer.is_owned_by_deployer(field);
    let may_be_from_controller = !field.is_unowned && field.value.is_some() && !is_deployed;
    if may_be_from_controller && let Some(next) = template::follow(tracer, field) {
        return next;
    }
    Next::End(manifest::explain(tracer, field))
}

/// Follows a variable's `configMapKeyRef` or `secretKeyRef`, in the object that was asked about only.
fn follow_value_from(tracer: &Tracer, field: &mut TracedField) -> Option<Next> {
    if field.link.is_some() {
        return None;
    }
    let (id, path) = referenced_key(&tracer.object.id, &field.path, field.value?)?;
    let link = Link::ValueFrom;

    let end = match reads::get(tracer.context, &id) {
        Ok(object) if path.find(&object.body).is_some() => return Some(Next::Object { link, object, path }),
        Ok(_) => OriginEnd::MissingKey(id.clone()),
        Err(error) => OriginEnd::Unread(id.clone(), error),
    };
    field.steps.push(Step::Object(ObjectStep { link, id, path: Some(path), rollout: None, owners: Vec::new() }));
    Some(Next::End(end))
}

/// The ConfigMap or Secret that the field at `path` of `workload` refers to, and the path of the key in it.
fn referenced_key(workload: &Identity, path: &Path, selector: &Value) -> Option<(Identity, Path)> {
    let [.., Element::Field(parent), Element::Field(last)] = &path[..] else { return None };
    let kind = match (parent.as_str(), last.as_str()) {
        ("valueFrom", "configMapKeyRef") => "ConfigMap",
        ("valueFrom", "secretKeyRef") => "Secret",
        _ => return None,
    };

    let (namespace, name) = (workload.namespace.clone(), selector["name"].as_str()?.into());
    let id = Identity { api_version: "v1".into(), kind: kind.into(), namespace, name };
    Some((id, Path::of(&["data", selector["key"].as_str()?])))
}

/// Ends a trail at this object, and adds what the object is made from.
fn finish(tracer: &Tracer, sources: &SourceFinder, field: TracedField, end: OriginEnd) -> Origin {
    let is_declared = matches!(end, OriginEnd::Declared);
    let mut source = if is_declared { sources.full(&field.path) } else { sources.nearest(&field.path) };

    source.manager = tracer.context.deployer().map(|deployer| deployer.manager().into());
    if !is_declared && !sources.is_known() {
        source.controller = tracer.object.controller_id();
    }
    source.autoscaler = autoscalers::of(tracer, &field).pop();
    Origin { steps: field.steps, last_object: tracer.object.id.clone(), end, source }
}
