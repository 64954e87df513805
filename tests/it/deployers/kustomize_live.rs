//! `-k` with the real kubectl.

use serde_json::json;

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

/// A Deployment that reads a generated ConfigMap and a generated Secret.
fn write_generators(lab: &Lab, timeout: &str, password: &str) {
    let sources = json!([{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}}]);
    lab.write("app/web.yaml", deployment("web", json!({"replicas": 0}), json!({"envFrom": sources})).to_string());
    let kustomization = json!({
        "resources": ["web.yaml"],
        "configMapGenerator": [{"name": "settings", "literals": ["LOG=info", format!("TIMEOUT={timeout}")]}],
        "secretGenerator": [{"name": "login", "literals": [format!("pin={password}")]}],
    });
    lab.write("app/kustomization.yaml", kustomization.to_string());
}

fn generated_settings(lab: &Lab) -> String {
    let web = lab.get("deploy/web");
    text(&web["spec"]["template"]["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"])
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_plan_shows_what_a_generator_changes() {
    let lab = Lab::new("kustomized-plan");
    write_generators(&lab, "5", &format!("{MARKER}-old"));
    lab.kubectl("apply -k app");
    let old = generated_settings(&lab);
    write_generators(&lab, "500", &format!("{MARKER}-new"));

    for format in ["table", "wide", "markdown"] {
        let plan = lab.owners(&format!("plan -k app -o {format}")).exits(0);
        plan.says(&old).says("TIMEOUT").says("500").says("pin").never_says("LOG").never_says(MARKER);
    }

    let document = lab.owners("plan -k app -o json").exits(0).never_says(MARKER).json();
    let plan = &items(&document["objects"]).iter().find(|object| object["kind"] == "ConfigMap").unwrap()["plan"];
    let change = json!({"path": ".data.TIMEOUT", "change": "changed", "live": "5", "wanted": "500", "owners": []});
    assert_eq!(plan["replaces"], json!({"name": old, "changes": [change]}));
}

#[test]
#[ignore = "live: run scripts/test"]
fn no_apply_reverts_an_edit_to_a_generated_object_that_was_replaced() {
    let lab = Lab::new("kustomized-superseded");
    write_generators(&lab, "5", "a");
    lab.kubectl("apply -k app");
    let old = generated_settings(&lab);
    lab.kubectl(&format!(r#"patch cm/{old} -p '{{"data": {{"LOG": "debug"}}}}'"#));

    let next_apply = |flags: &str| {
        let report = lab.owners(&format!("drift cm/{old} -o json {flags}")).exits(1).object();
        text(&report["drift"]["changes"][0]["nextApply"])
    };
    assert_eq!(next_apply(""), "reverts");
    lab.owners(&format!("fix --keep=manifest cm/{old}")).exits(0).says("generator settings");

    write_generators(&lab, "500", "a");
    lab.kubectl("apply -k app");
    assert_eq!(next_apply(""), "leaves");
    lab.owners(&format!("drift cm/{old}")).says(&generated_settings(&lab)).never_says("Keep it");
    lab.kubectl("apply -k app");
    assert_eq!(lab.get(&format!("cm/{old}"))["data"]["LOG"], "debug");

    // After a rollback by hand, the manifests still have the newer one.
    let new = generated_settings(&lab);
    lab.kubectl(&format!(r#"patch cm/{new} -p '{{"data": {{"LOG": "debug"}}}}'"#));
    let back = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/envFrom/0/configMapRef/name", "value": old}]);
    lab.kubectl(&format!("patch deploy/web --type json -p '{back}'"));
    lab.owners(&format!("drift cm/{new} --fail-on reverts")).exits(1);
    lab.kubectl("apply -k app");
    assert_eq!(lab.get(&format!("cm/{new}"))["data"]["LOG"], "info");

    lab.grant("get,list", "configmaps");
    assert_eq!(next_apply("--context viewer -n kustomized-superseded"), "unknown");
}

#[test]
#[ignore = "live: run scripts/test"]
fn one_edit_is_kept_and_the_rest_put_back_under_a_generator() {
    let lab = Lab::new("kustomized-keep-one");
    write_generators(&lab, "5", "a");
    lab.kubectl("apply -k app");
    lab.kubectl("set image deploy/web app=app:hotfix");
    lab.kubectl("set env deploy/web DEBUG=1");

    for action in ["--revert", "--keep"] {
        lab.owners(&format!("fix {action} deploy/web --field image --field DEBUG"))
            .exits(2)
            .says("matches --field DEBUG");
    }

    // A whole manifest would name today's ConfigMap for good.
    let kept = lab.owners("fix --keep deploy/web --field image").exits(0).never_says(&generated_settings(&lab));
    lab.write("app/keep.yaml", kept.stdout);
    lab.sh("sed -i 's/^{/{patches: [{path: keep.yaml}], /' app/kustomization.yaml").exits(0);

    // Until the patch is deployed, the hotfix is still an edit, and an apply of the old files reverts it.
    lab.sh("kubectl-owners fix --revert -k app | sh").exits(0);
    let drift = lab.owners("drift deploy/web -o json").exits(1).object()["drift"].take();
    let hotfix = items(&drift["changes"]).iter().find(|change| change["live"] == "app:hotfix").unwrap();
    assert_eq!((&hotfix["owners"][0]["manager"], &hotfix["nextApply"]), (&json!("kubectl-set"), &json!("reverts")));

    lab.sh("sed -i 's/TIMEOUT=5/TIMEOUT=500/' app/kustomization.yaml").exits(0);
    lab.kubectl("apply -k app");
    assert_eq!(lab.get(&format!("cm/{}", generated_settings(&lab)))["data"]["TIMEOUT"], "500");
    assert_eq!(lab.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["image"], "app:hotfix");
    lab.owners("drift deploy/web").exits(0);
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
