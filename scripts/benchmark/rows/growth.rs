//! Ten times the input may cost little more than ten times the CPU.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::clean_against;
use crate::job::Job;
use crate::objects::{self, audit_event, config_map, in_namespace, key_fields, server_side_applied};
use crate::report::{Figures, Report, Samples, milliseconds};
use crate::workspace::Workspace;
use crate::{Result, fixtures};

const MOST_RATIO: f64 = 14.0;
const PAIRS: usize = 3;

/// Makes an input of the given size, in files of its own.
type Prepare = fn(&Workspace, usize) -> Result<Job>;

pub fn measure(workspace: &Workspace, report: &mut Report) {
    report.start_table(&["Work", "CPU time", "With a tenth of the input", "Ratio", "Target"]);
    let rows: [(&str, usize, Prepare); 5] = [
        ("Growth: `drift -f` of 5,000 manifests, live", 5000, live_manifests),
        ("Growth: `drift -i -f` of one name in 10,000 namespaces", 10_000, one_name_everywhere),
        ("Growth: `why` of 10,000 objects, with 20,000 audit lines", 10_000, audited_objects),
        ("Growth: `why` of 5,000 ports", 5000, ports),
        ("Growth: a Secret with 10,000 keys and as many annotations", 10_000, annotated_secret),
    ];
    for (title, size, prepare) in rows {
        report.row(title, || compare_sizes(workspace, workspace.size(size), prepare));
    }
}

fn compare_sizes(workspace: &Workspace, size: usize, prepare: Prepare) -> Result<Figures> {
    let (large_job, small_job) = (prepare(workspace, size)?, prepare(workspace, size / 10)?);
    small_job.check(workspace)?;
    large_job.check(workspace)?;

    let (mut large, mut small) = (Samples::default(), Samples::default());
    for _ in 0..workspace.runs(PAIRS) {
        large.add(large_job.cpu_seconds(workspace)?);
        small.add(small_job.cpu_seconds(workspace)?);
    }

    let ratio = large.ratio_to(&small);
    let cells =
        vec![milliseconds(large.median()), milliseconds(small.median()), format!("{ratio:.1}"), MOST_RATIO.to_string()];
    Ok(Figures { cells, meets_targets: ratio <= MOST_RATIO })
}

fn live_manifests(workspace: &Workspace, count: usize) -> Result<Job> {
    // Each size has a namespace to itself, or else listing would make the small run as costly as the large one.
    let namespace = if fixtures::many_config_maps(workspace)? == count {
        "default"
    } else {
        fixtures::send(workspace, "create", "few", fixtures::config_maps(count))?;
        "few"
    };

    let manifests = format!("live-{count}.json");
    workspace.write_lines(&manifests, fixtures::config_maps(count))?;
    Ok(Job::owners(&format!("drift -n {namespace} -f {manifests} -o json"), clean_against("file"), count))
}

fn saved_config_map(namespace: &str, name: &str) -> Value {
    server_side_applied(in_namespace(config_map(name, 1), namespace), json!({"f:data": key_fields("key", 1)}))
}

fn one_name_everywhere(workspace: &Workspace, count: usize) -> Result<Job> {
    let namespaces = || (0..count).map(|number| format!("team-{number}"));
    let (dump, manifests) = (format!("dump-{count}.json"), format!("manifests-{count}.json"));
    workspace.write_lines(&dump, namespaces().map(|namespace| saved_config_map(&namespace, "settings")))?;
    workspace
        .write_lines(&manifests, namespaces().map(|namespace| in_namespace(config_map("settings", 1), &namespace)))?;

    Ok(Job::owners(&format!("drift -i {dump} -f {manifests} -o json"), clean_against("file"), count))
}

fn audited_objects(workspace: &Workspace, count: usize) -> Result<Job> {
    let names = || (0..count).map(|number| format!("map-{number}"));
    let (dump, log) = (format!("audited-{count}.json"), format!("audit-{count}.log"));
    workspace.write_lines(&dump, names().map(|name| saved_config_map("shop", &name)))?;

    let events = names().flat_map(|name| ["alice", "bob"].map(|user| audit_event(user, "configmaps", "shop", &name)));
    workspace.write_lines(&log, events)?;
    Ok(Job::owners(&format!("why -i {dump} .data.key-0 --audit-log {log} -o json"), r#""user":"alice""#, count))
}

/// The manifest leaves out `protocol`, a part of each port's key that the server fills in.
fn ports(workspace: &Workspace, count: usize) -> Result<Job> {
    let mut service = objects::service("gateway");
    service["spec"]["ports"] = (1..=count).map(|port| json!({"name": format!("port-{port}"), "port": port})).collect();

    let keys = (1..=count).map(|port| format!(r#"k:{{"port":{port},"protocol":"TCP"}}"#));
    let fields: Value = keys.map(|key| (key, json!({".": {}, "f:name": {}, "f:port": {}, "f:protocol": {}}))).collect();
    let mut service = objects::client_side_applied(service, json!({"f:spec": {"f:ports": fields}}));
    for index in 0..count {
        service["spec"]["ports"][index]["protocol"] = "TCP".into();
    }

    let file = format!("ports-{count}.json");
    workspace.write_lines(&file, [service])?;
    Ok(Job::owners(&format!("why -i {file} .spec.ports -o json"), r#"].name""#, count))
}

/// Each annotation has to be searched for each of the values.
fn annotated_secret(workspace: &Workspace, count: usize) -> Result<Job> {
    let data: Value =
        (0..count).map(|key| (format!("key-{key}"), STANDARD.encode(format!("password-{key}")))).collect();
    let annotations: Value =
        (0..count).map(|key| (format!("note-{key}"), format!("a harmless remark {key}"))).collect();
    let metadata = json!({"name": "vault", "annotations": annotations});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
    let fields =
        json!({"f:data": key_fields("key", count), "f:metadata": {"f:annotations": key_fields("note", count)}});

    let file = format!("secret-{count}.json");
    workspace.write_lines(&file, [server_side_applied(secret, fields)])?;
    Ok(Job::owners(&format!("-i {file} -o json"), "a harmless remark", count))
}
