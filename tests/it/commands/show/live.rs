//! `show` against a real server.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_the_main_job_through_kubectl() {
    let lab = Lab::new("main-job");
    let mut manifest = config_map("test-cm", json!({"key": "some value"}));
    manifest["metadata"]["labels"] = json!({"test-label": "test"});
    lab.try_kubectl("apply --server-side", &manifest).exits(0);
    let shown = lab.sh("kubectl owners cm test-cm").exits(0).says("kubectl Apply 2");
    shown.says(".data.key kubectl some value").says(".metadata.labels.test-label kubectl test");
    let object = lab.sh("kubectl owners cm test-cm -o json").exits(0).object();
    assert_eq!(rows(&object["fields"]), [".data.key kubectl", ".metadata.labels.test-label kubectl"]);
    assert_eq!(field(&object, ".data.key")["owners"][0]["operation"], "Apply");
    let piped = lab.sh("kubectl get cm test-cm -o yaml --show-managed-fields | kubectl owners -o json").exits(0);
    assert_eq!(piped.object(), object);
    lab.sh("kubectl get cm test-cm -o yaml | kubectl owners").exits(0).says("--show-managed-fields");
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_targets_select_what_kubectl_get_selects() {
    let lab = Lab::new("targets");
    let group = lab.define_widgets(&["v1"]);
    lab.sh("for name in a b c d; do kubectl create cm $name --from-literal x=1; done; kubectl label cm a c pick=me")
        .exits(0);
    lab.csa(&deployment("a", json!({"replicas": 0}), json!({})));
    lab.kubectl("create service clusterip a --tcp 80");
    lab.kubectl("autoscale deploy a --max 2");
    lab.csa(&json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "a"}}));
    lab.write("names.json", format!("{}\n{}", config_map("b", json!({})), deployment("a", json!({}), json!({}))));
    lab.settle("a");
    let table = [
        "cm a b",
        "ConfigMap/a deploy/a",
        "configmaps,deployment a",
        "deploy.apps",
        "Deployment.v1.apps a",
        "deploy.app",
        "horizontalpodautoscalers.v1.autoscaling",
        "hpa",
        "all",
        "cm -l pick=me",
        "cm --field-selector metadata.name!=a --chunk-size 2",
        "-f names.json",
        "ns targets",
        "-n kube-system cm extension-apiserver-authentication",
        "cm -A -l pick=me",
        &format!("wg.{group}"),
        &format!("Widget.{group}/a"),
    ];
    for target in table {
        let theirs = lab.get(target);
        let theirs = theirs.get("items").cloned().unwrap_or(json!([theirs]));
        let identity = |object: &Value, named: &Value| {
            [&object["apiVersion"], &object["kind"], &named["namespace"], &named["name"]].map(text)
        };
        let theirs: Vec<_> = items(&theirs).iter().map(|object| identity(object, &object["metadata"])).collect();
        let ours = lab.owners(&format!("{target} -o json")).exits(0).json();
        assert!(!theirs.is_empty());
        assert_eq!(
            items(&ours["objects"]).iter().map(|object| identity(object, object)).collect::<Vec<_>>(),
            theirs,
            "{target}"
        );
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_errors_are_clear_and_the_rest_is_shown() {
    let lab = Lab::new("errors");
    lab.csa(&config_map("here", json!({"a": "1"})));
    let shown = lab.owners("deploymnt/a cm/gone cm/here").exits(2).says("configmap/here in errors");
    shown
        .says("did you mean deployments.apps?")
        .says(r#"configmaps "gone" not found in namespace errors"#)
        .says("-n picks another");
    lab.owners("cm here --context viewer").exits(2).says("is forbidden").says("auth can-i");
    lab.owners("cm here --token wrong").exits(2).says("did not accept your credentials");
    assert_eq!(lab.owners("deploy").exits(0).stderr, "No resources found in errors namespace.\n");
}

/// Where `path` leads in `value`. It follows our own syntax for the plain paths that this test makes.
fn locate<'v>(value: &'v mut Value, path: &str) -> &'v mut Value {
    if let Some(rest) = path.strip_prefix('.') {
        let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        return locate(&mut value[name], rest);
    }
    let Some((inside, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) else { return value };
    if let Ok(name) = serde_json::from_str::<String>(inside) {
        return locate(&mut value[name], rest);
    }
    let key = inside.split(',').map(|term| term.split_once('=').unwrap());
    *value =
        json!([key.map(|(name, literal)| (name, serde_json::from_str::<Value>(literal).unwrap())).collect::<Value>()]);
    locate(&mut value[0], rest)
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_the_server_conflicts_with_exactly_the_owners_that_we_list() {
    let lab = Lab::new("judge");
    let group = lab.define_widgets(&["v1"]);
    let container =
        json!({"resources": {}, "env": [{"name": "A", "value": "1"}], "ports": [{"containerPort": 80, "name": "web"}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"ports": [{"port": 53, "name": "dns"}]}});
    let spec = json!({"size": 1, "defaulted": {}, "granularMap": {"a.b/c": "1"}, "rules": [{"id": 20_000_000, "weight": 1, "value": "x"}], "free": {"a": {"b": true}}});
    let widget =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "a"}, "spec": spec});
    for manifest in [
        config_map("a", json!({"x": "1", "y.z": "2"})),
        deployment("a", json!({"strategy": {}}), container),
        service,
        widget,
    ] {
        let target = format!(
            "{}/a",
            if manifest["kind"] == "Widget" { format!("widgets.{group}") } else { text(&manifest["kind"]) }
        );
        lab.ssa("alice", &manifest);
        lab.ssa("bob", &manifest);
        lab.kubectl(&format!("label {target} by=hand"));
        if manifest["kind"] == "Deployment" {
            lab.sh("kubectl set image deploy/a app=app:2 && kubectl scale deploy/a --replicas 2 && kubectl set resources deploy/a --limits cpu=1").exits(0);
            lab.settle("a");
        }
        let object = lab.owners(&format!("{target} -o json")).exits(0).object();
        let mut checked = 0;
        for field in items(&object["fields"]) {
            let path = text(&field["path"]);
            let is_key = path
                .rsplit_once("].")
                .is_some_and(|(item, name)| item.rsplit('[').next().unwrap().contains(&format!("{name}=")));
            let other = match &field["value"] {
                _ if is_key || path.starts_with(".status") => continue,
                Value::String(_) if path.ends_with(".cpu") => json!("7"),
                Value::String(_) => json!("other"),
                Value::Number(_) => json!(77),
                Value::Bool(flag) => json!(!flag),
                _ => continue,
            };
            let mut probe =
                json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": {"name": "a"}});
            *locate(&mut probe, &path) = other;
            let answer = lab.raw_apply("probe&dryRun=All", &probe);
            assert!(answer["kind"] != "Status" || answer["code"] == 409 || answer["code"] == 422, "{answer}");
            let causes = answer["details"]["causes"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|cause| cause["reason"] == "FieldManagerConflict");
            let theirs: BTreeSet<_> =
                causes.map(|cause| text(&cause["message"]).split('"').nth(1).unwrap().to_string()).collect();
            assert_eq!(
                column(&field["owners"], "manager").into_iter().collect::<BTreeSet<_>>(),
                theirs,
                "{target} {path}"
            );
            checked += 1;
        }
        assert!(checked >= 3, "{target}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_a_custom_kind_is_read_with_the_servers_schema() {
    let lab = Lab::new("schema");
    let group = lab.define_widgets(&["v1"]);
    let spec = json!({"atomicMap": {"a": "b"}, "defaulted": {}});
    lab.ssa(
        "gitops",
        &json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "a"}, "spec": spec}),
    );
    let object = lab.owners(&format!("wg.{group} a -o json")).exits(0).object();
    assert_eq!(
        rows(&object["fields"]),
        [".spec.atomicMap gitops", ".spec.defaulted gitops", ".spec.defaulted.level", ".spec.mode"]
    );
    assert_eq!(
        [&field(&object, ".spec.atomicMap")["atomic"], &field(&object, ".spec.defaulted")["container"]],
        [true, true]
    );
    assert!(!object.to_string().contains("uncertain"));

    // However the server records free-form content, it is neither called unowned nor taken for drift.
    let free = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "b"}, "spec": {"mode": "x", "free": {"a": {"b": 1}}}});
    lab.ssa("gitops", &free);
    assert!(
        rows(&lab.owners(&format!("wg.{group} b -o json")).object()["fields"])
            .iter()
            .all(|row| row.ends_with(" gitops"))
    );
    lab.piping(free.to_string(), "drift -f -").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_entry_in_another_version_is_read_in_that_version() {
    let lab = Lab::new("versions");
    let spec = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"}, "maxReplicas": 5, "targetCPUUtilizationPercentage": 50});
    lab.csa(&json!({"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "a"}, "spec": spec}));
    assert_eq!(lab.owners("hpa.v1.autoscaling a -o json").exits(0).object()["apiVersion"], "autoscaling/v1");
    let object = lab.owners("hpa.v2.autoscaling a -o json").exits(0).object();
    let cpu = field(&object, ".spec.targetCPUUtilizationPercentage");
    assert_eq!((&cpu["value"], &cpu["apiVersion"], cpu.get("absent")), (&json!(50), &json!("autoscaling/v1"), None));
    assert_eq!(field(&object, ".spec.metrics")["uncertain"], true);
    assert_eq!(object["drift"], json!({"baseline": "last-applied", "changes": []}));
    lab.kubectl(r#"patch hpa.v2.autoscaling a --type json -p '[{"op":"replace","path":"/spec/metrics/0/resource/target/averageUtilization","value":70}]'"#);
    lab.owners("drift hpa.v2.autoscaling a").exits(1).says("changed .spec.targetCPUUtilizationPercentage 50 -> 70");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_warm_cache_means_one_request_even_if_kubectl_warmed_it() {
    let lab = Lab::new("requests");
    lab.csa(&deployment("web", json!({}), json!({})));
    lab.kubectl("set image deploy/web app=app:2");
    // Another test may have installed Argo CD, whose Applications are then listed.
    let requests = |flags: &str| {
        let log = lab.owners(&format!("deploy web -v {flags}")).exits(0).says("1 changed").stderr;
        log.lines().filter(|request| !request.contains("/applications")).count()
    };
    assert_eq!([requests(""), requests("--cache-dir ours"), requests("--cache-dir ours")], [1, 3, 1]);
    assert!(!lab.path("ours/discovery").exists(), "kubectl's cache is never written");
}

#[test]
#[ignore = "live: run scripts/test"]
fn completion_works_through_kubectl() {
    let lab = Lab::new("completion");
    lab.ssa("gitops", &config_map("settings", json!({"colour": "red"})));
    lab.sh(&format!("mkdir bin && ln -s {BINARY} bin/kubectl_complete-owners")).exits(0);
    let table = [
        ("dri", "drift"),
        ("configm", "configmaps"),
        ("cm se", "settings"),
        ("cm/se", "cm/settings"),
        ("-n comple", "completion"),
        ("--context ali", "alice"),
        ("drift --base", "--baseline"),
        ("plan --client h", "helm"),
        ("cm settings --manager ''", "gitops"),
        ("why cm/settings .d", ".data.colour"),
    ];
    for (typed, offer) in table {
        let printed = lab.sh(&format!("PATH=$PWD/bin:$PATH kubectl __complete owners {typed}")).exits(0).stdout;
        let values: Vec<_> = printed.lines().map(|line| line.split('\t').next().unwrap()).collect();
        assert_eq!(values, [offer, ":4"], "{typed}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn yaml_scalars_are_read_as_kubectl_reads_them() {
    let home = Home::new();
    let scalars = "0644 0o17 089 0x1F 0b101 1_000 +1 -0 1.0 1e3 1.5 .5 1. yes No on y N ~ Null 2024-01-01 12:30:45 1.2.3 1Gi 0x 1e - !!str\t1 '1'";
    let list: String =
        scalars.split(' ').filter(|scalar| *scalar != "-").map(|scalar| format!("  - {scalar}\n")).collect();
    let merges = "  base: &base {a: 1, b: 2}\n  after: {<<: *base, a: 3}\n  before: {a: 3, <<: *base}\n  both: {<<: [{a: 4}, *base]}\n  twice: {a: 1, a: 2}\n  keys: {1: a, on: b}\n";
    home.write("a.yaml", format!("apiVersion: a/v1\nkind: A\nmetadata: {{name: a}}\nspec:\n{merges}  list:\n{list}"));
    let theirs = home.sh("kubectl label --local -f a.yaml a=b -o json").exits(0).json();
    assert_eq!(yaml(&home.owners("-i a.yaml -o yaml").exits(0).stdout)["spec"], theirs["spec"]);
}

#[test]
#[ignore = "live: run scripts/test"]
#[cfg(target_os = "linux")]
fn the_deployment_of_helm_create_with_four_hand_edits_fits_a_screen() {
    for version in [3, 4] {
        let lab = Lab::new(&format!("one-screen-{version}"));
        let helm = std::env::var(format!("OWNERS_TEST_HELM{version}")).unwrap() + "/helm";
        lab.sh(&format!("{helm} create web && {helm} install web ./web")).exits(0);
        for edit in [
            "scale --replicas 4 deploy/web",
            "set env deploy/web DEBUG=1",
            "set image deploy/web web=a:2",
            "label deploy/web a=b",
        ] {
            lab.kubectl(edit);
        }
        lab.settle("web");

        let view = lab.on_terminal(80, "deploy web").exits(0);
        assert!(view.stdout.lines().count() <= 45, "{}", view.stdout);
        assert!(view.stdout.lines().all(|line| line.chars().count() <= 80), "{}", view.stdout);
        view.says("changed .spec.replicas 1 -> 4 kubectl/scale")
            .says(r#"added env[DEBUG] "1" kubectl-set"#)
            .says("labels.a b");
    }
}
