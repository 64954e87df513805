//! A side read that cannot be made at all, by any request, and that many objects need.

use serde_json::{Value, json};

use super::fixtures::*;
use super::judge::*;
use crate::support::lab::*;
use crate::support::relay::{Fault, Relay};
use crate::support::*;

/// Clean ConfigMaps that need no side read. There are two, so that totals are printed even if they alone are left.
const BYSTANDERS: [&str; 2] = ["plain", "simple"];

fn apply_bystanders(lab: &Lab) {
    lab.csa(&list(BYSTANDERS.map(|name| config_map(name, json!({"a": "1"})))));
}

/// Six ConfigMaps in three releases, one of them with a key removed, and the bystanders.
fn lab_with_releases(namespace: &str) -> Lab {
    let lab = Lab::new(namespace);
    install_releases(&lab, 3, 2);
    lab.kubectl(r#"patch cm release-1-0 -p '{"data": null}'"#);
    apply_bystanders(&lab);
    lab
}

/// Four HPAs that were applied in another version, one of them edited, and the bystanders.
fn lab_with_autoscalers(namespace: &str) -> Lab {
    let lab = Lab::new(namespace);
    apply_old_autoscalers(&lab, 4);
    apply_bystanders(&lab);
    lab
}

const DRIFT: &str = "drift cm,hpa --field-selector metadata.name!=kube-root-ca.crt";

/// The number before "clean" in the totals.
#[track_caller]
fn counted_as_clean(outcome: &Outcome) -> usize {
    let totals = outcome.stdout.lines().rfind(|line| line.contains(" drifted"));
    let before = totals.and_then(|totals| totals.split_once(" clean")).map(|(before, _)| before);
    let count = before.and_then(|before| before.rsplit(' ').next()?.parse().ok());
    count.unwrap_or_else(|| panic!("no totals in:\n{}", outcome.stdout))
}

fn relayed(lab: &Lab, flags: &str) -> Outcome {
    lab.owners(&format!("{DRIFT} --kubeconfig relayed {flags}"))
}

#[track_caller]
fn a_failure_is_an_error(lab: &Lab, read: &'static SideRead) {
    let relay = Relay::start(lab);
    let truth = relayed(lab, "-o json").exits(1).json();
    let plain = items(&truth["objects"]).iter().find(|object| object["name"] == "plain").unwrap();

    for fault in Fault::FAILURES {
        relay.fail(fault, |request| request.contains(read.request));

        let failed = relayed(lab, "-o json").exits(2);
        let document = failed.json();
        assert!(read.is_named_in(&document["errors"].to_string()), "{fault:?}: {document}");
        assert!(read.is_named_in(&failed.stderr), "{fault:?}: {}", failed.stderr);
        assert!(items(&document["objects"]).contains(plain), "{fault:?}: the rest was not done: {document}");

        assert_eq!(counted_as_clean(&relayed(lab, "").exits(2)), BYSTANDERS.len(), "{fault:?}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_release_that_cannot_be_read_is_an_error() {
    a_failure_is_an_error(&lab_with_releases("reads-release-fails"), &RELEASE);
}

#[test]
#[ignore = "live: run scripts/test"]
fn another_version_that_cannot_be_read_is_an_error() {
    a_failure_is_an_error(&lab_with_autoscalers("reads-version-fails"), &OLD_VERSION);
}

#[track_caller]
fn explains_once(outcome: &Outcome, read: &SideRead) {
    assert_eq!(messages(&outcome.stderr).len(), 1, "{}", outcome.stderr);
    assert!(read.is_named_in(&outcome.stderr), "{}", outcome.stderr);
}

/// `flags` make `read` forbidden. It hides the only drift, so it must be an error.
#[track_caller]
fn a_refusal_is_explained_and_not_clean(lab: &Lab, flags: &str, read: &SideRead) {
    let truth = lab.owners(&format!("{DRIFT} -o json")).exits(1).json();

    let refused = lab.owners(&format!("{DRIFT} {flags} -o json")).exits(2);
    explains_once(&refused, read);
    let document = refused.json();
    assert_eq!(items(&document["errors"]).len(), 1);
    assert_eq!(column(&document["objects"], "name"), column(&truth["objects"], "name"));
    for (real, object) in items(&truth["objects"]).iter().zip(items(&document["objects"])) {
        if BYSTANDERS.iter().any(|name| real["name"] == *name) {
            assert_eq!(object, real);
        } else {
            assert!(has_new_note(real, object) && admits_comparing_less(real, object), "{object}");
        }
    }

    let as_text = lab.owners(&format!("{DRIFT} {flags}")).exits(2);
    explains_once(&as_text, read);
    assert_eq!(counted_as_clean(&as_text), BYSTANDERS.len(), "{}", as_text.stdout);
}

fn let_viewer_read_all_but_secrets(lab: &Lab) {
    lab.grant("get,list", "configmaps,horizontalpodautoscalers.autoscaling");
}

#[test]
#[ignore = "live: run scripts/test"]
fn forbidden_releases_are_explained_once_and_never_clean() {
    let lab = lab_with_releases("reads-release-forbidden");
    let_viewer_read_all_but_secrets(&lab);

    a_refusal_is_explained_and_not_clean(&lab, "--context viewer", &RELEASE);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_forbidden_release_is_an_error_if_the_baseline_was_asked_for() {
    let lab = lab_with_releases("reads-release-asked-for");
    let_viewer_read_all_but_secrets(&lab);

    let refused = lab.owners(&format!("{DRIFT} --baseline helm --context viewer -o json")).exits(2);

    explains_once(&refused, &RELEASE);
    assert!(RELEASE.is_named_in(&refused.json()["errors"].to_string()), "{}", refused.stdout);
}

/// RBAC cannot tell versions apart, but a proxy or an authorization webhook can.
#[test]
#[ignore = "live: run scripts/test"]
fn a_forbidden_version_is_explained_once_and_never_clean() {
    let lab = lab_with_autoscalers("reads-version-forbidden");
    let relay = Relay::start(&lab);
    relay.fail(Fault::Forbidden, |request| request.contains(OLD_VERSION.request));

    a_refusal_is_explained_and_not_clean(&lab, "--kubeconfig relayed", &OLD_VERSION);
}

#[test]
#[ignore = "live: run scripts/test"]
fn why_says_that_it_could_not_look_for_an_autoscaler() {
    let lab = Lab::new("reads-autoscalers-forbidden");
    apply_web(&lab);
    apply_old_autoscalers(&lab, 1);
    lab.grant("get", "deployments.apps");
    let truth = lab.owners("why deploy/web .spec.replicas -o json").exits(0).says("scaler-0").object();

    let refused = lab.owners("why deploy/web .spec.replicas --context viewer -o json").exits(0);
    explains_once(&refused, &AUTOSCALERS);
    let object = refused.object();
    let is_new = |note: &&Value| !items(&truth["notes"]).contains(note);
    let note = items(&object["notes"]).iter().find(is_new).unwrap_or_else(|| panic!("no note in {object}"));

    lab.owners("why deploy/web .spec.replicas --context viewer").exits(0).says(&text(&note["message"]));
    // No autoscaler sets the image, so nothing is missing.
    lab.grant("list", "replicasets.apps");
    assert_eq!(lab.owners("why deploy/web image --context viewer").exits(0).stderr, "");
}
