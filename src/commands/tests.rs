//! Runs `drift`, `plan` and `scan` without a server, on the objects that the stories in `tests/stories` leave behind.
//!
//! The apply engine plays each story, and the story states what each command must say.

use crate::commands::drift::{Baseline, Drift, DriftOptions};
use crate::commands::plan::{NextAutoscaler, Plan};
use crate::commands::scan::{FindingFilter, ObjectScan};
use crate::deployers::tests::assert_true;
use crate::deployers::tests::stage::{EngineStage, client, object};
use crate::deployers::tests::stories::{DRIFT, Story, manager_of};
use crate::deployers::{Detection, DetectionDepth, Method};
use crate::model::Named;
use crate::model::object::Object;
use crate::model::ownership::{Ownership, TypedObject};
use crate::run::no_side_reads::NoSideReads;

fn related_objects(stage: &EngineStage, file: Option<&Object>) -> NoSideReads {
    NoSideReads { detection: Detection::of(stage.live(), file, stage, DetectionDepth::Settings) }
}

fn typed_object(stage: &EngineStage) -> TypedObject {
    TypedObject::new(stage.live().clone().into())
}

/// Each change as its path, and then its kind and what the next apply does to it.
fn drift(story: &Story, stage: &EngineStage, file: Option<&Object>) -> Vec<(String, String)> {
    let (typed, no_side_reads) = (typed_object(stage), related_objects(stage, file));
    let (baseline, _) = Baseline::choose(stage.live(), file, None, &no_side_reads.detection);
    let (tree, baseline) = (Ownership::of(&typed), baseline.unwrap());

    let mut drift = Drift::of(&tree, &baseline, &DriftOptions::default());
    drift.predict_next_apply(&tree, &baseline);

    let mut changes = Vec::new();
    for change in drift.changes {
        let path = story.spot.shortened(&change.path().to_string());
        changes.push((path, format!("{} {}", change.kind().name(), change.next_apply.name())));
    }
    changes.sort();
    changes
}

#[test]
fn drift_has_each_change_and_what_the_next_deploy_does_to_it() {
    assert_true(DRIFT, |story, stage| {
        let Some(expected) = &story.drift else { return Vec::new() };
        let expected = Vec::from_iter(expected.clone());

        let file = object(&story.last_deployed());
        let mut mismatches = Vec::from_iter(story.fault("drift -f", &drift(story, stage, Some(&file)), &expected));

        let (tool, method) = client(story.tool());
        let keeps_its_manifest = tool == "helm" || method == Method::ClientSide;
        if keeps_its_manifest {
            mismatches.extend(story.fault("drift", &drift(story, stage, None), &expected));
        }
        mismatches
    });
}

#[test]
fn a_plan_has_the_outcome_of_the_next_deploy() {
    assert_true(DRIFT, |story, stage| {
        let Some(expected) = &story.plan else { return Vec::new() };
        let file = object(&story.last_deployed());
        let no_side_reads = related_objects(stage, Some(&file));

        let deployer = no_side_reads.detection.deployer.as_deref().unwrap();
        let plan = Plan::of_update(&file, typed_object(stage), deployer, &no_side_reads, &|| NextAutoscaler::NotFound)
            .ok()
            .unwrap();
        Vec::from_iter(story.fault("the plan", plan.outcome.name(), expected))
    });
}

#[test]
fn scan_finds_the_faults_that_the_writes_left() {
    assert_true(DRIFT, |story, stage| {
        let Some(expected) = &story.findings else { return Vec::new() };
        let scan = ObjectScan { object: stage.live(), related_objects: &related_objects(stage, None) };

        let findings = scan.findings(&FindingFilter::default());
        let codes: Vec<_> = findings.iter().map(|finding| finding.kind.code().name().to_string()).collect();
        Vec::from_iter(story.fault("the list of findings", &codes, expected))
    });
}

#[test]
fn the_deployer_is_the_tool_that_deployed() {
    assert_true(DRIFT, |story, stage| {
        let expected = story.deployer.clone().unwrap_or_else(|| {
            let (tool, method) = client(story.tool());
            format!("{tool} {} {}", method.name(), manager_of(story.tool()))
        });

        let deployer = related_objects(stage, None).detection.deployer;
        let found = deployer.map(|one| format!("{} {} {}", one.tool().name, one.method().name(), one.manager()));
        Vec::from_iter(story.fault("the deployer", found, Some(expected)))
    });
}
