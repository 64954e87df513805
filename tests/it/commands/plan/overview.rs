//! The plan as a reviewer reads it.

use serde_json::{Value, json};

use crate::support::lab::{Lab, config_map, deployment};
use crate::support::*;

/// What a chart renders: `count` ConfigMaps and as many Deployments, with its version in every label and a checksum
/// in every Pod template. Only the first Deployment's image has the version.
fn rendered(count: usize, version: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    for number in 0..count {
        let name = format!("storefront-component-{number}");
        let image = format!("registry.example.com/shop/web:{}", if number == 0 { version } else { "1.0" });
        let labels =
            json!({"app": name, "helm.sh/chart": format!("shop-{version}"), "app.kubernetes.io/version": version});

        let mut workload = deployment(&name, json!({}), json!({"image": image}));
        let annotations = json!({"checksum/config": format!("{number}-{version}")});
        workload["spec"]["template"]["metadata"] = json!({"labels": labels, "annotations": annotations});
        for mut object in [workload, config_map(&name, json!({"a": "1"}))] {
            object["metadata"]["labels"] = labels.clone();
            objects.push(object);
        }
    }
    objects
}

#[test]
#[ignore = "live: run scripts/test"]
#[cfg(target_os = "linux")]
fn many_new_references_are_one_sentence_and_plain_values_keep_their_rows() {
    let lab = Lab::new("many-references");
    lab.csa(&deployment("web", json!({}), json!({})));
    let reference = |name| json!({"name": name, "valueFrom": {"configMapKeyRef": {"name": "settings", "key": name}}});
    let env: Value = ["A", "B", "C"].map(reference).into_iter().chain([json!({"name": "D", "value": "on"})]).collect();
    lab.write("next.json", deployment("web", json!({}), json!({"env": env})).to_string());

    let plan = lab.on_terminal(80, "plan -f next.json").exits(0);
    plan.says("Adds 3 variables with valueFrom: env[A]").says(r#"env[D] "on""#).never_says("settings");
    assert_eq!(lab.owners("plan -f next.json -o wide").stdout.matches("settings").count(), 3);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_image_that_many_workloads_share_comes_before_their_own_changes() {
    let lab = Lab::new("image-first");
    let workloads = |image: &str| {
        let container = |name| json!({"image": image, "env": [{"name": name, "value": image.len().to_string()}]});
        ["a", "b"].map(|name| deployment(name, json!({}), container(name)))
    };
    workloads("app:9").iter().for_each(|manifest| lab.csa(manifest));

    let plan = lab.piping(workloads("app:10").map(|one| one.to_string()).concat(), "plan -f -").exits(0).stdout;
    assert!(plan.find("app:10").unwrap() < plan.find("env[").unwrap(), "{plan}");
}

#[test]
#[ignore = "live: run scripts/test"]
#[cfg(target_os = "linux")]
fn a_helm_chart_bump_fits_a_screen_whatever_its_size() {
    for count in [1, 3, 20] {
        let lab = Lab::new(&format!("chart-bump-{count}"));
        lab.chart(&rendered(count, "1.5.0"));
        lab.helm(4, "install shop ./chart").exits(0);
        lab.chart(&rendered(count, "1.6.0"));
        lab.helm(4, "template shop ./chart --is-upgrade >next.yaml").exits(0);

        let restarts = if count == 1 { "1 restart".into() } else { format!("{count} restarts") };
        let plan = lab.on_terminal(80, "plan -f next.yaml --for helm/shop").exits(0);
        let lines: Vec<_> = plan.stdout.lines().collect();
        assert!(lines.len() <= 25 && lines.iter().all(|line| line.chars().count() <= 80), "{}", plan.stdout);
        assert_eq!(plan.stdout.matches("labels[helm.sh/chart]").count(), 2, "{}", plan.stdout);
        plan.says(&format!("revision 1 -> 2: {restarts}"))
            .says("RESTARTS deployment.apps/storefront-component-0")
            .says("web:1.6.0");

        let wide = lab.owners("plan -f next.yaml --for helm/shop -o wide").exits(0).stdout;
        assert_eq!(wide.matches(r#"labels["helm.sh/chart"]"#).count(), 3 * count, "{wide}");
        lab.helm(4, "uninstall shop").exits(0);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_plan_leads_with_its_verdict_and_then_goes_by_weight() {
    let lab = Lab::new("plan-by-weight");
    let data = |name: &str, value: &str| config_map(name, json!({"a": value, "b": "1"}));
    let web = |image: &str| deployment("web", json!({}), json!({"image": image}));
    lab.chart(&[data("a-changed", "1"), data("edited", "1"), data("z-dropped", "1"), web("app:1")]);
    lab.helm(3, "install shop ./chart").exits(0);
    lab.kubectl(r#"patch cm edited -p '{"data": {"a": "hotfix", "b": null}}'"#);

    lab.chart(&[data("a-changed", "2"), data("b-new", "1"), data("edited", "1"), web("app:2")]);
    lab.helm(3, "template shop ./chart --is-upgrade >next.yaml").exits(0);
    let in_order = [
        "1 deletion, 2 hand edits undone, 1 restart, 1 creation, 1 object changed, no conflict",
        "DELETES",
        "configmap/z-dropped",
        "UNDOES",
        "hotfix -> ",
        "had been removed",
        "RESTARTS",
        "app:1 -> app:2",
        "CREATES",
        "configmap/b-new",
        "CHANGES",
        "configmap/a-changed",
    ];
    for format in ["table", "markdown"] {
        let plan = lab.owners(&format!("plan -f next.yaml --for helm/shop -o {format}")).exits(1).stdout;
        assert!(plan.lines().next().unwrap().contains(in_order[0]), "{plan}");
        in_order
            .iter()
            .fold(plan.as_str(), |rest, text| rest.split_once(text).unwrap_or_else(|| panic!("{text}:\n{plan}")).1);
    }

    lab.owners("plan -f next.yaml --for helm/shop --fail-on undoes").exits(1);
    lab.helm(3, "upgrade shop ./chart").exits(0);
    lab.owners("plan -f next.yaml --for helm/shop --fail-on undoes").exits(0);
    assert_eq!(lab.get("cm/edited")["data"], json!({"a": "1", "b": "1"}));
}

#[test]
fn the_same_note_is_printed_once_and_different_values_are_not_folded() {
    let home = Home::new();
    let objects = |value: &dyn Fn(usize) -> String| -> Vec<_> {
        (0..40).map(|number| config_map(&format!("map-{number}"), json!({"a": value(number)}))).collect()
    };
    let saved = objects(&|_| "old".into())
        .into_iter()
        .map(|object| saved::SavedObject::new(object).applied_by("ci", &["data a"]));
    home.write("live.json", saved.map(|object| format!("{object}\n")).collect::<String>());
    let manifests = objects(&|number| if number == 7 { "odd".into() } else { "new".into() });
    home.write("next.json", manifests.iter().map(|object| format!("{object}\n")).collect::<String>());

    let plan = home.owners("plan -i live.json -f next.json --field-manager other").exits(1);
    assert_eq!(plan.stdout.matches("This is an estimate").count(), 1, "{}", plan.stdout);
    assert_eq!(plan.stdout.matches("old -> new").count(), 1, "{}", plan.stdout);
    plan.says("FAILS on 40 conflicting objects")
        .says("CONFLICTS configmap/map-7 conflict .data.a old -> odd")
        .says("CONFLICTS 39 objects");
}

#[test]
fn the_verdict_claims_no_absence_of_conflicts_without_managed_fields() {
    let home = Home::new();
    home.write(
        "dump.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop, uid: b}, data: {k: old}}",
    );
    home.write("next.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: new}}");

    home.owners("plan -i dump.yaml -f next.yaml --server-side").says("conflicts NOT KNOWN");
    home.owners("plan -i dump.yaml -f next.yaml --server-side=false").never_says("NOT KNOWN");
}
