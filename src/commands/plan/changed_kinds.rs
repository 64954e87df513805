//! Finds the kinds whose schema the deploy itself changes. The server would judge their objects by the old one.

use std::collections::HashMap;

use serde_json::Value;

use crate::deployers::helm;
use crate::model::object::Identity;
use crate::model::schema::{Table, Type};
use crate::model::value::{is_zero, same};
use crate::run::manifests::{ManifestAndLive, Manifests};

/// The new schemas, by group and kind. They are leaked, which is bounded: there is one for each CRD of the input.
pub struct ChangedKinds<'a>(HashMap<(&'a str, &'a str), &'static Table>);

impl<'a> ChangedKinds<'a> {
    pub fn of(manifests: &'a Manifests) -> Self {
        let with_table = |pair: &'a ManifestAndLive| {
            let kind = changed_kind(pair)?;
            Some((kind, &*Box::leak(Box::new(Table::of_definition(&pair.manifest.body)))))
        };
        Self(manifests.pairs().filter_map(with_table).collect())
    }

    /// `None` unless the deploy changes the schema of the object's kind.
    pub fn new_type(&self, id: &Identity) -> Option<Type<'static>> {
        let by_kind: &HashMap<(&str, &str), &'static Table> = &self.0;
        let table = *by_kind.get(&(id.group(), &id.kind))?;
        Some(table.kind(&id.api_version, &id.kind).unwrap_or_else(|| Type::built_in(&id.api_version, &id.kind)))
    }
}

/// The group and the kind, for a CRD whose versions change. An upgrade does not send the files of `crds/`.
fn changed_kind(pair: &ManifestAndLive) -> Option<(&str, &str)> {
    let live = pair.live.as_ref().filter(|live| live.id.kind == "CustomResourceDefinition")?;
    let (old, new) = (&live.body["spec"], &pair.manifest.body["spec"]);
    if same(&without_zeros(&old["versions"]), &without_zeros(&new["versions"]))
        || helm::is_from_crds_folder(&pair.as_input())
    {
        return None;
    }
    old["group"].as_str().zip(old["names"]["kind"].as_str())
}

/// The server drops a CRD's `deprecated: false` and the like. It keeps an empty map, such as `status: {}`.
fn without_zeros(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(_, field)| field.is_object() || !is_zero(field));
            kept.map(|(name, field)| (name.clone(), without_zeros(field))).collect()
        }
        Value::Array(items) => items.iter().map(without_zeros).collect(),
        scalar => scalar.clone(),
    }
}
