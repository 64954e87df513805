//! The whole that a tool deploys an object as part of, and what it deletes from that.

use std::fmt;

use crate::model::object::{Identity, Object};

/// A Helm release, or a Kustomization, HelmRelease or Application.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Unit {
    pub kind: &'static str,
    /// `None` where the object's marks do not say.
    pub namespace: Option<String>,
    pub name: String,
}

/// A Helm release, by the namespace that has its records.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ReleaseName {
    pub namespace: String,
    pub name: String,
}

const RELEASE: &str = "release";

impl Unit {
    pub fn of_release(release: ReleaseName) -> Self {
        Self { kind: RELEASE, namespace: Some(release.namespace), name: release.name }
    }

    /// Helm's own has only its records. The others are resources, with settings.
    pub fn is_release(&self) -> bool {
        self.kind == RELEASE
    }

    /// The one that Flux names in the labels under `group`.
    pub(super) fn labelled(kind: &'static str, group: &str, object: &Object) -> Option<Self> {
        let namespace = object.label(&format!("{group}/namespace"))?;
        Some(Self { kind, namespace: Some(namespace.into()), name: object.label(&format!("{group}/name"))?.into() })
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// What a unit held when it was last deployed.
pub struct Inventory {
    pub ids: Vec<Identity>,
    /// Where those that name no namespace are, if their kind has namespaces.
    pub namespace: Option<String>,
    pub prunes: bool,
    pub spares: fn(&Object, &Unit) -> Option<KeepReason>,
}

/// Why an object that has left its unit is not deleted.
#[derive(Clone, Copy)]
pub enum KeepReason {
    Switch(&'static str),
    PruningIsOff,
    Disowned,
}
