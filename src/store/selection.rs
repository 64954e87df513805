//! Which objects a run is about.

use std::fmt;
use std::path::PathBuf;

use crate::model::catalog::term_matches;
use crate::model::labels::LabelSelector;
use crate::model::object::Identity;
use crate::model::problem::Problem;

#[derive(Clone)]
pub struct Target {
    /// A type or category, as typed.
    pub term: String,
    pub name: Option<String>,
}

impl Target {
    pub fn means(&self, id: &Identity) -> bool {
        self.name.as_ref().is_none_or(|name| *name == id.name) && term_matches(&self.term, id)
    }

    pub fn not_in_input(&self) -> Problem {
        Problem::new(format!("{self} is not in the input"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.term)?;
        self.name.iter().try_for_each(|name| write!(f, "/{name}"))
    }
}

#[derive(Clone)]
pub enum ManifestSource {
    Files(Vec<PathBuf>),
    /// A folder for kubectl to build.
    Kustomization(PathBuf),
}

impl Default for ManifestSource {
    fn default() -> Self {
        Self::Files(Vec::new())
    }
}

impl ManifestSource {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Files(files) if files.is_empty())
    }

    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::Files(files) => files,
            Self::Kustomization(_) => &[],
        }
    }
}

#[derive(Clone, Default)]
pub struct Selection {
    pub targets: Vec<Target>,
    /// Every kind is meant, and none is named.
    pub all_kinds: bool,
    /// As the user gave it.
    pub namespace: Option<String>,
    pub all_namespaces: bool,
    pub labels: Option<String>,
    pub fields: Option<String>,
    /// Files of saved objects. With any, no cluster is asked.
    pub saved: Vec<PathBuf>,
    /// They name the objects.
    pub manifests: ManifestSource,
    pub recursive: bool,
}

impl Selection {
    pub fn is_offline(&self) -> bool {
        !self.saved.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.manifests.is_empty() && self.saved.is_empty()
    }

    pub fn names_objects(&self) -> bool {
        self.targets.iter().any(|target| target.name.is_some())
    }

    /// Whether it has every object of its kinds, so that most of what explains them will be needed.
    pub fn takes_whole_kinds(&self) -> bool {
        !self.names_objects() && self.manifests.is_empty() && self.labels.is_none()
    }

    pub fn is_one_object(&self) -> bool {
        matches!(self.targets[..], [Target { name: Some(_), .. }])
    }

    /// For objects in files, which no server can select.
    pub fn label_selector(&self) -> Result<LabelSelector, Problem> {
        LabelSelector::parse(self.labels.as_deref().unwrap_or_default())
    }

    /// As in kubectl, a manifest's own namespace holds, and `-n` must not contradict it.
    pub fn namespace_for(&self, manifest: &Identity) -> Result<Option<String>, Problem> {
        match (&manifest.namespace, &self.namespace) {
            (Some(own), Some(flag)) if own != flag => {
                Err(Problem::new(format!("its namespace \"{own}\" does not match -n {flag}")).hint("leave -n out"))
            }
            (own, flag) => Ok(own.clone().or(flag.clone())),
        }
    }
}
