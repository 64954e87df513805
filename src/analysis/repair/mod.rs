//! Works out an edit of managedFields, and what will follow from it.

mod entries;
mod suggestions;

use std::sync::Arc;

use serde_json::{Value, json};

pub use self::suggestions::{Suggestion, suggest};
use super::commands::Commands;
use super::ownership::Ownership;
use super::selection;
use super::subject::Subject;
use crate::apply::stored::defaults;
use crate::apply::typed::{self, Level};
use crate::model::entry::{Entry, Operation, Owner};
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::manager::{CLIENT_SIDE_APPLY, Class, Globs, Role};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::problem::{Problem, abridged};
use crate::model::schema::Type;
use crate::model::selector::Selector;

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

pub struct Move {
    pub from: Arc<Owner>,
    /// `None` for a release.
    pub to: Option<Arc<Owner>>,
    pub paths: Vec<Path>,
}

#[derive(Default)]
pub struct Repair {
    pub entries: Vec<Entry>,
    pub moves: Vec<Move>,
    /// What the new owner's next apply deletes, or resets to a default, unless its manifest has it.
    pub deleted_next: Vec<Path>,
    pub reset_next: Vec<Path>,
    /// Fields that nobody will own.
    pub unowned: Vec<Path>,
    pub warnings: Vec<String>,
}

/// `v1` is short for that version of the object's own group.
pub fn full_version(id: &Identity, version: &str) -> String {
    if version.contains('/') || id.group().is_empty() { version.into() } else { format!("{}/{version}", id.group()) }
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
    pub fn verify(&self, before: &Object, after: &Object, ty: Type) -> Result<(), Problem> {
        let changed =
            typed::compare(&before.body, &after.body, ty).into_iter().filter(|delta| delta.level != Level::Container);
        let mut changed: Vec<_> = changed.map(|delta| delta.path).collect();
        if before.body["metadata"]["generation"] != after.body["metadata"]["generation"] {
            changed.push(Path::of(&["metadata", "generation"]));
        }
        if !changed.is_empty() {
            return Err(Problem::new(format!("refused: the patch would also change {}", abridged(&changed, 4))).hint(
                "a mutating webhook or a new default acts on every write; let an ordinary write take that change first",
            ));
        }
        if !entries::agree(&self.entries, &after.entries) || !after.damage.is_empty() {
            return Err(Problem::new("refused: in a dry run, the server did not keep the entries as they were sent")
                .hint("it ignores the whole edit if one entry is invalid or names a removed version; `fix` with no action lists those"));
        }
        Ok(())
    }
}

pub struct Repairer<'a> {
    /// With every version that the action names, as well as those of its entries.
    pub subject: &'a Subject,
    pub ty: Type<'a>,
    pub commands: &'a Commands,
}

impl Repairer<'_> {
    /// `None` if the action finds nothing to do in this object.
    pub fn repair(&self, action: &Action) -> Result<Option<Repair>, Problem> {
        let object = &self.subject.object;
        let mut repair = match action {
            Action::Transfer { from, to } => self.transfer(from, to, true)?,
            Action::Release { from, park: Some(name) } => self.transfer(from, name, false)?,
            Action::Release { from, park: None } => self.release(from),
            Action::RewriteVersion { old, new } => {
                self.rewrite(&full_version(&object.id, old), &full_version(&object.id, new))?
            }
        };
        let by_own_record =
            repair.moves.iter().find(|moved| moved.from.deploys() && moved.from.operation == Operation::Update);
        if let (Action::Release { .. }, Some(moved)) = (action, by_own_record) {
            repair.warnings.push(format!(
                "{} prunes by its own record of the manifest, and not by ownership. This protects the fields only from \
                 a server-side apply. For a client-side one, remove them with kubectl apply edit-last-applied.",
                moved.from.label()
            ));
        }
        match object.metadata("resourceVersion") {
            _ if repair.moves.is_empty() => Ok(None),
            _ if !object.damage.is_empty() => Err(Problem::new("refused: a patch would lose the damaged entry")),
            None | Some("") => Err(Problem::new("refused: the object has no resourceVersion to guard the patch with")
                .hint("save it again, whole")),
            Some(_) => Ok(Some(repair)),
        }
    }

    /// Status is left to its controller, unless the user names it: an Apply entry on the main resource cannot use it.
    fn take(&self, choice: &Choice, spare: impl Fn(&Owner) -> bool) -> (Vec<Entry>, Vec<(Arc<Owner>, FieldSet)>) {
        let tree = Ownership::of(self.subject);
        let selected: Vec<_> =
            choice.fields.iter().flat_map(|selector| selection::select(&tree, selector, &[])).collect();
        let selected = FieldSet::from_paths(&selected);
        let mut entries = self.subject.object.entries.clone();
        let taken = entries::take(&mut entries, |Entry { owner, fields, .. }| {
            let is_chosen =
                choice.managers.matches(owner) && choice.operation.is_none_or(|operation| operation == owner.operation);
            match choice.fields.is_empty() {
                _ if !is_chosen || spare(owner) => FieldSet::default(),
                true => fields.clone(),
                false => selected.clone(),
            }
        });
        (entries, taken)
    }

    fn transfer(&self, from: &Choice, to: &str, will_apply: bool) -> Result<Repair, Problem> {
        let object = &self.subject.object;
        let (mut entries, taken) = self.take(from, |owner| owner.is(to, Operation::Apply) || owner.writes("status"));
        let existing = object.entries.iter().find(|entry| entry.owner.is(to, Operation::Apply));
        if to == CLIENT_SIDE_APPLY || Role::of(to, Operation::Apply, None).class == Class::Manual {
            return Err(Problem::new(format!(
                "refused: {to} never applies server-side, so it would not act on these fields"
            ))
            .hint("name a manager that does, such as kubectl for `kubectl apply --server-side`"));
        }
        let Some(version) =
            existing.map(|entry| &entry.owner).or(taken.first().map(|(owner, _)| owner)).map(|o| &o.api_version)
        else {
            return Ok(Repair::default());
        };
        let target =
            existing.map_or_else(|| Owner::new(to, Operation::Apply, version).into(), |entry| entry.owner.clone());
        let mut moves = Vec::new();
        for (owner, fields) in taken.iter().cloned() {
            if owner.api_version != *version {
                self.require_paths_in(version, &fields)?;
            }
            moves.push(Move { paths: fields.understood().leaves(), from: owner, to: Some(target.clone()) });
            entries::give(&mut entries, Entry::new((*target).clone(), fields));
        }
        let mut repair = Repair { entries, moves, ..Repair::default() };
        if will_apply {
            self.foresee_next_apply(&mut repair, &target, existing.map_or(FieldSet::EMPTY, |entry| &entry.fields));
            if existing.is_none() {
                repair.warnings.push(format!(
                    "{to} has not applied this object server-side yet, and no other kind of write prunes by ownership. Check that the name is spelled as it will apply."
                ));
            }
        }
        Ok(repair)
    }

    /// Takes the new owner's manifest to be what it applied last time.
    fn foresee_next_apply(&self, repair: &mut Repair, target: &Owner, manifest: &FieldSet) {
        let body = self.body_in(&target.api_version).map_or(&self.subject.object.body, |(body, _)| body);
        let (own, others): (Vec<_>, Vec<_>) =
            repair.entries.iter().partition(|entry| entry.owner.is_same_entry(target));
        let holds = FieldSet::union_of(others.iter().map(|entry| &entry.fields)).union(manifest);
        let pruned = typed::prune(body, &FieldSet::union_of(own.iter().map(|entry| &entry.fields)), &holds, self.ty);
        let mut defaulted = pruned.clone();
        defaults::drop_unset(&mut defaulted, self.ty);
        defaults::fill(&mut defaulted, self.ty);
        let lost = FieldSet::from_paths(typed::compare(body, &pruned, self.ty).iter().map(|delta| &delta.path));
        for delta in typed::compare(body, &defaulted, self.ty) {
            if delta.level == Level::Leaf && delta.before.is_some() && lost.contains(&delta.path) {
                if delta.after.is_some() { &mut repair.reset_next } else { &mut repair.deleted_next }.push(delta.path);
            }
        }
    }

    fn release(&self, from: &Choice) -> Repair {
        let (entries, taken) = self.take(from, |_| false);
        let still_held = FieldSet::union_of(entries.iter().map(|entry| &entry.fields));
        let unowned = FieldSet::union_of(taken.iter().map(|(_, fields)| fields)).difference(&still_held).leaves();
        let mut warnings = Vec::new();
        if let Some(((owner, _), path)) = taken.first().zip(unowned.first()) {
            let how = match unowned.len() {
                1 => format!(": {}", self.commands.park(&self.subject.object.id, &owner.manager, path)),
                _ => " by adding --park handover".into(),
            };
            warnings.push(format!(
                "An unowned field is not protected: any apply overwrites it with no conflict, and it is pruned when its \
                 list item or its last owned sibling is dropped. To keep it safe, park it under another name instead{how}"
            ));
        }
        if entries.is_empty() {
            warnings.push(
                "No entry will be left, so the server stops tracking this object until its next server-side apply."
                    .into(),
            );
        }
        let moves = taken.into_iter().map(|(from, fields)| Move { from, to: None, paths: fields.leaves() }).collect();
        Repair { entries, moves, unowned, warnings, ..Repair::default() }
    }

    fn rewrite(&self, old: &str, new: &str) -> Result<Repair, Problem> {
        let (outdated, entries): (Vec<_>, Vec<_>) =
            self.subject.object.entries.iter().cloned().partition(|e| e.owner.api_version == old && old != new);
        let mut repair = Repair { entries, ..Repair::default() };
        for mut entry in outdated {
            self.require_paths_in(new, &entry.fields)?;
            let from = entry.owner.clone();
            Arc::make_mut(&mut entry.owner).api_version = new.into();
            repair.moves.push(Move { from, to: Some(entry.owner.clone()), paths: entry.fields.understood().leaves() });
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
    fn require_paths_in(&self, api_version: &str, fields: &FieldSet) -> Result<(), Problem> {
        let (body, ty) = self.body_in(api_version).ok_or_else(|| {
            Problem::new(format!(
                "refused: the object cannot be read as {api_version}, so its paths there are not known"
            ))
            .hint("name a version that is served; a saved object must be in that version")
        })?;
        let is_in_schema = |path: &Path| matches!(path.split_last(), Some((last, parent)) if last.name().is_some_and(|name| ty.at(parent).declares(name)));
        let lookup = Lookup::default();
        let missing: Vec<_> = fields
            .understood()
            .leaves()
            .into_iter()
            .filter(|path| lookup.find(body, path).is_none() && !is_in_schema(path))
            .collect();
        match missing.is_empty() {
            true => Ok(()),
            false => Err(Problem::new(format!("refused: {api_version} has no {}", abridged(&missing, 4)))
                .hint("give those paths up first with --release MANAGER --field PATH, or leave them out")),
        }
    }
}
