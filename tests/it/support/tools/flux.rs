//! Flux's kustomize-controller 1.9. The real `flux diff` builds and normalises each manifest, and decides whether it is
//! skipped, has drifted or is pruned. What that command leaves out is replayed: the cleaning patch, `spec.force`,
//! `spec.ignore` and the writes themselves.

use serde_json::{Value, json};

use super::flux_cli::FluxDiff;
use super::{Pipeline, all_of, copy_live_value, listed, merge_into_applier, message};
use crate::support::api::{group, version};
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

        let diff = self.flux_diff(manifests);
        if diff.outcome.code > 1 && diff.sent.is_empty() {
            return Err(diff.outcome.stderr);
        }
        all_of(diff.sent.iter().map(|manifest| self.reconcile_object(manifest, &spec, &diff)))?;

        // The command lists every object that has left the source, whatever its own switches say.
        let manifests: Vec<_> = manifests.iter().map(|manifest| self.api.placed(manifest)).collect();
        for stale in self.replace_inventory(&manifests) {
            let is_kept = is_excluded(&stale) || has_switch(&stale, "prune", "disabled");
            if diff.action_on(&stale) == Some("deleted") && !is_kept {
                self.api.delete(&stale);
            }
        }
        let entries: Vec<_> = manifests.iter().map(inventory_entry).collect();
        self.configure(json!({"status": {"inventory": {"entries": entries}}}));
        Ok(())
    }

    fn reconcile_object(&self, manifest: &Value, spec: &Value, diff: &FluxDiff) -> Result<(), String> {
        let Some(live) = self.api.get(manifest) else { return self.apply_as_flux(manifest) };

        let either_has = |key, value| has_switch(manifest, key, value) || has_switch(&live, key, value);
        let preview = match self.api.dry_run_forced_apply(MANAGER, manifest) {
            Ok(preview) => preview,
            Err(status) => {
                let is_forced = spec["force"] == true && (status["code"] == 422 || status["code"] == 409);
                if !is_forced && diff.action_on(manifest) != Some("created") {
                    return Err(message(status));
                }
                self.api.delete(&live);
                return self.apply_as_flux(manifest);
            }
        };

        let was_cleaned = !either_has("ssa", "Merge") && self.clean_metadata(&live);
        if !was_cleaned && diff.action_on(manifest) != Some("drifted") {
            return Ok(());
        }
        self.apply_as_flux(&keeping_ignored_values(manifest, &live, &preview, spec))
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

/// Only a value that the dry run would change is kept. Of a rule's target, only the kind and the name are replayed.
fn keeping_ignored_values(manifest: &Value, live: &Value, preview: &Value, spec: &Value) -> Value {
    let mut manifest = manifest.clone();
    for rule in listed(&spec["ignore"]) {
        let is_of_kind = rule["target"].get("kind").is_none_or(|kind| *kind == live["kind"]);
        let has_name = rule["target"].get("name").is_none_or(|name| *name == live["metadata"]["name"]);
        for pointer in listed(&rule["paths"]).map(text).filter(|_| is_of_kind && has_name) {
            if live.pointer(&pointer) != preview.pointer(&pointer) {
                copy_live_value(&mut manifest, live, &pointer);
            }
        }
    }
    manifest
}

fn inventory_entry(object: &Value) -> Value {
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    let name = text(&object["metadata"]["name"]).replace(':', "__");
    json!({"id": format!("{namespace}_{name}_{}_{}", group(object), text(&object["kind"])), "v": version(object)})
}
