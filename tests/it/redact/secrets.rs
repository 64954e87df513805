//! Output is safe to paste: offline here, and against a server in `secrets_live.rs`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::saved::SavedObject;
use crate::support::*;

pub const MARKER: &str = "MARKER-hunter2";
/// Clears the screen, sets the window's title and reverses the text.
pub const HOSTILE: &str = "\x1b[2J\x1b]0;x\x07\u{9b}\u{202e}\r";

/// A run that failed early prints nothing to leak, so `code` says how far it must have come.
#[track_caller]
pub fn assert_safe(arguments: &str, code: i32, outcome: &Outcome) {
    // The rows of a CSV file end in CRLF.
    let stdout =
        if arguments.contains("-o csv") { outcome.stdout.replace("\r\n", "\n") } else { outcome.stdout.clone() };
    let all = format!("{stdout}{}", outcome.stderr);
    assert_eq!(outcome.code, code, "{arguments}:\n{all}");
    assert!(!all.contains("try '--help'") || arguments.starts_with("--"), "{arguments} was not understood:\n{all}");
    assert!(!all.trim().is_empty(), "{arguments} printed nothing");
    assert!(!all.contains(MARKER) && !all.contains(&STANDARD.encode(&MARKER[..12])), "{arguments} leaks:\n{all}");
    assert!(
        !all.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
        "{arguments} has a raw control:\n{all:?}"
    );
}

/// Runs each command in each format that it has, and expects the exit code beside it.
#[track_caller]
pub fn assert_all_safe(home: &Home, commands: &[(&str, i32)]) {
    for (command, code) in commands {
        let formats: &[_] = match command.split(' ').next() {
            Some("show") => &["table", "wide", "json", "yaml"],
            Some("fix") => &["script", "json"],
            _ => &["table", "wide", "json"],
        };
        for format in formats {
            let arguments = format!("{command} -o {format}");
            assert_safe(&arguments, *code, &home.owners(&arguments).never_says("admin-token"));
        }
    }
}

/// What the shell is offered for the last of `words`. `expected` shows that the object was read.
#[track_caller]
pub fn assert_completes_safely(home: &Home, words: &str, expected: &str) {
    let offers = home.sh(&format!("ln -sf {BINARY} kubectl_complete-owners && ./kubectl_complete-owners {words}"));
    let without_tabs = Outcome { stdout: offers.stdout.replace('\t', " "), ..offers };
    assert_safe(words, 0, &without_tabs.says(expected));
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
        ("show -i live.json", 0),
        ("show -i bad", 2),
        ("drift -i live.json", 1),
        ("drift -i live.json -f manifest.json", 1),
        ("drift -i live.json --baseline last-applied --all", 1),
        ("plan -i live.json -f manifest.json", 0),
        ("conflicts -i live.json -f manifest.json", 1),
        ("plan -i live.json -f bad", 2),
        ("why -i live.json .data .metadata", 0),
        ("why -i live.json .nothing", 2),
        ("history cm,secret -i live.json", 0),
        ("scan -i live.json --manager '*'", 1),
        ("fix -i live.json", 0),
        ("fix -i live.json cm --transfer '*' --to new", 0),
        ("fix -i live.json secret --transfer '*' --to new", 2),
        ("show cm", 2),
        ("show \"$(printf 'a\\033/b/c')\"", 2),
        ("--\"$(printf '\\033')\"", 2),
    ];
    assert_all_safe(&home, &commands);
    assert_completes_safely(&home, "why -i live.json .data", ".data.changed");
    assert_completes_safely(&home, "-i live.json --manager ''", "kubectl-edit");

    home.owners("drift -i live.json").exits(1).says("changed .data.changed <hidden> -> <hidden, changed> kubectl-edit");
    home.owners("drift -i live.json --show-secrets").exits(1).says(&encoded("new"));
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

/// Every command over `live.json` and `manifest.json`, where a hand edit has changed what both declare.
fn assert_safe_after_an_edit(home: &Home) {
    let commands = [
        ("show -i live.json", 0),
        ("drift -i live.json --all", 1),
        ("drift -i live.json -f manifest.json", 1),
        ("plan -i live.json -f manifest.json --field-manager ci", 1),
        ("plan -i live.json -f manifest.json --client helm", 1),
        ("why -i live.json .data .metadata", 0),
        ("why -i live.json .data.misspelt", 2),
        ("history cm,secret -i live.json", 0),
        ("scan -i live.json --manager '*'", 1),
        ("fix -i live.json", 0),
        ("fix -i live.json --transfer '*' --to new", 0),
        ("fix -i live.json --release kubectl-edit --field .data", 0),
    ];
    assert_all_safe(home, &commands);
    assert_completes_safely(home, "why -i live.json .", ".data");
}

#[test]
fn a_helm_release_in_a_config_map_is_hidden_in_last_applied_too() {
    let known_by_label = json!({"name": "web.v1", "labels": {"owner": "helm"}});
    let known_by_name = json!({"name": "sh.helm.release.v1.web.v1"});

    for metadata in [known_by_label, known_by_name] {
        let release = |revision: &str| {
            let data = json!({"release": format!("{MARKER}-{revision}")});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
        };
        let object = SavedObject::new(release("edited"))
            .last_applied(&release("applied"))
            .updated_by("kubectl-edit", &["data release"]);

        let home = Home::new();
        home.write("live.json", object.to_string());
        home.write("manifest.json", release("wanted").to_string());
        assert_safe_after_an_edit(&home);
        home.owners("-i live.json -o yaml --show-secrets").exits(0).says(&format!("{MARKER}-applied"));
    }
}

#[test]
fn an_annotation_that_repeats_a_former_password_is_hidden() {
    let spellings: [fn(&str) -> String; 3] =
        [|word| word.into(), |word| STANDARD.encode(word), |word| format!("postgres://app:{word}@db/shop")];

    for spelled in spellings {
        let secret = |version: &str| {
            let word = format!("{MARKER}-{version}");
            let metadata = json!({"name": "db", "annotations": {"note": spelled(&word)}});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"word": STANDARD.encode(word)}})
        };
        let object = SavedObject::new(secret("edited"))
            .last_applied(&secret("applied"))
            .updated_by("kubectl-edit", &["data word", "metadata annotations note"]);

        let home = Home::new();
        home.write("live.json", object.to_string());
        home.write("manifest.json", secret("wanted").to_string());
        assert_safe_after_an_edit(&home);
        home.owners("drift -i live.json").exits(1).says(".metadata.annotations.note <hidden> -> <hidden, changed>");
    }
}

/// Ways in which a password becomes a key, as the body of a Secret.
pub fn slips() -> [String; 5] {
    [
        format!("stringData: {{a: x, b:{MARKER}}}"),
        format!("stringData: {{a: x, b={MARKER}}}"),
        format!("stringData: {{a: x, b {MARKER}: ''}}"),
        format!("data: {{a: eA==, b:{MARKER}}}"),
        format!("stringData: {{a: x}}, b:{MARKER}"),
    ]
}

pub fn secret_with(body: &str) -> String {
    format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, {body}}}")
}

#[test]
fn a_password_that_slipped_into_a_manifests_key_is_hidden() {
    let home = Home::new();
    let live = SavedObject::new(yaml(&secret_with("data: {a: eQ==}"))).updated_by("kubectl-edit", &["data a"]);
    home.write("live.json", live.to_string());

    for slip in slips() {
        home.write("manifest.yaml", secret_with(&slip));
        let commands = [
            ("show -i manifest.yaml", 0),
            ("drift -i live.json -f manifest.yaml", 1),
            ("why -i manifest.yaml a", 0),
            ("why -i manifest.yaml .stringData.b", 2),
            ("scan -i manifest.yaml", 1),
        ];
        assert_all_safe(&home, &commands);
        assert_completes_safely(&home, "why -i manifest.yaml .", "ata.a");

        // Not every slip is refused or conflicts, but each must be planned.
        let code = home.owners("plan -i live.json -f manifest.yaml").says("secret/db").code;
        assert!(code < 2, "{slip}");
        assert_all_safe(&home, &[("plan -i live.json -f manifest.yaml", code)]);
    }

    home.write("twice.yaml", secret_with(&format!("stringData: {{b:{MARKER}, b:{MARKER}, c: [}}")));
    assert_all_safe(&home, &[("show -i twice.yaml", 2), ("plan -i live.json -f twice.yaml", 2)]);
}

#[test]
fn a_password_that_slipped_into_last_applied_is_hidden() {
    for slip in slips() {
        let object = SavedObject::new(yaml(&secret_with("data: {a: eQ==}")))
            .last_applied(&yaml(&secret_with(&slip)))
            .updated_by("kubectl-edit", &["data a"]);

        let home = Home::new();
        home.write("live.json", object.to_string());
        home.write("manifest.json", secret_with("data: {a: eg==}"));
        assert_safe_after_an_edit(&home);
    }
}
