//! Checks values against the chart's `values.schema.json`, as Helm does before it renders anything.

use std::collections::BTreeSet;

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

use crate::model::value::parse_json;

const LOCATION: &str = "file:///values.schema.json";

/// A chart's schema.
pub struct ValuesSchema {
    schemas: Schemas,
    root: SchemaIndex,
}

impl ValuesSchema {
    /// `None` if it is invalid, or refers to another file. We load none, from the disk or from the network.
    pub fn compile(text: &[u8]) -> Option<Self> {
        let mut compiler = Compiler::new();
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.add_resource(LOCATION, parse_json(text).ok()?).ok()?;

        let mut schemas = Schemas::new();
        let root = compiler.compile(LOCATION, &mut schemas).ok()?;
        Some(Self { schemas, root })
    }

    /// Whether `changed` breaks no rule that `deployed` kept. Helm validates more values than its record has, so the
    /// deployed ones can seem to break some.
    pub fn allows(&self, deployed: &Value, changed: &Value) -> bool {
        self.broken_rules(changed).is_subset(&self.broken_rules(deployed))
    }

    fn broken_rules(&self, values: &Value) -> BTreeSet<String> {
        let mut rules = BTreeSet::new();
        if let Err(error) = self.schemas.validate(values, self.root) {
            collect_causes(&error, &mut rules);
        }
        rules
    }
}

fn collect_causes(error: &ValidationError, rules: &mut BTreeSet<String>) {
    if error.causes.is_empty() {
        rules.insert(format!("{} {}", error.instance_location, error.kind));
    }
    error.causes.iter().for_each(|cause| collect_causes(cause, rules));
}

#[test]
fn only_a_rule_that_the_change_breaks_counts_and_no_other_file_is_read() {
    use serde_json::json;

    let schema = json!({"required": ["global"], "properties": {"user": {"enum": ["bob", "al"]}}});
    let schema = ValuesSchema::compile(schema.to_string().as_bytes()).unwrap();
    assert!(schema.allows(&json!({"user": "bob"}), &json!({"user": "al"})));
    assert!(!schema.allows(&json!({"user": "bob"}), &json!({"user": "carl"})));

    let other = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&other, "{}").unwrap();
    let reference = json!({"$ref": format!("file://{}", other.path().display())});
    assert!(ValuesSchema::compile(reference.to_string().as_bytes()).is_none());
}
