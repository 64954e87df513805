//! The commands that repair ownership.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::analysis::findings::Inspection;
use crate::analysis::repair::{self, Action, Repair, RepairRefusal, Repairer};
use crate::analysis::subject::{Subject, Version};
use crate::analysis::surroundings::Surroundings;
use crate::apply::forecast::{DryRunReply, DryRunner, Unasked, Upset};
use crate::apply::rejection::Objection;
use crate::engine::case::Case;
use crate::engine::judge::ServerJudge;
use crate::engine::manifests::Manifests;
use crate::engine::memo::lock;
use crate::engine::{Run, Verdict};
use crate::model::entry::{labels, owners_of};
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::model::schema::{Inferred, Type};
use crate::report::{Report, Summary};
use crate::tools::PATCHER;

/// Lists the repairs that suit each object.
pub fn suggest(run: &Run) -> Result<Verdict, Problem> {
    run.each(&|case| {
        let suggestions = repair::suggest(&Inspection { object: &case.object, surroundings: case });
        Ok(Some(case.wording().suggestions(&suggestions, &case.with_gaps(Vec::new()))))
    })?;
    Ok(Verdict::Fine)
}

pub fn run(run: &Run, action: &Action) -> Result<Verdict, Problem> {
    let has_repaired = AtomicBool::new(false);
    let managers_passed_over = Mutex::new(None);

    let work = |case: &Case| {
        let report = prepare(case, action)?;
        match report {
            Some(_) => has_repaired.store(true, Ordering::Relaxed),
            None => *lock(&managers_passed_over) = Some(labels(&owners_of(&case.object.entries))),
        }
        Ok(report)
    };
    if run.selection.manifests.is_empty() {
        run.each(&work)?;
    } else {
        Manifests::read(run)?.each_live(&|live, manifest| run.attend(live, Some(manifest), &work))?;
    }
    run.audience.conclude(Summary::Repairs(run.aim.clone()));

    let has_said_nothing = !has_repaired.into_inner() && !run.audience.has_problems();
    match lock(&managers_passed_over).as_deref().filter(|_| has_said_nothing) {
        Some(managers) => Err(nothing_to_repair(managers)),
        None => Ok(Verdict::Fine),
    }
}

fn nothing_to_repair(managers: &str) -> Problem {
    let problem = Problem::new("nothing to repair: no entry has fields that match");
    if managers.is_empty() {
        problem.hint("the object has no managedFields; kubectl saves them only with --show-managed-fields")
    } else {
        problem.hint(format!("check the names and paths; the managers here include {managers}"))
    }
}

/// `None` if there is nothing to do.
fn prepare(case: &Case, action: &Action) -> Result<Option<Report>, Upset> {
    let subject = subject_for(case, action);
    let inferred = Inferred::from(&subject.object.entries);
    let ty = inferred.unless(subject.ty);

    let repairer =
        Repairer { subject: &subject, ty, manifest: case.file.map(|file| &file.body), deployer: case.deployer() };
    let repair = repairer.repair(action).map_err(|refusal| refused(case, refusal))?;
    let Some(repair) = repair else { return Ok(None) };
    case.wording().check_printable(&repair).map_err(|problem| Upset::Refused(problem.about(&case.object.id)))?;
    let unverified = verify(case, &repair, ty)?;

    Ok(Some(case.wording().repair(&repair, repair.patch(&case.object), unverified, &case.with_gaps(Vec::new()))))
}

fn subject_for(case: &Case, action: &Action) -> Subject {
    let mut subject = case.typed_subject();
    if let Some(api_version) = action.needs_version(&case.object.id) {
        let ty = Type::built_in(&api_version, &case.object.id.kind);
        subject.versions.push(Version { object: case.in_version(&api_version), api_version, ty });
    }
    subject
}

/// Returns why no dry run was made, if none was.
fn verify(case: &Case, repair: &Repair, ty: Type) -> Result<Option<Unasked>, Upset> {
    let patch = Patch::Json { operations: &repair.patch(&case.object), manager: PATCHER };

    let checked = match ServerJudge::new(case, &case.object.id).dry_run(&patch)? {
        DryRunReply::Accepted(after) => repair.verify(&case.object, &after, ty),
        DryRunReply::Unasked(why) => return Ok(Some(why)),
        // The patch itself names the version that was read.
        DryRunReply::Invalid(rejection) if rejection.objection() != Objection::ServerFields => {
            Err(RepairRefusal::DryRunRefused(rejection.message))
        }
        DryRunReply::Invalid(_) | DryRunReply::Conflicts(_) | DryRunReply::NoNamespace(_) => {
            return Err(Upset::Outdated);
        }
    };
    checked.map(|()| None).map_err(|refusal| refused(case, refusal))
}

fn refused(case: &Case, refusal: RepairRefusal) -> Upset {
    Upset::Refused(case.wording().refusal(&refusal).about(&case.object.id))
}
