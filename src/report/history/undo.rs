//! The command that goes back, and what else to know before running it.

use crate::analysis::history::Undo;
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::report::shell::quote;
use crate::report::{Aim, Wording};
use crate::tools::syncs::{Steward, Vigilance};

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

impl Wording<'_> {
    pub(super) fn undo(&self, undo: &Undo, steward: Option<&Steward>) -> UndoReport {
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
                remarks.extend(
                    steward
                        .filter(|one| one.vigilance == Vigilance::Corrects)
                        .map(|steward| format!("{} puts back by itself whatever it declares.", steward_name(steward))),
                );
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
                aimed_helm(&command, self.aim, &mut remarks)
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
                remarks.extend(steward.map(at_source));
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

fn steward_name(steward: &Steward) -> String {
    format!("{} ({})", steward.title, steward.unit)
}

fn at_source(steward: &Steward) -> String {
    let outcome = match steward.vigilance {
        Vigilance::Corrects => "would put the change back",
        Vigilance::Follows | Vigilance::Waits => "would put the change back when it next deploys",
        Vigilance::Unknown => "deploys this object, and may put the change back",
    };
    format!("{} {outcome}. Revert it in the source instead.", steward_name(steward))
}

fn undone_too(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("It also undoes {}.", counted(count, noun)))
}

fn other_objects(ids: &[Identity]) -> Option<String> {
    let references: Vec<_> = ids.iter().map(Identity::reference).collect();
    (!ids.is_empty()).then(|| format!("It also reverts {}.", abridged(&references, MOST_LISTED)))
}

/// A command that could reach another cluster, or act as someone else, is only described.
fn aimed_helm(command: &str, aim: &Aim, remarks: &mut Vec<String>) -> Option<String> {
    let renamed = aim.flags.iter().map(|(name, value)| {
        let (_, helms) = HELM_FLAGS.iter().find(|(kubectls, _)| kubectls == name)?;
        Some((*helms, value.clone()))
    });

    let Some(flags) = renamed.collect() else {
        remarks
            .insert(0, format!("Run `{command}` against this cluster. Helm lacks a connection flag that was given."));
        return None;
    };
    let line = Aim { flags, needs_token: false, ..aim.clone() }.line(command);
    Some(if aim.needs_token { format!(r#"{line} --kube-token="${{TOKEN:?}}""#) } else { line })
}
