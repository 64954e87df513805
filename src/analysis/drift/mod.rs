//! What differs from what was declared, who did it, and what the next apply will do about it.

mod appliers;
mod baseline;
pub mod copies;
mod deviation;
pub mod leftovers;
mod next_apply;
mod order;
pub mod scaling;
mod untracked;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::baseline::{Baseline, BaselineKind, Provenance};
pub use self::deviation::{Cause, Deviation, NextApply};
use self::untracked::Findable;
use super::acceptance::Acceptor;
use super::additions::{Additions, Stance};
use super::change::Verb;
use super::completeness;
use super::differences::{Difference, Found, differences};
use super::note::Note;
use super::ownership::{Node, Ownership};
use crate::apply::rejection::Rejection;
use crate::apply::stored::string_data;
use crate::model::config::Need;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::selector::{Fit, Selector, any_selects};
use crate::tools::Catalogued;

#[derive(Default)]
pub struct Drift {
    pub baseline: Option<Provenance>,
    /// Sorted by path.
    pub changes: Vec<Deviation>,
    /// How many changes the user's filters left out.
    pub ignored: usize,
    /// Those of them that an [`IgnoreFlag`] left out.
    pub left_out: Vec<Deviation>,
    /// Some kinds of change could not be looked for. A note says why.
    pub partial: bool,
    /// What the comparison wanted and did not have.
    pub lacking: Vec<Need>,
    pub notes: Vec<Note>,
    /// Whether a better schema could change the answer.
    pub wants_schema: bool,
    /// Why the next apply fails.
    pub refusal: Option<Rejection>,
    incomparable: Vec<Path>,
}

#[derive(Default)]
pub struct DriftOptions {
    /// The only baseline to compare with.
    pub baseline: Option<BaselineKind>,
    /// Also report what known controllers added.
    pub all: bool,
    pub ignore_managers: Globs,
    pub ignore_fields: Vec<Selector>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum IgnoreFlag {
    Field(String),
    Manager(String),
}

impl DriftOptions {
    pub fn flags(&self) -> BTreeSet<IgnoreFlag> {
        let fields = self.ignore_fields.iter().map(|field| IgnoreFlag::Field(field.text().into()));
        fields.chain(self.ignore_managers.patterns().into_iter().map(IgnoreFlag::Manager)).collect()
    }

    /// The flags that match any of the changes that were left out.
    pub fn flags_behind(&self, left_out: &[Deviation], tree: &Ownership) -> Vec<IgnoreFlag> {
        let mut flags = Vec::new();
        for field in &self.ignore_fields {
            let is_used = left_out.iter().any(|change| field.fit(change.candidate(tree)) != Fit::None);
            flags.extend(is_used.then(|| IgnoreFlag::Field(field.text().into())));
        }
        for pattern in self.ignore_managers.patterns() {
            let glob = Globs::new(&[&pattern]);
            let is_used = left_out.iter().flat_map(|change| &change.owners).any(|owner| glob.matches(owner));
            flags.extend(is_used.then_some(IgnoreFlag::Manager(pattern)));
        }
        flags
    }

    fn ignores(&self, change: &Deviation, tree: &Ownership) -> bool {
        any_selects(&self.ignore_fields, change.candidate(tree))
            || (!change.owners.is_empty() && change.owners.iter().all(|owner| self.ignore_managers.matches(owner)))
    }

    fn stance(&self, owner: &Owner, baseline: &Baseline) -> Stance {
        if baseline.is_applier(owner) {
            Stance::Declares
        } else if self.all {
            Stance::Adds
        } else if owner.writes("status") || owner.class() == Class::Controller {
            Stance::Ignored
        } else if owner.creates() {
            Stance::Created
        } else if owner.class() == Class::Manual && baseline.declared.is_none() {
            Stance::Chooses
        } else {
            Stance::Adds
        }
    }
}

impl Drift {
    /// A declared object that the cluster does not have.
    pub fn missing(manifest: &Object) -> Self {
        let cause = Some(Cause::AuthorNotRecorded);
        let change =
            Deviation { next_apply: NextApply::Reverts, cause, ..Deviation::at(Path::default(), Verb::Removed) };
        let baseline = Some(Provenance::of_file(manifest));
        Self { baseline, changes: vec![change], notes: vec![Note::Missing], ..Self::default() }
    }

    /// The changes, with what the next apply does to them left for [`Self::foretell`].
    pub fn of(tree: &Ownership, baseline: &Baseline, options: &DriftOptions) -> Self {
        let additions = Additions::new(tree, |owner| options.stance(owner, baseline));
        let found = differences(&additions, baseline.declared.as_deref().unwrap_or(&Value::Null));

        let mut drift = Self { baseline: Some(baseline.provenance.clone()), ..Self::default() };
        drift.wants_schema = found.iter().any(|found| found.lacks_type(tree));

        let comparable = drift.set_aside_incomparable(found, baseline, tree.object);
        let mut changes: Vec<_> =
            comparable.into_iter().filter_map(|found| Deviation::judge(found, &additions, baseline)).collect();
        changes.retain(|change| options.all || change.declared.is_some() || !baseline.is_former_mark(&change.path));

        if let Some(declared) = baseline.declared.as_deref() {
            changes.extend(leftovers::of(tree, baseline, declared));
            changes.extend(order::reorderings(tree, declared));
        }
        changes.extend(drift.additions_without_owners(tree, baseline));
        changes.extend(scaling::unowned_replicas(tree, baseline));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes.dedup_by(|later, earlier| later.path == earlier.path && later.verb == earlier.verb);

        // Only a schema can say that an unowned value is a default.
        let is_unowned_addition = |change: &&Deviation| change.declared.is_none() && change.owners.is_empty();
        drift.wants_schema |= changes.iter().filter(is_unowned_addition).any(|one| tree.ty.at(&one.path).is_unknown());

        drift.left_out = changes.extract_if(.., |change| options.ignores(change, tree)).collect();
        drift.ignored = drift.left_out.len();
        drift.changes = changes;

        drift.note_lacks(&additions, baseline, options);
        drift
    }

    /// For an object that has none. `is_in_release` is whether it has the marks of a Helm release.
    pub fn without_baseline(is_in_release: bool, options: &DriftOptions) -> Self {
        let wants_release = is_in_release && options.baseline.is_none_or(|kind| kind == BaselineKind::Helm);
        let need = if wants_release { Need::HelmRelease } else { Need::Baseline };
        Self { lacking: vec![need], ..Self::default() }
    }

    fn additions_without_owners(&mut self, tree: &Ownership, baseline: &Baseline) -> Vec<Deviation> {
        let object = tree.object;
        if !object.entries.is_empty() && object.damage.is_empty() {
            return Vec::new();
        }

        let declared = baseline.declared.as_deref().filter(|_| object.is_untracked());
        let findable = declared.map_or(Findable::None, |declared| untracked::findable(object, declared));
        if findable != Findable::All {
            self.notes.push(Note::AdditionsUnknown);
            self.lack(Need::ManagedFields);
        }
        declared.map(|declared| untracked::additions(tree, declared, findable)).unwrap_or_default()
    }

    fn note_lacks(&mut self, additions: &Additions, baseline: &Baseline, options: &DriftOptions) {
        let tree = additions.tree;

        // Whoever asks for the applier's entries gets all that was asked for.
        let lost = baseline.lost_manifest().filter(|_| options.baseline.is_none());
        lost.into_iter().for_each(|need| self.lack(need));

        let is_unresolved_edit = |node: &Node| node.uncertain && node.value.is_none() && additions.is_edited(node);
        if tree.root.any(&is_unresolved_edit) {
            self.lack(Need::ApiVersion);
        }
        if completeness::is_incomplete_copy(tree) {
            self.lack(Need::Fields);
        }
    }

    pub fn lack(&mut self, need: Need) {
        if !self.lacking.contains(&need) {
            self.lacking.push(need);
        }
        self.partial = true;
    }

    pub fn foretell(&mut self, tree: &Ownership, baseline: &Baseline) {
        if !self.changes.is_empty() {
            self.refusal = next_apply::predict(&mut self.changes, &self.incomparable, tree, baseline);
            // What the next apply removes is only a difference between two manifests.
            self.changes.retain(|one| one.cause != Some(Cause::LeftBehind) || one.next_apply == NextApply::Leaves);
        }
        self.note_string_data(tree.object);
        self.note_second_appliers(baseline);
        self.note_deployer(tree.object, baseline);
    }

    /// What a flag has left out is offered too, or its rule would seem to match nothing.
    pub fn accept(&mut self, acceptor: &mut Acceptor) {
        for change in self.changes.iter_mut().chain(&mut self.left_out) {
            let value = change.live.as_ref().or(change.declared.as_ref());
            change.accepted = acceptor.accept(&change.path, value, &change.owners);
        }
    }

    fn note_string_data(&mut self, object: &Object) {
        let edited = self.changes.iter().filter(|change| change.verb == Verb::Edited).map(|change| &change.path);
        let paths: Vec<_> = edited.filter(|path| !string_data::appliers_of(object, path).is_empty()).cloned().collect();
        self.notes.extend((!paths.is_empty()).then_some(Note::MayBeOverwritten(paths)));
    }

    /// One that holds much passes for the deployer, and may be the first one's successor.
    fn note_second_appliers(&mut self, baseline: &Baseline) {
        let (Provenance::Appliers(first), Some(deployer)) = (&baseline.provenance, &baseline.deployer) else { return };
        let mut editors = self.changes.iter().flat_map(|change| &change.owners);

        if let Some(second) = editors.find(|owner| deployer.wrote(owner) && !baseline.is_applier(owner)) {
            self.notes.push(Note::SecondApplier { first: Owners::clone(first), second: second.clone() });
        }
    }

    fn note_deployer(&mut self, object: &Object, baseline: &Baseline) {
        let Some(deployer) = &baseline.deployer else { return };
        let manifest = baseline.declared.as_deref().unwrap_or(&object.body);

        let idleness = deployer.idleness(manifest, Some(object)).filter(|_| !self.changes.is_empty());
        self.notes.extend(idleness.map(|idleness| Note::Idle { idleness, unit: deployer.unit().cloned() }));

        let mut caveats = deployer.caveats(manifest, Some(object));
        caveats.retain(|caveat| !caveat.is_about_plans());
        caveats.retain(|caveat| !caveat.is_about_files() || baseline.kind() == BaselineKind::File);
        caveats.retain(|caveat| !caveat.clouds_prediction() || !self.changes.is_empty());
        self.notes.extend(caveats.into_iter().map(Note::Caveat));
    }

    /// A field can be missing because the baseline's version names it differently, or because no version has it.
    fn set_aside_incomparable<'t, 'a>(
        &mut self,
        mut found: Vec<Found<'t, 'a>>,
        baseline: &Baseline,
        object: &Object,
    ) -> Vec<Found<'t, 'a>> {
        let other_version = baseline.api_version().filter(|version| *version != object.id.api_version);
        let is_incomparable = |found: &mut Found| match found.difference {
            Difference::NotInSchema => true,
            Difference::Removed => other_version.is_some(),
            _ => false,
        };
        let paths: Vec<_> = found.extract_if(.., is_incomparable).map(|found| found.path).collect();

        self.incomparable.clone_from(&paths);
        if !paths.is_empty() {
            other_version.iter().for_each(|_| self.lack(Need::ApiVersion));
            self.notes.push(match other_version {
                Some(version) => Note::BaselineVersion { api_version: version.into(), not_compared: paths },
                None => Note::UnknownFields(paths),
            });
        }
        found
    }

    /// The change that a field is part of.
    pub fn change_around(&self, path: &Path) -> Option<&Deviation> {
        let earlier = &self.changes[..self.changes.partition_point(|change| change.path <= *path)];
        let is_around = |change: &&Deviation| change.verb != Verb::Reordered || change.path == *path;
        earlier.last().filter(|change| path.starts_with(&change.path)).filter(is_around)
    }
}
