//! The requests of Flux's kustomize-controller 1.9.

use serde_json::{Value, json};

use super::{Pipeline, all_of, copy_live_value, listed, merge_into_applier, message};
use crate::support::api::{group, version};
use crate::support::leaves::content;
use crate::support::text;

const MANAGER: &str = "kustomize-controller";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn kustomization() -> Value {
    json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "spec": {"interval": "10m", "prune": true, "sourceRef": {"kind": "GitRepository", "name": "apps"}},
    })
}

impl Pipeline<'_> {
    pub(super) fn reconcile_kustomization(&self, manifests: &[Value]) -> Result<(), String> {
        let spec = self.resource()["spec"].take();
        if spec["suspend"] == true {
            return Ok(());
        }

        let manifests: Vec<_> = manifests.iter().map(|manifest| self.with_flux_labels(manifest)).collect();
        all_of(manifests.iter().map(|manifest| self.reconcile_object(manifest.clone(), &spec)))?;

        for stale in self.replace_inventory(&manifests) {
            if spec["prune"] == true && !is_excluded(&stale) && !has_switch(&stale, "prune", "disabled") {
                self.api.delete(&stale);
            }
        }
        let entries: Vec<_> = manifests.iter().map(inventory_entry).collect();
        self.configure(json!({"status": {"inventory": {"entries": entries}}}));
        Ok(())
    }

    fn with_flux_labels(&self, manifest: &Value) -> Value {
        let mut labelled = self.api.placed(manifest);
        let labels = &mut labelled["metadata"]["labels"];
        labels["kustomize.toolkit.fluxcd.io/name"] = self.name.clone().into();
        labels["kustomize.toolkit.fluxcd.io/namespace"] = self.home_namespace.clone().into();
        labelled
    }

    fn reconcile_object(&self, mut manifest: Value, spec: &Value) -> Result<(), String> {
        if is_excluded(&manifest) {
            return Ok(());
        }
        let Some(live) = self.api.get(&manifest) else { return self.apply_as_flux(&manifest) };
        if is_excluded(&live) || has_switch(&manifest, "ssa", "IfNotPresent") {
            return Ok(());
        }
        keep_ignored_values(&mut manifest, &live, spec);

        let either_has = |key, value| has_switch(&manifest, key, value) || has_switch(&live, key, value);
        let may_recreate = spec["force"] == true || either_has("force", "enabled");
        let preview = match self.api.dry_run_forced_apply(MANAGER, &manifest).map_err(message) {
            Ok(preview) => preview,
            Err(reason) if may_recreate && reason.contains("immutable") => {
                self.api.delete(&live);
                return self.apply_as_flux(&manifest);
            }
            Err(reason) => return Err(reason),
        };

        let was_cleaned = !either_has("ssa", "Merge") && self.clean_metadata(&live);
        if was_cleaned || content(&preview) != content(&live) { self.apply_as_flux(&manifest) } else { Ok(()) }
    }

    fn apply_as_flux(&self, manifest: &Value) -> Result<(), String> {
        self.api.force_apply(MANAGER, manifest).map(drop).map_err(message)
    }

    /// Takes over what kubectl wrote and removes last-applied. Returns whether there was anything to do.
    fn clean_metadata(&self, live: &Value) -> bool {
        let has_entries = listed(&live["metadata"]["managedFields"]).any(is_taken_over);
        if has_entries {
            self.api.edit_entries(live, |entries| merge_into_applier(entries, MANAGER, is_taken_over));
        }

        let has_annotation = live["metadata"]["annotations"][LAST_APPLIED].is_string();
        if has_annotation {
            self.api.merge_patch(MANAGER, live, &json!({"metadata": {"annotations": {LAST_APPLIED: null}}})).unwrap();
        }
        has_entries || has_annotation
    }
}

fn is_taken_over(entry: &Value) -> bool {
    let name = text(&entry["manager"]);
    let is_own_past = name.starts_with("before-first-apply") || name.starts_with(MANAGER);
    entry["subresource"].is_null() && (name.starts_with("kubectl") || (is_own_past && entry["operation"] == "Update"))
}

fn has_switch(object: &Value, key: &str, value: &str) -> bool {
    let key = format!("kustomize.toolkit.fluxcd.io/{key}");
    ["labels", "annotations"].iter().any(|place| text(&object["metadata"][place][&key]).eq_ignore_ascii_case(value))
}

fn is_excluded(object: &Value) -> bool {
    has_switch(object, "reconcile", "disabled") || has_switch(object, "ssa", "Ignore")
}

/// Of a rule's target, only the kind and the name are replayed.
fn keep_ignored_values(manifest: &mut Value, live: &Value, spec: &Value) {
    for rule in listed(&spec["ignore"]) {
        let is_of_kind = rule["target"].get("kind").is_none_or(|kind| *kind == live["kind"]);
        let has_name = rule["target"].get("name").is_none_or(|name| *name == live["metadata"]["name"]);
        if is_of_kind && has_name {
            listed(&rule["paths"]).for_each(|pointer| copy_live_value(manifest, live, &text(pointer)));
        }
    }
}

fn inventory_entry(object: &Value) -> Value {
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    let name = text(&object["metadata"]["name"]).replace(':', "__");
    json!({"id": format!("{namespace}_{name}_{}_{}", group(object), text(&object["kind"])), "v": version(object)})
}
