//! What a deployer has to say about an object, besides what its apply does.

/// Why a tool that reconciles by itself will not do so here.
#[derive(Clone, Copy, PartialEq)]
pub enum IdleReason {
    /// This label or annotation excludes the object.
    Excluded(&'static str),
    /// It comes from a chart's `crds/` folder, which Helm sends only when it installs.
    InCrdsFolder,
    Suspended,
    NoDriftCorrection,
    NoSelfHeal,
    /// It does not heal, but syncs each revision once, and has had no cause to sync the current one.
    RevisionNotSynced,
    /// Its rules hide every difference that it would otherwise heal.
    DifferencesIgnored,
    /// The release's own resource is not in this cluster.
    ResourceAbsent,
}

impl IdleReason {
    /// Whether even a new commit changes nothing.
    pub fn stops_every_apply(self) -> bool {
        matches!(self, Self::Excluded(_) | Self::InCrdsFolder | Self::Suspended)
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
    Transforms { kind: &'static str, settings: Vec<&'static str>, build_command: Option<&'static str> },
    /// The release decrypts values of the manifest, and we cannot.
    Encrypted,
    /// The manifest is an encrypted Secret, and its release does not decrypt.
    NotDecrypted,
    /// The release, a resource of that `kind`, deploys to a cluster that need not be this one.
    OtherCluster { kind: &'static str },
    /// The tool ignores fields by a jq expression that we cannot evaluate.
    JqRules,
    /// The rules by which the tool ignores fields in all its releases were not read.
    IgnoreRulesUnread,
    /// The release has this condition, which can stop its whole deploy.
    SyncBlocked(&'static str),
    /// The object has left the release's source, and is still there.
    NoLongerDeclared,
    /// The release's deploys keep the live values of some of the object's fields.
    RespectsIgnoreRules,
    /// The last deploy kept live values and stored them as its own, so a hand edit can pass for a declared value.
    LastAppliedHasLiveValues,
    /// Versions of the tool differ here, as the sentence says.
    DependsOnVersion(&'static str),
}

impl Caveat {
    pub fn prevents_prediction(&self) -> bool {
        matches!(
            self,
            Self::OldManifestUnknown { decides_all: true }
                | Self::Transforms { .. }
                | Self::OtherCluster { .. }
                | Self::JqRules
                | Self::IgnoreRulesUnread
                | Self::SyncBlocked(_)
                | Self::NoLongerDeclared
                | Self::DependsOnVersion(_)
        )
    }

    /// Whether a part of the request had to be guessed, so that a dry run of it proves little.
    pub fn makes_request_a_guess(&self) -> bool {
        self.prevents_prediction() || matches!(self, Self::OldManifestUnknown { .. } | Self::Encrypted)
    }

    /// Whether it matters only to a manifest that the user brings.
    pub fn is_about_files(&self) -> bool {
        matches!(self, Self::Transforms { .. } | Self::Encrypted | Self::NotDecrypted)
    }

    /// Whether it matters only to `plan`.
    pub fn is_about_plans(&self) -> bool {
        matches!(self, Self::Hook { .. } | Self::HelmAdoption | Self::OldManifestUnknown { decides_all: false })
    }
}
