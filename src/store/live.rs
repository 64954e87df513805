//! Objects in a cluster.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::batches::{BatchAnswer, Batches};
use super::cache::Cache;
use super::cluster::{Cluster, DryRun, Query, RequestError};
use super::namespaces::Namespaces;
use super::pipeline::{Concurrency, Emit};
use super::selection::Selection;
use super::{NewKinds, Pending, ReadError, ReadResult, Store};
use crate::apply::dry_run::NoDryRun;
use crate::model::catalog::Resource;
use crate::model::object::{Identity, Object, split_api_version};
use crate::model::patch::Patch;
use crate::model::problem::{Problem, abridged};
use crate::model::schema::Type;

pub struct LiveStore {
    pub cluster: Cluster,
    selection: Selection,
    cache: Cache,
    /// What the selection asks of a list.
    pub query: Query,
    pub namespaces: Namespaces,
    batches: Batches,
    /// How many manifests there are.
    expected: AtomicUsize,
}

fn miss(failure: RequestError) -> ReadError {
    match failure.code() {
        Some(403) => ReadError::Forbidden(failure.into()),
        _ if failure.is_missing_object() => ReadError::Absent,
        _ if failure.is_missing_type() => ReadError::Unavailable,
        _ => ReadError::Failed(failure.into()),
    }
}

fn failed<'a>(problem: Problem) -> Pending<'a> {
    Box::new(|| vec![Err(problem)])
}

impl LiveStore {
    pub fn new(cluster: Cluster, selection: Selection) -> Self {
        let namespace = selection.namespace.clone().unwrap_or_else(|| cluster.settings().namespace.clone());
        let query = Query {
            namespace: (!selection.all_namespaces).then_some(namespace),
            labels: selection.labels.clone().unwrap_or_default(),
            fields: selection.fields.clone().unwrap_or_default(),
            ..Query::default()
        };
        let (namespaces, batches) = (Namespaces::default(), Batches::default());
        Self { cluster, selection, query, namespaces, batches, cache: Cache::default(), expected: AtomicUsize::new(0) }
    }

    pub fn resource(&self, api_version: &str, kind: &str) -> ReadResult<Resource> {
        let resource = self.cluster.resource_of(api_version, kind).map_err(ReadError::Failed)?;
        resource.ok_or_else(|| self.unserved(|version| version == api_version))
    }

    /// A type that discovery lacks may only be in an API that did not answer.
    fn unserved(&self, is_its_api: impl Fn(&str) -> bool) -> ReadError {
        match self.cluster.catalog().map(|catalog| catalog.unavailable.iter().find(|api| is_its_api(api)).cloned()) {
            Ok(None) => ReadError::Unavailable,
            Ok(Some(api)) => {
                ReadError::Failed(Problem::new(format!("the discovery of {api} failed: that API is down")))
            }
            Err(problem) => ReadError::Failed(problem),
        }
    }

    /// A 404 means that the type is gone only if discovery agrees. Otherwise it is a proxy's, or a broken API's.
    fn miss_of_type(&self, failure: RequestError, resource: &Resource) -> ReadError {
        if failure.code() != Some(404) {
            return miss(failure);
        }
        match self.has_moved(resource) {
            Ok(true) => self.unserved(|api| api == resource.api_version),
            Ok(false) => ReadError::Failed(Problem::from(failure).about(format!("{} answered 404", resource.name()))),
            Err(problem) => ReadError::Failed(problem),
        }
    }

    /// An error for each namespace that was searched and does not exist.
    pub fn missing_namespaces(&self) -> Vec<Problem> {
        self.namespaces.check(&self.cluster)
    }

    /// An object that the user has named.
    pub fn named(&self, resource: &Resource, name: &str) -> Result<Object, Problem> {
        let namespace = self.query.namespace.as_deref();
        let object = self.cluster.with_rediscovery(resource, |resource| self.cluster.get(resource, namespace, name));
        object.map_err(|failure| not_fetched(failure, resource, namespace))
    }

    fn emit_list(&self, resource: &Resource, emit: Emit<Pending<'_>>) -> ControlFlow<()> {
        let (mut flow, mut objects) = (ControlFlow::Continue(()), 0);
        let listed = self.cluster.with_rediscovery(resource, |resource| {
            self.cluster.list(resource, &self.query, &mut |item| {
                objects += 1;
                flow = emit(Box::new(move || vec![item.parse()]));
                flow
            })
        });

        flow?;
        if resource.namespaced && listed.is_ok() {
            self.namespaces.note_list(&self.query, objects);
        }
        listed.map_or_else(|failure| emit(failed(failure.into())), |_| flow)
    }

    /// Whether a kind that the server lacks will have namespaces, once the input has defined it.
    fn scope_of_new_kind(&self, id: &Identity, new_kinds: &NewKinds) -> Result<bool, Problem> {
        let catalog = self.cluster.catalog()?;
        let is_new = catalog.versions_of(id.group(), &id.kind).is_empty();
        if let Some(namespaced) = new_kinds.get(&(id.group().into(), id.kind.clone())).filter(|_| is_new) {
            return Ok(*namespaced);
        }

        let problem = Problem::new(format!("the server has no kind \"{}\" in {}", id.kind, id.api_version));
        let alike = catalog.resources.iter().filter(|resource| resource.kind.eq_ignore_ascii_case(&id.kind));
        let alike: Vec<_> = alike.map(|resource| format!("{} in {}", resource.kind, resource.api_version)).collect();
        Err(if catalog.unavailable.contains(&id.api_version) {
            problem.hint("that API is down")
        } else if alike.is_empty() {
            problem.hint("install its CustomResourceDefinition first, or put that in the same input")
        } else {
            problem.hint(format!("it has {}", abridged(&alike, 3)))
        })
    }

    fn namespace_of(&self, manifest: &Identity, is_namespaced: bool) -> Result<Option<String>, Problem> {
        if !is_namespaced {
            return Ok(None);
        }
        Ok(self.selection.namespace_for(manifest)?.or_else(|| Some(self.cluster.settings().namespace.clone())))
    }

    fn has_moved(&self, resource: &Resource) -> Result<bool, Problem> {
        Ok(self.cluster.fresh_catalog()?.by_kind(&resource.api_version, &resource.kind) != Some(resource))
    }
}

impl Store for LiveStore {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn concurrency(&self) -> Concurrency {
        Concurrency::requests(if self.selection.is_one_object() { 1 } else { usize::MAX })
    }

    fn select<'s>(&'s self, emit: Emit<Pending<'s>>) -> ControlFlow<()> {
        if let Err(problem) = self.cluster.catalog() {
            return emit(failed(problem));
        }

        let mut listed = Vec::new();
        for target in &self.selection.targets {
            let resources = match self.cluster.resolve(&target.term) {
                Ok(resources) => resources,
                Err(problem) => emit(failed(problem)).map_continue(|()| Vec::new())?,
            };
            for resource in resources {
                if let Some(name) = &target.name {
                    emit(Box::new(move || vec![self.named(&resource, name)]))?;
                } else if !listed.contains(&resource) {
                    self.emit_list(&resource, emit)?;
                    listed.push(resource);
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// Of a named object, the server has already said so.
    fn not_selected(&self) -> Vec<Problem> {
        self.missing_namespaces()
    }

    fn expect(&self, manifests: &[Object]) -> Result<Vec<Problem>, Vec<Problem>> {
        if manifests.is_empty() {
            return Ok(Vec::new());
        }
        let catalog = self.cluster.catalog().map_err(|problem| vec![problem])?;
        self.expected.store(manifests.len(), Ordering::Relaxed);

        let placed = manifests.iter().filter_map(|Object { id, .. }| {
            let resource = catalog.by_kind(&id.api_version, &id.kind)?;
            let namespace = self.namespace_of(id, resource.namespaced).ok()?;
            Some((resource.clone(), Identity { namespace, ..id.clone() }))
        });
        self.batches.expect(&self.cluster, placed.collect()).map_err(|problem| vec![problem])?;
        Ok(Vec::new())
    }

    fn counterpart(&self, manifest: &mut Object, new_kinds: &NewKinds) -> Result<Option<Object>, Problem> {
        let resource = self.cluster.resource_of(&manifest.id.api_version, &manifest.id.kind)?;
        let is_namespaced = match &resource {
            Some(resource) => resource.namespaced,
            None => self.scope_of_new_kind(&manifest.id, new_kinds)?,
        };
        let namespace = self.namespace_of(&manifest.id, is_namespaced)?;
        manifest.set_namespace(namespace.as_deref());

        let Some(resource) = resource else { return Ok(None) };
        match self.batches.find_expected(&resource, &manifest.id) {
            BatchAnswer::Found(live) => return live.map(Some),
            BatchAnswer::Absent => return Ok(None),
            BatchAnswer::Unknown => {}
        }

        match self.cluster.get(&resource, namespace.as_deref(), &manifest.id.name) {
            Ok(live) => Ok(Some(live)),
            Err(failure) if failure.is_missing_object() => Ok(None),
            Err(failure) if failure.is_missing_type() && self.has_moved(&resource)? => {
                self.counterpart(manifest, new_kinds)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn get(&self, id: &Identity) -> ReadResult<Object> {
        let resource = self.resource(&id.api_version, &id.kind)?;
        match self.cluster.get(&resource, id.namespace.as_deref(), &id.name) {
            Ok(object) => Ok(object),
            Err(failure) if failure.is_missing_object() => Err(ReadError::Absent),
            Err(failure) => Err(self.miss_of_type(failure, &resource)),
        }
    }

    fn list(&self, api_version: &str, kind: &str, query: &Query) -> ReadResult<Vec<Object>> {
        let resource = self.resource(api_version, kind)?;
        let (objects, _) =
            self.cluster.list_all(&resource, query).map_err(|failure| self.miss_of_type(failure, &resource))?;
        Ok(objects)
    }

    fn look_up(&self, id: &Identity) -> ReadResult<Object> {
        let resource = self.resource(&id.api_version, &id.kind)?;
        let namespace = id.namespace.as_deref().filter(|_| !self.selection.all_namespaces);
        let named = self.selection.targets.len() + self.expected.load(Ordering::Relaxed);
        let job = (!self.selection.takes_whole_kinds()).then_some(named);

        match self.batches.find(&self.cluster, &resource, id, namespace, job) {
            BatchAnswer::Found(object) => object.map_err(ReadError::Failed),
            BatchAnswer::Absent => Err(ReadError::Absent),
            BatchAnswer::Unknown => self.get(id),
        }
    }

    fn walk(&self, api_version: &str, kind: &str, query: &Query, each: &mut dyn FnMut(Object)) -> ReadResult<()> {
        let mut outcome = Ok(());
        let resource = self.resource(api_version, kind)?;
        let listed = self.cluster.list(&resource, query, &mut |item| {
            outcome = item.parse().map(&mut *each).map_err(ReadError::Failed);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        listed.map_err(|failure| self.miss_of_type(failure, &resource)).and(outcome)
    }

    fn version_of(&self, group: &str, kind: &str) -> ReadResult<String> {
        let version = self.cluster.version_of(group, kind).map_err(ReadError::Failed)?;
        version.ok_or_else(|| self.unserved(|api| split_api_version(api).0 == group))
    }

    fn schema(&self, api_version: &str, kind: &str) -> ReadResult<Type<'static>> {
        self.cluster.schema(api_version, kind).map_err(miss)?.ok_or(ReadError::Absent)
    }

    /// While part of a group is down, the server cannot tell.
    fn served_versions(&self, id: &Identity) -> ReadResult<Vec<String>> {
        self.cluster.served_versions(id.group(), &id.kind).map_err(ReadError::Failed)?.ok_or(ReadError::Unavailable)
    }

    fn plural(&self, id: &Identity) -> ReadResult<String> {
        Ok(self.resource(&id.api_version, &id.kind)?.plural)
    }

    fn dry_run(&self, id: &Identity, patch: &Patch) -> Result<DryRun, NoDryRun> {
        match self.cluster.resource_of(&id.api_version, &id.kind) {
            Ok(Some(resource)) => Ok(self.cluster.dry_run(&resource, id, patch)),
            Ok(None) => Err(NoDryRun::KindIsNew),
            Err(problem) => Ok(DryRun { result: Err(problem.into()), warnings: Vec::new() }),
        }
    }

    fn live(&self) -> Option<&LiveStore> {
        Some(self)
    }
}

fn not_fetched(failure: RequestError, resource: &Resource, namespace: Option<&str>) -> Problem {
    let missing = match &failure {
        RequestError::Refused(refusal) if failure.is_missing_object() => refusal.missing.clone(),
        _ => return failure.into(),
    };
    let (problem, listing) = (Problem::from(failure), format!("kubectl get {}", resource.name()));

    match namespace.filter(|_| resource.namespaced) {
        Some(_) if missing.as_deref() == Some("namespaces") => {
            problem.hint_to_run("kubectl get namespaces", "lists them")
        }
        Some(namespace) => Problem::new(format!("{} in namespace {namespace}", problem.message))
            .hint_to_run(format!("{listing} -A"), "lists them all, and -n picks another namespace"),
        None => problem.hint_to_run(listing, "lists them"),
    }
}
