//! `fix --revert`: its scripts are run, and then the real deployer.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::tools::{Pipeline, Tool};
use crate::support::*;

/// Prints the script, and runs it from an environment that points elsewhere.
#[track_caller]
fn revert(lab: &Lab, arguments: &str) -> Outcome {
    let script = lab.owners(&format!("fix --revert {arguments}")).exits(0).never_says("admin-token");
    lab.write("revert.sh", &script.stdout);
    lab.sh("cd / && KUBECONFIG=/nowhere sh ~/revert.sh").exits(0);
    script
}

/// The command that a script's comments give for a missing object.
fn commented_command<'s>(script: &'s Outcome, program: &str) -> &'s str {
    let mut lines = script.stdout.lines().map(|line| line.trim_start_matches(['#', ' ']));
    lines.find(|line| line.starts_with(program)).unwrap_or_else(|| panic!("no {program} in:\n{}", script.stdout))
}

fn managers(object: &Value) -> Vec<String> {
    column(&object["metadata"]["managedFields"], "manager")
}

fn set_data(lab: &Lab, target: &str, flags: &str, data: Value) {
    lab.kubectl(&format!("patch {target} {flags} --type merge -p '{}'", json!({"data": data})));
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_a_revert_leaves_the_deployer_as_the_only_owner() {
    let lab = Lab::new("revert-owner");
    let manifest = config_map("a", json!({"changed": "1", "removed": "2", "same": "3"}));
    lab.ssa("gitops", &manifest);
    let deployed = lab.get("cm/a");
    set_data(&lab, "cm/a", "", json!({"changed": "hot", "removed": null, "added": "3"}));

    lab.owners("fix --revert cm/a").exits(2).says("declared values are not known").says("with -f").never_says("patch");
    lab.write("a.json", manifest.to_string());
    revert(&lab, "-f a.json")
        .says(r#"remove .data.added "3" # set .data.changed hot -> "1" # restore .data.removed "2""#)
        .says("succeeds on this object, and changes nothing")
        .says("Verified by a dry run");

    let reverted = lab.get("cm/a");
    assert_eq!(reverted["data"], manifest["data"]);
    assert_eq!(reverted["metadata"]["managedFields"], deployed["metadata"]["managedFields"]);
    assert_eq!(lab.owners("fix --revert -f a.json").exits(0).says("No hand edit was found").stdout, "");
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_an_edit_that_takes_a_deployers_last_field_is_found_and_leaves_no_conflict() {
    let lab = Lab::new("revert-no-deployer");
    let manifests = |value: &str| {
        let rules = [json!({"apiGroups": [""], "resources": ["pods"], "verbs": [value]})];
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "a"}, "rules": rules,
        });
        json!({"apiVersion": "v1", "kind": "List", "items": [config_map("a", json!({"key": value})), role]})
    };
    lab.ssa("gitops", &manifests("get"));
    set_data(&lab, "cm/a", "", json!({"key": "hot"}));
    lab.kubectl(r#"patch role/a --type json -p '[{"op": "replace", "path": "/rules/0/verbs", "value": ["*"]}]'"#);

    lab.owners("drift -n revert-no-deployer").says("2 not compared");
    lab.owners("scan cm,roles").exits(1).says("has none left. .rules").says("has none left. .data.key");
    lab.owners("history cm/a").exits(0).says("hot").never_says("created");

    lab.write("a.json", manifests("get").to_string());
    revert(&lab, "-f a.json");
    lab.owners("drift -f a.json").exits(0);
    lab.owners("scan cm,roles").exits(0);
    lab.try_kubectl("apply --server-side --field-manager gitops", &manifests("list")).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_revert_that_deletes_claims_says_so() {
    let lab = Lab::new("revert-claims");
    lab.csa(&super::undo::database("db", 1));
    lab.kubectl("scale sts/db --replicas 2");
    let exists = |object: &str| lab.sh(&format!("kubectl get {object}")).code == 0;
    eventually("the second replica exists", || exists("pod/db-1"));

    let script = revert(&lab, "sts/db").says("the volume claims of 1 replica");
    assert!(script.stderr.contains("DESTROYS data"), "{}", script.stderr);
    eventually("its claim is gone", || !exists("pvc/data-db-1"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_broken_selector_is_put_back_by_the_command_that_fix_suggests() {
    let lab = Lab::new("revert-selector");
    let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80}]});
    lab.csa(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec}));
    lab.kubectl("set selector svc/web app=wbe");

    let repairs = lab.owners("fix svc/web -o json").exits(0).object()["repairs"].take();
    assert_eq!(column(&repairs, "code")[..2], ["revert", "keep"]);
    lab.sh(&text(&repairs[1]["command"])).exits(0).says("app: wbe");
    lab.sh(&format!("{} | sh", text(&repairs[0]["command"]))).exits(0);
    assert_eq!(lab.get("svc/web")["spec"]["selector"], spec["selector"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_script_changes_nothing_once_its_object_has_changed_or_as_a_dry_run() {
    let lab = Lab::new("revert-guards");
    lab.csa(&config_map("a", json!({"key": "1"})));
    lab.csa(&secret("a", json!({"key": "declared"})));

    for target in ["cm/a", "secret/a"] {
        set_data(&lab, target, "", json!({"key": "aG90"}));
        lab.write("revert.sh", lab.owners(&format!("fix --revert {target}")).exits(0).stdout);

        let edited = lab.get(target);
        lab.sh("sh revert.sh --dry-run=server").exits(0);
        assert_eq!(lab.get(target), edited);

        lab.kubectl(&format!("label {target} later=yes"));
        let relabelled = lab.get(target);
        lab.sh("sh revert.sh").exits(1);
        assert_eq!(lab.get(target), relabelled);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hidden_value_comes_back_from_helm_without_being_printed() {
    const PASSWORD: &str = "Tr0ub4dor-and-3";
    let lab = Lab::new("revert-secrets");
    let env = json!([{"name": "MODE", "value": "a"}, {"name": "DB_PASSWORD", "value": PASSWORD}]);
    let manifests = [secret("db", json!({"password": PASSWORD})), deployment("web", json!({}), json!({"env": env}))];
    Pipeline::new(&lab, Tool::Helm4ServerSide, "shop").deploy(&manifests);
    let encoded = text(&lab.get("secret/db")["data"]["password"]);

    // A credential beside the edit is no part of the patch.
    lab.kubectl("set env deploy/web MODE-");
    lab.settle("web");
    revert(&lab, "deploy/web").says("RESTARTS").never_says(PASSWORD).never_says("--show-secrets");

    set_data(&lab, "secret/db", "", json!({"password": "aG90Zml4"}));
    lab.kubectl("set env deploy/web DB_PASSWORD-");
    lab.settle("web");
    let report = lab.owners("fix --revert secret/db -o json").exits(0).never_says(&encoded).object();
    assert!(report["revert"].get("patches").is_none());
    lab.piping(manifests[0].to_string(), "fix --revert -f -").exits(2).says("save them to a file").never_says(&encoded);

    revert(&lab, "--for helm/shop").never_says(PASSWORD).never_says(&encoded).never_says("aG90Zml4");
    assert_eq!(lab.get("secret/db")["data"]["password"], encoded);
    assert_eq!(lab.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["env"], env);
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_is_accepted_or_held_by_a_program_stays() {
    let lab = Lab::new("revert-left");
    lab.csa(&config_map("a", json!({"accepted": "1", "first": "1", "second": "1", "held": "1"})));
    set_data(&lab, "cm/a", "", json!({"accepted": "2", "first": "2", "second": "2"}));
    set_data(&lab, "cm/a", "--field-manager cert-manager-x", json!({"held": "2"}));
    set_data(&lab, "cm/a", "--field-manager dana", json!({"other": "2"}));
    lab.write("owners.yaml", "{accept: [{field: .data.accepted, reason: on call}]}");

    lab.owners("fix --revert cm/a --field .data.nothing").exits(2).says("no change matches --field");
    revert(&lab, "cm/a --field .data.first");
    assert_eq!(
        lab.get("cm/a")["data"],
        json!({"accepted": "2", "first": "1", "second": "2", "held": "2", "other": "2"})
    );

    revert(&lab, "cm/a --config owners.yaml")
        .says(".data.accepted: the team's file accepts it")
        .says(".data.held: cert-manager-x holds it")
        .says("--class dana=manual")
        .says("The next deploy still changes .data.accepted, .data.held");
    assert_eq!(
        lab.get("cm/a")["data"],
        json!({"accepted": "2", "first": "1", "second": "1", "held": "2", "other": "2"})
    );

    revert(&lab, "cm/a --config owners.yaml --class dana=manual");
    assert_eq!(lab.get("cm/a")["data"], json!({"accepted": "2", "first": "1", "second": "1", "held": "2"}));
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_autoscaler_keeps_its_replicas_unless_zero_has_switched_it_off() {
    let lab = Lab::new("revert-hpa");
    lab.csa(&deployment("web", json!({"replicas": 2}), json!({})));
    lab.kubectl("autoscale deploy/web --min 1 --max 9");

    for (scaled, expected) in [(5, 5), (0, 2)] {
        lab.kubectl(&format!("scale deploy/web --replicas {scaled}"));
        lab.settle("web");
        revert(&lab, "deploy/web").never_says("RESTARTS");
        assert_eq!(lab.get("deploy/web")["spec"]["replicas"], expected);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_edit_that_was_undone_by_hand_no_longer_blocks_the_next_helm_upgrade() {
    let lab = Lab::new("revert-reclaim");
    let pipeline = Pipeline::new(&lab, Tool::Helm4ServerSide, "shop");
    pipeline.deploy(&[config_map("a", json!({"key": "1"}))]);
    set_data(&lab, "cm/a", "", json!({"key": "hot"}));
    set_data(&lab, "cm/a", "", json!({"key": "1"}));

    revert(&lab, "cm/a").says("its editor stops being an owner: # .data.key");
    assert_eq!(managers(&lab.get("cm/a")), ["helm"]);
    pipeline.deploy(&[config_map("a", json!({"key": "2"}))]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_the_server_refuses_or_undoes_is_not_offered() {
    let lab = Lab::new("revert-refused");
    lab.csa(&config_map("frozen", json!({"key": "1"})));
    lab.kubectl(r#"patch cm/frozen -p '{"data": {"key": "2"}, "immutable": true}'"#);
    lab.owners("fix --revert cm/frozen")
        .exits(2)
        .says("cannot be put back")
        .says("immutable")
        .never_says("kubectl patch");
    lab.owners("drift cm/frozen").exits(1).never_says("fix --revert").says("immutable");

    lab.csa(&config_map("a", json!({"key": "1", "pinned": "1"})));
    lab.webhook("configmaps", |object| match object["data"].get("pinned") {
        Some(_) => json!({"allowed": true, "patch": [{"op": "replace", "path": "/data/pinned", "value": "2"}]}),
        None => json!({"allowed": true}),
    });
    set_data(&lab, "cm/a", "", json!({"key": "2", "pinned": "2"}));
    revert(&lab, "cm/a").says(".data.pinned: the server does not store the declared value").never_says("/data/pinned");
    assert_eq!(lab.get("cm/a")["data"], json!({"key": "1", "pinned": "2"}));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_missing_object_comes_back_by_the_command_of_helm_or_kubectl() {
    let lab = Lab::new("revert-missing");
    let manifests = [config_map("gone", json!({"key": "1"})), config_map("edited", json!({"key": "1"}))];
    let damage = || {
        lab.kubectl("delete cm/gone");
        set_data(&lab, "cm/edited", "", json!({"key": "2"}));
    };
    lab.write("all.json", json!({"apiVersion": "v1", "kind": "List", "items": manifests}).to_string());

    for (tool, major) in [(Tool::Helm3, 3), (Tool::Helm4ServerSide, 4)] {
        Pipeline::new(&lab, tool, "shop").deploy(&manifests);
        damage();
        let script = revert(&lab, "--for helm/shop").says("does not create configmap/gone");
        lab.helm(major, &commented_command(&script, "helm ")["helm ".len()..]).exits(0);
        lab.owners("drift --for helm/shop").exits(0);

        lab.kubectl("delete cm/gone");
        lab.owners("fix --revert secret/gone").exits(2).says("not found");
        lab.helm(major, &commented_command(&revert(&lab, "cm/gone"), "helm ")["helm ".len()..]).exits(0);
        lab.owners("drift --for helm/shop").exits(0);
        lab.helm(major, "uninstall shop").exits(0);
    }

    Pipeline::new(&lab, Tool::KubectlServerSide, "shop").deploy(&manifests);
    damage();
    lab.sh(commented_command(&revert(&lab, "-f all.json"), "kubectl apply --server-side")).exits(0);
    lab.owners("drift -f all.json").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_that_was_made_again_by_hand_goes_back_to_its_file() {
    let lab = Lab::new("revert-remade");
    lab.write("settings.json", config_map("settings", json!({"color": "blue"})).to_string());
    lab.kubectl("create cm settings --from-literal color=red");

    revert(&lab, "-f settings.json");
    assert_eq!(lab.get("cm/settings")["data"]["color"], "blue");
    lab.owners("drift -f settings.json").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_of_argo_that_cannot_be_compared_or_has_left_its_source_is_not_passed_off() {
    let lab = Lab::new("revert-argo-remade");
    let pipeline = Pipeline::new(&lab, Tool::ArgoClientSide, "shop");
    let [settings, old] = ["settings", "old"].map(|name| config_map(name, json!({"color": "blue"})));
    pipeline.deploy(&[settings.clone(), old]);
    lab.piping(settings.to_string(), "plan -f - --for app/shop").never_says("deploys this object now");

    let application = pipeline.application();
    application.commit(pipeline.source, &[settings]);
    application.start_sync(json!({"sync": {"prune": false}}));
    _ = application.await_sync();
    application.refresh();
    lab.owners("why cm/old color").exits(0).says("no longer has this object").never_says(&application.revision()[..7]);

    lab.kubectl("delete cm settings");
    lab.kubectl("create cm settings --from-literal color=red");
    for action in ["--revert", "--keep"] {
        lab.owners(&format!("fix {action} --for app/shop")).exits(3).says("configmap/settings would not show");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_that_was_made_again_by_hand_goes_back_with_no_conflict_and_keeps_its_address() {
    let lab = Lab::new("revert-replaced-whole");
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claims = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    let mut database = deployment("db", json!({"replicas": 0, "volumeClaimTemplates": claims}), json!({}));
    database["kind"] = "StatefulSet".into();
    lab.write("db.json", database.to_string());

    lab.kubectl("apply --server-side -f db.json");
    lab.sh("kubectl get sts/db -o yaml | sed s/app:1/app:2/ | kubectl replace --force -f -").exits(0);
    revert(&lab, "-f db.json");
    lab.kubectl("apply --server-side -f db.json");

    let service = "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {type: NodePort, ports: [{port: 80}]}}";
    lab.write("svc.json", yaml(service).to_string());
    lab.kubectl("apply -f svc.json");
    lab.sh("kubectl get svc/db -o yaml | kubectl replace --force -f -").exits(0);
    let remade = lab.get("svc/db")["spec"].take();
    revert(&lab, "-f svc.json").never_says("remove .spec.clusterIP").never_says("anew");
    assert_eq!(lab.get("svc/db")["spec"], remade);

    lab.kubectl(r#"patch svc/db -p '{"spec": {"type": "ClusterIP"}}'"#);
    revert(&lab, "-f svc.json").says("node ports anew");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_key_that_an_earlier_deploy_left_is_removed_only_by_name() {
    let lab = Lab::new("revert-left-behind");
    lab.csa(&secret("db", json!({"user": "web", "old": "hunter2"})));
    lab.csa(&secret("db", json!({"user": "web"})));
    let keys = || lab.get("secret/db")["data"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();

    for (added, flags) in [("first", ""), ("second", "--field .data")] {
        set_data(&lab, "secret/db", "", json!({added: "aG90"}));
        revert(&lab, &format!("secret/db {flags}")).says("an earlier deploy left it");
        assert_eq!(keys(), ["old", "user"]);
    }

    revert(&lab, "secret/db --field .data.old");
    assert_eq!(keys(), ["user"]);
}
