//! What to do about a plan, given the state that this object is in.

use std::sync::Arc;

use super::{Apply, Client, Conflict, Plan, Way};
use crate::analysis::autoscaler::is_scale_field;
use crate::analysis::commands::Commands;
use crate::model::entry::{Owner, labels};
use crate::model::manager::Class;
use crate::model::path::Path;
use crate::model::problem::abridged;

/// `autoscaler` names the HPA that targets the object. It is asked only if that matters.
pub fn advise(plan: &Plan, apply: &Apply, commands: &Commands, autoscaler: &dyn Fn() -> Option<String>) -> Vec<String> {
    let adviser = Adviser { plan, apply, commands };
    let scaling = adviser.on_scaling(autoscaler);
    let is_scaled = |conflict: &&Conflict| scaling.is_some() && is_scale_field(&conflict.path, &conflict.owners);
    let (respellings, real): (Vec<_>, Vec<_>) =
        plan.conflicts.iter().filter(|c| !is_scaled(c)).partition(|c| c.equivalent);
    let mut advice = adviser.on_invalid();
    advice.extend(adviser.on_migration());
    advice.extend(scaling);
    advice.extend(respellings.into_iter().map(|conflict| adviser.on_respelling(conflict)));
    advice.extend(adviser.on_conflicts(&real));
    advice.extend(adviser.on_overwrites());
    if plan.reason.is_none() && !plan.fails_later {
        advice.extend(adviser.on_leftovers());
    }
    advice
}

struct Adviser<'a> {
    plan: &'a Plan,
    apply: &'a Apply<'a>,
    commands: &'a Commands,
}

/// Each owner with its paths, in order of first appearance.
fn by_owner<'p>(held: impl Iterator<Item = (&'p Path, &'p Vec<Arc<Owner>>)>) -> Vec<(&'p Owner, Vec<Path>)> {
    let mut groups: Vec<(&Owner, Vec<Path>)> = Vec::new();
    for (path, owner) in held.flat_map(|(path, owners)| owners.iter().map(move |owner| (path, owner))) {
        match groups.iter_mut().find(|(known, _)| known.is_same_entry(owner)) {
            Some((_, paths)) => paths.push(path.clone()),
            None => groups.push((owner, vec![path.clone()])),
        }
    }
    groups
}

impl Adviser<'_> {
    fn transfer(&self, from: &Owner, paths: &[Path]) -> String {
        self.commands.transfer(&self.apply.live.object.id, from, self.apply.manager, paths)
    }

    fn is_taken_over(&self, owner: &Owner) -> bool {
        self.plan.taken_over.iter().any(|merged| merged.is_same_entry(owner))
    }

    fn on_invalid(&self) -> Vec<String> {
        let (reason, id) = (self.plan.reason.as_deref().unwrap_or_default(), &self.apply.live.object.id);
        let mut advice = Vec::new();
        if reason.contains("invalid group/version") {
            let command = self.commands.fix(id, &[]);
            advice.push(format!(
                "An entry names an API version that no longer exists. `{command}` shows how to rewrite it."
            ));
        }
        if reason.contains("managedFields must be nil") || reason.contains("the object has been modified") {
            advice.push("Remove managedFields, resourceVersion and uid from the manifest.".into());
        }
        for (owner, paths) in by_owner(self.plan.culprits.iter().map(|stay| (&stay.path, &stay.owners))) {
            advice.push(format!(
                "{} stays because {} holds it, and force will not remove it. Take it over first, and this apply deletes it: `{}`",
                abridged(&paths, 3),
                owner.label(),
                self.transfer(owner, &paths)
            ));
        }
        let unowned: Vec<_> =
            self.plan.culprits.iter().filter(|stay| stay.owners.is_empty()).map(|stay| &stay.path).collect();
        if !unowned.is_empty() {
            advice.push(format!(
                "{} stays because nobody owns it: it is probably a default. Apply it once with its live value, then \
                 drop it, or remove it with `kubectl patch`.",
                abridged(&unowned, 3)
            ));
        }
        advice
    }

    fn on_migration(&self) -> Option<String> {
        let was_merged = |owner: &Arc<Owner>| self.is_taken_over(owner);
        let lost = self.plan.changes.iter().filter(|change| change.is_loss() && change.owners.iter().any(was_merged));
        let mut lost: Vec<_> = lost.map(|change| change.item.as_ref().map_or(&change.path, |item| &item.0)).collect();
        lost.dedup();
        (self.apply.client == Client::Kubectl && !lost.is_empty()).then(|| {
            format!(
                "kubectl will take over all that {} owns, and then delete what this manifest lacks: {}. Neither \
                 `kubectl diff` nor --dry-run=server shows this. To keep a field, add it to the manifest.",
                labels(&self.plan.taken_over),
                abridged(&lost, 4)
            )
        })
    }

    fn on_scaling(&self, autoscaler: &dyn Fn() -> Option<String>) -> Option<String> {
        let (live, manager) = (&self.apply.live.object, self.apply.manager);
        let scaled = self.plan.conflicts.iter().find(|conflict| is_scale_field(&conflict.path, &conflict.owners));
        let path = scaled.map_or_else(|| Path::of(&["spec", "replicas"]), |conflict| conflict.path.clone());
        let is_reset = self.plan.changes.iter().any(|change| change.path == path && change.is_loss());
        if !is_reset && path.find(self.apply.manifest).is_none() {
            return None;
        }
        let owners = live.owners_of(&path);
        let is_ours =
            |owner: &Arc<Owner>| owner.manager == manager && owner.subresource.is_none() || self.is_taken_over(owner);
        let by_autoscaler = owners.iter().any(|owner| owner.writes("scale") && owner.role.class == Class::Controller);
        let scaler = autoscaler().map(|name| format!("HPA {name}")).or(by_autoscaler.then(|| "An autoscaler".into()))?;
        Some(match owners.first().filter(|_| owners.iter().all(is_ours)) {
            Some(holder) => format!(
                "{scaler} sets {path}, so the manifest should omit it, but that is not safe yet: while {} is its \
                 only owner, omitting it resets it to its default (1 for built-in kinds). Park it first: `{}`",
                holder.label(),
                self.commands.park(&live.id, &holder.manager, &path)
            ),
            None => format!(
                "{scaler} sets {path}: omit it from the manifest. That is safe now, as {manager} is not its only owner."
            ),
        })
    }

    fn on_respelling(&self, conflict: &Conflict) -> String {
        let path = &conflict.path;
        match conflict.live.as_ref().filter(|_| !self.apply.live.object.id.is_core("Secret")) {
            Some(stored) => {
                format!("{path} conflicts only in its spelling. Write {stored}, as it is stored, to share it.")
            }
            None if conflict.live.is_some() => {
                format!("{path} conflicts only in its spelling. Write it without line breaks.")
            }
            None => format!("{path} conflicts although its value is the same as none. Leave it out."),
        }
    }

    fn on_conflicts(&self, conflicts: &[&Conflict]) -> Vec<String> {
        let force = if self.apply.client == Client::Raw { "Forcing" } else { "--force-conflicts" };
        let advise = |(owner, paths): (&Owner, Vec<Path>)| {
            let name = owner.label();
            if owner.manager == self.apply.manager && owner.subresource.is_none() && owner.role.class != Class::Manual {
                return format!(
                    "{name} conflicts with itself: its Update and Apply entries are two owners. Merge them: `{}`",
                    self.transfer(owner, &[])
                );
            }
            let cost = match owner.role.class {
                Class::Manual => "reverts that hand edit",
                Class::Controller => "takes over from a controller, which will probably write again",
                _ if owner.deploys() => "takes over, and its next apply will conflict or take it back",
                _ => "replaces what it wrote",
            };
            let keep = match self.is_taken_over(owner) {
                true => "match it. Do not omit it: kubectl takes this owner over, and would delete it",
                false => "omit it or match it",
            };
            format!("{name} holds {}: to keep the live value, {keep}. {force} {cost}.", abridged(&paths, 2))
        };
        by_owner(conflicts.iter().map(|conflict| (&conflict.path, &conflict.owners))).into_iter().map(advise).collect()
    }

    fn on_overwrites(&self) -> Option<String> {
        let overwritten = self.plan.changes.iter().filter(|change| change.way == Way::Overwrite);
        let by_string_data = |path: &&Path| {
            path.name_at(0) == Some("data")
                && path.name_at(1).is_some_and(|key| !self.apply.manifest["stringData"][key].is_null())
        };
        let paths: Vec<_> = overwritten
            .filter(|change| !change.owners.is_empty())
            .map(|change| &change.path)
            .filter(by_string_data)
            .collect();
        (!paths.is_empty()).then(|| {
            format!(
                "stringData.KEY stands for data.KEY, but the server looks for conflicts by name, so this apply \
                 overwrites {} with no conflict. Apply data in place of stringData to be warned.",
                abridged(&paths, 3)
            )
        })
    }

    /// Fields of other appliers and of people are theirs to keep. Those of an earlier way of deploying are litter.
    fn on_leftovers(&self) -> Vec<String> {
        let stays = self
            .plan
            .stays
            .iter()
            .filter(|stay| self.plan.culprits.iter().all(|culprit| !culprit.path.starts_with(&stay.path)));
        let is_litter = |owner: &Owner| {
            let was_deployer =
                owner.role.class == Class::Deployer && owner.operation == crate::model::entry::Operation::Update;
            was_deployer
                || owner.role.class == Class::Placeholder
                || (owner.manager == self.apply.manager && owner.subresource.is_none())
        };
        let advise = |(owner, paths): (&Owner, Vec<Path>)| {
            format!(
                "{} still holds {}, and force will not remove it. To have the next apply delete it: `{}`",
                owner.label(),
                abridged(&paths, 3),
                self.transfer(owner, &paths)
            )
        };
        by_owner(stays.map(|stay| (&stay.path, &stay.owners)))
            .into_iter()
            .filter(|(owner, _)| is_litter(owner))
            .map(advise)
            .collect()
    }
}
