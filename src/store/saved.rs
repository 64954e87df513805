//! The store for saved objects, from `-i` or a pipe.
//!
//! The selected objects are streamed, and not kept. A side read costs one more pass over the files for each kind. Files
//! may lack what the cluster had, so a side read that finds nothing is [`ReadError::Unavailable`], never
//! [`ReadError::Absent`] or an empty list. The one exception is an object that a release lists.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::cache::Cache;
use super::cluster::Query;
use super::files::dump::Dump;
use super::files::duplicates::read_all;
use super::pipeline::{Concurrency, Emit};
use super::selection::Selection;
use super::{NewKinds, PendingObjects, ReadError, ReadResult, Store};
use crate::model::labels::LabelSelector;
use crate::model::object::{GroupKindName, Identity, Object, split_api_version};
use crate::model::problem::Problem;

/// A [`Store`] that reads files, and contacts no cluster.
pub struct FileStore {
    selection: Selection,
    cache: Cache,
    dump: Dump,
    labels: LabelSelector,
    /// Whether each target has matched an object.
    matched: Vec<AtomicBool>,
    /// Whether each target has matched an object in any namespace and with any labels.
    present: Vec<AtomicBool>,
    /// All saved objects, to pair manifests with. It is only filled if there are manifests.
    by_name: OnceLock<HashMap<GroupKindName, BTreeMap<Option<String>, Object>>>,
}

impl FileStore {
    pub fn new(selection: Selection) -> Result<Self, Problem> {
        let flag_per_target = || selection.targets.iter().map(|_| AtomicBool::new(false)).collect();
        let (matched, present) = (flag_per_target(), flag_per_target());
        let (dump, labels) = (Dump::new(&selection.saved, selection.recursive), selection.label_selector()?);
        Ok(Self { selection, dump, cache: Cache::default(), labels, matched, present, by_name: OnceLock::new() })
    }

    /// Reads the files once more for each new `filter`, and keeps only the objects that pass it.
    fn index(&self, filter: IndexFilter) -> ReadResult<Arc<ObjectIndex>> {
        self.cache.get(filter.clone(), || {
            let objects =
                self.dump.search(&filter.kind, |object| filter.includes(object)).map_err(ReadError::Forbidden)?;

            let mut index = ObjectIndex::new();
            for object in objects {
                index.entry(object.id.namespace.clone()).or_default().insert(object.id.name.clone(), object);
            }
            Ok(Arc::new(index))
        })
    }

    fn is_selected(&self, object: &Object) -> bool {
        let Selection { targets, namespace, all_namespaces, .. } = &self.selection;
        for (target, present) in targets.iter().zip(&self.present) {
            if !present.load(Ordering::Relaxed) && target.matches(&object.id) {
                present.store(true, Ordering::Relaxed);
            }
        }

        let is_elsewhere =
            namespace.as_ref().zip(object.id.namespace.as_ref()).is_some_and(|(wanted, own)| wanted != own);
        if (is_elsewhere && !all_namespaces) || !self.labels.matches(&object.body["metadata"]["labels"]) {
            return false;
        }

        let mut is_target = targets.is_empty();
        for (_, matched) in targets.iter().zip(&self.matched).filter(|(target, _)| target.matches(&object.id)) {
            matched.store(true, Ordering::Relaxed);
            is_target = true;
        }
        is_target
    }
}

impl Store for FileStore {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn concurrency(&self) -> Concurrency {
        Concurrency::parsing()
    }

    fn select<'s>(&'s self, emit: Emit<PendingObjects<'s>>) -> ControlFlow<()> {
        self.dump.read_batches(&mut |batch| emit(Box::new(move || batch.parse(|object| self.is_selected(object)))))
    }

    fn missing_targets(&self) -> Vec<Problem> {
        let unmatched =
            self.selection.targets.iter().zip(&self.matched).filter(|(_, matched)| !matched.load(Ordering::Relaxed));
        unmatched.filter(|(target, _)| target.name.is_some()).map(|(target, _)| target.not_in_input()).collect()
    }

    /// Whoever saved the files may have left the type out.
    fn absent_types(&self) -> Vec<String> {
        let targets = self.selection.targets.iter().zip(&self.present);
        let absent = targets.filter(|(target, present)| target.name.is_none() && !present.load(Ordering::Relaxed));
        absent.map(|(target, _)| target.term.clone()).collect()
    }

    fn prefetch(&self, _: &[Object]) -> Result<Vec<Problem>, Vec<Problem>> {
        let (objects, problems) = read_all(|emit| self.dump.read(emit));
        // An object that is missing only because its file is damaged must not pass for deleted.
        if objects.is_empty() && !problems.is_empty() {
            return Err(problems);
        }

        let mut by_name = HashMap::<_, BTreeMap<_, _>>::new();
        for object in objects {
            by_name.entry(object.id.group_kind_name()).or_default().insert(object.id.namespace.clone(), object);
        }
        self.by_name.get_or_init(|| by_name);
        Ok(problems)
    }

    fn live_object_of(&self, manifest: &mut Object, _: &NewKinds) -> Result<Option<Object>, Problem> {
        let namespace = self.selection.namespace_for(&manifest.id)?;
        manifest.set_namespace(namespace.as_deref());
        let Some(by_namespace) = self.by_name.get().and_then(|by_name| by_name.get(&manifest.id.group_kind_name()))
        else {
            return Ok(None);
        };

        let live = match namespace {
            Some(_) => by_namespace.get(&namespace).or(by_namespace.get(&None)),
            None if by_namespace.len() > 1 => {
                let message = format!("the input has {} in several namespaces", manifest.id.reference());
                return Err(Problem::new(message).hint("pick one with -n"));
            }
            None => by_namespace.values().next(),
        };
        if let Some(live) = live {
            manifest.set_namespace(live.id.namespace.as_deref());
        }
        Ok(live.cloned())
    }

    /// Files show that an object is gone only if they have others of its kind from its namespace.
    fn get_listed(&self, id: &mut Identity) -> ReadResult<Object> {
        let filter = IndexFilter { group: id.group().into(), kind: id.kind.clone(), api_version: None, label: None };
        let index = self.index(filter)?;
        id.namespace.take_if(|_| index.contains_key(&None) && index.len() == 1);

        let by_name = index.get(&id.namespace).ok_or(ReadError::Unavailable)?;
        by_name.get(&id.name).cloned().ok_or(ReadError::Absent)
    }

    fn get(&self, id: &Identity) -> ReadResult<Object> {
        let api_version = Some(id.api_version.clone());
        let index =
            self.index(IndexFilter { group: id.group().into(), kind: id.kind.clone(), api_version, label: None })?;

        // Files do not say whether the kind is namespaced, so an object saved without a namespace matches too.
        let mut namespaces = [&id.namespace, &None].into_iter().filter_map(|namespace| index.get(namespace));
        namespaces.find_map(|by_name| by_name.get(&id.name)).cloned().ok_or(ReadError::Unavailable)
    }

    /// The objects come in the version in which they were saved.
    fn list(&self, api_version: &str, kind: &str, query: &Query) -> ReadResult<Vec<Object>> {
        let labels = LabelSelector::parse(&query.labels).map_err(ReadError::Failed)?;
        let group = split_api_version(api_version).0.into();
        let label = labels.required_key().map(String::from);
        let index = self.index(IndexFilter { group, kind: kind.into(), api_version: None, label })?;

        let namespaces: Vec<_> = match &query.namespace {
            Some(_) => index.get(&query.namespace).into_iter().collect(),
            None => index.values().collect(),
        };
        let objects = namespaces.into_iter().flat_map(BTreeMap::values);
        let selected: Vec<_> = objects
            .filter(|object| labels.matches(&object.body["metadata"]["labels"]) && has_fields(object, &query.fields))
            .cloned()
            .collect();

        if selected.is_empty() { Err(ReadError::Unavailable) } else { Ok(selected) }
    }

    /// The version of the first saved object of the kind. [`Self::list`] looks only at the group.
    fn version_of(&self, group: &str, kind: &str) -> ReadResult<String> {
        let saved = self.list(&format!("{group}/"), kind, &Query::default())?;
        saved.into_iter().next().map(|object| object.id.api_version).ok_or(ReadError::Unavailable)
    }
}

/// Saved objects by namespace, then by name. Of two copies of an object, the later one counts.
type ObjectIndex = BTreeMap<Option<String>, BTreeMap<String, Object>>;

/// Which saved objects an [`ObjectIndex`] holds. It is the index's key in the cache.
#[derive(Clone, PartialEq, Eq, Hash)]
struct IndexFilter {
    group: String,
    kind: String,
    /// `None` for whichever version was saved.
    api_version: Option<String>,
    /// A label that all of them have.
    label: Option<String>,
}

impl IndexFilter {
    fn includes(&self, object: &Object) -> bool {
        object.id.group() == self.group
            && self.api_version.as_ref().is_none_or(|version| *version == object.id.api_version)
            && self.label.as_ref().is_none_or(|key| object.label(key).is_some())
    }
}

/// Matches a field selector. Side reads select by equality only, as in `metadata.name=web`.
fn has_fields(object: &Object, selector: &str) -> bool {
    let mut terms = selector.split(',').filter_map(|term| term.split_once('='));
    terms.all(|(path, wanted)| path.split('.').fold(&object.body, |value, key| &value[key]) == wanted)
}
