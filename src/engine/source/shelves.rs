//! The saved objects that side reads have asked for. Each sort costs one more reading of the files, and no other
//! object is kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::Query;
use crate::engine::memo::Memo;
use crate::input::dump::Dump;
use crate::model::labels::LabelSelector;
use crate::model::object::{Identity, Object, split_api_version};
use crate::model::reading::{Miss, Reading};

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

/// Files may lack what the cluster had, so nothing here is ever [`Miss::Absent`], and no list is empty.
#[derive(Default)]
pub struct Shelves(Memo<ShelfSort, Reading<Arc<Shelf>>>);

impl Shelves {
    pub fn get(&self, id: &Identity, dump: &Dump) -> Reading<Object> {
        let api_version = Some(id.api_version.clone());
        let shelf =
            self.shelf(ShelfSort { group: id.group().into(), kind: id.kind.clone(), api_version, label: None }, dump)?;

        // Only a server could say that the kind has no namespaces, in which case the one in `id` means nothing.
        let mut places = [&id.namespace, &None].into_iter().filter_map(|namespace| shelf.get(namespace));
        places.find_map(|by_name| by_name.get(&id.name)).cloned().ok_or(Miss::OutOfReach)
    }

    /// The objects come in the version in which they were saved.
    pub fn list(&self, api_version: &str, kind: &str, query: &Query, dump: &Dump) -> Reading<Vec<Object>> {
        let labels = LabelSelector::parse(&query.labels).map_err(Miss::Failed)?;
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

        if selected.is_empty() { Err(Miss::OutOfReach) } else { Ok(selected) }
    }

    fn shelf(&self, sort: ShelfSort, dump: &Dump) -> Reading<Arc<Shelf>> {
        self.0.get(sort.clone(), || {
            let mut shelf = Shelf::new();
            for object in dump.search(&sort.kind, |object| sort.includes(object)).map_err(Miss::Forbidden)? {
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
