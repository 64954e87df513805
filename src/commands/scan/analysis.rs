//! Faults in an object's ownership. All but `untracked` need only its metadata.
//!
//! Looks for each kind of fault in one object.
//!
//! Sets the accepted part of a hand edit apart from the rest.
//!
//! What each manager holds across many objects.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use strum::{IntoStaticStr, VariantArray};

use crate::apply::defaults::string_data;
use crate::config::Need;
use crate::config::accept::{Acceptance, RuleMatcher};
use crate::deployers::kubectl::last_applied::{LastApplied, Trust};
use crate::deployers::{KnownManager, Method, SERVER_SIDE};
use crate::model::entry::{Class, Entry, Operation, Owner, Owners, fields_of, owners_of};
use crate::model::globs::Globs;
use crate::model::object::{LAST_APPLIED_PATH, Object, is_declarable};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::value::has_contents;
use crate::report::next_step::NextStep;
use crate::report::ownership_notes;
use crate::run::related_objects::RelatedObjects;

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FindingCode {
    HandEdit,
    SplitManager,
    MultipleDeployers,
    PlaceholderManager,
    DeadApiVersion,
    Untracked,
    StaleLastApplied,
    SecretInLastApplied,
    /// No fault: the answer to `--manager`.
    Holds,
}

pub enum FindingKind {
    HandEdit { deployers: Owners },
    SplitManager,
    MultipleDeployers,
    PlaceholderManager,
    DeadApiVersion { api_version: String, is_built_in: bool },
    Untracked { is_saved_copy: bool },
    StaleLastApplied(Trust),
    SecretInLastApplied(SecretRemedy),
    Holds,
}

/// How a Secret's values get out of its last-applied annotation.
pub enum SecretRemedy {
    Remove,
    Migrate,
    /// Only the deployer's own settings can do it.
    SwitchMethod,
}

impl FindingKind {
    pub fn code(&self) -> FindingCode {
        match self {
            Self::HandEdit { .. } => FindingCode::HandEdit,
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

pub struct Finding {
    pub kind: FindingKind,
    pub managers: Owners,
    pub paths: Vec<Path>,
    pub next: NextStep,
    pub accepted: Option<Acceptance>,
}

impl Finding {
    fn new(flaw: FindingKind, managers: Owners, paths: Vec<Path>, next: NextStep) -> Self {
        Self { kind: flaw, managers, paths, next, accepted: None }
    }

    pub fn is_fault(&self) -> bool {
        self.kind.code() != FindingCode::Holds && self.accepted.is_none()
    }
}

/// `--manager`, `--since`, `--only` and `--ignore`.
#[derive(Default)]
pub struct FindingFilter {
    pub managers: Globs,
    pub since: Option<Timestamp>,
    pub only: Vec<FindingCode>,
    pub ignore: Vec<FindingCode>,
}

impl FindingFilter {
    /// An entry with no time cannot be shown to be old, so it is kept.
    pub fn admits(&self, owner: &Owner) -> bool {
        self.managers.admits(owner) && owner.time.is_none_or(|time| Some(time) >= self.since)
    }

    pub fn sees_every_hand_edit(&self) -> bool {
        self.wants(FindingCode::HandEdit) && self.managers.is_empty() && self.since.is_none()
    }

    pub fn wants(&self, code: FindingCode) -> bool {
        let is_possible = match code {
            FindingCode::Holds => !self.managers.is_empty(),
            FindingCode::Untracked => self.managers.is_empty() && self.since.is_none(),
            _ => true,
        };
        is_possible && (self.only.is_empty() || self.only.contains(&code)) && !self.ignore.contains(&code)
    }

    fn admits_finding(&self, finding: &Finding) -> bool {
        match &finding.managers[..] {
            [] => self.managers.is_empty(),
            managers => managers.iter().any(|owner| self.admits(owner)),
        }
    }
}

pub struct ObjectScan<'a> {
    pub object: &'a Object,
    pub related_objects: &'a dyn RelatedObjects,
}

/// A finding about all that some entries hold.
fn about(entries: &[&Entry], flaw: FindingKind, next: NextStep) -> Finding {
    let paths = fields_of(entries.iter().copied()).leaves();
    Finding::new(flaw, owners_of(entries.iter().copied()), paths, next)
}

impl ObjectScan<'_> {
    pub fn findings(&self, narrowing: &FindingFilter) -> Vec<Finding> {
        let wanted = FindingCode::VARIANTS.iter().filter(|code| narrowing.wants(**code));
        let found = wanted.flat_map(|code| self.look_for(*code, narrowing));
        found.filter(|finding| narrowing.admits_finding(finding)).collect()
    }

    /// What the wanted findings could not be looked for without.
    pub fn lacking(&self, narrowing: &FindingFilter) -> Vec<Need> {
        let mut lacking = Vec::new();

        // Where `untracked` is wanted, that finding says so.
        let is_saved = self.object.origin.is_some();
        if is_saved && !narrowing.wants(FindingCode::Untracked) && self.untracked().is_some() {
            lacking.push(Need::ManagedFields);
        }

        let may_be_dead = narrowing.wants(FindingCode::DeadApiVersion) && !self.entries_in_other_versions().is_empty();
        if may_be_dead && self.related_objects.served_versions().is_none() {
            lacking.push(Need::ApiVersion);
        }
        lacking
    }

    /// The version in which the object was read is served.
    fn entries_in_other_versions(&self) -> Vec<&Entry> {
        self.object.entries_where(|owner| owner.api_version != self.object.id.api_version)
    }

    fn look_for(&self, code: FindingCode, narrowing: &FindingFilter) -> Vec<Finding> {
        match code {
            FindingCode::HandEdit => self.hand_edits(),
            FindingCode::SplitManager => self.split_managers(),
            FindingCode::MultipleDeployers => self.multiple_deployers().into_iter().collect(),
            FindingCode::PlaceholderManager => self.placeholders(),
            FindingCode::DeadApiVersion => self.dead_versions(),
            FindingCode::Untracked => self.untracked().into_iter().collect(),
            FindingCode::StaleLastApplied => self.stale_last_applied().into_iter().collect(),
            FindingCode::SecretInLastApplied => self.secret_in_last_applied().into_iter().collect(),
            FindingCode::Holds => self.holdings(&narrowing.managers),
        }
    }

    fn hand_over_or(&self, from: &Arc<Owner>, otherwise: NextStep) -> NextStep {
        NextStep::hand_over(from, self.related_objects.deployer(), &[]).unwrap_or(otherwise)
    }

    fn hand_edits(&self) -> Vec<Finding> {
        let deployers = self.object.entries_where(Owner::deploys);
        // A creator only did what the first apply would have done.
        let people = self.object.entries_where(|owner| owner.class() == Class::Manual && !owner.creates());
        if deployers.is_empty() || people.is_empty() {
            return Vec::new();
        }
        let deployed = fields_of(deployers.iter().copied());
        let everyone = fields_of(&self.object.entries);

        let mut findings = Vec::new();
        for person in people {
            let mut paths = person.fields.difference(&deployed).leaves();
            paths.retain(|path| is_declarable(path) && everyone.at(path).children().is_empty());
            if !paths.is_empty() {
                let flaw = FindingKind::HandEdit { deployers: owners_of(deployers.iter().copied()) };
                let hand_over = NextStep::hand_over_edit(&person.owner, self.related_objects.deployer(), &[]);
                let next = hand_over.unwrap_or(NextStep::Drift);
                findings.push(Finding::new(flaw, owners_of([person]), paths, next));
            }
        }
        findings
    }

    fn split_managers(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for applied in self.object.entries_where(|owner| owner.applies() && owner.subresource.is_none()) {
            let name = &applied.owner.manager;
            let updates = self.object.entries_where(|owner| owner.is(name, Operation::Update));
            let Some(first) = updates.first() else { continue };

            let mut finding = about(&updates, FindingKind::SplitManager, NextStep::transfer(&first.owner, name, &[]));
            finding.managers.insert(0, applied.owner.clone());
            findings.push(finding);
        }
        findings
    }

    /// The fields of any tool but the object's deployer are taken for leftovers.
    fn multiple_deployers(&self) -> Option<Finding> {
        let tools = self.object.entries_where(|owner| owner.deploys() && owner.class() == Class::Deployer);
        if tools.iter().all(|entry| entry.owner.is_same_tool(&tools[0].owner)) {
            return None;
        }

        let deployer = self.related_objects.deployer()?;
        let others: Vec<_> = tools.iter().copied().filter(|entry| !deployer.wrote(&entry.owner)).collect();
        let next = self.hand_over_or(&others.first()?.owner, NextStep::Show);
        Some(Finding { managers: owners_of(tools), ..about(&others, FindingKind::MultipleDeployers, next) })
    }

    fn placeholders(&self) -> Vec<Finding> {
        let holds_anything = |entry: &&Entry| {
            entry.fields.leaves().iter().any(|path| !ownership_notes::is_servers_own(&self.object.id, path))
        };
        let placeholders = self.object.entries_where(|owner| owner.class() == Class::Placeholder);
        let placeholders = placeholders.into_iter().filter(holds_anything);
        let next = |entry: &Entry| self.hand_over_or(&entry.owner, NextStep::Show);
        placeholders.map(|entry| about(&[entry], FindingKind::PlaceholderManager, next(entry))).collect()
    }

    fn dead_versions(&self) -> Vec<Finding> {
        let elsewhere = self.entries_in_other_versions();
        if elsewhere.is_empty() {
            return Vec::new();
        }
        let served = self.related_objects.served_versions().unwrap_or_default();
        let Some(current) = served.first() else { return Vec::new() };

        let mut dead = BTreeMap::<_, Vec<_>>::new();
        for entry in elsewhere.into_iter().filter(|entry| !served.contains(&entry.owner.api_version)) {
            dead.entry(&entry.owner.api_version).or_default().push(entry);
        }

        let is_built_in = Type::built_in(current, &self.object.id.kind).is_native();
        let mut findings = Vec::new();
        for (version, entries) in dead {
            let flaw = FindingKind::DeadApiVersion { api_version: version.clone(), is_built_in };
            findings.push(about(
                &entries,
                flaw,
                NextStep::RewriteVersion { old: version.clone(), new: current.clone() },
            ));
        }
        findings
    }

    fn untracked(&self) -> Option<Finding> {
        let object = Some(self.object).filter(|object| object.is_untracked())?;
        let paths = ownership_notes::chosen(object, &ownership_notes::all_paths(object));

        let flaw = FindingKind::Untracked { is_saved_copy: object.origin.is_some() };
        (!paths.is_empty()).then(|| Finding::new(flaw, Vec::new(), paths, NextStep::Show))
    }

    fn stale_last_applied(&self) -> Option<Finding> {
        // Parsing the annotation is most of a scan's work, and with one owner nobody can have outdated it.
        let entries = &self.object.entries;
        if entries.len() <= 1 && entries.iter().all(|entry| entry.owner.class() != Class::Manual) {
            return None;
        }

        let trust = LastApplied::of(self.object)?.trust;
        let (Trust::Stale(managers) | Trust::Rewritten(managers)) = trust.clone() else { return None };
        let paths = vec![Path::of(&LAST_APPLIED_PATH)];
        Some(Finding::new(FindingKind::StaleLastApplied(trust), managers, paths, NextStep::Drift))
    }

    fn secret_in_last_applied(&self) -> Option<Finding> {
        let secret = Some(self.object).filter(|object| object.id.is_core("Secret"))?;
        if !has_contents(&string_data::folded(&secret.id, &secret.last_applied()?)["data"]) {
            return None;
        }

        let path = Path::of(&LAST_APPLIED_PATH);
        let managers = secret.owners_of(&path);
        let (remedy, next) = self.way_out_of_last_applied(&managers);
        Some(Finding::new(FindingKind::SecretInLastApplied(remedy), managers, vec![path], next))
    }

    /// A client-side apply needs the annotation, and so does kubectl's own move to server-side apply.
    fn way_out_of_last_applied(&self, writers: &Owners) -> (SecretRemedy, NextStep) {
        let deployer = self.related_objects.deployer().filter(|deployer| deployer.method() == Method::ClientSide);
        let writer = writers.iter().find(|writer| deployer.is_some_and(|deployer| deployer.wrote(writer)));

        match deployer.zip(writer) {
            None => (SecretRemedy::Remove, NextStep::RemoveLastApplied),
            Some((deployer, _)) if deployer.tool().has_units => (SecretRemedy::SwitchMethod, NextStep::Show),
            Some((_, writer)) => (SecretRemedy::Migrate, NextStep::transfer(writer, SERVER_SIDE, &[])),
        }
    }

    fn holdings(&self, managers: &Globs) -> Vec<Finding> {
        let named = self.object.entries_where(|owner| managers.matches(owner)).into_iter();
        named.map(|entry| about(&[entry], FindingKind::Holds, NextStep::ShowManager(entry.owner.clone()))).collect()
    }
}

/// Only a hand edit is drift. Any other finding is a fault in ownership, of which a rule says nothing.
pub fn split(finding: Finding, matcher: &mut RuleMatcher) -> Vec<Finding> {
    let FindingKind::HandEdit { deployers } = &finding.kind else { return vec![finding] };

    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for path in &finding.paths {
        parts.entry(matcher.accept(path, None, &finding.managers)).or_default().push(path.clone());
    }
    if parts.keys().all(Option::is_none) {
        return vec![finding];
    }

    // Handing the manager's fields to the deployer would have it delete the accepted ones too.
    let parts = parts.into_iter().map(|(accepted, paths)| Finding {
        kind: FindingKind::HandEdit { deployers: deployers.clone() },
        managers: finding.managers.clone(),
        paths,
        next: NextStep::Drift,
        accepted,
    });
    parts.collect()
}

pub struct Holdings {
    /// Its entry with the latest time, on the main resource if it has one there.
    pub owner: Owner,
    pub objects: usize,
    pub fields: usize,
}

#[derive(Default)]
pub struct ManagerCounts {
    pub objects: usize,
    /// The class tells `kubectl` the applier from `kubectl` the person.
    by_name: BTreeMap<(String, Class), Holdings>,
}

fn key(owner: &Owner) -> (String, Class) {
    (owner.manager.clone(), owner.class())
}

impl ManagerCounts {
    pub fn count(&mut self, object: &Object, narrowing: &FindingFilter) {
        self.objects += 1;

        let mut seen = Vec::new();
        for entry in object.entries_where(|owner| narrowing.admits(owner)) {
            let key = key(&entry.owner);
            let objects = usize::from(!seen.contains(&key));
            seen.push(key);
            self.add(Holdings { owner: (*entry.owner).clone(), objects, fields: entry.fields.leaf_count() });
        }
    }

    fn add(&mut self, more: Holdings) {
        let key = key(&more.owner);
        let Some(known) = self.by_name.get_mut(&key) else {
            self.by_name.insert(key, more);
            return;
        };
        known.objects += more.objects;
        known.fields += more.fields;

        let time = known.owner.time.max(more.owner.time);
        if known.owner.subresource.is_some() && more.owner.subresource.is_none() {
            known.owner = more.owner;
        }
        known.owner.time = time;
    }

    /// Those with the most objects first.
    pub fn managers(&self) -> Vec<&Holdings> {
        let mut managers: Vec<_> = self.by_name.values().collect();
        managers.sort_by_key(|holdings| Reverse(holdings.objects));
        managers
    }
}
