//! What an Application, and an object's own annotations, say about a sync.
//!
//! The sources of an Argo CD Application.

use std::sync::Arc;

use serde_json::Value;
use wildmatch::WildMatch;

use crate::deployers::Records;
use crate::deployers::flux::ignore::{listed, texts};
use crate::deployers::managers::CLIENT_SIDE;
use crate::deployers::release::Unit;
use crate::deployers::source::{CarrierTool, RepositoryAddress, SourceStep, text};
use crate::model::edit::{self, copy_at_pointer};
use crate::model::entry::fields_of;
use crate::model::object::{Identity, Object};
use crate::store::{ReadError, ReadResult};

pub const GROUP: &str = "argoproj.io";
pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const USUAL_NAMESPACE: &str = "argocd";

/// The id is `APP:GROUP/KIND:NAMESPACE/NAME`. One that describes another object is a copy, which Argo CD disregards.
pub fn tracker(object: &Object) -> Option<Unit> {
    let (application, rest) = object.annotation(TRACKING_ID)?.split_once(':')?;
    let (group_and_kind, place) = rest.split_once(':')?;
    let (namespace, name) = place.split_once('/')?;

    let id = &object.id;
    let is_in_place = name == id.name && id.namespace.as_ref().is_none_or(|own| own == namespace);
    (is_in_place && group_and_kind.split_once('/') == Some((id.group(), &id.kind))).then(|| named(application))
}

/// An Application outside Argo CD's own namespace goes by `NAMESPACE_NAME`.
pub fn named(application: &str) -> Unit {
    let (namespace, name) = application.split_once('_').map_or((None, application), |(own, name)| (Some(own), name));
    Unit { kind: "Application", namespace: namespace.map(String::from), name: name.into() }
}

/// Nothing says where Argo CD itself is. The usual place is tried first, as that needs fewer rights.
pub fn read_application(unit: &Unit, records: &dyn Records) -> ReadResult<Arc<Object>> {
    if unit.namespace.is_some() {
        return records.resource(GROUP, unit);
    }
    match records.resource(GROUP, &Unit { namespace: Some(USUAL_NAMESPACE.into()), ..unit.clone() }) {
        Err(ReadError::Absent) => records.resource(GROUP, unit),
        found => found,
    }
}

pub fn object_has(body: &Value, option: &str) -> bool {
    let options = body["metadata"]["annotations"]["argocd.argoproj.io/sync-options"].as_str().unwrap_or_default();
    options.split(',').any(|found| found.trim() == option)
}

/// An Application's body, or null where it was not read.
#[derive(Clone, Copy)]
pub struct Application<'a>(pub &'a Value);

impl<'a> Application<'a> {
    pub fn has(self, option: &str) -> bool {
        texts(&self.0["spec"]["syncPolicy"]["syncOptions"]).any(|found| found == option)
    }

    /// Whether an automated sync is on, and has this setting.
    pub fn automates(self, setting: &str) -> bool {
        let automated = &self.0["spec"]["syncPolicy"]["automated"];
        automated["enabled"] != false && automated[setting] == true
    }

    /// The manager whose Update entry a server-side sync merges into its own.
    pub fn migrated_manager(self) -> Option<&'a str> {
        let named = &self.0["metadata"]["annotations"]["argocd.argoproj.io/client-side-apply-migration-manager"];
        let manager = named.as_str().unwrap_or(CLIENT_SIDE);
        (!self.has("ClientSideApplyMigration=false")).then_some(manager)
    }

    /// Rules change a sync only where it is told to respect them.
    fn respected_rules(self, id: &Identity) -> impl Iterator<Item = &'a Value> {
        let is_respected = self.has("RespectIgnoreDifferences=true");
        listed(&self.0["spec"]["ignoreDifferences"]).filter(move |rule| is_respected && is_about(rule, id))
    }

    pub fn has_jq_rules(self, id: &Identity) -> bool {
        self.respected_rules(id).any(|rule| texts(&rule["jqPathExpressions"]).next().is_some())
    }

    /// The manifest with the live values of all that is ignored.
    pub fn sparing_ignored(self, manifest: &Value, live: &Object) -> Value {
        let mut manifest = manifest.clone();
        for rule in self.respected_rules(&live.id) {
            texts(&rule["jsonPointers"]).for_each(|pointer| copy_at_pointer(&mut manifest, &live.body, pointer));

            let trusted =
                live.entries_where(|one| texts(&rule["managedFieldsManagers"]).any(|name| name == one.manager));
            for path in fields_of(trusted).leaves() {
                if path.find(&manifest).is_some() {
                    edit::put(&mut manifest, &path, path.find(&live.body).cloned());
                }
            }
        }
        manifest
    }

    /// Hooks are made anew by each sync, and are not pruned.
    pub fn resources(self) -> Vec<Identity> {
        listed(&self.0["status"]["resources"]).filter(|one| one["hook"] != true).filter_map(resource_id).collect()
    }
}

fn is_about(rule: &Value, id: &Identity) -> bool {
    let text = |key: &str| rule[key].as_str().unwrap_or_default();
    let namespace = id.namespace.as_deref().unwrap_or_default();

    WildMatch::new(text("group")).matches(id.group())
        && WildMatch::new(text("kind")).matches(&id.kind)
        && ["", &id.name].contains(&text("name"))
        && ["", namespace].contains(&text("namespace"))
}

fn resource_id(resource: &Value) -> Option<Identity> {
    let text = |key: &str| resource[key].as_str().filter(|text| !text.is_empty());
    let version = text("version")?;

    Some(Identity {
        api_version: text("group").map_or(version.into(), |group| format!("{group}/{version}")),
        kind: text("kind")?.into(),
        namespace: text("namespace").map(String::from),
        name: text("name")?.into(),
    })
}

pub fn installs_chart(application: &Object) -> bool {
    steps(application).iter().all(|step| step.chart.is_some())
}

/// One for each source that gives manifests, and always at least one.
pub fn steps(application: &Object) -> Vec<SourceStep> {
    let mut steps: Vec<_> = synced_sources(&application.body)
        .into_iter()
        .filter(|(source, _)| source.is_object() && !only_lends_files(source))
        .map(|(source, revision)| SourceStep {
            repository: source["repoURL"].as_str().map(RepositoryAddress::new),
            directory: text(&source["path"]),
            chart: text(&source["chart"]),
            revision: text(revision),
            ..SourceStep::named(CarrierTool::ArgoCd, &application.id)
        })
        .collect();

    match steps.len() {
        0 => steps.push(SourceStep::named(CarrierTool::ArgoCd, &application.id)),
        1 => {}
        _ => steps.iter_mut().for_each(|step| step.is_guess = true),
    }
    steps
}

fn only_lends_files(source: &Value) -> bool {
    source["ref"].is_string() && text(&source["path"]).is_none() && text(&source["chart"]).is_none()
}

/// Each source with the revision that is deployed.
fn synced_sources(application: &Value) -> Vec<(&Value, &Value)> {
    let (spec, status) = (&application["spec"], &application["status"]);
    if let Some(hydrator) = spec.get("sourceHydrator") {
        return vec![(&hydrator["drySource"], &Value::Null)];
    }

    // An application that is out of sync was compared with a revision that it does not run.
    let last_sync = status["history"].as_array().and_then(|history| history.last());
    let synced = if status["sync"]["status"] == "Synced" { Some(&status["sync"]) } else { last_sync };
    let synced = synced.unwrap_or(&Value::Null);

    match spec["sources"].as_array().filter(|sources| !sources.is_empty()) {
        Some(sources) => sources.iter().zip(0..).map(|(source, at)| (source, &synced["revisions"][at])).collect(),
        None => vec![(&spec["source"], &synced["revision"])],
    }
}
