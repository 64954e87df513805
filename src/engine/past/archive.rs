//! The revisions that a cluster keeps, each read once for all the objects that share them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use crate::cluster::Query;
use crate::engine::Run;
use crate::engine::memo::Memo;
use crate::input::helm_revision;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::reading::{Miss, Reading};
use crate::model::release::ReleaseName;
use crate::model::revision::ReleaseRevision;

/// Helm's two storage drivers, the usual one first.
const RECORD_KINDS: [&str; 2] = ["Secret", "ConfigMap"];
const RECORD_LABEL: &str = "owner=helm";
/// A record can weigh a megabyte.
const RECORDS_PER_PAGE: u32 = 100;
/// Before the time asked about: the revision that the first is compared with, and one more in case that failed.
const EARLIER_REVISIONS: usize = 2;

/// A kind, a namespace or `None` for all, and a label selector.
type ArchiveList = (&'static str, Option<String>, String);
/// By the namespace, the kind and the name of their workload.
type KeepersByOwner = HashMap<(Option<String>, String, String), Vec<Object>>;
/// By namespace and name, then by revision.
type RecordsByRelease = BTreeMap<(String, String), BTreeMap<u64, Object>>;

#[derive(Default)]
pub struct Archive {
    /// Helm's revisions from before this are not kept.
    since: Option<Timestamp>,
    keepers: Memo<ArchiveList, Reading<Arc<KeepersByOwner>>>,
    records: Memo<ArchiveList, Reading<Arc<RecordsByRelease>>>,
    releases: Memo<ReleaseName, Reading<Arc<Vec<ReleaseRevision>>>>,
}

impl Archive {
    pub fn since(since: Option<Timestamp>) -> Self {
        Self { since, ..Self::default() }
    }

    /// A workload's ReplicaSets or ControllerRevisions.
    pub fn keepers(&self, workload: &Object, kind: &'static str, run: &Run) -> Reading<Vec<Object>> {
        let id = &workload.id;
        let labels = if is_for_one(run) { selector_of(workload) } else { String::new() };
        let all = in_widest_scope(id.namespace.clone(), run, |namespace| {
            let query = Query { namespace: namespace.clone(), labels: labels.clone(), ..Query::default() };
            let list = || run.source.list("apps/v1", kind, &query).map(by_owner).map(Arc::new);
            self.keepers.get((kind, namespace, labels.clone()), list)
        })?;

        let namesakes = all.get(&(id.namespace.clone(), id.kind.clone(), id.name.clone())).into_iter().flatten();
        Ok(namesakes.filter(|keeper| workload.controls(keeper)).cloned().collect())
    }

    /// Oldest first.
    pub fn revisions(&self, name: &ReleaseName, run: &Run) -> Reading<Arc<Vec<ReleaseRevision>>> {
        self.releases.get(name.clone(), || self.open(name, run).map(Arc::new))
    }

    fn open(&self, name: &ReleaseName, run: &Run) -> Reading<Vec<ReleaseRevision>> {
        // The name comes from an annotation, and goes into a selector.
        let is_plain = name.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let narrowing = if is_for_one(run) && is_plain { format!(",name={}", name.name) } else { String::new() };
        let labels = format!("{RECORD_LABEL}{narrowing}");

        for kind in RECORD_KINDS {
            let all =
                in_widest_scope(Some(name.namespace.clone()), run, |scope| self.records(kind, scope, &labels, run))?;
            if let Some(records) = all.get(&(name.namespace.clone(), name.name.clone())) {
                let revisions: Result<_, Problem> = records.values().map(helm_revision::revision).collect();
                return revisions.map_err(Miss::Failed);
            }
        }
        Err(if run.selection.is_offline() { Miss::OutOfReach } else { Miss::Absent })
    }

    /// The releases that have a revision in the time asked about. `None` stands for every namespace.
    pub fn recent_releases(&self, namespace: Option<String>, run: &Run) -> Reading<Vec<ReleaseName>> {
        let mut names = Vec::new();
        for kind in RECORD_KINDS {
            let all = self.records(kind, namespace.clone(), RECORD_LABEL, run)?;
            let recent = all.iter().filter(|(_, records)| records.values().any(|record| self.is_recent(record)));
            names.extend(
                recent.map(|((namespace, name), _)| ReleaseName { namespace: namespace.clone(), name: name.clone() }),
            );
        }
        Ok(names)
    }

    fn records(
        &self,
        kind: &'static str,
        namespace: Option<String>,
        labels: &str,
        run: &Run,
    ) -> Reading<Arc<RecordsByRelease>> {
        self.records.get((kind, namespace.clone(), labels.into()), || {
            let query =
                Query { namespace, labels: labels.into(), page_size: Some(RECORDS_PER_PAGE), ..Query::default() };
            let mut all = RecordsByRelease::new();

            match run.source.walk("v1", kind, &query, &mut |record| _ = self.file(record, &mut all)) {
                Ok(()) | Err(Miss::OutOfReach) => Ok(Arc::new(all)),
                Err(miss) => Err(miss),
            }
        })
    }

    fn file(&self, record: Object, all: &mut RecordsByRelease) -> Option<()> {
        let records = all.entry((record.id.namespace.clone()?, record.label("name")?.into())).or_default();
        records.insert(record.label("version")?.parse().ok()?, record);

        if records.values().take_while(|record| !self.is_recent(record)).nth(EARLIER_REVISIONS).is_some() {
            records.pop_first();
        }
        Some(())
    }

    fn is_recent(&self, record: &Object) -> bool {
        record.created().is_none_or(|created| Some(created.as_second()) >= self.since.map(Timestamp::as_second))
    }
}

/// For one live object the server selects. For more, one list serves them all.
fn is_for_one(run: &Run) -> bool {
    run.selection.is_one_object() && !run.selection.is_offline()
}

/// A run about every namespace lists every namespace at once, where that is allowed.
fn in_widest_scope<T>(own: Option<String>, run: &Run, read: impl Fn(Option<String>) -> Reading<T>) -> Reading<T> {
    match run.selection.all_namespaces.then(|| read(None)) {
        None | Some(Err(Miss::Forbidden(_))) => read(own),
        Some(everywhere) => everywhere,
    }
}

fn selector_of(workload: &Object) -> String {
    let labels = workload.body["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect::<Vec<_>>().join(",")
}

fn by_owner(keepers: Vec<Object>) -> KeepersByOwner {
    let mut by_owner = KeepersByOwner::new();
    for keeper in keepers {
        if let Some(owner) = keeper.controller_id() {
            by_owner.entry((owner.namespace, owner.kind, owner.name)).or_default().push(keeper);
        }
    }
    by_owner
}
