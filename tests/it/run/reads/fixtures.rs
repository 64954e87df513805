//! Objects that cannot be judged without reading something else.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items.into_iter().collect::<Value>()})
}

/// Leaves what `helm upgrade` would: ConfigMaps named `release-R-N`, and two revisions of each release.
pub fn install_releases(lab: &Lab, releases: usize, objects_in_each: usize) {
    let mut created = Vec::new();
    for release in (0..releases).map(|number| format!("release-{number}")) {
        let chart = |value: &str| -> Vec<Value> {
            let names = (0..objects_in_each).map(|number| format!("{release}-{number}"));
            names.map(|name| config_map(&name, json!({"a": value}))).collect()
        };
        created.push(release_record(lab, &release, 1, "superseded", &chart("superseded")));
        created.push(release_record(lab, &release, 2, "deployed", &chart("declared")));

        for mut object in chart("declared") {
            object["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
            object["metadata"]["annotations"] =
                json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": lab.namespace});
            created.push(object);
        }
    }
    lab.try_kubectl("create --field-manager helm --validate=false", &list(created)).exits(0);
}

fn release_record(lab: &Lab, name: &str, revision: u32, status: &str, objects: &[Value]) -> Value {
    let manifest: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
    let release = json!({
        "name": name, "namespace": lab.namespace, "version": revision, "info": {"status": status}, "manifest": manifest,
        "chart": {"metadata": {"name": "chart", "version": "1.0.0"}},
    });
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(release.to_string().as_bytes()).unwrap();

    let data = json!({"release": STANDARD.encode(packed.finish().unwrap())});
    let mut record = secret(&format!("sh.helm.release.v1.{name}.v{revision}"), data);
    record["type"] = "helm.sh/release.v1".into();
    record["metadata"]["labels"] =
        json!({"owner": "helm", "name": name, "status": status, "version": revision.to_string()});
    record
}

/// An HPA in `autoscaling/v1`, which spells its target unlike the preferred version.
pub fn old_autoscaler(name: &str, deployment: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment});
    let spec = json!({"scaleTargetRef": target, "maxReplicas": 5, "targetCPUUtilizationPercentage": 50});
    json!({"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": spec})
}

/// Applies HPAs named `scaler-N` for the Deployment `web`, edits the first by hand, and lets them come to rest.
pub fn apply_old_autoscalers(lab: &Lab, count: usize) {
    lab.csa(&list((0..count).map(|number| old_autoscaler(&format!("scaler-{number}"), "web"))));
    // With the short name, kubectl would ignore the version.
    let edit = json!({"spec": {"targetCPUUtilizationPercentage": 70}});
    lab.kubectl(&format!("patch horizontalpodautoscalers.v1.autoscaling scaler-0 -p '{edit}'"));

    let mut last = Value::Null;
    eventually("the HPAs come to rest", || {
        let now = lab.get("hpa.v2.autoscaling");
        let have_status = items(&now["items"]).iter().all(|hpa| hpa["status"]["conditions"].is_array());
        have_status && std::mem::replace(&mut last, now.clone()) == now
    });
}

/// With no replicas, an HPA leaves it alone.
pub fn apply_web(lab: &Lab) {
    lab.ssa("gitops", &deployment("web", json!({"replicas": 0}), json!({})));
    lab.settle("web");
}

pub fn edit_by_hand(lab: &Lab, config_map: &str) {
    lab.kubectl(&format!(r#"patch cm {config_map} -p '{{"data": {{"a": "edited"}}}}'"#));
}

/// One object for each kind of side read, each with drift, and the ConfigMap `plain`, which needs none.
/// Their manifests are in `declared.json`. Returns the type of the custom resource.
pub fn everything(lab: &Lab) -> String {
    let group = lab.define_widgets(&["v1"]);
    let plain = config_map("plain", json!({"a": "declared"}));
    lab.csa(&plain);
    apply_web(lab);

    // Only the release knows that a key is gone.
    lab.chart(&[config_map("charted", json!({"a": "declared", "b": "declared"}))]);
    lab.helm(3, "install charted ./chart").exits(0);
    lab.kubectl(r#"patch cm charted -p '{"data": {"b": null}}'"#);

    // Only the schema knows that `args` is atomic, and which keys `rules` has.
    let spec = json!({"size": 1, "args": ["a"], "atomicMap": {"a": "1"}, "rules": [{"id": 1, "value": "declared"}]});
    let widget =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "custom"}, "spec": spec});
    lab.csa(&widget);
    let edit = json!({"spec": {"args": ["a", "b"], "rules": [{"id": 1, "value": "edited"}]}});
    lab.kubectl(&format!("patch widgets.{group} custom --type merge -p '{edit}'"));

    apply_with_suspended_flux(lab, config_map("fluxed", json!({"a": "declared"})));
    edit_by_hand(lab, "fluxed");
    apply_old_autoscalers(lab, 1);

    let web = deployment("web", json!({"replicas": 3}), json!({}));
    lab.write("declared.json", list([plain, widget, web, old_autoscaler("scaler-0", "web")]).to_string());
    format!("widgets.{group}")
}

/// Only the Kustomization knows that nothing will be reverted.
fn apply_with_suspended_flux(lab: &Lab, mut object: Value) {
    define_kustomizations(lab);
    let source = json!({"kind": "GitRepository", "name": "apps"});
    let kustomization = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "apps"},
        "spec": {"suspend": true, "interval": "10m", "prune": true, "sourceRef": source},
    });
    lab.ssa("flux", &kustomization);

    object["metadata"]["labels"] =
        json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": lab.namespace});
    lab.ssa("kustomize-controller", &object);
}

/// Other tests define this kind too, so a definition that is already there is left as it is.
fn define_kustomizations(lab: &Lab) {
    let name = "kustomizations.kustomize.toolkit.fluxcd.io";
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "kustomize.toolkit.fluxcd.io", "scope": "Namespaced",
        "names": {"plural": "kustomizations", "singular": "kustomization", "kind": "Kustomization"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": spec,
    });

    let created = lab.try_kubectl("create", &definition);
    assert!(created.code == 0 || created.stderr.contains("AlreadyExists"), "{}", created.stderr);
    eventually("the kind is served", || lab.sh(&format!("kubectl get {name}")).code == 0);
}
