//! Works out the managedFields of a revert, so that the deployer owns what it declares and no editor holds any of it.
//!
//! A patch always gives the fields that it changes to its own writer, as an Update. A server-side deployer would
//! conflict with that entry as soon as its manifest changed. So a second patch hands those fields on.
//!
//! Both patches append their entries. Of two entries with one identity the server reads only the last, and it drops an
//! empty one (kubernetes/apimachinery v0.34.0, `DecodeManagedFields`). So the second patch needs no index, and cannot
//! race with a controller that reacts to the first.

use serde_json::{Value, json};

use crate::apply::defaults::string_data;
use crate::apply::{entries, typed};
use crate::deployers::kubectl::REVERT_MANAGER;
use crate::deployers::{Deployer, Method};
use crate::model::entry::{Entry, Operation, Owner};
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;

/// The entry of an object's deployer, as far as a revert adds to it.
pub struct DeployerEntry {
    owner: Owner,
    /// What the deployer would own if nobody else had written.
    pub declared: FieldSet,
}

impl DeployerEntry {
    pub fn new(deployer: &dyn Deployer, request: &Value, object: &Object, ty: Type) -> Self {
        let (operation, declared) = match deployer.method() {
            Method::ServerSide => (Operation::Apply, typed::field_set(request, ty)),
            Method::ClientSide | Method::Replace => {
                (Operation::Update, typed::all_paths(&string_data::folded(&object.id, request), ty))
            }
        };
        Self { owner: Owner::new(deployer.manager(), operation, &object.id.api_version), declared }
    }

    /// Adds the declared ones of `fields`. The entry keeps its time, which is that of the last deploy.
    pub fn receive(&self, entries: &mut Vec<Entry>, fields: &FieldSet) {
        self.add(entries, fields.intersection(&self.declared));
    }

    /// The entries of `written` once the revert's own is handed on. An Update also owns the defaults of what it writes.
    pub fn take_over_revert(&self, written: &Object) -> Vec<Entry> {
        let mut entries = written.entries.clone();
        let own = |entry: &Entry| if is_revert(&entry.owner) { entry.fields.clone() } else { FieldSet::default() };

        for (_, fields) in entries::take(&mut entries, own) {
            if self.owner.applies() {
                self.receive(&mut entries, &fields);
            } else {
                self.add(&mut entries, fields);
            }
        }
        entries
    }

    /// Paths fit only their own API version, so an entry in another gets none.
    fn add(&self, entries: &mut Vec<Entry>, fields: FieldSet) {
        let is_in_other_version =
            |entry: &Entry| entry.owner.is_same_entry(&self.owner) && entry.owner.api_version != self.owner.api_version;
        if !fields.is_empty() && !entries.iter().any(is_in_other_version) {
            entries::give(entries, Entry::new(self.owner.clone(), fields));
        }
    }
}

/// The entries of `written` where no deployer is known, as when an edit has taken its last field. The revert's fields are
/// left unowned, so that no apply conflicts on them.
pub fn release_revert(written: &Object) -> Vec<Entry> {
    let mut entries = written.entries.clone();
    let own = |entry: &Entry| if is_revert(&entry.owner) { entry.fields.clone() } else { FieldSet::default() };
    let taken = entries::take(&mut entries, own);

    // With no entry at all, the next apply would give every field to `before-first-apply`. Nothing conflicts on a name.
    if let Some((owner, _)) = taken.first().filter(|_| entries.is_empty()) {
        entries.push(Entry::new((**owner).clone(), FieldSet::from_paths([&Path::of(&["metadata", "name"])])));
    }
    entries
}

fn is_revert(owner: &Owner) -> bool {
    owner.is(REVERT_MANAGER, Operation::Update)
}

/// The entries that turn `before` into `after` when they are appended.
pub fn replacements(before: &[Entry], after: &[Entry]) -> Vec<Entry> {
    let is_gone = |entry: &&Entry| !after.iter().any(|other| other.owner.is_same_entry(&entry.owner));
    let emptied = |entry: &Entry| Entry::new(Owner { time: None, ..(*entry.owner).clone() }, FieldSet::default());

    let changed = after.iter().filter(|entry| !before.contains(entry)).cloned();
    changed.chain(before.iter().filter(is_gone).map(emptied)).collect()
}

pub fn append_operation(entry: &Entry) -> Value {
    json!({"op": "add", "path": "/metadata/managedFields/-", "value": entry.encode()})
}
