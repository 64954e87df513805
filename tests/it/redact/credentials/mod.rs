//! Every format hides the credentials of any kind: offline here, and against a server in `live.rs`.

mod live;
mod table;

use serde_json::{Value, json};

use super::secrets::{MARKER, assert_completes_safely, assert_safe};
use crate::support::lab::{config_map, deployment};
use crate::support::saved::SavedObject;
use crate::support::*;

pub const FORMATS_FOR_PEOPLE: [&str; 2] = ["table", "wide"];

pub fn formats_of(command: &str) -> &'static [&'static str] {
    match command.split(' ').next() {
        Some("show") => &["table", "wide", "json", "yaml"],
        Some("drift" | "plan" | "scan") => &["table", "wide", "json", "markdown"],
        Some("history") => &["table", "wide", "json", "markdown", "csv"],
        Some("fix") => &["script", "json"],
        _ => &["table", "wide", "json"],
    }
}

/// A credential in every place that a container has for one.
pub fn planted_workload(version: &str) -> Value {
    let word = format!("{MARKER}-{version}");
    let env = json!([
        {"name": "DB_PASSWORD", "value": word},
        {"name": "DB_URL", "value": format!("postgres://web:{word}@db/shop")},
        {"name": format!("TOKEN_{}", version.len()), "value": word},
        {"name": "TOKEN_TTL", "value": "15m"},
    ]);
    let probe = json!({"httpGet": {"port": 80, "httpHeaders": [{"name": "X-Api-Key", "value": word}]}});
    let container = json!({
        "env": env, "livenessProbe": probe, "args": [format!("--token={word}"), "--password", word],
        "command": ["sh", "-c", format!("PGPASSWORD={word} psql -h db")],
    });
    deployment("web", json!({}), container)
}

pub fn planted_config(version: &str) -> Value {
    let word = format!("{MARKER}-{version}");
    let data = json!({
        "api-key": word,
        "app.yaml": format!("db:\n  host: db\n  password: {word}\n  token: {MARKER}\n"),
        "app.json": json!({"user": "web", "clientSecret": word}).to_string(),
        "id": format!("-----BEGIN EC PRIVATE KEY-----\n{word}\n-----END EC PRIVATE KEY-----\n"),
        "note": format!("clone with ghp_{word}"),
    });
    config_map("web", data)
}

/// With `--show-secrets` each command must print a credential, or it would prove nothing.
#[track_caller]
pub fn assert_all_hide(home: &Home, commands: &[(&str, i32)]) {
    for (command, code) in commands {
        for format in formats_of(command) {
            let arguments = format!("{command} -o {format}");
            let sign = if *format == "json" { r#""redacted":true"# } else { "<hidden" };
            assert_safe(&arguments, *code, &home.owners(&arguments).says(sign));
        }
        #[cfg(target_os = "linux")]
        {
            // A line of progress is drawn over with carriage returns.
            let screen = home.on_terminal(200, command).says("<hidden");
            assert_safe(command, *code, &Outcome { stdout: screen.stdout.replace('\r', ""), ..screen });
        }

        home.owners(&format!("{command} -o wide --show-secrets")).exits(*code).says(MARKER).never_says("<hidden");
    }
}

fn edited() -> Home {
    let home = Home::new();
    let saved = |planted: fn(&str) -> Value, fields: &[&str]| {
        SavedObject::new(planted("edited")).last_applied(&planted("old")).updated_by("kubectl-edit", fields)
    };
    let config = saved(planted_config, &["data api-key", "data app.yaml", "data app.json", "data id", "data note"]);
    home.write("live.json", format!("{config}{}", saved(planted_workload, &[])));
    home.write("manifest.json", format!("{}{}", planted_config("wanted!"), planted_workload("wanted!")));
    home
}

#[test]
fn no_command_prints_a_credential() {
    let commands = [
        ("show -i live.json", 0),
        ("drift -i live.json", 1),
        ("drift -f manifest.json -i live.json", 1),
        ("plan -f manifest.json -i live.json --field-manager ci", 1),
        ("why -i live.json .data .spec .metadata", 0),
    ];
    assert_all_hide(&edited(), &commands);
}

#[test]
fn what_surrounds_a_credential_stays_and_a_change_to_it_is_told() {
    let home = edited();
    home.owners("show -i live.json").says("postgres://web:<hidden>@db/shop").says("15m").says("--token=<hidden>");

    let drift = home.owners("drift -i live.json").says("<hidden> -> <hidden, changed>");
    let drift = drift.says("web:<hidden, changed>@db").says("- password: <hidden> + password: <hidden, changed>");
    let drift = drift.says(r#"env[name="TOKEN_3"] <hidden>"#);
    drift.says("token: <hidden>").never_says("token: <hidden, changed>");
}

#[test]
fn nothing_tells_the_length_of_a_credential() {
    let shown = |version: &str| {
        let saved = SavedObject::new(planted_config(version)).last_applied(&planted_config(version));
        Home::new().piping(saved.to_string(), "show").exits(0).stdout
    };
    assert_eq!(shown("a"), shown(&"a".repeat(500)));
}

#[test]
fn json_leaves_out_a_whole_credential_and_marks_each_record_that_lost_something() {
    let home = edited();
    let workload = &home.owners("drift -i live.json -o json").exits(1).json()["objects"][1];
    let change = |name: &str| {
        let changes = items(&workload["drift"]["changes"]);
        changes.iter().find(|change| text(&change["path"]).contains(name)).unwrap().clone()
    };

    let (whole, part) = (change("DB_PASSWORD"), change("DB_URL"));
    assert_eq!((whole.get("declared"), whole.get("live"), &whole["redacted"]), (None, None, &json!(true)));
    assert_eq!(part["declared"], "postgres://web:<hidden>@db/shop");
    assert_eq!((&part["live"], &part["redacted"]), (&json!("postgres://web:<hidden, changed>@db/shop"), &json!(true)));
    assert_eq!(workload.get("redacted"), None);

    home.owners("why -i live.json deploy/web TOKEN_TTL -o json").exits(0).says("15m").never_says("redacted");
    let answer = &home.owners("why -i live.json deploy/web DB_PASSWORD -o json").object()["fields"][0];
    assert_eq!((answer.get("value"), answer.get("declared"), &answer["redacted"]), (None, None, &json!(true)));
}

#[test]
fn show_secrets_gives_data_its_exact_values() {
    let home = edited();
    home.write("literal.json", config_map("a", json!({"a": "x <hidden>"})).to_string());
    for format in ["json", "yaml"] {
        home.owners(&format!("show -i live.json -o {format} --show-secrets")).says(MARKER).never_says("<hidden");
        home.owners(&format!("show -i literal.json -o {format} --show-secrets")).exits(0).never_says("redacted");
    }
}

#[test]
fn a_credential_in_a_path_is_hidden_in_rows_errors_and_completions() {
    let member = format!("--token={MARKER}");
    let fields = json!({"f:spec": {"f:args": {format!("v:\"{member}\""): {}}}});
    let entry = json!({"manager": "ci", "operation": "Apply", "apiVersion": "a.io/v1", "fieldsV1": fields});
    let metadata = json!({"name": "a", "resourceVersion": "1", "managedFields": [entry]});
    let home = Home::new();
    home.write(
        "a.json",
        json!({"apiVersion": "a.io/v1", "kind": "A", "metadata": metadata, "spec": {"args": [member]}}).to_string(),
    );

    let mistyped = format!(r#"why -i a.json '.spec.arg[="{member}"]'"#);
    assert_all_hide(&home, &[("show -i a.json", 0), ("why -i a.json args", 0), (&mistyped, 2)]);
    assert_completes_safely(&home, "why -i a.json .", "--token=<hidden>");

    for format in formats_of("fix") {
        let command = format!("fix -i a.json --transfer ci --to new -o {format}");
        let refused = home.owners(&command).says("holds a credential").says("--show-secrets").never_says("replace");
        assert_safe(&command, 2, &refused);
        home.owners(&format!("{command} --show-secrets")).exits(0).says(MARKER).never_says("<hidden");
    }
    let released =
        home.owners("fix -i a.json --release ci --field .spec.args").says("--token=(hidden)").never_says("<hidden");
    assert_safe("fix", 0, &released);
}

#[test]
fn a_wrapped_secret_is_hidden_when_its_data_comes_or_goes_whole() {
    let wrapper = |data: Option<Value>| {
        let mut manifest = json!({"apiVersion": "v1", "kind": "Secret"});
        data.into_iter().for_each(|data| manifest["data"] = data);
        json!({"apiVersion": "a.io/v1", "kind": "A", "metadata": {"name": "a"}, "spec": {"manifest": manifest}})
    };
    let states = [wrapper(Some(json!({"login": MARKER}))), wrapper(None)];

    for (live, declared) in [(&states[0], &states[1]), (&states[1], &states[0])] {
        let home = Home::new();
        let saved = SavedObject::new(live.clone()).last_applied(declared);
        home.write("live.json", saved.updated_by("kubectl-edit", &["spec manifest data"]).to_string());
        home.write("manifest.json", declared.to_string());
        let commands =
            [("drift -i live.json", 1), ("drift -i live.json -f manifest.json", 1), ("why -i live.json data", 0)];
        assert_all_hide(&home, &commands);
    }
}

#[test]
fn a_credential_is_hidden_wherever_the_object_repeats_it() {
    let workload = |password: &str, cause: &str| {
        let env = json!([{"name": "DB_PASSWORD", "value": password}, {"name": "DB_LOGIN", "value": password}]);
        let mut workload = deployment("web", json!({}), json!({"env": env, "args": ["connect", password]}));
        workload["metadata"]["annotations"]["kubernetes.io/change-cause"] = cause.into();
        workload
    };
    let (old, new) = (format!("{MARKER}-old"), format!("{MARKER}-new"));
    let live = workload(&new, &format!("rotated from {old} to {new}"));

    let home = Home::new();
    let saved = SavedObject::new(live).last_applied(&workload(&old, "first"));
    home.write("live.json", saved.updated_by("kubectl-edit", &["spec"]).to_string());
    let commands = [("show -i live.json", 0), ("drift -i live.json", 1), ("why -i live.json .metadata .spec", 0)];
    assert_all_hide(&home, &commands);
    home.owners("show -i live.json").says("rotated from <hidden> to <hidden>");
}

#[test]
fn a_password_that_only_the_change_cause_still_has_is_hidden() {
    let shown = |env: Value| {
        let mut workload = deployment("web", json!({}), json!({"image": "web:3f9a1c2e7b", "env": env}));
        let cause = "release 3f9a1c2e7b: rotate from MidTulip88 to P@ss-w0rd!, ticket OPS-1234";
        workload["metadata"]["annotations"]["kubernetes.io/change-cause"] = cause.into();
        Home::new().piping(SavedObject::new(workload).updated_by("ci", &["metadata"]).to_string(), "show -o yaml")
    };

    shown(json!([{"name": "DB_PASSWORD", "value": "NewTulip99"}]))
        .says("release 3f9a1c2e7b: rotate from <hidden> to <hidden>, ticket OPS-1234");
    shown(json!([{"name": "REGION", "value": "eu"}])).never_says("<hidden>");
}

#[test]
fn each_credential_is_hidden_where_it_is_the_objects_only_one() {
    let env = |name: &str, value: &str| json!({"env": [{"name": name, "value": value}]});
    let containers = [
        env("DB_PASSWORD", MARKER),
        env("DB_URL", &format!("postgres://web:{MARKER}@db")),
        json!({"args": ["--password", MARKER]}),
        json!({"command": ["redis-cli", "-a", MARKER]}),
    ];
    for container in containers {
        let saved = SavedObject::new(deployment("web", json!({}), container)).updated_by("ci", &["spec"]);
        Home::new().piping(saved.to_string(), "show -o yaml").exits(0).says("<hidden>").never_says(MARKER);
    }
}

#[test]
fn a_secrets_value_is_hidden_in_its_labels() {
    let metadata = json!({"name": "a", "labels": {"was": MARKER}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"a": MARKER}});
    let home = Home::new();
    home.write("live.json", SavedObject::new(secret).updated_by("ci", &["metadata labels was"]).to_string());
    assert_all_hide(&home, &[("show -i live.json", 0)]);
}

#[test]
fn a_name_is_not_hidden_for_being_the_password_too() {
    let container = json!({"image": "postgres:17", "env": [{"name": "POSTGRES_PASSWORD", "value": "postgres"}]});
    let saved = SavedObject::new(deployment("db", json!({}), container));
    Home::new().piping(saved.to_string(), "show -o yaml").says("image: postgres:17").says("value: <hidden>");
}
