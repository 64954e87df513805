//! Objects that an upgrade, a reconciliation or a sync would delete.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::case::*;
use crate::support::api::namespace;
use crate::support::lab::*;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::{self, *};
use crate::support::{eventually, text};

/// Objects of one pipeline, each named `PREFIX-ROLE`. The next manifests have only the one that stays.
struct Shrinking<'a> {
    case: &'a Case,
    pipeline: Pipeline<'a>,
    before: Vec<Value>,
}

impl<'a> Shrinking<'a> {
    fn deploy(case: &'a Case, tool: Tool, prefix: &str) -> Self {
        let named = |role: &str| format!("{prefix}-{role}");
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let before = vec![
            config_map(&named("stays"), json!({"a": "1"})),
            config_map(&named("dropped"), json!({"a": "1"})),
            config_map(&named("kept"), json!({"a": "1"})),
            object("v1", "PersistentVolumeClaim", &named("claim"), spec),
            namespace(&named("namespace")),
        ];
        let pipeline = Pipeline::new(case, tool, prefix);
        pipeline.deploy(&before);

        // It is the live object's switch that counts.
        let (key, value) = match tool {
            Flux => ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
            ArgoClientSide | ArgoServerSide => ("argocd.argoproj.io/sync-options", "Prune=false"),
            _ => ("helm.sh/resource-policy", "keep"),
        };
        case.api.merge_patch("kubectl-annotate", &before[2], &annotated(json!({}), key, value)).unwrap();
        Self { case, pipeline, before }
    }

    fn plan(&self, flags: &str) -> Answer<'a> {
        self.case.ask(&format!("plan -f - {flags}"), &self.before[..1])
    }

    /// Really deploys the smaller set, and returns the roles of what that deletes.
    fn deleted_by_deploying(&self) -> Vec<String> {
        self.pipeline.deploy(&self.before[..1]);
        let is_deleted = |manifest: &&Value| {
            self.case.api.get(manifest).is_none_or(|live| live["metadata"]["deletionTimestamp"].is_string())
        };
        self.before.iter().filter(is_deleted).map(|manifest| role(&manifest["metadata"])).collect()
    }
}

fn role(named: &Value) -> String {
    text(&named["name"]).rsplit('-').next().unwrap().into()
}

/// The roles of the objects that have this outcome, in the plan's order.
fn roles_with(plan: &Answer, outcome: &str) -> Vec<String> {
    listed(&plan.document["objects"]).filter(|object| object["plan"]["outcome"] == outcome).map(role).collect()
}

#[test]
#[ignore = "live: run scripts/test"]
fn prune_lists_what_helm_flux_and_argo_then_delete() {
    let case = Case::new("prune");
    for tool in [Helm3, Helm4ServerSide, Flux, ArgoClientSide, ArgoServerSide] {
        let release = Shrinking::deploy(&case, tool, &format!("prune-{tool}"));

        let partial = release.plan(tool.plan_flags());
        partial.exits(0).notes_that("prunes", "--prune").has("the deletions", roles_with(&partial, "deletes"), [""; 0]);

        for flags in [tool.plan_flags(), "--client auto"] {
            let plan = release.plan(&format!("{flags} --prune"));
            let mut deleted = roles_with(&plan, "deletes");
            plan.exits(1).has("the deletion that matters least", deleted.pop(), Some("dropped".into()));
            deleted.sort();
            plan.has("the deletions before it", deleted, ["claim", "namespace"]);
            plan.has("what is skipped", roles_with(&plan, "skips"), ["kept"]);
        }

        let whole = case.ask(&format!("plan -f - {} --prune", tool.plan_flags()), &release.before);
        whole.lacks_note("prunes").has("the deletions", roles_with(&whole, "deletes"), [""; 0]);
        assert_eq!(release.deleted_by_deploying(), ["dropped", "claim", "namespace"], "{tool}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_rendered_helm_chart_that_lost_its_claim_does_not_pass() {
    let case = Case::new("prune-chart");
    let release = Shrinking::deploy(&case, Helm4ServerSide, "prune-chart");
    let without_claim: Vec<_> =
        release.before.iter().filter(|object| object["kind"] != "PersistentVolumeClaim").cloned().collect();
    let chart = release.pipeline.write_chart(&without_claim);
    let rendered = case.helm(4, &format!("template prune-chart {chart}")).exits(0).stdout;

    let outcome = case.piping(&rendered, "plan -f - --client helm --prune -o json");
    let document: Value = serde_json::from_str(&outcome.stdout).unwrap_or_default();
    let outcomes: BTreeMap<_, _> =
        listed(&document["objects"]).map(|object| (role(object), text(&object["plan"]["outcome"]))).collect();
    case.claim(
        "the exit code and the claim's outcome",
        (outcome.code, outcomes.get("claim").cloned()),
        (1, Some("deletes".into())),
    );

    release.pipeline.deploy(&without_claim);
    eventually("the claim is deleted", || case.api.get(&release.before[3]).is_none());
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_kustomization_that_does_not_prune_deletes_nothing() {
    let case = Case::new("prune-off");
    let release = Shrinking::deploy(&case, Flux, "prune-off");
    release.pipeline.configure(json!({"spec": {"prune": false}}));

    let plan = release.plan("--client flux --prune");
    plan.exits(0).has("the deletions", roles_with(&plan, "deletes"), [""; 0]);
    assert_eq!(release.deleted_by_deploying(), [""; 0]);
}
