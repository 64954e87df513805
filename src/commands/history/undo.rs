//! How to go back to before an event, through the tool that deploys the object.
//!
//! The command that goes back, and what else to know before running it.

use super::event::{self, Event, Predecessor, Undo};
use super::records::Records;
use super::sources::rollouts::Rollout;
use crate::deployers::KnownManager;
use crate::deployers::helm::Revision;
use crate::deployers::release::{SyncPolicy, SyncStatus};
use crate::model::entry::Class;
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::model::shell::quote;
use crate::report::{ClusterFlags, ReportBuilder};

pub fn of(event: &Event, records: &Records, rollouts: &[Rollout]) -> Option<Undo> {
    if event.changes().is_empty() || !records.is_live {
        return None;
    }
    let is_deployed = event.release.is_some()
        || event.sync.is_some()
        || event.manager.as_deref().is_some_and(|manager| records.is_deployer(manager));

    if let Some(sync_status) = records.sync_status.as_ref().filter(|_| is_deployed || event.manager.is_none()) {
        if sync_status.policy != SyncPolicy::Manual {
            return Some(Undo::AtSource);
        }
        if let Some(undo) = by_sync(event, sync_status) {
            return Some(undo);
        }
    }
    if event.release.is_some() {
        return by_release(event, records);
    }
    if let Some(owner) = records.object.controller_id().filter(|_| event.rollout.is_some()) {
        return Some(Undo::AtOwner(owner.reference()));
    }
    by_rollout(event, records, rollouts, is_deployed)
}

fn by_sync(event: &Event, sync_status: &SyncStatus) -> Option<Undo> {
    let own = event.sync?;
    let position = sync_status.syncs.iter().position(|sync| std::ptr::eq(sync, own))?;
    let command = sync_status.syncs[..position].last()?.rollback_command.clone()?;
    Some(Undo::Sync { command, later_syncs: sync_status.syncs.len() - position - 1 })
}

fn by_release(event: &Event, records: &Records) -> Option<Undo> {
    let (past, number) = (records.release.as_ref()?, event.release?.revision.number);
    let target = past.revisions.iter().rfind(|revision| revision.number < number && revision.has_succeeded())?;
    let newest = past.revisions.last()?;

    let id = &records.object.id;
    let declared = |revision: &'_ Revision| revision.manifest_of(id).cloned();
    if newest.number != number && declared(newest) == declared(target) {
        return None;
    }

    let others = newest.differences_from(target).into_iter().filter(|other| !other.declares(id));
    Some(Undo::Release {
        release: past.name.clone(),
        to: target.number,
        later_revisions: past.revisions.iter().filter(|revision| revision.number > number).count(),
        also: others.cloned().collect(),
        has_hand_edits: records.object.entries.iter().any(|entry| entry.owner.class() == Class::Manual),
    })
}

fn by_rollout(event: &Event, records: &Records, rollouts: &[Rollout], is_deployed: bool) -> Option<Undo> {
    let mark = event.rollout.filter(|mark| mark.predecessor != Predecessor::Gone)?;
    let target = rollouts.iter().rfind(|rollout| rollout.number < mark.number)?;
    let current = rollouts.last().filter(|current| current.kept_as != target.kept_as)?;

    let reverted = event::between(&current.state(), &target.state(), records.ty).into_iter().map(|change| change.path);
    Some(Undo::Rollout {
        to: target.kept_as,
        also: reverted.filter(|path| !event.changes().iter().any(|change| change.touches(path))).collect(),
        is_paused: records.object.body["spec"]["paused"] == true,
        redeployer: event.manager.clone().filter(|_| is_deployed),
    })
}

const MOST_LISTED: usize = 4;

/// kubectl's connection flags, and Helm's names for them.
const HELM_FLAGS: [(&str, &str); 7] = [
    ("context", "kube-context"),
    ("server", "kube-apiserver"),
    ("tls-server-name", "kube-tls-server-name"),
    ("certificate-authority", "kube-ca-file"),
    ("insecure-skip-tls-verify", "kube-insecure-skip-tls-verify"),
    ("as", "kube-as-user"),
    ("as-group", "kube-as-group"),
];

#[derive(Clone)]
pub struct UndoReport {
    /// `None` where no command would last.
    pub command: Option<String>,
    pub remarks: Vec<String>,
}

impl ReportBuilder<'_> {
    pub fn undo(&self, undo: &Undo, sync_status: Option<&SyncStatus>) -> UndoReport {
        let mut remarks = Vec::new();
        let command = match undo {
            Undo::Rollout { to, also, is_paused, redeployer } => {
                if !also.is_empty() {
                    remarks.push(format!("It also reverts {}.", self.some_paths(also, MOST_LISTED)));
                }
                remarks.extend(is_paused.then(|| "The Deployment is paused, and has to be resumed first.".into()));
                remarks.extend(redeployer.iter().map(|manager| {
                    format!("The next deploy by {manager} makes the change again, unless its manifest is reverted too.")
                }));
                remarks.extend(sync_status.filter(|one| one.policy == SyncPolicy::SelfHeal).map(|sync_status| {
                    format!("{} puts back by itself whatever it declares.", controller_name(sync_status))
                }));
                Some(self.about("kubectl rollout undo", &[&format!("--to-revision={to}")]))
            }
            Undo::Release { release, to, later_revisions, also, has_hand_edits } => {
                remarks.extend(undone_too(*later_revisions, "later revision"));
                remarks.extend(other_objects(also));
                remarks.extend(has_hand_edits.then(|| {
                    let drift = self.about("kubectl owners drift", &[]);
                    format!(
                        "It can also revert hand edits to this object, or conflict with them. `{drift}` lists them."
                    )
                }));
                let command = format!("helm rollback {} {to} -n {}", quote(&release.name), quote(&release.namespace));
                aimed_helm(&command, self.cluster_flags, &mut remarks)
            }
            Undo::Sync { command, later_syncs } => {
                remarks.extend(undone_too(*later_syncs, "later sync"));
                remarks.push(
                    "It goes back for every object of the application, on the Argo CD that you are logged in to."
                        .into(),
                );
                Some(command.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
            }
            Undo::AtSource => {
                remarks.extend(sync_status.map(at_source));
                None
            }
            Undo::AtOwner(owner) => {
                remarks
                    .push(format!("{owner} controls this object, and would put the change back. Change that instead."));
                None
            }
        };
        UndoReport { command, remarks }
    }
}

fn controller_name(sync_status: &SyncStatus) -> String {
    format!("{} ({})", sync_status.tool.title, sync_status.release)
}

fn at_source(sync_status: &SyncStatus) -> String {
    let outcome = match sync_status.policy {
        SyncPolicy::SelfHeal => "would put the change back",
        SyncPolicy::OnChange | SyncPolicy::Manual => "would put the change back when it next deploys",
        SyncPolicy::Unknown => "deploys this object, and may put the change back",
    };
    format!("{} {outcome}. Revert it in the source instead.", controller_name(sync_status))
}

fn undone_too(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("It also undoes {}.", counted(count, noun)))
}

fn other_objects(ids: &[Identity]) -> Option<String> {
    let references: Vec<_> = ids.iter().map(Identity::reference).collect();
    (!ids.is_empty()).then(|| format!("It also reverts {}.", abridged(&references, MOST_LISTED)))
}

/// A command that could reach another cluster, or act as someone else, is only described.
fn aimed_helm(command: &str, cluster_flags: &ClusterFlags, remarks: &mut Vec<String>) -> Option<String> {
    let renamed = cluster_flags.flags.iter().map(|(name, value)| {
        let (_, helms) = HELM_FLAGS.iter().find(|(kubectls, _)| kubectls == name)?;
        Some((*helms, value.clone()))
    });

    let Some(flags) = renamed.collect() else {
        remarks
            .insert(0, format!("Run `{command}` against this cluster. Helm lacks a connection flag that was given."));
        return None;
    };
    let line = ClusterFlags { flags, needs_token: false, ..cluster_flags.clone() }.line(command);
    Some(if cluster_flags.needs_token { format!(r#"{line} --kube-token="${{TOKEN:?}}""#) } else { line })
}
