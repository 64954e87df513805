//! What to do about a plan, given who owns what in this object. [`Adviser`] chooses the advice, and the second half of
//! this file puts each [`Advice`] into words.

use std::sync::Arc;

use serde_json::Value;

use super::changes::{ChangeMechanism, PlannedChange, PlannedFields, PlannedUpdate};
use super::section::Section;
use crate::apply::defaults::string_data;
use crate::apply::rejection::{Rejection, RejectionCause};
use crate::deployers::{Deployer, KnownManager};
use crate::model::entry::{Class, Owner, Owners, labels};
use crate::model::path::Path;
use crate::model::value::has_contents;
use crate::model::workload::REPLICAS;
use crate::report::ReportBuilder;
use crate::report::next_step::NextStep;
use crate::run::autoscaler::{ReplicaHandover, is_scale_field};

/// One thing that the user can do about a plan, or should know before they deploy.
pub enum Advice {
    /// An entry names an API version that no longer exists.
    RewriteRemovedVersion,
    /// The manifest has fields that only the server may set.
    StripServerFields,
    /// Another owner's fields make the result invalid.
    TransferInvalidating { owner: Arc<Owner>, paths: Vec<Path>, step: NextStep },
    /// Unowned fields make the result invalid.
    UnownedInvalidating(Vec<Path>),
    /// Fields that a patch leaves make the result invalid. Each path is the outermost that the manifest lacks.
    RemoveInvalidating(Vec<Path>),
    /// The deployer takes these owners over, and then deletes these fields.
    TakeoverDeletes { owners: Owners, paths: Vec<Path> },
    /// An autoscaler sets this field. It has no name if we know of it only from managedFields.
    Autoscaled { autoscaler: Option<String>, path: Path, handover: Option<ReplicaHandover> },
    /// The conflict goes away if the manifest spells the value as it is stored.
    UseStoredSpelling { path: Path, stored: Option<Value> },
    /// The values are equivalent, but the stored one has defaults that no manifest should spell out.
    TransferEquivalent { owner: Arc<Owner>, path: Path, step: NextStep },
    /// The deployer has since applied the value that a person set, and so shares it with them.
    TransferShared { owner: Arc<Owner>, paths: Vec<Path>, step: NextStep },
    /// The deployer conflicts with its own Update entry.
    MergeOwnEntries { owner: Arc<Owner>, step: NextStep },
    Conflict {
        owner: Arc<Owner>,
        paths: Vec<Path>,
        /// Leaving the fields out of the manifest keeps their live values.
        may_omit: bool,
        cost: ForceCost,
    },
    /// Applying `stringData` overwrites these keys of `data` with no conflict.
    StringDataOverwrites(Vec<Path>),
    /// An earlier way of deploying still owns fields that the manifest lacks.
    TransferLeftovers { owner: Arc<Owner>, paths: Vec<Path>, step: NextStep },
    /// Only a server-side apply refuses it, and that method was assumed.
    TryClientSide,
    /// Where the manifest is.
    Origin(String),
}

impl Advice {
    /// The section that it is about. `None` for the object's weightiest.
    pub fn section(&self) -> Option<Section> {
        match self {
            Self::TakeoverDeletes { .. } | Self::StringDataOverwrites(_) => Some(Section::Overwrites),
            Self::TransferLeftovers { .. } => Some(Section::Keeps),
            _ => None,
        }
    }
}

/// What forcing a conflict does to the field's owner.
pub enum ForceCost {
    RevertsHandEdit,
    FightsController,
    FightsDeployer,
    Replaces,
}

/// The HPA that targets an object once the deploy is done.
pub enum NextAutoscaler {
    Named(String),
    /// The same deploy deletes it.
    Deleted,
    NotFound,
}

/// The facts of one plan that advice depends on.
pub struct Adviser<'a> {
    pub update: &'a PlannedUpdate<'a>,
    pub fields: &'a PlannedFields,
    pub rejection: Option<&'a Rejection>,
    /// The entries that the deployer merges into its own.
    pub taken_over: &'a Owners,
}

impl Adviser<'_> {
    /// Looking for the autoscaler can cost a request.
    pub fn advise(&self, autoscaler: &dyn Fn() -> NextAutoscaler) -> Vec<Advice> {
        let scaling = self.on_scaling(autoscaler);

        // The advice on an autoscaler already covers the conflict on its field.
        let is_covered =
            |conflict: &&PlannedChange| scaling.is_some() && is_scale_field(conflict.path(), &conflict.owners);
        let is_equivalent =
            |conflict: &&PlannedChange| conflict.effect == ChangeMechanism::Conflict { is_equivalent: true };
        let uncovered = self.fields.conflicts.iter().filter(|conflict| !is_covered(conflict));
        let (equivalent, conflicts): (Vec<_>, Vec<_>) = uncovered.partition(is_equivalent);

        let mut advice = self.on_rejection();
        advice.extend(self.on_takeover());
        advice.extend(scaling);
        advice.extend(equivalent.into_iter().map(|conflict| self.on_equivalent_conflict(conflict)));
        // Where the forced apply is refused too, force is no way out.
        if self.rejection.is_none() {
            advice.extend(by_owner(conflicts).into_iter().map(|(owner, paths)| self.on_conflicts_with(owner, paths)));
        }
        if self.update.is_server_side() && !self.update.deployer.forces() {
            advice.extend(self.on_overwrites());
        }
        if self.update.is_server_side() && self.rejection.is_none() {
            advice.extend(self.on_leftovers());
        }
        advice
    }

    fn transfer(&self, from: &Arc<Owner>, paths: &[Path]) -> NextStep {
        NextStep::transfer(from, self.update.deployer.manager(), paths)
    }

    fn is_taken_over(&self, owner: &Owner) -> bool {
        self.taken_over.iter().any(|merged| merged.is_same_entry(owner))
    }

    fn on_rejection(&self) -> Vec<Advice> {
        let mut advice = match self.rejection.map(Rejection::cause) {
            Some(RejectionCause::RemovedVersion) => vec![Advice::RewriteRemovedVersion],
            Some(RejectionCause::ServerFields) => vec![Advice::StripServerFields],
            _ => Vec::new(),
        };

        if !self.update.is_server_side() {
            let mut paths: Vec<_> =
                self.fields.invalidating.iter().map(|stay| self.outermost_missing(stay.path())).collect();
            paths.dedup();
            advice.extend((!paths.is_empty()).then_some(Advice::RemoveInvalidating(paths)));
            return advice;
        }

        for (owner, paths) in by_owner(&self.fields.invalidating) {
            advice.push(Advice::TransferInvalidating { step: self.transfer(&owner, &paths), owner, paths });
        }

        let unowned = self.fields.invalidating.iter().filter(|stay| stay.owners.is_empty());
        let unowned: Vec<_> = unowned.map(|stay| stay.path().clone()).collect();
        if !unowned.is_empty() {
            advice.push(Advice::UnownedInvalidating(unowned));
        }
        advice
    }

    fn outermost_missing(&self, path: &Path) -> Path {
        let mut parents = (1..path.len()).map(|length| Path(path[..length].to_vec()));
        parents.find(|parent| parent.find(self.update.request).is_none()).unwrap_or_else(|| path.clone())
    }

    fn on_equivalent_conflict(&self, conflict: &PlannedChange) -> Advice {
        let (path, live) = (conflict.path(), &conflict.change.before);
        match &conflict.owners[..] {
            [owner] if !owner.applies() && live.as_ref().is_some_and(has_contents) => {
                let step = self.transfer(owner, std::slice::from_ref(path));
                Advice::TransferEquivalent { owner: owner.clone(), path: path.clone(), step }
            }
            _ => Advice::UseStoredSpelling { path: path.clone(), stored: live.clone() },
        }
    }

    /// A deployer that merges only its own entries deletes nothing that its user does not expect.
    fn on_takeover(&self) -> Option<Advice> {
        let is_other_taken_over = |owner: &Arc<Owner>| self.is_taken_over(owner) && !self.update.is_own(owner);
        let lost = self
            .fields
            .changes
            .iter()
            .filter(|change| change.is_loss() && change.owners.iter().any(is_other_taken_over));

        let mut paths: Vec<_> =
            lost.map(|change| change.item.as_ref().map_or(change.path(), |item| &item.path)).collect();
        paths.dedup();
        let paths: Vec<_> = paths.into_iter().cloned().collect();
        (!paths.is_empty()).then(|| Advice::TakeoverDeletes { owners: self.taken_over.clone(), paths })
    }

    fn on_scaling(&self, autoscaler: &dyn Fn() -> NextAutoscaler) -> Option<Advice> {
        let scaled = self.fields.conflicts.iter().find(|conflict| is_scale_field(conflict.path(), &conflict.owners));
        let path = scaled.map_or_else(|| Path::of(&REPLICAS), |conflict| conflict.path().clone());
        let is_reset = self.fields.changes.iter().any(|change| *change.path() == path && change.is_loss());
        if !is_reset && path.find(self.update.request).is_none() {
            return None;
        }

        let owners = self.update.live().owners_of(&path);
        let was_autoscaled = owners.iter().any(|owner| owner.writes("scale") && owner.class() == Class::Controller);
        let autoscaler = match autoscaler() {
            NextAutoscaler::Named(name) => Some(name),
            NextAutoscaler::NotFound if was_autoscaled => None,
            NextAutoscaler::NotFound | NextAutoscaler::Deleted => return None,
        };

        let PlannedUpdate { ty, request, deployer, .. } = *self.update;
        let handover = ReplicaHandover::of(self.update.live(), ty, &path, request, deployer);
        Some(Advice::Autoscaled { autoscaler, path, handover })
    }

    fn on_conflicts_with(&self, owner: Arc<Owner>, paths: Vec<Path>) -> Advice {
        if self.update.is_own(&owner) && owner.class() != Class::Manual {
            return Advice::MergeOwnEntries { step: self.transfer(&owner, &[]), owner };
        }

        let is_shared =
            |path: &Path| self.update.tree.owners_at(path).iter().any(|one| self.update.is_own(one) && one.applies());
        if owner.class() == Class::Manual && !owner.applies() && paths.iter().all(is_shared) {
            return Advice::TransferShared { step: self.transfer(&owner, &paths), owner, paths };
        }

        let cost = match owner.class() {
            Class::Manual => ForceCost::RevertsHandEdit,
            Class::Controller => ForceCost::FightsController,
            _ if owner.deploys() => ForceCost::FightsDeployer,
            _ => ForceCost::Replaces,
        };
        Advice::Conflict { may_omit: !self.is_taken_over(&owner), owner, paths, cost }
    }

    fn on_overwrites(&self) -> Option<Advice> {
        let is_string_data = |path: &Path| {
            let written = string_data::written_as(&self.update.live().id, path);
            written.is_some_and(|written| written.find(self.update.request).is_some())
        };

        let overwritten = self
            .fields
            .changes
            .iter()
            .filter(|change| change.effect == ChangeMechanism::Overwrite && !change.owners.is_empty());
        let paths: Vec<_> = overwritten.map(|change| change.path().clone()).filter(is_string_data).collect();
        (!paths.is_empty()).then_some(Advice::StringDataOverwrites(paths))
    }

    fn on_leftovers(&self) -> Vec<Advice> {
        let mut advice = Vec::new();
        for (owner, paths) in by_owner(&self.fields.stays) {
            if self.is_obsolete(&owner) {
                advice.push(Advice::TransferLeftovers { step: self.transfer(&owner, &paths), owner, paths });
            }
        }
        advice
    }

    /// Whether an entry is left from an earlier way of deploying. Other appliers and people may still want their
    /// fields.
    fn is_obsolete(&self, owner: &Owner) -> bool {
        let was_deployer = owner.class() == Class::Deployer && !owner.applies();
        was_deployer || owner.class() == Class::Placeholder || self.update.is_own(owner)
    }
}

/// Each owner with its paths, in order of first appearance.
fn by_owner<'p>(fields: impl IntoIterator<Item = &'p PlannedChange>) -> Vec<(Arc<Owner>, Vec<Path>)> {
    let mut groups: Vec<(Arc<Owner>, Vec<Path>)> = Vec::new();
    for field in fields {
        for owner in &field.owners {
            match groups.iter_mut().find(|(known, _)| known.is_same_entry(owner)) {
                Some((_, paths)) => paths.push(field.path().clone()),
                None => groups.push((owner.clone(), vec![field.path().clone()])),
            }
        }
    }
    groups
}

impl ReportBuilder<'_> {
    pub fn plan_advice(&self, advice: &Advice, deployer: &dyn Deployer) -> String {
        match advice {
            Advice::RewriteRemovedVersion => format!(
                "An entry names an API version that no longer exists. `{}` shows how to rewrite it.",
                self.command(&NextStep::ListRepairs)
            ),
            Advice::StripServerFields => "Remove managedFields, resourceVersion and uid from the manifest.".into(),
            Advice::TransferInvalidating { owner, paths, step } => format!(
                "{} stays because {} holds it, and force will not remove it. Take it over first, and this apply \
                 deletes it: `{}`",
                self.abridged_paths(paths, 3),
                owner.label(),
                self.command(step)
            ),
            Advice::RemoveInvalidating(paths) => self.removal_advice(paths),
            Advice::UnownedInvalidating(paths) if !deployer.always_applies() => format!(
                "The apply cannot remove what nobody owns, such as a default: {}. Make this change once by hand, with a \
                 `kubectl patch` that also removes that.",
                self.abridged_paths(paths, 3)
            ),
            Advice::UnownedInvalidating(paths) => format!(
                "The apply cannot remove what nobody owns, such as a default: {}. Deploy once with the live values, and \
                 then deploy this change. Or make it by hand, with a `kubectl patch` that also removes them.",
                self.abridged_paths(paths, 3)
            ),
            Advice::TakeoverDeletes { owners, paths } => format!(
                "{} will take over all that {} owns, and then delete what this manifest lacks: {}. Neither \
                 `kubectl diff` nor --dry-run=server shows this. To keep a field, add it to the manifest.",
                deployer.tool().title,
                labels(owners),
                self.abridged_paths(paths, 4)
            ),
            Advice::Autoscaled { autoscaler, path, handover } => {
                self.autoscaler_advice(autoscaler.as_deref(), path, handover.as_ref())
            }
            Advice::TransferEquivalent { owner, path, step } => format!(
                "{} conflicts only in what the server has added to it. Take it over from {}, which changes no value: `{}`",
                self.path_text(path),
                owner.label(),
                self.command(step)
            ),
            Advice::TransferShared { owner, paths, step } => format!(
                "{} still shares {}, whose live value has been deployed since. Take it over, which changes no value: `{}`",
                owner.label(),
                self.abridged_paths(paths, 3),
                self.command(step)
            ),
            Advice::UseStoredSpelling { path, stored } => self.spelling_advice(path, stored.as_ref()),
            Advice::MergeOwnEntries { owner, step } => format!(
                "{} conflicts with itself: its Update and Apply entries are two owners. Merge them: `{}`",
                owner.label(),
                self.command(step)
            ),
            Advice::Conflict { owner, paths, may_omit, cost } => format!(
                "{} holds {}. To keep the live value, {}. {} {}.",
                owner.label(),
                self.abridged_paths(paths, 2),
                how_to_keep(*may_omit),
                deployer.tool().force_flag.unwrap_or("Forcing"),
                force_cost(cost)
            ),
            Advice::StringDataOverwrites(paths) => format!(
                "stringData.KEY stands for data.KEY, but the server looks for conflicts by name, so this apply \
                 overwrites {} with no conflict. Apply data in place of stringData to be warned.",
                self.abridged_paths(paths, 3)
            ),
            Advice::TransferLeftovers { owner, paths, step } => format!(
                "{} still holds {}, and force will not remove it. To have the next apply delete it: `{}`",
                owner.label(),
                self.abridged_paths(paths, 3),
                self.command(step)
            ),
            Advice::TryClientSide => {
                "A plain kubectl apply accepts a repeated key. If you deploy with that, add --server-side=false.".into()
            }
            Advice::Origin(origin) => format!("The manifest is in {origin}."),
        }
    }

    /// A null in a manifest removes a field, but not a list item.
    fn removal_advice(&self, paths: &[Path]) -> String {
        let are_fields = paths.iter().all(|path| path.last().is_some_and(|last| !last.is_item()));
        let remedy = if are_fields { "Set it to null in the manifest, or undo" } else { "Undo" };
        format!(
            "{} stays, because a patch removes only what the last manifest had. {remedy} it with `kubectl edit`.",
            self.abridged_paths(paths, 3)
        )
    }

    fn spelling_advice(&self, path: &Path, stored: Option<&Value>) -> String {
        let field = self.path_text(path);
        let Some(redacted) = self.value(path, stored) else {
            return format!("{field} conflicts although its value is the same as none. Leave it out.");
        };
        let remedy = match redacted.value() {
            Some(shown) if Some(shown) == stored => format!("Write {shown}, as it is stored, to share it."),
            Some(_) => "Write it as it is stored, which --show-secrets prints.".into(),
            None => "Write it without line breaks.".into(),
        };
        format!("{field} conflicts only in its spelling. {remedy}")
    }
}

fn how_to_keep(may_omit: bool) -> &'static str {
    if may_omit {
        "put it in the manifest, or leave the field out"
    } else {
        "put it in the manifest. Do not leave the field out: kubectl would delete it"
    }
}

fn force_cost(cost: &ForceCost) -> &'static str {
    match cost {
        ForceCost::RevertsHandEdit => "undoes that hand edit",
        ForceCost::FightsController => "takes it from a controller, which will probably write it again",
        ForceCost::FightsDeployer => "takes it from that deployer, whose next apply will conflict or take it back",
        ForceCost::Replaces => "replaces what it wrote",
    }
}
