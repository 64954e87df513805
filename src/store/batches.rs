//! Answers many gets of one kind from one list. Whatever keeps a list from answering, a get is made in its place.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use super::cache::{Memo, lock};
use super::cluster::{Cluster, Query, RawItem};
use super::pipeline::{self, Concurrency};
use crate::model::catalog::Resource;
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;

/// This many objects are cheaper to get by name.
pub const MOST_SINGLES: usize = 2;
/// With objects in more namespaces than this, one list covers them all.
const MOST_NAMESPACES: usize = 8;

/// A namespace, if the kind has them, and a name.
type Whereabouts = (Option<String>, String);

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

#[derive(Default)]
struct Batch {
    items: HashMap<Whereabouts, RawItem>,
    /// What it lacks does not exist, if that was looked for.
    is_whole: bool,
    /// `None` if all were kept.
    wanted: Option<HashSet<Whereabouts>>,
}

pub enum BatchAnswer {
    Found(Result<Object, Problem>),
    Absent,
    Unknown,
}

#[derive(Default)]
pub struct Batches {
    asked: Mutex<HashMap<ListScope, usize>>,
    on_demand: Memo<ListScope, Arc<Batch>>,
    expected: Mutex<HashMap<ListScope, Arc<Batch>>>,
}

impl Batches {
    /// Lists each kind of which many objects are about to be asked for, all at once.
    pub fn expect(&self, cluster: &Cluster, objects: Vec<(Resource, Identity)>) -> Result<(), Problem> {
        let mut by_kind = HashMap::<_, (Resource, HashSet<Whereabouts>)>::new();
        for (resource, id) in objects {
            let place = place_of(&resource, &id);
            by_kind.entry(ListScope::new(&resource, None)).or_insert((resource, HashSet::new())).1.insert(place);
        }

        let lists: Vec<_> = by_kind.into_values().flat_map(|(resource, places)| lists_for(&resource, places)).collect();
        let fetch = |(resource, scope, wanted): (Resource, ListScope, HashSet<Whereabouts>)| {
            (Batch::read(cluster, &resource, &scope, Some(wanted.len()), Some(wanted)), scope)
        };
        pipeline::run(
            Concurrency::requests(lists.len()),
            |emit| lists.into_iter().try_for_each(emit),
            fetch,
            |(batch, scope)| {
                lock(&self.expected).insert(scope, batch.into());
                ControlFlow::Continue(())
            },
        )
    }

    pub fn find_expected(&self, resource: &Resource, id: &Identity) -> BatchAnswer {
        let scopes = [id.namespace.as_deref(), None].map(|namespace| ListScope::new(resource, namespace));
        let batch = scopes.iter().find_map(|scope| lock(&self.expected).get(scope).cloned());
        batch.map_or(BatchAnswer::Unknown, |batch| batch.find(&place_of(resource, id)))
    }

    /// Lists `namespace` once a few gets have shown that more will follow. `job` is how many objects the user named.
    pub fn find(
        &self,
        cluster: &Cluster,
        resource: &Resource,
        id: &Identity,
        namespace: Option<&str>,
        job: Option<usize>,
    ) -> BatchAnswer {
        let scope = ListScope::new(resource, namespace);
        if *lock(&self.asked).entry(scope.clone()).and_modify(|count| *count += 1).or_insert(1) <= MOST_SINGLES {
            return BatchAnswer::Unknown;
        }
        let batch = self.on_demand.get(scope.clone(), || Batch::read(cluster, resource, &scope, job, None).into());
        batch.find(&place_of(resource, id))
    }
}

fn place_of(resource: &Resource, id: &Identity) -> Whereabouts {
    (id.namespace.clone().filter(|_| resource.namespaced), id.name.clone())
}

fn lists_for(resource: &Resource, places: HashSet<Whereabouts>) -> Vec<(Resource, ListScope, HashSet<Whereabouts>)> {
    let namespaces = places.iter().map(|(namespace, _)| namespace).collect::<HashSet<_>>().len();

    let mut by_scope = HashMap::<_, HashSet<_>>::new();
    for place in places {
        let namespace = place.0.as_deref().filter(|_| namespaces <= MOST_NAMESPACES);
        by_scope.entry(ListScope::new(resource, namespace)).or_default().insert(place);
    }
    by_scope.retain(|_, places| places.len() > MOST_SINGLES);
    by_scope.into_iter().map(|(scope, places)| (resource.clone(), scope, places)).collect()
}

impl Batch {
    /// It is left unfinished once it has passed far more objects than the job has.
    fn read(
        cluster: &Cluster,
        resource: &Resource,
        scope: &ListScope,
        job: Option<usize>,
        wanted: Option<HashSet<Whereabouts>>,
    ) -> Self {
        let mut allowance = job.map_or(usize::MAX, |objects| objects * 10 + 100);
        let page_size = u32::try_from(allowance).ok();
        let query = Query { namespace: scope.namespace.clone(), page_size, ..Query::default() };

        let mut items = HashMap::new();
        let listed = cluster.list(resource, &query, &mut |item| {
            let place = item.place();
            if wanted.as_ref().is_none_or(|wanted| wanted.contains(&place)) {
                items.insert(place, item.detached());
            }

            allowance -= 1;
            let has_all = wanted.as_ref().is_some_and(|wanted| wanted.len() == items.len());
            if allowance == 0 || has_all { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        Self { items, is_whole: listed.is_ok() && allowance > 0, wanted }
    }

    fn find(&self, place: &Whereabouts) -> BatchAnswer {
        match self.items.get(place) {
            Some(item) => BatchAnswer::Found(item.parse()),
            None if self.is_whole && self.wanted.as_ref().is_none_or(|wanted| wanted.contains(place)) => {
                BatchAnswer::Absent
            }
            None => BatchAnswer::Unknown,
        }
    }
}
