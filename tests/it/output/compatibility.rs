//! A program written against the first release keeps working: keys may be added, and none may go or change its meaning.
//!
//! `tests/released` holds what commit 8e7dd58 printed for each scene: its exit code, then its JSON. Those files are
//! never regenerated. A result that was wrong is listed in [`CORRECTIONS`].

use serde_json::Value;

use crate::support::scenes::{SCENES, Screen};
use crate::support::*;

/// Sentences and commands for people. They keep their type, and their words may change.
const PROSE: [&str; 8] = ["message", "hint", "advice", "description", "reason", "next", "command", "unseen"];

/// The scene, a JSON pointer into its documents, and the right value as JSON.
const CORRECTIONS: &[(&str, &str, &str)] = &[
    // The folder has this HPA in both of its versions, so nothing about it is uncertain. The snapshots pin it.
    ("show", "/1/objects/10", r#"{"name": "versions"}"#),
    ("show", "/1/objects/11", r#"{"name": "versions"}"#),
    ("drift", "/1/objects/10", r#"{"name": "versions"}"#),
    ("drift", "/1/objects/11", r#"{"name": "versions"}"#),
    // It was also counted twice. `drop_second_copy` does the rest.
    ("scan", "/1/summary/objects", "18"),
    ("scan", "/1/summary/managers/1/objects", "6"),
    ("scan", "/1/summary/managers/1/fields", "104"),
    ("scan", "/1/summary/managers/3/objects", "2"),
    ("scan", "/1/summary/managers/3/fields", "7"),
    ("scan-manager", "/1/summary/objects", "18"),
    ("scan-manager", "/1/summary/managers/0/objects", "2"),
    ("scan-manager", "/1/summary/managers/0/fields", "7"),
    // The log ends before the object's last write, so the scaling in it need not be the last.
    ("why-audited", "/1/objects/0/fields/1/requests", "[]"),
    // A second applier shares these.
    ("drift-file", "/1/objects/1/drift/changes/1/nextApply", r#""conflicts""#),
    ("drift-file", "/1/objects/1/drift/changes/2/nextApply", r#""conflicts""#),
    // Some of these copies have no managedFields, so nothing shows whether the manager holds fields there.
    ("scan-manager", "/0", "3"),
    // The annotation of a client-side applied Secret goes by a transfer.
    ("fix-suggestions", "/1/objects/13/repairs", r#"[{"code": "secret-in-last-applied"}]"#),
];

/// The release listed the HPA once for each of its versions. Managers are listed by how many objects they have.
fn drop_second_copy(released: &mut Value) {
    if let Some(Value::Array(objects)) = released.pointer_mut("/1/objects") {
        objects.dedup_by(|second, first| first["name"] == "versions" && second["name"] == "versions");
    }
    if let Some(Value::Array(managers)) = released.pointer_mut("/1/summary/managers") {
        managers.sort_by_key(|row| (std::cmp::Reverse(row["objects"].as_u64()), text(&row["manager"])));
    }
}

/// The release had no finding `hand-made`, and listed only the objects that have a finding. Nor did `fix` suggest
/// `revert` or `keep`.
fn drop_new_findings(now: &mut Value) {
    if let Some(Value::Array(objects)) = now.pointer_mut("/1/objects") {
        objects.retain(|object| object["findings"][0]["code"] != "hand-made" || object["findings"][1].is_object());

        for repairs in objects.iter_mut().filter_map(|object| object.get_mut("repairs")?.as_array_mut()) {
            repairs.retain(|repair| repair["code"] != "revert" && repair["code"] != "keep");
        }
    }
}

fn documents(text: &str) -> Value {
    serde_json::Deserializer::from_str(text).into_iter::<Value>().map(Result::unwrap).collect()
}

/// Lists where `now` fails a program that was written against `released`.
fn breaks(released: &Value, now: &Value, pointer: &str) -> Vec<String> {
    let key = pointer.rsplit('/').next().unwrap();
    match (released, now) {
        (Value::String(_), Value::String(_)) | (Value::Array(_), Value::Array(_)) if PROSE.contains(&key) => Vec::new(),
        (Value::Object(old), Value::Object(new)) => {
            let of_key = |(key, old): (&String, &Value)| match new.get(key) {
                Some(new) => breaks(old, new, &format!("{pointer}/{key}")),
                None => vec![format!("{pointer}/{key} is gone")],
            };
            old.iter().flat_map(of_key).collect()
        }
        (Value::Array(old), Value::Array(_)) if key == "notes" => {
            let codes = column(now, "code");
            let lost = old.iter().filter(|note| !codes.contains(&text(&note["code"])));
            lost.map(|note| format!("{pointer} lacks {}", note["code"])).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let pairs = old.iter().zip(new).enumerate();
            pairs.flat_map(|(index, (old, new))| breaks(old, new, &format!("{pointer}/{index}"))).collect()
        }
        _ if released == now => Vec::new(),
        _ => vec![format!("{pointer} was {released} and is {now}")],
    }
}

#[test]
fn the_released_json_and_exit_codes_still_hold() {
    let mut found = Vec::new();
    for scene in SCENES {
        // A scene that is newer than the release has no file.
        let Ok(stored) = std::fs::read_to_string(project(&format!("tests/released/{}.jsonl", scene.name))) else {
            continue;
        };
        let mut released = documents(&stored);
        for (_, pointer, right) in CORRECTIONS.iter().filter(|(name, ..)| *name == scene.name) {
            *released.pointer_mut(pointer).unwrap() = serde_json::from_str(right).unwrap();
        }
        drop_second_copy(&mut released);

        let outcome = scene.play("-o json", Screen::Pipe);
        let mut now = documents(&format!("{}\n{}", outcome.code, outcome.stdout));
        drop_new_findings(&mut now);
        found.extend(breaks(&released, &now, "").into_iter().map(|line| format!("{}: {line}", scene.name)));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn every_released_file_still_has_its_scene() {
    let files: Vec<_> =
        std::fs::read_dir(project("tests/released")).unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 21);
    for file in files {
        assert!(SCENES.iter().any(|scene| file.file_stem().unwrap() == scene.name), "{}", file.display());
    }
}

#[test]
fn a_new_key_is_no_break_and_a_lost_or_changed_one_is() {
    let released = serde_json::json!({"a": [1], "b": true, "message": "old"});
    let count = |now: Value| breaks(&released, &now, "").len();
    assert_eq!(count(serde_json::json!({"a": [1], "b": true, "c": 1, "message": "new"})), 0);
    assert_eq!(count(serde_json::json!({"a": [2], "message": 1})), 3);
}
