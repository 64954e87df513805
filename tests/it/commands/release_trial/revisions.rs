//! Seeded next revisions. Each changes, drops and adds objects, and has one twist that may make the deploy fail.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::lab::{config_map, deployment};
use crate::support::tools::Tool;

pub const UNKNOWN_KIND: &str = "Unknown";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Twist {
    FirstInstall,
    Plain,
    /// It gains an object that someone has created by hand.
    ExistingObject,
    /// It gains an object that another release has.
    OthersObject,
    /// An earlier upgrade was killed.
    Pending,
    InvalidObject,
    ImmutableField,
    UnknownKind,
    /// In an object that is new.
    UnknownField,
    /// In an object that exists.
    MisspeltField,
    MissingNamespace,
    Hook,
    InvalidHook,
}

impl Twist {
    /// There are as many as makes no multiple of a round's revisions, so each comes at each place in a round.
    pub const ALL: [Self; 14] = [
        Self::Plain,
        Self::ExistingObject,
        Self::InvalidObject,
        Self::Pending,
        Self::Hook,
        Self::UnknownKind,
        Self::ImmutableField,
        Self::Plain,
        Self::OthersObject,
        Self::UnknownField,
        Self::InvalidHook,
        Self::Plain,
        Self::MisspeltField,
        Self::MissingNamespace,
    ];

    pub fn suits(self, tool: Tool) -> bool {
        self != Self::Pending || !tool.is_argo()
    }
}

pub struct NextRevision {
    pub twist: Twist,
    pub manifests: Vec<Value>,
}

impl NextRevision {
    pub fn first(manifests: &[Value]) -> Self {
        Self { twist: Twist::FirstInstall, manifests: manifests.to_vec() }
    }

    /// `number` tells the revisions of one round apart.
    pub fn random(rng: &mut Rng, deployed: &[Value], twist: Twist, number: usize) -> Self {
        let mut manifests = deployed.to_vec();
        manifests.retain(|manifest| !is_for_a_twist(manifest));
        for _ in 0..rng.usize(..=manifests.len().min(6) / 3) {
            manifests.remove(rng.usize(..manifests.len()));
        }
        for manifest in manifests.iter_mut().filter(|manifest| manifest["kind"] != "Job") {
            change(rng, manifest, number);
        }
        manifests.push(config_map(&format!("added-{number}"), json!({"a": "1"})));

        let mut revision = Self { twist, manifests };
        revision.add_twist(rng, &format!("twist-{number}"));
        revision
    }

    /// The object that the twist adds, if it adds one.
    pub fn added_by_twist(&self) -> Option<&Value> {
        self.manifests.last().filter(|manifest| is_for_a_twist(manifest))
    }

    fn add_twist(&mut self, rng: &mut Rng, name: &str) {
        let (valid, invalid) = (config_map(name, json!({"a": "1"})), config_map(name, json!({"not a key": "1"})));
        let with_metadata = |mut manifest: Value, key: &str, value: Value| {
            manifest["metadata"][key] = value;
            manifest
        };
        let as_hook = |manifest| with_metadata(manifest, "annotations", json!({"helm.sh/hook": "pre-upgrade"}));

        let added = match self.twist {
            Twist::FirstInstall | Twist::Plain | Twist::Pending => return,
            Twist::ImmutableField => return self.change_immutable_field(rng),
            Twist::MisspeltField => {
                return rng.choice(&mut self.manifests).unwrap()["metadata"]["lables"] = json!({"a": "1"});
            }
            Twist::ExistingObject | Twist::OthersObject => valid,
            Twist::InvalidObject => invalid,
            Twist::UnknownKind => {
                json!({"apiVersion": "none.example.com/v1", "kind": UNKNOWN_KIND, "metadata": {"name": name}})
            }
            Twist::UnknownField => deployment(name, json!({"replicas": 0, "replica": 1}), json!({})),
            Twist::MissingNamespace => with_metadata(valid, "namespace", "no-such-namespace".into()),
            Twist::Hook => as_hook(valid),
            Twist::InvalidHook => as_hook(invalid),
        };
        self.manifests.push(added);
    }

    /// An application with no workload and no binding is left as it is.
    fn change_immutable_field(&mut self, rng: &mut Rng) {
        let has_selector = |manifest: &Value| manifest["apiVersion"] == "apps/v1";
        let candidates = self.manifests.iter_mut().filter(|one| has_selector(one) || one["roleRef"].is_object());
        let Some(manifest) = rng.choice(candidates.collect::<Vec<_>>()) else { return };

        if has_selector(manifest) {
            manifest["spec"]["selector"]["matchLabels"]["track"] = "new".into();
            manifest["spec"]["template"]["metadata"]["labels"]["track"] = "new".into();
        } else {
            manifest["roleRef"]["name"] = "another".into();
        }
    }
}

fn is_for_a_twist(manifest: &Value) -> bool {
    manifest["metadata"]["name"].as_str().is_some_and(|name| name.starts_with("twist-"))
}

fn change(rng: &mut Rng, manifest: &mut Value, number: usize) {
    if rng.u8(..4) == 0 {
        manifest["metadata"]["labels"]["example.com/revision"] = number.to_string().into();
    }
    if let Some(container) = manifest.pointer_mut("/spec/template/spec/containers/0").filter(|_| rng.bool()) {
        container["image"] = format!("next:{number}").into();
    }
}
