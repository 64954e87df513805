//! What a run says of a side read that was forbidden or failed.

use crate::analysis::surroundings::Sought;
use crate::model::object::Identity;
use crate::model::problem::Problem;

/// What was lost, in the same words for every object.
pub fn loss(sought: &Sought) -> String {
    match sought {
        Sought::Release(_) => "a Helm release was not read".into(),
        Sought::Version(api_version) => format!("an object was not read as {api_version}"),
        Sought::Schema => "a schema was not read".into(),
        Sought::Autoscalers => "autoscalers were not looked for".into(),
        Sought::ServedVersions => "discovery did not say which versions are served".into(),
        Sought::Unit(unit) => format!("the {} of an object was not read", unit.kind),
        Sought::Rollouts => "a workload's rollouts were not read".into(),
        Sought::Revisions(_) => "a Helm release's revisions were not read".into(),
        Sought::Workload => "the workload of a Pod was not read".into(),
        Sought::Step(Identity { kind, .. }) | Sought::StepAmong(kind) => {
            format!("a value was not followed to a {kind}")
        }
        Sought::DryRun => "a dry run was not made".into(),
    }
}

pub fn problem(sought: &Sought, cause: &Problem) -> Problem {
    cause.clone().about(loss(sought))
}
