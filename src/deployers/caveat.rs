//! What a deployer has to say about an object, besides what its apply does.

/// Why a tool that reconciles by itself will not do so here.
#[derive(Clone, Copy, PartialEq)]
pub enum IdleReason {
    /// This label or annotation excludes the object.
    Excluded(&'static str),
    Suspended,
    NoDriftCorrection,
    NoSelfHeal,
    /// The release's own resource is not in this cluster.
    ResourceAbsent,
}

impl IdleReason {
    /// Whether even a new commit changes nothing.
    pub fn stops_every_apply(self) -> bool {
        matches!(self, Self::Excluded(_) | Self::Suspended)
    }
}

/// Why a manifest is not applied in the ordinary way, or why we cannot know how it is applied.
#[derive(Clone, PartialEq)]
pub enum Caveat {
    /// It is a hook, and so no part of the release. `runs` is whether this deploy has one of its events.
    Hook { runs: bool },
    /// The live object belongs to no release.
    HelmAdoption,
    /// The patch starts from an old manifest that was not read. That `decides_all` of a two-way patch.
    OldManifestUnknown { decides_all: bool },
    /// The newest revision was never deployed.
    Unfinished { revision: u64, status: String },
    /// The release, a resource of that `kind`, changes manifests by these `settings` before it applies them.
    /// `build_command` prints them as they are applied.
    Transforms { kind: &'static str, settings: Vec<&'static str>, build_command: &'static str },
    /// The tool ignores fields by jq expressions, which we cannot evaluate.
    JqRules,
}

impl Caveat {
    pub fn prevents_prediction(&self) -> bool {
        matches!(self, Self::OldManifestUnknown { decides_all: true } | Self::JqRules)
    }

    /// Whether it matters only to a manifest that the user brings.
    pub fn is_about_files(&self) -> bool {
        matches!(self, Self::Transforms { .. })
    }

    /// Whether it matters only to `plan`.
    pub fn is_about_plans(&self) -> bool {
        matches!(self, Self::Hook { .. } | Self::HelmAdoption | Self::OldManifestUnknown { decides_all: false })
    }
}
