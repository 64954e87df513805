//! Tests each validation rule with a write that breaks it, and a similar write that does not.

use serde::Deserialize;
use serde_json::Value;

use super::server::Server;
use super::support::{changed, changed_by, object, sample, type_of, with_defaults, yaml};
use crate::apply::typed;
use crate::apply::validation::{ValidationError, is_immutable, validate_manifest, validate_object};

/// A row of `validation.yaml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    kind: String,
    #[serde(default)]
    before: Value,
    change: Value,
    /// The rule's name and the end of the error's path. Absent if the server accepts the write.
    error: Option<String>,
}

impl Write {
    fn all() -> Vec<Self> {
        serde_json::from_value(yaml(include_str!("validation.yaml"))).unwrap()
    }

    fn before(&self) -> Value {
        changed_by(&sample(&self.kind, ""), &self.before)
    }

    fn after(&self, before: &Value) -> Value {
        changed_by(before, &self.change)
    }

    fn check(&self, before: &Value) {
        let errors = errors(before, &self.after(before));

        match (self.error.as_ref().and_then(|error| error.split_once(' ')), &errors[..]) {
            (None, []) => {}
            (Some((rule, path)), [error]) => {
                let agrees = format!("{:?}", error.rule).starts_with(rule) && error.path.to_string().ends_with(path);
                assert!(agrees, "{self:?}: {:?} at {}", error.rule, error.path);
            }
            _ => panic!("{self:?}: {errors:?}"),
        }
    }
}

fn errors(before: &Value, written: &Value) -> Vec<ValidationError> {
    validate_object(Some(&object(before)), &with_defaults(written, Some(before)), type_of(before))
}

#[test]
fn each_write_has_the_error_in_its_row() {
    for write in Write::all() {
        write.check(&with_defaults(&write.before(), None).body);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_server_refuses_exactly_the_writes_that_have_an_error() {
    let server = Server::new("faults");
    let writes = Write::all();
    let manifests: Vec<_> = writes.iter().enumerate().map(|(row, write)| server.placed(&write.before(), row)).collect();
    let mut disagreements = Vec::new();

    for (write, live) in writes.iter().zip(server.create_all(&manifests)) {
        let outcome = server.try_replacing(&write.after(&live));

        // The allocator finds a repeated node port before validation does.
        let is_invalid = [" is invalid", "duplicate nodePort"].iter().any(|words| outcome.stderr.contains(words));
        let agrees = if write.error.is_some() { is_invalid } else { outcome.printed.is_some() };
        if !agrees {
            disagreements.push(format!("{} {}: {}", write.kind, write.change, outcome.stderr));
        }

        write.check(&live);
    }

    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn an_older_server_does_not_validate_a_stateful_sets_template() {
    let mut before = with_defaults(&sample("StatefulSet", ""), None).body;
    let written = changed(&before, "container: {livenessProbe: {}}");
    assert_eq!(errors(&before, &written).len(), 1);

    before["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null;
    assert_eq!(errors(&before, &written), []);
}

#[test]
fn a_rule_that_the_stored_object_breaks_is_not_enforced() {
    let before = with_defaults(&sample("Deployment", "container: {livenessProbe: {}}"), None).body;

    assert_eq!(errors(&before, &changed(&before, "spec: {replicas: 2}")), []);
}

#[test]
fn an_error_names_the_fields_that_cause_it() {
    let before = with_defaults(&sample("Service", ""), None).body;
    let written = changed(&before, "spec: {ports: [{name: http, port: 80}, {name: http, port: 81}]}");
    let involved: Vec<_> = errors(&before, &written)[0].involved().iter().map(ToString::to_string).collect();

    assert_eq!(involved, [80, 81].map(|port| format!(r#".spec.ports[port={port},protocol="TCP"].name"#)));
}

#[test]
fn a_pods_image_can_be_changed_and_its_env_cannot() {
    let pod = sample("Pod", "container: {env: [{name: Q}]}");
    let other = changed(&pod, "container: {image: other, env: [{name: Q, value: x}]}");

    let deltas = typed::compare(&pod, &other, type_of(&pod));
    let immutable: Vec<_> =
        deltas.iter().map(|it| (it.change.path.name_at(3), is_immutable(&object(&pod), &it.change.path))).collect();
    assert_eq!(immutable, [(Some("env"), true), (Some("image"), false)]);
}

#[test]
fn a_manifest_may_have_no_unknown_field_and_no_key_twice() {
    let error = |changes| {
        let manifest = sample("Pod", changes);
        validate_manifest(&manifest, type_of(&manifest)).map(|error| format!("{:?} {}", error.rule, error.path))
    };

    assert_eq!(error(""), None);
    assert_eq!(error("spec: {colour: red}").unwrap(), "NotAField .spec.colour");
    assert_eq!(error("spec: {volumes: [{name: v}, {name: v}]}").unwrap(), r#"DuplicateKey .spec.volumes[name="v"]"#);
}
