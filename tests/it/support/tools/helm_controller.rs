//! Flux's helm-controller 1.6, played by the real Helm 4.
//!
//! Helm's command line has one manager name, and keeps its records beside the release. So the entries are renamed and
//! the records are moved, before and after each run.

use serde_json::{Value, json};

use super::{Pipeline, copy_live_value, listed, message};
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

/// A release starts server-side, so only `disabled` makes it client-side. `force` counts only then.
fn upgrade_flags(upgrade: &Value) -> &'static str {
    match (upgrade["serverSideApply"] == "disabled", upgrade["force"] == true) {
        (false, _) => "--server-side=true --force-conflicts",
        (true, false) => "--server-side=false",
        (true, true) => "--server-side=false --force-replace",
    }
}

impl Pipeline<'_> {
    pub(super) fn upgrade_helm_release(&self, manifests: &[Value]) -> Result<(), String> {
        let spec = self.resource()["spec"].take();
        if spec["suspend"] == true {
            return Ok(());
        }
        let manifests: Vec<_> = manifests.iter().map(|manifest| self.post_rendered(manifest)).collect();

        self.move_records(&self.home_namespace, &self.lab.namespace);
        self.rename_manager(&manifests, MANAGER, "helm");
        let flags = format!("--take-ownership {}", upgrade_flags(&spec["upgrade"]));
        let result = self.helm_upgrade(4, &flags, &manifests);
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
        for pointer in listed(&spec["driftDetection"]["ignore"]).flat_map(|rule| listed(&rule["paths"])) {
            copy_live_value(&mut manifest, &live, pointer.as_str().unwrap());
        }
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
