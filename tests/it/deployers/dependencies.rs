//! Plans of objects that depend on others of the same deploy, beside what the real tool then does.

use serde_json::{Value, json};

use super::side_effects::{claim_spec, plan, upgrade};
use crate::support::api::namespace;
use crate::support::lab::*;
use crate::support::*;

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    object.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    object
}

fn service(name: &str, node_port: Option<u16>) -> Value {
    let spec = match node_port {
        Some(port) => json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}),
        None => json!({"type": "ClusterIP", "ports": [{"port": 80}]}),
    };
    object("v1", "Service", name, json!({"spec": spec}))
}

fn pod(name: &str, mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "app", "image": "app:1"}]);
    object("v1", "Pod", name, json!({"spec": spec}))
}

fn hook(weight: i8, mut manifest: Value) -> Value {
    let annotations = json!({"helm.sh/hook": "pre-upgrade", "helm.sh/hook-weight": weight.to_string()});
    manifest["metadata"]["annotations"] = annotations;
    manifest
}

fn installed(namespace: &str, manifests: &[Value]) -> Lab {
    let lab = Lab::new(namespace);
    upgrade(&lab, 3, manifests).exits(0);
    lab
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_binds_a_new_role_for_a_user_who_may_not_bind_any() {
    let lab = installed("needs-role", &[config_map("own", json!({}))]);
    lab.kubectl("create rolebinding ci --clusterrole admin --user viewer");
    eventually("the role takes effect", || lab.sh("kubectl auth can-i create roles --context viewer").code == 0);

    let rbac = "rbac.authorization.k8s.io";
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
    let reference = json!({"roleRef": {"apiGroup": rbac, "kind": "Role", "name": "reader"}});
    let [role, binding] = [("Role", rules), ("RoleBinding", reference)]
        .map(|(kind, rest)| object(&format!("{rbac}/v1"), kind, "reader", rest));
    let own = config_map("own", json!({}));

    plan(&lab, &[own.clone(), binding.clone()], "--context viewer").exits(1).says("not found");
    let both = [own, binding, role];
    plan(&lab, &both, "--context viewer --fail-on estimates").exits(1);
    plan(&lab, &both, "--context viewer").exits(0).says("its role does not exist until");
    lab.helm(3, "upgrade shop chart --kube-context viewer").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_first_removes_what_would_refuse_an_object() {
    let quota = |count: &str| object("v1", "ResourceQuota", "quota", json!({"spec": {"hard": {"services": count}}}));
    // A Service that is created while a new quota is being counted can go uncounted for minutes.
    let lab = installed("needs-room", &[service("a", Some(30041)), service("b", None)]);
    upgrade(&lab, 3, &[quota("2"), service("a", Some(30041)), service("b", None)]).exits(0);
    eventually("the quota is counted", || lab.get("quota/quota")["status"]["used"]["services"] == "2");

    plan(&lab, &[quota("2"), service("a", Some(30041)), service("b", Some(30041))], "").exits(1);
    plan(&lab, &[quota("2"), service("a", None), service("b", None), service("c", None)], "").exits(1).says("exceeded");

    let class = object("scheduling.k8s.io/v1", "PriorityClass", "needs-room", json!({"value": 1}));
    let urgent = pod("urgent", json!({"priorityClassName": "needs-room"}));
    let next = [quota("3"), service("a", None), service("b", Some(30041)), service("c", None), urgent, class];
    plan(&lab, &next, "").exits(0).says("a quota refuses it now").says("until this input frees").says("PriorityClass");

    // The quota's controller takes a moment, and Helm does not wait for it.
    eventually("the upgrade succeeds", || upgrade(&lab, 3, &next).code == 0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_fails_on_what_the_same_upgrade_wrote_first() {
    let own = config_map("own", json!({}));
    let lab = installed("needs-no-rival", std::slice::from_ref(&own));

    let twins = [own.clone(), service("a", Some(30042)), service("b", Some(30042))];
    plan(&lab, &twins, "").exits(1).says("INVALID service/b").says("gives node port 30042 to service/a");
    upgrade(&lab, 3, &twins).exits(1).says("already allocated");

    let limits = json!({"spec": {"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": "1Mi"}}]}});
    let claim = object("v1", "PersistentVolumeClaim", "data", json!({"spec": claim_spec()}));
    let limited = [own, object("v1", "LimitRange", "small", limits), claim];
    plan(&lab, &limited, "").says("estimate").says("not checked against limitrange/small");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_hook_does_not_find_what_is_written_after_it() {
    let own = config_map("own", json!({}));
    let lab = installed("needs-account", std::slice::from_ref(&own));
    let account = object("v1", "ServiceAccount", "runner", json!({}));
    let migration = hook(0, pod("migrate", json!({"serviceAccountName": "runner"})));

    // Hooks of one weight run by name.
    for late in [account.clone(), hook(0, account.clone())] {
        let next = [own.clone(), late, migration.clone()];
        plan(&lab, &next, "").exits(1).says("it needs serviceaccount/runner");
        upgrade(&lab, 3, &next).exits(1).says(r#"serviceaccount "runner" not found"#);
    }

    plan(&lab, &[own.clone(), hook(-1, account), migration], "").exits(0);
    lab.helm(3, "upgrade shop chart --timeout 1s").never_says("not found");
    lab.kubectl("get pod migrate");

    let reader = |optional: bool| {
        let volumes = json!([{"name": "login", "secret": {"secretName": "login", "optional": optional}}]);
        [own.clone(), secret("login", json!({})), hook(0, pod("read", json!({"volumes": volumes})))]
    };
    plan(&lab, &reader(false), "").exits(1).says("it needs secret/login");
    plan(&lab, &reader(true), "").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn kubectl_writes_in_the_order_of_its_input_and_knows_no_new_kind() {
    let lab = Lab::new("needs-order");
    let agree = |manifests: &[&Value], code: i32| {
        lab.write("input.json", manifests.iter().map(|one| one.to_string()).collect::<String>());
        let planned = lab.owners("plan -f input.json").exits(code);
        lab.sh("kubectl apply --server-side -f input.json").exits(code);
        planned
    };
    let inside = |name: &str| {
        let mut settings = config_map("settings", json!({}));
        settings["metadata"]["namespace"] = name.into();
        [namespace(name), settings]
    };

    let [first, settings] = inside("needs-order-first");
    agree(&[&first, &settings], 0);
    let [twice, settings] = inside("needs-order-twice");
    agree(&[&twice, &settings, &twice], 0);
    let [last, settings] = inside("needs-order-last");
    agree(&[&settings, &last], 1).says("it needs namespace/needs-order-last");

    let group = "needs-order.example.com";
    let definition = |fields: &[&str]| {
        let properties: Value = fields.iter().map(|name| (*name, json!({"type": "string"}))).collect();
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": properties}});
        let versions = [json!({"name": "v1", "served": true, "storage": true, "schema": schema})];
        let names = json!({"plural": "gadgets", "kind": "Gadget"});
        let spec = json!({"spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions}});
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("gadgets.{group}"), spec)
    };
    let gadget = object(&format!("{group}/v1"), "Gadget", "one", json!({"size": "s", "tier": "gold"}));
    agree(&[&definition(&["size", "tier"]), &gadget], 1).says("does not install its CRD first");

    eventually("the kind is served", || lab.try_kubectl("apply", &gadget).code == 0);
    agree(&[&definition(&["size"])], 0).says("LOSES what the new schema lacks: .tier.");
    eventually("the field is gone", || lab.get(&format!("gadgets.{group}/one"))["tier"].is_null());
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_secret_that_helm_cannot_send_is_invalid_with_its_cause() {
    let lab = installed("needs-text", &[secret("login", json!({"user": "web"}))]);
    let with_number = [secret("login", json!({"user": "web", "pin": 481516}))];
    plan(&lab, &with_number, "").exits(1).says("to string").never_says("481516");

    let not_base64 = [object("v1", "Secret", "login", json!({"data": {"user": "Hunter2-abc!"}}))];
    plan(&lab, &not_base64, "--server-side").exits(1).says("illegal base64").never_says("Hunter2");
}

#[test]
#[ignore = "live: run scripts/test"]
fn only_a_change_to_the_limit_that_refuses_an_object_excuses_it_under_helm() {
    let quota =
        |name: &str, count: &str| object("v1", "ResourceQuota", name, json!({"spec": {"hard": {"services": count}}}));
    let limits =
        object("v1", "LimitRange", "small", json!({"spec": {"limits": [{"type": "Container", "max": {"cpu": "1"}}]}}));
    let lab = installed("needs-more", &[limits.clone(), quota("own", "5")]);
    lab.csa(&quota("platform", "0"));
    eventually("the quota is counted", || lab.get("quota/platform")["status"]["used"]["services"] == "0");

    let mut large = pod("large", json!({}));
    large["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "2"}});
    for (refused, reason) in [(large, "maximum cpu usage"), (service("a", None), "exceeded quota: platform")] {
        let next = [limits.clone(), quota("own", "9"), quota("new", "9"), refused];
        plan(&lab, &next, "").exits(1).says(reason);
        upgrade(&lab, 3, &next).exits(1).says(reason);
    }
}
