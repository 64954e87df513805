//! What a terminal folds and shortens, and what it must not.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

fn entry(manager: &str, operation: &str, keys: &[String]) -> Value {
    let data: Value = keys.iter().map(|key| (format!("f:{key}"), json!({}))).collect();
    json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": {"f:data": data}})
}

fn keys(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number:02}")).collect()
}

/// Each key's value is `value-of-KEY`.
fn home_with(all_keys: &[String], entries: &[Value]) -> Home {
    let data: Value = all_keys.iter().map(|key| (key, format!("value-of-{key}"))).collect();
    let metadata = json!({"name": "a", "namespace": "shop", "managedFields": entries});
    let home = Home::new();
    home.write(
        "a.json",
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).to_string(),
    );
    home
}

fn listed_keys(outcome: &Outcome) -> BTreeSet<&str> {
    let fields = outcome.stdout.split("\nDrift").next().unwrap();
    fields.split_whitespace().filter_map(|word| word.strip_prefix("value-of-")).collect()
}

#[test]
fn only_what_one_deployer_or_controller_owns_alone_is_folded() {
    let [own, status, shared, edited, odd, unowned] =
        [("own", 40), ("ctl", 40), ("both", 15), ("hand", 15), ("odd", 3), ("none", 3)]
            .map(|(name, count)| keys(name, count));
    let home = home_with(
        &[&own[..], &status, &shared, &edited, &odd, &unowned].concat(),
        &[
            entry("gitops", "Apply", &[&own[..], &shared].concat()),
            entry("other", "Apply", &shared),
            entry("kube-controller-manager", "Update", &status),
            entry("kubectl-edit", "Update", &edited),
            entry("some-script", "Update", &odd),
        ],
    );

    let folded = home.on_terminal(80, "-i a.json").exits(0).says("gitops 40 more keys: own00, own01");
    let never_folded = [shared, edited, odd, unowned].concat();
    assert_eq!(listed_keys(&folded), never_folded.iter().map(String::as_str).collect());

    for flags in ["--all", "-o wide", "| cat"] {
        assert_eq!(listed_keys(&home.on_terminal(80, &format!("-i a.json {flags}"))).len(), 116, "{flags}");
    }
    assert_eq!(listed_keys(&home.on_terminal(80, "-i a.json --manager gitops")).len(), 55);
    assert_eq!(listed_keys(&home.on_terminal(80, "-i a.json --field own07")), ["own07"].into());
}

#[test]
fn a_small_object_lists_every_field() {
    let own = keys("own", 20);
    let home = home_with(&own, &[entry("gitops", "Apply", &own)]);
    assert_eq!(listed_keys(&home.on_terminal(80, "-i a.json").never_says("--all")).len(), 20);
}

#[test]
fn what_has_drifted_is_not_folded_even_where_its_deployer_still_owns_it() {
    let own = keys("own", 40);
    let home = home_with(&own, &[entry("gitops", "Apply", &own)]);
    let metadata = json!({"name": "a", "namespace": "shop"});
    let manifest =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"own07": "declared"}});

    let mut object: Value = serde_json::from_slice(&std::fs::read(home.path("a.json")).unwrap()).unwrap();
    object["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": manifest.to_string()});
    object["metadata"]["managedFields"] = json!([entry("kubectl-client-side-apply", "Update", &own)]);
    home.write("a.json", object.to_string());

    assert_eq!(listed_keys(&home.on_terminal(80, "-i a.json").says("39 more keys")), ["own07"].into());
}

#[test]
fn colour_into_a_pager_keeps_the_terminals_layout() {
    let home = Home::new();
    let line = format!("-i {} deploy/shop --color always", project("sample/rollouts.json").display());

    let paged = home.on_terminal(80, &format!("{line} | cat")).says("--all lists every field");
    assert_eq!(paged.stdout.lines().count(), home.on_terminal(80, &line).stdout.lines().count());
    home.owners(&line).never_says("--all lists every field");
}

/// A terminal's name for each field of each saved object is given back to `why`, which must find that field alone.
#[test]
fn why_takes_back_every_short_path() {
    let home = Home::new();
    let mut checked = 0;

    for file in files_in(&project("tests/objects"), ".json") {
        let input = format!("-i {}", file.display());
        let answers = home.on_terminal(400, &format!("why {input} .")).stdout;
        let headings = answers.lines().zip(answers.lines().skip(1)).filter(|(_, next)| next.starts_with("  Value"));
        let names: Vec<_> = headings.map(|(name, _)| name).collect();

        // Answers come in the order of asking, so a name that also reached another field would upset the order.
        let quoted: Vec<_> = names.iter().rev().map(|name| format!("'{}'", name.replace('\'', r"'\''"))).collect();
        let backwards = home.on_terminal(400, &format!("why {input} {}", quoted.join(" "))).exits(0).stdout;
        let mut returned: Vec<_> = backwards.lines().filter(|line| names.contains(line)).collect();
        returned.reverse();

        let is_nested = |name: &&str| {
            names.iter().any(|other| other != name && (other.starts_with(*name) || name.starts_with(other)))
        };
        let [sent, returned] =
            [&names, &returned].map(|list| list.iter().filter(|name| !is_nested(name)).collect::<Vec<_>>());
        assert_eq!(returned, sent, "{}", file.display());
        checked += sent.iter().filter(|name| !name.starts_with('.')).count();
    }
    assert!(checked > 100, "{checked}");
}

#[test]
fn no_line_of_a_command_is_wider_than_the_terminal() {
    let objects = project("tests/objects");
    let changes = project("tests/manifests/changes.yaml");
    for command in ["scan".into(), "drift".into(), format!("plan -f {}", changes.display())] {
        let outcome = Home::new().on_terminal(80, &format!("{command} -i {} 2>/dev/null", objects.display()));
        let too_wide =
            outcome.stdout.lines().filter(|line| line.chars().count() > 80 && !line.contains("changes.yaml"));
        assert_eq!(too_wide.collect::<Vec<_>>(), [""; 0]);
    }
}
