//! Words the closing sentence of an answer: where to change a value so that the change lasts.

use super::helm_values::{HelmSource, ValuesPlace};
use super::server_set::ServerCause;
use super::source::Source;
use super::{Declaration, Origin, OriginEnd, UndeclaredValue, join_names, kind_and_name};
use crate::deployers::source::{Override, SourceChain, SourceStep};
use crate::model::entry::labels;
use crate::model::object::Identity;

/// `asked` is the object that was asked about. `is_credential` is set if the value is hidden there.
pub fn where_to_change(origin: &Origin, asked: &Identity, is_credential: bool) -> String {
    let action = match &origin.end {
        _ if let Some(autoscaler) = &origin.source.autoscaler => in_autoscaler(autoscaler),
        OriginEnd::Status => return "It reports the object's state, so there is no place to change it.".into(),
        OriginEnd::DeployerMetadata => {
            return "The deployer adds it at every apply, so only its own settings can change it.".into();
        }
        OriginEnd::Generated(id) => {
            return format!("It can change only through {}, from which it is derived.", id.reference());
        }
        OriginEnd::Cycle(id) => format!("first repair the ownerReferences that lead back to {}", id.reference()),

        OriginEnd::Declared | OriginEnd::CreatedByHand(_) | OriginEnd::Untracked => at_source(origin, is_credential),
        OriginEnd::HandEdit(undeclared) | OriginEnd::Unexplained(undeclared) => {
            for_undeclared(origin, undeclared, is_credential)
        }
        OriginEnd::OtherWriter(undeclared) => {
            format!("change it in whatever {} takes it from, as that may write it again", labels(&undeclared.owners))
        }
        OriginEnd::ServerSet(cause) => for_server_cause(cause, origin, is_credential),
        OriginEnd::Autoscaled(id) => in_autoscaler(id),
        OriginEnd::Outdated(id) => format!("ask about {}, from which any replacement is made", id.reference()),
        OriginEnd::OtherController(id) | OriginEnd::OwnerReplaced(id) | OriginEnd::Unread(id, _) => {
            format!("change it in {}, or in what that is deployed from", id.reference())
        }
        OriginEnd::MissingKey(id) => format!("add the key to {}", id.reference()),
    };

    let is_claim_of_template = asked.is_core("PersistentVolumeClaim") && origin.last_object.kind == "StatefulSet";
    let caveat = if is_claim_of_template { "; only the new claims of a recreated StatefulSet then get it" } else { "" };
    format!("To change it for good, {action}{caveat}.")
}

fn in_autoscaler(id: &Identity) -> String {
    format!("change the bounds or the target of {}", kind_and_name(id))
}

fn for_undeclared(origin: &Origin, undeclared: &UndeclaredValue, is_credential: bool) -> String {
    match &undeclared.declaration {
        Declaration::Template { parent, .. } if origin.source.controller.is_none() => {
            format!("set it in {}", parent.reference())
        }
        _ => at_source(origin, is_credential),
    }
}

fn for_server_cause(cause: &ServerCause, origin: &Origin, is_credential: bool) -> String {
    let in_source = at_source(origin, is_credential);
    match cause {
        ServerCause::Default
        | ServerCause::Allocated
        | ServerCause::DefaultStorageClass
        | ServerCause::DefaultIngressClass => in_source,
        ServerCause::LimitRange(Some(id)) => format!("{in_source}, or change {}", kind_and_name(id)),
        ServerCause::LimitRange(None) => format!("{in_source}, or change the namespace's LimitRange"),
        ServerCause::PullSecrets(account) => {
            format!("change {}, or declare imagePullSecrets for the Pod", kind_and_name(&account.id))
        }
        ServerCause::RuntimeClass(class) => {
            format!("change {}, or the Pod's runtimeClassName", kind_and_name(&class.id))
        }
        ServerCause::ExtendedResourceTolerations => "change the resources that the Pod requests".into(),
        ServerCause::DefaultTolerations => "declare a toleration of the same taint for the Pod".into(),
        ServerCause::Scheduled => "declare a nodeSelector or an affinity for the Pod".into(),
        ServerCause::TokenVolume => "declare automountServiceAccountToken: false for the Pod or its account".into(),
        ServerCause::ServiceAccount => "declare a serviceAccountName for the Pod".into(),
        ServerCause::StorageProtection => "stop using the storage, after which deleting it removes this".into(),
        ServerCause::Priority => "declare a priorityClassName for the Pod".into(),
        ServerCause::Webhook(webhook) => {
            format!("change the policy behind MutatingWebhookConfiguration {}", webhook.configuration)
        }
        ServerCause::UnknownAdmission => {
            format!(
                "change the webhook or policy that acts on {}, which its audit log names",
                origin.last_object.reference()
            )
        }
    }
}

/// Advises setting the value in what the last object is made from.
fn at_source(origin: &Origin, is_credential: bool) -> String {
    let Source { overrides, gitops, .. } = &origin.source;
    match gitops.steps.first() {
        Some(resource) if !overrides.is_empty() => in_overrides(overrides, &values_resource(resource, &origin.source)),
        _ => under_overrides(origin, is_credential),
    }
}

/// `resource` is the Kustomization, HelmRelease or Application that has the overrides.
fn in_overrides(overrides: &[Override], resource: &str) -> String {
    let describe = |group: &[Override]| {
        let keys: Vec<_> = group.iter().filter_map(|one| one.key.clone()).collect();
        format!("{} in {}", if keys.is_empty() { "it".into() } else { join_names(&keys, "or") }, group[0].field)
    };
    let places: Vec<_> = overrides.chunk_by(|a, b| a.field == b.field).map(describe).collect();
    format!("set {} of {resource}", places.join(", or "))
}

fn under_overrides(Origin { last_object: object, source, .. }: &Origin, is_credential: bool) -> String {
    if let Some(helm) = source.helm.as_ref().filter(|helm| !helm.lacks_object) {
        return in_helm_values(helm, source, is_credential || object.is_core("Secret"));
    }
    if source.helm.is_some() {
        return format!("edit {} itself, or put it back in the chart", object.reference());
    }
    if let Some(resource) = source.gitops.steps.first() {
        return match resource.chart {
            Some(_) if !resource.is_guess => {
                format!("set it through the values in {}", values_resource(resource, source))
            }
            _ if source.has_untraced_values => {
                let in_repository = in_repository(resource, &source.gitops);
                format!("{in_repository}, unless the Helm values in {} set it", kind_and_name(&resource.object))
            }
            _ => in_repository(resource, &source.gitops),
        };
    }

    match (&source.controller, &source.manager) {
        (Some(controller), _) => format!("set it in the workload or resource behind {}", controller.reference()),
        (None, Some(manager)) => format!("set it in the manifest of {} that {manager} applies", object.reference()),
        (None, None) => format!("edit {} itself, of which no deployer is known", object.reference()),
    }
}

/// kustomize records the file that declared an object, and not what has changed it since.
fn in_repository(resource: &SourceStep, chain: &SourceChain) -> String {
    let Some(location) = repository_location(chain) else { return format!("set it in {}", applied_by(resource)) };
    let folder = resource.directory.as_deref().filter(|folder| !is_root(folder)).unwrap_or("the repository's root");
    match &resource.file {
        Some(file) if file.is_in_base => {
            format!("set it in the overlay in {folder}, or in the base {location} if no overlay sets it")
        }
        Some(_) => format!("set it in {location}, unless the kustomization in {folder} overrides it"),
        None => format!("set it in {location}"),
    }
}

fn is_root(directory: &str) -> bool {
    matches!(directory, "." | "./")
}

fn in_helm_values(helm: &HelmSource, source: &Source, is_secret: bool) -> String {
    let resource = source.gitops.steps.first();
    let values = match resource {
        Some(resource) => format!("the values of {}", values_resource(resource, source)),
        None => format!("the values of Helm release {}", helm.release),
    };
    let describe_place = |place: &ValuesPlace| match place.as_ref().zip(resource) {
        Some((holder, resource)) => {
            let (object, resource) = (holder.object.reference(), kind_and_name(&resource.object));
            format!("key {} of {object}, from which {resource} takes values", holder.key)
        }
        None => values.clone(),
    };

    let keys = helm.likeliest_keys_first(is_secret);
    let in_one_place = keys.chunk_by(|a, b| helm.places_of(a) == helm.places_of(b)).map(|keys| {
        let names: Vec<_> = keys.iter().map(|key| key.name.clone()).collect();
        let places: Vec<_> = helm.places_of(keys[0]).iter().map(describe_place).collect();
        let places = if places.is_empty() { values.clone() } else { places.join(", or in ") };
        format!("{} in {places}", join_names(&names, "or"))
    });

    match (&keys[..], &helm.template) {
        ([], Some(template)) => format!("set it in {template} or, if that takes it from a value, in {values}"),
        ([], None) => format!("set it in the chart, or in {values}"),
        _ => format!("set {}{}", in_one_place.collect::<Vec<_>>().join("; or "), whole_list_remark(helm)),
    }
}

/// Setting one item of a default list drops the others.
fn whole_list_remark(helm: &HelmSource) -> String {
    let mut defaults = helm.keys.iter().filter(|key| !key.is_given);
    let list = defaults.find_map(|key| key.name.split_once('[').filter(|(list, _)| !list.ends_with('\\')));
    list.map(|(list, _)| format!(" (Helm replaces a list whole, so give all of {list})")).unwrap_or_default()
}

/// Names the HelmRelease or Application that has the values, and where that is itself declared.
fn values_resource(resource: &SourceStep, source: &Source) -> String {
    let chain = &source.gitops_of_values;
    match repository_location(chain).or_else(|| chain.steps.first().map(applied_by)) {
        Some(repository_location) => {
            format!("{}, which is declared in {repository_location}", kind_and_name(&resource.object))
        }
        None => kind_and_name(&resource.object),
    }
}

fn applied_by(resource: &SourceStep) -> String {
    format!("the source of {}", kind_and_name(&resource.object))
}

/// The file or folder and its repository. `None` if it is not known, or is one of several.
fn repository_location(chain: &SourceChain) -> Option<String> {
    let resource = chain.steps.first().filter(|resource| !resource.is_guess)?;
    let repository = chain.steps.iter().find_map(|step| step.repository.as_ref());

    if let Some(file) = &resource.file {
        return Some(format!("{} of {}", file.path, file.repository.as_ref().or(repository)?));
    }
    match resource.directory.as_deref().filter(|directory| !is_root(directory)) {
        Some(directory) => Some(format!("{directory} of {}", repository?)),
        None => repository.map(ToString::to_string),
    }
}
