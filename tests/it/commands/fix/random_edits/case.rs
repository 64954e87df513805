//! One case: some objects that a real tool deployed and a person then edited, and what became of our advice.

use std::cell::OnceCell;

use fastrand::Rng;
use serde_json::Value;

use super::chart::write_chart;
use super::edits::edit;
use super::manifests::{PASSWORD, manifests};
use crate::support::api::target;
use crate::support::lab::Lab;
use crate::support::tools::{Pipeline, TRACKING_ID, Tool};
use crate::support::{Outcome, column, eventually, items, text};

pub const TOOLS: [Tool; 6] = [
    Tool::KubectlClientSide,
    Tool::KubectlServerSide,
    Tool::Helm3,
    Tool::Helm4ServerSide,
    Tool::ArgoClientSide,
    Tool::ArgoServerSide,
];

/// What became of the advice.
pub enum Ending {
    Worked,
    /// Some edits could not be kept, and were put back. The others were kept.
    WorkedInPart,
    /// The edits cancelled out, or changed only what is no drift.
    NoDrift,
    /// No advice was given, or it said that it cannot do all.
    Refused(String),
    Failed(String),
}

pub struct Case<'a> {
    pub pipeline: Pipeline<'a>,
    pub manifests: Vec<Value>,
    /// The same objects with other values.
    next_version: Vec<Value>,
    /// The objects as they were deployed.
    original: Vec<Value>,
    pub steps: Vec<String>,
    /// The arguments with which `drift` sees all the edits.
    selection: OnceCell<String>,
}

impl<'a> Case<'a> {
    pub fn build(lab: &'a Lab, widget_group: &str, seed: u64) -> Self {
        let pipeline = Pipeline::new(lab, TOOLS[seed as usize % TOOLS.len()], &format!("case{seed}"));
        let [manifests, next_version] = [1, 2].map(|version| manifests(seed, &pipeline.name, widget_group, version));
        let mut case = Self {
            pipeline,
            manifests,
            next_version,
            original: Vec::new(),
            steps: Vec::new(),
            selection: OnceCell::new(),
        };

        case.write_manifests(&case.manifests);
        case.try_deploy(&case.manifests, "").unwrap();
        case.original = case.contents();

        let mut rng = Rng::with_seed(!seed);
        let count = rng.usize(1..=5);
        while case.steps.len() < count {
            let manifest = &case.manifests[rng.usize(..case.manifests.len())];
            case.settle();
            case.steps.extend(edit(&case.pipeline, manifest, &mut rng.fork()));
        }
        case.settle();
        case
    }

    pub fn file(&self) -> String {
        format!("manifests/{}.yaml", self.pipeline.name)
    }

    pub fn write_manifests(&self, manifests: &[Value]) {
        let documents = manifests.iter().map(|manifest| format!("---\n{}", serde_saphyr::to_string(manifest).unwrap()));
        self.pipeline.lab.write(&self.file(), documents.collect::<String>());
    }

    /// A script fails if its object changes, so the controllers must have had their say.
    fn settle(&self) {
        let is_workload = |manifest: &&Value| manifest["apiVersion"] == "apps/v1";
        for manifest in self.manifests.iter().filter(is_workload) {
            let mut last = None;
            eventually("the workload comes to rest", || {
                let now = self.pipeline.api.get(manifest);
                std::mem::replace(&mut last, now.clone()) == now
            });
        }
    }

    /// The live objects, without what the server and controllers keep in them.
    pub fn contents(&self) -> Vec<Value> {
        let content = |manifest| {
            let mut object = self.pipeline.api.get(manifest).unwrap();
            object.as_object_mut().unwrap().remove("status");

            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.retain(|key, _| key == "labels" || key == "annotations");
            let mut annotations = metadata.remove("annotations").unwrap_or_default();
            for annotations in annotations.as_object_mut().into_iter() {
                annotations.retain(|key, _| !is_bookkeeping(key));
            }
            let annotations = Some(annotations).filter(|map| map.as_object().is_some_and(|map| !map.is_empty()));
            metadata.extend(annotations.map(|map| ("annotations".into(), map)));
            object
        };
        self.manifests.iter().map(content).collect()
    }

    /// As a user of the tool would select the objects, or else by the manifests, where `drift` lacks those.
    fn selection(&self) -> String {
        let (lab, name) = (self.pipeline.lab, &self.pipeline.name);
        let selection = match self.pipeline.tool {
            Tool::Helm3 | Tool::Helm4ServerSide => format!("--for helm/{name}"),
            tool if tool.is_argo() => format!("--for application/{name} -n {}", self.pipeline.home_namespace),
            _ => self.manifests.iter().map(target).collect::<Vec<_>>().join(" "),
        };

        let report = lab.owners(&format!("drift {selection} -o json")).json();
        let has_manifest =
            |object: &Value| matches!(object["drift"]["baseline"].as_str(), Some("helm" | "last-applied"));
        if items(&report["objects"]).iter().all(has_manifest) { selection } else { format!("-f {}", self.file()) }
    }

    fn drift(&self) -> Outcome {
        self.pipeline.lab.owners(&format!("drift {}", self.selection.get_or_init(|| self.selection())))
    }

    /// Runs the command that `drift` prints after `label`.
    pub fn follow(&self, label: &str) -> Result<Outcome, Ending> {
        let drift = self.drift();
        match (drift.code, drift.stdout.lines().find_map(|line| line.strip_prefix(label))) {
            (0, _) => Err(Ending::NoDrift),
            (1, Some(command)) if command.trim_start().starts_with("kubectl ") => Ok(self.pipeline.lab.sh(command)),
            (1, _) => Err(Ending::Refused(drift.stdout)),
            _ => Err(failed("drift", &drift)),
        }
    }

    pub fn put_back(&self) -> Result<(), Ending> {
        let script = self.run_revert(&|| self.follow("Put it back:"))?;
        let drift = self.drift();
        if drift.code != 0 {
            return Err(failed("drift after the script", &drift));
        }

        // An object whose only edit is a harmless change of order has no drift, and is not in the script.
        let comparable = |objects: &[Value]| -> Vec<_> {
            let is_in_script =
                |object: &Value| script.contains(&format!("\n# {}", text(&object["kind"]).to_lowercase()));
            objects.iter().map(|object| if is_in_script(object) { object.clone() } else { unordered(object) }).collect()
        };
        let reverted = comparable(&self.contents());
        same("the script did not restore the objects", &comparable(&self.original), &reverted)?;

        self.deploy("the next deploy", &self.manifests, "")?;
        same("the next deploy changed the objects", &reverted, &comparable(&self.contents()))?;
        self.deploy("a deploy of other values", &self.next_version, "")
    }

    pub fn keep(&self) -> Result<(), Ending> {
        let file = self.follow("Keep it:")?;
        if file.code == 1 && !file.stdout.is_empty() {
            self.put_back_what_is_not_kept()?;
            self.deploy_with(&self.follow("Keep it:")?)?;
            return Err(Ending::WorkedInPart);
        }

        let is_partial = file.code == 0 && self.drift().stdout.contains("cannot be kept");
        if is_partial {
            self.put_back_what_is_not_kept()?;
        }
        self.deploy_with(&file)?;
        if is_partial { Err(Ending::WorkedInPart) } else { Ok(()) }
    }

    /// As `fix --keep` advises for an edit that its file lacks.
    fn put_back_what_is_not_kept(&self) -> Result<(), Ending> {
        let (lab, selection) = (self.pipeline.lab, self.selection.get().unwrap());
        let report = lab.owners(&format!("fix --keep --show-secrets {selection} -o json")).json();

        for object in items(&report["objects"]) {
            let paths = column(&object["keep"]["notKept"], "path");
            let fields: String = paths.iter().map(|path| format!(" --field '{path}'")).collect();
            let manifest = self.manifests.iter().find(|manifest| manifest["kind"] == object["kind"]).unwrap();
            let command = format!("fix --revert {} {selection}{fields}", target(manifest));
            if !paths.is_empty() {
                self.run_revert(&|| Ok(lab.owners(&command)))?;
            }
        }
        self.settle();
        Ok(())
    }

    /// The file is the last values of a Helm upgrade, or replaces the manifests of its objects.
    fn deploy_with(&self, file: &Outcome) -> Result<(), Ending> {
        if file.code != 0 {
            return Err(failed("fix", file));
        }
        let edited: Vec<_> = self.contents().iter().map(unordered).collect();

        let what = format!("the deploy with\n{}{}", file.stdout, file.stderr);
        if matches!(self.pipeline.tool, Tool::Helm3 | Tool::Helm4ServerSide) {
            let values = self.pipeline.lab.write(&format!("values/{}.yaml", self.pipeline.name), &file.stdout);
            self.deploy(&what, &self.manifests, &format!("-f {}", values.display()))?;
        } else {
            let kept: Vec<Value> = serde_saphyr::from_multiple(&file.stdout).unwrap();
            let newest = |old: &Value| kept.iter().find(|new| new["kind"] == old["kind"]).unwrap_or(old).clone();
            self.deploy(&what, &self.manifests.iter().map(newest).collect::<Vec<_>>(), "")?;
        }
        same(&format!("{what}undid edits"), &edited, &self.contents().iter().map(unordered).collect::<Vec<_>>())
    }

    /// Returns the script. It has to be printed again if a controller has written meanwhile.
    fn run_revert(&self, print: &dyn Fn() -> Result<Outcome, Ending>) -> Result<String, Ending> {
        let lab = self.pipeline.lab;
        let file = format!("scripts/{}.sh", self.pipeline.name);

        let mut attempt = 0;
        loop {
            attempt += 1;
            let script = print()?;
            if script.code != 0 || script.stdout.contains(PASSWORD) || script.stdout.contains("cHctWng4MS1kZWNs") {
                return Err(failed("fix", &script));
            }
            lab.write(&file, &script.stdout);

            let run = lab.sh(&format!("sh {file}"));
            let is_outdated = run.stderr.contains("has been modified") || run.stderr.contains("has changed since");
            match run.code {
                0 => return Ok(script.stdout),
                _ if is_outdated && attempt < 3 => self.settle(),
                _ => return Err(Ending::Failed(format!("the script:\n{}\n{}", script.stdout, run.stderr))),
            }
        }
    }

    fn deploy(&self, what: &str, manifests: &[Value], helm_flags: &str) -> Result<(), Ending> {
        self.try_deploy(manifests, helm_flags).map_err(|complaint| Ending::Failed(format!("{what}: {complaint}")))
    }

    /// An ordinary run of the tool, with no force.
    fn try_deploy(&self, manifests: &[Value], helm_flags: &str) -> Result<(), String> {
        let Pipeline { lab, name, tool, .. } = &self.pipeline;
        let major = match tool {
            Tool::Helm3 => 3,
            Tool::Helm4ServerSide => 4,
            _ => return self.pipeline.try_deploy(manifests),
        };

        let chart = write_chart(lab, name, manifests);
        let upgrade =
            lab.helm(major, &format!("upgrade --install {name} {chart} --disable-openapi-validation {helm_flags}"));
        if upgrade.code == 0 { Ok(()) } else { Err(upgrade.stderr) }
    }

    pub fn clean_up(&self) {
        self.pipeline.abandon();
        self.manifests.iter().for_each(|manifest| self.pipeline.api.delete(manifest));
    }
}

/// What kubectl and controllers note on an object. A hand `kubectl apply` also takes off Argo CD's tracking id, which is
/// in no manifest, and which the next sync puts back.
fn is_bookkeeping(annotation: &str) -> bool {
    annotation.contains("kubernetes.io/") || annotation.starts_with("deprecated.") || annotation == TRACKING_ID
}

/// With every list sorted.
fn unordered(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), unordered(field))).collect(),
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(unordered).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        _ => value.clone(),
    }
}

pub fn failed(what: &str, outcome: &Outcome) -> Ending {
    Ending::Failed(format!("{what} exited {}:\n{}{}", outcome.code, outcome.stdout, outcome.stderr))
}

pub fn same(complaint: &str, expected: &[Value], found: &[Value]) -> Result<(), Ending> {
    let mut differences = Vec::new();
    for (expected, found) in expected.iter().zip(found) {
        differ(&text(&expected["kind"]), expected, found, &mut differences);
    }
    if differences.is_empty() {
        Ok(())
    } else {
        Err(Ending::Failed(format!("{complaint}:\n{}", differences.join("\n"))))
    }
}

fn differ(place: &str, expected: &Value, found: &Value, differences: &mut Vec<String>) {
    match (expected, found) {
        _ if expected == found => {}
        (Value::Object(one), Value::Object(other)) => {
            for name in one.keys().chain(other.keys().filter(|name| !one.contains_key(*name))) {
                differ(&format!("{place}.{name}"), &expected[name], &found[name], differences);
            }
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => {
            for (index, (expected, found)) in one.iter().zip(other).enumerate() {
                differ(&format!("{place}[{index}]"), expected, found, differences);
            }
        }
        _ => differences.push(format!("{place}: {expected} became {found}")),
    }
}
