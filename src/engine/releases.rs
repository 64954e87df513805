//! Finds Helm releases, each once.

use std::sync::Arc;

use super::memo::Memo;
use super::source::Source;
use crate::cluster::Query;
use crate::input::helm;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::reading::{Miss, Reading};
use crate::model::release::{Release, ReleaseName};

/// Helm's two storage drivers, the usual one first.
const STORES: [&str; 2] = ["Secret", "ConfigMap"];

#[derive(Default)]
pub struct Releases(Memo<ReleaseName, Reading<Arc<Release>>>);

impl Releases {
    pub fn get(&self, name: &ReleaseName, source: &dyn Source) -> Reading<Arc<Release>> {
        self.0.get(name.clone(), || deployed(name, source).map(Arc::new))
    }
}

fn deployed(name: &ReleaseName, source: &dyn Source) -> Reading<Release> {
    let labels = format!("owner=helm,status=deployed,name={}", name.name);
    let query = Query { namespace: Some(name.namespace.clone()), labels, ..Query::default() };

    for store in STORES {
        let records = source.list("v1", store, &query).map_err(|miss| explained(miss, store, &name.namespace))?;
        if let Some(record) = records.iter().max_by_key(|record| revision(record)) {
            return helm::release(record).map_err(Miss::Failed);
        }
    }
    Err(Miss::Absent)
}

fn revision(record: &Object) -> Option<u64> {
    record.label("version")?.parse().ok()
}

fn explained(miss: Miss, store: &str, namespace: &str) -> Miss {
    let Miss::Forbidden(_) = miss else { return miss };
    let plural = format!("{}s", store.to_lowercase());
    Miss::Forbidden(Problem::new(format!("you may not list {plural} in {namespace}, where Helm keeps it")))
}
