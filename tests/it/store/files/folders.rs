//! A folder whose subfolders were not read never passes for complete.

use super::*;

const LEFT_OUT: &str = "dump: its subfolders were not read (shop)";

/// A folder with `top` in it, and one object two levels down.
fn dump_with(top: Option<Value>) -> Home {
    let home = Home::new();
    home.write("dump/shop/deeper/b.yml", named("b").to_string());
    if let Some(top) = top {
        home.write("dump/top.json", top.to_string());
    }
    home
}

fn empty_list() -> Value {
    json!({"apiVersion": "v1", "kind": "NodeList", "items": []})
}

#[test]
fn saved_objects_in_subfolders_are_an_error_whatever_is_at_the_top() {
    for top in [None, Some(empty_list()), Some(named("a"))] {
        let home = dump_with(top);
        home.owners("scan -i dump").exits(2).says(LEFT_OUT).says("-R");
        home.owners("scan -R -i dump").exits(0).never_says("subfolders");
    }

    let home = dump_with(Some(named("a")));
    let shown = home.owners("-i dump -o json").exits(2);
    assert_eq!(names_in(&shown), ["a"]);
    assert_eq!(column(&shown.json()["errors"], "message"), [LEFT_OUT]);
    assert_eq!(names_in(&home.owners("-R -i dump -o json").exits(0)), ["b", "a"]);
}

#[test]
fn manifests_in_subfolders_are_a_warning_unless_there_are_no_others() {
    let live = named("a").to_string();
    dump_with(Some(named("a"))).piping(&live, "drift -i - -f dump").exits(0).says(LEFT_OUT).says("-R");

    for top in [None, Some(empty_list())] {
        dump_with(top).piping(&live, "drift -i - -f dump").exits(2).says(LEFT_OUT).says("-R");
    }
}

#[test]
fn hidden_subfolders_and_ones_without_such_files_do_not_count() {
    let home = Home::new();
    home.write("dump/.github/ci.yml", "on: push");
    home.write("dump/web/logs.txt", "started");
    home.owners("-i dump").exits(2).says("holds no objects").never_says("-R");

    home.write("dump/a.json", named("a").to_string());
    home.owners("-i dump").exits(0).never_says("subfolders");
}

#[test]
#[cfg(unix)]
fn saved_objects_behind_a_link_are_not_passed_over() {
    let home = Home::new();
    for (file, name) in [("dump/a.json", "a"), ("elsewhere/b.json", "b"), ("outside.json", "c")] {
        home.write(file, named(name).to_string());
    }
    home.sh("ln -s ../elsewhere dump/more && ln -s ../dump elsewhere/back && ln -s .. dump/up").exits(0);

    assert_eq!(names_in(&home.owners("-i dump -R -o json").exits(0)), ["a", "b"]);
    home.owners("-i dump").exits(2).says("its subfolders were not read (more)");
    assert_eq!(names_in(&home.owners("drift -i dump -f dump -R -o json")), ["a"]);
}
