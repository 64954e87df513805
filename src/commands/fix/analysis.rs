//! An edit of managedFields, and what will follow from it.
//!
//! Works out the entries that an action leaves.
//!
//! The repairs that suit an object.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::apply::defaults::{means_unset_at, string_data};
use crate::apply::entries;
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::typed;
use crate::commands::scan::{Finding, FindingFilter, ObjectScan};
use crate::deployers::predict::Predictor;
use crate::deployers::{Deployer, KnownManager, Method, never_applies};
use crate::model::entry::{Entry, Operation, Owner, fields_of};
use crate::model::field_set::FieldSet;
use crate::model::globs::Globs;
use crate::model::lookup::Lookup;
use crate::model::object::{Identity, Object};
use crate::model::ownership::{Ownership, TypedObject, select};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::selector::Selector;
use crate::report::next_step::NextStep;
use crate::run::autoscaler::{Handover, REPLICAS};

/// Which fields of which entries an action is about.
pub struct Choice {
    pub managers: Globs,
    pub operation: Option<Operation>,
    /// None means all.
    pub fields: Vec<Selector>,
}

pub enum Action {
    Transfer {
        from: Choice,
        to: String,
    },
    /// With `park`, the fields go to an entry of that name, which nobody will apply as.
    Release {
        from: Choice,
        park: Option<String>,
    },
    RewriteVersion {
        old: String,
        new: String,
    },
}

impl Action {
    /// The API version in which the object must also be read, beside those of its entries.
    pub fn needs_version(&self, id: &Identity) -> Option<String> {
        let Self::RewriteVersion { new, .. } = self else { return None };
        Some(full_version(id, new)).filter(|version| *version != id.api_version)
    }
}

/// `v1` is short for that version of the object's own group.
fn full_version(id: &Identity, version: &str) -> String {
    if version.contains('/') || id.group().is_empty() { version.into() } else { format!("{}/{version}", id.group()) }
}

pub struct Move {
    pub from: Arc<Owner>,
    /// `None` for a release.
    pub to: Option<Arc<Owner>>,
    pub paths: Vec<Path>,
}

#[derive(Clone)]
pub enum RepairWarning {
    /// This deployer prunes by its own record of the manifest, whoever owns a field.
    IgnoresOwnership(Arc<Owner>),
    /// No entry shows that a manager of this name applies the object.
    NewApplier(String),
    /// With the step that parks the field, where there is just one.
    Unprotected(Option<NextStep>),
    StopsTracking,
}

pub enum RepairRefusal {
    DamagedEntry,
    NoResourceVersion,
    NeverApplies(String),
    /// The heir deploys this object by a method that prunes by its own record.
    IgnoresOwnership {
        manager: String,
        method: Method,
    },
    VersionNotRead(String),
    PathsNotInVersion {
        api_version: String,
        paths: Vec<Path>,
    },
    /// A dry run changed these too.
    SideEffects(Vec<Path>),
    EntriesNotKept,
    /// The server's words.
    DryRunRefused(String),
}

#[derive(Default)]
pub struct Repair {
    pub entries: Vec<Entry>,
    pub moves: Vec<Move>,
    /// What the new owner's next apply deletes, or resets to a default, unless its manifest has it.
    pub deleted_next: Vec<Path>,
    pub reset_next: Vec<Path>,
    pub knows_manifest: bool,
    /// Fields that nobody will own.
    pub unowned: Vec<Path>,
    pub warnings: Vec<RepairWarning>,
}

impl Repair {
    /// Fails with 409 if the object has changed since it was read.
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
    pub fn verify(&self, before: &Object, after: &Object, ty: Type) -> Result<(), RepairRefusal> {
        let deltas = typed::compare(&before.body, &after.body, ty).into_iter();
        let mut changed: Vec<_> = deltas.filter(|delta| !delta.is_container).map(|delta| delta.change.path).collect();
        if before.body["metadata"]["generation"] != after.body["metadata"]["generation"] {
            changed.push(Path::of(&["metadata", "generation"]));
        }
        if !changed.is_empty() {
            return Err(RepairRefusal::SideEffects(changed));
        }

        let is_kept = entries::agree(&self.entries, &after.entries) && after.damage.is_empty();
        if is_kept { Ok(()) } else { Err(RepairRefusal::EntriesNotKept) }
    }
}

pub struct Repairer<'a> {
    /// With every version that the action names, as well as those of its entries.
    pub subject: &'a TypedObject,
    pub ty: Type<'a>,
    /// What the new owner will apply, where the user gave it.
    pub manifest: Option<&'a Value>,
    pub deployer: Option<&'a dyn Deployer>,
}

/// The entries that are left, and what was taken from whom.
type Taking = (Vec<Entry>, Vec<(Arc<Owner>, FieldSet)>);

impl Repairer<'_> {
    /// `None` if the action finds nothing to do in this object.
    pub fn repair(&self, action: &Action) -> Result<Option<Repair>, RepairRefusal> {
        let object = &self.subject.object;
        let repair = match action {
            Action::Transfer { from, to } => self.transfer(from, to)?,
            Action::Release { from, park: Some(name) } => warn_of_own_record(self.move_fields(from, name)?),
            Action::Release { from, park: None } => warn_of_own_record(self.release(from)),
            Action::RewriteVersion { old, new } => {
                self.rewrite(&full_version(&object.id, old), &full_version(&object.id, new))?
            }
        };

        if repair.moves.is_empty() {
            return Ok(None);
        }
        if !object.damage.is_empty() {
            return Err(RepairRefusal::DamagedEntry);
        }
        if object.metadata("resourceVersion").is_none_or(str::is_empty) {
            return Err(RepairRefusal::NoResourceVersion);
        }
        Ok(Some(repair))
    }

    fn take(&self, choice: &Choice, is_spared: impl Fn(&Owner) -> bool) -> Taking {
        let tree = Ownership::of(self.subject);
        let paths: Vec<_> = choice.fields.iter().flat_map(|selector| select::select(&tree, selector, &[])).collect();
        let selected = (!choice.fields.is_empty()).then(|| FieldSet::from_paths(&paths));

        let mut entries = self.subject.object.entries.clone();
        let taken = entries::take(&mut entries, |Entry { owner, fields, .. }| {
            let has_operation = choice.operation.is_none_or(|operation| operation == owner.operation);
            let is_chosen = choice.managers.matches(owner) && has_operation && !is_spared(owner);
            if is_chosen { selected.as_ref().unwrap_or(fields).clone() } else { FieldSet::default() }
        });
        (entries, taken)
    }

    fn apply_entry(&self, manager: &str) -> Option<&Entry> {
        self.subject.object.entries.iter().find(|entry| entry.owner.is(manager, Operation::Apply))
    }

    fn transfer(&self, from: &Choice, to: &str) -> Result<Repair, RepairRefusal> {
        let mut repair = self.move_fields(from, to)?;
        let Some(heir) = repair.moves.first().and_then(|moved| moved.to.clone()) else { return Ok(repair) };

        // kubectl can be run either way under one name. A managing tool has one way.
        let deployer = self.deployer.filter(|one| one.tool().has_units && one.wrote(&heir));
        if let Some(deployer) = deployer.filter(|deployer| deployer.method() != Method::ServerSide) {
            return Err(RepairRefusal::IgnoresOwnership { manager: to.into(), method: deployer.method() });
        }

        let last_manifest = self.apply_entry(to).map(|entry| &entry.fields);
        self.foresee_next_apply(&mut repair, &heir, last_manifest.unwrap_or(FieldSet::EMPTY));
        if last_manifest.is_none() {
            repair.warnings.push(RepairWarning::NewApplier(to.into()));
        }
        Ok(repair)
    }

    /// Status is left to its controller: an Apply entry on the main resource cannot use it.
    fn move_fields(&self, from: &Choice, to: &str) -> Result<Repair, RepairRefusal> {
        if never_applies(to) {
            return Err(RepairRefusal::NeverApplies(to.into()));
        }
        let (entries, taken) = self.take(from, |owner| owner.is(to, Operation::Apply) || owner.writes("status"));
        let mut repair = Repair { entries, ..Repair::default() };

        let heir = match (self.apply_entry(to), taken.first()) {
            (Some(existing), _) => existing.owner.clone(),
            (None, Some((first, _))) => Owner::new(to, Operation::Apply, &first.api_version).into(),
            (None, None) => return Ok(repair),
        };
        for (owner, fields) in taken {
            if owner.api_version != heir.api_version {
                self.require_paths_in(&heir.api_version, &fields)?;
            }
            repair.moves.push(Move {
                paths: fields.without_unknown_elements().leaves(),
                from: owner,
                to: Some(heir.clone()),
            });
            entries::give(&mut repair.entries, Entry::new((*heir).clone(), fields));
        }
        Ok(repair)
    }

    /// With no file, the new owner's manifest is taken to be what it applied last time.
    fn foresee_next_apply(&self, repair: &mut Repair, heir: &Owner, last_manifest: &FieldSet) {
        let object = &self.subject.object;
        let body = self.body_in(&heir.api_version).map_or(&object.body, |(body, _)| body);
        let repaired = object.with_state(body.clone(), repair.entries.clone());

        let predictor = Predictor::new(&repaired, self.ty);
        let manifest = &match (self.manifest, self.deployer.filter(|deployer| deployer.wrote(heir))) {
            (Some(manifest), Some(deployer)) => deployer.request(manifest.clone()),
            (Some(manifest), None) => manifest.clone(),
            (None, _) => predictor.manifest_with(last_manifest),
        };
        let request = ApplyRequest { manifest, manager: &heir.manager, force: Force::Always };
        let Some(result) = predictor.play(|simulation| simulation.apply(request)).result else { return };

        let declared = string_data::folded(&object.id, manifest);
        let lookup = Lookup::default();
        for change in typed::leaf_changes(body, &result.body, self.ty) {
            let before = change.before.filter(|before| !means_unset_at(self.ty, &change.path, before));
            if before.is_some() && lookup.find(&declared, &change.path).is_none() {
                let fate = if change.after.is_some() { &mut repair.reset_next } else { &mut repair.deleted_next };
                fate.push(change.path);
            }
        }
        repair.knows_manifest = self.manifest.is_some();
    }

    fn release(&self, from: &Choice) -> Repair {
        let (entries, taken) = self.take(from, |_| false);
        let released = FieldSet::union_of(taken.iter().map(|(_, fields)| fields));
        let unowned = released.difference(&fields_of(&entries)).leaves();

        let mut warnings = Vec::new();
        if let Some(((owner, _), path)) = taken.first().zip(unowned.first()) {
            let park = NextStep::Park { manager: owner.manager.clone(), path: path.clone() };
            warnings.push(RepairWarning::Unprotected((unowned.len() == 1).then_some(park)));
        }
        if entries.is_empty() {
            warnings.push(RepairWarning::StopsTracking);
        }

        let moves = taken.into_iter().map(|(from, fields)| Move { from, to: None, paths: fields.leaves() }).collect();
        Repair { entries, moves, unowned, warnings, ..Repair::default() }
    }

    fn rewrite(&self, old: &str, new: &str) -> Result<Repair, RepairRefusal> {
        let is_outdated = |entry: &Entry| entry.owner.api_version == old && old != new;
        let (outdated, entries): (Vec<_>, Vec<_>) = self.subject.object.entries.iter().cloned().partition(is_outdated);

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

    fn body_in(&self, api_version: &str) -> Option<(&Value, Type<'_>)> {
        if self.subject.object.id.api_version == api_version {
            return Some((&self.subject.object.body, self.subject.ty));
        }
        let version = self.subject.versions.iter().find(|version| version.api_version == api_version)?;
        Some((&version.object.as_ref()?.body, version.ty))
    }

    /// Paths are never converted, so they may only move to a version that has them.
    fn require_paths_in(&self, api_version: &str, fields: &FieldSet) -> Result<(), RepairRefusal> {
        let (body, ty) = self.body_in(api_version).ok_or_else(|| RepairRefusal::VersionNotRead(api_version.into()))?;

        let lookup = Lookup::default();
        let mut paths = fields.without_unknown_elements().leaves();
        paths.retain(|path| lookup.find(body, path).is_none() && !is_in_schema(path, ty));

        if paths.is_empty() {
            Ok(())
        } else {
            Err(RepairRefusal::PathsNotInVersion { api_version: api_version.into(), paths })
        }
    }
}

fn is_in_schema(path: &Path, ty: Type) -> bool {
    matches!(path.split_last(), Some((Element::Field(name), parent)) if ty.at(parent).declares(name))
}

fn warn_of_own_record(mut repair: Repair) -> Repair {
    let client_side = repair.moves.iter().find(|moved| moved.from.deploys() && !moved.from.applies());
    repair.warnings.extend(client_side.map(|moved| RepairWarning::IgnoresOwnership(moved.from.clone())));
    repair
}

pub struct Suggestion {
    pub motive: Motive,
    pub step: NextStep,
}

pub enum Motive {
    Finding(Finding),
    FormerApplier { owner: Arc<Owner>, heir: String },
    AutoscalerHandover { autoscaler: String, manager: String },
}

/// The findings that `fix` can repair, and hand-overs that are no fault but are often wanted.
pub fn suggest(inspection: &ObjectScan) -> Vec<Suggestion> {
    let repairable =
        inspection.findings(&FindingFilter::default()).into_iter().filter(|finding| finding.next.is_repair());
    let mut suggestions: Vec<_> =
        repairable.map(|finding| Suggestion { step: finding.next.clone(), motive: Motive::Finding(finding) }).collect();

    for suggestion in former_appliers(inspection) {
        if suggestions.iter().all(|known| known.step != suggestion.step) {
            suggestions.push(suggestion);
        }
    }
    suggestions.extend(autoscaler_handover(inspection));
    suggestions
}

fn former_appliers(inspection: &ObjectScan) -> Vec<Suggestion> {
    let appliers = inspection.object.entries_where(Owner::deploys);
    let Some(deployer) = (appliers.len() > 1).then(|| inspection.related_objects.deployer()).flatten() else {
        return Vec::new();
    };

    let mut suggestions = Vec::new();
    for owner in appliers.iter().map(|entry| &entry.owner).filter(|owner| owner.manager != deployer.manager()) {
        let motive = Motive::FormerApplier { owner: owner.clone(), heir: deployer.manager().into() };
        suggestions.extend(NextStep::hand_over(owner, Some(deployer), &[]).map(|step| Suggestion { motive, step }));
    }
    suggestions
}

fn autoscaler_handover(inspection: &ObjectScan) -> Option<Suggestion> {
    let (live, path) = (inspection.object, Path::of(&REPLICAS));
    path.find(&live.body)?;
    let deployer = inspection.related_objects.deployer()?;

    let ty = Type::built_in(&live.id.api_version, &live.id.kind);
    let step = match Handover::of(live, ty, &path, &Predictor::new(live, ty).last_request(deployer), deployer)? {
        Handover::ParkFirst { step, .. } => step,
        Handover::EditLastAppliedFirst => NextStep::EditLastApplied,
        Handover::Safe | Handover::Resets => return None,
    };
    let autoscaler = inspection.related_objects.autoscaler()?;
    Some(Suggestion { motive: Motive::AutoscalerHandover { autoscaler, manager: deployer.manager().into() }, step })
}
