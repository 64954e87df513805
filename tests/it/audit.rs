//! Audit logs as API servers and clouds give them, read through `why`.

use serde_json::{Value, json};

use crate::support::*;

const WHY: &str = "why -i object.json .data.mode -o json --audit-log";
const KUBECTL: &str = "kubectl/v1.34.3 (linux/amd64)";
/// The second of the entry's time.
const LAST_WRITE: u8 = 30;

/// A ConfigMap whose two keys belong to one manager, so that its earlier requests fit too.
fn home_with(manager: &str) -> Home {
    let entry = json!({
        "manager": manager, "operation": "Update", "apiVersion": "v1", "time": "2026-03-01T10:00:30Z",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {"f:mode": {}, "f:size": {}}},
    });
    let metadata = json!({"name": "settings", "namespace": "shop", "managedFields": [entry]});
    let data = json!({"mode": "fast", "size": "1"});

    let home = Home::new();
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    home.write("object.json", object.to_string());
    home
}

fn home() -> Home {
    home_with("kubectl-edit")
}

fn requests(outcome: &Outcome) -> Value {
    field(&outcome.object(), ".data.mode")["requests"].clone()
}

fn users(outcome: &Outcome) -> Vec<String> {
    column(&requests(outcome), "user")
}

fn event(user: &str, verb: &str, name: &str, second: u8) -> Value {
    json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": format!("{user}-{second}"),
        "stage": "ResponseComplete", "verb": verb, "user": {"username": user}, "userAgent": KUBECTL,
        "requestURI": format!("/api/v1/namespaces/shop/configmaps/{name}?fieldManager=kubectl-edit"),
        "objectRef": {"resource": "configmaps", "namespace": "shop", "name": name}, "responseStatus": {"code": 200},
        "requestReceivedTimestamp": format!("2026-03-01T10:00:{second:02}.100000Z"),
        "stageTimestamp": format!("2026-03-01T10:00:{second:02}.200000Z"),
    })
}

fn patch_by(user: &str, second: u8) -> Value {
    event(user, "patch", "settings", second)
}

/// Of these, the requests of alice and bob fit.
fn events() -> Vec<Value> {
    vec![
        event("deleter", "delete", "settings", 5),
        patch_by("bob", 10),
        event("reader", "get", "settings", 15),
        event("neighbour", "patch", "other", 20),
        patch_by("alice", LAST_WRITE),
    ]
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn cloudwatch_event(event: &Value) -> Value {
    json!({"timestamp": 1, "message": event.to_string()})
}

fn insights_result(event: &Value) -> Value {
    json!([{"field": "@timestamp", "value": "2026-03-01 10:00:00.000"}, {"field": "@message", "value": event.to_string()}])
}

fn aks_record(event: &Value) -> Value {
    json!({"category": "kube-audit-admin", "properties": {"log": format!("{event}\n"), "stream": "stdout"}})
}

fn aks_row(event: &Value) -> Value {
    json!({
        "AuditId": event["auditID"], "Stage": event["stage"], "Verb": event["verb"], "User": event["user"],
        "RequestUri": event["requestURI"], "UserAgent": event["userAgent"], "ObjectRef": event["objectRef"],
        "ResponseStatus": event["responseStatus"], "RequestObject": event["requestObject"],
        "RequestReceivedTime": event["requestReceivedTimestamp"], "StageReceivedTime": event["stageTimestamp"],
    })
}

fn aks_row_of_strings(event: &Value) -> Value {
    let cell = |value: &Value| if value.is_null() { "None".into() } else { text(value) };
    aks_row(event).as_object().unwrap().iter().map(|(column, value)| (column, cell(value))).collect()
}

fn aks_tables(rows: Vec<Value>) -> Value {
    let columns: Vec<_> = rows[0].as_object().unwrap().keys().map(|name| json!({"name": name})).collect();
    let cells: Vec<Vec<_>> = rows.iter().map(|row| row.as_object().unwrap().values().collect()).collect();
    json!({"tables": [{"name": "PrimaryResult", "columns": columns, "rows": cells}]})
}

fn diagnostics_row(event: &Value) -> Value {
    json!({"Category": "kube-audit", "TimeGenerated": event["stageTimestamp"], "log_s": event.to_string()})
}

fn gke_entry(event: &Value) -> Value {
    let payload = json!({
        "methodName": format!("io.k8s.core.v1.configmaps.{}", text(&event["verb"])),
        "resourceName": format!("core/v1/namespaces/shop/configmaps/{}", text(&event["objectRef"]["name"])),
        "authenticationInfo": {"principalEmail": event["user"]["username"]},
        "requestMetadata": {"callerSuppliedUserAgent": event["userAgent"]},
        "request": event["requestObject"], "status": {},
    });
    json!({
        "insertId": event["auditID"], "protoPayload": payload, "resource": {"type": "k8s_cluster"},
        "timestamp": event["stageTimestamp"],
    })
}

fn gke_yaml(events: &[Value]) -> String {
    events.iter().map(|event| format!("---\n{}", serde_saphyr::to_string(&gke_entry(event)).unwrap())).collect()
}

/// Each form, as the JSON values that follow one another in its file.
fn forms(events: &[Value]) -> Vec<(&'static str, Vec<Value>)> {
    let each = |wrap: fn(&Value) -> Value| events.iter().map(wrap).collect::<Vec<_>>();
    let subscription = |event| json!({"messageType": "DATA_MESSAGE", "logEvents": [cloudwatch_event(event)]});
    vec![
        ("plain", events.to_vec()),
        ("event list", vec![json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": events})]),
        ("cloudwatch", vec![json!({"events": each(cloudwatch_event), "searchedLogStreams": [{"a": 1}]})]),
        ("insights", vec![json!({"results": each(insights_result), "status": "Complete"})]),
        ("subscription", events.iter().map(subscription).collect()),
        ("aks records", each(aks_record)),
        ("event hub", vec![json!({"records": each(aks_record)})]),
        ("aks rows", each(aks_row)),
        ("aks rows of strings", vec![each(aks_row_of_strings).into()]),
        ("aks tables", vec![aks_tables(each(aks_row_of_strings))]),
        ("diagnostics rows", vec![each(diagnostics_row).into(), json!({"Category": "guard", "log_s": "{I0301"})]),
        ("diagnostics tables", vec![aks_tables(each(diagnostics_row))]),
        ("gke lines", each(gke_entry)),
        ("gke array", vec![each(gke_entry).into()]),
        ("gke page", vec![json!({"entries": each(gke_entry)})]),
        ("logcli", each(|event| json!({"labels": {"job": "audit"}, "line": event.to_string()}))),
    ]
}

#[track_caller]
fn assert_names_alice_and_bob(home: &Home, form: &str, log: &str) {
    let outcome = home.piping(log, &format!("{WHY} -")).exits(0).never_says("damaged");
    assert_eq!(users(&outcome), ["alice", "bob"], "{form}:\n{log}");
}

#[test]
fn every_form_names_the_same_users_in_any_layout() {
    let home = home();
    for (form, values) in forms(&events()) {
        let pretty: String = values.iter().map(|value| format!("{value:#}\n")).collect();
        let joined: String = values.iter().map(Value::to_string).collect();
        let from_windows = format!("\u{feff}{}", pretty.replace('\n', "\r\n"));

        for log in [lines(&values), pretty, joined, from_windows] {
            assert_names_alice_and_bob(&home, form, &log);
        }
    }

    let from_nodes: String = events().iter().map(|event| format!("ip-10-0-1-2.internal {event}\n")).collect();
    assert_names_alice_and_bob(&home, "node-logs", &from_nodes);

    // An export to S3 is in no order, and can have the lines of other programs.
    let exported: String = events().iter().rev().map(|event| format!("2026-03-01T10:00:31.772Z {event}\n")).collect();
    assert_names_alice_and_bob(&home, "s3", exported.trim_end());
    assert_names_alice_and_bob(&home, "s3", &format!("2026-03-01T10:00:00.000Z level=info msg=granted\n{exported}"));
    assert_names_alice_and_bob(&home, "gke yaml", &format!("# saved\n{}", gke_yaml(&events())));
}

#[test]
fn a_folder_is_read_whole_and_a_request_counts_once() {
    let (home, events) = (home(), events());
    let mut received = patch_by("alice", LAST_WRITE);
    received["stage"] = "RequestReceived".into();
    received["responseStatus"] = Value::Null;

    home.write("logs/audit.log", lines(&[received]) + &lines(&events[2..]));
    home.write("logs/audit.log.1", lines(&events));
    home.write("logs/y=2026/PT1H.json", lines(&events.iter().map(aks_row).collect::<Vec<_>>()));
    home.write("logs/README.md", "Exported on Monday.\n");
    home.sh("gzip logs/audit.log.1").exits(0);

    let outcome = home.owners(&format!("{WHY} logs")).exits(0);
    assert_eq!(users(&outcome), ["alice", "bob"]);
    outcome.says("found no audit events in logs/README.md").never_says("damaged");
}

#[test]
fn what_cannot_be_read_is_an_error() {
    let home = home();
    home.write("empty/.keep", "");
    home.write("whole.log", lines(&events()));
    home.sh("gzip <whole.log | head -c -8 >cut.gz").exits(0);

    home.owners(&format!("{WHY} empty")).exits(2).says("empty: holds no audit events");
    home.owners(&format!("{WHY} object.json")).exits(2).says("object.json: holds no audit events");
    home.owners(&format!("{WHY} absent")).exits(2).says("absent: cannot be read");
    home.owners(&format!("{WHY} cut.gz")).exits(2).says("cut.gz: cannot be read").says("alice");

    let endless = "(printf '{\"a\":\"'; head -c 70000000 /dev/zero)";
    home.sh(&format!("{endless} | kubectl-owners {WHY} -")).exits(2).says("limit of 64 MiB");
}

#[test]
fn standard_input_is_read_once() {
    let home = home();
    for arguments in ["image -i -", "image", "-i object.json --error -", "image -i object.json --audit-log -"] {
        home.piping("{}", &format!("why {arguments} --audit-log -")).exits(2).says("can only be read once");
    }
}

#[test]
fn what_was_cut_short_is_counted_and_other_programs_lines_are_not() {
    let home = home();
    let cut = format!("{}[Truncated...]", &patch_by("carol", 20).to_string()[..90]);
    let mut messages = vec![json!({"message": cut}), json!({"message": "I0301 10:00:00 controller.go:1] synced"})];
    messages.extend(events().iter().map(cloudwatch_event));

    let list = json!({"items": events()}).to_string();
    let yaml = gke_yaml(&events());
    let logs = [
        json!({"events": messages}).to_string(),
        format!("{}\n{list}\n", &list[..100]),
        format!("2026-03-01T10:00:20.000Z {cut}\n{list}\n"),
        list.strip_suffix("]}").unwrap().into(),
        format!("{yaml}{}", &yaml[..yaml.find("resource:").unwrap()]),
    ];
    for log in logs {
        let outcome = home.piping(&log, &format!("{WHY} -")).exits(0).says("Skipped 1 damaged line");
        assert_eq!(users(&outcome), ["alice", "bob"], "{log}");
    }
}

#[test]
fn eks_names_the_caller_behind_a_shared_username() {
    let arn = "arn:aws:sts::111122223333:assumed-role/Admin/alice";
    let mut patch = patch_by("kubernetes-admin", LAST_WRITE);
    patch["user"]["extra"] = json!({"arn": [arn], "sessionName": ["alice"]});

    let home = home();
    home.write("log", json!({"events": [cloudwatch_event(&patch)]}).to_string());
    assert_eq!(column(&requests(&home.owners(&format!("{WHY} log"))), "caller"), [arn]);
    home.owners("why -i object.json .data.mode --audit-log log").says("kubernetes-admin").says(arn);
}

#[test]
fn a_placeholder_is_no_body_in_any_form() {
    let mut patches = [patch_by("carol", 5), patch_by("bob", 10), patch_by("alice", LAST_WRITE)];
    patches[0]["requestObject"] = json!({"data": {"size": "1"}});
    patches[1]["requestObject"] = json!({"data": {"mode": "fast"}});
    patches[2]["requestObject"] = "skipped-too-big-size-object".into();

    let home = home();
    for (form, values) in forms(&patches) {
        assert_names_alice_and_bob(&home, form, &lines(&values));
    }
}

fn gke_patch(user: &str, agent: &str, second: u8) -> Value {
    let mut patch = patch_by(user, second);
    patch["userAgent"] = agent.into();
    gke_entry(&patch)
}

#[test]
fn a_gke_request_fits_the_entries_that_its_program_can_have_written() {
    let log = lines(&[
        gke_patch("bob", KUBECTL, 10),
        gke_patch("ci", "Helm/3.19.0", 20),
        gke_patch("operator", "acme/v1", 25),
        gke_patch("alice", KUBECTL, LAST_WRITE),
        gke_patch("later", KUBECTL, 40),
    ]);
    let cases: [(&str, &[&str]); 5] = [
        ("kubectl-edit", &["alice", "bob"]),
        ("kubectl-client-side-apply", &["alice", "bob"]),
        ("chosen-name", &["alice", "bob"]),
        ("helm", &[]),
        ("kubelet", &[]),
    ];
    for (manager, expected) in cases {
        let outcome = home_with(manager).piping(&log, &format!("{WHY} -")).exits(0);
        assert_eq!(users(&outcome), expected, "{manager}");
        assert!(items(&requests(&outcome)).iter().all(|request| request.get("manager").is_none()));
    }
    let by_helm = lines(&[gke_patch("bob", KUBECTL, 10), gke_patch("ci", "Helm/3.19.0", LAST_WRITE)]);
    assert_eq!(users(&home_with("helm").piping(by_helm, &format!("{WHY} -"))), ["ci"]);
    home().piping(&log, "why -i object.json .data.mode --audit-log -").says("the log names no manager");
}

#[test]
fn gke_dry_runs_failures_and_subresources_do_not_count() {
    let mut entries = ["dry", "refused", "status", "node"].map(|user| gke_patch(user, KUBECTL, 20));
    entries[0]["labels"] = json!({"command.gke.io/dryRun": "All"});
    entries[1]["protoPayload"]["status"] = json!({"code": 7});
    entries[2]["protoPayload"]["resourceName"] = "core/v1/namespaces/shop/configmaps/settings/status".into();
    entries[3]["resource"]["type"] = "gce_instance".into();

    // Its one time lies just after the entry's second.
    let log = lines(&entries) + &lines(&[gke_patch("alice", KUBECTL, LAST_WRITE + 1)]);
    assert_eq!(users(&home().piping(log, &format!("{WHY} -"))), ["alice"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_list_on_one_line_is_not_held_in_memory() {
    let mut large = event("neighbour", "patch", "other", 20);
    large["requestObject"] = json!({"data": {"blob": "x".repeat(2 << 20)}});

    // The pipe stays open, so the reader is still alive once it has taken all but the end.
    let home = home();
    home.write("item", format!("{large},"));
    home.write("end", format!("{}]}}", patch_by("alice", LAST_WRITE)));
    let script = format!(
        "mkfifo log; kubectl-owners {WHY} - <log &
         (printf '{{\"items\":['; for _ in $(seq 35); do cat item; done; grep VmHWM /proc/$!/status >peak; cat end) >log
         wait"
    );
    assert_eq!(users(&home.sh(&script)), ["alice"]);

    let peak = std::fs::read_to_string(home.path("peak")).unwrap();
    let kibibytes: u32 = peak.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kibibytes < 60 << 10, "{peak}");
}
