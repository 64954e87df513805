//! Plans of a whole input with no flags, beside the deploy that then happens.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::case::*;
use crate::support::lab::*;
use crate::support::leaves::changes_between;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::*;
use crate::support::{column, eventually, text};

fn settings(name: &str, value: &str) -> Value {
    config_map(name, json!({"a": value}))
}

fn hook(manifest: Value, events: &str) -> Value {
    annotated(manifest, "helm.sh/hook", events)
}

fn pod(name: &str, account: &str) -> Value {
    let containers = json!([{"name": "app", "image": "app:1"}]);
    object("v1", "Pod", name, json!({"serviceAccountName": account, "containers": containers}))
}

/// The `key` of each plan, by the object's name.
fn by_name(plan: &Answer, key: &str) -> BTreeMap<String, String> {
    listed(&plan.document["objects"]).map(|object| (text(&object["name"]), text(&object["plan"][key]))).collect()
}

fn table<const N: usize>(rows: [(&str, &str); N]) -> BTreeMap<String, String> {
    rows.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_rendered_chart_is_planned_for_its_release_and_so_is_its_new_object() {
    let case = Case::new("whole-chart");
    for (tool, major) in [(Helm3, 3), (Helm4ServerSide, 4)] {
        let (name, new) = (tool.to_string(), format!("{tool}-new"));
        let pipeline = Pipeline::new(&case, tool, &name);
        pipeline.deploy(&[settings(&name, "1")]);

        // Only a client-side creation takes a variable twice.
        let twice = idle(&new, json!({"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]}));
        let next = [settings(&name, "2"), twice];
        let rendered = case.helm(major, &format!("template {name} {}", pipeline.write_chart(&next))).exits(0).stdout;

        let plan = case.piping(&rendered, "plan -f - -o json").json();
        let plans: Value = listed(&plan["objects"]).map(|object| object["plan"].clone()).collect();
        for flags in ["conflicts", "plan --server-side", "plan --field-manager kubectl"] {
            case.piping(&rendered, &format!("{flags} -f -")).exits(1).says("1 conflict").says("Planned for kubectl");
        }
        case.piping(&rendered, "--client auto conflicts -f -").never_says("1 conflict");

        let created = if pipeline.try_deploy(&next).is_ok() { "creates" } else { "invalid" };
        assert_eq!(created == "creates", tool == Helm3);
        case.claim("the outcomes", column(&plans, "outcome"), ["applies", created]);
        case.claim("the clients", column(&plans, "client"), ["helm", "helm"]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_new_object_beside_client_side_ones_has_to_fit_into_its_annotation() {
    let case = Case::new("whole-large");
    case.csa(&settings("old", "1"));
    let large = settings("large", &"x".repeat(300_000));

    let plan = case.ask("plan -f -", &[large.clone(), settings("old", "1")]);
    plan.exits(1).gives(".plan.outcome", "invalid");
    case.ask("plan -f - --server-side", std::slice::from_ref(&large)).exits(0);
    case.try_kubectl("apply", &large).exits(1).says("Too long");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_new_order_of_init_containers_or_variables_is_a_change() {
    let case = Case::new("whole-order");
    let ordered = |names: [&str; 2]| {
        let mut web = idle("web", json!({"env": names.map(|name| json!({"name": name, "value": "1"}))}));
        web["spec"]["template"]["spec"]["initContainers"] =
            names.map(|name| json!({"name": name, "image": "a"})).into();
        web
    };
    for tool in [KubectlClientSide, KubectlServerSide, Helm3, Helm4ServerSide] {
        let deployed = case.deploy(tool, &ordered(["a", "b"]));
        let next = deployed.named(&ordered(["b", "a"]));
        case.write("saved.json", deployed.live().to_string());

        let plans = ["", "-i saved.json"].map(|flags| deployed.plan_with(flags, &next));
        case.piping(next.to_string(), "plan -f -").exits(0).says("reordered").says("it rolls the Pods");

        let before = deployed.live();
        let after = deployed.apply(&next).object;
        assert_ne!(before["spec"]["template"], after["spec"]["template"]);
        for plan in plans {
            plan.exits(0).plans_changes(&changes_between(&before, &after));
            plan.has("the kinds of change", column(&plan.object["plan"]["changes"], "change"), ["reordered"; 2]);
        }
        deployed.plan_with("", &next).gives(".plan.changes", json!([]));
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_dropping_does_not_remove_is_listed_as_staying() {
    let case = Case::new("whole-stays");
    let bare = idle("web", json!({}));
    let mut with_account = idle("web", json!({"imagePullPolicy": "IfNotPresent"}));
    with_account["spec"]["template"]["spec"]["serviceAccountName"] = "admin".into();
    let on_port = |port: Value| service("svc", json!({"type": "NodePort", "ports": [port]}));

    for (number, tool) in [KubectlServerSide, KubectlClientSide, Helm3, Helm4ServerSide].into_iter().enumerate() {
        let rows = [
            (with_account.clone(), bare.clone(), ".spec.template.spec.serviceAccountName"),
            (secret("key", json!({"a": "1", "b": "2"})), secret("key", json!({"a": "1"})), ".data.b"),
            (
                on_port(json!({"port": 80, "nodePort": 30071 + number})),
                on_port(json!({"port": 80})),
                r#".spec.ports[port=80,protocol="TCP"].nodePort"#,
            ),
        ];
        for (first, next, path) in rows {
            let deployed = case.deploy(tool, &first);
            let plan = deployed.plan_with("", &next);

            assert_eq!(deployed.changes_by_applying(&next), Ok([].into()), "{tool} {path}");
            plan.exits(0).has("what stays", column(&plan.object["plan"]["stays"], "path"), [path]);
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_plan_in_the_wrong_namespace_does_not_pass_and_a_first_install_does() {
    let case = Case::new("whole-lost");
    let manifests = [settings("whole-lost", "1"), idle("whole-lost", json!({}))];
    case.chart(&manifests);
    case.kubectl("create namespace whole-shop");
    let rendered = || case.helm(4, "template shop ./chart -n whole-shop").exits(0).stdout;
    let plan = |flags: &str| case.piping(rendered(), &format!("plan -f - {flags}"));

    plan("").exits(0).never_says("may be wrong");
    case.helm(4, "install shop ./chart -n whole-shop").exits(0);

    plan("").exits(2).says("the namespace may be wrong").says("add -n whole-shop");
    plan("-n whole-shop").exits(0).says("2 unchanged").never_says("may be wrong");
    plan("-n whole-lost").exits(0).says("2 creations").says("Warning: the namespace may be wrong");

    // An object with no namespace is found either way, and tells where its release is.
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "whole-lost"}});
    case.chart(&[manifests[0].clone(), role]);
    case.helm(4, "upgrade shop ./chart -n whole-shop").exits(0);
    plan("-n whole-lost").exits(2).says("this input is the release whole-shop/shop");
}

#[test]
#[ignore = "live: run scripts/test"]
fn hooks_are_planned_by_their_events_and_are_never_missing() {
    let case = Case::new("whole-hooks");
    for tool in [Helm3, Helm4ServerSide] {
        let named = |role: &str| format!("{tool}-{role}");
        let pipeline = Pipeline::new(&case, tool, &named("app"));
        let manifests = [
            settings(&named("app"), "1"),
            hook(pod(&named("test"), "default"), "test"),
            hook(settings(&named("install"), "1"), "pre-install"),
            hook(settings(&named("upgrade"), "1"), "pre-upgrade,post-rollback"),
        ];

        for _install_and_two_upgrades in 0..3 {
            let uids = || manifests.each_ref().map(|one| case.api.get(one).map(|live| live["metadata"]["uid"].clone()));
            let (plan, before) = (case.ask("plan -f -", &manifests), uids());
            pipeline.deploy(&manifests);

            plan.exits(0);
            for (index, after) in uids().iter().enumerate().skip(1) {
                let real = if *after == before[index] { "skips" } else { "creates" };
                let planned = &plan.document["objects"][index]["plan"];
                plan.has("a hook's outcome", text(&planned["outcome"]), real);
                plan.has("that it is a hook", planned["hook"].is_array(), true);
            }
            case.ask("drift -f -", &manifests).exits(0).lacks_note("missing").mentions_one_of(&["(test)"]);
        }

        let input: String = manifests.iter().map(Value::to_string).collect();
        let shown = case.piping(&input, "plan -f - -o wide").says("(test hook): is not run").never_says("to create");
        shown.says("Hooks: 1 pre-install (not run), 1 pre-upgrade+post-rollback, 1 test (not run).");
        case.piping(&input, "plan -f -")
            .says(&format!("RUNS configmap/{tool}-upgrade (as a hook)"))
            .says("2 hooks that do not run");
    }

    // To kubectl the annotation means nothing.
    let manifests = [settings("plain", "1"), hook(settings("unhooked", "1"), "test")];
    case.csa(&manifests[0]);
    let plan = case.ask("plan -f -", &manifests);
    plan.has("the outcomes", by_name(&plan, "outcome"), table([("plain", "applies"), ("unhooked", "creates")]));
    case.ask("drift -f -", &manifests).exits(1).notes_that("missing", "");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hook_that_fails_the_upgrade_fails_the_plan() {
    let case = Case::new("whole-bad-hooks");
    for tool in [Helm3, Helm4ServerSide] {
        let name = tool.to_string();
        let pipeline = Pipeline::new(&case, tool, &name);
        let kept = hook(settings(&format!("{name}-kept"), "1"), "pre-install,pre-upgrade");
        let kept = annotated(kept, "helm.sh/hook-delete-policy", "hook-failed");
        pipeline.deploy(&[settings(&name, "1"), kept.clone()]);

        let invalid = hook(config_map(&format!("{name}-invalid"), json!({"not a key": "1"})), "pre-upgrade");
        for hook in [kept, invalid] {
            let manifests = [hook, settings(&name, "1")];
            let plan = case.ask("plan -f -", &manifests);
            plan.exits(pipeline.try_deploy(&manifests).is_err().into());
        }
    }

    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "runner"}});
    let runner = hook(pod("runner", "runner"), "post-install");
    case.ask("plan -f -", &[runner.clone(), account]).exits(0).gives(".plan.outcome", "creates");
    case.ask("plan -f -", &[runner]).exits(1).gives(".plan.outcome", "invalid");
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_a_failed_helm_3_revision_added_is_drift_after_a_good_upgrade() {
    let case = Case::new("whole-failed");
    let pipeline = Pipeline::new(&case, Helm3, "web");
    let good = [idle("web", json!({}))];
    pipeline.deploy(&good);

    let mut bad = idle("web", json!({"env": [{"name": "DEBUG", "value": "1"}], "imagePullPolicy": "IfNotPresent"}));
    bad["spec"]["minReadySeconds"] = 7.into();
    let invalid_job = object("batch/v1", "Job", "migrate", json!({"template": {"spec": {"containers": []}}}));
    pipeline.try_deploy(&[bad, invalid_job]).unwrap_err();
    pipeline.deploy(&good);
    assert_eq!(case.get("deploy/web")["spec"]["minReadySeconds"], 7);

    let variable = format!(r#"{APP}.env[name="DEBUG"]"#);
    for drift in [case.ask("drift deploy/web", &[]), case.ask("drift -f -", &good)] {
        drift.exits(1).finds(&[("added", ".spec.minReadySeconds", "leaves"), ("added", &variable, "leaves")]);
        drift.has("the causes", column(&drift.object["drift"]["changes"], "cause"), ["failed-revision"; 2]);
    }
    let plan = case.ask("plan -f -", &good);
    plan.has("what stays", column(&plan.object["plan"]["stays"], "path"), [".spec.minReadySeconds", &variable]);

    // Once Helm has pruned the failed revision, only what no default can be is still known.
    pipeline.helm_upgrade(3, "--history-max 2", &good).unwrap();
    case.ask("drift deploy/web", &[]).exits(1).finds(&[("added", &variable, "leaves")]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_claim_that_was_expanded_cannot_shrink_and_one_that_is_unbound_cannot_be_resized() {
    let case = Case::new("whole-claim");
    let sized = |name: &str, class: &str, size: &str| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": {"storage": size}}});
        object("v1", "PersistentVolumeClaim", name, spec)
    };
    let claim = |size| sized("data", "whole-claim", size);
    case.csa(&json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "whole-claim"},
        "provisioner": "example.com/none", "allowVolumeExpansion": true,
    }));
    let volume = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "whole-claim", "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/none"}});
    case.csa(&object("v1", "PersistentVolume", "whole-claim", volume));
    case.csa(&claim("1Gi"));
    case.csa(&sized("unbound", "none", "1Gi"));
    eventually("the claim is bound", || case.get("pvc/data")["status"]["phase"] == "Bound");

    case.kubectl(r#"patch pvc data -p '{"spec":{"resources":{"requests":{"storage":"3Gi"}}}}'"#);
    case.ask("drift pvc/data", &[]).finds(&[("changed", ".spec.resources.requests.storage", "fails")]);

    // An expansion that has not happened yet may be taken back, to more than the volume has.
    case.write("saved.json", case.kubectl("get pvc -o json --show-managed-fields"));
    for (manifest, code) in
        [(claim("1Gi"), 1), (claim("2Gi"), 0), (claim("4Gi"), 0), (sized("unbound", "none", "2Gi"), 1)]
    {
        case.try_kubectl("apply --dry-run=server", &manifest).exits(code);
        case.ask("plan -f - -i saved.json", &[manifest]).exits(code);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_estimate_refuses_what_the_server_does_to_a_definition_or_a_dying_object() {
    let case = Case::new("whole-refusals");
    let group = case.define_widgets(&["v1", "v2"]);
    let mut held = settings("held", "1");
    held["metadata"]["finalizers"] = json!(["example.com/a"]);
    case.csa(&held);
    case.kubectl("delete cm held --wait=false");

    let definition = case.get(&format!("crd/widgets.{group}"));
    case.write("saved.json", format!("{definition}{}", case.get("cm/held")));
    let defined = |change: &dyn Fn(&mut Value)| {
        let name = text(&definition["metadata"]["name"]);
        let mut manifest =
            object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, definition["spec"].clone());
        change(&mut manifest["spec"]);
        manifest
    };
    held["metadata"]["finalizers"] = json!(["example.com/a", "example.com/b"]);

    let rows = [
        (defined(&|spec| spec["scope"] = "Cluster".into()), "invalid"),
        (defined(&|spec| spec["versions"][0]["name"] = "v3".into()), "invalid"),
        (defined(&|spec| spec["versions"][1]["name"] = "v3".into()), "applies"),
        (held, "invalid"),
    ];
    for (manifest, outcome) in rows {
        let real = case.api.dry_run_forced_apply("definer", &manifest);
        assert_eq!(real.is_err(), outcome == "invalid", "{real:?}");
        case.ask("plan -f - -i saved.json --field-manager definer", &[manifest]).gives(".plan.outcome", outcome);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_plan_of_nothing_and_a_prune_of_no_unit_do_not_pass() {
    let case = Case::new("whole-nothing");
    let plain = settings("whole-nothing", "1");
    case.piping(r#"{"apiVersion": "v1", "kind": "List", "items": []}"#, "plan -f -").exits(2).says("no objects");
    case.piping(plain.to_string(), "plan -f - -l a=b").exits(2).says("no manifest matches -l a=b");

    case.write("saved.json", case.get("namespace/whole-nothing").to_string());
    case.piping(plain.to_string(), "plan -f - -i saved.json").exits(3).says("have none of these manifests");

    case.ssa("kubectl", &plain);
    case.piping(plain.to_string(), "plan -f - --prune").exits(2).says("cannot tell what is deleted");
    case.write("saved.json", case.kubectl("get cm whole-nothing -o json"));
    case.piping(plain.to_string(), "plan -f - -i saved.json").exits(3).says("managedFields");

    let of_shop = |name: &str| {
        let mut manifest = settings(name, "1");
        manifest["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "shop", "helm.sh/chart": "shop"});
        [manifest]
    };
    let pipeline = Pipeline::new(&case, Helm4ServerSide, "shop");
    case.ask("plan -f - --prune", &of_shop("shop-old")).exits(0);
    pipeline.deploy(&of_shop("shop-old"));

    let plan = case.ask("plan -f - --prune", &of_shop("shop-new"));
    plan.exits(1).has(
        "the outcomes",
        by_name(&plan, "outcome"),
        table([("shop-new", "creates"), ("shop-old", "deletes")]),
    );
    pipeline.deploy(&of_shop("shop-new"));
    assert_eq!(case.api.get(&of_shop("shop-old")[0]), None);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_reader_with_the_view_role_gets_an_estimate_that_passes_only_when_it_can_know() {
    let case = Case::new("whole-view");
    case.grant("get,list", "configmaps,deployments.apps");
    let as_viewer =
        |flags: &str, manifests: &[Value]| case.ask(&format!("plan -f - --context viewer {flags}"), manifests);

    let deployed = case.deploy(Helm3, &config_map("a", json!({"a": "1", "b": "1"})));
    let next = [deployed.named(&settings("", "2"))];
    as_viewer("", &next).exits(0).gives(".plan.source", "estimate").gives(".plan.outcome", "applies");

    let mismatched = deployment("new", json!({"selector": {"matchLabels": {"app": "other"}}}), json!({}));
    as_viewer("", std::slice::from_ref(&mismatched)).exits(1).gives(".plan.outcome", "invalid");
    case.try_kubectl("apply", &mismatched).exits(1);

    // Only the release says that the upgrade deletes this key.
    deployed.patch(json!({"data": {"b": "2"}}));
    as_viewer("", &next).exits(2).mentions_one_of(&["helm-release"]);
    case.ask("plan -f -", &next).exits(1);
    assert_eq!(deployed.apply(&next[0]).object["data"], json!({"a": "2"}));

    let with_secret = [next[0].clone(), secret("key", json!({"a": "1"}))];
    as_viewer("", &with_secret).exits(2);
    case.write("team.yaml", "{acceptUnseen: [{what: objects, kind: secrets, reason: CI may not}]}");
    as_viewer("--config team.yaml", &with_secret).exits(0).mentions_one_of(&["was not checked"]);
    as_viewer("--config team.yaml", &with_secret[1..]).exits(3);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_plan_does_not_pass_without_the_settings_of_its_kustomization() {
    let case = Case::new("whole-settings");
    case.grant("get,list", "configmaps");
    let deployed = case.deploy(Flux, &settings("a", "1"));
    let plan = |flags| deployed.plan_with(flags, &deployed.manifest);
    plan("").exits(0);

    plan("--context viewer").exits(2).mentions_one_of(&["deployer-settings"]);
    case.write("saved.json", deployed.live().to_string());
    plan("-i saved.json").exits(3).notes_that("not-read", "Kustomization");

    deployed.pipeline.configure(json!({"spec": {"images": [{"name": "app", "newTag": "2"}]}}));
    plan("").exits(2).mentions_one_of(&["flux build kustomization"]);
    let mut built = deployed.manifest.clone();
    built["metadata"]["labels"] = deployed.live()["metadata"]["labels"].clone();
    deployed.plan_with("", &built).exits(0);
}
