//! Which Application an object belongs to, and which source it came from.

use super::*;
use crate::support::argocd::{Application, Source};

#[test]
#[ignore = "live: run scripts/test"]
fn a_copied_tracking_id_or_an_instance_label_does_not_make_argo_the_deployer() {
    let case = Case::new("argo-copy");
    let original = case.deploy(ArgoClientSide, &settings("original"));
    let id = original.live()["metadata"]["annotations"][TRACKING_ID].take();
    let mut copy = annotated(settings("copy"), TRACKING_ID, id.as_str().unwrap());
    copy["metadata"]["labels"] = json!({"app.kubernetes.io/instance": original.pipeline.name});

    case.deploy(KubectlClientSide, &copy).drift().is_clean().deployer("kubectl");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_application_takes_back_an_object_that_has_lost_its_tracking_id() {
    let case = Case::new("argo-lost");
    let rule = json!({"kind": "ConfigMap", "jsonPointers": ["/data/a"]});
    let commands = [
        ("client", false, "apply"),
        ("server", false, "apply --server-side --force-conflicts"),
        ("created", true, "create"),
        ("applied", true, "apply"),
    ];
    let all = commands.map(|(name, ..)| case.deploy(ArgoClientSide, &settings(name)));
    let_a_second_pass();

    for (deployed, (_, deletes_first, command)) in all.iter().zip(commands) {
        deployed
            .pipeline
            .configure(json!({"spec": {"ignoreDifferences": [rule], "syncPolicy": {"syncOptions": [RESPECT]}}}));
        let tracking_id = deployed.live()["metadata"]["annotations"][TRACKING_ID].take();
        if deletes_first {
            case.api.delete(&deployed.manifest);
        }
        case.try_kubectl(command, &deployed.named(&config_map("", json!({"a": "2", "b": "2"})))).exits(0);
        assert!(deployed.live()["metadata"]["annotations"][TRACKING_ID].is_null(), "{command}");

        let drift = deployed.drift();
        drift.deployer("argocd").has("whether it passes for clean", drift.outcome.code == 0, false);
        deployed.drift_from_file().predicts(".data.a", "leaves").predicts(".data.b", "reverts");
        let plan = deployed.plan_with("--client auto", &deployed.manifest);
        plan.deployer("argocd").gives(".plan.outcome", "applies").never_advises("force");

        plan.plans_changes(&deployed.changes_by_applying(&deployed.manifest).unwrap());
        assert_eq!(deployed.live()["data"], json!({"a": "2", "b": "1"}));
        assert_eq!(deployed.live()["metadata"]["annotations"][TRACKING_ID], tracking_id);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_application_that_has_never_synced_or_deploys_elsewhere_takes_nothing() {
    let case = Case::new("argo-not-yet");
    let deployed = case.deploy(KubectlClientSide, &settings("a"));
    let application = Application::new(&case, &case.namespace, "planned", &[]);
    application.commit(Source::Plain, std::slice::from_ref(&deployed.manifest));
    assert_eq!(application.refresh()["status"]["resources"][0]["name"], deployed.pipeline.name);
    deployed.drift().is_clean().deployer("kubectl");

    let listed = json!({"version": "v1", "kind": "ConfigMap", "namespace": case.namespace, "name": deployed.pipeline.name, "status": "Synced"});
    application.configure(json!({"spec": {"destination": {"name": "other"}}, "status": {"resources": [listed]}}));
    deployed.drift().is_clean().deployer("kubectl");
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_source_is_the_one_that_was_synced() {
    let case = Case::new("argo-moved");
    let deployed = case.deploy(ArgoClientSide, &settings("a"));
    let (application, other) =
        (deployed.pipeline.application(), Application::new(&case, &case.namespace, "other", &[]));
    other.commit(Source::Kustomize, &[deployed.named(&config_map("", json!({"a": "2"})))]);

    let claim_source_of = |expected: &Application| {
        let why = deployed.ask("why OBJECT .data.a");
        let step = listed(&why.object["fields"][0]["origin"])
            .find(|step| step["via"] == "argocd")
            .cloned()
            .unwrap_or_default();
        why.has(
            "the source",
            [&step["repository"], &step["revision"]],
            [&expected.repository_url(), &expected.revision()],
        );
    };
    application.configure(json!({"spec": {"source": {"repoURL": other.repository_url()}}}));
    assert_eq!(application.refresh()["status"]["sync"]["status"], "OutOfSync");
    claim_source_of(&application);

    application.sync().unwrap();
    claim_source_of(&other);
}
