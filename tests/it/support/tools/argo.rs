//! The requests of an Argo CD 3.5 sync. Argo CD applies with kubectl's code, so those requests are the real kubectl's.

use serde_json::{Value, json};

use super::{Pipeline, Tool, all_of, copy_live_value, listed, merge_into_applier, message};
use crate::support::api::{group, version};
use crate::support::text;

pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const APPLIER: &str = "argocd-controller";
/// Creates and replaces name no manager, so they go by the user agent.
const AGENT: &str = "argocd-application-controller";
/// Applications here are known by their plain names.
const OWN_NAMESPACE: &str = "argocd";

pub fn application(tool: Tool, destination: &str) -> Value {
    let options = match tool {
        Tool::ArgoServerSide => json!(["ServerSideApply=true"]),
        Tool::ArgoReplace => json!(["Replace=true"]),
        _ => json!([]),
    };
    json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "spec": {
            "project": "default",
            "source": {"repoURL": "https://git.example.com/apps.git", "path": ".", "targetRevision": "main"},
            "destination": {"name": "in-cluster", "namespace": destination},
            "syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "syncOptions": options},
        },
    })
}

impl Pipeline<'_> {
    pub(super) fn sync_application(&self, manifests: &[Value]) -> Result<(), String> {
        let application = self.resource();
        let manifests: Vec<_> = manifests.iter().map(|manifest| self.with_tracking_id(manifest)).collect();
        let (mut client_side, mut server_side, mut results) = (Vec::new(), Vec::new(), Vec::new());

        for mut manifest in manifests.clone() {
            let live = self.api.get(&manifest).unwrap_or_default();
            if application_has(&application, "RespectIgnoreDifferences=true") && !live.is_null() {
                keep_ignored_values(&mut manifest, &live, &application);
            }

            let wants = |option| application_has(&application, option) || object_has(&manifest, option);
            if wants("Replace=true") || object_has(&live, "Replace=true") {
                results.push(self.create_or_replace(manifest, &live));
            } else if wants("ServerSideApply=true") && !object_has(&manifest, "ServerSideApply=false") {
                self.migrate_client_side_entry(&manifest, &application);
                server_side.push(manifest);
            } else {
                // `auth reconcile` runs first. Only its creation is replayed: the apply overwrites what else it does.
                if live.is_null() && group(&manifest) == "rbac.authorization.k8s.io" {
                    results.push(self.create_or_replace(manifest.clone(), &live));
                }
                client_side.push(manifest);
            }
        }
        results.push(self.kubectl_apply(&format!("--field-manager {APPLIER}"), &client_side));
        results.push(
            self.kubectl_apply(&format!("--field-manager {APPLIER} --server-side --force-conflicts"), &server_side),
        );
        all_of(results.into_iter())?;

        self.prune_application(&manifests, &application);
        Ok(())
    }

    pub fn with_tracking_id(&self, manifest: &Value) -> Value {
        let application = match self.home_namespace.as_str() {
            OWN_NAMESPACE => self.name.clone(),
            namespace => format!("{namespace}_{}", self.name),
        };
        let mut tracked = self.api.placed(manifest);
        let namespace = tracked["metadata"]["namespace"].as_str().unwrap_or(&self.lab.namespace);
        let (kind, name) = (text(&manifest["kind"]), text(&manifest["metadata"]["name"]));

        let id = format!("{application}:{}/{kind}:{namespace}/{name}", group(manifest));
        tracked["metadata"]["annotations"][TRACKING_ID] = id.into();
        tracked
    }

    fn create_or_replace(&self, mut manifest: Value, live: &Value) -> Result<(), String> {
        if live.is_null() {
            return self.api.create(AGENT, &manifest).map(drop).map_err(message);
        }
        loop {
            let current = self.api.get(&manifest).unwrap();
            manifest["metadata"]["resourceVersion"] = current["metadata"]["resourceVersion"].clone();
            match self.api.replace(AGENT, &manifest) {
                Err(status) if status["code"] == 409 => continue,
                reply => return reply.map(drop).map_err(message),
            }
        }
    }

    fn migrate_client_side_entry(&self, object: &Value, application: &Value) {
        if application_has(application, "ClientSideApplyMigration=false") {
            return;
        }
        let named = &application["metadata"]["annotations"]["argocd.argoproj.io/client-side-apply-migration-manager"];
        let manager = named.as_str().unwrap_or("kubectl-client-side-apply");
        self.api.edit_entries(object, |entries| {
            merge_into_applier(entries, APPLIER, |entry| entry["manager"] == manager && entry["operation"] == "Update");
        });
    }

    fn prune_application(&self, manifests: &[Value], application: &Value) {
        for stale in self.replace_inventory(manifests) {
            if application["spec"]["syncPolicy"]["automated"]["prune"] == true && !object_has(&stale, "Prune=false") {
                self.api.delete(&stale);
            }
        }
        let resources: Vec<_> = manifests.iter().map(resource_status).collect();
        self.configure(json!({"status": {"resources": resources}}));
    }
}

fn application_has(application: &Value, option: &str) -> bool {
    listed(&application["spec"]["syncPolicy"]["syncOptions"]).any(|found| found == option)
}

fn object_has(object: &Value, option: &str) -> bool {
    let options = text(&object["metadata"]["annotations"]["argocd.argoproj.io/sync-options"]);
    options.split(',').any(|found| found.trim() == option)
}

/// Of a rule, only the group, the kind, the name and the JSON pointers are replayed.
fn keep_ignored_values(manifest: &mut Value, live: &Value, application: &Value) {
    for rule in listed(&application["spec"]["ignoreDifferences"]) {
        let is_of_kind = rule["group"].as_str().unwrap_or_default() == group(live) && rule["kind"] == live["kind"];
        if is_of_kind && rule.get("name").is_none_or(|name| *name == live["metadata"]["name"]) {
            listed(&rule["jsonPointers"]).for_each(|pointer| copy_live_value(manifest, live, &text(pointer)));
        }
    }
}

/// An empty group or namespace is left out.
fn resource_status(object: &Value) -> Value {
    let mut status = json!({
        "group": group(object),
        "version": version(object),
        "kind": object["kind"],
        "namespace": object["metadata"]["namespace"],
        "name": object["metadata"]["name"],
        "status": "Synced",
    });
    status.as_object_mut().unwrap().retain(|_, value| !value.is_null() && value != "");
    status
}
