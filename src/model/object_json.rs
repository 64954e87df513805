//! Parses the JSON of one object, and decodes its managedFields straight from the text. They are half of a typical
//! object, and building plain values for them first would take longer than decoding them.
//!
//! This reads only what a server writes. It gives up on anything else, and the caller then parses plain values, which
//! can say what is wrong.

use std::fmt;
use std::marker::PhantomData;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::entry::{Entry, Owner};
use super::field_set::{FieldSet, SELF_KEY, decode_step};
use super::path::Element;
use super::value::DepthLimitedVisitor;

/// Far below the limit on nesting, which only the plain parser has to enforce exactly.
const MAX_DEPTH: usize = 200;

/// The object without `metadata.managedFields`, and its entries.
pub fn parse(text: &[u8]) -> Option<(Value, Vec<Entry>)> {
    let metadata = MapWith { key: "managedFields", seed: PhantomData::<Vec<InMap<ManagedFieldsEntry>>> };
    let object = MapWith { key: "metadata", seed: metadata };

    let mut json = serde_json::Deserializer::from_str(std::str::from_utf8(text).ok()?);
    let (mut body, metadata) = object.deserialize(&mut json).ok()?;
    json.end().ok()?;

    let (metadata, entries) = metadata?;
    body.insert("metadata".into(), metadata.into());

    let entries = entries.into_iter().flatten().map(|InMap(entry)| entry.decode()).collect::<Option<_>>()?;
    Some((body.into(), entries))
}

/// An entry as a server writes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ManagedFieldsEntry<'a> {
    manager: &'a str,
    operation: &'a str,
    api_version: &'a str,
    subresource: Option<&'a str>,
    time: Option<Timestamp>,
    fields_type: &'a str,
    #[serde(deserialize_with = "read_fields")]
    fields_v1: FieldSet,
}

impl ManagedFieldsEntry<'_> {
    fn decode(self) -> Option<Entry> {
        if self.fields_type != "FieldsV1" || self.api_version.is_empty() || self.subresource == Some("") {
            return None;
        }

        let owner = Owner::new(self.manager, self.operation.parse().ok()?, self.api_version);
        let owner = Owner { subresource: self.subresource.map(String::from), time: self.time, ..owner };
        Some(Entry::recorded(owner, self.fields_v1.without_root()))
    }
}

fn read_fields<'de, D: Deserializer<'de>>(json: D) -> Result<FieldSet, D::Error> {
    FieldsV1 { levels_left: MAX_DEPTH }.deserialize(json)
}

/// A struct that is written as a map. By itself, serde would also take a list of its fields' values.
struct InMap<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for InMap<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(InMap(PhantomData::<T>)).map(InMap)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for InMap<PhantomData<T>> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map))
    }
}

/// Reads a map of plain values, except that `seed` reads the value of `key`.
#[derive(Clone, Copy)]
struct MapWith<S> {
    key: &'static str,
    seed: S,
}

impl<'de, S: DeserializeSeed<'de> + Copy> DeserializeSeed<'de> for MapWith<S> {
    type Value = (Map<String, Value>, Option<S::Value>);

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de, S: DeserializeSeed<'de> + Copy> Visitor<'de> for MapWith<S> {
    type Value = (Map<String, Value>, Option<S::Value>);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut others, mut special) = (Map::new(), None);
        while let Some(name) = map.next_key::<String>()? {
            if name == self.key {
                special = Some(map.next_value_seed(self.seed)?);
            } else {
                others.insert(name, map.next_value_seed(DepthLimitedVisitor { levels_left: MAX_DEPTH })?);
            }
        }
        Ok((others, special))
    }
}

/// Reads one node of a field set.
#[derive(Clone, Copy)]
struct FieldsV1 {
    levels_left: usize,
}

impl<'de> DeserializeSeed<'de> for FieldsV1 {
    type Value = FieldSet;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<FieldSet, D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for FieldsV1 {
    type Value = FieldSet;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a field set")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut steps: A) -> Result<FieldSet, A::Error> {
        let levels_left = self.levels_left.checked_sub(1).ok_or_else(|| A::Error::custom("too deep"))?;

        let (mut has_self_key, mut children) = (false, Vec::new());
        while let Some(step) = steps.next_key_seed(FieldsV1Key)? {
            let below = steps.next_value_seed(Self { levels_left })?;
            match step {
                Some(element) => children.push((element, below)),
                None => has_self_key = true,
            }
        }

        let count = children.len();
        let set = FieldSet::new(has_self_key || count == 0, children);
        if set.children().len() == count { Ok(set) } else { Err(A::Error::custom("a repeated key")) }
    }
}

/// Reads a key of a field set, which is `None` for the node itself.
struct FieldsV1Key;

impl<'de> DeserializeSeed<'de> for FieldsV1Key {
    type Value = Option<Element>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_str(self)
    }
}

impl Visitor<'_> for FieldsV1Key {
    type Value = Option<Element>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a path element")
    }

    fn visit_str<E: Error>(self, step: &str) -> Result<Self::Value, E> {
        if step == SELF_KEY {
            return Ok(None);
        }
        let element = decode_step(step).map_err(E::custom)?;
        element.map(Some).ok_or_else(|| E::custom("an unknown prefix"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::arbitrary;
    use crate::model::object::Object;

    fn object_with(entry: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a", "managedFields": [entry]}, "spec": [1]})
    }

    fn entry_with(fields: Value) -> Value {
        json!({
            "manager": "m", "operation": "Update", "apiVersion": "v1", "subresource": "status",
            "time": "2026-01-01T12:00:00Z", "fieldsType": "FieldsV1", "fieldsV1": fields,
        })
    }

    #[test]
    fn it_reads_what_the_plain_parser_reads() {
        arbitrary::check(300, |rng| {
            let object = object_with(entry_with(arbitrary::field_set(rng).without_unknown_elements().encode()));

            let (body, entries) = parse(object.to_string().as_bytes()).unwrap();
            let plain = Object::new(object, None).unwrap();
            assert_eq!((body, entries), (plain.body, plain.entries));
        });
    }

    #[test]
    fn it_reads_an_odd_key_of_an_entry_as_the_plain_parser_does_or_not_at_all() {
        let keys = ["manager", "operation", "apiVersion", "subresource", "time", "fieldsType", "newKey"];
        let values = [json!(""), json!("Apply"), json!("a\"b"), json!(1), Value::Null];

        for (key, value) in keys.into_iter().flat_map(|key| values.clone().map(|value| (key, value))) {
            let mut entry = entry_with(json!({"f:status": {}}));
            entry[key] = value;
            let object = object_with(entry);

            let plain = Object::new(object.clone(), None).unwrap();
            if let Some((_, entries)) = parse(object.to_string().as_bytes()) {
                assert_eq!(entries, plain.entries, "{object}");
            }
        }
    }

    #[test]
    fn it_leaves_damage_and_unknown_steps_to_the_plain_parser() {
        let fields = [json!({"x:new": {}}), json!({"spec": {}}), json!({"f:a": 1}), Value::Null];
        let as_list = json!(["m", "Update", "v1", null, null, "FieldsV1", {"f:a": {}}]);
        for entry in fields.map(entry_with).into_iter().chain([json!({"fieldsV1": {}}), json!(1), as_list]) {
            assert!(parse(object_with(entry).to_string().as_bytes()).is_none());
        }

        let repeated = object_with(entry_with(json!({"f:a": {}, "f:b": {}}))).to_string().replace("f:b", "f:a");
        assert!(parse(repeated.as_bytes()).is_none());
    }
}
