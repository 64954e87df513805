//! The closing sentence: where to change a value so that it stays.

use super::names::{likeliest_first, listed, titled};
use crate::analysis::origin::{Declaration, Origin, ReleaseStep, StrayValue, Supply, TrailEnd, Unwritten};
use crate::model::entry::labels;
use crate::model::object::Identity;
use crate::tools::sources::{SourceChain, SourceStep};

pub fn sentence(origin: &Origin, asked: &Identity, is_credential: bool) -> String {
    let action = match &origin.end {
        TrailEnd::Status => return "It reports the object's state, so there is no place to change it.".into(),
        TrailEnd::Stamp => {
            return "The deployer adds it at every apply, so only its own settings can change it.".into();
        }
        TrailEnd::Generated(id) => {
            return format!("It can change only through {}, from which it is derived.", id.reference());
        }
        TrailEnd::Cycle(id) => format!("first repair the ownerReferences that lead back to {}", id.reference()),

        TrailEnd::Declared | TrailEnd::CreatedByHand(_) | TrailEnd::Untracked => at_home(origin, is_credential),
        TrailEnd::HandEdit(stray) | TrailEnd::Unexplained(stray) => after_straying(origin, stray, is_credential),
        TrailEnd::OtherWriter(stray) => {
            format!("change it in whatever {} takes it from, as that may write it again", labels(&stray.writers))
        }
        TrailEnd::Unwritten(cause) => in_place_of(cause, origin, is_credential),
        TrailEnd::Autoscaled(id) => in_autoscaler(id),
        TrailEnd::Outdated(id) => format!("ask about {}, from which any replacement is made", id.reference()),
        TrailEnd::OtherController(id) | TrailEnd::OwnerReplaced(id) | TrailEnd::Unread(id, _) => {
            format!("change it in {}, or in what that is deployed from", id.reference())
        }
        TrailEnd::MissingKey(id) => format!("add the key to {}", id.reference()),
    };

    let is_claim_of_template = asked.is_core("PersistentVolumeClaim") && origin.holder.kind == "StatefulSet";
    let caveat = if is_claim_of_template { "; only the new claims of a recreated StatefulSet then get it" } else { "" };
    format!("To change it for good, {action}{caveat}.")
}

fn in_autoscaler(id: &Identity) -> String {
    format!("change the bounds or the target of {}", titled(id))
}

fn after_straying(origin: &Origin, stray: &StrayValue, is_credential: bool) -> String {
    if let Some(autoscaler) = &origin.supply.autoscaler {
        return in_autoscaler(autoscaler);
    }
    match &stray.declaration {
        Declaration::Template(id, _) if origin.supply.controller.is_none() => format!("set it in {}", id.reference()),
        _ => at_home(origin, is_credential),
    }
}

fn in_place_of(cause: &Unwritten, origin: &Origin, is_credential: bool) -> String {
    let home = at_home(origin, is_credential);
    match cause {
        Unwritten::Default | Unwritten::Allocated | Unwritten::DefaultStorageClass | Unwritten::DefaultIngressClass => {
            home
        }
        Unwritten::LimitRange(Some(id)) => format!("{home}, or change {}", titled(id)),
        Unwritten::LimitRange(None) => format!("{home}, or change the namespace's LimitRange"),
        Unwritten::PullSecrets(account) => {
            format!("change {}, or declare imagePullSecrets for the Pod", titled(&account.id))
        }
        Unwritten::RuntimeClass(class) => format!("change {}, or the Pod's runtimeClassName", titled(&class.id)),
        Unwritten::ExtendedResourceTolerations => "change the resources that the Pod requests".into(),
        Unwritten::DefaultTolerations => "declare a toleration of the same taint for the Pod".into(),
        Unwritten::Scheduled => "declare a nodeSelector or an affinity for the Pod".into(),
        Unwritten::TokenVolume => "declare automountServiceAccountToken: false for the Pod or its account".into(),
        Unwritten::ServiceAccount => "declare a serviceAccountName for the Pod".into(),
        Unwritten::StorageProtection => "stop using the storage, after which deleting it removes this".into(),
        Unwritten::Priority => "declare a priorityClassName for the Pod".into(),
        Unwritten::Webhook(webhook) => {
            format!("change the policy behind MutatingWebhookConfiguration {}", webhook.configuration)
        }
        Unwritten::Admission => {
            format!(
                "change the webhook or policy that acts on {}, which its audit log names",
                origin.holder.reference()
            )
        }
    }
}

/// Setting it in what the holder is made from.
fn at_home(Origin { holder, supply, .. }: &Origin, is_credential: bool) -> String {
    if let Some(release) = supply.release.as_ref().filter(|release| !release.lacks_object) {
        return in_release(release, supply, is_credential || holder.is_core("Secret"));
    }
    if supply.release.is_some() {
        return format!("edit {} itself, or put it back in the chart", holder.reference());
    }
    if let Some(carrier) = supply.carrier.steps.first() {
        return match carrier.chart {
            Some(_) if !carrier.is_guess => {
                format!("set it through the values in {}", holder_of_values(carrier, supply))
            }
            _ => format!("set it in {}", place(&supply.carrier).unwrap_or_else(|| applied_by(carrier))),
        };
    }

    match (&supply.controller, &supply.applier) {
        (Some(controller), _) => format!("set it in the workload or resource behind {}", controller.reference()),
        (None, Some(applier)) => format!("set it in the manifest of {} that {applier} applies", holder.reference()),
        (None, None) => format!("edit {} itself, of which no deployer is known", holder.reference()),
    }
}

fn in_release(release: &ReleaseStep, supply: &Supply, is_secret: bool) -> String {
    let values = match supply.carrier.steps.first() {
        Some(carrier) if release.values_holders.is_empty() => {
            format!("the values of {}", holder_of_values(carrier, supply))
        }
        Some(carrier) => {
            let holders: Vec<_> = release.values_holders.iter().map(Identity::reference).collect();
            format!("{}, from which {} takes values", listed(&holders, "or"), titled(&carrier.object))
        }
        None => format!("the values of Helm release {}", release.name),
    };

    let keys: Vec<_> = likeliest_first(&release.keys, is_secret).iter().map(|key| key.name.clone()).collect();
    match (&keys[..], &release.template) {
        ([], Some(template)) => format!("set it in {template} or, if that takes it from a value, in {values}"),
        ([], None) => format!("set it in the chart, or in {values}"),
        _ => format!("set {} in {values}", listed(&keys, "or")),
    }
}

fn holder_of_values(carrier: &SourceStep, supply: &Supply) -> String {
    let chain = &supply.carrier_of_values;
    match place(chain).or_else(|| chain.steps.first().map(applied_by)) {
        Some(place) => format!("{}, which is declared in {place}", titled(&carrier.object)),
        None => titled(&carrier.object),
    }
}

fn applied_by(carrier: &SourceStep) -> String {
    format!("the source of {}", titled(&carrier.object))
}

/// The file or folder and its repository, where there is exactly one.
fn place(chain: &SourceChain) -> Option<String> {
    let carrier = chain.steps.first().filter(|carrier| !carrier.is_guess)?;
    let repository = chain.steps.iter().find_map(|step| step.repository.as_ref());

    if let Some(file) = &carrier.file {
        return Some(format!("{} of {}", file.path, file.repository.as_ref().or(repository)?));
    }
    match carrier.directory.as_deref().filter(|directory| !matches!(*directory, "." | "./")) {
        Some(directory) => Some(format!("{directory} of {}", repository?)),
        None => repository.map(ToString::to_string),
    }
}
