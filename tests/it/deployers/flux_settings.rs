//! The settings of a Kustomization or a HelmRelease, and what Flux itself does to a manifest. `flux diff` and
//! `flux build` are the judges where they cover a case.

use serde_json::{Value, json};

use super::case::*;
use crate::support::lab::*;
use crate::support::text;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::*;

const FORCE: &str = "kustomize.toolkit.fluxcd.io/force";

fn settings(name: &str) -> Value {
    config_map(name, json!({"a": "1", "b": "1"}))
}

/// What `flux diff` says of the object: an action, `unchanged` or `refused`.
fn verdict_of_flux(deployed: &Deployed, manifest: &Value) -> String {
    let diff = deployed.pipeline.flux_diff(&[deployed.named(manifest)]);
    let otherwise = if diff.outcome.code == 0 { "unchanged" } else { "refused" };
    diff.action_on(&deployed.live()).unwrap_or(otherwise).into()
}

/// A plan in the words of `flux diff`, which shows an object that is recreated as created.
fn verdict_of_plan(plan: &Answer) -> &'static str {
    let is_deleted = !plan.notes("recreated").is_empty() || !plan.notes("left-deleted").is_empty();
    match text(&plan.object["plan"]["outcome"]).as_str() {
        _ if is_deleted => "created",
        "invalid" => "refused",
        "skips" => "skipped",
        "applies" if plan.object["plan"]["changes"] == json!([]) => "unchanged",
        "applies" => "drifted",
        _ => "no plan",
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_plan_agrees_with_flux_diff_on_what_normalising_changes() {
    let case = Case::new("flux-normalise");
    let with_pod = |name, key: &str, value: Value| {
        let mut manifest = idle(name, json!({}));
        manifest["spec"]["template"]["spec"][key] = value;
        manifest
    };
    let in_pod = |fields: Value| json!({"spec": {"template": {"spec": fields}}});
    let ports = |target: Value| json!({"spec": {"ports": [{"port": 80, "targetPort": target}]}});
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "policy", json!({"policyTypes": ["Ingress"]}));

    // The manifest, an edit by a manager that Flux does not take over, and what Flux then does.
    let table = [
        (with_pod("unknown", "hostNetwrk", true.into()), json!({}), "unchanged"),
        (with_pod("zero", "hostPID", false.into()), in_pod(json!({"hostPID": true})), "unchanged"),
        (
            with_pod("pointer", "enableServiceLinks", false.into()),
            in_pod(json!({"enableServiceLinks": true})),
            "drifted",
        ),
        (service("target", json!({"ports": [{"port": 80}]})), ports(8080.into()), "drifted"),
        (policy, json!({"spec": {"podSelector": {"matchLabels": {"a": "1"}}}}), "drifted"),
        (config_map("null", json!({"a": null})), json!({"data": {"a": "1"}}), "drifted"),
    ];
    for (manifest, edit, expected) in table {
        let deployed = case.deploy(Flux, &manifest);
        deployed.patch_as("k9s", edit);
        assert_eq!(verdict_of_flux(&deployed, &manifest), expected, "{manifest}");

        let plan = deployed.plan(&manifest);
        plan.has("the verdict", verdict_of_plan(&plan), expected);
        assert_eq!(deployed.changes_by_applying(&manifest).unwrap().is_empty(), expected == "unchanged");
    }

    let deployed = case.deploy(Flux, &idle("misfit", json!({})));
    let misfit = idle("", json!({"env": [{"name": "A", "value": 0}]}));
    assert_eq!(verdict_of_flux(&deployed, &misfit), "refused");
    deployed.plan(&misfit).gives(".plan.outcome", "invalid");

    let new = with_pod("new", "hostNetwrk", true.into());
    case.ask("plan -f - --client flux", &[new]).exits(0).gives(".plan.outcome", "creates");
}

#[test]
#[ignore = "live: run scripts/test"]
fn flux_deletes_a_key_of_string_data_that_leaves_the_manifest() {
    let case = Case::new("flux-string-data");
    let deployed = case.deploy(Flux, &secret("keys", json!({"a": "one", "b": "two"})));
    let fewer = secret("", json!({"a": "one"}));
    assert_eq!(verdict_of_flux(&deployed, &fewer), "drifted");

    deployed.plan(&fewer).gives(".plan.changes[0].path", ".data.b").gives(".plan.stays", json!([]));
    assert_eq!(deployed.apply(&fewer).object["data"], json!({"a": "b25l"}));

    let numeral = deployed.named(&secret("", json!({"a": "1"})));
    case.write("built.yaml", deployed.pipeline.flux_build(&[numeral]));
    case.ask("plan -f built.yaml --show-secrets", &[]).exits(0).gives(".plan.changes[0].wanted", "MQ==");
    deployed.plan(&secret("", json!({"a": 1}))).gives(".plan.outcome", "invalid");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_forcing_flux_deletes_the_object_whenever_its_dry_run_is_invalid() {
    let case = Case::new("flux-force-any");
    let forcing = |name, container| annotated(idle(name, container), FORCE, "enabled");
    let from_field = json!({"env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]});

    // A hand edit makes the merged object invalid, and no field is immutable.
    let deployed = case.deploy(Flux, &forcing("merged", from_field));
    deployed.kubectl("set env OBJECT A=1");
    assert_eq!(verdict_of_flux(&deployed, &deployed.manifest), "created");
    let plan = deployed.plan(&deployed.manifest);
    plan.exits(1).gives(".plan.outcome", "applies").notes_that("recreated", "lost");
    deployed.drift_from_file().notes_that("recreated", "DELETED");
    case.piping(deployed.manifest.to_string(), "plan -f -").says("1 deletion").says("is DELETED and created again");

    let uid = deployed.live()["metadata"]["uid"].take();
    assert_ne!(deployed.apply(&deployed.manifest).object["metadata"]["uid"], uid);

    // The manifest itself is invalid, by a rule that only the server knows.
    let deployed = case.deploy(Flux, &forcing("invalid", json!({})));
    let invalid = deployed.named(&forcing("", json!({"imagePullPolicy": "Sometimes"})));
    assert_eq!(verdict_of_flux(&deployed, &invalid), "created");
    deployed.plan(&invalid).exits(1).gives(".plan.outcome", "invalid").notes_that("left-deleted", "DELETED");
    case.piping(invalid.to_string(), "plan -f -").says("FAILS on 1 invalid object; also 1 deletion").says("It is lost");
    assert_eq!(deployed.apply(&invalid).object, Value::Null);

    // A manifest that does not fit the schema is answered with 500, which deletes nothing.
    let deployed = case.deploy(Flux, &forcing("misfit", json!({})));
    let misfit = forcing("", json!({"args": "a"}));
    assert_eq!(verdict_of_flux(&deployed, &misfit), "refused");
    let plan = deployed.plan(&misfit);
    plan.has("the verdict", verdict_of_plan(&plan), "refused");
}

#[test]
#[ignore = "live: run scripts/test"]
fn flux_may_recreate_a_service_with_the_node_port_that_it_holds() {
    let case = Case::new("flux-force-port");
    let mut deployed = case.deploy(Flux, &service("web", json!({"type": "NodePort", "ports": [{"port": 80}]})));
    deployed.pipeline.configure(json!({"spec": {"force": true}}));
    let live = deployed.live();
    deployed.manifest["spec"]["ports"][0]["nodePort"] = live["spec"]["ports"][0]["nodePort"].clone();
    deployed.manifest["spec"]["clusterIP"] =
        if live["spec"]["clusterIP"] == "10.0.0.77" { "10.0.0.78" } else { "10.0.0.77" }.into();

    deployed.plan(&deployed.manifest).exits(1).gives(".plan.outcome", "applies").notes_that("recreated", "DELETED");
    assert_eq!(deployed.apply(&deployed.manifest).object["spec"]["clusterIP"], deployed.manifest["spec"]["clusterIP"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_finalizer_of_a_flux_controller_does_not_make_flux_the_deployer() {
    let case = Case::new("flux-finalizer");
    for controller in ["helm-controller", "kustomize-controller"] {
        let deployed = case.deploy(KubectlClientSide, &settings(controller));
        let_a_second_pass();
        deployed.patch_as(controller, json!({"metadata": {"finalizers": ["finalizers.fluxcd.io/test"]}}));

        deployed.drift().is_clean().deployer("kubectl").gives(".drift.baseline", "last-applied");
        deployed.ask("scan OBJECT").exits(0);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_ignore_rule_of_flux_does_not_save_what_kubectl_added() {
    let case = Case::new("flux-ignore-added");
    let variants = [
        ("field", json!(["/data/a", "/data/added"]), "reverts"),
        // The whole map differs because of `a`, and is sent with its live value.
        ("parent", json!(["/data"]), "leaves"),
    ];
    for (name, paths, fate) in variants {
        let deployed = case.deploy(Flux, &settings(name));
        deployed.pipeline.configure(json!({"spec": {"ignore": [{"paths": paths}]}}));
        deployed.patch(json!({"data": {"a": "2", "added": "2"}}));

        deployed.expect(&[("changed", ".data.a", "leaves"), ("added", ".data.added", fate)]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_file_that_flux_has_yet_to_build_predicts_nothing() {
    let case = Case::new("flux-build");
    let pipeline = Pipeline::new(&case, Flux, "web");
    let substitute = json!({"substitute": {"TAG": "2"}});
    pipeline.configure(json!({"spec": {"targetNamespace": case.namespace, "postBuild": substitute}}));
    let deployed = case.deploy_through(pipeline, &idle("", json!({"image": "app:${TAG}"})));
    deployed.kubectl("set image OBJECT app=app:3");
    let image = format!("{APP}.image");

    deployed.drift_from_file().predicts(&image, "unknown").notes_that("transformed", "postBuild");
    deployed.plan(&deployed.manifest).exits(2).mentions_one_of(&["flux build kustomization"]);

    case.write("built.yaml", deployed.pipeline.flux_build(std::slice::from_ref(&deployed.manifest)));
    case.ask("drift -f built.yaml", &[]).finds(&[("changed", &image, "reverts")]).lacks_note("transformed");
    let plan = case.ask("plan -f built.yaml", &[]);
    plan.lacks_note("transformed").plans_changes(&deployed.changes_by_applying(&deployed.manifest).unwrap());
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_target_namespace_of_flux_counts_where_it_changes_more_than_the_place() {
    let case = Case::new("flux-target");
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": "elsewhere"}],
    });
    let deploy = |name, manifest| {
        let pipeline = Pipeline::new(&case, Flux, name);
        pipeline.configure(json!({"spec": {"targetNamespace": case.namespace}}));
        case.deploy_through(pipeline, manifest)
    };

    let bound = deploy("binding", &binding);
    assert_eq!(bound.live()["subjects"][0]["namespace"], case.namespace);
    bound.plan(&binding).exits(2).mentions_one_of(&["targetnamespace"]);

    let plain = settings("");
    deploy("plain", &plain).plan(&plain).exits(0).gives(".plan.changes", json!([]));
}

#[test]
#[ignore = "live: run scripts/test"]
fn values_that_flux_decrypts_are_not_compared_and_their_keys_are() {
    let case = Case::new("flux-sops");
    let deployed = case.deploy(Flux, &secret("keys", json!({"a": "one", "b": "two"})));
    let ciphertext = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]";
    let mut encrypted = deployed.named(&secret("", json!({"a": ciphertext, "b": ciphertext})));
    encrypted["sops"] = json!({"mac": ciphertext, "version": "3.9.0"});

    deployed.plan(&encrypted).exits(1).gives(".plan.outcome", "invalid").notes_that("encrypted", "decryption");

    deployed.pipeline.configure(json!({"spec": {"decryption": {"provider": "sops"}}}));
    case.write("encrypted.json", encrypted.to_string());
    case.write("masked.yaml", deployed.pipeline.flux_build(&[encrypted]));
    for file in ["encrypted.json", "masked.yaml"] {
        let plan = case.ask(&format!("plan -f {file}"), &[]);
        plan.exits(0)
            .gives(".plan.changes", json!([]))
            .gives(".plan.source", "estimate")
            .notes_that("encrypted", "SOPS");
        case.ask(&format!("drift -f {file}"), &[]).exits(3).finds(&[]).notes_that("encrypted", "SOPS");
    }

    deployed.patch(json!({"stringData": {"a": "edited"}, "data": {"b": null}}));
    let edits = [("changed", ".data.a", "reverts"), ("removed", ".data.b", "reverts")];
    for file in ["encrypted.json", "masked.yaml"] {
        case.ask(&format!("drift -f {file}"), &[]).exits(1).finds(&edits);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_of_flux_upgrades_by_the_method_that_it_asks_for() {
    let case = Case::new("flux-helm-method");
    let variants = [
        ("forced", json!({"force": true}), "server-side", "leaves"),
        ("patched", json!({"serverSideApply": "disabled"}), "client-side", "leaves"),
        ("replaced", json!({"serverSideApply": "disabled", "force": true}), "replace", "reverts"),
    ];
    for (name, upgrade, method, fate) in variants {
        let deployed = case.deploy(FluxHelm, &settings(name));
        deployed.pipeline.configure(json!({"spec": {"upgrade": upgrade}}));
        deployed.patch(json!({"data": {"a": "2", "added": "2"}}));

        let reports = deployed.expect(&[("changed", ".data.a", "reverts"), ("added", ".data.added", fate)]);
        reports.from_cluster.gives(".deployer.method", method);
        deployed.drift().deployer("flux");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_post_renderer_of_a_flux_helm_release_counts_for_the_files_that_it_targets() {
    let case = Case::new("flux-helm-post");
    let deployed = case.deploy(FluxHelm, &settings("web"));
    deployed.patch(json!({"data": {"a": "2"}}));
    let patch_for = |kind: &str| {
        let patches = json!([{"target": {"kind": kind}, "patch": "[{op: remove, path: /data/a}]"}]);
        deployed.pipeline.configure(json!({"spec": {"postRenderers": [{"kustomize": {"patches": patches}}]}}));
    };

    patch_for("Secret");
    deployed.drift_from_file().predicts(".data.a", "reverts").lacks_note("transformed");

    patch_for("ConfigMap");
    deployed.drift_from_file().predicts(".data.a", "unknown").notes_that("transformed", "postRenderers");
    deployed.plan(&deployed.manifest).exits(2).mentions_one_of(&["postrenderers"]);
    // Helm stores the manifest after its post-renderers.
    deployed.drift().predicts(".data.a", "reverts").lacks_note("transformed");
}

#[test]
#[ignore = "live: run scripts/test"]
fn nothing_is_predicted_from_a_flux_or_helm_resource_that_deploys_to_another_cluster() {
    let case = Case::new("flux-remote");
    for tool in [Flux, FluxHelm] {
        let deployed = case.deploy(tool, &settings("web"));
        deployed.pipeline.configure(json!({"spec": {"kubeConfig": {"secretRef": {"name": "staging"}}}}));
        deployed.patch(json!({"data": {"a": "2"}}));

        deployed.drift_from_file().predicts(".data.a", "unknown").notes_that("unforeseeable", "kubeConfig");
        deployed.plan(&deployed.manifest).gives(".plan.source", "estimate").notes_that("unforeseeable", "kubeConfig");
    }
}
