//! Chooses what an object is compared with, and works out who applied that.

use serde_json::Value;

use super::last_applied::{Trust, trust, writers};
use crate::model::entry::{Entry, Owner, labels};
use crate::model::lookup::Lookup;
use crate::model::manager::{CLIENT_SIDE_APPLY, Class, LAST_APPLIED_KEEPER};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::problem::{Note, Problem};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    File,
    LastApplied,
    Helm,
    Applier,
}

impl Source {
    /// Best first.
    pub const ALL: [Source; 4] = [Self::File, Self::LastApplied, Self::Helm, Self::Applier];

    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::LastApplied => "last-applied",
            Self::Helm => "helm",
            Self::Applier => "applier",
        }
    }
}

pub struct Baseline {
    pub source: Source,
    pub title: String,
    /// `None` for [`Source::Applier`], whose manifest we cannot see.
    pub declared: Option<Value>,
    /// The [tools](Owner::tool) whose writes are applications of this baseline.
    appliers: Vec<String>,
}

impl Baseline {
    pub fn is_applier(&self, owner: &Owner) -> bool {
        owner.manager == LAST_APPLIED_KEEPER
            || (owner.subresource.is_none()
                && (owner.role.class != Class::Manual || owner.manager != "kubectl")
                && self.appliers.iter().any(|tool| tool == owner.tool()))
    }

    pub fn api_version(&self) -> Option<&str> {
        self.declared.as_ref()?["apiVersion"].as_str()
    }

    /// Whether `path` goes through a list that the baseline spells out.
    pub fn declares_list_around(&self, path: &Path) -> bool {
        let list = path.iter().position(|element| element.is_item()).map(|depth| Path(path[..depth].to_vec()));
        list.zip(self.declared.as_ref()).is_some_and(|(list, declared)| list.find(declared).is_some())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ReleaseName {
    pub namespace: String,
    pub name: String,
}

impl ReleaseName {
    pub fn of(object: &Object) -> Option<Self> {
        let namespace = object.annotation("meta.helm.sh/release-namespace")?.into();
        Some(Self { namespace, name: object.annotation("meta.helm.sh/release-name")?.into() })
    }
}

/// An object's manifest in a deployed release.
pub struct HelmManifest {
    pub revision: u64,
    pub body: Value,
}

/// The best baseline, or only the `wanted` one, with notes on those that were passed over.
pub fn choose(
    object: &Object,
    file: Option<&Object>,
    wanted: Option<Source>,
    helm: &dyn Fn(&ReleaseName) -> Result<HelmManifest, Problem>,
) -> (Option<Baseline>, Vec<Note>) {
    let mut notes = Vec::new();
    let mut sources = Source::ALL.into_iter().filter(|source| wanted.is_none_or(|wanted| wanted == *source));
    let baseline = sources.find_map(|source| match source {
        Source::File => file.map(|file| from_file(object, file)),
        Source::LastApplied => from_annotation(object, wanted.is_some(), &mut notes),
        Source::Helm => from_release(object, helm, &mut notes),
        Source::Applier => from_appliers(object),
    });
    (baseline, notes)
}

fn tools<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Vec<String> {
    entries.into_iter().map(|entry| entry.owner.tool().to_string()).collect()
}

/// The file's applier is the deployer that holds the most of what it declares, or else the creator.
fn from_file(object: &Object, file: &Object) -> Baseline {
    let mut candidates: Vec<_> = object.entries.iter().filter(|entry| entry.owner.deploys()).collect();
    if candidates.is_empty() {
        candidates.extend(object.entries.iter().filter(|entry| entry.owner.creates()));
    }
    if candidates.len() > 1 {
        let lookup = Lookup::default();
        let held = |entry: &&Entry| {
            entry.fields.leaves().iter().filter(|path| lookup.find(&file.body, path).is_some()).count()
        };
        candidates = candidates.into_iter().max_by_key(held).into_iter().collect();
    }
    let title = file.origin.clone().unwrap_or_default();
    Baseline { source: Source::File, title, declared: Some(file.body.clone()), appliers: tools(candidates) }
}

fn from_annotation(object: &Object, insisted_on: bool, notes: &mut Vec<Note>) -> Option<Baseline> {
    let Some(declared) = object.last_applied()? else {
        notes.push(Note::new("unreadable-last-applied", "Last-applied is unreadable: it is not a JSON object."));
        return None;
    };
    let trust = trust(object, &declared);
    let code = match &trust {
        Trust::Sound(since) if !since.is_empty() => {
            let names = labels(since.iter().map(|entry| &entry.owner));
            notes.push(Note::new("applied-since", format!("{names} has applied since, so last-applied may be stale.")));
            ""
        }
        Trust::Sound(_) => "",
        Trust::Foreign => "foreign-last-applied",
        Trust::Rewritten(_) => "rewritten-last-applied",
        Trust::Stale(_) => "stale-last-applied",
    };
    if let Some(complaint) = trust.complaint() {
        notes.push(Note::new(code, complaint));
        if !insisted_on || matches!(trust, Trust::Foreign) {
            return None;
        }
    }
    let mut appliers = tools(writers(object));
    // Only kubectl's server-side apply leaves the annotation with no owner, or with its keeper.
    if object.entries.iter().any(|entry| entry.owner.manager == CLIENT_SIDE_APPLY) || appliers.is_empty() {
        appliers.push("kubectl".into());
    }
    Some(Baseline { source: Source::LastApplied, title: "last-applied".into(), declared: Some(declared), appliers })
}

fn from_release(
    object: &Object,
    helm: &dyn Fn(&ReleaseName) -> Result<HelmManifest, Problem>,
    notes: &mut Vec<Note>,
) -> Option<Baseline> {
    // Controllers copy Helm's annotations to what they make, as from a Deployment to its ReplicaSets.
    let is_copy = !object.entries.is_empty() && object.entries.iter().all(|e| e.owner.role.class == Class::Controller);
    let release = ReleaseName::of(object).filter(|_| !is_copy)?;
    match helm(&release) {
        Ok(manifest) => {
            // Programs that embed Helm write under their own names.
            let marker = Path::of(&["metadata", "annotations", "meta.helm.sh/release-name"]);
            let embedders =
                object.entries.iter().filter(|e| e.fields.contains(&marker) && e.owner.role.class != Class::Manual);
            Some(Baseline {
                source: Source::Helm,
                title: format!("Helm release {}, revision {}", release.name, manifest.revision),
                declared: Some(manifest.body),
                appliers: [vec!["Helm".into()], tools(embedders)].concat(),
            })
        }
        Err(problem) => {
            let message = format!("Helm release {} is no baseline: {}.", release.name, problem.message);
            notes.push(Note::new("helm-unreadable", message));
            None
        }
    }
}

fn from_appliers(object: &Object) -> Option<Baseline> {
    let appliers: Vec<_> = object.entries.iter().filter(|entry| entry.owner.deploys()).collect();
    let title = format!("applier {}", labels(appliers.iter().map(|entry| &entry.owner)));
    (!appliers.is_empty()).then(|| Baseline {
        source: Source::Applier,
        title,
        declared: None,
        appliers: tools(appliers),
    })
}
