//! Finds the workloads whose Pods keep old configuration: the deploy changes a key that they read only when they start,
//! and does not restart them. That takes the plans of both objects, so it is known only at the end of the run.

use std::collections::{BTreeMap, BTreeSet};

use super::analysis::{Outcome, Plan};
use super::changes::PlannedChange;
use crate::model::object::{Identity, Object};
use crate::model::problem::abridged;
use crate::model::references::{self, Reference, is_configuration};
use crate::model::workload::REPLICAS;

/// How many objects the warning names.
const MOST_LISTED: usize = 3;

#[derive(Default)]
pub struct OutdatedPods {
    /// The keys that change in each ConfigMap and Secret.
    changed_keys: BTreeMap<Identity, BTreeSet<String>>,
    /// What each running workload that does not restart reads at its start.
    readers: BTreeMap<Identity, Vec<Reference>>,
}

impl OutdatedPods {
    pub fn add(&mut self, live: &Object, plan: &Plan) {
        if !matches!(plan.outcome, Outcome::Applies | Outcome::Conflicts) {
            return;
        }

        if is_configuration(&live.id) {
            let paths = plan.fields.changes.iter().map(|change| change.path());
            let in_data = paths.filter(|path| matches!(path.name_at(0), Some("data" | "binaryData")));
            self.changed_keys
                .insert(live.id.clone(), in_data.filter_map(|path| path.name_at(1)).map(String::from).collect());
        } else if keeps_its_pods(live, plan) {
            let spec = &live.body["spec"]["template"]["spec"];
            let read = references::containers(spec).flat_map(|container| references::read_at_start(container, spec));
            self.readers.insert(live.id.clone(), read.collect());
        }
    }

    pub fn warning(&self) -> Option<String> {
        let (mut workloads, mut sources) = (BTreeSet::new(), BTreeSet::new());
        for (workload, references) in &self.readers {
            for reference in references {
                let source = reference.identity(workload);
                let Some(changed_keys) = self.changed_keys.get(&source) else { continue };
                if reference.key.as_ref().map_or(!changed_keys.is_empty(), |key| changed_keys.contains(key)) {
                    workloads.insert(workload.reference());
                    sources.insert(source.reference());
                }
            }
        }

        let is_empty = workloads.is_empty();
        let [workloads, sources] = [workloads, sources].map(|names| abridged(&Vec::from_iter(names), MOST_LISTED));
        let sentence = format!(
            "This deploy does not restart {workloads}, whose Pods keep old values of {sources} until they restart."
        );
        (!is_empty).then_some(sentence)
    }
}

fn keeps_its_pods(workload: &Object, plan: &Plan) -> bool {
    let stops_them = |planned: &PlannedChange| planned.path().is(&REPLICAS) && planned.change.after == Some(0.into());
    let has_pods = workload.id.group() == "apps" && workload.body["spec"]["replicas"] != 0;
    has_pods && plan.restart_cause.is_none() && !plan.fields.changes.iter().any(stops_them)
}
