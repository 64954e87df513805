//! The next step of each of `scan`'s findings.

use serde_json::{Value, json};

use super::APPLIERS;
use crate::deployers::case::*;
use crate::support::eventually;
use crate::support::lab::*;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::*;

fn settings(name: &str) -> Value {
    config_map(name, json!({"a": "1"}))
}

/// The finding must be there, and its next step must end it.
#[track_caller]
fn resolve(deployed: &Deployed, code: &str) {
    let question = format!("scan OBJECT --only {code}");
    deployed.follow(deployed.ask(&question).exits(1), "kubectl owners fix");
    deployed.ask(&question).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn other_entries_are_handed_to_kubectl_helm_flux_or_argo_which_then_prunes() {
    let case = Case::new("advice-entries");
    for tool in APPLIERS {
        let holders = [("split-manager", tool.manager()), ("placeholder-manager", "before-first-apply")];
        for (code, holder) in holders {
            let deployed = case.deploy(tool, &settings(code));
            deployed.patch_as(holder, json!({"data": {"extra": "2"}}));

            resolve(&deployed, code);
            deployed.then_deploying(&deployed.manifest, &[r#".data.extra: "2" -> absent"#]);
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_former_applier_hands_its_fields_to_helm_flux_or_argo() {
    let case = Case::new("advice-former");
    for tool in [Helm4ServerSide, Flux, ArgoServerSide] {
        for (name, question) in [("scan", "scan OBJECT --only multiple-deployers"), ("fix", "fix OBJECT")] {
            let deployed = case.deploy(tool, &settings(name));
            case.api.force_apply("pulumi-kubernetes", &deployed.named(&config_map("", json!({"extra": "2"})))).unwrap();
            case.api.edit_entries(&deployed.manifest, |entries| {
                let former = entries.iter().position(|entry| entry["manager"] == "pulumi-kubernetes").unwrap();
                entries[former]["time"] = "2020-01-01T00:00:00Z".into();
                // The server ignores an edit of nothing but a time.
                entries[former]["fieldsV1"]["f:data"]["f:a"] = json!({});
            });

            deployed.follow(&deployed.ask(question), &format!("--transfer pulumi-kubernetes --to {}", tool.manager()));
            deployed.then_deploying(&deployed.manifest, &[r#".data.extra: "2" -> absent"#]);
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_secret_is_migrated_before_its_annotation_is_removed() {
    let case = Case::new("advice-secret");
    for (name, key, [first, second]) in [("text", "stringData", ["1", "2"]), ("bytes", "data", ["MQ==", "Mg=="])] {
        let secret =
            |values: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, key: values});
        let mut deployed = case.deploy(KubectlClientSide, &secret(json!({"keep": first, "old": first})));
        deployed.pipeline = Pipeline::new(&case, KubectlServerSide, &deployed.pipeline.name);
        let scan = || deployed.ask("scan OBJECT --only secret-in-last-applied");

        deployed.follow(scan().exits(1), "--transfer kubectl-client-side-apply --to kubectl");
        let changes = [r#".data.keep: "MQ==" -> "Mg==""#, r#".data.old: "MQ==" -> absent"#];
        deployed.then_deploying(&secret(json!({"keep": second})), &changes);

        // The annotation was handed over with the rest, so that apply has pruned it too.
        case.claim("the annotation", &deployed.live()["metadata"]["annotations"][LAST_APPLIED], &Value::Null);
        scan().exits(0);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_annotation_of_a_secret_that_is_already_applied_server_side_is_simply_removed() {
    let case = Case::new("advice-migrated-secret");
    let secret = |data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": data});
    let mut deployed = case.deploy(KubectlClientSide, &secret(json!({"keep": "MQ==", "old": "MQ=="})));
    deployed.pipeline = Pipeline::new(&case, KubectlServerSide, &deployed.pipeline.name);
    deployed.redeploy(&secret(json!({"keep": "Mg==", "old": "MQ=="})));
    assert!(deployed.live()["metadata"]["annotations"][LAST_APPLIED].is_string());

    let question = "scan OBJECT --only secret-in-last-applied";
    deployed.follow(deployed.ask(question).exits(1), "kubectl annotate");
    let changes = [r#".data.keep: "Mg==" -> "MQ==""#, r#".data.old: "MQ==" -> absent"#];
    deployed.then_deploying(&secret(json!({"keep": "MQ=="})), &changes);
    deployed.ask(question).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn rewriting_a_dead_api_version_lets_the_apply_through() {
    let case = Case::new("advice-dead-version");
    let group = case.define_widgets(&["v1", "v1alpha1"]);
    let widget = |version: &str| {
        let api_version = format!("{group}/{version}");
        json!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": "a"}, "spec": {"size": 1}})
    };
    let mut deployed = case.deploy(KubectlServerSide, &widget("v1alpha1"));
    deployed.manifest = deployed.named(&widget("v1"));
    case.define_widgets(&["v1"]);
    eventually("every apply fails", || case.api.dry_run_forced_apply("kubectl", &deployed.manifest).is_err());

    resolve(&deployed, "dead-api-version");
    deployed.then_deploying(&deployed.manifest, &[]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_next_step_that_only_looks_closer_runs_and_changes_nothing() {
    let case = Case::new("advice-look");
    let edited = case.deploy(KubectlClientSide, &settings("edited"));
    edited.patch(json!({"data": {"a": "2"}}));

    let rewritten = case.deploy(KubectlClientSide, &settings("rewritten"));
    let mut copy = rewritten.live();
    copy["data"]["a"] = "2".into();
    case.try_kubectl("replace", &copy).exits(0);

    let untracked = case.deploy(KubectlServerSide, &settings("untracked"));
    untracked.patch(json!([{"op": "replace", "path": "/metadata/managedFields", "value": [{}]}]));

    for (deployed, code) in [(edited, "hand-edit"), (rewritten, "stale-last-applied"), (untracked, "untracked")] {
        let before = deployed.live();
        if let Some(command) =
            deployed.ask(&format!("scan OBJECT --only {code}")).exits(1).command_with("kubectl owners")
        {
            let outcome = case.sh(&command);
            case.claim_that(
                outcome.code < 2 && !outcome.stdout.is_empty(),
                &format!("`{command}`: {}", outcome.stderr),
            );
        }
        case.claim("the object afterwards", deployed.live(), before);
    }
}
