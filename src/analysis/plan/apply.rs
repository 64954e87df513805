//! One apply request, as the server would carry it out.

use std::sync::Arc;

use serde_json::Value;

use super::client::Client;
use super::rejection::Rejection;
use crate::analysis::subject::Subject;
use crate::apply::typed::{self, Level};
use crate::model::entry::{Entry, Operation, Owner};
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::manager::BEFORE_FIRST_APPLY;
use crate::model::object::{Object, is_tracked};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::server_syntax;

pub struct Apply<'a> {
    pub live: &'a Subject,
    /// What the client sends.
    pub manifest: &'a Value,
    pub manager: &'a str,
    pub client: Client,
    /// The live object's type, or one inferred from its entries.
    pub ty: Type<'a>,
}

/// A path that the apply changes, and another entry that owns it.
pub type Clash = (Path, Arc<Owner>);

/// Gives an untracked object the entry that the server makes up for its first apply.
pub fn start_tracking(live: &mut Subject) {
    let object = &mut live.object;
    if object.entries.is_empty() {
        let fields = tracked(&typed::all_paths(&object.body, live.ty));
        object
            .entries
            .push(Entry::new(Owner::new(BEFORE_FIRST_APPLY, Operation::Update, &object.id.api_version), fields));
    }
}

fn tracked(set: &FieldSet) -> FieldSet {
    set.filter(|path, _| is_tracked(path) && !path.is_status() && !path.is(&["metadata"]))
}

impl Apply<'_> {
    pub fn is_own(&self, owner: &Owner) -> bool {
        owner.is(self.manager, Operation::Apply)
    }

    /// The conflicts that a 409's causes (reason, message, field) name. A cause that fits no entry
    /// that we know is returned as text.
    pub fn clashes_in(&self, causes: &[[String; 3]]) -> (Vec<Clash>, Vec<String>) {
        let mut known = std::collections::HashMap::<_, Vec<Clash>>::new();
        for entry in &self.live.object.entries {
            let message = server_syntax::conflict_message(&entry.owner);
            for path in
                causes.iter().any(|cause| cause[1] == message).then(|| entry.fields.members()).into_iter().flatten()
            {
                known
                    .entry([message.clone(), server_syntax::path(&path)])
                    .or_default()
                    .push((path, entry.owner.clone()));
            }
        }
        let (mut clashes, mut unmatched) = (Vec::new(), Vec::new());
        for [_, message, field] in causes {
            match known.get(&[message.clone(), field.clone()]).map(Vec::as_slice) {
                Some([only]) => clashes.push(only.clone()),
                // Two paths can have one spelling. Only those that the manifest changes conflict.
                Some(several) => {
                    let differs = |(path, _): &&Clash| {
                        path.find(self.manifest).is_some_and(|v| path.find(&self.live.object.body) != Some(v))
                    };
                    clashes.extend(several.iter().filter(differs).cloned());
                }
                None => unmatched.push(format!("{message}: {field}")),
            }
        }
        (clashes, unmatched)
    }

    /// The conflicts, and the object once the apply is forced through, before the server [settles](Self::settle) it.
    pub fn simulate(&self) -> (Vec<Clash>, Object) {
        let live = &self.live.object;
        let mut manifest = self.manifest.clone();
        manifest.as_object_mut().map(|fields| fields.remove("status"));
        let applied = tracked(&typed::field_set(&manifest, self.ty));
        let (own, mut entries): (Vec<_>, Vec<_>) =
            live.entries.iter().cloned().partition(|entry| self.is_own(&entry.owner));
        let holds = FieldSet::union_of(entries.iter().map(|entry| &entry.fields)).union(&applied);
        let before = own.first().map_or(FieldSet::EMPTY, |entry| &entry.fields);
        let body = typed::prune(&typed::merge(&live.body, &manifest, self.ty), before, &holds, self.ty);

        let deltas = typed::compare(&live.body, &body, self.ty);
        let written = deltas.iter().filter(|delta| delta.level != Level::Order && delta.after.is_some());
        let excused = self.unchanged_since_last_applied();
        let clashes = written.filter(|delta| !excused.contains(&delta.path)).flat_map(|delta| {
            let owners = live.owners_of(&delta.path).into_iter().filter(|owner| !self.is_own(owner));
            owners.map(|owner| (delta.path.clone(), owner))
        });
        let clashes = clashes.collect();
        forget_changed(&mut entries, &deltas);
        entries.insert(0, Entry::new(Owner::new(self.manager, Operation::Apply, &live.id.api_version), applied));
        (clashes, Object { body, entries, ..live.clone() })
    }

    /// For the manager `kubectl` alone, the server forces fields whose live value is the last-applied one.
    fn unchanged_since_last_applied(&self) -> FieldSet {
        let live = &self.live.object;
        let declared = live
            .last_applied()
            .flatten()
            .filter(|d| self.manager == "kubectl" && d["apiVersion"] == *live.id.api_version);
        let Some(declared) = declared else { return FieldSet::default() };
        let drifted = FieldSet::from_paths(
            typed::compare(&declared, &live.body, self.ty).iter().filter(|d| d.level != Level::Order).map(|d| &d.path),
        );
        typed::field_set(&declared, self.ty).difference(&drifted)
    }

    /// Pruning leaves null where a map or list loses all its contents, and a custom resource's schema rejects that.
    pub fn rejection_of_nulls(&self, before: &Object, pruned: &Object) -> Option<Rejection> {
        let removed =
            typed::compare(&before.body, &pruned.body, self.ty).into_iter().filter(|delta| delta.after.is_none());
        let mut parents = removed.map(|delta| Path(delta.path[..delta.path.len().saturating_sub(1)].to_vec()));
        let is_typed = |ty: Type| !ty.is_native() && ty.is_typed_collection();
        let lookup = Lookup::default();
        let path = parents
            .find(|path| is_typed(self.ty.at(path)) && lookup.find(&pruned.body, path).is_some_and(Value::is_null))?;
        Some(Rejection::new(format!("{path} loses all its contents and is left null, which its schema does not allow")))
    }

    /// Estimates what the server's decoding and defaulting make of `object`.
    pub fn settle(&self, object: &mut Object) {
        crate::apply::stored::settle(object, &self.live.object, self.ty);
    }

    /// A JSON patch from the live object to `target`, for a dry run that defaults and validates it.
    pub fn patch_towards(&self, target: &Object) -> Value {
        let mut operations = Vec::new();
        for parent in [Path::default(), Path::of(&["metadata"])] {
            let [old, new] =
                [&self.live.object, target].map(|object| parent.find(&object.body).unwrap_or(&Value::Null));
            let names: std::collections::BTreeSet<_> =
                [old, new].iter().filter_map(|v| v.as_object()).flat_map(|map| map.keys()).collect();
            for name in names {
                let path = Path([&parent[..], &Path::of(&[name])].concat());
                if is_tracked(&path) && !path.is_status() && !path.is(&["metadata"]) && old[name] != new[name] {
                    let prefix = if parent.is_empty() { "" } else { "/metadata" };
                    let pointer = format!("{prefix}/{}", name.replace('~', "~0").replace('/', "~1"));
                    operations.push(match &new[name] {
                        Value::Null => serde_json::json!({"op": "remove", "path": pointer}),
                        value => serde_json::json!({"op": "add", "path": pointer, "value": value}),
                    });
                }
            }
        }
        operations.into()
    }
}

/// An entry loses the paths that someone else changed or removed.
pub fn forget_changed(entries: &mut Vec<Entry>, deltas: &[typed::Delta]) {
    let changed =
        FieldSet::from_paths(deltas.iter().filter(|delta| delta.level != Level::Order).map(|delta| &delta.path));
    entries.iter_mut().for_each(|entry| entry.fields = entry.fields.difference(&changed));
    entries.retain(|entry| !entry.fields.is_empty());
}
