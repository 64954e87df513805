//! Installs applications with each tool, edits them by hand, and compares `drift` with the real next apply.
//!
//! `scripts/trial` runs this on any folder of applications. By default it runs on `tests/apps`.

pub mod apps;
mod argo;
pub mod edits;
mod tally;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

use self::apps::App;
use self::tally::{Evidence, Judgement, Mark, Marks, Mode, Tally};
use crate::support::api::{group, target};
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::{self, *};
use crate::support::workers::{on_two_threads, setting};
use crate::support::{eventually, items, project, text};

const USUAL_TOOLS: [Tool; 8] =
    [KubectlClientSide, KubectlServerSide, Helm3, Helm4ServerSide, Flux, ArgoClientSide, ArgoServerSide, ArgoReplace];
const MODES: [Mode; 2] = [Mode::WithFile, Mode::WithoutFile];

/// One life of one application under one tool: installed, edited, applied again and removed.
struct Round<'a> {
    pipeline: Pipeline<'a>,
    manifests: &'a [Value],
    seed: u64,
}

impl Round<'_> {
    fn play(&self, checks_untouched: bool) -> Vec<Judgement> {
        self.pipeline.deploy(self.manifests);
        let mut judgements = if checks_untouched { self.judge_untouched() } else { Vec::new() };
        judgements.extend(self.judge_edits());
        self.uninstall();
        judgements
    }

    fn judge_untouched(&self) -> Vec<Judgement> {
        let mut judgements = Vec::new();
        for mode in MODES {
            for (manifest, drift) in self.manifests.iter().zip(self.drift(mode)) {
                judgements.push(self.judgement(mode, manifest, tally::judge_untouched(&drift)));
            }
        }
        judgements
    }

    fn judge_edits(&self) -> Vec<Judgement> {
        let deployed = self.live_objects();
        let edits: Vec<_> = self.manifests.iter().map(|manifest| self.edit(manifest)).collect();
        let edited = self.live_objects();
        let reports = MODES.map(|mode| (mode, self.drift(mode)));

        let (aftermaths, complaint) = self.pipeline.deploy_and_observe(self.manifests);
        if let Some(complaint) = complaint.filter(|_| aftermaths.iter().all(|aftermath| aftermath.refusal.is_none())) {
            println!(
                "{} failed on {}, though the server refused nothing: {complaint:.500}",
                self.pipeline.tool, self.pipeline.name
            );
        }

        let mut judgements = Vec::new();
        for (mode, drifts) in reports {
            for (index, drift) in drifts.iter().enumerate() {
                let marks = match &edits[index] {
                    None => tally::judge_untouched(drift),
                    Some(edit) => {
                        let evidence = Evidence {
                            deployed: &deployed[index],
                            edit,
                            edited: &edited[index],
                            aftermath: &aftermaths[index],
                        };
                        tally::judge_edited(drift, &evidence)
                    }
                };
                judgements.push(self.judgement(mode, &self.manifests[index], marks));
            }
        }
        judgements
    }

    /// The edit depends only on the seed, the tool and the object, so that a part of a run can be repeated.
    fn edit(&self, manifest: &Value) -> Option<edits::Edit> {
        let name = format!("{} {}", self.pipeline.tool, identity(manifest, &manifest["metadata"]));
        let seed = name.bytes().fold(self.seed, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
        edits::edit_by_hand(&self.pipeline.api, &mut Rng::with_seed(seed), manifest)
    }

    fn live_objects(&self) -> Vec<Value> {
        self.manifests.iter().map(|manifest| self.pipeline.api.get(manifest).unwrap()).collect()
    }

    /// The `drift` record of each manifest's object, in their order.
    fn drift(&self, mode: Mode) -> Vec<Value> {
        let runs = match mode {
            Mode::WithFile => vec![(self.manifests.iter().map(Value::to_string).collect::<String>(), "-f -".into())],
            Mode::WithoutFile => {
                self.targets_by_namespace().into_iter().map(|targets| (String::new(), targets)).collect()
            }
        };

        let mut records = BTreeMap::new();
        for (input, arguments) in runs {
            let outcome = self.pipeline.lab.piping(input, &format!("drift {arguments} -o json"));
            assert_ne!(outcome.code, 2, "drift {arguments}: {}", outcome.stderr);
            let document = outcome.json();
            records.extend(
                items(&document["objects"]).iter().map(|object| (identity(object, object), object["drift"].clone())),
            );
        }

        let names = self.manifests.iter().map(|manifest| identity(manifest, &manifest["metadata"]));
        names.map(|name| records.remove(&name).unwrap_or_else(|| panic!("drift left out {name}"))).collect()
    }

    fn targets_by_namespace(&self) -> Vec<String> {
        let mut targets = BTreeMap::<_, Vec<_>>::new();
        for manifest in self.manifests {
            let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or(&self.pipeline.lab.namespace);
            targets.entry(namespace).or_default().push(target(manifest));
        }
        targets.into_iter().map(|(namespace, targets)| format!("-n {namespace} {}", targets.join(" "))).collect()
    }

    fn judgement(&self, mode: Mode, manifest: &Value, marks: Marks) -> Judgement {
        let subject = format!("seed {}, {}, {}", self.seed, self.pipeline.name, target(manifest));
        Judgement { tool: self.pipeline.tool, mode, subject, marks }
    }

    fn uninstall(&self) {
        let api = &self.pipeline.api;
        self.manifests.iter().for_each(|manifest| api.delete(manifest));
        self.pipeline.abandon();
        for manifest in self.manifests {
            eventually("the object is gone", || api.get(manifest).is_none());
        }
    }
}

/// `names` has the name and the namespace: it is a manifest's metadata, or a record of ours itself.
fn identity(object: &Value, names: &Value) -> String {
    format!("{}/{} {}/{}", group(object), text(&object["kind"]), text(&names["namespace"]), text(&names["name"]))
}

fn play_rounds(app: &App, tools: &[Tool], seeds: &[u64]) -> Vec<Judgement> {
    let mut judgements = Vec::new();
    for &tool in tools {
        for &seed in seeds {
            let mut pipeline = Pipeline::new(&app.lab, tool, &app.lab.namespace);
            if tool.is_argo() {
                argo::set_up(&mut pipeline, seed as usize + tool as usize + app.manifests.len());
            }
            let round = Round { pipeline, manifests: &app.manifests, seed };
            judgements.extend(round.play(seed == seeds[0]));
        }
    }
    judgements
}

pub fn chosen_tools(usual: &[Tool]) -> Vec<Tool> {
    let Some(names) = setting::<String>("OWNERS_TRIAL_TOOLS") else { return usual.into() };
    let named = |name: &str| Tool::ALL.into_iter().find(|tool| tool.to_string() == name);
    names.split(',').map(|name| named(name).unwrap_or_else(|| panic!("there is no tool {name}"))).collect()
}

#[test]
#[ignore = "live: run scripts/test"]
fn drift_agrees_with_the_next_apply_of_kubectl_helm_flux_and_argo() {
    let folder = setting("OWNERS_TRIAL_FOLDER").unwrap_or(project("tests/apps"));
    let tools = chosen_tools(&USUAL_TOOLS);
    let first_seed: u64 = setting("OWNERS_TRIAL_SEED").unwrap_or(0);
    let seeds: Vec<_> = (first_seed..).take(setting("OWNERS_TRIAL_ROUNDS").unwrap_or(2)).collect();
    let apps = apps::prepare(&folder, setting::<String>("OWNERS_TRIAL_APPS").as_deref());

    let judgements = on_two_threads(&apps, |app| play_rounds(app, &tools, &seeds));
    let tally = Tally(judgements.into_iter().flatten().collect());
    tally.print_details();
    tally.print_table(&tools);

    for mode in MODES {
        let count = |mark| tally.count(None, mode, mark);
        assert!(count(Mark::Edit) > count(Mark::Missed), "{mode:?}: no edit was seen");
        assert_eq!(count(Mark::FalseAlarm), 0, "{mode:?}: there are false alarms");
        assert_eq!(count(Mark::WrongManager), 0, "{mode:?}: some managers are wrong");
        assert!(
            count(Mark::WrongNextApply) * 100 <= count(Mark::Edit),
            "{mode:?}: more than 1 nextApply in 100 is wrong"
        );
    }
}
