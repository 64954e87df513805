//! What real kubectl prints, and what a real server stores, read back.

use serde_json::json;

use crate::support::deep::{TOO_DEEP, nested};
use crate::support::lab::*;
use crate::support::*;

#[test]
#[ignore = "live: run scripts/test"]
fn kubectls_kyaml_reads_like_its_json() {
    let lab = Lab::new("kyaml");
    lab.csa(&config_map("a", json!({"text": "one ]\n  }, {\n  }],\n$ kubectl get cm\n\t\"q\" # it's", "y": "1"})));
    lab.csa(&config_map("b", json!({})));

    let read = |format: &str| {
        let get = format!("KUBECTL_KYAML=true kubectl get cm a b --show-managed-fields -o {format}");
        lab.sh(&format!("{get} | kubectl-owners -o json")).exits(0).json()
    };
    assert_eq!(column(&read("kyaml")["objects"], "name"), ["a", "b"]);
    assert_eq!(read("kyaml"), read("json"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_dump_reads_the_same_from_a_pipe_and_from_a_folder() {
    let lab = Lab::new("dump");
    let spec = json!({"containers": [{"name": "app", "image": "app"}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec});
    eventually("the namespace takes a Pod", || lab.try_kubectl("apply", &pod).code == 0);

    let dump = "cluster-info dump --namespaces dump";
    lab.write("dump.json", lab.kubectl(dump));
    lab.write("dump.yaml", lab.kubectl(&format!("{dump} -o yaml")));
    lab.kubectl(&format!("{dump} --output-directory folder"));
    lab.sh("grep -q '==== START logs' dump.json").exits(0);

    let expected = lab.owners("pods -R -i folder -o json").exits(0).object();
    assert_eq!(lab.owners("pods -i dump.json -o json").exits(0).object(), expected);
    assert_eq!(lab.owners("pods -i dump.yaml -o json").exits(0).object(), expected);
    lab.owners("scan -i folder").exits(2).says("subfolders were not read (dump)");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_manifest_that_is_too_deep_spoils_only_its_own_object_in_a_release() {
    let lab = Lab::new("deep-release");
    lab.chart(&[config_map("plain", json!({"a": "1"}))]);
    // The server drops the unknown field, so only the release is deep.
    let unknown = nested("[", "1", "]", 1000);
    lab.write(
        "chart/templates/deep.yaml",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: deep}}\nunknown: {unknown}\n"),
    );
    lab.helm(3, "install web chart --disable-openapi-validation").exits(0);

    lab.owners("drift cm plain --baseline helm").exits(0);
    let refused = lab.owners("drift cm deep --baseline helm").says(TOO_DEEP);
    assert_ne!(refused.code, 0);
}

#[test]
#[ignore = "live: run scripts/test"]
#[cfg(target_os = "linux")]
fn a_cluster_is_read_in_a_gigabyte_of_address_space() {
    let lab = Lab::new("address-space");
    let names: Vec<_> = (0..24).map(|number| format!("n{number}")).collect();
    let objects: Vec<_> = names.iter().map(|name| config_map(name, json!({"a": "1"}))).collect();
    lab.csa(&json!({"apiVersion": "v1", "kind": "List", "items": objects}));

    let shown = lab.sh(&format!("ulimit -v 1000000; kubectl-owners cm {} -o json", names.join(" "))).exits(0);
    assert_eq!(column(&shown.json()["objects"], "name"), names);
}
