//! What explains an object is looked for among the saved ones.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

/// A ConfigMap that was edited, and after it the record of its release.
fn dump_with_release() -> [String; 2] {
    let mut live = named("settings");
    live["metadata"]["namespace"] = "shop".into();
    live["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
    live["metadata"]["annotations"] =
        json!({"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "shop"});
    live["data"] = json!({"mode": "edited"});

    let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: released}}\n";
    let release = json!({"name": "web", "namespace": "shop", "version": 1, "manifest": manifest});
    let labels = json!({"owner": "helm", "name": "web", "version": "1", "status": "deployed"});
    let record = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "sh.helm.release.v1.web.v1", "namespace": "shop", "labels": labels},
        "data": {"release": STANDARD.encode(STANDARD.encode(gzipped(release.to_string().as_bytes())))},
    });
    [format!("{live}\n"), format!("{record}\n")]
}

#[test]
fn a_release_is_found_in_a_file_and_in_a_pipe() {
    let home = Home::new();
    let dump = dump_with_release().concat();
    home.write("dump.json", &dump);

    home.owners("drift cm/settings -i dump.json").exits(1).says("released -> edited");
    home.piping(&dump, "drift cm/settings -i -").exits(1).says("released -> edited");
    home.piping(gzipped(dump.as_bytes()), "drift cm/settings -i /dev/stdin").exits(1).says("released -> edited");
}

#[test]
fn a_release_that_a_dump_lacks_is_not_taken_for_gone() {
    let [live, _] = dump_with_release();
    Home::new().piping(live, "drift cm/settings -i -").exits(3).never_says("no deployed revision");
}
