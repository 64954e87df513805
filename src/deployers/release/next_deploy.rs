//! The next deploy of a whole release: how each of its objects is written, and what makes the tool refuse all of them.
//! Each tool implements [`NextDeploy`] in its own folder.

use std::collections::HashSet;

use super::ReleaseId;
use crate::deployers::kubectl::last_applied::LastApplied;
use crate::deployers::{AnyDeployer, ClientOptions, DetectionDepth, DetectionInput, ReleaseReader};
use crate::model::object::{Identity, Object};

/// What a release does with a new set of manifests.
pub trait NextDeploy {
    /// How it writes an object, whoever deploys that now.
    fn deployer(&self, object: InputObject, options: &ClientOptions, reader: &dyn ReleaseReader) -> AnyDeployer;

    /// The number that it will have, if the tool numbers its deploys.
    fn next_revision(&self) -> Option<u64>;

    /// Whether its settings tell the tool to create the namespace that it deploys to.
    fn creates_namespace(&self) -> bool;

    /// Whether the tool has the server try every object before it writes any.
    fn dry_runs_first(&self) -> bool;

    /// What the tool's own checks find before it sends anything.
    fn refusals(&self, input: &DeployInput) -> Vec<Refusal>;
}

/// A manifest, in the namespace in which it would be applied, and its live object.
#[derive(Clone, Copy)]
pub struct InputObject<'a> {
    pub manifest: &'a Object,
    pub live: Option<&'a Object>,
}

impl<'a> InputObject<'a> {
    /// The object from which a deployer learns how it has been written so far.
    pub(in crate::deployers) fn current(self) -> &'a Object {
        self.live.unwrap_or(self.manifest)
    }
}

/// The manifests of a release's next deploy.
pub struct DeployInput<'a> {
    pub objects: Vec<InputObject<'a>>,
    /// Whether the server has an object's kind in that API version. Saved files cannot show that it lacks one.
    pub is_served: &'a dyn Fn(&Identity) -> bool,
    /// Whether the input declares an object more than once.
    pub is_repeated: &'a dyn Fn(&Identity) -> bool,
    /// Helm is given `--take-ownership`.
    pub takes_ownership: bool,
}

impl DeployInput<'_> {
    /// A refusal for each object that is declared more than once.
    pub(in crate::deployers) fn repeats(&self) -> Vec<Refusal> {
        let ids = self.objects.iter().map(|object| &object.manifest.id);
        ids.filter(|id| (self.is_repeated)(id)).cloned().map(Refusal::Repeated).collect()
    }

    /// A refusal for each of `objects` whose kind the server lacks, unless a CRD that `is_sent_first` defines it.
    pub(in crate::deployers) fn unknown_kinds<'o>(
        &self,
        objects: impl Iterator<Item = &'o InputObject<'o>>,
        is_sent_first: impl Fn(&InputObject) -> bool,
    ) -> Vec<Refusal> {
        let definitions = || self.objects.iter().filter(|one| one.manifest.id.kind == "CustomResourceDefinition");
        let defined: HashSet<_> = definitions().filter_map(defined_kind).collect();
        let defined_first: HashSet<_> =
            definitions().filter(|one| is_sent_first(one)).filter_map(defined_kind).collect();

        let mut refusals = Vec::new();
        for id in objects.map(|object| &object.manifest.id).filter(|id| !(self.is_served)(id)) {
            let kind = (id.group(), id.kind.as_str());
            if !defined_first.contains(&kind) {
                refusals.push(Refusal::UnknownKind { id: id.clone(), has_definition: defined.contains(&kind) });
            }
        }
        refusals
    }
}

fn defined_kind<'a>(definition: &InputObject<'a>) -> Option<(&'a str, &'a str)> {
    let spec = &definition.manifest.body["spec"];
    spec["group"].as_str().zip(spec["names"]["kind"].as_str())
}

/// Why a tool writes nothing of a release.
#[derive(Clone)]
pub enum Refusal {
    /// Helm's newest revision has a status that no upgrade can follow.
    Unfinished {
        revision: u64,
        status: String,
    },
    InvalidName,
    /// The object is new to a Helm release, and exists without the marks of that release.
    NotOwned {
        id: Identity,
        owner: Option<ReleaseId>,
    },
    /// The object is another Application's, and this one is told to fail on that.
    Shared {
        id: Identity,
        owner: ReleaseId,
    },
    /// With `has_definition`, the input has the kind's CRD, but the tool does not send that first.
    UnknownKind {
        id: Identity,
        has_definition: bool,
    },
    /// Helm cannot read the manifest that it starts from, since the server has lost this object's API.
    RemovedKind {
        id: Identity,
        revision: u64,
    },
    /// Neither the manifest nor the release names a namespace for the object.
    NoNamespace(Identity),
    /// The tool has found a fault in the release's own resource.
    InvalidSpec,
    /// The input declares the object more than once.
    Repeated(Identity),
    /// The object fails the dry run that the tool makes first.
    FailedDryRun(Identity),
}

impl Refusal {
    /// The object of the input that causes it.
    pub fn object(&self) -> Option<&Identity> {
        match self {
            Self::NotOwned { id, .. } | Self::Shared { id, .. } | Self::UnknownKind { id, .. } => Some(id),
            Self::NoNamespace(id) | Self::Repeated(id) | Self::FailedDryRun(id) => Some(id),
            Self::Unfinished { .. } | Self::InvalidName | Self::InvalidSpec | Self::RemovedKind { .. } => None,
        }
    }
}

/// Builds a deployer from an object, with every read allowed.
pub(in crate::deployers) fn with_detection_input<T>(
    object: &Object,
    reader: &dyn ReleaseReader,
    build: impl FnOnce(&DetectionInput) -> T,
) -> T {
    let last_applied = LastApplied::of(object);
    build(&DetectionInput { object, last_applied: last_applied.as_ref(), reader, depth: DetectionDepth::Settings })
}
