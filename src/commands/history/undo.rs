//! Says how to undo an event, through the tool that deploys the object, and what else that would revert.
//!
//! Each command is played in the apply engine first. One that would fail, change nothing, or be undone by a controller
//! is not given, and the reason is.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::diff::{changes_between, touches};
use super::event::{Event, PreviousRevision};
use super::records::HistoryRecords;
use super::workload_revisions::Rollout;
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::simulation::SimulationResult;
use crate::apply::typed;
use crate::commands::drift::{DriftChange, WayBack, with_hand_edits};
use crate::deployers::helm::{HelmAction, ReleaseName, Rollback};
use crate::deployers::kubectl::UNDO_MANAGER;
use crate::deployers::predict::Predictor;
use crate::deployers::release::{SyncPolicy, SyncStatus};
use crate::deployers::{Deployer, Method};
use crate::model::change::Change;
use crate::model::entry::Operation;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::problem::{abridged, counted};
use crate::model::workload::{TEMPLATE, is_in_template};
use crate::model::{edit, references};
use crate::report::ReportBuilder;
use crate::report::next_step::NextStep;
use crate::report::release::short_revision;
use crate::run::related_objects::RelatedObjects;
use crate::run::rollback::rollback_command;
use crate::store::ReadError;

/// How many other fields or objects a note names.
const MOST_LISTED: usize = 4;
const WITH_MANIFEST: &str = "`kubectl owners fix --revert -f FILE`, with its manifest, puts back what was declared.";

/// The cache's keys for what many events share: the revert of an object, and a rollback of a release to a revision.
#[derive(PartialEq, Eq, Hash)]
struct RevertKey(Identity);
#[derive(PartialEq, Eq, Hash)]
struct RollbackKey(ReleaseName, u64);

/// A way to go back to before an event.
#[derive(Clone, Serialize)]
pub struct Undo {
    /// `None` if no command would have a lasting effect.
    #[serde(rename = "undo", skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// What to know before running it, or what to do instead.
    #[serde(rename = "undoNotes", skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Undo {
    pub fn of(event: &Event, records: &HistoryRecords, builder: &ReportBuilder) -> Option<Self> {
        let paths = written_paths(event);
        if paths.is_empty() || !records.is_live {
            return None;
        }
        let is_by_deployer = is_by_deployer(event, records);

        let way_back = if is_by_deployer { WayBack::NoHandEdits } else { way_back(records) };
        if let Some(mut undo) = back_to_declared(&paths, &way_back, builder) {
            if undo.command.is_some() && follows_other_edit(event, records) {
                undo.notes.insert(0, "It goes back to the declared value, past the one before this edit.".into());
            }
            return Some(undo);
        }
        if event.changes().is_empty() {
            return None;
        }

        if let Some(controller) = &records.sync_status
            && (is_by_deployer || event.manager.is_none())
            && let Some(undo) = through_controller(event, controller)
        {
            return Some(undo);
        }
        if event.helm().is_some() {
            return helm_rollback(event, records, builder);
        }
        if let Some(owner) = records.object.controller_id().filter(|_| event.rollout().is_some()) {
            let owner = owner.reference();
            return Some(Self::none(format!(
                "{owner} controls this object, and would put the change back. Change that instead."
            )));
        }

        // Where the manifest is known, an edit that is no drift has been undone already, or is meant to stay.
        let has_manifest = records.context.deployer().is_some_and(|one| matches!(one.stored_manifest(), Some(Ok(_))));
        if has_manifest && !is_by_deployer && event.manager.is_some() {
            return None;
        }
        let mut undo = rollout_undo(event, records, builder)?;
        undo.notes.extend(matches!(way_back, WayBack::NeedsManifest).then(|| WITH_MANIFEST.into()));
        Some(undo)
    }

    fn none(reason: String) -> Self {
        Self { command: None, notes: vec![reason] }
    }
}

fn is_by_deployer(event: &Event, records: &HistoryRecords) -> bool {
    // `kubectl rollout undo` writes under the name of `kubectl apply --server-side`, but as an Update.
    let is_undo = event.entry().is_some_and(|entry| entry.owner.is(UNDO_MANAGER, Operation::Update));
    let has_deployers_name = event.manager.as_deref().is_some_and(|manager| records.is_deployer(manager));
    event.helm().is_some() || event.sync().is_some() || (has_deployers_name && !is_undo)
}

/// An entry of managedFields keeps no values, but it names the fields.
fn written_paths(event: &Event) -> Vec<Path> {
    match event.entry().filter(|_| event.changes().is_empty()) {
        Some(entry) => entry.fields.leaves(),
        None => event.changes().iter().map(|change| change.path.clone()).collect(),
    }
}

fn way_back(records: &HistoryRecords) -> WayBack {
    if records.baseline.as_ref().is_none_or(|baseline| baseline.drift.changes.is_empty()) {
        return WayBack::NoHandEdits;
    }
    let context = records.context;
    let key = RevertKey(context.object.id.clone());
    context.run.store.cache().get(key, || with_hand_edits(context, &[], WayBack::of))
}

/// A hand edit is undone by going back to the manifest. The revision before it may be a hand edit too, and whoever
/// writes that back becomes an owner, with which the deployer can conflict.
fn back_to_declared(written: &[Path], way_back: &WayBack, builder: &ReportBuilder) -> Option<Undo> {
    let is_written = |path: &Path| written.iter().any(|own| own.starts_with(path) || path.starts_with(own));
    let (reverted, command, reason) = match way_back {
        WayBack::Revert(paths) => (paths, Some(builder.command(&NextStep::Revert)), None),
        WayBack::Refused { paths, reason } => (paths, None, Some(format!("None is offered, since {reason}."))),
        WayBack::NeedsManifest | WayBack::NoHandEdits => return None,
    };
    let (own, others): (Vec<_>, Vec<_>) = reverted.iter().cloned().partition(is_written);

    let also = || format!("It also undoes the edits to {}.", builder.abridged_paths(&others, MOST_LISTED));
    let note = reason.or_else(|| (!others.is_empty()).then(also));
    (!own.is_empty()).then(|| Undo { command, notes: Vec::from_iter(note) })
}

/// Whether the event replaced a value that was not the declared one either.
fn follows_other_edit(event: &Event, records: &HistoryRecords) -> bool {
    let Some(baseline) = &records.baseline else { return false };

    let replaced_an_edit = |change: &Change| {
        let drifted = baseline.drift.change_containing(&change.path).filter(|one| *one.path() == change.path);
        match (&change.before, drifted.map(DriftChange::declared)) {
            (Some(before), Some(Some(declared))) => {
                divergence(declared, before, records.ty.at(&change.path)) == Divergence::Different
            }
            _ => false,
        }
    };
    event.changes().iter().any(replaced_an_edit)
}

/// A GitOps controller that deploys by itself would undo a rollback, so the change has to be made in its source.
fn through_controller(event: &Event, controller: &SyncStatus) -> Option<Undo> {
    let outcome = match controller.policy {
        SyncPolicy::Manual => return back_to_earlier_sync(event, controller),
        SyncPolicy::SelfHeal => "would put the change back",
        SyncPolicy::OnChange => "would put the change back when it next deploys",
        SyncPolicy::Unknown => "deploys this object, and may put the change back",
    };
    Some(Undo::none(format!("{} {outcome}. Change it in the source instead.", controller_name(controller))))
}

fn controller_name(controller: &SyncStatus) -> String {
    format!("{} ({})", controller.tool.title, controller.release)
}

/// Only the source has an earlier sync's manifests, so no rollback can be played.
fn back_to_earlier_sync(event: &Event, controller: &SyncStatus) -> Option<Undo> {
    let own = event.sync()?;
    let position = controller.syncs.iter().position(|sync| std::ptr::eq(sync, own))?;
    let before = controller.syncs[..position].last()?;
    let (revision, name) = (short_revision(before.revision.as_ref()?), controller_name(controller));

    let mut undo = Undo::none(if before.source_settings != own.source_settings {
        format!(
            "The source settings of {name}, such as a Helm parameter, were changed for this sync. Its status.history \
             has the old ones. Put those back, and sync it to {revision}."
        )
    } else if before.revision == own.revision {
        return Some(Undo::none(
            "The sync before was of the same revision and settings. Change the source instead.".into(),
        ));
    } else {
        format!(
            "Only the source has the manifests of the sync before, so no rollback could be tried. Check out {revision}, \
             give it to `kubectl owners plan`, and then sync {name} to it."
        )
    });
    undo.notes.extend(also_undoes(controller.syncs.len() - position - 1, "later sync"));
    Some(undo)
}

fn helm_rollback(event: &Event, records: &HistoryRecords, builder: &ReportBuilder) -> Option<Undo> {
    let release = records.release.as_ref()?;
    let revision = event.helm()?.revision;
    let number = revision.number;
    let target = release.revisions.iter().rfind(|revision| revision.number < number && revision.has_succeeded())?;
    let newest = release.revisions.last()?;

    let id = &records.object.id;
    let is_undone_already = newest.number != number && newest.manifest_of(id) == target.manifest_of(id);
    if is_undone_already {
        return None;
    }

    let run = records.context.run;
    let rollback = Rollback { release: &release.name, newest, target };
    let play = || run.play_rollback(&rollback, &|context| Object::clone(&context.object)).map(Arc::new);
    let played = match run.store.cache().get(RollbackKey(release.name.clone(), target.number), play) {
        Ok(played) => played,
        Err(reason) => return Some(refused_rollback(target.number, &reason, records, builder)),
    };
    if !played.written.iter().any(|written| written.declares(id)) && target.manifest_of(id).is_some() {
        let reason = if revision.manifest_of(id) == target.manifest_of(id) {
            format!("Revision {number} only put declared values back, so no rollback undoes it.")
        } else {
            format!("A rollback to revision {} would not change this object.", target.number)
        };
        return Some(Undo::none(reason));
    }

    let later_revisions = release.revisions.iter().filter(|revision| revision.number > number).count();
    let mut notes = played.notes_on_losses();
    if revision.action == HelmAction::Rollback {
        notes.push(format!("Revision {number} was itself a rollback, so this brings back revision {}.", target.number));
    }
    notes.extend(also_undoes(later_revisions, "later revision"));

    let mut seen = BTreeSet::new();
    let others = played.written.iter().filter(|other| !other.declares(id));
    let others: Vec<_> = others.map(Identity::reference).filter(|name| seen.insert(name.clone())).collect();
    if !others.is_empty() {
        notes.push(format!("It also reverts {}.", abridged(&others, MOST_LISTED)));
    }
    if matches!(way_back(records), WayBack::Revert(_)) {
        let drift = builder.command(&NextStep::Drift);
        notes.push(format!("It can also revert hand edits to this object. `{drift}` lists them."));
    }
    notes.extend(played.note_on_unread());

    let command = rollback_command(&rollback, builder.cluster_flags).map_err(|sentence| notes.insert(0, sentence)).ok();
    Some(Undo { command, notes })
}

fn refused_rollback(number: u64, reason: &str, records: &HistoryRecords, builder: &ReportBuilder) -> Undo {
    let mut undo = Undo::none(format!("A rollback to revision {number} would fail: {reason}."));
    if matches!(way_back(records), WayBack::Revert(_)) {
        undo.notes.push(format!("`{}` puts this object's hand edits back.", builder.command(&NextStep::Revert)));
    }
    undo
}

fn rollout_undo(event: &Event, records: &HistoryRecords, builder: &ReportBuilder) -> Option<Undo> {
    let own = event.rollout().filter(|rollout| rollout.previous != PreviousRevision::Gone)?;
    let target = records.rollouts.iter().rfind(|rollout| rollout.number < own.number)?;
    let current = records.rollouts.last().filter(|current| current.current_number != target.current_number)?;
    let next_deploy_note = match play_rollout_undo(target, records, builder) {
        Ok(note) => note,
        Err(reason) => return Some(Undo::none(reason)),
    };

    let reverted = changes_between(&current.state(), &target.state(), records.ty);
    let mut others: Vec<_> = reverted.into_iter().map(|change| change.path).collect();
    others.retain(|path| !event.changes().iter().any(|change| touches(change, path)));

    let mut notes = Vec::new();
    if own.repeats.is_some() {
        let (own, target) = (own.number, target.number);
        notes.push(format!(
            "Rollout {own} was itself a rollback, perhaps a repair. This brings back rollout {target}, which it undid."
        ));
    }
    if !others.is_empty() {
        notes.push(format!("It also reverts {}.", builder.abridged_paths(&others, MOST_LISTED)));
    }
    let later_rollouts = records.rollouts.iter().filter(|rollout| rollout.number > own.number).count();
    notes.extend(also_undoes(later_rollouts, "later rollout"));
    notes.extend(next_deploy_note);
    if let Some(controller) = records.sync_status.as_ref().filter(|one| one.policy == SyncPolicy::SelfHeal) {
        notes.push(format!("{} puts back by itself whatever it declares.", controller_name(controller)));
    }

    let command =
        builder.object_command("kubectl rollout undo", &[&format!("--to-revision={}", target.current_number)]);
    Some(Undo { command: Some(command), notes })
}

/// Plays `kubectl rollout undo`, which writes the revision's template as an Update, and then the deployer's next run.
/// It returns a note if that run cancels the undo, and the error says why the undo is not offered.
///
/// Follows `Rollback` in kubernetes/kubectl v0.34.3, pkg/polymorphichelpers/rollback.go.
fn play_rollout_undo(
    target: &Rollout,
    records: &HistoryRecords,
    builder: &ReportBuilder,
) -> Result<Option<String>, String> {
    let live = records.object;
    if live.body["spec"]["paused"] == true {
        return Err("The Deployment is paused, and kubectl refuses to roll it back until it is resumed.".into());
    }

    let (mut body, template) = (live.body.clone(), Path::of(&TEMPLATE));
    edit::put(&mut body, &template, template.find(&target.state()).cloned());
    let predictor = Predictor::new(live, records.ty);
    let simulated = predictor.play(|simulation| simulation.replace(&body, UNDO_MANAGER));
    if let Some(rejection) = &simulated.rejection {
        return Err(format!("A rollback to revision {} would fail: {}.", target.number, builder.rejection(rejection)));
    }

    let Some(undone) = simulated.result else { return Ok(None) };
    if let Some(gone) = lost_prerequisite(&undone, records) {
        return Err(format!("Rollout {} needs {}, which no longer exists.", target.number, gone.reference()));
    }

    let Some(deployer) = records.context.deployer() else { return Ok(None) };
    let next_run = NextRunAfterUndo { live, undone: &undone, deployer, predictor: &predictor };
    let (manager, conflicts) = (deployer.manager(), next_run.conflicts());
    if !conflicts.is_empty() {
        let paths = builder.abridged_paths(&conflicts, MOST_LISTED);
        return Err(format!(
            "Do not use `kubectl rollout undo`: a deploy by {manager} can then conflict on {paths}. Deploy the manifest that you want instead."
        ));
    }

    match records.sync_status.as_ref().filter(|one| one.policy == SyncPolicy::SelfHeal) {
        _ if !next_run.writes_template() => Ok(None),
        Some(controller) => {
            Err(format!("{} would undo a rollback. Change it in the source instead.", controller_name(controller)))
        }
        None => {
            Ok(Some(format!("The next deploy by {manager} cancels this undo, unless you change its manifest too.")))
        }
    }
}

/// An object that does not exist, and without which only the Pods of the older template could not start.
fn lost_prerequisite(undone: &Object, records: &HistoryRecords) -> Option<Identity> {
    let needed_now = references::prerequisites(records.object);
    let mut needed = references::prerequisites(undone).into_iter().filter(|id| !needed_now.contains(id));
    needed.find(|id| matches!(records.context.run.store.get_batched(id), Err(ReadError::Absent)))
}

/// The deployer of a workload, once that has been rolled back by hand.
struct NextRunAfterUndo<'a> {
    live: &'a Object,
    undone: &'a Object,
    deployer: &'a dyn Deployer,
    /// For `live`.
    predictor: &'a Predictor<'a>,
}

impl NextRunAfterUndo<'_> {
    /// The manifest may declare any field that the rollback comes to own, now or in its next version. So this applies
    /// all of them, with the values that they had before.
    fn conflicts(&self) -> Vec<Path> {
        if self.deployer.method() != Method::ServerSide {
            return Vec::new();
        }
        let simulated = self.play(&self.live.body);
        let by_undo =
            simulated.conflicts.into_iter().filter(|conflict| conflict.owner.is(UNDO_MANAGER, Operation::Update));
        by_undo.map(|conflict| conflict.path).collect()
    }

    fn writes_template(&self) -> bool {
        let deployed = self.play(&self.predictor.last_request(self.deployer)).result;
        let mut changes =
            deployed.iter().flat_map(|after| typed::leaf_changes(&self.undone.body, &after.body, self.predictor.ty()));
        changes.any(|change| is_in_template(&change.path))
    }

    fn play(&self, request: &Value) -> SimulationResult {
        Predictor::new(self.undone, self.predictor.ty()).play(|simulation| {
            simulation.skip_validation();
            self.deployer.restore(request, simulation)
        })
    }
}

fn also_undoes(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("It also undoes {}.", counted(count, noun)))
}
