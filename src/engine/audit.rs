//! Tells the logged writes to some objects from all others, so that a log is read once for many.

use std::collections::HashMap;

use crate::engine::Run;
use crate::model::audit::LoggedObject;
use crate::model::object::{Identity, Object};

struct IndexedObject<'a> {
    id: &'a Identity,
    /// Files do not say what it is.
    plural: Option<String>,
}

/// The objects by name and namespace.
pub struct ObjectIndex<'a>(HashMap<&'a str, HashMap<&'a str, Vec<IndexedObject<'a>>>>);

impl<'a> ObjectIndex<'a> {
    pub fn new(objects: &'a [Object], run: &Run) -> Self {
        let mut index = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for Object { id, .. } in objects {
            let namesakes = index.entry(id.name.as_str()).or_default();
            // A live object's type is known already, so this sends no request.
            let indexed = IndexedObject { id, plural: run.source.plural(id).ok() };
            namesakes.entry(id.namespace.as_deref().unwrap_or_default()).or_default().push(indexed);
        }
        Self(index)
    }

    /// An object with no namespace is looked for in all: a Namespace is logged as lying in itself.
    pub fn contains(&self, logged: &LoggedObject) -> bool {
        let namesakes = self.0.get(logged.name.as_str());
        let namespaces = logged.namespace.as_deref().filter(|name| !name.is_empty()).into_iter().chain([""]);
        let mut candidates = namespaces.filter_map(move |namespace| namesakes?.get(namespace)).flatten();

        candidates.any(|one| one.is_of_type(logged))
    }
}

impl IndexedObject<'_> {
    fn is_of_type(&self, logged: &LoggedObject) -> bool {
        let has_plural =
            self.plural.as_ref().map_or_else(|| self.id.has_plural(&logged.resource), |own| *own == logged.resource);
        has_plural && self.id.group() == logged.group
    }
}
