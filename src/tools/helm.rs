//! Helm, and the programs that embed it.

use std::rc::Rc;

use serde_json::Value;

use super::catalogue::{Catalogued, family};
use super::deployer::{
    AnyDeployer, Caveat, Deployer, Evidence, Keeper, Method, NoRecord, Record, Tool, latest_deploying,
};
use crate::apply::rehearsal::{Halt, Rehearsal};
use crate::apply::server_side::{ApplyRequest, Force};
use crate::model::entry::{Class, Operation, Owner, Owners};
use crate::model::object::{Identity, Object, set_metadata};
use crate::model::path::Path;
use crate::model::reading::Miss;
use crate::model::release::ReleaseName;

const MANAGER: &str = "helm";
const FLUX_MANAGER: &str = "helm-controller";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

pub static TOOL: Tool =
    Tool { client: "helm", default_manager: MANAGER, force_flag: Some("--force-conflicts"), recognise, assume };

/// Whether Helm keeps a release in this ConfigMap, with the Secrets of its manifest.
pub fn stores_release(id: &Identity, body: &Value) -> bool {
    id.is_core("ConfigMap")
        && (body["metadata"]["labels"]["owner"] == "helm" || id.name.starts_with("sh.helm.release."))
}

struct Helm {
    manager: String,
    method: Method,
    release: Option<ReleaseName>,
    record: Option<Result<Record, NoRecord>>,
    /// Programs that embed Helm write under their own names.
    embedders: Owners,
}

fn release_of(object: &Object) -> Option<ReleaseName> {
    let namespace = object.annotation(RELEASE_NAMESPACE)?.into();
    Some(ReleaseName { namespace, name: object.annotation(RELEASE_NAME)?.into() })
}

fn assume(manager: &str, live: Option<&Object>) -> AnyDeployer {
    let release = live.and_then(release_of);
    Rc::new(Helm { manager: manager.into(), method: Method::ServerSide, release, record: None, embedders: Vec::new() })
}

fn recognise(evidence: &Evidence) -> Option<AnyDeployer> {
    let object = evidence.object;
    // Controllers copy Helm's annotations to what they make, as from a Deployment to its ReplicaSets.
    let is_copy = !object.entries.is_empty() && object.entries.iter().all(|e| e.owner.class() == Class::Controller);
    let release = release_of(object).filter(|_| !is_copy);

    let mut embedders = object.owners_of(&Path::of(&["metadata", "annotations", RELEASE_NAME]));
    embedders.retain(|owner| owner.class() != Class::Manual && family(owner) != Some(super::last_applied::KUBECTL));
    let latest = latest_deploying(object, is_helm).map(|entry| &entry.owner).or(embedders.last());
    if release.is_none() && latest.is_none_or(|owner| !is_helm(owner)) {
        return None;
    }

    Some(Rc::new(Helm {
        manager: latest.map_or(MANAGER, |owner| &owner.manager).into(),
        method: latest.map_or(Method::ClientSide, |owner| Method::shown_by(owner)),
        record: release.as_ref().map(|name| read_record(name, evidence)),
        release,
        embedders,
    }))
}

fn is_helm(owner: &Owner) -> bool {
    family(owner) == Some(TOOL.client)
}

fn read_record(name: &ReleaseName, evidence: &Evidence) -> Result<Record, NoRecord> {
    let release = evidence.records.release(name).map_err(|miss| NoRecord::Release { name: name.name.clone(), miss })?;
    let (name, revision) = (name.name.clone(), release.revision);

    match release.objects.iter().rfind(|declared| declared.id.declares(&evidence.object.id)) {
        Some(declared) => {
            Ok(Record { keeper: Keeper::Helm { release: name, revision }, manifest: declared.body.clone().into() })
        }
        None => Err(NoRecord::NotInRelease { name, revision }),
    }
}

impl Deployer for Helm {
    fn tool(&self) -> &'static Tool {
        &TOOL
    }

    fn method(&self) -> Method {
        self.method
    }

    fn manager(&self) -> &str {
        &self.manager
    }

    fn wrote(&self, owner: &Owner) -> bool {
        owner.subresource.is_none() && (is_helm(owner) || self.embedders.iter().any(|one| one.is_same_tool(owner)))
    }

    fn forces(&self) -> bool {
        self.manager == FLUX_MANAGER
    }

    fn record(&self) -> Option<Result<&Record, &NoRecord>> {
        self.record.as_ref().map(Result::as_ref)
    }

    fn has_let_go(&self) -> bool {
        matches!(
            self.record,
            None | Some(Err(NoRecord::NotInRelease { .. } | NoRecord::Release { miss: Miss::Absent, .. }))
        )
    }

    fn caveat(&self, manifest: &Object, live: Option<&Object>) -> Option<Caveat> {
        if manifest.annotation("helm.sh/hook").is_some() {
            return Some(Caveat::HelmHook);
        }
        (live.is_some() && self.release.is_none()).then_some(Caveat::HelmAdoption)
    }

    fn request(&self, mut manifest: Value) -> Value {
        set_metadata(&mut manifest, "labels", "app.kubernetes.io/managed-by", "Helm");
        if let Some(release) = &self.release {
            set_metadata(&mut manifest, "annotations", RELEASE_NAME, &release.name);
            set_metadata(&mut manifest, "annotations", RELEASE_NAMESPACE, &release.namespace);
        }
        manifest
    }

    fn deploy(&self, manifest: &Value, rehearsal: &mut Rehearsal) -> Result<(), Halt> {
        rehearsal.take_over(&self.manager, |owner| owner.is(&self.manager, Operation::Update));
        rehearsal.apply(ApplyRequest { manifest, manager: &self.manager, force: Force::Never })
    }
}
