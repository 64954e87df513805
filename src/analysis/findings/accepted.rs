//! Sets the accepted part of a hand edit apart from the rest.

use std::collections::BTreeMap;

use super::{Finding, Flaw};
use crate::analysis::acceptance::Acceptor;
use crate::analysis::next_step::NextStep;

/// Only a hand edit is drift. Any other finding is a fault in ownership, of which a rule says nothing.
pub fn split(finding: Finding, acceptor: &mut Acceptor) -> Vec<Finding> {
    let Flaw::HandEdit { deployers } = &finding.flaw else { return vec![finding] };

    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for path in &finding.paths {
        parts.entry(acceptor.accept(path, None, &finding.managers)).or_default().push(path.clone());
    }
    if parts.keys().all(Option::is_none) {
        return vec![finding];
    }

    // Handing the manager's fields to the deployer would have it delete the accepted ones too.
    let parts = parts.into_iter().map(|(accepted, paths)| Finding {
        flaw: Flaw::HandEdit { deployers: deployers.clone() },
        managers: finding.managers.clone(),
        paths,
        next: NextStep::Drift,
        accepted,
    });
    parts.collect()
}
