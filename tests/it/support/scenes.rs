//! Fixed runs of every command on the saved objects, which the snapshots and the compatibility test share.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::mock::{self, Mock};
use super::{Home, Outcome, project};

pub struct Scene {
    pub name: &'static str,
    pub arguments: &'static str,
    /// The command's formats besides JSON, which every command has.
    pub formats: &'static [&'static str],
}

const TABLES: &[&str] = &["table", "wide"];
const WITH_YAML: &[&str] = &["table", "wide", "yaml"];
const WITH_MARKDOWN: &[&str] = &["table", "wide", "markdown"];
const SCRIPT: &[&str] = &["script"];

const fn scene(name: &'static str, formats: &'static [&'static str], arguments: &'static str) -> Scene {
    Scene { name, arguments, formats }
}

pub const SCENES: &[Scene] = &[
    scene("show", WITH_YAML, "-i objects"),
    scene("show-narrowed", WITH_YAML, "-i objects deploy --manager 'kubectl-s*' --field containers"),
    scene("show-secrets", WITH_YAML, "-i objects secrets --show-secrets"),
    scene("show-missing", WITH_YAML, "-i sample/web.yaml cm/nowhere"),
    scene("show-folded", &["table"], "-i sample/rollouts.json deploy/shop"),
    scene("show-all", &["table"], "-i sample/rollouts.json deploy/shop --all"),
    scene("drift", WITH_MARKDOWN, "drift -i objects"),
    scene("drift-clean", WITH_MARKDOWN, "drift -i objects/deploy-csa-normalised.json"),
    scene("drift-file", WITH_MARKDOWN, "drift -i objects -f manifests/changes.yaml --ignore-field .spec.replicas"),
    scene("plan", WITH_MARKDOWN, "plan -i objects -f manifests/changes.yaml --client kubectl"),
    scene("plan-auto", WITH_MARKDOWN, "plan -i objects -f manifests/changes.yaml"),
    scene("plan-raw", WITH_MARKDOWN, "plan -i objects -f manifests/changes.yaml --client raw --field-manager gitops"),
    scene("plan-helm", WITH_MARKDOWN, "plan -i sample/web.yaml -f sample/manifest.yaml --client helm"),
    scene("why", TABLES, "why -i objects deploy/drifted image 'env[B]' .spec.replicas .spec.selector nowhere"),
    scene("why-unowned", TABLES, "why -i objects/deploy-empty-maps.json .spec.strategy limits"),
    scene("why-secret", TABLES, "why -i objects/secret-stringdata-ssa.json word"),
    scene("why-audited", TABLES, "why -i objects deploy/drifted image .spec.replicas --audit-log audit.log"),
    scene("history", WITH_MARKDOWN, "history -i sample/rollouts.json deploy/shop"),
    scene("history-namespace", WITH_MARKDOWN, "history -i sample/rollouts.json"),
    scene("scan", WITH_MARKDOWN, "scan -i objects"),
    scene("scan-manager", WITH_MARKDOWN, "scan -i objects --manager tuner"),
    scene("fix-suggestions", SCRIPT, "fix -i objects"),
    scene("fix-transfer", SCRIPT, "fix -i objects/deploy-empty-maps.json --transfer tuner --to gitops"),
    scene("fix-release", SCRIPT, "fix -i objects/configmap-shared.json --release bob --field .data.bob"),
    scene("fix-refused", SCRIPT, "fix -i objects/hpa-read-as-v2.json --rewrite-version v1=v2"),
    scene("watch", TABLES, "watch cm"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Screen {
    Pipe,
    /// 80 columns wide.
    Terminal,
    /// 120 columns wide.
    WideTerminal,
}

impl Scene {
    pub fn play(&self, flags: &str, screen: Screen) -> Outcome {
        let home = stage();
        let line = format!("exec kubectl-owners {} {flags} 2>stderr", self.arguments);
        home.write("line", format!("echo $$ >pid; {line}"));
        serve_watch(&home);

        let mut outcome = match screen {
            Screen::Pipe => home.sh("sh line"),
            Screen::Terminal => home.sh("script -qec 'stty cols 80 rows 60; sh line' /dev/null"),
            Screen::WideTerminal => home.sh("script -qec 'stty cols 120 rows 60; sh line' /dev/null"),
        };
        outcome.stdout = outcome.stdout.replace("\r\n", "\n");
        outcome.stderr = std::fs::read_to_string(home.path("stderr")).unwrap();
        outcome
    }
}

fn stage() -> Home {
    let mut home = Home::new();
    home.set("KUBECTL_OWNERS_NOW", "2026-12-25T05:00:00Z");
    for folder in ["tests/objects", "tests/manifests", "sample"] {
        home.sh(&format!("cp -r '{}' .", project(folder).display())).exits(0);
    }

    let log = [audit_event("alice", "?fieldManager=kubectl-set", None), audit_event("bob", "", Some("scale"))];
    home.write("audit.log", format!("{}\n{{\"cut\n{}\n", log[0], log[1]));
    home
}

fn audit_event(user: &str, query: &str, subresource: Option<&str>) -> Value {
    let object = json!({"apiGroup": "apps", "resource": "deployments", "namespace": "cases", "name": "drifted", "subresource": subresource});
    json!({
        "verb": "patch", "requestURI": format!("/apis/apps/v1/namespaces/cases/deployments/drifted{query}"),
        "user": {"username": user}, "userAgent": "kubectl/v1.34.3", "objectRef": object, "responseStatus": {"code": 200},
        "requestReceivedTimestamp": "2026-12-25T02:44:39.100000Z", "stageTimestamp": "2026-12-25T02:44:39.200000Z",
    })
}

/// `watch` reads no files, so a mock plays a fight to it, and presses Ctrl-C when it asks for more.
fn serve_watch(home: &Home) {
    let written_by = |manager: &str| {
        let entry = json!({"manager": manager, "operation": "Apply", "apiVersion": "v1", "fieldsV1": {"f:data": {"f:mode": {}}}});
        let metadata = json!({"name": "a", "namespace": "default", "resourceVersion": "1", "managedFields": [entry]});
        json!({"metadata": metadata, "data": {"mode": manager}})
    };
    let event = move |kind: &str, manager: &str| format!("{}\n", json!({"type": kind, "object": written_by(manager)}));

    let (asked, pid) = (AtomicUsize::new(0), home.path("pid"));
    let server = Mock::http(move |request| {
        mock::discovery(request).or_else(|| match asked.fetch_add(1, Ordering::SeqCst) {
            0 => mock::ok(
                json!({"kind": "ConfigMapList", "metadata": {"resourceVersion": "1"}, "items": [written_by("red")]}),
            ),
            1 => {
                let fight = ["blue", "red", "blue"].map(|manager| event("MODIFIED", manager)).concat();
                mock::reply(200, "", fight + &event("DELETED", "blue"))
            }
            _ => {
                Home::new().sh(&format!("kill -INT $(cat '{}')", pid.display()));
                None
            }
        })
    });

    let clusters = json!([{"name": "a", "cluster": {"server": format!("http://127.0.0.1:{}", server.port)}}]);
    let contexts = json!([{"name": "a", "context": {"cluster": "a"}}]);
    home.write("kubeconfig", json!({"current-context": "a", "clusters": clusters, "contexts": contexts}).to_string());
}
