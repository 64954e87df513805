//! Reads the other objects that a trail leads to. Each is fetched once in a run. A read that fails becomes a note on
//! the object that needed it.

use std::sync::Arc;

use crate::model::object::{Identity, Object};
use crate::report::unread::SideRead;
use crate::run::context::ObjectContext;
use crate::store::cluster::Query;
use crate::store::{ReadError, ReadResult, Store};

/// The cache's key for one read.
#[derive(PartialEq, Eq, Hash)]
enum CacheKey {
    Object(Identity),
    List { kind: String, namespace: Option<String> },
}

pub fn get(context: &ObjectContext, id: &Identity) -> ReadResult<Arc<Object>> {
    let store = &*context.run.store;
    let result = store.cache().get(CacheKey::Object(id.clone()), || get_in_any_version(store, id).map(Arc::new));
    context.track_read(|| SideRead::OriginObject(id.clone()), result)
}

/// Lists a kind in the namespace of the context's object.
pub fn list(context: &ObjectContext, api_version: &str, kind: &str) -> ReadResult<Arc<Vec<Object>>> {
    let store = &*context.run.store;
    let query = Query { namespace: context.object.id.namespace.clone(), ..Query::default() };

    let key = CacheKey::List { kind: kind.into(), namespace: query.namespace.clone() };
    let result = store.cache().get(key, || store.list(api_version, kind, &query).map(Arc::new));
    context.track_read(|| SideRead::OriginKind(kind.into()), result)
}

/// A reference can name an API version that is not served, or that is not the one in the saved files.
fn get_in_any_version(store: &dyn Store, id: &Identity) -> ReadResult<Object> {
    match store.get(id) {
        Err(ReadError::Unavailable) if store.live().is_some() => {
            store.get(&Identity { api_version: store.version_of(id.group(), &id.kind)?, ..id.clone() })
        }
        Err(ReadError::Unavailable) => {
            let query = Query { namespace: id.namespace.clone(), ..Query::default() }.named(&id.name);
            store.list(&id.api_version, &id.kind, &query)?.pop().ok_or(ReadError::Unavailable)
        }
        result => result,
    }
}
