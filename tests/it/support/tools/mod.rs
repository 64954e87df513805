//! Deploys manifests with each tool. kubectl, Helm and Argo CD are the real programs. Flux's controllers cannot run
//! here, so their writes are replayed against the real server. Those of a Kustomization are made by the real `flux`.

mod argo;
mod entries;
mod flux;
mod flux_cli;
mod helm;
mod helm_controller;
mod pending;

use std::cell::RefCell;
use std::fmt;

use serde_json::{Value, json};

use super::api::{Api, group, version};
use super::argocd::{self, Source};
use super::lab::Lab;
use super::{Outcome, eventually, text};

pub use argo::TRACKING_ID;
pub use entries::merge_into_applier;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    KubectlClientSide,
    KubectlServerSide,
    Helm3,
    Helm4ClientSide,
    Helm4ServerSide,
    Flux,
    FluxHelm,
    ArgoClientSide,
    ArgoServerSide,
    ArgoReplace,
}

use Tool::*;

impl Tool {
    pub const ALL: [Tool; 10] = [
        KubectlClientSide,
        KubectlServerSide,
        Helm3,
        Helm4ClientSide,
        Helm4ServerSide,
        Flux,
        FluxHelm,
        ArgoClientSide,
        ArgoServerSide,
        ArgoReplace,
    ];

    pub fn manager(self) -> &'static str {
        match self {
            KubectlClientSide => "kubectl-client-side-apply",
            KubectlServerSide => "kubectl",
            Helm3 | Helm4ClientSide | Helm4ServerSide => "helm",
            Flux => "kustomize-controller",
            FluxHelm => "helm-controller",
            ArgoClientSide | ArgoServerSide => "argocd-controller",
            ArgoReplace => "argocd-application-controller",
        }
    }

    /// Whether the cluster keeps a copy of what the tool was given.
    pub fn keeps_manifests(self) -> bool {
        !matches!(self, KubectlServerSide | Flux | ArgoServerSide | ArgoReplace)
    }

    /// The flags with which `plan` models the tool.
    pub fn plan_flags(self) -> &'static str {
        match self {
            KubectlClientSide => "--server-side=false",
            KubectlServerSide => "--client kubectl",
            Helm3 | Helm4ClientSide => "--client helm --server-side=false",
            Helm4ServerSide => "--client helm",
            Flux => "--client flux",
            FluxHelm => "--client auto",
            ArgoClientSide | ArgoServerSide | ArgoReplace => "--client argocd",
        }
    }
}

/// Fit for an object's name.
impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            KubectlClientSide => "kubectl-client",
            KubectlServerSide => "kubectl-server",
            Helm3 => "helm3",
            Helm4ClientSide => "helm4-client",
            Helm4ServerSide => "helm4",
            Flux => "flux",
            FluxHelm => "flux-helm",
            ArgoClientSide => "argocd-client",
            ArgoServerSide => "argocd-server",
            ArgoReplace => "argocd-replace",
        })
    }
}

/// One release, Kustomization, HelmRelease or Application, or one folder that kubectl applies.
pub struct Pipeline<'a> {
    pub lab: &'a Lab,
    pub api: Api,
    pub tool: Tool,
    pub name: String,
    /// The namespace of the Kustomization, HelmRelease or Application.
    pub home_namespace: String,
    /// The form in which an Application's manifests are committed.
    pub source: Source,
    /// What Flux deployed last, and so may prune.
    inventory: RefCell<Vec<Value>>,
}

impl<'a> Pipeline<'a> {
    pub fn new(lab: &'a Lab, tool: Tool, name: &str) -> Self {
        let home_namespace = lab.namespace.clone();
        let inventory = RefCell::default();
        Self { lab, api: Api::of(lab), tool, name: name.into(), home_namespace, source: Source::Plain, inventory }
    }

    #[track_caller]
    pub fn deploy(&self, manifests: &[Value]) {
        if let Err(complaint) = self.try_deploy(manifests) {
            panic!("{} did not deploy {}: {complaint}", self.tool, self.name);
        }
    }

    /// An ordinary run of the tool. For Argo CD that is a sync, and for a HelmRelease an upgrade.
    pub fn try_deploy(&self, manifests: &[Value]) -> Result<(), String> {
        match self.tool {
            KubectlClientSide => self.kubectl_apply("", manifests),
            KubectlServerSide => self.kubectl_apply("--server-side", manifests),
            Helm3 => self.helm_upgrade(3, "", manifests),
            Helm4ClientSide => self.helm_upgrade(4, "--server-side=false", manifests),
            Helm4ServerSide => self.helm_upgrade(4, "--server-side=true", manifests),
            Flux => self.reconcile_kustomization(manifests),
            FluxHelm => self.upgrade_helm_release(manifests),
            ArgoClientSide | ArgoServerSide | ArgoReplace => self.sync_application(manifests),
        }
    }

    /// The other tools never stop at a conflict.
    pub fn try_force(&self, manifests: &[Value]) -> Result<(), String> {
        match self.tool {
            KubectlServerSide => self.kubectl_apply("--server-side --force-conflicts", manifests),
            Helm4ServerSide => self.helm_upgrade(4, "--server-side=true --force-conflicts", manifests),
            _ => self.try_deploy(manifests),
        }
    }

    fn kubectl_apply(&self, flags: &str, manifests: &[Value]) -> Result<(), String> {
        if manifests.is_empty() {
            return Ok(());
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
        verdict(self.lab.try_kubectl(&format!("apply --validate=false {flags}"), &list))
    }

    /// The Kustomization or HelmRelease as it is first created. Of an Application, only its kind and name.
    fn new_resource(&self) -> Option<Value> {
        let mut resource = match self.tool {
            Flux => flux::kustomization(),
            FluxHelm => helm_controller::helm_release(&self.name, &self.lab.namespace),
            ArgoClientSide | ArgoServerSide | ArgoReplace => argocd::application_kind(),
            _ => return None,
        };
        resource["metadata"] = json!({"name": self.name, "namespace": self.home_namespace});
        Some(resource)
    }

    /// The live Kustomization or HelmRelease, which is created on first use.
    fn resource(&self) -> Value {
        let resource = self.new_resource().expect("this tool has no resource of its own");
        define_deployer_kinds(&self.api);
        self.api.get(&resource).unwrap_or_else(|| self.api.create("set-up", &resource).unwrap())
    }

    /// Merges `patch` into the Kustomization, HelmRelease or Application.
    pub fn configure(&self, patch: Value) {
        if self.tool.is_argo() {
            self.application().configure(patch);
        } else {
            self.api.merge_patch("set-up", &self.resource(), &patch).unwrap();
        }
    }

    /// Deletes the tool's records, and leaves what it deployed.
    pub fn abandon(&self) {
        for record in self.release_records(&self.home_namespace).iter().chain(&self.new_resource()) {
            self.api.delete(record);
        }
    }

    /// Makes `manifests` the inventory, and returns the live objects that have left it.
    fn replace_inventory(&self, manifests: &[Value]) -> Vec<Value> {
        let urls: Vec<_> = manifests.iter().map(|manifest| self.api.url(manifest)).collect();
        let before = self.inventory.replace(manifests.to_vec());
        let left = before.iter().filter(|object| !urls.contains(&self.api.url(object)));
        left.filter_map(|object| self.api.get(object)).collect()
    }
}

fn verdict(outcome: Outcome) -> Result<(), String> {
    if outcome.code == 0 { Ok(()) } else { Err(outcome.stderr) }
}

/// A controller goes on to the next object after a refusal.
fn all_of(results: impl Iterator<Item = Result<(), String>>) -> Result<(), String> {
    let complaints: Vec<_> = results.filter_map(Result::err).collect();
    if complaints.is_empty() { Ok(()) } else { Err(complaints.join("\n")) }
}

fn message(status: Value) -> String {
    text(&status["message"])
}

fn listed(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Gives `manifest` the live value at a JSON pointer, or none if the live object has none.
fn copy_live_value(manifest: &mut Value, live: &Value, pointer: &str) {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    let name = name.replace("~1", "/").replace("~0", "~");
    if let Some(Value::Object(fields)) = manifest.pointer_mut(parent) {
        match live.pointer(pointer) {
            Some(value) => fields.insert(name, value.clone()),
            None => fields.remove(&name),
        };
    }
}

/// Stand-ins for the CRDs of Flux and Argo CD, which every test in the cluster shares. They accept any content.
pub fn define_deployer_kinds(api: &Api) {
    static DEFINED: std::sync::Once = std::sync::Once::new();
    DEFINED.call_once(|| {
        let examples = [flux::kustomization(), helm_controller::helm_release("", ""), argocd::application_kind()];
        for example in &examples {
            api.ensure(&definition_of(example));
        }
        for mut example in examples {
            example["metadata"] = json!({"name": "probe"});
            eventually("the kind can be written", || api.dry_run_forced_apply("set-up", &example).is_ok());
        }
    });
}

fn definition_of(example: &Value) -> Value {
    let plural = format!("{}s", text(&example["kind"]).to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{}", group(example))},
        "spec": {
            "group": group(example),
            "scope": "Namespaced",
            "names": {"kind": example["kind"], "plural": plural},
            "versions": [{"name": version(example), "served": true, "storage": true, "schema": schema}],
        },
    })
}
