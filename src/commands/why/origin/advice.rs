//! The closing sentence: where to change a value so that it stays.
//!
//! Why a trail goes no further.

use super::report::{likeliest_first, listed, titled};
use super::{Declaration, Origin, ReleaseStep, StrayValue, Supply, TrailEnd, Unwritten};
use crate::commands::drift::Cause;
use crate::deployers::source::{SourceChain, SourceStep};
use crate::model::entry::labels;
use crate::model::object::Identity;
use crate::redact::credentials::HIDDEN;
use crate::report::ReportBuilder;
use crate::store::ReadError;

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

pub fn code(origin: &Origin) -> &'static str {
    match &origin.end {
        TrailEnd::Declared if has_left_release(origin) => "missing",
        TrailEnd::Declared => unread(&origin.supply).map_or("declared", |(_, miss)| code_of_miss(miss)),
        TrailEnd::HandEdit(_) => "hand-edit",
        TrailEnd::OtherWriter(_) => "other-writer",
        TrailEnd::Unexplained(_) | TrailEnd::Untracked => "unknown",
        TrailEnd::CreatedByHand(_) => "created-by-hand",
        TrailEnd::Unwritten(_) => "unwritten",
        TrailEnd::Autoscaled(_) => "autoscaled",
        TrailEnd::Stamp | TrailEnd::Generated(_) => "generated",
        TrailEnd::Status => "status",
        TrailEnd::Outdated(_) => "outdated",
        TrailEnd::OtherController(_) => "other-controller",
        TrailEnd::Cycle(_) => "cycle",
        TrailEnd::Unread(_, miss) => code_of_miss(miss),
        TrailEnd::OwnerReplaced(_) | TrailEnd::MissingKey(_) => "missing",
    }
}

/// Whether the ending only tells of the object's own owners and baseline, which an answer lists anyway.
pub fn is_at_start(origin: &Origin, asked: &Identity) -> bool {
    let stray = match &origin.end {
        TrailEnd::HandEdit(stray) | TrailEnd::OtherWriter(stray) | TrailEnd::Unexplained(stray) => stray,
        _ => return false,
    };
    let cause = stray.change.as_ref().and_then(|change| change.cause);
    let has_a_story = matches!(cause, Some(Cause::FailedRevision | Cause::LeftBehind));
    origin.holder == *asked && !has_a_story && !matches!(stray.declaration, Declaration::Template(..))
}

fn has_left_release(origin: &Origin) -> bool {
    origin.supply.release.as_ref().is_some_and(|release| release.lacks_object)
}

fn code_of_miss(miss: &ReadError) -> &'static str {
    match miss {
        ReadError::Absent => "missing",
        ReadError::Unavailable => "out-of-reach",
        ReadError::Forbidden(_) => "forbidden",
        ReadError::Failed(_) => "failed",
    }
}

/// The outermost part of a supply that could not be read.
fn unread(supply: &Supply) -> Option<(String, &ReadError)> {
    let mut chains = [&supply.carrier_of_values, &supply.carrier].into_iter();
    let of_chain = chains.find_map(|chain| Some((titled(&chain.steps.last()?.object), chain.miss.as_ref()?)));

    let release = supply.release.as_ref();
    of_chain.or_else(|| Some((format!("Helm release {}", release?.name), release?.revision.as_ref().err()?)))
}

impl ReportBuilder<'_> {
    pub(super) fn ending(&self, origin: &Origin) -> Option<String> {
        let holder = origin.holder.reference();
        Some(match &origin.end {
            TrailEnd::Unwritten(_) | TrailEnd::Autoscaled(_) | TrailEnd::Status | TrailEnd::Stamp => return None,
            TrailEnd::Declared if has_left_release(origin) => format!("The deployed revision does not have {holder}."),
            TrailEnd::Declared => match unread(&origin.supply)? {
                (name, ReadError::Absent | ReadError::Unavailable) if !self.is_saved => {
                    format!("{name} is not in this cluster. It may be in another, or have been deleted.")
                }
                (name, miss) => self.on_miss(&name, miss),
            },

            TrailEnd::HandEdit(stray) => {
                let writers = labels(&stray.writers);
                format!("It was set by hand on {holder}, as {writers}.{}", self.on_source(stray))
            }
            TrailEnd::OtherWriter(stray) => {
                format!("It was set on {holder} by {}.{}", labels(&stray.writers), self.on_source(stray))
            }
            TrailEnd::Unexplained(stray) => {
                let story = match stray.change.as_ref().and_then(|change| change.cause) {
                    Some(Cause::FailedRevision) => "A deploy that did not finish wrote it",
                    Some(Cause::LeftBehind) => "An earlier manifest left it behind",
                    _ => "Ownership does not tell how it came to be so",
                };
                format!("{story} on {holder}.{}", self.on_source(stray))
            }
            TrailEnd::CreatedByHand(owners) => format!("{holder} was created by hand, as {}.", labels(owners)),
            TrailEnd::Untracked => format!("Nothing records who wrote it on {holder}."),

            TrailEnd::Generated(id) => format!("The controller of {} set it, and no template has it.", id.reference()),
            TrailEnd::Outdated(id) => {
                format!("{} has changed since {holder} was made from it, and no longer has this value.", id.reference())
            }
            TrailEnd::OtherController(id) => {
                format!("{} controls {holder}, and only its controller knows where the value is from.", id.reference())
            }
            TrailEnd::Cycle(id) => format!("The owners form a cycle: {holder} leads back to {}.", id.reference()),
            TrailEnd::Unread(id, miss) => self.on_miss(&id.reference(), miss),
            TrailEnd::OwnerReplaced(id) => format!("Its owner is gone: {} is a new one of that name.", id.reference()),
            TrailEnd::MissingKey(id) => format!("{} has no such key.", id.reference()),
        })
    }

    fn on_miss(&self, name: &str, miss: &ReadError) -> String {
        match miss {
            ReadError::Absent => format!("{name} does not exist."),
            ReadError::Unavailable if self.is_saved => format!("{name} is not in the input."),
            ReadError::Unavailable => format!("The cluster does not serve the kind of {name}."),
            ReadError::Forbidden(_) if self.is_saved => format!("{name} could not be looked for."),
            ReadError::Forbidden(_) => format!("You may not read {name}."),
            ReadError::Failed(_) => format!("{name} could not be read."),
        }
    }

    /// What the source declares and what its next apply does, after a space.
    fn on_source(&self, stray: &StrayValue) -> String {
        let declared = stray.declared.as_ref().map(|(path, value)| match self.redactor.value(path, value).value() {
            Some(shown) if shown == HIDDEN && shown != value => HIDDEN.into(),
            Some(shown) => shown.to_string(),
            None => HIDDEN.into(),
        });

        let statement = match (&stray.declaration, declared) {
            (Declaration::None, _) => return String::new(),
            (Declaration::Template(id, has_field), declared) => return on_template(id, *has_field, declared),
            (Declaration::Manifest(_, None), _) => "The cluster does not keep its manifest".into(),
            (Declaration::Manifest(source, Some(false)), _) => format!("It is not declared in {}", source.title()),
            (Declaration::Manifest(source, _), Some(value)) => {
                format!("It is declared as {value} in {}", source.title())
            }
            (Declaration::Manifest(source, _), None) => format!("It is declared in {}", source.title()),
        };
        let next_apply =
            stray.change.as_ref().map(|change| format!("; {}", change.describe_next_apply())).unwrap_or_default();
        format!(" {statement}{next_apply}.")
    }
}

fn on_template(id: &Identity, has_field: bool, declared: Option<String>) -> String {
    let has = if has_field { format!("has {}", declared.as_deref().unwrap_or("it")) } else { "lacks it".into() };
    format!(" The template in {} {has}, and a replacement is made from that.", id.reference())
}
