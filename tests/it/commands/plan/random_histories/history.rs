//! The past of one object: how it was first deployed, and the writes that followed.

use fastrand::Rng;
use serde_json::{Value, json};

use super::manifests::{Generator, Kind};
use crate::support::lab::Lab;
use crate::support::text;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::{self, *};

/// The clients take turns by seed, and the kinds after each round of clients. Argo CD's histories are in `applications`.
const CLIENTS: [Tool; 6] = [KubectlServerSide, KubectlClientSide, Helm3, Helm4ServerSide, Helm4ClientSide, Flux];
const KINDS: [Kind; 8] = [
    Kind::Deployment,
    Kind::Service,
    Kind::Widget,
    Kind::ConfigMap,
    Kind::Deployment,
    Kind::Service,
    Kind::Secret,
    Kind::Deployment,
];

pub fn client_of(seed: u64) -> Tool {
    CLIENTS[seed as usize % CLIENTS.len()]
}

pub struct History<'a> {
    /// The client whose next apply is planned.
    pub pipeline: Pipeline<'a>,
    pub generator: Generator<'a>,
    /// Whether `--client auto` can be expected to find the client.
    keeps_one_deployer: bool,
    pub seed: u64,
    pub writes_left: usize,
    /// A manifest that waits for the next sync of an Application that several histories share.
    pub queued: Option<Value>,
    /// The manifest of the last deploy, if that was refused.
    refused: Option<Value>,
    /// Each write, for the reader of a disagreement.
    pub steps: Vec<String>,
}

impl<'a> History<'a> {
    pub fn new(lab: &'a Lab, widget_group: &'a str, seed: u64, client: Tool, kind: Kind) -> Self {
        let name = format!("h{seed}");
        let mut rng = Rng::with_seed(seed);
        Self {
            pipeline: Pipeline::new(lab, client, &name),
            keeps_one_deployer: rng.u8(..3) == 0,
            seed,
            writes_left: rng.usize(..4),
            generator: Generator { rng, kind, name, widget_group },
            queued: None,
            refused: None,
            steps: Vec::new(),
        }
    }

    pub fn build(lab: &'a Lab, widget_group: &'a str, seed: u64) -> Self {
        let kind = KINDS[seed as usize / CLIENTS.len() % KINDS.len()];
        let mut history = Self::new(lab, widget_group, seed, client_of(seed), kind);
        history.create();
        history.start_again_if_refused();
        while history.writes_left > 0 {
            history.write();
        }
        history
    }

    /// The flags with which to plan the client's next apply.
    pub fn plan_flags(&self, live: &Value) -> &'static str {
        let client = self.pipeline.tool;
        let entries = live["metadata"]["managedFields"].as_array().map_or(&[][..], Vec::as_slice);
        // A server-side kubectl is known by nothing but its entry, which is gone once others hold all its fields.
        let has_applied = entries.iter().any(|entry| entry["manager"] == "kubectl" && entry["operation"] == "Apply");

        if self.keeps_one_deployer && (client != KubectlServerSide || has_applied) {
            "--client auto"
        } else {
            client.plan_flags()
        }
    }

    pub fn create(&mut self) {
        let manifest = self.generator.manifest();
        let client = self.pipeline.tool;

        match client {
            KubectlClientSide | KubectlServerSide | Helm3 | Helm4ClientSide | Helm4ServerSide
                if self.keeps_one_deployer =>
            {
                self.deploy_with(client, &manifest);
            }
            KubectlClientSide | KubectlServerSide => {
                let commands = ["apply", "apply", "create", "create --save-config", "apply --server-side"];
                let command = self.generator.pick(&commands);
                self.kubectl(command, &manifest);
            }
            Helm3 | Helm4ClientSide | Helm4ServerSide => {
                let installer = self.generator.pick(&[Helm3, Helm4ServerSide]);
                self.deploy_with(installer, &manifest);
            }
            _ => {
                if self.generator.rng.u8(..4) == 0 {
                    let earlier = self.generator.manifest();
                    self.kubectl("apply", &earlier);
                }
                self.deploy_with(client, &manifest);
            }
        }
    }

    /// Flux and Argo CD can only be planned for an object that they have deployed.
    pub fn start_again_if_refused(&mut self) {
        if let Some(manifest) = self.refused.take() {
            self.pipeline.api.delete(&manifest);
            self.note("delete", &json!({}), Ok(()));
            self.deploy_with(self.pipeline.tool, &manifest);
        }
    }

    /// A write may be refused, as it would be for a person. The history is then just shorter.
    pub fn write(&mut self) {
        self.writes_left -= 1;
        let manifest = self.generator.manifest();
        let is_kubectl = matches!(self.pipeline.tool, KubectlClientSide | KubectlServerSide);
        // Under any other deployer, a person's apply is only drift.
        let may_apply = !(self.keeps_one_deployer && is_kubectl);

        match (self.generator.rng.u8(..9), self.generator.kind) {
            (0, _) => self.deploy_with(self.pipeline.tool, &manifest),
            (1, _) if may_apply => self.kubectl("apply", &manifest),
            (2, _) if may_apply => self.kubectl("apply --server-side --force-conflicts", &manifest),
            (3 | 4, _) if !self.keeps_one_deployer => self.apply_as_controller(&manifest),
            (5, Kind::Deployment | Kind::Widget) => self.scale(&manifest),
            (6, _) => self.remove_something(&manifest),
            (7, _) if self.pipeline.tool.is_argo() && self.generator.rng.bool() => self.delete_and_create(&manifest),
            _ => self.patch(&manifest),
        }
    }

    fn deploy_with(&mut self, tool: Tool, manifest: &Value) {
        if tool.is_argo() {
            self.queued = Some(manifest.clone());
            return;
        }
        let pipeline = Pipeline::new(self.pipeline.lab, tool, &self.pipeline.name);
        let result = pipeline.try_force(std::slice::from_ref(manifest));
        self.refused = result.is_err().then(|| manifest.clone());
        self.note(&format!("deploy with {tool}"), manifest, result);
    }

    /// For a manifest that was queued.
    pub fn note_deploy(&mut self, manifest: &Value, result: Result<(), String>) {
        self.refused = result.is_err().then(|| manifest.clone());
        self.note("sync", manifest, result);
    }

    /// It leaves no sign of the deployer.
    fn delete_and_create(&mut self, manifest: &Value) {
        self.pipeline.api.delete(manifest);
        self.note("delete", &json!({}), Ok(()));
        let command = self.generator.pick(&["create", "apply"]);
        self.kubectl(command, manifest);
    }

    fn kubectl(&mut self, command: &str, manifest: &Value) {
        let outcome = self.pipeline.lab.try_kubectl(&format!("{command} --validate=false"), manifest);
        self.note(
            &format!("kubectl {command}"),
            manifest,
            if outcome.code == 0 { Ok(()) } else { Err(outcome.stderr) },
        );
    }

    fn apply_as_controller(&mut self, manifest: &Value) {
        let manager = self.generator.pick(&["one", "two"]);
        let reply = self.pipeline.api.force_apply(manager, manifest);
        self.note_reply(&format!("forced apply as {manager}"), manifest, reply);
    }

    fn scale(&mut self, object: &Value) {
        let replicas = self.generator.pick(&[0, 3]);
        let reply = self.pipeline.api.scale("kubectl", object, replicas);
        self.note_reply("scale as kubectl", &json!(replicas), reply);
    }

    fn patch(&mut self, manifest: &Value) {
        let manager = self.generator.pick(&["kubectl-patch", "kubectl-edit", "k9s"]);
        let reply = match self.generator.kind {
            Kind::Widget => self.pipeline.api.merge_patch(manager, manifest, manifest),
            _ => self.pipeline.api.strategic_patch(manager, manifest, manifest),
        };
        self.note_reply(&format!("patch as {manager}"), manifest, reply);
    }

    fn remove_something(&mut self, object: &Value) {
        let pointers = [
            "/metadata/labels/team",
            "/data/a",
            "/spec/ports/1",
            "/spec/selector/tier",
            "/spec/rules/0",
            "/spec/size",
            "/spec/template/spec/nodeSelector",
            "/spec/template/spec/containers/0/env/0",
            "/spec/template/spec/containers/0/livenessProbe",
        ];
        let live = self.pipeline.api.get(object).unwrap();
        let present: Vec<_> = pointers.into_iter().filter(|pointer| live.pointer(pointer).is_some()).collect();

        if let Some(pointer) = self.generator.rng.choice(present) {
            let patch = json!([{"op": "remove", "path": pointer}]);
            let reply = self.pipeline.api.json_patch("kubectl-edit", object, &patch);
            self.note_reply("JSON patch as kubectl-edit", &patch, reply);
        }
    }

    fn note_reply(&mut self, action: &str, body: &Value, reply: Result<Value, Value>) {
        self.note(action, body, reply.map(drop).map_err(|status| text(&status["message"])));
    }

    fn note(&mut self, action: &str, body: &Value, result: Result<(), String>) {
        let end = result.err().map(|reason| format!("\n      was refused: {:.200}", reason.replace('\n', " ")));
        self.steps.push(format!("{action}: {body}{}", end.unwrap_or_default()));
    }
}
