//! `why` follows a value to its source.

mod asking;
mod controllers;
mod git;
mod helm;
mod places;
mod unwritten;

use serde_json::Value;

use crate::support::lab::Lab;
use crate::support::*;

/// The one field that `arguments` ask about. The holder of a variable follows as a second object.
#[track_caller]
fn why(lab: &Lab, arguments: &str) -> Value {
    let object = lab.owners(&format!("why {arguments} -o json")).exits(0).json()["objects"][0].take();
    assert_eq!(items(&object["fields"]).len(), 1, "{:#}", object["fields"]);
    object["fields"][0].clone()
}

/// Each step's kind of object, or else its cause or its `via`, and then why the trail ends.
fn trail(field: &Value) -> String {
    let name = |step: &Value| {
        [&step["object"]["kind"], &step["cause"], &step["via"]].into_iter().find(|it| it.is_string()).map(text)
    };
    let steps: Vec<_> = items(&field["origin"]).iter().filter_map(name).collect();
    format!("{}: {}", steps.join(" "), text(&field["originEnd"]["code"]))
}

fn step<'a>(field: &'a Value, via: &str) -> &'a Value {
    items(&field["origin"]).iter().find(|step| step["via"] == via).unwrap_or(&Value::Null)
}

fn closing(field: &Value) -> String {
    text(items(&field["advice"]).last().unwrap())
}

/// Waits for an object of this type that passes `test`, and returns it as `TYPE/NAME`.
fn awaited(lab: &Lab, kind: &str, test: impl Fn(&Value) -> bool) -> String {
    let mut name = None;
    eventually(kind, || {
        name = items(&lab.get(kind)["items"]).iter().find(|one| test(one)).map(|one| text(&one["metadata"]["name"]));
        name.is_some()
    });
    format!("{kind}/{}", name.unwrap())
}

fn pod_running(lab: &Lab, image: &str) -> String {
    awaited(lab, "pod", |pod| pod["spec"]["containers"][0]["image"] == image)
}

/// The resources that `arguments` make us request in the lab's namespace, sorted.
fn requests_of(lab: &Lab, arguments: &str) -> Vec<String> {
    let earlier = lab.audited_requests().len();
    lab.owners(arguments).exits(0);
    // The server logs a request after answering it, so a later one shows that the log has caught up.
    lab.owners("show serviceaccount/default");
    let is_marker = |event: &Value| event["objectRef"]["resource"] == "serviceaccounts";
    eventually("the requests are logged", || lab.audited_requests()[earlier..].iter().any(is_marker));

    let events = lab.audited_requests().split_off(earlier);
    let mut resources: Vec<_> =
        events.iter().filter(|it| !is_marker(it)).map(|it| text(&it["objectRef"]["resource"])).collect();
    resources.sort();
    resources
}

/// Asserts that a dump of these types gives the trail that the cluster gives.
#[track_caller]
fn assert_same_from_dump(lab: &Lab, types: &str, arguments: &str) {
    lab.write("dump.yaml", lab.kubectl(&format!("get {types} -o yaml --show-managed-fields")));
    let (live, saved) = (why(lab, arguments), why(lab, &format!("{arguments} -i dump.yaml")));
    assert_eq!((&saved["origin"], &saved["originEnd"]), (&live["origin"], &live["originEnd"]));
}

/// A kind that accepts any content.
fn define(lab: &Lab, api_version: &str, kind: &str, plural: &str) {
    let (group, version) = api_version.split_once('/').unwrap();
    let definition = yaml(&format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: {plural}.{group}}},
          spec: {{group: {group}, scope: Namespaced, names: {{kind: {kind}, plural: {plural}}},
            versions: [{{name: {version}, served: true, storage: true,
              schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}]}}}}"
    ));
    lab.ssa("set-up", &definition);
    eventually("the kind is served", || lab.sh(&format!("kubectl get {plural}.{group}")).code == 0);
}
