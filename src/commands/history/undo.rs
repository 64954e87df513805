//! Says how to undo an event, through the tool that deploys the object, and what else that would revert.
//!
//! No command is given if a controller would put the change back.

use serde::Serialize;

use super::diff::{changes_between, touches};
use super::event::{Event, PreviousRevision};
use super::records::HistoryRecords;
use crate::deployers::KnownManager;
use crate::deployers::release::{SyncPolicy, SyncStatus};
use crate::model::entry::Class;
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::model::shell::quote;
use crate::report::{ClusterFlags, ReportBuilder};

/// How many other fields or objects a note names.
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
        if event.changes().is_empty() || !records.is_live {
            return None;
        }
        let is_by_deployer = event.helm().is_some()
            || event.sync().is_some()
            || event.manager.as_deref().is_some_and(|manager| records.is_deployer(manager));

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
            let note = format!("{owner} controls this object, and would put the change back. Change that instead.");
            return Some(Self { command: None, notes: vec![note] });
        }
        rollout_undo(event, is_by_deployer, records, builder)
    }
}

/// A GitOps controller that deploys by itself would undo a rollback, so the change has to be reverted in its source.
fn through_controller(event: &Event, controller: &SyncStatus) -> Option<Undo> {
    let outcome = match controller.policy {
        SyncPolicy::Manual => return sync_rollback(event, controller),
        SyncPolicy::SelfHeal => "would put the change back",
        SyncPolicy::OnChange => "would put the change back when it next deploys",
        SyncPolicy::Unknown => "deploys this object, and may put the change back",
    };
    let note = format!("{} {outcome}. Revert it in the source instead.", controller_name(controller));
    Some(Undo { command: None, notes: vec![note] })
}

fn controller_name(controller: &SyncStatus) -> String {
    format!("{} ({})", controller.tool.title, controller.release)
}

fn sync_rollback(event: &Event, controller: &SyncStatus) -> Option<Undo> {
    let own = event.sync()?;
    let position = controller.syncs.iter().position(|sync| std::ptr::eq(sync, own))?;
    let words = controller.syncs[..position].last()?.rollback_command.as_ref()?;

    let mut notes = Vec::from_iter(also_undoes(controller.syncs.len() - position - 1, "later sync"));
    let tool = controller.tool.title;
    notes.push(format!("It goes back for every object of the application, on the {tool} that you are logged in to."));

    let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
    Some(Undo { command: Some(quoted.join(" ")), notes })
}

fn helm_rollback(event: &Event, records: &HistoryRecords, builder: &ReportBuilder) -> Option<Undo> {
    let release = records.release.as_ref()?;
    let number = event.helm()?.revision.number;
    let target = release.revisions.iter().rfind(|revision| revision.number < number && revision.has_succeeded())?;
    let newest = release.revisions.last()?;

    let id = &records.object.id;
    let is_undone_already = newest.number != number && newest.manifest_of(id) == target.manifest_of(id);
    if is_undone_already {
        return None;
    }

    let later_revisions = release.revisions.iter().filter(|revision| revision.number > number).count();
    let mut notes = Vec::from_iter(also_undoes(later_revisions, "later revision"));

    let others = newest.differences_from(target).into_iter().filter(|other| !other.declares(id));
    let others: Vec<_> = others.map(Identity::reference).collect();
    if !others.is_empty() {
        notes.push(format!("It also reverts {}.", abridged(&others, MOST_LISTED)));
    }
    if records.object.entries.iter().any(|entry| entry.owner.class() == Class::Manual) {
        let drift = builder.object_command("kubectl owners drift", &[]);
        notes.push(format!(
            "It can also revert hand edits to this object, or conflict with them. `{drift}` lists them."
        ));
    }

    let (name, namespace) = (quote(&release.name.name), quote(&release.name.namespace));
    let rollback = format!("helm rollback {name} {} -n {namespace}", target.number);
    let command = with_helm_flags(&rollback, builder.cluster_flags);
    if command.is_none() {
        notes.insert(0, format!("Run `{rollback}` against this cluster. Helm lacks a connection flag that was given."));
    }
    Some(Undo { command, notes })
}

/// `None` if Helm lacks one of the flags. The command could then reach another cluster, or act as someone else.
fn with_helm_flags(command: &str, cluster_flags: &ClusterFlags) -> Option<String> {
    let mut flags = Vec::new();
    for (name, value) in &cluster_flags.flags {
        let (_, helm_name) = HELM_FLAGS.iter().find(|(kubectl_name, _)| kubectl_name == name)?;
        flags.push((*helm_name, value.clone()));
    }

    let line = ClusterFlags { flags, needs_token: false, ..cluster_flags.clone() }.command(command);
    Some(if cluster_flags.needs_token { format!(r#"{line} --kube-token="${{TOKEN:?}}""#) } else { line })
}

fn rollout_undo(
    event: &Event,
    is_by_deployer: bool,
    records: &HistoryRecords,
    builder: &ReportBuilder,
) -> Option<Undo> {
    let own = event.rollout().filter(|rollout| rollout.previous != PreviousRevision::Gone)?;
    let target = records.rollouts.iter().rfind(|rollout| rollout.number < own.number)?;
    let current = records.rollouts.last().filter(|current| current.current_number != target.current_number)?;

    let reverted = changes_between(&current.state(), &target.state(), records.ty);
    let mut others: Vec<_> = reverted.into_iter().map(|change| change.path).collect();
    others.retain(|path| !event.changes().iter().any(|change| touches(change, path)));

    let mut notes = Vec::new();
    if !others.is_empty() {
        notes.push(format!("It also reverts {}.", builder.abridged_paths(&others, MOST_LISTED)));
    }
    if records.object.body["spec"]["paused"] == true {
        notes.push("The Deployment is paused, and has to be resumed first.".into());
    }
    if let Some(manager) = event.manager.as_ref().filter(|_| is_by_deployer) {
        notes
            .push(format!("The next deploy by {manager} makes the change again, unless its manifest is reverted too."));
    }
    if let Some(controller) = records.sync_status.as_ref().filter(|one| one.policy == SyncPolicy::SelfHeal) {
        notes.push(format!("{} puts back by itself whatever it declares.", controller_name(controller)));
    }

    let command =
        builder.object_command("kubectl rollout undo", &[&format!("--to-revision={}", target.current_number)]);
    Some(Undo { command: Some(command), notes })
}

fn also_undoes(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("It also undoes {}.", counted(count, noun)))
}
