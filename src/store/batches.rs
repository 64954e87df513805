//! Replaces many gets of one kind by one list, which is kept in the store's cache. This only saves requests: if the list
//! is forbidden, fails or grows too long, the answer is [`PrefetchResult::Unknown`] and the caller sends a get after all.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::cache::Cache;
use super::cluster::{Cluster, Query, RawItem};
use super::pipeline::{self, Concurrency};
use crate::model::catalog::Resource;
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;

/// Up to this many objects of a kind are cheaper to get by name than to list.
pub const MAX_SINGLE_GETS: usize = 2;
/// If the objects lie in more namespaces than this, one list of all namespaces replaces a list for each.
const MAX_NAMESPACES: usize = 8;

/// What a list says about one object.
pub enum PrefetchResult {
    Found(Box<Result<Object, Problem>>),
    Absent,
    Unknown,
}

/// Lists, in parallel, each kind of which many of `objects` are. [`find_prefetched`] then answers from those lists.
pub fn prefetch(cluster: &Cluster, cache: &Cache, objects: Vec<(Resource, Identity)>) -> Result<(), Problem> {
    let mut by_kind = HashMap::new();
    for (resource, id) in objects {
        let name = namespaced_name(&resource, &id);
        let (_, names) = by_kind.entry(ListScope::new(&resource, None)).or_insert((resource, HashSet::new()));
        names.insert(name);
    }

    let lists: Vec<_> = by_kind.into_values().flat_map(|(resource, names)| plan_lists(&resource, names)).collect();
    let fetch = |(resource, scope, wanted): PlannedList| {
        let read = || Some(Arc::new(Batch::read(cluster, &resource, &scope, Some(wanted.len()), Some(wanted))));
        cache.get(PrefetchedKey(scope.clone()), read);
    };
    let concurrency = Concurrency::requests(lists.len());
    pipeline::run(concurrency, |emit| lists.into_iter().try_for_each(emit), fetch, ControlFlow::Continue)
}

/// Sends no request. It must not be called before [`prefetch`], because it caches that a list is missing.
pub fn find_prefetched(cache: &Cache, resource: &Resource, id: &Identity) -> PrefetchResult {
    let scopes = [id.namespace.as_deref(), None].map(|namespace| ListScope::new(resource, namespace));
    let batch = scopes.into_iter().find_map(|scope| cache.get(PrefetchedKey(scope), || None::<Arc<Batch>>));
    batch.map_or(PrefetchResult::Unknown, |batch| batch.find(&namespaced_name(resource, id)))
}

/// Lists `namespace` once a few gets have shown that more will follow. `named` is how many objects the user named.
pub fn find_on_demand(
    cluster: &Cluster,
    cache: &Cache,
    resource: &Resource,
    id: &Identity,
    namespace: Option<&str>,
    named: Option<usize>,
) -> PrefetchResult {
    let scope = ListScope::new(resource, namespace);
    let gets: Arc<AtomicUsize> = cache.get(scope.clone(), Arc::default);
    if gets.fetch_add(1, Ordering::Relaxed) < MAX_SINGLE_GETS {
        return PrefetchResult::Unknown;
    }

    let batch = cache.get(scope.clone(), || Arc::new(Batch::read(cluster, resource, &scope, named, None)));
    batch.find(&namespaced_name(resource, id))
}

/// A namespace, if the kind has them, and a name.
type NamespacedName = (Option<String>, String);

/// A list to make, and the objects that it should find.
type PlannedList = (Resource, ListScope, HashSet<NamespacedName>);

/// What one list covers. It is the cache's key for a list made on demand, and for the count of gets that led to it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ListScope {
    api_version: String,
    kind: String,
    /// `None` for all.
    namespace: Option<String>,
}

impl ListScope {
    fn new(resource: &Resource, namespace: Option<&str>) -> Self {
        let namespace = namespace.filter(|_| resource.namespaced).map(String::from);
        Self { api_version: resource.api_version.clone(), kind: resource.kind.clone(), namespace }
    }
}

/// The cache's key for a list that [`prefetch`] made.
#[derive(PartialEq, Eq, Hash)]
struct PrefetchedKey(ListScope);

fn namespaced_name(resource: &Resource, id: &Identity) -> NamespacedName {
    (id.namespace.clone().filter(|_| resource.namespaced), id.name.clone())
}

/// The lists that are worth making for these objects of one kind.
fn plan_lists(resource: &Resource, names: HashSet<NamespacedName>) -> Vec<PlannedList> {
    let namespaces = names.iter().map(|(namespace, _)| namespace).collect::<HashSet<_>>().len();

    let mut by_scope = HashMap::<_, HashSet<_>>::new();
    for name in names {
        let namespace = name.0.as_deref().filter(|_| namespaces <= MAX_NAMESPACES);
        by_scope.entry(ListScope::new(resource, namespace)).or_default().insert(name);
    }
    by_scope.retain(|_, names| names.len() > MAX_SINGLE_GETS);
    by_scope.into_iter().map(|(scope, names)| (resource.clone(), scope, names)).collect()
}

/// The items of one list.
struct Batch {
    items: HashMap<NamespacedName, RawItem>,
    /// The list neither failed nor was abandoned, so a wanted object that it lacks does not exist.
    is_complete: bool,
    /// The only items that were kept. `None` if all were.
    wanted: Option<HashSet<NamespacedName>>,
}

impl Batch {
    /// Abandons the list once it has passed far more objects than the user `named`.
    fn read(
        cluster: &Cluster,
        resource: &Resource,
        scope: &ListScope,
        named: Option<usize>,
        wanted: Option<HashSet<NamespacedName>>,
    ) -> Self {
        let mut items_left = named.map_or(usize::MAX, |objects| objects * 10 + 100);
        let page_size = u32::try_from(items_left).ok();
        let query = Query { namespace: scope.namespace.clone(), page_size, ..Query::default() };

        let mut items = HashMap::new();
        let listed = cluster.list(resource, &query, &mut |item| {
            let name = item.namespaced_name();
            if wanted.as_ref().is_none_or(|wanted| wanted.contains(&name)) {
                items.insert(name, item.detached());
            }

            items_left -= 1;
            let has_all = wanted.as_ref().is_some_and(|wanted| wanted.len() == items.len());
            if items_left == 0 || has_all { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        Self { items, is_complete: listed.is_ok() && items_left > 0, wanted }
    }

    fn find(&self, name: &NamespacedName) -> PrefetchResult {
        match self.items.get(name) {
            Some(item) => PrefetchResult::Found(item.parse().into()),
            None if self.is_complete && self.wanted.as_ref().is_none_or(|wanted| wanted.contains(name)) => {
                PrefetchResult::Absent
            }
            None => PrefetchResult::Unknown,
        }
    }
}

#[test]
fn a_list_is_planned_only_where_it_saves_requests() {
    let listed = |counts: &[usize]| {
        let mut names = HashSet::new();
        for (namespace, &count) in counts.iter().enumerate() {
            names.extend((0..count).map(|name| (Some(namespace.to_string()), name.to_string())));
        }
        let lists = plan_lists(&Resource { namespaced: true, ..Resource::default() }, names);
        lists.into_iter().map(|(_, scope, _)| scope.namespace).collect::<Vec<_>>()
    };

    assert_eq!(listed(&[MAX_SINGLE_GETS, MAX_SINGLE_GETS + 1]), [Some("1".into())]);
    assert_eq!(listed(&[1; MAX_NAMESPACES]), []);
    assert_eq!(listed(&[1; MAX_NAMESPACES + 1]), [None]);
}
