//! Builds random histories, plans an apply, really runs that client, and compares.
//!
//! `OWNERS_TEST_HISTORIES` sets how many; `OWNERS_TEST_FIRST_SEED` where to start. `OWNERS_TEST_CLIENT`
//! keeps only the seeds of one client, named as in the printed table. Argo CD has a test of its own, which rounds the
//! first two to whole Applications of `OWNERS_TEST_PER_APPLICATION` histories.

mod applications;
mod history;
mod manifests;
mod verdict;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::applications::WIDGET_RULE;
use self::history::{History, client_of};
use self::verdict::Verdict;
use crate::support::api::Api;
use crate::support::lab::Lab;
use crate::support::tools::{Tool, define_deployer_kinds};
use crate::support::workers::{on_two_threads, setting};
use crate::support::{Outcome, argocd, column, items};

struct Comparison {
    client: Tool,
    truth: Verdict,
    plan_agrees: bool,
    estimate_agrees: bool,
}

/// What `plan` says about some manifests.
struct Plans {
    flags: &'static str,
    with_dry_runs: Outcome,
    /// As `viewer`, who may not send a dry run.
    estimated: Outcome,
}

impl Plans {
    fn of(lab: &Lab, manifests: &[Value], flags: &'static str) -> Self {
        let input: String = manifests.iter().map(Value::to_string).collect();
        let plan_as = |user| lab.piping(&input, &format!("plan -f - {flags} --context {user} --show-secrets -o json"));
        Self { flags, with_dry_runs: plan_as("admin"), estimated: plan_as("viewer") }
    }

    /// Prints the history if we disagree. `reason` is why the real deploy failed.
    fn compare(&self, history: &History, manifest: &Value, truth: Verdict, reason: Option<String>) -> Comparison {
        let plan = verdict_on(manifest, &self.with_dry_runs, "server");
        let estimate = verdict_on(manifest, &self.estimated, "estimate");
        let client = history.pipeline.tool;

        let plan_agrees = plan == truth;
        let estimate_agrees = estimate.agrees_in_outline(&truth);
        if !plan_agrees || (!estimate_agrees && truth.outcome != "invalid") {
            let (what, ours) =
                if plan_agrees { ("the estimate differs", estimate) } else { ("THE PLAN IS WRONG", plan) };
            let reason = reason.map(|reason| format!("\n      {}", reason.trim()));
            let report = [
                format!("seed {}, {client}: {what}", history.seed),
                format!("    {}", history.steps.join("\n    ")),
                format!("    plan {}: {manifest}", self.flags),
                format!("  real: {}{}", truth.beside(&ours), reason.unwrap_or_default()),
                format!("  ours: {}", ours.beside(&truth)),
            ];
            println!("{}\n", report.join("\n"));
        }
        Comparison { client, truth, plan_agrees, estimate_agrees }
    }
}

/// `source` is the one that the plan should have.
fn verdict_on(manifest: &Value, outcome: &Outcome, source: &str) -> Verdict {
    let document: Value = serde_json::from_str(&outcome.stdout).unwrap_or_default();
    let mut objects = document["objects"].as_array().into_iter().flatten();
    let Some(object) = objects.find(|object| object["name"] == manifest["metadata"]["name"]) else {
        return Verdict::missing(&outcome.stderr);
    };

    // A client-side apply that has nothing to change sends nothing, so there is no request to try. Nor can a dry run
    // delete an object and create it again.
    let is_recreated = column(&object["notes"], "code").contains(&"recreated".into());
    if object["plan"]["source"] != source && !items(&object["plan"]["changes"]).is_empty() && !is_recreated {
        return Verdict::missing(&format!("the source is not {source}"));
    }
    Verdict::planned(object)
}

fn compare(lab: &Lab, widget_group: &str, seed: u64) -> Comparison {
    let mut history = History::build(lab, widget_group, seed);
    let manifests = [history.generator.manifest()];
    let (manifest, pipeline) = (&manifests[0], &history.pipeline);

    let before = pipeline.api.get(manifest).unwrap_or_else(|| panic!("nothing was created: {:#?}", history.steps));
    let plans = Plans::of(lab, &manifests, history.plan_flags(&before));

    let (aftermaths, complaint) = pipeline.deploy_and_observe(&manifests);
    let truth = Verdict::real(&before, &aftermaths[0], complaint.as_deref());
    pipeline.api.delete(manifest);
    pipeline.abandon();
    plans.compare(&history, manifest, truth, aftermaths[0].refusal.clone().or(complaint))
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

/// Also returns the group of the lab's Widgets.
fn lab_for_histories(namespace: &str) -> (Lab, String) {
    let lab = Lab::new(namespace);
    let group = lab.define_widgets(&["v1"]);
    define_deployer_kinds(&Api::of(&lab));
    lab.grant("get,list", &format!("configmaps,secrets,services,deployments.apps,rolebindings,widgets.{group}"));
    lab.grant("get,list", "applications.argoproj.io,kustomizations.kustomize.toolkit.fluxcd.io");
    (lab, group)
}

#[test]
#[ignore = "live: run scripts/test"]
fn plans_agree_with_what_kubectl_helm_and_flux_then_do() {
    let (lab, group) = lab_for_histories("histories");
    let first: u64 = setting("OWNERS_TEST_FIRST_SEED").unwrap_or(0);
    let count: u64 = setting("OWNERS_TEST_HISTORIES").unwrap_or(48);
    let only: Option<String> = setting("OWNERS_TEST_CLIENT");
    let is_wanted = |seed: &u64| only.as_ref().is_none_or(|name| *name == client_of(*seed).to_string());
    let seeds: Vec<_> = (first..first + count).filter(is_wanted).collect();
    assert!(!seeds.is_empty(), "no seed is left to run");

    judge(&on_two_threads(&seeds, |seed| compare(&lab, &group, *seed)));
}

#[test]
#[ignore = "live: run scripts/test"]
fn plans_agree_with_what_argo_then_does() {
    let (lab, group) = lab_for_histories("argo-histories");
    argocd::configure(&lab, json!({format!("resource.customizations.ignoreDifferences.{group}_Widget"): WIDGET_RULE}));
    lab.kubectl("create role settings -n argocd --verb get --resource configmaps --resource-name argocd-cm");
    lab.kubectl("create rolebinding settings -n argocd --role settings --user viewer");

    let size: u64 = setting("OWNERS_TEST_PER_APPLICATION").unwrap_or(8);
    let first = setting("OWNERS_TEST_FIRST_SEED").unwrap_or(0) / size;
    let count = setting("OWNERS_TEST_HISTORIES").unwrap_or(48u64).div_ceil(size);
    let numbers: Vec<_> = (first..first + count).collect();

    let comparisons = on_two_threads(&numbers, |number| applications::compare(&lab, &group, *number, size));
    judge(&comparisons.into_iter().flatten().collect::<Vec<_>>());
}

fn judge(comparisons: &[Comparison]) {
    println!("{:<16}{:>9}{:>8}{:>11}  REAL OUTCOMES", "CLIENT", "HISTORIES", "PLANS", "ESTIMATES");
    for client in Tool::ALL {
        let own: Vec<_> = comparisons.iter().filter(|comparison| comparison.client == client).collect();
        if !own.is_empty() {
            print_counts(&client.to_string(), &own);
        }
    }
    print_counts("all", &Vec::from_iter(comparisons));

    let wrong_plans = comparisons.iter().filter(|comparison| !comparison.plan_agrees).count();
    assert_eq!(wrong_plans, 0, "some plans are wrong");

    let valid = comparisons.iter().filter(|comparison| comparison.truth.outcome != "invalid");
    let wrong_estimates = valid.filter(|comparison| !comparison.estimate_agrees).count();
    assert!(
        wrong_estimates * 20 <= comparisons.len().max(20),
        "more than 5% of the estimates for valid applies are off"
    );
    assert!(comparisons.len() < 40 || comparisons.iter().any(|comparison| comparison.truth.outcome != "applies"));
}
