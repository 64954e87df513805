//! Four applications, each with its own deployer, and the users who deploy and edit them. After every command the live
//! objects are read, and what they hold is the truth.

use fastrand::Rng;
use jiff::Timestamp;

use super::values::value_at;
use crate::commands::history::live::*;
use crate::support::api::Api;
use crate::support::argocd::{Application, Source};

const USERS: [&str; 3] = ["admin", "alice", "bob"];
/// Argo CD has accounts of its own.
const SYNC_STARTERS: [&str; 2] = ["dana", "erin"];

const IMAGE: &str = r#".spec.template.spec.containers[name="app"].image"#;
const VARIABLE: &str = r#".spec.template.spec.containers[name="app"].env[name="A"].value"#;

/// The fields that deploys and users write.
pub fn fields_of(kind: &str) -> &'static [&'static str] {
    match kind {
        "ConfigMap" => &[".data.a", ".data.b", ".data.c"],
        "Service" => &[".spec.selector", ".metadata.labels.team"],
        "Role" => &[".rules"],
        "Widget" => &[".spec.cpu", ".spec.granularMap.a", ".spec.granularMap.b"],
        _ => &[".spec.replicas", IMAGE, VARIABLE, ".metadata.labels.team"],
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deployer {
    Kubectl,
    Helm(u8),
    ArgoCd,
}

/// What one command did to one object. A deploy can leave it as it was.
#[derive(Clone)]
pub struct TrueWrite {
    pub user: &'static str,
    pub command: String,
    pub is_by_hand: bool,
    pub started: Timestamp,
    pub finished: Timestamp,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl TrueWrite {
    pub fn is_sync(&self) -> bool {
        self.command.ends_with("sync")
    }

    /// The requests that it took. Argo CD first adds a Role's new rules to its old ones, as `kubectl auth reconcile` does.
    pub fn steps(&self) -> Vec<Self> {
        let (Some(before), Some(after), true) = (&self.before, &self.after, self.is_sync()) else {
            return vec![self.clone()];
        };
        let mut between = before.clone();
        if let Some(rules) = between.get_mut("rules").and_then(Value::as_array_mut) {
            rules.extend(items(&after["rules"]).iter().filter(|rule| !items(&before["rules"]).contains(rule)).cloned());
        }
        vec![Self { after: Some(between.clone()), ..self.clone() }, Self { before: Some(between), ..self.clone() }]
    }

    pub fn changes(&self, path: &str) -> bool {
        value_at(self.before.as_ref(), path) != value_at(self.after.as_ref(), path)
    }
}

pub struct TrueObject {
    pub address: Value,
    pub writes: Vec<TrueWrite>,
}

impl TrueObject {
    pub fn kind(&self) -> String {
        text(&self.address["kind"])
    }

    pub fn name(&self) -> String {
        text(&self.address["metadata"]["name"])
    }

    pub fn now(&self) -> Option<&Value> {
        self.writes.last()?.after.as_ref()
    }
}

pub struct App {
    name: &'static str,
    pub deployer: Deployer,
    /// The numbers from which the manifests are made.
    settings: [u64; 8],
    pub objects: Vec<TrueObject>,
}

pub struct World<'a> {
    lab: &'a Lab,
    api: Api,
    application: Application<'a>,
    widget_group: String,
    rng: Rng,
    /// It is new in each command, and so makes a new value.
    serial: u64,
    pub apps: Vec<App>,
}

impl<'a> World<'a> {
    pub fn new(lab: &'a Lab, seed: u64) -> Self {
        let sync_options: &[&str] = if seed.is_multiple_of(2) { &["ServerSideApply=true"] } else { &[] };
        let mut world = Self {
            lab,
            api: Api::of(lab),
            widget_group: lab.define_widgets(&["v1"]),
            application: Application::new(lab, "argocd", "seeded", sync_options),
            rng: Rng::with_seed(seed),
            serial: 0,
            apps: Vec::new(),
        };

        world.application.configure(json!({"spec": {"revisionHistoryLimit": 1000}}));

        let deployers = [
            ("plain", Deployer::Kubectl),
            ("three", Deployer::Helm(3)),
            ("four", Deployer::Helm(4)),
            ("argo", Deployer::ArgoCd),
        ];
        for (position, (name, deployer)) in deployers.into_iter().enumerate() {
            let mut app = App { name, deployer, settings: [0; 8], objects: Vec::new() };
            let manifests = world.manifests(&app);
            app.objects =
                manifests.iter().map(|manifest| TrueObject { address: manifest.clone(), writes: Vec::new() }).collect();
            world.apps.push(app);
            world.deploy(position, &manifests, "");
        }
        world
    }

    fn manifests(&self, app: &App) -> Vec<Value> {
        let [a, b, tier, rule, cpu, image, replicas, optional] = app.settings;
        let (name, metadata) = (app.name, json!({"name": app.name}));

        let mut settings = config_map(name, json!({"a": format!("v{a}"), "b": format!("v{b}")}));
        if b % 4 == 3 {
            settings["data"].as_object_mut().unwrap().remove("b");
        }
        let mut web = workload("Deployment", name, json!({"image": format!("app:{image}")}));
        web["spec"]["replicas"] = (replicas % 3).into();

        let service = json!({"selector": {"tier": format!("v{tier}")}, "ports": [{"port": 80}]});
        let widget = json!({"cpu": format!("v{cpu}"), "granularMap": {"a": format!("v{a}")}});
        let mut manifests = vec![
            settings,
            web,
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}),
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": metadata, "rules": rules(rule)}),
            json!({"apiVersion": format!("{}/v1", self.widget_group), "kind": "Widget", "metadata": metadata, "spec": widget}),
        ];
        if optional % 2 == 0 {
            manifests.push(config_map(&format!("{name}-optional"), json!({"a": format!("v{optional}")})));
        }
        manifests
    }

    /// Runs one command. Most follow the last at once, so that several fall in one second.
    pub fn act(&mut self) {
        self.serial += 1;
        if self.rng.u8(..8) == 0 {
            std::thread::sleep(Duration::from_millis(1500));
        }

        let app = self.rng.usize(..self.apps.len());
        let object = self.rng.usize(..self.apps[app].objects.len());
        if self.rng.u8(..10) < 3 || self.apps[app].objects[object].now().is_none() {
            self.release(app);
        } else {
            self.edit(app, object);
        }
    }

    fn release(&mut self, app: usize) {
        let deployer = self.apps[app].deployer;
        let choice = self.rng.u8(..8);
        if let (Deployer::Helm(major), 0) = (deployer, choice) {
            let (lab, name, user) = (self.lab, self.apps[app].name, self.user());
            let command = format!("rollback {name} --kube-context {user}");
            return self.observe(app, None, user, &command, || _ = lab.helm(major, &command));
        }

        // A retry has the same chart.
        for _ in 0..if choice == 1 { 0 } else { 3 } {
            self.apps[app].settings[self.rng.usize(..8)] = self.serial;
        }
        let mut manifests = self.manifests(&self.apps[app]);
        if choice == 2 {
            manifests[2]["spec"]["ports"][0]["port"] = 70000.into();
        }

        let flags = match (deployer, choice) {
            (Deployer::Helm(4), 1 | 3..6) => "--force-conflicts",
            (Deployer::Helm(3), 3) => "--force",
            _ => "",
        };
        self.deploy(app, &manifests, flags);
    }

    /// It may fail, in whole or in part.
    fn deploy(&mut self, app: usize, manifests: &[Value], flags: &str) {
        let (lab, name, user) = (self.lab, self.apps[app].name, self.user());
        match self.apps[app].deployer {
            Deployer::Kubectl => {
                let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
                self.observe(app, None, user, "apply", || {
                    _ = lab.try_kubectl(&format!("apply --context {user}"), &list)
                });
            }
            Deployer::Helm(major) => {
                lab.chart(manifests);
                let command = format!("upgrade --install {name} chart --history-max 0 --kube-context {user} {flags}");
                self.observe(app, None, user, &command, || _ = lab.helm(major, &command));
            }
            Deployer::ArgoCd => {
                let starter = self.rng.choice(SYNC_STARTERS).unwrap();
                self.application.commit(Source::Plain, manifests);

                // Argo CD records whole seconds, and a write in one that two syncs share has no known starter.
                std::thread::sleep(Duration::from_secs(1));
                let started = Timestamp::now();
                self.application.start_sync(json!({"initiatedBy": {"username": starter}}));
                let command = if self.application.await_sync().is_ok() { "sync" } else { "failed sync" };
                self.application.refresh();
                self.record(app, None, starter, command, started);
            }
        }
    }

    fn edit(&mut self, app: usize, position: usize) {
        let object = &self.apps[app].objects[position];
        let (kind, value) = (object.kind(), format!("h{}", self.serial));
        let resource = if kind == "Widget" { format!("widgets.{}", self.widget_group) } else { kind.clone() };
        let target = format!("{resource}/{}", object.name());

        let merge = |patch: Value| format!("patch {target} --type merge -p '{patch}'");
        let key = self.rng.choice(["a", "b", "c"]).unwrap();
        let command = match (kind.as_str(), self.rng.u8(..12)) {
            (_, 0) => format!("delete {target}"),
            (_, 1) => format!("delete {target} --dry-run=server"),
            ("ConfigMap", 2..4) => merge(json!({"data": {key: null}})),
            ("ConfigMap", 4..7) => {
                format!("patch {target} --field-manager kubectl-edit -p '{}'", json!({"data": {key: value}}))
            }
            ("ConfigMap", _) => merge(json!({"data": {key: value}})),
            ("Service" | "Deployment", 2..4) => format!("label {target} --overwrite team={value}"),
            ("Service", _) => format!("set selector {target} tier={value}"),
            ("Role", 2..6) => merge(json!({"rules": rules(self.serial)})),
            ("Role", _) => {
                let operation = json!({"op": "add", "path": "/rules/-", "value": rules(self.serial)[0]});
                format!("patch {target} --type json -p '[{operation}]'")
            }
            ("Widget", 2..4) => merge(json!({"spec": {"granularMap": {"a": null}}})),
            ("Widget", 4..8) => merge(json!({"spec": {"granularMap": {key.replace('c', "b"): value}}})),
            ("Widget", _) => merge(json!({"spec": {"cpu": value}})),
            (_, 4..8) => format!("scale {target} --replicas {}", self.rng.u8(..4)),
            (_, 8..10) => format!("set env {target} A={value}"),
            _ => format!("set image {target} app=app:{value}"),
        };

        let (lab, user) = (self.lab, self.user());
        self.observe(app, Some(position), user, &command, || _ = lab.kubectl(&format!("{command} --context {user}")));
    }

    fn user(&mut self) -> &'static str {
        self.rng.choice(USERS).unwrap()
    }

    fn observe(&mut self, app: usize, edited: Option<usize>, user: &'static str, command: &str, run: impl FnOnce()) {
        let started = Timestamp::now();
        run();
        self.record(app, edited, user, command, started);
    }

    /// `edited` is `None` for a deploy, which can write all the objects.
    fn record(&mut self, app: usize, edited: Option<usize>, user: &'static str, command: &str, started: Timestamp) {
        for (position, object) in self.apps[app].objects.iter_mut().enumerate() {
            if edited.is_some_and(|edited| edited != position) {
                continue;
            }
            let mut after = None;
            eventually("the controller has seen the write", || {
                after = self.api.get(&object.address);
                let workload = after.as_ref().filter(|live| live["kind"] == "Deployment");
                workload.is_none_or(|live| live["status"]["observedGeneration"] == live["metadata"]["generation"])
            });

            let (before, finished) = (object.now().cloned(), Timestamp::now());
            let is_by_hand = edited.is_some();
            object.writes.push(TrueWrite {
                user,
                command: command.into(),
                is_by_hand,
                started,
                finished,
                before,
                after,
            });
        }
    }
}

fn rules(number: u64) -> Value {
    json!([{"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [format!("v{number}")], "verbs": ["get"]}])
}
