//! Several users edit, roll back, pause and Helm-upgrade workloads at random. What the live object looked like after
//! each write is the truth.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::commands::history::live::*;
use crate::support::api::Api;
use crate::support::workers::setting;

const USERS: [&str; 3] = ["admin", "alice", "bob"];
const KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];
const APART: Duration = Duration::from_secs(2);
const WRITES_TO_EACH: u64 = 12;
/// How many writes a hurried workload gets in a row.
const BURST: usize = 3;

/// The image, and each variable, by path.
type Template = BTreeMap<String, Value>;

struct TrueRollout {
    template: Template,
    editors: BTreeSet<&'static str>,
}

struct Tracked {
    kind: &'static str,
    name: String,
    is_release: bool,
    /// Its writes do not wait for each other.
    is_hurried: bool,
    last_write: Instant,
    is_paused: bool,
    /// As the server has it, in which even the order of variables makes a rollout.
    whole_template: Value,
    rolled_out: Value,
    editors: BTreeSet<&'static str>,
    rollouts: Vec<TrueRollout>,
    /// Who last changed each field of the template.
    setters: BTreeMap<String, &'static str>,
}

impl Tracked {
    fn create(lab: &Lab, number: usize) -> Self {
        let mut tracked = Self {
            kind: KINDS[number % 3],
            name: format!("load-{number}"),
            is_release: number.is_multiple_of(2),
            is_hurried: number % 4 == 3,
            last_write: Instant::now(),
            is_paused: false,
            whole_template: Value::Null,
            rolled_out: Value::Null,
            editors: BTreeSet::new(),
            rollouts: Vec::new(),
            setters: BTreeMap::new(),
        };
        if tracked.is_release {
            tracked.upgrade(lab, "admin", 0);
        } else {
            lab.csa(&tracked.manifest(0));
        }
        tracked.observe(lab, "admin");
        tracked
    }

    fn target(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    fn manifest(&self, version: u64) -> Value {
        workload(self.kind, &self.name, json!({"image": format!("app:{version}")}))
    }

    fn upgrade(&self, lab: &Lab, user: &str, version: u64) {
        lab.chart(&[self.manifest(version)]);
        lab.helm(3, &format!("upgrade --install {} chart --kube-context {user}", self.name)).exits(0);
    }

    /// `serial` is new each time, and so makes a new value.
    fn act(&mut self, lab: &Lab, rng: &mut fastrand::Rng, serial: u64) {
        if !self.is_hurried {
            std::thread::sleep(APART.saturating_sub(self.last_write.elapsed()));
        }
        let user = USERS[rng.usize(..USERS.len())];
        let kubectl = |arguments: String| {
            lab.kubectl(&format!("{} --context {user}", arguments.replace("TARGET", &self.target())));
        };

        let variable = rng.choice(["A", "B", "C"]).unwrap();
        let can_go_back = self.rollouts.len() > 1 && !self.is_paused;
        match rng.u8(..16) {
            ..6 if self.is_paused => kubectl("rollout resume TARGET".into()),
            0 if self.kind == "Deployment" => kubectl("rollout pause TARGET".into()),
            1 | 2 if can_go_back => kubectl("rollout undo TARGET".into()),
            3 => kubectl(format!("label TARGET --overwrite serial={serial}")),
            4 => kubectl(format!(r#"patch TARGET -p '{{"spec":{{"minReadySeconds":{serial}}}}}'"#)),
            5 | 6 => kubectl(format!("set env TARGET {variable}-")),
            7 => {
                let patch = json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": format!("app:{serial}")}]}}}});
                kubectl(format!("patch TARGET -p '{patch}'"));
            }
            8..11 if self.is_release => self.upgrade(lab, user, serial),
            8..13 => kubectl(format!("set env TARGET {variable}={serial}")),
            _ => kubectl(format!("set image TARGET app=app:{serial}")),
        }
        self.observe(lab, user);
    }

    fn observe(&mut self, lab: &Lab, user: &'static str) {
        self.last_write = Instant::now();
        let (api, mut live) = (Api::of(lab), Value::Null);
        eventually("the controller has seen the write", || {
            live = api.get(&self.manifest(0)).unwrap();
            live["status"]["observedGeneration"] == live["metadata"]["generation"]
        });

        let template = live["spec"]["template"].take();
        if template != self.whole_template {
            self.editors.insert(user);
        }
        let before = flattened(&self.whole_template);
        let changed = flattened(&template).into_iter().filter(|(path, value)| before.get(path) != Some(value));
        self.setters.extend(changed.map(|(path, _)| (path, user)));
        self.whole_template = template;
        self.is_paused = live["spec"]["paused"] == true;

        if !self.is_paused {
            let editors = std::mem::take(&mut self.editors);
            if self.whole_template != self.rolled_out {
                self.rolled_out = self.whole_template.clone();
                self.rollouts.push(TrueRollout { template: flattened(&self.rolled_out), editors });
            }
        }
    }
}

fn flattened(template: &Value) -> Template {
    let container = &template["spec"]["containers"][0];
    let variables = container["env"].as_array().into_iter().flatten();
    let variables = variables.map(|variable| (format!(".env[name={}]", variable["name"]), variable.clone()));
    variables.chain([(".image".into(), container["image"].clone())]).collect()
}

fn true_changes(before: &Template, after: &Template) -> Vec<String> {
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let rows = paths.into_iter().filter_map(|path| match (before.get(path), after.get(path)) {
        (None, Some(new)) => Some(format!("added {path} null {new}")),
        (Some(old), None) => Some(format!("removed {path} {old} null")),
        (Some(old), Some(new)) if old != new && old.is_object() => {
            Some(format!("changed {path}.value {} {}", text(&old["value"]), text(&new["value"])))
        }
        (Some(old), Some(new)) if old != new => Some(format!("changed {path} {} {}", text(old), text(new))),
        _ => None,
    });
    rows.collect()
}

#[derive(Debug, Default)]
struct Score {
    kept_rollouts: usize,
    forgotten_rollouts: usize,
    /// Kept rollouts that one user made, at least 2 s from any other write.
    apart: usize,
    apart_and_named: usize,
    hurried: usize,
    hurried_and_named: usize,
    /// Fields for which `why` was compared with `history`, and those of them with a user.
    fields: usize,
    fields_named: usize,
}

impl Score {
    fn judge(&mut self, tracked: &Tracked, history: &[Value]) {
        let mut kept = 0;
        for event in history {
            let Some(source) = source(event, "rollout") else { continue };
            let number = source["revision"].as_u64().unwrap() as usize;
            let truth = &tracked.rollouts[number - 1];
            kept += 1;

            if event["changesUnknown"] != true && number > 1 {
                let base = source["comparedWith"].as_u64().map_or(number - 1, |base| base as usize);
                let mut told = changes(event);
                told.retain(|change| !change.starts_with("reordered") && !change.contains(" .spec."));
                assert_eq!(
                    told,
                    true_changes(&tracked.rollouts[base - 1].template, &truth.template),
                    "{}: {event}",
                    tracked.name
                );
            }
            self.judge_user(tracked, event, truth);
        }

        assert!(tracked.kind != "Deployment" || kept == tracked.rollouts.len(), "{}: {history:#?}", tracked.name);
        self.kept_rollouts += kept;
        self.forgotten_rollouts += tracked.rollouts.len() - kept;
    }

    /// For each field of the template that a kept rollout set, `why` must say what `history` says, and be right.
    fn judge_fields(&mut self, tracked: &Tracked, lab: &Lab) {
        let target = format!("{} --audit-log audit.log", tracked.target());
        let live = flattened(&tracked.whole_template);

        for (path, value) in &live {
            let field = if value.is_object() { text(&value["name"]) } else { "image".into() };
            let why = lab.owners(&format!("why {target} {field} -o json")).exits(0).object()["fields"][0].take();
            if let Some(user) = why["user"].as_str() {
                assert_eq!(user, tracked.setters[path], "{}: {why}", tracked.name);
            }

            let Some(rollout) = why.get("previous").and_then(|previous| source(previous, "rollout")) else { continue };
            let history = events(lab, &format!("{target} --field {field}"));
            let event = numbered(&history, "rollout", rollout["revision"].as_u64().unwrap());
            assert_eq!((&why["user"], named(&why)), (&event["user"], named(event)), "{}: {why}", tracked.name);

            self.fields += 1;
            self.fields_named += usize::from(why["user"].is_string());
        }
    }

    fn judge_user(&mut self, tracked: &Tracked, event: &Value, truth: &TrueRollout) {
        let named = event["user"].as_str();
        assert!(
            named.is_none_or(|user| truth.editors.contains(user)),
            "{}: {event} is by {:?}",
            tracked.name,
            truth.editors
        );

        if tracked.is_hurried {
            self.hurried += 1;
            self.hurried_and_named += usize::from(named.is_some());
        } else if truth.editors.len() == 1 {
            self.apart += 1;
            self.apart_and_named += usize::from(named.is_some());
            if named.is_none() {
                println!("{}: nobody is named for {event}", tracked.name);
            }
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn random_edits_rollbacks_pauses_and_helm_upgrades_are_told_exactly() {
    let (writes, seed) = (setting("OWNERS_TEST_WRITES").unwrap_or(48), setting("OWNERS_TEST_FIRST_SEED").unwrap_or(0));
    let lab = Lab::new(&format!("timeline-seeded-{seed}"));
    let mut rng = fastrand::Rng::with_seed(seed);

    let count = (writes / WRITES_TO_EACH).max(6) as usize;
    let mut workloads: Vec<_> = (0..count).map(|number| Tracked::create(&lab, number)).collect();
    let turns =
        workloads.iter().enumerate().flat_map(|(position, one)| vec![position; if one.is_hurried { BURST } else { 1 }]);
    let turns: Vec<_> = turns.collect();
    for (serial, position) in (1..=writes).zip(turns.iter().cycle()) {
        workloads[*position].act(&lab, &mut rng, serial);
    }

    let mut score = Score::default();
    lab.sh(&format!("grep -F {} {}/audit.log >audit.log", lab.namespace, lab.cluster.display())).exits(0);
    for tracked in &workloads {
        score.judge(tracked, &events(&lab, &format!("{} --audit-log audit.log", tracked.target())));
        score.judge_fields(tracked, &lab);
    }

    println!("{writes} writes: {score:?}");
    assert!(score.fields_named > 0, "{score:?}");
    // A few dozen writes are too few for a rate, so they may miss two.
    assert!(score.apart - score.apart_and_named <= (score.apart / 20).max(2) && score.apart > 0, "{score:?}");
}
