//! The embedded table of what a real server does to each built-in struct. OpenAPI publishes few defaults, and does not
//! say which fields keep a zero value. So `scripts/schema-table` finds out both with dry runs, and writes
//! `built_in.tsv`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::schema::{LazyLines, Type};

static OBSERVED: LazyLock<LazyLines<ObservedStruct>> =
    LazyLock::new(|| LazyLines::new(include_str!("built_in.tsv").into()));

/// One row of the table.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObservedStruct {
    /// The fields in which the server stores `false`, `0` or `""`.
    pub keeps_zero: BTreeSet<String>,
    /// The defaults that depend neither on the struct's parent nor on its other fields.
    pub defaults: Map<String, Value>,
}

pub fn observed(ty: Type) -> Option<&'static ObservedStruct> {
    OBSERVED.get(ty.qualified_name()?)
}
