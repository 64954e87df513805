//! An object's ownership and its drift, with the fewest requests.

use super::case::Case;
use crate::analysis::drift::{Baseline, BaselineKind, Drift, DriftOptions};
use crate::analysis::ownership::Ownership;
use crate::analysis::subject::Subject;
use crate::analysis::surroundings::Surroundings;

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
        self.requires_release.set(options.baseline == Some(BaselineKind::Helm));
        let choose = |resolution| Baseline::choose(&self.object, self.file, options.baseline, resolution);
        let (mut baseline, mut notes) = choose(self.first_look());

        let mut converted = baseline.as_ref().and_then(|baseline| self.in_version_of(baseline));
        let mut subject = self.subject(&self.object, &converted.iter().map(|one| &one.object).collect::<Vec<_>>());

        let mut has_schemas = self.run.source.live().is_none();
        let mut has_switches = !self.first_look().may_deepen();
        loop {
            let (tree, other_tree) = (Ownership::of(&subject), converted.as_ref().map(Ownership::of));
            let compared = other_tree.as_ref().unwrap_or(&tree);
            let mut drift = baseline.as_ref().map(|one| Drift::of(compared, one, options)).unwrap_or_default();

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
                drift.partial |= self.lacks_a_read();
                return finish(Study { subject: &subject, tree: &tree, baseline: baseline.as_ref(), drift });
            }
        }
    }

    /// A baseline is compared in its own API version.
    fn in_version_of(&self, baseline: &Baseline) -> Option<Subject> {
        let version = baseline.api_version().filter(|version| *version != self.object.id.api_version)?;
        Some(self.subject(&self.in_version(version)?, &[&self.object]))
    }
}
