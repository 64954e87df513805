//! When a Helm revision was made, and what it declared.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::helm::unpack;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::revision::ReleaseRevision;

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
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RevisionInfoJson {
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
    let RevisionJson { version, namespace, manifest, info, chart } =
        serde_json::from_slice(&json).map_err(|_| unreadable())?;

    let (mut objects, mut is_whole) = (BTreeMap::<_, Vec<_>>::new(), true);
    for object in super::objects("the release's manifest", manifest.as_bytes()) {
        match object {
            Ok(object) => objects.entry(object.id.name.clone()).or_default().push(object),
            Err(_) => is_whole = false,
        }
    }

    Ok(ReleaseRevision {
        record: record.id.clone(),
        namespace,
        number: version,
        started: start(record.created(), info.last_deployed.parse().ok()).ok_or_else(unreadable)?,
        chart: chart.and_then(|chart| chart.metadata).map(|chart| format!("{}-{}", chart.name, chart.version)),
        rolls_back_to: info.description.strip_prefix("Rollback to ").and_then(|number| number.parse().ok()),
        status: info.status,
        objects,
        is_whole,
    })
}

/// Helm's own time is finer, but it is the client's, and every time that it is compared with is the server's.
fn start(by_server: Option<Timestamp>, by_client: Option<Timestamp>) -> Option<Timestamp> {
    let Some((server, client)) = by_server.zip(by_client) else { return by_server.or(by_client) };
    let trusts_client = client.as_second() == server.as_second() || server.duration_since(client) > MOST_SKEW;
    Some(if trusts_client { client } else { server })
}
