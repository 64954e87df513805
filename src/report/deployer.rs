//! The sentences about a deployer: the line that names it, and the notes on what it will or will not do.

use crate::deployers::release::{KeepReason, ReleaseId};
use crate::deployers::{Caveat, Deployer, IdleReason, Method, Tool};
use crate::model::Named;
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::model::shell::quote;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::report::DeployerReport;

impl DeployerReport {
    pub fn of(deployer: &dyn Deployer) -> Self {
        let (tool, method, manager) = (deployer.tool(), deployer.method(), deployer.manager());
        let line = format!("Deployed by {}.", Self::in_words(deployer));
        Self { tool: tool.name, method: method.name(), manager: manager.into(), line }
    }

    /// Such as `kubectl, client-side`.
    pub fn in_words(deployer: &dyn Deployer) -> String {
        let release = deployer.release_id().map(|release| format!(" ({release})")).unwrap_or_default();
        let how = match deployer.alternative() {
            Some(_) => String::new(),
            None => format!(", {}", method_in_words(deployer.method())),
        };
        format!("{}{release}{how}", deployer.tool().title_as(deployer.manager()))
    }
}

fn method_in_words(method: Method) -> &'static str {
    if method == Method::Replace { "by replacing it" } else { method.name() }
}

pub(super) fn on_other_deployer(tool: &Tool, method: Method, manager: &str) -> NoteReport {
    let flags = match method {
        Method::ClientSide if tool.patch_manager.is_some() && tool.is_own_name(manager) => {
            format!("`--client {} --server-side=false` or ", tool.client)
        }
        Method::ServerSide if tool.is_own_name(manager) => format!("`--client {}` or ", tool.client),
        Method::ServerSide => format!("`--client {} --field-manager {}` or ", tool.client, quote(manager)),
        _ => String::new(),
    };
    let message = format!(
        "This plan is for another deployer: it was last deployed by {}, {}. To plan that, give {flags}`--client auto`.",
        tool.title_as(manager),
        method_in_words(method)
    );
    NoteReport::new(NoteCode::DeployedOtherwise, message)
}

pub(super) fn on_idle(idle_reason: IdleReason, release: Option<&ReleaseId>) -> NoteReport {
    let release = release.map_or("Its deployer".into(), ReleaseId::to_string);
    let message = match idle_reason {
        IdleReason::Excluded(switch) => format!("Nothing is applied to this object, because of {switch}."),
        IdleReason::InCrdsFolder => {
            "This comes from the chart's crds/ folder, which no Helm upgrade creates or changes. Apply it yourself \
             before the upgrade, or its objects lose the fields that are new."
                .into()
        }
        IdleReason::Suspended => format!("{release} is suspended, so nothing is applied until it is resumed."),
        IdleReason::NoDriftCorrection => {
            format!("{release} does not correct drift in this object, so the next apply is its next upgrade.")
        }
        IdleReason::NoSelfHeal => {
            format!("{release} does not self-heal, so drift stays until a commit or a sync by hand.")
        }
        IdleReason::RevisionNotSynced => {
            format!(
                "{release} does not self-heal, but it has not synced its current revision, so drift can start a sync."
            )
        }
        IdleReason::DifferencesIgnored => {
            format!("{release} ignores these differences, so they stay until something else starts a sync.")
        }
        IdleReason::ResourceAbsent => {
            format!("{release} is not in this cluster. Unless another cluster has it, there will be no next apply.")
        }
    };
    NoteReport::new(NoteCode::NotReconciled, message)
}

pub(super) fn on_caveat(caveat: &Caveat) -> NoteReport {
    match caveat {
        Caveat::Hook { runs: true } => NoteReport::new(
            NoteCode::HelmHook,
            "This is a hook. It is created each time that its event comes, as in this deploy.",
        ),
        Caveat::Hook { runs: false } => NoteReport::new(
            NoteCode::HelmHook,
            "This is a hook, and this deploy has none of its events, so it is not created.",
        ),
        Caveat::HelmAdoption => NoteReport::new(
            NoteCode::HelmAdoption,
            "This object belongs to no release. Helm refuses it unless it is given --take-ownership.",
        ),
        Caveat::OldManifestUnknown { .. } => NoteReport::new(
            NoteCode::Unforeseeable,
            "Helm's patch starts from the release's old manifest, which was not read, so what it does is not certain.",
        ),
        Caveat::JqRules => NoteReport::new(
            NoteCode::Unforeseeable,
            "One of the jqPathExpressions that the sync goes by is more than we can evaluate. It may leave alone whatever that matches.",
        ),
        Caveat::IgnoreRulesUnread => NoteReport::new(
            NoteCode::Unforeseeable,
            "The sync also goes by the ignore rules in the ConfigMap argocd-cm, which was not read.",
        ),
        Caveat::SyncBlocked(condition) => NoteReport::new(
            NoteCode::Unforeseeable,
            format!(
                "The Application has the condition {condition}, so it does not sync by itself, and a sync by hand may \
                 fail. Its status says why."
            ),
        ),
        Caveat::NoLongerDeclared => NoteReport::new(
            NoteCode::NotReconciled,
            "The Application's source no longer has this object. A sync that prunes deletes it, and any other leaves it \
             as it is.",
        ),
        Caveat::RespectsIgnoreRules => NoteReport::new(
            NoteCode::IgnoredFields,
            "An ignoreDifferences rule covers some of its fields, and syncs respect it. A change to those in the source \
             is not deployed until the rule is gone.",
        ),
        Caveat::DependsOnVersion(sentence) => NoteReport::new(NoteCode::Unforeseeable, *sentence),
        Caveat::Transforms { kind, settings, build_command } => {
            let remedy = build_command.map(|command| format!(" Give the output of `{command}`, which does the same."));
            let (settings, remedy) = (settings.join(" and "), remedy.unwrap_or_default());
            let message =
                format!("The {kind} changes this manifest by {settings}, so it is not what is applied.{remedy}");
            NoteReport::new(NoteCode::Transformed, message)
        }
        Caveat::LastAppliedHasLiveValues => NoteReport::new(
            NoteCode::RewrittenLastApplied,
            "The last sync copied ignored fields into last-applied, so a hand edit may not show. -f or -k finds one.",
        ),
        Caveat::Encrypted => NoteReport::new(
            NoteCode::Encrypted,
            "We cannot decrypt what SOPS has encrypted. Such a value is taken to be as Flux last wrote it.",
        ),
        Caveat::NotDecrypted => NoteReport::new(
            NoteCode::Encrypted,
            "SOPS has encrypted this Secret, and the Kustomization has no spec.decryption. Flux then applies nothing.",
        ),
        Caveat::OtherCluster { kind } => NoteReport::new(
            NoteCode::Unforeseeable,
            format!("The {kind} has a kubeConfig, so it may deploy to another cluster and never write this object."),
        ),
        Caveat::Unfinished { revision, status } if status.starts_with("pending") => NoteReport::new(
            NoteCode::FailedRevision,
            format!("Helm's revision {revision} is {status}. Until that ends, Helm refuses to upgrade the release."),
        ),
        Caveat::Unfinished { revision, status } => NoteReport::new(
            NoteCode::FailedRevision,
            format!(
                "Helm's revision {revision} has the status {status}. Anything that it wrote is still in the cluster."
            ),
        ),
    }
}

pub(super) fn on_input_lacks(release: &ReleaseId, ids: &[Identity]) -> NoteReport {
    let references: Vec<_> = ids.iter().map(Identity::reference).collect();
    let message = format!(
        "The {release} has {} that this input lacks: {}. If the input is all of it, --prune shows what is deleted.",
        counted(ids.len(), "object"),
        abridged(&references, 3)
    );
    NoteReport::new(NoteCode::Prunes, message)
}

pub(super) fn on_not_in_input(release: &ReleaseId, keep_reason: Option<KeepReason>) -> NoteReport {
    let why_kept = match keep_reason {
        None => String::new(),
        Some(KeepReason::OptedOut(switch)) => format!(" It is kept because of {switch}."),
        Some(KeepReason::PruningIsOff) => " It is kept because that does not prune by itself.".into(),
        Some(KeepReason::SyncIsManual) => " That is synced by hand, and a sync with pruning DELETES it.".into(),
        Some(KeepReason::NotTracked) => " It is kept because its marks no longer name that.".into(),
    };
    NoteReport::new(NoteCode::NotInInput, format!("This input drops it from the {release}.{why_kept}"))
}
