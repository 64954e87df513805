//! Builds random histories, plans an apply, really runs that client, and compares.
//!
//! `OWNERS_TEST_HISTORIES` sets how many; `OWNERS_TEST_FIRST_SEED` where to start. `OWNERS_TEST_CLIENT`
//! keeps only the seeds of one client, named as in the printed table.

mod history;
mod manifests;
mod verdict;

use std::collections::BTreeMap;

use serde_json::Value;

use self::history::{History, client_of};
use self::verdict::Verdict;
use crate::support::api::Api;
use crate::support::items;
use crate::support::lab::Lab;
use crate::support::tools::{Tool, define_deployer_kinds};
use crate::support::workers::{on_two_threads, setting};

struct Comparison {
    client: Tool,
    truth: Verdict,
    plan_agrees: bool,
    estimate_agrees: bool,
}

/// The plan that `user` gets. `viewer` may not send a dry run, and so gets an estimate.
fn plan_as(lab: &Lab, user: &str, manifest: &Value, flags: &str) -> Verdict {
    let arguments = format!("plan -f - {flags} --context {user} --show-secrets -o json");
    let outcome = lab.piping(manifest.to_string(), &arguments);
    let document: Value = serde_json::from_str(&outcome.stdout).unwrap_or_default();

    let object = &document["objects"][0];
    if object["plan"].is_null() {
        return Verdict::missing(&outcome.stderr);
    }

    // A client-side apply that has nothing to change sends nothing, so there is no request to try.
    let source = if user == "admin" { "server" } else { "estimate" };
    if object["plan"]["source"] != source && !items(&object["plan"]["changes"]).is_empty() {
        return Verdict::missing(&format!("the source is not {source}"));
    }
    Verdict::planned(object)
}

fn compare(lab: &Lab, widget_group: &str, seed: u64) -> Comparison {
    let mut history = History::build(lab, widget_group, seed);
    let manifest = history.generator.manifest();
    let pipeline = &history.pipeline;

    let before = pipeline.api.get(&manifest).unwrap();
    let flags = history.plan_flags(&before);
    let plan = plan_as(lab, "admin", &manifest, flags);
    let estimate = plan_as(lab, "viewer", &manifest, flags);

    let (aftermaths, complaint) = pipeline.deploy_and_observe(std::slice::from_ref(&manifest));
    let truth = Verdict::real(&before, &aftermaths[0], complaint.as_deref());
    pipeline.api.delete(&manifest);
    pipeline.abandon();

    let plan_agrees = plan == truth;
    let estimate_agrees = estimate.agrees_in_outline(&truth);
    if !plan_agrees || (!estimate_agrees && truth.outcome != "invalid") {
        let (what, ours) = if plan_agrees { ("the estimate differs", estimate) } else { ("THE PLAN IS WRONG", plan) };
        let reason = aftermaths[0].refusal.clone().or(complaint).map(|reason| format!("\n      {}", reason.trim()));
        let report = [
            format!("seed {seed}, {}: {what}", pipeline.tool),
            format!("    {}", history.steps.join("\n    ")),
            format!("    plan {flags}: {manifest}"),
            format!("  real: {}{}", truth.beside(&ours), reason.unwrap_or_default()),
            format!("  ours: {}", ours.beside(&truth)),
        ];
        println!("{}\n", report.join("\n"));
    }
    Comparison { client: pipeline.tool, truth, plan_agrees, estimate_agrees }
}

fn print_counts(label: &str, comparisons: &[&Comparison]) {
    let mut outcomes = BTreeMap::<_, u64>::new();
    for comparison in comparisons {
        *outcomes.entry(&comparison.truth.outcome).or_default() += 1;
    }
    let plans = comparisons.iter().filter(|comparison| comparison.plan_agrees).count();
    let estimates = comparisons.iter().filter(|comparison| comparison.estimate_agrees).count();
    println!("{label:<16}{:>9}{plans:>8}{estimates:>11}  {outcomes:?}", comparisons.len());
}

#[test]
#[ignore = "live: run scripts/test"]
fn plans_agree_with_what_kubectl_helm_flux_and_argo_then_do() {
    let lab = Lab::new("histories");
    let group = lab.define_widgets(&["v1"]);
    define_deployer_kinds(&Api::of(&lab));
    lab.grant("get,list", &format!("configmaps,secrets,services,deployments.apps,widgets.{group}"));
    lab.grant("get,list", "applications.argoproj.io,kustomizations.kustomize.toolkit.fluxcd.io");

    let first: u64 = setting("OWNERS_TEST_FIRST_SEED").unwrap_or(0);
    let count: u64 = setting("OWNERS_TEST_HISTORIES").unwrap_or(45);
    let only: Option<String> = setting("OWNERS_TEST_CLIENT");
    let is_wanted = |seed: &u64| only.as_ref().is_none_or(|name| *name == client_of(*seed).to_string());
    let seeds: Vec<_> = (first..first + count).filter(is_wanted).collect();
    assert!(!seeds.is_empty(), "no seed is left to run");

    let comparisons = on_two_threads(&seeds, |seed| compare(&lab, &group, *seed));

    println!("{:<16}{:>9}{:>8}{:>11}  REAL OUTCOMES", "CLIENT", "HISTORIES", "PLANS", "ESTIMATES");
    for client in Tool::ALL {
        let own: Vec<_> = comparisons.iter().filter(|comparison| comparison.client == client).collect();
        if !own.is_empty() {
            print_counts(&client.to_string(), &own);
        }
    }
    print_counts("all", &Vec::from_iter(&comparisons));

    let wrong_plans = comparisons.iter().filter(|comparison| !comparison.plan_agrees).count();
    assert_eq!(wrong_plans, 0, "some plans are wrong");

    let valid = comparisons.iter().filter(|comparison| comparison.truth.outcome != "invalid");
    let wrong_estimates = valid.filter(|comparison| !comparison.estimate_agrees).count();
    assert!(wrong_estimates * 20 <= seeds.len().max(20), "more than 5% of the estimates for valid applies are off");
    assert!(seeds.len() < 40 || comparisons.iter().any(|comparison| comparison.truth.outcome != "applies"));
}
