//! The audit of a period: `--since`, `--until`, `-o csv`, and logs that are far larger than the answer.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::*;

const HISTORY: &str = "history -A -i dump.json --audit-log logs";
const QUARTER: &str = "--since 2026-10-01 --until 2026-12-31";
const ROBOT: &str = "system:serviceaccount:ci:robot";

type Row = BTreeMap<String, String>;

/// A patch that leaves a ConfigMap with this data.
fn write(time: &str, user: &str, name: &str, data: Value) -> String {
    let object =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "shop"}, "data": data});
    let event = json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": format!("id-{time}"), "verb": "patch",
        "requestURI": format!("/api/v1/namespaces/shop/configmaps/{name}?fieldManager=kubectl-edit"),
        "user": {"username": user}, "objectRef": {"resource": "configmaps", "namespace": "shop", "name": name},
        "responseStatus": {"code": 200}, "requestObject": {"data": data}, "responseObject": object,
        "requestReceivedTimestamp": time, "stageTimestamp": time,
    });
    format!("{event}\n")
}

fn after(start: &str, seconds: usize) -> String {
    (start.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds as i64)).to_string()
}

fn home_with(log: &[String]) -> Home {
    let mut home = Home::new();
    home.set("KUBECTL_OWNERS_NOW", "2027-01-05T00:00:00Z");
    home.write("dump.json", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}).to_string());
    home.write("logs/audit.log", log.concat());
    home
}

fn rows_of(outcome: &Outcome) -> Vec<Row> {
    let text = outcome.stdout.strip_prefix('\u{feff}').expect("a byte order mark");
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// These cells of each row that is a change, joined by spaces.
fn cells(outcome: &Outcome, columns: &[&str]) -> Vec<String> {
    let changes = rows_of(outcome).into_iter().filter(|row| !row["object"].is_empty());
    changes.map(|row| columns.iter().map(|column| row[*column].as_str()).collect::<Vec<_>>().join(" ")).collect()
}

fn warnings(outcome: &Outcome) -> Vec<String> {
    rows_of(outcome).into_iter().filter(|row| row["change"] == "warning").map(|row| row["note"].clone()).collect()
}

fn quarter() -> Home {
    home_with(&[
        write("2026-09-30T23:59:59.900Z", "ana", "a", json!({"x": "1", "y": "1"})),
        write("2026-10-01T00:00:00Z", "ben", "a", json!({"x": "2", "y": "2"})),
        write("2026-11-01T00:00:00Z", ROBOT, "b", json!({"x": "1"})),
        write("2026-11-01T00:00:30Z", "cai", "b", json!({"x": ""})),
        write("2026-12-31T23:59:58Z", ROBOT, "a", json!({"x": "3", "y": "2"})),
        write("2026-12-31T23:59:59.900Z", "ana", "a", json!({"x": "4", "y": "2"})),
        write("2027-01-01T00:00:00Z", "ben", "a", json!({"x": "5", "y": "2"})),
    ])
}

#[test]
fn a_quarter_has_a_row_for_each_field_that_a_person_changed() {
    let table = quarter().owners(&format!("{HISTORY} {QUARTER} --people -o csv")).exits(0);
    assert!(
        table.stdout.starts_with("\u{feff}time,user,tool,namespace,object,change,path,before,after,evidence,note\r\n")
    );

    let expected = [
        "2026-10-01T00:00:00Z ben kubectl-edit shop configmap/a .data.x 1 2",
        "2026-10-01T00:00:00Z ben kubectl-edit shop configmap/a .data.y 1 2",
        "2026-11-01T00:00:30Z cai kubectl-edit shop configmap/b .data.x 1 \"\"",
        "2026-12-31T23:59:59Z ana kubectl-edit shop configmap/a .data.x 3 4",
    ];
    assert_eq!(cells(&table, &["time", "user", "tool", "namespace", "object", "path", "before", "after"]), expected);
    assert_eq!(cells(&table, &["evidence"])[0], "audit id-2026-10-01T00:00:00Z");
}

#[test]
fn either_end_is_a_duration_a_date_or_a_time() {
    let home = quarter();
    let table = [
        ("--since 97h", vec!["ana 4", "ben 5"]),
        ("--since 2026-12-31 --until 5761m", vec![]),
        ("--since 2026-12-31T23:59:59 --until '2026-12-31 23:59:59'", vec!["ana 4"]),
        ("--since 2027-01-01T01:00+01:00", vec!["ben 5"]),
        ("--until 2026-09-30", vec!["ana 1", "ana 1"]),
    ];
    for (flags, expected) in table {
        let outcome = home.owners(&format!("{HISTORY} {flags} --people -o csv")).exits(0);
        assert_eq!(cells(&outcome, &["user", "after"]), expected, "{flags}");
    }

    home.owners(&format!("{HISTORY} --since 2026-02-30")).exits(2).says("a date such as 2026-10-01");
    home.owners(&format!("{HISTORY} --since 1h --until 2h")).exits(2).says("is later than --until");
}

#[test]
fn what_the_logs_do_not_cover_is_said_in_the_table_and_on_standard_error() {
    let start = "2026-10-02T00:00:00Z";
    let minute = |number: usize| -> String {
        (0..60).map(|second| write(&after(start, number * 60 + second), ROBOT, "a", json!({}))).collect()
    };
    // A watch that began in the missing file is logged in the next one.
    let watch =
        json!({"verb": "watch", "requestReceivedTimestamp": after(start, 119), "stageTimestamp": after(start, 181)});
    let home = home_with(&[minute(3), format!("{watch}\n{{\"cut\n")]);
    home.write("logs/audit.log.2", minute(1));
    home.write("logs/audit.log.3", minute(0));

    let table = home.owners(&format!("{HISTORY} {QUARTER} --people -o csv")).exits(0);
    let expected = [
        "skipped 1 damaged line of the audit log",
        "the audit log does not cover 2026-10-01T00:00:00Z to 2026-10-01T23:59:59Z",
        "the audit log does not cover 2026-10-02T00:02:00Z to 2026-10-02T00:02:59Z",
        "the audit log does not cover 2026-10-02T00:04:00Z to 2026-12-31T23:59:59Z",
    ];
    assert_eq!(warnings(&table), expected);
    assert!(expected.iter().all(|warning| table.stderr.contains(warning)), "{}", table.stderr);

    let early = format!("{HISTORY} --people --since {start} --until");
    home.owners(&format!("{early} {}", after(start, 119))).exits(0).never_says("does not cover");
    home.owners(&format!("{early} {}", after(start, 200))).says("does not cover 2026-10-02T00:02:00Z to");

    let failed = home.owners(&format!("{HISTORY} --audit-log absent --people -o csv")).exits(2);
    assert!(rows_of(&failed).iter().any(|row| row["change"] == "error" && row["note"].contains("absent")));
}

#[test]
fn a_gap_is_not_blamed_on_the_next_user() {
    let mut edit: Value =
        serde_json::from_str(&write("2026-11-01T00:00:00Z", "ben", "a", json!({"x": "2", "y": "2"}))).unwrap();
    edit["requestObject"] = json!({"data": {"x": "2"}});
    let home =
        home_with(&[write("2026-10-01T00:00:00Z", "ana", "a", json!({"x": "1", "y": "1"})), format!("{edit}\n")]);

    let table = home.owners(&format!("{HISTORY} --by ben -o csv")).exits(0).says("from before a gap in the log");
    assert_eq!(cells(&table, &["path", "before", "after"]), [".data.x 1 2"]);
}

#[test]
fn every_cell_is_text_that_fits_a_spreadsheet() {
    let long = |end: &str| format!("{}{end}", "a line of settings\n".repeat(3000));
    let old = json!({"formula": "a", "lines": "a", "long": long("old")});
    let new = json!({"formula": "=HYPERLINK(\"x\")", "lines": "größe: 1,\n\"二\"", "long": long("new")});
    let home =
        home_with(&[write("2026-10-01T00:00:00Z", ROBOT, "a", old), write("2026-10-01T00:00:01Z", "@ana", "a", new)]);

    let table = home.owners(&format!("{HISTORY} --people -o csv")).exits(0);
    let values = cells(&table, &["user", "after"]);
    assert_eq!(values[..2], ["'@ana '=HYPERLINK(\"x\")", "'@ana größe: 1,\n\"二\""]);
    assert!(values[2].len() < 1000 && values[2].ends_with("new"), "{}", values[2].len());
}

#[test]
fn the_writes_that_are_left_out_still_give_the_old_values_in_any_order() {
    let start = "2026-10-01T00:00:00Z";
    let user = |second: usize| if second % 100 == 99 { "ana" } else { ROBOT };
    let mut log: Vec<_> = (0..300)
        .map(|second| write(&after(start, second), user(second), "a", json!({"x": second.to_string()})))
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut log);

    let home = home_with(&log);
    home.write("logs/overlap.log", log[..150].concat());
    let piped = "cat logs/* | gzip | kubectl-owners history -A -i dump.json --audit-log - --people -o csv";
    for table in [home.owners(&format!("{HISTORY} --people -o csv")), home.sh(piped)] {
        assert_eq!(cells(&table.exits(0), &["user", "before", "after"]), ["ana 98 99", "ana 198 199", "ana 298 299"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_log_has_a_progress_bar_and_is_not_held_in_memory() {
    let (start, padding) = ("2026-10-01T00:00:00Z", "x".repeat(500_000));
    let line = |second: usize, user: &str, name: &str| {
        write(&after(start, second), user, name, json!({"x": second.to_string(), "padding": "PADDING"}))
            .replace("PADDING", &padding)
    };
    // One object is written all the time, and the others once each.
    let name = |second: usize| if second % 2 == 1 { "a".into() } else { format!("other-{second}") };
    let log: Vec<_> =
        (0..100).map(|second| line(second, ROBOT, &name(second))).chain([line(100, "ana", "a")]).collect();
    let home = home_with(&log);

    let line = format!("{HISTORY} --people -o csv");
    let screen =
        home.on_terminal(80, &line).says("Reading the audit log [#").says("% of 96 MiB").says("Finding old values");
    screen.says("configmap/a,changed,.data.x,99,100");

    // The table is larger than a pipe holds, so the program is still alive when its first byte arrives.
    home.write(
        "logs/large-answer.log",
        write(&after(start, 101), "ana", "b", Value::from_iter((0..2000).map(|key| (key.to_string(), "1")))),
    );
    let script = format!(
        "mkfifo table; kubectl-owners {line} >table &
         (head -c 1 >/dev/null; grep VmHWM /proc/$!/status >peak; cat >/dev/null) <table; wait"
    );
    home.sh(&script).exits(0);
    let peak = std::fs::read_to_string(home.path("peak")).unwrap();
    let kibibytes: u32 = peak.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kibibytes < 70 << 10, "{peak}");
}
