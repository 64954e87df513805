//! Who owns each field, and what has drifted.

use crate::analysis::completeness;
use crate::analysis::drift::DriftOptions;
use crate::analysis::filter::Filter;
use crate::engine::study::Study;
use crate::engine::team::Coverage;
use crate::engine::{Run, Verdict};
use crate::model::problem::Problem;
use crate::report::acceptance::Offered;

pub fn run(run: &Run, filter: &Filter) -> Result<Verdict, Problem> {
    run.each(&|case| {
        case.study(&DriftOptions::default(), |Study { subject, tree, mut drift, .. }| {
            filter.narrow(&mut drift, tree);
            let notes = case.with_gaps(completeness::of_ownership(subject, tree));
            Ok(Some(case.wording().show(tree, &drift, &notes, filter, run.selection.names_objects())))
        })
    })?;
    run.mention_rules(Offered::Drift, Coverage::Glance);
    Ok(Verdict::Fine)
}
