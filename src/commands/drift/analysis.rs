//! Finds the drift of one object: how it differs from its baseline, who did it, and what the next apply will do.
//!
//! Nothing here makes a request. `compare.rs` reads what the analysis turns out to need, and then runs it again.

use std::collections::BTreeSet;

use serde_json::Value;

use super::additions::{AdditionFinder, OwnerRole};
use super::baseline::{Baseline, BaselineKind, BaselineSource};
use super::changes::{Cause, DriftChange, NextApply};
use super::differences::{Difference, DifferenceKind, differences};
use super::untracked::{self, DetectableAdditions};
use super::{leftovers, list_order, next_apply, scaling};
use crate::apply::defaults::string_data;
use crate::apply::rejection::Rejection;
use crate::config::RequiredData;
use crate::config::accept::RuleMatcher;
use crate::deployers::{Caveat, KnownManager};
use crate::model::change::ChangeKind;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::Path;
use crate::model::selector::{Match, Selector, any_selects};
use crate::report::note::Note;
use crate::report::ownership_notes;
use crate::run::filter::Filter;

/// How one object differs from its baseline.
#[derive(Default)]
pub struct Drift {
    pub baseline: Option<BaselineSource>,
    /// Sorted by path.
    pub changes: Vec<DriftChange>,
    pub notes: Vec<Note>,
    /// The changes that an [`IgnoreFlag`] left out.
    pub(super) ignored: Vec<DriftChange>,
    /// How many more changes `--manager` and `--field` left out.
    pub(super) filtered_out: usize,
    /// Some kinds of change could not be looked for. A note says why.
    pub(super) partial: bool,
    /// What the comparison needed and did not have.
    pub(super) unmet_needs: Vec<RequiredData>,
    /// Whether a better schema could change the answer.
    pub(super) wants_schema: bool,
    /// Why the next apply fails.
    pub(super) rejection: Option<Rejection>,
    /// The declared paths that mean nothing in this version of the object.
    pub(super) incomparable: Vec<Path>,
}

impl Drift {
    /// Finds the changes. Their `next_apply` is unknown until [`Self::predict_next_apply`] is called.
    pub fn of(tree: &Ownership, baseline: &Baseline, options: &DriftOptions) -> Self {
        let finder = AdditionFinder::new(tree, |owner| options.role_of(owner, baseline));
        let mut differences = differences(&finder, baseline.declared.as_deref().unwrap_or(&Value::Null));

        let mut drift = Self { baseline: Some(baseline.source.clone()), ..Self::default() };
        drift.wants_schema = differences.iter().any(|difference| difference.wants_schema(tree));
        drift.set_aside_incomparable(&mut differences, baseline, tree.object);

        let classified = differences.into_iter().filter_map(|one| DriftChange::classify(one, &finder, baseline));
        let mut changes: Vec<_> = classified.collect();
        if !options.all {
            changes.retain(|change| change.declared().is_some() || !baseline.is_from_former_deployer(change.path()));
        }

        // The owners of a field cannot reveal any of these.
        if let Some(declared) = baseline.declared.as_deref() {
            changes.extend(leftovers::find(tree, baseline, declared));
            changes.extend(list_order::find(tree, declared));
        }
        changes.extend(drift.additions_without_entries(tree, baseline));
        changes.extend(scaling::unowned_replicas(tree, baseline));

        changes.sort_by(|a, b| a.path().cmp(b.path()));
        changes.dedup_by(|later, earlier| later.path() == earlier.path() && later.kind() == earlier.kind());

        // Only a schema can say that an unowned value is a default.
        drift.wants_schema |= changes.iter().any(|change| {
            let is_unowned_addition = change.declared().is_none() && change.owners.is_empty();
            is_unowned_addition && tree.ty.at(change.path()).is_unknown()
        });

        drift.ignored = changes.extract_if(.., |change| options.ignores(change, tree)).collect();
        drift.changes = changes;
        drift.record_unmet_needs(&finder, baseline, options);
        drift
    }

    /// `is_in_release` is whether the object's labels and annotations name a Helm release.
    pub(super) fn without_baseline(is_in_release: bool, options: &DriftOptions) -> Self {
        let wants_release = is_in_release && options.baseline.is_none_or(|kind| kind == BaselineKind::Helm);
        let need = if wants_release { RequiredData::HelmRelease } else { RequiredData::Baseline };
        Self { unmet_needs: vec![need], ..Self::default() }
    }

    /// Sets each change's `next_apply`, and adds the notes about the deployer.
    pub fn predict_next_apply(&mut self, tree: &Ownership, baseline: &Baseline) {
        if !self.changes.is_empty() {
            let whole = next_apply::predict(&mut self.changes, &self.incomparable, tree, baseline);
            self.notes.extend(whole.is_recreated.then(|| Note::of_recreation(whole.rejection.is_some())));
            self.rejection = whole.rejection;
            // A leftover that the next apply removes is no drift, only a difference between two manifests.
            self.changes.retain(|one| one.cause != Some(Cause::LeftBehind) || one.next_apply == NextApply::Leaves);
            if baseline.may_take_live_values() {
                self.withdraw_predictions();
            }
        }
        self.note_string_data(tree.object);
        self.note_second_applier(baseline);
        self.note_deployer(tree.object, baseline);
    }

    /// For a manifest that may follow the live object. An edit that would stay does so either way.
    fn withdraw_predictions(&mut self) {
        let is_in_doubt = |change: &&mut DriftChange| change.next_apply != NextApply::Leaves;
        let in_doubt: Vec<_> = self.changes.iter_mut().filter(is_in_doubt).collect();

        self.notes.extend((!in_doubt.is_empty()).then_some(Note::MayTakeLiveValues));
        in_doubt.into_iter().for_each(|change| change.next_apply = NextApply::Unknown);
        self.rejection = None;
    }

    /// Marks the changes that the team's rules accept. Ignored changes are tried too, or a rule that matches only
    /// those would be reported as unused.
    pub(super) fn accept(&mut self, matcher: &mut RuleMatcher) {
        for change in self.changes.iter_mut().chain(&mut self.ignored) {
            let value = change.live().or(change.declared());
            change.accepted = matcher.accept(change.path(), value, &change.owners);
        }
    }

    /// Keeps the changes that `--manager` and `--field` select, and counts the others.
    pub fn narrow(&mut self, filter: &Filter, tree: &Ownership) {
        let before = self.changes.len();
        self.changes.retain(|change| filter.matches(change.candidate(tree), change.owners.iter().map(|one| &**one)));
        self.filtered_out += before - self.changes.len();
    }

    /// The change at `path` or at one of its parents. A reordered list does not count for the fields inside it.
    pub fn change_containing(&self, path: &Path) -> Option<&DriftChange> {
        let end = self.changes.partition_point(|change| change.path() <= path);
        let change = self.changes[..end].last()?;

        let contains = match change.kind() {
            ChangeKind::Reordered => path == change.path(),
            _ => path.starts_with(change.path()),
        };
        contains.then_some(change)
    }

    pub(super) fn add_unmet_need(&mut self, need: RequiredData) {
        if !self.unmet_needs.contains(&need) {
            self.unmet_needs.push(need);
        }
        self.partial = true;
    }

    /// A field can be absent because the baseline's API version names it differently, or because no version has it.
    /// Neither is a removal.
    fn set_aside_incomparable(&mut self, differences: &mut Vec<Difference>, baseline: &Baseline, object: &Object) {
        let other_version = baseline.api_version().filter(|version| *version != object.id.api_version);
        let is_incomparable = |difference: &mut Difference| match difference.kind {
            DifferenceKind::NotInSchema => true,
            DifferenceKind::Removed => other_version.is_some(),
            DifferenceKind::Value(_) | DifferenceKind::Undeclared => false,
        };
        let paths: Vec<_> = differences.extract_if(.., is_incomparable).map(|difference| difference.path).collect();
        if paths.is_empty() {
            return;
        }

        self.incomparable.clone_from(&paths);
        match other_version {
            Some(version) => {
                self.add_unmet_need(RequiredData::ApiVersion);
                self.notes.push(Note::BaselineVersion { api_version: version.into(), not_compared: paths });
            }
            None => self.notes.push(Note::UnknownFields(paths)),
        }
    }

    /// Where managedFields is absent or damaged, finds the additions that it can and notes that there may be more.
    fn additions_without_entries(&mut self, tree: &Ownership, baseline: &Baseline) -> Vec<DriftChange> {
        let object = tree.object;
        if !object.entries.is_empty() && object.decode_errors.is_empty() {
            return Vec::new();
        }

        let declared = baseline.declared.as_deref().filter(|_| object.is_untracked());
        let detectable = declared.map_or(DetectableAdditions::None, |declared| untracked::detectable(object, declared));
        if detectable != DetectableAdditions::All {
            self.notes.push(Note::AdditionsUnknown);
            self.add_unmet_need(RequiredData::ManagedFields);
        }
        declared.map(|declared| untracked::additions(tree, declared, detectable)).unwrap_or_default()
    }

    fn record_unmet_needs(&mut self, finder: &AdditionFinder, baseline: &Baseline, options: &DriftOptions) {
        // With `--baseline applier` the user asked for no manifest, so none is missing.
        if let (Some(need), None) = (baseline.unavailable_manifest(), options.baseline) {
            self.add_unmet_need(need);
        }

        let is_unresolved_edit = |node: &Node| node.uncertain && node.value.is_none() && finder.is_edited(node);
        if finder.tree.root.any(&is_unresolved_edit) {
            self.add_unmet_need(RequiredData::ApiVersion);
        }
        if ownership_notes::is_incomplete_copy(finder.tree) {
            self.add_unmet_need(RequiredData::Fields);
        }
    }

    /// An apply of a Secret's `stringData` overwrites an edited key of `data` without a conflict.
    fn note_string_data(&mut self, object: &Object) {
        let edited = self.changes.iter().filter(|change| change.kind() == ChangeKind::Edited).map(DriftChange::path);
        let paths: Vec<_> = edited.filter(|path| !string_data::appliers_of(object, path).is_empty()).cloned().collect();
        if !paths.is_empty() {
            self.notes.push(Note::MayBeOverwritten(paths));
        }
    }

    /// A second applier that holds many fields is detected as the deployer, and may have replaced the first.
    fn note_second_applier(&mut self, baseline: &Baseline) {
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
        let has_changes = !self.changes.is_empty();

        if has_changes && let Some(idle_reason) = deployer.idle_reason(manifest, Some(object)) {
            self.notes.push(Note::Idle { idle_reason, release: deployer.release_id().cloned() });
        }

        let mut caveats = deployer.caveats(manifest, Some(object));
        caveats.retain(|caveat| !caveat.is_about_plans() && !caveat.is_about_files());
        caveats.retain(|caveat| !caveat.prevents_prediction() || has_changes);
        caveats.extend(baseline.file_caveats.iter().cloned());
        caveats.retain(|caveat| {
            *caveat != Caveat::LastAppliedHasLiveValues || baseline.kind() == BaselineKind::LastApplied
        });
        if caveats.contains(&Caveat::Encrypted) || caveats.contains(&Caveat::LastAppliedHasLiveValues) {
            self.add_unmet_need(RequiredData::Baseline);
        }
        self.notes.extend(caveats.into_iter().map(Note::Caveat));
    }
}

/// The flags of `drift` that steer the analysis.
#[derive(Default)]
pub struct DriftOptions {
    /// The only kind of baseline to compare with.
    pub(super) baseline: Option<BaselineKind>,
    /// Also report what known controllers added.
    pub(super) all: bool,
    pub(super) ignore_managers: Globs,
    pub(super) ignore_fields: Vec<Selector>,
    /// Also make the reads that can only show that an object with no changes has another deployer or method.
    pub(super) settles_deployer: bool,
}

/// One `--ignore-field` or `--ignore-manager`, as the user wrote it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum IgnoreFlag {
    Field(String),
    Manager(String),
}

impl DriftOptions {
    fn role_of(&self, owner: &Owner, baseline: &Baseline) -> OwnerRole {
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

    fn ignores(&self, change: &DriftChange, tree: &Ownership) -> bool {
        let ignores_every_owner =
            !change.owners.is_empty() && change.owners.iter().all(|owner| self.ignore_managers.matches(owner));
        ignores_every_owner || any_selects(&self.ignore_fields, change.candidate(tree))
    }

    pub(super) fn ignore_flags(&self) -> BTreeSet<IgnoreFlag> {
        let fields = self.ignore_fields.iter().map(|field| IgnoreFlag::Field(field.text().into()));
        let managers = self.ignore_managers.patterns().into_iter().map(IgnoreFlag::Manager);
        fields.chain(managers).collect()
    }

    /// The flags that match at least one of the `ignored` changes.
    pub(super) fn ignore_flags_matching(&self, ignored: &[DriftChange], tree: &Ownership) -> Vec<IgnoreFlag> {
        let mut flags = Vec::new();
        for field in &self.ignore_fields {
            if ignored.iter().any(|change| field.match_path(change.candidate(tree)) != Match::None) {
                flags.push(IgnoreFlag::Field(field.text().into()));
            }
        }
        for pattern in self.ignore_managers.patterns() {
            let glob = Globs::new(&[&pattern]);
            if ignored.iter().flat_map(|change| &change.owners).any(|owner| glob.matches(owner)) {
                flags.push(IgnoreFlag::Manager(pattern));
            }
        }
        flags
    }
}

#[test]
fn a_change_contains_the_fields_below_it_unless_it_is_a_reordering() {
    use crate::model::change::Change;

    let change = |names, kind| DriftChange::with_unknown_author(Change::new(Path::of(names), kind));
    let changes = vec![change(&["a", "added"], ChangeKind::Added), change(&["a", "list"], ChangeKind::Reordered)];
    let drift = Drift { changes, ..Drift::default() };
    let kind_at = |names| drift.change_containing(&Path::of(names)).map(DriftChange::kind);

    assert_eq!(kind_at(&["a", "added", "inner"]), Some(ChangeKind::Added));
    assert_eq!(kind_at(&["a", "list"]), Some(ChangeKind::Reordered));
    assert_eq!(kind_at(&["a", "list", "inner"]), None);
    assert_eq!(kind_at(&["a", "between"]), None);
    assert_eq!(kind_at(&["a"]), None);
}
