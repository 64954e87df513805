//! However an object was saved or pasted, it reads the same as a clean file.

use super::*;

const PROMPT: &str = "$ kubectl get deploy web -o yaml --show-managed-fields\n";
const HELM_PULL: &str = "Pulled: registry.test/charts/web:1.0.0\nDigest: sha256:0123abcd\n";

#[track_caller]
fn read_like_the_sample<const N: usize>(variants: [(&str, impl AsRef<[u8]>); N]) {
    let home = Home::new();
    let expected = home.piping(sample(), "-o json").exits(0).json();

    for (name, bytes) in variants {
        home.write("saved.yaml", bytes);
        let shown = home.owners("-i saved.yaml -o json");
        assert_eq!(shown.json(), expected, "{name}");
        assert_eq!(shown.code, 0, "{name}");
    }
}

fn pretty_json() -> String {
    serde_json::to_string_pretty(&yaml(&sample())).unwrap()
}

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(bytes_of).collect()
}

#[test]
fn any_encoding() {
    let (clean, pretty) = (sample(), pretty_json());
    read_like_the_sample([
        ("BOM", format!("\u{feff}{clean}").into_bytes()),
        ("BOM before JSON", format!("\u{feff}{pretty}").into()),
        ("UTF-16 LE", utf16(&clean, u16::to_le_bytes)),
        ("UTF-16 BE JSON", utf16(&pretty, u16::to_be_bytes)),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("no last line break", clean.trim_end().into()),
        ("gzip", gzipped(clean.as_bytes())),
    ]);
}

#[test]
fn any_layout() {
    let (clean, pretty) = (sample(), pretty_json());
    let item = block_item(&clean);
    let mut bare = yaml(&clean);
    bare.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");

    read_like_the_sample([
        ("empty documents", format!("# a\n---\n---\n# b\n{clean}\n...\n--- # c\n")),
        ("JSON", pretty.clone()),
        ("JSON with a trailing comma", format!("{},}}", pretty.strip_suffix('}').unwrap())),
        ("JSON between markers", format!("---\n{pretty}\n---\n")),
        ("JSON array", format!("[{pretty}]")),
        ("YAML array", item.clone()),
        ("YAML List", format!("apiVersion: v1\nitems:\n{item}kind: List\n")),
        ("indented YAML List", format!("kind: List\napiVersion: v1\nitems: # all\n\n{}", indented(&item, "  "))),
        ("JSON List", format!(r#"{{"apiVersion": "v1", "items" : [{pretty}], "kind": "List"}}"#)),
        ("raw list", format!(r#"{{"kind":"DeploymentList","apiVersion":"apps/v1","items":[{bare}]}}"#)),
        ("raw list, sorted", json!({"kind": "DeploymentList", "apiVersion": "apps/v1", "items": [bare]}).to_string()),
        ("counted list", format!(r#"{{"items": [{pretty}], "totalItems": 1}}"#)),
        ("counted YAML list", format!("items:\n{item}totalItems: 1\n")),
        ("counted flow list", format!("{{totalItems: 1, items: [{pretty}]}}")),
    ]);
}

#[test]
fn kyaml() {
    let fields = kyaml_fields(&yaml(&sample()));
    let list = kyaml_list(std::slice::from_ref(&fields));
    read_like_the_sample([
        ("one object", format!("---\n{{\n{}}}\n", indented(&fields, "  "))),
        ("List", list.clone()),
        ("with CRLF", list.replace('\n', "\r\n")),
        ("pasted", indented(&format!("{PROMPT}{list}"), "    ")),
        ("with its end edited", list.replace("  }],\n", "  }\n  ],\n")),
    ]);
}

#[test]
fn any_paste() {
    let (clean, pretty) = (sample(), pretty_json());
    read_like_the_sample([
        ("indented", indented(&format!("---\n{clean}---\n"), "    ")),
        ("with tabs and fences", format!("```yaml\n{}```\n", indented(&clean, "\t"))),
        ("below its command", format!("{PROMPT}{clean}")),
        ("JSON below its command", format!("{PROMPT}{pretty}\n[root@node ~]# \n")),
        ("between prompts", format!("ana@laptop:~$ k get deploy web \\\n  -o yaml\n{clean}ana@laptop:~$ ")),
        ("in a fence, with its command", format!("```console\n{PROMPT}{clean}$\n```\n")),
        ("below a warning", format!("Warning: apps/v1 is old; use v2\n{clean}")),
        ("below Helm's pull", format!("{HELM_PULL}---\n{clean}")),
        ("above Helm's next pull", format!("{clean}{HELM_PULL}")),
    ]);
}

#[test]
fn objects_follow_one_another_in_any_mix() {
    let [a, b, c, d, e, f] = ["a", "b", "c", "d", "e", "f"].map(named);
    let as_yaml = serde_saphyr::to_string(&c).unwrap();
    let list = kyaml_list(&[kyaml_fields(&d), kyaml_fields(&e)]);

    let shown = Home::new().piping(format!("{a}\n{b}\n{PROMPT}{as_yaml}{PROMPT}{list}{PROMPT}{f}"), "-o json");
    assert_eq!(names_in(&shown.exits(0)), ["a", "b", "c", "d", "e", "f"]);
}

#[test]
fn the_logs_in_a_dump_are_skipped_whatever_they_hold() {
    let container = "logs for container app of pod shop/web ====";
    let log = format!("{}\n---\nkind: [\n==== END logs for container other ====\nno line break", named("logged"));
    let logs = format!("==== START {container}\n{log}==== END {container}\n");

    let [a, b] = ["a", "b"].map(|name| json!({"apiVersion": "v1", "kind": "List", "items": [named(name)]}));
    let [a_yaml, b_yaml] = [&a, &b].map(|list| serde_saphyr::to_string(list).unwrap());
    for dump in [format!("{a:#}\n{logs}{logs}{b:#}\n{logs}"), format!("{a_yaml}{logs}{logs}---\n{b_yaml}{logs}")] {
        assert_eq!(names_in(&Home::new().piping(dump, "-o json").exits(0)), ["a", "b"]);
    }
}

#[test]
fn a_command_inside_a_value_stays_there() {
    let manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n\
                    data:\n  block: |\n    $ kubectl get cm\n  quoted: \"run\n$ kubectl get cm\nnow\"\n";
    let object = Home::new().piping(manifest, "-o json").exits(0).object();
    assert_eq!(column(&object["fields"], "value"), ["$ kubectl get cm\n", "run $ kubectl get cm now"]);
}

#[test]
fn anchors_and_merges_work_across_a_lists_items() {
    let list = "kind: List\napiVersion: v1\nitems:\n\
                - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: &shared {x: &one '1', w: *one, z: '2'}}\n\
                - {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {<<: *shared, z: '3'}}\n";
    let second = Home::new().piping(list, "-i - cm/b -o json").exits(0).object();
    assert_eq!(column(&second["fields"], "value"), ["1", "1", "3"]);
}
