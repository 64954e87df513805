//! Which objects a run is about: the types, names, namespace, selectors and files that the user gave.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::model::catalog::{similar_built_in, term_matches};
use crate::model::labels::LabelSelector;
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;

/// A type from the command line, with the name of one object if the user gave one.
#[derive(Clone)]
pub struct Target {
    /// A type or category, as typed.
    pub term: String,
    pub name: Option<String>,
}

impl Target {
    /// Whether the error says that the object of this name does not exist.
    pub fn is_not_found_by(&self, problem: &Problem) -> bool {
        let Some(name) = &self.name else { return false };
        *problem == self.not_in_input() || problem.message.contains(&format!("\"{name}\" not found"))
    }

    pub fn matches(&self, id: &Identity) -> bool {
        self.name.as_ref().is_none_or(|name| *name == id.name) && term_matches(&self.term, id)
    }

    /// Keeps only the objects that it matches. If none has its type, it keeps them all and returns false.
    pub fn pick_from(&self, objects: &mut Vec<Object>) -> Result<bool, Problem> {
        if !objects.iter().any(|object| term_matches(&self.term, &object.id)) {
            return Ok(false);
        }
        objects.retain(|object| self.matches(&object.id));
        if objects.is_empty() { Err(self.not_in_input()) } else { Ok(true) }
    }

    pub fn not_in_input(&self) -> Problem {
        let hint = similar_built_in(&self.term).map(|meant| format!("did you mean the type {meant}?"));
        Problem { hint, ..Problem::new(format!("{self} is not in the input")) }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.term)?;
        self.name.iter().try_for_each(|name| write!(f, "/{name}"))
    }
}

/// The release that `--for` names.
#[derive(Clone)]
pub struct ReleaseTarget {
    /// The usual name of its kind.
    pub kind: &'static str,
    pub name: String,
}

impl fmt::Display for ReleaseTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// The manifests of `-f` or `-k`.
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

    /// Whether another command can read the same manifests, as it cannot those from a pipe.
    pub fn can_be_read_again(&self) -> bool {
        let is_on_disk = |path: &PathBuf| (path.is_file() || path.is_dir()) && !path.starts_with("/dev");
        self.files().iter().all(|path| path.as_os_str() != "-" && is_on_disk(path))
    }

    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::Files(files) => files,
            Self::Kustomization(_) => &[],
        }
    }
}

/// The objects that the user asked for.
#[derive(Clone, Default)]
pub struct Selection {
    pub targets: Vec<Target>,
    /// Every kind is selected, and `targets` is empty.
    pub all_kinds: bool,
    /// Its objects are selected, in any namespace. `namespace` is then where it is kept.
    pub release: Option<ReleaseTarget>,
    /// The value of `-n`. The context's namespace is not filled in.
    pub namespace: Option<String>,
    pub all_namespaces: bool,
    pub labels: Option<String>,
    pub fields: Option<String>,
    /// The files of `-i`. If there are any, no cluster is contacted.
    pub saved: Vec<PathBuf>,
    /// The manifests, whose live objects are selected.
    pub manifests: ManifestSource,
    pub recursive: bool,
}

impl Selection {
    pub fn is_offline(&self) -> bool {
        !self.saved.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.manifests.is_empty() && self.saved.is_empty() && self.release.is_none()
    }

    pub fn names_objects(&self) -> bool {
        self.targets.iter().any(|target| target.name.is_some())
    }

    /// Whether every object of the kinds is selected. Side reads are then cheaper as lists than as gets.
    pub fn takes_whole_kinds(&self) -> bool {
        !self.names_objects() && self.manifests.is_empty() && self.labels.is_none() && self.release.is_none()
    }

    pub fn is_one_object(&self) -> bool {
        matches!(self.targets[..], [Target { name: Some(_), .. }])
    }

    /// The arguments that select the same manifests, for kubectl or for us. They are not quoted.
    pub fn manifest_arguments(&self, spell: fn(&Path) -> String) -> Vec<String> {
        let mut arguments = match &self.manifests {
            ManifestSource::Files(files) => files.iter().flat_map(|file| ["-f".into(), spell(file)]).collect(),
            ManifestSource::Kustomization(folder) => vec!["-k".into(), spell(folder)],
        };

        arguments.extend(self.recursive.then(|| "-R".into()));
        for (flag, value) in [("-l", &self.labels), ("-n", &self.namespace)] {
            arguments.extend(value.iter().flat_map(|value| [flag.into(), value.clone()]));
        }
        arguments
    }

    /// The selector of `-l`, for objects in files. In a cluster the server applies it.
    pub fn label_selector(&self) -> Result<LabelSelector, Problem> {
        LabelSelector::parse(self.labels.as_deref().unwrap_or_default())
    }

    /// As in kubectl, a manifest's own namespace holds, and `-n` must not contradict it. A release may have objects in
    /// any namespace.
    pub fn namespace_for(&self, manifest: &Identity) -> Result<Option<String>, Problem> {
        match (&manifest.namespace, &self.namespace) {
            (Some(own), Some(flag)) if own != flag && self.release.is_none() => {
                Err(Problem::new(format!("its namespace \"{own}\" does not match -n {flag}")).hint("leave -n out"))
            }
            (own, flag) => Ok(own.clone().or(flag.clone())),
        }
    }
}
