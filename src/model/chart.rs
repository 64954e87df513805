//! What a Helm release was rendered from, as its record keeps it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::object::Object;

pub struct Chart {
    pub name: String,
    pub version: String,
    pub app_version: String,
    /// The chart's own `values.yaml`.
    pub default_values: Value,
    /// The values that were given for this release.
    pub given_values: Value,
    /// By path in the chart. A record keeps no template of a subchart.
    pub templates: BTreeMap<String, String>,
    pub release_name: String,
    pub release_namespace: String,
    pub revision: u64,
    pub rendered: Vec<RenderedObject>,
}

/// One document of the release's manifest.
pub struct RenderedObject {
    /// Starts with the chart's name. A post-renderer can drop it.
    pub template: Option<String>,
    pub object: Object,
}
