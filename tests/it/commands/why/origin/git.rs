//! Into Flux's and Argo CD's resources, and on to a repository.

use serde_json::json;

use super::*;
use crate::support::lab::{config_map, deployment};
use crate::support::tools::{Pipeline, TRACKING_ID, Tool};

const SOURCES: &str = "source.toolkit.fluxcd.io/v1";

fn add_source(lab: &Lab, kind: &str, name: &str) {
    define(lab, SOURCES, kind, &kind.to_lowercase().replace("repository", "repositories"));
    let spec = json!({"url": format!("https://bot:hunter2@git.example.com/{name}")});
    lab.csa(&json!({"apiVersion": SOURCES, "kind": kind, "metadata": {"name": name}, "spec": spec}));
}

fn from_file(mut manifest: Value, file: &str) -> Value {
    manifest["metadata"]["annotations"]["config.kubernetes.io/origin"] = format!("path: {file}\n").into();
    manifest
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_kustomization_leads_to_its_repository_and_file() {
    let lab = Lab::new("origin-flux");
    add_source(&lab, "GitRepository", "apps");
    let flux = Pipeline::new(&lab, Tool::Flux, "shop");
    flux.configure(json!({"spec": {"path": "./apps/prod"}, "status": {"lastAppliedRevision": "main@sha1:abc"}}));
    flux.deploy(&[from_file(deployment("web", json!({}), json!({})), "../base/web.yaml")]);
    let pod = pod_running(&lab, "app:1");

    let image = why(&lab, &format!("{pod} image"));
    assert_eq!(trail(&image), "ReplicaSet Deployment Kustomization GitRepository: declared");
    let details = ["directory", "file", "revision"].map(|key| text(&step(&image, "flux")[key]));
    assert_eq!(details, ["./apps/prod", "apps/base/web.yaml", "main@sha1:abc"]);
    assert_eq!(image["origin"][3]["repository"], "https://git.example.com/apps");
    let base = "the base apps/base/web.yaml of https://git.example.com/apps";
    assert_eq!(
        closing(&image),
        format!("To change it for good, set it in the overlay in ./apps/prod, or in {base} if no overlay sets it.")
    );

    let requests = ["deployments", "gitrepositories", "kustomizations", "pods", "replicasets", "replicasets"];
    assert_eq!(requests_of(&lab, &format!("why {pod} .spec")), requests);
    assert_same_from_dump(&lab, "deploy,kustomizations,gitrepositories", "deploy/web image");

    lab.grant("get", "deployments.apps");
    assert_eq!(trail(&why(&lab, "deploy/web image --context viewer")), "Kustomization: forbidden");
    lab.owners("why deploy/web image --context viewer").says("You may not read Kustomization origin-flux/shop.");

    flux.abandon();
    assert_eq!(trail(&why(&lab, "deploy/web image")), "Kustomization: missing");
    lab.owners("why deploy/web image").says("Kustomization origin-flux/shop is not in this cluster");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_leads_to_its_chart_and_to_where_it_is_itself_declared() {
    let lab = Lab::new("origin-flux-helm");
    add_source(&lab, "HelmRepository", "charts");
    add_source(&lab, "GitRepository", "apps");
    Pipeline::new(&lab, Tool::FluxHelm, "web").deploy(&[config_map("settings", json!({"ttl": "60"}))]);
    assert_eq!(trail(&why(&lab, "cm/settings ttl")), "helm HelmRelease HelmRepository: declared");

    let helm_release = yaml("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}}");
    Pipeline::new(&lab, Tool::Flux, "shop").deploy(&[from_file(helm_release, "web.yaml")]);
    let ttl = why(&lab, "cm/settings ttl");
    assert_eq!(trail(&ttl), "helm HelmRelease HelmRepository Kustomization GitRepository: declared");
    assert!(closing(&ttl).contains("HelmRelease origin-flux-helm/web, which is declared in web.yaml of https://git"));
    lab.owners("why cm/settings ttl").says("chart chart").never_says("hunter2");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_application_gives_its_source_and_a_copied_tracking_id_gives_none() {
    let lab = Lab::new("origin-argo");
    let argo = Pipeline::new(&lab, Tool::ArgoClientSide, "shop");
    argo.deploy(&[config_map("settings", json!({"ttl": "60"}))]);
    let source = json!({"repoURL": "https://token@git.example.com/apps.git", "path": "shop"});
    let synced = json!({"status": "Synced", "revision": "abc", "comparedTo": {"source": source}});
    argo.configure(json!({"spec": {"source": source}, "status": {"sync": synced, "operationState": null}}));

    let ttl = why(&lab, "cm/settings ttl");
    assert_eq!(trail(&ttl), "Application: declared");
    let details = ["repository", "directory", "revision"].map(|key| text(&step(&ttl, "argocd")[key]));
    assert_eq!(details, ["https://git.example.com/apps.git", "shop", "abc"]);
    assert_same_from_dump(&lab, "cm,applications", "cm/settings ttl");

    argo.configure(
        json!({"status": {"sync": {"status": "OutOfSync", "revision": "new"}, "history": [{"revision": "old"}]}}),
    );
    assert_eq!(step(&why(&lab, "cm/settings ttl"), "argocd")["revision"], "old");

    let chart = json!({"repoURL": "https://charts.example.com", "chart": "web"});
    argo.configure(
        json!({"spec": {"sources": [chart, source, {"repoURL": "https://git.example.com/v", "ref": "values"}]}}),
    );
    assert_eq!(column(&why(&lab, "cm/settings ttl")["origin"], "guess"), ["true", "true"]);

    let mut copy = config_map("copy", json!({"ttl": "60"}));
    copy["metadata"]["annotations"][TRACKING_ID] =
        lab.get("cm/settings")["metadata"]["annotations"][TRACKING_ID].take();
    lab.ssa("copier", &copy);
    assert_eq!(trail(&why(&lab, "cm/copy ttl")), ": declared");

    argo.abandon();
    lab.owners("why cm/settings ttl").says("Application origin-argo/shop is not in this cluster");
}
