//! Objects that were saved to files.
//!
//! The saved objects that side reads have asked for. Each sort costs one more reading of the files, and no other
//! object is kept.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::cache::Cache;
use super::cache::Memo;
use super::cluster::{DryRun, Query};
use super::files::dump::Dump;
use super::pipeline::{Concurrency, Emit};
use super::selection::Selection;
use super::{NewKinds, Pending, ReadError, ReadResult, Store, read_all};
use crate::apply::dry_run::NoDryRun;
use crate::model::labels::LabelSelector;
use crate::model::object::{GroupKindName, Identity, Object, split_api_version};
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::model::schema::Type;

pub struct FileStore {
    selection: Selection,
    cache: Cache,
    dump: Dump,
    shelves: Shelves,
    labels: LabelSelector,
    /// Whether each target has matched an object.
    matched: Vec<AtomicBool>,
    /// The same, leaving the namespace and the labels aside.
    present: Vec<AtomicBool>,
    /// For manifests to be paired with, by namespace. Without manifests the files are only streamed.
    held: OnceLock<HashMap<GroupKindName, BTreeMap<Option<String>, Object>>>,
}

impl FileStore {
    pub fn new(selection: Selection) -> Result<Self, Problem> {
        let [matched, present] = [(); 2].map(|()| selection.targets.iter().map(|_| AtomicBool::new(false)).collect());
        let (dump, labels) = (Dump::new(&selection.saved, selection.recursive), selection.label_selector()?);
        Ok(Self {
            selection,
            dump,
            shelves: Shelves::default(),
            cache: Cache::default(),
            labels,
            matched,
            present,
            held: OnceLock::new(),
        })
    }

    fn is_selected(&self, object: &Object) -> bool {
        let Selection { targets, namespace, all_namespaces, .. } = &self.selection;
        for (target, present) in targets.iter().zip(&self.present) {
            if !present.load(Ordering::Relaxed) && target.means(&object.id) {
                present.store(true, Ordering::Relaxed);
            }
        }

        let is_elsewhere =
            namespace.as_ref().zip(object.id.namespace.as_ref()).is_some_and(|(wanted, own)| wanted != own);
        if (is_elsewhere && !all_namespaces) || !self.labels.matches(&object.body["metadata"]["labels"]) {
            return false;
        }

        let mut is_meant = targets.is_empty();
        for (_, matched) in targets.iter().zip(&self.matched).filter(|(target, _)| target.means(&object.id)) {
            matched.store(true, Ordering::Relaxed);
            is_meant = true;
        }
        is_meant
    }
}

impl Store for FileStore {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn concurrency(&self) -> Concurrency {
        Concurrency::parsing()
    }

    fn select<'s>(&'s self, emit: Emit<Pending<'s>>) -> ControlFlow<()> {
        self.dump.read_batches(&mut |batch| emit(Box::new(move || batch.parse(|object| self.is_selected(object)))))
    }

    fn not_selected(&self) -> Vec<Problem> {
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

    fn expect(&self, _: &[Object]) -> Result<Vec<Problem>, Vec<Problem>> {
        let (objects, problems) = read_all(|emit| self.dump.read(emit));
        // An object that is missing only because its file is damaged must not pass for deleted.
        if objects.is_empty() && !problems.is_empty() {
            return Err(problems);
        }

        let mut held = HashMap::<_, BTreeMap<_, _>>::new();
        for object in objects {
            held.entry(object.id.group_kind_name()).or_default().insert(object.id.namespace.clone(), object);
        }
        self.held.get_or_init(|| held);
        Ok(problems)
    }

    fn counterpart(&self, manifest: &mut Object, _: &NewKinds) -> Result<Option<Object>, Problem> {
        let namespace = self.selection.namespace_for(&manifest.id)?;
        manifest.set_namespace(namespace.as_deref());
        let Some(by_namespace) = self.held.get().and_then(|held| held.get(&manifest.id.group_kind_name())) else {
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

    fn get(&self, id: &Identity) -> ReadResult<Object> {
        self.shelves.get(id, &self.dump)
    }

    fn list(&self, api_version: &str, kind: &str, query: &Query) -> ReadResult<Vec<Object>> {
        self.shelves.list(api_version, kind, query, &self.dump)
    }

    /// A list of saved objects goes by the group alone.
    fn version_of(&self, group: &str, kind: &str) -> ReadResult<String> {
        let saved = self.list(&format!("{group}/"), kind, &Query::default())?;
        saved.into_iter().next().map(|object| object.id.api_version).ok_or(ReadError::Unavailable)
    }

    fn schema(&self, _: &str, _: &str) -> ReadResult<Type<'static>> {
        Err(ReadError::Unavailable)
    }

    fn served_versions(&self, _: &Identity) -> ReadResult<Vec<String>> {
        Err(ReadError::Unavailable)
    }

    fn plural(&self, _: &Identity) -> ReadResult<String> {
        Err(ReadError::Unavailable)
    }

    fn dry_run(&self, _: &Identity, _: &Patch) -> Result<DryRun, NoDryRun> {
        Err(NoDryRun::Offline)
    }
}

/// By namespace, then by name. Of two copies of an object, the later one counts.
type Shelf = BTreeMap<Option<String>, BTreeMap<String, Object>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct ShelfSort {
    group: String,
    kind: String,
    /// `None` for whichever version was saved.
    api_version: Option<String>,
    /// A label that all of them have.
    label: Option<String>,
}

/// Files may lack what the cluster had, so nothing here is ever [`ReadError::Absent`], and no list is empty.
#[derive(Default)]
pub struct Shelves(Memo<ShelfSort, ReadResult<Arc<Shelf>>>);

impl Shelves {
    pub fn get(&self, id: &Identity, dump: &Dump) -> ReadResult<Object> {
        let api_version = Some(id.api_version.clone());
        let shelf =
            self.shelf(ShelfSort { group: id.group().into(), kind: id.kind.clone(), api_version, label: None }, dump)?;

        // Only a server could say that the kind has no namespaces, in which case the one in `id` means nothing.
        let mut places = [&id.namespace, &None].into_iter().filter_map(|namespace| shelf.get(namespace));
        places.find_map(|by_name| by_name.get(&id.name)).cloned().ok_or(ReadError::Unavailable)
    }

    /// The objects come in the version in which they were saved.
    pub fn list(&self, api_version: &str, kind: &str, query: &Query, dump: &Dump) -> ReadResult<Vec<Object>> {
        let labels = LabelSelector::parse(&query.labels).map_err(ReadError::Failed)?;
        let group = split_api_version(api_version).0.into();
        let label = labels.required_key().map(String::from);
        let shelf = self.shelf(ShelfSort { group, kind: kind.into(), api_version: None, label }, dump)?;

        let places: Vec<_> = match &query.namespace {
            Some(_) => shelf.get(&query.namespace).into_iter().collect(),
            None => shelf.values().collect(),
        };
        let objects = places.into_iter().flat_map(BTreeMap::values);
        let selected: Vec<_> = objects
            .filter(|object| labels.matches(&object.body["metadata"]["labels"]) && has_fields(object, &query.fields))
            .cloned()
            .collect();

        if selected.is_empty() { Err(ReadError::Unavailable) } else { Ok(selected) }
    }

    fn shelf(&self, sort: ShelfSort, dump: &Dump) -> ReadResult<Arc<Shelf>> {
        self.0.get(sort.clone(), || {
            let mut shelf = Shelf::new();
            for object in dump.search(&sort.kind, |object| sort.includes(object)).map_err(ReadError::Forbidden)? {
                shelf.entry(object.id.namespace.clone()).or_default().insert(object.id.name.clone(), object);
            }
            Ok(Arc::new(shelf))
        })
    }
}

impl ShelfSort {
    fn includes(&self, object: &Object) -> bool {
        object.id.group() == self.group
            && self.api_version.as_ref().is_none_or(|version| *version == object.id.api_version)
            && self.label.as_ref().is_none_or(|key| object.label(key).is_some())
    }
}

/// Side reads select by equality only, as in `metadata.name=web`.
fn has_fields(object: &Object, selector: &str) -> bool {
    let mut terms = selector.split(',').filter_map(|term| term.split_once('='));
    terms.all(|(path, wanted)| path.split('.').fold(&object.body, |value, key| &value[key]) == wanted)
}
