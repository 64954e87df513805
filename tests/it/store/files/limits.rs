//! Up to each limit everything works, and past it one object is refused.

use super::*;
use crate::support::deep::{TOO_DEEP, nested, object_with};

#[test]
fn every_command_works_at_the_limit_of_nesting() {
    // The fields of an entry start five levels down.
    let depth = 1000 - 5;
    let fields = nested(r#"{"f:a":"#, "{}", "}", depth - 1);
    let entry = |manager, operation| {
        let owner = format!(r#""manager": "{manager}", "operation": "{operation}", "apiVersion": "a.test/v1""#);
        format!(r#"{{{owner}, "fieldsV1": {{"f:spec": {fields}}}}}"#)
    };
    let entries = format!("[{}, {}]", entry("ci", "Apply"), entry("kubectl-edit", "Update"));
    let manifest = object_with("a", &nested(r#"{"a":"#, "1", "}", depth - 1));
    let live = object_with("a", &nested(r#"{"a":"#, "2", "}", depth - 1))
        .replace(r#""name": "a""#, &format!(r#""name": "a", "resourceVersion": "1", "managedFields": {entries}"#));

    let home = Home::new();
    home.write("live.yaml", format!("--- {live}\n"));
    home.write("manifest.json", manifest);
    let commands = [
        "show",
        "show -o yaml",
        "show -o json",
        "drift -f manifest.json",
        "plan -f manifest.json",
        "why .spec",
        "scan",
        "fix --transfer kubectl-edit --to ci",
    ];
    for command in commands {
        let outcome = home.owners(&format!("{command} -i live.yaml"));
        assert!(matches!(outcome.code, 0 | 1) && !outcome.stdout.is_empty(), "{command}: {}", outcome.stderr);
    }
}

#[test]
fn one_level_more_is_refused_and_the_other_objects_are_shown() {
    let home = Home::new();
    for (levels, shown) in [(1000, &["a", "deep", "b"][..]), (1001, &["a", "b"]), (100_000, &["a", "b"])] {
        let deep = object_with("deep", &nested("[", "1", "]", levels - 1));
        let (a, b) = (named("a"), named("b"));
        let layouts = [
            format!("{a}\n{deep}\n{b}\n"),
            format!(r#"{{"kind": "List", "apiVersion": "v1", "items": [{a}, {deep}, {b}]}}"#),
            format!("--- {a}\n--- {deep}\n--- {b}\n"),
            format!("items:\n- {a}\n- {deep}\n- {b}\nkind: List\n"),
        ];

        for text in layouts {
            let outcome = home.piping(text, "");
            let titles = outcome.stdout.lines().filter_map(|line| Some(line.split_once('/')?.1));
            assert_eq!(titles.collect::<Vec<_>>(), shown, "{levels} levels");
            assert_eq!(outcome.stderr.contains(TOO_DEEP), levels > 1000, "{}", outcome.stderr);
            outcome.exits(if levels > 1000 { 2 } else { 0 });
        }
    }
}

#[test]
fn an_object_whose_last_applied_is_too_deep_is_refused() {
    let mut object = named("deep");
    let declared = object_with("deep", &nested("[", "1", "]", 1000));
    object["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": declared});

    let shown = Home::new().piping(format!("{object}\n{}", named("b")), "-o json").exits(2);
    assert_eq!(names_in(&shown.says("the last-applied annotation of configmap/deep").says(TOO_DEEP)), ["b"]);
}

#[test]
fn aliases_cannot_expand_without_end() {
    let levels: String = (1..12).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9))).collect();
    Home::new().piping(format!("l0: &l0 lol\n{levels}"), "").exits(2).says("aliases expand past the limit");
}

#[test]
fn a_gigabyte_in_one_object_is_refused() {
    let letters = gzipped(&[b'x'; 1 << 20]).repeat(1000);
    for start in ["{\"a\": \"", "a: "] {
        let members = [gzipped(start.as_bytes()), letters.clone()].concat();
        Home::new().piping(members, "").exits(2).says("limit of 64 MiB");
    }
}

#[test]
fn the_number_of_documents_has_no_limit() {
    let many: String = (0..3000).map(|number| format!("{}\n---\n", named(&format!("a{number}")))).collect();
    assert_eq!(names_in(&Home::new().piping(many, "-o json").exits(0)).len(), 3000);
}

#[test]
fn a_kyaml_list_may_be_larger_than_one_object() {
    let padded = |number| format!("{}# {}\n", kyaml_fields(&named(&format!("a{number}"))), "x".repeat(1 << 20));
    let list = kyaml_list(&(0..66).map(padded).collect::<Vec<_>>());
    assert_eq!(names_in(&Home::new().piping(list, "-o json").exits(0)).len(), 66);
}

#[test]
#[cfg(target_os = "linux")]
fn files_are_read_in_a_gigabyte_of_address_space() {
    let home = Home::new();
    home.write("many.json", many(100));
    assert_eq!(names_in(&home.sh("ulimit -v 1000000; kubectl-owners -i many.json -o json").exits(0)).len(), 100);
}
