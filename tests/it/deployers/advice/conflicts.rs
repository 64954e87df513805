//! The ways out of a conflict or an invalid apply.

use serde_json::{Value, json};

use super::APPLIERS;
use crate::deployers::case::*;
use crate::support::eventually;
use crate::support::lab::*;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::{self, *};

/// The tools that stop at a conflict.
const UNFORCED: [Tool; 2] = [KubectlServerSide, Helm4ServerSide];

#[test]
#[ignore = "live: run scripts/test"]
fn kubectl_and_helm_may_omit_match_or_force_a_hand_edit() {
    let case = Case::new("advice-conflict");
    for tool in UNFORCED {
        let deployed = case.deploy(tool, &config_map("a", json!({"a": "1", "b": "1"})));
        deployed.patch(json!({"data": {"a": "2"}}));
        deployed.plan(&deployed.manifest).exits(1).advises("or leave the field out").advises("--force-conflicts");

        deployed.then_deploying(&config_map("", json!({"b": "1"})), &[]);
        deployed.then_deploying(&config_map("", json!({"a": "2", "b": "1"})), &[]);
        deployed.pipeline.try_force(std::slice::from_ref(&deployed.manifest)).unwrap();
        assert_eq!(deployed.live()["data"], deployed.manifest["data"]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_deployer_that_never_conflicts_is_not_told_to_force_be_it_kubectl_helm_flux_or_argo() {
    let case = Case::new("advice-no-conflict");
    for tool in [KubectlClientSide, Helm3, Flux, ArgoClientSide, ArgoServerSide] {
        let deployed = case.deploy(tool, &config_map("a", json!({"a": "1", "b": "1"})));
        deployed.patch(json!({"data": {"a": "2"}}));

        deployed.plan(&deployed.manifest).gives(".plan.outcome", "applies").never_advises("--force-conflicts");
        deployed.then_deploying(&deployed.manifest, &[r#".data.a: "2" -> "1""#]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_stored_spelling_ends_a_conflict_of_kubectl_or_helm() {
    let case = Case::new("advice-spelling");
    let with_cpu = |cpu: &Value| idle("web", json!({"resources": {"limits": {"cpu": cpu}}}));
    for tool in UNFORCED {
        let deployed = case.deploy(tool, &with_cpu(&json!("1")));
        case.api.force_apply("other", &deployed.manifest).unwrap();

        let plan = deployed.plan(&with_cpu(&json!("1000m")));
        plan.exits(1).advises(r#"Write "1""#);
        assert!(deployed.changes_by_applying(&with_cpu(&json!("1000m"))).unwrap_err().contains("conflict"));
        deployed.then_deploying(&with_cpu(&plan.object["plan"]["conflicts"][0]["live"]), &[]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn merging_its_two_entries_ends_the_conflict_of_kubectl_or_helm_with_itself() {
    let case = Case::new("advice-self");
    let next = config_map("", json!({"a": "3", "b": "1"}));

    let helm = case.deploy(Helm4ServerSide, &config_map("a", json!({"a": "1", "b": "1"})));
    helm.patch_as("helm", json!({"data": {"a": "2"}}));
    helm.follow(helm.plan(&next).exits(1), "--transfer helm");
    helm.then_deploying(&next, &[r#".data.a: "2" -> "3""#]);

    let next = config_map("ci", next["data"].clone());
    case.api.create("ci", &config_map("ci", json!({"a": "2", "b": "1"}))).unwrap();
    let plan = case.ask("plan -f - --field-manager ci", std::slice::from_ref(&next));
    plan.exits(1).command_with("--transfer ci").inspect(|command| case.follow(command));
    case.claim("kubectl's exit code", case.try_kubectl("apply --server-side --field-manager ci", &next).code, 0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn taking_over_the_field_that_stays_makes_the_apply_valid_for_kubectl_helm_flux_and_argo() {
    let case = Case::new("advice-invalid");
    let next = idle("web", json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]}));
    let variable = format!(r#"{APP}.env[name="A"]"#);

    for tool in APPLIERS {
        let deployed = case.deploy(tool, &idle("web", json!({"env": [{"name": "A", "value": "1"}]})));
        deployed.patch_as("k9s", in_container(json!({"env": [{"name": "A", "value": "2"}]})));
        let plan = deployed.plan(&next);
        assert!(deployed.apply(&next).refusal.is_some(), "{tool}");

        deployed.follow(plan.exits(1).gives(".plan.outcome", "invalid"), "--transfer k9s");
        deployed.then_deploying(
            &next,
            &[
                &format!(r#"{variable}.value: "2" -> absent"#),
                &format!(r#"{variable}.valueFrom.secretKeyRef.key: absent -> "k""#),
                &format!(r#"{variable}.valueFrom.secretKeyRef.name: absent -> "s""#),
            ],
        );
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_null_removes_the_field_that_stays_in_a_patch_of_kubectl_helm_or_argo() {
    let case = Case::new("advice-null");
    let from_field = json!({"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}});
    let variable = format!(r#"{APP}.env[name="A"]"#);

    for tool in [KubectlClientSide, Helm3, ArgoClientSide] {
        let deployed = case.deploy(tool, &idle("web", json!({"env": [{"name": "A", "valueFrom": from_field}]})));
        deployed.kubectl("set env OBJECT A=x");
        deployed.plan(&deployed.manifest).exits(1).advises(&format!("{variable}.value stays")).advises("null");

        deployed.then_deploying(
            &idle("web", json!({"env": [{"name": "A", "value": null, "valueFrom": from_field}]})),
            &[
                &format!(r#"{variable}.value: "x" -> absent"#),
                &format!("{variable}.valueFrom.fieldRef: absent -> {}", from_field["fieldRef"]),
            ],
        );
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_default_in_the_way_is_applied_once_and_then_dropped_by_kubectl_helm_flux_and_argo() {
    let case = Case::new("advice-default");
    let with_strategy = |strategy: &Value| deployment("web", json!({"replicas": 0, "strategy": strategy}), json!({}));
    let recreating = with_strategy(&json!({"type": "Recreate"}));

    for tool in APPLIERS {
        let mut deployed = case.deploy(tool, &idle("web", json!({})));
        let plan = deployed.plan(&recreating);
        assert!(deployed.apply(&recreating).refusal.is_some(), "{tool}");
        plan.exits(1).gives(".plan.outcome", "invalid").advises("rollingUpdate");

        // Flux sends no apply that would change no value, so it never comes to own the default.
        let is_applied_once = tool != Flux;
        plan.has(
            "the advice to apply it once",
            plan.advice().concat().contains("Deploy once with the live values"),
            is_applied_once,
        );
        deployed.redeploy(&with_strategy(&deployed.live()["spec"]["strategy"]));
        assert_eq!(deployed.apply(&recreating).refusal.is_none(), is_applied_once, "{tool}");

        if !is_applied_once {
            plan.advises("kubectl patch");
            deployed.patch(json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}));
            deployed.then_deploying(&recreating, &[]);
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_field_added_to_the_manifest_survives_kubectls_migration() {
    let case = Case::new("advice-migration");
    case.csa(&config_map("a", json!({"db": "1", "cache": "1"})));
    case.ask("plan -f - --server-side", &[config_map("a", json!({"db": "1"}))])
        .advises(".data.cache")
        .advises("add it to the manifest");

    let completed = config_map("a", json!({"db": "1", "cache": "1"}));
    case.ask("plan -f - --server-side", std::slice::from_ref(&completed)).exits(0);
    case.try_kubectl("apply --server-side", &completed).exits(0);
    assert_eq!(case.get("cm/a")["data"], completed["data"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn kubectl_and_helm_are_warned_of_a_hand_edit_once_they_apply_data() {
    let case = Case::new("advice-string-data");
    let as_data = json!({"apiVersion": "v1", "kind": "Secret", "data": {"word": "Zmlyc3Q="}});
    for tool in UNFORCED {
        let deployed = case.deploy(tool, &secret("a", json!({"word": "first"})));
        deployed.patch(json!({"data": {"word": "c2Vjb25k"}}));

        deployed.plan(&deployed.manifest).advises("data in place of stringData");
        assert!(deployed.changes_by_applying(&as_data).unwrap_err().contains("conflict"), "{tool}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_transfer_clears_the_conflict_over_claim_templates() {
    let case = Case::new("advice-claim-templates");
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let template = json!({"metadata": {"name": "data"}, "spec": claim});
    let spec = json!({"replicas": 0, "serviceName": "db", "volumeClaimTemplates": [template]});
    let mut manifest = deployment("db", spec, json!({}));
    manifest["kind"] = "StatefulSet".into();

    let mut deployed = case.deploy(KubectlClientSide, &manifest);
    deployed.pipeline = Pipeline::new(&case, KubectlServerSide, &deployed.pipeline.name);
    eventually("the controller has seen it", || deployed.live()["status"]["observedGeneration"] == 1);
    assert!(deployed.changes_by_applying(&manifest).unwrap_err().contains(".spec.volumeClaimTemplates"));

    let plan = deployed.plan(&manifest);
    deployed.follow(plan.exits(1).never_advises("Pending"), "--transfer kubectl-client-side-apply");
    deployed.then_deploying(&manifest, &[]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn nobody_is_told_to_force_a_pods_spec() {
    let case = Case::new("advice-pod");
    let pod = |value: &str| {
        let container = json!({"name": "app", "image": "app:1", "env": [{"name": "Q", "value": value}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [container]}})
    };
    eventually("pods may be created", || case.api.create("kube-controller-manager", &pod("1")).is_ok());

    let why = case.ask("why pod/a 'env[Q]'", &[]);
    why.exits(0).never_advises("takes the field").mentions_one_of(&["cannot be changed", "immutable"]);
    assert_eq!(case.api.force_apply("anyone", &pod("2")).unwrap_err()["code"], 422);
}
