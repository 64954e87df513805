//! `history`: its time against kubectl and jq, its requests and its memory.

use serde_json::{Value, json};

use crate::job::Job;
use crate::objects::{audit_event, config_map, deployment, in_namespace};
use crate::report::{Figures, Report, Samples, mebibytes, milliseconds};
use crate::workspace::Workspace;
use crate::{Result, fixtures};

const ROLLOUTS: usize = 10;
const LOG_BYTES: usize = 1_000_000_000;

pub fn measure(workspace: &Workspace, report: &mut Report) {
    report.start_table(&["Work", "Ours", "Baseline", "Ratio", "Target", "Also", "Target"]);
    report.row("History: one Deployment with 10 rollouts", || one_deployment(workspace));
    report.row("History: a log of 1 GB", || large_log(workspace));

    report.start_table(&["Work", "Requests for a tenth", "Requests", "Target"]);
    report.row("History: a namespace of 100 Deployments and 20 releases", || namespace(workspace));
}

/// Returns the cells up to the ratio's target, and whether that is met.
fn race(workspace: &Workspace, [ours, baseline]: [&Job; 2], pairs: usize, most_ratio: f64) -> Result<Figures> {
    let (mut our_times, mut their_times) = (Samples::default(), Samples::default());
    for _ in 0..workspace.runs(pairs) {
        our_times.add(ours.seconds(workspace)?);
        their_times.add(baseline.seconds(workspace)?);
    }

    let ratio = our_times.ratio_to(&their_times);
    let times = [our_times.median(), their_times.median()].map(milliseconds);
    let cells = times.into_iter().chain([format!("{ratio:.2}"), most_ratio.to_string()]).collect();
    Ok(Figures { cells, meets_targets: ratio <= most_ratio })
}

/// With warm caches.
fn requests(workspace: &Workspace, job: &Job) -> Result<usize> {
    job.check(workspace)?;
    let log = job.with_flags("-v").check(workspace)?.stderr;
    Some(log.lines().filter(|line| line.starts_with("GET ")).count())
        .filter(|count| *count > 0)
        .ok_or("-v logged no request".into())
}

fn one_deployment(workspace: &Workspace) -> Result<Figures> {
    const MOST_REQUESTS: usize = 5;
    fixtures::send(workspace, "apply", "rollouts", [deployment("web", 6)])?;
    for tag in 2..=ROLLOUTS {
        workspace.run("kubectl rollout status deploy/web -n rollouts")?;
        workspace.run(&format!("kubectl set image deploy/web app=app:{tag} -n rollouts"))?;
    }
    workspace.run("kubectl rollout status deploy/web -n rollouts")?;

    let ours = Job::owners("history deploy/web -n rollouts", " -> app:", ROLLOUTS - 1);
    let baseline = Job::new("kubectl rollout history deploy/web -n rollouts", "<none>", ROLLOUTS);
    baseline.check(workspace)?;
    let requests = requests(workspace, &ours)?;

    let mut figures = race(workspace, [&ours, &baseline], 21, 0.5)?;
    figures.cells.extend([format!("{requests} requests"), MOST_REQUESTS.to_string()]);
    figures.meets_targets &= requests <= MOST_REQUESTS;
    Ok(figures)
}

/// As in a real log, most events are reads, and most writes are about something else.
fn large_log(workspace: &Workspace) -> Result<Figures> {
    const MOST_MEBIBYTES: f64 = 100.0;
    let object = in_namespace(config_map("settings", 20), "shop");
    workspace.write_lines("settings.json", [&object])?;

    let mut read = audit_event("system:node:worker-1", "configmaps", "shop", "settings");
    read["verb"] = "get".into();
    read["annotations"] = json!({"authorization.k8s.io/decision": "allow", "authorization.k8s.io/reason": ""});
    let mut write = audit_event("bob", "configmaps", "shop", "another-name");
    write["requestObject"] = object;
    let others = [&read, &read, &read, &write].map(as_the_server_writes);

    let lines = workspace.size(LOG_BYTES) / others.iter().map(String::len).sum::<usize>() * others.len();
    let wanted = as_the_server_writes(&audit_event("alice", "configmaps", "shop", "settings"));
    workspace.write_lines("large.log", others.iter().cycle().take(lines).chain([&wanted]))?;

    let ours = Job::owners("history cm/settings -i settings.json --audit-log large.log", "by alice", 1);
    // jq can take longer than a checked run may, so only its exit code vouches for it.
    let baseline = Job::new("jq -c . large.log", "alice", 1);
    let peak = ours.check(workspace)?.peak_mebibytes;

    let mut figures = race(workspace, [&ours, &baseline], 1, 0.2)?;
    figures.cells.extend([mebibytes(peak), mebibytes(MOST_MEBIBYTES)]);
    figures.meets_targets &= peak < MOST_MEBIBYTES;
    Ok(figures)
}

/// With a level and an id, and with the keys in the API server's order.
pub fn as_the_server_writes(event: &Value) -> String {
    const KEYS: &str = "kind apiVersion level auditID stage requestURI verb user userAgent objectRef responseStatus \
                        requestObject responseObject requestReceivedTimestamp stageTimestamp annotations";
    let mut event = event.clone();
    event["level"] = "Request".into();
    event["auditID"] = "7f1c2a54-0b1e-4c7d-9a36-5d2f8e4b6c10".into();

    let fields = KEYS.split(' ').filter_map(|key| Some(format!("\"{key}\":{}", event.get(key)?)));
    format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
}

fn namespace(workspace: &Workspace) -> Result<Figures> {
    let few = requests_for_namespace(workspace, "few-workloads", workspace.size(10))?;
    let many = requests_for_namespace(workspace, "many-workloads", workspace.size(100))?;
    Ok(Figures { cells: vec![few.to_string(), many.to_string(), "The same".into()], meets_targets: many <= few })
}

fn requests_for_namespace(workspace: &Workspace, namespace: &str, count: usize) -> Result<usize> {
    let releases = count.div_ceil(5);
    fixtures::HelmReleases { namespace, count: releases, config_maps_in_each: 2, padding: "" }.install(workspace)?;
    workspace.write_lines("workloads.json", (0..count).map(|number| deployment(&format!("web-{number}"), 2)))?;
    workspace.run(&format!("kubectl create -n {namespace} -f workloads.json"))?;

    requests(
        workspace,
        &Job::owners(&format!("history -n {namespace} -o json"), r#""history":[{"#, count + releases * 2),
    )
}
