//! `hand-made`, `orphan` and `claimed-twice`, under the real Helm and Argo CD, and with `--for` and `--fail-on`.

use serde_json::{Value, json};

use super::findings;
use crate::support::lab::{Lab, config_map, deployment};
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::*;

const ONLY: &str = "--only hand-made,orphan,claimed-twice";

fn settings(name: &str) -> Value {
    config_map(name, json!({"a": "1"}))
}

fn annotated(name: &str, annotations: Value) -> Value {
    let mut manifest = settings(name);
    manifest["metadata"]["annotations"] = annotations;
    manifest
}

#[track_caller]
fn expect(lab: &Lab, expected: &[&str]) {
    let outcome = lab.owners(&format!("scan cm,deploy,rs,rolebindings,secrets {ONLY} -o json"));
    assert_eq!(findings(&outcome), expected, "{}", outcome.stderr);
    outcome.exits(i32::from(!expected.is_empty()));
}

#[test]
#[ignore = "live: run scripts/test"]
fn hand_made_is_what_a_person_created_and_no_deployer_or_helm_release_has() {
    let lab = Lab::new("scan-hand-made");
    Pipeline::new(&lab, Helm4ServerSide, "shop").deploy(&[settings("recreated"), settings("copied")]);
    lab.sh("kubectl create cm adopted --from-literal a=1").exits(0);
    lab.csa(&settings("adopted"));
    lab.sh("kubectl delete cm recreated && kubectl create cm recreated --from-literal a=2").exits(0);
    expect(&lab, &[]);

    lab.kubectl("create rolebinding debug --clusterrole edit --user dana");
    lab.sh("kubectl get cm copied -o yaml | sed 's/name: copied/name: copy/' | kubectl create -f -").exits(0);
    expect(&lab, &["copy hand-made", "debug hand-made"]);

    let found = lab.owners("scan rolebindings").exits(1).says("kubectl-create created it");
    let next = found.stdout.lines().find_map(|line| line.trim().strip_prefix("Next: ")).unwrap();
    lab.sh(&format!("{next} | kubectl apply -f -")).exits(0);
    expect(&lab, &["copy hand-made"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_leaves_an_orphan_that_it_is_told_to_keep_and_its_hooks_are_none() {
    let lab = Lab::new("scan-helm-orphans");
    for (tool, name) in [(Helm3, "three"), (Helm4ServerSide, "four")] {
        let kept = annotated(&format!("{name}-kept"), json!({"helm.sh/resource-policy": "keep"}));
        let hook = annotated(&format!("{name}-hook"), json!({"helm.sh/hook": "pre-install"}));
        let web = deployment(name, json!({"replicas": 0}), json!({}));

        let pipeline = Pipeline::new(&lab, tool, name);
        pipeline.deploy(&[web.clone(), kept, hook]);
        lab.settle(name);
        lab.owners(&format!("scan --for helm/{name}")).exits(0).says("No findings in 2 objects.");
        pipeline.deploy(&[web]);
    }
    expect(&lab, &["four-kept orphan", "three-kept orphan"]);
    lab.owners("scan cm/four-kept").says("no longer lists it. It is kept because of helm.sh/resource-policy: keep.");

    lab.helm(3, "uninstall three").exits(0);
    lab.owners("scan cm/three-kept").exits(1).says("that release is not installed in this cluster");

    lab.ssa("Terraform", &config_map("three-kept", json!({"a": "2"})));
    Pipeline::new(&lab, Helm4ServerSide, "heir")
        .helm_upgrade(4, "--take-ownership --force-conflicts", &[settings("four-kept")])
        .unwrap();
    expect(&lab, &[]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_application_has_orphans_only_where_argo_cd_has_compared() {
    let lab = Lab::new("scan-argo-orphans");
    let pipeline = Pipeline::new(&lab, ArgoClientSide, "shop");
    let hook = annotated("hook", json!({"argocd.argoproj.io/hook": "PreSync"}));
    pipeline.configure(json!({"spec": {"syncPolicy": {"automated": {"prune": false}}}}));
    pipeline.deploy(&[settings("stays"), settings("dropped"), hook]);
    expect(&lab, &[]);

    // With no manifests to compare, Argo CD says of every object that it requires pruning.
    let application = pipeline.application();
    application.commit_files(&[("broken.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: [")]);
    application.refresh();
    expect(&lab, &[]);

    pipeline.deploy(&[settings("stays")]);
    expect(&lab, &["dropped orphan"]);

    pipeline.abandon();
    expect(&lab, &["dropped orphan", "stays orphan"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_kustomization_has_orphans_only_once_its_apply_has_finished() {
    let lab = Lab::new("scan-flux-orphans");
    let pipeline = Pipeline::new(&lab, Flux, "shop");
    pipeline.configure(json!({"spec": {"prune": false}}));
    pipeline.deploy(&[settings("stays"), settings("dropped")]);
    expect(&lab, &[]);

    pipeline.deploy(&[settings("stays")]);
    expect(&lab, &["dropped orphan"]);

    let revisions = json!({"lastAppliedRevision": "main@sha1:1", "lastAttemptedRevision": "main@sha1:2"});
    pipeline.configure(json!({"status": revisions}));
    expect(&lab, &[]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn two_releases_that_list_an_object_are_named_under_helm_flux_and_argo() {
    let lab = Lab::new("scan-twice");
    let pipeline = |tool, name| Pipeline::new(&lab, tool, name);

    pipeline(ArgoClientSide, "a").deploy(&[settings("by-argo"), settings("mixed"), settings("only-a")]);
    pipeline(ArgoServerSide, "b").deploy(&[settings("by-argo")]);
    pipeline(Flux, "c").deploy(&[settings("mixed")]);
    pipeline(Helm3, "d").deploy(&[settings("by-helm")]);
    pipeline(Helm3, "e").helm_upgrade(3, "--take-ownership", &[settings("by-helm")]).unwrap();
    pipeline(FluxHelm, "f").deploy(&[settings("only-f")]);

    expect(&lab, &["by-argo claimed-twice", "by-helm claimed-twice", "mixed claimed-twice"]);
    let of_release = lab.owners("scan --for helm/d -o json").exits(1);
    assert_eq!(findings(&of_release), ["by-helm claimed-twice"]);
    assert_eq!(of_release.json()["releases"][0]["name"], "d");
    of_release.says("Helm release scan-twice/d, Helm release scan-twice/e.");

    // The object moves from one Application to the other.
    pipeline(ArgoClientSide, "a").deploy(&[settings("mixed"), settings("only-a")]);
    expect(&lab, &["by-helm claimed-twice", "mixed claimed-twice"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_teams_file_and_fail_on_decide_what_fails_the_scan_of_a_helm_release() {
    let lab = Lab::new("scan-accepted");
    let kept = annotated("kept", json!({"helm.sh/resource-policy": "keep"}));
    let shop = Pipeline::new(&lab, Helm3, "shop");
    shop.deploy(&[kept, settings("shared")]);
    shop.deploy(&[settings("shared")]);
    Pipeline::new(&lab, Helm3, "other").helm_upgrade(3, "--take-ownership", &[settings("shared")]).unwrap();
    lab.kubectl("create cm debug --from-literal a=1");

    let with_rules = |command: &str, rules: &str| {
        lab.write("owners.yaml", format!("accept: [{rules}]"));
        lab.owners(&format!("{command} --config owners.yaml"))
    };
    let each = "{finding: hand-made, manager: kubectl-create, reason: A}, {finding: orphan, name: kept, reason: B}, \
                {finding: claimed-twice, reason: C}";
    with_rules("scan cm", each).exits(0).says("beside 3 accepted").says("It is accepted: B.").never_says("Warning");
    with_rules("scan cm/debug", "{name: debug, reason: whole}").exits(0);
    for rule in ["finding: orphan", "field: .data", "manager: k9s", "until: 2020-01-01"] {
        with_rules("scan cm/debug", &format!("{{{rule}, reason: other}}")).exits(1).never_says("is accepted");
    }
    with_rules("scan cm", "{finding: untracked, reason: R}").exits(2).says("no rule can accept \"untracked\"");
    with_rules("scan cm", "{finding: orphan, field: data, reason: R}").exits(2).says("has no field");

    lab.kubectl("label cm shared by=hand");
    with_rules("drift cm/shared", each).exits(1).never_says("matched nothing");
    with_rules("scan cm --fail-on orphan,hand-made", each).exits(0).says("hand-edit");
    lab.owners("scan cm --fail-on untracked").exits(0).says("--fail-on names none of them");
    lab.owners("scan cm --fail-on orphan").exits(1);
    lab.owners("scan cm --fail-on orphan --ignore orphan").exits(2).says("which the other flags leave out");
    lab.owners("scan --for helm/shop --fail-on orphan").exits(2).says("cannot look for orphan");
    lab.owners("scan --for helm/shopp").exits(2).says("helm/shop -n scan-accepted");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_that_was_not_read_makes_no_orphan_and_no_pass() {
    let lab = Lab::new("scan-unread");
    Pipeline::new(&lab, Helm3, "shop").deploy(&[settings("web")]);
    lab.grant("get,list", "configmaps");

    let forbidden = lab.owners("scan cm --context viewer").exits(2).never_says("orphan:");
    forbidden.says("what Helm releases list: that is forbidden").says("what: helm-release");
    lab.write("owners.yaml", "acceptUnseen: [{what: helm-release, reason: view role}]");
    lab.owners("scan cm --context viewer --config owners.yaml").exits(0);

    let saved =
        |kinds: &str| lab.sh(&format!("kubectl get {kinds} -o json --show-managed-fields | kubectl owners scan"));
    saved("cm").exits(3).says("releases that are not in the input: Helm release scan-unread/shop");
    saved("cm,secrets").exits(0);

    lab.kubectl("create cm debug --from-literal a=1");
    lab.owners("scan cm/debug --context viewer").exits(1).says("A release that was not read may list it.");

    lab.kubectl(r#"patch secret sh.helm.release.v1.shop.v1 -p '{"stringData": {"release": "damaged"}}'"#);
    lab.owners("scan cm").exits(2).says("what the Helm release scan-unread/shop lists").never_says("orphan:");
    lab.kubectl("delete secret sh.helm.release.v1.shop.v1");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_object_that_was_replaced_with_its_marks_is_a_hand_edit() {
    let lab = Lab::new("scan-replaced");
    Pipeline::new(&lab, Helm3, "shop").deploy(&["a", "b"].map(|name| config_map(name, json!({"mode": "fast"}))));
    // A creation in the deploy's own second could be the deploy's.
    std::thread::sleep(std::time::Duration::from_secs(2));
    lab.sh("kubectl get cm/a -o yaml | sed s/fast/slow/ | kubectl replace --force -f -").exits(0);
    lab.sh("kubectl get cm/b -o yaml | sed s/fast/slow/ >b.yaml; kubectl delete cm/b; kubectl create -f b.yaml")
        .exits(0);

    for selection in ["cm", "--for helm/shop"] {
        lab.owners(&format!("scan {selection}")).exits(1).says("kubectl-replace holds").says("kubectl-create holds");
    }
    assert_eq!(lab.on_terminal(80, "history").stdout.matches("fast -> slow").count(), 2);
}
