//! `fix --keep`, judged by following it: the real next deploy must succeed, and must leave the object as it was edited.

mod ignore;
mod kustomize;
mod manifest;
mod values;

use serde_json::{Value, json};

use crate::support::lab::{Lab, deployment};
use crate::support::yaml;

/// A Deployment with two containers and most kinds of list, and its Service.
fn application(name: &str) -> Vec<Value> {
    let env = json!([{"name": "B", "value": "1"}, {"name": "A", "value": "$(B)"}, {"name": "OLD", "value": "x"}]);
    let ports = json!([{"containerPort": 80, "name": "http"}, {"containerPort": 53, "protocol": "UDP"}]);
    let container = json!({"env": env, "ports": ports, "args": ["serve"], "resources": {"limits": {"memory": "1Gi"}}});

    let mut web = deployment(name, json!({"replicas": 0, "paused": true}), container);
    let pod = &mut web["spec"]["template"]["spec"];
    pod["containers"].as_array_mut().unwrap().insert(0, json!({"name": "proxy", "image": "proxy:1"}));
    pod["nodeSelector"] = json!({"pool": "old", "disk": "ssd"});

    let spec = json!({"selector": {"app": name, "track": "stable"}, "ports": [{"name": "http", "port": 80}]});
    vec![web, json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})]
}

/// Changes and additions, which show without a manifest too.
fn edit(lab: &Lab, name: &str) {
    lab.kubectl(&format!("set image deploy/{name} app=app:2"));
    lab.kubectl(&format!("set env deploy/{name} -c app B=2 DEBUG=true"));
    lab.kubectl(&format!("scale deploy/{name} --replicas 1"));
    lab.kubectl(&format!("label deploy/{name} example.com/hotfix=yes"));

    let from_pod = json!({"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let app = json!({"name": "app", "args": ["serve", "--slow"], "ports": [{"containerPort": 9090}]});
    let pod = json!({"containers": [app, {"name": "debug", "image": "debug:1", "env": [from_pod]}], "nodeSelector": {"disk": null}});
    let order = json!([{"name": "proxy"}, {"name": "app"}, {"name": "debug"}]);
    let mut patch = json!({"spec": {"template": {"spec": pod}}});
    patch["spec"]["template"]["spec"]["$setElementOrder/containers"] = order;
    lab.kubectl(&format!("patch deploy/{name} -p '{patch}'"));
    lab.kubectl(&format!(r#"patch svc/{name} -p '{{"spec": {{"selector": {{"track": null}}}}}}'"#));
}

fn remove(lab: &Lab, name: &str) {
    lab.kubectl(&format!("set env deploy/{name} -c app OLD-"));
    let patch = json!([{"op": "remove", "path": "/spec/template/spec/containers/1/resources/limits"}]);
    lab.kubectl(&format!("patch deploy/{name} --type json -p '{patch}'"));
}

/// What a deploy must not change in the two objects.
fn state(lab: &Lab, name: &str) -> Value {
    let [web, service] = ["deploy", "svc"].map(|kind| lab.get(&format!("{kind}/{name}")));
    json!([web["metadata"]["labels"], web["spec"], service["spec"]])
}

fn documents(stream: &str) -> Vec<Value> {
    stream.split("\n---\n").map(|document| yaml(&format!("{document}\n"))).collect()
}

fn stream(manifests: &[Value]) -> String {
    manifests.iter().map(|manifest| format!("---\n{manifest}\n")).collect()
}
