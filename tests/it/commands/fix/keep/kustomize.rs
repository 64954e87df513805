//! `--keep=kustomize`, followed with the kustomize in kubectl.

use serde_json::json;

use super::*;
use crate::support::argocd::Source;
use crate::support::lab::config_map;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::*;
use crate::support::{column, text};

const WITH_PATCH: &str = "patches: [{path: keep.yaml}]\n";

#[test]
#[ignore = "live: run scripts/test"]
fn a_patch_keeps_the_edits_and_the_order_under_both_methods() {
    let lab = Lab::new("keep-kustomize");
    for (prefix, flags) in [("client-", ""), ("server-", "--server-side")] {
        let name = &format!("{prefix}web");
        let overlay = format!("resources: [../base]\nnamespace: keep-kustomize\nnamePrefix: {prefix}\n");
        lab.write("base/kustomization.yaml", "resources: [all.yaml]");
        lab.write("base/all.yaml", stream(&application("web")));
        lab.write("prod/kustomization.yaml", &overlay);
        lab.kubectl(&format!("apply {flags} -k prod"));
        edit(&lab, name);
        remove(&lab, name);
        let edited = state(&lab, name);

        let kept = lab.owners("fix --keep -k prod").exits(0).says("the folder of -k").never_says("proxy:1");
        lab.write("prod/keep.yaml", kept.stdout);
        lab.write("prod/kustomization.yaml", overlay + WITH_PATCH);
        lab.kubectl(&format!("apply {flags} -k prod"));

        assert_eq!(state(&lab, name), edited, "{flags}");
        lab.owners("drift -k prod").exits(0);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn custom_resources_generators_and_later_settings_are_minded() {
    let lab = Lab::new("keep-generated");
    let group = lab.define_widgets(&["v1"]);
    let metadata = json!({"name": "w", "namespace": "keep-generated"});
    let spec = json!({"rules": [{"id": 1}, {"id": 2}], "tags": ["a", "b"], "atomicMap": {"a": "1", "b": "1"}});
    let widget = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": metadata, "spec": spec});

    let kustomization = "resources: [all.yaml]\nlabels: [{pairs: {team: shop}}]\nimages: [{name: app, newTag: '1.5'}]\n\
                         configMapGenerator: [{name: settings, literals: [a=1]}]\n";
    lab.write("app/all.yaml", stream(&[widget, application("web").remove(0)]));
    lab.write("app/kustomization.yaml", kustomization);
    lab.kubectl("apply -k app");

    let patch =
        json!({"spec": {"rules": [{"id": 2, "value": "new"}, {"id": 3}], "tags": ["b"], "atomicMap": {"a": null}}});
    lab.kubectl(&format!("patch widgets.{group}/w --type merge -p '{patch}'"));
    lab.kubectl("set image deploy/web app=app:2 proxy=proxy:2");
    lab.kubectl("label deploy/web --overwrite team=other");
    let env = "/spec/template/spec/containers/1/env";
    let swap = json!([{"op": "move", "from": format!("{env}/0"), "path": format!("{env}/1")}]);
    lab.kubectl(&format!("patch deploy/web --type json -p '{swap}'"));
    lab.sh(r#"kubectl patch $(kubectl get cm -o name | grep settings) -p '{"data": {"a": "2"}}'"#).exits(0);
    let edited = lab.get(&format!("widgets.{group}/w"))["spec"].clone();

    let kept = lab.owners("fix --keep -k app").exits(1).says("`images` sets it").says("gets a new name");
    lab.write("app/keep.yaml", kept.says("`labels` sets it").never_says("app:2").stdout);
    lab.write("app/kustomization.yaml", format!("{kustomization}{WITH_PATCH}"));
    lab.sh("kubectl kustomize app").exits(0).says("a: \"2\"").says("proxy:2").says("app:1.5");
    lab.kubectl("apply -k app");
    assert_eq!(lab.get(&format!("widgets.{group}/w"))["spec"], edited);
    assert_eq!(column(&lab.get("deploy/web").pointer(env).unwrap().clone(), "name"), ["A", "B", "OLD"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn argo_gets_a_patch_for_its_kustomization() {
    let lab = Lab::new("keep-argo-patch");
    for tool in [ArgoClientSide, ArgoServerSide] {
        let name = &tool.to_string();
        let mut pipeline = Pipeline::new(&lab, tool, name);
        pipeline.source = Source::Kustomize;
        pipeline.deploy(&application(name));
        edit(&lab, name);
        let edited = state(&lab, name);

        let kept = lab.owners(&format!("fix --keep --for application/{name}")).exits(0).says("`patches`");
        let (all, kustomization) = (stream(&application(name)), format!("resources: [all.yaml]\n{WITH_PATCH}"));
        let argo = pipeline.application();
        argo.commit_files(&[("all.yaml", &all), ("kustomization.yaml", &kustomization), ("keep.yaml", &kept.stdout)]);
        argo.sync().unwrap();
        assert_eq!(state(&lab, name), edited, "{tool}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_patch_lets_a_workload_follow_its_generator() {
    let lab = Lab::new("keep-hash");
    let container = json!({"envFrom": [{"configMapRef": {"name": "settings"}}]});
    lab.write("app/web.yaml", stream(&[deployment("web", json!({"replicas": 0}), container)]));
    let kustomization = |mode: &str| {
        let generator = format!("configMapGenerator: [{{name: settings, literals: [mode={mode}]}}]");
        format!("resources: [web.yaml]\nnamePrefix: prod-\n{generator}\n")
    };
    lab.write("app/kustomization.yaml", kustomization("old"));
    lab.kubectl("apply -k app");

    let sources = "/spec/template/spec/containers/0/envFrom";
    let edit = json!([{"op": "add", "path": format!("{sources}/-"), "value": {"configMapRef": {"name": "extra"}}}]);
    lab.kubectl(&format!("patch deploy/prod-web --type json -p '{edit}'"));
    lab.write("app/keep.yaml", lab.owners("fix --keep -k app").exits(0).stdout);
    lab.write("app/kustomization.yaml", kustomization("new") + WITH_PATCH);
    lab.kubectl("apply -k app");

    let sources = lab.get("deploy/prod-web").pointer(sources).unwrap().clone();
    let generated = sources[0]["configMapRef"]["name"].as_str().unwrap();
    assert_eq!(lab.get(&format!("cm/{generated}"))["data"]["mode"], "new");
    assert_eq!(sources[1]["configMapRef"]["name"], "extra");
}

/// A base of `manifests` under an overlay that rewrites much, applied. It returns the overlay's file.
fn apply_overlay(lab: &Lab, manifests: &[Value], flags: &str) -> String {
    let overlay = format!(
        "resources: [../base]\nnamespace: {}\nnamePrefix: prod-\n\
         images: [{{name: app, newName: example.com/app, newTag: '1'}}]\n\
         configMapGenerator: [{{name: settings, files: [mode=mode.txt]}}]\n",
        lab.namespace
    );
    lab.write("base/kustomization.yaml", "resources: [all.yaml]");
    lab.write("base/all.yaml", stream(manifests));
    lab.write("prod/mode.txt", "old");
    lab.write("prod/kustomization.yaml", &overlay);
    lab.kubectl(&format!("apply {flags} -k prod"));
    overlay
}

fn append_to(lab: &Lab, object: &str, list: &str, item: Value) {
    let patch = json!([{"op": "add", "path": format!("{list}/-"), "value": item}]);
    lab.kubectl(&format!("patch {object} --type json -p '{patch}'"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_edit_that_kustomize_would_rewrite_is_not_kept() {
    let binding = yaml(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: web},
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view},
          subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: alice}]}",
    );
    for (namespace, flags) in [("keep-rewritten", ""), ("keep-rewritten-ssa", "--server-side")] {
        let lab = Lab::new(namespace);
        let overlay =
            apply_overlay(&lab, &[binding.clone(), deployment("web", json!({"replicas": 0}), json!({}))], flags);

        let account = json!({"kind": "ServiceAccount", "name": "default", "namespace": "kube-system"});
        append_to(&lab, "rolebinding/prod-web", "/subjects", account);
        append_to(&lab, "deploy/prod-web", "/spec/template/spec/containers", json!({"name": "side", "image": "app:2"}));
        lab.kubectl("set image deploy/prod-web app=example.com/app:hot");
        lab.kubectl("label deploy/prod-web hotfix=yes");

        let kept = lab.owners("fix --keep -k prod").exits(1);
        let kept = kept
            .says(".subjects is not kept: the kustomization rewrites it")
            .says("containers[side] is not kept: the kustomization's `images` sets it")
            .says("containers[app].image is not kept: the kustomization's `images` sets it");
        assert_eq!(yaml(&kept.stdout)["metadata"], json!({"name": "web", "labels": {"hotfix": "yes"}}));

        lab.write("prod/keep.yaml", kept.stdout);
        lab.write("prod/kustomization.yaml", overlay.replace("'1'", "'3'") + WITH_PATCH);
        lab.sh("kubectl kustomize prod").exits(0).says("example.com/app:3").never_says("kube-system");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_patch_lets_any_reference_follow_its_generator() {
    let lab = Lab::new("keep-role-hash");
    let role = yaml(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: web},
          rules: [{apiGroups: [''], resources: [configmaps], resourceNames: [settings], verbs: [get]}]}",
    );
    let overlay = apply_overlay(&lab, &[role, deployment("web", json!({"replicas": 0}), json!({}))], "");
    let generated = || lab.get("role/prod-web")["rules"][0]["resourceNames"][0].take();

    let old = generated();
    append_to(&lab, "role/prod-web", "/rules/0/verbs", "watch".into());
    lab.kubectl(&format!("set env deploy/prod-web --from cm/{}", text(&old)));
    lab.write("prod/keep.yaml", lab.owners("fix --keep -k prod").exits(0).never_says("was not built").stdout);

    lab.write("prod/mode.txt", "new");
    lab.owners("fix --keep -k prod").exits(1).says("If its generator has changed");
    lab.write("prod/kustomization.yaml", overlay + WITH_PATCH);
    lab.kubectl("apply -k prod");

    let variable = lab.get("deploy/prod-web")["spec"]["template"]["spec"]["containers"][0]["env"][0].take();
    assert_eq!(variable["valueFrom"]["configMapKeyRef"]["name"], generated());
    assert_eq!(lab.get(&format!("cm/{}", text(&generated())))["data"]["mode"], "new");
    assert_eq!(lab.get("role/prod-web")["rules"][0]["verbs"], json!(["get", "watch"]));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_patch_names_the_namespace_of_the_base_and_leaves_other_text_alone() {
    let lab = Lab::new("keep-base-namespace");
    let mut routes = config_map("routes", json!({"canary": "web-5c6d7f8b94", "stable": "old"}));
    routes["metadata"]["namespace"] = "elsewhere".into();
    let overlay = apply_overlay(&lab, &[routes], "");

    lab.kubectl(r#"patch cm/prod-routes -p '{"data": {"stable": "web-5c6d7f8b94"}}'"#);
    lab.owners("fix --keep=kustomize cm/prod-routes").exits(0).says("stable: web-5c6d7f8b94").says("was not built");

    lab.write("prod/keep.yaml", lab.owners("fix --keep -k prod").exits(0).stdout);
    lab.write("prod/kustomization.yaml", overlay + WITH_PATCH);
    lab.kubectl("apply -k prod");
    assert_eq!(lab.get("cm/prod-routes")["data"]["stable"], "web-5c6d7f8b94");
}
