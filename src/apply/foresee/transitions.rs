//! The updates that the server refuses although the field can change: whether it may depends on both values.
//!
//! The rules mirror kubernetes/kubernetes v1.34, in the functions that each one names.

use serde_json::Value;

use super::fault::{Fault, Refused, Rule};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::quantity::Quantity;

pub fn faults(before: &Object, after: &Object) -> Vec<Fault> {
    let update = Update { before: &before.body, after: &after.body };

    let mut faults = match (before.id.group(), before.id.kind.as_str()) {
        ("", "PersistentVolumeClaim") => Vec::from_iter(update.shrunk_claim()),
        ("", "Pod") => update.pod(),
        ("", "Service") => update.service(),
        ("batch", "Job") => Vec::from_iter(update.resized_indexed_job()),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => Vec::from_iter(update.dropped_stored_version()),
        _ => Vec::new(),
    };
    faults.extend(update.late_finalizer());
    faults
}

struct Update<'a> {
    before: &'a Value,
    after: &'a Value,
}

impl Update<'_> {
    /// The field before and after. An absent one is null.
    fn values(&self, field: &[&str]) -> [&Value; 2] {
        [self.before, self.after].map(|object| field.iter().fold(object, |value, name| &value[name]))
    }

    /// `ValidatePersistentVolumeClaimUpdate`. An expansion that has not happened yet may be taken back in part.
    fn shrunk_claim(&self) -> Option<Fault> {
        let field = ["spec", "resources", "requests", "storage"];
        let [old, new] = self.values(&field).map(Quantity::of);
        let capacity = Quantity::of(&self.before["status"]["capacity"]["storage"])?;

        let shrinks = old?.exceeds(new?) && !new?.exceeds(capacity);
        shrinks.then(|| fault(&field, Rule::OneWay(Refused::Decrease)))
    }

    /// `ValidatePodUpdate`.
    fn pod(&self) -> Vec<Fault> {
        let mut faults = Vec::new();

        let deadline = ["spec", "activeDeadlineSeconds"];
        match self.values(&deadline).map(Value::as_i64) {
            [Some(_), None] => faults.push(fault(&deadline, Rule::OneWay(Refused::Removal))),
            [Some(old), Some(new)] if new > old => faults.push(fault(&deadline, Rule::OneWay(Refused::Increase))),
            _ => {}
        }

        let tolerations = ["spec", "tolerations"];
        let [old, new] = self.values(&tolerations);
        let is_kept = |old: &Value| is_admitted_again(old) || items(new).any(|new| is_same_toleration(old, new));
        if !items(old).all(is_kept) {
            faults.push(fault(&tolerations, Rule::OneWay(Refused::Removal)));
        }

        faults.extend(self.addition_to(&["spec", "schedulingGates"]));
        faults
    }

    /// `validateLoadBalancerClassField`, `validateUpgradeDowngradeIPFamilies` and the registry's
    /// `txnUpdateNodePorts`. A Service that changes its type gives these fields up.
    fn service(&self) -> Vec<Fault> {
        let stays = |field: &str, value: &str| self.values(&["spec", field]).iter().all(|one| **one == value);
        let mut fixed = Vec::new();

        if stays("type", "LoadBalancer") {
            let [old, new] = self.values(&["spec", "loadBalancerClass"]);
            fixed.extend((old != new).then_some("loadBalancerClass"));

            let [old, new] = self.values(&["spec", "healthCheckNodePort"]);
            let is_moved = stays("externalTrafficPolicy", "Local") && old.is_number() && old != new;
            fixed.extend(is_moved.then_some("healthCheckNodePort"));
        }

        let [old, new] = self.values(&["spec", "ipFamilies"]).map(|families| families[0].as_str());
        let has_address = self.before["spec"]["clusterIP"].as_str().is_some_and(|address| address != "None");
        fixed.extend((has_address && old.is_some() && new.is_some() && old != new).then_some("ipFamilies"));

        fixed.into_iter().map(|field| fault(&["spec", field], Rule::Immutable)).collect()
    }

    /// `validateCompletions`: an indexed Job is resized only together with its parallelism.
    fn resized_indexed_job(&self) -> Option<Fault> {
        let (completions, parallelism) = (["spec", "completions"], ["spec", "parallelism"]);
        let ([old, new], [_, workers]) = (self.values(&completions), self.values(&parallelism));

        let is_refused = self.before["spec"]["completionMode"] == "Indexed" && old != new && new != workers;
        is_refused
            .then(|| fault(&["spec"], Rule::RuledOut { field: Path::of(&completions), by: Path::of(&parallelism) }))
    }

    /// `ValidateCustomResourceDefinitionStoredVersions`.
    fn dropped_stored_version(&self) -> Option<Fault> {
        let is_defined = |stored: &Value| items(&self.after["spec"]["versions"]).any(|one| one["name"] == *stored);
        let drops_one = !items(&self.before["status"]["storedVersions"]).all(is_defined);
        drops_one.then(|| fault(&["spec", "versions"], Rule::OneWay(Refused::Removal)))
    }

    /// `ValidateNoNewFinalizers`, for an object that is being deleted.
    fn late_finalizer(&self) -> Option<Fault> {
        self.before["metadata"]["deletionTimestamp"].as_str()?;
        self.addition_to(&["metadata", "finalizers"])
    }

    fn addition_to(&self, list: &[&str]) -> Option<Fault> {
        let [old, new] = self.values(list);
        let has_new_item = items(new).any(|item| !items(old).any(|known| known == item));
        has_new_item.then(|| fault(list, Rule::OneWay(Refused::Addition)))
    }
}

fn fault(field: &[&str], rule: Rule) -> Fault {
    Fault { path: Path::of(field), rule }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Only its seconds may change.
fn is_same_toleration(old: &Value, new: &Value) -> bool {
    ["key", "operator", "value", "effect"].iter().all(|field| old[field] == new[field])
}

/// The DefaultTolerationSeconds admission plugin adds these to every write that lacks them.
fn is_admitted_again(toleration: &Value) -> bool {
    ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].iter().any(|key| toleration["key"] == *key)
}
