//! Finds the values of `--field` that select no change. If one of several were passed over, an edit that the user has
//! named would stay as it is.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::commands::drift::HandEdits;
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::selector::{Candidate, Selector, any_selects};
use crate::run::Run;
use crate::store::cache::lock;

/// The positions of the values that have selected something in any object.
#[derive(Default)]
pub struct MatchedFields(Mutex<BTreeSet<usize>>);

impl MatchedFields {
    /// `reclaimed` are the fields that have not changed, and that the script gives back to the deployer.
    pub fn add(&self, edits: &HandEdits, reclaimed: &[Path]) {
        let (comparison, root) = (edits.comparison, &edits.context.object.body);
        let changed = comparison.drift.changes.iter().map(|change| change.candidate(comparison.tree));

        for candidate in changed.chain(reclaimed.iter().map(|path| Candidate { path, atomic: None, root })) {
            let selects = |position: &usize| any_selects(&edits.fields[*position..=*position], candidate);
            lock(&self.0).extend((0..edits.fields.len()).filter(selects));
        }
    }

    /// After an error, the object that has the field may not have been read.
    pub fn report_unmatched(&self, run: &Run, fields: &[Selector]) {
        if run.reporter.has_problems() {
            return;
        }
        let matched = lock(&self.0);
        for (_, field) in fields.iter().enumerate().filter(|(position, _)| !matched.contains(position)) {
            let meant = run.typos.meant_field(field.text()).map(|meant| format!("did you mean {meant}?"));
            let problem = Problem::new(format!("no change matches --field {}", field.text()));
            run.problem(problem.hint(meant.unwrap_or("the command drift lists the changes".into())));
        }
    }
}
