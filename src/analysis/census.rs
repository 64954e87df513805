//! What each manager holds across many objects.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::findings::Narrowing;
use crate::model::entry::{Class, Owner};
use crate::model::object::Object;
use crate::tools::Catalogued;

pub struct Holdings {
    /// Its entry with the latest time, on the main resource if it has one there.
    pub owner: Owner,
    pub objects: usize,
    pub fields: usize,
}

#[derive(Default)]
pub struct Census {
    pub objects: usize,
    /// The class tells `kubectl` the applier from `kubectl` the person.
    by_name: BTreeMap<(String, Class), Holdings>,
}

fn key(owner: &Owner) -> (String, Class) {
    (owner.manager.clone(), owner.class())
}

impl Census {
    pub fn count(&mut self, object: &Object, narrowing: &Narrowing) {
        self.objects += 1;

        let mut seen = Vec::new();
        for entry in object.entries_where(|owner| narrowing.admits(owner)) {
            let key = key(&entry.owner);
            let objects = usize::from(!seen.contains(&key));
            seen.push(key);
            self.add(Holdings { owner: (*entry.owner).clone(), objects, fields: entry.fields.leaf_count() });
        }
    }

    fn add(&mut self, more: Holdings) {
        let key = key(&more.owner);
        let Some(known) = self.by_name.get_mut(&key) else {
            self.by_name.insert(key, more);
            return;
        };
        known.objects += more.objects;
        known.fields += more.fields;

        let time = known.owner.time.max(more.owner.time);
        if known.owner.subresource.is_some() && more.owner.subresource.is_none() {
            known.owner = more.owner;
        }
        known.owner.time = time;
    }

    /// Those with the most objects first.
    pub fn managers(&self) -> Vec<&Holdings> {
        let mut managers: Vec<_> = self.by_name.values().collect();
        managers.sort_by_key(|holdings| Reverse(holdings.objects));
        managers
    }
}
