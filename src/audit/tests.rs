//! What the reader gives its callers beyond what `why` prints.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::read::{self, PROGRESS_STEP, ReadProgress};
use super::{AuditLog, WriteFilter};
use crate::model::arbitrary::{check, damaged};

/// A line in the API server's own order of keys. `more` goes where the bodies do.
fn line(verb: &str, user: &str, second: u8, more: &str) -> String {
    let time = format!("2026-01-01T00:00:{second:02}.000000Z");
    let parts = [
        r#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Request","auditID":"1","requestURI":"/a""#.into(),
        format!(r#","verb":"{verb}","user":{{"username":"{user}"}},"userAgent":"kubectl/v1""#),
        format!(r#","objectRef":{{"resource":"pods","name":"a"}},"responseStatus":{{"code":200}}{more}"#),
        format!(r#","requestReceivedTimestamp":"{time}","stageTimestamp":"{time}"}}"#),
    ];
    parts.concat() + "\n"
}

fn read_with(text: impl AsRef<[u8]>, is_wanted: WriteFilter, progress: &dyn Fn(ReadProgress)) -> AuditLog {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read::read(&[file.path().into()], is_wanted, None, progress)
}

fn read(text: impl AsRef<[u8]>) -> AuditLog {
    read_with(text, &|_| true, &|_| {})
}

fn users(log: &AuditLog) -> Vec<&str> {
    log.writes.iter().map(|write| write.user.as_str()).collect()
}

#[test]
fn the_span_covers_events_that_the_filter_or_their_verb_rules_out() {
    let lines = [
        line("patch", "alice", 20, ""),
        line("get", "alice", 5, ""),
        line("patch", "bob", 50, "").replace(r#""name":"a""#, r#""name":"b""#),
    ];
    let log = read_with(lines.concat(), &|write| write.object.name == "a", &|_| {});

    assert_eq!(users(&log), ["alice"]);
    let span = log.coverage.unwrap().span;
    assert_eq!(format!("{} {}", span.first, span.last), "2026-01-01T00:00:05Z 2026-01-01T00:00:50Z");
}

#[test]
fn a_delete_is_a_write_unless_its_options_make_it_a_dry_run() {
    let dry = line("delete", "bob", 2, r#","requestObject":{"kind":"DeleteOptions","dryRun":["All"]}"#);
    let log = read(line("delete", "alice", 1, "") + &dry);

    assert_eq!(users(&log), ["alice"]);
    assert!(log.writes[0].is_delete());
}

#[test]
fn only_webhooks_that_mutated_are_named_in_the_order_of_their_calls() {
    let calls = [(0, 10, "late", true), (0, 2, "early", true), (0, 3, "idle", false), (1, 2, "early", true)];
    let mut annotations = Value::Null;
    for (round, index, name, mutated) in calls {
        let key = format!("mutation.webhook.admission.k8s.io/round_{round}_index_{index}");
        annotations[key] = json!({"configuration": "mesh", "webhook": name, "mutated": mutated}).to_string().into();
    }

    let log = read(line("create", "alice", 1, &format!(r#","annotations":{annotations}"#)));
    let named: Vec<_> = log.writes[0].mutated_by.iter().map(|hook| (&*hook.configuration, &*hook.name)).collect();
    assert_eq!(named, [("mesh", "early"), ("mesh", "late")]);
}

#[test]
fn keys_in_a_body_are_not_taken_for_the_events_own() {
    let body = r#","requestObject":{"a":1,"verb":"get","objectRef":{"name":"b"},"user":{"username":"bob"}}"#;
    let log = read_with(line("patch", "alice", 1, body), &|write| write.object.name == "a", &|_| {});
    assert_eq!(users(&log), ["alice"]);
}

#[test]
fn a_line_cut_anywhere_is_counted_and_costs_no_other() {
    for prefix in ["", "node-1.example "] {
        let [before, cut, after] = [("alice", 1), ("bob", 2), ("carol", 3)].map(|(user, second)| {
            prefix.to_string() + &line("patch", user, second, r#","requestObject":[{"a":"\""}]"#)
        });

        for length in 1..cut.len() - 1 {
            let log = read(format!("{before}{}\n{after}", &cut[..length]));
            assert_eq!((users(&log), log.damaged_lines), (vec!["alice", "carol"], 1), "{}", &cut[..length]);
        }
    }
}

#[test]
fn a_write_joined_to_a_cut_read_is_never_lost_in_silence() {
    let (cut, write) = (line("get", "bob", 1, ""), line("patch", "alice", 2, ""));
    for length in 1..cut.len() {
        let log = read(format!("{}{write}", &cut[..length]));
        assert_eq!(log.writes.len() + log.damaged_lines, 1, "{}", &cut[..length]);
    }
}

#[test]
fn progress_counts_bytes_of_the_total() {
    let seen = RefCell::new(Vec::new());
    let one = line("get", &"a".repeat(100_000), 1, "");
    read_with(one.repeat(180), &|_| true, &|read| seen.borrow_mut().push((read.bytes / PROGRESS_STEP, read.total)));
    assert_eq!(seen.into_inner(), [1, 2].map(|step| (step, Some(one.len() as u64 * 180))));
}

#[test]
fn damaged_wrappers_are_read_to_their_end_and_say_something() {
    let event = line("patch", "alice", 1, "");
    let samples = [
        format!("{{\"items\":[{event},{event}]}}"),
        format!("{:#}", json!({"results": [[{"field": "@message", "value": event}]]})),
        json!({"tables": [{"columns": [{"name": "Verb"}], "rows": [["patch"]]}]}).to_string(),
        "insertId: a\nprotoPayload:\n  methodName: a.patch\n  resourceName: a/b/c/d\ntimestamp: 2026-01-01T00:00:00Z\n"
            .into(),
    ];
    check(200, |rng| {
        for sample in &samples {
            let log = read(damaged(rng, sample.as_bytes()));
            assert!(log.coverage.is_some() || !log.failures.is_empty());
        }
    });
}
