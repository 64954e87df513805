//! Finds the Helm values key that gave a field its value, so that `why` can say `image.tag`. Helm does not record this,
//! so we infer it from the templates and values in the release's record:
//!
//! 1. `syntax` parses the Go template.
//! 2. `expand` runs it, but prints a placeholder in place of each value. The placeholder remembers the value's key.
//! 3. `overlay` reads the structure of that output from its indentation, and matches it against the manifest that Helm
//!    really rendered.
//!
//! We implement only part of the template language. So a key is reported only where our output agrees with Helm's.

mod datum;
mod expand;
mod overlay;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::Value;

use self::datum::Placeholders;
use self::overlay::ValuesKeyMap;
use self::syntax::Definitions;
use crate::apply::defaults::string_data;
use crate::model::lookup::PathIndex;
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path};

/// The tool's name in JSON output.
pub const TOOL_NAME: &str = "helm";

/// What a release was rendered from, as its record keeps it.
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

/// A key in a release's values.
#[derive(Clone, Debug, PartialEq)]
pub struct ValuesKey {
    /// The key in the syntax of `--set`, such as `image.tag`.
    pub name: String,
    pub path: Path,
    /// Whether the user supplied the value. If not, it is the chart's default.
    pub is_given: bool,
}

/// A chart with its merged values and named templates. It is built once for all the objects of a release.
pub struct ChartIndex {
    pub chart: Chart,
    values: Value,
    definitions: Definitions,
    /// The indexes into `chart.rendered`, by object name.
    by_name: BTreeMap<String, Vec<usize>>,
}

/// One object of a release, with the values keys that its fields came from.
pub struct TracedObject<'c> {
    chart: &'c Chart,
    pub rendered: &'c RenderedObject,
    overlay: ValuesKeyMap,
    lookup: PathIndex<'c>,
}

impl ChartIndex {
    pub fn new(chart: Chart) -> Self {
        let mut values = chart.default_values.clone();
        if chart.given_values.is_object() {
            coalesce(&mut values, &chart.given_values);
        }

        let mut definitions = Definitions::new();
        for text in chart.templates.values().filter(|text| text.contains("define")) {
            syntax::parse(text, &mut definitions);
        }

        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (position, rendered) in chart.rendered.iter().enumerate() {
            by_name.entry(rendered.object.id.name.clone()).or_default().push(position);
        }
        Self { chart, values, definitions, by_name }
    }

    pub fn trace(&self, id: &Identity) -> Option<TracedObject<'_>> {
        let mut by_name = self.by_name.get(&id.name)?.iter().map(|position| &self.chart.rendered[*position]);
        let rendered = by_name.rfind(|rendered| rendered.object.id.declares(id))?;
        let overlay = self.overlay(rendered).unwrap_or_default();
        Some(TracedObject { chart: &self.chart, rendered, overlay, lookup: PathIndex::default() })
    }

    fn overlay(&self, rendered: &RenderedObject) -> Option<ValuesKeyMap> {
        let (_, file) = rendered.template.as_ref()?.split_once('/')?;
        let statements = syntax::parse(self.chart.templates.get(file)?, &mut Definitions::new())?;

        let mut placeholders = Placeholders::default();
        let text = expand::expand(&statements, &self.definitions, &self.chart, &self.values, &mut placeholders)?;
        Some(ValuesKeyMap::of(&overlay::documents(&text, &placeholders), &rendered.object, &placeholders))
    }
}

impl TracedObject<'_> {
    /// The keys that the value at `path` came from. For a map or list, those of the values inside it.
    pub fn keys(&self, path: &Path) -> Vec<ValuesKey> {
        let object = &self.rendered.object;
        let mut spellings = string_data::written_as(&object.id, path).into_iter().chain([path.clone()]);
        let Some(declared) = spellings.find_map(|path| self.lookup.find(&object.body, &path)) else {
            return Vec::new();
        };

        self.overlay.keys_within(declared).into_iter().map(|path| self.key(path)).collect()
    }

    fn key(&self, path: Path) -> ValuesKey {
        ValuesKey { name: set_flag_syntax(&path), is_given: path.find(&self.chart.given_values).is_some(), path }
    }
}

/// Merges the user's values into the chart's defaults: maps merge, a null deletes, and anything else replaces.
///
/// Mirrors helm/helm v3.19.0, `chartutil.CoalesceValues`, without its handling of subcharts and globals.
fn coalesce(values: &mut Value, given: &Value) {
    let (Value::Object(fields), Value::Object(given_fields)) = (&mut *values, given) else {
        return values.clone_from(given);
    };
    for (name, value) in given_fields {
        if value.is_null() {
            fields.remove(name);
        } else {
            coalesce(fields.entry(name).or_insert(Value::Null), value);
        }
    }
}

/// Formats a key as `--set` takes it.
fn set_flag_syntax(path: &Path) -> String {
    let mut text = String::new();
    for element in path.iter() {
        let Element::Field(name) = element else {
            element.write(&mut text);
            continue;
        };

        if !text.is_empty() {
            text.push('.');
        }
        for character in name.chars() {
            if "\\.,=[".contains(character) {
                text.push('\\');
            }
            text.push(character);
        }
    }
    text
}
