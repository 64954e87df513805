//! Finds Helm's records in Secrets or ConfigMaps.
//!
//! A baseline needs only the current revisions of a release, and `history` needs all since some time. Either way, a
//! run about many objects lists the records of all releases once, and each release is decoded once. Everything that
//! is remembered is in the store's cache.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde_json::Value;

use super::chart::Chart;
use super::record::{Record, read_chart};
use super::revision::{CurrentRevisions, Revision};
use crate::deployers::release::ReleaseName;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::store::cache::lock;
use crate::store::cluster::Query;
use crate::store::pipeline::{self, Concurrency};
use crate::store::selection::Selection;
use crate::store::{MAX_SINGLE_GETS, ReadError, ReadResult, Store};

/// The kinds that Helm's two storage drivers write, the usual one first.
const RECORD_KINDS: [&str; 2] = ["Secret", "ConfigMap"];

const ALL_RECORDS: &str = "owner=helm";
const CURRENT_RECORDS: &str = "owner=helm,status notin (superseded)";
const SUPERSEDED_RECORDS: &str = "owner=helm,status=superseded";

/// Pages are short, because a record can weigh a megabyte.
const CURRENT_PAGE_SIZE: u32 = 40;
const HISTORY_PAGE_SIZE: u32 = 100;

/// How many revisions are kept from before the time asked about: one to compare the first with, and one more in case
/// that one is damaged. Failed revisions do not count, since they need not have written anything.
const EARLIER_REVISIONS: usize = 2;

/// Helm's records, as one run reads them.
#[derive(Clone, Copy)]
pub struct Storage<'a> {
    pub store: &'a dyn Store,
    pub selection: &'a Selection,
}

/// One list of records. It is also the key under which the list is cached.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RecordQuery {
    kind: &'static str,
    /// `None` for all namespaces.
    namespace: Option<String>,
    labels: String,
}

impl RecordQuery {
    fn of_release(kind: &'static str, labels: &str, name: &ReleaseName) -> Self {
        let labels = format!("{labels},name={}", name.name);
        Self { kind, namespace: Some(name.namespace.clone()), labels }
    }
}

/// A release is taken out when it is decoded, which frees its records.
type CurrentList = Arc<Mutex<HashMap<ReleaseName, UndecodedRevisions>>>;

/// By release, then by revision number.
type HistoryList = BTreeMap<ReleaseName, BTreeMap<u64, Record>>;

/// The records of one release, each either decoded or damaged.
#[derive(Clone)]
struct DecodedHistory {
    revisions: Arc<Vec<Revision>>,
    damaged: Vec<Problem>,
}

impl DecodedHistory {
    fn of<'r>(records: impl Iterator<Item = &'r Record>) -> Self {
        let (mut revisions, mut damaged) = (Vec::new(), Vec::new());
        for record in records {
            match record.decode() {
                Ok(revision) => revisions.push(revision),
                Err(problem) => damaged.push(problem),
            }
        }
        Self { revisions: revisions.into(), damaged }
    }
}

impl Storage<'_> {
    /// The revisions that matter to the release's next upgrade.
    pub fn current_revisions(self, name: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>> {
        self.store.cache().get(name.clone(), || self.read_current(name).map(Arc::new))
    }

    /// Like [`Self::current_revisions`], for a run that outlasts an upgrade. It asks the server each time.
    pub fn reread_current(self, name: &ReleaseName) -> ReadResult<CurrentRevisions> {
        self.decode_current(name, |kind| self.current_list(RecordQuery::of_release(kind, CURRENT_RECORDS, name)))
    }

    /// The names of the release's current records that we may list, which change with each revision. It asks the server
    /// each time, and only for metadata.
    pub fn current_record_names(self, name: &ReleaseName) -> ReadResult<Vec<String>> {
        let mut names = Vec::new();
        for kind in RECORD_KINDS.into_iter().filter(|_| fits_in_selector(name)) {
            let RecordQuery { namespace, labels, .. } = RecordQuery::of_release(kind, CURRENT_RECORDS, name);
            let query = Query { namespace, labels, metadata_only: true, ..Query::default() };
            match self.store.list_each("v1", kind, &query, &mut |record| names.push(record.id.name)) {
                Ok(()) if !names.is_empty() => break,
                Ok(()) | Err(ReadError::Forbidden(_)) => {}
                Err(other) => return Err(other),
            }
        }
        Ok(names)
    }

    /// The releases that are installed in a namespace, or with `None` in any. It reads only the records' metadata.
    pub fn current_names(self, namespace: Option<&str>) -> ReadResult<BTreeSet<ReleaseName>> {
        let (namespace, labels) = (namespace.map(String::from), CURRENT_RECORDS.into());
        let query = Query { namespace, labels, metadata_only: true, ..Query::default() };

        let mut releases = BTreeMap::<_, UndecodedRevisions>::new();
        let mut add = |record: Object| {
            if let Some(name) = release_in(&record) {
                releases.entry(name).or_default().add(Record::new(&record));
            }
        };
        for kind in RECORD_KINDS {
            match self.store.list_each("v1", kind, &query, &mut add) {
                Ok(()) | Err(ReadError::Unavailable) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(releases.into_iter().filter(|(_, records)| records.is_installed()).map(|(name, _)| name).collect())
    }

    /// Like [`Self::current_names`], but it decodes each release for [`Self::current_revisions`].
    pub fn read_all_current(self, namespace: Option<&str>) -> ReadResult<BTreeSet<ReleaseName>> {
        let keeps_charts = self.keeps_charts().load(Ordering::Relaxed);
        let decode = |(name, records): (ReleaseName, UndecodedRevisions)| {
            _ = self.store.cache().get(name, || records.decode(keeps_charts).map(Arc::new));
        };

        let mut names = BTreeSet::new();
        for kind in RECORD_KINDS {
            let query = RecordQuery { kind, namespace: namespace.map(String::from), labels: CURRENT_RECORDS.into() };
            let releases = match self.current_list(query) {
                Ok(list) => std::mem::take(&mut *lock(&list)),
                Err(ReadError::Unavailable) => continue,
                Err(error) => return Err(error),
            };

            names.extend(releases.keys().cloned());
            let produce = |emit: pipeline::Emit<_>| releases.into_iter().try_for_each(emit);
            pipeline::run(Concurrency::parsing(), produce, decode, ControlFlow::Continue).map_err(ReadError::Failed)?;
        }
        Ok(names)
    }

    /// The Secrets that the release's superseded revisions declared. Nothing else is kept of their records.
    pub fn superseded_secrets(self, name: &ReleaseName) -> ReadResult<Vec<Value>> {
        let current = self.current_revisions(name)?;
        let kind = RECORD_KINDS.into_iter().find(|kind| *kind == current.base.record.kind);
        let Some(kind) = kind.filter(|_| current.base.number > 1) else { return Ok(Vec::new()) };

        let by_release = self.list_with(kind, SUPERSEDED_RECORDS, name, |query| {
            let mut by_release = HashMap::<_, Vec<_>>::new();
            let add = |name, record: Record| by_release.entry(name).or_default().extend(record.secrets());
            self.each_record(query, CURRENT_PAGE_SIZE, add).map(|()| Arc::new(by_release))
        })?;
        Ok(by_release.get(name).cloned().unwrap_or_default())
    }

    /// The revisions since a time and a few before it, oldest first. Those whose records are damaged are left out.
    pub fn history(self, name: &ReleaseName, since: Option<Timestamp>) -> ReadResult<Arc<Vec<Revision>>> {
        self.decoded_history(name, since).map(|history| history.revisions)
    }

    /// Why [`Self::history`] left out each record that it did.
    pub fn damaged_records(self, name: &ReleaseName, since: Option<Timestamp>) -> Vec<Problem> {
        self.decoded_history(name, since).map(|history| history.damaged).unwrap_or_default()
    }

    fn decoded_history(self, name: &ReleaseName, since: Option<Timestamp>) -> ReadResult<DecodedHistory> {
        self.store.cache().get((name.clone(), since), || self.read_history(name, since))
    }

    /// The releases that have a revision or an uninstall since a time. With no namespace, those of all namespaces.
    pub fn releases_since(self, namespace: Option<String>, since: Option<Timestamp>) -> ReadResult<Vec<ReleaseName>> {
        let mut names = Vec::new();
        for kind in RECORD_KINDS {
            let query = RecordQuery { kind, namespace: namespace.clone(), labels: ALL_RECORDS.into() };
            for (name, records) in self.history_list(query, since)?.iter() {
                if records.values().any(|record| is_since(record, since) || is_uninstalled_since(record, since)) {
                    names.push(name.clone());
                }
            }
        }
        Ok(names)
    }

    /// The chart of the base revision. Without [`Self::keep_charts`], its record is read again.
    pub fn chart(self, name: &ReleaseName, revisions: &CurrentRevisions) -> ReadResult<Chart> {
        let chart = match &revisions.base_record[..] {
            [] => read_chart(&Record::new(&self.store.get(&revisions.base.record)?).into_gzipped()),
            kept => read_chart(kept),
        };
        chart.ok_or_else(|| {
            ReadError::Failed(Problem::new(format!("the chart of release {} cannot be read", name.name)))
        })
    }

    /// Call this before any release is read. A chart is a third of what we hold of a release, and few runs need many.
    pub fn keep_charts(self) {
        self.keeps_charts().store(true, Ordering::Relaxed);
    }

    fn keeps_charts(self) -> Arc<AtomicBool> {
        #[derive(PartialEq, Eq, Hash)]
        struct KeepsChartsKey;
        self.store.cache().get(KeepsChartsKey, Arc::default)
    }

    fn read_current(self, name: &ReleaseName) -> ReadResult<CurrentRevisions> {
        self.decode_current(name, |kind| self.list_with(kind, CURRENT_RECORDS, name, |query| self.current_list(query)))
    }

    fn decode_current(
        self,
        name: &ReleaseName,
        list_of: impl Fn(&'static str) -> ReadResult<CurrentList>,
    ) -> ReadResult<CurrentRevisions> {
        if !fits_in_selector(name) {
            return Err(ReadError::Absent);
        }

        let (mut error, mut refusal) = (ReadError::Absent, None);
        for kind in RECORD_KINDS {
            match list_of(kind).map(|list| lock(&list).remove(name)) {
                Ok(Some(records)) => return records.decode(self.keeps_charts().load(Ordering::Relaxed)),
                // Files may lack any record.
                Ok(None) if self.selection.is_offline() => error = ReadError::Unavailable,
                Ok(None) => {}
                Err(ReadError::Unavailable) => error = ReadError::Unavailable,
                Err(ReadError::Forbidden(_)) => _ = refusal.get_or_insert(forbidden(kind, &name.namespace)),
                Err(other) => return Err(other),
            }
        }
        Err(refusal.unwrap_or(error))
    }

    /// A list that has this release's records. The first few releases are each listed by name. After that, one list of
    /// all releases is cheaper.
    fn list_with<L: Clone + Send + Sync + 'static>(
        self,
        kind: &'static str,
        labels: &str,
        name: &ReleaseName,
        list: impl Fn(RecordQuery) -> ReadResult<L>,
    ) -> ReadResult<L> {
        let cache = self.store.cache();
        let query_in = |namespace| RecordQuery { kind, namespace, labels: labels.into() };

        let widest = query_in((!self.selection.all_namespaces).then(|| name.namespace.clone()));
        let times_asked: Arc<AtomicUsize> = cache.get(widest, Arc::default);
        if times_asked.fetch_add(1, Ordering::Relaxed) < MAX_SINGLE_GETS && !self.selection.takes_whole_kinds() {
            return list(RecordQuery::of_release(kind, labels, name));
        }

        self.in_widest_scope(name, |namespace| {
            let query = query_in(namespace);
            cache.get(query.clone(), || list(query))
        })
    }

    fn current_list(self, query: RecordQuery) -> ReadResult<CurrentList> {
        let mut list = HashMap::<_, UndecodedRevisions>::new();
        self.each_record(query, CURRENT_PAGE_SIZE, |name, record| list.entry(name).or_default().add(record))?;
        list.retain(|_, records| records.is_installed());
        Ok(Arc::new(list.into()))
    }

    fn read_history(self, name: &ReleaseName, since: Option<Timestamp>) -> ReadResult<DecodedHistory> {
        let is_offline = self.selection.is_offline();
        let lists_by_name = self.selection.is_one_object() && !is_offline && fits_in_selector(name);
        let labels = if lists_by_name { format!("{ALL_RECORDS},name={}", name.name) } else { ALL_RECORDS.into() };

        let mut refusal = None;
        for kind in RECORD_KINDS {
            let list = self.in_widest_scope(name, |namespace| {
                self.history_list(RecordQuery { kind, namespace, labels: labels.clone() }, since)
            });
            match list.map(|list| list.get(name).map(|records| DecodedHistory::of(records.values()))) {
                Ok(Some(history)) => return Ok(history),
                Ok(None) => {}
                Err(error @ ReadError::Forbidden(_)) => _ = refusal.get_or_insert(error),
                Err(other) => return Err(other),
            }
        }
        Err(refusal.unwrap_or(if is_offline { ReadError::Unavailable } else { ReadError::Absent }))
    }

    fn history_list(self, query: RecordQuery, since: Option<Timestamp>) -> ReadResult<Arc<HistoryList>> {
        self.store.cache().get((query.clone(), since), || {
            let mut list = HistoryList::new();
            let add = |name, record| add_to_history(list.entry(name).or_default(), record, since);

            match self.each_record(query, HISTORY_PAGE_SIZE, add) {
                Ok(()) | Err(ReadError::Unavailable) => Ok(Arc::new(list)),
                Err(error) => Err(error),
            }
        })
    }

    /// A run about all namespaces lists them all at once. If that is forbidden, it lists the release's own.
    fn in_widest_scope<T>(self, name: &ReleaseName, list: impl Fn(Option<String>) -> ReadResult<T>) -> ReadResult<T> {
        match self.selection.all_namespaces.then(|| list(None)) {
            None | Some(Err(ReadError::Forbidden(_))) => list(Some(name.namespace.clone())),
            Some(everywhere) => everywhere,
        }
    }

    fn each_record(self, query: RecordQuery, page: u32, mut each: impl FnMut(ReleaseName, Record)) -> ReadResult<()> {
        let RecordQuery { kind, namespace, labels } = query;
        let query = Query { namespace, labels, page_size: Some(page), ..Query::default() };

        self.store.list_each("v1", kind, &query, &mut |object| {
            if let Some(name) = release_in(&object) {
                each(name, Record::new(&object));
            }
        })
    }
}

fn release_in(record: &Object) -> Option<ReleaseName> {
    Some(ReleaseName { namespace: record.id.namespace.clone()?, name: record.label("name")?.into() })
}

/// A name comes from an annotation, so it can hold anything.
fn fits_in_selector(name: &ReleaseName) -> bool {
    name.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn forbidden(kind: &str, namespace: &str) -> ReadError {
    let plural = format!("{}s", kind.to_lowercase());
    ReadError::Forbidden(Problem::new(format!("you may not list {plural} in {namespace}, where Helm keeps it")))
}

fn add_to_history(records: &mut BTreeMap<u64, Record>, record: Record, since: Option<Timestamp>) {
    let Some(own_number) = record.number else { return };
    records.insert(own_number, record);

    let earlier = records.values().take_while(|record| !is_since(record, since));
    let finished: Vec<_> = earlier.filter(|record| record.status != "failed").map(number).collect();
    if let Some(oldest_needed) = finished.iter().nth_back(EARLIER_REVISIONS - 1) {
        *records = records.split_off(oldest_needed);
    }
}

fn is_since(record: &Record, since: Option<Timestamp>) -> bool {
    record.created.is_none_or(|created| Some(created.as_second()) >= since.map(Timestamp::as_second))
}

fn is_uninstalled_since(record: &Record, since: Option<Timestamp>) -> bool {
    let is_recent = record.updated.is_none_or(|updated| Some(updated) >= since.map(Timestamp::as_second));
    record.status.starts_with("uninstall") && is_recent
}

/// The records of one release that become its [`CurrentRevisions`].
#[derive(Default)]
struct UndecodedRevisions {
    deployed: Option<Record>,
    unfinished: Vec<Record>,
    /// The number of the newest revision that was uninstalled with `--keep-history`.
    uninstalled: Option<u64>,
}

impl UndecodedRevisions {
    fn add(&mut self, record: Record) {
        if record.status == "uninstalled" {
            self.uninstalled = self.uninstalled.max(Some(number(&record)));
        } else if record.status != "deployed" {
            self.unfinished.push(record);
        } else if self.deployed.as_ref().is_none_or(|deployed| number(deployed) < number(&record)) {
            self.deployed = Some(record);
        }
    }

    /// An uninstall marks only the newest revision, so earlier ones can still be `failed` or even `deployed`.
    fn is_installed(&self) -> bool {
        self.deployed.iter().chain(&self.unfinished).map(number).max() > self.uninstalled
    }

    fn decode(mut self, keeps_chart: bool) -> ReadResult<CurrentRevisions> {
        self.unfinished.sort_by_key(number);
        let deployed_number = self.deployed.as_ref().map(number);
        let newest = self.unfinished.pop_if(|record| Some(number(record)) > deployed_number);

        let (base, attempt) = match (self.deployed, newest) {
            (Some(deployed), newest) => (deployed, newest),
            (None, Some(only)) => (only, None),
            (None, None) => return Err(ReadError::Absent),
        };
        let decode = |record: &Record| record.decode_compressed().map_err(ReadError::Failed);

        Ok(CurrentRevisions {
            // No upgrade reads these, so a damaged one must not cost us the baseline.
            failed: self.unfinished.iter().flat_map(decode).collect(),
            attempt: attempt.as_ref().map(decode).transpose()?,
            base: decode(&base)?,
            base_record: if keeps_chart { base.into_gzipped() } else { Vec::new() },
        })
    }
}

fn number(record: &Record) -> u64 {
    record.number.unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Revision `number`, created at that second.
    fn record(number: u64, status: &str) -> Record {
        let mut record = Record::of_json(&serde_json::json!({"version": number, "manifest": ""}));
        record.number = Some(number);
        record.status = status.into();
        record.created = Timestamp::from_second(number as i64).ok();
        record
    }

    #[test]
    fn an_upgrade_starts_from_the_deployed_revision_or_else_the_newest() {
        let numbers = |statuses: &[&str]| {
            let mut records = UndecodedRevisions::default();
            statuses.iter().zip(1..).for_each(|(status, number)| records.add(record(number, status)));

            let CurrentRevisions { base, attempt, failed, .. } = records.decode(false).unwrap();
            let failed: Vec<_> = failed.iter().map(|revision| revision.number).collect();
            (base.number, attempt.map(|attempt| attempt.number), failed)
        };

        assert_eq!(numbers(&["failed", "deployed"]), (2, None, vec![1]));
        assert_eq!(numbers(&["deployed", "failed", "pending-upgrade"]), (1, Some(3), vec![2]));
        assert_eq!(numbers(&["failed", "failed"]), (2, None, vec![1]));
    }

    #[test]
    fn history_keeps_two_revisions_from_before_its_start_in_any_order() {
        let mut records = BTreeMap::new();
        for number in [4, 1, 6, 3, 2, 5] {
            add_to_history(&mut records, record(number, "superseded"), Timestamp::from_second(5).ok());
        }
        assert_eq!(records.into_keys().collect::<Vec<_>>(), [3, 4, 5, 6]);
    }
}
