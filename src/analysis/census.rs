//! What each manager holds across many objects.

use std::collections::BTreeMap;

use super::findings::Narrowing;
use crate::model::entry::Owner;
use crate::model::manager::Class;
use crate::model::object::Object;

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
    (owner.manager.clone(), owner.role.class)
}

impl Census {
    pub fn count(&mut self, object: &Object, narrowing: &Narrowing) {
        self.objects += 1;
        let entries: Vec<_> = object.entries.iter().filter(|entry| narrowing.admits(&entry.owner)).collect();
        for (index, entry) in entries.iter().enumerate() {
            let is_first = entries[..index].iter().all(|earlier| key(&earlier.owner) != key(&entry.owner));
            self.add(Holdings {
                owner: (*entry.owner).clone(),
                objects: is_first.into(),
                fields: entry.fields.leaf_count(),
            });
        }
    }

    pub fn absorb(&mut self, other: Census) {
        self.objects += other.objects;
        other.by_name.into_values().for_each(|holdings| self.add(holdings));
    }

    fn add(&mut self, more: Holdings) {
        let Some(known) = self.by_name.get_mut(&key(&more.owner)) else {
            self.by_name.insert(key(&more.owner), more);
            return;
        };
        let time = known.owner.time.max(more.owner.time);
        if known.owner.subresource.is_some() && more.owner.subresource.is_none() {
            known.owner = more.owner;
        }
        (known.owner.time, known.objects, known.fields) =
            (time, known.objects + more.objects, known.fields + more.fields);
    }

    /// Those with the most objects first.
    pub fn managers(&self) -> Vec<&Holdings> {
        let mut managers: Vec<_> = self.by_name.values().collect();
        managers.sort_by_key(|holdings| std::cmp::Reverse(holdings.objects));
        managers
    }
}
