//! What Argo CD and Flux remember of their own work, and what they do about a rollback.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::release::Unit;
use crate::model::duration;
use crate::model::object::Object;

/// Flux notes only when a reconciliation ended. One that waits for nothing takes about this long.
const SHORT_RECONCILIATION: SignedDuration = SignedDuration::from_secs(5);

/// Argo CD pauses for 2 s between waves, so a sync with a second wave takes at least this long.
const SYNC_WITH_WAVES: SignedDuration = SignedDuration::from_secs(2);

/// The controller that deploys an object, and the resource that tells it to.
#[derive(Clone)]
pub struct Steward {
    /// Its name in JSON.
    pub tool: &'static str,
    pub title: &'static str,
    pub unit: Unit,
    pub vigilance: Vigilance,
    /// Oldest first.
    pub syncs: Vec<SyncRecord>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Vigilance {
    /// It puts back whatever differs from its source.
    Corrects,
    /// It deploys by itself, but only when its source or its release changes.
    Follows,
    /// It deploys only when it is told to.
    Waits,
    /// Its resource could not be read.
    Unknown,
}

#[derive(Clone)]
pub struct SyncRecord {
    /// What a rollback names it by.
    pub id: Option<u64>,
    pub revision: Option<String>,
    /// Its writes lie between these two.
    pub started: Timestamp,
    pub finished: Timestamp,
    /// It waited for no hook, wave or health check, so there was hardly time for anybody else to write.
    pub is_brief: bool,
    pub user: Option<String>,
    pub has_failed: bool,
}

impl Steward {
    /// `None` for a unit that no controller looks after, such as a plain Helm release.
    pub fn of(unit: &Unit, resource: Option<&Object>) -> Option<Self> {
        let kind = unit.kind;
        let (tool, title) = match kind {
            "Application" => ("argocd", "Argo CD"),
            "Kustomization" | "HelmRelease" => ("flux", "Flux"),
            _ => return None,
        };
        let body = resource.map(|resource| &resource.body);
        let mut syncs = body.map(|body| syncs(kind, &body["status"])).unwrap_or_default();
        syncs.sort_by_key(|sync| sync.finished);

        let vigilance = body.map_or(Vigilance::Unknown, |body| vigilance(kind, &body["spec"]));
        let namespace = resource.and_then(|resource| resource.id.namespace.clone()).or(unit.namespace.clone());
        Some(Self { tool, title, unit: Unit { namespace, ..unit.clone() }, vigilance, syncs })
    }

    /// The words of the command that goes back to a sync, where the tool has one and would not refuse it.
    pub fn rollback_to(&self, sync: &SyncRecord) -> Option<Vec<String>> {
        let id = sync.id.filter(|_| self.vigilance == Vigilance::Waits)?;
        let Unit { namespace, name, .. } = &self.unit;
        let application = namespace.as_ref().map_or(name.clone(), |namespace| format!("{namespace}/{name}"));
        Some(vec!["argocd".into(), "app".into(), "rollback".into(), application, id.to_string()])
    }
}

fn vigilance(kind: &str, spec: &Value) -> Vigilance {
    let automated = &spec["syncPolicy"]["automated"];
    match kind {
        "Application" if !automated.is_object() || automated["enabled"] == false => Vigilance::Waits,
        "Application" if automated["selfHeal"] == true => Vigilance::Corrects,
        "Application" => Vigilance::Follows,
        "Kustomization" | "HelmRelease" if spec["suspend"] == true => Vigilance::Waits,
        "HelmRelease" if spec["driftDetection"]["mode"] != "enabled" => Vigilance::Follows,
        _ => Vigilance::Corrects,
    }
}

fn syncs(kind: &str, status: &Value) -> Vec<SyncRecord> {
    let read = match kind {
        "Application" => of_application,
        "Kustomization" => of_kustomization,
        _ => of_helm_release,
    };
    status["history"].as_array().into_iter().flatten().filter_map(read).collect()
}

fn of_application(item: &Value) -> Option<SyncRecord> {
    let finished = time(&item["deployedAt"])?;
    let several = item["revisions"].as_array().map(|all| all.iter().filter_map(text).collect::<Vec<_>>().join(","));
    let started = time(&item["deployStartedAt"]).unwrap_or(finished);

    Some(SyncRecord {
        id: item["id"].as_u64(),
        revision: text(&item["revision"]).or(several),
        started,
        finished,
        is_brief: finished.duration_since(started) < SYNC_WITH_WAVES,
        user: text(&item["initiatedBy"]["username"]),
        has_failed: false,
    })
}

fn of_kustomization(item: &Value) -> Option<SyncRecord> {
    let finished = time(&item["firstReconciled"])?;
    let recorded = text(&item["lastReconciledDuration"]).filter(|_| item["totalReconciliations"] == 1);
    let length = recorded.and_then(|text| SignedDuration::try_from(duration::parse(&text).ok()?).ok());

    Some(SyncRecord {
        id: None,
        revision: text(&item["metadata"]["revision"]),
        started: finished.checked_sub(length.unwrap_or(SHORT_RECONCILIATION)).ok()?,
        finished,
        is_brief: length.is_none_or(|length| length <= SHORT_RECONCILIATION),
        user: None,
        has_failed: text(&item["lastReconciledStatus"]).is_some_and(|status| status.ends_with("Failed")),
    })
}

fn of_helm_release(item: &Value) -> Option<SyncRecord> {
    let started = time(&item["lastDeployed"])?;
    Some(SyncRecord {
        id: None,
        revision: text(&item["chartVersion"]),
        started,
        finished: started.checked_add(SHORT_RECONCILIATION).ok()?,
        is_brief: true,
        user: None,
        has_failed: item["status"] == "failed",
    })
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
