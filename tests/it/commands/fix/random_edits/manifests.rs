//! The objects that a case deploys.

use fastrand::Rng;
use serde_json::{Value, json};

/// It must be in no script.
pub const PASSWORD: &str = "pw-Zx81-declared";

const KINDS: [&str; 11] = [
    "Deployment",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "CronJob",
    "Service",
    "ConfigMap",
    "Secret",
    "Role",
    "NetworkPolicy",
    "Widget",
];

/// One to three objects of different kinds. Between two versions nearly every value differs, and the seed decides the
/// rest.
pub fn manifests(seed: u64, name: &str, widget_group: &str, version: u64) -> Vec<Value> {
    let mut rng = Rng::with_seed(seed);
    let mut kinds = rng.choose_multiple(KINDS, rng.clone().usize(1..=3));
    kinds.dedup();
    kinds.into_iter().map(|kind| manifest(kind, name, widget_group, version, &mut rng)).collect()
}

fn manifest(kind: &str, name: &str, widget_group: &str, version: u64, rng: &mut Rng) -> Value {
    let text = |word: &str| format!("{word}{version}");
    let selector = json!({"matchLabels": {"app": name}});
    let widget_version = format!("{widget_group}/v1");

    let (api_version, mut body) = match kind {
        "Deployment" => {
            let mut spec = json!({"selector": selector, "template": template(name, version, rng)});
            if rng.bool() {
                spec["replicas"] = (version + 1).into();
            }
            if rng.u8(..4) == 0 {
                spec["strategy"] = json!({"type": "Recreate"});
            }
            ("apps/v1", json!({"spec": spec}))
        }
        "StatefulSet" => {
            let template = template(name, version, rng);
            (
                "apps/v1",
                json!({"spec": {"replicas": version, "serviceName": name, "selector": selector, "template": template}}),
            )
        }
        "DaemonSet" => ("apps/v1", json!({"spec": {"selector": selector, "template": template(name, version, rng)}})),
        "CronJob" => {
            let mut template = template(name, version, rng);
            template["spec"]["restartPolicy"] = "Never".into();
            let job = json!({"spec": {"backoffLimit": version, "template": template}});
            ("batch/v1", json!({"spec": {"schedule": format!("{version} 0 29 2 *"), "jobTemplate": job}}))
        }
        "Service" => {
            let ports =
                json!([{"name": "http", "port": 80, "targetPort": 8080 + version}, {"name": "admin", "port": 90}]);
            ("v1", json!({"spec": {"selector": {"app": name, "tier": text("web")}, "ports": ports}}))
        }
        "ConfigMap" => ("v1", json!({"data": {"mode": text("fast"), "ttl": text("6"), "app.conf": text("a=1\nb=")}})),
        "Secret" if rng.bool() => ("v1", json!({"stringData": {"password": text(PASSWORD), "user": text("app")}})),
        "Secret" => ("v1", json!({"data": {"password": format!("cHctWng4MS1kZWNsYXJlZDA{version}"), "user": "YXBw"}})),
        "Role" => {
            let rule =
                |resource: &str| json!({"apiGroups": [""], "resources": [resource], "verbs": ["get", text("use")]});
            ("rbac.authorization.k8s.io/v1", json!({"rules": [rule("pods"), rule("services")]}))
        }
        "NetworkPolicy" => {
            let rule =
                json!({"from": [{"podSelector": {"matchLabels": {"tier": text("web")}}}], "ports": [{"port": 80}]});
            ("networking.k8s.io/v1", json!({"spec": {"podSelector": selector, "ingress": [rule]}}))
        }
        _ => {
            let rules = json!([{"id": "a", "value": text("one")}, {"id": "b", "weight": 2, "value": text("two")}]);
            let maps = json!({"a": text("x"), "b": "y"});
            let spec = json!({"size": version, "args": ["-a", text("-b")], "tags": ["red", "blue"], "rules": rules, "atomicMap": maps, "granularMap": maps});
            (widget_version.as_str(), json!({"spec": spec}))
        }
    };

    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"] = json!({"name": name, "labels": {"team": text("shop")}});
    body
}

fn template(name: &str, version: u64, rng: &mut Rng) -> Value {
    let text = |word: &str| format!("{word}{version}");
    let mut app = json!({
        "name": "app",
        "image": text("app:"),
        "args": ["--serve", text("--level=")],
        "env": [
            {"name": "HOST", "value": text("db")},
            {"name": "DB_PASSWORD", "value": text(PASSWORD)},
            {"name": "URL", "value": text("http://$(HOST)/v")},
        ],
        "ports": [{"name": "http", "containerPort": 8080}],
    });
    if rng.bool() {
        app["resources"] = json!({"limits": {"cpu": format!("{version}.5"), "memory": "1Gi"}});
    }
    if rng.bool() {
        app["readinessProbe"] = json!({"httpGet": {"path": text("/ready"), "port": "http"}});
    }

    let mut spec = json!({"containers": [app]});
    if rng.bool() {
        spec["containers"] = json!([spec["containers"][0], {"name": "proxy", "image": text("proxy:")}]);
        spec["tolerations"] = json!([{"key": text("pool"), "operator": "Exists"}]);
    }
    if rng.bool() {
        spec["volumes"] = json!([{"name": "config", "configMap": {"name": text("config")}}]);
        spec["containers"][0]["volumeMounts"] = json!([{"name": "config", "mountPath": "/config"}]);
    }
    json!({"metadata": {"labels": {"app": name, "tier": text("web")}}, "spec": spec})
}
