use serde_json::json;

use crate::safety::{HOSTILE, MARKER, assert_safe};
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
    assert_safe("watch", &watch.interrupt());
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

    let audit = format!("why secret/a .data .metadata --audit-log {}/audit.log", lab.cluster.display());
    let commands = [
        "secret,cm",
        "-f manifests.json",
        "drift secret,cm",
        "drift -f manifests.json",
        "plan -f manifests.json",
        "plan -f manifests.json --client helm",
        "plan -f manifests.json --field-manager x",
        &audit,
        "why cm/a text",
        "scan",
    ];
    for command in commands {
        for format in ["table", "wide", "json"] {
            assert_safe(command, &lab.owners(&format!("{command} -v -o {format}")).never_says("admin-token"));
        }
    }
    for command in [
        "secret,cm -o yaml",
        "fix secret,cm",
        "fix secret,cm --transfer '*' --to x",
        "fix secret,cm --transfer '*' --to x -o json",
    ] {
        assert_safe(command, &lab.owners(command));
    }
    lab.owners("plan -f manifests.json").says("denied the request").says("<hidden>");

    assert_eq!(lab.get("secret,cm"), before);
    let requests = lab.audited_requests();
    assert!(requests.iter().any(|request| request["verb"] == "patch"));
    for request in requests {
        let is_dry_run = request["verb"] == "patch" && text(&request["requestURI"]).contains("dryRun=All");
        assert!(is_dry_run || ["get", "list", "watch"].contains(&text(&request["verb"]).as_str()), "{request}");
    }
}
