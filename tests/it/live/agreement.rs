//! A cluster and a saved copy of it give the same answers, and those agree with what kubectl then does.

use serde_json::{Value, json};

use crate::agreement::{SPELLINGS, found, labelled_objects};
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

        for plan in ["plan -f manifest.json", "plan -f manifest.json -i saved.json"] {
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
