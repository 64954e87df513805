//! A test that compares our answers with the truth.
//!
//! What the server does is checked with `assert!`: if that fails, the test itself is wrong. What we say is checked with
//! `claim`, which lets the test go on, so that one run shows every variant that we get wrong.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ops::Deref;
use std::panic::Location;

use serde_json::{Value, json};

use crate::support::aftermath::Aftermath;
use crate::support::api::{Api, target};
use crate::support::lab::{Lab, deployment};
use crate::support::leaves::{changes_between, overlap, planned_changes, value_at};
use crate::support::tools::{Pipeline, Tool};
use crate::support::{Outcome, text};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct Case {
    lab: Lab,
    pub api: Api,
    wrong_claims: RefCell<Vec<String>>,
}

impl Deref for Case {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Case {
    pub fn new(namespace: &str) -> Self {
        Self::inside(Lab::new(namespace))
    }

    pub fn inside(lab: Lab) -> Self {
        Self { api: Api::of(&lab), lab, wrong_claims: RefCell::default() }
    }

    /// Runs a command with `-o json`, and these manifests on its standard input.
    pub fn ask(&self, arguments: &str, manifests: &[Value]) -> Answer<'_> {
        let input: String = manifests.iter().map(Value::to_string).collect();
        let outcome = self.piping(input, &format!("{arguments} -o json"));
        let document: Value = serde_json::from_str(&outcome.stdout).unwrap_or_default();

        let names: Vec<_> = manifests.iter().map(target).collect();
        let question = format!("{arguments} {}", names.join(" "));
        Answer { case: self, question, object: document["objects"][0].clone(), document, outcome }
    }

    /// The tool's name is added to the object's, so that one namespace has room for every tool.
    #[track_caller]
    pub fn deploy(&self, tool: Tool, manifest: &Value) -> Deployed<'_> {
        let name = format!("{}-{tool}", text(&manifest["metadata"]["name"]));
        self.deploy_through(Pipeline::new(self, tool, &name), manifest)
    }

    /// The object is named like the pipeline.
    #[track_caller]
    pub fn deploy_through<'a>(&'a self, pipeline: Pipeline<'a>, manifest: &Value) -> Deployed<'a> {
        let mut deployed = Deployed { case: self, pipeline, manifest: Value::Null, as_deployed: Value::Null };
        deployed.redeploy(manifest);
        deployed
    }

    /// Runs a command that we printed. `fix` prints a script, which is run too.
    #[track_caller]
    pub fn follow(&self, command: &str) {
        let mut outcome = self.sh(command);
        if command.contains("kubectl owners fix") && outcome.code == 0 {
            self.write("advice.sh", &outcome.stdout);
            outcome = self.sh("sh advice.sh");
        }
        self.claim_that(outcome.code == 0, &format!("`{command}` fails: {}", outcome.stderr));
    }

    #[track_caller]
    pub fn claim_that(&self, holds: bool, complaint: &str) {
        if !holds {
            self.wrong_claims.borrow_mut().push(format!("{}: {complaint}", Location::caller()));
        }
    }

    #[track_caller]
    pub fn claim<A: PartialEq<E> + Debug, E: Debug>(&self, about: &str, actual: A, expected: E) {
        self.claim_that(actual == expected, &format!("{about}\n    is        {actual:?}\n    should be {expected:?}"));
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        let wrong = self.wrong_claims.take();
        if !std::thread::panicking() {
            assert!(wrong.is_empty(), "we are wrong {} times:\n{}", wrong.len(), wrong.join("\n"));
        }
    }
}

/// Entries keep whole seconds, so only this makes the next write a later one.
pub fn let_a_second_pass() {
    std::thread::sleep(std::time::Duration::from_millis(1100));
}

/// A Deployment with no pods.
pub fn idle(name: &str, container: Value) -> Value {
    deployment(name, json!({"replicas": 0}), container)
}

pub fn annotated(mut manifest: Value, key: &str, value: &str) -> Value {
    manifest["metadata"]["annotations"][key] = value.into();
    manifest
}

pub fn service(name: &str, spec: Value) -> Value {
    object("v1", "Service", name, spec)
}

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A patch for the container `app` of a workload.
pub fn in_container(mut fields: Value) -> Value {
    fields["name"] = "app".into();
    json!({"spec": {"template": {"spec": {"containers": [fields]}}}})
}

pub fn listed(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// One run of ours. Its methods are claims about it, unless they return something.
pub struct Answer<'a> {
    case: &'a Case,
    question: String,
    pub outcome: Outcome,
    pub document: Value,
    /// The first one.
    pub object: Value,
}

impl Answer<'_> {
    #[track_caller]
    pub fn has<A: PartialEq<E> + Debug, E: Debug>(&self, what: &str, actual: A, expected: E) -> &Self {
        self.case.claim(&format!("{}: {what} {:.200}", self.question, self.outcome.stderr.trim()), actual, expected);
        self
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        self.has("the exit code", self.outcome.code, code)
    }

    /// `path` is within the first object's record.
    #[track_caller]
    pub fn gives(&self, path: &str, expected: impl Into<Value>) -> &Self {
        self.has(path, value_at(&self.object, path).unwrap_or(&Value::Null), &expected.into())
    }

    #[track_caller]
    pub fn deployer(&self, tool: &str) -> &Self {
        self.gives(".deployer.tool", tool)
    }

    /// The messages of the notes with this code, on any object.
    pub fn notes(&self, code: &str) -> Vec<String> {
        let notes = listed(&self.document["objects"]).flat_map(|object| listed(&object["notes"]));
        notes.filter(|note| note["code"] == code).map(|note| text(&note["message"])).collect()
    }

    #[track_caller]
    pub fn notes_that(&self, code: &str, word: &str) -> &Self {
        let notes = self.notes(code);
        let is_noted = notes.iter().any(|note| note.contains(word));
        self.has(&format!("a note {code} with {word:?} among {notes:?}"), is_noted, true)
    }

    #[track_caller]
    pub fn lacks_note(&self, code: &str) -> &Self {
        self.has(&format!("the notes {code}"), self.notes(code), [""; 0])
    }

    #[track_caller]
    pub fn mentions_one_of(&self, words: &[&str]) -> &Self {
        let said = format!("{}{}", self.outcome.stdout, self.outcome.stderr).to_lowercase();
        self.has(&format!("a mention of {words:?} in {said:.900}"), words.iter().any(|word| said.contains(word)), true)
    }

    /// Of `plan` or `why`.
    pub fn advice(&self) -> Vec<String> {
        let of_fields = listed(&self.object["fields"]).flat_map(|field| listed(&field["advice"]));
        listed(&self.object["plan"]["advice"]).chain(of_fields).map(text).collect()
    }

    #[track_caller]
    pub fn advises(&self, words: &str) -> &Self {
        let advice = self.advice().join("\n");
        self.has(&format!("{words:?} in the advice {advice:?}"), advice.contains(words), true)
    }

    #[track_caller]
    pub fn never_advises(&self, words: &str) -> &Self {
        let advice = self.advice().join("\n");
        self.has(&format!("{words:?} in the advice {advice:?}"), advice.contains(words), false)
    }

    /// Every command that the answer offers for its first object.
    pub fn commands(&self) -> Vec<String> {
        let advice = self.advice();
        let quoted = advice.iter().flat_map(|advice| advice.split('`').skip(1).step_by(2)).map(String::from);
        let next = listed(&self.object["findings"]).map(|finding| text(&finding["next"]));
        let repairs = listed(&self.object["repairs"]).map(|repair| text(&repair["command"]));

        let all = quoted.chain(next).chain(repairs);
        all.filter(|command| command.starts_with("kubectl") || command.starts_with("KUBECONFIG=")).collect()
    }

    /// The first command with these words. It is a wrong claim if there is none.
    #[track_caller]
    pub fn command_with(&self, words: &str) -> Option<String> {
        let found = self.commands().into_iter().find(|command| command.contains(words));
        self.has(&format!("a command with {words:?} among {:?}", self.commands()), found.is_some(), true);
        found
    }

    pub fn changes(&self) -> impl Iterator<Item = &Value> {
        listed(&self.object["drift"]["changes"])
    }

    /// All that `drift` found, in any order.
    #[track_caller]
    pub fn finds(&self, expected: &[Finding]) -> &Self {
        let row = |change: &Value| ["change", "path", "nextApply"].map(|key| text(&change[key])).join(" ");
        let found: BTreeSet<_> = self.changes().map(row).collect();
        let expected: BTreeSet<_> =
            expected.iter().map(|(change, path, fate)| format!("{change} {path} {fate}")).collect();
        self.has("the changes", found, expected)
    }

    #[track_caller]
    pub fn is_clean(&self) -> &Self {
        self.exits(0).finds(&[])
    }

    /// Of the changes at, above or below `path`.
    pub fn fates_at(&self, path: &str) -> BTreeSet<String> {
        let near = self.changes().filter(|change| overlap(&text(&change["path"]), path));
        near.map(|change| text(&change["nextApply"])).collect()
    }

    #[track_caller]
    pub fn predicts(&self, path: &str, fate: &str) -> &Self {
        self.has(&format!("nextApply at {path}"), Vec::from_iter(self.fates_at(path)), [fate])
    }

    #[track_caller]
    pub fn plans_changes(&self, real: &BTreeSet<String>) -> &Self {
        self.has("the changes", &planned_changes(&self.object["plan"]), real)
    }
}

/// A `change`, its `path` and its `nextApply`.
pub type Finding<'a> = (&'a str, &'a str, &'a str);

/// What `drift` said with and without `-f`.
pub struct Reports<'a> {
    pub from_file: Answer<'a>,
    pub from_cluster: Answer<'a>,
}

/// One object, with the pipeline that deploys it.
pub struct Deployed<'a> {
    pub case: &'a Case,
    pub pipeline: Pipeline<'a>,
    pub manifest: Value,
    as_deployed: Value,
}

impl<'a> Deployed<'a> {
    pub fn target(&self) -> String {
        target(&self.manifest)
    }

    pub fn live(&self) -> Value {
        self.case.api.get(&self.manifest).unwrap()
    }

    /// Another manifest for this object.
    pub fn named(&self, manifest: &Value) -> Value {
        let mut named = manifest.clone();
        named["metadata"]["name"] = self.pipeline.name.clone().into();
        named
    }

    #[track_caller]
    pub fn redeploy(&mut self, manifest: &Value) {
        self.manifest = self.named(manifest);
        self.pipeline.deploy(std::slice::from_ref(&self.manifest));
        self.as_deployed = self.live();
    }

    /// `OBJECT` in the arguments stands for this one.
    #[track_caller]
    pub fn kubectl(&self, arguments: &str) {
        self.case.kubectl(&arguments.replace("OBJECT", &self.target()));
    }

    /// What `kubectl patch` sends, with a JSON patch if `patch` is a list.
    #[track_caller]
    pub fn patch(&self, patch: Value) {
        self.patch_as("kubectl-patch", patch);
    }

    #[track_caller]
    pub fn patch_as(&self, manager: &str, patch: Value) {
        let (api, object) = (&self.case.api, &self.manifest);
        match patch {
            Value::Array(_) => api.json_patch(manager, object, &patch).unwrap(),
            _ if object["kind"] == "Widget" => api.merge_patch(manager, object, &patch).unwrap(),
            _ => api.strategic_patch(manager, object, &patch).unwrap(),
        };
    }

    /// `OBJECT` in the arguments stands for this one.
    pub fn ask(&self, arguments: &str) -> Answer<'a> {
        self.case.ask(&arguments.replace("OBJECT", &self.target()), &[])
    }

    pub fn drift(&self) -> Answer<'a> {
        self.ask("drift OBJECT")
    }

    pub fn drift_from_file(&self) -> Answer<'a> {
        self.case.ask("drift -f -", std::slice::from_ref(&self.manifest))
    }

    /// Plans the tool's own apply of another manifest.
    pub fn plan(&self, manifest: &Value) -> Answer<'a> {
        self.plan_with(self.pipeline.tool.plan_flags(), manifest)
    }

    pub fn plan_with(&self, flags: &str, manifest: &Value) -> Answer<'a> {
        self.case.ask(&format!("plan -f - {flags}"), &[self.named(manifest)])
    }

    /// Really runs the tool, and forces it if it conflicts.
    pub fn apply(&self, manifest: &Value) -> Aftermath {
        self.pipeline.deploy_and_observe(&[self.named(manifest)]).0.remove(0)
    }

    /// Really runs the tool without force, and returns what changed or why it failed.
    pub fn changes_by_applying(&self, manifest: &Value) -> Result<BTreeSet<String>, String> {
        let before = self.live();
        self.pipeline.try_deploy(&[self.named(manifest)])?;
        Ok(changes_between(&before, &self.live()))
    }

    /// Asks for the drift, runs the real next apply, and holds both to `expected`.
    #[track_caller]
    pub fn expect(&self, expected: &[Finding]) -> Reports<'a> {
        let reports = Reports { from_file: self.drift_from_file(), from_cluster: self.drift() };
        let edited = self.live();

        let aftermath = self.apply(&self.manifest);
        for (_, path, fate) in expected {
            assert_ne!(value_at(&self.as_deployed, path), value_at(&edited, path), "{path} was not edited");
            let real = aftermath.fate(path, &self.as_deployed, &edited);
            assert_eq!(real, *fate, "the real fate of {path} in {}: {:?}", self.target(), aftermath.refusal);
        }

        reports.from_file.exits(1).finds(expected);
        if self.pipeline.tool.keeps_manifests() {
            reports.from_cluster.exits(1).finds(expected);
        } else {
            claim_no_more_than_is_known(&reports.from_cluster, expected);
        }
        reports
    }
}

/// With no manifest, a removal and an order cannot be seen, and a refusal is unknown.
#[track_caller]
fn claim_no_more_than_is_known(answer: &Answer, expected: &[Finding]) {
    for (_, path, fate) in expected.iter().filter(|(change, ..)| matches!(*change, "changed" | "added")) {
        let said = answer.fates_at(path);
        answer.has(&format!("a change at {path}"), !said.is_empty(), true);

        let is_honest = said.iter().all(|said| said == fate || said == "unknown");
        answer.has(&format!("that {said:?} at {path} is {fate} or unknown"), is_honest, true);
    }
}
