//! Compares one object with its baseline, and makes only the requests that the answer depends on.
//!
//! This is the entry point for `drift`, `show` and `why`.

use super::analysis::{Drift, DriftOptions};
use super::baseline::Baseline;
use super::scaling::{self, Scaler};
use super::superseded;
use crate::config::RequiredData;
use crate::model::object::Object;
use crate::model::ownership::{Ownership, TypedObject};
use crate::report::note::Note;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;

/// An object, who owns its fields, and how it differs from its baseline.
pub struct Comparison<'a> {
    pub typed: &'a TypedObject,
    pub tree: &'a Ownership<'a>,
    pub baseline: Option<&'a Baseline>,
    pub drift: Drift,
}

/// Compares the context's object with its baseline. The result borrows from locals, so it is passed to `finish`.
///
/// The first pass uses the built-in schemas and what the object itself says about its deployer. It is repeated with the
/// server's schemas if the ownership or the drift depends on them, and with the deployer's settings if there is drift.
pub fn compare<R>(context: &ObjectContext, options: &DriftOptions, finish: impl FnOnce(Comparison) -> R) -> R {
    let choose_baseline = |detection| Baseline::choose(&context.object, context.manifest, options.baseline, detection);
    let settles_deployer = options.settles_deployer && context.initial_detection().is_provisional();
    let detection = if settles_deployer { context.detection() } else { context.detection_so_far() };
    let (mut baseline, mut baseline_notes) = choose_baseline(detection);

    let mut converted = baseline.as_ref().and_then(|baseline| read_in_baseline_version(context, baseline));
    let already_read: Vec<_> = converted.iter().map(|converted| &converted.object).collect();
    let mut typed = context.with_versions(&context.object, &already_read);

    let mut can_load_schemas = context.run.store.live().is_some();
    let mut can_load_deployer_settings = !settles_deployer;
    loop {
        let tree = Ownership::of(&typed);
        let converted_tree = converted.as_ref().map(Ownership::of);
        let compared = converted_tree.as_ref().unwrap_or(&tree);

        let mut drift = match &baseline {
            Some(baseline) => Drift::of(compared, baseline, options),
            None => Drift::without_baseline(is_in_release(context), options),
        };
        drop_autoscaled_replicas(context, &mut drift);

        if can_load_schemas && (tree.wants_schema || drift.wants_schema) {
            drop((tree, converted_tree));
            converted.iter_mut().chain([&mut typed]).for_each(|object| context.load_schemas(object));
            can_load_schemas = false;
            continue;
        }
        if can_load_deployer_settings && !drift.changes.is_empty() && !std::ptr::eq(detection, context.detection()) {
            (baseline, baseline_notes) = choose_baseline(context.detection());
            can_load_deployer_settings = false;
            continue;
        }
        if settles_deployer && drift.changes.is_empty() {
            context.ignore_forbidden_reads_of(RequiredData::DeployerSettings);
        }

        if let Some(baseline) = &baseline {
            drift.predict_next_apply(compared, baseline);
            superseded::mark(context, &mut drift);
        }
        mark_accepted(context, &mut drift, compared.object);
        drift.notes.splice(..0, baseline_notes);
        add_time_of_scaling_to_zero(context, &mut drift);
        record_failed_reads(context, &mut drift);
        return finish(Comparison { typed: &typed, tree: &tree, baseline: baseline.as_ref(), drift });
    }
}

/// A baseline is compared with the object in the baseline's own API version. `None` if the object is in that version
/// already, or cannot be read in it.
fn read_in_baseline_version(context: &ObjectContext, baseline: &Baseline) -> Option<TypedObject> {
    let version = baseline.api_version().filter(|version| *version != context.object.id.api_version)?;
    Some(context.with_versions(&context.in_version(version)?, &[&context.object]))
}

fn is_in_release(context: &ObjectContext) -> bool {
    context.initial_detection().claimants.iter().any(|claimant| claimant.helm_name().is_some())
}

/// Undeclared replicas are no drift where an autoscaler may have set them.
fn drop_autoscaled_replicas(context: &ObjectContext, drift: &mut Drift) {
    let mut changes = drift.changes.iter();
    let has_no_author = |change| scaling::is_unowned(change) || scaling::is_parked(change, &context.object);
    let Some(index) = changes.position(|change| has_no_author(change) && change.declared().is_none()) else {
        return;
    };

    let scaler = Scaler::of(context, scaling::is_to_zero(&drift.changes[index]));
    if scaler == Scaler::Unknown {
        drift.notes.push(Note::ScalerUnknown);
        drift.add_unmet_need(RequiredData::Autoscalers);
    }
    if scaler != Scaler::Person {
        drift.changes.remove(index);
    }
}

/// Marks the changes that the team's rules accept, and records which rules matched.
pub(super) fn mark_accepted(context: &ObjectContext, drift: &mut Drift, object: &Object) {
    let rules = &context.run.rules;
    if drift.baseline.is_some()
        && let Some(mut matcher) = rules.matcher(object)
    {
        drift.accept(&mut matcher);
        rules.record(matcher.outcomes_of_drift(), || context.builder());
    }
}

/// No entry records a scaling to 0, but a Deployment's events may say when it happened.
fn add_time_of_scaling_to_zero(context: &ObjectContext, drift: &mut Drift) {
    let id = &context.object.id;
    if id.group() != "apps" || id.kind != "Deployment" {
        return;
    }
    let Some(change) = drift.changes.iter_mut().find(|change| scaling::is_to_zero(change)) else { return };

    let events = context.events_about(&context.object, scaling::SCALING_EVENT_REASON);
    change.time = events.ok().and_then(|events| scaling::time_of_scaling_to_zero(&context.object, &events));
    drift.notes.extend(change.time.map(Note::ScaledToZero));
}

fn record_failed_reads(context: &ObjectContext, drift: &mut Drift) {
    for need in [RequiredData::ApiVersion, RequiredData::Schema] {
        if context.has_failed_read_of(need) {
            drift.add_unmet_need(need);
        }
    }
    drift.partial |= drift.unmet_needs.iter().any(|need| context.has_failed_read_of(*need));
}
