//! Finds the Helm values key that gave a field its value, so that `why` can say `image.tag`. Helm does not record this,
//! so we infer it from the templates and values in the release's record:
//!
//! 1. `syntax` parses the Go template.
//! 2. `expand` runs it, but prints a placeholder in place of each value. The placeholder remembers the value's key.
//! 3. `overlay` reads the structure of that output from its indentation, and matches it against the manifest that Helm
//!    really rendered.
//!
//! We implement only part of the template language, and the record has no template of a subchart or a library. So a key
//! is reported only where our output agrees with Helm's. For the rest, `evidence` compares the values with the manifest.

mod datum;
mod edit;
mod evidence;
mod expand;
mod failures;
mod lookup;
mod occurrence;
mod overlay;
mod render;
mod revision;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use serde_json::Value;

use self::datum::Placeholders;
pub use self::edit::{NoValues, ValuesEditor};
use self::evidence::{Candidate, Evidence, Field, Setting, name_of};
pub use self::lookup::LookupSearch;
use self::occurrence::leaves;
use self::overlay::ValuesKeyMap;
pub use self::revision::Renumbering;
use self::syntax::Definitions;
use crate::apply::defaults::string_data;
use crate::model::lookup::PathIndex;
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path};
use crate::model::value;

/// The tool's name in JSON output.
pub const TOOL_NAME: &str = "helm";

/// What a release was rendered from, as its record keeps it.
#[derive(Default)]
pub struct Chart {
    pub name: String,
    pub version: String,
    pub app_version: String,
    /// The chart's own `values.yaml`.
    pub default_values: Value,
    /// The values that were given for this release.
    pub given_values: Value,
    /// The text of its `values.schema.json`.
    pub schema: Option<Vec<u8>>,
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

impl RenderedObject {
    /// The key under which its subchart's values are. Empty for an object of the chart itself.
    fn subchart(&self) -> Path {
        let folders = self.template.as_deref().unwrap_or_default().split("/templates/").next().unwrap_or_default();
        Path(folders.split("/charts/").skip(1).map(Element::field).collect())
    }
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
    /// For the chart and each subchart, by [`RenderedObject::subchart`].
    evidence: BTreeMap<Path, OnceLock<Evidence>>,
}

/// One object of a release, with the values keys that its fields came from.
pub struct TracedObject<'c> {
    index: &'c ChartIndex,
    pub rendered: &'c RenderedObject,
    overlay: ValuesKeyMap,
    lookup: PathIndex<'c>,
    /// Objects that are not in `rendered` may have the same fields, as when only one of an Application's is known.
    pub has_unseen_twins: bool,
}

impl ChartIndex {
    pub fn new(chart: Chart) -> Self {
        let mut values = chart.default_values.clone();
        if chart.given_values.is_object() {
            coalesce(&mut values, &chart.given_values);
        }

        let definitions = syntax::definitions_in(chart.templates.values());

        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (position, rendered) in chart.rendered.iter().enumerate() {
            by_name.entry(rendered.object.id.name.clone()).or_default().push(position);
        }
        let evidence = chart.rendered.iter().map(|rendered| (rendered.subchart(), OnceLock::new())).collect();
        Self { chart, values, definitions, by_name, evidence }
    }

    pub fn trace(&self, id: &Identity) -> Option<TracedObject<'_>> {
        let mut by_name = self.by_name.get(&id.name)?.iter().map(|position| &self.chart.rendered[*position]);
        let rendered = by_name.rfind(|rendered| rendered.object.id.declares(id))?;
        let overlay = self.overlay(rendered).unwrap_or_default();
        Some(TracedObject { index: self, rendered, overlay, lookup: PathIndex::default(), has_unseen_twins: false })
    }

    fn overlay(&self, rendered: &RenderedObject) -> Option<ValuesKeyMap> {
        let (_, file) = rendered.template.as_ref()?.split_once('/')?;
        let statements = syntax::parse(self.chart.templates.get(file)?, &mut Definitions::new())?;

        let mut placeholders = Placeholders::default();
        let text = expand::expand(&statements, self, &self.values, self.chart.revision, &mut placeholders)?;
        Some(ValuesKeyMap::of(&overlay::documents(&text, &placeholders), &rendered.object, &placeholders))
    }

    fn evidence_for(&self, rendered: &RenderedObject) -> Option<&Evidence> {
        let (subchart, evidence) = self.evidence.get_key_value(&rendered.subchart())?;
        Some(evidence.get_or_init(|| {
            let own = self.chart.rendered.iter().filter(|other| other.subchart() == *subchart);
            Evidence::new(self.values_seen_by(subchart), own.map(|rendered| &rendered.object))
        }))
    }

    /// A subchart sees the values under its name, and the outer chart's `global` over its own.
    fn values_seen_by(&self, subchart: &Path) -> Vec<Candidate> {
        let Chart { name, app_version, release_name, release_namespace, .. } = &self.chart;
        let context = format!("{release_name}-{name} {release_namespace} {app_version} {subchart}");
        let inner: Vec<_> = self.evidence.keys().filter(|other| other.len() > subchart.len()).collect();

        let mut seen = Vec::new();
        for (key, value) in leaves(&Path::default(), &self.values) {
            let depth = if key.name_at(0) == Some("global") { 0 } else { subchart.len() };
            let is_own = key.len() > depth && key.starts_with(&subchart[..depth]);
            if !is_own || inner.iter().any(|inner| key.starts_with(inner)) {
                continue;
            }
            if depth > 0
                && key.name_at(depth) == Some("global")
                && Path(key[depth..].to_vec()).find(&self.values).is_some()
            {
                continue;
            }

            let setting = match key.find(&self.chart.default_values) {
                _ if self.is_switched_off(&key, depth) => Setting::SwitchedOff,
                Some(default) if default == value => Setting::Default,
                _ => Setting::Given,
            };
            seen.push(Candidate::new(key, value, depth, setting, &context));
        }
        seen
    }

    fn is_switched_off(&self, key: &Path, depth: usize) -> bool {
        let sections = key.iter().scan(&self.values, |parent, element| {
            *parent = element.find(parent)?;
            Some(*parent)
        });
        sections.skip(depth).any(|section| section["enabled"] == false)
    }
}

/// Where in an object a search for keys has got to. See [`Field`].
#[derive(Default)]
struct Position {
    names: Vec<String>,
    items: Vec<String>,
}

impl<'c> TracedObject<'c> {
    /// The keys that the value at `path` came from. For a map or list, those of the values inside it.
    pub fn keys(&self, path: &Path) -> Vec<ValuesKey> {
        let Some((path, declared)) = self.declared(path) else { return Vec::new() };

        let mut position = Position { names: path.iter().filter_map(name_of).collect(), items: Vec::new() };
        let items = (0..path.len()).filter(|&at| path[at].is_item());
        let items = items.filter_map(|at| self.lookup.find(&self.rendered.object.body, &Path(path[..=at].to_vec())));
        position.items.extend(items.filter_map(|item| Some(item["name"].as_str()?.to_string())));

        let (mut keys, mut seen) = (Vec::new(), BTreeSet::new());
        self.collect(declared, &mut position, &mut keys);
        keys.retain(|key| seen.insert(key.path.clone()));
        keys
    }

    /// The path as the manifest spells it, and the value there.
    fn declared(&self, path: &Path) -> Option<(Path, &'c Value)> {
        let object = &self.rendered.object;
        let mut spellings = string_data::written_as(&object.id, path).into_iter().chain([path.clone()]);
        spellings.find_map(|path| self.lookup.find(&object.body, &path).map(|declared| (path, declared)))
    }

    fn collect(&self, declared: &Value, position: &mut Position, keys: &mut Vec<ValuesKey>) {
        let traced = self.overlay.keys_of(declared);
        keys.extend(traced.iter().map(|key| self.key(key.clone())));

        let is_explained = self.overlay.explains(declared);
        let (names, items) = (position.names.len(), position.items.len());
        match declared {
            _ if is_explained && !traced.is_empty() => {}
            Value::Object(fields) => {
                for (name, child) in fields {
                    position.names.extend(name_of(&Element::field(name)));
                    self.collect(child, position, keys);
                    position.names.truncate(names);
                }
            }
            Value::Array(list) => {
                for item in list {
                    position.items.extend(item["name"].as_str().map(String::from));
                    self.collect(item, position, keys);
                    position.items.truncate(items);
                }
            }
            value => {
                let Position { names, items } = position;
                let (object, has_unseen_twins) = (&self.rendered.object, self.has_unseen_twins);
                let field = Field { object, names, items, value, has_unseen_twins };
                let suggested = self.index.evidence_for(self.rendered).map(|evidence| match is_explained {
                    true => evidence.keys_of_flag(&field),
                    false => evidence.keys(&field),
                });
                keys.extend(suggested.into_iter().flatten().map(|key| self.key(key)));
            }
        }
    }

    fn key(&self, path: Path) -> ValuesKey {
        let is_given = path.find(&self.index.chart.given_values).is_some();
        ValuesKey { name: set_flag_syntax(&path), is_given, path }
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

/// Reads a key in the syntax of `--set`. `None` if it is malformed.
pub fn parse_key(text: &str) -> Option<Path> {
    let (mut path, mut name, mut characters) = (Vec::new(), String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => name.push(characters.next()?),
            '.' | '[' if name.is_empty() => {}
            '.' | '[' => path.push(Element::field(&std::mem::take(&mut name))),
            ']' => path.push(Element::Index(std::mem::take(&mut name).parse().ok()?)),
            _ => name.push(character),
        }
    }
    path.extend((!name.is_empty()).then(|| Element::field(&name)));
    (1..=value::MAX_DEPTH).contains(&path.len()).then_some(Path(path))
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
