//! The order in which one deploy writes its objects. It decides whether an object finds another that it depends on.

use serde_json::Value;

use super::added_metadata::ANNOTATIONS;
use super::hook::{Hook, ReleaseAction, has_any};
use crate::model::object::Object;

/// The kinds that Helm, Argo CD and Flux each write before the objects that use them.
const EARLY_KINDS: [&str; 10] = [
    "PriorityClass",
    "Namespace",
    "ResourceQuota",
    "LimitRange",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "CustomResourceDefinition",
    "ClusterRole",
    "Role",
];

const HELM_WEIGHT: &str = "helm.sh/hook-weight";
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";

/// The smaller is written first. Equal ones are written in the order of the input.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WriteOrder {
    phase: Phase,
    wave: i64,
    /// Helm runs the hooks of one weight by name, whatever their kinds.
    hook_name: String,
    kind_rank: usize,
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Before,
    #[default]
    Main,
    After,
    /// A hook that this deploy does not run.
    Never,
}

pub(super) fn as_given(_: &Object, _: Option<&Hook>, _: ReleaseAction) -> WriteOrder {
    WriteOrder::default()
}

pub(super) fn by_kind(manifest: &Object, _: Option<&Hook>, _: ReleaseAction) -> WriteOrder {
    WriteOrder { kind_rank: kind_rank(manifest), ..WriteOrder::default() }
}

/// Follows `InstallOrder` and `hookByWeight` in helm/helm v3.21.
pub(super) fn of_helm(manifest: &Object, hook: Option<&Hook>, action: ReleaseAction) -> WriteOrder {
    let Some(hook) = hook else { return by_kind(manifest, None, action) };
    let first_events: &[&str] = match action {
        ReleaseAction::Install => &["pre-install"],
        ReleaseAction::Upgrade => &["pre-upgrade"],
        ReleaseAction::Either => &["pre-install", "pre-upgrade"],
    };
    WriteOrder {
        phase: phase_of(hook, first_events, action),
        wave: number_in(&manifest.body, HELM_WEIGHT).unwrap_or(0),
        hook_name: manifest.id.name.clone(),
        kind_rank: kind_rank(manifest),
    }
}

/// Follows `syncTasks.Less` and `syncwaves.Wave` in gitops-engine/pkg/sync.
pub(super) fn of_argocd(manifest: &Object, hook: Option<&Hook>, action: ReleaseAction) -> WriteOrder {
    let phase = match hook.map(|hook| (hook, phase_of(hook, &["PreSync", "pre-install", "pre-upgrade"], action))) {
        Some((hook, Phase::After)) if has_any(&hook.events, &["Sync"]) => Phase::Main,
        Some((_, phase)) => phase,
        None => Phase::Main,
    };
    let wave = number_in(&manifest.body, ARGO_WAVE).or(number_in(&manifest.body, HELM_WEIGHT)).unwrap_or(0);
    WriteOrder { phase, wave, ..by_kind(manifest, hook, action) }
}

/// The phase of a hook's first run.
fn phase_of(hook: &Hook, first_events: &[&str], action: ReleaseAction) -> Phase {
    if !hook.runs_on(action) {
        Phase::Never
    } else if has_any(&hook.events, first_events) {
        Phase::Before
    } else {
        Phase::After
    }
}

fn kind_rank(manifest: &Object) -> usize {
    EARLY_KINDS.iter().position(|kind| *kind == manifest.id.kind).unwrap_or(EARLY_KINDS.len())
}

fn number_in(manifest: &Value, annotation: &str) -> Option<i64> {
    manifest["metadata"][ANNOTATIONS][annotation].as_str()?.parse().ok()
}
