//! What a run says of a side read that was forbidden or failed, and of anything else that it did not see.

use serde_json::Value;

use super::Notice;
use crate::analysis::surroundings::Sought;
use crate::model::config::Need;
use crate::model::named::Named;
use crate::model::object::Identity;
use crate::model::problem::{Problem, counted};

/// What was lost, in the same words for every object.
pub fn loss(sought: &Sought) -> String {
    match sought {
        Sought::Release(_) => "a Helm release was not read".into(),
        Sought::Version(api_version) => format!("an object was not read as {api_version}"),
        Sought::Schema => "a schema was not read".into(),
        Sought::Autoscalers => "autoscalers were not looked for".into(),
        Sought::Events => "events were not read".into(),
        Sought::ServedVersions => "discovery did not say which versions are served".into(),
        Sought::Unit(unit) => format!("the {} of an object was not read", unit.kind),
        Sought::Rollouts => "a workload's rollouts were not read".into(),
        Sought::Revisions(_) => "a Helm release's revisions were not read".into(),
        Sought::Workload => "the workload of a Pod was not read".into(),
        Sought::Step(Identity { kind, .. }) | Sought::StepAmong(kind) => {
            format!("a value was not followed to a {kind}")
        }
        Sought::DryRun => "a dry run was not made".into(),
    }
}

pub fn problem(sought: &Sought, cause: &Problem) -> Problem {
    cause.clone().about(loss(sought))
}

/// The objects of a run that lack the same thing, which no rule accepts.
pub struct Unchecked {
    /// The least of them, so that the words do not depend on the order of work.
    first: Identity,
    /// Why it was forbidden for that object, if it was.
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
    pub fn problem(&self, need: Need) -> Option<Problem> {
        Some(Problem::new(&self.refusal.as_ref()?.message).hint(self.advice(need)))
    }

    /// Says why the exit code is 3.
    pub fn warning(&self, need: Need) -> Notice {
        let objects = match self.objects - 1 {
            0 => self.first.to_string(),
            more => format!("{} and {}", self.first, counted(more, "more object")),
        };
        let (lack, remedy) = lack_and_remedy(need);
        Notice::Warning(format!("not checked for want of {lack}: {objects}. {remedy}; or, {}", self.advice(need)))
    }

    /// The narrowest rule that covers them all.
    fn advice(&self, need: Need) -> String {
        let id = &self.first;
        let mut keys = Vec::new();
        if self.objects == 1 && self.refusal.is_none() {
            keys.extend([format!("kind: {}", quoted(&id.kind)), format!("name: {}", quoted(&id.name))]);
        }
        rule_advice(need, keys, id.namespace.as_deref().filter(|_| self.is_in_one_namespace))
    }
}

fn lack_and_remedy(need: Need) -> (&'static str, &'static str) {
    const ASK_CLUSTER: &str = "Ask the cluster";
    match need {
        Need::Baseline => ("a baseline", "Give the manifests with -f"),
        Need::HelmRelease => ("the Helm release", "Save its Secrets too, or give drift the manifests with -f"),
        Need::ManagedFields => {
            ("managedFields", "Save objects with --show-managed-fields, and apply untracked ones server-side")
        }
        Need::Fields => ("fields that managedFields lists", "Save the objects whole"),
        Need::ApiVersion => ("another API version", ASK_CLUSTER),
        Need::Autoscalers => ("the autoscalers, which may have set the replicas", ASK_CLUSTER),
        Need::Schema => ("a schema", ASK_CLUSTER),
        Need::DeployerSettings => ("the deployer's settings", ASK_CLUSTER),
        Need::Objects => ("the objects", ASK_CLUSTER),
    }
}

pub fn absent_type(term: &str) -> Notice {
    Notice::Warning(format!("not checked: the input has no object of the type {term}."))
}

/// How to accept that these kinds cannot be listed.
pub fn advice_on_kinds(resources: &[String], namespace: Option<&str>) -> String {
    rule_advice(Need::Objects, vec![format!("kind: [{}]", resources.join(", "))], namespace)
}

fn rule_advice(need: Need, mut keys: Vec<String>, namespace: Option<&str>) -> String {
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
