//! The data in a schema table: the few facts from OpenAPI that decide how a value is owned, compared and patched. Most
//! code reads them through [`Type`](super::Type).

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

/// The schema of one value. Its names are inline, so that parsing a type makes few allocations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// No schema says what this is.
    #[default]
    Unknown,
    Scalar,
    Quantity,
    Time,
    Bytes,
    /// Any content, owned as one value.
    Opaque,
    /// Any content, in which maps are granular and lists are atomic.
    Free,
    /// A reference to another line of the table.
    Named(CompactString),
    Map(Box<MapShape>),
    List(Box<ListShape>),
}

/// The schema of a struct, or of a map with free-form keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MapShape {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub atomic: bool,
    #[serde(skip_serializing_if = "HashMap::is_empty", serialize_with = "sorted")]
    pub fields: HashMap<CompactString, Shape>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub defaults: Map<String, Value>,
    /// The fields whose patch strategy is not [`PatchStrategy::PLAIN`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub patches: BTreeMap<String, PatchStrategy>,
    /// The shape under every other key, if other keys are allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Shape>,
}

/// Sorts the fields, so that the same schema always gives the same table.
fn sorted<S: Serializer>(fields: &HashMap<CompactString, Shape>, serializer: S) -> Result<S::Ok, S::Error> {
    fields.iter().collect::<BTreeMap<_, _>>().serialize(serializer)
}

/// The schema of a list. The list is atomic unless it has `keys` or is a `set`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListShape {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub set: bool,
    pub item: Shape,
}

/// How a strategic merge patch treats a field. It is independent of how the field is owned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PatchStrategy {
    /// The list merges item by item.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub merge: bool,
    /// The field that identifies the list's items. A list of scalars has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The map, or each item of the list, loses the keys that the manifest lacks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retain_keys: bool,
    /// The map is sent and stored whole.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replace: bool,
}

impl PatchStrategy {
    /// A map merges by key, and a list is replaced.
    pub const PLAIN: Self = Self { merge: false, key: None, retain_keys: false, replace: false };
}
