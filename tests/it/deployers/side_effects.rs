//! Plans in which one object decides what becomes of another, beside what Helm then does.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

pub(super) fn upgrade(lab: &Lab, major: u8, manifests: &[Value]) -> Outcome {
    lab.chart(manifests);
    lab.helm(major, "upgrade --install shop chart")
}

pub(super) fn plan(lab: &Lab, manifests: &[Value], flags: &str) -> Outcome {
    lab.chart(manifests);
    let rendered = lab.helm(4, "template shop chart --is-upgrade").exits(0).stdout;
    lab.piping(rendered, &format!("plan -f - --for helm/shop {flags}"))
}

pub(super) fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_hook_that_replaces_a_claim_is_a_deletion() {
    let lab = Lab::new("side-hook");
    let metadata = json!({"name": "data", "annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}});
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim_spec()});
    let manifests = [claim, config_map("own", json!({}))];
    upgrade(&lab, 3, &manifests).exits(0);
    let before = lab.get("pvc/data");

    plan(&lab, &manifests, "").exits(1).says("1 deletion").says("DELETED and created again");
    upgrade(&lab, 3, &manifests).exits(0);
    assert_ne!(lab.get("pvc/data")["metadata"]["uid"], before["metadata"]["uid"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_deletes_the_claims_of_a_stateful_set_where_the_plan_says_so() {
    let lab = Lab::new("side-claims");
    let database = |replicas: u8, policy: &str| {
        let spec = json!({
            "replicas": replicas, "serviceName": "db", "podManagementPolicy": "Parallel",
            "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy, "whenDeleted": policy},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}],
        });
        let mut manifest = deployment("db", spec, json!({}));
        manifest["kind"] = "StatefulSet".into();
        [manifest]
    };
    let has_claim = |number: u8| lab.sh(&format!("kubectl get pvc data-db-{number}")).code == 0;
    upgrade(&lab, 3, &database(2, "Delete")).exits(0);
    eventually("the second replica has its claim", || has_claim(1) && lab.sh("kubectl get pod db-1").code == 0);

    plan(&lab, &database(1, "Retain"), "").exits(0).never_says("DELETED");
    plan(&lab, &[config_map("other", json!({}))], "").exits(1).says("volume claims are DELETED too");
    plan(&lab, &database(1, "Delete"), "").exits(1).says("1 deletion").says("claims of 1 replica are DELETED");
    upgrade(&lab, 3, &database(1, "Delete")).exits(0);
    eventually("its claim is deleted", || !has_claim(1));

    let mut shifted = database(1, "Delete");
    shifted[0]["spec"]["ordinals"] = json!({"start": 1});
    plan(&lab, &shifted, "").exits(1).says("claims of 1 replica are DELETED");
    upgrade(&lab, 3, &shifted).exits(0);
    eventually("the first claim is deleted", || !has_claim(0));
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_advice_on_replicas_follows_the_autoscaler_that_a_helm_upgrade_creates_or_deletes() {
    let lab = Lab::new("side-autoscaler");
    let autoscaler = yaml(
        "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
          spec: {minReplicas: 2, maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}",
    );
    let fixed = [deployment("web", json!({"replicas": 3}), json!({}))];
    let mut scaled = [fixed[0].clone(), autoscaler];
    scaled[0]["spec"].as_object_mut().unwrap().remove("replicas");
    upgrade(&lab, 4, &fixed).exits(0);

    plan(&lab, &scaled, "").says("HPA web sets").says("Park it first");
    lab.sh("kubectl owners fix deploy/web --release helm --field .spec.replicas --park handover | sh").exits(0);
    upgrade(&lab, 4, &scaled).exits(0);
    assert_eq!(lab.get("deploy/web")["spec"]["replicas"], 3);
    lab.owners("drift --for helm/shop").exits(0);

    plan(&lab, &fixed, "").exits(1).says("DELETES").never_says("should omit");
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_3_sends_a_null_label_as_an_empty_one() {
    let lab = Lab::new("side-null-label");
    let labelled = |labels: Value| {
        let mut manifest = config_map("a", json!({}));
        manifest["metadata"]["labels"] = labels;
        [manifest]
    };
    upgrade(&lab, 3, &labelled(json!({"old": "1"}))).exits(0);

    let next = labelled(json!({"old": null, "new": null}));
    let planned = plan(&lab, &next, "-o json").exits(0).object();
    assert_eq!(items(&planned["plan"]["changes"]).iter().map(|change| &change["wanted"]).collect::<Vec<_>>(), ["", ""]);
    upgrade(&lab, 3, &next).exits(0);
    assert_eq!(
        lab.get("cm/a")["metadata"]["labels"],
        json!({"app.kubernetes.io/managed-by": "Helm", "old": "", "new": ""})
    );
    lab.owners("drift cm/a").exits(0);
    lab.owners("history cm/a").says(r#""1" -> """#).never_says("removed");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_is_not_judged_by_the_schema_that_the_same_helm_upgrade_replaces() {
    let lab = Lab::new("side-schema");
    let group = "side-schema.example.com";
    let definition = |fields: &[&str]| {
        let properties: Value = fields.iter().map(|name| (*name, json!({"type": "string"}))).collect();
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": properties}});
        let versions = [json!({"name": "v1", "served": true, "storage": true, "deprecated": false, "schema": schema})];
        let names = json!({"plural": "gadgets", "kind": "Gadget"});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("gadgets.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions},
        })
    };
    let mut gadget = json!({"apiVersion": format!("{group}/v1"), "kind": "Gadget", "metadata": {"name": "one"}});
    upgrade(&lab, 4, &[definition(&["size"])]).exits(0);
    eventually("the kind is served", || lab.sh(&format!("kubectl explain gadgets --api-version {group}/v1")).code == 0);
    upgrade(&lab, 4, &[definition(&["size"]), gadget.clone()]).exits(0);

    gadget["tier"] = "gold".into();
    plan(&lab, &[definition(&["size"]), gadget.clone()], "").exits(1);
    let next = [definition(&["size", "tier"]), gadget];
    plan(&lab, &next, "").exits(0).says("gold").says("changes the schema of its kind");

    // The server takes a moment to serve a new schema, and Helm does not wait for that.
    eventually("the upgrade succeeds", || upgrade(&lab, 4, &next).code == 0);
    assert_eq!(lab.get(&format!("gadgets.{group}/one"))["tier"], "gold");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_password_of_a_helm_releases_secret_is_hidden_in_its_other_objects() {
    let lab = Lab::new("side-password");
    let release = |password: &str| {
        let container =
            json!({"args": ["--login", format!("admin/{password}")], "env": [{"name": "DB", "value": "db.shop.svc"}]});
        let login = secret("login", json!({"password": password, "host": "db.shop.svc"}));
        let mut web = deployment("web", json!({}), container);
        web["spec"]["template"]["metadata"]["labels"]["app.kubernetes.io/instance"] = "shop".into();
        [login, web]
    };
    upgrade(&lab, 3, &release("Hunter2One")).exits(0);
    lab.settle("web");
    let watch = lab.watch("deploy");
    for password in ["Hunter2Mid", "Hunter2Two"] {
        upgrade(&lab, 3, &release(password)).exits(0);
        lab.settle("web");
    }
    watch.wait_for("out", r#""2" -> "3""#);
    watch.interrupt().says("admin/").never_says("Hunter2");
    for copies in ["rs", "pods", "rs -l app.kubernetes.io/instance=shop -o json"] {
        lab.owners(copies).exits(0).says("admin/").never_says("Hunter2");
    }
    lab.kubectl("delete secret sh.helm.release.v1.shop.v1");

    for format in ["table", "markdown", "json"] {
        plan(&lab, &release("Hunter2New"), &format!("-o {format}")).says("admin/").never_says("Hunter2");
    }
    for command in ["deploy/web", "history deploy/web", "history --for helm/shop", "why deploy/web args"] {
        lab.owners(command).exits(0).says("admin/").never_says("Hunter2");
    }
    lab.owners("deploy/web").says("db.shop.svc");

    let current = r#"jq -r '.items[] | select(tostring | contains("Hunter2Two")) | .metadata.name'"#;
    let replica_set = lab.sh(&format!("kubectl get rs -o json | {current}")).stdout;
    lab.owners(&format!("rs/{}", replica_set.trim())).exits(0).says("admin/").never_says("Hunter2");
    lab.owners("pods").exits(0).says("admin/").never_says("Hunter2Two");

    let by_hand =
        json!([{"op": "replace", "path": "/spec/template/spec/containers/0/args/1", "value": "admin/Hunter2Hand"}]);
    lab.kubectl(&format!("patch deploy/web --type json -p '{by_hand}'"));
    lab.owners("drift deploy/web").exits(1).says("admin/").never_says("Hunter2");
    lab.kubectl(&format!("patch deploy/web --type json -p '{}'", by_hand.to_string().replace("Hand", "Two")));

    lab.sh("kubectl delete secret -l owner=helm").exits(0);
    let files: String = release("Hunter2New").iter().map(Value::to_string).collect();
    lab.piping(files, "drift -f -").exits(1).says("admin/").never_says("Hunter2");
    lab.owners("deploy/web --show-secrets").says("admin/Hunter2Two");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_dump_without_managed_fields_invents_no_conflict_with_helm() {
    let lab = Lab::new("side-dump");
    let web = |image: &str| [deployment("web", json!({"replicas": 0}), json!({"image": image}))];
    upgrade(&lab, 4, &web("app:1")).exits(0);
    lab.sh("kubectl get deploy,secret -o yaml >dump.yaml").exits(0);

    plan(&lab, &web("app:2"), "-n side-dump -i dump.yaml").exits(3).says("app:2").never_says("before-first-apply");
    upgrade(&lab, 4, &web("app:2")).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_default_is_not_blamed_on_a_helm_upgrade_that_the_server_refused() {
    let lab = Lab::new("side-refused");
    let web = |spec: Value| [deployment("web", spec, json!({}))];
    upgrade(&lab, 4, &web(json!({"replicas": 0}))).exits(0);
    upgrade(&lab, 4, &web(json!({"replicas": 0, "strategy": {"type": "Recreate"}}))).exits(1);

    lab.owners("drift deploy/web").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_new_object_that_only_a_server_side_apply_can_create_says_so() {
    let lab = Lab::new("side-large");
    for (name, size, is_too_large) in [("small", 200_000, false), ("large", 300_000, true)] {
        let manifest = config_map(name, json!({"text": "a ".repeat(size / 2)}));
        let planned = lab.piping(manifest.to_string(), "plan -f -").exits(0);
        assert_eq!(planned.stdout.contains("Only a server-side apply"), is_too_large);
        assert_eq!(lab.try_kubectl("apply", &manifest).code != 0, is_too_large);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_password_of_a_secret_that_is_a_helm_hook_is_hidden_too() {
    let lab = Lab::new("side-hook-password");
    for password in ["Hunter2One", "Hunter2Two"] {
        let mut login = secret("login", json!({"password": password}));
        login["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install,pre-upgrade"});
        let container = json!({"args": ["--login", format!("admin/{password}")]});
        upgrade(&lab, 3, &[login, deployment("web", json!({"replicas": 0}), container)]).exits(0);
    }

    for command in ["deploy/web", "history --for helm/shop"] {
        lab.owners(command).exits(0).says("admin/").never_says("Hunter2");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn dropping_the_count_is_not_called_safe_without_helms_record() {
    let lab = Lab::new("side-unread-count");
    upgrade(&lab, 3, &[deployment("web", json!({"replicas": 2}), json!({}))]).exits(0);
    lab.kubectl("autoscale deploy/web --min 3 --max 5");
    lab.kubectl("scale deploy/web --replicas 3");
    lab.sh("kubectl get deploy,hpa -o yaml --show-managed-fields >dump.yaml").exits(0);

    lab.owners("why deploy/web .spec.replicas -i dump.yaml").says("plan it first").never_says("safe now");

    let mut without_count = deployment("web", json!({}), json!({}));
    without_count["spec"].as_object_mut().unwrap().remove("replicas");
    lab.kubectl("delete hpa/web");
    upgrade(&lab, 3, &[without_count]).exits(0);
    assert_eq!(lab.get("deploy/web")["spec"]["replicas"], 1);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_dump_does_not_say_what_helm_does_to_an_item_with_a_defaulted_key() {
    let lab = Lab::new("side-key-default");
    let group = "side-key-default.example.com";
    let number = json!({"type": "integer"});
    let fields = json!({"port": number, "weight": number, "protocol": {"type": "string", "default": "TCP"}});
    let ports = json!({
        "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["port", "protocol"],
        "items": {"type": "object", "required": ["port"], "properties": fields},
    });
    let spec = json!({"type": "object", "properties": {"ports": ports}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("doors.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"plural": "doors", "kind": "Door"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    lab.try_kubectl("apply", &definition).exits(0);
    eventually("the kind is served", || lab.sh(&format!("kubectl explain doors --api-version {group}/v1")).code == 0);

    let spec = json!({"ports": [{"port": 80}]});
    let door =
        [json!({"apiVersion": format!("{group}/v1"), "kind": "Door", "metadata": {"name": "one"}, "spec": spec})];
    upgrade(&lab, 4, &door).exits(0);
    let edit = json!([{"op": "add", "path": "/spec/ports/0/weight", "value": 9}]);
    lab.kubectl(&format!("patch doors.{group}/one --type json -p '{edit}'"));
    lab.sh(&format!("kubectl get doors.{group},secret -o yaml --show-managed-fields >dump.yaml")).exits(0);

    lab.owners(&format!("drift doors.{group}/one -o json")).says("leaves");
    lab.owners(&format!("drift doors.{group}/one -o json -i dump.yaml")).says("weight").never_says("reverts");
    upgrade(&lab, 4, &door).exits(0);
    assert_eq!(lab.get(&format!("doors.{group}/one"))["spec"]["ports"][0]["weight"], 9);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_edit_that_a_failed_helm_upgrade_repeats_is_still_its_editors() {
    let lab = Lab::new("side-shared");
    let release = |image: &str| {
        [config_map("settings", json!({"a": "1"})), deployment("web", json!({"replicas": 0}), json!({"image": image}))]
    };
    upgrade(&lab, 4, &release("app:1")).exits(0);
    lab.kubectl("set image deploy/web '*=app:2'");
    lab.kubectl(r#"patch cm settings -p '{"data": {"a": "2"}}'"#);
    upgrade(&lab, 4, &release("app:2")).exits(1);

    lab.owners("drift deploy/web").exits(1).says("kubectl-set").never_says("admission");
    lab.write("revert.sh", lab.owners("fix --revert --for helm/shop").stdout);
    lab.sh("sh revert.sh").exits(0);

    assert_eq!(lab.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["image"], "app:1");
    upgrade(&lab, 4, &release("app:1")).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_in_config_maps_needs_no_right_to_secrets() {
    let lab = Lab::new("side-driver");
    lab.chart(&[deployment("web", json!({"replicas": 0}), json!({"image": "app:1"}))]);
    let helm = std::env::var("OWNERS_TEST_HELM3").unwrap();
    lab.sh(&format!("HELM_DRIVER=configmap {helm}/helm install shop chart")).exits(0);
    lab.kubectl("set image deploy/web '*=app:2'");
    lab.grant("get,list", "configmaps,deployments.apps");

    lab.owners("drift --for helm/shop --context viewer").exits(1).says("app:1");
}

#[test]
#[ignore = "live: run scripts/test"]
fn watch_hides_a_password_of_a_helm_release_in_config_maps() {
    let lab = Lab::new("side-driver-watch");
    let container = json!({"image": "app:1", "args": ["--login", "admin/Hunter2One"]});
    let login = secret("login", json!({"password": "Hunter2One"}));
    lab.chart(&[deployment("web", json!({"replicas": 0}), container), login]);
    let helm = std::env::var("OWNERS_TEST_HELM3").unwrap();
    lab.sh(&format!("HELM_DRIVER=configmap {helm}/helm install shop chart")).exits(0);
    lab.grant("get,list,watch", "configmaps,deployments.apps");

    let watch = lab.watch("deploy --context viewer");
    let edit = json!([{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "again/Hunter2One"}]);
    lab.kubectl(&format!("patch deploy/web --type json -p '{edit}'"));
    watch.wait_for("out", "again/");
    watch.interrupt().never_says("Hunter2");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_plan_says_that_it_deletes_what_another_release_has_taken_over() {
    let lab = Lab::new("side-moved");
    let (own, shared) = (config_map("own", json!({})), config_map("shared", json!({})));
    upgrade(&lab, 4, &[own.clone(), shared.clone()]).exits(0);
    plan(&lab, std::slice::from_ref(&own), "").exits(1).never_says("taken it over");

    lab.chart(&[shared]);
    lab.helm(4, "install other chart --take-ownership").exits(0);
    plan(&lab, std::slice::from_ref(&own), "").exits(1).says("side-moved/other has taken it over");

    upgrade(&lab, 4, &[own]).exits(0);
    lab.sh("kubectl get cm/shared").exits(1);

    let history =
        lab.owners(&format!("history --for helm/other --audit-log {}/audit.log -o csv", lab.cluster.display()));
    assert_eq!(history.exits(0).stdout.matches("configmap/shared,created").count(), 1);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_gets_the_defaults_of_the_schema_that_is_applied_with_it() {
    let lab = Lab::new("side-defaults");
    let group = lab.define_widgets(&["v1"]);
    let spec = json!({"rules": [{"id": 1}]});
    let widget =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "w"}, "spec": spec});
    lab.csa(&widget);

    let mut definition = lab.get(&format!("crd/widgets.{group}"));
    definition["metadata"] = json!({"name": format!("widgets.{group}")});
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["more"] = json!({"type": "string"});
    lab.write("all.json", json!([definition, widget]).to_string());

    let plans = lab.owners("plan -f all.json -o json").json();
    let plan = &items(&plans["objects"]).iter().find(|object| object["name"] == "w").unwrap()["plan"];
    assert_eq!([&plan["outcome"], &plan["changes"]], [&json!("applies"), &json!([])]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_whose_history_was_kept_is_called_uninstalled() {
    let lab = Lab::new("side-uninstalled");
    let manifests = [config_map("own", json!({}))];
    upgrade(&lab, 4, &manifests).exits(0);
    lab.helm(4, "uninstall shop --keep-history").exits(0);

    lab.owners("drift --for helm/shop").exits(2).says("was uninstalled").never_says("did you mean");
    plan(&lab, &manifests, "").exits(0).says("needs --install");
    lab.helm(4, "upgrade shop chart").exits(1);
    upgrade(&lab, 4, &manifests).exits(0);
}
