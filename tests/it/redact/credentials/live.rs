//! Credentials in real objects, rollouts and server messages stay hidden.

use serde_json::{Value, json};

use super::table::{Row, assert_none_printed, credentials};
use super::{FORMATS_FOR_PEOPLE, assert_all_hide, formats_of, planted_config, planted_workload};
use crate::redact::secrets::{MARKER, assert_safe};
use crate::support::lab::*;
use crate::support::*;

#[test]
#[ignore = "live: run scripts/test"]
fn no_command_prints_a_credential_of_a_helm_release() {
    let lab = Lab::new("credentials");
    let planted = |version: &str| [planted_workload(version), planted_config(version)];
    for version in ["one", "second"] {
        lab.chart(&planted(version));
        lab.helm(3, "upgrade --install web ./chart").exits(0);
        lab.settle("web");
    }

    for format in FORMATS_FOR_PEOPLE {
        let watch = lab.watch(&format!("deploy,cm -o {format}"));
        planted(format).iter().for_each(|manifest| lab.csa(manifest));
        watch.wait_for("out", "DB_PASSWORD");
        watch.wait_for("out", "app.yaml");
        assert_safe("watch", 0, &watch.interrupt().says("password: <hidden, changed>"));
        lab.settle("web");
    }
    for position in ["env/0/value", "args/2"] {
        let path = format!("/spec/template/spec/containers/0/{position}");
        let patch = json!([{"op": "replace", "path": path, "value": format!("{MARKER}-patched")}]);
        lab.kubectl(&format!("patch deploy web --type json -p '{patch}'"));
        lab.settle("web");
    }

    lab.write("manifest.json", json!(planted("the-wanted")).to_string());
    let log = format!("--audit-log {}/audit.log", lab.cluster.display());
    let commands = [
        ("show deploy,rs,cm", 0),
        ("drift deploy,cm", 1),
        ("drift -f manifest.json", 1),
        ("plan -f manifest.json --field-manager ci", 1),
        ("why deploy/web .spec .metadata", 0),
        (&format!("why deploy/web env args {log}"), 0),
        ("why cm/web .data", 0),
        ("history deploy/web", 0),
        ("history cm/web", 0),
        (&format!("history deploy,cm {log}"), 0),
        (&format!("history {log}"), 0),
    ];
    assert_all_hide(&lab, &commands);
    lab.owners("why deploy/web DB_PASSWORD").says("Before <hidden>").says("Declared <hidden> in Helm release web");
    assert_safe("scan", 1, &lab.owners("scan deploy,cm --manager '*' -o wide"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_webhook_that_quotes_a_credential_is_still_understood() {
    let lab = Lab::new("quoted-credentials");
    lab.csa(&planted_config("live"));
    lab.webhook("configmaps", |object| {
        let key = text(&object["data"]["api-key"]);
        let message = format!("{key} is weak in {}, says the policy", object["data"]);
        json!({"allowed": object["metadata"]["name"] == "probe", "warnings": [format!("saw {key}")], "status": {"message": message}})
    });

    lab.write("manifest.json", planted_config("wanted").to_string());
    let plan = lab.owners("plan -f manifest.json").says("<hidden> is weak in").says("says the policy");
    assert_all_hide(&lab, &[("plan -f manifest.json", plan.code)]);
}

/// A custom resource whose `args` are a set, so that each is part of a path.
fn define_runners(lab: &Lab) {
    let args = json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"});
    let labels = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let spec = json!({"type": "object", "properties": {"args": args, "repos": labels}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "runners.credentials.example.com"},
        "spec": {
            "group": "credentials.example.com", "scope": "Namespaced", "names": {"plural": "runners", "kind": "Runner"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    lab.ssa("definer", &definition);
    eventually("its schema is published", || lab.sh("kubectl explain runners.spec.args").code == 0);
}

fn runner(spec: Value) -> Value {
    json!({"apiVersion": "credentials.example.com/v1", "kind": "Runner", "metadata": {"name": "a"}, "spec": spec})
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_credential_in_a_path_is_hidden_and_its_command_refuses_to_run() {
    let lab = Lab::new("credential-paths");
    define_runners(&lab);
    lab.ssa("ci", &runner(json!({"args": ["--fast"]})));
    let patch = json!({"spec": {"args": ["--fast", format!("--token={MARKER}"), "--password", MARKER]}});
    lab.kubectl(&format!("patch runner a --type merge -p '{patch}'"));

    assert_all_hide(&lab, &[("show runner/a", 0), ("drift runner/a", 1), ("why runner/a args", 0)]);
    assert_safe("scan", 1, &lab.owners("scan runners -o wide"));

    let advice = lab.owners("why runner/a args").stdout;
    let commands: Vec<_> = advice.split('`').filter(|part| part.starts_with("kubectl owners fix")).collect();
    assert!(commands.iter().all(|command| !command.contains("<hidden")), "{advice}");
    let pasted = lab.sh(commands.iter().find(|command| command.contains("${FIELD")).expect(&advice));
    assert!(pasted.code != 0 && pasted.stdout.is_empty());
    pasted.says("--show-secrets prints this path");

    let write =
        |manager: &str| lab.ssa(manager, &runner(json!({"repos": {format!("https://a:{MARKER}@git"): manager}})));
    write("red");
    let watch = lab.watch("runners");
    ["blue", "red", "blue"].into_iter().for_each(write);
    watch.wait_for("out", "fight");
    assert_safe("watch", 0, &watch.interrupt().says(r#"over .spec.repos["https://a:<hidden>@git"]"#));
}

/// One ConfigMap and one Deployment that hold all of `rows`.
fn holders(rows: &[Row]) -> [Value; 2] {
    let (mut data, mut containers) = (json!({"plain": "1"}), vec![json!({"name": "app", "image": "app:1"})]);
    for (number, row) in rows.iter().enumerate() {
        let mut container = json!({"name": format!("row-{number}"), "image": "app:1"});
        match row.place {
            "env" => container["env"] = json!([{"name": row.name, "value": row.text()}]),
            "args" => container["args"] = yaml(&row.text()),
            _ => data[format!("{number}-{}", row.name.replace('/', "."))] = row.text().into(),
        }
        containers.extend(matches!(row.place, "env" | "args").then_some(container));
    }

    let mut workload = deployment("web", json!({"replicas": 0}), json!({}));
    workload["spec"]["template"]["spec"]["containers"] = containers.into();
    [config_map("web", data), workload]
}

#[test]
#[ignore = "live: run scripts/test"]
fn neither_watch_nor_history_prints_a_credential_of_the_table() {
    let lab = Lab::new("credential-table");
    let mut rows = credentials();
    // Only its exact name tells what this file holds, and the names here are numbered.
    rows.retain(|row| row.name != "userlist.txt");
    let apply = |rows: &[Row]| {
        holders(rows).iter().for_each(|manifest| lab.ssa("ci", manifest));
        lab.settle("web");
    };

    apply(&[]);
    for format in formats_of("watch") {
        let watch = lab.watch(&format!("deploy,cm -o {format}"));
        apply(&rows);
        apply(&[]);
        watch.wait_for("out", "removed");
        assert_none_printed(&rows, "watch", &watch.interrupt().says("row-1").says("nginx.conf"));
    }

    let history = format!("history deploy --audit-log {}/audit.log", lab.cluster.display());
    for format in formats_of(&history) {
        assert_none_printed(&rows, format, &lab.owners(&format!("{history} -o {format}")).exits(0));
    }
    lab.owners(&format!("{history} -o json --show-secrets")).says(rows[0].value());
}

#[test]
#[ignore = "live: run scripts/test"]
fn yaml_with_a_hidden_value_cannot_be_applied() {
    let lab = Lab::new("redacted-yaml");
    lab.csa(&config_map("web", json!({"password": MARKER})));

    for verb in ["apply", "apply --validate=false", "apply --server-side --force-conflicts", "replace --force"] {
        let piped = lab.sh(&format!("kubectl-owners show cm/web -o yaml | kubectl {verb} -f -"));
        piped.exits(1).says("ConfigMap (redacted)");
    }
    lab.sh("kubectl-owners show cm/web -o yaml --show-secrets | kubectl apply -f -").exits(0);
    lab.sh("kubectl get cm web -o jsonpath={.data.password}").says(MARKER);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_password_that_only_an_old_rollout_names_is_hidden_in_the_change_cause() {
    let lab = Lab::new("rotated-password");
    let env = json!([{"name": "DB_PASSWORD", "value": MARKER}]);
    lab.ssa("ci", &deployment("web", json!({"replicas": 0}), json!({"env": env})));
    lab.settle("web");
    lab.kubectl("set env deploy/web DB_PASSWORD=second-password");
    lab.settle("web");
    lab.kubectl(&format!("annotate deploy/web 'kubernetes.io/change-cause=replaced {MARKER}'"));

    let why = "why deploy/web DB_PASSWORD .metadata.annotations";
    assert_all_hide(&lab, &[("history deploy/web", 0), (why, 0)]);
    lab.owners(why).says("replaced <hidden>");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_passphrase_in_a_recorded_patch_is_hidden_after_the_next_rotation() {
    let lab = Lab::new("recorded-password");
    let env = json!([{"name": "DB_PASSWORD", "value": "first-password"}]);
    let web = deployment("web", json!({"replicas": 0}), json!({"env": env}));
    lab.csa(&web);

    let path = "/spec/template/spec/containers/0/env/0/value";
    let label =
        "{op: add, path: /metadata/labels, value: {}}, {op: add, path: /metadata/labels/env, value: production}";
    for operation in [
        format!(r#"{{"op": "replace", "path": "{path}", "value" : "my \"correct horse"}}"#),
        format!("{{op: replace, path: {path}, value: correct horse battery}}"),
    ] {
        lab.kubectl(&format!("patch deploy/web --record --type json -p '[{operation}, {label}]'"));
        lab.csa(&web);
        lab.owners("deploy/web -o wide").says("--record").says("production").never_says("horse");
    }
}
