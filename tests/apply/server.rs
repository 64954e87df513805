//! The control plane that `scripts/test` started, reached through its kubectl.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

/// A new namespace on that control plane.
pub struct Server {
    folder: PathBuf,
    namespace: String,
}

pub struct KubectlOutput {
    /// `None` if kubectl failed.
    pub printed: Option<Value>,
    pub stderr: String,
}

impl Server {
    pub fn new(purpose: &str) -> Self {
        let folder = std::env::var_os("OWNERS_TEST_CLUSTER").expect("run scripts/test").into();
        let server = Self { folder, namespace: format!("engine-{purpose}-{}", std::process::id()) };

        server.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": server.namespace}}));
        // A Pod needs it. The controller may have been quicker.
        server.kubectl(
            &["create"],
            &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
        );
        server
    }

    /// `manifest` in this namespace, under a name that no other test uses in any.
    pub fn placed(&self, manifest: &Value, number: usize) -> Value {
        let mut placed = manifest.clone();
        placed["metadata"]["name"] = format!("{}-{number}", self.namespace).into();
        placed["metadata"]["namespace"] = self.namespace.clone().into();
        placed
    }

    pub fn create(&self, manifest: &Value) -> Value {
        let outcome = self.kubectl(&["create"], manifest);
        outcome.printed.unwrap_or_else(|| panic!("{manifest}: {}", outcome.stderr))
    }

    /// Creates all of `manifests` with one command.
    pub fn create_all(&self, manifests: &[Value]) -> Vec<Value> {
        self.for_all(&["create", "--validate=false"], manifests);
        self.get_all(manifests)
    }

    pub fn get_all(&self, manifests: &[Value]) -> Vec<Value> {
        self.for_all(&["get"], manifests)["items"].as_array().unwrap().clone()
    }

    pub fn for_all(&self, arguments: &[&str], manifests: &[Value]) -> Value {
        let outcome = self.kubectl(arguments, &json!({"apiVersion": "v1", "kind": "List", "items": manifests}));
        outcome.printed.unwrap_or_else(|| panic!("{}", outcome.stderr))
    }

    /// A dry run of an update that does not depend on the version that was read.
    pub fn try_replacing(&self, object: &Value) -> KubectlOutput {
        let mut object = object.clone();
        object["metadata"].as_object_mut().unwrap().remove("resourceVersion");

        loop {
            let outcome = self.kubectl(&["replace", "--dry-run=server", "--validate=false"], &object);
            if !outcome.stderr.contains("the object has been modified") {
                return outcome;
            }
        }
    }

    pub fn kubectl(&self, arguments: &[&str], input: &Value) -> KubectlOutput {
        let mut command = Command::new(self.folder.join("bin/kubectl"));
        command
            .env_clear()
            .env("HOME", self.folder.join("engine-home"))
            .env("KUBECONFIG", self.folder.join("kubeconfig"));
        command.args(arguments).args(["-n", &self.namespace, "-f", "-", "-o", "json"]);

        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();

        let first_document = serde_json::Deserializer::from_slice(&output.stdout).into_iter().next();
        KubectlOutput {
            printed: first_document.filter(|_| output.status.success()).map(Result::unwrap),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}
