//! What a deployer has to say about an object, beside what its apply does.

use crate::model::reading::Miss;

/// Why a tool that reconciles by itself will not do so here.
#[derive(Clone, Copy, PartialEq)]
pub enum Idleness {
    /// This switch excludes the object.
    Excluded(&'static str),
    Suspended,
    NoDriftCorrection,
    NoSelfHeal,
    /// The unit is not in this cluster.
    UnitAbsent,
}

impl Idleness {
    /// Whether even a new commit changes nothing.
    pub fn stops_every_apply(self) -> bool {
        matches!(self, Self::Excluded(_) | Self::Suspended)
    }
}

/// What keeps a manifest from being applied in the ordinary way, or us from knowing how it is.
#[derive(Clone, PartialEq)]
pub enum Caveat {
    /// It runs at its events, and is no part of the release.
    Hook {
        runs: bool,
    },
    /// The live object belongs to no release.
    HelmAdoption,
    /// The patch starts from an old manifest that was not read.
    OldManifestUnknown {
        decides_all: bool,
    },
    /// The newest revision was never deployed.
    Unfinished {
        revision: u64,
        status: String,
    },
    /// The tool changes manifests by these settings before it applies them.
    Transforms(Vec<&'static str>),
    JqRules,
}

impl Caveat {
    pub fn clouds_prediction(&self) -> bool {
        matches!(self, Self::OldManifestUnknown { decides_all: true } | Self::JqRules)
    }

    /// Whether it matters only to a manifest that the user brings.
    pub fn is_about_files(&self) -> bool {
        matches!(self, Self::Transforms(_))
    }

    pub fn is_about_plans(&self) -> bool {
        matches!(self, Self::Hook { .. } | Self::HelmAdoption | Self::OldManifestUnknown { decides_all: false })
    }
}

/// Why a tool that keeps records has none for an object.
#[derive(Clone)]
pub enum NoRecord {
    Release {
        name: String,
        miss: Miss,
    },
    NotInRelease {
        name: String,
        revision: u64,
    },
    /// It may be in a document that could not be read.
    Unreadable {
        name: String,
        cause: String,
    },
}

impl NoRecord {
    /// Whether its read was forbidden or failed, which whoever made the read reports.
    pub fn is_gap(&self) -> bool {
        matches!(self, Self::Release { miss: Miss::Forbidden(_) | Miss::Failed(_), .. })
    }
}
