//! A namespace of a test's own, in a real control plane.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::mock::{self, Mock};
use super::{Home, Outcome, eventually, project, run, yaml};

pub struct Lab {
    pub home: Home,
    pub namespace: String,
    pub cluster: PathBuf,
    is_private: bool,
}

impl Deref for Lab {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

fn shared_cluster() -> PathBuf {
    std::env::var("OWNERS_TEST_CLUSTER").expect("run the live tests with scripts/test").into()
}

fn cluster_script(arguments: &[&Path]) {
    assert!(Command::new(project("scripts/cluster")).args(arguments).status().unwrap().success());
}

impl Lab {
    pub fn new(namespace: &str) -> Self {
        Self::inside(shared_cluster(), namespace, false)
    }

    /// For a test that breaks the cluster, or needs it fresh.
    pub fn private(name: &str) -> Self {
        let cluster = shared_cluster().with_file_name(name);
        cluster_script(&[Path::new("up"), &cluster, &shared_cluster().join("bin")]);
        Self::inside(cluster, name, true)
    }

    fn inside(cluster: PathBuf, namespace: &str, is_private: bool) -> Self {
        let lab = Self { home: Home::new(), namespace: namespace.into(), cluster, is_private };
        let kubeconfig = std::fs::read_to_string(lab.cluster.join("kubeconfig")).unwrap();
        lab.write(
            "kubeconfig",
            kubeconfig.replace("{cluster: test,", &format!("{{namespace: {namespace}, cluster: test,")),
        );
        lab.kubectl(&format!("create namespace {namespace}"));
        lab
    }

    pub fn restart_api_server(&self) {
        cluster_script(&[Path::new("restart"), &self.cluster]);
    }

    pub fn port(&self) -> u16 {
        std::fs::read_to_string(self.cluster.join("port")).unwrap().trim().parse().unwrap()
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.sh(&format!("kubectl {arguments}")).exits(0).stdout
    }

    pub fn try_kubectl(&self, arguments: &str, manifest: &Value) -> Outcome {
        run(&mut self.command(&format!("kubectl {arguments} -f -")), manifest.to_string().as_bytes())
    }

    #[track_caller]
    pub fn csa(&self, manifest: &Value) {
        self.try_kubectl("apply", manifest).exits(0);
    }

    #[track_caller]
    pub fn ssa(&self, manager: &str, manifest: &Value) {
        self.try_kubectl(&format!("apply --server-side --force-conflicts --field-manager {manager}"), manifest)
            .exits(0);
    }

    /// One apply request, as a controller sends it. `query` starts with the manager's name.
    pub fn raw_apply(&self, query: &str, manifest: &Value) -> Value {
        let (version, kind) = (super::text(&manifest["apiVersion"]), super::text(&manifest["kind"]).to_lowercase());
        let root = if version.contains('/') { "apis" } else { "api" };
        let (port, name) = (self.port(), super::text(&manifest["metadata"]["name"]));
        let url = format!(
            "https://127.0.0.1:{port}/{root}/{version}/namespaces/{}/{kind}s/{name}?fieldManager={query}",
            self.namespace
        );
        let headers = "-H 'Authorization: Bearer admin-token' -H 'Content-Type: application/apply-patch+yaml'";
        let line = format!(
            "curl -sS --cacert {}/certs/apiserver.crt -X PATCH {headers} --data-binary @- '{url}'",
            self.cluster.display()
        );
        run(&mut self.command(&line), manifest.to_string().as_bytes()).exits(0).json()
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {object} -o json --show-managed-fields"))).unwrap()
    }

    /// Waits until the controller has written its status, so that the object is at rest.
    pub fn settle(&self, deployment: &str) {
        let mut last = Value::Null;
        eventually("the Deployment comes to rest", || {
            let now = self.get(&format!("deploy/{deployment}"));
            now["status"]["observedGeneration"] == now["metadata"]["generation"]
                && std::mem::replace(&mut last, now.clone()) == now
        });
    }

    /// Lets `viewer` use these verbs on these resources in this namespace.
    pub fn grant(&self, verbs: &str, resources: &str) {
        let name = format!("{verbs}-{resources}").replace([',', '.'], "-");
        self.kubectl(&format!("create role {name} --verb {verbs} --resource {resources}"));
        self.kubectl(&format!("create rolebinding {name} --role {name} --user viewer"));
        let [verb, resource] = [verbs, resources].map(|list| list.split(',').next().unwrap());
        eventually("the role takes effect", || {
            self.sh(&format!("kubectl auth can-i {verb} {resource} --context viewer")).code == 0
        });
    }

    /// Defines the kind Widget in a group of this namespace's own, and returns that group.
    pub fn define_widgets(&self, versions: &[&str]) -> String {
        let group = format!("{}.example.com", self.namespace);
        let schema = yaml(include_str!("widget-schema.yaml"));
        let subresources =
            json!({"status": {}, "scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}});
        let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "subresources": subresources, "schema": {"openAPIV3Schema": schema}});
        let names = json!({"plural": "widgets", "singular": "widget", "kind": "Widget", "shortNames": ["wg"]});
        let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": versions.iter().map(version).collect::<Value>()});
        let metadata = json!({"name": format!("widgets.{group}")});
        self.ssa("definer", &json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}));
        eventually("the kind is served", || self.sh(&format!("kubectl get widgets.{group}")).code == 0);
        eventually("its schema is published", || {
            self.sh(&format!("kubectl explain widgets.spec.size --api-version {group}/{}", versions[0])).code == 0
        });
        group
    }

    /// Sends this namespace's writes of `resource` to `review`, which returns the response's fields.
    pub fn webhook(&self, resource: &str, review: impl Fn(&Value) -> Value + Send + Sync + 'static) {
        mock::certificate(self, "webhook", mock::FOR_LOOPBACK);
        let server = Mock::https(self, "webhook", move |request| {
            let request = serde_json::from_slice::<Value>(&request.body).unwrap()["request"].take();
            let mut response = review(&request["object"]);
            response["uid"] = request["uid"].clone();
            if let Some(patch) = response.get("patch") {
                (response["patch"], response["patchType"]) =
                    (STANDARD.encode(patch.to_string()).into(), "JSONPatch".into());
            }
            mock::ok(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
        });
        let client = json!({"url": format!("https://127.0.0.1:{}/", server.port), "caBundle": STANDARD.encode(std::fs::read(self.path("webhook.crt")).unwrap())});
        let webhook = json!({
            "name": "test.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": client,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": [resource]}],
        });
        let kind = "MutatingWebhookConfiguration";
        self.csa(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": self.namespace}, "webhooks": [webhook]}));
        let create = if resource == "secrets" { "secret generic" } else { "configmap" };
        eventually("the webhook is called", || {
            self.sh(&format!("kubectl create {create} probe --dry-run=server")).code >= 0 && server.count("POST") > 0
        });
    }

    /// A chart whose only template is these manifests.
    pub fn chart(&self, manifests: &[Value]) {
        self.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
        self.write(
            "chart/templates/all.yaml",
            manifests.iter().map(|m| format!("---\n{}", serde_saphyr::to_string(m).unwrap())).collect::<String>(),
        );
    }

    pub fn helm(&self, major: u8, arguments: &str) -> Outcome {
        self.sh(&format!("{}/helm {arguments}", std::env::var(format!("OWNERS_TEST_HELM{major}")).unwrap()))
    }

    /// Our own requests that named this namespace, from the server's audit log.
    pub fn audited_requests(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.cluster.join("audit.log")).unwrap();
        let ours = log
            .lines()
            .filter(|line| line.contains("kubectl-owners/"))
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        ours.filter(|event| event["objectRef"]["namespace"] == *self.namespace).collect()
    }

    /// Starts `watch`, with its two streams in the files `out` and `err`, and waits until it is following.
    pub fn watch(&self, arguments: &str) -> Watch<'_> {
        self.write("err", "");
        let child = self
            .command(&format!("exec kubectl-owners watch {arguments} >out 2>err"))
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        let watch = Watch { lab: self, child };
        watch.wait_for("err", "Watching");
        watch
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if self.is_private {
            super::argocd::stop(&self.cluster);
            cluster_script(&[Path::new("down"), &self.cluster]);
        } else if !std::thread::panicking() {
            super::argocd::delete_applications(self);
        }
    }
}

pub struct Watch<'a> {
    lab: &'a Lab,
    child: Child,
}

impl Watch<'_> {
    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.lab.path(file)).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&self, file: &str, text: &str) {
        eventually(text, || self.read(file).contains(text));
    }

    pub fn interrupt(mut self) -> Outcome {
        self.lab.sh(&format!("kill -INT {}", self.child.id())).exits(0);
        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        Outcome { code, stdout: self.read("out"), stderr: self.read("err") }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

pub fn secret(name: &str, string_data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": string_data})
}

/// With one container, `app`. The two maps are laid over the spec and that container.
pub fn deployment(name: &str, spec: Value, container: Value) -> Value {
    let mut app = json!({"name": "app", "image": "app:1"});
    app.as_object_mut().unwrap().extend(container.as_object().unwrap().clone());
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [app]}});
    let mut full = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    full.as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": full})
}

pub const APP: &str = r#".spec.template.spec.containers[name="app"]"#;
