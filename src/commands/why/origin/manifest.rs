//! Compares a field with the manifest that its object's deployer applied. This is the last rule, so it always ends
//! the trail: at the manifest, at the server, or at whoever else wrote the value.

use serde_json::Value;

use super::controllers::CreatedBy;
use super::server_set::ServerCause;
use super::tracer::{TracedField, Tracer};
use super::{Declaration, Link, OriginEnd, UndeclaredValue};
use crate::apply::defaults::{means_unset_at, string_data};
use crate::commands::drift::{Cause, DriftChange};
use crate::deployers::KnownManager;
use crate::deployers::source::is_origin_annotation;
use crate::model::entry::Class;
use crate::model::object::LAST_APPLIED_PATH;
use crate::model::path::Path;
use crate::run::autoscaler::is_scale_field;

pub(super) fn explain(tracer: &Tracer, field: &mut TracedField) -> OriginEnd {
    let is_owned_by_deployer = tracer.is_owned_by_deployer(field);
    if is_owned_by_deployer && is_deployer_metadata(tracer, &field.path) {
        return OriginEnd::DeployerMetadata;
    }

    let declared = declared_value(tracer, &field.path);
    if declared.is_some_and(|declared| tracer.is_made_from(declared, field)) {
        return OriginEnd::Declared;
    }
    if field.value.is_none() && is_owned_by_deployer {
        return OriginEnd::Declared;
    }
    if field.value.is_none() {
        return OriginEnd::Unexplained(undeclared_value(tracer, field));
    }

    // An Update entry also owns the defaults of its write, while an Apply entry owns only what was sent.
    let is_in_manifest = declared.is_some_and(|declared| !means_unset_at(tracer.tree.ty, &field.path, declared));
    let is_applied = field.owners.iter().any(|owner| owner.applies());
    if !is_in_manifest
        && !is_applied
        && let Some(cause) = tracer.server_cause(field)
        && (field.owners.is_empty() || matches!(cause, ServerCause::Default))
    {
        let was_not_sent = field.is_unowned || (is_owned_by_deployer && tracer.manifest.is_some());
        // Scaling from 0 leaves no owner either.
        let is_guess = !was_not_sent || is_scale_field(&field.path, &field.owners);
        return field.end_at_server(cause, is_guess);
    }

    if !is_owned_by_deployer {
        explain_other_writer(tracer, field)
    } else if tracer.manifest.is_none() || field.is_container {
        OriginEnd::Declared
    } else if is_changed_by_admission(tracer, &field.path) {
        tracer.end_at_admission(field)
    } else {
        OriginEnd::Unexplained(undeclared_value(tracer, field))
    }
}

fn declared_value<'a>(tracer: &Tracer<'a>, path: &Path) -> Option<&'a Value> {
    let stored_as = string_data::stored_as(&tracer.object.id, path);
    tracer.lookup.find(tracer.manifest?, stored_as.as_ref().unwrap_or(path))
}

fn is_deployer_metadata(tracer: &Tracer, path: &Path) -> bool {
    let is_added_key = path.len() > 2 && path.find(&tracer.deployer_metadata).is_some();
    is_added_key || path.is(&LAST_APPLIED_PATH) || is_origin_annotation(path)
}

fn is_changed_by_admission(tracer: &Tracer, path: &Path) -> bool {
    tracer.drift.change_containing(path).is_some_and(|change| change.cause == Some(Cause::ProbablyAdmission))
}

/// For a field that the deployer does not own.
fn explain_other_writer(tracer: &Tracer, field: &mut TracedField) -> OriginEnd {
    // An unowned field may have been released by an apply, but nobody applies a Pod that a controller made.
    let is_controlled_pod = tracer.object.id.is_core("Pod") && tracer.object.controller_id().is_some();

    if field.is_unowned && (is_controlled_pod || !tracer.webhooks.is_empty()) {
        tracer.end_at_admission(field)
    } else if field.is_unowned {
        OriginEnd::Unexplained(undeclared_value(tracer, field))
    } else if field.owners.iter().all(|owner| owner.class() == Class::Placeholder) {
        OriginEnd::Untracked
    } else if field.owners.iter().all(|owner| owner.creates()) {
        OriginEnd::CreatedByHand(field.owners.clone())
    } else {
        OriginEnd::OtherWriter(undeclared_value(tracer, field))
    }
}

/// Gathers what the manifest or template says about a field whose value did not come from there.
pub(super) fn undeclared_value(tracer: &Tracer, field: &TracedField) -> Box<UndeclaredValue> {
    let (declaration, declared) = declaration(tracer, field);
    // The redactor knows only the object that was asked about, so it cannot hide a value of one that it refers to.
    let can_be_shown = field.link.is_none_or(|link| link == Link::Controller) && !field.is_container;

    Box::new(UndeclaredValue {
        owners: field.owners.clone(),
        declaration,
        declared: declared.filter(|_| can_be_shown).map(|value| (field.path.clone(), value.clone())),
        change: tracer.drift.change_containing(&field.path).map(DriftChange::without_values),
    })
}

/// The object's baseline or else its template, and the field's value in that.
fn declaration<'a>(tracer: &Tracer<'a>, field: &TracedField) -> (Declaration, Option<&'a Value>) {
    if let Some(baseline) = tracer.baseline {
        let value = match (tracer.manifest, baseline.declared.as_deref()) {
            (Some(_), _) => declared_value(tracer, &field.path),
            (None, Some(file)) => tracer.lookup.find(file, &field.path),
            (None, None) => None,
        };
        let has_field = baseline.declared.is_some().then_some(value.is_some());
        return (Declaration::Manifest { source: baseline.source.clone(), has_field }, value);
    }

    if !field.owners.is_empty()
        && let CreatedBy::BuiltIn(parent) = tracer.controller()
        && let Some(template_field) = parent.template_field(&tracer.object.id, &field.path)
    {
        let value = tracer.lookup.find(&parent.object.body, &template_field.path);
        return (Declaration::Template { parent: parent.object.id.clone(), has_field: value.is_some() }, value);
    }
    (Declaration::None, None)
}
