//! `plan` against a real server.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

fn plan(lab: &Lab, manifest: &Value, flags: &str) -> Outcome {
    lab.piping(manifest.to_string(), &format!("plan -f - {flags}"))
}

#[track_caller]
fn plan_json(lab: &Lab, manifest: &Value, flags: &str, code: i32) -> Value {
    plan(lab, manifest, &format!("{flags} -o json")).exits(code).object()["plan"].take()
}

#[test]
#[ignore = "live: run scripts/test"]
fn kubectls_migration_deletes_what_no_dry_run_shows() {
    let lab = Lab::new("a1");
    lab.csa(&config_map("a", json!({"db": "1", "cache": "2"})));
    let extra = config_map("a", json!({"extra": "3"}));
    let expected = [
        "added .data.extra",
        "removed .data.cache kubectl-client-side-apply",
        "removed .data.db kubectl-client-side-apply",
    ];
    assert_eq!(rows(&plan_json(&lab, &extra, "--field-manager team-b", 1)["changes"]), expected);
    plan(&lab, &extra, "--field-manager team-b")
        .says("kubectl will take over all that kubectl-client-side-apply owns")
        .says("2 fields overwritten");
    assert_eq!(
        rows(&plan_json(&lab, &extra, "--field-manager team-b --client raw", 0)["changes"]),
        ["added .data.extra"]
    );
    lab.grant("get", "configmaps");
    let estimate = plan_json(&lab, &extra, "--field-manager team-b --context viewer", 1);
    assert_eq!(
        (rows(&estimate["changes"]), &estimate["source"]),
        (expected.map(String::from).to_vec(), &json!("estimate"))
    );
    lab.ssa("team-b", &extra);
    assert_eq!(lab.get("cm/a")["data"], extra["data"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn any_version_leftovers_stay_and_one_name_can_be_two_owners() {
    let lab = Lab::new("a2");
    lab.csa(&config_map("a", json!({"keep": "1", "old": "2"})));
    lab.raw_apply("gitops&force=true", &config_map("a", json!({"keep": "1", "old": "2"})));
    let kept = plan_json(&lab, &config_map("a", json!({"keep": "1"})), "--field-manager gitops --client raw", 0);
    assert_eq!(
        (rows(&kept["stays"]), rows(&kept["changes"])),
        (vec![".data.old kubectl-client-side-apply".into()], vec![])
    );
    assert!(text(&kept["advice"][0]).contains("force will not remove it"));

    lab.try_kubectl("create --field-manager ci", &config_map("b", json!({"a.b": "1"}))).exits(0);
    let shown = plan(&lab, &config_map("b", json!({"a.b": "2"})), "--field-manager ci").exits(1);
    shown
        .says(r#"conflict .data["a.b"] "1" -> "2" ci"#)
        .says("its Update and Apply entries are two owners")
        .says("--transfer ci --to ci");
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_map_that_holds_only_last_applied_is_no_leftover() {
    let lab = Lab::new("plain-reapply");
    let manifest = config_map("a", json!({"a": "1"}));
    lab.csa(&manifest);

    assert_eq!(plan_json(&lab, &manifest, "--client auto", 0)["stays"], json!([]));
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_autoscaler_is_named_and_omitting_is_safe_only_later() {
    let lab = Lab::new("a4");
    let (with, without) =
        (deployment("web", json!({"replicas": 2}), json!({})), deployment("web", json!({}), json!({})));
    lab.ssa("gitops", &with);
    lab.kubectl("autoscale deploy web --min 1 --max 5");
    plan(&lab, &with, "--field-manager gitops").exits(0).says("HPA web sets .spec.replicas").says("not safe yet");
    plan(&lab, &without, "--field-manager gitops")
        .exits(0)
        .says("reset .spec.replicas 2 -> 1")
        .says("--release gitops");
    lab.kubectl(r#"patch hpa web -p '{"spec":{"minReplicas":3}}'"#);
    eventually("the HPA scales", || lab.get("deploy/web")["spec"]["replicas"] == 3);
    let shown = plan(&lab, &with, "--field-manager gitops")
        .exits(1)
        .says("conflict .spec.replicas 3 -> 2 kube-controller-manager/scale");
    shown.says("an autoscaler").says("HPA web sets .spec.replicas, so the manifest should omit it. Once it does");
    lab.kubectl("delete hpa web");
    lab.kubectl("scale deploy web --replicas 0");
    plan(&lab, &with, "--field-manager gitops")
        .exits(0)
        .says("UNDOES edits that were made by hand changed .spec.replicas 0 -> 2");
}

#[test]
#[ignore = "live: run scripts/test"]
fn equivalent_values_get_the_spelling_that_avoids_the_conflict() {
    let lab = Lab::new("a5");
    let web = |cpu: &str, field: Value| {
        deployment(
            "web",
            json!({}),
            json!({"resources": {"limits": {"cpu": cpu}}, "env": [{"name": "A", "valueFrom": {"fieldRef": field}}]}),
        )
    };
    let manifest = web("1000m", json!({"fieldPath": "metadata.name"}));
    lab.ssa("first", &manifest);
    let conflicts = plan_json(&lab, &manifest, "--field-manager second", 1)["conflicts"].take();
    assert_eq!(column(&conflicts, "equivalent"), ["true", "true"]);
    plan(&lab, &manifest, "--field-manager second")
        .says(r#"Write "1", as it is stored"#)
        .says(r#"Write {"apiVersion":"v1","fieldPath":"metadata.name"}"#);
    plan(&lab, &web("1", conflicts[0]["live"].clone()), "--field-manager second").exits(0).says(": no change");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_invalid_result_is_traced_to_the_field_that_stays() {
    let lab = Lab::new("a6");
    let web = |spec: Value, probe: Value| deployment("web", spec, json!({"livenessProbe": probe}));
    lab.ssa("gitops", &web(json!({}), json!({"httpGet": {"path": "/", "port": 80}})));
    plan(
        &lab,
        &web(json!({"strategy": {"type": "Recreate"}}), json!({"httpGet": {"path": "/", "port": 80}})),
        "--field-manager gitops",
    )
    .exits(1)
    .says("The apply cannot remove what nobody owns");
    lab.kubectl(r#"patch deploy web --field-manager tuner -p '{"spec":{"template":{"spec":{"containers":[{"name":"app","livenessProbe":{"httpGet":{"path":"/x"}}}]}}}}'"#);
    let tcp = web(json!({}), json!({"tcpSocket": {"port": 80}}));
    assert_eq!(plan_json(&lab, &tcp, "--field-manager gitops", 1)["outcome"], "invalid");
    plan(&lab, &tcp, "--field-manager gitops")
        .says("may not specify more than 1 handler")
        .says("httpGet.path stays because tuner holds it");
    lab.try_kubectl("apply --server-side --force-conflicts --field-manager gitops", &tcp).exits(1);
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_4_over_a_helm_3_release() {
    let lab = Lab::new("a7");
    let chart = |image: &str, data: Value, probe: Value| {
        lab.chart(&[
            deployment("web", json!({"replicas": 1}), json!({"image": image, "livenessProbe": probe})),
            config_map("web", data),
        ]);
        lab.helm(4, "template web ./chart").exits(0).stdout
    };
    chart("app:1", json!({"a": "1", "old": "1"}), json!({"httpGet": {"port": 80}}));
    lab.helm(3, "install web ./chart").exits(0);
    let rendered = chart("app:2", json!({"a": "2"}), json!({"tcpSocket": {"port": 80}}));
    let plans = |code| lab.piping(&rendered, "plan -f - --client helm -o json").exits(code).json()["objects"].take();

    let quiet = plans(0);
    assert_eq!(rows(&quiet[0]["plan"]["changes"]), ["changed .data.a helm", "removed .data.old helm"]);
    assert_eq!(quiet[1]["plan"]["outcome"], "applies", "the old probe goes with Helm's own entry");
    assert!(!quiet.to_string().contains("helm.sh/release") && !quiet.to_string().contains("managed-by"));

    lab.sh(r#"kubectl scale deploy/web --replicas 3 && kubectl set env deploy/web DEBUG=1 && kubectl patch cm web -p '{"data":{"a":"hotfix"}}'"#).exits(0);
    let edited = plans(1);
    assert_eq!(rows(&edited[0]["plan"]["conflicts"]), [".data.a kubectl-patch"]);
    assert_eq!(rows(&edited[1]["plan"]["conflicts"]), [".spec.replicas kubectl"]);
    assert_eq!(rows(&edited[1]["plan"]["stays"]), [format!(r#"{APP}.env[name="DEBUG"] kubectl-set"#)]);
    lab.helm(4, "upgrade web ./chart --server-side=true --dry-run=server").exits(0);
    lab.helm(4, "upgrade web ./chart --server-side=true").exits(1).says(".data.a").says(".spec.replicas");
    lab.helm(4, "upgrade web ./chart --server-side=true --force-conflicts").exits(0);
    let web = lab.get("deploy/web");
    let container = &web["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        (&web["spec"]["replicas"], &container["env"][0]["name"], container["livenessProbe"].get("httpGet")),
        (&json!(1), &json!("DEBUG"), None)
    );
    assert_eq!(lab.get("cm/web")["data"], json!({"a": "2"}));
}

#[test]
#[ignore = "live: run scripts/test"]
fn string_data_overwrites_with_no_conflict() {
    let lab = Lab::new("a9");
    let manifest = secret("a", json!({"user": "first"}));
    lab.ssa("gitops", &manifest);
    lab.kubectl(r#"patch secret a -p '{"data":{"user":"c2Vjb25k"}}'"#);
    let shown = plan(&lab, &manifest, "--field-manager gitops").exits(0).says("stringData.KEY stands for data.KEY");
    shown.says("UNDOES edits that were made by hand changed .data.user <hidden> -> <hidden, changed> kubectl-patch");
    lab.piping(manifest.to_string(), "drift -f -").exits(1).says("kubectl-patch next apply reverts it");

    let both = secret("b", json!({"user": "first", "word": "second"}));
    lab.csa(&both);
    plan(&lab, &both, "--server-side").exits(0).says(": no change");
    lab.ssa("kubectl", &both);
    assert_eq!(rows(&plan_json(&lab, &secret("b", json!({"user": "first"})), "", 0)["stays"]), [".data.word"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_dropped_item_takes_other_managers_fields_and_an_untracked_object_conflicts() {
    let lab = Lab::new("plan-items");
    lab.ssa("gitops", &deployment("web", json!({}), json!({"env": [{"name": "A", "value": "1"}]})));
    lab.kubectl("set env deploy/web A=2");
    let changes =
        plan_json(&lab, &deployment("web", json!({}), json!({})), "--field-manager gitops", 1)["changes"].take();
    assert_eq!(
        rows(&changes),
        [
            format!(r#"removed {APP}.env[name="A"].name gitops"#),
            format!(r#"removed {APP}.env[name="A"].value kubectl-set"#)
        ]
    );
    lab.sh(r#"kubectl create cm a && kubectl patch cm a -p '{"data":{"x":"1"}}'"#).exits(0);
    assert_eq!(
        rows(&plan_json(&lab, &config_map("a", json!({"x": "2"})), "", 1)["conflicts"]),
        [".data.x before-first-apply"]
    );
}

#[test]
#[ignore = "live: run scripts/test"]
fn new_objects_are_creates_and_bad_ones_do_not_stop_the_rest() {
    let lab = Lab::new("plan-new");
    let manifests = "\
        {apiVersion: v1, kind: ConfigMap, metadata: {name: early, namespace: not-yet}}\n---\n\
        {apiVersion: v1, kind: Namespace, metadata: {name: not-yet}}\n---\n\
        {apiVersion: new.example.com/v1, kind: Gadget, metadata: {name: a}}\n---\n\
        {apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, dta: {}}\n---\n\
        {apiVersion: v1, kind: Nonsense, metadata: {name: a}}\n---\n\
        {apiVersion: v1, kind: ConfigMap, metadata: {name: lost, namespace: never}}\n---\n\
        apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: gadgets.new.example.com}\n\
        spec: {group: new.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets},\n  \
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}\n";
    lab.write("all.yaml", manifests);
    let document = lab.owners("plan -f all.yaml -o json").exits(2).json();
    let outcomes: Vec<_> = items(&document["objects"]).iter().map(|object| text(&object["plan"]["outcome"])).collect();
    assert_eq!(outcomes, ["invalid", "creates", "invalid", "invalid", "invalid", "creates"]);
    let shown =
        lab.owners("plan -f all.yaml").says("all.yaml, document 5 (line 9): the server has no kind \"Nonsense\"");
    shown
        .says("field not declared in schema")
        .says("all.yaml, document 4")
        .says("6 objects in 3 namespaces: not all of it could be planned")
        .says("it needs namespace/not-yet");
}

#[test]
#[ignore = "live: run scripts/test"]
fn advice_never_leads_to_a_loss_or_blames_the_wrong_field() {
    let lab = Lab::new("plan-advice");
    lab.csa(&config_map("a", json!({"x": "1"})));
    plan(&lab, &config_map("a", json!({"x": "2"})), "--field-manager ci").exits(1).says("Do not leave the field out");

    let pod = |image: &str, tolerations: Value| json!({"restartPolicy": "Never", "tolerations": tolerations, "containers": [{"name": "a", "image": image}]});
    let job = |image| json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": {"suspend": true, "template": {"spec": pod(image, json!([]))}}});
    lab.csa(&job("a"));
    plan(&lab, &job("b"), "--server-side")
        .exits(1)
        .says("immutable")
        .never_says("stays because")
        .never_says("--transfer");

    let mut tolerant = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": pod("a", json!([{"key": "a", "operator": "Exists"}]))});
    eventually("pods may be created", || lab.try_kubectl("apply", &tolerant).code == 0);
    tolerant["spec"].as_object_mut().unwrap().remove("tolerations");
    plan(&lab, &tolerant, "--server-side")
        .exits(1)
        .says("Every later apply of this manifest will fail")
        .never_says("--transfer");
    assert_eq!([0, 1].map(|_| lab.try_kubectl("apply --server-side", &tolerant).code), [0, 1]);

    let mut held = config_map("held", json!({}));
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    lab.ssa("ci", &held);
    lab.kubectl("delete cm held --wait=false");
    plan(&lab, &config_map("held", json!({})), "--field-manager ci").says("being deleted");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_role_that_grants_more_than_the_user_has_is_an_estimate_and_not_invalid() {
    let lab = Lab::new("plan-escalation");
    let role = |version: &str| {
        let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
        let metadata = json!({"name": "web", "labels": {"version": version}});
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": metadata, "rules": rules})
    };
    lab.ssa("ci", &role("1"));
    lab.grant("get,patch,create", "roles");

    let as_viewer = "-f - --context viewer -n plan-escalation";
    let plan = |flags: &str| lab.piping(role("2").to_string(), &format!("plan {as_viewer} {flags}"));
    plan("").exits(0).says("(estimate)").says("A deploy as the same user FAILS").never_says("INVALID");
    plan("--fail-on estimates").exits(1);

    lab.try_kubectl("apply --server-side --field-manager ci --context viewer -n plan-escalation", &role("2")).exits(1);
    lab.ssa("ci", &role("2"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_workload_that_keeps_old_configuration_is_named() {
    let lab = Lab::new("plan-outdated-pods");
    let one_key =
        |key: &str| json!({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "shop", "key": key}}}]});
    let release = |level: &str, image: &str| {
        [
            config_map("shop", json!({"level": level, "region": "eu"})),
            deployment("worker", json!({"replicas": 1}), one_key("level")),
            deployment("other-key", json!({"replicas": 1}), one_key("region")),
            deployment("stopped", json!({"replicas": 0}), one_key("level")),
            deployment(
                "web",
                json!({"replicas": 1}),
                json!({"image": image, "envFrom": [{"configMapRef": {"name": "shop"}}]}),
            ),
        ]
    };
    release("info", "app:1").iter().for_each(|manifest| lab.ssa("ci", manifest));

    let plan = |manifests: [Value; 5], format: &str| {
        let input: String = manifests.iter().map(Value::to_string).collect();
        lab.piping(input, &format!("plan -f - -o {format}")).exits(0)
    };
    for format in ["table", "wide", "json"] {
        plan(release("debug", "app:2"), format)
            .says("does not restart deployment.apps/worker, whose Pods keep old values");
    }
    plan(release("info", "app:2"), "table").never_says("does not restart");

    let mut stopping = release("debug", "app:2");
    stopping[1]["spec"]["replicas"] = 0.into();
    plan(stopping, "table").never_says("does not restart");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hook_is_validated_although_its_last_run_is_still_there() {
    let lab = Lab::new("plan-repeated-hook");
    let release = |restart_policy: &str| {
        let labels = json!({"job-name": "migrate"});
        let pod = json!({"restartPolicy": restart_policy, "containers": [{"name": "app", "image": "app:1"}]});
        let metadata = json!({"name": "migrate", "annotations": {"helm.sh/hook": "pre-upgrade"}});
        let spec = json!({"completions": 0, "template": {"metadata": {"labels": labels}, "spec": pod}});
        [
            config_map("shop", json!({})),
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}),
        ]
    };
    let plan = |manifests: &[Value]| {
        lab.piping(manifests.iter().map(Value::to_string).collect::<String>(), "plan -f - --for helm/shop")
    };
    lab.chart(&release("Never"));
    lab.helm(4, "install shop chart").exits(0);
    lab.ssa("helm", &release("Never")[1]);

    // The label names the real Job, and not the copy that the server is asked about.
    plan(&release("Never")).exits(0).says("RUNS job.batch/migrate");

    plan(&release("Always")).exits(1).says("INVALID job.batch/migrate").says("restartPolicy");
    lab.chart(&release("Always"));
    lab.helm(4, "upgrade shop chart").exits(1).says("restartPolicy");
}
