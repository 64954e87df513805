//! The store for a cluster. It turns the user's selection and the side reads into gets and lists, and sorts their
//! errors into absent, unavailable, forbidden and failed.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::batches::{self, PrefetchResult};
use super::cache::Cache;
use super::cluster::{Cluster, DryRun, MAX_PAGE_ITEMS, Query, RawItem, RequestError};
use super::namespaces::Namespaces;
use super::pipeline::{BATCH_ITEMS, Concurrency, Emit};
use super::selection::Selection;
use super::{NewKinds, PendingObjects, ReadError, ReadResult, Store};
use crate::apply::dry_run::NoDryRun;
use crate::model::catalog::Resource;
use crate::model::object::{Identity, Object, split_api_version};
use crate::model::patch::Patch;
use crate::model::problem::{Problem, abridged};
use crate::model::schema::Type;
use crate::model::spelling;

/// The first items of a list are not batched, so that a short list is still spread over all workers.
const SINGLE_ITEMS: usize = 64;
/// A worker holds its whole batch in parsed form.
const BATCH_BYTES: usize = 64 << 10;

/// How many names are compared with one that was not found.
const NAMES_SEARCHED: usize = 500;

/// A [`Store`] that asks an API server.
pub struct LiveStore {
    pub cluster: Cluster,
    selection: Selection,
    cache: Cache,
    /// The namespace and the selectors that the user gave.
    pub query: Query,
    pub namespaces: Namespaces,
    manifest_count: AtomicUsize,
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
        Self {
            cluster,
            selection,
            query,
            namespaces: Namespaces::default(),
            cache: Cache::default(),
            manifest_count: AtomicUsize::new(0),
        }
    }

    pub fn resource(&self, api_version: &str, kind: &str) -> ReadResult<Resource> {
        let resource = self.cluster.resource_of(api_version, kind).map_err(ReadError::Failed)?;
        resource.ok_or_else(|| self.unserved_error(|version| version == api_version))
    }

    /// The object's kind in its own API version, or in the best one if that is no longer served.
    fn nearest_resource(&self, id: &Identity) -> ReadResult<Resource> {
        match self.resource(&id.api_version, &id.kind) {
            Err(ReadError::Unavailable) => self.resource(&self.version_of(id.group(), &id.kind)?, &id.kind),
            resource => resource,
        }
    }

    /// The error for a type that discovery lacks. It is a failure if the type's API did not answer discovery.
    fn unserved_error(&self, is_its_api: impl Fn(&str) -> bool) -> ReadError {
        match self.cluster.catalog().map(|catalog| catalog.unavailable.iter().find(|api| is_its_api(api)).cloned()) {
            Ok(None) => ReadError::Unavailable,
            Ok(Some(api)) => {
                ReadError::Failed(Problem::new(format!("the discovery of {api} failed: that API is down")))
            }
            Err(problem) => ReadError::Failed(problem),
        }
    }

    /// A 404 means that the type is gone only if fresh discovery agrees. Otherwise a proxy or a broken API sent it.
    fn read_error_for(&self, error: RequestError, resource: &Resource) -> ReadError {
        if error.code() != Some(404) {
            return read_error(error);
        }
        match self.is_stale(resource) {
            Ok(true) => self.unserved_error(|api| api == resource.api_version),
            Ok(false) => ReadError::Failed(Problem::from(error).about(format!("{} answered 404", resource.name()))),
            Err(problem) => ReadError::Failed(problem),
        }
    }

    /// An error for each namespace that was searched and does not exist.
    pub fn missing_namespaces(&self) -> Vec<Problem> {
        self.namespaces.check(&self.cluster)
    }

    /// Gets an object that the user named. If it is not found, the error says where to look.
    pub fn named(&self, resource: &Resource, name: &str) -> Result<Object, Problem> {
        let namespace = self.query.namespace.as_deref();
        let object = self.cluster.with_rediscovery(resource, |resource| self.cluster.get(resource, namespace, name));
        object.map_err(|error| {
            let meant = error.is_missing_object().then(|| self.similar_name(resource, name)).flatten();
            let problem = get_error(error, resource, namespace);
            match meant {
                Some(meant) => Problem::new(problem.message).hint(format!("did you mean {meant}?")),
                None => problem,
            }
        })
    }

    /// It is only a hint, so it looks at one page of names, and a list that fails goes unreported.
    fn similar_name(&self, resource: &Resource, typed: &str) -> Option<String> {
        let query = Query { namespace: self.query.namespace.clone(), metadata_only: true, ..Query::default() };
        let mut names = Vec::new();
        let mut collect = |item: RawItem| {
            names.push(item.namespaced_name().1);
            if names.len() < NAMES_SEARCHED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        self.cluster.list(resource, &query, &mut collect).ok()?;
        spelling::nearest(typed, names.iter().map(String::as_str).filter(|name| *name != typed)).map(String::from)
    }

    pub(super) fn schema(&self, api_version: &str, kind: &str) -> ReadResult<Type<'static>> {
        self.cluster.schema(api_version, kind).map_err(read_error)?.ok_or(ReadError::Absent)
    }

    /// Unavailable while part of the group is down, because the list could be incomplete.
    pub(super) fn served_versions(&self, id: &Identity) -> ReadResult<Vec<String>> {
        self.cluster.served_versions(id.group(), &id.kind).map_err(ReadError::Failed)?.ok_or(ReadError::Unavailable)
    }

    pub(super) fn plural(&self, id: &Identity) -> ReadResult<String> {
        Ok(self.resource(&id.api_version, &id.kind)?.plural)
    }

    pub(super) fn dry_run(&self, id: &Identity, patch: &Patch) -> Result<DryRun, NoDryRun> {
        match self.cluster.resource_of(&id.api_version, &id.kind) {
            Ok(Some(resource)) => Ok(self.cluster.dry_run(&resource, id, patch)),
            Ok(None) => Err(NoDryRun::KindIsNew),
            Err(problem) => Ok(DryRun { result: Err(problem.into()), warnings: Vec::new() }),
        }
    }

    fn emit_list(&self, resource: &Resource, emit: Emit<PendingObjects<'_>>) -> ControlFlow<()> {
        let (mut flow, mut objects, mut batch) = (ControlFlow::Continue(()), 0, Vec::new());
        let listed = self.cluster.with_rediscovery(resource, |resource| {
            self.cluster.list(resource, &self.query, &mut |item| {
                objects += 1;
                batch.push(item);
                let is_full =
                    batch.len() == BATCH_ITEMS || batch.iter().map(RawItem::size).sum::<usize>() > BATCH_BYTES;
                if objects <= SINGLE_ITEMS || is_full {
                    flow = emit(parsed(std::mem::take(&mut batch)));
                }
                flow
            })
        });

        flow?;
        emit(parsed(batch))?;
        if resource.namespaced && listed.is_ok() {
            self.namespaces.note_list(&self.query, objects);
        }
        listed.map_or_else(|error| emit(failed(error.into())), |_| ControlFlow::Continue(()))
    }

    /// For a kind that the server lacks, whether the input's CRD makes it namespaced. An error if there is no CRD.
    fn scope_of_new_kind(&self, id: &Identity, new_kinds: &NewKinds) -> Result<bool, Problem> {
        let catalog = self.cluster.catalog()?;
        let is_new = catalog.versions_of(id.group(), &id.kind).is_empty();
        if let Some(namespaced) = new_kinds.get(&(id.group().into(), id.kind.clone())).filter(|_| is_new) {
            return Ok(*namespaced);
        }

        let problem = Problem::new(format!("the server has no kind \"{}\" in {}", id.kind, id.api_version));
        let similar = catalog.resources.iter().filter(|resource| resource.kind.eq_ignore_ascii_case(&id.kind));
        let similar: Vec<_> =
            similar.map(|resource| format!("{} in {}", resource.kind, resource.api_version)).collect();
        Err(if catalog.unavailable.contains(&id.api_version) {
            problem.hint("that API is down")
        } else if similar.is_empty() {
            problem.hint("install its CustomResourceDefinition first")
        } else {
            problem.hint(format!("it has {}", abridged(&similar, 3)))
        })
    }

    fn namespace_of(&self, manifest: &Identity, is_namespaced: bool) -> Result<Option<String>, Problem> {
        if !is_namespaced {
            return Ok(None);
        }
        Ok(self.selection.namespace_for(manifest)?.or_else(|| Some(self.cluster.settings().namespace.clone())))
    }

    /// Whether fresh discovery disagrees with `resource`, which may have come from the disk cache.
    fn is_stale(&self, resource: &Resource) -> Result<bool, Problem> {
        Ok(self.cluster.fresh_catalog()?.by_kind(&resource.api_version, &resource.kind) != Some(resource))
    }
}

impl Store for LiveStore {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn concurrency(&self) -> Concurrency {
        if self.selection.is_one_object() { Concurrency::requests(1) } else { Concurrency::batches(MAX_PAGE_ITEMS) }
    }

    fn select<'s>(&'s self, emit: Emit<PendingObjects<'s>>) -> ControlFlow<()> {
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

    /// Only namespaces are left to report. A missing object was reported when its get failed.
    fn missing_targets(&self) -> Vec<Problem> {
        self.missing_namespaces()
    }

    fn prefetch(&self, manifests: &[Object]) -> Result<Vec<Problem>, Vec<Problem>> {
        if manifests.is_empty() {
            return Ok(Vec::new());
        }
        let catalog = self.cluster.catalog().map_err(|problem| vec![problem])?;
        self.manifest_count.store(manifests.len(), Ordering::Relaxed);

        let objects = manifests.iter().filter_map(|Object { id, .. }| {
            let resource = catalog.by_kind(&id.api_version, &id.kind)?;
            let namespace = self.namespace_of(id, resource.namespaced).ok()?;
            Some((resource.clone(), Identity { namespace, ..id.clone() }))
        });
        batches::prefetch(&self.cluster, &self.cache, objects.collect()).map_err(|problem| vec![problem])?;
        Ok(Vec::new())
    }

    fn live_object_of(&self, manifest: &mut Object, new_kinds: &NewKinds) -> Result<Option<Object>, Problem> {
        let resource = self.cluster.resource_of(&manifest.id.api_version, &manifest.id.kind)?;
        let is_namespaced = match &resource {
            Some(resource) => resource.namespaced,
            None => self.scope_of_new_kind(&manifest.id, new_kinds)?,
        };
        let namespace = self.namespace_of(&manifest.id, is_namespaced)?;
        manifest.set_namespace(namespace.as_deref());

        let Some(resource) = resource else { return Ok(None) };
        match batches::find_prefetched(&self.cache, &resource, &manifest.id) {
            PrefetchResult::Found(live) => return (*live).map(Some),
            PrefetchResult::Absent => return Ok(None),
            PrefetchResult::Unknown => {}
        }

        match self.cluster.get(&resource, namespace.as_deref(), &manifest.id.name) {
            Ok(live) => Ok(Some(live)),
            Err(error) if error.is_missing_object() => Ok(None),
            Err(error) if error.is_missing_type() && self.is_stale(&resource)? => {
                self.live_object_of(manifest, new_kinds)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn prefetch_listed(&self, ids: &[Identity]) -> Result<(), Problem> {
        self.manifest_count.fetch_add(ids.len(), Ordering::Relaxed);
        let objects = ids.iter().filter_map(|id| Some((self.nearest_resource(id).ok()?, id.clone())));
        batches::prefetch(&self.cluster, &self.cache, objects.collect())
    }

    /// The objects of a kind are deleted with its CustomResourceDefinition.
    fn get_listed(&self, id: &mut Identity) -> ReadResult<Object> {
        let resource = match self.nearest_resource(id) {
            Err(ReadError::Unavailable) => return Err(ReadError::Absent),
            resource => resource?,
        };
        id.api_version.clone_from(&resource.api_version);
        id.namespace.take_if(|_| !resource.namespaced);

        match batches::find_prefetched(&self.cache, &resource, id) {
            PrefetchResult::Found(object) => (*object).map_err(ReadError::Failed),
            PrefetchResult::Absent => Err(ReadError::Absent),
            PrefetchResult::Unknown => match self.get(id) {
                // The cached discovery was stale, and has now been replaced.
                Err(ReadError::Unavailable) if self.nearest_resource(id) != Ok(resource) => self.get_listed(id),
                object => object,
            },
        }
    }

    fn get(&self, id: &Identity) -> ReadResult<Object> {
        let resource = self.resource(&id.api_version, &id.kind)?;
        // An Application with no destination namespace lists such objects.
        if resource.namespaced && id.namespace.is_none() {
            return Err(ReadError::Absent);
        }
        match self.cluster.get(&resource, id.namespace.as_deref(), &id.name) {
            Ok(object) => Ok(object),
            Err(error) if error.is_missing_object() => Err(ReadError::Absent),
            Err(error) => Err(self.read_error_for(error, &resource)),
        }
    }

    fn list(&self, api_version: &str, kind: &str, query: &Query) -> ReadResult<Vec<Object>> {
        let resource = self.resource(api_version, kind)?;
        let (objects, _) =
            self.cluster.list_all(&resource, query).map_err(|error| self.read_error_for(error, &resource))?;
        Ok(objects)
    }

    fn get_batched(&self, id: &Identity) -> ReadResult<Object> {
        let resource = self.resource(&id.api_version, &id.kind)?;
        let namespace = id.namespace.as_deref().filter(|_| !self.selection.all_namespaces);
        let named = self.selection.targets.len() + self.manifest_count.load(Ordering::Relaxed);
        let batch_size = (!self.selection.takes_whole_kinds()).then_some(named);

        match batches::find_on_demand(&self.cluster, &self.cache, &resource, id, namespace, batch_size) {
            PrefetchResult::Found(object) => (*object).map_err(ReadError::Failed),
            PrefetchResult::Absent => Err(ReadError::Absent),
            PrefetchResult::Unknown => self.get(id),
        }
    }

    fn list_each(&self, api_version: &str, kind: &str, query: &Query, each: &mut dyn FnMut(Object)) -> ReadResult<()> {
        let mut outcome = Ok(());
        let resource = self.resource(api_version, kind)?;
        let listed = self.cluster.list(&resource, query, &mut |item| {
            outcome = item.parse().map(&mut *each).map_err(ReadError::Failed);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        listed.map_err(|error| self.read_error_for(error, &resource)).and(outcome)
    }

    fn version_of(&self, group: &str, kind: &str) -> ReadResult<String> {
        let version = self.cluster.version_of(group, kind).map_err(ReadError::Failed)?;
        version.ok_or_else(|| self.unserved_error(|api| split_api_version(api).0 == group))
    }

    fn live(&self) -> Option<&LiveStore> {
        Some(self)
    }
}

fn get_error(error: RequestError, resource: &Resource, namespace: Option<&str>) -> Problem {
    let missing = match &error {
        RequestError::Refused(response) if error.is_missing_object() => response.missing.clone(),
        _ => return error.into(),
    };
    let (problem, listing) = (Problem::from(error), format!("kubectl get {}", resource.name()));

    match namespace.filter(|_| resource.namespaced) {
        Some(_) if missing.as_deref() == Some("namespaces") => {
            problem.hint_to_run("kubectl get namespaces", "lists them")
        }
        Some(namespace) => Problem::new(format!("{} in namespace {namespace}", problem.message))
            .hint_to_run(format!("{listing} -A"), "lists them all, and -n picks another namespace"),
        None => problem.hint_to_run(listing, "lists them"),
    }
}

fn read_error(error: RequestError) -> ReadError {
    match error.code() {
        Some(403) => ReadError::Forbidden(error.into()),
        _ if error.is_missing_object() => ReadError::Absent,
        _ if error.is_missing_type() => ReadError::Unavailable,
        _ => ReadError::Failed(error.into()),
    }
}

fn parsed<'s>(items: Vec<RawItem>) -> PendingObjects<'s> {
    Box::new(move || items.iter().map(RawItem::parse).collect())
}

fn failed<'a>(problem: Problem) -> PendingObjects<'a> {
    Box::new(|| vec![Err(problem)])
}
