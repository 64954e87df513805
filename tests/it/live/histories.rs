//! Builds random histories, plans an apply, runs the real `kubectl apply --server-side`, and compares.
//!
//! `OWNERS_TEST_HISTORIES` sets how many; `OWNERS_TEST_FIRST_SEED` where to start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

struct History<'a> {
    rng: Rng,
    kind: &'static str,
    name: String,
    group: &'a str,
}

impl History<'_> {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    /// About half of these fields, each with one of its values.
    fn some_of(&mut self, options: Value) -> Value {
        let options = options.as_object().unwrap().iter();
        let chosen: Vec<_> = options.filter(|_| self.rng.bool()).collect();
        chosen.into_iter().map(|(name, values)| (name, self.pick(items(values)))).collect()
    }

    fn some_items(&mut self, keys: Value, options: Value) -> Value {
        let item = |key: &Value| {
            let mut item = self.rng.bool().then(|| self.some_of(options.clone()))?;
            item.as_object_mut().unwrap().extend(key.as_object().unwrap().clone());
            Some(item)
        };
        items(&keys).iter().filter_map(item).collect()
    }

    fn manifest(&mut self) -> Value {
        let pairs = self.some_of(json!({"a": ["1", "2"], "b.c": ["1", "2"], "d": ["1", ""]}));
        let mut manifest = match self.kind {
            "ConfigMap" => config_map("", pairs),
            "Secret" if self.rng.bool() => secret("", pairs),
            "Secret" => {
                json!({"apiVersion": "v1", "kind": "Secret", "data": self.some_of(json!({"a": ["MQ==", "Mg=="], "e": ["MQ=="]}))})
            }
            "Deployment" => {
                let env = self.some_items(json!([{"name": "A"}, {"name": "B"}]), json!({"value": ["1", "2"]}));
                let ports = self.some_items(json!([{"containerPort": 80}]), json!({"name": ["web", "http"]}));
                let container = self.some_of(json!({
                    "image": ["app:2", "app"], "env": [env], "ports": [ports], "args": [["a"], ["a", "b"], []],
                    "resources": [{}, {"requests": {"cpu": "500m"}}, {"requests": {"cpu": 0.5, "memory": "1Gi"}}],
                    "livenessProbe": [{"httpGet": {"port": 80}}, {"httpGet": {"port": 80}, "periodSeconds": 5}, {"tcpSocket": {"port": 80}}],
                }));
                let spec = self.some_of(json!({"replicas": [0, 2], "minReadySeconds": [0, 5], "strategy": [{}, {"rollingUpdate": {"maxSurge": 2}}]}));
                deployment(&self.name, spec, container)
            }
            "Service" => {
                let mut spec = self.some_of(json!({"selector": [{"app": "a"}, {"app": "a", "tier": "b"}], "sessionAffinity": ["ClientIP", "None"]}));
                let mut ports = self.some_items(
                    json!([{"port": 53, "name": "dns", "protocol": "UDP"}, {"port": 443, "name": "tls"}]),
                    json!({"targetPort": [8000, "named"]}),
                );
                ports.as_array_mut().unwrap().push(json!({"port": 80, "name": self.pick(&["web", "http"])}));
                spec["ports"] = ports;
                json!({"apiVersion": "v1", "kind": "Service", "spec": spec})
            }
            _ => {
                let rules = self.some_items(
                    json!([{"id": 1}, {"id": "1"}, {"id": 20_000_000}]),
                    json!({"value": ["x", "y"], "note": ["n"]}),
                );
                let spec = self.some_of(json!({
                    "size": [1, 2], "mode": ["auto", "fast"], "enabled": [true, false], "tags": [["a"], ["b", "a"]], "args": [["a"], []], "rules": [rules],
                    "atomicMap": [{"a": "1"}, {"b": "1"}], "granularMap": [pairs], "defaulted": [{}, {"level": 5}], "free": [{"x": {"y": 1}}, {"x": {"z": [1]}}],
                }));
                json!({"apiVersion": format!("{}/v1", self.group), "kind": "Widget", "spec": spec})
            }
        };
        manifest["metadata"] = self
            .some_of(json!({"labels": [{"team": "a"}, {"team": "b", "tier": "x"}], "annotations": [{"note": "1"}]}));
        manifest["metadata"]["name"] = self.name.clone().into();
        manifest
    }

    fn target(&self) -> String {
        format!(
            "{}/{}",
            if self.kind == "Widget" { format!("widgets.{}", self.group) } else { self.kind.into() },
            self.name
        )
    }

    /// A step may be refused, as it would be for a person. The history is then just shorter.
    fn step(&mut self, lab: &Lab) {
        let (target, manifest) = (self.target(), self.manifest());
        match self.rng.u8(..8) {
            0 | 1 => _ = lab.try_kubectl("apply", &manifest),
            2 | 3 => _ = lab.raw_apply(&format!("{}&force=true", self.pick(&["one", "two"])), &manifest),
            4 => {
                _ = lab.try_kubectl(
                    &format!(
                        "apply --server-side --force-conflicts --field-manager {}",
                        self.pick(&["kubectl", "one"])
                    ),
                    &manifest,
                )
            }
            5 if matches!(self.kind, "Deployment" | "Widget") => {
                _ = lab.sh(&format!("kubectl scale {target} --replicas {}", self.pick(&[0, 3])))
            }
            6 if self.kind == "Deployment" => {
                _ = lab.sh(&format!("kubectl set env {target} {}", self.pick(&["A=9", "B-", "C=1"])))
            }
            _ => {
                _ = lab.sh(&format!(
                    "kubectl patch {target} --type {} -p '{manifest}'",
                    if self.kind == "Widget" { "merge" } else { "strategic" }
                ))
            }
        }
    }
}

/// The leaves of these kinds by path, written without the program's schema or code.
fn flatten(value: &Value, path: String, leaves: &mut BTreeMap<String, Value>) {
    let name = path.rsplit('.').next().unwrap();
    let keys: &[&str] = match name {
        "containers" | "env" => &["name"],
        "ports" if path.contains("containers") => &["containerPort", "protocol"],
        "ports" => &["port", "protocol"],
        "rules" => &["id", "weight"],
        _ => &[],
    };
    match value {
        Value::Object(fields) if !fields.is_empty() && !matches!(name, "selector" | "atomicMap") => {
            for (name, value) in fields {
                flatten(
                    value,
                    if name.contains(['.', '/']) {
                        format!("{path}[{}]", json!(name))
                    } else {
                        format!("{path}.{name}")
                    },
                    leaves,
                );
            }
        }
        Value::Array(items) if !items.is_empty() && name == "tags" => {
            leaves.extend(items.iter().map(|item| (format!("{path}[={item}]"), item.clone())))
        }
        Value::Array(items) if !items.is_empty() && !keys.is_empty() => {
            for item in items {
                flatten(
                    item,
                    format!(
                        "{path}[{}]",
                        keys.iter().map(|key| format!("{key}={}", item[key])).collect::<Vec<_>>().join(",")
                    ),
                    leaves,
                );
            }
        }
        _ => _ = leaves.insert(path, value.clone()),
    }
}

type Changes = BTreeSet<String>;

fn change(path: &str, before: Option<&Value>, after: Option<&Value>) -> String {
    format!(
        "{path}: {} -> {}",
        before.map_or("absent".into(), Value::to_string),
        after.map_or("absent".into(), Value::to_string)
    )
}

fn real_changes(before: &Value, after: &Value) -> Changes {
    let [before, after] = [before, after].map(|object| {
        let mut leaves = BTreeMap::new();
        flatten(object, String::new(), &mut leaves);
        let bookkeeping = [
            ".status",
            ".metadata.managedFields",
            ".metadata.generation",
            ".metadata.resourceVersion",
            "kubernetes.io/",
        ];
        leaves.retain(|path, _| !bookkeeping.iter().any(|part| path.contains(part)));
        leaves
    });
    // An empty map that is filled, or a full one that is emptied, is told by its contents.
    let has_contents = |path: &str| {
        before
            .keys()
            .chain(after.keys())
            .any(|other| other.strip_prefix(path).is_some_and(|rest| rest.starts_with(['.', '['])))
    };
    let differing =
        before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path) && !has_contents(path));
    differing.map(|path| change(path, before.get(path), after.get(path))).collect()
}

/// `MANAGER PATH` for each conflict in kubectl's error.
fn real_conflicts(error: &str) -> BTreeSet<String> {
    let (mut manager, mut conflicts) = ("", BTreeSet::new());
    for line in error.lines().take_while(|line| !line.starts_with("Please review")) {
        if let Some((_, named)) = line.split_once(" with \"") {
            manager = named.split('"').next().unwrap();
        }
        let path = line.strip_prefix("- ").or(line.find(": .").map(|at| &line[at + 2..]));
        conflicts.extend(
            path.map(|path| format!("{manager} {}", path.replace("2e+07", "20000000").replace(".b.c", "[\"b.c\"]"))),
        );
    }
    conflicts
}

#[derive(Debug, PartialEq)]
struct Verdict {
    outcome: String,
    conflicts: BTreeSet<String>,
    changes: Changes,
}

fn predicted(plan: &Value) -> Verdict {
    let conflicts = items(&plan["conflicts"])
        .iter()
        .flat_map(|c| column(&c["owners"], "manager").into_iter().map(|m| format!("{m} {}", text(&c["path"]))));
    let changes = items(&plan["changes"]).iter().filter(|_| plan["outcome"] != "invalid");
    Verdict {
        outcome: text(&plan["outcome"]),
        conflicts: conflicts.collect(),
        changes: changes.map(|c| change(&text(&c["path"]), c.get("live"), c.get("wanted"))).collect(),
    }
}

/// The truth, the server-backed plan and the estimate.
fn run_history(lab: &Lab, group: &str, seed: u64) -> [Verdict; 3] {
    let kind = ["ConfigMap", "Deployment", "Service", "Widget", "Secret"][seed as usize % 5];
    let mut history = History { rng: Rng::with_seed(seed), kind, name: format!("h{seed}"), group };
    let creation =
        history.pick(&["apply", "apply", "create", "create --save-config", "apply --server-side --field-manager one"]);
    lab.try_kubectl(creation, &history.manifest()).exits(0);
    for _ in 0..history.rng.usize(..4) {
        history.step(lab);
    }
    let (manager, manifest) = (history.pick(&["kubectl", "one", "two"]), history.manifest());
    let plan = |user: &str| {
        lab.piping(
            manifest.to_string(),
            &format!("plan -f - --field-manager {manager} --context {user} --show-secrets -o json"),
        )
        .object()["plan"]
            .take()
    };
    let (before, by_server, estimate) = (lab.get(&history.target()), plan("admin"), plan("viewer"));
    assert_eq!([&by_server["source"], &estimate["source"]], ["server", "estimate"]);

    let apply =
        |flags: &str| lab.try_kubectl(&format!("apply --server-side --field-manager {manager} {flags}"), &manifest);
    let first = apply("");
    let conflicts =
        if first.stderr.contains("Apply failed with") { real_conflicts(&first.stderr) } else { BTreeSet::new() };
    let goes_through = first.code == 0 || (!conflicts.is_empty() && apply("--force-conflicts").code == 0);
    let outcome = if !goes_through {
        "invalid"
    } else if conflicts.is_empty() {
        "applies"
    } else {
        "conflicts"
    };
    let changes = real_changes(&before, &lab.get(&history.target()));
    lab.kubectl(&format!("delete {} --wait=false", history.target()));
    [Verdict { outcome: outcome.into(), conflicts, changes }, predicted(&by_server), predicted(&estimate)]
}

/// An estimate keeps the manifest's spelling of a value, so it is judged by its paths.
fn in_outline(verdict: &Verdict) -> (&str, &BTreeSet<String>, Vec<(&str, bool)>) {
    let changes = verdict.changes.iter().map(|change| (change.split(": ").next().unwrap(), change.ends_with("absent")));
    (&verdict.outcome, &verdict.conflicts, changes.collect())
}

#[test]
#[ignore = "live: run scripts/test"]
fn plans_agree_with_what_kubectl_then_does() {
    let lab = Lab::new("histories");
    let group = lab.define_widgets(&["v1"]);
    lab.grant("get", &format!("configmaps,secrets,services,deployments.apps,widgets.{group}"));
    let setting = |name: &str, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (setting("OWNERS_TEST_FIRST_SEED", 0), setting("OWNERS_TEST_HISTORIES", 50));
    let next = AtomicU64::new(first);
    let work = || {
        let seeds =
            std::iter::from_fn(|| Some(next.fetch_add(1, Ordering::SeqCst)).filter(|seed| *seed < first + count));
        seeds.map(|seed| (seed, run_history(&lab, &group, seed))).collect::<Vec<_>>()
    };
    let results =
        std::thread::scope(|scope| [scope.spawn(work), scope.spawn(work)].map(|thread| thread.join().unwrap()));
    let (mut outcomes, mut wrong, mut estimates_off, mut valid_estimates_off) = (BTreeMap::<_, u64>::new(), 0, 0, 0);
    for (seed, [truth, by_server, estimate]) in results.iter().flatten() {
        *outcomes.entry(&truth.outcome).or_default() += 1;
        if by_server != truth {
            wrong += 1;
            println!("seed {seed}: the plan is wrong\n  real: {truth:?}\n  plan: {by_server:?}");
        }
        if in_outline(estimate) != in_outline(truth) {
            estimates_off += 1;
            valid_estimates_off += u64::from(truth.outcome != "invalid");
            println!("seed {seed}: the estimate differs\n  real: {truth:?}\n  ours: {estimate:?}");
        }
    }
    println!("{count} histories {outcomes:?}: {} plans and {} estimates agree", count - wrong, count - estimates_off);
    assert_eq!(wrong, 0);
    assert!(valid_estimates_off * 20 <= count, "more than 5% of the estimates for valid applies are off");
    assert!(count < 40 || outcomes.len() >= 2);
}
