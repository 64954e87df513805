//! Looks for each kind of fault in one object.

use std::collections::BTreeMap;
use std::sync::Arc;

use strum::VariantArray;

use super::{Finding, FindingCode, Flaw, Narrowing, SecretRemedy};
use crate::analysis::completeness;
use crate::analysis::next_step::NextStep;
use crate::analysis::surroundings::Surroundings;
use crate::apply::stored::string_data;
use crate::model::config::Need;
use crate::model::entry::{Class, Entry, Operation, Owner, Owners, fields_of, owners_of};
use crate::model::globs::Globs;
use crate::model::object::{LAST_APPLIED_PATH, Object, is_declarable};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::value::has_contents;
use crate::tools::deployer::Method;
use crate::tools::last_applied::{LastApplied, Trust};
use crate::tools::{Catalogued, SERVER_SIDE};

pub struct Inspection<'a> {
    pub object: &'a Object,
    pub surroundings: &'a dyn Surroundings,
}

/// A finding about all that some entries hold.
fn about(entries: &[&Entry], flaw: Flaw, next: NextStep) -> Finding {
    let paths = fields_of(entries.iter().copied()).leaves();
    Finding::new(flaw, owners_of(entries.iter().copied()), paths, next)
}

impl Inspection<'_> {
    pub fn findings(&self, narrowing: &Narrowing) -> Vec<Finding> {
        let wanted = FindingCode::VARIANTS.iter().filter(|code| narrowing.wants(**code));
        let found = wanted.flat_map(|code| self.look_for(*code, narrowing));
        found.filter(|finding| narrowing.admits_finding(finding)).collect()
    }

    /// What the wanted findings could not be looked for without.
    pub fn lacking(&self, narrowing: &Narrowing) -> Vec<Need> {
        let mut lacking = Vec::new();

        // Where `untracked` is wanted, that finding says so.
        let is_saved = self.object.origin.is_some();
        if is_saved && !narrowing.wants(FindingCode::Untracked) && self.untracked().is_some() {
            lacking.push(Need::ManagedFields);
        }

        let may_be_dead = narrowing.wants(FindingCode::DeadApiVersion) && !self.entries_in_other_versions().is_empty();
        if may_be_dead && self.surroundings.served_versions().is_none() {
            lacking.push(Need::ApiVersion);
        }
        lacking
    }

    /// The version in which the object was read is served.
    fn entries_in_other_versions(&self) -> Vec<&Entry> {
        self.object.entries_where(|owner| owner.api_version != self.object.id.api_version)
    }

    fn look_for(&self, code: FindingCode, narrowing: &Narrowing) -> Vec<Finding> {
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
        NextStep::hand_over(from, self.surroundings.deployer(), &[]).unwrap_or(otherwise)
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
                let flaw = Flaw::HandEdit { deployers: owners_of(deployers.iter().copied()) };
                let hand_over = NextStep::hand_over_edit(&person.owner, self.surroundings.deployer(), &[]);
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

            let mut finding = about(&updates, Flaw::SplitManager, NextStep::transfer(&first.owner, name, &[]));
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

        let deployer = self.surroundings.deployer()?;
        let others: Vec<_> = tools.iter().copied().filter(|entry| !deployer.wrote(&entry.owner)).collect();
        let next = self.hand_over_or(&others.first()?.owner, NextStep::Show);
        Some(Finding { managers: owners_of(tools), ..about(&others, Flaw::MultipleDeployers, next) })
    }

    fn placeholders(&self) -> Vec<Finding> {
        let holds_anything = |entry: &&Entry| {
            entry.fields.leaves().iter().any(|path| !completeness::is_servers_own(&self.object.id, path))
        };
        let placeholders = self.object.entries_where(|owner| owner.class() == Class::Placeholder);
        let placeholders = placeholders.into_iter().filter(holds_anything);
        let next = |entry: &Entry| self.hand_over_or(&entry.owner, NextStep::Show);
        placeholders.map(|entry| about(&[entry], Flaw::PlaceholderManager, next(entry))).collect()
    }

    fn dead_versions(&self) -> Vec<Finding> {
        let elsewhere = self.entries_in_other_versions();
        if elsewhere.is_empty() {
            return Vec::new();
        }
        let served = self.surroundings.served_versions().unwrap_or_default();
        let Some(current) = served.first() else { return Vec::new() };

        let mut dead = BTreeMap::<_, Vec<_>>::new();
        for entry in elsewhere.into_iter().filter(|entry| !served.contains(&entry.owner.api_version)) {
            dead.entry(&entry.owner.api_version).or_default().push(entry);
        }

        let is_built_in = Type::built_in(current, &self.object.id.kind).is_native();
        let mut findings = Vec::new();
        for (version, entries) in dead {
            let flaw = Flaw::DeadApiVersion { api_version: version.clone(), is_built_in };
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
        let paths = completeness::chosen(object, &completeness::all_paths(object));

        let flaw = Flaw::Untracked { is_saved_copy: object.origin.is_some() };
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
        Some(Finding::new(Flaw::StaleLastApplied(trust), managers, paths, NextStep::Drift))
    }

    fn secret_in_last_applied(&self) -> Option<Finding> {
        let secret = Some(self.object).filter(|object| object.id.is_core("Secret"))?;
        if !has_contents(&string_data::folded(&secret.id, &secret.last_applied()?)["data"]) {
            return None;
        }

        let path = Path::of(&LAST_APPLIED_PATH);
        let managers = secret.owners_of(&path);
        let (remedy, next) = self.way_out_of_last_applied(&managers);
        Some(Finding::new(Flaw::SecretInLastApplied(remedy), managers, vec![path], next))
    }

    /// A client-side apply needs the annotation, and so does kubectl's own move to server-side apply.
    fn way_out_of_last_applied(&self, writers: &Owners) -> (SecretRemedy, NextStep) {
        let deployer = self.surroundings.deployer().filter(|deployer| deployer.method() == Method::ClientSide);
        let writer = writers.iter().find(|writer| deployer.is_some_and(|deployer| deployer.wrote(writer)));

        match deployer.zip(writer) {
            None => (SecretRemedy::Remove, NextStep::RemoveLastApplied),
            Some((deployer, _)) if deployer.tool().has_units => (SecretRemedy::SwitchMethod, NextStep::Show),
            Some((_, writer)) => (SecretRemedy::Migrate, NextStep::transfer(writer, SERVER_SIDE, &[])),
        }
    }

    fn holdings(&self, managers: &Globs) -> Vec<Finding> {
        let named = self.object.entries_where(|owner| managers.matches(owner)).into_iter();
        named.map(|entry| about(&[entry], Flaw::Holds, NextStep::ShowManager(entry.owner.clone()))).collect()
    }
}
