//! Giving a field to the deployer, so that its next apply deletes it.

use serde_json::{Value, json};

use super::APPLIERS;
use crate::deployers::case::*;
use crate::support::lab::*;
use crate::support::leaves::changes_between;
use crate::support::text;
use crate::support::tools::Tool::*;
use crate::support::tools::merge_into_applier;

fn settings(name: &str) -> Value {
    config_map(name, json!({"a": "1"}))
}

const REMOVAL: &str = r#".data.extra: "2" -> absent"#;

#[test]
#[ignore = "live: run scripts/test"]
fn a_hand_edit_that_is_given_to_kubectl_helm_flux_or_argo_is_deleted() {
    let case = Case::new("advice-give");
    for tool in APPLIERS {
        for (name, question) in [("why", "why OBJECT .data.extra"), ("fix", "fix OBJECT")] {
            let deployed = case.deploy(tool, &settings(name));
            deployed.patch_as("k9s", json!({"data": {"extra": "2"}}));
            deployed.patch_as("kube-controller-manager", json!({"data": {"bystander": "2"}}));

            deployed.follow(&deployed.ask(question), "--transfer k9s");
            deployed.then_deploying(&deployed.manifest, &[REMOVAL]);
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_former_tools_leftover_is_deleted_once_kubectl_helm_flux_or_argo_has_it() {
    let case = Case::new("advice-leftover");
    for tool in APPLIERS {
        let deployed = case.deploy(tool, &settings("a"));
        deployed.patch_as("Terraform", json!({"data": {"extra": "2"}}));
        deployed.patch_as("k9s", json!({"data": {"bystander": "2"}}));

        deployed.follow(&deployed.plan(&deployed.manifest), "--transfer Terraform");
        deployed.then_deploying(&deployed.manifest, &[REMOVAL]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_transfer_to_helm_3_or_a_client_side_argo_is_refused_and_never_advised() {
    let case = Case::new("advice-no-transfer");
    for tool in [Helm3, ArgoClientSide] {
        let deployed = case.deploy(tool, &settings("a"));
        deployed.patch_as("kubectl-edit", json!({"data": {"extra": "2"}}));

        let refusal =
            case.owners(&format!("fix {} --transfer kubectl-edit --to {}", deployed.target(), tool.manager()));
        case.claim(&format!("the refusal for {tool}"), (refusal.code, refusal.stdout.as_str()), (2, ""));

        let questions = ["why OBJECT .data.extra", "scan OBJECT", "fix OBJECT"].map(|question| deployed.ask(question));
        for answer in questions.iter().chain([&deployed.plan(&deployed.manifest)]) {
            let commands = answer.commands().join("\n");
            answer.has(&format!("a transfer among {commands:?}"), commands.contains("--transfer"), false);
        }

        case.api.edit_entries(&deployed.manifest, |entries| {
            merge_into_applier(entries, tool.manager(), |entry| entry["manager"] == "kubectl-edit");
        });
        assert_eq!(deployed.apply(&deployed.manifest).object["data"]["extra"], "2");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn with_the_manifest_a_transfer_predicts_only_what_is_really_deleted() {
    let case = Case::new("advice-transfer-file");
    let web = service("web", json!({"selector": {"app": "web"}, "ports": [{"port": 80}]}));
    let app = idle("web", json!({"env": [{"name": "A", "value": "1"}]}));
    let variants = [
        (web.clone(), web, vec![]),
        (app.clone(), app, vec![]),
        (config_map("a", json!({"a": "1", "extra": "2"})), settings("a"), vec![".data.extra"]),
    ];

    for (applied, manifest, deleted) in variants {
        case.csa(&applied);
        case.write("manifest.json", manifest.to_string());
        let arguments = "fix -f manifest.json --transfer kubectl-client-side-apply --to ci";

        let fix = case.ask(arguments, &[]);
        let foretold =
            listed(&fix.object["fix"]["deletedByNextApply"]).map(text).filter(|path| !path.contains(LAST_APPLIED));
        fix.exits(0).has("what will be deleted", foretold.collect::<Vec<_>>(), deleted.clone());

        let before = case.api.get(&manifest).unwrap();
        case.follow(&format!("kubectl owners {arguments}"));
        case.try_kubectl("apply --server-side --field-manager ci", &manifest).exits(0);
        let changes = changes_between(&before, &case.api.get(&manifest).unwrap());
        assert_eq!(changes.iter().map(|change| change.split(':').next().unwrap()).collect::<Vec<_>>(), deleted);
    }
}
