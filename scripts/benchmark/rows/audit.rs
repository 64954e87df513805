//! The audit of a quarter, from a log that is far larger than its answer.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::history::as_the_server_writes;
use crate::Result;
use crate::job::Job;
use crate::objects::{audit_event, config_map, in_namespace, key_fields, server_side_applied};
use crate::report::{Figures, Report, Samples, mebibytes, milliseconds};
use crate::workspace::Workspace;

const LOG_BYTES: usize = 2 << 30;
const MOST_MEBIBYTES: f64 = 200.0;
const MOST_GROWTH: f64 = 14.0;

const START: &str = "2026-10-01T00:00:00Z";
const LASTING_OBJECTS: usize = 499;
const ROUNDS_FOR_EACH_EDIT: usize = 20;
const CONTROLLER: &str = "system:serviceaccount:ci:operator";

pub fn measure(workspace: &Workspace, report: &mut Report) {
    let size = workspace.size(LOG_BYTES);
    let large = || job(workspace, "large audit", size);

    report.start_table(&["Work", "Ours", "`jq -c .user`", "Ratio", "Target", "Peak memory", "Target"]);
    report.row("Audit: a quarter's log of 2 GiB", || against_jq(workspace, &large()?, size));

    report.start_table(&["Work", "CPU time", "With a tenth of the input", "Ratio", "Target"]);
    report
        .row("Audit: growth with the log", || growth(workspace, &large()?, &job(workspace, "small audit", size / 10)?));
}

fn against_jq(workspace: &Workspace, ours: &Job, size: usize) -> Result<Figures> {
    let run = ours.check(workspace)?;
    // jq can take longer than a checked run may, so only its exit code vouches for it.
    let baseline = Job::new(format!("jq -c .user quarter-{size}.log"), "alice", 1).seconds(workspace)?;

    let ratio = run.seconds / baseline;
    let times = [milliseconds(run.seconds), milliseconds(baseline), format!("{ratio:.2}"), "1".into()];
    let cells = times.into_iter().chain([run.peak_mebibytes, MOST_MEBIBYTES].map(mebibytes)).collect();
    Ok(Figures { cells, meets_targets: ratio < 1.0 && run.peak_mebibytes < MOST_MEBIBYTES })
}

fn growth(workspace: &Workspace, large_job: &Job, small_job: &Job) -> Result<Figures> {
    small_job.check(workspace)?;
    let (mut large, mut small) = (Samples::default(), Samples::default());
    for _ in 0..workspace.runs(3) {
        large.add(large_job.cpu_seconds(workspace)?);
        small.add(small_job.cpu_seconds(workspace)?);
    }

    let ratio = large.ratio_to(&small);
    let times = [large.median(), small.median()].map(milliseconds);
    let cells = times.into_iter().chain([format!("{ratio:.1}"), MOST_GROWTH.to_string()]).collect();
    Ok(Figures { cells, meets_targets: ratio <= MOST_GROWTH })
}

/// Each round of the log has four reads, a controller's write to a lasting object, and the creation of an object that is
/// never seen again. In some rounds a person then edits the lasting one. Writes are logged with their responses.
fn job(workspace: &Workspace, fixture: &'static str, bytes: usize) -> Result<Job> {
    let mut read = event("system:node:worker-1", "get", "settings-OBJECT");
    read["annotations"] = json!({"authorization.k8s.io/decision": "allow", "authorization.k8s.io/reason": ""});
    let read = as_the_server_writes(&read);

    let writes =
        [write(CONTROLLER, "update", "settings-OBJECT", "old"), write(CONTROLLER, "create", "job-ROUND", "old")];
    let round = [vec![read; 4], writes.into()].concat().join("\n");
    let with_edit = format!("{round}\n{}", write("alice", "patch", "settings-OBJECT", "new"));

    let edits = bytes / (round.len() * (ROUNDS_FOR_EACH_EDIT - 1) + with_edit.len());
    let start: Timestamp = START.parse()?;
    let lines = (0..edits * ROUNDS_FOR_EACH_EDIT).map(|number| {
        let lines = if number % ROUNDS_FOR_EACH_EDIT == 0 { &with_edit } else { &round };
        let second = format!("{:.0}", start + SignedDuration::from_secs(30 * number as i64));
        let lines = lines.replace("SECOND", second.trim_end_matches('Z')).replace("ROUND", &format!("{number:06}"));
        lines.replace("OBJECT", &format!("{:06}", number % LASTING_OBJECTS))
    });

    let file = format!("quarter-{bytes}.log");
    workspace.once(fixture, || workspace.write_lines(&file, lines))?;
    let arguments = format!("history -A --since 2026-10-01 --until 2026-12-31 --people --audit-log {file} -o csv");
    Ok(Job::owners(&arguments, ",changed,.data.key-0,old-", edits))
}

fn event(user: &str, verb: &str, name: &str) -> Value {
    let mut event = audit_event(user, "configmaps", "shop", name);
    let time = if user == CONTROLLER { "SECOND.100000Z" } else { "SECOND.200000Z" };
    (event["requestReceivedTimestamp"], event["stageTimestamp"]) = (time.into(), time.into());
    event["verb"] = verb.into();
    event
}

fn write(user: &str, verb: &str, name: &str, value: &str) -> String {
    let mut object = in_namespace(config_map(name, 40), "shop");
    object["data"]["key-0"] = format!("{value}-ROUND").into();

    let mut event = event(user, verb, name);
    event["requestObject"] =
        if verb == "patch" { json!({"data": {"key-0": object["data"]["key-0"]}}) } else { object.clone() };
    event["responseObject"] = server_side_applied(object, json!({"f:data": key_fields("key", 40)}));
    as_the_server_writes(&event)
}
