//! Reads audit logs once for many objects, and keeps only the writes to those.

use std::collections::HashMap;
use std::path::PathBuf;

use super::logs::read_logs;
use super::past::Ledger;
use super::run::Run;
use crate::analysis::attribution::Trail;
use crate::model::audit::{LoggedObject, LoggedWrite};
use crate::model::object::{Identity, Object};
use crate::tools::writers::is_release_record;

#[derive(Default)]
pub struct Trails {
    /// By the object's index. `None` without a log.
    writes: Option<HashMap<usize, Vec<LoggedWrite>>>,
    pub damaged_lines: usize,
    pub ledger: Ledger,
}

impl Trails {
    pub fn read(logs: &[PathBuf], objects: &[Object], run: &Run) -> Self {
        if logs.is_empty() || objects.is_empty() {
            return Self::default();
        }
        let index = ObjectIndex::new(objects, run);
        let log = read_logs(logs, run, &|write| {
            index.find(write.object).next().is_some() || is_release_record(&write.object.name)
        });

        let mut writes = HashMap::<_, Vec<_>>::new();
        for write in &log.writes {
            index.find(&write.object).for_each(|position| writes.entry(position).or_default().push(write.clone()));
        }
        Self {
            writes: log.span.is_some().then_some(writes),
            damaged_lines: log.damaged_lines,
            ledger: Ledger::of(log, None),
        }
    }

    pub fn of(&self, index: usize, object: &Object) -> Option<Trail<'_>> {
        Some(Trail::of(object, self.writes.as_ref()?.get(&index).into_iter().flatten()))
    }
}

struct IndexedObject<'a> {
    position: usize,
    id: &'a Identity,
    /// Files do not say what it is.
    plural: Option<String>,
}

/// The objects by name and namespace.
struct ObjectIndex<'a>(HashMap<&'a str, HashMap<&'a str, Vec<IndexedObject<'a>>>>);

impl<'a> ObjectIndex<'a> {
    fn new(objects: &'a [Object], run: &Run) -> Self {
        let mut index = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for (position, Object { id, .. }) in objects.iter().enumerate() {
            let namesakes = index.entry(id.name.as_str()).or_default();
            // A live object's type is known already, so this sends no request.
            let indexed = IndexedObject { position, id, plural: run.source.plural(id).ok() };
            namesakes.entry(id.namespace.as_deref().unwrap_or_default()).or_default().push(indexed);
        }
        Self(index)
    }

    /// An object with no namespace is looked for in all: a Namespace is logged as lying in itself.
    fn find(&self, logged: &LoggedObject) -> impl Iterator<Item = usize> {
        let namesakes = self.0.get(logged.name.as_str());
        let namespaces = logged.namespace.as_deref().filter(|name| !name.is_empty()).into_iter().chain([""]);
        let candidates = namespaces.filter_map(move |namespace| namesakes?.get(namespace)).flatten();

        candidates.filter(|one| one.is_of_type(logged)).map(|one| one.position)
    }
}

impl IndexedObject<'_> {
    fn is_of_type(&self, logged: &LoggedObject) -> bool {
        let has_plural =
            self.plural.as_ref().map_or_else(|| self.id.has_plural(&logged.resource), |own| *own == logged.resource);
        has_plural && self.id.group() == logged.group
    }
}
