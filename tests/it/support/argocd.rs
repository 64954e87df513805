//! An Application of the real Argo CD, with a Git repository of its own. The first one in a cluster starts Argo CD.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use super::api::Api;
use super::lab::Lab;
use super::{project, text};

/// The folder of the repository that an Application deploys.
pub const DIRECTORY: &str = "app";
/// In a lab's home. It has a folder for each namespace, with one for each Application.
const REPOSITORIES: &str = "repositories";
const REFRESH: &str = "argocd.argoproj.io/refresh";
const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";

/// The form in which manifests are committed. Argo CD tells it from the files.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Plain,
    Helm,
    Kustomize,
}

pub struct Application<'a> {
    lab: &'a Lab,
    api: Api,
    pub namespace: String,
    pub name: String,
}

impl<'a> Application<'a> {
    /// Finds the Application, or creates it with the lab's namespace as its destination. A new one asks for automated
    /// syncs that prune and heal, but its project holds them back, so a hand edit stays until the test syncs.
    pub fn new(lab: &'a Lab, namespace: &str, name: &str, sync_options: &[&str]) -> Self {
        start(&lab.cluster);
        let application = Self { lab, api: Api::of(lab), namespace: namespace.into(), name: name.into() };
        if !application.repository().exists() {
            std::fs::create_dir_all(application.repository()).unwrap();
            application.git("init -q -b main");
        }

        let mut resource = application.address();
        resource["spec"] = json!({
            "project": "held",
            "source": {"repoURL": application.repository_url(), "path": DIRECTORY, "targetRevision": "main"},
            "destination": {"name": "in-cluster", "namespace": lab.namespace},
            "syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "syncOptions": sync_options},
        });
        application.api.ensure(&resource);
        application
    }

    fn address(&self) -> Value {
        address(&self.namespace, &self.name)
    }

    pub fn get(&self) -> Value {
        self.api.get(&self.address()).unwrap()
    }

    /// Merges `patch` into the Application. One with a status also makes the controller leave the Application alone,
    /// until the next sync or refresh.
    pub fn configure(&self, mut patch: Value) {
        if patch.get("status").is_some() {
            patch["metadata"]["annotations"][SKIP_RECONCILE] = "true".into();
        }
        self.api.merge_patch("set-up", &self.address(), &patch).unwrap();
    }

    /// From now on Argo CD syncs by itself, as the Application's policy says.
    pub fn allow_automated_syncs(&self) {
        self.configure(json!({"spec": {"project": "default"}}));
        self.refresh();
    }

    pub fn hold_automated_syncs(&self) {
        self.configure(json!({"spec": {"project": "held"}}));
        self.refresh();
    }

    fn repository(&self) -> PathBuf {
        self.lab.path(&format!("{REPOSITORIES}/{}/{}", self.namespace, self.name))
    }

    pub fn repository_url(&self) -> String {
        format!("file://{}", self.repository().display())
    }

    fn git(&self, arguments: &str) {
        let mut command = self.lab.command(&format!("exec git {arguments}"));
        super::run(command.current_dir(self.repository()), b"").exits(0);
    }

    /// The newest commit.
    pub fn revision(&self) -> String {
        std::fs::read_to_string(self.repository().join(".git/refs/heads/main")).unwrap().trim().into()
    }

    /// Makes these manifests all that the Application declares.
    pub fn commit(&self, source: Source, manifests: &[Value]) {
        let documents: String = manifests.iter().map(|manifest| format!("---\n{manifest}\n")).collect();
        let mut files = vec![("manifests.yaml", documents.as_str())];
        match source {
            Source::Plain => {}
            Source::Helm => files.extend([
                ("Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}"),
                ("templates/all.yaml", r#"{{ .Files.Get "manifests.yaml" }}"#),
            ]),
            Source::Kustomize => files.push(("kustomization.yaml", "resources: [manifests.yaml]")),
        }
        self.commit_files(&files);
    }

    /// Makes these paths and contents all that is in [`DIRECTORY`].
    pub fn commit_files(&self, files: &[(&str, &str)]) {
        let directory = self.repository().join(DIRECTORY);
        if directory.exists() {
            std::fs::remove_dir_all(&directory).unwrap();
        }
        for (path, content) in files {
            let path = directory.join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        self.git("add -A");
        self.git("-c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change");
    }

    /// Syncs the newest commit, and waits until the Application's status shows the result. An error is Argo CD's message.
    pub fn sync(&self) -> Result<(), String> {
        self.start_sync(json!({}));
        let result = self.await_sync();
        self.refresh();
        result
    }

    /// Asks for a sync as `argocd app sync` does. It prunes if automated syncs would. `changes` is merged into the
    /// operation, and can name the user in `initiatedBy`, or set `sync.prune` or `sync.resources`.
    pub fn start_sync(&self, changes: Value) {
        let policy = self.get()["spec"]["syncPolicy"].take();
        let mut operation = json!({
            "initiatedBy": {"username": "admin"},
            "sync": {"prune": policy["automated"]["prune"] == true, "syncOptions": policy["syncOptions"]},
        });
        for (key, change) in changes.as_object().unwrap() {
            match (&mut operation[key], change) {
                (Value::Object(fields), Value::Object(changed)) => fields.extend(changed.clone()),
                (value, _) => *value = change.clone(),
            }
        }

        let metadata = json!({"annotations": {SKIP_RECONCILE: null}});
        let patch = json!({"metadata": metadata, "operation": operation, "status": {"operationState": null}});
        self.api.merge_patch("argocd-server", &self.address(), &patch).unwrap();
    }

    pub fn await_sync(&self) -> Result<(), String> {
        // The controller can overlook a request that comes while it writes. Any later write makes it look again.
        let polls = std::cell::Cell::new(0);
        let ended = self.await_state("the sync ends", |application| {
            polls.set(polls.get() + 1);
            if application["status"]["operationState"].is_null() && polls.get() % 60 == 0 {
                let annotations = json!({"example.com/polls": polls.get().to_string(), SKIP_RECONCILE: null});
                let patch = json!({"metadata": {"annotations": annotations}});
                self.api.merge_patch("argocd-server", &self.address(), &patch).unwrap();
            }
            application["operation"].is_null()
        });
        let state = &ended["status"]["operationState"];
        if state["phase"] == "Succeeded" { Ok(()) } else { Err(text(&state["message"])) }
    }

    /// Has Argo CD compare the newest commit with the cluster, and returns the Application after that.
    pub fn refresh(&self) -> Value {
        let ask = |kind: &str| {
            let patch = json!({"metadata": {"annotations": {REFRESH: kind, SKIP_RECONCILE: null}}});
            self.api.merge_patch("argocd-server", &self.address(), &patch).unwrap();
        };
        ask("normal");

        // The controller can overlook a request that comes while it writes, so a new one follows a long wait.
        let polls = std::cell::Cell::new(0);
        self.await_state("the refresh ends", |application| {
            let request = &application["metadata"]["annotations"][REFRESH];
            polls.set(polls.get() + 1);
            if request.is_string() && polls.get() % 60 == 0 {
                ask(if request == "normal" { "hard" } else { "normal" });
            }
            request.is_null()
        })
    }

    /// The limit only keeps a failure from hanging.
    pub fn await_state(&self, what: &str, is_reached: impl Fn(&Value) -> bool) -> Value {
        for attempt in 0..1500 {
            let application = self.get();
            if is_reached(&application) {
                return application;
            }
            std::thread::sleep(Duration::from_millis((30 + 10 * attempt).min(200)));
        }
        panic!("never happened: {what}, in {}", self.get()["status"]);
    }
}

pub fn application_kind() -> Value {
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"})
}

/// Does nothing if it has been started for this cluster. `scripts/test` stops it.
pub fn start(cluster: &Path) {
    static STARTED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if !started.contains(cluster) {
        let folders = ["OWNERS_TEST_ARGOCD", "OWNERS_TEST_HELM3"].map(|name| std::env::var(name).expect(name));
        assert!(
            Command::new(project("scripts/argocd")).arg("up").arg(cluster).args(folders).status().unwrap().success()
        );
        started.insert(cluster.into());
    }
}

/// Merges `data` into `argocd-cm`, which every test of the cluster shares.
pub fn configure(lab: &Lab, data: Value) {
    start(&lab.cluster);
    let metadata = json!({"name": "argocd-cm", "namespace": "argocd"});
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    Api::of(lab).merge_patch("set-up", &settings, &settings).unwrap();
}

/// Deletes the Applications that the lab made, so that neither Argo CD nor later tests have to look at them.
pub fn delete_applications(lab: &Lab) {
    let names_in = |folder: String| {
        let entries = std::fs::read_dir(lab.path(&folder)).into_iter().flatten();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap())
    };
    for namespace in names_in(REPOSITORIES.into()) {
        for name in names_in(format!("{REPOSITORIES}/{namespace}")) {
            Api::of(lab).delete(&address(&namespace, &name));
        }
    }
}

fn address(namespace: &str, name: &str) -> Value {
    let mut address = application_kind();
    address["metadata"] = json!({"name": name, "namespace": namespace});
    address
}

pub fn stop(cluster: &Path) {
    assert!(Command::new(project("scripts/argocd")).arg("down").arg(cluster).status().unwrap().success());
}
