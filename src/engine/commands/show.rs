//! Who owns each field, and what has drifted.

use crate::analysis::completeness;
use crate::analysis::digest::Digest;
use crate::analysis::drift::DriftOptions;
use crate::analysis::filter::Filter;
use crate::engine::study::Study;
use crate::engine::team::Coverage;
use crate::engine::{Run, Verdict};
use crate::model::problem::Problem;
use crate::report::Brevity;
use crate::report::acceptance::Offered;

pub fn run(run: &Run, filter: &Filter, lists_all: bool) -> Result<Verdict, Problem> {
    let folds = run.brevity == Brevity::Brief && filter.is_empty() && !lists_all;

    run.each(&|case| {
        case.study(&DriftOptions::default(), |Study { subject, tree, mut drift, baseline }| {
            filter.narrow(&mut drift, tree);
            let notes = case.with_gaps(completeness::of_ownership(subject, tree));

            let wording = case.wording();
            let report = wording.show(tree, &drift, &notes, filter, run.selection.names_objects());
            Ok(Some(match folds.then(|| Digest::of(tree, &drift, baseline)).flatten() {
                Some(digest) => wording.folded(report, &digest, tree),
                None => report,
            }))
        })
    })?;
    run.mention_rules(Offered::Drift, Coverage::Glance);
    Ok(Verdict::Fine)
}
