//! When a Helm revision was made, and what it declared.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::helm::unpack;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::revision::{FirstWrite, ReleaseRevision};

/// A record that is younger than its revision by more than this was restored from a backup.
const MOST_SKEW: SignedDuration = SignedDuration::from_mins(10);

#[derive(Deserialize)]
struct RevisionJson {
    version: u64,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    info: RevisionInfoJson,
    chart: Option<RevisionChartJson>,
    hooks: Option<Vec<HookRecordJson>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HookRecordJson {
    events: Option<Vec<String>>,
    last_run: HookRunJson,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HookRunJson {
    started_at: Option<String>,
    completed_at: Option<String>,
    phase: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RevisionInfoJson {
    first_deployed: String,
    last_deployed: String,
    status: String,
    /// That of a failure can quote any Secret of the release, so it goes no further than this file.
    description: String,
}

#[derive(Deserialize)]
struct RevisionChartJson {
    metadata: Option<ChartNameJson>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChartNameJson {
    name: String,
    version: String,
}

pub fn revision(record: &Object) -> Result<ReleaseRevision, Problem> {
    let unreadable = || Problem::new(format!("{} is not a readable release", record.id.reference()));
    let json = unpack(record).ok_or_else(unreadable)?;
    let RevisionJson { version, namespace, manifest, info, chart, hooks } =
        serde_json::from_slice(&json).map_err(|_| unreadable())?;

    let (mut objects, mut is_whole) = (BTreeMap::<_, Vec<_>>::new(), true);
    for object in super::objects("the release's manifest", manifest.as_bytes()) {
        match object {
            Ok(object) => objects.entry(object.id.name.clone()).or_default().push(object),
            Err(_) => is_whole = false,
        }
    }

    let started = start(record.created(), info.last_deployed.parse().ok()).ok_or_else(unreadable)?;
    Ok(ReleaseRevision {
        record: record.id.clone(),
        namespace,
        number: version,
        started,
        first_write: first_write(started, &info, &hooks.unwrap_or_default()),
        chart: chart.and_then(|chart| chart.metadata).map(|chart| format!("{}-{}", chart.name, chart.version)),
        rolls_back_to: info.description.strip_prefix("Rollback to ").and_then(|number| number.parse().ok()),
        status: info.status,
        objects,
        is_whole,
    })
}

/// Follows `execHook` in helm/helm v3.19.0, pkg/action/hooks.go, which records each hook's last run.
fn first_write(started: Timestamp, info: &RevisionInfoJson, hooks: &[HookRecordJson]) -> FirstWrite {
    let Ok(by_client) = info.last_deployed.parse::<Timestamp>() else { return FirstWrite::At(started) };
    let action = if info.description.starts_with("Rollback") {
        "rollback"
    } else if info.first_deployed == info.last_deployed {
        "install"
    } else {
        "upgrade"
    };
    let runs_at =
        |hook: &HookRecordJson, stage| hook.events.iter().flatten().any(|one| *one == format!("{stage}-{action}"));
    let time = |text: &Option<String>| text.as_ref()?.parse::<Timestamp>().ok();

    // A rollback's record holds the runs of the revision that it copies.
    let has_run = |hook: &&HookRecordJson| time(&hook.last_run.started_at) >= Some(by_client);
    let (twice, once): (Vec<_>, Vec<_>) =
        hooks.iter().filter(|hook| runs_at(hook, "pre")).filter(has_run).partition(|hook| runs_at(hook, "post"));

    if once.iter().any(|hook| matches!(hook.last_run.phase.as_str(), "Failed" | "Running")) {
        return FirstWrite::Never;
    }
    if !twice.is_empty() {
        return FirstWrite::AfterUndatedHook;
    }
    let end = once.iter().filter_map(|hook| time(&hook.last_run.completed_at)).max();
    let after_hooks = end.and_then(|end| started.checked_add(end.duration_since(by_client)).ok());
    FirstWrite::At(after_hooks.unwrap_or(started))
}

/// Helm's own time is finer, but it is the client's, and every time that it is compared with is the server's.
fn start(by_server: Option<Timestamp>, by_client: Option<Timestamp>) -> Option<Timestamp> {
    let Some((server, client)) = by_server.zip(by_client) else { return by_server.or(by_client) };
    let trusts_client = client.as_second() == server.as_second() || server.duration_since(client) > MOST_SKEW;
    Some(if trusts_client { client } else { server })
}
