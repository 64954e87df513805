//! Corrects the output of `helm template`, in which `.Release.Revision` is always 1.
//!
//! The release's stored chart is run for revision 1 and for the real one. Wherever the two differ, and a manifest has
//! just what the first prints, it gets what the second prints.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::ChartIndex;
use super::occurrence::has_parts;
use super::render::{Template, UNKNOWN_WORD};
use crate::model::object::Object;

/// The objects of a chart that depend on the revision.
#[derive(Default)]
pub struct Renumbering(Vec<RenderedTwice>);

struct RenderedTwice {
    first: Object,
    real: Object,
}

impl Renumbering {
    pub fn to(revision: u64, index: &ChartIndex) -> Self {
        let has_text = |part: &str| index.chart.templates.values().any(|text| text.contains(part));
        let values_in =
            |number| if has_text("tpl ") { with_revision(&index.values, number) } else { index.values.clone() };
        let runs = [1, revision].map(|number| (values_in(number), number));
        if !has_text(".Revision") && runs[0].0 == runs[1].0 {
            return Self::default();
        }

        let mut objects = Vec::new();
        for template in Template::all(index).unwrap_or_default() {
            let [first, real] = runs.each_ref().map(|(values, number)| template.objects_in_revision(values, *number));
            let Some((first, real)) = first.zip(real).filter(|(first, real)| first.len() == real.len()) else {
                continue;
            };
            let differing = first.into_iter().zip(real).filter(|(first, real)| first.body != real.body);
            objects.extend(differing.map(|(first, real)| RenderedTwice { first, real }));
        }
        Self(objects)
    }

    /// The name can change too.
    pub fn apply_to(&self, manifest: &mut Object) {
        let is_its_own = |RenderedTwice { first, .. }: &&RenderedTwice| {
            first.id.kind == manifest.id.kind && has_parts(&manifest.id.name, &known_parts(&first.id.name))
        };
        let exact = self.0.iter().filter(is_its_own).find(|rendered| rendered.first.id.name == manifest.id.name);
        let Some(RenderedTwice { first, real }) = exact.or_else(|| self.0.iter().find(is_its_own)) else { return };

        renumber(&mut manifest.body, &first.body, &real.body);
        manifest.id.name = manifest.metadata("name").unwrap_or_default().into();
    }
}

/// The values as `tpl` leaves those that print the revision. We do not run that function.
fn with_revision(values: &Value, revision: u64) -> Value {
    static ACTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\{\{-? *\$?\.Release\.Revision *(\| *(quote|toString) *)?-?\}\}").expect("it is a constant")
    });
    match values {
        Value::String(text) if text.contains(".Revision") => ACTION.replace_all(text, revision.to_string()).into(),
        Value::Array(items) => items.iter().map(|item| with_revision(item, revision)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), with_revision(field, revision))).collect()
        }
        other => other.clone(),
    }
}

fn renumber(declared: &mut Value, first: &Value, real: &Value) {
    match (declared, first, real) {
        _ if first == real => {}
        (declared, ..) if declared == first => declared.clone_from(real),
        (Value::Object(fields), ..) => {
            for (name, field) in fields {
                if let Some((first, real)) = first.get(name).zip(real.get(name)) {
                    renumber(field, first, real);
                }
            }
        }
        (Value::Array(items), Value::Array(first), Value::Array(real)) if first.len() == real.len() => {
            for (position, item) in items.iter_mut().enumerate() {
                if let Some(position) = position_in(first, item, position) {
                    renumber(item, &first[position], &real[position]);
                }
            }
        }
        (Value::String(text), Value::String(first), Value::String(real)) => renumber_end(text, first, real),
        _ => {}
    }
}

/// Other values, or a helper that we cannot run, may have added items, so a name counts for more than a position.
fn position_in(rendered: &[Value], item: &Value, own_position: usize) -> Option<usize> {
    let is_same = |other: &Value| other == item || (item["name"].is_string() && other["name"] == item["name"]);
    let at_own_position = rendered.get(own_position).filter(|other| is_same(other)).map(|_| own_position);
    let unnamed = (item.get("name").is_none() && own_position < rendered.len()).then_some(own_position);
    at_own_position.or_else(|| rendered.iter().position(is_same)).or(unnamed)
}

/// For a text that starts with something that we cannot run, such as a library's name for the release.
fn renumber_end(text: &mut String, first: &str, real: &str) {
    let Some(((first_start, first_end), (real_start, real_end))) =
        first.rsplit_once(UNKNOWN_WORD).zip(real.rsplit_once(UNKNOWN_WORD))
    else {
        return;
    };
    if let Some(start) = text.strip_suffix(first_end).filter(|_| first_start == real_start) {
        *text = format!("{start}{real_end}");
    }
}

fn known_parts(rendered: &str) -> Vec<String> {
    rendered.split(UNKNOWN_WORD).map(String::from).collect()
}
