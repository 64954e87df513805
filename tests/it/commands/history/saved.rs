//! `history` on saved objects, with logs of our own at the levels that the test cluster does not record.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::*;

fn config_map(data: Value) -> Value {
    let metadata = json!({"name": "settings", "namespace": "shop", "creationTimestamp": "2026-01-01T12:00:00Z"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

/// A write to `settings` at this minute past noon.
fn request(minute: u8, user: &str, verb: &str, body: Value) -> Value {
    let time = format!("2026-01-01T12:{minute:02}:00Z");
    json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": time, "stage": "ResponseComplete",
        "requestURI": "/api/v1/namespaces/shop/configmaps/settings?fieldManager=kubectl-edit", "verb": verb,
        "user": {"username": user}, "userAgent": "kubectl/v1.34.3",
        "objectRef": {"resource": "configmaps", "namespace": "shop", "name": "settings", "apiVersion": "v1"},
        "responseStatus": {"code": 200}, "requestObject": body, "requestReceivedTimestamp": time, "stageTimestamp": time,
    })
}

fn home_with(object: &Value, log: &[Value]) -> Home {
    let home = Home::new();
    home.write("dump.json", object.to_string());
    home.write("audit.log", log.iter().map(|event| format!("{event}\n")).collect::<String>());
    home
}

const HISTORY: &str = "history -i dump.json --audit-log audit.log";

/// Oldest first, each change as `USER CHANGE PATH BEFORE AFTER`.
fn told(log: &[Value], flags: &str) -> Vec<String> {
    let object = home_with(&config_map(json!({})), log).owners(&format!("{HISTORY} {flags} -o json")).exits(0).object();
    let mut rows = Vec::new();
    for event in items(&object["history"]).iter().rev() {
        for change in items(&event["changes"]) {
            let cells = ["change", "path", "before", "after"].map(|key| text(&change[key]));
            rows.push(format!("{} {}", text(&event["user"]), cells.join(" ")));
        }
    }
    rows
}

#[test]
fn request_bodies_give_values_for_any_kind() {
    let log = [
        request(0, "ana", "create", config_map(json!({"a": "1"}))),
        request(1, "ben", "patch", json!({"data": {"a": "2", "b": "1"}})),
        request(2, "ana", "patch", json!([{"op": "remove", "path": "/data/b"}])),
        request(3, "ben", "update", config_map(json!({"a": "3"}))),
        request(4, "ana", "patch", config_map(json!({"c": "1"}))),
        request(5, "ana", "patch", config_map(json!({"d": "1"}))),
    ];
    let expected = [
        "ana added .data.a null 1",
        "ben changed .data.a 1 2",
        "ben added .data.b null 1",
        "ana removed .data.b 1 null",
        "ben changed .data.a 2 3",
        "ana added .data.c null 1",
        "ana added .data.d null 1",
    ];
    assert_eq!(told(&log, ""), expected);
    assert_eq!(told(&log, "--field .data.b"), [expected[2], expected[3]]);
}

#[test]
fn a_value_that_the_log_has_not_shown_is_not_guessed() {
    let log = [
        request(0, "ana", "create", config_map(json!({"a": "1"}))),
        request(1, "ben", "patch", Value::Null),
        request(2, "cai", "patch", json!({"data": {"a": "3", "b": null}})),
        request(3, "ana", "patch", json!({"data": {"a": "4"}})),
    ];
    let expected = ["cai changed .data.a null 3", "cai removed .data.b null null", "ana changed .data.a 3 4"];
    assert_eq!(told(&log, "")[1..], expected);
}

#[test]
fn a_response_does_not_blame_its_user_for_a_write_that_the_log_lacks() {
    let mut first = request(0, "ana", "create", Value::Null);
    first["responseObject"] = config_map(json!({"a": "1", "gone": "1"}));
    let mut second = request(2, "ben", "patch", json!({"data": {"a": "2"}}));
    second["responseObject"] = config_map(json!({"a": "2", "theirs": "1"}));
    let fields = json!({"f:data": {"f:theirs": {}}});
    second["responseObject"]["metadata"]["managedFields"] =
        json!([{"manager": "operator", "operation": "Update", "apiVersion": "v1", "fieldsV1": fields}]);

    assert_eq!(told(&[first, second], "--by ben"), ["ben changed .data.a 1 2"]);
}

#[test]
fn people_leaves_out_system_accounts_and_a_webhook_is_named() {
    let mut mutated = request(1, "ana", "patch", json!({"data": {"a": "2"}}));
    let mutation = json!({"configuration": "policies", "webhook": "inject.example.com", "mutated": true});
    mutated["annotations"] = json!({"mutation.webhook.admission.k8s.io/round_0_index_0": mutation.to_string()});
    let log = [request(0, "system:serviceaccount:ci:robot", "create", config_map(json!({"a": "1"}))), mutated];

    assert_eq!(told(&log, "--people"), ["ana changed .data.a 1 2"]);
    home_with(&config_map(json!({})), &log).owners(HISTORY).says("by webhook inject.example.com");
}

#[test]
fn no_body_shows_a_secret() {
    let secret = |value: &str| {
        let metadata =
            json!({"name": "settings", "namespace": "shop", "annotations": {"note": format!("was {value}")}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": value}})
    };
    let mut log = [
        request(0, "ana", "patch", json!([{"op": "replace", "path": "/data/password", "value": "aHVudGVyMDAw"}])),
        request(1, "ana", "update", secret("hunter111")),
        request(2, "ben", "update", secret("hunter222")),
        request(3, "ben", "patch", json!({"stringData": {"password": "hunter333"}})),
    ];
    log.iter_mut().for_each(|event| event["objectRef"]["resource"] = "secrets".into());

    let home = home_with(&config_map(json!({})), &log);
    for flags in ["", "-o json", "secret/settings -o wide"] {
        home.owners(&format!("{HISTORY} {flags}"))
            .exits(0)
            .says(".data.password")
            .never_says("hunter")
            .never_says("aHVudGVy");
    }
}

#[test]
fn standard_input_is_either_the_log_or_the_objects() {
    let home = home_with(&config_map(json!({})), &[request(0, "ana", "delete", Value::Null)]);
    home.sh("cat audit.log | kubectl-owners history -i dump.json --audit-log -").exits(0).says("deleted by ana");
    home.owners("history -i - --audit-log -").exits(2).says("only be read once");
    home.owners("history -i dump.json --audit-log missing.log").exits(2).says("missing.log");
}

#[test]
fn the_caller_behind_a_shared_eks_name_is_shown_and_can_be_asked_for() {
    let mut event = request(1, "kubernetes-admin", "patch", json!({"data": {"a": "2"}}));
    event["user"]["extra"] = json!({"arn": ["arn:aws:iam::111122223333:user/ana"]});
    let home = home_with(&config_map(json!({})), &[json!({"events": [{"message": event.to_string()}]})]);

    home.owners(&format!("{HISTORY} --by '*/ana'")).says("by kubernetes-admin (arn:aws:iam::111122223333:user/ana)");
    home.owners(&format!("{HISTORY} --by '*/ben'")).exits(0).says("No event was found");
}

#[test]
fn a_typed_patch_is_not_said_to_have_changed_what_it_may_have_repeated() {
    let mut patch = request(30, "ben", "patch", json!({"data": {"a": "2", "b": "2"}}));
    patch["requestURI"] = "/api/v1/namespaces/shop/configmaps/settings?fieldManager=kubectl-patch".into();
    let mut object = config_map(json!({"a": "2", "b": "2"}));
    object["metadata"]["managedFields"] = json!([{
        "manager": "kubectl-patch", "operation": "Update", "apiVersion": "v1", "time": "2026-01-01T12:30:00Z",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {"f:a": {}, "f:b": {}}},
    }]);

    let home = home_with(&object, &[patch]);
    home.owners(HISTORY).exits(0).says("may only have repeated it");
    let why = home.owners("why -i dump.json --audit-log audit.log .data.a -o json").exits(0).object();
    assert_eq!(why["fields"][0]["user"], Value::Null);
    assert_eq!(column(&why["fields"][0]["candidates"], "user"), ["ben"]);
}

/// Dana's sync ends at 12:30:00, and Argo CD writes at `written`. Returns the user of that write.
fn user_of_controllers_write(written: &str, has_later_sync: bool, flags: &str) -> Value {
    let time = format!("2026-01-01T{written}Z");
    let mut patch = request(30, "controller", "patch", json!({"data": {"a": "2"}}));
    patch["requestURI"] = "/api/v1/namespaces/shop/configmaps/settings?fieldManager=argocd-controller".into();
    patch["requestReceivedTimestamp"] = time.clone().into();
    patch["stageTimestamp"] = time.clone().into();

    let mut object = config_map(json!({"a": "2"}));
    object["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/settings"});
    object["metadata"]["managedFields"] = json!([{
        "manager": "argocd-controller", "operation": "Update", "apiVersion": "v1", "time": time,
        "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {"f:a": {}}},
    }]);

    let sync = |user: &str, time: &str| json!({"revision": user, "deployStartedAt": time, "deployedAt": time, "initiatedBy": {"username": user}});
    let mut syncs = vec![sync("dana", "2026-01-01T12:30:00Z")];
    syncs.extend(has_later_sync.then(|| sync("erin", "2026-01-01T12:40:00Z")));
    let application = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop", "namespace": "argocd"},
        "spec": {"destination": {"server": "https://kubernetes.default.svc", "namespace": "shop"}},
        "status": {"history": syncs, "resources": [{"version": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "settings"}]},
    });

    let home = home_with(&json!({"apiVersion": "v1", "kind": "List", "items": [object, application]}), &[patch]);
    let told = home.owners(&format!("history cm/settings -i dump.json {flags} -o json")).exits(0).object();
    let write = items(&told["history"]).iter().find(|event| event["manager"] == "argocd-controller");
    write.unwrap()["user"].clone()
}

#[test]
fn a_write_just_after_a_sync_is_not_its_starters_if_a_forgotten_sync_can_have_made_it() {
    for (flags, without_sync) in [("", Value::Null), ("--audit-log audit.log", json!("controller"))] {
        assert_eq!(user_of_controllers_write("12:30:00", true, flags), "dana");
        assert_eq!(user_of_controllers_write("12:30:01", false, flags), "dana");
        assert_eq!(user_of_controllers_write("12:30:01", true, flags), without_sync);
    }
}

/// A revision of the release `web` that began at this second past noon.
fn helm_record(revision: u8, second: &str, uninstalled: &str) -> Value {
    let status = if revision == 3 { "deployed" } else { "superseded" };
    let info =
        json!({"status": status, "last_deployed": format!("2026-01-01T12:00:{second}Z"), "deleted": uninstalled});
    let manifest = config_map(json!({"mode": revision.to_string()})).to_string();
    let release = json!({"name": "web", "namespace": "shop", "version": revision, "info": info, "manifest": manifest});

    let labels = json!({"owner": "helm", "name": "web", "version": revision.to_string(), "status": status});
    json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": format!("sh.helm.release.v1.web.v{revision}"), "namespace": "shop", "labels": labels},
        "data": {"release": STANDARD.encode(STANDARD.encode(release.to_string()))},
    })
}

#[test]
fn helm_revisions_of_one_second_keep_their_order_however_finely_they_are_dated() {
    let mut object = config_map(json!({"mode": "3"}));
    object["metadata"]["creationTimestamp"] = "2026-01-01T12:00:05Z".into();
    object["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
    object["metadata"]["annotations"] =
        json!({"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "shop"});

    for (upgrade, reinstall) in [("05.1", "05.8"), ("05", "05.8"), ("05.1", "05")] {
        let dump = [
            object.clone(),
            helm_record(1, "00", ""),
            helm_record(2, upgrade, "2026-01-01T12:00:05.2Z"),
            helm_record(3, reinstall, ""),
        ];
        let home = home_with(&json!({"apiVersion": "v1", "kind": "List", "items": dump}), &[]);
        let told = home.owners("history cm/settings -i dump.json -o json").exits(0).object();

        let sources = items(&told["history"]).iter().map(|event| &event["sources"][0]);
        let order: Vec<_> = sources.map(|one| format!("{} {}", text(&one["kind"]), one["revision"])).collect();
        assert_eq!(order, ["helm 3", "helm-uninstall 2", "helm 2", "helm 1"], "{upgrade}, {reinstall}");
    }
}
