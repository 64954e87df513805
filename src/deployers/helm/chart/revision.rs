//! Corrects the output of `helm template`, in which `.Release.Revision` is always 1.
//!
//! The release's stored chart is run for revision 1 and for the real one. Wherever the two differ, and a manifest has
//! just what the first prints, it gets what the second prints.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::ChartIndex;
use super::occurrence::has_parts;
use super::render::{Template, UNKNOWN_WORD};
use crate::model::object::Object;

/// The objects of each template that depends on the revision.
#[derive(Default)]
pub struct Renumbering(HashMap<String, Vec<RenderedTwice>>);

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

        let mut by_template = HashMap::new();
        for template in Template::all(index).unwrap_or_default() {
            let [first, real] = runs.each_ref().map(|(values, number)| template.objects_in_revision(values, *number));
            let Some((first, real)) = first.zip(real).filter(|(first, real)| first.len() == real.len()) else {
                continue;
            };
            let objects: Vec<_> =
                first.into_iter().zip(real).map(|(first, real)| RenderedTwice { first, real }).collect();
            if objects.iter().any(|RenderedTwice { first, real }| first.body != real.body) {
                by_template.insert(template.name.into(), objects);
            }
        }
        Self(by_template)
    }

    /// The name can change too.
    pub fn apply_to(&self, manifest: &mut Object) {
        let objects = manifest.chart_file.as_ref().and_then(|file| self.0.get(&*file.path));
        let of_kind = || objects.into_iter().flatten().filter(|one| one.first.id.kind == manifest.id.kind);

        let exact = of_kind().find(|one| one.first.id.name == manifest.id.name);
        let fitting = || of_kind().find(|one| has_parts(&manifest.id.name, &known_parts(&one.first.id.name)));
        let Some(RenderedTwice { first, real }) = exact.or_else(fitting) else { return };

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
        (declared, ..) if declared == first && !real.to_string().contains(UNKNOWN_WORD) => declared.clone_from(real),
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

#[test]
fn only_what_a_template_is_known_to_print_is_renumbered() {
    use super::Chart;
    use crate::store::files;

    let start = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name:";
    let unknown = r#"{{ if eq .Release.Revision 1 }}first{{ else }}v{{ .Capabilities.KubeVersion.Minor }}{{ end }}"#;
    let numbered = format!(r#"{start} {{{{ include "library.name" . }}}}-{{{{ .Release.Revision }}}}"#);
    let templates = [("templates/run.yaml".into(), format!("{numbered}\ndata:\n  text: {unknown}\n"))];
    let renumbering = Renumbering::to(4, &ChartIndex::new(Chart { templates: templates.into(), ..Chart::default() }));

    for (file, name, expected) in [("run", "shop-1", "shop-4"), ("shards", "shard-1", "shard-1")] {
        let text = format!("# Source: shop/templates/{file}.yaml\n{start} {name}\ndata:\n  text: first\n");
        let mut manifest = files::objects("input", text.as_bytes()).remove(0).unwrap();
        renumbering.apply_to(&mut manifest);
        assert_eq!((manifest.id.name.as_str(), &manifest.body["data"]["text"]), (expected, &"first".into()));
    }
}
