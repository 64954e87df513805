//! Every rule, with a write that breaks it and one close by that does not.

use serde::Deserialize;
use serde_json::Value;

use super::server::Server;
use super::support::{changed, changed_by, object, sample, settled, type_of, yaml};
use crate::apply::typed;
use crate::apply::validation::{ValidationError, in_manifest, in_result, is_immutable};

/// A row of `faults.yaml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    kind: String,
    #[serde(default)]
    before: Value,
    change: Value,
    /// The rule's name and the end of the fault's path. Absent if the server accepts the write.
    fault: Option<String>,
}

impl Write {
    fn all() -> Vec<Self> {
        serde_json::from_value(yaml(include_str!("faults.yaml"))).unwrap()
    }

    fn before(&self) -> Value {
        changed_by(&sample(&self.kind, ""), &self.before)
    }

    fn after(&self, before: &Value) -> Value {
        changed_by(before, &self.change)
    }

    fn check(&self, before: &Value) {
        let faults = faults(before, &self.after(before));

        match (self.fault.as_ref().and_then(|fault| fault.split_once(' ')), &faults[..]) {
            (None, []) => {}
            (Some((rule, path)), [fault]) => {
                let agrees = format!("{:?}", fault.rule).starts_with(rule) && fault.path.to_string().ends_with(path);
                assert!(agrees, "{self:?}: {:?} at {}", fault.rule, fault.path);
            }
            _ => panic!("{self:?}: {faults:?}"),
        }
    }
}

fn faults(before: &Value, written: &Value) -> Vec<ValidationError> {
    in_result(Some(&object(before)), &settled(written, Some(before)), type_of(before))
}

#[test]
fn each_write_has_the_fault_in_its_row() {
    for write in Write::all() {
        write.check(&settled(&write.before(), None).body);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_server_refuses_exactly_the_writes_that_have_a_fault() {
    let server = Server::new("faults");
    let writes = Write::all();
    let manifests: Vec<_> = writes.iter().enumerate().map(|(row, write)| server.placed(&write.before(), row)).collect();
    let mut disagreements = Vec::new();

    for (write, live) in writes.iter().zip(server.create_all(&manifests)) {
        let outcome = server.try_replacing(&write.after(&live));

        // The allocator finds a repeated node port before validation does.
        let is_invalid = [" is invalid", "duplicate nodePort"].iter().any(|words| outcome.stderr.contains(words));
        let agrees = if write.fault.is_some() { is_invalid } else { outcome.printed.is_some() };
        if !agrees {
            disagreements.push(format!("{} {}: {}", write.kind, write.change, outcome.stderr));
        }

        write.check(&live);
    }

    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn an_older_server_does_not_validate_a_stateful_sets_template() {
    let mut before = settled(&sample("StatefulSet", ""), None).body;
    let written = changed(&before, "container: {livenessProbe: {}}");
    assert_eq!(faults(&before, &written).len(), 1);

    before["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null;
    assert_eq!(faults(&before, &written), []);
}

#[test]
fn a_rule_that_the_stored_object_breaks_is_not_enforced() {
    let before = settled(&sample("Deployment", "container: {livenessProbe: {}}"), None).body;

    assert_eq!(faults(&before, &changed(&before, "spec: {replicas: 2}")), []);
}

#[test]
fn a_clash_names_the_fields_that_take_part() {
    let before = settled(&sample("Service", ""), None).body;
    let written = changed(&before, "spec: {ports: [{name: http, port: 80}, {name: http, port: 81}]}");
    let involved: Vec<_> = faults(&before, &written)[0].involved().iter().map(ToString::to_string).collect();

    assert_eq!(involved, [80, 81].map(|port| format!(r#".spec.ports[port={port},protocol="TCP"].name"#)));
}

#[test]
fn a_pods_image_can_be_changed_and_its_env_cannot() {
    let pod = sample("Pod", "container: {env: [{name: Q}]}");
    let other = changed(&pod, "container: {image: other, env: [{name: Q, value: x}]}");

    let deltas = typed::compare(&pod, &other, type_of(&pod));
    let verdicts: Vec<_> =
        deltas.iter().map(|it| (it.path.name_at(3), is_immutable(&object(&pod), &it.path))).collect();
    assert_eq!(verdicts, [(Some("env"), true), (Some("image"), false)]);
}

#[test]
fn a_manifest_may_have_no_unknown_field_and_no_key_twice() {
    let fault = |changes| {
        let manifest = sample("Pod", changes);
        in_manifest(&manifest, type_of(&manifest)).map(|fault| format!("{:?} {}", fault.rule, fault.path))
    };

    assert_eq!(fault(""), None);
    assert_eq!(fault("spec: {colour: red}").unwrap(), "NotAField .spec.colour");
    assert_eq!(fault("spec: {volumes: [{name: v}, {name: v}]}").unwrap(), r#"DuplicateKey .spec.volumes[name="v"]"#);
}
