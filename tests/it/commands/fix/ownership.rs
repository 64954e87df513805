//! `fix` against a real server: its scripts are run, and do what they say.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

/// Prints the script and runs it from an environment that points elsewhere. Nothing but managedFields may change.
#[track_caller]
fn repair(lab: &Lab, target: &str, action: &str) -> Outcome {
    let state = || {
        let mut object = lab.get(target);
        object["metadata"].as_object_mut().unwrap().retain(|key, _| key != "managedFields" && key != "resourceVersion");
        object
    };
    let before = state();
    let script =
        lab.owners(&format!("fix {target} {action}")).exits(0).says("Verified by a dry run").never_says("admin-token");
    lab.write("fix.sh", &script.stdout);
    lab.sh("KUBECONFIG=/nowhere sh fix.sh").exits(0).says("patched");
    assert_eq!(state(), before);
    script
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_a_renamed_manager_inherits_and_then_prunes() {
    let lab = Lab::new("r1");
    lab.ssa("op-v1", &config_map("a", json!({"keep": "1", "old": "2"})));
    let current = config_map("a", json!({"keep": "1"}));
    lab.ssa("op-v2", &current);
    lab.owners("fix cm/a").exits(0).says("--transfer op-v");
    repair(&lab, "cm/a", "--transfer 'op-v[1]' --transfer '*1' --to op-v2")
        .says("op-v2 will DELETE these, unless its manifest has them: # .data.old # Verified");
    lab.ssa("op-v2", &current);
    assert_eq!(lab.get("cm/a")["data"], current["data"]);
    lab.owners("fix cm/a --transfer op-v1 --to op-v2").exits(2).says("nothing to repair").says("did you mean op-v2?");
    lab.owners("fix cm/a --transfer terraform --to op-v2").exits(2).says("the managers here include op-v2");
}

#[test]
#[ignore = "live: run scripts/test"]
fn entries_in_a_removed_version_are_rewritten() {
    let lab = Lab::new("r2");
    let group = lab.define_widgets(&["v1", "v1alpha1"]);
    let widget = |name: &str, version: &str| json!({"apiVersion": format!("{group}/{version}"), "kind": "Widget", "metadata": {"name": name}, "spec": {"size": 1}});
    lab.ssa("gitops", &widget("a", "v1alpha1"));
    lab.ssa("gitops", &widget("b", "v1alpha1"));
    lab.kubectl(&format!(r#"patch wg.{group} b --type json -p '[{{"op":"add","path":"/metadata/managedFields/0/fieldsV1/f:spec/f:gone","value":{{}}}}]'"#));
    lab.define_widgets(&["v1"]);
    eventually("every apply fails", || lab.raw_apply("gitops&dryRun=All", &widget("a", "v1"))["code"] == 500);
    lab.piping(widget("a", "v1").to_string(), "plan -f - --field-manager gitops").exits(1).says("kubectl owners fix");
    lab.owners(&format!("fix wg.{group}/a")).says(&format!("--rewrite-version {group}/v1alpha1={group}/v1"));
    lab.owners(&format!("fix wg.{group}/b --rewrite-version v1alpha1=v1"))
        .exits(2)
        .says("has no .spec.gone")
        .never_says("kubectl patch");
    lab.owners(&format!("fix wg.{group}/a --rewrite-version v1alpha1=v9")).exits(2).says("cannot be read as");
    repair(&lab, &format!("wg.{group}/a"), "--rewrite-version v1alpha1=v1");
    lab.ssa("gitops", &widget("a", "v1"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn leftovers_and_split_entries_are_merged() {
    let lab = Lab::new("fix-a2");
    lab.csa(&config_map("a", json!({"keep": "1", "old": "2", "other": "3"})));
    let current = config_map("a", json!({"keep": "1"}));
    lab.raw_apply("gitops", &current);
    repair(&lab, "cm/a", "--transfer kubectl-client-side-apply --to gitops --field .data.old");
    assert_eq!(lab.raw_apply("gitops", &current)["data"], json!({"keep": "1", "other": "3"}));

    lab.try_kubectl("create --field-manager ci", &deployment("web", json!({}), json!({}))).exits(0);
    lab.settle("web");
    let changed = deployment("web", json!({}), json!({"image": "app:2"}));
    lab.try_kubectl("apply --server-side --field-manager ci", &changed).exits(1);
    repair(&lab, "deploy/web", "--transfer ci --operation update --to ci");
    assert_eq!(items(&lab.get("rs")["items"]).len(), 1, "no rollout started");
    lab.try_kubectl("apply --server-side --field-manager ci", &changed).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn replicas_are_handed_to_an_autoscaler_without_a_reset() {
    let lab = Lab::new("handover");
    lab.ssa("gitops", &deployment("web", json!({"replicas": 3}), json!({})));
    lab.kubectl("autoscale deploy web --min 2 --max 5");
    lab.settle("web");
    lab.owners("fix deploy/web").says("--release gitops --field .spec.replicas --park handover");
    lab.owners("fix deploy/web --release gitops --field .spec.replicas")
        .exits(0)
        .says("These will be unowned: # .spec.replicas")
        .says("--park handover");
    repair(&lab, "deploy/web", "--release gitops --field .spec.replicas --park handover");
    lab.ssa("gitops", &deployment("web", json!({}), json!({})));
    assert_eq!(lab.get("deploy/web")["spec"]["replicas"], 3);
    assert_eq!(items(&lab.get("rs")["items"]).len(), 1, "no rollout started");

    // A client-side apply goes by its annotation, so no edit of ownership is promised to affect it.
    lab.csa(&deployment("old", json!({"replicas": 3}), json!({})));
    lab.sh("kubectl autoscale deploy old --min 2 --max 5 && kubectl set env deploy/old A=1").exits(0);
    lab.settle("old");
    lab.owners("fix deploy/old").says("kubectl apply edit-last-applied").never_says("--park");
    lab.owners("fix deploy/old --release 'kubectl-c*' --field .spec.replicas --park x")
        .says("prunes by its own record");
    lab.owners("fix deploy/old --transfer kubectl-set --to kubectl-client-side-apply")
        .exits(2)
        .says("never applies server-side");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_stale_patch_fails_and_changes_nothing_while_a_huge_one_goes_through() {
    let lab = Lab::new("stale-script");
    lab.ssa("old", &config_map("changed", json!({"a": "1"})));
    lab.ssa("old", &config_map("huge", (0..8000).map(|n| (format!("a-rather-long-key-{n}"), "")).collect::<Value>()));
    let script = lab.owners("fix cm --transfer old --to new").exits(0).stdout;
    assert!(script.lines().any(|line| line.len() > 200_000), "longer than Linux allows an argument to be");
    lab.write("fix.sh", script);
    lab.kubectl("label cm changed a=b");
    let before = lab.get("cm/changed");
    lab.sh("sh <fix.sh").exits(1).says("the object has been modified");
    assert_eq!(lab.get("cm/changed"), before);
    assert_eq!(column(&lab.get("cm/huge")["metadata"]["managedFields"], "manager"), ["new"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_patch_that_a_webhook_would_add_to_is_refused_and_one_without_rights_is_unverified() {
    let lab = Lab::new("fix-webhook");
    lab.ssa("old", &config_map("a", json!({"a": "1"})));
    lab.webhook("configmaps", |object| match object["metadata"]["name"] == "a" {
        true => json!({"allowed": true, "patch": [{"op": "add", "path": "/data/injected", "value": "1"}]}),
        false => json!({"allowed": true}),
    });
    let refused = lab.owners("fix cm/a --transfer old --to new").exits(2).says("would also change .data.injected");
    assert_eq!(refused.stdout, "");
    lab.grant("get", "configmaps");
    let fix =
        lab.owners("fix cm/a --transfer old --to new --token viewer-token -o json").exits(0).object()["fix"].take();
    assert_eq!((&fix["verified"], &fix["deletedByNextApply"]), (&json!(false), &json!([".data.a"])));
    lab.owners("fix cm/a --transfer old --to new --token viewer-token").says("unverified").never_says("viewer-token");
}
