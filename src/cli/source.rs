//! Where a command's objects come from: the cluster, saved files, or manifests that name live objects.

use std::io::{BufRead, IsTerminal};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::flags::{Manifests, Saved, Scope};
use super::manifests::{Declared, Pair};
use super::output::{Output, complain};
use super::pipeline::{self, Emit, Pace};
use super::session::Session;
use super::targets::{self, Target};
use super::usage;
use crate::cluster::{Cluster, Failure, Listed, Query, Resource};
use crate::input::{Document, files};
use crate::model::labels::LabelSelector;
use crate::model::object::Object;
use crate::model::problem::Problem;

// The arguments of a command that takes any TARGET, live or saved.
#[derive(clap::Args)]
pub struct Selection {
    /// What `kubectl get` takes: TYPE [NAME...], TYPE/NAME... or TYPE,TYPE
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    manifests: Manifests,
    #[command(flatten)]
    saved: Saved,
}

impl Selection {
    pub fn source(self) -> Result<Source, Problem> {
        Source::new(&self.targets, self.scope, self.saved, self.manifests)?.or_piped()
    }
}

pub struct Source {
    pub targets: Vec<Target>,
    pub scope: Scope,
    pub saved: Saved,
    pub manifests: Vec<PathBuf>,
}

enum Item<'a> {
    Document(Document),
    Listed(Listed),
    Named(&'a Target, Resource),
    Failed(Problem),
}

/// Whether something is being piped in. An empty pipe, as in CI, is not input.
pub fn has_piped_input() -> bool {
    let stdin = std::io::stdin();
    !stdin.is_terminal() && stdin.lock().fill_buf().is_ok_and(|bytes| !bytes.is_empty())
}

impl Source {
    pub fn new(words: &[String], scope: Scope, saved: Saved, manifests: Manifests) -> Result<Self, Problem> {
        let source = Self { targets: targets::parse(words)?, scope, saved, manifests: manifests.filename };
        let has_names = source.targets.iter().any(|target| target.name.is_some());
        let reads_files = source.is_offline() || !source.manifests.is_empty();
        let Scope { all_namespaces, selector, field_selector, .. } = &source.scope;
        let mistake = match () {
            () if !source.manifests.is_empty() && !words.is_empty() => {
                "-f names the objects, so it takes no TYPE or NAME"
            }
            () if has_names && *all_namespaces && !source.is_offline() => {
                "an object cannot be fetched by name across all namespaces"
            }
            () if has_names && (selector.is_some() || field_selector.is_some()) => {
                "a name cannot be combined with a selector"
            }
            () if reads_files && field_selector.is_some() => {
                "--field-selector is the server's, and cannot select from files"
            }
            () if source.manifests.iter().chain(&source.saved.input).filter(|path| files::is_stdin(path)).count()
                > 1 =>
            {
                "standard input can only be read once"
            }
            () => return Ok(source),
        };
        Err(usage(mistake, "deploy -A -l app=web"))
    }

    /// With nothing named, reads what is piped in.
    pub fn or_piped(mut self) -> Result<Self, Problem> {
        if self.targets.is_empty() && self.manifests.is_empty() && !self.is_offline() {
            if !has_piped_input() {
                return Err(usage("nothing to look at: name a type, give -f or -i, or pipe objects in", "cm test-cm"));
            }
            self.saved.input.push("-".into());
        }
        Ok(self)
    }

    pub fn is_offline(&self) -> bool {
        !self.saved.input.is_empty()
    }

    pub fn query(&self, cluster: &Cluster) -> Query {
        let namespace = self.scope.namespace.clone().filter(|namespace| !namespace.is_empty());
        Query {
            namespace: (!self.scope.all_namespaces).then(|| namespace.unwrap_or(cluster.settings().namespace.clone())),
            labels: self.scope.selector.clone().unwrap_or_default(),
            fields: self.scope.field_selector.clone().unwrap_or_default(),
            metadata_only: false,
        }
    }

    pub fn labels(&self) -> Result<LabelSelector, Problem> {
        LabelSelector::parse(self.scope.selector.as_deref().unwrap_or_default())
    }

    /// Runs `work` on each object, several at a time, and `consume` on the results in order.
    /// What cannot be read is reported, and the rest go on.
    pub fn each<R: Send>(
        &self,
        session: &Session,
        output: &mut Output,
        work: impl Fn(Object) -> Result<R, Problem> + Sync,
        mut consume: impl FnMut(&mut Output, R) -> ControlFlow<()>,
    ) -> Result<(), Problem> {
        if !self.manifests.is_empty() {
            let live = |mut pair: Pair| work(pair.live.take().ok_or_else(|| pair.not_found())?);
            return Declared::read(self, session, output)?.each(output, live, consume);
        }
        let labels = if self.is_offline() { self.labels()? } else { LabelSelector::default() };
        let matched: Vec<_> = self.targets.iter().map(|_| AtomicBool::new(!self.is_offline())).collect();
        let process = |item: Item| {
            let mut results = Vec::new();
            for object in self.load(item, session) {
                match object {
                    Ok(object) if self.is_offline() && !self.selects_saved(&object, &labels, &matched) => {}
                    Ok(object) => {
                        results.extend(object.damage.iter().cloned().map(Err));
                        results.push(work(session.classified(object)));
                    }
                    Err(problem) => results.push(Err(problem)),
                }
            }
            results
        };
        let pace = match &self.targets[..] {
            _ if self.is_offline() => Pace::parsing(),
            [Target { name: Some(_), .. }] => Pace::requests(1),
            _ => Pace::requests(usize::MAX),
        };
        let mut seen = 0;
        pipeline::run(
            pace,
            |emit| self.produce(session, emit),
            process,
            |results| {
                seen += results.len();
                results.into_iter().try_for_each(|result| output.deliver(result, &mut consume))
            },
        )?;
        for (target, _) in
            self.targets.iter().zip(&matched).filter(|(t, found)| t.name.is_some() && !found.load(Ordering::Relaxed))
        {
            output.problem(Problem::new(format!("{target} is not in the input")));
        }
        if seen == 0 && !output.has_problems() {
            let namespace = session.cluster.as_ref().and_then(|cluster| self.query(cluster).namespace);
            complain(&format!(
                "No resources found{}.",
                namespace.map(|name| format!(" in {name} namespace")).unwrap_or_default()
            ));
        }
        Ok(())
    }

    fn selects_saved(&self, object: &Object, labels: &LabelSelector, matched: &[AtomicBool]) -> bool {
        let in_namespace = self.scope.namespace.is_none()
            || object.id.namespace.is_none()
            || self.scope.namespace == object.id.namespace;
        if !(in_namespace || self.scope.all_namespaces) || !labels.matches(&object.body["metadata"]["labels"]) {
            return false;
        }
        let hits = self.targets.iter().zip(matched).filter(|(target, _)| target.matches_saved(&object.id));
        hits.map(|(_, found)| found.store(true, Ordering::Relaxed)).count() > 0 || self.targets.is_empty()
    }

    fn produce<'s>(&'s self, session: &Session, emit: Emit<Item<'s>>) -> ControlFlow<()> {
        let Some(cluster) = &session.cluster else {
            return files::read(&self.saved.input, self.saved.recursive, &mut |document| {
                emit(Item::Document(document))
            });
        };
        if let Err(problem) = cluster.catalog() {
            return emit(Item::Failed(problem));
        }
        let query = self.query(cluster);
        let mut listed = Vec::new();
        for target in &self.targets {
            let resources = cluster.resolve(&target.term);
            for resource in resources.iter().flatten() {
                if target.name.is_some() {
                    emit(Item::Named(target, resource.clone()))?;
                } else if !listed.contains(resource) {
                    listed.push(resource.clone());
                    let mut flow = ControlFlow::Continue(());
                    let result = cluster.with_current(resource, |resource| {
                        cluster.list(resource, &query, &mut |item| {
                            flow = emit(Item::Listed(item));
                            flow
                        })
                    });
                    flow?;
                    result.err().map_or(flow, |failure| emit(Item::Failed(failure.into())))?;
                }
            }
            resources.err().map_or(ControlFlow::Continue(()), |problem| emit(Item::Failed(problem)))?;
        }
        ControlFlow::Continue(())
    }

    fn load(&self, item: Item, session: &Session) -> Vec<Result<Object, Problem>> {
        match (item, &session.cluster) {
            (Item::Document(document), _) => document.parse(),
            (Item::Listed(listed), _) => vec![listed.parse()],
            (Item::Failed(problem), _) => vec![Err(problem)],
            (Item::Named(target, resource), Some(cluster)) => {
                let (namespace, name) = (self.query(cluster).namespace, target.name.as_deref().unwrap_or_default());
                let object =
                    cluster.with_current(&resource, |resource| cluster.get(resource, namespace.as_deref(), name));
                vec![object.map_err(|failure| not_fetched(failure, &resource, namespace.as_deref()))]
            }
            (Item::Named(..), None) => Vec::new(),
        }
    }
}

pub fn not_fetched(failure: Failure, resource: &Resource, namespace: Option<&str>) -> Problem {
    let is_missing = failure.is_missing_object();
    let problem = Problem::from(failure);
    match namespace.filter(|_| resource.namespaced) {
        _ if !is_missing => problem,
        Some(namespace) if !problem.message.starts_with("namespaces ") => {
            Problem::new(format!("{} in namespace {namespace}", problem.message))
                .hint(format!("-n picks another namespace; `kubectl get {} -A` lists them all", resource.name()))
        }
        Some(_) => problem.hint("`kubectl get namespaces` lists them"),
        None => problem.hint(format!("`kubectl get {}` lists them", resource.name())),
    }
}
