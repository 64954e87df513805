//! What a real server was seen to do to each Go struct. OpenAPI publishes few defaults, and does not say which
//! fields are pointers, so `scripts/schema-table` asks for both with dry runs.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::schema::{LazyLines, Type};

static OBSERVED: LazyLock<LazyLines<ObservedStruct>> =
    LazyLock::new(|| LazyLines::new(include_str!("built_in.tsv").into()));

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObservedStruct {
    /// The fields in which `false`, `0` or `""` is stored, and means something.
    pub keeps_zero: BTreeSet<String>,
    /// The defaults that hold wherever the struct stands, and whatever else it has.
    pub defaults: Map<String, Value>,
}

pub fn observed(ty: Type) -> Option<&'static ObservedStruct> {
    OBSERVED.get(ty.qualified_name()?)
}
