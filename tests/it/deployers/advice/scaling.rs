//! Handing `replicas` over to an autoscaler.

use serde_json::{Value, json};

use super::APPLIERS;
use crate::deployers::case::*;
use crate::support::lab::*;
use crate::support::tools::Tool::{self, *};

fn web(name: &str, spec: Value) -> Value {
    let mut manifest = deployment(name, spec, json!({}));
    // A paused Deployment starts no pods.
    manifest["spec"]["paused"] = true.into();
    manifest
}

/// It declares 3 replicas. With no metrics the real autoscaler never acts, so a test scales in its name.
fn autoscaled<'a>(case: &'a Case, tool: Tool, name: &str) -> (Deployed<'a>, Value) {
    let deployed = case.deploy(tool, &web(name, json!({"replicas": 3})));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployed.pipeline.name});
    let autoscaler = json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": deployed.pipeline.name},
        "spec": {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 9},
    });
    case.api.create("kubectl-autoscale", &autoscaler).unwrap();
    (deployed, web(name, json!({})))
}

fn scale_to_five(deployed: &Deployed) {
    deployed.case.api.scale("kube-controller-manager", &deployed.manifest, 5).unwrap();
}

/// The commands that speak of an autoscaler.
const ADVISERS: [&str; 3] = ["why", "plan", "fix"];

fn ask<'a>(deployed: &Deployed<'a>, adviser: &str) -> Answer<'a> {
    match adviser {
        "why" => deployed.ask("why OBJECT .spec.replicas"),
        "plan" => deployed.plan(&deployed.manifest),
        _ => deployed.ask("fix OBJECT"),
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn replicas_are_taken_out_of_last_applied_before_they_leave_the_manifest() {
    let case = Case::new("advice-last-applied");
    case.write("editor", r#"grep -v '^  replicas:' "$1" >"$1.new" && mv "$1.new" "$1""#);

    for tool in [KubectlClientSide, ArgoClientSide] {
        let (unadvised, without) = autoscaled(&case, tool, "unadvised");
        scale_to_five(&unadvised);
        assert_eq!(unadvised.apply(&without).object["spec"]["replicas"], 1);

        for adviser in ADVISERS {
            let (deployed, without) = autoscaled(&case, tool, adviser);
            scale_to_five(&deployed);

            if let Some(command) = ask(&deployed, adviser).command_with("apply edit-last-applied") {
                deployed.run_harmless(&format!("export KUBE_EDITOR='sh editor'; {command}"));
            }
            deployed.then_deploying(&without, &[]);
            // kubectl now owns the annotation, but nobody has applied by hand.
            deployed.drift().is_clean().gives(".deployer.manager", tool.manager());
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn replicas_are_parked_while_kubectl_helm_flux_or_argo_is_their_only_owner() {
    let case = Case::new("advice-park");
    for tool in APPLIERS {
        for adviser in ADVISERS {
            let (deployed, without) = autoscaled(&case, tool, adviser);
            deployed.follow(ask(&deployed, adviser).never_advises("If it is dropped"), "--park");
            deployed.then_deploying(&without, &[]);
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn kubectl_helm_flux_and_argo_may_omit_replicas_once_the_autoscaler_has_scaled() {
    let case = Case::new("advice-omit");
    for tool in APPLIERS {
        let (deployed, without) = autoscaled(&case, tool, "web");
        scale_to_five(&deployed);

        for adviser in ["why", "plan"] {
            ask(&deployed, adviser).advises("omit").never_advises("--park").never_advises("edit-last-applied");
        }
        assert_eq!(deployed.changes_by_applying(&without), Ok([].into()), "{tool}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn no_command_saves_replicas_from_helm_3_or_a_replace_so_the_reset_is_foretold() {
    let case = Case::new("advice-reset");
    for tool in [Helm3, ArgoReplace] {
        let (deployed, without) = autoscaled(&case, tool, "web");
        scale_to_five(&deployed);

        for adviser in ["why", "plan"] {
            let answer = ask(&deployed, adviser);
            answer.never_advises("--park").never_advises("edit-last-applied").never_advises("is safe");
            let on_scaling: Vec<_> = answer.advice().into_iter().filter(|advice| advice.contains("HPA")).collect();
            let warns =
                on_scaling.iter().any(|advice| ["reset", "default", " 1"].iter().any(|word| advice.contains(word)));
            answer.has(&format!("a warning in {on_scaling:?}"), warns, true);
        }

        let plan = deployed.plan(&without);
        let changes = deployed.changes_by_applying(&without).unwrap();
        assert_eq!(Vec::from_iter(&changes), [".spec.replicas: 5 -> 1"]);
        plan.exits(1).plans_changes(&changes);
    }
}
