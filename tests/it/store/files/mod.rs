//! Files as people save them, damaged ones, and ones past the limits.

mod copies;
mod damaged;
mod folders;
mod limits;
mod saved;
mod side_reads;

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

fn sample() -> String {
    std::fs::read_to_string(project("sample/web.yaml")).unwrap()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn indented(text: &str, margin: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}\n")).collect()
}

/// `text` as one item of a block list.
fn block_item(text: &str) -> String {
    format!("-{}", &indented(text, "  ")[1..])
}

fn named(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

/// A List as `kubectl get -o kyaml` lays it out. Each of `items` is the fields of one object.
fn kyaml_list(items: &[String]) -> String {
    let items: Vec<_> = items.iter().map(|fields| indented(fields, "    ")).collect();
    let items = items.join("  }, {\n");
    format!("---\n{{\n  apiVersion: \"v1\",\n  items: [{{\n{items}  }}],\n  kind: \"List\",\n}}\n")
}

fn kyaml_fields(object: &Value) -> String {
    object.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value},\n")).collect()
}

/// Copies of a captured object, each with another name.
fn many(count: usize) -> String {
    let object = captured("deploy-csa-drifted");
    let renamed = |number| object.replace("\"name\": \"drifted\"", &format!("\"name\": \"drifted-{number}\""));
    (0..count).map(renamed).collect()
}

fn names_in(shown: &Outcome) -> Vec<String> {
    column(&shown.json()["objects"], "name")
}

#[test]
#[cfg(target_os = "linux")]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_an_error() {
    let home = Home::new();
    home.write("many.json", many(300));
    let closed = home.sh("(kubectl-owners -i many.json; echo $? >code) | head -n 1; cat code");
    assert_eq!((closed.stdout.as_str(), closed.stderr.as_str()), ("deployment.apps/drifted-0 in cases\n0\n", ""));
    for arguments in ["-i many.json", "-i many.json -o json", "scan -i many.json"] {
        home.owners(&format!("{arguments} >/dev/full")).exits(2).says("cannot write the output");
    }
}
