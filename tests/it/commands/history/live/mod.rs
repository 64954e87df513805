//! `history`, and what `why` takes from it.

mod argo_syncs;
mod authors;
mod configuration;
mod deletions;
mod deploys;
mod edits;
mod failed_revisions;
mod overview;
mod releases;
mod repairs;
mod rollouts;
mod seeded;
mod syncs;

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

/// With no Pods, and one container, `app`.
fn workload(kind: &str, name: &str, container: Value) -> Value {
    let mut manifest = deployment(name, json!({"revisionHistoryLimit": 100}), container);
    manifest["kind"] = kind.into();
    if kind != "DaemonSet" {
        manifest["spec"]["replicas"] = 0.into();
    }
    manifest
}

fn log_flag(lab: &Lab) -> String {
    format!("--audit-log {}/audit.log", lab.cluster.display())
}

#[track_caller]
fn events(lab: &Lab, arguments: &str) -> Vec<Value> {
    items(&lab.owners(&format!("history {arguments} -o json")).exits(0).object()["history"]).clone()
}

fn source<'e>(event: &'e Value, kind: &str) -> Option<&'e Value> {
    items(&event["sources"]).iter().find(|source| source["kind"] == kind)
}

#[track_caller]
fn numbered<'e>(events: &'e [Value], kind: &str, number: u64) -> &'e Value {
    let found = events.iter().find(|event| source(event, kind).is_some_and(|source| source["revision"] == number));
    found.unwrap_or_else(|| panic!("no {kind} {number} in {events:#?}"))
}

/// The user of an event or of a field of `why`, or else the candidates.
fn named(record: &Value) -> Vec<String> {
    let candidates = record["candidates"].as_array().into_iter().flatten();
    candidates.chain([record]).filter_map(|one| one["user"].as_str().map(String::from)).collect()
}

/// Each change as `CHANGE PATH BEFORE AFTER`, with the container's path left out.
fn changes(event: &Value) -> Vec<String> {
    let row = |change: &Value| {
        let [verb, path, before, after] = ["change", "path", "before", "after"].map(|key| text(&change[key]));
        format!("{verb} {} {before} {after}", path.replace(APP, ""))
    };
    items(&event["changes"]).iter().map(row).collect()
}

fn await_controller(lab: &Lab, target: &str) {
    eventually("the controller has seen the write", || {
        let live = lab.get(target);
        live["status"]["observedGeneration"] == live["metadata"]["generation"]
    });
}

/// Runs kubectl on a workload, and leaves its second behind.
#[track_caller]
fn write(lab: &Lab, target: &str, arguments: &str) {
    lab.kubectl(&arguments.replace("TARGET", target));
    rest(lab, target);
}

fn rest(lab: &Lab, target: &str) {
    await_controller(lab, target);
    std::thread::sleep(Duration::from_secs(2));
}
