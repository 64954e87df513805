//! Installs applications as releases, deletes, adds and edits objects by hand, and deploys random next revisions. It
//! compares `drift --for` and `scan` with what was done, and `plan --for` with the real deploy.
//!
//! `scripts/trial --releases` runs this on any folder of applications. By default it runs on `tests/releases`.

mod by_hand;
mod deploy;
mod revisions;
mod tally;

use std::cell::RefCell;
use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::Value;

use self::by_hand::HandWork;
use self::revisions::{NextRevision, Twist};
use self::tally::{Mark, Tally};
use super::drift::trial::apps::{self, App};
use super::drift::trial::chosen_tools;
use crate::support::api::group;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::{self, *};
use crate::support::workers::setting;
use crate::support::{Outcome, eventually, items, project, text};

const USUAL_TOOLS: [Tool; 4] = [Helm3, Helm4ServerSide, ArgoClientSide, ArgoServerSide];
const REVISIONS_PER_ROUND: usize = 3;
const FINDINGS: [&str; 3] = ["hand-made", "orphan", "claimed-twice"];

/// One life of one application under one tool.
struct Round<'a> {
    pipeline: Pipeline<'a>,
    seed: u64,
    tally: &'a Tally,
    /// Every manifest that has been deployed or tried, and every object made by hand.
    created: RefCell<Vec<Value>>,
}

impl Round<'_> {
    fn play(&self, manifests: &[Value], twists: impl Iterator<Item = Twist>) {
        let name = format!("{} {}", self.pipeline.tool, self.pipeline.name);
        let mut rng =
            Rng::with_seed(name.bytes().fold(self.seed, |seed, byte| seed.wrapping_mul(31) ^ u64::from(byte)));

        let mut deployed = manifests.to_vec();
        assert!(self.judge_plan(&NextRevision::first(manifests)), "{name} was not installed");
        self.judge_drift(&deployed, &HandWork::default());
        self.judge_scan(&HandWork::default());

        let mut work = HandWork::random(&self.pipeline.api, &mut rng, &deployed);
        self.created.borrow_mut().extend(work.added.clone());
        self.judge_drift(&deployed, &work);
        self.judge_scan(&work);

        for (number, twist) in twists.enumerate() {
            let next = NextRevision::random(&mut rng, &deployed, twist, number);
            self.prepare(&next, &deployed);
            let has_succeeded = self.judge_plan(&next);
            if has_succeeded {
                deployed = next.manifests.clone();
            }
            self.clear_away(&next);

            // A deploy that fails may have made some of its writes.
            work.deleted.retain(|manifest| self.pipeline.api.get(manifest).is_none());
            let may_be_undecided = self.pipeline.tool.is_argo() && !has_succeeded;
            self.judge_missing_objects(&self.drift(), &next.manifests, &work, may_be_undecided);
        }
        self.uninstall();
    }

    /// Plans the revision, deploys it, and returns whether that succeeded.
    fn judge_plan(&self, next: &NextRevision) -> bool {
        let api = &self.pipeline.api;
        self.created.borrow_mut().extend(next.manifests.clone());

        // What a failed deploy created can be pruned too. A hook is only replaced.
        let mut existing = self.created.borrow().clone();
        existing.retain(|one| {
            one["kind"] != revisions::UNKNOWN_KIND && one["metadata"]["annotations"]["helm.sh/hook"].is_null()
        });
        existing.retain(|manifest| api.get(manifest).is_some());

        let (plan, revision) = (self.plan(next, next.twist == Twist::FirstInstall), self.newest_revision());
        let real = self.deploy(next);
        let story = format!("{:?}: the deploy gave {:.400}", next.twist, format!("{real:?}"));
        self.tally.count_deploy(self.pipeline.tool, next.twist, real.is_ok());

        let document = plan.json();
        let refusal = &document["releases"][0]["refusal"];
        let with_outcome = |outcome: &str| -> BTreeSet<_> {
            let plans = items(&document["objects"]).iter().filter(|object| object["plan"]["outcome"] == outcome);
            plans.map(record_key).collect()
        };

        if plan.code != i32::from(real.is_err()) {
            let plans = items(&document["objects"]).iter().map(|object| &object["plan"]);
            let reasons: Vec<_> = plans.filter_map(|plan| plan["reason"].as_str()).collect();
            let said = format!("{refusal} {reasons:?} conflicts in {:?} {}", with_outcome("conflicts"), plan.stderr);
            self.mark(Mark::WrongVerdict, format!("{story}\n    we exit {}: {said:.600}", plan.code));
        } else if !self.pipeline.tool.is_argo() && refusal.is_string() != (self.newest_revision() == revision) {
            self.mark(Mark::WrongVerdict, format!("{story}\n    our refusal is {refusal}"));
        }

        if real.is_ok() {
            let gone = existing.iter().filter(|manifest| api.get(manifest).is_none_or(|live| is_dying(&live)));
            let gone: BTreeSet<_> = gone.map(|manifest| self.key(manifest)).collect();
            if gone != with_outcome("deletes") {
                self.mark(Mark::WrongDeletions, format!("{gone:?} went, and we say {:?}", with_outcome("deletes")));
            }
        }
        real.is_ok()
    }

    fn judge_drift(&self, deployed: &[Value], work: &HandWork) {
        let drift = self.drift();
        self.judge_missing_objects(&drift, deployed, work, false);
        self.tally.add(self.pipeline.tool, Mark::Deleted, work.deleted.len());
        self.tally.add(self.pipeline.tool, Mark::Edited, work.edited.len());

        let touched: BTreeSet<_> = work.deleted.iter().chain(&work.edited).map(|one| self.key(one)).collect();
        for object in items(&drift.json()["objects"]).iter().filter(|object| !touched.contains(&record_key(object))) {
            if let Some(change) = items(&object["drift"]["changes"]).first() {
                self.mark(Mark::FalseDrift, format!("{} is untouched, but we say {change}", record_key(object)));
            }
        }
        if touched.is_empty() && drift.code != 0 {
            self.mark(Mark::FalseDrift, format!("nothing is touched, but we exit {}: {}", drift.code, drift.stderr));
        }
    }

    /// `declared` is what the release has, or has last tried to deploy. A failed sync replaces an Application's record
    /// of what it has created, so a deletion `may_be_undecided` then. The object must still be named, and fail the run.
    fn judge_missing_objects(&self, drift: &Outcome, declared: &[Value], work: &HandWork, may_be_undecided: bool) {
        let is_missing =
            |object: &&Value| items(&object["drift"]["changes"]).iter().any(|change| change["path"] == ".");
        let reported: BTreeSet<_> = items(&drift.json()["objects"]).iter().filter(is_missing).map(record_key).collect();
        let has_note = |object: &&Value| items(&object["notes"]).iter().any(|note| note["code"] == "missing");
        let noted: BTreeSet<_> = items(&drift.json()["objects"]).iter().filter(has_note).map(record_key).collect();
        let deleted: BTreeSet<_> = work.deleted.iter().map(|manifest| self.key(manifest)).collect();
        let declared: BTreeSet<_> = declared.iter().map(|manifest| self.key(manifest)).collect();

        for key in deleted.intersection(&declared).filter(|key| !reported.contains(*key) || drift.code != 1) {
            if may_be_undecided && noted.contains(key) && [1, 3].contains(&drift.code) {
                self.tally.add(self.pipeline.tool, Mark::UndecidedDeletion, 1);
            } else {
                self.mark(Mark::MissedDeletion, format!("{key}: we exit {}: {}", drift.code, drift.stderr));
            }
        }
        for key in reported.difference(&deleted) {
            self.mark(Mark::FalseDrift, format!("nobody deleted {key}"));
        }
    }

    /// Scans the release, and each namespace in which it has an object. Only the trial's own fixtures are let off.
    fn judge_scan(&self, work: &HandWork) {
        let Pipeline { lab, api, .. } = &self.pipeline;
        let placed = self.created.borrow().iter().map(|manifest| api.placed(manifest)).collect::<Vec<_>>();
        let namespaces: BTreeSet<_> = placed.iter().filter_map(|one| one["metadata"]["namespace"].as_str()).collect();
        let scopes = namespaces.iter().map(|name| format!("-n {name}")).chain([self.release_flag()]);

        let mut found = BTreeSet::new();
        for scope in scopes {
            let scan = lab.owners(&format!("scan {scope} -o json"));
            assert!(scan.code < 2, "scan {scope}: {}", scan.stderr);
            for object in items(&scan.json()["objects"]).iter().filter(|object| !is_fixture(object)) {
                let codes = items(&object["findings"]).iter().map(|finding| text(&finding["code"]));
                found.extend(
                    codes.filter(|code| FINDINGS.contains(&code.as_str())).map(|code| (record_key(object), code)),
                );
            }
        }

        let expected: BTreeSet<_> = work.added.iter().map(|object| (self.key(object), "hand-made".into())).collect();
        self.tally.add(self.pipeline.tool, Mark::Added, expected.len());
        found.difference(&expected).for_each(|(key, code)| self.mark(Mark::FalseFinding, format!("{code}: {key}")));
        expected.difference(&found).for_each(|(key, _)| self.mark(Mark::MissedAddition, key.clone()));
    }

    fn drift(&self) -> Outcome {
        self.pipeline.lab.owners(&format!("drift {} -o json", self.release_flag()))
    }

    fn key(&self, manifest: &Value) -> String {
        let is_served = manifest["kind"] != revisions::UNKNOWN_KIND;
        let placed = if is_served { self.pipeline.api.placed(manifest) } else { manifest.clone() };
        key(&placed, &placed["metadata"])
    }

    fn mark(&self, mark: Mark, detail: String) {
        println!("{mark:?}: {}, {}, seed {}\n    {detail}", self.pipeline.tool, self.pipeline.name, self.seed);
        self.tally.add(self.pipeline.tool, mark, 1);
    }

    fn uninstall(&self) {
        let (api, mut created) = (&self.pipeline.api, self.created.take());
        self.pipeline.abandon();
        created.retain(|manifest| manifest["kind"] != revisions::UNKNOWN_KIND);

        created.iter().for_each(|manifest| api.delete(manifest));
        for manifest in &created {
            eventually("the object is gone", || api.get(manifest).is_none());
        }
    }
}

/// `names` has the name and the namespace: it is a manifest's metadata, or a record of ours itself.
fn key(object: &Value, names: &Value) -> String {
    format!("{}/{} {}/{}", group(object), text(&object["kind"]), text(&names["namespace"]), text(&names["name"]))
}

fn record_key(record: &Value) -> String {
    key(record, record)
}

fn is_dying(live: &Value) -> bool {
    live["metadata"]["deletionTimestamp"].is_string()
}

fn is_fixture(record: &Value) -> bool {
    record["kind"] == "Application" || (record["kind"] == "ResourceQuota" && record["name"] == "no-pods")
}

/// As a chart has them: without the release's own namespace.
fn manifests_of(app: &App) -> Vec<Value> {
    let mut manifests = app.manifests.clone();
    // An application that is Argo CD would delete the settings of the one that judges it.
    manifests.retain(|manifest| !["argocd-cm", "argocd-secret"].contains(&&*text(&manifest["metadata"]["name"])));

    for manifest in manifests.iter_mut().filter(|manifest| manifest["metadata"]["namespace"] == *app.lab.namespace) {
        manifest["metadata"].as_object_mut().unwrap().remove("namespace");
    }
    manifests
}

/// The rounds are played one at a time, because applications share namespaces and `scan` would see the others'.
#[test]
#[ignore = "live: run scripts/test"]
fn drift_scan_and_plan_of_a_release_agree_with_helm_and_argo() {
    let folder = setting("OWNERS_TRIAL_FOLDER").unwrap_or(project("tests/releases"));
    let tools = chosen_tools(&USUAL_TOOLS);
    let first_seed: u64 = setting("OWNERS_TRIAL_SEED").unwrap_or(0);
    let seeds = (first_seed..).take(setting("OWNERS_TRIAL_ROUNDS").unwrap_or(1));
    let apps = apps::prepare(&folder, setting::<String>("OWNERS_TRIAL_APPS").as_deref());

    let tally = Tally::default();
    for seed in seeds {
        for (tool, tool_number) in tools.iter().copied().zip(0..) {
            // The twists take turns, so that every tool meets every one of them.
            let start = (seed as usize + tool_number) * REVISIONS_PER_ROUND;
            let mut twists = Twist::ALL.into_iter().filter(|twist| twist.suits(tool)).cycle().skip(start);

            for app in apps.iter().rev() {
                let pipeline = Pipeline::new(&app.lab, tool, &app.lab.namespace);
                let round = Round { pipeline, seed, tally: &tally, created: RefCell::default() };
                round.play(&manifests_of(app), twists.by_ref().take(REVISIONS_PER_ROUND));
                println!("Played {} under {tool}, seed {seed}. So far: {}.", app.lab.namespace, tally.in_short());
            }
        }
    }
    tally.print(&tools);
    tally.assert_no_fault();
}
