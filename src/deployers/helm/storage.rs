//! Finds Helm releases, each once, and those of many objects by one list.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::record::SealedRevision;
use super::release::{Release, ReleaseName};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::store::cache::{Memo, lock};
use crate::store::cluster::Query;
use crate::store::selection::Selection;
use crate::store::{MOST_SINGLES, ReadError, ReadResult, Store};

/// Helm's two storage drivers, the usual one first.
const STORES: [&str; 2] = ["Secret", "ConfigMap"];
const CURRENT_RECORDS: &str = "owner=helm,status notin (superseded,uninstalled)";
/// A record can weigh a megabyte.
const RECORDS_PER_PAGE: u32 = 40;

/// The revisions of one release that matter to its next upgrade.
#[derive(Default)]
struct Candidates {
    deployed: Option<SealedRevision>,
    unfinished: Vec<SealedRevision>,
}

/// A release is taken out when it is opened.
type Stock = Arc<Mutex<HashMap<ReleaseName, Candidates>>>;

#[derive(Default)]
pub struct Releases {
    opened: Memo<ReleaseName, ReadResult<Arc<Release>>>,
    /// By store and namespace, with `None` for all.
    stocks: Memo<(&'static str, Option<String>), ReadResult<Stock>>,
    asked: Mutex<HashMap<(&'static str, Option<String>), usize>>,
    /// A chart is a third of what is held of a release, and only `why` reads it.
    keeps_charts: AtomicBool,
}

impl Releases {
    /// Before any release is asked for.
    pub fn keep_charts(&self) {
        self.keeps_charts.store(true, Ordering::Relaxed);
    }

    pub fn get(&self, name: &ReleaseName, source: &dyn Store, selection: &Selection) -> ReadResult<Arc<Release>> {
        self.opened.get(name.clone(), || self.find(name, source, selection).map(Arc::new))
    }

    fn find(&self, name: &ReleaseName, source: &dyn Store, selection: &Selection) -> ReadResult<Release> {
        // The name comes from an annotation, and goes into a selector.
        if !name.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(ReadError::Absent);
        }

        let mut miss = ReadError::Absent;
        for store in STORES {
            match self.stock_for(store, name, source, selection).map(|stock| lock(&stock).remove(name)) {
                Ok(Some(candidates)) => return candidates.open(self.keeps_charts.load(Ordering::Relaxed)),
                // Files may lack any record.
                Ok(None) if selection.is_offline() => miss = ReadError::Unavailable,
                Ok(None) => {}
                Err(ReadError::Unavailable) => miss = ReadError::Unavailable,
                Err(other) => return Err(explained(other, store, &name.namespace)),
            }
        }
        Err(miss)
    }

    fn stock_for(
        &self,
        store: &'static str,
        name: &ReleaseName,
        source: &dyn Store,
        selection: &Selection,
    ) -> ReadResult<Stock> {
        let own = Some(name.namespace.clone());
        let scope = own.clone().filter(|_| !selection.all_namespaces);

        let asked = *lock(&self.asked).entry((store, scope.clone())).and_modify(|count| *count += 1).or_insert(1);
        if asked <= MOST_SINGLES && !selection.takes_whole_kinds() {
            return read_stock(store, own, format!("{CURRENT_RECORDS},name={}", name.name), source);
        }

        let whole = |scope: &Option<String>| {
            self.stocks.get((store, scope.clone()), || read_stock(store, scope.clone(), CURRENT_RECORDS.into(), source))
        };
        match whole(&scope) {
            Err(ReadError::Forbidden(_)) if scope.is_none() => whole(&own),
            stock => stock,
        }
    }
}

fn read_stock(store: &str, namespace: Option<String>, labels: String, source: &dyn Store) -> ReadResult<Stock> {
    let query = Query { namespace, labels, page_size: Some(RECORDS_PER_PAGE), ..Query::default() };

    let mut stock = HashMap::<_, Candidates>::new();
    source.walk("v1", store, &query, &mut |record| {
        if let Some(name) = name_in(&record) {
            stock.entry(name).or_default().consider(SealedRevision::of(&record));
        }
    })?;
    Ok(Arc::new(stock.into()))
}

fn name_in(record: &Object) -> Option<ReleaseName> {
    Some(ReleaseName { namespace: record.id.namespace.clone()?, name: record.label("name")?.into() })
}

impl Candidates {
    fn consider(&mut self, revision: SealedRevision) {
        if revision.status != "deployed" {
            self.unfinished.push(revision);
        } else if self.deployed.as_ref().is_none_or(|best| best.number < revision.number) {
            self.deployed = Some(revision);
        }
    }

    fn open(mut self, keeps_chart: bool) -> ReadResult<Release> {
        self.unfinished.sort_by_key(|revision| revision.number);
        let deployed_number = self.deployed.as_ref().map(|deployed| deployed.number);
        let newest = self.unfinished.pop_if(|revision| Some(revision.number) > deployed_number);

        let (base, attempt) = match (self.deployed, newest) {
            (Some(deployed), newest) => (deployed, newest),
            (None, Some(only)) => (only, None),
            (None, None) => return Err(ReadError::Absent),
        };
        let open = |sealed: SealedRevision| {
            let mut revision = sealed.open().map_err(ReadError::Failed)?;
            if keeps_chart {
                revision.record = sealed.into_record();
            }
            Ok(revision)
        };
        // No upgrade reads these, so one that is damaged must not cost the baseline.
        let failed = self.unfinished.iter().filter_map(|sealed| sealed.open().ok()).collect();
        Ok(Release { attempt: attempt.map(open).transpose()?, base: open(base)?, failed })
    }
}

fn explained(miss: ReadError, store: &str, namespace: &str) -> ReadError {
    let ReadError::Forbidden(_) = miss else { return miss };
    let plural = format!("{}s", store.to_lowercase());
    ReadError::Forbidden(Problem::new(format!("you may not list {plural} in {namespace}, where Helm keeps it")))
}
