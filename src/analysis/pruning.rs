//! The objects that a unit has and an input lacks.

use std::collections::HashMap;

use crate::model::object::{Identity, Namesakes, Object};
use crate::tools::unit::{Inventory, Reprieve, Unit};

/// Deleting one of these deletes data.
const GRAVE_KINDS: [&str; 4] = ["Namespace", "PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition"];

/// The objects of an input.
pub struct Declared(HashMap<Namesakes, Vec<Identity>>);

impl Declared {
    pub fn new<'a>(ids: impl IntoIterator<Item = &'a Identity>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        ids.into_iter().for_each(|id| by_name.entry(id.namesakes()).or_default().push(id.clone()));
        Self(by_name)
    }

    pub fn has(&self, id: &Identity) -> bool {
        self.0.get(&id.namesakes()).is_some_and(|namesakes| namesakes.iter().any(|one| one.declares(id)))
    }
}

pub struct Shortfall {
    /// The gravest first.
    pub missing: Vec<Identity>,
    /// The one object whose plan mentions it.
    pub messenger: Option<Identity>,
    inventory: Inventory,
}

impl Shortfall {
    /// `planned` are those of `declared` that a selector has kept.
    pub fn new(mut inventory: Inventory, declared: &Declared, planned: &Declared) -> Self {
        let messenger = inventory.ids.iter().find(|id| planned.has(id)).cloned();

        let mut missing = std::mem::take(&mut inventory.ids);
        missing.retain(|id| !declared.has(id));
        missing.sort_by_cached_key(|id| (gravity(id), id.clone()));
        missing.dedup();

        Self { missing, messenger, inventory }
    }

    pub fn placed(&self, id: &Identity) -> Identity {
        Identity { namespace: id.namespace.clone().or(self.inventory.namespace.clone()), ..id.clone() }
    }

    pub fn reprieve(&self, live: &Object, unit: &Unit) -> Option<Reprieve> {
        (self.inventory.spares)(live, unit).or((!self.inventory.prunes).then_some(Reprieve::PruningIsOff))
    }
}

/// Lower is graver.
pub fn gravity(id: &Identity) -> usize {
    GRAVE_KINDS.iter().position(|kind| *kind == id.kind).unwrap_or(GRAVE_KINDS.len())
}
