//! The manifest inside a Helm 3 or 4 release record.
//!
//! When a Helm revision was made, and what it declared.
//!
//! The chart and the values inside a Helm release record.
//!
//! Keeps a JSON value compressed in memory. A Helm release holds all its manifests for a whole run, and parsed values
//! would take many times the space.

use std::collections::BTreeMap;
use std::io::Read;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::release::{Chart, FirstWrite, ReleaseRevision, RenderedObject, Revision};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::value::{from_base64, parse_json};
use crate::store::files::split::each_object;
use crate::store::files::{self, decoded};

#[derive(Deserialize)]
struct ReleaseRecordJson {
    version: u64,
    manifest: String,
    /// Helm 3 writes none.
    apply_method: Option<String>,
}

/// A revision that has not been decoded, which is most of the work of reading it.
pub struct SealedRevision {
    pub number: u64,
    pub status: String,
    began: Option<i64>,
    ended: Option<i64>,
    reference: String,
    packed: Option<Vec<u8>>,
}

impl SealedRevision {
    /// `record` is the revision's Secret, or its ConfigMap under Helm's other storage driver.
    pub fn of(record: &Object) -> Self {
        Self {
            number: record.label("version").and_then(|number| number.parse().ok()).unwrap_or(0),
            status: record.label("status").unwrap_or_default().into(),
            began: record.created().map(|time| time.as_second()),
            ended: end_of(record),
            reference: record.id.reference(),
            packed: packed(record),
        }
    }

    pub fn open(&self) -> Result<Revision, Problem> {
        let json = self.packed.as_deref().and_then(inflated);
        let Some(stored) = json.and_then(|json| serde_json::from_slice::<ReleaseRecordJson>(&json).ok()) else {
            return Err(Problem::new(format!("{} is not a readable release", self.reference)));
        };

        let is_server_side = stored.apply_method.as_deref() == Some("ssa");
        let mut revision = Revision::new(stored.version, self.status.clone(), is_server_side);
        (revision.began, revision.ended) = (self.began, self.ended);
        each_object("the release's manifest", stored.manifest.as_bytes(), |object| match object {
            Ok(object) => revision.add(object),
            Err(problem) => _ = revision.unreadable.get_or_insert(problem),
        });
        Ok(revision)
    }

    pub fn into_record(self) -> Vec<u8> {
        self.packed.unwrap_or_default()
    }
}

/// A record that was restored in one write has the restore's times, and only Helm's label has the revision's.
fn end_of(record: &Object) -> Option<i64> {
    let by_helm = record.label("modifiedAt")?.parse::<i64>().ok()?;
    let updates =
        record.entries.iter().filter_map(|entry| entry.owner.time).filter(|time| Some(*time) > record.created());
    updates.map(|time| time.as_second()).chain([by_helm]).max()
}

/// The JSON of a release record.
pub fn unpack(record: &Object) -> Option<Vec<u8>> {
    inflated(&packed(record)?)
}

/// Helm stores gzipped JSON as base64, and a Secret adds a layer of its own.
fn packed(record: &Object) -> Option<Vec<u8>> {
    let packed = from_base64(record.body["data"]["release"].as_str()?)?;
    if record.id.kind == "Secret" { from_base64(std::str::from_utf8(&packed).ok()?) } else { Some(packed) }
}

fn inflated(packed: &[u8]) -> Option<Vec<u8>> {
    let mut json = Vec::new();
    decoded(packed).ok()?.take(files::MAX_BYTES as u64).read_to_end(&mut json).ok()?;
    Some(json)
}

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
    for object in files::objects("the release's manifest", manifest.as_bytes()) {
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

const SOURCE_COMMENT: &str = "# Source: ";

#[derive(Deserialize)]
struct ChartRecordJson {
    #[serde(default)]
    name: String,
    #[serde(default)]
    namespace: String,
    version: u64,
    manifest: String,
    #[serde(default)]
    config: Value,
    #[serde(default)]
    chart: Value,
}

pub fn read(revision: &Revision) -> Option<Chart> {
    let ChartRecordJson { name, namespace, version, manifest, config, chart } =
        serde_json::from_slice(&inflated(&revision.record)?).ok()?;
    let metadata = |key: &str| chart["metadata"][key].as_str().unwrap_or_default().to_string();

    Some(Chart {
        name: metadata("name"),
        version: metadata("version"),
        app_version: metadata("appVersion"),
        default_values: chart["values"].clone(),
        given_values: config,
        templates: chart["templates"].as_array().into_iter().flatten().filter_map(template).collect(),
        release_name: name,
        release_namespace: namespace,
        revision: version,
        rendered: manifest.split("\n---\n").flat_map(rendered).collect(),
    })
}

fn template(file: &Value) -> Option<(String, String)> {
    let text = String::from_utf8(from_base64(file["data"].as_str()?)?).ok()?;
    Some((file["name"].as_str()?.into(), text))
}

/// A document that cannot be read is reported by whoever reads the release as a baseline.
fn rendered(document: &str) -> Vec<RenderedObject> {
    let first_line = document.lines().find(|line| *line != "---");
    let template = first_line.and_then(|line| line.strip_prefix(SOURCE_COMMENT));

    let objects = files::objects("the release's manifest", document.as_bytes()).into_iter().flatten();
    objects.map(|object| RenderedObject { template: template.map(String::from), object }).collect()
}

/// A value as deflated JSON text.
pub struct CompressedValue {
    deflated: Box<[u8]>,
    json_length: usize,
}

impl CompressedValue {
    pub fn new(value: &Value) -> Self {
        let json = value.to_string();

        // flate2 fills only the spare capacity. At worst, deflate makes a text an eighth longer.
        let mut deflated = Vec::with_capacity(json.len() + json.len() / 4 + 128);
        Compress::new(Compression::fast(), false)
            .compress_vec(json.as_bytes(), &mut deflated, FlushCompress::Finish)
            .expect("any bytes can be deflated");

        // Copy the bytes, because the allocator may not reclaim the spare capacity of a buffer that shrinks.
        Self { deflated: deflated.as_slice().into(), json_length: json.len() }
    }

    pub fn unpack(&self) -> Option<Value> {
        let mut json = Vec::with_capacity(self.json_length);
        Decompress::new(false).decompress_vec(&self.deflated, &mut json, FlushDecompress::Finish).ok()?;
        parse_json(&json).ok()
    }
}

#[test]
fn a_value_comes_back_whole_however_well_it_compresses() {
    crate::model::arbitrary::check(3, |rng| {
        for length in [0, 1, 100, 100_000] {
            let random: String = std::iter::repeat_with(|| rng.char(..)).take(length).collect();
            for value in [Value::from(random), Value::from("a".repeat(length))] {
                assert_eq!(CompressedValue::new(&value).unpack(), Some(value));
            }
        }
    });
}
