//! The note for a side read that was forbidden or failed.

use super::{NoteCode, WordedNote, on_missing_record, worded};
use crate::analysis::surroundings::{Gap, Sought};
use crate::model::reading::Miss;
use crate::tools::remarks::NoRecord;

pub(super) fn note(Gap { sought, miss }: &Gap) -> WordedNote {
    let consequence = match sought {
        Sought::Release(name) => {
            return on_missing_record(&NoRecord::Release { name: name.name.clone(), miss: miss.clone() });
        }
        Sought::Version(api_version) => format!("The object was not read as {api_version}"),
        Sought::Schema => "The server's schema of this kind was not read".into(),
        Sought::Autoscalers => "An autoscaler may target this object, but none could be looked for".into(),
        Sought::Events => "Its events, which may date the scaling, were not read".into(),
        Sought::ServedVersions => "The versions in which this kind is served were not read".into(),
        Sought::Unit(unit) => format!("{unit} was not read, so its settings are taken to be the usual ones"),
        Sought::Rollouts => "Its rollouts were not read".into(),
        Sought::Revisions(name) => format!("The revisions of Helm release {} were not read", name.name),
        Sought::Workload => "The workload of this Pod was not read".into(),
        Sought::Step(id) => format!("A value was not followed to {id}"),
        Sought::StepAmong(kind) => format!("A value may come from a {kind}, but none could be looked for"),
        Sought::DryRun => "No dry run was made".into(),
    };
    match miss {
        Miss::Forbidden(problem) | Miss::Failed(problem) => {
            worded(NoteCode::NotRead, format!("{consequence}: {}.", problem.message))
        }
        Miss::Absent | Miss::OutOfReach => worded(NoteCode::NotRead, format!("{consequence}.")),
    }
}
