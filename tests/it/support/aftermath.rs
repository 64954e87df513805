//! What a real apply did to each object.
//!
//! Refusals are read from the server's audit log, as the tools' own messages do not always name the object.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use serde_json::Value;

use super::api::group;
use super::leaves::{in_server_syntax, overlap, value_at};
use super::text;
use super::tools::Pipeline;

#[derive(Debug)]
pub struct Aftermath {
    /// The manager and the path, in the server's syntax, of each conflict of the unforced apply.
    pub conflicts: BTreeSet<(String, String)>,
    /// Why the server refused the apply, once it was forced if need be.
    pub refusal: Option<String>,
    pub object: Value,
}

impl Aftermath {
    /// What became of a hand edit at `path`, in the words of `nextApply`.
    pub fn fate(&self, path: &str, deployed: &Value, edited: &Value) -> &'static str {
        let server_path = in_server_syntax(path);
        let value = value_at(&self.object, path);

        if self.conflicts.iter().any(|(_, conflict)| overlap(conflict, &server_path)) {
            "conflicts"
        } else if self.refusal.is_some() {
            "fails"
        } else if value == value_at(edited, path) {
            "leaves"
        } else if without_node_port(value) == without_node_port(value_at(deployed, path)) {
            "reverts"
        } else {
            "changes"
        }
    }
}

/// A Service port that comes back is given a new node port, which no manifest declared.
fn without_node_port(value: Option<&Value>) -> Option<Value> {
    let mut value = value?.clone();
    if let Some(fields) = value.as_object_mut() {
        fields.remove("nodePort");
    }
    Some(value)
}

impl Pipeline<'_> {
    /// Deploys, and again with force if that conflicts. Also returns the tool's own complaint, if it ended with one.
    pub fn deploy_and_observe(&self, manifests: &[Value]) -> (Vec<Aftermath>, Option<String>) {
        let (mut complaint, first_refusals) = self.refusals_during(|| self.try_deploy(manifests));
        let mut last_refusals = first_refusals.clone();

        let conflicts: Vec<_> =
            manifests.iter().map(|manifest| conflicts_in(&self.statuses_about(manifest, &first_refusals))).collect();
        if conflicts.iter().any(|conflicts| !conflicts.is_empty()) {
            (complaint, last_refusals) = self.refusals_during(|| self.try_force(manifests));
        }

        let aftermaths = manifests
            .iter()
            .zip(conflicts)
            .map(|(manifest, conflicts)| Aftermath { conflicts, ..self.aftermath_of(manifest, &last_refusals) });
        (aftermaths.collect(), complaint)
    }

    /// What `deploy`, which never conflicts, does to the objects of these manifests.
    pub fn observe(&self, manifests: &[Value], deploy: impl FnOnce() -> Result<(), String>) -> Vec<Aftermath> {
        let (_, refusals) = self.refusals_during(deploy);
        manifests.iter().map(|manifest| self.aftermath_of(manifest, &refusals)).collect()
    }

    fn aftermath_of(&self, manifest: &Value, refusals: &[Value]) -> Aftermath {
        let statuses = self.statuses_about(manifest, refusals);
        let refusal = statuses.iter().find(|status| status["code"] != 409).map(|status| text(&status["message"]));
        Aftermath { conflicts: BTreeSet::new(), refusal, object: self.api.get(manifest).unwrap_or_default() }
    }

    fn refusals_during(&self, deploy: impl FnOnce() -> Result<(), String>) -> (Option<String>, Vec<Value>) {
        let mut log = File::open(self.lab.cluster.join("audit.log")).unwrap();
        log.seek(SeekFrom::End(0)).unwrap();
        let complaint = deploy().err();
        let mut written = Vec::new();
        log.read_to_end(&mut written).unwrap();

        let written = String::from_utf8_lossy(&written);
        let failures = written.lines().filter(|line| line.contains(r#""status":"Failure""#));
        // Another test's request may be half written at either end.
        let events = failures.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        (complaint, events.filter(|event| event["responseStatus"]["code"] != 404).collect())
    }

    fn statuses_about<'e>(&self, manifest: &Value, events: &'e [Value]) -> Vec<&'e Value> {
        let placed = self.api.placed(manifest);
        let plural = self.api.resource(manifest)["name"].take();
        let about = events.iter().filter(|event| {
            let subject = &event["objectRef"];
            subject["resource"] == plural
                && subject["apiGroup"].as_str().unwrap_or_default() == group(manifest)
                && subject["name"] == placed["metadata"]["name"]
                && subject["namespace"] == placed["metadata"]["namespace"]
        });
        about.map(|event| &event["responseStatus"]).collect()
    }
}

fn conflicts_in(statuses: &[&Value]) -> BTreeSet<(String, String)> {
    let causes = statuses.iter().filter_map(|status| status["details"]["causes"].as_array()).flatten();
    let conflicts = causes.filter(|cause| cause["reason"] == "FieldManagerConflict");
    conflicts.map(|cause| (text(&cause["message"]).split('"').nth(1).unwrap().into(), text(&cause["field"]))).collect()
}
