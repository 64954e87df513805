//! An object's ownership and its drift, with the fewest requests.

use super::case::Case;
use crate::analysis::drift::{Baseline, Deviation, Drift, DriftOptions, scaling};
use crate::analysis::note::Note;
use crate::analysis::ownership::Ownership;
use crate::analysis::subject::Subject;
use crate::analysis::surroundings::Surroundings;
use crate::model::config::Need;
use crate::model::reading::Miss;

pub struct Study<'a> {
    pub subject: &'a Subject,
    pub tree: &'a Ownership<'a>,
    pub baseline: Option<&'a Baseline>,
    pub drift: Drift,
}

impl Case<'_> {
    /// The server is asked for a schema only if the ownership or the drift depends on one, and for the deployer's
    /// switches only if there is drift.
    pub fn study<R>(&self, options: &DriftOptions, finish: impl FnOnce(Study) -> R) -> R {
        let choose = |resolution| Baseline::choose(&self.object, self.file, options.baseline, resolution);
        let (mut baseline, mut notes) = choose(self.first_look());

        let mut converted = baseline.as_ref().and_then(|baseline| self.in_version_of(baseline));
        let mut subject = self.subject(&self.object, &converted.iter().map(|one| &one.object).collect::<Vec<_>>());

        let mut has_schemas = self.run.source.live().is_none();
        let mut has_switches = !self.first_look().may_deepen();
        loop {
            let (tree, other_tree) = (Ownership::of(&subject), converted.as_ref().map(Ownership::of));
            let compared = other_tree.as_ref().unwrap_or(&tree);
            let mut drift = match &baseline {
                Some(baseline) => Drift::of(compared, baseline, options),
                None => Drift::without_baseline(self.is_in_release(), options),
            };
            self.excuse_autoscaling(&mut drift);

            if !has_schemas && (tree.wants_schema || drift.wants_schema) {
                drop((tree, other_tree));
                converted.iter_mut().chain([&mut subject]).for_each(|subject| self.load_schemas(subject));
                has_schemas = true;
            } else if !has_switches && !drift.changes.is_empty() {
                (baseline, notes) = choose(self.resolution());
                has_switches = true;
            } else {
                baseline.iter().for_each(|baseline| drift.foretell(compared, baseline));
                self.run.rules.mark_drift(&mut drift, compared.object, || self.wording());
                drift.notes.splice(..0, notes);
                self.date_scaling(&mut drift);
                self.note_missed_reads(&mut drift);
                return finish(Study { subject: &subject, tree: &tree, baseline: baseline.as_ref(), drift });
            }
        }
    }

    fn note_missed_reads(&self, drift: &mut Drift) {
        let missed = [Need::ApiVersion, Need::Schema].into_iter().filter(|need| self.has_gap_in(*need));
        missed.for_each(|need| drift.lack(need));
        drift.partial |= drift.lacking.iter().any(|need| self.has_gap_in(*need));
    }

    fn is_in_release(&self) -> bool {
        self.first_look().claimants.iter().any(|claimant| claimant.release().is_some())
    }

    /// Undeclared replicas are no drift where an autoscaler may have set them.
    fn excuse_autoscaling(&self, drift: &mut Drift) {
        let is_undeclared_scaling = |change: &Deviation| change.is_unowned_scaling() && change.declared.is_none();
        let Some(index) = drift.changes.iter().position(is_undeclared_scaling) else { return };
        let is_zero = drift.changes[index].is_scaling_to_zero();

        let is_drift = match self.find_autoscaler() {
            Ok(autoscaler) => is_zero && !scaling::scales_to_zero(&autoscaler),
            Err(Miss::Absent) => true,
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

    fn date_scaling(&self, drift: &mut Drift) {
        let is_deployment = self.object.id.group() == "apps" && self.object.id.kind == "Deployment";
        let Some(change) = drift.changes.iter_mut().find(|change| is_deployment && change.is_scaling_to_zero()) else {
            return;
        };

        change.time = self.events().ok().and_then(|events| scaling::time_of_scaling_to_zero(&self.object, &events));
        drift.notes.extend(change.time.map(Note::ScaledToZero));
    }

    /// A baseline is compared in its own API version.
    fn in_version_of(&self, baseline: &Baseline) -> Option<Subject> {
        let version = baseline.api_version().filter(|version| *version != self.object.id.api_version)?;
        Some(self.subject(&self.in_version(version)?, &[&self.object]))
    }
}
