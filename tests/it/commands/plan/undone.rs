//! Which hand edits a plan says that it undoes, beside what the deploy then does.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::tools::{Pipeline, Tool};
use crate::support::*;

fn plan(lab: &Lab, manifests: &[Value], flags: &str) -> Outcome {
    let input: String = manifests.iter().map(Value::to_string).collect();
    lab.piping(input, &format!("plan -f - --fail-on undoes {flags}"))
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_deploy_by_kubectl_or_helm_undoes_a_scaling_to_zero() {
    for (number, tool) in [Tool::KubectlClientSide, Tool::Helm3, Tool::Helm4ServerSide].into_iter().enumerate() {
        let lab = Lab::new(&format!("undone-zero-{number}"));
        let (pipeline, web) = (Pipeline::new(&lab, tool, "shop"), |count| [deployment("web", count, json!({}))]);
        pipeline.deploy(&web(json!({})));
        plan(&lab, &web(json!({"replicas": 2})), "").exits(0).never_says("overwritten");
        pipeline.deploy(&web(json!({"replicas": 2})));

        lab.kubectl("scale deploy/web --replicas 0");
        plan(&lab, &web(json!({"replicas": 2})), "").exits(1).says("1 hand edit undone");
        pipeline.deploy(&web(json!({"replicas": 2})));
        assert_eq!(lab.get("deploy/web")["spec"]["replicas"], 2);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_upgrade_undoes_a_deletion_and_a_new_object_undoes_nothing() {
    let lab = Lab::new("undone-deletion");
    let [a, b, c] = ["a", "b", "c"].map(|name| config_map(name, json!({})));
    Pipeline::new(&lab, Tool::Helm3, "shop").deploy(&[a.clone(), b.clone()]);
    let next = [a, b, c];

    plan(&lab, &next, "--for helm/shop").exits(0);
    lab.kubectl("delete cm/b");
    plan(&lab, &next, "--for helm/shop").exits(1).says("1 hand edit undone").says("UNDOES configmap/b");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hotfix_is_lost_with_the_config_map_that_a_new_one_replaces() {
    let lab = Lab::new("undone-generated");
    let generated = |name: &str, pool: &str| {
        let web = deployment("web", json!({"replicas": 0}), json!({"envFrom": [{"configMapRef": {"name": name}}]}));
        [config_map(name, json!({"POOL": pool})), web]
    };
    generated("settings-1", "10").iter().for_each(|manifest| lab.csa(manifest));
    plan(&lab, &generated("settings-2", "20"), "").exits(0);

    lab.kubectl(r#"patch cm/settings-1 -p '{"data": {"POOL": "50"}}'"#);
    plan(&lab, &generated("settings-2", "10"), "").exits(1).says("stops reading configmap/settings-1").says("POOL");
    plan(&lab, &generated("settings-2", "50"), "").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_second_protocol_is_no_hand_edit_and_the_port_that_a_patch_loses_is_named() {
    let lab = Lab::new("undone-protocol");
    let service = |ports: &[&Value]| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": ports}});
    let (tcp, udp) = (json!({"name": "https", "port": 443}), json!({"name": "quic", "port": 443, "protocol": "UDP"}));
    lab.csa(&service(&[&tcp]));

    plan(&lab, &[service(&[&udp])], "").exits(0).never_says("LACK");
    plan(&lab, &[service(&[&tcp, &udp])], "").exits(0).says(r#"will LACK .spec.ports[port=443,protocol="TCP"]"#);
    lab.csa(&service(&[&tcp, &udp]));
    assert_eq!(column(&lab.get("svc/web")["spec"]["ports"], "protocol"), ["UDP"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_may_not_be_read_is_no_hand_edit_and_no_pass() {
    let lab = Lab::new("undone-unread");
    let web = |spec: Value, secret: &str| {
        deployment("web", spec, json!({"envFrom": [{"secretRef": {"name": secret, "optional": true}}]}))
    };
    let mut undeclared = web(json!({}), "one");
    undeclared["spec"].as_object_mut().unwrap().remove("replicas");
    lab.ssa("ci", &secret("one", json!({"a": "1"})));
    lab.ssa("ci", &undeclared);
    lab.kubectl("scale deploy/web --replicas 3");
    lab.grant("get,list,patch,create", "deployments");

    let scaled = [web(json!({"replicas": 2}), "one")];
    plan(&lab, &scaled, "").exits(1).says("UNDOES");
    plan(&lab, &scaled, "--context viewer -n undone-unread").exits(2).never_says("UNDOES");

    lab.kubectl(r#"patch secret/one -p '{"stringData": {"a": "hot"}}'"#);
    lab.kubectl("create role two --verb get,patch,create --resource secrets --resource-name two");
    lab.kubectl("create rolebinding two --role two --user viewer");
    let replaced = [secret("two", json!({"a": "1"})), web(json!({"replicas": 3}), "two")];
    plan(&lab, &replaced, "").exits(1).says("stops reading secret/one");
    plan(&lab, &replaced, "--context viewer -n undone-unread").exits(2).says("hand edits to secret/one");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_custom_resources_default_of_zero_is_no_scaling() {
    let lab = Lab::new("undone-default");
    let definition = yaml(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pools.undone.test},
          spec: {group: undone.test, scope: Namespaced, names: {plural: pools, kind: Pool}, versions: [{name: v1,
            served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
              properties: {size: {type: string}, replicas: {type: integer, default: 0}}}}}}}]}}",
    );
    lab.ssa("ci", &definition);
    eventually("its schema is served", || lab.sh("kubectl explain pools --api-version undone.test/v1").code == 0);
    let mut pool = yaml("{apiVersion: undone.test/v1, kind: Pool, metadata: {name: a}, spec: {size: s}}");
    lab.ssa("ci", &pool);

    pool["spec"]["replicas"] = 2.into();
    plan(&lab, &[pool], "").exits(0).says("0 -> 2");
}

#[test]
#[ignore = "live: run scripts/test"]
fn replicas_that_the_manifest_drops_are_a_scaling_in_the_verdict() {
    let lab = Lab::new("undone-dropped-replicas");
    let mut web = deployment("web", json!({"replicas": 2}), json!({}));
    lab.csa(&web);
    web["spec"].as_object_mut().unwrap().remove("replicas");

    plan(&lab, &[web.clone()], "").exits(0).says(": 1 scaling").says("SCALES").says("2 -> 1");
    lab.csa(&web);
    assert_eq!(lab.get("deploy/web")["spec"]["replicas"], 1);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_edit_that_was_put_back_or_deployed_since_is_not_undone() {
    for (number, tool) in [Tool::KubectlClientSide, Tool::Helm3, Tool::ArgoClientSide].into_iter().enumerate() {
        let lab = Lab::new(&format!("undone-settled-{number}"));
        let pipeline = Pipeline::new(&lab, tool, "shop");
        let settings = |pool: &str| [config_map("settings", json!({"pool": pool}))];
        let edit = |pool: &str| lab.kubectl(&format!(r#"patch cm/settings -p '{{"data": {{"pool": "{pool}"}}}}'"#));
        pipeline.deploy(&settings("10"));

        edit("50");
        plan(&lab, &settings("20"), "").exits(1).says("1 hand edit undone");
        edit("10");
        plan(&lab, &settings("20"), "").exits(0).never_says("hand edit");

        edit("50");
        pipeline.deploy(&settings("50"));
        plan(&lab, &settings("20"), "").exits(0).never_says("hand edit");

        // This also rewrites last-applied, which then proves nothing.
        lab.sh(r#"kubectl get cm/settings -o yaml | sed 's/pool: "50"/pool: "60"/' | kubectl replace -f -"#).exits(0);
        plan(&lab, &settings("20"), "").exits(1).says("1 hand edit undone");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_default_that_a_person_owns_is_no_hand_edit() {
    let lab = Lab::new("undone-owned-default");
    let web = |spec: Value| [deployment("web", spec, json!({}))];
    let limit =
        |count: u8| lab.kubectl(&format!(r#"patch deploy/web -p '{{"spec": {{"revisionHistoryLimit": {count}}}}}'"#));
    lab.csa(&web(json!({}))[0]);
    let next = web(json!({"revisionHistoryLimit": 3}));

    limit(20);
    plan(&lab, &next, "").exits(1).says("1 hand edit undone");
    limit(10);
    plan(&lab, &next, "").exits(0).says("10 -> 3");
}
