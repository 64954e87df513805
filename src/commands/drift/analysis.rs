//! What differs from what was declared, who did it, and what the next apply will do about it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::baseline::{Baseline, BaselineKind, BaselineSource};
use super::changes::{self, Cause, DriftChange, NextApply};
use super::differences::{AdditionFinder, Difference, DifferenceKind, OwnerRole, differences};
use super::next_apply;
use super::unowned::{self, Findable};
use crate::apply::defaults::string_data;
use crate::apply::rejection::Rejection;
use crate::config::Need;
use crate::config::accept::RuleMatcher;
use crate::deployers::KnownManager;
use crate::model::change::{Change, ChangeKind};
use crate::model::entry::{Class, Owner, Owners};
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::Path;
use crate::model::selector::{Match, Selector, any_selects};
use crate::report::note::Note;
use crate::report::ownership_notes;

#[derive(Default)]
pub struct Drift {
    pub baseline: Option<BaselineSource>,
    /// Sorted by path.
    pub changes: Vec<DriftChange>,
    /// How many changes the user's filters left out.
    pub ignored: usize,
    /// Those of them that an [`IgnoreFlag`] left out.
    pub left_out: Vec<DriftChange>,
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
    pub fn flags_behind(&self, left_out: &[DriftChange], tree: &Ownership) -> Vec<IgnoreFlag> {
        let mut flags = Vec::new();
        for field in &self.ignore_fields {
            let is_used = left_out.iter().any(|change| field.match_path(change.candidate(tree)) != Match::None);
            flags.extend(is_used.then(|| IgnoreFlag::Field(field.text().into())));
        }
        for pattern in self.ignore_managers.patterns() {
            let glob = Globs::new(&[&pattern]);
            let is_used = left_out.iter().flat_map(|change| &change.owners).any(|owner| glob.matches(owner));
            flags.extend(is_used.then_some(IgnoreFlag::Manager(pattern)));
        }
        flags
    }

    fn ignores(&self, change: &DriftChange, tree: &Ownership) -> bool {
        any_selects(&self.ignore_fields, change.candidate(tree))
            || (!change.owners.is_empty() && change.owners.iter().all(|owner| self.ignore_managers.matches(owner)))
    }

    fn stance(&self, owner: &Owner, baseline: &Baseline) -> OwnerRole {
        if baseline.is_applier(owner) {
            OwnerRole::Applier
        } else if self.all {
            OwnerRole::Editor
        } else if owner.writes("status") || owner.class() == Class::Controller {
            OwnerRole::Ignored
        } else if owner.creates() {
            OwnerRole::Creator
        } else if owner.class() == Class::Manual && baseline.declared.is_none() {
            OwnerRole::ManualEditor
        } else {
            OwnerRole::Editor
        }
    }
}

impl Drift {
    /// A declared object that the cluster does not have.
    pub fn missing(manifest: &Object) -> Self {
        let cause = Some(Cause::AuthorNotRecorded);
        let change = DriftChange {
            next_apply: NextApply::Reverts,
            cause,
            ..DriftChange::new(Change::new(Path::default(), ChangeKind::Removed))
        };
        let baseline = Some(BaselineSource::of_file(manifest));
        Self { baseline, changes: vec![change], notes: vec![Note::Missing], ..Self::default() }
    }

    /// The changes, with what the next apply does to them left for [`Self::predict_next_apply`].
    pub fn of(tree: &Ownership, baseline: &Baseline, options: &DriftOptions) -> Self {
        let additions = AdditionFinder::new(tree, |owner| options.stance(owner, baseline));
        let found = differences(&additions, baseline.declared.as_deref().unwrap_or(&Value::Null));

        let mut drift = Self { baseline: Some(baseline.source.clone()), ..Self::default() };
        drift.wants_schema = found.iter().any(|found| found.lacks_type(tree));

        let comparable = drift.set_aside_incomparable(found, baseline, tree.object);
        let mut changes: Vec<_> =
            comparable.into_iter().filter_map(|found| DriftChange::judge(found, &additions, baseline)).collect();
        changes.retain(|change| {
            options.all || change.declared().is_some() || !baseline.is_former_mark(&change.change.path)
        });

        if let Some(declared) = baseline.declared.as_deref() {
            changes.extend(changes::of(tree, baseline, declared));
            changes.extend(changes::reorderings(tree, declared));
        }
        changes.extend(drift.additions_without_owners(tree, baseline));
        changes.extend(unowned::unowned_replicas(tree, baseline));
        changes.sort_by(|a, b| a.change.path.cmp(&b.change.path));
        changes.dedup_by(|later, earlier| later.change.path == earlier.change.path && later.kind() == earlier.kind());

        // Only a schema can say that an unowned value is a default.
        let is_unowned_addition = |change: &&DriftChange| change.declared().is_none() && change.owners.is_empty();
        drift.wants_schema |=
            changes.iter().filter(is_unowned_addition).any(|one| tree.ty.at(&one.change.path).is_unknown());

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

    fn additions_without_owners(&mut self, tree: &Ownership, baseline: &Baseline) -> Vec<DriftChange> {
        let object = tree.object;
        if !object.entries.is_empty() && object.damage.is_empty() {
            return Vec::new();
        }

        let declared = baseline.declared.as_deref().filter(|_| object.is_untracked());
        let findable = declared.map_or(Findable::None, |declared| unowned::findable(object, declared));
        if findable != Findable::All {
            self.notes.push(Note::AdditionsUnknown);
            self.lack(Need::ManagedFields);
        }
        declared.map(|declared| unowned::additions(tree, declared, findable)).unwrap_or_default()
    }

    fn note_lacks(&mut self, additions: &AdditionFinder, baseline: &Baseline, options: &DriftOptions) {
        let tree = additions.tree;

        // Whoever asks for the applier's entries gets all that was asked for.
        let lost = baseline.lost_manifest().filter(|_| options.baseline.is_none());
        lost.into_iter().for_each(|need| self.lack(need));

        let is_unresolved_edit = |node: &Node| node.uncertain && node.value.is_none() && additions.is_edited(node);
        if tree.root.any(&is_unresolved_edit) {
            self.lack(Need::ApiVersion);
        }
        if ownership_notes::is_incomplete_copy(tree) {
            self.lack(Need::Fields);
        }
    }

    pub fn lack(&mut self, need: Need) {
        if !self.lacking.contains(&need) {
            self.lacking.push(need);
        }
        self.partial = true;
    }

    pub fn predict_next_apply(&mut self, tree: &Ownership, baseline: &Baseline) {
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
    pub fn accept(&mut self, matcher: &mut RuleMatcher) {
        for change in self.changes.iter_mut().chain(&mut self.left_out) {
            let value = change.live().or(change.declared());
            change.accepted = matcher.accept(&change.change.path, value, &change.owners);
        }
    }

    fn note_string_data(&mut self, object: &Object) {
        let edited =
            self.changes.iter().filter(|change| change.kind() == ChangeKind::Edited).map(|change| &change.change.path);
        let paths: Vec<_> = edited.filter(|path| !string_data::appliers_of(object, path).is_empty()).cloned().collect();
        self.notes.extend((!paths.is_empty()).then_some(Note::MayBeOverwritten(paths)));
    }

    /// One that holds much passes for the deployer, and may be the first one's successor.
    fn note_second_appliers(&mut self, baseline: &Baseline) {
        let (BaselineSource::Appliers(first), Some(deployer)) = (&baseline.source, &baseline.deployer) else {
            return;
        };
        let mut editors = self.changes.iter().flat_map(|change| &change.owners);

        if let Some(second) = editors.find(|owner| deployer.wrote(owner) && !baseline.is_applier(owner)) {
            self.notes.push(Note::SecondApplier { first: Owners::clone(first), second: second.clone() });
        }
    }

    fn note_deployer(&mut self, object: &Object, baseline: &Baseline) {
        let Some(deployer) = &baseline.deployer else { return };
        let manifest = baseline.declared.as_deref().unwrap_or(&object.body);

        let idle_reason = deployer.idle_reason(manifest, Some(object)).filter(|_| !self.changes.is_empty());
        self.notes.extend(idle_reason.map(|idle_reason| Note::Idle { idle_reason, unit: deployer.unit().cloned() }));

        let mut caveats = deployer.caveats(manifest, Some(object));
        caveats.retain(|caveat| !caveat.is_about_plans());
        caveats.retain(|caveat| !caveat.is_about_files() || baseline.kind() == BaselineKind::File);
        caveats.retain(|caveat| !caveat.clouds_prediction() || !self.changes.is_empty());
        self.notes.extend(caveats.into_iter().map(Note::Caveat));
    }

    /// A field can be missing because the baseline's version names it differently, or because no version has it.
    fn set_aside_incomparable<'t, 'a>(
        &mut self,
        mut found: Vec<Difference<'t, 'a>>,
        baseline: &Baseline,
        object: &Object,
    ) -> Vec<Difference<'t, 'a>> {
        let other_version = baseline.api_version().filter(|version| *version != object.id.api_version);
        let is_incomparable = |found: &mut Difference| match found.difference {
            DifferenceKind::NotInSchema => true,
            DifferenceKind::Removed => other_version.is_some(),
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
    pub fn change_containing(&self, path: &Path) -> Option<&DriftChange> {
        let earlier = &self.changes[..self.changes.partition_point(|change| change.change.path <= *path)];
        let is_around = |change: &&DriftChange| change.kind() != ChangeKind::Reordered || change.change.path == *path;
        earlier.last().filter(|change| path.starts_with(&change.change.path)).filter(is_around)
    }
}
