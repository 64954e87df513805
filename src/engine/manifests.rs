//! The manifests that `-f` names, each paired with its live object.

use std::collections::HashSet;

use super::pipeline::{self, Pace};
use super::run::{Results, Run};
use super::source::{NewKinds, read_all};
use crate::model::object::Object;
use crate::model::problem::Problem;

pub struct Manifests<'r> {
    run: &'r Run,
    objects: Vec<Object>,
    new_kinds: NewKinds,
    namespaces: HashSet<String>,
}

impl<'r> Manifests<'r> {
    pub fn read(run: &'r Run) -> Result<Self, Problem> {
        let labels = run.selection.label_selector()?;
        let (mut objects, mut problems) = read_all(&run.selection.manifests, run.selection.recursive);
        objects.retain(|manifest| labels.matches(&manifest.body["metadata"]["labels"]));

        problems.extend(run.source.expect(&objects).unwrap_or_else(|fatal| {
            objects.clear();
            fatal
        }));
        problems.into_iter().for_each(|problem| run.problem(problem));

        let new_kinds = objects.iter().filter_map(defined_kind).collect();
        let namespaces =
            objects.iter().filter(|one| one.id.is_core("Namespace")).map(|one| one.id.name.clone()).collect();
        Ok(Self { run, objects, new_kinds, namespaces })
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

        let pace = Pace::requests(self.objects.len());
        pipeline::run(pace, |emit| self.objects.iter().try_for_each(emit), process, |results| self.run.deliver(results))
    }

    /// For commands to which a manifest only names an object.
    pub fn each_live(&self, work: &(dyn Fn(Object) -> Results<'r> + Sync)) -> Result<(), Problem> {
        self.each(&|manifest, live| live.map_or_else(|| Results::failed(not_found(&manifest)), work))
    }

    fn pair(&self, mut manifest: Object) -> Result<(Object, Option<Object>), Problem> {
        if manifest.id.name.is_empty() {
            return Err(
                Problem::new("the manifest has no metadata.name").hint("generateName cannot name an existing object")
            );
        }
        let live = self.run.source.counterpart(&mut manifest, &self.new_kinds)?;
        Ok((manifest, live))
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
