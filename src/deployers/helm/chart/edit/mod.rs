//! Finds the values with which a chart renders a hand edit.
//!
//! `guesses` proposes values, and `chart::render` runs the chart's templates with them. A guess is taken only if the object's
//! template then prints the edit, nothing else changes in any template, and `schema` allows it. So a key is never given
//! for its name alone.

mod guesses;
mod schema;

use serde_json::Value;

use self::guesses::{Guess, Marker};
use self::schema::ValuesSchema;
use super::datum::{scalar_text, with_integers};
use super::render::{ChartCalls, Template};
use super::{ChartIndex, set_flag_syntax};
use crate::apply::client_side::ClientPatch;
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::{means_unset_at, string_data};
use crate::apply::typed;
use crate::deployers::helm::is_hook;
use crate::model::change::ChangeKind;
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path};
use crate::model::schema::{Shape, Type};
use crate::model::value::{self, has_contents, is_collection};

/// Each guess costs a run of a template, so the search for one edit ends after this many.
const MAX_GUESSES: usize = 1000;

/// Why there are no values for an edit. Keys are in the syntax of `--set`.
#[derive(Clone)]
pub enum NoValues {
    /// Helm's record has no template of a subchart.
    InSubchart,
    /// The chart uses more of the template language than we run, or a post-renderer changes its output.
    NotRendered,
    NoKey,
    /// The key gives the edit, and changes this other field or template too.
    AlsoChanges {
        key: String,
        other: String,
    },
    /// The key gives the edit only with a value that the chart's schema refuses, or on which a template fails.
    Refused {
        key: String,
    },
    /// The key gives the edit, and also goes into a function or a library's helper that we cannot run.
    UnknownFunction {
        key: String,
        function: String,
    },
    /// The key gives the edit, but the chart's schema could not be compiled.
    SchemaUnchecked {
        key: String,
    },
    /// A values file can remove one of the chart's defaults, but not what another values file sets.
    MustBeRemoved {
        key: String,
    },
}

/// Changes a release's values, edit by edit, until one object renders as it was edited.
pub struct ValuesEditor<'c> {
    index: &'c ChartIndex,
    templates: Vec<Template<'c>>,
    /// `None` if the chart has none, or if it cannot be compiled.
    schema: Option<ValuesSchema>,
    /// The position of the object's template.
    own: usize,
    id: &'c Identity,
    ty: Type<'c>,
    /// The object as Helm rendered it, and as we do with the same values.
    declared: Value,
    original: Value,
    /// The object's manifest with every edit in it.
    edited: Value,
    /// The chart's and the user's values, with the changes so far.
    pub values: Value,
    /// The object as those values render it, as far as we can tell.
    pub rendered: Value,
}

impl ChartIndex {
    /// The chart's defaults, with the user's values on top.
    pub fn values(&self) -> &Value {
        &self.values
    }

    /// The values file that turns the release's values into `changed`.
    pub fn values_file(&self, changed: &Value) -> Value {
        with_integers(&ClientPatch::two_way_merge(&self.values, changed).body)
    }
}

impl<'c> ValuesEditor<'c> {
    pub fn new(
        index: &'c ChartIndex,
        values: Value,
        id: &'c Identity,
        ty: Type<'c>,
        [declared, edited]: [&Value; 2],
    ) -> Result<Self, NoValues> {
        let source = index.trace(id).and_then(|traced| traced.rendered.template.as_ref()?.split_once('/'));
        let (_, file) = source.ok_or(NoValues::NotRendered)?;
        if file.starts_with("charts/") {
            return Err(NoValues::InSubchart);
        }

        let templates = Template::all(index).ok_or(NoValues::NotRendered)?;
        let own = templates.iter().position(|template| template.name == file).ok_or(NoValues::NotRendered)?;
        let [declared, edited] = [declared, edited].map(|manifest| string_data::folded(id, manifest).into_owned());

        let (original, rendered) = (Value::Null, Value::Null);
        let schema = index.chart.schema.as_deref().and_then(ValuesSchema::compile);
        let mut editor = Self { index, templates, schema, own, id, ty, declared, original, edited, values, rendered };
        editor.original = editor.render(&index.values).ok_or(NoValues::NotRendered)?.0;
        editor.rendered = editor.render(&editor.values).ok_or(NoValues::NotRendered)?.0;
        Ok(editor)
    }

    /// Changes the values so that `path` renders as it was edited. `keys` are those that its declared value came from.
    pub fn keep(&mut self, path: &Path, keys: &[Path]) -> Result<(), NoValues> {
        // A post-renderer, or a part of the template that we cannot run, has the last word there.
        if !self.agree_at(path, &self.original, &self.declared) {
            return Err(NoValues::NotRendered);
        }
        // An earlier edit has needed the same key.
        if self.is_as_edited(&self.rendered, path) {
            return Ok(());
        }

        let mut obstacle = NoValues::NoKey;
        for guess in self.guesses(path, keys).into_iter().take(MAX_GUESSES) {
            match self.try_guess(&guess, path) {
                Ok((values, rendered)) => {
                    (self.values, self.rendered) = (values, rendered);
                    return Ok(());
                }
                Err(other) if matches!(obstacle, NoValues::NoKey) => obstacle = other,
                Err(_) => {}
            }
        }
        Err(obstacle)
    }

    /// The object, and the others that its template prints.
    fn render(&self, values: &Value) -> Option<(Value, Vec<Value>)> {
        let objects = self.templates[self.own].objects_of_upgrade(values)?;
        let (own, others): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| object.id.declares(self.id));
        let [own] = <[Object; 1]>::try_from(own).ok()?;
        Some((
            string_data::folded(self.id, &own.body).into_owned(),
            others.into_iter().map(|other| other.body).collect(),
        ))
    }

    fn is_as_edited(&self, rendered: &Value, path: &Path) -> bool {
        self.agree_at(path, rendered, &self.edited)
    }

    fn agree_at(&self, path: &Path, rendered: &Value, manifest: &Value) -> bool {
        match (path.find(rendered), path.find(manifest)) {
            (Some(rendered), Some(wanted)) => divergence(rendered, wanted, self.ty.at(path)) == Divergence::Same,
            (Some(only), None) | (None, Some(only)) => means_unset_at(self.ty, path, only),
            (None, None) => true,
        }
    }

    fn guesses(&self, path: &Path, keys: &[Path]) -> Vec<Guess> {
        let mut all = self.scalar_guesses(path, keys);
        if let (None, Some(added)) = (path.find(&self.rendered), path.find(&self.edited)) {
            all.extend(guesses::for_added_scalar(path, added, &self.values));
        }

        // An item whose key was edited, such as a port, is one removal and one addition.
        if let Some((Element::Key(_), list)) = path.split_last() {
            all.extend(self.scalar_guesses(&Path(list.to_vec()), keys));
        }

        let mut collections = guesses::collection_keys(&self.values);
        let is_mentioned = |name: &str| self.index.chart.templates.values().any(|text| text.contains(name));
        collections.retain(|(key, _)| key.iter().filter_map(Element::name).any(is_mentioned));

        for length in (1..=path.len()).rev() {
            let ancestor = Path(path[..length].to_vec());
            let (old, new) = (ancestor.find(&self.rendered), ancestor.find(&self.edited));
            for (key, current) in &collections {
                all.extend(guesses::for_collection(key, current, &path[length - 1], old, new));
            }
        }
        all
    }

    /// For a changed scalar, or for the only one that has changed in a list or map that is owned whole.
    fn scalar_guesses(&self, path: &Path, keys: &[Path]) -> Vec<Guess> {
        let (Some(old), Some(new)) = (path.find(&self.rendered), path.find(&self.edited)) else { return Vec::new() };
        let mut changed = Vec::new();
        changed_scalars(old, new, &mut path.clone(), self.ty.at(path), &mut changed);
        let [scalar] = &changed[..] else { return Vec::new() };
        let wanted = self.plain_value(&self.edited, scalar).filter(|wanted| !is_collection(wanted));
        let Some(wanted) = wanted else { return Vec::new() };

        let mut keys: Vec<_> = keys.iter().map(|key| self.scalar_key(key, path, scalar)).collect();
        if keys.is_empty() {
            keys = guesses::keys_found_in(&self.plain_value(&self.rendered, scalar).unwrap_or_default(), &self.values);
        }
        let solve_with = |marker: Marker, keys: &[Path]| {
            let (marked, _) = self.render(&guesses::applied(&self.values, &marker.on(keys)))?;
            let pattern = self.plain_value(&marked, scalar).or_else(|| scalar.find(&marked).cloned())?;
            let solutions = guesses::solutions(keys, marker, &scalar_text(&pattern), &wanted, &self.values);
            (!solutions.is_empty()).then_some(solutions)
        };
        let solve = |keys: Vec<Path>| solve_with(Marker::Word, &keys).or_else(|| solve_with(Marker::Number, &keys));

        // A Secret's value may be given in base64, or be encoded by the template.
        let as_stored = keys.iter().map(|key| vec![(key.clone(), scalar.find(&self.edited).cloned())]);
        guesses::key_sets(&keys, &self.values).into_iter().filter_map(solve).flatten().chain(as_stored).collect()
    }

    /// If `key` holds the whole value at `path`, its part that holds `scalar`.
    fn scalar_key(&self, key: &Path, path: &Path, scalar: &Path) -> Path {
        let is_whole = key.find(&self.values).is_some_and(is_collection);
        Path(key.iter().chain(if is_whole { &scalar[path.len()..] } else { &[] }).cloned().collect())
    }

    /// The value, decoded if the field holds base64.
    fn plain_value(&self, body: &Value, path: &Path) -> Option<Value> {
        let found = path.find(body)?;
        match self.ty.at(path).shape() {
            Shape::Bytes => String::from_utf8(value::from_base64(found.as_str()?)?).ok().map(Value::from),
            _ => Some(found.clone()),
        }
    }

    /// The values and the object that they render, if the guess gives the edit at `path` and changes nothing else.
    fn try_guess(&self, guess: &Guess, path: &Path) -> Result<(Value, Value), NoValues> {
        let values = guesses::applied(&self.values, guess);
        let rendered = self.render(&values).filter(|(rendered, _)| self.is_as_edited(rendered, path));
        let (rendered, others) = rendered.ok_or(NoValues::NoKey)?;

        let key = guess.iter().map(|(key, _)| set_flag_syntax(key)).collect::<Vec<_>>().join(" with ");
        let changed_elsewhere = self.changed_field(&rendered).or_else(|| self.changed_template(&values, &others));
        if let Some(other) = changed_elsewhere.or_else(|| self.changed_subchart(guess)) {
            return Err(NoValues::AlsoChanges { key, other });
        }
        self.check_values(&values, &key)?;

        match unremovable_key(&self.index.values_file(&values), &self.index.chart.default_values, &mut Path::default())
        {
            Some(key) => Err(NoValues::MustBeRemoved { key: set_flag_syntax(&key) }),
            None => Ok((values, rendered)),
        }
    }

    /// Fails if Helm may fail on these values, or do something with them that we cannot see.
    fn check_values(&self, values: &Value, key: &str) -> Result<(), NoValues> {
        let after = ChartCalls::of(self.index, &self.templates, values);
        let failures_before = || ChartCalls::of(self.index, &self.templates, &self.values).failures;
        let adds_failure = after.failures > 0 && after.failures > failures_before();
        let is_invalid = self.schema.as_ref().is_some_and(|schema| !schema.allows(&self.values, values));
        let key = key.to_string();

        if let Some(function) = after.unknown_function_with_new_input(&self.values) {
            Err(NoValues::UnknownFunction { key, function: function.into() })
        } else if is_invalid || adds_failure {
            Err(NoValues::Refused { key })
        } else if self.schema.is_none() && self.index.chart.schema.is_some() {
            Err(NoValues::SchemaUnchecked { key })
        } else if has_new_template_text(&self.values, values) && self.uses_tpl() {
            Err(NoValues::UnknownFunction { key, function: "tpl".into() })
        } else {
            Ok(())
        }
    }

    fn uses_tpl(&self) -> bool {
        self.index.chart.templates.values().any(|text| text.contains("tpl "))
    }

    /// A field of the object that the guess changes, and not as it was edited.
    fn changed_field(&self, rendered: &Value) -> Option<String> {
        let deltas = typed::compare(&self.rendered, rendered, self.ty).into_iter().filter(|delta| delta.is_leaf());
        let mut changes = deltas.map(|delta| delta.change).filter(|change| !self.is_as_edited(rendered, &change.path));

        // A map that has been emptied, or was empty, is the same as none.
        let is_blank =
            |value: &Option<Value>| value.as_ref().is_none_or(|value| is_collection(value) && !has_contents(value));
        let change = changes.find(|change| {
            change.kind == ChangeKind::Changed || !is_blank(&change.before) || !is_blank(&change.after)
        })?;
        Some(change.path.to_string())
    }

    fn changed_template(&self, values: &Value, others_in_own: &[Value]) -> Option<String> {
        let bodies = |objects: Vec<Object>| objects.into_iter().map(|object| object.body).collect::<Vec<_>>();
        let has_changed = |position: usize, template: &Template| {
            if position == self.own {
                return self.render(&self.values).is_none_or(|(_, others)| others != others_in_own);
            }
            let [before, after] = [&self.values, values].map(|values| template.text(values));
            let objects = |values| template.objects_of_upgrade(values).map(bodies);
            before.is_none()
                || (before != after && objects(values).is_none_or(|after| Some(after) != objects(&self.values)))
        };

        let (_, template) = self.templates.iter().enumerate().find(|(position, one)| has_changed(*position, one))?;
        Some(format!(
            "{} (in {})",
            self.changed_object(template, values).unwrap_or("another object".into()),
            template.name
        ))
    }

    /// The first other object that the template prints otherwise with `values`.
    fn changed_object(&self, template: &Template, values: &Value) -> Option<String> {
        let (before, after) = (template.objects_of_upgrade(&self.values)?, template.objects_of_upgrade(values)?);
        let is_changed = |new: &&Object| !new.id.declares(self.id) && before.iter().all(|old| old.body != new.body);

        let object = after.iter().find(is_changed)?;
        let noun = if is_hook(&object.body) { "the hook " } else { "" };
        Some(format!("{noun}{}", object.id.reference()))
    }

    /// A subchart reads the values under its name and under `global`, in templates that we do not have.
    fn changed_subchart(&self, guess: &Guess) -> Option<String> {
        let sources = self.index.chart.rendered.iter().filter_map(|rendered| rendered.template.as_deref());
        let mut subcharts = sources.filter_map(|source| source.split_once("/charts/")?.1.split('/').next());

        let reaches = |name: &&str| {
            guess.iter().any(|(key, _)| key.name_at(0).is_some_and(|top| top == *name || top == "global"))
        };
        subcharts.find(reaches).map(|name| format!("the values of the subchart {name}"))
    }
}

/// Collects the paths of the scalars that differ. A list that has another length, or a map that has lost a field,
/// adds its own path.
fn changed_scalars(old: &Value, new: &Value, path: &mut Path, ty: Type, changed: &mut Vec<Path>) {
    let steps: Vec<_> = match (old, new) {
        _ if divergence(old, new, ty) == Divergence::Same => return,
        (Value::Object(fields), Value::Object(_)) => fields.keys().map(|name| Element::field(name)).collect(),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len() as i64).map(Element::Index).collect()
        }
        _ => return changed.push(path.clone()),
    };

    for step in steps {
        if let Some((old, new)) = step.find(old).zip(step.find(new)) {
            let ty = ty.child(&step);
            path.push(step);
            changed_scalars(old, new, path, ty, changed);
            path.pop();
        }
    }
}

/// Whether the change brings `{{` into the values, which `tpl` would take for the start of an action.
fn has_new_template_text(before: &Value, after: &Value) -> bool {
    let [before, after] = [before, after].map(template_texts);
    after.len() > before.len() || after.iter().any(|text| !before.contains(text))
}

fn template_texts(values: &Value) -> Vec<&str> {
    let has_action = |text: &&str| text.contains("{{");
    match values {
        Value::Array(items) => items.iter().flat_map(template_texts).collect(),
        Value::Object(map) => {
            let keys = map.keys().map(String::as_str).filter(has_action);
            keys.chain(map.values().flat_map(template_texts)).collect()
        }
        scalar => scalar.as_str().into_iter().filter(has_action).collect(),
    }
}

/// A key that `file` sets to null and that the chart has no default for. Helm passes such a null on to the templates.
fn unremovable_key(file: &Value, defaults: &Value, key: &mut Path) -> Option<Path> {
    for (name, value) in file.as_object()? {
        key.push(Element::field(name));
        if value.is_null() && defaults.get(name).is_none() {
            return Some(key.clone());
        }
        if let Some(found) = unremovable_key(value, &defaults[name], key) {
            return Some(found);
        }
        key.pop();
    }
    None
}
