//! Which hooks a sync runs, and what it does with the object that an earlier run has left.

use super::*;

const HOOK: &str = "argocd.argoproj.io/hook";
const HELM_HOOK: &str = "helm.sh/hook";

fn hook(name: &str, annotations: Value) -> Value {
    let mut manifest = settings(name);
    manifest["metadata"]["annotations"] = annotations;
    manifest
}

fn outcomes(plan: &Answer) -> Vec<Value> {
    listed(&plan.document["objects"]).map(|object| object["plan"]["outcome"].clone()).collect()
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_sync_creates_the_hooks_that_the_plan_names_and_they_are_no_drift() {
    let case = Case::new("argo-hooks");
    let pipeline = Pipeline::new(&case, ArgoClientSide, "shop");
    let manifests = [
        settings("plain"),
        hook("sync", json!({HOOK: "Sync"})),
        hook("failure", json!({HOOK: "SyncFail"})),
        hook("removal", json!({HOOK: "PostDelete"})),
        hook("skipped", json!({HOOK: "Skip", HELM_HOOK: "pre-install"})),
        hook("upgrade", json!({HELM_HOOK: "post-upgrade"})),
        hook("misspelled", json!({HOOK: "postsync", HELM_HOOK: "post-install"})),
        hook("test", json!({HELM_HOOK: "test"})),
        hook("definition", json!({HELM_HOOK: "crd-install"})),
    ];

    let plan = case.ask("plan -f - --client argocd", &manifests);
    pipeline.deploy(&manifests);
    let real = manifests.each_ref().map(|manifest| if case.api.get(manifest).is_some() { "creates" } else { "skips" });
    plan.exits(0).has("the outcomes", outcomes(&plan), real);
    assert_eq!(real.iter().filter(|outcome| **outcome == "creates").count(), 5);

    case.ask("drift cm/plain cm/sync cm/upgrade", &[]).exits(0);
    case.ask("drift -f -", &manifests).exits(0);
    let without_hooks = case.ask("plan -f - --client argocd --prune", &[manifests[0].clone(), manifests[8].clone()]);
    without_hooks.has("the outcomes", outcomes(&without_hooks), ["applies", "applies"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hook_that_is_left_is_created_anew_or_applied_as_its_policy_says() {
    let case = Case::new("argo-hook-policy");
    let pipeline = Pipeline::new(&case, ArgoClientSide, "shop");
    let manifests = [
        hook("default", json!({HOOK: "Sync"})),
        hook("kept", json!({HOOK: "Sync", "argocd.argoproj.io/hook-delete-policy": "HookFailed"})),
        hook("kept-by-chart", json!({HOOK: "Sync", "helm.sh/hook-delete-policy": "hook-failed"})),
        hook("both", json!({HOOK: "Sync", "argocd.argoproj.io/hook-delete-policy": "HookFailed, BeforeHookCreation"})),
    ];
    let uids = || manifests.each_ref().map(|manifest| case.api.get(manifest).unwrap()["metadata"]["uid"].take());
    pipeline.deploy(&manifests);
    let before = uids();

    let plan = case.ask("plan -f - --client argocd", &manifests);
    pipeline.deploy(&manifests);
    let real: Vec<_> =
        before.into_iter().zip(uids()).map(|(old, new)| if old == new { "applies" } else { "creates" }).collect();
    assert_eq!(real, ["creates", "applies", "applies", "creates"]);
    plan.exits(0).has("the outcomes", outcomes(&plan), real);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_sync_erases_an_addition_to_a_hook_that_it_creates_anew() {
    let case = Case::new("argo-hook-addition");
    let pipeline = Pipeline::new(&case, ArgoClientSide, "shop");
    let manifests = [settings("own"), annotated(settings("hook"), "argocd.argoproj.io/hook", "PostSync")];
    pipeline.deploy(&manifests);

    case.api.merge_patch("kubectl-patch", &manifests[1], &json!({"data": {"extra": "2"}})).unwrap();
    case.ask("drift cm/hook", &[]).predicts(".data.extra", "reverts");
    pipeline.deploy(&manifests);
    assert_eq!(case.api.get(&manifests[1]).unwrap()["data"], manifests[1]["data"]);
}
