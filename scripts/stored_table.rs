//! Asks an API server which zero values it keeps and which defaults it adds. `scripts/schema-table` runs it.
//!
//!     stored-table CLUSTER OPENAPI_DOCUMENT...
//!
//! Each question is a dry run that creates an object with one struct filled in. Few of them are valid, so the answer
//! is not the response but the audit log, which has the request as it was decoded and defaulted, before validation.

#[allow(dead_code)]
#[path = "../src/model/schema/openapi.rs"]
mod openapi;
#[path = "../src/model/schema/shape.rs"]
mod shape;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Map, Value, json};

type Fields = Map<String, Value>;
type Definitions<'a> = BTreeMap<&'a str, &'a Value>;

/// One place where a Go struct stands in a kind.
#[derive(Clone)]
struct Site<'a> {
    /// Where objects of the kind are created.
    url: String,
    go_type: &'a str,
    /// Field names from the object's root, with `None` for the only item of a list.
    steps: Vec<Option<&'a str>>,
}

/// What one site shows of its struct.
struct Finding {
    keeps_zero: BTreeSet<String>,
    defaults: Fields,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let mut server = Server { folder: arguments.next().ok_or("no cluster was named")?.into(), asked: 0 };
    let mut documents: Vec<Value> = Vec::new();
    for file in arguments {
        documents.push(serde_json::from_slice(&std::fs::read(file)?)?);
    }

    let definitions = openapi::definitions(&documents);
    let sites = sites(&documents, &definitions);
    let mut findings = find_defaults(&mut server, &sites)?;
    find_kept_zeros(&mut server, &sites, &mut findings, &definitions)?;
    forget_dependent_defaults(&mut server, &sites, &mut findings, &definitions)?;

    for (go_type, finding) in common_to_all_sites(&sites, findings) {
        if !finding.keeps_zero.is_empty() || !finding.defaults.is_empty() {
            let line = json!({"keepsZero": finding.keeps_zero, "defaults": finding.defaults});
            println!("{}\t{line}", openapi::short_name(go_type));
        }
    }
    Ok(())
}

/// For each kind that can be created and patched, the shallowest place of each field that holds a struct.
fn sites<'a>(documents: &[Value], definitions: &Definitions<'a>) -> Vec<Site<'a>> {
    let mut sites = Vec::new();

    for paths in documents.iter().filter_map(|document| document["paths"].as_object()) {
        for (url, operations) in paths {
            let is_stored = paths.get(&format!("{url}/{{name}}")).is_some_and(|one| one["patch"].is_object());
            let kind = &operations["post"]["x-kubernetes-group-version-kind"];
            let root = definitions.iter().find(|(_, schema)| schema["x-kubernetes-group-version-kind"][0] == *kind);

            if let Some((go_type, _)) = root.filter(|_| is_stored && kind.is_object()) {
                let url = url.replace("{namespace}", "default");
                sites.extend(sites_from(Site { url, go_type, steps: Vec::new() }, definitions));
            }
        }
    }

    sites
}

fn sites_from<'a>(root: Site<'a>, definitions: &Definitions<'a>) -> Vec<Site<'a>> {
    let mut seen = BTreeSet::new();
    let mut queue = VecDeque::from([root]);
    let mut sites = Vec::new();

    while let Some(site) = queue.pop_front() {
        for (name, field) in properties(definitions[site.go_type]) {
            let mut steps = site.steps.clone();
            steps.push(Some(name));

            let is_list = field["type"] == "array";
            if is_list {
                steps.push(None);
            }

            if let Some(go_type) = openapi::referent(if is_list { &field["items"] } else { field })
                && definitions[go_type]["properties"].is_object()
                && seen.insert((site.go_type, name))
            {
                queue.push_back(Site { url: site.url.clone(), go_type, steps });
            }
        }
        sites.push(site);
    }

    sites
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// Sends each struct empty, for its defaults.
fn find_defaults(server: &mut Server, sites: &[Site]) -> Result<Vec<Finding>, Box<dyn Error>> {
    let answers = server.decode(sites.iter().map(|site| (site, Fields::new())).collect())?;
    Ok(answers.into_iter().map(|defaults| Finding { keeps_zero: BTreeSet::new(), defaults }).collect())
}

/// Sends each scalar at zero, to see whether it comes back. The others are set, so that no default copies a zero.
fn find_kept_zeros(
    server: &mut Server,
    sites: &[Site],
    findings: &mut [Finding],
    definitions: &Definitions,
) -> Result<(), Box<dyn Error>> {
    let mut asked_types = BTreeSet::new();
    let mut candidates = Vec::new();
    let mut questions = Vec::new();

    for (index, site) in sites.iter().enumerate().filter(|(_, site)| asked_types.insert(site.go_type)) {
        for (name, zero) in filled(site, definitions, zero) {
            let mut fields = filled(site, definitions, non_zero);
            fields.insert(name.clone(), zero.clone());
            questions.push((site, fields));
            candidates.push((index, name, zero));
        }
    }

    for ((index, name, zero), answer) in candidates.into_iter().zip(server.decode(questions)?) {
        if answer.get(&name) == Some(&zero) {
            findings[index].keeps_zero.insert(name);
        }
    }
    Ok(())
}

/// A default that changes when the struct's other fields are set is no constant.
fn forget_dependent_defaults(
    server: &mut Server,
    sites: &[Site],
    findings: &mut [Finding],
    definitions: &Definitions,
) -> Result<(), Box<dyn Error>> {
    let mut candidates = Vec::new();
    let mut questions = Vec::new();

    for (index, (site, finding)) in sites.iter().zip(&*findings).enumerate() {
        for name in finding.defaults.keys() {
            let mut others = filled(site, definitions, non_zero);
            others.remove(name);
            questions.push((site, others));
            candidates.push((index, name.clone()));
        }
    }

    for ((index, name), answer) in candidates.into_iter().zip(server.decode(questions)?) {
        let defaults = &mut findings[index].defaults;
        if answer.get(&name) != defaults.get(&name) {
            defaults.remove(&name);
        }
    }
    Ok(())
}

/// A default that only some places give a struct, as a Job does to its spec, is not the struct's own.
fn common_to_all_sites<'a>(sites: &[Site<'a>], findings: Vec<Finding>) -> BTreeMap<&'a str, Finding> {
    let mut common = BTreeMap::<_, Finding>::new();

    for (site, finding) in sites.iter().zip(findings) {
        if let Some(known) = common.get_mut(site.go_type) {
            known.defaults.retain(|name, default| finding.defaults.get(name) == Some(default));
            known.keeps_zero.extend(finding.keeps_zero);
        } else {
            common.insert(site.go_type, finding);
        }
    }

    common
}

/// The struct at `site`, with each field for whose schema `sample` has a value.
fn filled(site: &Site, definitions: &Definitions, sample: fn(&Value) -> Option<Value>) -> Fields {
    let mut fields = Fields::new();

    for (name, field) in properties(definitions[site.go_type]) {
        let schema = openapi::referent(field).map_or(field, |go_type| definitions[go_type]);
        if let Some(value) = sample(schema).filter(|_| !site.is_type_field(name)) {
            fields.insert(name.clone(), value);
        }
    }

    fields
}

fn zero(schema: &Value) -> Option<Value> {
    // A quantity, or a number that may also be a percentage.
    if schema["oneOf"].is_array() || schema["format"] == "int-or-string" {
        return Some(json!(0));
    }

    match schema["type"].as_str()? {
        "boolean" => Some(json!(false)),
        "integer" | "number" => Some(json!(0)),
        "string" if is_plain_text(schema) => Some(json!("")),
        _ => None,
    }
}

fn non_zero(schema: &Value) -> Option<Value> {
    match schema["type"].as_str()? {
        "boolean" => Some(json!(true)),
        "integer" | "number" => Some(json!(7)),
        "string" if is_plain_text(schema) => Some(json!("other")),
        "object" => Some(json!({})),
        "array" if openapi::referent(&schema["items"]).is_some_and(|name| name.starts_with("io.k8s.api.")) => {
            Some(json!([{}]))
        }
        _ => None,
    }
}

/// OpenAPI v2 tells a quantity from other strings only in its description.
fn is_plain_text(schema: &Value) -> bool {
    let is_quantity = schema["description"].as_str().is_some_and(|text| text.starts_with("Quantity is a fixed-point"));
    schema["format"].is_null() && !is_quantity
}

impl Site<'_> {
    fn is_type_field(&self, name: &str) -> bool {
        self.steps.is_empty() && matches!(name, "apiVersion" | "kind")
    }

    /// An object that has `fields` at this site, and nothing else.
    fn wrap(&self, fields: Fields) -> Value {
        self.steps.iter().rev().fold(fields.into(), |inner: Value, step| match step {
            Some(name) => json!({*name: inner}),
            None => json!([inner]),
        })
    }

    fn unwrap(&self, object: &Value) -> Fields {
        let mut value =
            self.steps.iter().fold(object, |outer, step| step.map_or(&outer[0], |name| &outer[name])).clone();
        drop_nulls(&mut value);

        let mut fields = value.as_object().cloned().unwrap_or_default();
        fields.retain(|name, _| !self.is_type_field(name));
        fields
    }
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

/// A control plane of `scripts/cluster` that logs the bodies of alice's requests.
struct Server {
    folder: PathBuf,
    /// Each request carries its number, as its field manager.
    asked: usize,
}

impl Server {
    /// What the server makes of each struct at its site.
    fn decode(&mut self, questions: Vec<(&Site, Fields)>) -> Result<Vec<Fields>, Box<dyn Error>> {
        let first = self.asked;
        self.send(&questions)?;
        let logged = self.logged_bodies()?;
        let mut answers = Vec::new();

        for (number, (site, _)) in (first..).zip(questions) {
            let body = logged.get(&number).ok_or_else(|| format!("{} did not decode {}", site.url, site.go_type))?;
            answers.push(site.unwrap(body));
        }

        Ok(answers)
    }

    fn send(&mut self, questions: &[(&Site, Fields)]) -> Result<(), Box<dyn Error>> {
        let port = std::fs::read_to_string(self.folder.join("port"))?;
        let authority = json!(self.folder.join("certs/apiserver.crt"));
        let mut requests = Vec::new();

        for (site, fields) in questions {
            let body = json!(site.wrap(fields.clone()).to_string());
            let mut request = String::new();
            writeln!(
                request,
                "url = https://127.0.0.1:{}{}?dryRun=All&fieldManager={}",
                port.trim(),
                site.url,
                self.asked
            )?;
            writeln!(request, "cacert = {authority}\noauth2-bearer = alice-token")?;
            writeln!(request, "header = \"Content-Type: application/json\"\ndata-raw = {body}")?;
            requests.push(request);
            self.asked += 1;
        }

        let config = self.folder.join("requests.curl");
        std::fs::write(&config, requests.join("next\n"))?;
        let status = Command::new("curl").args(["-sS", "--config"]).arg(config).stdout(Stdio::null()).status()?;

        // A request is logged just after it is answered.
        std::thread::sleep(std::time::Duration::from_secs(1));
        if status.success() { Ok(()) } else { Err(format!("curl failed: {status}").into()) }
    }

    fn logged_bodies(&self) -> Result<BTreeMap<usize, Value>, Box<dyn Error>> {
        let mut bodies = BTreeMap::new();

        for line in std::fs::read_to_string(self.folder.join("audit.log"))?.lines() {
            let mut event: Value = serde_json::from_str(line)?;
            let body = event["requestObject"].take();
            let number = event["requestURI"].as_str().and_then(|uri| uri.rsplit('=').next()?.parse().ok());

            if let Some(number) = number.filter(|_| body.is_object()) {
                bodies.insert(number, body);
            }
        }

        Ok(bodies)
    }
}
