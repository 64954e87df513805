//! Flux. It has two controllers that deploy: kustomize-controller for a Kustomization, and helm-controller for a
//! HelmRelease. This file has what they share.

mod helm_release;
mod ignore;
mod keeping;
mod kustomization;
mod normalise;
mod pointer;
mod sops;
mod sources;
mod status;
mod transforms;
mod values;

use std::rc::Rc;

use jiff::SignedDuration;
use serde_json::Value;

use self::kustomization::{KustomizeController, MANAGER};
use super::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS};
use super::json::text;
use super::release::{Redeploy, Release};
use super::release::{ReleaseId, TargetCluster};
use super::{AnyDeployer, Caveat, ClientOptions, DetectionInput, EmbeddedTool, Tool};
use crate::model::object::{Object, set_metadata, split_api_version};
use crate::model::shell::quote;
use crate::model::value::items;

/// Flux records only one time for a reconciliation. One that waits for nothing takes about this long.
const SHORT_RECONCILIATION: SignedDuration = SignedDuration::from_secs(5);

const USUAL_NAMESPACE: &str = "flux-system";

/// Flux as kustomize-controller. `helm_release::TOOL` has what differs for helm-controller.
pub static TOOL: Tool = Tool {
    name: "flux",
    title: "Flux",
    client: "flux",
    default_manager: MANAGER,
    patch_manager: None,
    own_names: &[MANAGER],
    has_releases: true,
    release_kinds: &[&kustomization::RELEASE_KIND, &helm_release::RELEASE_KIND],
    forces: true,
    force_flag: None,
    always_applies: false,
    library: Some(EmbeddedTool::Helm(helm_release::recognise)),
    precedence: 3,
    recognise: kustomization::recognise,
    assume,
    has_rendered: |_| false,
    hook: |_| None,
    write_order: super::write_order::by_kind,
};

fn assume(options: &ClientOptions, input: &DetectionInput) -> AnyDeployer {
    let helm_controller = helm_release::recognise(input).filter(|_| options.manager.is_none());
    let manager = options.manager.as_deref().unwrap_or(MANAGER);
    helm_controller.unwrap_or_else(|| Rc::new(KustomizeController::new(manager, input)))
}

/// `Ready`, or the reason why the resource is not.
fn readiness(resource: &Value) -> Option<String> {
    if resource["spec"]["suspend"] == true {
        return Some("Suspended".into());
    }
    let ready = items(&resource["status"]["conditions"]).find(|condition| condition["type"] == "Ready")?;
    if ready["status"] == "True" { Some("Ready".into()) } else { text(&ready["reason"]) }
}

fn target_cluster(spec: &Value) -> TargetCluster {
    match spec["kubeConfig"].is_object() {
        true => TargetCluster::Other("that of its spec.kubeConfig".into()),
        false => TargetCluster::Own,
    }
}

/// A Kustomization or a HelmRelease. Flux names one in two labels, `GROUP/name` and `GROUP/namespace`, on each object.
struct ResourceKind {
    kind: &'static str,
    api_version: &'static str,
}

impl ResourceKind {
    /// The key of a label or an annotation in this kind's API group.
    fn key(&self, name: &str) -> String {
        format!("{}/{name}", split_api_version(self.api_version).0)
    }

    /// The resource that the object's labels name.
    fn named_by(&self, object: &Object) -> Option<ReleaseId> {
        Some(ReleaseId {
            kind: self.kind,
            namespace: Some(object.label(&self.key("namespace"))?.into()),
            name: object.label(&self.key("name"))?.into(),
            api_version: Some(self.api_version),
        })
    }

    /// A copy of `object` whose labels name this resource.
    fn labelled(&self, object: &Object, id: &ReleaseId) -> Object {
        let mut labelled = object.clone();
        set_metadata(&mut labelled.body, LABELS, &self.key("name"), &id.name);
        set_metadata(&mut labelled.body, LABELS, &self.key("namespace"), id.namespace.as_deref().unwrap_or_default());
        labelled
    }

    /// Whether Flux has built the manifest, and so has made every change to it. Its labels come last.
    fn has_built(&self, manifest: &Value) -> bool {
        manifest["metadata"][LABELS].get(self.key("name")).is_some()
    }

    /// A resource with a `kubeConfig` deploys to the cluster which that names.
    fn other_cluster(&self, spec: &Value) -> Option<Caveat> {
        (target_cluster(spec) != TargetCluster::Own).then_some(Caveat::OtherCluster { kind: self.kind })
    }

    /// Adds what Flux puts on every manifest: the resource's `spec.commonMetadata`, and then the two labels.
    fn add_metadata(&self, added: &mut AddedMetadata, spec: &Value, live: &Object) {
        for map in [LABELS, ANNOTATIONS] {
            for (key, value) in spec["commonMetadata"][map].as_object().into_iter().flatten() {
                added.add(map, key, value.as_str().unwrap_or_default());
            }
        }
        for name in ["name", "namespace"] {
            added.copy(LABELS, &self.key(name), live);
        }
    }
}

/// The CLI refuses to reconcile a resource that is suspended (fluxcd/flux2 da2d22d3, cmd/flux/reconcile.go).
fn reconcile(release: &dyn Release, flags: &str) -> Redeploy {
    if release.resource().is_some_and(|resource| resource.body["spec"]["suspend"] == true) {
        return Redeploy::Suspended;
    }
    let id = release.id();
    let namespace = id.namespace.as_deref().map(|name| format!(" -n {}", quote(name))).unwrap_or_default();
    Redeploy::InCluster(format!("flux reconcile {} {}{namespace}{flags}", id.kind.to_lowercase(), quote(&id.name)))
}
