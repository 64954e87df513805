//! What an Application sets over its source: Helm values and parameters, and kustomize's images, replicas and patches.
//!
//! Argo CD keeps neither the chart nor its values files in the cluster. So a values key is known only from the evidence
//! of its value and its name.

use serde_json::{Value, json};

use crate::deployers::helm::chart::{Chart, ChartIndex, RenderedObject, ValuesKey, parse_key};
use crate::deployers::json::{strings, text};
use crate::deployers::kustomize_edits::{self, name_of_image};
use crate::deployers::source::{Override, OverrideFinder, ValuesContent, ValuesSource};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::value::{has_contents, items};
use crate::model::workload::REPLICAS;
use crate::store::files::yaml::{self, YamlAnchors};

/// Helm refuses an index above this, and a list is filled up to the index.
const MAX_INDEX: i64 = 65536;

pub fn finders(application: &Object, declared: &Object) -> Vec<OverrideFinder> {
    let sources = sources_of(&application.body);
    let mut finders = Vec::new();
    for (field, source) in &sources {
        finders.extend(of_kustomize(&format!("{field}.kustomize"), &source["kustomize"], declared));
        finders.extend(of_helm(format!("{field}.helm"), source, application, declared));
    }

    // Nothing records which of several sources gave the object.
    let rendering = sources.iter().filter(|(_, source)| source["path"].is_string() || source["chart"].is_string());
    if rendering.count() > 1 { finders.into_iter().map(as_guess).collect() } else { finders }
}

/// The Helm values that the Application itself holds, for each source that has any.
pub fn own_values(application: &Object) -> Vec<ValuesSource> {
    let values = sources_of(&application.body).into_iter().map(|(_, source)| OwnValues::of(&source["helm"]).values);
    values
        .filter(has_contents)
        .map(|values| ValuesSource { holder: None, content: ValuesContent::Values(values) })
        .collect()
}

/// Each source, and the field in which it stands.
pub fn sources_of(application: &Value) -> Vec<(String, &Value)> {
    let spec = &application["spec"];
    let several: Vec<_> =
        items(&spec["sources"]).zip(0..).map(|(source, at)| (format!("spec.sources[{at}]"), source)).collect();
    if several.is_empty() { vec![("spec.source".into(), &spec["source"])] } else { several }
}

fn as_guess(finder: OverrideFinder) -> OverrideFinder {
    Box::new(move |path, value| finder(path, value).into_iter().map(|one| Override { is_guess: true, ..one }).collect())
}

/// kustomize sets images and replicas after it has applied the patches.
fn of_kustomize(field: &str, kustomize: &Value, declared: &Object) -> Vec<OverrideFinder> {
    // An entry is `NAME:TAG` or `OLD=NEW:TAG`.
    let new_images = strings(&kustomize["images"]).map(|entry| entry.rsplit('=').next().unwrap_or(entry));
    let names = new_images.map(|image| name_of_image(image).to_string()).collect();

    let [prefix, suffix] = ["namePrefix", "nameSuffix"].map(|key| kustomize[key].as_str().unwrap_or_default());
    let is_this = |entry: &Value| {
        text(&entry["name"])
            .is_some_and(|name| [name.clone(), format!("{prefix}{name}{suffix}")].contains(&declared.id.name))
    };
    let replicas = Override { field: format!("{field}.replicas"), key: None, is_guess: false };
    let replicas = items(&kustomize["replicas"]).any(is_this).then_some(replicas);

    vec![
        kustomize_edits::images(format!("{field}.images"), names),
        Box::new(move |path, _| Vec::from_iter(replicas.clone().filter(|_| path.is(&REPLICAS)))),
        common_metadata(format!("{field}.commonLabels"), "labels", &kustomize["commonLabels"]),
        common_metadata(format!("{field}.commonAnnotations"), "annotations", &kustomize["commonAnnotations"]),
        kustomize_edits::patches(format!("{field}.patches"), &kustomize["patches"], declared),
    ]
}

fn common_metadata(field: String, map: &'static str, entries: &Value) -> OverrideFinder {
    let entries = entries.clone();
    Box::new(move |path, value| {
        let key = path.name_at(2).filter(|key| path.is(&["metadata", map, key]) && entries[key] == *value);
        Vec::from_iter(key.map(|key| Override { field: field.clone(), key: Some(key.into()), is_guess: false }))
    })
}

/// The values in a source's `helm`.
struct OwnValues {
    values: Value,
    /// The keys that `parameters` set.
    parameters: Vec<Path>,
    /// The field that has the others.
    inline: &'static str,
}

impl OwnValues {
    /// `valuesObject` replaces `values`, and `parameters` go over either. See argoproj/argo-cd v3.5.1, `ValuesYAML`.
    fn of(helm: &Value) -> Self {
        let parse = |text| yaml::parse(text, 1, 0, &mut YamlAnchors::default()).ok();
        let (inline, mut values) = match helm.get("valuesObject") {
            Some(values) => ("valuesObject", values.clone()),
            None => ("values", helm["values"].as_str().and_then(parse).unwrap_or_default()),
        };

        let mut parameters = Vec::new();
        for parameter in items(&helm["parameters"]) {
            let Some(key) = parameter["name"].as_str().and_then(parse_key) else { continue };
            set(&mut values, &key, parameter["value"].clone());
            parameters.push(key);
        }
        Self { values, parameters, inline }
    }
}

fn of_helm(field: String, source: &Value, application: &Object, declared: &Object) -> Option<OverrideFinder> {
    let helm = source.get("helm")?;
    let OwnValues { values, parameters, inline } = OwnValues::of(helm);
    if !values.is_object() {
        return None;
    }

    let mut object = declared.clone();
    object.body.as_object_mut()?.remove("status");
    let (id, resources) = (object.id.clone(), &application.body["status"]["resources"]);
    let has_twins = items(resources).filter(|resource| resource["kind"] == id.kind).count() != 1;

    let index = ChartIndex::new(Chart {
        name: text(&source["chart"]).unwrap_or_default(),
        default_values: json!({}),
        given_values: values,
        release_name: text(&helm["releaseName"]).unwrap_or(application.id.name.clone()),
        release_namespace: id.namespace.clone().unwrap_or_default(),
        rendered: vec![RenderedObject { template: None, object }],
        ..Chart::default()
    });
    let place = move |key: ValuesKey| {
        let list =
            if parameters.iter().any(|parameter| key.path.starts_with(parameter)) { "parameters" } else { inline };
        Override { field: format!("{field}.{list}"), key: Some(key.name), is_guess: true }
    };

    Some(Box::new(move |path, _| {
        let Some(mut traced) = index.trace(&id) else { return Vec::new() };
        traced.has_unseen_twins = has_twins;
        traced.keys(path).into_iter().map(&place).collect()
    }))
}

/// As `--set` does, this makes the maps and lists on the way.
fn set(values: &mut Value, key: &[Element], value: Value) {
    let slot = key.iter().try_fold(values, |parent, element| match element {
        Element::Index(index) if (0..=MAX_INDEX).contains(index) => {
            let index = usize::try_from(*index).ok()?;
            let mut list = if let Value::Array(list) = parent.take() { list } else { Vec::new() };
            list.resize(list.len().max(index + 1), Value::Null);
            *parent = list.into();
            parent.get_mut(index)
        }
        _ => {
            if !parent.is_object() {
                *parent = json!({});
            }
            Some(&mut parent[element.name()?])
        }
    });
    if let Some(slot) = slot {
        *slot = value;
    }
}
