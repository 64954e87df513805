//! The histories under the real Argo CD. A sync costs much the same for one object as for many, so several histories
//! share an Application and go forward in step.

use fastrand::Rng;
use serde_json::{Value, json};

use super::history::History;
use super::manifests::Kind;
use super::verdict::Verdict;
use super::{Comparison, Plans};
use crate::support::argocd::{Application, Source};
use crate::support::lab::Lab;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::{self, *};
use crate::support::{items, text};

/// Applications take turns by number, so that any six in a row have each method with and without respect for the
/// ignore rules, and each source.
const METHODS: [Tool; 3] = [ArgoClientSide, ArgoServerSide, ArgoReplace];
const SOURCES: [Source; 3] = [Source::Plain, Source::Helm, Source::Kustomize];

const KINDS: [Kind; 8] = [
    Kind::Deployment,
    Kind::Service,
    Kind::Widget,
    Kind::ConfigMap,
    Kind::Deployment,
    Kind::RoleBinding,
    Kind::Secret,
    Kind::Deployment,
];

/// What `argocd-cm` ignores in every Widget.
pub const WIDGET_RULE: &str = "{jsonPointers: [/spec/size], managedFieldsManagers: [two]}";

struct Trial<'a> {
    pipeline: Pipeline<'a>,
    application: Application<'a>,
    rng: Rng,
    histories: Vec<History<'a>>,
    /// For each history, what Git has.
    committed: Vec<Value>,
}

/// `size` is the number of histories in each Application.
pub fn compare(lab: &Lab, widget_group: &str, number: u64, size: u64) -> Vec<Comparison> {
    let mut trial = Trial::new(lab, widget_group, number, size);
    trial.build_histories();
    let comparisons = trial.plan_and_sync();

    trial.pipeline.abandon();
    trial.committed.iter().for_each(|manifest| trial.pipeline.api.delete(manifest));
    comparisons
}

impl<'a> Trial<'a> {
    fn new(lab: &'a Lab, widget_group: &'a str, number: u64, size: u64) -> Self {
        let client = METHODS[number as usize % METHODS.len()];
        let mut pipeline = Pipeline::new(lab, client, &format!("app{number}"));
        pipeline.source = SOURCES[(number / 2 + number / 6) as usize % SOURCES.len()];

        let seeds = number * size..(number + 1) * size;
        let history = |seed| History::new(lab, widget_group, seed, client, KINDS[seed as usize % KINDS.len()]);
        let mut histories: Vec<_> = seeds.map(history).collect();

        let mut rng = Rng::with_seed(number);
        let mut options = client.sync_options().to_vec();
        options.extend((number % 2 == 1).then_some("RespectIgnoreDifferences=true"));
        options.extend((rng.u8(..5) == 0).then_some("ApplyOutOfSyncOnly=true"));
        let rules: Vec<_> = histories.iter_mut().flat_map(|history| ignore_rules(history, &options)).collect();

        let application = pipeline.application();
        application.configure(json!({"spec": {"ignoreDifferences": rules, "syncPolicy": {"syncOptions": options}}}));
        Self { pipeline, application, rng, committed: vec![Value::Null; histories.len()], histories }
    }

    fn build_histories(&mut self) {
        self.histories.iter_mut().for_each(History::create);
        self.sync_what_is_queued();
        self.histories.iter_mut().for_each(History::start_again_if_refused);
        self.sync_what_is_queued();

        while self.histories.iter().any(|history| history.writes_left > 0) {
            self.histories.iter_mut().filter(|history| history.writes_left > 0).for_each(History::write);
            self.sync_what_is_queued();
        }
    }

    /// Syncs only the objects whose histories ask for a deploy.
    fn sync_what_is_queued(&mut self) {
        let mut chosen = Vec::new();
        for (index, history) in self.histories.iter_mut().enumerate() {
            if let Some(manifest) = history.queued.take() {
                self.committed[index] = manifest;
                chosen.push(index);
            }
        }
        if chosen.is_empty() {
            return;
        }

        let address = |index: &usize| {
            let manifest = &self.committed[*index];
            let group = crate::support::api::group(manifest);
            json!({"group": group, "kind": manifest["kind"], "name": manifest["metadata"]["name"]})
        };
        let resources = (chosen.len() < self.committed.len()).then(|| chosen.iter().map(address).collect::<Value>());
        self.application.commit(self.pipeline.source, &self.committed);
        self.application.start_sync(json!({"sync": {"resources": resources}}));
        _ = self.application.await_sync();

        let synced = self.application.get();
        for index in chosen {
            let manifest = &self.committed[index];
            self.histories[index].note_deploy(manifest, failure_of(&synced, manifest).map_or(Ok(()), Err));
        }
    }

    /// The last commit changes most objects, and drops a few.
    fn plan_and_sync(&mut self) -> Vec<Comparison> {
        let is_dropped: Vec<_> = (0..self.histories.len()).map(|index| index > 0 && self.rng.u8(..10) == 0).collect();
        let mut kept = Vec::new();
        for (index, history) in self.histories.iter_mut().enumerate().filter(|(index, _)| !is_dropped[*index]) {
            self.committed[index] = history.generator.manifest();
            kept.push(self.committed[index].clone());
        }

        self.application.refresh();
        let api = &self.pipeline.api;
        let before: Vec<_> = self.committed.iter().map(|manifest| api.get(manifest).unwrap()).collect();
        let flags = if self.rng.bool() { "--prune --client auto" } else { "--prune --client argocd" };
        let plans = Plans::of(self.pipeline.lab, &kept, flags);

        let is_automated = self.rng.u8(..4) == 0;
        self.application.commit(self.pipeline.source, &kept);
        let aftermaths = self.pipeline.observe(&self.committed, || self.sync(is_automated));
        let synced = self.application.get();

        let compare = |(index, history): (usize, &History)| {
            let (manifest, aftermath) = (&self.committed[index], &aftermaths[index]);
            let failure = failure_of(&synced, manifest);
            let truth = match is_dropped[index] {
                true => Verdict::of_dropped(&aftermath.object),
                false => Verdict::real(&before[index], aftermath, failure.as_deref()),
            };
            plans.compare(history, manifest, truth, aftermath.refusal.clone().or(failure))
        };
        self.histories.iter().enumerate().map(compare).collect()
    }

    fn sync(&self, is_automated: bool) -> Result<(), String> {
        if !is_automated {
            self.application.start_sync(json!({}));
            return self.application.await_sync();
        }

        // With retries or self-heal there could be a second sync before the first is judged.
        let policy = json!({"automated": {"selfHeal": false}, "retry": {"limit": 0}});
        self.application.configure(json!({"spec": {"syncPolicy": policy}}));
        self.application.allow_automated_syncs();
        self.application.await_state("an automated sync begins", |application| {
            application["status"]["operationState"]["operation"]["initiatedBy"]["automated"] == true
        });
        self.application.await_sync()
    }
}

/// Why the last sync could not write this object.
fn failure_of(application: &Value, manifest: &Value) -> Option<String> {
    let state = &application["status"]["operationState"];
    assert!(state["phase"] != "Error" && !text(&state["message"]).contains("(dry run)"), "nothing was synced: {state}");

    let results = state["syncResult"].get("resources").into_iter().flat_map(items);
    let mut failed = results.filter(|result| result["status"] == "SyncFailed");
    failed.find(|result| result["name"] == manifest["metadata"]["name"]).map(|result| text(&result["message"]))
}

/// Up to two rules about the history's object.
fn ignore_rules(history: &mut History, sync_options: &[&str]) -> Vec<Value> {
    let (pointers, expressions) = places_to_ignore(history.generator.kind);
    let generator = &mut history.generator;

    let mut rules = Vec::new();
    for _ in 0..generator.rng.usize(..3) {
        let (key, choices) = generator.pick(&[
            ("jsonPointers", pointers),
            ("jsonPointers", &["/metadata/labels", "/metadata/labels/team", "/metadata/annotations/note"]),
            ("jqPathExpressions", expressions),
            ("managedFieldsManagers", &["kubectl-edit", "kubectl-patch", "k9s", "kubectl", "one"]),
        ]);
        let chosen = [generator.pick(choices), generator.pick(choices)];
        rules.push(json!({"group": "*", "kind": "*", "name": generator.name, key: chosen}));
    }
    history.steps.push(format!("an Application with {sync_options:?} and the rules {}", json!(rules)));
    rules
}

/// JSON pointers, and jq expressions.
fn places_to_ignore(kind: Kind) -> (&'static [&'static str], &'static [&'static str]) {
    match kind {
        Kind::ConfigMap | Kind::Secret => (&["/data", "/data/a", "/data/b.c"], &[".data.a", r#".data["b.c"]"#]),
        Kind::RoleBinding => (&["/subjects"], &[r#".subjects[]? | select(.name == "bob")"#]),
        Kind::Deployment => (
            &[
                "/spec/replicas",
                "/spec/strategy",
                "/spec/template/spec/nodeSelector/disk",
                "/spec/template/spec/containers/0/image",
                "/spec/template/spec/containers/0/resources",
                "/spec/template/spec/containers/0/env/0",
            ],
            &[
                ".spec.replicas",
                ".spec.template.spec.containers[].image",
                ".spec.template.spec.containers[]?.livenessProbe",
                r#".spec.template.spec.containers[].env[]? | select(.name == "A")"#,
                r#".spec.template.spec.volumes[] | select(.name == "cache")"#,
            ],
        ),
        Kind::Service => (
            &["/spec/selector", "/spec/selector/tier", "/spec/sessionAffinity", "/spec/ports"],
            &[".spec.ports[] | select(.port == 443)", ".spec.selector.app"],
        ),
        Kind::Widget => (
            &["/spec/mode", "/spec/tags", "/spec/granularMap/a", "/spec/atomicMap/a", "/spec/rules/0/value"],
            &[".spec.rules[] | select(.id == 1) | .value", ".spec.free.x", ".spec.args[]?"],
        ),
    }
}
