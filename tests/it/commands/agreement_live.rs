//! A cluster and a saved copy of it give the same answers, and those agree with what kubectl then does.

use serde_json::{Value, json};

use crate::commands::agreement::{SPELLINGS, found, labelled_objects};
use crate::support::lab::*;
use crate::support::*;

#[test]
#[ignore = "live: run scripts/test"]
fn targets_and_paths_are_read_alike_live_and_saved() {
    let lab = Lab::new("spellings");
    let objects = labelled_objects();
    objects.iter().for_each(|object| lab.ssa("ci", object));
    lab.write("a.json", objects[0].to_string());
    lab.write("saved.json", lab.get("cm,svc").to_string());

    for (arguments, expected) in SPELLINGS {
        assert_eq!(found(&lab, arguments), expected, "{arguments}");
        assert_eq!(found(&lab, &format!("{arguments} -i saved.json")), expected, "{arguments}, saved");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn two_entries_under_one_name_can_fight() {
    let lab = Lab::new("namesakes");
    let manifest = deployment("web", json!({"replicas": 1}), json!({}));
    let patch = r#"patch deploy/web --field-manager kubectl -p '{"spec": {"replicas": 2}}'"#;

    for rival in ["scale deploy/web --replicas 2", patch] {
        lab.ssa("kubectl", &manifest);
        let watch = lab.watch("deploy/web --field .spec.replicas");
        for _ in 0..2 {
            lab.kubectl(rival);
            lab.ssa("kubectl", &manifest);
        }

        eventually("all four writes are seen", || lab.sh("grep -c changed out").stdout.trim() == "4");
        watch.interrupt().exits(0).says("Saw 4 changes and 1 fight");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn one_entry_does_not_fight_itself() {
    let lab = Lab::new("no-namesakes");
    let apply = |value: &str| lab.ssa("kubectl", &config_map("a", json!({"mode": value})));
    apply("red");

    let watch = lab.watch("cm/a");
    ["blue", "red", "blue", "last"].into_iter().for_each(apply);
    watch.wait_for("out", "last");
    watch.interrupt().exits(0).says("Saw 4 changes and 0 fights");
}

/// kubectl's second apply prunes all that the map held, and the null that is left does not fit the schema.
#[test]
#[ignore = "live: run scripts/test"]
fn a_refused_second_apply_shows_in_the_outcome_the_totals_and_the_exit_code() {
    let lab = Lab::new("second-apply");
    let group = lab.define_widgets(&["v1"]);
    let widget = |name: &str, spec: &Value| json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": name}, "spec": spec});
    // A plan that deletes what was client-side applied also exits 1.
    let table = [
        ("emptied", json!({"granularMap": {"a": "1"}}), json!({"granularMap": {}}), "invalid", 1),
        ("dropped", json!({"size": 1, "granularMap": {"a": "1"}}), json!({"size": 1}), "applies", 1),
        ("thinned", json!({"granularMap": {"a": "1", "b": "2"}}), json!({"granularMap": {"a": "1"}}), "applies", 1),
        ("grown", json!({"mode": "auto"}), json!({"mode": "auto", "granularMap": {"a": "1"}}), "applies", 0),
    ];

    lab.write("new.json", config_map("new", json!({})).to_string());

    for (name, applied, wanted, outcome, code) in table {
        lab.csa(&widget(name, &applied));
        lab.write("saved.json", lab.get(&format!("widgets.{group}/{name}")).to_string());
        lab.write("manifest.json", widget(name, &wanted).to_string());
        let is_refused = outcome == "invalid";

        for plan in ["conflicts -f manifest.json", "conflicts -f manifest.json -i saved.json"] {
            let report = lab.owners(&format!("{plan} -o json")).exits(code);
            assert_eq!(report.object()["plan"]["outcome"], outcome, "{name}: {plan}");

            // Only several objects get totals.
            let totals = lab.owners(&format!("{plan} -f new.json")).exits(code);
            assert_eq!(totals.stdout.contains("1 invalid"), is_refused, "{}", totals.stdout);
        }

        let real = lab.try_kubectl("apply --server-side", &widget(name, &wanted));
        assert_eq!(real.stderr.contains("Invalid value"), is_refused, "{name}: {}", real.stderr);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_node_port_from_the_first_dry_run_does_not_spoil_the_second() {
    let lab = Lab::new("trial-ports");
    let service = |name: &str, spec: Value| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec});
    let ports = json!([{"name": "a", "port": 80}, {"name": "b", "port": 81}]);
    let table = [("closed", json!({"ports": ports})), ("open", json!({"type": "NodePort", "ports": ports}))];

    for (name, wanted) in table {
        lab.csa(&service(name, json!({"type": "NodePort", "ports": [{"name": "old", "port": 79}]})));
        let wanted = service(name, wanted);

        let report = lab.piping(wanted.to_string(), "plan -f - --server-side -o json");
        assert_eq!(report.object()["plan"]["outcome"], "applies", "{}", report.stdout);
        assert_eq!(report.stdout.contains("allocated"), name == "open", "{}", report.stdout);

        lab.try_kubectl("apply --server-side", &wanted).exits(0).never_says("Warning");
        assert_eq!(lab.get(&format!("svc/{name}"))["spec"]["ports"][0]["nodePort"].is_number(), name == "open");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_node_port_that_only_moves_keeps_its_number() {
    let lab = Lab::new("moved-port");
    let service = |protocol: &str| {
        let spec = json!({"type": "NodePort", "ports": [{"name": "dns", "port": 53, "protocol": protocol}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"}, "spec": spec})
    };
    let number = || lab.get("svc/dns")["spec"]["ports"][0]["nodePort"].clone();
    lab.csa(&service("UDP"));

    let report = lab.piping(service("TCP").to_string(), "plan -f - --client auto").never_says("allocated");
    lab.csa(&service("TCP"));
    report.says(&format!("nodePort: {}", number()));
}

#[test]
#[ignore = "live: run scripts/test"]
fn of_two_entries_with_one_identity_an_estimate_reads_the_last() {
    let lab = Lab::new("twin-entries");
    let web = |replicas: u8| deployment("web", json!({"replicas": replicas, "paused": true}), json!({}));
    lab.try_kubectl("create", &web(0)).exits(0);
    lab.kubectl("scale deploy/web --replicas 0");

    let saved = lab.get("deploy/web");
    lab.write("saved.json", saved.to_string());
    let estimate = lab.piping(web(2).to_string(), "plan -f - -i saved.json");
    let real = lab.try_kubectl("apply --server-side", &web(2));
    assert_eq!(estimate.code, real.code, "{}{}{saved}", estimate.stdout, real.stderr);
}
