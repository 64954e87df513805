//! Decodes the record in which Helm 3 or 4 stores one revision: gzipped JSON, in a Secret or a ConfigMap.
//!
//! Decoding is most of the work of reading a release. So a [`Record`] holds the gzipped bytes until a command asks for
//! the revision, and the chart's templates and values are parsed only when they are needed.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::ControlFlow;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::chart::{Chart, LookupSearch, RenderedObject};
use super::failure::Failure;
use super::revision::{CompressedValue, FirstWrite, HelmAction, Manifests, Revision};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::model::value::{from_base64, items};
use crate::store::files::split::{each_object, split};
use crate::store::files::{self, decoded};

/// How messages name the manifest of a revision.
const MANIFEST_NAME: &str = "the release's manifest";
const SOURCE_COMMENT: &str = "# Source: ";
/// A record that is younger than its revision by more than this was restored from a backup.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// A stored revision that has not been decoded. All but its bytes comes from its labels and metadata.
pub(super) struct Record {
    id: Identity,
    pub number: Option<u64>,
    pub status: String,
    pub created: Option<Timestamp>,
    /// In seconds since the epoch.
    pub updated: Option<i64>,
    /// `None` if its data is not base64.
    gzipped: Option<Vec<u8>>,
}

impl Record {
    /// `object` is the revision's Secret or ConfigMap.
    pub fn new(object: &Object) -> Self {
        Self {
            id: object.id.clone(),
            number: object.label("version").and_then(|number| number.parse().ok()),
            status: object.label("status").unwrap_or_default().into(),
            created: object.created(),
            updated: last_update(object),
            gzipped: gzipped_data(object),
        }
    }

    /// The revision as `history` needs it, which is with a time.
    pub fn decode(&self) -> Result<Revision, Problem> {
        let json = self.json()?;
        let started = self.start_time(&json.info).ok_or_else(|| self.unreadable())?;
        Ok(self.revision(json, started, |manifest| manifest.body))
    }

    /// The revision as a baseline needs it, which is with a manifest. Its status is the label by which it was listed.
    pub fn decode_compressed(&self) -> Result<Revision<CompressedValue>, Problem> {
        let mut json = self.json()?;
        if json.manifest.is_none() {
            return Err(self.unreadable());
        }

        let started = self.start_time(&json.info).unwrap_or(Timestamp::UNIX_EPOCH);
        let templates = json.chart.as_mut().map(|chart| chart.templates.take()).unwrap_or_default();
        let (mut search, mut with_live_values) = (LookupSearch::new(texts_by_path(&templates)), Vec::new());

        let revision = self.revision(json, started, |manifest| {
            with_live_values.extend(search.may_render_live_values(&manifest).then(|| manifest.id.clone()));
            CompressedValue::new(&manifest.body)
        });
        Ok(Revision { status: self.status.clone(), with_live_values, ..revision })
    }

    /// The Secrets of its manifest and its hooks. A damaged record has none.
    pub fn secrets(&self) -> Vec<Value> {
        let Ok(json) = self.json() else { return Vec::new() };
        let mut secrets = secrets_in(&json.manifest.unwrap_or_default());
        secrets.extend(hook_secrets(&json.hooks.unwrap_or_default()));
        secrets
    }

    pub fn into_gzipped(self) -> Vec<u8> {
        self.gzipped.unwrap_or_default()
    }

    fn json(&self) -> Result<ReleaseJson, Problem> {
        self.gzipped.as_deref().and_then(parse).ok_or_else(|| self.unreadable())
    }

    fn unreadable(&self) -> Problem {
        Problem::new(format!("{} is not a readable release", self.id.reference()))
    }

    fn revision<M>(&self, json: ReleaseJson, started: Timestamp, mut hold: impl FnMut(Object) -> M) -> Revision<M> {
        let action = action_of(&json);
        let mut manifests = Manifests::new();
        each_object(MANIFEST_NAME, json.manifest.unwrap_or_default().as_bytes(), |object| match object {
            Ok(object) => manifests.add(object.id.clone(), hold(object)),
            Err(problem) => _ = manifests.unreadable.get_or_insert(problem),
        });

        let hooks = json.hooks.unwrap_or_default();
        let chart = json.chart.and_then(|chart| chart.metadata);
        Revision {
            record: self.id.clone(),
            namespace: json.namespace,
            number: json.version,
            is_server_side: json.apply_method.as_deref() == Some("ssa"),
            is_of_helm_4: json.apply_method.is_some(),
            chart_name: chart.as_ref().map(|chart| chart.name.clone()),
            chart: chart.map(|chart| format!("{}-{}", chart.name, chart.version)),
            action,
            rolls_back_to: rollback_target(&json.info),
            started,
            first_write: first_write(started, action, &json.info, &hooks),
            // Helm 3 writes an empty text for no time, and Helm 4 may write the year 1.
            uninstalled: json.info.deleted.parse().ok().filter(|time| *time > Timestamp::UNIX_EPOCH),
            failure: Failure::of(&json.info.description),
            status: json.info.status,
            record_created: self.created.map(|time| time.as_second()),
            record_updated: self.updated,
            manifests,
            hook_secrets: hook_secrets(&hooks),
            with_live_values: Vec::new(),
        }
    }

    /// Helm's own time is finer, but it is the client's, and every time that we compare it with is the server's.
    fn start_time(&self, info: &InfoJson) -> Option<Timestamp> {
        let by_client = info.last_deployed.parse::<Timestamp>().ok();
        let Some((server, client)) = self.created.zip(by_client) else { return self.created.or(by_client) };

        let clocks_agree = client.as_second() == server.as_second();
        let is_restored = server.duration_since(client) > MAX_CLOCK_SKEW;
        Some(if clocks_agree || is_restored { client } else { server })
    }
}

/// Helm stores its gzipped JSON as base64, and a Secret adds a second layer of base64.
fn gzipped_data(object: &Object) -> Option<Vec<u8>> {
    let data = from_base64(object.body["data"]["release"].as_str()?)?;
    if object.id.kind == "Secret" { from_base64(std::str::from_utf8(&data).ok()?) } else { Some(data) }
}

/// A record that was restored in one write has the times of the restore. Only Helm's label then has the revision's.
fn last_update(object: &Object) -> Option<i64> {
    let by_helm = object.label("modifiedAt")?.parse::<i64>().ok()?;
    let writes = object.entries.iter().filter_map(|entry| entry.owner.time);
    let updates = writes.filter(|time| Some(*time) > object.created());
    updates.map(|time| time.as_second()).chain([by_helm]).max()
}

fn parse<C: DeserializeOwned, V: DeserializeOwned>(gzipped: &[u8]) -> Option<ReleaseJson<C, V>> {
    let mut json = Vec::new();
    decoded(gzipped).ok()?.take(files::MAX_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Users can write a description of their own, so only Helm's whole forms count. A rollback whose wait fails is described
/// in the words of a failed install. See `performRollback` in helm/helm v3.19.0, pkg/action/rollback.go.
fn action_of(ReleaseJson { name, version, info, .. }: &ReleaseJson) -> HelmAction {
    let is_first_deploy = !info.first_deployed.is_empty() && info.first_deployed == info.last_deployed;
    let says_failed = |subject| info.description.starts_with(&format!("{subject} \"{name}\" failed: "));

    if *version == 1 || is_first_deploy {
        HelmAction::Install
    } else if rollback_target(info).is_some() || says_failed("Rollback") || says_failed("Release") {
        HelmAction::Rollback
    } else {
        HelmAction::Upgrade
    }
}

fn rollback_target(info: &InfoJson) -> Option<u64> {
    info.description.strip_prefix("Rollback to ")?.parse().ok()
}

/// Follows `execHook` in helm/helm v3.19.0, pkg/action/hooks.go, which records each hook's last run.
fn first_write(started: Timestamp, action: HelmAction, info: &InfoJson, hooks: &[HookJson]) -> FirstWrite {
    let Ok(started_by_client) = info.last_deployed.parse::<Timestamp>() else { return FirstWrite::At(started) };
    let runs_at = |hook: &HookJson, stage| hook.events.iter().flatten().any(|one| *one == format!("{stage}-{action}"));
    let time = |text: &Option<String>| text.as_ref()?.parse::<Timestamp>().ok();

    // A rollback's record holds the runs of the revision that it copies.
    let has_run = |hook: &&HookJson| time(&hook.last_run.started_at) >= Some(started_by_client);
    let pre_hooks = hooks.iter().filter(|hook| runs_at(hook, "pre")).filter(has_run);
    let (run_twice, run_once): (Vec<_>, Vec<_>) = pre_hooks.partition(|hook| runs_at(hook, "post"));

    if run_once.iter().any(|hook| matches!(hook.last_run.phase.as_str(), "Failed" | "Running")) {
        return FirstWrite::Never;
    }
    if !run_twice.is_empty() {
        return FirstWrite::AfterUndatedHook;
    }

    let hooks_ended = run_once.iter().filter_map(|hook| time(&hook.last_run.completed_at)).max();
    let after_hooks = hooks_ended.and_then(|end| started.checked_add(end.duration_since(started_by_client)).ok());
    FirstWrite::At(after_hooks.unwrap_or(started))
}

fn hook_secrets(hooks: &[HookJson]) -> Vec<Value> {
    hooks.iter().filter(|hook| hook.kind == "Secret").flat_map(|hook| secrets_in(&hook.manifest)).collect()
}

fn secrets_in(manifest: &str) -> Vec<Value> {
    let mut secrets = Vec::new();
    _ = split(MANIFEST_NAME, manifest.as_bytes(), &mut |document| {
        secrets.extend(document.objects_of_kind("Secret").map(|secret| secret.body));
        ControlFlow::Continue(())
    });
    secrets
}

/// The chart and the values that a revision was rendered from.
pub(super) fn read_chart(gzipped: &[u8]) -> Option<Chart> {
    let json: ReleaseJson<Value, Value> = parse(gzipped)?;
    let chart = json.chart.unwrap_or_default();
    let metadata = |key: &str| chart["metadata"][key].as_str().unwrap_or_default().to_string();

    Some(Chart {
        name: metadata("name"),
        version: metadata("version"),
        app_version: metadata("appVersion"),
        default_values: chart["values"].clone(),
        given_values: json.config.unwrap_or_default(),
        schema: chart["schema"].as_str().and_then(from_base64).filter(|text| !text.is_empty()),
        templates: texts_by_path(&chart["templates"]),
        release_name: json.name,
        release_namespace: json.namespace,
        revision: json.version,
        rendered: json.manifest?.split("\n---\n").flat_map(rendered_objects).collect(),
    })
}

fn texts_by_path(files: &Value) -> BTreeMap<String, String> {
    let path_and_text = |file: &Value| {
        let text = String::from_utf8(from_base64(file["data"].as_str()?)?).ok()?;
        Some((file["name"].as_str()?.into(), text))
    };
    items(files).filter_map(path_and_text).collect()
}

/// A document that cannot be read is left out. The baseline reports it.
fn rendered_objects(document: &str) -> Vec<RenderedObject> {
    let first_line = document.lines().find(|line| *line != "---");
    let template = first_line.and_then(|line| line.strip_prefix(SOURCE_COMMENT));

    let objects = files::objects(MANIFEST_NAME, document.as_bytes()).into_iter().flatten();
    objects.map(|object| RenderedObject { template: template.map(String::from), object }).collect()
}

/// Helm's JSON. The chart is parsed as a `C` and the given values as a `V`, which by default skip most of both.
#[derive(Deserialize)]
struct ReleaseJson<C = ChartJson, V = IgnoredAny> {
    #[serde(default)]
    name: String,
    #[serde(default)]
    namespace: String,
    version: u64,
    manifest: Option<String>,
    /// Helm 3 writes none.
    apply_method: Option<String>,
    #[serde(default)]
    info: InfoJson,
    hooks: Option<Vec<HookJson>>,
    chart: Option<C>,
    config: Option<V>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct InfoJson {
    first_deployed: String,
    last_deployed: String,
    deleted: String,
    status: String,
    /// After a failure this can quote any Secret of the release, so it must never be printed.
    description: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HookJson {
    kind: String,
    manifest: String,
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

#[derive(Deserialize)]
struct ChartJson {
    metadata: Option<ChartMetadataJson>,
    #[serde(default)]
    templates: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChartMetadataJson {
    name: String,
    version: String,
}

#[cfg(test)]
impl Record {
    /// A deployed record that holds this JSON.
    pub fn of_json(release: &Value) -> Self {
        let metadata = serde_json::json!({"name": "sh.helm.release.v1.web.v1", "labels": {"status": "deployed"}});
        let data = serde_json::json!({"release": crate::model::value::to_base64(release.to_string())});
        let body = serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        Self::new(&Object::new(body, None).unwrap())
    }
}

#[cfg(test)]
impl super::revision::CurrentRevisions {
    /// A release with one deployed revision, of one object.
    pub fn of_manifest(manifest: &Value, is_server_side: bool) -> Self {
        let method = if is_server_side { "ssa" } else { "csa" };
        let json = serde_json::json!({"version": 1, "manifest": manifest.to_string(), "apply_method": method});
        let base = Record::of_json(&json).decode_compressed().unwrap();
        Self { base, attempt: None, failed: Vec::new(), base_record: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_revision_writes_once_its_pre_hooks_are_done() {
        let at = |second: &str| format!("2026-01-01T10:00:{second}Z");
        let hook = |events: &[&str], started, phase: &str| {
            let last_run = json!({"started_at": at(started), "completed_at": at("30"), "phase": phase});
            json!({"events": events, "last_run": last_run})
        };
        let writes_at = |second| FirstWrite::At(at(second).parse().unwrap());

        let table = [
            (hook(&["pre-upgrade"], "11", "Succeeded"), writes_at("30")),
            (hook(&["pre-install"], "11", "Succeeded"), writes_at("10")),
            (hook(&["pre-upgrade"], "05", "Succeeded"), writes_at("10")),
            (hook(&["pre-upgrade"], "11", "Failed"), FirstWrite::Never),
            (hook(&["pre-upgrade", "post-upgrade"], "20", "Succeeded"), FirstWrite::AfterUndatedHook),
        ];
        for (hook, expected) in table {
            let info = json!({"first_deployed": at("00"), "last_deployed": at("10")});
            let record = Record::of_json(&json!({"version": 2, "info": info, "hooks": [hook]}));
            assert_eq!(record.decode().unwrap().first_write, expected, "{hook}");
        }
    }

    #[test]
    fn only_helms_own_descriptions_make_a_rollback() {
        let action = |description: &str| {
            let info = json!({"description": description, "last_deployed": "2026-01-01T10:00:00Z"});
            Record::of_json(&json!({"name": "web", "version": 3, "info": info})).decode().unwrap().action
        };

        for own in ["Rollback to 1", r#"Rollback "web" failed: no"#, r#"Release "web" failed: timed out"#] {
            assert_eq!(action(own), HelmAction::Rollback, "{own}");
        }
        for other in [r#"Upgrade "web" failed: no"#, r#"Release "Maple""#, "Rollback to the old flag"] {
            assert_eq!(action(other), HelmAction::Upgrade, "{other}");
        }
    }

    #[test]
    fn a_record_with_no_time_is_a_baseline_but_no_history() {
        let record = Record::of_json(&json!({"version": 1, "manifest": ""}));
        assert!(record.decode_compressed().is_ok());
        assert!(record.decode().is_err());
    }
}
