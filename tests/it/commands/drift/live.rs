//! `drift` against a real server.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

fn web(lab: &Lab) {
    lab.csa(&deployment(
        "web",
        json!({"replicas": 1}),
        json!({"env": [{"name": "A", "value": "1000m"}, {"name": "B", "value": "2"}]}),
    ));
}

#[test]
#[ignore = "live: run scripts/test"]
fn untouched_manifests_of_many_kinds_have_no_drift() {
    let lab = Lab::new("untouched");
    let file = project("tests/it/commands/drift/untouched.yaml").display().to_string();
    eventually("pods may be created", || lab.sh("kubectl get serviceaccount default").code == 0);
    lab.kubectl(&format!("apply -f {file}"));
    lab.settle("a");
    eventually("the role is aggregated", || lab.get("clusterrole/untouched")["rules"].is_array());
    for baseline in ["last-applied", "file"] {
        let document = lab.owners(&format!("drift -f {file} --baseline {baseline} -o json")).json();
        assert_eq!((items(&document["objects"]).len(), &document["errors"]), (29, &json!([])));
        for object in items(&document["objects"]) {
            assert_eq!(object["drift"], json!({"baseline": baseline, "changes": []}), "{}", object["kind"]);
        }
    }
    lab.owners(&format!("drift -f {file}")).exits(0).says("29 clean, 0 drifted, 0 not compared");
    lab.owners("drift deploy/a --all").exits(1).says("deployment.kubernetes.io/revision").never_says(".status");
}

/// The creator owns every default, and none of them is an addition.
#[test]
#[ignore = "live: run scripts/test"]
fn objects_that_were_created_and_then_applied_have_no_drift() {
    let lab = Lab::new("created");
    let manifests = include_str!("untouched.yaml").replace("untouched", "created");
    lab.write(
        "all.yaml",
        manifests
            .split("---\n")
            .filter(|manifest| {
                !manifest.contains("kind: Namespace") && !manifest.contains("kind: ReplicationController")
            })
            .collect::<Vec<_>>()
            .join("---\n"),
    );
    eventually("pods may be created", || lab.sh("kubectl get serviceaccount default").code == 0);
    lab.kubectl("create -f all.yaml");
    // Patching some of these spellings in is refused, so only the annotation is written.
    lab.kubectl("apply set-last-applied --create-annotation -f all.yaml");
    lab.owners("drift -f all.yaml --baseline last-applied --class kubectl=deployer").exits(0).says("27 clean");
    lab.kubectl("create cm extra --from-literal a=1 --from-literal b=2");
    lab.csa(&config_map("extra", json!({"a": "1"})));
    lab.owners("drift cm extra").exits(1).says(r#"added .data.b "2" kubectl-create"#);
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_text_is_compared_as_text_and_each_change_has_its_fate() {
    let lab = Lab::new("d2");
    web(&lab);
    lab.kubectl("set env deploy/web A=1 SKIP_AUTH=1 B-");
    lab.grant("get,list", "deployments.apps");
    let shown = lab.owners("drift deploy web --context viewer").exits(1);
    shown
        .says(r#"env[name="A"].value 1000m -> "1" kubectl-set next apply reverts it"#)
        .says(r#"env[name="SKIP_AUTH"] "1" kubectl-set next apply leaves it in place"#)
        .says(r#"env[name="B"] "2" author not recorded next apply reverts it"#);
    web(&lab);
    assert_eq!(
        rows(&lab.owners("drift deploy web -o json").exits(1).object()["drift"]["changes"]),
        [format!(r#"added {APP}.env[name="SKIP_AUTH"] kubectl-set"#)]
    );
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_rewritten_annotation_proves_nothing() {
    let lab = Lab::new("d4");
    lab.csa(&config_map("a", json!({"x": "1", "y": "1"})));
    let mut edited = lab.get("cm/a");
    edited["data"]["x"] = "2".into();
    lab.try_kubectl("replace", &edited).exits(0);
    lab.owners("drift cm a")
        .exits(1)
        .says("rewritten by kubectl-replace, so it proves nothing")
        .says(r#"edited .data.x "2" kubectl-replace"#);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_stale_annotation_gives_way_to_the_applier() {
    let lab = Lab::new("d5");
    for name in ["taken", "hotfix"] {
        lab.csa(&config_map(name, json!({"x": "1", "y": "1", "z": "1"})));
    }
    lab.raw_apply("gitops&force=true", &config_map("taken", json!({"x": "2", "y": "1", "z": "1"})));
    lab.owners("drift cm taken").exits(0).says("stale: gitops has applied since").never_says("changed");
    lab.owners("drift cm taken --baseline last-applied").exits(1).says("stale").says("changed .data.x");
    lab.raw_apply("oncall&force=true", &config_map("hotfix", json!({"x": "2"})));
    lab.owners("drift cm hotfix").exits(1).says(r#"changed .data.x "1" -> "2" oncall"#);
    lab.kubectl("annotate cm hotfix --overwrite kubectl.kubernetes.io/last-applied-configuration=oops");
    lab.owners("drift cm hotfix --baseline last-applied").exits(3).says("unreadable");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_value_that_admission_rewrote_is_said_to_be_so() {
    let lab = Lab::new("d6");
    lab.webhook("configmaps", |object| match object["data"].get("x") {
        Some(_) => json!({"allowed": true, "patch": [{"op": "add", "path": "/data/x", "value": "rewritten"}, {"op": "add", "path": "/data/injected", "value": "1"}]}),
        None => json!({"allowed": true}),
    });
    lab.csa(&config_map("a", json!({"x": "1"})));
    lab.owners("drift cm a")
        .exits(1)
        .says("kubectl-client-side-apply still owns it: probably admission")
        .never_says("injected");
    lab.owners("cm a").says(".data.injected <none>");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_is_the_baseline() {
    for (major, fate) in [(3, "reverts"), (4, "conflicts")] {
        let lab = Lab::new(&format!("d7-helm{major}"));
        for value in ["first", "second"] {
            lab.chart(&[
                deployment("web", json!({"replicas": 1}), json!({"resources": {"limits": {"cpu": 0.5}}})),
                config_map("web", json!({"x": value})),
            ]);
            lab.helm(major, "upgrade --install web ./chart").exits(0);
        }
        let clean = lab.owners("drift deploy/web cm/web -v").exits(0).says("2 clean, 0 drifted");
        assert_eq!(clean.stderr.matches("/secrets?").count(), 1, "a release is read once");
        lab.sh("kubectl scale deploy/web --replicas 2 && kubectl set env deploy/web DEBUG=1").exits(0);
        lab.owners("drift deploy web").exits(1).says("Drift from Helm release web, revision 2");
        let drift = lab.owners("drift deploy web -o json").object()["drift"].take();
        assert_eq!(
            rows(&drift["changes"]),
            [format!(r#"added {APP}.env[name="DEBUG"] kubectl-set"#), "changed .spec.replicas kubectl".into()]
        );
        assert_eq!(column(&drift["changes"], "nextApply"), [fate, "leaves"]);
        lab.grant("get,list", "deployments.apps");
        lab.owners("drift deploy web --context viewer")
            .exits(2)
            .says("you may not list secrets")
            .says("edited .spec.replicas");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn files_zero_values_secrets_and_config_files() {
    let lab = Lab::new("drift-files");
    let group = lab.define_widgets(&["v1"]);
    let widget = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "a"}, "spec": {"cpu": "1000m", "rules": [{"id": 1}]}});
    let mut web = deployment("web", json!({"paused": false, "replicas": 0}), json!({}));
    web["spec"]["template"]["spec"]["automountServiceAccountToken"] = false.into();
    web["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "ssd"});
    let manifests = json!({"apiVersion": "v1", "kind": "List", "items": [web, widget, secret("a", json!({"word": "first"})), config_map("a", json!({"app.conf": "a=1\nb=2\nc=3\n"}))]});
    lab.csa(&manifests);
    lab.piping(manifests.to_string(), "drift -f -").exits(0);
    lab.kubectl(r#"patch deploy web -p '{"spec":{"paused":true,"template":{"spec":{"automountServiceAccountToken":null,"nodeSelector":{"zone":"a"}}}}}'"#);
    lab.kubectl(&format!(r#"patch wg.{group} a --type merge -p '{{"spec":{{"cpu":"1"}}}}'"#));
    lab.kubectl(r#"patch secret a -p '{"stringData":{"word":"second"}}'"#);
    lab.kubectl(r#"patch cm a -p '{"data":{"app.conf":"a=1\nb=9\nc=3\n"}}'"#);
    lab.piping(format!("{manifests}{}", config_map("missing", json!({}))), "drift -f -")
        .exits(1)
        .says("changed .spec.paused false -> true")
        .says("removed .spec.template.spec.automountServiceAccountToken false")
        .says("added zone: a kubectl-patch next apply leaves it in place")
        .says(r#"changed .spec.cpu 1000m -> "1""#)
        .says("changed .data.word <hidden> -> <hidden, changed> kubectl-patch")
        .says("a=1 - b=2 + b=9 c=3")
        .says("declared, but does not exist")
        .says("0 clean, 5 drifted");
    // What was said about the next apply is what it does.
    lab.csa(&manifests);
    let left = lab.piping(manifests.to_string(), "drift -f - -o json").exits(1).json();
    assert_eq!(
        items(&left["objects"]).iter().flat_map(|object| rows(&object["drift"]["changes"])).collect::<Vec<_>>(),
        ["changed .spec.template.spec.nodeSelector kubectl-patch"]
    );
}

#[test]
#[ignore = "live: run scripts/test"]
fn random_edits_are_reported_exactly() {
    let lab = Lab::new("random-edits");
    let env = |name: &str| format!(r#"{APP}.env[name="{name}"]"#);
    let patch = |spec: &str| format!(r#"patch NAME -p '{{"spec":{spec}}}'"#);
    // Each edit has a field of its own, so any choice of them adds up.
    let edits = [
        ("scale NAME --replicas 2".into(), "changed .spec.replicas kubectl".into()),
        ("set image NAME app=app:2".into(), format!("changed {APP}.image kubectl-set")),
        ("set env NAME -c app A=9".into(), format!("changed {}.value kubectl-set", env("A"))),
        ("set env NAME -c app B-".into(), format!("removed {}", env("B"))),
        ("set env NAME -c app C=3".into(), format!("added {} kubectl-set", env("C"))),
        (
            "set resources NAME -c app --requests cpu=2".into(),
            format!("changed {APP}.resources.requests.cpu kubectl-set"),
        ),
        ("set resources NAME -c app --limits memory=1Gi".into(), format!("added {APP}.resources.limits kubectl-set")),
        ("label NAME new=1".into(), "added .metadata.labels.new kubectl-label".into()),
        ("label NAME old-".into(), "removed .metadata.labels.old".into()),
        ("annotate NAME a.b/c=1".into(), r#"added .metadata.annotations["a.b/c"] kubectl-annotate"#.into()),
        (patch(r#"{"minReadySeconds":5}"#), "changed .spec.minReadySeconds kubectl-patch".into()),
        (patch(r#"{"revisionHistoryLimit":3}"#), "added .spec.revisionHistoryLimit kubectl-patch".into()),
        (
            patch(r#"{"template":{"spec":{"initContainers":[{"name":"x","image":"x"}]}}}"#),
            r#"added .spec.template.spec.initContainers[name="x"] kubectl-patch"#.into(),
        ),
        (
            patch(r#"{"template":{"spec":{"containers":[{"name":"app","args":["a","b"]}]}}}"#),
            format!("changed {APP}.args kubectl-patch"),
        ),
    ];
    let mut expected = BTreeMap::new();
    for seed in 0..12 {
        let (mut rng, name) = (fastrand::Rng::with_seed(seed), format!("web-{seed}"));
        let container = json!({"args": ["a"], "resources": {"requests": {"cpu": 0.5}}, "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]});
        let mut manifest = deployment(&name, json!({"replicas": 0, "minReadySeconds": 0}), container);
        manifest["metadata"]["labels"] = json!({"old": "1"});
        lab.csa(&manifest);
        let mut chosen: Vec<&(String, String)> = edits.iter().filter(|_| rng.u8(..3) == 0).collect();
        rng.shuffle(&mut chosen);
        chosen.iter().for_each(|(edit, _)| _ = lab.kubectl(&edit.replace("NAME", &format!("deploy/{name}"))));
        let mut changes: Vec<_> = chosen.iter().map(|(_, change)| change.clone()).collect();
        changes.sort();
        expected.insert(name, changes);
    }
    let document = lab.owners("drift deploy -o json").exits(1).json();
    let found = |object: &Value| (text(&object["name"]), rows(&object["drift"]["changes"]));
    assert_eq!(items(&document["objects"]).iter().map(found).collect::<BTreeMap<_, _>>(), expected);
}
