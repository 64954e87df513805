//! Output is safe to paste: offline here, and against a server in `live::safety`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::*;

pub const MARKER: &str = "MARKER-hunter2";
/// Clears the screen, sets the window's title and reverses the text.
pub const HOSTILE: &str = "\x1b[2J\x1b]0;x\x07\u{9b}\u{202e}\r";

#[track_caller]
pub fn assert_safe(arguments: &str, outcome: &Outcome) {
    let all = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(!all.trim().is_empty(), "{arguments} printed nothing");
    assert!(!all.contains(MARKER) && !all.contains(&STANDARD.encode(&MARKER[..12])), "{arguments} leaks:\n{all}");
    assert!(
        !all.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
        "{arguments} has a raw control:\n{all:?}"
    );
}

fn saved(kind: &str, data: Value, declared: Value) -> Value {
    let name = format!("a{HOSTILE}");
    let mut last_applied = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
    last_applied[if kind == "Secret" { "stringData" } else { "data" }] = declared;
    let fields: Value = data.as_object().unwrap().keys().map(|key| (format!("f:{key}"), json!({}))).collect();
    let entry = |manager: &str, operation: &str, fields: Value| json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields});
    let entries = [
        entry("kubectl-edit", "Update", json!({"f:data": fields})),
        entry(&format!("ci{HOSTILE}\n'; touch pwned #"), "Apply", json!({"f:metadata": {"f:labels": {"f:a": {}}}})),
    ];
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": last_applied.to_string(), "kapp.k14s.io/original": last_applied.to_string()});
    let metadata = json!({"name": name, "namespace": HOSTILE, "resourceVersion": "1", "labels": {"a": HOSTILE}, "annotations": annotations, "managedFields": entries});
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data})
}

#[test]
fn no_command_prints_a_secret_or_a_control_character() {
    let home = Home::new();
    let encoded = |suffix: &str| STANDARD.encode(format!("{MARKER}\n{suffix}"));
    let secret = saved(
        "Secret",
        json!({"changed": encoded("new"), HOSTILE: encoded("")}),
        json!({"changed": format!("{MARKER}\nold"), "gone": MARKER}),
    );
    let config = saved(
        "ConfigMap",
        json!({"changed": format!("a\n{HOSTILE}\nb"), HOSTILE: HOSTILE}),
        json!({"changed": "a\nb"}),
    );
    let manifest = |mut object: Value| {
        object["metadata"] = json!({"name": object["metadata"]["name"]});
        object["data"]["changed"] = if object["kind"] == "Secret" { encoded("third") } else { HOSTILE.into() }.into();
        object
    };
    home.write("live.json", format!("{secret}{config}"));
    home.write("manifest.json", format!("{}{}", manifest(secret.clone()), manifest(config)));
    home.write(
        "bad/syntax.yaml",
        format!("kind: Secret\nstringData:\n  a: {MARKER}: [\n---\na: *{MARKER}\n---\na: \"{MARKER}\\q\"\n"),
    );
    home.write(&format!("bad/{HOSTILE}.json"), &secret.to_string()[..700]);
    home.write(
        "bad/typo.yaml",
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, stringdata: {{a: {MARKER}}}}}"),
    );
    home.write("kubeconfig", format!("users:\n- name: a\n  user: {{token: {MARKER}, exec: 3}}\n"));
    let commands = [
        "-i live.json",
        "-i bad",
        "drift -i live.json",
        "drift -i live.json -f manifest.json",
        "drift -i live.json --baseline last-applied --all",
        "plan -i live.json -f manifest.json",
        "plan -i live.json -f bad",
        "why -i live.json .data .metadata",
        "why -i live.json .nothing",
        "scan -i live.json --manager '*'",
        "cm",
        "\"$(printf 'a\\033/b/c')\"",
    ];
    for command in commands {
        for format in ["table", "wide", "json"] {
            assert_safe(command, &home.owners(&format!("{command} -o {format}")));
        }
    }
    let others = [
        "-i live.json -o yaml",
        "-i bad -o yaml",
        "fix -i live.json",
        "fix -i live.json --transfer '*' --to new",
        "fix -i live.json --transfer '*' --to new -o json",
        "--\"$(printf '\\033')\"",
    ];
    for command in others {
        assert_safe(command, &home.owners(command));
    }
    home.owners("drift -i live.json").says("changed .data.changed <hidden> -> <hidden> kubectl-edit");
    home.owners("drift -i live.json --show-secrets").says(&encoded("new"));
}

#[test]
fn a_script_keeps_hostile_names_as_text() {
    let home = Home::new();
    let mut object = saved("ConfigMap", json!({"a\ntouch pwned\nPATCH\n$(touch pwned)": "1"}), json!({}));
    let name = "a'$(touch pwned)`touch pwned`\n\x1b\"";
    object["metadata"]["name"] = name.into();
    home.write(
        "fix.sh",
        home.piping(object.to_string(), "fix --transfer '*' --to new").exits(0).says("unverified").stdout,
    );
    home.sh("kubectl() { for word; do :; done; printf %s \"$word\" >target; cat >patch; }; . ./fix.sh").exits(0);
    assert!(!home.path("pwned").exists());
    assert_eq!(std::fs::read_to_string(home.path("target")).unwrap(), format!("configmap/{name}"));
    let patch: Value = serde_json::from_slice(&std::fs::read(home.path("patch")).unwrap()).unwrap();
    assert_eq!(
        patch[0]["value"][0]["fieldsV1"]["f:data"],
        object["metadata"]["managedFields"][0]["fieldsV1"]["f:data"]
    );
}
