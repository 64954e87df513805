//! What goes over the wire, and what happens when nothing comes back.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::deep::{TOO_DEEP, nested};
use crate::support::mock::{Mock, Reply, Request, discovery, ok, reply};
use crate::support::*;

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "resourceVersion": "1"}})
}

fn list_of(items: &[String]) -> Reply {
    let items = items.join(",");
    reply(
        200,
        "",
        format!(r#"{{"kind": "ConfigMapList", "metadata": {{"resourceVersion": "1"}}, "items": [{items}]}}"#),
    )
}

fn event(change: &str, object: &str) -> String {
    format!("{{\"type\": \"{change}\", \"object\": {object}}}\n")
}

/// The ConfigMap that the request's path names.
fn named_by(request: &Request) -> Reply {
    ok(config_map(request.line.rsplit('/').next().unwrap()))
}

fn names(count: usize) -> String {
    (0..count).map(|number| format!("n{number} ")).collect()
}

/// `answer` gets the requests that are not discovery.
fn server(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Mock {
    Mock::http(move |request| discovery(request).or_else(|| answer(request)))
}

/// A server that has to be asked about each of its groups, `g0` and so on, in turn.
fn server_with_groups(count: usize, answer_for_group: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Mock {
    let groups = (0..count).map(|number| {
        json!({"name": format!("g{number}"), "versions": [{"groupVersion": format!("g{number}/v1"), "version": "v1"}]})
    });
    let groups = json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups.collect::<Value>()});

    Mock::http(move |request| match request.line.strip_prefix("GET /apis") {
        Some("") => ok(groups.clone()),
        Some(path) => answer_for_group(&path[1..]),
        None => discovery(request).or_else(|| named_by(request)),
    })
}

fn empty_group(version: &str) -> Reply {
    ok(json!({"kind": "APIResourceList", "groupVersion": version, "resources": []}))
}

fn aimed_at(server: &Mock) -> String {
    format!("--server http://127.0.0.1:{}", server.port)
}

fn owners(server: &Mock, arguments: &str) -> Outcome {
    Home::new().owners(&format!("{arguments} {}", aimed_at(server)))
}

#[test]
fn a_stalled_server_is_given_up_on_once() {
    let stalled = server(|_| None);
    let outcome = owners(&stalled, &format!("cm {} --request-timeout 2", names(200))).exits(2);

    assert_eq!(outcome.stderr.matches("did not answer within 2s").count(), 1, "{}", outcome.stderr);
    assert!(stalled.count("configmaps") <= 8, "only the first round of requests is sent");
}

#[test]
fn one_hanging_group_in_discovery_is_not_a_stalled_server() {
    let server = server_with_groups(3, |version| if version == "g1/v1" { None } else { empty_group(version) });
    owners(&server, "cm a --request-timeout 3").exits(0).says("configmap/a");
    assert_eq!(server.count("g1/v1"), 1);
}

#[test]
fn a_watch_outlasts_a_stall() {
    let watches = AtomicUsize::new(0);
    let server = server(move |request| {
        if !request.line.contains("watch=") {
            return list_of(&[]);
        }
        match watches.fetch_add(1, Ordering::SeqCst) {
            0 => None,
            number => reply(200, "", event("ADDED", &config_map(&format!("n{number}")).to_string())),
        }
    });

    let watch = format!("timeout 60 kubectl-owners watch cm -o json --request-timeout 2 {}", aimed_at(&server));
    Home::new().sh(&format!("{watch} | head -n 1")).says("did not answer").says("\"n1\"");
}

fn too_deep(name: &str) -> String {
    let metadata = json!({"name": name, "namespace": "shop", "resourceVersion": "7"});
    format!(r#"{{"spec": {}, "metadata": {metadata}}}"#, nested("[", "1", "]", 5000))
}

#[test]
fn a_listed_object_that_is_too_deep_is_named_and_the_others_are_shown() {
    let server = server(|_| list_of(&[config_map("a").to_string(), too_deep("deep"), config_map("b").to_string()]));
    let shown = owners(&server, "cm -o json").exits(2).says("configmap/deep in shop: ").says(TOO_DEEP);
    assert_eq!(column(&shown.json()["objects"], "name"), ["a", "b"]);
}

#[test]
fn a_watch_names_an_object_that_is_too_deep_and_goes_past_it() {
    let server = server(|request| {
        if request.line.contains("resourceVersion=7") {
            let later = config_map("later").to_string();
            reply(200, "", event("ADDED", &later) + &event("DELETED", &later))
        } else if request.line.contains("watch=") {
            reply(200, "", event("ADDED", &too_deep("added")))
        } else {
            list_of(&[too_deep("listed")])
        }
    });

    let watch = format!("timeout 60 kubectl-owners watch cm -o json {} | head -n 1", aimed_at(&server));
    Home::new().sh(&watch).says("configmap/listed in shop").says("configmap/added in shop").says("\"later\"");
}

#[test]
#[cfg(target_os = "linux")]
fn discovery_and_parallel_requests_fit_in_a_gigabyte_of_address_space() {
    // The pause keeps all of the threads alive at once.
    let server = server_with_groups(40, |version| {
        std::thread::sleep(Duration::from_millis(100));
        empty_group(version)
    });

    let line = format!("ulimit -v 1000000; kubectl-owners cm {} -o json {}", names(64), aimed_at(&server));
    assert_eq!(items(&Home::new().sh(&line).exits(0).json()["objects"]).len(), 64);
}

#[test]
fn compression_is_asked_for_unless_it_is_disabled() {
    for (flag, asks) in [("", true), ("--disable-compression", false), ("--disable-compression=false", true)] {
        let server = server(named_by);
        owners(&server, &format!("{flag} cm a")).exits(0);
        assert!(server.requests().iter().all(|request| request.headers.contains("gzip") == asks), "{flag}");
    }
}

#[test]
fn extra_information_on_the_impersonated_user_is_sent() {
    let server = server(named_by);
    let extras = "--as-user-extra scope=a=b --as-user-extra scope=c,d --as-user-extra acme.test/team=shop";
    owners(&server, &format!("--as ana {extras} cm a")).exits(0);

    let headers = server.requests().pop().unwrap().headers;
    for header in ["user: ana", "extra-scope: a=b", "extra-scope: c,d", "extra-acme.test%2fteam: shop"] {
        assert!(headers.contains(&format!("impersonate-{header}\r\n")), "{header} in {headers}");
    }
    owners(&server, "--as ana --as-user-extra scope cm a").exits(2).says("expected KEY=VALUE");
}
