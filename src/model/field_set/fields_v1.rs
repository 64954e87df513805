//! Decodes and encodes FieldsV1, the JSON form of a field set in managedFields. Each key is one path element: `f:` for
//! a field, `k:` for a keyed item, `v:` for a member of a set, and `i:` for an index.
//!
//! Mirrors kubernetes-sigs/structured-merge-diff v6.3.0, `fieldpath.(*Set).FromJSON` and `DeserializePathElement`.
//! Upstream drops a key with an unknown prefix. We keep it, so that encoding the set again loses nothing.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::FieldSet;
use crate::model::path::{Element, Literal};

/// The key that marks a node with children as a member itself.
const SELF_KEY: &str = ".";

impl FieldSet {
    pub fn decode(fields_v1: Value) -> Result<Self, String> {
        Ok(Self { member: false, ..Self::decode_node(fields_v1)? })
    }

    fn decode_node(node: Value) -> Result<Self, String> {
        let Value::Object(steps) = node else {
            return Err("a step holds something other than an object".into());
        };

        let mut member = steps.is_empty();
        let mut children = Vec::with_capacity(steps.len());
        for (step, below) in steps {
            if step == SELF_KEY {
                member = true;
            } else if let Some(element) = decode_step(&step)? {
                children.push((element, Self::decode_node(below)?));
            } else {
                let unknown = Element::Unknown(Arc::new((step, Literal(below))));
                children.push((unknown, Self::default().with_root()));
            }
        }
        Ok(Self::new(member, children))
    }

    pub fn encode(&self) -> Value {
        let mut steps = Map::new();
        if self.member && !self.children.is_empty() {
            steps.insert(SELF_KEY.into(), Map::new().into());
        }

        for (element, child) in &self.children {
            let below = match element {
                Element::Unknown(unknown) => unknown.1.0.clone(),
                _ => child.encode(),
            };
            steps.insert(encode_step(element), below);
        }
        steps.into()
    }
}

fn encode_step(element: &Element) -> String {
    match element {
        Element::Field(name) => format!("f:{name}"),
        Element::Key(key) => {
            let fields: Value = key.iter().map(|(name, value)| (name.as_str(), value.0.clone())).collect();
            format!("k:{fields}")
        }
        Element::Value(member) => format!("v:{}", member.0),
        Element::Index(index) => format!("i:{index}"),
        Element::Unknown(unknown) => unknown.0.clone(),
    }
}

/// `None` for a well-formed step with a prefix that we do not know.
fn decode_step(step: &str) -> Result<Option<Element>, String> {
    let Some((prefix, rest)) = step.split_at_checked(2).filter(|(prefix, _)| prefix.ends_with(':')) else {
        return Err(damaged(step, "has no prefix"));
    };

    let element = match prefix {
        "f:" => Element::field(rest),
        "k:" => {
            let key: Map<_, _> = serde_json::from_str(rest).map_err(|_| damaged(step, "is not a JSON object"))?;
            Element::key(key.into_iter().map(|(name, value)| (name.into(), value)))
        }
        "v:" => Element::value(serde_json::from_str(rest).map_err(|_| damaged(step, "is not JSON"))?),
        "i:" => Element::Index(rest.parse().map_err(|_| damaged(step, "is not an integer"))?),
        _ => return Ok(None),
    };
    Ok(Some(element))
}

fn damaged(step: &str, what: &str) -> String {
    format!("the step {} {what}", Value::from(step))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::path::Path;

    fn members(fields_v1: Value) -> Vec<String> {
        FieldSet::decode(fields_v1).unwrap().members().iter().map(Path::to_string).collect()
    }

    #[test]
    fn only_dots_and_leaves_are_members() {
        let set =
            json!({"f:a": {"f:b": {}}, "f:c": {".": {}, "k:{\"z\":1,\"a\":\"\\u003c\"}": {"f:.": {}}, "v:1e-07": {}}});
        assert_eq!(members(set), [".a.b", ".c", r#".c[a="<",z=1]["."]"#, ".c[=1e-7]"]);
        assert!(members(json!({})).is_empty());
    }

    #[test]
    fn two_spellings_of_a_key_are_one_item() {
        let set = json!({"k:{\"id\":1}": {"f:a": {}}, "k:{\"id\":1.0}": {"f:b": {}}, "k:{\"id\":\"1\"}": {}});
        assert_eq!(FieldSet::decode(set).unwrap().children().len(), 2);
    }

    #[test]
    fn unknown_steps_pass_through_and_malformed_ones_void_the_set() {
        let unknown = json!({"f:a": {"x:new": {"anything": [1]}, "f:b": {}}});
        let set = FieldSet::decode(unknown.clone()).unwrap();
        assert_eq!(set.encode(), unknown);
        assert_eq!(set.understood().encode(), json!({"f:a": {"f:b": {}}}));
        for damaged in
            [json!({"spec": {}}), json!({"k:[1]": {}}), json!({"i:x": {}}), json!({"f:a": 1}), json!({"é": {}})]
        {
            assert!(FieldSet::decode(damaged).is_err());
        }
    }
}
