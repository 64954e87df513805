//! `ignoreDifferences`, in an Application and in `argocd-cm`.

use super::*;
use crate::support::argocd;

#[test]
#[ignore = "live: run scripts/test"]
fn an_ignored_difference_is_still_reverted_unless_the_sync_respects_it() {
    let case = Case::new("argo-ignore");
    let ignore = json!({"spec": {"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/a"]}]}});
    let variants = [
        (ArgoClientSide, "diff-only", vec![], "reverts"),
        (ArgoClientSide, "respected", vec![RESPECT], "leaves"),
        (ArgoServerSide, "respected", vec![RESPECT, "ServerSideApply=true"], "leaves"),
    ];
    for (tool, name, options, fate) in variants {
        let deployed = case.deploy(tool, &settings(name));
        deployed.pipeline.configure(ignore.clone());
        deployed.pipeline.configure(sync_options(&options));
        deployed.patch(json!({"data": {"a": "2", "b": "2"}}));

        deployed.expect(&[("changed", ".data.a", fate), ("changed", ".data.b", "reverts")]);
        let why = deployed.ask("why OBJECT .data.a");
        why.has("whether it warns of the rule", !why.notes("ignored-fields").is_empty(), fate == "leaves");
    }
}

fn ignoring(key: &str, values: &[&str]) -> Value {
    let rule = json!({"group": "*", "kind": "*", key: values});
    json!({"spec": {"ignoreDifferences": [rule], "syncPolicy": {"syncOptions": [RESPECT]}}})
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_jq_expression_is_evaluated_or_makes_the_next_sync_unknown() {
    let case = Case::new("argo-jq");
    let env = |value: &str| json!({"env": [{"name": "A", "value": value}, {"name": "B", "value": value}]});
    let [a, b] = ["A", "B"].map(|name| format!(r#"{APP}.env[name="{name}"].value"#));
    let variables = ".spec.template.spec.containers[].env[]";
    let mut deployed = case.deploy(ArgoClientSide, &idle("a", env("1")));

    deployed.pipeline.configure(ignoring("jqPathExpressions", &[&format!(r#"{variables} | select(.name == "A")"#)]));
    // This sync also copies the live status into the last-applied annotation.
    deployed.redeploy(&idle("a", env("1")));
    deployed.drift().is_clean();
    deployed.patch(in_container(env("2")));
    deployed.expect(&[("changed", &a, "leaves"), ("changed", &b, "reverts")]);

    deployed
        .pipeline
        .configure(ignoring("jqPathExpressions", &[&format!(r#"{variables} | select(.name | test("A"))"#)]));
    deployed.drift_from_file().predicts(&a, "unknown").notes_that("unforeseeable", "jqPathExpressions");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_ignored_manager_keeps_what_it_changed() {
    let case = Case::new("argo-managers");
    for tool in [ArgoClientSide, ArgoReplace] {
        let deployed = case.deploy(tool, &settings("a"));
        deployed.pipeline.configure(ignoring("managedFieldsManagers", &["k9s"]));
        deployed.pipeline.configure(sync_options(&[tool.sync_options(), &[RESPECT]].concat()));
        deployed.patch_as("k9s", json!({"data": {"a": "2"}}));
        deployed.patch(json!({"data": {"b": "2"}}));

        deployed.expect(&[("changed", ".data.a", "leaves"), ("changed", ".data.b", "reverts")]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_rules_of_argocd_cm_add_to_an_applications_and_are_never_taken_for_absent() {
    let case = Case::new("argo-settings");
    let group = case.define_widgets(&["v1"]);
    let older = format!("{group}/Wid*: {{ignoreDifferences: 'jsonPointers: [/spec/mode]'}}");
    let key = format!("resource.customizations.ignoreDifferences.{group}_Widget");
    argocd::configure(&case, json!({"resource.customizations": older, key: "jsonPointers: [/spec/size]"}));

    let spec = json!({"size": 1, "mode": "auto", "enabled": true, "args": ["a"]});
    let deployed = case.deploy(ArgoClientSide, &object(&format!("{group}/v1"), "Widget", "a", spec));
    deployed.pipeline.configure(ignoring("jsonPointers", &["/spec/enabled"]));
    deployed.patch(json!({"spec": {"size": 2, "mode": "fast", "enabled": false, "args": ["b"]}}));

    case.kubectl(&format!(
        "create role reader --verb get,list,patch --resource widgets.{group},applications.argoproj.io"
    ));
    case.kubectl("create rolebinding reader --role reader --user reader");
    crate::support::eventually("the role takes effect", || {
        case.sh("kubectl auth can-i get applications.argoproj.io --as reader").code == 0
    });
    deployed
        .ask("drift OBJECT --as reader")
        .exits(1)
        .predicts(".spec.size", "unknown")
        .notes_that("unforeseeable", "argocd-cm");
    let unchanged = deployed.named(&object(&format!("{group}/v1"), "Widget", "", deployed.live()["spec"].take()));
    deployed.plan_with("--client argocd --as reader", &unchanged).exits(2).gives(".plan.source", "estimate");

    let left = [".spec.size", ".spec.mode", ".spec.enabled"].map(|path| ("changed", path, "leaves"));
    deployed.expect(&[&left[..], &[("changed", ".spec.args", "reverts")]].concat());
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_selector_that_only_some_versions_leave_alone_is_not_promised() {
    let case = Case::new("argo-budget");
    let budget = |app: &str| {
        object(
            "policy/v1",
            "PodDisruptionBudget",
            "a",
            json!({"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}),
        )
    };
    let deployed = case.deploy(ArgoClientSide, &budget("one"));
    deployed.pipeline.configure(sync_options(&[RESPECT]));

    let plan = deployed.plan(&budget("two"));
    plan.gives(".plan.source", "estimate").notes_that("unforeseeable", "selector");
    plan.plans_changes(&deployed.changes_by_applying(&budget("two")).unwrap());
}
