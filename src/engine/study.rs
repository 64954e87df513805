//! An object's ownership and its drift, with the fewest requests.

use super::case::Case;
use crate::analysis::drift::{Baseline, Drift, DriftOptions};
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
    /// The server is asked for a schema only if the ownership or the drift depends on one.
    pub fn study<R>(&self, options: &DriftOptions, finish: impl FnOnce(Study) -> R) -> R {
        let (baseline, notes) = Baseline::choose(&self.object, self.file, options.baseline, self.resolution());
        let baseline = baseline.as_ref();

        let mut converted = baseline.and_then(|baseline| self.in_version_of(baseline));
        let mut subject = self.subject(&self.object, &converted.iter().map(|one| &one.object).collect::<Vec<_>>());

        let mut has_schemas = self.run.source.live().is_none();
        loop {
            let tree = Ownership::of(&subject);
            let mut drift = compare(&tree, converted.as_ref(), baseline, options);
            if has_schemas || !(tree.wants_schema || drift.wants_schema) {
                drift.notes.splice(..0, notes);
                return finish(Study { subject: &subject, tree: &tree, baseline, drift });
            }

            drop(tree);
            converted.iter_mut().chain([&mut subject]).for_each(|subject| self.load_schemas(subject));
            has_schemas = true;
        }
    }

    /// A baseline is compared in its own API version.
    fn in_version_of(&self, baseline: &Baseline) -> Option<Subject> {
        let version = baseline.api_version().filter(|version| *version != self.object.id.api_version)?;
        Some(self.subject(&self.in_version(version)?, &[&self.object]))
    }
}

fn compare(
    tree: &Ownership,
    converted: Option<&Subject>,
    baseline: Option<&Baseline>,
    options: &DriftOptions,
) -> Drift {
    let Some(baseline) = baseline else { return Drift::default() };
    Drift::of(converted.map(Ownership::of).as_ref().unwrap_or(tree), baseline, options)
}
