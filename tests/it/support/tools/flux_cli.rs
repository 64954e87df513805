//! The real `flux` command, which runs kustomize-controller's own libraries up to the dry run of each object.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::Pipeline;
use crate::support::relay::Relay;
use crate::support::{Outcome, text};

/// One run of `flux diff kustomization`.
pub struct FluxDiff {
    pub outcome: Outcome,
    /// The body of each dry run: a manifest that is built, labelled and normalised. An object that Flux skips has none.
    pub sent: Vec<Value>,
}

impl FluxDiff {
    /// `created`, `drifted`, `skipped` or `deleted`. `None` for an object that is unchanged or refused.
    pub fn action_on(&self, object: &Value) -> Option<&str> {
        self.outcome.stdout.lines().find_map(|line| line.strip_prefix(&format!("► {} ", subject(object))))
    }

    fn has_refused(&self, object: &Value) -> bool {
        self.outcome.stderr.contains(&format!("{} dry-run failed", subject(object)))
    }
}

fn subject(object: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|key| object["metadata"][key].as_str());
    [object["kind"].as_str(), namespace, name].into_iter().flatten().collect::<Vec<_>>().join("/")
}

impl Pipeline<'_> {
    /// What `flux build kustomization` prints for a source of these manifests.
    pub fn flux_build(&self, manifests: &[Value]) -> String {
        self.flux("build", manifests, "").exits(0).stdout
    }

    /// After a refusal the command may exit before it has printed its findings: `diffKsCmdRun` does the two on different
    /// threads. So the findings are those of a second run, without the refused objects.
    pub fn flux_diff(&self, manifests: &[Value]) -> FluxDiff {
        let mut diff = self.run_flux_diff(manifests);
        if diff.outcome.code <= 1 || diff.sent.is_empty() {
            return diff;
        }

        let refused: Vec<_> = diff.sent.iter().filter(|sent| diff.has_refused(sent)).collect();
        let is_refused = |manifest: &Value| {
            let is_same = |sent: &&Value| {
                sent["kind"] == manifest["kind"] && sent["metadata"]["name"] == manifest["metadata"]["name"]
            };
            refused.iter().any(is_same)
        };
        let accepted: Vec<_> = manifests.iter().filter(|manifest| !is_refused(manifest)).cloned().collect();

        diff.outcome.stdout.clear();
        if !accepted.is_empty() {
            let second = self.run_flux_diff(&accepted).outcome;
            assert!(second.code <= 1, "flux diff failed on no refused object: {}", second.stderr);
            diff.outcome.stdout = second.stdout;
        }
        diff
    }

    fn run_flux_diff(&self, manifests: &[Value]) -> FluxDiff {
        let relay = self.shared_relay();
        let kubeconfig = format!("flux/{}.kubeconfig", self.name);
        relay.write_kubeconfig(self.lab, &kubeconfig);
        let manifests: Vec<_> = manifests.iter().map(with_numerals_encoded).collect();
        let outcome = self.flux("diff", &manifests, &format!("--progress-bar=false --kubeconfig {kubeconfig}"));

        let label = |body: &Value, key| text(&body["metadata"]["labels"][format!("kustomize.toolkit.fluxcd.io/{key}")]);
        let is_ours =
            |body: &Value| label(body, "name") == self.name && label(body, "namespace") == self.home_namespace;
        FluxDiff { outcome, sent: relay.take_bodies(is_ours) }
    }

    fn flux(&self, command: &str, manifests: &[Value], flags: &str) -> Outcome {
        let (name, namespace) = (&self.name, &self.home_namespace);
        let has_target = self.resource()["spec"]["targetNamespace"].is_string();
        let placed = |manifest: &Value| if has_target { manifest.clone() } else { self.api.placed(manifest) };

        let (recorded, plain): (Vec<_>, Vec<_>) = manifests.iter().partition(|manifest| file_of(manifest).is_some());
        let documents: String = plain.iter().map(|manifest| format!("---\n{}\n", placed(manifest))).collect();
        self.lab.write(&format!("flux/{name}/manifests.yaml"), documents);

        let mut kustomization = json!({"resources": ["manifests.yaml"]});
        for (manifest, file) in recorded.into_iter().filter_map(|manifest| Some((manifest, file_of(manifest)?))) {
            self.lab.write(&format!("flux/{name}/{file}"), placed(manifest).to_string());
            kustomization["resources"].as_array_mut().unwrap().push(file.into());
            kustomization["buildMetadata"] = json!(["originAnnotations"]);
        }
        self.lab.write(&format!("flux/{name}/kustomization.yaml"), kustomization.to_string());

        let bin = std::env::var("OWNERS_TEST_FLUX").unwrap();
        self.lab.sh(&format!("{bin}/flux {command} kustomization {name} -n {namespace} --path flux/{name} {flags}"))
    }

    /// A relay never stops, so all pipelines of a cluster use the same one.
    fn shared_relay(&self) -> Arc<Relay> {
        static RELAYS: Mutex<BTreeMap<PathBuf, Arc<Relay>>> = Mutex::new(BTreeMap::new());
        let mut relays = RELAYS.lock().unwrap();
        relays.entry(self.lab.cluster.clone()).or_insert_with(|| Relay::listen(self.lab).into()).clone()
    }
}

/// A manifest with kustomize's origin annotation is written to that file, so that the real build records the same.
fn file_of(manifest: &Value) -> Option<&str> {
    Some(manifest["metadata"]["annotations"]["config.kubernetes.io/origin"].as_str()?.strip_prefix("path: ")?.trim())
}

/// The command drops the quotes of `"1"` in a Secret's `stringData`, and the controller does not. So such a value is
/// given to it in `data`.
fn with_numerals_encoded(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    for (key, value) in manifest.get("stringData").and_then(Value::as_object).cloned().unwrap_or_default() {
        if serde_json::from_str::<Value>(&text(&value)).is_ok() {
            manifest["stringData"].as_object_mut().unwrap().remove(&key);
            manifest["data"][key] = STANDARD.encode(text(&value)).into();
        }
    }
    manifest
}
