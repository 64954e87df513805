//! An object's ownership and its drift, with the fewest requests.

use super::analysis::{Drift, DriftOptions};
use super::baseline::Baseline;
use super::changes::DriftChange;
use super::unowned;
use crate::config::Need;
use crate::model::object::Object;
use crate::model::ownership::{Ownership, TypedObject};
use crate::report::note::Note;
use crate::run::context::ObjectContext;
use crate::run::filter::Filter;
use crate::run::related_objects::RelatedObjects;
use crate::store::ReadError;

pub struct Comparison<'a> {
    pub typed: &'a TypedObject,
    pub tree: &'a Ownership<'a>,
    pub baseline: Option<&'a Baseline>,
    pub drift: Drift,
}

/// The server is asked for a schema only if the ownership or the drift depends on one, and for the deployer's
/// switches only if there is drift.
pub fn compare<R>(context: &ObjectContext, options: &DriftOptions, finish: impl FnOnce(Comparison) -> R) -> R {
    let choose = |detection| Baseline::choose(&context.object, context.manifest, options.baseline, detection);
    let (mut baseline, mut notes) = choose(context.initial_detection());

    let mut converted = baseline.as_ref().and_then(|baseline| in_version_of(context, baseline));
    let mut subject =
        context.with_versions(&context.object, &converted.iter().map(|one| &one.object).collect::<Vec<_>>());

    let mut has_schemas = context.run.store.live().is_none();
    let mut has_switches = !context.initial_detection().may_deepen();
    loop {
        let (tree, other_tree) = (Ownership::of(&subject), converted.as_ref().map(Ownership::of));
        let compared = other_tree.as_ref().unwrap_or(&tree);
        let mut drift = match &baseline {
            Some(baseline) => Drift::of(compared, baseline, options),
            None => Drift::without_baseline(is_in_release(context), options),
        };
        excuse_autoscaling(context, &mut drift);

        if !has_schemas && (tree.wants_schema || drift.wants_schema) {
            drop((tree, other_tree));
            converted.iter_mut().chain([&mut subject]).for_each(|subject| context.load_schemas(subject));
            has_schemas = true;
        } else if !has_switches && !drift.changes.is_empty() {
            (baseline, notes) = choose(context.detection());
            has_switches = true;
        } else {
            baseline.iter().for_each(|baseline| drift.predict_next_apply(compared, baseline));
            drift.mark_accepted(compared.object, context);
            drift.notes.splice(..0, notes);
            date_scaling(context, &mut drift);
            note_missed_reads(context, &mut drift);
            return finish(Comparison { typed: &subject, tree: &tree, baseline: baseline.as_ref(), drift });
        }
    }
}

fn note_missed_reads(context: &ObjectContext, drift: &mut Drift) {
    let missed = [Need::ApiVersion, Need::Schema].into_iter().filter(|need| context.has_failed_read_of(*need));
    missed.for_each(|need| drift.lack(need));
    drift.partial |= drift.lacking.iter().any(|need| context.has_failed_read_of(*need));
}

fn is_in_release(context: &ObjectContext) -> bool {
    context.initial_detection().claimants.iter().any(|claimant| claimant.release().is_some())
}

/// Undeclared replicas are no drift where an autoscaler may have set them.
fn excuse_autoscaling(context: &ObjectContext, drift: &mut Drift) {
    let is_undeclared_scaling = |change: &DriftChange| change.is_unowned_scaling() && change.declared().is_none();
    let Some(index) = drift.changes.iter().position(is_undeclared_scaling) else { return };
    let is_zero = drift.changes[index].is_scaling_to_zero();

    let is_drift = match context.find_autoscaler() {
        Ok(autoscaler) => is_zero && !unowned::scales_to_zero(&autoscaler),
        Err(ReadError::Absent) => true,
        Err(_) if is_zero => true,
        Err(_) => {
            drift.notes.push(Note::ScalerUnknown);
            drift.lack(Need::Autoscalers);
            false
        }
    };
    if !is_drift {
        drift.changes.remove(index);
    }
}

fn date_scaling(context: &ObjectContext, drift: &mut Drift) {
    let is_deployment = context.object.id.group() == "apps" && context.object.id.kind == "Deployment";
    let Some(change) = drift.changes.iter_mut().find(|change| is_deployment && change.is_scaling_to_zero()) else {
        return;
    };

    change.time = context.events().ok().and_then(|events| unowned::time_of_scaling_to_zero(&context.object, &events));
    drift.notes.extend(change.time.map(Note::ScaledToZero));
}

/// A baseline is compared in its own API version.
fn in_version_of(context: &ObjectContext, baseline: &Baseline) -> Option<TypedObject> {
    let version = baseline.api_version().filter(|version| *version != context.object.id.api_version)?;
    Some(context.with_versions(&context.in_version(version)?, &[&context.object]))
}

impl Drift {
    /// Marks the changes that the team's rules accept.
    pub(super) fn mark_accepted(&mut self, object: &Object, context: &ObjectContext) {
        let rules = &context.run.rules;
        if self.baseline.is_some()
            && let Some(mut matcher) = rules.matcher(object)
        {
            self.accept(&mut matcher);
            rules.record(matcher.outcomes_of_drift(), || context.builder());
        }
    }

    /// Keeps the changes that `--manager` and `--field` select, and counts the others as ignored.
    pub fn narrow(&mut self, filter: &Filter, tree: &Ownership) {
        let before = self.changes.len();
        self.changes
            .retain(|change| filter.matches(change.candidate(tree), change.owners.iter().map(|owner| &**owner)));
        self.ignored += before - self.changes.len();
    }
}
