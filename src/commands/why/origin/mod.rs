//! Finds where a field's value comes from, and so where to change it for good.
//!
//! The value is followed from object to object, for example from a Pod to its ReplicaSet and on to the Deployment.
//! That path is the field's trail. At the last object it goes on to the Helm release or the repository that declares
//! the value, or else ends with a reason. The result is an [`Origin`].
//!
//! - `walk` follows the trails, and gives the order in which the rules are tried on each object.
//! - `tracer` holds what those rules share, and `reads` fetches the other objects.
//! - The rules are in `autoscalers`, `template` (with `controllers`) and `manifest`. `server_set` recognises the
//!   values that no client sent.
//! - `env_from` finds the ConfigMap or Secret at which the trail of a variable in `envFrom` starts.
//! - `helm_values` finds the Helm template and values keys of a field, and `source` adds the Flux or Argo CD source.
//! - `report` puts the steps in words, `ending` says why the trail ends, and `advice` where to change the value.

mod advice;
mod autoscalers;
mod controllers;
mod ending;
mod env_from;
mod helm_values;
mod manifest;
mod reads;
mod report;
mod server_set;
mod source;
mod template;
mod tracer;
mod walk;

use serde_json::Value;

pub use self::advice::where_to_change;
pub use self::env_from::{Variable, VariableSearch, find_variable};
pub use self::report::OriginReport;
use self::server_set::ServerCause;
use self::source::Source;
pub use self::walk::{trace, trace_variable};
use crate::commands::drift::{BaselineSource, DriftChange};
use crate::model::entry::Owners;
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::store::ReadError;

/// Where one field's value comes from.
pub struct Origin {
    /// From the object that was asked about outwards. That object itself is not among them.
    steps: Vec<Step>,
    /// The last object on the trail that has the value.
    last_object: Identity,
    pub end: OriginEnd,
    /// What the last object is made from, and so where a change lasts.
    source: Source,
}

impl Origin {
    pub fn has_autoscaler(&self) -> bool {
        self.source.autoscaler.is_some()
    }

    /// Whether a controller made the object that was asked about, or the last one.
    pub fn passes_controller(&self) -> bool {
        let is_controller = |step: &Step| matches!(step, Step::Object(step) if step.link == Link::Controller);
        self.source.controller.is_some() || self.steps.iter().any(is_controller)
    }
}

/// One step of a trail inside the cluster.
enum Step {
    Object(ObjectStep),
    /// An HPA or a KEDA ScaledObject.
    Autoscaler {
        id: Identity,
        is_guess: bool,
    },
    ServerSet {
        cause: ServerCause,
        is_guess: bool,
    },
}

/// Another object that the value comes from.
struct ObjectStep {
    link: Link,
    id: Identity,
    /// Where the value is in it. `None` if that is not known.
    path: Option<Path>,
    /// Its number in `kubectl rollout history`.
    rollout: Option<u64>,
    owners: Owners,
}

/// How one object leads to the next.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// It was made from the next one's template.
    Controller,
    /// A variable names the next one in `valueFrom`.
    ValueFrom,
    /// A container names the next one in `envFrom`. See [`Variable`].
    EnvFrom { may_be_overridden: bool },
}

/// Why a trail goes no further than its last object.
pub enum OriginEnd {
    /// The object's source declares the value.
    Declared,
    HandEdit(Box<UndeclaredValue>),
    /// A program other than the object's deployer or controller wrote it.
    OtherWriter(Box<UndeclaredValue>),
    /// It is declared but absent, or nothing says who made it differ.
    Unexplained(Box<UndeclaredValue>),
    CreatedByHand(Owners),
    ServerSet(ServerCause),
    Autoscaled(Identity),
    /// The deployer adds this label or annotation to everything that it deploys.
    DeployerMetadata,
    Status,
    /// The controller of this workload adds it to what the template says.
    Generated(Identity),
    /// The template in this object has changed since the last object was made from it.
    Outdated(Identity),
    /// The last object has this controller, whose templates we do not know.
    OtherController(Identity),
    /// The ownerReferences lead back to this object.
    Cycle(Identity),
    /// The next object could not be read.
    Unread(Identity, ReadError),
    /// The owner was deleted, and another object has its name.
    OwnerReplaced(Identity),
    /// This ConfigMap or Secret lacks the key that `valueFrom` names.
    MissingKey(Identity),
    /// Nothing records who wrote it.
    Untracked,
}

/// A live value that did not come from the object's manifest or template, and what that says instead.
pub struct UndeclaredValue {
    owners: Owners,
    declaration: Declaration,
    /// The declared value and its path. `None` if there is none, or it must not be shown.
    declared: Option<(Path, Value)>,
    /// The drift that the field is part of. It has no values, as many fields can share one large change.
    change: Option<DriftChange>,
}

/// The manifest or template that a field is compared with.
enum Declaration {
    None,
    /// `has_field` is `None` if the manifest's content is not known.
    Manifest {
        source: BaselineSource,
        has_field: Option<bool>,
    },
    Template {
        parent: Identity,
        has_field: bool,
    },
}

/// Such as `Kustomization flux-system/apps`, which is how Flux and Argo CD name their resources.
fn kind_and_name(id: &Identity) -> String {
    match &id.namespace {
        Some(namespace) => format!("{} {namespace}/{}", id.kind, id.name),
        None => format!("{} {}", id.kind, id.name),
    }
}

/// Such as `a, b or c`. After the first few names, the rest are only counted.
fn join_names(names: &[String], conjunction: &str) -> String {
    const MAX: usize = 4;
    match names {
        [] => String::new(),
        [only] => only.clone(),
        _ if names.len() > MAX => format!("{} {conjunction} {} more", names[..MAX].join(", "), names.len() - MAX),
        [others @ .., last] => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

#[test]
fn a_long_list_of_names_ends_in_a_count() {
    let names = ["a", "b", "c", "d", "e", "f"].map(String::from);
    assert_eq!(join_names(&names[..1], "or"), "a");
    assert_eq!(join_names(&names[..4], "or"), "a, b, c or d");
    assert_eq!(join_names(&names, "and"), "a, b, c, d and 2 more");
}
