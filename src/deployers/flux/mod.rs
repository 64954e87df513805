//! Flux. It has two controllers that deploy: kustomize-controller for a Kustomization, and helm-controller for a
//! HelmRelease. This file has what they share.

mod helm_release;
mod ignore;
mod kustomization;
mod sources;

use std::rc::Rc;

use jiff::SignedDuration;
use serde_json::Value;

use self::kustomization::{KustomizeController, MANAGER};
use super::added_metadata::{ANNOTATIONS, AddedMetadata, LABELS};
use super::release::ReleaseId;
use super::{AnyDeployer, ClientOptions, DetectionInput, EmbeddedTool, Tool};
use crate::model::object::{Object, split_api_version};

/// Flux records only one time for a reconciliation. One that waits for nothing takes about this long.
const SHORT_RECONCILIATION: SignedDuration = SignedDuration::from_secs(5);

/// Flux as kustomize-controller. `helm_release::TOOL` has what differs for helm-controller.
pub static TOOL: Tool = Tool {
    name: "flux",
    title: "Flux",
    client: "flux",
    default_manager: MANAGER,
    patch_manager: None,
    own_names: &[MANAGER],
    has_releases: true,
    forces: true,
    force_flag: None,
    always_applies: false,
    library: Some(EmbeddedTool::Helm(helm_release::recognise)),
    precedence: 3,
    recognise: kustomization::recognise,
    assume,
    has_rendered: |_| false,
    hook: |_| None,
};

fn assume(options: &ClientOptions, input: &DetectionInput) -> AnyDeployer {
    let helm_controller = helm_release::recognise(input).filter(|_| options.manager.is_none());
    let manager = options.manager.as_deref().unwrap_or(MANAGER);
    helm_controller.unwrap_or_else(|| Rc::new(KustomizeController::new(manager, input)))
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
