//! Which objects an Application has deployed, by its status as the real controller writes it.

use super::*;
use crate::support::argocd::{Application, Source};
use crate::support::text;

/// The names of the objects that `drift` reports as gone.
fn missing(case: &Case) -> Vec<String> {
    let drift = case.ask("drift --for application/shop", &[]);
    drift.has("whether it failed", drift.outcome.code == 2, false);

    let is_gone = |object: &&Value| listed(&object["drift"]["changes"]).any(|change| change["path"] == ".");
    listed(&drift.document["objects"]).filter(is_gone).map(|object| text(&object["name"])).collect()
}

#[test]
#[ignore = "live: run scripts/test"]
fn only_what_a_sync_created_and_still_wants_can_be_missing() {
    let case = Case::new("argo-inventory");
    let application = Application::new(&case, &case.namespace, "shop", &[]);
    let hook = |name, kind| annotated(settings(name), "argocd.argoproj.io/hook", kind);
    let lasting = [settings("kept"), settings("deleted"), hook("hook", "Sync"), hook("skipped", "Skip")];

    application.commit(Source::Plain, &[&lasting[..], &[settings("dropped"), settings("waiting")]].concat());
    application.refresh();
    case.claim("before the first sync", missing(&case), [""; 0]);
    application.sync().unwrap();
    case.claim("after a sync", missing(&case), [""; 0]);

    application.commit(Source::Plain, &[&lasting[..], &[settings("unsynced")]].concat());
    ["deleted", "hook", "dropped"].map(settings).iter().for_each(|manifest| case.api.delete(manifest));
    application.refresh();
    case.claim("with a commit that is not synced", missing(&case), ["deleted"]);

    let plan = case.ask("plan -f - --client argocd --prune", &[settings("kept")]);
    let deleted = listed(&plan.document["objects"]).filter(|object| object["plan"]["outcome"] == "deletes");
    plan.has("what is pruned", deleted.map(|object| text(&object["name"])).collect::<Vec<_>>(), ["waiting"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_source_that_cannot_be_rendered_hides_no_deletion() {
    let case = Case::new("argo-broken-source");
    let application = Application::new(&case, &case.namespace, "shop", &[]);
    application.commit(Source::Plain, &[settings("kept"), settings("deleted")]);
    application.sync().unwrap();

    application.commit_files(&[("kustomization.yaml", "resources: [absent.yaml]")]);
    case.api.delete(&settings("deleted"));
    let status = application.refresh()["status"].take();
    assert_eq!((&status["sync"]["status"], listed(&status["resources"]).count()), (&json!("Unknown"), 1));
    case.claim("by the last sync", missing(&case), ["deleted"]);

    // This sync leaves no list of objects.
    application.sync().unwrap_err();
    case.ask("drift --for application/shop", &[]).exits(2).mentions_one_of(&["cannot compare"]);
}
