//! How to go back to before an event, through the tool that deploys the object.

use super::event::{HistoryEvent, Predecessor};
use super::rollouts::Rollout;
use super::way_back::Undo;
use super::{Annals, alterations};
use crate::model::entry::Class;
use crate::model::revision::ReleaseRevision;
use crate::tools::Catalogued;
use crate::tools::syncs::{Steward, Vigilance};

pub fn of(event: &HistoryEvent, annals: &Annals, rollouts: &[Rollout]) -> Option<Undo> {
    if event.changes().is_empty() || !annals.is_live {
        return None;
    }
    let is_deployed =
        event.release.is_some() || event.sync.is_some() || event.manager.as_deref().is_some_and(annals.is_deployer);

    if let Some(steward) = annals.steward.filter(|_| is_deployed || event.manager.is_none()) {
        if steward.vigilance != Vigilance::Waits {
            return Some(Undo::AtSource);
        }
        if let Some(undo) = by_sync(event, steward) {
            return Some(undo);
        }
    }
    if event.release.is_some() {
        return by_release(event, annals);
    }
    if let Some(owner) = annals.object.controller_id().filter(|_| event.rollout.is_some()) {
        return Some(Undo::AtOwner(owner.reference()));
    }
    by_rollout(event, annals, rollouts, is_deployed)
}

fn by_sync(event: &HistoryEvent, steward: &Steward) -> Option<Undo> {
    let own = event.sync?;
    let position = steward.syncs.iter().position(|sync| std::ptr::eq(sync, own))?;
    let command = steward.rollback_to(steward.syncs[..position].last()?)?;
    Some(Undo::Sync { command, later_syncs: steward.syncs.len() - position - 1 })
}

fn by_release(event: &HistoryEvent, annals: &Annals) -> Option<Undo> {
    let (past, number) = (annals.release.as_ref()?, event.release?.revision.number);
    let target = past.revisions.iter().rfind(|revision| revision.number < number && revision.has_succeeded())?;
    let newest = past.revisions.last()?;

    let id = &annals.object.id;
    let declared = |revision: &'_ ReleaseRevision| revision.manifest_of(id).map(|manifest| manifest.body.clone());
    if newest.number != number && declared(newest) == declared(target) {
        return None;
    }

    let others = newest.differences_from(target).into_iter().filter(|other| !other.declares(id));
    Some(Undo::Release {
        release: past.name.clone(),
        to: target.number,
        later_revisions: past.revisions.iter().filter(|revision| revision.number > number).count(),
        also: others.cloned().collect(),
        has_hand_edits: annals.object.entries.iter().any(|entry| entry.owner.class() == Class::Manual),
    })
}

fn by_rollout(event: &HistoryEvent, annals: &Annals, rollouts: &[Rollout], is_deployed: bool) -> Option<Undo> {
    let mark = event.rollout.filter(|mark| mark.predecessor != Predecessor::Gone)?;
    let target = rollouts.iter().rfind(|rollout| rollout.number < mark.number)?;
    let current = rollouts.last().filter(|current| current.kept_as != target.kept_as)?;

    let reverted =
        alterations::between(&current.state(), &target.state(), annals.ty).into_iter().map(|change| change.path);
    Some(Undo::Rollout {
        to: target.kept_as,
        also: reverted.filter(|path| !event.changes().iter().any(|change| change.touches(path))).collect(),
        is_paused: annals.object.body["spec"]["paused"] == true,
        redeployer: event.manager.clone().filter(|_| is_deployed),
    })
}
