//! An Argo CD Application as a [`Release`]: its objects, its syncs and its sources. The fields are those of
//! pkg/apis/application/v1alpha1/types.go.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::Value;

use super::TOOL;
use super::sync_options::{SyncOptions, object_has_option};
use super::tracking::application_of;
use crate::deployers::ReleaseReader;
use crate::deployers::json::{body_of, items, text, time};
use crate::deployers::release::{
    Inventory, KeepReason, Release, ReleaseId, ReleaseName, SyncPolicy, SyncRecord, SyncStatus,
};
use crate::deployers::source::{Fetch, RepositoryAddress, SourceChain, SourceStep};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::store::{ReadError, ReadResult};

const USUAL_NAMESPACE: &str = "argocd";

/// Argo CD pauses for 2 s between waves, so a sync with a second wave takes at least this long.
const SYNC_WITH_WAVES: SignedDuration = SignedDuration::from_secs(2);

pub struct Application {
    pub id: ReleaseId,
    pub resource: ReadResult<Arc<Object>>,
}

/// An object does not say where Argo CD is installed. We try the usual namespace first, as that needs fewer rights.
pub fn read_application(id: &ReleaseId, reader: &dyn ReleaseReader) -> ReadResult<Arc<Object>> {
    if id.namespace.is_some() {
        return reader.resource(id);
    }
    match reader.resource(&ReleaseId { namespace: Some(USUAL_NAMESPACE.into()), ..id.clone() }) {
        Err(ReadError::Absent) => reader.resource(id),
        found => found,
    }
}

impl Release for Application {
    fn id(&self) -> &ReleaseId {
        &self.id
    }

    /// Argo CD only renders a chart, so Helm stores nothing.
    fn helm_name(&self) -> Option<&ReleaseName> {
        None
    }

    fn resource(&self) -> Option<&Object> {
        self.resource.as_deref().ok()
    }

    fn inventory(&self) -> ReadResult<Inventory> {
        let body = &self.resource.clone()?.body;
        // Each sync creates its hooks anew, and does not prune them.
        let resources = items(&body["status"]["resources"]).filter(|resource| resource["hook"] != true);
        // A sync by hand prunes only if the person asks for it.
        let prunes = SyncOptions(body).automates("prune") && !SyncOptions(body).has("Prune=false");
        Ok(Inventory { ids: resources.filter_map(resource_id).collect(), namespace: None, prunes, keep_reason })
    }

    fn sync_status(&self) -> Option<SyncStatus> {
        // Argo CD refuses a rollback while automated sync is on.
        let can_roll_back = sync_policy(&body_of(&self.resource)["spec"]) == SyncPolicy::Manual;
        let id = self.id.found_at(self.resource());
        let sync = |item: &Value| {
            let sync_id = item["id"].as_u64().filter(|_| can_roll_back);
            sync_record(item, sync_id.map(|sync_id| rollback_command(&id, sync_id)))
        };
        Some(SyncStatus::read(&TOOL, &self.id, &self.resource, sync_policy, sync))
    }

    /// An Application holds its sources itself, so there is nothing to fetch.
    fn sources(&self, deployed: &Object, _: Option<Fetch>) -> SourceChain {
        match &self.resource {
            Ok(resource) => SourceChain::new(source_steps(resource), deployed),
            Err(error) => SourceChain::unread(&TOOL, &self.id.resource_id(), error),
        }
    }

    fn values_resource(&self) -> Option<&Object> {
        self.resource().filter(|resource| source_steps(resource).iter().all(|step| step.chart.is_some()))
    }

    fn values_from(&self, _: &Path) -> Vec<Identity> {
        Vec::new()
    }
}

fn resource_id(resource: &Value) -> Option<Identity> {
    let version = text(&resource["version"])?;
    Some(Identity {
        api_version: text(&resource["group"]).map_or(version.clone(), |group| format!("{group}/{version}")),
        kind: text(&resource["kind"])?,
        namespace: text(&resource["namespace"]),
        name: text(&resource["name"])?,
    })
}

fn keep_reason(live: &Object, release: &ReleaseId) -> Option<KeepReason> {
    if application_of(live).as_ref() != Some(release) {
        return Some(KeepReason::NotTracked);
    }
    let opts_out = object_has_option(&live.body, "Prune=false");
    opts_out.then_some(KeepReason::OptedOut("argocd.argoproj.io/sync-options: Prune=false"))
}

fn sync_policy(spec: &Value) -> SyncPolicy {
    let automated = &spec["syncPolicy"]["automated"];
    if !automated.is_object() || automated["enabled"] == false {
        SyncPolicy::Manual
    } else if automated["selfHeal"] == true {
        SyncPolicy::SelfHeal
    } else {
        SyncPolicy::OnChange
    }
}

fn sync_record(item: &Value, rollback_command: Option<Vec<String>>) -> Option<SyncRecord> {
    let finished = time(&item["deployedAt"])?;
    let started = time(&item["deployStartedAt"]).unwrap_or(finished);
    let revisions = item["revisions"].as_array().map(|all| all.iter().filter_map(text).collect::<Vec<_>>().join(","));

    Some(SyncRecord {
        revision: text(&item["revision"]).or(revisions),
        started,
        finished,
        is_brief: finished.duration_since(started) < SYNC_WITH_WAVES,
        user: text(&item["initiatedBy"]["username"]),
        has_failed: false,
        rollback_command,
    })
}

fn rollback_command(application: &ReleaseId, sync_id: u64) -> Vec<String> {
    let ReleaseId { namespace, name, .. } = application;
    let qualified = namespace.as_ref().map_or(name.clone(), |namespace| format!("{namespace}/{name}"));
    vec!["argocd".into(), "app".into(), "rollback".into(), qualified, sync_id.to_string()]
}

/// One for each source that gives manifests, and always at least one.
fn source_steps(application: &Object) -> Vec<SourceStep> {
    let named = SourceStep::named(&TOOL, &application.id);
    let mut sources = synced_sources(&application.body);
    sources.retain(|(source, _)| source.is_object() && !is_only_for_value_files(source));
    if sources.is_empty() {
        return vec![named];
    }

    let is_guess = sources.len() > 1;
    let step = |(source, revision): (&Value, &Value)| SourceStep {
        repository: source["repoURL"].as_str().map(RepositoryAddress::new),
        directory: text(&source["path"]),
        chart: text(&source["chart"]),
        revision: text(revision),
        is_guess,
        ..named.clone()
    };
    sources.into_iter().map(step).collect()
}

fn is_only_for_value_files(source: &Value) -> bool {
    source["ref"].is_string() && text(&source["path"]).is_none() && text(&source["chart"]).is_none()
}

/// Each source with the revision that is deployed.
fn synced_sources(application: &Value) -> Vec<(&Value, &Value)> {
    let (spec, status) = (&application["spec"], &application["status"]);
    if let Some(hydrator) = spec.get("sourceHydrator") {
        return vec![(&hydrator["drySource"], &Value::Null)];
    }

    // An Application that is out of sync was compared with a revision that it does not run.
    let last_sync = items(&status["history"]).last().unwrap_or(&Value::Null);
    let synced = if status["sync"]["status"] == "Synced" { &status["sync"] } else { last_sync };

    match spec["sources"].as_array().filter(|sources| !sources.is_empty()) {
        Some(sources) => sources.iter().zip(0..).map(|(source, at)| (source, &synced["revisions"][at])).collect(),
        None => vec![(&spec["source"], &synced["revision"])],
    }
}

#[test]
fn a_sync_can_be_rolled_back_only_while_sync_is_not_automated() {
    use serde_json::json;

    let status_with = |sync_policy: Value| {
        let body = json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": "shop", "namespace": "argocd"},
            "spec": {"syncPolicy": sync_policy},
            "status": {"history": [{"id": 4, "deployedAt": "2026-01-01T10:00:00Z"}]},
        });
        let id = ReleaseId { kind: "Application", namespace: None, name: "shop".into(), api_version: None };
        let application = Application { id, resource: Ok(Object::new(body, None).unwrap().into()) };
        let status = application.sync_status().unwrap();
        (status.policy, status.syncs[0].rollback_command.as_ref().map(|words| words.join(" ")))
    };

    let rollback = Some("argocd app rollback argocd/shop 4".to_string());
    assert_eq!(status_with(json!({})), (SyncPolicy::Manual, rollback.clone()));
    assert_eq!(status_with(json!({"automated": {"enabled": false, "selfHeal": true}})), (SyncPolicy::Manual, rollback));
    assert_eq!(status_with(json!({"automated": {}})), (SyncPolicy::OnChange, None));
    assert_eq!(status_with(json!({"automated": {"selfHeal": true}})), (SyncPolicy::SelfHeal, None));
}
