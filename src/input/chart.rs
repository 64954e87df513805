//! The chart and the values inside a Helm release record.

use serde::Deserialize;
use serde_json::Value;

use super::helm;
use crate::model::chart::{Chart, RenderedObject};
use crate::model::release::Revision;
use crate::model::value::from_base64;

const SOURCE_COMMENT: &str = "# Source: ";

#[derive(Deserialize)]
struct ChartRecordJson {
    #[serde(default)]
    name: String,
    #[serde(default)]
    namespace: String,
    version: u64,
    manifest: String,
    #[serde(default)]
    config: Value,
    #[serde(default)]
    chart: Value,
}

pub fn read(revision: &Revision) -> Option<Chart> {
    let ChartRecordJson { name, namespace, version, manifest, config, chart } =
        serde_json::from_slice(&helm::inflated(&revision.record)?).ok()?;
    let metadata = |key: &str| chart["metadata"][key].as_str().unwrap_or_default().to_string();

    Some(Chart {
        name: metadata("name"),
        version: metadata("version"),
        app_version: metadata("appVersion"),
        default_values: chart["values"].clone(),
        given_values: config,
        templates: chart["templates"].as_array().into_iter().flatten().filter_map(template).collect(),
        release_name: name,
        release_namespace: namespace,
        revision: version,
        rendered: manifest.split("\n---\n").flat_map(rendered).collect(),
    })
}

fn template(file: &Value) -> Option<(String, String)> {
    let text = String::from_utf8(from_base64(file["data"].as_str()?)?).ok()?;
    Some((file["name"].as_str()?.into(), text))
}

/// A document that cannot be read is reported by whoever reads the release as a baseline.
fn rendered(document: &str) -> Vec<RenderedObject> {
    let first_line = document.lines().find(|line| *line != "---");
    let template = first_line.and_then(|line| line.strip_prefix(SOURCE_COMMENT));

    let objects = super::objects("the release's manifest", document.as_bytes()).into_iter().flatten();
    objects.map(|object| RenderedObject { template: template.map(String::from), object }).collect()
}
