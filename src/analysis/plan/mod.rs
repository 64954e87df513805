//! What a server-side apply will conflict on, change, remove and leave behind.

mod advice;
mod apply;
mod client;
mod rejection;

use serde_json::Value;

pub use self::advice::advise;
pub use self::apply::{Apply, Clash, start_tracking};
pub use self::client::Client;
pub use self::rejection::Rejection;
use super::additions::{Additions, Stance};
use super::drift::{Difference, differences};
use super::ownership::Ownership;
use super::subject::Subject;
use crate::apply::stored::defaults::{drop_unset, means_unset};
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::stored::string_data;
use crate::apply::typed::{self, Delta, Level};
use crate::model::entry::{Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::manager::Class;
use crate::model::object::{LAST_APPLIED_PATH, Object};
use crate::model::path::{Element, Path};
use crate::model::problem::Note;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Applies,
    Creates,
    Conflicts,
    /// It fails even when forced.
    Invalid,
}

pub struct Conflict {
    pub path: Path,
    pub live: Option<Value>,
    pub wanted: Option<Value>,
    pub owners: Owners,
    /// The two values mean the same, and differ only in spelling.
    pub equivalent: bool,
}

/// How a change comes about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Ordinary,
    /// Only with force.
    Forced,
    /// It replaces a value that is not the applier's, and raises no conflict.
    Overwrite,
    /// The field is dropped, and a default takes its place.
    Reset,
}

pub struct Change {
    pub path: Path,
    pub live: Option<Value>,
    pub wanted: Option<Value>,
    /// Whose field it is now.
    pub owners: Owners,
    pub way: Way,
    /// The outermost list item that comes or goes whole with this field, and its value.
    pub item: Option<std::sync::Arc<(Path, Value)>>,
}

impl Change {
    pub fn verb(&self) -> &'static str {
        super::verb(self.live.as_ref(), self.wanted.as_ref())
    }

    pub fn is_loss(&self) -> bool {
        self.wanted.is_none() || self.way == Way::Reset
    }

    /// Whether it destroys what a manager other than `manager` wrote.
    pub fn is_loss_to_others(&self, manager: &str) -> bool {
        self.is_loss() && self.owners.iter().any(|owner| owner.manager != manager)
    }
}

pub struct Stay {
    pub path: Path,
    pub live: Option<Value>,
    pub owners: Owners,
}

/// The raw answer, from the server or from our own computation.
#[derive(Default)]
pub struct Prediction {
    pub is_estimate: bool,
    pub clashes: Vec<Clash>,
    /// Conflicts that fit no entry that we know, in the server's words.
    pub unmatched: Vec<String>,
    /// The object afterwards. For an invalid apply, the one that was refused, where there is one.
    pub result: Option<Object>,
    pub rejection: Option<Rejection>,
    /// kubectl's first apply goes through, but its second is refused, and so will every later one be.
    pub fails_later: bool,
    /// The entries that the client merges into its own.
    pub taken_over: Owners,
    pub notes: Vec<Note>,
}

pub struct Plan {
    pub is_estimate: bool,
    pub outcome: Outcome,
    pub conflicts: Vec<Conflict>,
    pub changes: Vec<Change>,
    pub stays: Vec<Stay>,
    /// The server's reason for refusing. It may quote values.
    pub reason: Option<String>,
    /// The fields left behind that make the result invalid.
    pub culprits: Vec<Stay>,
    pub fails_later: bool,
    pub taken_over: Owners,
    pub advice: Vec<String>,
    pub notes: Vec<Note>,
}

impl Plan {
    /// For an object that does not exist yet, or an apply that was refused outright.
    pub fn bare(prediction: Prediction) -> Self {
        Self {
            is_estimate: prediction.is_estimate,
            outcome: if prediction.rejection.is_some() { Outcome::Invalid } else { Outcome::Creates },
            conflicts: Vec::new(),
            changes: Vec::new(),
            stays: Vec::new(),
            reason: prediction.rejection.map(|rejection| rejection.message),
            culprits: Vec::new(),
            fails_later: prediction.fails_later,
            taken_over: prediction.taken_over,
            advice: Vec::new(),
            notes: prediction.notes,
        }
    }

    pub fn of(apply: &Apply, mut prediction: Prediction) -> Self {
        let tree = Ownership::of(apply.live);
        prediction.clashes.retain(|(_, owner)| !apply.is_merged_first(owner));
        let conflicts = conflicts(apply, &tree, std::mem::take(&mut prediction.clashes));
        let (mut changes, mut stays, mut culprits) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(result) = prediction.result.take() {
            let deltas = typed::compare(&tree.object.body, &result.body, apply.ty);
            if deltas.iter().any(|delta| delta.path.is(&LAST_APPLIED_PATH) && delta.after.is_none()) {
                prediction
                    .notes
                    .push(Note::new("last-applied-removed", "This apply deletes the last-applied annotation."));
            }
            // A result that was refused is our own computation too.
            changes = self::changes(
                apply,
                &tree,
                deltas,
                &conflicts,
                prediction.is_estimate || prediction.rejection.is_some(),
            );
            let after = Subject { ty: apply.live.ty, ..Subject::new(result) };
            let after = Ownership::of(&after);
            stays = self::stays(apply, &after);
            culprits = prediction.rejection.iter().flat_map(|rejection| rejection.culprits(apply, &after)).collect();
        }
        let has_conflicts = !(conflicts.is_empty() && prediction.unmatched.is_empty());
        prediction.notes.extend(prediction.unmatched.iter().map(|cause| {
            Note::new(
                "unmatched-conflict",
                format!("The server also reports a {cause}, which fits no entry that we read."),
            )
        }));
        let outcome = match &prediction.rejection {
            Some(_) => Outcome::Invalid,
            None if has_conflicts => Outcome::Conflicts,
            None => Outcome::Applies,
        };
        Self { outcome, conflicts, changes, stays, culprits, ..Self::bare(prediction) }
    }
}

fn conflicts(apply: &Apply, tree: &Ownership, mut clashes: Vec<Clash>) -> Vec<Conflict> {
    clashes.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.label().cmp(&b.1.label())));
    clashes.dedup();
    let lookup = Lookup::default();
    let conflict = |same_path: &[Clash]| {
        let path = same_path[0].0.clone();
        let live = tree.node(&path).and_then(|node| node.value.as_deref()).cloned();
        let wanted = lookup.find(apply.manifest, &path).cloned();
        let equivalent = match (&live, &wanted, path.split_last()) {
            (Some(live), Some(wanted), _) => likeness(wanted, live, apply.ty.at(&path)) == Likeness::Same,
            (None, Some(wanted), Some((Element::Field(name), parent))) => {
                means_unset(apply.ty.at(parent), name, wanted)
            }
            _ => false,
        };
        Conflict { path, live, wanted, owners: same_path.iter().map(|(_, owner)| owner.clone()).collect(), equivalent }
    };
    clashes.chunk_by(|a, b| a.0 == b.0).map(conflict).collect()
}

fn changes(
    apply: &Apply,
    tree: &Ownership,
    deltas: Vec<Delta>,
    conflicts: &[Conflict],
    is_estimate: bool,
) -> Vec<Change> {
    let mut manifest = apply.manifest.clone();
    if tree.object.id.is_core("Secret") {
        string_data::fold(&mut manifest);
    }
    drop_unset(&mut manifest, apply.ty);
    let declared = typed::all_paths(&manifest, apply.ty);
    let forced = FieldSet::from_paths(conflicts.iter().map(|conflict| &conflict.path));
    let mut item: Option<std::sync::Arc<(Path, Value)>> = None;
    let mut changes = Vec::new();
    for Delta { path, level, before, after } in deltas {
        item.take_if(|item| !path.starts_with(&item.0));
        if level == Level::Container && item.is_none() && path.last().is_some_and(Element::is_item) {
            item = Some((path.clone(), before.clone().or(after.clone()).unwrap_or_default()).into());
        }
        if level != Level::Leaf
            || path.is_status()
            || path.is(&LAST_APPLIED_PATH)
            || is_respelling(apply, &path, &before, &after, is_estimate)
        {
            continue;
        }
        let owners = tree.node(&path).map(|node| tree.owners(&node.owners)).unwrap_or_default();
        let is_ours = |owner: &std::sync::Arc<Owner>| apply.is_own(owner) || apply.is_merged_first(owner);
        let way = match before.as_ref().and(after.as_ref()) {
            _ if forced.contains(&path) => Way::Forced,
            None => Way::Ordinary,
            Some(_) if !declared.contains(&path) => Way::Reset,
            Some(_) if owners.iter().any(is_ours) => Way::Ordinary,
            Some(_) => Way::Overwrite,
        };
        changes.push(Change { path, live: before, wanted: after, owners, way, item: item.clone() });
    }
    changes
}

/// An estimate keeps the manifest's spelling, where the server would store its own.
fn is_respelling(apply: &Apply, path: &Path, before: &Option<Value>, after: &Option<Value>, is_estimate: bool) -> bool {
    let is_unset = |value: &Option<Value>| match (value, path.split_last()) {
        (Some(value), Some((Element::Field(name), parent))) => {
            (is_estimate || value.is_null()) && means_unset(apply.ty.at(parent), name, value)
        }
        (value, _) => value.is_none(),
    };
    let is_alike = |(before, after)| is_estimate && likeness(after, before, apply.ty.at(path)) == Likeness::Same;
    (is_unset(before) && is_unset(after)) || before.as_ref().zip(after.as_ref()).is_some_and(is_alike)
}

fn stays(apply: &Apply, after: &Ownership) -> Vec<Stay> {
    let stance = |owner: &Owner| match owner.role.class {
        _ if apply.is_own(owner) => Stance::Declares,
        _ if owner.writes("scale") => Stance::Adds,
        _ if owner.writes("status") => Stance::Ignored,
        Class::Controller => Stance::Ignored,
        _ => Stance::Adds,
    };
    let additions =
        Additions { tree: after, stances: after.object.entries.iter().map(|entry| stance(&entry.owner)).collect() };
    let undeclared =
        differences(&additions, apply.manifest).into_iter().filter(|found| found.difference == Difference::Undeclared);
    let stay = |found: super::drift::Found| {
        let node = found.node?;
        Some(Stay {
            path: found.path,
            live: node.value.as_deref().cloned(),
            owners: after.owners(&node.owners_within()),
        })
    };
    let mut stays: Vec<_> = undeclared.filter_map(stay).collect();
    // Dropping stringData.KEY gives that path up, and leaves data.KEY.
    for (key, value) in after.object.body["data"].as_object().into_iter().flatten() {
        let path = Path::of(&["data", key]);
        let was_ours = apply.live.object.string_data_owners(&path).iter().any(|owner| apply.is_own(owner));
        let is_dropped = was_ours && ["data", "stringData"].iter().all(|map| apply.manifest[map].get(key).is_none());
        if is_dropped && after.object.owners_of(&path).is_empty() {
            stays.push(Stay { path, live: Some(value.clone()), owners: Vec::new() });
        }
    }
    stays
}
