//! The manifests that `-f` or `-k` names, each paired with its live object.

use std::collections::HashSet;

use super::kustomization;
use super::pipeline::{self, Pace};
use super::results::Results;
use super::run::Run;
use super::selection::ManifestSource;
use super::source::{LiveSource, NewKinds, read_all};
use crate::analysis::pruning::Declared;
use crate::input::files;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::report::Notice;

pub struct Manifests<'r> {
    run: &'r Run,
    objects: Vec<Object>,
    /// All that the files have, and those of them that `-l` keeps.
    pub declared: Declared,
    pub planned: Declared,
    /// Every document could be read.
    pub is_whole: bool,
    /// For that many manifests.
    pub pace: fn(usize) -> Pace,
    new_kinds: NewKinds,
    namespaces: HashSet<String>,
}

impl<'r> Manifests<'r> {
    pub fn read(run: &'r Run) -> Result<Self, Problem> {
        let labels = run.selection.label_selector()?;
        let (mut objects, mut problems) = read_files(run);
        let is_whole = problems.is_empty();
        let declared = Declared::new(objects.iter().map(|manifest| &manifest.id));
        objects.retain(|manifest| labels.matches(&manifest.body["metadata"]["labels"]));

        problems.extend(run.source.expect(&objects).unwrap_or_else(|fatal| {
            objects.clear();
            fatal
        }));
        problems.into_iter().for_each(|problem| run.problem(problem));

        let new_kinds = objects.iter().filter_map(defined_kind).collect();
        let namespaces =
            objects.iter().filter(|one| one.id.is_core("Namespace")).map(|one| one.id.name.clone()).collect();
        let planned = Declared::new(objects.iter().map(|manifest| &manifest.id));
        Ok(Self { run, objects, declared, planned, is_whole, pace: Pace::requests, new_kinds, namespaces })
    }

    /// Whether the input itself declares a manifest's namespace.
    pub fn has_namespace_of(&self, manifest: &Object) -> bool {
        manifest.id.namespace.as_ref().is_some_and(|name| self.namespaces.contains(name))
    }

    /// `work` gets each manifest, in the namespace that it will have, and its live object.
    pub fn each(&self, work: &(dyn Fn(Object, Option<Object>) -> Results<'r> + Sync)) -> Result<(), Problem> {
        let process = |manifest: &Object| {
            let mut results =
                self.pair(manifest.clone()).map_or_else(Results::failed, |(manifest, live)| work(manifest, live));
            let origin = manifest.origin.as_deref().unwrap_or_default();
            results.problems = results.problems.into_iter().map(|problem| problem.about(origin)).collect();
            results
        };

        let pace = (self.pace)(self.objects.len());
        pipeline::run(
            pace,
            |emit| self.objects.iter().try_for_each(emit),
            process,
            |results| self.run.deliver(results),
        )?;

        let missing = self.run.source.live().map(LiveSource::missing_namespaces);
        missing.into_iter().flatten().for_each(|problem| self.run.problem(problem));
        Ok(())
    }

    /// For commands that need the live object. `work` gets it and its manifest.
    pub fn each_live(&self, work: &(dyn Fn(Object, &Object) -> Results<'r> + Sync)) -> Result<(), Problem> {
        self.each(&|manifest, live| match live {
            Some(live) => work(live, &manifest),
            None => Results::failed(not_found(&manifest)),
        })
    }

    fn pair(&self, mut manifest: Object) -> Result<(Object, Option<Object>), Problem> {
        if manifest.id.name.is_empty() {
            return Err(
                Problem::new("the manifest has no metadata.name").hint("generateName cannot name an existing object")
            );
        }
        let live = self.run.source.counterpart(&mut manifest, &self.new_kinds)?;
        if let Some((source, namespace)) = self.run.source.live().zip(manifest.id.namespace.as_deref()) {
            source.namespaces.note(namespace, live.is_some() || self.has_namespace_of(&manifest));
        }
        Ok((manifest, live))
    }
}

fn read_files(run: &Run) -> (Vec<Object>, Vec<Problem>) {
    let mut warn = |warning| run.audience.notice(Notice::Warning(warning));
    match &run.selection.manifests {
        ManifestSource::Files(paths) => {
            read_all(|emit| files::read_manifests(paths, run.selection.recursive, emit, &mut warn))
        }
        ManifestSource::Kustomization(folder) => match kustomization::build(folder) {
            Ok(built) => {
                built.warnings.into_iter().for_each(warn);
                read_all(|emit| files::read_output(&built.name, &built.text, emit))
            }
            Err(problem) => (Vec::new(), vec![problem]),
        },
    }
}

pub fn not_found(manifest: &Object) -> Problem {
    Problem::new(format!("{} not found", manifest.id)).hint("the command plan shows what applying it would do")
}

fn defined_kind(manifest: &Object) -> Option<((String, String), bool)> {
    let spec = Some(&manifest.body["spec"]).filter(|_| manifest.id.kind == "CustomResourceDefinition")?;
    let kind = (spec["group"].as_str()?.into(), spec["names"]["kind"].as_str()?.into());
    Some((kind, spec["scope"] != "Cluster"))
}
