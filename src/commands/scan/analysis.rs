//! The checks of `scan`: one for each kind of fault in an object's ownership.
//!
//! All but `untracked` need only the object's metadata. `fix` runs the same checks to suggest repairs. Those that
//! need the cluster's releases are in `releases.rs`.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use crate::apply::defaults::string_data;
use crate::config::accept::{Acceptance, RuleMatcher};
use crate::config::{ObjectFinding, RequiredData};
use crate::deployers::kubectl::SERVER_SIDE_MANAGER;
use crate::deployers::kubectl::last_applied::{LastApplied, LastAppliedStatus};
use crate::deployers::predict::Predictor;
use crate::deployers::release::{KeepReason, ReleaseId};
use crate::deployers::{KnownManager, Method};
use crate::model::entry::{Class, Entry, Operation, Owner, Owners, fields_of, owners_of};
use crate::model::globs::Globs;
use crate::model::object::{LAST_APPLIED_PATH, Object, is_declarable};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::value::has_contents;
use crate::report::next_step::NextStep;
use crate::report::ownership_notes;
use crate::run::related_objects::RelatedObjects;

/// One object to run the checks on.
pub struct ObjectScan<'a> {
    pub object: &'a Object,
    pub related_objects: &'a dyn RelatedObjects,
}

impl ObjectScan<'_> {
    pub fn findings(&self, filter: &FindingFilter) -> Vec<Finding> {
        let wanted = FindingCode::VARIANTS.iter().filter(|code| filter.wants(**code));
        let findings = wanted.flat_map(|code| self.check(*code, filter));
        findings.filter(|finding| filter.matches_finding(finding)).collect()
    }

    /// The command that repairs the ownership behind a finding, if one does.
    pub fn repair_of(&self, finding: &Finding) -> Option<NextStep> {
        match &finding.kind {
            FindingKind::HandEdit { .. } => {
                NextStep::hand_over_edit(finding.managers.first()?, self.related_objects.deployer(), &[])
            }
            _ => Some(finding.next.clone()).filter(NextStep::is_repair),
        }
    }

    /// What the wanted checks needed and did not have.
    pub(super) fn unmet_needs(&self, filter: &FindingFilter) -> Vec<RequiredData> {
        let mut needs = Vec::new();

        // Where `untracked` is wanted, that finding already says that the entries are missing.
        let is_saved_copy = self.object.origin.is_some();
        if is_saved_copy && !filter.wants(FindingCode::Untracked) && self.untracked().is_some() {
            needs.push(RequiredData::ManagedFields);
        }

        let may_be_dead = filter.wants(FindingCode::DeadApiVersion) && !self.entries_in_other_versions().is_empty();
        if may_be_dead && self.related_objects.served_versions().is_none() {
            needs.push(RequiredData::ApiVersion);
        }
        needs
    }

    fn check(&self, code: FindingCode, filter: &FindingFilter) -> Vec<Finding> {
        match code {
            FindingCode::HandEdit => self.hand_edits(),
            FindingCode::SplitManager => self.split_managers(),
            FindingCode::MultipleDeployers => self.multiple_deployers().into_iter().collect(),
            FindingCode::PlaceholderManager => self.placeholder_managers(),
            FindingCode::DeadApiVersion => self.dead_api_versions(),
            FindingCode::Untracked => self.untracked().into_iter().collect(),
            FindingCode::StaleLastApplied => self.stale_last_applied().into_iter().collect(),
            FindingCode::SecretInLastApplied => self.secret_in_last_applied().into_iter().collect(),
            FindingCode::HandMade | FindingCode::Orphan | FindingCode::ClaimedTwice => Vec::new(),
            FindingCode::Holds => self.fields_held_by(&filter.managers),
        }
    }

    fn hand_edits(&self) -> Vec<Finding> {
        let deployers = self.object.entries_where(Owner::deploys);
        // Whoever created the object only did what the first apply would have done.
        let editors = self.object.entries_where(|owner| owner.class() == Class::Manual && !owner.creates());
        if deployers.is_empty() || editors.is_empty() {
            return Vec::new();
        }
        let deployed_fields = fields_of(deployers.iter().copied());
        let all_fields = fields_of(&self.object.entries);

        let mut findings = Vec::new();
        for editor in editors {
            let mut paths = editor.fields.difference(&deployed_fields).leaves();
            paths.retain(|path| is_declarable(path) && all_fields.at(path).children().is_empty());
            if paths.is_empty() {
                continue;
            }

            // The next step is to look: a repair moves the ownership, which is the only evidence of who edited.
            let kind = FindingKind::HandEdit { deployers: owners_of(deployers.iter().copied()) };
            findings.push(Finding::new(kind, owners_of([editor]), paths, NextStep::Drift));
        }
        findings
    }

    fn split_managers(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for applied in self.object.entries_where(|owner| owner.applies() && owner.subresource.is_none()) {
            let name = &applied.owner.manager;
            let updates = self.object.entries_where(|owner| owner.is(name, Operation::Update));
            let Some(first) = updates.first() else { continue };

            let next = NextStep::transfer(&first.owner, name, &[]);
            let mut finding = Finding::of_entries(FindingKind::SplitManager, &updates, next);
            finding.managers.insert(0, applied.owner.clone());
            findings.push(finding);
        }
        findings
    }

    /// The finding names every tool. Its paths are those of the tools other than the deployer, which are leftovers.
    fn multiple_deployers(&self) -> Option<Finding> {
        let tools = self.object.entries_where(|owner| owner.deploys() && owner.class() == Class::Deployer);
        if tools.iter().all(|entry| entry.owner.is_same_tool(&tools[0].owner)) {
            return None;
        }

        let deployer = self.related_objects.deployer()?;
        let others: Vec<_> = tools.iter().copied().filter(|entry| !deployer.wrote(&entry.owner)).collect();
        let next = self.hand_over_or_show(&others.first()?.owner);
        Some(Finding {
            managers: owners_of(tools),
            ..Finding::of_entries(FindingKind::MultipleDeployers, &others, next)
        })
    }

    fn placeholder_managers(&self) -> Vec<Finding> {
        let is_set_by_server = |path: &Path| ownership_notes::is_set_by_server(&self.object.id, path);

        let mut findings = Vec::new();
        for entry in self.object.entries_where(|owner| owner.class() == Class::Placeholder) {
            if !entry.fields.leaves().iter().all(is_set_by_server) {
                let next = self.hand_over_or_show(&entry.owner);
                findings.push(Finding::of_entries(FindingKind::PlaceholderManager, &[entry], next));
            }
        }
        findings
    }

    fn hand_over_or_show(&self, from: &Arc<Owner>) -> NextStep {
        NextStep::hand_over(from, self.related_objects.deployer(), &[]).unwrap_or(NextStep::Show)
    }

    fn dead_api_versions(&self) -> Vec<Finding> {
        let candidates = self.entries_in_other_versions();
        if candidates.is_empty() {
            return Vec::new();
        }
        let served = self.related_objects.served_versions().unwrap_or_default();
        let Some(preferred) = served.first() else { return Vec::new() };

        let mut by_dead_version = BTreeMap::<_, Vec<_>>::new();
        for entry in candidates.into_iter().filter(|entry| !served.contains(&entry.owner.api_version)) {
            by_dead_version.entry(&entry.owner.api_version).or_default().push(entry);
        }

        let is_built_in = Type::built_in(preferred, &self.object.id.kind).is_native();
        let mut findings = Vec::new();
        for (version, entries) in by_dead_version {
            let kind = FindingKind::DeadApiVersion { api_version: version.clone(), is_built_in };
            let next = NextStep::RewriteVersion { old: version.clone(), new: preferred.clone() };
            findings.push(Finding::of_entries(kind, &entries, next));
        }
        findings
    }

    /// Only these can be dead: the version in which the object was read is served.
    fn entries_in_other_versions(&self) -> Vec<&Entry> {
        self.object.entries_where(|owner| owner.api_version != self.object.id.api_version)
    }

    /// An object with no entries is a fault only if someone has set a field in it.
    fn untracked(&self) -> Option<Finding> {
        let object = self.object;
        if !object.is_untracked() {
            return None;
        }

        let paths = ownership_notes::user_set_paths(object, &ownership_notes::all_paths(object));
        let kind = FindingKind::Untracked { is_saved_copy: object.origin.is_some() };
        (!paths.is_empty()).then(|| Finding::new(kind, Vec::new(), paths, NextStep::Show))
    }

    fn stale_last_applied(&self) -> Option<Finding> {
        // Parsing the annotation is most of a scan's work, and with one owner nobody can have outdated it.
        let entries = &self.object.entries;
        if entries.len() <= 1 && entries.iter().all(|entry| entry.owner.class() != Class::Manual) {
            return None;
        }

        let trust = LastApplied::of(self.object)?.trust;
        let (LastAppliedStatus::Stale(managers) | LastAppliedStatus::Rewritten(managers)) = trust.clone() else {
            return None;
        };
        let paths = vec![Path::of(&LAST_APPLIED_PATH)];
        Some(Finding::new(FindingKind::StaleLastApplied(trust), managers, paths, NextStep::Drift))
    }

    fn secret_in_last_applied(&self) -> Option<Finding> {
        let secret = self.object;
        if !secret.id.is_core("Secret") {
            return None;
        }
        let manifest = secret.last_applied()?;
        if !has_contents(&string_data::folded(&secret.id, &manifest)["data"]) {
            return None;
        }

        let path = Path::of(&LAST_APPLIED_PATH);
        let managers = secret.owners_of(&path);
        let (remedy, next) = self.secret_remedy(&managers);
        Some(Finding::new(FindingKind::SecretInLastApplied(remedy), managers, vec![path], next))
    }

    /// The annotation cannot simply be removed while a client-side deployer writes it. A client-side apply needs it,
    /// and so does kubectl's own move to server-side apply.
    fn secret_remedy(&self, annotation_owners: &Owners) -> (SecretRemedy, NextStep) {
        let deployer = self.related_objects.deployer().filter(|deployer| deployer.method() == Method::ClientSide);
        let writer = annotation_owners.iter().find(|owner| deployer.is_some_and(|deployer| deployer.wrote(owner)));

        match deployer.zip(writer) {
            None if self.next_deploy_writes_last_applied() => (SecretRemedy::ReconfigureDeployer, NextStep::Show),
            None => (SecretRemedy::RemoveAnnotation, NextStep::RemoveLastApplied),
            Some((deployer, _)) if deployer.tool().has_releases => (SecretRemedy::ReconfigureDeployer, NextStep::Show),
            Some((_, writer)) => {
                (SecretRemedy::MigrateToServerSide, NextStep::transfer(writer, SERVER_SIDE_MANAGER, &[]))
            }
        }
    }

    /// Plays the removal of the annotation, and then the deployer's next run.
    fn next_deploy_writes_last_applied(&self) -> bool {
        let Some(deployer) = self.related_objects.deployer() else { return false };
        let ty = Type::built_in(&self.object.id.api_version, &self.object.id.kind);
        let request = Predictor::new(self.object, ty).last_request(deployer);

        let removal = Predictor::new(self.object, ty).play(|simulation| {
            simulation.remove(&Path::of(&LAST_APPLIED_PATH));
            Ok(())
        });
        let deploy = |removed: Object| Predictor::new(&removed, ty).play(|one| deployer.restore(&request, one)).result;
        removal.result.and_then(deploy).is_some_and(|deployed| deployed.has_last_applied())
    }

    fn fields_held_by(&self, managers: &Globs) -> Vec<Finding> {
        let entries = self.object.entries_where(|owner| managers.matches(owner)).into_iter();
        let next = |entry: &Entry| NextStep::ShowManager(entry.owner.clone());
        entries.map(|entry| Finding::of_entries(FindingKind::Holds, &[entry], next(entry))).collect()
    }
}

/// One result of a check: what is wrong, whose entries and which fields it concerns, and what to do next.
pub struct Finding {
    pub kind: FindingKind,
    pub managers: Owners,
    pub paths: Vec<Path>,
    pub next: NextStep,
    pub accepted: Option<Acceptance>,
}

impl Finding {
    pub(super) fn new(kind: FindingKind, managers: Owners, paths: Vec<Path>, next: NextStep) -> Self {
        Self { kind, managers, paths, next, accepted: None }
    }

    /// A finding about every field of these entries.
    fn of_entries(kind: FindingKind, entries: &[&Entry], next: NextStep) -> Self {
        let paths = fields_of(entries.iter().copied()).leaves();
        Self::new(kind, owners_of(entries.iter().copied()), paths, next)
    }

    /// Whether it is something wrong that the team does not accept.
    pub(super) fn is_fault(&self) -> bool {
        self.kind.code() != FindingCode::Holds && self.accepted.is_none()
    }

    /// Splits a hand edit into one finding for each reason that accepts some of its fields, and one for the rest.
    /// A finding about a whole object is accepted whole. Broken ownership cannot be accepted.
    pub(super) fn split_by_acceptance(self, matcher: &mut RuleMatcher) -> Vec<Self> {
        if let Some(finding) = self.kind.code().as_object_finding() {
            return vec![Self { accepted: matcher.accept_finding(finding, &self.managers), ..self }];
        }
        let FindingKind::HandEdit { deployers } = &self.kind else { return vec![self] };

        let mut by_acceptance = BTreeMap::<_, Vec<_>>::new();
        for path in &self.paths {
            by_acceptance.entry(matcher.accept(path, None, &self.managers)).or_default().push(path.clone());
        }
        if by_acceptance.keys().all(Option::is_none) {
            return vec![self];
        }

        let parts = by_acceptance.into_iter().map(|(accepted, paths)| Self {
            kind: FindingKind::HandEdit { deployers: deployers.clone() },
            managers: self.managers.clone(),
            paths,
            next: NextStep::Drift,
            accepted,
        });
        parts.collect()
    }
}

/// The name of a kind of finding, as in `--only` and in the output. The checks run in this order.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum FindingCode {
    /// A person owns fields of an object that something deploys.
    HandEdit,
    /// A person created the object, and nothing deploys it.
    HandMade,
    /// Its release no longer lists it, or is gone.
    Orphan,
    /// Several releases list it.
    ClaimedTwice,
    /// One manager has both an Update and an Apply entry.
    SplitManager,
    MultipleDeployers,
    /// A name that the server made up, such as `before-first-apply`, owns fields.
    PlaceholderManager,
    /// An entry is in an API version that is no longer served.
    DeadApiVersion,
    /// The object has no managedFields.
    Untracked,
    StaleLastApplied,
    SecretInLastApplied,
    /// Not a fault: the fields of a manager that `--manager` names.
    Holds,
}

impl FindingCode {
    pub(super) fn as_object_finding(self) -> Option<ObjectFinding> {
        match self {
            Self::HandMade => Some(ObjectFinding::HandMade),
            Self::Orphan => Some(ObjectFinding::Orphan),
            Self::ClaimedTwice => Some(ObjectFinding::ClaimedTwice),
            _ => None,
        }
    }
}

/// A [`FindingCode`] with the facts that its message needs.
pub enum FindingKind {
    HandEdit { deployers: Owners },
    HandMade { saw_all_releases: bool },
    Orphan { release: ReleaseId, why: Orphaned },
    ClaimedTwice(Vec<ReleaseId>),
    SplitManager,
    MultipleDeployers,
    PlaceholderManager,
    DeadApiVersion { api_version: String, is_built_in: bool },
    Untracked { is_saved_copy: bool },
    StaleLastApplied(LastAppliedStatus),
    SecretInLastApplied(SecretRemedy),
    Holds,
}

impl FindingKind {
    pub fn code(&self) -> FindingCode {
        match self {
            Self::HandEdit { .. } => FindingCode::HandEdit,
            Self::HandMade { .. } => FindingCode::HandMade,
            Self::Orphan { .. } => FindingCode::Orphan,
            Self::ClaimedTwice(_) => FindingCode::ClaimedTwice,
            Self::SplitManager => FindingCode::SplitManager,
            Self::MultipleDeployers => FindingCode::MultipleDeployers,
            Self::PlaceholderManager => FindingCode::PlaceholderManager,
            Self::DeadApiVersion { .. } => FindingCode::DeadApiVersion,
            Self::Untracked { .. } => FindingCode::Untracked,
            Self::StaleLastApplied(_) => FindingCode::StaleLastApplied,
            Self::SecretInLastApplied(_) => FindingCode::SecretInLastApplied,
            Self::Holds => FindingCode::Holds,
        }
    }
}

/// Why an object is an orphan.
pub enum Orphaned {
    ReleaseIsGone,
    /// With the reason why the tool keeps it, where one is known.
    NoLongerListed(Option<KeepReason>),
}

/// How to get a Secret's values out of its last-applied annotation.
pub enum SecretRemedy {
    RemoveAnnotation,
    MigrateToServerSide,
    /// Only the deployer's own settings can make it apply server-side.
    ReconfigureDeployer,
}

/// `--manager`, `--since`, `--only` and `--ignore`.
#[derive(Default)]
pub struct FindingFilter {
    pub(super) managers: Globs,
    pub(super) since: Option<Timestamp>,
    pub(super) only: Vec<FindingCode>,
    pub(super) ignore: Vec<FindingCode>,
}

impl FindingFilter {
    /// Whether the check for `code` should run.
    pub(super) fn wants(&self, code: FindingCode) -> bool {
        let can_match = match code {
            FindingCode::Holds => !self.managers.is_empty(),
            FindingCode::Untracked => self.managers.is_empty() && self.since.is_none(),
            _ => true,
        };
        can_match && (self.only.is_empty() || self.only.contains(&code)) && !self.ignore.contains(&code)
    }

    pub(super) fn keeps_every_hand_edit(&self) -> bool {
        self.wants(FindingCode::HandEdit) && self.managers.is_empty() && self.since.is_none()
    }

    /// An entry with no time cannot be shown to be old, so it passes `--since`.
    pub(super) fn matches_owner(&self, owner: &Owner) -> bool {
        let is_too_old = owner.time.zip(self.since).is_some_and(|(time, since)| time < since);
        self.managers.admits(owner) && !is_too_old
    }

    pub(super) fn matches_finding(&self, finding: &Finding) -> bool {
        match &finding.managers[..] {
            [] => self.managers.is_empty(),
            managers => managers.iter().any(|owner| self.matches_owner(owner)),
        }
    }
}

#[test]
fn since_keeps_an_owner_that_is_recent_or_has_no_time() {
    let at = |second| Timestamp::from_second(second).ok();
    let filter = FindingFilter { since: at(100), ..FindingFilter::default() };
    let matches = |time| filter.matches_owner(&Owner { time, ..Owner::new("editor", Operation::Update, "v1") });

    assert_eq!([at(99), at(100), None].map(matches), [false, true, true]);
}
