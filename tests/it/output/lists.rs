//! A change to a list or a map that is owned as one value, or to a long value, is visible in every view.

use serde_json::{Value, json};

use crate::support::saved::SavedObject;
use crate::support::*;

const DRIFT: &str = "drift -i live.json";

/// `kubectl apply` set `field` of the object to `declared`, and `kubectl edit` has since made it `live`.
fn edited(api_version: &str, kind: &str, field: &str, declared: Value, live: Value) -> Home {
    let with = |value: Value| {
        let mut object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "namespace": "shop"}});
        *field.split(' ').fold(&mut object, |parent, key| &mut parent[key]) = value;
        object
    };
    let manifest = with(declared);

    let home = Home::new();
    let saved = SavedObject::new(with(live)).last_applied(&manifest).updated_by("kubectl-edit", &[field]);
    home.write("live.json", saved.to_string());
    home.write("manifest.json", manifest.to_string());
    home
}

fn widget(field: &str, declared: Value, live: Value) -> Home {
    edited("example.com/v1", "Widget", &format!("spec {field}"), declared, live)
}

fn role(declared: Value, live: Value) -> Home {
    edited("rbac.authorization.k8s.io/v1", "Role", "rules", declared, live)
}

fn rule(verbs: &[&str], resources: &[&str]) -> Value {
    json!({"apiGroups": [""], "resources": resources, "verbs": verbs})
}

/// On a terminal, in a pipe, wide and as Markdown.
fn layouts(home: &Home, command: &str) -> Vec<Outcome> {
    let mut outcomes =
        vec![home.on_terminal(80, command), home.owners(command), home.owners(&format!("{command} -o wide"))];
    if command.starts_with("drift") || command.starts_with("plan") {
        outcomes.push(home.owners(&format!("{command} -o markdown")));
    }
    outcomes
}

#[track_caller]
fn drift_says(home: &Home, texts: &[&str]) {
    for outcome in layouts(home, DRIFT) {
        texts.iter().fold(outcome, |outcome, text| outcome.says(text));
    }
    let fitted = home.on_terminal(80, DRIFT).stdout;
    assert!(fitted.lines().all(|line| line.chars().count() <= 80), "{fitted}");
}

#[test]
fn a_rule_that_was_added_to_a_role_is_named_in_every_view() {
    let [read, logs, exec] = [
        rule(&["get", "list"], &["pods", "services"]),
        rule(&["get"], &["pods/log"]),
        rule(&["create"], &["pods/exec"]),
    ];
    let home = role(json!([read, logs]), json!([read, exec, logs]));

    let table = [
        (DRIFT, "added create pods/exec"),
        ("show -i live.json", "added create pods/exec"),
        ("why -i live.json rules", "added create pods/exec"),
        ("plan -i live.json -f manifest.json --client kubectl", "removed create pods/exec"),
        ("plan -i live.json -f manifest.json --server-side", "removed create pods/exec"),
    ];
    for (command, text) in table {
        layouts(&home, command).into_iter().for_each(|outcome| _ = outcome.says(text));
    }
    let change = &home.owners("drift -i live.json -o json").object()["drift"]["changes"][0];
    assert_eq!((&change["declared"], &change["live"]), (&json!([read, logs]), &json!([read, exec, logs])));
}

#[test]
fn a_changed_rule_shows_the_rights_that_came_and_went() {
    let one_secret = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["tls"], "verbs": ["get"]});
    let scale = json!({"apiGroups": ["apps"], "resources": ["deployments/scale"], "verbs": ["*"]});
    let home = role(
        json!([rule(&["get", "list"], &["pods"]), rule(&["watch"], &["events"]), one_secret]),
        json!([
            rule(&["get", "delete"], &["pods"]),
            rule(&["watch"], &["events", "nodes"]),
            rule(&["get"], &["secrets"]),
            scale
        ]),
    );
    let rights = ["removed list pods", "added delete pods", "added watch nodes", "removed get secrets named tls"];
    drift_says(&home, &[&rights[..], &["added get secrets", "added * deployments/scale in group apps"]].concat());
}

#[test]
fn arguments_are_compared_with_their_flags() {
    let home = widget(
        "args",
        json!(["serve", "--port", "8080", "--v=2", "--leader-elect", "--cache-dir=/var/cache", "--old"]),
        json!(["--leader-elect", "serve", "--port", "9090", "--v=9", "--cache-dir=/var/cache", "--mode", "debug"]),
    );
    let changes =
        [r#"changed --port: "8080" -> "9090""#, "changed --v=2 -> --v=9", "removed --old", "added --mode debug"];
    drift_says(&home, &[&changes[..], &["moved "]].concat());
    home.owners(DRIFT).never_says("cache-dir");
}

#[test]
fn a_credential_stays_hidden_when_its_item_is_shown_alone() {
    let table = [
        (json!(["--password", "hunter2-old"]), json!(["--password", "hunter2-new"]), "<hidden, changed>"),
        (json!(["--v=2"]), json!(["--v=2", "--password", "hunter2-new"]), "added --password <hidden>"),
        (json!(["--v=2", "--token=hunter2-old"]), json!(["--v=2"]), "removed --token=<hidden>"),
        (
            json!([{"name": "DB_PASSWORD", "value": "hunter2-old"}]),
            json!([{"name": "DB_PASSWORD", "value": "hunter2-new"}]),
            "<hidden, changed>",
        ),
    ];
    for (declared, live, text) in table {
        let home = widget("args", declared, live);
        for outcome in [DRIFT, "why -i live.json args"].into_iter().flat_map(|command| layouts(&home, command)) {
            outcome.says(text).never_says("hunter2");
        }
    }
}

#[test]
fn a_toleration_is_printed_whole_or_by_the_field_that_changed() {
    let toleration = |key: &str, effect: &str| json!({"key": key, "operator": "Exists", "effect": effect});
    let [unready, control_plane] = ["node.kubernetes.io/not-ready", "node-role.kubernetes.io/control-plane"];
    let home = widget(
        "tolerations",
        json!([toleration("gpu", "NoSchedule"), toleration(unready, "NoExecute")]),
        json!([
            toleration(control_plane, "NoSchedule"),
            toleration("gpu", "NoExecute"),
            toleration(unready, "NoExecute")
        ]),
    );
    let added = format!("added {{effect: NoSchedule, key: {control_plane}, operator: Exists}}");
    drift_says(&home, &[&added, "changed [gpu].effect: NoSchedule -> NoExecute"]);
}

#[test]
fn a_change_deep_in_an_ingress_rule_is_found() {
    let path = |path: &str, service: &str| json!({"path": path, "pathType": "Prefix", "backend": {"service": {"name": service, "port": {"number": 80}}}});
    let rules = |paths: Value| json!([{"host": "a.example.com", "http": {"paths": [path("/", "a")]}}, {"host": "b.example.com", "http": {"paths": paths}}]);
    let [declared, live] =
        [json!([path("/", "web")]), json!([path("/", "canary"), path("/admin", "admin")])].map(rules);

    let home = edited("networking.k8s.io/v1", "Ingress", "spec rules", declared, live);
    drift_says(&home, &["[b.example.com].http.paths[/].backend.service.name:", "web -> canary", "path: /admin"]);
    home.owners(DRIFT).never_says("a.example.com");
}

#[test]
fn a_peer_that_selects_everything_is_not_taken_for_a_default() {
    let peers = |peer: Value| json!([{"ports": [{"port": 80}], "from": [peer]}]);
    let own_namespace = json!({"podSelector": {}});
    let every_namespace = json!({"podSelector": {}, "namespaceSelector": {}});

    let mut live = peers(every_namespace);
    live[0]["ports"][0]["protocol"] = "TCP".into();
    let home = edited("networking.k8s.io/v1", "NetworkPolicy", "spec ingress", peers(own_namespace), live);
    drift_says(&home, &["added [0].from[0].namespaceSelector: {}"]);
    home.owners(DRIFT).never_says("protocol");
}

#[test]
fn an_atomic_map_is_compared_key_by_key() {
    let home = edited(
        "v1",
        "Service",
        "spec selector",
        json!({"app.kubernetes.io/instance": "shop", "app.kubernetes.io/name": "web", "tier": "front"}),
        json!({"app.kubernetes.io/instance": "shop", "app.kubernetes.io/name": "web-v2", "track": "canary"}),
    );
    drift_says(&home, &["web -> web-v2", "removed tier: front", "added track: canary"]);
}

#[test]
fn a_script_among_arguments_is_compared_by_lines() {
    let script = |line: &str| json!(["sh", "-c", format!("set -e\n{line}\nexec web\n")]);
    drift_says(&widget("command", script("migrate"), script("migrate --force")), &["- migrate + migrate --force"]);
}

#[test]
fn a_list_with_no_earlier_value_shows_every_item() {
    let home = role(json!([]), json!([]));
    let rules = json!([rule(&["get", "list", "watch"], &["pods", "services"]), rule(&["create"], &["pods/exec"])]);
    let object = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "a"}, "rules": rules});
    let saved = SavedObject::new(object).applied_by("ci", &["metadata labels"]).updated_by("kubectl-edit", &["rules"]);
    home.write("live.json", saved.to_string());

    home.on_terminal(80, DRIFT).says("create pods/exec").says("Next apply unknown:").never_says("leaves it");
    home.owners(DRIFT).says("kubectl-edit next apply unknown:");
}

#[test]
fn an_image_keeps_its_tag() {
    let registry = "123456789012.dkr.ecr.eu-central-1.amazonaws.com/platform/storefront";
    let pinned = |tag: &str, digit: &str| format!("{registry}/web:{tag}@sha256:{}", digit.repeat(64));
    let table = [
        (format!("{registry}/web:v1.27.3"), format!("{registry}/web:v1.27.4")),
        (format!("{registry}/web:v1.27.3"), "europe-west4-docker.pkg.dev/platform/storefront/web:v1.27.4".into()),
        (pinned("v1.27.3", "a"), pinned("v1.27.4", "b")),
    ];
    for (declared, live) in table {
        let home = widget("image", declared.into(), live.into());
        drift_says(&home, &["web:v1.27.3", "web:v1.27.4"]);

        let fields = home.on_terminal(80, "-i live.json").stdout;
        assert!(fields.split("\nDrift").next().unwrap().contains("web:v1.27.4"), "{fields}");
    }
}

#[test]
fn every_difference_in_a_long_text_is_shown() {
    let shared = "-XX:+UseG1GC -XX:MaxGCPauseMillis=200 -Dfile.encoding=UTF-8 ".repeat(5);
    let options = |heap: &str, level: &str| format!("{shared}-Xmx{heap} {shared}-Dlog={level} {shared}");
    let home = widget("options", options("2g", "info").into(), options("8g", "debug").into());
    drift_says(&home, &["-Xmx2g", "-Xmx8g", "log=info", "log=debug"]);

    let file = |level: &str| format!("first\n{shared}{shared}-Dlog={level}\nlast\n");
    let home = widget("file", file("info").into(), file("debug").into());
    layouts(&home, DRIFT).into_iter().for_each(|outcome| _ = outcome.says("log=info").says("log=debug"));
}

#[test]
fn one_change_is_found_in_a_huge_list() {
    let hosts = |count: usize| (0..count).map(|number| format!("host-{number}")).collect::<Vec<_>>();
    let mut live = hosts(50_000);
    live.insert(31_000, "intruder".into());
    drift_says(&widget("hosts", hosts(50_000).into(), live.into()), &["added intruder"]);
}
