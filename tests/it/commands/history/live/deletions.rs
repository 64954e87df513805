//! Deletions, and the requests that look like others, on what the real server logs at each level.

use super::*;
use crate::support::audit_log::{Level, save_log};

/// Oldest first, each event as `USER WHAT` and its changes.
#[track_caller]
fn told(lab: &Lab, target: &str, level: Level) -> Vec<String> {
    let what = |event: &Value| {
        let flag = ["created", "deleted", "markedForDeletion"].into_iter().find(|flag| event[flag] == true);
        let along_with = source(event, "audit").and_then(|source| source["deletedWith"].as_str());
        let words = [event["user"].as_str(), flag.or(event["verb"].as_str()), along_with];
        let words: Vec<_> = words.into_iter().flatten().map(String::from).chain(changes(event)).collect();
        words.join(" ")
    };
    events(lab, &format!("{target} {}", save_log(lab, level))).iter().rev().map(what).collect()
}

fn post(lab: &Lab, path: &str, body: Value) {
    lab.try_kubectl(&format!("create --context bob --raw /api/v1/namespaces/{}/{path}", lab.namespace), &body).exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_a_collection_or_a_namespace_took_with_it_is_deleted_by_that_user() {
    let lab = Lab::new("full-1");
    for name in ["chosen", "spared"] {
        lab.kubectl(&format!("create configmap {name} --from-literal k={name}"));
    }
    lab.kubectl("label configmap chosen tier=old");
    lab.kubectl(
        "create secret generic key --from-literal k=hunter2 --as system:serviceaccount:ci:x --as-group system:masters",
    );
    lab.kubectl("create role reader --verb get --resource pods");
    lab.kubectl("delete --context alice --raw '/api/v1/namespaces/full-1/configmaps?labelSelector=tier%3Dold'");
    lab.kubectl("delete --context alice --raw /apis/rbac.authorization.k8s.io/v1/namespaces/full-1/roles");

    lab.kubectl("delete namespace full-1 --context alice --dry-run=server");
    assert_eq!(told(&lab, "cm/spared", Level::Metadata), ["admin created added .data.k null spared"]);
    lab.kubectl("delete namespace full-1 --context bob");

    for level in [Level::Request, Level::RequestResponse] {
        let chosen = "alice deleted collection removed .data.k chosen null removed .metadata.labels.tier old null";
        assert_eq!(told(&lab, "cm/chosen", level)[2..], [chosen]);
        assert_eq!(told(&lab, "cm/spared --by bob", level), ["bob deleted namespace removed .data.k spared null"]);

        let overview = lab.owners(&format!("history --by bob -o csv {}", save_log(&lab, level))).exits(0);
        overview.says("bob,kubectl,full-1,secret/key,deleted,.data.k,<hidden>,,").never_says("aHVudGVy");
    }

    // With no bodies, nothing shows which objects had the label.
    assert_eq!(told(&lab, "role/reader", Level::Metadata), ["admin created", "alice deleted collection"]);
    let overview = lab.owners(&format!("history -o csv {}", save_log(&lab, Level::Metadata))).exits(0);
    let overview = overview.says("alice,kubectl,full-1,configmap/*,deleted,.,").says("with all that match tier=old");
    // Nor does anything show that the first deletion of the namespace was a dry run.
    overview
        .says(r#""one of: bob, alice",kubectl,full-1,secret/key,deleted,.,"#)
        .never_says("controllers,kube-controller-manager,full-1,pod/*");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_dry_run_deletes_nothing_and_a_finalizer_holds_a_deletion_back() {
    let lab = Lab::new("full-2");
    for name in ["kept", "later"] {
        lab.kubectl(&format!("create configmap {name}"));
        lab.kubectl(&format!("delete configmap {name} --dry-run=server --context bob"));
    }
    lab.kubectl("delete configmap later --context alice");

    for name in ["held", "released"] {
        let mut manifest = config_map(name, json!({}));
        manifest["metadata"]["finalizers"] = json!(["example.com/hold"]);
        lab.try_kubectl("create", &manifest).exits(0);
        lab.kubectl(&format!("delete configmap {name} --wait=false --context alice"));
    }
    lab.kubectl(r#"patch configmap released -p '{"metadata":{"finalizers":null}}'"#);

    eventually("Pods are admitted", || lab.sh("kubectl run stays --image app:1").code == 0);
    lab.kubectl("run goes --image app:1");
    for (name, options) in [("stays", json!({"dryRun": ["All"]})), ("goes", json!({}))] {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options});
        post(&lab, &format!("pods/{name}/eviction"), eviction);
    }

    for level in Level::ALL {
        let deeds = |target: &str| -> Vec<String> {
            let first_words = |row: &String| row.split(' ').take(2).collect::<Vec<_>>().join(" ");
            told(&lab, target, level).iter().map(first_words).filter(|row| !row.starts_with("controllers")).collect()
        };
        assert_eq!(deeds("cm/kept"), ["admin created"], "{level:?}");
        assert_eq!(deeds("cm/later"), ["admin created", "alice deleted"], "{level:?}");
        assert_eq!(deeds("cm/held"), ["admin created", "alice markedForDeletion"], "{level:?}");
        assert_eq!(deeds("cm/released"), ["admin created", "alice markedForDeletion", "admin patch"], "{level:?}");
        assert_eq!(deeds("pod/stays"), ["admin created"], "{level:?}");
        assert_eq!(deeds("pod/goes"), ["admin created", "bob deleted"], "{level:?}");

        let overview = lab.owners(&format!("history --by bob -o json {}", save_log(&lab, level))).exits(0).json();
        let with_events = items(&overview["objects"]).iter().filter(|object| object["history"] != json!([]));
        assert_eq!(column(&with_events.cloned().collect(), "name"), ["goes"], "{level:?}");
    }
    lab.kubectl(r#"patch configmap held -p '{"metadata":{"finalizers":null}}'"#);
}

#[test]
#[ignore = "live: run scripts/test"]
fn applies_merge_patches_and_json_patches_are_told_apart() {
    let lab = Lab::new("full-3");
    lab.ssa("ci", &config_map("settings", json!({"8080": "a", "shared": "1", "dropped": "1"})));
    lab.ssa("other", &config_map("settings", json!({"shared": "1"})));
    lab.ssa("ci", &config_map("settings", json!({"8080": "a"})));
    for key in ["c", "d"] {
        lab.kubectl(&format!("patch cm settings --type merge -p '{}'", config_map("settings", json!({key: "1"}))));
    }
    let operations = json!([
        {"op": "replace", "path": "/data/8080", "value": "b"},
        {"op": "move", "from": "/data/c", "path": "/data/e"},
        {"op": "copy", "from": "/data/d", "path": "/data/f"},
    ]);
    lab.kubectl(&format!("patch cm settings --type json -p '{operations}'"));

    let without_bodies = told(&lab, "cm/settings", Level::Metadata);
    assert_eq!(without_bodies[0].split(' ').nth(1), Some("created"), "{without_bodies:#?}");
    for level in [Level::Request, Level::RequestResponse] {
        let expected = [
            "admin created added .data.8080 null a added .data.dropped null 1 added .data.shared null 1",
            "admin patch",
            "admin patch removed .data.dropped 1 null",
            "admin patch added .data.c null 1",
            "admin patch added .data.d null 1",
            "admin patch changed .data.8080 a b removed .data.c 1 null added .data.e null 1 added .data.f null 1",
        ];
        assert_eq!(told(&lab, "cm/settings", level), expected, "{level:?}");
    }

    // By itself, the last patch still says which fields it touched.
    save_log(&lab, Level::Request);
    lab.sh(r#"grep -F '"op":"move"' Request.log >last.log"#).exits(0);
    let history = events(&lab, "cm/settings --audit-log last.log --by admin");
    let patch = history.iter().find(|event| event["verb"] == "patch").unwrap();
    let paths = column(&patch["changes"], "path");
    assert_eq!(paths, [".data.8080", ".data.c", ".data.e", ".data.f"]);
}
