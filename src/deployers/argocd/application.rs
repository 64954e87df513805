//! An Argo CD Application as a [`Release`]: its objects, its syncs and its sources. The fields are those of
//! pkg/apis/application/v1alpha1/types.go.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::TOOL;
use super::operation::{self, SYNC_WITH_WAVES, resource_id};
use super::sync_options::{SyncOptions, object_option};
use super::tracking::{USUAL_NAMESPACE, application_of, controller_namespace};
use crate::deployers::KnownManager;
use crate::deployers::json::{body_of, strings, text, time};
use crate::deployers::release::{
    Absence, Destination, Dropped, Inventory, KeepReason, Redeploy, Release, ReleaseId, ReleaseName, ReleaseRevision,
    ReleaseState, SyncPolicy, SyncRecord, SyncStatus, TargetCluster,
};
use crate::deployers::release_kind::ReleaseKind;
use crate::deployers::source::{Fetch, OverrideFinder, RepositoryAddress, SourceChain, SourceStep, ValuesSource};
use crate::deployers::{ReleaseReader, Tool};
use crate::model::entry::Class;
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::model::value::items;
use crate::store::{ReadError, ReadResult};

/// How a destination names the cluster that Argo CD runs in: by address, or by name.
const OWN_CLUSTER: [&str; 2] = ["https://kubernetes.default.svc", "in-cluster"];

const CASCADE_FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

pub static RELEASE_KIND: ReleaseKind = ReleaseKind {
    names: &["application", "applications", "app", "apps"],
    kind: "Application",
    api_version: Some("argoproj.io/v1alpha1"),
    usual_namespace: Some(USUAL_NAMESPACE),
    source_format: super::keeping::source_format,
    ignore_syntax: Some(&super::keeping::IGNORE_SYNTAX),
    deletes_objects: |body| strings(&body["metadata"]["finalizers"]).any(|name| name.starts_with(CASCADE_FINALIZER)),
    open: |id, reader| {
        let resource = read_application(id, reader);
        Rc::new(Application { id: id.found_at(resource.as_deref().ok()), resource })
    },
};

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

/// `argocd-cm`, which holds the settings of every Application.
pub fn read_settings(application: &Object, reader: &dyn ReleaseReader) -> ReadResult<Arc<Object>> {
    let namespace = Some(controller_namespace(&application.body).into());
    reader.settings(&Identity {
        api_version: "v1".into(),
        kind: "ConfigMap".into(),
        namespace,
        name: "argocd-cm".into(),
    })
}

impl Release for Application {
    fn id(&self) -> &ReleaseId {
        &self.id
    }

    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn state(&self) -> ReadResult<ReleaseState> {
        let body = &self.resource.clone()?.body;
        let revisions: Vec<_> =
            synced_sources(body, None).into_iter().filter_map(|(_, revision)| text(revision)).collect();
        let revision = (!revisions.is_empty()).then(|| ReleaseRevision::Source(revisions.join(",")));
        Ok(ReleaseState { revision, status: text(&body["status"]["sync"]["status"]) })
    }

    fn destination(&self) -> Destination {
        let destination = &body_of(&self.resource)["spec"]["destination"];
        let cluster = text(&destination["server"]).or(text(&destination["name"]));
        let other = cluster.filter(|cluster| !OWN_CLUSTER.contains(&cluster.trim_end_matches('/')));
        Destination {
            cluster: other.map_or(TargetCluster::Own, TargetCluster::Other),
            namespace: text(&destination["namespace"]),
        }
    }

    /// Argo CD only renders a chart, so Helm stores nothing.
    fn helm_name(&self) -> Option<&ReleaseName> {
        None
    }

    fn resource(&self) -> Option<&Object> {
        self.resource.as_deref().ok()
    }

    fn inventory(&self) -> ReadResult<Inventory> {
        let (application, release) = (self.resource.clone()?, self.id.clone());
        let status = &application.body["status"];
        Ok(Inventory {
            ids: deployed_objects(status)?,
            attempted: Vec::new(),
            dropped: Dropped::Only(dropped_ids(status).collect()),
            namespace: None,
            keep_reason: Box::new(move |live| keep_reason(live, &release, &application.body)),
        })
    }

    /// `status.resources` lists what the newest commit declares, synced or not, so the syncs tell what was created.
    fn absence_of(&self, id: &Identity) -> Absence {
        let status = &body_of(&self.resource)["status"];
        let is_it = |resource: &&Value| resource_id(resource).is_some_and(|listed| listed.declares(id));
        let listed = items(&status["resources"]).find(is_it).unwrap_or(&Value::Null);
        let operation = &status["operationState"];
        let result = items(&operation["syncResult"]["resources"]).find(is_it);
        let has_never_synced = !status["history"].is_array() && !operation.is_object();

        if listed["requiresPruning"] == true {
            Absence::Expected
        } else if listed["status"] == "Synced" || result.is_some_and(was_applied) {
            Absence::after_creation(id, None)
        } else if has_never_synced || (has_synced_all(operation) && result.is_none()) {
            Absence::Expected
        } else if has_synced_what_it_lists(status) && !has_moved(status, id) {
            Absence::after_creation(id, None)
        } else {
            Absence::Unknown
        }
    }

    fn manifest_of(&self, _: &Identity) -> Option<Value> {
        None
    }

    fn redeploy(&self, id: &Identity) -> Redeploy {
        let namespace = id.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
        let resource = format!("{}:{}:{namespace}{}", id.group(), id.kind, id.name);
        let application = qualified_name(&self.id.found_at(self.resource()));
        Redeploy::ThroughLogin(format!("argocd app sync {} --resource {}", quote(&application), quote(&resource)))
    }

    fn sync_status(&self) -> Option<SyncStatus> {
        let mut status = SyncStatus::read(&TOOL, &self.id, &self.resource, sync_policy, sync_record);
        if let Ok(application) = &self.resource {
            operation::add_last_sync(&mut status, application);
        }
        Some(status)
    }

    /// An Application holds its sources itself, so there is nothing to fetch.
    fn sources(&self, deployed: &Object, _: Option<Fetch>) -> SourceChain {
        match &self.resource {
            Ok(resource) => SourceChain::new(source_steps(resource, Some(deployed)), deployed),
            Err(error) => SourceChain::unread(&TOOL, &self.id.resource_id(), error),
        }
    }

    fn values_resource(&self) -> Option<&Object> {
        self.resource().filter(|resource| source_steps(resource, None).iter().all(|step| step.chart.is_some()))
    }

    fn values_sources(&self, _: Fetch) -> Vec<ValuesSource> {
        self.resource().map(super::overrides::own_values).unwrap_or_default()
    }

    fn overrides(&self, declared: &Object) -> Vec<OverrideFinder> {
        self.resource().map(|resource| super::overrides::finders(resource, declared)).unwrap_or_default()
    }
}

/// Argo CD goes on listing a live object that its source has lost. When it cannot read the source at all it says that
/// every object requires pruning, but gives each the status `Unknown`.
fn dropped_ids(status: &Value) -> impl Iterator<Item = Identity> {
    let is_dropped = |resource: &&Value| resource["requiresPruning"] == true && resource["status"] == "OutOfSync";
    items(&status["resources"]).filter(is_dropped).filter_map(resource_id)
}

/// Whether the object has left the Application's source.
pub fn has_dropped(application: &Value, id: &Identity) -> bool {
    dropped_ids(&application["status"]).any(|dropped| dropped.declares(id))
}

fn deployed_objects(status: &Value) -> ReadResult<Vec<Identity>> {
    // A hook has no status. Nor has a manifest that is skipped, or an object that only carries a copied tracking id.
    let is_managed = |resource: &&Value| resource["hook"] != true && resource["status"].is_string();
    let listed = items(&status["resources"]).filter(is_managed);
    if status["sync"]["status"] != "Unknown" || !status["history"].is_array() {
        return Ok(listed.filter_map(resource_id).collect());
    }

    // While it cannot render its source, Argo CD lists only the objects that exist. The last sync may know the rest.
    let operation = &status["operationState"];
    if !has_synced_all(operation) {
        let problem = Problem::new("Argo CD cannot compare it with its source, so its list of objects is incomplete");
        return Err(ReadError::Failed(problem.hint("its status.conditions say why")));
    }
    let results = items(&operation["syncResult"]["resources"]);
    let applied = results.filter(|result| was_applied(result) && result["hookType"].is_null());

    // A result can give a namespace to an object that has none.
    let mut ids: BTreeSet<_> = listed.filter_map(resource_id).collect();
    for id in applied.filter_map(resource_id) {
        if !ids.contains(&Identity { namespace: None, ..id.clone() }) {
            ids.insert(id);
        }
    }
    Ok(ids.into_iter().collect())
}

/// An item of a sync's results. A dry run that went well is `Synced` too.
fn was_applied(result: &Value) -> bool {
    result["status"] == "Synced" && !result["message"].as_str().is_some_and(|message| message.contains("(dry run)"))
}

/// Whether the last whole sync that succeeded was of the very source and revision that `status.resources` comes from.
fn has_synced_what_it_lists(status: &Value) -> bool {
    let Some(last_sync) = items(&status["history"]).last() else { return false };
    let (sync, compared) = (&status["sync"], &status["sync"]["comparedTo"]);

    let [revision_key, source_key] = source_keys(last_sync);
    last_sync[revision_key] == sync[revision_key] && last_sync[source_key] == compared[source_key]
}

/// The keys of a sync's revision and source, which differ for an Application with several sources.
fn source_keys(sync: &Value) -> [&'static str; 2] {
    if sync["revisions"].is_array() { ["revisions", "sources"] } else { ["revision", "source"] }
}

/// Whether the Application is to prune an object of the same name in another namespace. Its history does not record
/// the destination, so this is the only sign that a sync was to somewhere else.
fn has_moved(status: &Value, id: &Identity) -> bool {
    dropped_ids(status).any(|dropped| Identity { namespace: None, ..dropped }.declares(id))
}

/// Whether the last operation synced every object of its commit, and so has a result for each.
fn has_synced_all(operation: &Value) -> bool {
    let sync = &operation["operation"]["sync"];
    let is_selective =
        sync["resources"].is_array() || strings(&sync["syncOptions"]).any(|option| option == "ApplyOutOfSyncOnly=true");
    operation["phase"] == "Succeeded" && !is_selective && sync["dryRun"] != true
}

fn keep_reason(live: &Object, release: &ReleaseId, application: &Value) -> Option<KeepReason> {
    if !application_of(live).is_some_and(|named| named.may_be(release)) {
        return Some(KeepReason::NotTracked);
    }

    // An object's own `Prune` option, whatever its value, stands in for the Application's.
    let options = SyncOptions(application);
    match object_option(&live.body, "Prune") {
        Some("false") => Some(KeepReason::OptedOut("argocd.argoproj.io/sync-options: Prune=false")),
        None if options.has("Prune=false") => Some(KeepReason::PruningIsOff),
        _ if sync_policy(&application["spec"]) == SyncPolicy::Manual => Some(KeepReason::SyncIsManual),
        _ => (!options.automates("prune")).then_some(KeepReason::PruningIsOff),
    }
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

/// Whether drift starts an automated sync although self-healing is off. That makes one attempt for each revision and
/// source, as soon as anything differs. A commit that changed none of its manifests leaves the attempt unused.
///
/// Follows `alreadyAttemptedSync` in controller/appcontroller.go.
pub fn syncs_at_next_drift(application: &Value) -> bool {
    let (spec, status) = (&application["spec"], &application["status"]);
    let attempt = &status["operationState"]["syncResult"];
    let [revision_key, source_key] = source_keys(attempt);

    let is_attempted = attempt[revision_key] == status["sync"][revision_key]
        && attempt[source_key] == status["sync"]["comparedTo"][source_key];
    sync_policy(spec) == SyncPolicy::OnChange && !is_attempted
}

fn sync_record(item: &Value) -> Option<SyncRecord> {
    let finished = time(&item["deployedAt"])?;
    let started = time(&item["deployStartedAt"]).unwrap_or(finished);
    let revisions = item["revisions"].as_array().map(|all| all.iter().filter_map(text).collect::<Vec<_>>().join(","));

    Some(SyncRecord {
        revision: text(&item["revision"]).or(revisions),
        started,
        finished,
        is_brief: finished.duration_since(started) < SYNC_WITH_WAVES,
        user: text(&item["initiatedBy"]["username"]),
        source_settings: Some(operation::source_settings(item)),
        has_failed: false,
    })
}

fn qualified_name(ReleaseId { namespace, name, .. }: &ReleaseId) -> String {
    namespace.as_ref().map_or(name.clone(), |namespace| format!("{namespace}/{name}"))
}

/// One for each source that gives manifests, and always at least one.
fn source_steps(application: &Object, object: Option<&Object>) -> Vec<SourceStep> {
    let deployed = object.map(|object| &object.id);
    let named = SourceStep::named(&TOOL, &application.id);
    let mut sources = synced_sources(&application.body, deployed);
    sources.retain(|(source, _)| source.is_object() && !is_only_for_value_files(source));
    if sources.is_empty() {
        return vec![named];
    }

    let is_guess = sources.len() > 1;
    // The last sync's revision is then the one that lacks the object.
    let is_dropped = deployed.is_some_and(|id| has_dropped(&application.body, id));
    let has_revision = !is_dropped && !object.is_some_and(|object| has_unrecorded_sync(&application.body, object));
    let step = |(source, revision): (&Value, &Value)| SourceStep {
        repository: source["repoURL"].as_str().map(RepositoryAddress::new),
        directory: text(&source["path"]),
        chart: text(&source["chart"]),
        revision: text(revision).filter(|_| has_revision),
        is_guess,
        ..named.clone()
    };
    sources.into_iter().map(step).collect()
}

/// Whether the object was last written by a sync that failed or was selective, and whose record the next has replaced.
fn has_unrecorded_sync(application: &Value, object: &Object) -> bool {
    let status = &application["status"];
    let last_whole = items(&status["history"]).last().and_then(|sync| time(&sync["deployedAt"]));
    let last_write = object.entries_where(super::is_argo).iter().filter_map(|entry| entry.owner.time).max();

    let is_later = last_whole.zip(last_write).is_some_and(|(whole, write)| write.as_second() > whole.as_second());
    is_later && status["sync"]["status"] != "Synced" && !is_written_by_last_operation(status, &object.id)
}

fn is_written_by_last_operation(status: &Value, id: &Identity) -> bool {
    let results = items(&status["operationState"]["syncResult"]["resources"]);
    results.filter(|result| was_applied(result)).filter_map(resource_id).any(|written| written.declares(id))
}

/// Whether the last sync may have put hand edits into the object's last-applied, and Argo CD now finds a difference.
pub fn may_hide_edits(application: &Value, live: &Object) -> bool {
    let status = &application["status"];
    let mut options = strings(&status["operationState"]["operation"]["sync"]["syncOptions"]);
    let is_it = |resource: &&Value| resource_id(resource).is_some_and(|listed| listed.declares(&live.id));

    options.any(|option| option == "RespectIgnoreDifferences=true")
        && items(&status["resources"]).find(is_it).is_some_and(|resource| resource["status"] == "OutOfSync")
        && !live.entries_where(|owner| owner.class() == Class::Manual).is_empty()
}

fn is_only_for_value_files(source: &Value) -> bool {
    source["ref"].is_string() && text(&source["path"]).is_none() && text(&source["chart"]).is_none()
}

/// Each source with the revision that is deployed. Both come from one record, since the spec may have changed since.
fn synced_sources<'a>(application: &'a Value, deployed: Option<&Identity>) -> Vec<(&'a Value, &'a Value)> {
    let (spec, status) = (&application["spec"], &application["status"]);
    if let Some(hydrator) = spec.get("sourceHydrator") {
        return vec![(&hydrator["drySource"], &Value::Null)];
    }

    // An Application that is out of sync was compared with a revision that it does not run.
    // The history lacks a sync that failed or was selective, which may have written this object all the same.
    let last_sync = match deployed.is_some_and(|id| is_written_by_last_operation(status, id)) {
        true => &status["operationState"]["syncResult"],
        false => items(&status["history"]).last().unwrap_or(&Value::Null),
    };
    let (recorded, synced) = match status["sync"]["status"].as_str() {
        Some("Synced") => (&status["sync"]["comparedTo"], &status["sync"]),
        _ => (last_sync, last_sync),
    };
    let holder = if recorded["source"].is_object() || recorded["sources"].is_array() { recorded } else { spec };

    match holder["sources"].as_array().filter(|sources| !sources.is_empty()) {
        Some(sources) => sources.iter().zip(0..).map(|(source, at)| (source, &synced["revisions"][at])).collect(),
        None => vec![(&holder["source"], &synced["revision"])],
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
        application.sync_status().unwrap().policy
    };

    assert_eq!(status_with(json!({})), SyncPolicy::Manual);
    assert_eq!(status_with(json!({"automated": {"enabled": false, "selfHeal": true}})), SyncPolicy::Manual);
    assert_eq!(status_with(json!({"automated": {}})), SyncPolicy::OnChange);
    assert_eq!(status_with(json!({"automated": {"selfHeal": true}})), SyncPolicy::SelfHeal);
}
