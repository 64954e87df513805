//! Infers which of a Helm release's values gave a field its value.
//!
//! The template is expanded as far as the record allows, with a mark in place of each value that it prints. The result
//! is laid over the manifest that Helm really rendered, and a key counts only where the two agree.

mod datum;
mod expand;
mod functions;
mod overlay;
mod skeleton;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeMap;

use serde_json::Value;

use self::datum::MarkTable;
use self::overlay::Overlay;
use self::syntax::Definitions;
use crate::apply::stored::string_data;
use crate::model::chart::{Chart, RenderedObject};
use crate::model::lookup::Lookup;
use crate::model::object::Identity;
use crate::model::path::{Element, Path};

/// As JSON names it.
pub const TOOL_NAME: &str = "helm";

#[derive(Clone, Debug, PartialEq)]
pub struct ValuesKey {
    /// As `--set` takes it.
    pub name: String,
    pub path: Path,
    /// Whether it was given for the release, and is not the chart's default.
    pub is_given: bool,
}

/// A chart, made ready once for all the objects of its release.
pub struct ChartIndex {
    pub chart: Chart,
    values: Value,
    definitions: Definitions,
    /// Positions in the manifest, by the objects' names.
    namesakes: BTreeMap<String, Vec<usize>>,
}

/// One object of a release, with the keys behind its fields.
pub struct TracedObject<'c> {
    chart: &'c Chart,
    pub rendered: &'c RenderedObject,
    overlay: Overlay,
    lookup: Lookup<'c>,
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

        let mut namesakes = BTreeMap::<_, Vec<_>>::new();
        for (position, rendered) in chart.rendered.iter().enumerate() {
            namesakes.entry(rendered.object.id.name.clone()).or_default().push(position);
        }
        Self { chart, values, definitions, namesakes }
    }

    pub fn trace(&self, id: &Identity) -> Option<TracedObject<'_>> {
        let mut namesakes = self.namesakes.get(&id.name)?.iter().map(|position| &self.chart.rendered[*position]);
        let rendered = namesakes.rfind(|rendered| rendered.object.id.declares(id))?;
        let overlay = self.overlay(rendered).unwrap_or_default();
        Some(TracedObject { chart: &self.chart, rendered, overlay, lookup: Lookup::default() })
    }

    fn overlay(&self, rendered: &RenderedObject) -> Option<Overlay> {
        let (_, file) = rendered.template.as_ref()?.split_once('/')?;
        let statements = syntax::parse(self.chart.templates.get(file)?, &mut Definitions::new())?;

        let mut marks = MarkTable::default();
        let text = expand::expand(&statements, &self.definitions, &self.chart, &self.values, &mut marks)?;
        Some(Overlay::of(&skeleton::documents(&text, &marks), &rendered.object, &marks))
    }
}

impl TracedObject<'_> {
    /// The keys behind the value at `path`, or behind the values inside it.
    pub fn keys(&self, path: &Path) -> Vec<ValuesKey> {
        let object = &self.rendered.object;
        let mut spellings = string_data::written_as(&object.id, path).into_iter().chain([path.clone()]);
        let Some(declared) = spellings.find_map(|path| self.lookup.find(&object.body, &path)) else {
            return Vec::new();
        };

        self.overlay.keys_within(declared).into_iter().map(|path| self.key(path)).collect()
    }

    fn key(&self, path: Path) -> ValuesKey {
        ValuesKey { name: spelled(&path), is_given: path.find(&self.chart.given_values).is_some(), path }
    }
}

/// Maps merge, a null deletes, and anything else replaces.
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

fn spelled(path: &Path) -> String {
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
