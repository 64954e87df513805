//! Which releases list each object, in a run that has read their inventories. An object's own labels and annotations
//! usually say so too, but they are lost when somebody replaces it by hand.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use crate::deployers::release::{Listing, Release};
use crate::model::object::{GroupKindName, Identity};

/// An object, whatever its API version.
pub type ObjectKey = (GroupKindName, Option<String>);

#[derive(Default)]
pub struct Listings {
    by_object: RwLock<HashMap<ObjectKey, Vec<Listing>>>,
    is_read_on_demand: AtomicBool,
}

impl Listings {
    /// Lets an object that seems hand-made have the releases read. That takes several lists, which `show` goes without.
    pub fn read_on_demand(&self) {
        self.is_read_on_demand.store(true, Ordering::Relaxed);
    }

    pub fn is_read_on_demand(&self) -> bool {
        self.is_read_on_demand.load(Ordering::Relaxed)
    }

    pub fn add(&self, release: &dyn Release, ids: &[Identity]) {
        let listing = Listing { release: release.id().clone(), helm_name: release.helm_name().cloned() };

        let mut listings = self.by_object.write().unwrap_or_else(PoisonError::into_inner);
        for key in ids.iter().flat_map(possible_keys) {
            let known = listings.entry(key).or_default();
            if known.last() != Some(&listing) {
                known.push(listing.clone());
            }
        }
    }

    /// `id` is that of a live object.
    pub fn of(&self, id: &Identity) -> Vec<Listing> {
        let listings = self.by_object.read().unwrap_or_else(PoisonError::into_inner);
        if listings.is_empty() { Vec::new() } else { listings.get(&key_of(id)).cloned().unwrap_or_default() }
    }
}

pub fn key_of(id: &Identity) -> ObjectKey {
    (id.group_kind_name(), id.namespace.clone())
}

/// A release may give a namespace to an object whose kind has none. The live object is then under the second key.
pub fn possible_keys(listed: &Identity) -> [ObjectKey; 2] {
    [key_of(listed), (listed.group_kind_name(), None)]
}
