//! The manifests that `-f` names, each paired with its live object from the cluster or from `-i`.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::PathBuf;

use super::output::Output;
use super::pipeline::{self, Pace};
use super::session::Session;
use super::source::Source;
use crate::cluster::{Cluster, Resource};
use crate::input::files;
use crate::model::object::Object;
use crate::model::problem::{Problem, abridged};

pub struct Pair {
    pub manifest: Object,
    pub live: Option<Object>,
    /// `None` offline, and for a kind whose definition is in the same input.
    pub resource: Option<Resource>,
}

impl Pair {
    pub fn not_found(&self) -> Problem {
        Problem::new(format!("{} not found", self.manifest.id))
            .hint("`kubectl owners plan -f` shows what applying it would do")
    }
}

pub struct Declared<'a> {
    session: &'a Session,
    manifests: Vec<Object>,
    /// What `-i` holds, by name.
    saved: HashMap<String, Vec<Object>>,
    /// From `-n`.
    namespace: Option<String>,
}

fn read_all(paths: &[PathBuf], recursive: bool, output: &mut Output) -> Vec<Object> {
    let mut objects = Vec::new();
    _ = files::read(paths, recursive, &mut |document| {
        for object in document.parse() {
            object.map_or_else(|problem| output.problem(problem), |object| objects.push(object));
        }
        ControlFlow::Continue(())
    });
    objects
}

impl<'a> Declared<'a> {
    pub fn read(source: &Source, session: &'a Session, output: &mut Output) -> Result<Self, Problem> {
        let labels = source.labels()?;
        let mut saved = HashMap::<_, Vec<_>>::new();
        for object in read_all(&source.saved.input, source.saved.recursive, output) {
            object.damage.iter().for_each(|problem| output.problem(problem.clone()));
            saved.entry(object.id.name.clone()).or_default().push(object);
        }
        // An object that is missing only because its file is damaged must not pass for deleted.
        if saved.is_empty() && output.has_problems() {
            return Ok(Self { session, manifests: Vec::new(), saved, namespace: None });
        }
        let mut manifests = read_all(&source.manifests, source.saved.recursive, output);
        manifests.retain(|manifest| labels.matches(&manifest.body["metadata"]["labels"]));
        if let Some(cluster) = session.cluster.as_ref().filter(|_| !manifests.is_empty()) {
            cluster.catalog()?;
        }
        Ok(Self {
            session,
            manifests,
            saved,
            namespace: source.scope.namespace.clone().filter(|name| !name.is_empty()),
        })
    }

    /// Whether the input itself declares this namespace.
    pub fn has_namespace(&self, name: &str) -> bool {
        self.manifests.iter().any(|manifest| manifest.id.is_core("Namespace") && manifest.id.name == name)
    }

    pub fn each<R: Send>(
        &self,
        output: &mut Output,
        work: impl Fn(Pair) -> Result<R, Problem> + Sync,
        mut consume: impl FnMut(&mut Output, R) -> ControlFlow<()>,
    ) -> Result<(), Problem> {
        let process = |manifest: &Object| {
            let origin = manifest.origin.as_deref().unwrap_or_default();
            self.pair(manifest.clone()).and_then(&work).map_err(|problem| problem.about(origin))
        };
        pipeline::run(
            Pace::requests(self.manifests.len()),
            |emit| self.manifests.iter().try_for_each(emit),
            process,
            |result| output.deliver(result, &mut consume),
        )
    }

    fn pair(&self, mut manifest: Object) -> Result<Pair, Problem> {
        if manifest.id.name.is_empty() {
            return Err(
                Problem::new("the manifest has no metadata.name").hint("generateName cannot name an existing object")
            );
        }
        let (live, resource) = match &self.session.cluster {
            Some(cluster) => self.fetch(cluster, &mut manifest)?,
            None => (self.find_saved(&mut manifest)?, None),
        };
        Ok(Pair { manifest, live: live.map(|live| self.session.classified(live)), resource })
    }

    /// As in kubectl, the manifest's own namespace holds, and `-n` must not contradict it.
    fn namespace_for(&self, manifest: &Object) -> Result<Option<String>, Problem> {
        match (&manifest.id.namespace, &self.namespace) {
            (Some(own), Some(flag)) if own != flag => {
                Err(Problem::new(format!("its namespace \"{own}\" does not match -n {flag}")).hint("leave -n out"))
            }
            (own, flag) => Ok(own.clone().or(flag.clone())),
        }
    }

    fn find_saved(&self, manifest: &mut Object) -> Result<Option<Object>, Problem> {
        manifest.set_namespace(self.namespace_for(manifest)?.as_deref());
        let named = self.saved.get(&manifest.id.name).into_iter().flatten();
        match named.filter(|live| manifest.id.declares(&live.id)).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [first, .., last] if first.id.namespace != last.id.namespace => {
                Err(Problem::new(format!("the input has {} in several namespaces", first.id.reference()))
                    .hint("pick one with -n"))
            }
            [.., live] => {
                manifest.set_namespace(live.id.namespace.as_deref());
                Ok(Some(live.clone()))
            }
        }
    }

    fn fetch(&self, cluster: &Cluster, manifest: &mut Object) -> Result<(Option<Object>, Option<Resource>), Problem> {
        let resource = cluster.resource_of(&manifest.id.api_version, &manifest.id.kind)?;
        let definition = self.manifests.iter().map(|other| &other.body).find(|body| {
            body["kind"] == "CustomResourceDefinition"
                && body["spec"]["group"] == manifest.id.group()
                && body["spec"]["names"]["kind"] == *manifest.id.kind
        });
        let namespaced = match (&resource, definition) {
            (Some(resource), _) => resource.namespaced,
            (None, Some(definition))
                if cluster.catalog()?.versions_of(manifest.id.group(), &manifest.id.kind).is_empty() =>
            {
                definition["spec"]["scope"] != "Cluster"
            }
            (None, _) => return Err(unknown_kind(cluster, manifest)),
        };
        let namespace = if namespaced {
            self.namespace_for(manifest)?.or(Some(cluster.settings().namespace.clone()))
        } else {
            None
        };
        manifest.set_namespace(namespace.as_deref());
        let Some(resource) = resource else { return Ok((None, None)) };
        match cluster.get(&resource, namespace.as_deref(), &manifest.id.name) {
            Ok(live) => Ok((Some(live), Some(resource))),
            Err(failure) if failure.is_missing_object() => Ok((None, Some(resource))),
            Err(failure)
                if failure.is_missing_type()
                    && cluster.fresh_catalog()?.by_kind(&resource.api_version, &resource.kind) != Some(&resource) =>
            {
                self.fetch(cluster, manifest)
            }
            Err(failure) => Err(failure.into()),
        }
    }
}

fn unknown_kind(cluster: &Cluster, manifest: &Object) -> Problem {
    let id = &manifest.id;
    let problem = Problem::new(format!("the server has no kind \"{}\" in {}", id.kind, id.api_version));
    let Ok(catalog) = cluster.catalog() else { return problem };
    let elsewhere: Vec<_> = catalog
        .resources
        .iter()
        .filter(|r| r.kind.eq_ignore_ascii_case(&id.kind))
        .map(|r| format!("{} in {}", r.kind, r.api_version))
        .collect();
    match &elsewhere[..] {
        _ if catalog.unavailable.contains(&id.api_version) => problem.hint("that API is down"),
        [] => problem.hint("install its CustomResourceDefinition first, or put that in the same input"),
        _ => problem.hint(format!("it has {}", abridged(&elsewhere, 3))),
    }
}
