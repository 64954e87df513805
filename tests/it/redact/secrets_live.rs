//! Against a real server, no command writes or prints a Secret.

use serde_json::json;

use super::secrets::{HOSTILE, MARKER, assert_all_safe, assert_completes_safely, assert_safe, secret_with, slips};
use crate::support::lab::*;
use crate::support::*;

/// Runs every command in every format, and then reads what the server says that we sent.
#[test]
#[ignore = "live: run scripts/test"]
fn any_version_nothing_is_written_and_nothing_leaks() {
    let lab = Lab::new("promises");
    let marked = |name: &str, suffix: &str| secret(name, json!({"word": format!("{MARKER}-{suffix}"), "more": MARKER}));
    let hostile = |suffix: &str| config_map("a", json!({"text": format!("{HOSTILE}\n{suffix}")}));
    lab.csa(&marked("a", "applied"));
    lab.csa(&hostile("applied"));
    lab.chart(&[marked("charted", "released")]);
    lab.helm(3, "install web ./chart").exits(0);
    let watch = lab.watch("secret,cm -o wide");
    for name in ["a", "charted"] {
        lab.kubectl(&format!(r#"patch secret {name} -p '{{"stringData":{{"word":"{MARKER}-patched"}}}}'"#));
    }
    lab.write("patch.json", hostile("patched").to_string());
    lab.kubectl("patch cm a --patch-file patch.json");
    watch.wait_for("out", "configmap/a");
    watch.wait_for("out", "secret/charted");
    assert_safe("watch", 0, &watch.interrupt());
    lab.webhook("secrets", |object| {
        let echo = format!("{HOSTILE} got {} in {object}", text(&object["data"]["word"]));
        json!({"allowed": object["metadata"]["name"] != "denied", "warnings": [format!("word is {}", object["data"]["word"])], "status": {"message": echo}})
    });
    let mut wrong_type = marked("wrong-type", "");
    wrong_type["data"] = json!([MARKER]);
    let mut not_base64 = marked("not-base64", "");
    not_base64["data"] = json!({"a": MARKER});
    let manifests = [
        marked("a", "wanted"),
        marked("new", ""),
        marked("denied", ""),
        wrong_type,
        not_base64,
        secret("a", json!({})),
        hostile("wanted"),
    ];
    lab.write("manifests.json", json!(manifests).to_string());
    let before = lab.get("secret,cm");

    let audit = format!("why secret/a .data .metadata -v --audit-log {}/audit.log", lab.cluster.display());
    let commands = [
        ("show secret,cm -v", 0),
        // Four of the manifests name no live object.
        ("show -f manifests.json -v", 2),
        ("drift secret,cm -v", 1),
        ("drift -f manifests.json -v", 1),
        ("plan -f manifests.json -v", 1),
        ("plan -f manifests.json --client helm -v", 1),
        ("plan -f manifests.json --field-manager x -v", 1),
        (&audit, 0),
        ("why cm/a text -v", 0),
        ("history cm,secret -v", 0),
        ("scan -v", 1),
        ("fix secret,cm -v", 0),
        ("fix secret/a cm/a --transfer '*' --to x -v", 0),
    ];
    assert_all_safe(&lab, &commands);
    lab.owners("plan -f manifests.json").exits(1).says("denied the request").says("<hidden>");

    assert_eq!(lab.get("secret,cm"), before);
    let requests = lab.audited_requests();
    assert!(requests.iter().any(|request| request["verb"] == "patch"));
    for request in requests {
        let is_dry_run = request["verb"] == "patch" && text(&request["requestURI"]).contains("dryRun=All");
        assert!(is_dry_run || ["get", "list", "watch"].contains(&text(&request["verb"]).as_str()), "{request}");
    }
}

/// Watches `objects` in every format while `edit` changes them.
fn assert_watched_safely(lab: &Lab, objects: &str, edit: impl Fn(&str)) {
    for format in ["table", "wide", "json"] {
        let watch = lab.watch(&format!("{objects} -o {format}"));
        edit(format);
        watch.wait_for("out", ".data.");
        assert_safe(format, 0, &watch.interrupt());
    }
}

/// Every command over `object` and `manifest.json`, where a patch has changed what both declare.
fn assert_safe_after_a_patch(lab: &Lab, object: &str) {
    let commands: [(&str, i32); 11] = [
        (&format!("show {object}"), 0),
        (&format!("drift {object} --all"), 1),
        ("drift -f manifest.json", 1),
        ("plan -f manifest.json --field-manager ci", 1),
        ("plan -f manifest.json --client helm --field-manager ci", 1),
        (&format!("why {object} .data .metadata"), 0),
        (&format!("history {object}"), 0),
        ("history", 0),
        ("scan cm,secret --manager '*'", 1),
        (&format!("fix {object}"), 0),
        (&format!("fix {object} --transfer kubectl-patch --to new"), 0),
    ];
    assert_all_safe(lab, &commands);
    assert_completes_safely(lab, &format!("why {object} ."), ".data");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_release_in_a_config_map_that_kubectl_restored_is_hidden() {
    let lab = Lab::new("restored-release");
    let release = |revision: &str| {
        let mut release = config_map("web.v1", json!({"release": format!("{MARKER}-{revision}")}));
        release["metadata"]["labels"] = json!({"owner": "helm"});
        release
    };
    lab.csa(&release("first"));
    assert_watched_safely(&lab, "cm/web.v1", |revision| lab.csa(&release(revision)));

    lab.kubectl(&format!("patch cm web.v1 -p '{}'", release("patched")));
    lab.write("manifest.json", release("wanted").to_string());
    assert_safe_after_a_patch(&lab, "cm/web.v1");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_former_password_in_a_charts_annotation_is_hidden() {
    let lab = Lab::new("former-password");
    let repeating = |version: &str| {
        let word = format!("{MARKER}-{version}");
        let mut secret = secret("db", json!({"word": word}));
        secret["metadata"]["annotations"] = json!({"url": format!("postgres://app:{word}@db/shop")});
        secret
    };
    lab.chart(&[repeating("released")]);
    lab.helm(3, "install web ./chart").exits(0);
    assert_watched_safely(&lab, "secret/db", |version| {
        lab.kubectl(&format!("patch secret db -p '{}'", repeating(version)));
    });

    lab.write("manifest.json", repeating("wanted").to_string());
    assert_safe_after_a_patch(&lab, "secret/db");
    lab.owners("drift secret/db").exits(1).says(".metadata.annotations.url <hidden> -> <hidden, changed>");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_password_that_slipped_into_a_key_is_hidden_in_the_servers_refusal() {
    let lab = Lab::new("slipped-password");
    lab.ssa("ci", &secret("db", json!({"a": "y"})));

    for slip in slips() {
        let update = secret_with(&slip);
        lab.write("manifest.yaml", format!("{update}\n---\n{}", update.replace("name: db", "name: new")));
        let commands = [
            ("drift -f manifest.yaml", 1),
            ("plan -f manifest.yaml", 1),
            ("plan -f manifest.yaml --client helm", 1),
            ("why -f manifest.yaml .data", 2),
        ];
        assert_all_safe(&lab, &commands);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_password_that_the_server_escapes_is_hidden_in_its_refusal() {
    let lab = Lab::new("escaped-password");
    for (number, password) in
        ["Xy9q&Hunter2", "<Xy9q>Hunter2", "Xy9q\"\\Hunter2\u{2028}x", "Xy9qé\tHunter2&"].iter().enumerate()
    {
        let job = |image: &str| {
            let container = json!({"name": "app", "image": image, "args": ["--password", password]});
            let template = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
            let metadata = json!({"name": format!("job-{number}")});
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"suspend": true, "template": template}})
        };
        lab.ssa("ci", &job("app:1"));
        lab.write("job.json", job("app:2").to_string());

        for format in ["table", "json", "markdown"] {
            lab.owners(&format!("plan -f job.json -o {format}")).exits(1).says("immutable").never_says("Hunter2");
        }
    }
}
