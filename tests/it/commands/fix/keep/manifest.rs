//! `--keep=manifest`, and what all forms share: `--field`, hidden values and the exit code.

use serde_json::json;

use super::*;
use crate::support::lab::{config_map, secret};
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::*;

#[test]
#[ignore = "live: run scripts/test"]
fn the_manifest_keeps_the_edits_under_kubectl_and_argo() {
    let lab = Lab::new("keep-manifest");
    for tool in [KubectlClientSide, KubectlServerSide, ArgoClientSide, ArgoServerSide, ArgoReplace] {
        let name = &tool.to_string();
        let pipeline = Pipeline::new(&lab, tool, name);
        pipeline.deploy(&application(name));
        edit(&lab, name);
        remove(&lab, name);
        let edited = state(&lab, name);

        let kept = lab.owners(&format!("fix --keep deploy/{name} svc/{name}")).exits(0);
        let kept = kept.says("in place of").never_says("terminationMessagePath").never_says("tracking-id");
        assert_eq!(kept.stderr.contains("rebuilt"), !tool.keeps_manifests(), "{}", kept.stderr);

        pipeline.deploy(&documents(&kept.stdout));
        assert_eq!(state(&lab, name), edited, "{tool}");
        lab.write("kept.yaml", &kept.stdout);
        lab.owners("drift -f kept.yaml").exits(0);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_file_gets_only_the_chosen_edit_and_a_remaining_conflict_fails() {
    let lab = Lab::new("keep-field");
    let declared = config_map("web", json!({"a": "1", "b": "1", "c": "1"}));
    lab.ssa("ci", &declared);
    lab.write("web.json", declared.to_string());

    let nothing = lab.owners("fix --keep -f web.json").exits(0).says("No hand edit");
    assert_eq!(nothing.stdout, "");
    lab.owners("fix --keep cm/web").exits(3).says("a removal from configmap/web would not show");

    lab.kubectl(r#"patch cm web -p '{"data": {"a": "2", "b": "2"}}'"#);
    let part = lab.owners("fix --keep -f web.json --field .data.a").exits(1).says("still conflicts on");
    assert_eq!(yaml(&part.stdout)["data"], json!({"a": "2", "b": "1", "c": "1"}));
    lab.try_kubectl("apply --server-side --field-manager ci", &yaml(&part.stdout)).exits(1).says(".data.b");

    lab.owners("fix --keep -f web.json --field .data.c").exits(2).says("no change matches --field");
    for form in ["values", "ignore"] {
        let unfit = lab.owners(&format!("fix --keep={form} -f web.json")).exits(1);
        assert_eq!(unfit.stdout, "");
    }
    lab.owners("fix --keep cm/web --field .data.a").exits(2).says("other edits are not known");
    lab.owners("fix --keep=kustomize cm/web --field .data.a").exits(3).says("if the manifest declares that");

    let whole = lab.owners("fix --keep -f web.json -o json").exits(0).says("in web.json");
    assert_eq!(whole.object()["keep"]["kept"], json!([".data.a", ".data.b"]));
    lab.try_kubectl("apply --server-side --field-manager ci", &whole.json()["summary"]["documents"][0]).exits(0);

    lab.kubectl("delete cm web");
    lab.owners("fix --keep -f web.json").exits(1).says("To keep a deletion");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hidden_value_is_written_only_with_show_secrets() {
    let lab = Lab::new("keep-hidden");
    lab.csa(&secret("db", json!({"user": "web", "password": "hunter2"})));
    lab.kubectl(r#"patch secret db -p '{"stringData": {"password": "hunter3"}}'"#);
    lab.csa(&config_map("db", json!({"url": "postgres://web:hunter2@db", "pool": "1"})));
    lab.kubectl(r#"patch cm db -p '{"data": {"pool": "2"}}'"#);

    for arguments in ["--keep secret/db", "--keep=kustomize secret/db", "--keep cm/db", "--keep secret/db -o json"] {
        let refused = lab.owners(&format!("fix {arguments}")).exits(2).says("--show-secrets");
        refused.never_says("hunter").never_says("aHVudGVy").never_says("<hidden>");
    }
    lab.owners("fix --keep=kustomize cm/db").exits(0).says("pool: \"2\"").never_says("hunter");

    for command in ["drift secret/db", "why secret/db .data.password", "fix secret/db"] {
        lab.owners(command).says("--keep --show-secrets").says("keep it out of Git").never_says("hunter");
    }

    let shown = yaml(&lab.owners("fix --keep secret/db --show-secrets").exits(0).stdout);
    assert_eq!(shown["stringData"], json!({"user": "web", "password": "hunter3"}));
    lab.csa(&shown);
    assert_eq!(lab.get("secret/db")["data"]["password"], "aHVudGVyMw==");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_count_that_is_not_kept_is_said_to_go_back() {
    let lab = Lab::new("keep-scaled");
    lab.csa(&deployment("web", json!({"replicas": 2}), json!({})));
    lab.kubectl("autoscale deploy/web --max 5");
    lab.kubectl("scale deploy/web --replicas 3");
    lab.kubectl("set image deploy/web app=app:2");

    let kept = lab.owners("fix --keep deploy/web").exits(0).says("The next deploy sets it back.");
    lab.csa(&yaml(&kept.stdout));
    assert_eq!(lab.get("deploy/web")["spec"]["replicas"], 2);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_address_that_was_only_copied_is_not_kept_and_a_chosen_node_port_is() {
    let lab = Lab::new("keep-allocated");
    let spec = json!({"type": "NodePort", "selector": {"app": "db"}, "ports": [{"name": "sql", "port": 80}]});
    let service = |name| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec});
    let kept_spec = |name| {
        let kept = lab.piping(service(name).to_string(), "fix --keep -f -").exits(0);
        yaml(&kept.stdout)["spec"].take()
    };

    lab.csa(&service("copied"));
    lab.sh("kubectl get svc/copied -o yaml | sed 's/app: db/app: new/' | kubectl replace --force -f -").exits(0);
    let mut edited = spec.clone();
    edited["selector"]["app"] = "new".into();
    assert_eq!(kept_spec("copied"), edited);

    lab.csa(&service("widened"));
    lab.kubectl(r#"patch svc/widened -p '{"spec": {"ports": [{"name": "admin", "port": 81}]}}'"#);
    assert!(!kept_spec("widened").to_string().contains("nodePort"));

    // The server allocates the lowest ports last.
    lab.csa(&service("chosen"));
    lab.kubectl(r#"patch svc/chosen -p '{"spec": {"ports": [{"port": 80, "nodePort": 30017}]}}'"#);
    assert_eq!(kept_spec("chosen")["ports"][0]["nodePort"], 30017);
}
