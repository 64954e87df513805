//! What a run says about the things that it could not check. A [`SideRead`] that fails becomes a [`FailedRead`]. If a
//! verdict needed it, the object counts as [`Unchecked`], and the message says how to accept that.

use serde_json::Value;

use crate::config::RequiredData;
use crate::deployers::helm::ReleaseName;
use crate::deployers::release::ReleaseId;
use crate::model::Named;
use crate::model::object::Identity;
use crate::model::problem::{Problem, counted};
use crate::output::notice::Notice;
use crate::store::ReadError;

/// A side read that was forbidden or failed.
#[derive(Clone, PartialEq)]
pub struct FailedRead {
    pub read: SideRead,
    pub error: ReadError,
}

/// A read of something other than the object itself, which an analysis needs or which explains its result.
#[derive(Clone, PartialEq)]
pub enum SideRead {
    Release(ReleaseName),
    /// The object in this API version.
    Version(String),
    Schema,
    Autoscalers,
    /// The Events about the object.
    Events,
    ServedVersions,
    /// A Kustomization, HelmRelease or Application.
    ReleaseResource(ReleaseId),
    /// What a tool applies to all its releases, such as `argocd-cm`.
    DeployerSettings(Identity),
    /// All the releases of this kind, one of which may list the object.
    Inventories(&'static str),
    DryRun,
    /// Its ReplicaSets or ControllerRevisions.
    Rollouts,
    /// Every kept revision of its release.
    Revisions(ReleaseName),
    /// The workloads that may read a generated ConfigMap or Secret.
    Readers,
    /// What controls a Pod.
    Workload,
    /// The objects of this kind that configure a workload, or the Pods that read its configuration.
    Related(&'static str),
    /// An object that a value comes from, for `why`.
    OriginObject(Identity),
    /// The objects of this kind, one of which a value may come from.
    OriginKind(String),
}

impl SideRead {
    /// What a verdict lacks without this read. `None` for a read that only explains.
    pub fn need(&self) -> Option<RequiredData> {
        match self {
            Self::Release(_) => Some(RequiredData::HelmRelease),
            Self::Version(_) | Self::ServedVersions => Some(RequiredData::ApiVersion),
            Self::Schema => Some(RequiredData::Schema),
            Self::Autoscalers => Some(RequiredData::Autoscalers),
            Self::ReleaseResource(_) | Self::DeployerSettings(_) | Self::Inventories(_) => {
                Some(RequiredData::DeployerSettings)
            }
            // A plan without one is an estimate, and says so.
            Self::DryRun => None,
            Self::Events | Self::Rollouts | Self::Revisions(_) | Self::Readers | Self::Workload => None,
            Self::Related(_) | Self::OriginObject(_) | Self::OriginKind(_) => None,
        }
    }
}

/// What was not done for lack of this read, in the same words for every object.
pub fn loss(read: &SideRead) -> String {
    match read {
        SideRead::Release(_) => "a Helm release was not read".into(),
        SideRead::Version(api_version) => format!("an object was not read as {api_version}"),
        SideRead::Schema => "a schema was not read".into(),
        SideRead::Autoscalers => "autoscalers were not looked for".into(),
        SideRead::Events => "events were not read".into(),
        SideRead::ServedVersions => "discovery did not say which versions are served".into(),
        SideRead::ReleaseResource(release) => format!("the {} of an object was not read", release.kind),
        SideRead::DeployerSettings(id) => format!("the settings in {} were not read", id.name),
        SideRead::Inventories(kind) => format!("the {kind} of an object was not looked for"),
        SideRead::Rollouts => "a workload's rollouts were not read".into(),
        SideRead::Revisions(_) => "a Helm release's revisions were not read".into(),
        SideRead::Related(kind) => format!("a workload's {kind}s were not read"),
        SideRead::Readers => "the workloads that read generated configuration were not looked for".into(),
        SideRead::Workload => "the workload of a Pod was not read".into(),
        SideRead::OriginObject(Identity { kind, .. }) | SideRead::OriginKind(kind) => {
            format!("a value was not followed to a {kind}")
        }
        SideRead::DryRun => "a dry run was not made".into(),
    }
}

pub fn problem(read: &SideRead, cause: &Problem) -> Problem {
    cause.clone().about(loss(read))
}

/// The objects of a run that were not checked for lack of the same thing, where no `acceptUnseen` rule accepts that.
pub struct Unchecked {
    /// The first in sorted order, so that the message does not depend on the order in which they were processed.
    first: Identity,
    /// Why the read was forbidden for that object, if it was.
    refusal: Option<Problem>,
    objects: usize,
    is_in_one_namespace: bool,
}

impl Unchecked {
    pub fn new(id: &Identity, refusal: Option<Problem>) -> Self {
        Self { first: id.clone(), refusal, objects: 1, is_in_one_namespace: true }
    }

    pub fn add(&mut self, id: &Identity, refusal: Option<Problem>) {
        self.objects += 1;
        self.is_in_one_namespace &= id.namespace == self.first.namespace;
        if *id < self.first {
            (self.first, self.refusal) = (id.clone(), refusal);
        }
    }

    /// The error, if a read was forbidden.
    pub fn problem(&self, need: RequiredData) -> Option<Problem> {
        Some(Problem::new(&self.refusal.as_ref()?.message).hint(self.advice(need)))
    }

    /// Says why the exit code is 3.
    pub fn warning(&self, need: RequiredData) -> Notice {
        let objects = match self.objects - 1 {
            0 => self.first.to_string(),
            more => format!("{} and {}", self.first, counted(more, "more object")),
        };
        let (lack, remedy) = lack_and_remedy(need);
        Notice::Warning(format!("not checked for want of {lack}: {objects}. {remedy}; or, {}", self.advice(need)))
    }

    /// The narrowest rule that covers them all.
    fn advice(&self, need: RequiredData) -> String {
        let id = &self.first;
        let mut keys = Vec::new();
        if need == RequiredData::Objects {
            keys.push(format!("kind: {}", quoted(&id.kind)));
        } else if self.objects == 1 && self.refusal.is_none() {
            keys.extend([format!("kind: {}", quoted(&id.kind)), format!("name: {}", quoted(&id.name))]);
        }
        rule_advice(need, keys, id.namespace.as_deref().filter(|_| self.is_in_one_namespace))
    }
}

fn lack_and_remedy(need: RequiredData) -> (&'static str, &'static str) {
    const ASK_CLUSTER: &str = "Ask the cluster";
    match need {
        RequiredData::Baseline => ("a baseline", "Give the manifests with -f"),
        RequiredData::HelmRelease => {
            ("the Helm release", "Give drift the manifests with -f, or in a dump save its Secrets too")
        }
        RequiredData::ManagedFields => {
            ("managedFields", "Save objects with --show-managed-fields, and apply untracked ones server-side")
        }
        RequiredData::Fields => ("fields that managedFields lists", "Save the objects whole"),
        RequiredData::ApiVersion => ("another API version", ASK_CLUSTER),
        RequiredData::Autoscalers => ("the autoscalers, which may have set the replicas", ASK_CLUSTER),
        RequiredData::Schema => ("a schema", ASK_CLUSTER),
        RequiredData::DeployerSettings => ("the deployer's settings", ASK_CLUSTER),
        RequiredData::Objects => ("the objects", ASK_CLUSTER),
    }
}

/// The warning for a type that was asked for, and of which the input has no object.
pub fn absent_type(term: &str) -> Notice {
    Notice::Warning(format!("not checked: the input has no object of the type {term}."))
}

/// How to accept that these kinds cannot be listed.
pub fn advice_on_kinds(resources: &[String], namespace: Option<&str>) -> String {
    rule_advice(RequiredData::Objects, vec![format!("kind: [{}]", resources.join(", "))], namespace)
}

fn rule_advice(need: RequiredData, mut keys: Vec<String>, namespace: Option<&str>) -> String {
    keys.insert(0, format!("what: {}", need.name()));
    keys.extend(namespace.map(|name| format!("namespace: {}", quoted(name))));
    format!(
        "to accept that, add this under acceptUnseen in the file of --config: - {{{}, reason: WHY}}",
        keys.join(", ")
    )
}

/// A JSON string is also one in YAML, where a bare name could be read as a number.
fn quoted(text: &str) -> Value {
    text.into()
}
