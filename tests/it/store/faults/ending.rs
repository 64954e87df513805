//! Runs that end early: the reader leaves, the server stalls, or the user presses Ctrl-C.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::{cluster, item, page};
use crate::support::lab::config_map;
use crate::support::mock::*;
use crate::support::*;

fn lines_of(objects: impl IntoIterator<Item = Value>) -> String {
    objects.into_iter().map(|object| format!("{object}\n")).collect()
}

fn manifests(count: usize, value: &str) -> String {
    lines_of((0..count).map(|number| config_map(&format!("map-{number}"), json!({"a": value}))))
}

/// A ConfigMap whose one key is applied by `gitops`, with the value "1".
fn saved(number: usize) -> Value {
    let mut object = item(&format!("map-{number}"));
    object["apiVersion"] = "v1".into();
    object["kind"] = "ConfigMap".into();
    object["metadata"]["managedFields"][0]["manager"] = "gitops".into();
    object["metadata"]["managedFields"][0]["operation"] = "Apply".into();
    object
}

/// Enough objects that any report on all of them overfills a pipe. Only the last has a fault.
fn home_with_a_late_fault() -> Home {
    const COUNT: usize = 2000;
    let mut edited = saved(COUNT);
    edited["metadata"]["managedFields"].as_array_mut().unwrap().push(json!({
        "manager": "kubectl-edit", "operation": "Update", "apiVersion": "v1", "fieldsV1": {"f:data": {"f:b": {}}},
    }));
    edited["data"]["b"] = "by hand".into();
    let conflicting = config_map(&format!("map-{COUNT}"), json!({"a": "1", "b": "declared"}));

    let home = Home::new();
    home.write("saved.json", lines_of((0..COUNT).map(saved).chain([edited])));
    home.write("same.json", manifests(COUNT, "1") + &conflicting.to_string());
    home.write("changed.json", manifests(COUNT, "2") + &conflicting.to_string());
    home
}

fn into_head(home: &Home, arguments: &str) -> Outcome {
    let piped = home.sh(&format!("{{ kubectl-owners {arguments}; echo $? >code; }} | head -n 1"));
    let code = std::fs::read_to_string(home.path("code")).unwrap();
    Outcome { code: code.trim().parse().unwrap(), ..piped }
}

#[test]
fn a_gate_whose_reader_leaves_before_the_verdict_exits_141_quietly() {
    let home = home_with_a_late_fault();
    let gates = [
        "drift -i saved.json -o json",
        "drift -i saved.json -f same.json -o json",
        "drift -i saved.json -f changed.json",
        "plan -i saved.json -f same.json --field-manager gitops -o json",
        "plan -i saved.json -f changed.json --field-manager gitops -o wide",
        "scan -i saved.json --manager '*' -o json",
        "scan -i saved.json --manager '*'",
    ];

    let endings = gates.map(|gate| {
        let outcome = into_head(&home, gate);
        (gate, outcome.code, outcome.stderr)
    });
    assert_eq!(endings, gates.map(|gate| (gate, 141, String::new())));
}

#[test]
fn show_is_no_gate_so_its_reader_may_leave() {
    let home = home_with_a_late_fault();
    for format in ["table", "json"] {
        assert_eq!(into_head(&home, &format!("-i saved.json -o {format}")).exits(0).stderr, "");
    }
}

/// More than are ever under way at once, and far fewer than there is to read.
const ONE_WAVE: usize = 64;

#[track_caller]
fn gives_up_in_one_message(home: &Home, arguments: &str) {
    let outcome = home.owners(&format!("{arguments} --request-timeout 1 -o json")).exits(2);
    assert_eq!(items(&outcome.json()["errors"]).len(), 1, "{}", outcome.stderr);
    assert_eq!(outcome.stderr.matches("error:").count(), 1, "{}", outcome.stderr);
}

#[track_caller]
fn gives_up_once_on_200_objects(arguments: &str) {
    let (home, server) = cluster(|_, _| None);
    home.write("manifests.json", manifests(200, "1"));

    gives_up_in_one_message(&home, arguments);

    let by_name = server.count("/configmaps/");
    let lists = server.count("/configmaps") - by_name;
    assert!((1..=ONE_WAVE).contains(&(lists + by_name)), "{lists} lists and {by_name} gets");
    assert!(lists == 0 || by_name == 0, "a list that stalled was followed by {by_name} gets");
}

#[test]
fn drift_gives_up_once_on_a_stalled_server() {
    gives_up_once_on_200_objects("drift -f manifests.json");
}

#[test]
fn plan_gives_up_once_on_a_stalled_server() {
    gives_up_once_on_200_objects("plan -f manifests.json");
}

#[test]
fn show_gives_up_once_on_a_stalled_server() {
    let names: Vec<_> = (0..200).map(|number| format!("map-{number}")).collect();
    gives_up_once_on_200_objects(&format!("cm {}", names.join(" ")));
}

#[test]
fn a_server_that_stalls_on_releases_is_given_up_on_once() {
    let in_its_own_release = |number| {
        let mut object = saved(number);
        let namespace = format!("team-{number}");
        object["metadata"]["annotations"] =
            json!({"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": namespace});
        object["metadata"]["namespace"] = namespace.into();
        object
    };
    let list = json!({"kind": "ConfigMapList", "items": (0..200).map(in_its_own_release).collect::<Value>()});
    let (home, server) = cluster(move |asked, _| if asked == 0 { ok(list.clone()) } else { None });

    gives_up_in_one_message(&home, "drift cm -A");

    let stalled = server.count("/configmaps") - 1;
    assert!((1..=ONE_WAVE).contains(&stalled), "{stalled} requests");
}

/// The program, with an open standard input, and its output in the files `out` and `err`.
struct Running<'a> {
    home: &'a Home,
    child: Child,
}

impl<'a> Running<'a> {
    fn start(home: &'a Home, arguments: &str) -> Self {
        home.write("out", "");
        let line = format!("exec kubectl-owners {arguments} -o json >out 2>err");
        Self { home, child: home.command(&line).stdin(Stdio::piped()).spawn().unwrap() }
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.home.path(file)).unwrap()
    }

    /// Presses Ctrl-C, and returns the document, which must be whole and say that it was cut short.
    #[track_caller]
    fn interrupt(mut self) -> Value {
        self.home.sh(&format!("kill -INT {}", self.child.id())).exits(0);
        eventually("the program ends", || self.child.try_wait().unwrap().is_some());

        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        let outcome = Outcome { code, stdout: self.read("out"), stderr: self.read("err") };
        let document = outcome.json();
        outcome.exits(130);
        assert!(!items(&document["errors"]).is_empty(), "{document}");
        document
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn ctrl_c_before_any_result_gives_a_whole_document() {
    for arguments in ["cm", "drift cm", "plan -f manifests.json", "why cm/a .data.a", "scan cm", "fix cm/a"] {
        let (home, server) = cluster(|_, _| None);
        home.write("manifests.json", manifests(1, "1"));

        let running = Running::start(&home, arguments);
        eventually("it waits for the server", || server.count("/configmaps") > 0);

        assert_eq!(running.interrupt()["objects"], json!([]), "{arguments}");
    }
}

#[test]
fn ctrl_c_in_the_middle_of_a_list_keeps_what_was_printed() {
    for arguments in ["cm", "drift cm"] {
        let (home, _) = cluster(|asked, _| if asked == 0 { page("first", "next") } else { None });

        let running = Running::start(&home, arguments);
        eventually("the first page is printed", || running.read("out").contains("first"));

        assert_eq!(column(&running.interrupt()["objects"], "name"), ["first"], "{arguments}");
    }
}

#[test]
fn ctrl_c_while_reading_a_pipe_gives_a_whole_document() {
    let home = Home::new();
    let running = Running::start(&home, "drift -i -");
    let objects = lines_of((0..1000).map(saved));
    running.child.stdin.as_ref().unwrap().write_all(objects.as_bytes()).unwrap();
    eventually("an object is printed", || running.read("out").contains("map-0"));

    assert_eq!(running.interrupt()["objects"][0]["name"], "map-0");
}
