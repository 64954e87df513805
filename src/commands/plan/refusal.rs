//! Puts into words why a tool refuses a whole release, and what lifts the refusal.

use crate::deployers::release::Release;
use crate::deployers::release::next_deploy::Refusal;

/// As a sentence that names the object.
pub fn sentence(refusal: &Refusal, release: &dyn Release) -> String {
    let remedy = match refusal {
        Refusal::NotOwned { .. } if release.id().has_resource() => " The HelmRelease has disableTakeOwnership.",
        Refusal::NotOwned { .. } => " To take it over, give --take-ownership to both Helm and plan.",
        _ => "",
    };
    match refusal.object() {
        Some(id) => format!("{id}: {}.{remedy}", reason(refusal)),
        None => format!("{}.", reason(refusal)),
    }
}

/// If an object causes the refusal, this speaks of that object as "it".
pub fn reason(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Unfinished { revision, status } if status.starts_with("pending") => format!(
            "Revision {revision} is {status}. Wait for it to end, or if its Helm has died, roll the release back or \
             uninstall it"
        ),
        Refusal::Unfinished { revision, status } => {
            format!("Revision {revision} is {status}, and no revision is deployed for an upgrade to start from")
        }
        Refusal::InvalidName => "A release's name is at most 53 lower-case letters, digits, dashes and dots".into(),
        Refusal::NotOwned { owner: None, .. } => {
            "it exists without the label and annotations by which Helm knows this release's objects".into()
        }
        Refusal::NotOwned { owner: Some(owner), .. } => format!("it belongs to the {}", owner.title()),
        Refusal::Shared { owner, .. } => format!("it belongs to the {owner}, and the sync has FailOnSharedResource"),
        Refusal::UnknownKind { id, has_definition } => {
            let definition = if *has_definition { ", and this deploy does not install its CRD first" } else { "" };
            format!("the server has no kind {} in {}{definition}", id.kind, id.api_version)
        }
        Refusal::RemovedKind { id, revision } => format!(
            "Revision {revision} has {}, and the server no longer has that kind in {}",
            id.reference(),
            id.api_version
        ),
        Refusal::NoNamespace(_) => "neither its manifest nor the release names a namespace for it".into(),
        Refusal::InvalidSpec => "The Application's own spec is invalid. Its status.conditions say why".into(),
        Refusal::Repeated(_) => "it is declared more than once, and the deploy fails at the second copy".into(),
        Refusal::FailedDryRun(_) => "it fails the dry run that comes before the writes".into(),
    }
}
