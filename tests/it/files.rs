//! Files as people save them, damaged ones, and ones past the limits.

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

#[test]
fn every_way_of_saving_gives_the_same_result() {
    let (clean, home) = (sample(), Home::new());
    let object = yaml(&clean);
    let (pretty, compact) = (serde_json::to_string_pretty(&object).unwrap(), object.to_string());
    let mut bare = object.clone();
    bare.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
    let as_item = format!("-{}", &indented(&clean, "  ")[1..]);
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        text.replace('\n', "\r\n").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let variants: Vec<(&str, Vec<u8>)> = vec![
        ("BOM", format!("\u{feff}{clean}").into()),
        ("BOM before JSON", format!("\u{feff}{pretty}").into()),
        ("UTF-16 LE", utf16(&format!("\u{feff}{clean}"), u16::to_le_bytes)),
        ("UTF-16 BE JSON", utf16(&format!("\u{feff}{pretty}"), u16::to_be_bytes)),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("no last line break", clean.trim_end().into()),
        ("empty documents", format!("# a\n---\n---\n# b\n{clean}\n...\n--- # c\n").into()),
        ("pasted", indented(&format!("---\n{clean}---\n"), "    ").into()),
        ("pasted with tabs and fences", format!("```yaml\n{}```\n", indented(&clean, "\t")).into()),
        ("JSON", pretty.clone().into()),
        ("JSON with a trailing comma", format!("{},}}", pretty.strip_suffix('}').unwrap()).into()),
        ("JSON between markers", format!("---\n{pretty}\n---\n").into()),
        ("JSON array", format!("[{pretty}]").into()),
        ("YAML array", as_item.clone().into()),
        ("YAML List", format!("apiVersion: v1\nitems:\n{as_item}kind: List\n").into()),
        (
            "indented YAML List",
            format!("kind: List\napiVersion: v1\nitems: # all\n\n{}", indented(&as_item, "  ")).into(),
        ),
        ("JSON List", format!(r#"{{"apiVersion": "v1", "items" : [{pretty}], "kind": "List"}}"#).into()),
        ("raw list", format!(r#"{{"kind":"DeploymentList","apiVersion":"apps/v1","items":[{bare}]}}"#).into()),
        (
            "raw list, sorted",
            json!({"kind": "DeploymentList", "apiVersion": "apps/v1", "items": [bare]}).to_string().into(),
        ),
        ("gzip", gzipped(clean.as_bytes())),
    ];
    let expected = home.piping(&clean, "-o json").exits(0).json();
    for (name, bytes) in variants {
        home.write("saved.yaml", bytes);
        let shown = home.owners("-i saved.yaml -o json");
        assert_eq!((shown.json(), shown.code), (expected.clone(), 0), "{name}");
    }
    assert_eq!(
        home.piping(format!("{compact}\n{compact}\n"), "-o json").exits(0).json()["objects"][1],
        expected["objects"][0]
    );
}

#[test]
fn anchors_and_merges_work_across_a_lists_items() {
    let list = "kind: List\napiVersion: v1\nitems:\n\
                - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: &shared {x: &one '1', w: *one, z: '2'}}\n\
                - {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {<<: *shared, z: '3'}}\n";
    let second = Home::new().piping(list, "-i - cm/b -o json").exits(0).object();
    assert_eq!(column(&second["fields"], "value"), ["1", "1", "3"]);
}

#[test]
fn a_file_that_is_no_object_is_named_with_its_cause() {
    let (home, clean) = (Home::new(), sample());
    let list = format!("apiVersion: v1\nitems:\n-{}", &indented(&clean, "  ")[1..]);
    let table: [(&[u8], &str); 18] = [
        (b"", "bad: is empty"),
        (b"# nothing\n---\n", "bad: is empty"),
        (b"NAME   DATA   AGE\nweb    1      3d\n", "bad: line 1: this is kubectl's table output"),
        (b"name: chart\nversion: 1\n", "bad, document 1 (line 1): not a Kubernetes object: it has no kind"),
        (b"\n\na: [1,\nb: }\n", "bad: line 3, column 4: invalid YAML"),
        (b"{\"a\":\n  1 2 \"\n", "bad: line 2"),
        (b"a: \xff\n", "bad: line 1: the text is not UTF-8"),
        (b"a\0:\0 \0b\0\n\0", "UTF-16 without a byte order mark"),
        (b"{apiVersion: apps/v1, kind: deployment, metadata: {name: a}}", "write Deployment"),
        (b"{apiVersion: a/v1, kind: 'A.', metadata: {name: a}}", "is not a kind"),
        (b"apiVersion:\xc2\xa0v1\nkind: Pod\n", "no-break spaces"),
        (b"// mine\n{\n\"a\": 1\n}\n", "// does not start a comment"),
        (b"a: {{ .Values.a }}\n", "render it first"),
        (&captured("pod-admission").into_bytes()[..900], "the JSON ends before it is complete"),
        (&clean.as_bytes()[..clean.len() / 2], "may be cut short"),
        (&clean.as_bytes()[..clean.len() - 20], "may be cut short"),
        (list.as_bytes(), "the list has no kind"),
        (&clean.repeat(2).into_bytes(), "two objects run together"),
    ];
    for (bytes, message) in table {
        home.write("bad", bytes);
        home.owners("-i bad").exits(2).says(message);
    }
    home.owners("-i nowhere.yaml").exits(2).says("nowhere.yaml: cannot be read");
}

#[test]
fn good_objects_are_shown_beside_bad_ones() {
    let home = Home::new();
    let line = |name: &str| serde_json::from_str::<Value>(&captured(name)).unwrap().to_string();
    home.write("all/a.yaml", format!("a: [\n---\n{}", sample()));
    home.write("all/b.json", format!("{}\n{}\n", &line("pod-admission")[..200], line("configmap-shared")));
    home.write("all/notes.txt", "not a manifest");
    home.write("all/deeper/c.yml", captured("service-default-keys"));
    let shown = home.owners("-i all -o json").exits(2).json();
    assert_eq!(column(&shown["objects"], "name"), ["web", "shared"]);
    assert_eq!(items(&shown["errors"]).len(), 2);
    assert_eq!(column(&home.owners("-R -i all -o json").json()["objects"], "name"), ["web", "shared", "ports"]);
}

#[test]
fn the_limits_refuse_what_no_server_would_accept_and_nothing_less() {
    let home = Home::new();
    let with_spec =
        |spec: &str| format!(r#"{{"apiVersion": "a/v1", "kind": "A", "metadata": {{"name": "a"}}, "spec": {spec}}}"#);
    let nested = |depth: usize| with_spec(&format!("{}1{}", "[".repeat(depth), "]".repeat(depth)));
    for start in ["", "--- "] {
        home.piping(format!("{start}{}", nested(10_000)), "-o json >/dev/null").exits(0);
        home.piping(format!("{start}{}", nested(100_000)), "").exits(2).says("limit of 20,000 levels");
    }
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9));
    home.piping(format!("l0: &l0 lol\n{}", (1..12).map(level).collect::<String>()), "")
        .exits(2)
        .says("aliases expand past the limit");
    // A gigabyte of one letter, as a thousand gzip members.
    for start in ["{\"a\": \"", "a: "] {
        home.piping([gzipped(start.as_bytes()), gzipped(&[b'x'; 1 << 20]).repeat(1000)].concat(), "")
            .exits(2)
            .says("limit of 64 MiB");
    }
    let many = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}).to_string() + "\n---\n";
    assert_eq!(items(&home.piping(many.repeat(3000), "-o json").exits(0).json()["objects"]).len(), 3000);
}

#[test]
#[cfg(target_os = "linux")]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_an_error() {
    let home = Home::new();
    home.write("many.json", captured("deploy-csa-drifted").repeat(300));
    let closed = home.sh("(kubectl-owners -i many.json; echo $? >code) | head -n 1; cat code");
    assert_eq!((closed.stdout.as_str(), closed.stderr.as_str()), ("deployment.apps/drifted in cases\n0\n", ""));
    for arguments in ["-i many.json", "-i many.json -o json", "scan -i many.json"] {
        home.owners(&format!("{arguments} >/dev/full")).exits(2).says("cannot write the output");
    }
}
