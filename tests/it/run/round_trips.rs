//! Many objects cost a few requests, and one object costs one.

use serde_json::{Value, json};

use super::reads::fixtures::*;
use crate::support::lab::*;
use crate::support::relay::{Fault, Relay};
use crate::support::*;

struct Counted {
    outcome: Outcome,
    requests: Vec<String>,
}

impl Counted {
    /// Runs twice, and keeps the second run.
    fn with_warm_cache(lab: &Lab, relay: &Relay, arguments: &str) -> Self {
        let arguments = format!("{arguments} --kubeconfig relayed -o json");
        lab.owners(&arguments);
        relay.take_requests();

        let outcome = lab.owners(&arguments);
        Self { outcome, requests: relay.take_requests() }
    }

    /// Dry runs are not reads. If another test has installed Argo CD, its Applications may be listed once.
    #[track_caller]
    fn reads_at_most(self, most: usize) -> Outcome {
        let reads = self.requests.iter().filter(|request| request.starts_with("GET "));
        let (searches, reads): (Vec<_>, Vec<_>) = reads.partition(|request| request.contains("/applications"));
        assert!(searches.len() <= 1, "{searches:#?}");
        assert!((1..=most).contains(&reads.len()), "{} reads: {reads:#?}", reads.len());
        self.outcome
    }
}

fn names_where(document: &Value, holds: impl Fn(&Value) -> bool) -> Vec<String> {
    items(&document["objects"]).iter().filter(|object| holds(object)).map(|object| text(&object["name"])).collect()
}

fn drifted(document: &Value) -> Vec<String> {
    names_where(document, |object| !items(&object["drift"]["changes"]).is_empty())
}

fn fully_compared_with(baseline: &str, document: &Value) -> usize {
    names_where(document, |object| object["drift"]["baseline"] == baseline && object["drift"]["partial"] != true).len()
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_releases_of_a_namespace_are_read_together() {
    let lab = Lab::new("trips-releases");
    install_releases(&lab, 20, 3);
    edit_by_hand(&lab, "release-17-1");
    let relay = Relay::start(&lab);

    let one = Counted::with_warm_cache(&lab, &relay, "drift cm/release-17-1").reads_at_most(2).exits(1);
    assert_eq!(one.object()["drift"]["baseline"], "helm");

    let document = Counted::with_warm_cache(&lab, &relay, "drift cm").reads_at_most(4).exits(1).json();
    assert_eq!(fully_compared_with("helm", &document), 60);
    assert_eq!(drifted(&document), ["release-17-1"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn another_version_of_many_objects_is_read_by_list() {
    let lab = Lab::new("trips-versions");
    apply_old_autoscalers(&lab, 30);
    let relay = Relay::start(&lab);

    let one = Counted::with_warm_cache(&lab, &relay, "drift hpa/scaler-0").reads_at_most(2).exits(1);
    assert_eq!(column(&one.object()["drift"]["changes"], "path"), [".spec.targetCPUUtilizationPercentage"]);

    let document = Counted::with_warm_cache(&lab, &relay, "drift hpa").reads_at_most(4).exits(1).json();
    assert_eq!(fully_compared_with("last-applied", &document), 30);
    assert_eq!(drifted(&document), ["scaler-0"]);
}

/// `manifests.json` has 30 ConfigMaps and 30 Secrets. `map-7` was edited, and `map-20` is missing.
fn lab_with_manifests(namespace: &str) -> Lab {
    let lab = Lab::new(namespace);
    let maps = (0..30).map(|number| config_map(&format!("map-{number}"), json!({"a": "declared"})));
    let secrets = (0..30).map(|number| secret(&format!("secret-{number}"), json!({"a": "declared"})));
    let manifests = list(maps.chain(secrets));
    lab.write("manifests.json", manifests.to_string());

    lab.ssa("kubectl", &manifests);
    lab.ssa("kubectl", &config_map("undeclared", json!({"a": "1"})));
    edit_by_hand(&lab, "map-7");
    lab.kubectl("delete cm map-20");
    lab
}

#[track_caller]
fn has_the_drift_of_the_manifests(outcome: Outcome) {
    let document = outcome.exits(1).json();
    assert_eq!(items(&document["objects"]).len(), 60);
    assert_eq!(fully_compared_with("file", &document), 60);
    assert_eq!(drifted(&document), ["map-7", "map-20"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn drift_reads_the_objects_of_many_manifests_by_list() {
    let lab = lab_with_manifests("trips-drift");
    let relay = Relay::start(&lab);

    has_the_drift_of_the_manifests(Counted::with_warm_cache(&lab, &relay, "drift -f manifests.json").reads_at_most(4));
}

#[test]
#[ignore = "live: run scripts/test"]
fn plan_reads_the_objects_of_many_manifests_by_list() {
    let lab = lab_with_manifests("trips-plan");
    let relay = Relay::start(&lab);

    let document = Counted::with_warm_cache(&lab, &relay, "plan -f manifests.json").reads_at_most(4).exits(1).json();

    assert_eq!(names_where(&document, |object| object["plan"]["source"] == "server").len(), 60);
    assert_eq!(names_where(&document, |object| object["plan"]["outcome"] == "conflicts"), ["map-7"]);
    assert_eq!(names_where(&document, |object| object["plan"]["outcome"] == "creates"), ["map-20"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn one_object_is_still_read_by_its_name() {
    let lab = Lab::new("trips-one");
    let manifest = config_map("only", json!({"a": "declared"}));
    lab.ssa("kubectl", &manifest);
    lab.write("only.json", manifest.to_string());
    let relay = Relay::start(&lab);

    for arguments in ["cm/only", "drift cm/only", "drift -f only.json", "plan -f only.json"] {
        let counted = Counted::with_warm_cache(&lab, &relay, arguments);
        assert_eq!(counted.requests[0], "GET /api/v1/namespaces/trips-one/configmaps/only", "{arguments}");
        counted.reads_at_most(1).exits(0);
    }
}

/// An object that a failed list did not deliver must not pass for deleted.
#[test]
#[ignore = "live: run scripts/test"]
fn a_failed_list_of_declared_objects_is_made_up_for_or_is_an_error() {
    let lab = lab_with_manifests("trips-failed-list");
    let relay = Relay::start(&lab);

    for fault in Fault::FAILURES {
        relay.fail(fault, |request| request.contains("/secrets") && !request.contains("/secrets/"));
        let outcome = lab.owners("drift -f manifests.json --kubeconfig relayed -o json");

        let document = outcome.json();
        if items(&document["errors"]).is_empty() {
            has_the_drift_of_the_manifests(outcome);
        } else {
            outcome.exits(2);
            assert_eq!(drifted(&document), ["map-7", "map-20"], "{fault:?}");
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_user_who_may_not_list_gets_the_same_answers() {
    let lab = lab_with_manifests("trips-get-only");
    apply_old_autoscalers(&lab, 12);
    lab.grant("get,patch,create", "configmaps,secrets,horizontalpodautoscalers.autoscaling");
    let autoscalers: Vec<_> = (0..12).map(|number| format!("hpa/scaler-{number}")).collect();

    for arguments in ["drift -f manifests.json", "plan -f manifests.json", &format!("drift {}", autoscalers.join(" "))]
    {
        let truth = lab.owners(&format!("{arguments} -o json")).exits(1);
        let seen = lab.owners(&format!("{arguments} -o json --context viewer")).exits(1);

        assert_eq!(column(&seen.json()["objects"], "notes"), column(&truth.json()["objects"], "notes"), "{arguments}");
        for key in ["drift", "plan"] {
            assert_eq!(verdicts(&seen, key), verdicts(&truth, key), "{arguments}");
        }
        assert_eq!(seen.stderr, truth.stderr, "{arguments}");
    }
}

/// Without the advice, whose commands name the context.
fn verdicts(outcome: &Outcome, key: &str) -> Vec<Value> {
    let mut verdicts: Vec<_> = items(&outcome.json()["objects"]).iter().map(|object| object[key].clone()).collect();
    for verdict in verdicts.iter_mut().filter_map(Value::as_object_mut) {
        verdict.remove("advice");
    }
    verdicts
}
