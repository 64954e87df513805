//! Faults that a real API server cannot be made to produce, and runs that end early.

mod connection;
mod ending;
mod notes;

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::mock::*;

fn item(name: &str) -> Value {
    let entry = json!({"manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsV1": {"f:data": {"f:a": {}}}});
    json!({"metadata": {"name": name, "namespace": "default", "uid": name, "resourceVersion": "1", "managedFields": [entry]}, "data": {"a": "1"}})
}

fn page(name: &str, token: &str) -> Reply {
    ok(
        json!({"kind": "ConfigMapList", "apiVersion": "v1", "metadata": {"continue": token, "resourceVersion": "1"}, "items": [item(name)]}),
    )
}

fn status(code: u16, message: &str) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "code": code, "message": message})
}

/// `answer` gets the requests that are not discovery, with how many came before.
fn cluster(answer: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static) -> (Home, Mock) {
    let asked = AtomicUsize::new(0);
    let server =
        Mock::http(move |request| discovery(request).or_else(|| answer(asked.fetch_add(1, Ordering::SeqCst), request)));
    let home = Home::new();
    let clusters = json!([{"name": "a", "cluster": {"server": format!("http://127.0.0.1:{}", server.port)}}]);
    let contexts = json!([{"name": "a", "context": {"cluster": "a", "user": "a"}}]);
    let users = json!([{"name": "a", "user": {"token": "top-secret"}}]);
    home.write(
        "kubeconfig",
        json!({"current-context": "a", "clusters": clusters, "contexts": contexts, "users": users}).to_string(),
    );
    (home, server)
}
