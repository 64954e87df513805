//! `-k` with the real kubectl.

use crate::redact::secrets::{MARKER, assert_safe};
use crate::support::lab::*;
use crate::support::*;

const KUSTOMIZATION: &str = "commonLabels: {team: a}\ngeneratorOptions: {disableNameSuffixHash: true}\n\
                             configMapGenerator: [{name: app, literals: [colour=red]}]";

#[test]
#[ignore = "live: run scripts/test"]
fn every_command_takes_a_kustomization_whatever_its_folder_is_called() {
    let lab = Lab::new("kustomized");
    for folder in ["app", "--help", "-", "a b,$(touch x)"] {
        lab.write(&format!("{folder}/kustomization.yaml"), KUSTOMIZATION);
    }
    lab.owners("plan -k app").exits(0).says("1 creation").says("'commonLabels' is deprecated");
    lab.kubectl("apply --server-side -k app");

    lab.owners("drift -k --help").exits(0).says("No drift from kubectl kustomize ./--help");
    lab.owners("drift -k -").exits(0).says("No drift");
    lab.owners("drift -k 'a b,$(touch x)'").exits(0).says("kubectl kustomize 'a b,$(touch x)'");
    assert!(!lab.path("x").exists());
    lab.owners("drift -k gone -k app --baseline file -l team=a").exits(0);
    lab.owners("drift -k gone").exits(2).says("`kubectl kustomize gone` failed: must build at directory");

    let watch = lab.watch("-k app -o json");
    lab.kubectl(r#"patch cm app -p '{"data":{"colour":"blue","extra":"1"}}'"#);
    watch.wait_for("out", r#""context":"admin""#);
    drop(watch);

    let drift = lab.owners("drift -k app -o json").exits(1).object();
    assert_eq!(
        rows(&drift["drift"]["changes"]),
        ["added .data.extra kubectl-patch", "changed .data.colour kubectl-patch"]
    );
    lab.owners("-k app").exits(0).says(".data.colour");
    lab.owners("why -k app colour").exits(0).says("kubectl-patch");
    lab.owners("fix -k app --transfer kubectl-patch --to kubectl").exits(0).says("DELETE").says(".data.extra");

    let plan = lab.owners("plan -k app -o json").exits(1).object();
    let piped = lab.sh("kubectl kustomize app | kubectl-owners plan -f - -o json").exits(1).object();
    assert_eq!(plan["plan"], piped["plan"]);
}

/// A kustomization, and what must be said of it. `VALUE` stands for a secret.
const SLIPS: [(&str, &str); 12] = [
    (
        "secretGenerator: [{name: a, literals: [user=VALUE, VALUE]}]",
        "in the generator whose first key is user: a literal is not of the form key=value",
    ),
    ("secretGenerator: [{name: a, literals: [VALUE]}]", "a literal is not of the form key=value"),
    ("secretGenerator: [{name: a, files: [a=VALUE]}]", "no such file or directory"),
    ("secretGenerator: [{name: a, envs: [gone.env]}]", "in gone.env: no such file or directory"),
    ("secretGenerator: [{name: a, envs: [latin.env]}]", "a line is not UTF-8"),
    ("secretGenerator: [{name: a, literals: [*VALUE]}]", "starts with *"),
    ("secretGenerator: [{name: a, literal: [a=VALUE]}]", r#"unknown field "literal""#),
    ("secretGenerator: [{name: a, behavior: merge, literals: [a=VALUE]}]", "Secret a does not exist"),
    ("resources: [base]", "in base: a literal is not of the form key=value"),
    ("resources: [tagged.yaml]", "a value does not fit its tag"),
    ("patches: [{patch: 'data: {a: VALUE}'}]", "unable to parse SM or JSON patch"),
    ("patchesStrategicMerge: ['data: {a: VALUE}']", "PatchStrategicMergeTransformer: no such file"),
];

#[test]
#[ignore = "live: run scripts/test"]
fn a_slip_is_told_by_its_cause_and_place_without_any_value() {
    let lab = Lab::new("kustomize-slips");
    let write = |name: &str, text: &str| lab.write(&format!("app/{name}"), text.replace("VALUE", MARKER));
    write("base/kustomization.yaml", "secretGenerator: [{name: a, literals: [VALUE]}]");
    write("tagged.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: !!int VALUE}}");
    lab.write("app/latin.env", [b"a=", MARKER.as_bytes(), b"\xff"].concat());

    for (kustomization, cause) in SLIPS {
        write("kustomization.yaml", kustomization);
        for format in ["table", "json", "markdown"] {
            let outcome = lab.owners(&format!("drift -k app -o {format}")).says(cause).never_says("77 65 82");
            assert_safe(kustomization, 2, &outcome);
        }
    }
    lab.owners("drift -k app --show-secrets").exits(2).says(MARKER);
}
