//! The commit of a sync that `status.history` lacks or that made no new ReplicaSet, with the real Argo CD.

use super::edits::events_of;
use super::*;
use crate::support::argocd::{Application, Source};

/// Commits and syncs as dana, and returns the commit and whether the sync succeeded.
fn sync(lab: &Lab, application: &Application, manifests: &[Value], options: Value) -> (String, bool) {
    application.commit(Source::Plain, manifests);
    application.start_sync(json!({"initiatedBy": {"username": "dana"}, "sync": options}));
    let has_succeeded = application.await_sync().is_ok();
    rest(lab, "deploy/web");
    (application.revision(), has_succeeded)
}

fn manifests(image: u8, mode: u8) -> Vec<Value> {
    let web = workload("Deployment", "web", json!({"image": format!("app:{image}")}));
    vec![web, config_map("settings", json!({"mode": mode.to_string()}))]
}

#[track_caller]
fn assert_synced(event: &Value, commit: &str) {
    let revision = source(event, "argocd").map(|source| text(&source["revision"]));
    assert_eq!((revision.as_deref(), &event["user"]), (Some(commit), &json!("dana")), "{event:#}");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_sync_that_reuses_a_replica_set_is_selective_or_fails_has_its_commit() {
    for (name, options) in [("client", &[][..]), ("server", &["ServerSideApply=true"])] {
        let lab = Lab::new(&format!("timeline-commits-{name}"));
        let application = Application::new(&lab, &lab.namespace, "shop", options);
        sync(&lab, &application, &manifests(1, 1), json!({}));
        sync(&lab, &application, &manifests(2, 1), json!({}));

        let (reverted, _) = sync(&lab, &application, &manifests(1, 1), json!({}));
        let history = events(&lab, "deploy/web");
        assert_eq!(changes(&history[0]), ["changed .image app:2 app:1"], "{history:#?}");
        assert_synced(&history[0], &reverted);

        let only_web = json!({"resources": [{"group": "apps", "kind": "Deployment", "name": "web"}]});
        let (selective, _) = sync(&lab, &application, &manifests(3, 2), only_web);
        assert_synced(numbered(&events(&lab, "deploy/web"), "rollout", 4), &selective);
        lab.owners("history cm/settings -o json").exits(0).never_says(&selective);

        let mut with_invalid = manifests(4, 2);
        with_invalid.push(config_map("invalid", json!({"not a key": "1"})));
        with_invalid[2]["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-wave": "1"});
        let (failed, has_succeeded) = sync(&lab, &application, &with_invalid, json!({}));
        assert!(!has_succeeded);
        let rollout = numbered(&events(&lab, "deploy/web"), "rollout", 5).clone();
        assert_synced(&rollout, &failed);
        assert_eq!(source(&rollout, "argocd").unwrap()["status"], "failed");

        let (pruning, _) = sync(&lab, &application, &manifests(4, 2)[..1], json!({}));
        application.refresh();
        let all = lab.owners("history -o json").exits(0).json();
        let deletion = &events_of(&all, "ConfigMap", "settings")[0];
        assert_synced(deletion, &pruning);
        assert_eq!(deletion["deleted"], true);
        lab.on_terminal(80, "history").exits(0).says(&format!("shop, sync of {}", &pruning[..7]));
    }
}
