//! Manifests that a deployer runs at certain events, and never applies like the others.

use serde_json::Value;

use super::added_metadata::ANNOTATIONS;

const HELM_HOOK: &str = "helm.sh/hook";
const HELM_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
const ARGO_HOOK: &str = "argocd.argoproj.io/hook";

const INSTALL_EVENTS: [&str; 2] = ["pre-install", "post-install"];
const UPGRADE_EVENTS: [&str; 2] = ["pre-upgrade", "post-upgrade"];
const SYNC_PHASES: [&str; 3] = ["PreSync", "Sync", "PostSync"];

#[derive(Clone, PartialEq)]
pub struct Hook {
    /// As the annotation spells them.
    pub events: Vec<String>,
    runs_on_install: bool,
    runs_on_upgrade: bool,
    /// An object that an earlier run has left is deleted first.
    pub replaces: bool,
}

/// Which deploy of its release a plan is for.
#[derive(Clone, Copy, PartialEq)]
pub enum ReleaseAction {
    Install,
    Upgrade,
    /// The input has nothing but hooks, so it does not tell.
    Either,
}

impl Hook {
    /// helm/helm v3.21, `manifestFile.sort` and `execHook`.
    pub(super) fn of_helm(manifest: &Value) -> Option<Self> {
        let events: Vec<_> = listed(manifest, HELM_HOOK)?.iter().map(|event| event.to_lowercase()).collect();
        let policies = listed(manifest, HELM_DELETE_POLICY);

        Some(Self {
            runs_on_install: has_any(&events, &INSTALL_EVENTS),
            runs_on_upgrade: has_any(&events, &UPGRADE_EVENTS),
            replaces: policies.is_none_or(|policies| has_any(&policies, &["before-hook-creation"])),
            events,
        })
    }

    /// Argo CD takes Helm's hooks for its own, unless the object has one of its own, and does not tell an install
    /// from an upgrade. argoproj/gitops-engine, `hook.IsHook` and `hook.Types`.
    pub(super) fn of_argo(manifest: &Value) -> Option<Self> {
        let helm_events = || listed(manifest, HELM_HOOK).filter(|events| *events != ["crd-install"]);
        let events = listed(manifest, ARGO_HOOK).or_else(helm_events)?;

        let runs = [&SYNC_PHASES[..], &INSTALL_EVENTS, &UPGRADE_EVENTS].iter().any(|names| has_any(&events, names));
        Some(Self { events, runs_on_install: runs, runs_on_upgrade: runs, replaces: true })
    }

    /// Whether any deployer would take this manifest for a hook.
    pub fn is_declared_by(manifest: &Value) -> bool {
        [HELM_HOOK, ARGO_HOOK].iter().any(|key| listed(manifest, key).is_some())
    }

    pub fn runs_on(&self, action: ReleaseAction) -> bool {
        match action {
            ReleaseAction::Install => self.runs_on_install,
            ReleaseAction::Upgrade => self.runs_on_upgrade,
            ReleaseAction::Either => self.runs_on_install || self.runs_on_upgrade,
        }
    }
}

fn listed(manifest: &Value, annotation: &str) -> Option<Vec<String>> {
    let text = manifest["metadata"][ANNOTATIONS][annotation].as_str()?;
    Some(text.split(',').map(|item| item.trim().into()).collect())
}

fn has_any(items: &[String], wanted: &[&str]) -> bool {
    items.iter().any(|item| wanted.contains(&item.as_str()))
}
