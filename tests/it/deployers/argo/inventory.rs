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
fn an_objects_own_prune_option_wins_over_the_applications() {
    let case = Case::new("argo-prune-option");
    let application = Application::new(&case, &case.namespace, "shop", &["Prune=false"]);
    let with_option = |value| annotated(settings(value), OPTIONS, &format!("Prune={value}"));
    let dropped = [with_option("confirm"), with_option("false"), settings("silent"), with_option("true")];
    application.commit(Source::Plain, &[&dropped[..], &[settings("stays")]].concat());
    application.sync().unwrap();

    let plan = case.ask("plan -f - --for application/shop", &[settings("stays")]);
    let planned = listed(&plan.document["objects"]).filter(|object| object["plan"]["outcome"] == "deletes");
    let planned: Vec<_> = planned.map(|object| text(&object["name"])).collect();

    application.commit(Source::Plain, &[settings("stays")]);
    application.configure(annotated(json!({}), "argocd.argoproj.io/deletion-approved", "2999-01-01T00:00:00Z"));
    application.sync().unwrap();
    let deleted = dropped.iter().filter(|manifest| case.api.get(manifest).is_none());
    let deleted: Vec<_> = deleted.map(|manifest| text(&manifest["metadata"]["name"])).collect();

    assert_eq!(deleted, ["confirm", "true"]);
    assert_eq!(planned, deleted);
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

#[test]
#[ignore = "live: run scripts/test"]
fn no_revert_is_promised_for_an_object_that_has_left_the_source() {
    let case = Case::new("argo-dropped");
    let application = Application::new(&case, &case.namespace, "shop", &[]);
    application.commit(Source::Plain, &[settings("kept"), settings("old")]);
    application.sync().unwrap();

    case.api.merge_patch("kubectl-patch", &settings("old"), &json!({"data": {"a": "2"}})).unwrap();
    application.commit(Source::Plain, &[settings("kept")]);
    application.refresh();
    case.ask("drift cm/old", &[]).predicts(".data.a", "unknown").notes_that("not-reconciled", "no longer has");

    application.sync().unwrap();
    assert_eq!(case.api.get(&settings("old")), None);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_that_another_application_has_overwritten_does_not_pass() {
    let case = Case::new("argo-shared");
    let [one, two] = ["one", "two"].map(|name| Application::new(&case, &case.namespace, name, &[]));
    for (application, value) in [(&one, "1"), (&two, "2")] {
        application.commit(Source::Plain, &[config_map("shared", json!({"a": value}))]);
        application.sync().unwrap();
    }
    one.refresh();

    case.ask("drift --for application/one", &[]).exits(3).notes_that("shared", "two");
    case.ask("drift --for application/two", &[]).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn manifests_that_the_applications_kustomize_settings_would_change_are_not_planned() {
    let case = Case::new("argo-kustomize-settings");
    let application = Application::new(&case, &case.namespace, "shop", &[]);
    let with_image = |name: &str, image: &str| {
        let mut manifest = idle("web", json!({"image": image}));
        manifest["metadata"]["name"] = name.into();
        [manifest]
    };
    let ask =
        |command: &str, manifests: &[Value]| case.ask(&format!("{command} -f - --for application/shop"), manifests);
    let sync_with = |kustomize: Value| {
        application.configure(json!({"spec": {"source": {"kustomize": kustomize}}}));
        application.sync().unwrap();
    };
    application.commit(Source::Kustomize, &with_image("web", "app:1"));

    sync_with(json!({"images": ["app:2"]}));
    ask("plan", &with_image("web", "app:1")).exits(2).mentions_one_of(&["first changes it by images"]);
    ask("plan", &with_image("web", "app:2")).exits(0).gives(".plan.changes", json!([]));

    sync_with(json!({"namePrefix": "prod-"}));
    for command in ["plan", "drift"] {
        ask(command, &with_image("web", "app:2")).exits(2).mentions_one_of(&["renames"]);
        ask(command, &with_image("prod-web", "app:2")).exits(0);
    }

    let mut source = application.get()["spec"]["source"].take();
    source["kustomize"] = json!({"images": ["app:3"]});
    let for_values = json!({"repoURL": source["repoURL"], "ref": "values"});
    application.configure(json!({"spec": {"source": null, "sources": [for_values, source]}}));
    application.sync().unwrap();
    ask("plan", &with_image("web", "app:1")).exits(2).mentions_one_of(&["first changes it by images"]);
}
