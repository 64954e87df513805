//! For each command, fails each of its requests in turn, in each way.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use super::fixtures;
use super::judge::*;
use crate::support::lab::*;
use crate::support::relay::{Fault, Relay};
use crate::support::*;

struct Case {
    arguments: String,
    /// With no fault.
    exit: i32,
    /// Each must be made, so that the fixture cannot silently stop needing one.
    side_reads: &'static [SideRead],
}

fn case(arguments: impl Into<String>, exit: i32, side_reads: &'static [SideRead]) -> Case {
    Case { arguments: arguments.into(), exit, side_reads }
}

fn cases(widgets: &str) -> Vec<Case> {
    let named = format!("cm/plain cm/charted hpa/scaler-0 {widgets}/custom");
    vec![
        case(format!("show {named}"), 0, &[RELEASE, OLD_VERSION, SCHEMA]),
        case(format!("drift cm,hpa,{widgets}"), 1, &[RELEASE, OLD_VERSION, SCHEMA, KUSTOMIZATION]),
        case("drift -f declared.json", 1, &[SCHEMA]),
        case("drift cm/charted --baseline helm", 1, &[RELEASE]),
        case("plan -f conflicting.json --field-manager other", 1, &[DRY_RUN, AUTOSCALERS]),
        case("plan -f migrating.json --server-side", 1, &[DRY_RUN]),
        case("plan -f new.json", 0, &[DRY_RUN]),
        case("plan -f invalid.json", 1, &[DRY_RUN]),
        case("why deploy/web .spec.replicas", 0, &[AUTOSCALERS]),
        case("why cm/charted .data", 0, &[RELEASE]),
        case("history cm/charted", 0, &[RELEASE, PODS]),
        case("scan cm,hpa", 1, &[]),
        case("scan cm/fluxed", 1, &[]),
        case("fix deploy/web", 0, &[AUTOSCALERS]),
        case(format!("fix {widgets}/custom --transfer kubectl-patch --to gitops"), 0, &[DRY_RUN, SCHEMA]),
    ]
}

fn write_manifests(lab: &Lab) {
    let conflicting = deployment("web", json!({"replicas": 3}), json!({}));
    lab.write("conflicting.json", conflicting.to_string());
    // kubectl takes over the client-side applied key and prunes it, which costs a second dry run.
    lab.write("migrating.json", config_map("plain", json!({"other": "1"})).to_string());
    lab.write("new.json", config_map("new-in-sweep", json!({"a": "1"})).to_string());
    lab.write("invalid.json", config_map("new-in-sweep", json!({"not a key": "1"})).to_string());
}

struct Sweep<'a> {
    lab: &'a Lab,
    relay: Relay,
    complaints: Vec<String>,
}

impl Sweep<'_> {
    fn with_cold_cache(&self, arguments: &str) -> Command {
        _ = std::fs::remove_dir_all(self.lab.path("cold"));
        self.lab.command(&format!("exec kubectl-owners {arguments} --kubeconfig relayed --cache-dir cold -o json"))
    }

    /// Returns the run with no fault, and its distinct requests.
    fn record(&self, play: impl Fn() -> Outcome) -> (Outcome, BTreeSet<String>) {
        self.relay.fail_nothing();
        self.relay.take_requests();
        let truth = play();

        let requests: BTreeSet<_> =
            self.relay.take_requests().iter().map(|request| without_page_token(request)).collect();
        assert!(requests.contains("GET /apis"), "the cache was not cold: {requests:#?}");
        (truth, requests)
    }

    fn fail_only(&self, request: &str, fault: Fault) {
        let chosen = request.to_string();
        self.relay.fail(fault, move |summary| without_page_token(summary) == chosen);
    }

    fn command(&mut self, Case { arguments, exit, side_reads }: Case) {
        let (truth, requests) = self.record(|| run(&mut self.with_cold_cache(&arguments), b""));
        let truth = truth.exits(exit);
        for read in side_reads {
            if !requests.iter().any(|request| request.contains(read.request)) {
                self.complaints.push(format!("{arguments}: never asks for {}", read.request));
            }
        }

        for (request, fault) in each_fault_of(&requests) {
            self.fail_only(request, fault);
            let faulty = run(&mut self.with_cold_cache(&arguments), b"");

            let side_read = side_reads.iter().find(|read| request.contains(read.request));
            let is_insisted_on = side_read.is_some() && arguments.contains("--baseline");
            let trial = Trial { truth: &truth, faulty: &faulty, fault, request, side_read, is_insisted_on };
            if let Err(complaint) = trial.judge() {
                let stderr = faulty.stderr.trim_end();
                self.complaints.push(format!("{arguments}: {fault:?} on {request}: {complaint}; stderr: {stderr:?}"));
            }
        }
    }

    /// Runs `watch` until it is following or has given up, and ends it.
    fn start_watch(&self, arguments: &str) -> Outcome {
        let mut command = self.with_cold_cache(arguments);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();

        let mut stderr = String::new();
        for line in BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap) {
            stderr += &format!("{line}\n");
            if line.starts_with("Watching") {
                child.kill().unwrap();
            }
        }
        Outcome { code: child.wait().unwrap().code().unwrap_or(-1), stdout: String::new(), stderr }
    }

    fn watch(&mut self, arguments: &str) {
        let (truth, mut requests) = self.record(|| self.start_watch(arguments));
        let announcement = truth.says("Watching").stderr.lines().next().unwrap().to_string();
        requests.retain(|request| !request.contains("watch="));

        for (request, fault) in each_fault_of(&requests) {
            self.fail_only(request, fault);
            let Outcome { code, stderr, .. } = self.start_watch(arguments);

            let has_failed = code == 2 && stderr.contains("error");
            if !has_failed && !stderr.contains(&announcement) {
                self.complaints.push(format!("{arguments}: {fault:?} on {request}: exit {code}; stderr: {stderr:?}"));
            }
        }
    }
}

/// A page token holds a resource version, so a request with one would never be met again in the next run.
fn without_page_token(request: &str) -> String {
    let parameters = request.split('&').map(|part| if part.starts_with("continue=") { "continue=" } else { part });
    parameters.collect::<Vec<_>>().join("&")
}

fn each_fault_of(requests: &BTreeSet<String>) -> impl Iterator<Item = (&str, Fault)> {
    requests.iter().flat_map(|request| {
        let faults = Fault::FAILURES.into_iter().chain([Fault::Forbidden]);
        faults.map(|fault| (request.as_str(), fault))
    })
}

#[test]
#[ignore = "live: run scripts/test"]
fn whichever_request_fails_the_result_is_the_same_or_says_what_is_missing_helm() {
    let lab = Lab::new("reads-sweep");
    let widgets = fixtures::everything(&lab);
    write_manifests(&lab);

    let mut sweep = Sweep { lab: &lab, relay: Relay::start(&lab), complaints: Vec::new() };
    for case in cases(&widgets) {
        sweep.command(case);
    }
    sweep.watch("watch cm/plain");

    assert!(sweep.complaints.is_empty(), "{} faults:\n{}", sweep.complaints.len(), sweep.complaints.join("\n"));
}
