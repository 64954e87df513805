//! Works out a repair: the managedFields that an action leaves, and what the next apply will then do. It also checks
//! the server's dry run of the patch. Nothing here sends a request.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::apply::defaults::{means_unset_at, string_data};
use crate::apply::entries;
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::typed;
use crate::deployers::kubectl::never_applies;
use crate::deployers::predict::Predictor;
use crate::deployers::{Deployer, KnownManager, Method};
use crate::model::entry::{Entry, Operation, Owner, fields_of};
use crate::model::field_set::FieldSet;
use crate::model::globs::Globs;
use crate::model::lookup::PathIndex;
use crate::model::object::{Identity, Object};
use crate::model::ownership::{Ownership, TypedObject, select};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::selector::Selector;
use crate::report::next_step::NextStep;

/// Which fields of which entries an action is about.
pub struct FieldSelection {
    pub managers: Globs,
    pub operation: Option<Operation>,
    /// Empty for all fields.
    pub fields: Vec<Selector>,
}

/// The edit of managedFields that the flags ask for.
pub enum Action {
    Transfer {
        from: FieldSelection,
        to: String,
    },
    /// With `park`, the fields go to an entry of that name, which nobody will apply as.
    Release {
        from: FieldSelection,
        park: Option<String>,
    },
    RewriteVersion {
        old: String,
        new: String,
    },
}

impl Action {
    /// The API version in which the object must also be read, beside those of its entries.
    pub fn extra_version(&self, id: &Identity) -> Option<String> {
        let Self::RewriteVersion { new, .. } = self else { return None };
        Some(full_version(id, new)).filter(|version| *version != id.api_version)
    }
}

/// `v1` is short for that version of the object's own group.
fn full_version(id: &Identity, version: &str) -> String {
    if version.contains('/') || id.group().is_empty() { version.into() } else { format!("{}/{version}", id.group()) }
}

/// Fields that one entry gives up, and the entry that receives them.
pub struct Move {
    pub from: Arc<Owner>,
    /// `None` for a release.
    pub to: Option<Arc<Owner>>,
    pub paths: Vec<Path>,
}

/// A consequence of a repair that the user may not expect.
pub enum Warning {
    /// This deployer prunes by its own record of the manifest, whoever owns a field.
    IgnoresOwnership(Arc<Owner>),
    /// No entry shows that a manager of this name applies the object.
    NewApplier(String),
    /// The released fields have no owner. If there is only one, this has the command that parks it instead.
    Unprotected(Option<NextStep>),
    /// No entry is left.
    StopsTracking,
}

/// Why no patch is printed for an object.
pub enum Refusal {
    DamagedEntry,
    NoResourceVersion,
    /// The new owner is a manager that never applies server-side.
    NeverApplies(String),
    /// The new owner deploys this object by a method that prunes by its own record.
    IgnoresOwnership {
        manager: String,
        method: Method,
    },
    VersionNotRead(String),
    PathsNotInVersion {
        api_version: String,
        paths: Vec<Path>,
    },
    /// The dry run also changed these fields.
    SideEffects(Vec<Path>),
    /// The dry run returned other entries than the patch has.
    EntriesNotKept,
    /// With the server's message.
    DryRunRefused(String),
}

/// The new managedFields of one object, and their consequences.
#[derive(Default)]
pub struct Repair {
    pub entries: Vec<Entry>,
    pub moves: Vec<Move>,
    /// What the new owner's next apply deletes, or resets to a default, unless its manifest has it.
    pub deleted_by_next_apply: Vec<Path>,
    pub reset_by_next_apply: Vec<Path>,
    /// The prediction used a manifest that the user gave.
    pub knows_manifest: bool,
    /// Fields that nobody will own.
    pub unowned: Vec<Path>,
    pub warnings: Vec<Warning>,
}

impl Repair {
    /// The JSON patch. The server refuses it with 409 if the object has changed since it was read.
    pub fn patch(&self, object: &Object) -> Value {
        // An empty list is ignored on custom resources. One empty entry clears them on every kind.
        let entries =
            if self.entries.is_empty() { json!([{}]) } else { self.entries.iter().map(Entry::encode).collect() };
        json!([
            {"op": "replace", "path": "/metadata/managedFields", "value": entries},
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.metadata("resourceVersion")},
        ])
    }

    /// Checks a dry run's result. The server answers 200 even when it has ignored the edit.
    pub fn verify(&self, before: &Object, after: &Object, ty: Type) -> Result<(), Refusal> {
        let deltas = typed::compare(&before.body, &after.body, ty).into_iter();
        let mut changed: Vec<_> = deltas.filter(|delta| !delta.is_container).map(|delta| delta.change.path).collect();
        if before.body["metadata"]["generation"] != after.body["metadata"]["generation"] {
            changed.push(Path::of(&["metadata", "generation"]));
        }
        if !changed.is_empty() {
            return Err(Refusal::SideEffects(changed));
        }

        let is_kept = entries::agree(&self.entries, &after.entries) && after.decode_errors.is_empty();
        if is_kept { Ok(()) } else { Err(Refusal::EntriesNotKept) }
    }
}

/// Computes the repairs of one object.
pub struct Repairer<'a> {
    /// With every version that the action names, as well as those of its entries.
    pub typed_object: &'a TypedObject,
    pub ty: Type<'a>,
    /// What the new owner will apply, where the user gave it.
    pub manifest: Option<&'a Value>,
    pub deployer: Option<&'a dyn Deployer>,
}

/// The owners that lost fields, with the fields that each lost.
type TakenFields = Vec<(Arc<Owner>, FieldSet)>;

impl Repairer<'_> {
    /// `None` if the action finds nothing to do in this object.
    pub fn repair(&self, action: &Action) -> Result<Option<Repair>, Refusal> {
        let object = &self.typed_object.object;
        let repair = match action {
            Action::Transfer { from, to } => self.transfer(from, to)?,
            Action::Release { from, park: Some(name) } => warn_if_client_side(self.move_fields(from, name)?),
            Action::Release { from, park: None } => warn_if_client_side(self.release(from)),
            Action::RewriteVersion { old, new } => {
                self.rewrite(&full_version(&object.id, old), &full_version(&object.id, new))?
            }
        };

        if repair.moves.is_empty() {
            return Ok(None);
        }
        if !object.decode_errors.is_empty() {
            return Err(Refusal::DamagedEntry);
        }
        if object.metadata("resourceVersion").is_none_or(str::is_empty) {
            return Err(Refusal::NoResourceVersion);
        }
        Ok(Some(repair))
    }

    /// Removes the selected fields from a copy of the entries.
    fn take(&self, selection: &FieldSelection, is_excluded: impl Fn(&Owner) -> bool) -> (Vec<Entry>, TakenFields) {
        let tree = Ownership::of(self.typed_object);
        let paths: Vec<_> = selection.fields.iter().flat_map(|selector| select::select(&tree, selector, &[])).collect();
        let selected = (!selection.fields.is_empty()).then(|| FieldSet::from_paths(&paths));

        let mut entries = self.typed_object.object.entries.clone();
        let taken = entries::take(&mut entries, |Entry { owner, fields, .. }| {
            let has_operation = selection.operation.is_none_or(|operation| operation == owner.operation);
            let is_selected = selection.managers.matches(owner) && has_operation && !is_excluded(owner);
            if is_selected { selected.as_ref().unwrap_or(fields).clone() } else { FieldSet::default() }
        });
        (entries, taken)
    }

    fn apply_entry(&self, manager: &str) -> Option<&Entry> {
        self.typed_object.object.entries.iter().find(|entry| entry.owner.is(manager, Operation::Apply))
    }

    fn transfer(&self, from: &FieldSelection, to: &str) -> Result<Repair, Refusal> {
        let mut repair = self.move_fields(from, to)?;
        let Some(new_owner) = repair.moves.first().and_then(|moved| moved.to.clone()) else { return Ok(repair) };

        // kubectl can apply client-side or server-side under one name, so its last method proves nothing.
        let deployer = self.deployer.filter(|deployer| deployer.tool().has_releases && deployer.wrote(&new_owner));
        if let Some(deployer) = deployer.filter(|deployer| deployer.method() != Method::ServerSide) {
            return Err(Refusal::IgnoresOwnership { manager: to.into(), method: deployer.method() });
        }

        let last_manifest = self.apply_entry(to).map(|entry| &entry.fields);
        self.predict_next_apply(&mut repair, &new_owner, last_manifest.unwrap_or(FieldSet::EMPTY));
        if last_manifest.is_none() {
            repair.warnings.push(Warning::NewApplier(to.into()));
        }
        Ok(repair)
    }

    /// Status fields are not moved, because an apply to the main resource cannot write them.
    fn move_fields(&self, from: &FieldSelection, to: &str) -> Result<Repair, Refusal> {
        if never_applies(to) {
            return Err(Refusal::NeverApplies(to.into()));
        }
        let (entries, taken) = self.take(from, |owner| owner.is(to, Operation::Apply) || owner.writes("status"));
        let mut repair = Repair { entries, ..Repair::default() };

        let new_owner = match (self.apply_entry(to), taken.first()) {
            (Some(existing), _) => existing.owner.clone(),
            (None, Some((first, _))) => Owner::new(to, Operation::Apply, &first.api_version).into(),
            (None, None) => return Ok(repair),
        };
        for (owner, fields) in taken {
            if owner.api_version != new_owner.api_version {
                self.require_paths_in(&new_owner.api_version, &fields)?;
            }
            repair.moves.push(Move {
                paths: fields.without_unknown_elements().leaves(),
                from: owner,
                to: Some(new_owner.clone()),
            });
            entries::give(&mut repair.entries, Entry::new((*new_owner).clone(), fields));
        }
        Ok(repair)
    }

    /// With no file, the new owner's manifest is taken to be what it applied last time.
    fn predict_next_apply(&self, repair: &mut Repair, new_owner: &Owner, last_manifest: &FieldSet) {
        let object = &self.typed_object.object;
        let body = self.body_in(&new_owner.api_version).map_or(&object.body, |(body, _)| body);
        let repaired = object.with_state(body.clone(), repair.entries.clone());

        let predictor = Predictor::new(&repaired, self.ty);
        let manifest = &match (self.manifest, self.deployer.filter(|deployer| deployer.wrote(new_owner))) {
            (Some(manifest), Some(deployer)) => deployer.request(manifest.clone()),
            (Some(manifest), None) => manifest.clone(),
            (None, _) => predictor.manifest_with(last_manifest),
        };
        let request = ApplyRequest { manifest, manager: &new_owner.manager, force: Force::Always };
        let Some(result) = predictor.play(|simulation| simulation.apply(request)).result else { return };

        let declared = string_data::folded(&object.id, manifest);
        let lookup = PathIndex::default();
        for change in typed::leaf_changes(body, &result.body, self.ty) {
            let before = change.before.filter(|before| !means_unset_at(self.ty, &change.path, before));
            if before.is_some() && lookup.find(&declared, &change.path).is_none() {
                let list = if change.after.is_some() {
                    &mut repair.reset_by_next_apply
                } else {
                    &mut repair.deleted_by_next_apply
                };
                list.push(change.path);
            }
        }
        repair.knows_manifest = self.manifest.is_some();
    }

    fn release(&self, from: &FieldSelection) -> Repair {
        let (entries, taken) = self.take(from, |_| false);
        let released = FieldSet::union_of(taken.iter().map(|(_, fields)| fields));
        let unowned = released.difference(&fields_of(&entries)).leaves();

        let mut warnings = Vec::new();
        if let Some(((owner, _), path)) = taken.first().zip(unowned.first()) {
            let park = NextStep::Park { manager: owner.manager.clone(), path: path.clone() };
            warnings.push(Warning::Unprotected((unowned.len() == 1).then_some(park)));
        }
        if entries.is_empty() {
            warnings.push(Warning::StopsTracking);
        }

        let moves = taken.into_iter().map(|(from, fields)| Move { from, to: None, paths: fields.leaves() }).collect();
        Repair { entries, moves, unowned, warnings, ..Repair::default() }
    }

    fn rewrite(&self, old: &str, new: &str) -> Result<Repair, Refusal> {
        let is_outdated = |entry: &Entry| entry.owner.api_version == old && old != new;
        let (outdated, entries): (Vec<_>, Vec<_>) =
            self.typed_object.object.entries.iter().cloned().partition(is_outdated);

        let mut repair = Repair { entries, ..Repair::default() };
        for mut entry in outdated {
            self.require_paths_in(new, &entry.fields)?;
            let from = entry.owner.clone();
            Arc::make_mut(&mut entry.owner).api_version = new.into();

            repair.moves.push(Move {
                from,
                to: Some(entry.owner.clone()),
                paths: entry.fields.without_unknown_elements().leaves(),
            });
            entries::give(&mut repair.entries, entry);
        }
        Ok(repair)
    }

    /// The object and its type in this API version, if it was read in that version.
    fn body_in(&self, api_version: &str) -> Option<(&Value, Type<'_>)> {
        if self.typed_object.object.id.api_version == api_version {
            return Some((&self.typed_object.object.body, self.typed_object.ty));
        }
        let version = self.typed_object.versions.iter().find(|version| version.api_version == api_version)?;
        Some((&version.object.as_ref()?.body, version.ty))
    }

    /// We cannot convert paths, so they may move only to an API version that has them.
    fn require_paths_in(&self, api_version: &str, fields: &FieldSet) -> Result<(), Refusal> {
        let (body, ty) = self.body_in(api_version).ok_or_else(|| Refusal::VersionNotRead(api_version.into()))?;

        let lookup = PathIndex::default();
        let mut paths = fields.without_unknown_elements().leaves();
        paths.retain(|path| lookup.find(body, path).is_none() && !is_in_schema(path, ty));

        if paths.is_empty() {
            Ok(())
        } else {
            Err(Refusal::PathsNotInVersion { api_version: api_version.into(), paths })
        }
    }
}

fn is_in_schema(path: &Path, ty: Type) -> bool {
    matches!(path.split_last(), Some((Element::Field(name), parent)) if ty.at(parent).declares(name))
}

fn warn_if_client_side(mut repair: Repair) -> Repair {
    let client_side = repair.moves.iter().find(|moved| moved.from.deploys() && !moved.from.applies());
    repair.warnings.extend(client_side.map(|moved| Warning::IgnoresOwnership(moved.from.clone())));
    repair
}

#[test]
fn a_bare_version_is_in_the_objects_own_group() {
    let id = |api_version: &str| Identity {
        api_version: api_version.into(),
        kind: "Widget".into(),
        namespace: None,
        name: "a".into(),
    };

    assert_eq!(full_version(&id("example.com/v2"), "v1"), "example.com/v1");
    assert_eq!(full_version(&id("example.com/v2"), "other.com/v1"), "other.com/v1");
    assert_eq!(full_version(&id("v1"), "v2"), "v2");
}
