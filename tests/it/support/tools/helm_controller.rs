//! Flux's helm-controller 1.6, played by the real Helm 4.
//!
//! Helm's command line has one manager name, and keeps its records beside the release. So the entries are renamed and
//! the records are moved, before and after each run.

use serde_json::{Value, json};

use super::{Pipeline, message};
use crate::support::leaves::content;

const MANAGER: &str = "helm-controller";

pub fn helm_release(name: &str, target_namespace: &str) -> Value {
    json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "spec": {
            "interval": "10m",
            "releaseName": name,
            "targetNamespace": target_namespace,
            "chart": {"spec": {"chart": "chart", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}},
        },
    })
}

impl Pipeline<'_> {
    pub(super) fn upgrade_helm_release(&self, manifests: &[Value]) -> Result<(), String> {
        if self.resource()["spec"]["suspend"] == true {
            return Ok(());
        }
        let manifests: Vec<_> = manifests.iter().map(|manifest| self.post_rendered(manifest)).collect();

        self.move_records(&self.home_namespace, &self.lab.namespace);
        self.rename_manager(&manifests, MANAGER, "helm");
        let result = self.helm_upgrade(4, "--server-side=true --force-conflicts", &manifests);
        self.rename_manager(&manifests, "helm", MANAGER);
        self.move_records(&self.lab.namespace, &self.home_namespace);

        self.configure(json!({"status": {"storageNamespace": self.home_namespace}}));
        result
    }

    /// What happens between upgrades: with drift detection, an update to what a forced dry run gives.
    pub fn correct_drift(&self, manifest: &Value) -> Result<(), String> {
        let spec = self.resource()["spec"].take();
        if spec["suspend"] == true || spec["driftDetection"]["mode"] != "enabled" {
            return Ok(());
        }

        let mut manifest = self.post_rendered(manifest);
        manifest["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
        manifest["metadata"]["annotations"]["meta.helm.sh/release-name"] = self.name.clone().into();
        manifest["metadata"]["annotations"]["meta.helm.sh/release-namespace"] = self.lab.namespace.clone().into();

        let live = self.api.get(&manifest).unwrap();
        let mut preview = self.api.dry_run_forced_apply(MANAGER, &manifest).map_err(message)?;
        if content(&preview) != content(&live) {
            preview["metadata"].as_object_mut().unwrap().remove("managedFields");
            self.api.replace(MANAGER, &preview).map_err(message)?;
        }
        Ok(())
    }

    fn post_rendered(&self, manifest: &Value) -> Value {
        let mut labelled = manifest.clone();
        let labels = &mut labelled["metadata"]["labels"];
        labels["helm.toolkit.fluxcd.io/name"] = self.name.clone().into();
        labels["helm.toolkit.fluxcd.io/namespace"] = self.home_namespace.clone().into();
        labelled
    }

    fn rename_manager(&self, objects: &[Value], from: &str, to: &str) {
        for object in objects {
            self.api.edit_entries(object, |entries| {
                for entry in entries.iter_mut().filter(|entry| entry["manager"] == from) {
                    entry["manager"] = to.into();
                }
            });
        }
    }

    fn move_records(&self, from: &str, to: &str) {
        if from == to {
            return;
        }
        for mut record in self.release_records(from) {
            self.api.delete(&record);
            let metadata = record["metadata"].take();
            record["metadata"] = json!({"name": metadata["name"], "namespace": to, "labels": metadata["labels"]});
            self.api.create(MANAGER, &record).unwrap();
        }
    }
}
