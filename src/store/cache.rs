//! The store's cache: answers that many objects share, each fetched once however many threads ask.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// Values of any type, each under a key of any type. It lives as long as the run.
///
/// Two uses share an entry only if their keys are equal and their values have the same type. So a use whose key is
/// as plain as a string should wrap it in a type of its own.
#[derive(Default)]
pub struct Cache(Memo<TypeId, Arc<dyn Any + Send + Sync>>);

impl Cache {
    /// The value under `key`. The first caller runs `fetch`, and only those who ask for the same key wait for it.
    pub fn get<K, V>(&self, key: K, fetch: impl FnOnce() -> V) -> V
    where
        K: Eq + Hash + Send + 'static,
        V: Clone + Send + Sync + 'static,
    {
        let table = self.0.get(TypeId::of::<Memo<K, V>>(), || Arc::new(Memo::<K, V>::default()));
        table.downcast_ref::<Memo<K, V>>().expect("a table is kept under its own type").get(key, fetch)
    }
}

/// The entries of one type of key and one type of value.
struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, fetch: impl FnOnce() -> V) -> V {
        let slot = lock(&self.0).entry(key).or_default().clone();
        slot.get_or_init(fetch).clone()
    }
}

/// Ignores poisoning. Our locks guard caches and counts, which stay valid even if another thread has panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn a_value_is_fetched_once_and_kept_apart_by_its_type() {
    let cache = Cache::default();

    assert_eq!(cache.get("a", || 1), 1);
    assert_eq!(cache.get("a", || 2), 1);
    assert_eq!(cache.get("b", || 3), 3);
    assert_eq!(cache.get("a", || "text"), "text");
}
