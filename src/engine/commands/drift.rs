//! What differs from what was declared.

use std::sync::Mutex;

use crate::analysis::completeness;
use crate::analysis::drift::{BaselineKind, Drift, DriftOptions};
use crate::engine::case::Case;
use crate::engine::manifests::{Manifests, not_found};
use crate::engine::memo::lock;
use crate::engine::results::Results;
use crate::engine::study::Study;
use crate::engine::{Run, Verdict};
use crate::model::problem::Problem;
use crate::report::Report;
use crate::report::totals::DriftTotals;

pub fn run(run: &Run, options: &DriftOptions) -> Result<Verdict, Problem> {
    let totals = Mutex::new(DriftTotals::default());
    let counted = |report: Report, case: &Case| {
        lock(&totals).count(&report, case.lacks_a_read());
        Ok(Some(report))
    };

    if run.selection.manifests.is_empty() {
        run.each(&|case| counted(compare(case, options), case))?;
    } else {
        Manifests::read(run)?.each(&|manifest, live| match live {
            Some(live) => run.attend(live, Some(&manifest), &|case| counted(compare(case, options), case)),
            None if options.baseline.is_some_and(|kind| kind != BaselineKind::File) => {
                Results::failed(not_found(&manifest))
            }
            None => run.attend(manifest, None, &|case| {
                counted(case.wording().drift(&Drift::missing(&case.object), &[]), case)
            }),
        })?;
    }

    let totals = lock(&totals);
    totals.summary().into_iter().for_each(|summary| run.audience.conclude(summary));
    Ok(match (totals.drifted, totals.has_compared_any()) {
        (1.., _) => Verdict::Found,
        (0, true) => Verdict::Fine,
        (0, false) => Verdict::NoBaseline,
    })
}

fn compare(case: &Case, options: &DriftOptions) -> Report {
    case.study(options, |Study { tree, drift, .. }| {
        case.wording().drift(&drift, &case.with_gaps(completeness::of_copy(tree)))
    })
}
