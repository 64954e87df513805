//! The place to edit, where that is not the file or the chart that declares the object. Each is judged by editing it.

use serde_json::json;

use super::*;
use crate::support::argocd::Application;
use crate::support::lab::{config_map, deployment, secret};
use crate::support::tools::{Pipeline, Tool};

fn image_of(lab: &Lab, deployment: &str) -> Value {
    lab.get(&format!("deploy/{deployment}"))["spec"]["template"]["spec"]["containers"][0]["image"].take()
}

/// Each override of the step, as `KEY in FIELD`.
fn overrides(field: &Value, via: &str) -> Vec<String> {
    let listed = step(field, via)["overrides"].as_array().into_iter().flatten();
    listed.map(|one| format!("{} in {}", one["key"].as_str().unwrap_or("it"), text(&one["field"]))).collect()
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_variable_is_followed_through_env_from_to_the_last_item_that_has_it() {
    let lab = Lab::new("origin-env-from");
    lab.csa(&config_map("first", json!({"TTL": "1", "ONLY": "1"})));
    lab.csa(&config_map("second", json!({"TTL": "2"})));
    lab.csa(&secret("keys", json!({"WORD": "hunter2"})));
    let env_from = json!([
        {"configMapRef": {"name": "first"}},
        {"configMapRef": {"name": "second"}},
        {"configMapRef": {"name": "gone", "optional": true}},
        {"secretRef": {"name": "keys"}, "prefix": "DB_"},
    ]);
    lab.csa(&deployment("web", json!({}), json!({"envFrom": env_from, "env": [{"name": "ONLY", "value": "0"}]})));
    let holder = |question: &str| {
        let field = why(&lab, question);
        format!("{} {}", text(&field["origin"][0]["object"]["name"]), text(&field["origin"][0]["path"]))
    };

    assert_eq!(holder("deploy/web TTL"), "second .data.TTL");
    assert_eq!(holder(&format!("{} TTL", pod_running(&lab, "app:1"))), "second .data.TTL");
    assert_eq!(holder("deploy/web DB_WORD"), "keys .data.WORD");
    assert_eq!(why(&lab, "deploy/web ONLY")["value"], "0");
    assert_eq!(why(&lab, "deploy/web TTL")["variable"], "TTL");
    assert_same_from_dump(&lab, "deploy,cm,secret", "deploy/web DB_WORD");
    lab.owners("why deploy/web WORD").exits(2).says("has no field WORD");
    lab.owners("why deploy/web TTL").says("TTL, through").says("set it in the manifest of configmap/second");

    lab.kubectl("set env deploy/web ONLY-");
    assert_eq!(holder("deploy/web ONLY"), "first .data.ONLY");

    lab.kubectl(r#"patch secret keys -p '{"stringData":{"WORD":"swordfish"}}'"#);
    assert_eq!(trail(&why(&lab, "deploy/web DB_WORD")), "Secret: hand-edit");
    for flags in ["", "-o json"] {
        let answer = lab.owners(&format!("why deploy/web DB_WORD {flags}")).exits(0);
        answer.never_says("hunter2").never_says("aHVudGVyMg").never_says("c3dvcmRmaXNo");
    }

    lab.grant("get", "deployments.apps,configmaps");
    lab.owners("why deploy/web DB_WORD --context viewer").exits(2).says("secret/keys could not be read");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_subchart_has_its_keys_under_its_alias_or_under_global() {
    let lab = Lab::new("origin-subchart");
    let dependencies = "[{name: shop, version: 1.0.0, alias: store}]";
    lab.write(
        "outer/Chart.yaml",
        format!("{{apiVersion: v2, name: outer, version: 1.0.0, dependencies: {dependencies}}}"),
    );
    lab.sh(&format!("mkdir outer/charts && cp -R '{}' outer/charts", project("tests/charts/shop").display())).exits(0);
    let values = "global.imageRegistry=mirror.example.com,store.web.image.tag=3.0.0,store.settings.currency=pound";

    for (major, name) in [(3, "three"), (4, "four")] {
        lab.helm(major, &format!("install {name} ./outer --set {values}")).exits(0);
        let keys = |question: &str| {
            let field = why(&lab, &format!("deploy/{name}-{question}"));
            column(&step(&field, "helm")["valuesKeys"], "key")
        };

        assert_eq!(keys("front image"), ["global.imageRegistry", "store.web.image.tag", "store.web.image.repository"]);
        assert_eq!(keys("worker image")[1..], ["store.worker.image.repository", "store.worker.image.tag"]);
        assert_eq!(keys("front CURRENCY"), ["store.settings.currency"]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_argo_application_is_the_place_for_its_helm_parameters_and_values() {
    let lab = Lab::new("origin-argo-helm");
    let application = Application::new(&lab, &lab.namespace, "shop", &[]);
    let container = json!({"image": "app:{{ .Values.image.tag }}", "args": ["--region={{ .Values.region }}"]});
    let template = deployment("web", json!({"replicas": "REPLICAS", "minReadySeconds": 2}), container).to_string();
    application.commit_files(&[
        ("Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}"),
        ("values.yaml", "{image: {tag: one}, region: none, replicaCount: 1}"),
        ("templates/web.yaml", &template.replace(r#""REPLICAS""#, "{{ .Values.replicaCount }}")),
    ]);
    let sync_with = |tag: &str, region: &str| {
        let helm = json!({
            "parameters": [{"name": "image.tag", "value": tag}, {"name": "replicaCount", "value": "2"}],
            "valuesObject": {"image": {"tag": "hidden"}, "region": region},
            "values": "region: replaced",
        });
        application.configure(json!({"spec": {"source": {"helm": helm}}}));
        application.sync().unwrap();
    };
    sync_with("two", "north");

    let place = |field: &str| overrides(&why(&lab, &format!("deploy/web {field}")), "argocd");
    assert_eq!(place("image"), ["image.tag in spec.source.helm.parameters"]);
    assert_eq!(place("args"), ["region in spec.source.helm.valuesObject"]);
    assert_eq!(place(".spec.replicas"), ["replicaCount in spec.source.helm.parameters"]);
    assert_eq!(place("minReadySeconds"), [""; 0]);
    lab.owners("why deploy/web minReadySeconds").says("unless the Helm values in Application");
    let advice = "set image.tag in spec.source.helm.parameters of Application origin-argo-helm/shop.";
    assert_eq!(closing(&why(&lab, "deploy/web image")), format!("To change it for good, {advice}"));

    sync_with("three", "south");
    assert_eq!(image_of(&lab, "web"), "app:three");
    assert_eq!(why(&lab, "deploy/web args")["value"], json!(["--region=south"]));

    lab.kubectl("set image deploy/web app=app:hotfix");
    assert!(closing(&why(&lab, "deploy/web image")).ends_with(advice));
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_argo_application_is_the_place_for_what_it_has_kustomize_change() {
    let lab = Lab::new("origin-argo-kustomize");
    let application = Application::new(&lab, &lab.namespace, "shop", &[]);
    let other = deployment("other", json!({"replicas": 0}), json!({"image": "other:1"}));
    application.commit(argocd::Source::Kustomize, &[deployment("web", json!({}), json!({})), other]);
    let patch = "- {op: add, path: /spec/minReadySeconds, value: 7}";
    let kustomize = json!({
        "images": ["app=example.com:5000/app:2"],
        "replicas": [{"name": "web", "count": 0}],
        "patches": [{"target": {"kind": "Deployment", "name": "web"}, "patch": patch}],
    });
    application.configure(json!({"spec": {"source": {"kustomize": kustomize}}}));
    application.sync().unwrap();
    assert_eq!(image_of(&lab, "web"), "example.com:5000/app:2");

    let place = |question: &str| overrides(&why(&lab, &format!("deploy/{question}")), "argocd");
    assert_eq!(place("web image"), ["it in spec.source.kustomize.images"]);
    assert_eq!(place("web .spec.replicas"), ["it in spec.source.kustomize.replicas"]);
    assert_eq!(place("web minReadySeconds"), ["it in spec.source.kustomize.patches[0]"]);
    assert_eq!([place("other image"), place("other .spec.replicas")].concat(), [""; 0]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_flux_kustomization_is_the_place_for_its_images_patches_and_variables() {
    let lab = Lab::new("origin-flux-edits");
    let flux = Pipeline::new(&lab, Tool::Flux, "shop");
    let patch = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": lab.namespace}, "spec": {"minReadySeconds": 7}});
    flux.configure(json!({"spec": {
        "images": [{"name": "app", "newTag": "v2"}],
        "patches": [{"patch": patch.to_string()}],
        "postBuild": {"substitute": {"REGION": "eu-west-1", "COUNT": "0"}},
    }}));
    let env = json!([{"name": "REGION", "value": "${REGION}"}]);
    flux.deploy(&[deployment("web", json!({"replicas": 0}), json!({"env": env}))]);
    assert_eq!(image_of(&lab, "web"), "app:v2");

    let place = |field: &str| overrides(&why(&lab, &format!("deploy/web {field}")), "flux");
    assert_eq!(place("image"), ["it in spec.images"]);
    assert_eq!(place("minReadySeconds"), ["it in spec.patches[0]"]);
    assert_eq!(place("REGION"), ["REGION in spec.postBuild.substitute"]);
    assert_eq!(place(".spec.replicas"), [""; 0]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_key_of_a_flux_helm_release_is_in_the_strongest_place_that_has_it() {
    let lab = Lab::new("origin-flux-values");
    let flux = Pipeline::new(&lab, Tool::FluxHelm, "web");
    lab.csa(&config_map("common", json!({"values.yaml": "{a: common, b: common, c: common}"})));
    lab.csa(&config_map("site", json!({"site.yaml": "{b: site}"})));
    lab.csa(&secret("keys", json!({"word": "hunter2"})));
    flux.configure(json!({"spec": {
        "valuesFrom": [
            {"kind": "ConfigMap", "name": "common"},
            {"kind": "ConfigMap", "name": "site", "valuesKey": "site.yaml"},
            {"kind": "ConfigMap", "name": "gone", "optional": true},
            {"kind": "Secret", "name": "keys", "valuesKey": "word", "targetPath": "login.word"},
        ],
        "values": {"c": "own", "login": {"word": "overridden"}},
    }}));

    // The real Helm installs the values that helm-controller would have merged, and the objects get its marks.
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    lab.write("chart/values.yaml", "{d: default}");
    let labels = json!({"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": lab.namespace});
    let data = ["a", "b", "c", "d", "login.word"].map(|key| format!("  {key}: {{{{ .Values.{key} }}}}\n")).concat();
    let head = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: web, labels: {labels}}}\n");
    lab.write("chart/templates/map.yaml", format!("{head}data:\n{data}"));
    lab.helm(4, "install web ./chart --set a=common,b=site,c=own,login.word=hunter2").exits(0);
    flux.api.edit_entries(&config_map("web", json!({})), |entries| entries[0]["manager"] = "helm-controller".into());

    let resource = "HelmRelease origin-flux-values/web";
    let from = |holder: &str| format!("key {holder}, from which {resource} takes values");
    let table = [
        ("a", from("values.yaml of configmap/common")),
        ("b", from("site.yaml of configmap/site")),
        ("c", format!("the values of {resource}")),
        ("d", format!("the values of {resource}")),
        ("login.word", from("word of secret/keys")),
    ];
    for (key, place) in table {
        let field = why(&lab, &format!(r#"cm/web '.data["{key}"]'"#));
        assert_eq!(closing(&field), format!("To change it for good, set {key} in {place}."));
    }
}
