//! One chart of the trial, which the real Helm renders by itself or as a subchart.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::values::{self, Setting};
use crate::support::{Home, Outcome, text, yaml};

const ALIAS: &str = "inner";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    Alone,
    /// Under an alias, in a chart that has nothing else. The release's record then keeps none of its templates.
    Subchart,
}

impl Placement {
    pub const ALL: [Self; 2] = [Self::Alone, Self::Subchart];
}

impl fmt::Display for Placement {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if *self == Self::Alone { "alone" } else { "as a subchart" })
    }
}

pub struct Chart {
    pub home: Home,
    pub name: String,
    pub placement: Placement,
    /// The values of the chart under trial, at the keys by which a user sets them.
    pub defaults: Value,
    parsed: ParsedDocuments,
}

/// Most documents are the same in every rendering, and reading them is what takes the time.
type ParsedDocuments = RefCell<HashMap<String, Option<Rc<Value>>>>;

impl Chart {
    pub fn new(source: &Path, placement: Placement) -> Self {
        let mut home = Home::new();
        home.set("SOURCE", source);
        let mut defaults = yaml(&std::fs::read_to_string(source.join("values.yaml")).unwrap());

        if placement == Placement::Alone {
            home.sh(r#"cp -R "$SOURCE" chart"#).exits(0);
        } else {
            let metadata = yaml(&std::fs::read_to_string(source.join("Chart.yaml")).unwrap());
            let dependency = json!({"name": metadata["name"], "version": metadata["version"], "alias": ALIAS});
            let outer = json!({"apiVersion": "v2", "name": "outer", "version": "1.0.0", "dependencies": [dependency]});
            home.write("chart/Chart.yaml", outer.to_string());
            home.sh(r#"mkdir chart/charts && cp -R "$SOURCE" chart/charts/"#).exits(0);

            let global = defaults.as_object_mut().unwrap().remove("global").unwrap_or(json!({}));
            defaults = json!({ALIAS: defaults, "global": global});
        }
        Self {
            home,
            name: source.file_name().unwrap().to_string_lossy().into(),
            placement,
            defaults,
            parsed: RefCell::default(),
        }
    }

    /// A random value seldom fits the chart's schema, and the schema has no say in what is rendered.
    fn helm(&self, command: &str, values: &str) -> Outcome {
        // Helm 4.2 silently drops a last line of just 4096 bytes that has no line break.
        self.home.write("values.json", format!("{values}\n"));
        let helm = std::env::var("OWNERS_TEST_HELM4").unwrap();
        self.home.sh(&format!(
            "{helm}/helm {command} web ./chart -n shop -f values.json --no-hooks --skip-schema-validation"
        ))
    }

    /// `None` if Helm refuses these values.
    pub fn render(&self, values: &str) -> Option<Manifest> {
        let outcome = self.helm("template", values);
        (outcome.code == 0).then(|| Manifest::parse(&outcome.stdout, &self.parsed))?
    }

    /// As many of the settings as the chart can be rendered with.
    pub fn accepted(&self, settings: Vec<Setting>) -> Vec<Setting> {
        let (mut accepted, mut batches) = (Vec::new(), vec![&settings[..]]);
        while let Some(batch) = batches.pop() {
            let tried = [&accepted[..], batch].concat();
            if self.render(&values::given(&tried).to_string()).is_some() {
                accepted = tried;
            } else if batch.len() > 1 {
                batches.extend(batch.chunks(batch.len().div_ceil(2)));
            }
        }
        accepted
    }

    /// Saves in `release.json` the objects and the record that an install would store. Returns the record too.
    pub fn install(&self, given: &Value) -> (Value, Manifest) {
        let mut release = self.helm("install --dry-run=client -o json", &given.to_string()).exits(0).json();
        release["info"]["status"] = "deployed".into();
        let manifest = Manifest::parse(&text(&release["manifest"]), &self.parsed).unwrap();

        let labels = json!({"owner": "helm", "name": "web", "version": "1", "status": "deployed"});
        let mut saved = vec![json!({
            "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
            "metadata": {"name": "sh.helm.release.v1.web.v1", "namespace": "shop", "labels": labels},
            "data": {"release": STANDARD.encode(STANDARD.encode(release.to_string()))},
        })];
        saved.extend(manifest.objects.values().map(|manifest| as_installed(manifest)));
        self.home.write("release.json", json!({"apiVersion": "v1", "kind": "List", "items": saved}).to_string());
        (release, manifest)
    }
}

fn as_installed(manifest: &Value) -> Value {
    let mut object = manifest.clone();
    let metadata = &mut object["metadata"];
    if metadata["namespace"].is_null() {
        metadata["namespace"] = "shop".into();
    }
    metadata["annotations"]["meta.helm.sh/release-name"] = "web".into();
    metadata["annotations"]["meta.helm.sh/release-namespace"] = "shop".into();
    object
}

/// What Helm rendered.
pub struct Manifest {
    /// By kind, template and position, so that an object is still found when a key renames it.
    pub objects: BTreeMap<String, Rc<Value>>,
}

impl Manifest {
    /// `None` if a server would refuse its metadata, or it is no YAML.
    fn parse(rendered: &str, parsed: &ParsedDocuments) -> Option<Self> {
        let mut objects = BTreeMap::new();
        for document in format!("\n{rendered}").split("\n---\n# Source: ").skip(1) {
            let (template, document) = document.split_once('\n')?;
            let parse = || serde_saphyr::from_str::<Value>(document).ok().map(Rc::new);
            let object = parsed.borrow_mut().entry(document.into()).or_insert_with(parse).clone()?;
            if object.is_null() {
                continue;
            }

            let metadata = &object["metadata"];
            let is_map = |name| metadata[name].is_object() || metadata[name].is_null();
            if !metadata["name"].is_string() || !is_map("labels") || !is_map("annotations") {
                return None;
            }
            let file = template.rsplit_once("/templates/")?.1;
            let mut names = (0..).map(|position| format!("{} {file}#{position}", text(&object["kind"])));
            objects.insert(names.find(|name| !objects.contains_key(name))?, object);
        }
        Some(Self { objects })
    }

    /// `record` is an object of our JSON output.
    pub fn name_of(&self, record: &Value) -> Option<&String> {
        let is_it = |object: &Value| {
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or("shop");
            let is_there = record["namespace"].as_str().is_none_or(|own| own == namespace);
            object["kind"] == record["kind"] && object["metadata"]["name"] == record["name"] && is_there
        };
        let matching: Vec<_> = self.objects.iter().filter(|(_, object)| is_it(object)).collect();
        if let [(name, _)] = matching[..] { Some(name) } else { None }
    }
}

/// A field of a Secret as text.
pub fn decoded(value: &Value) -> String {
    let bytes = STANDARD.decode(text(value)).ok();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| text(value))
}
