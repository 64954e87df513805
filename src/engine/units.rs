//! Finds the Kustomizations, HelmReleases and Applications that objects name, each once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::memo::Memo;
use super::source::{MOST_SINGLES, Source};
use crate::cluster::Query;
use crate::model::object::{Identity, Object};
use crate::model::reading::{Miss, Reading};
use crate::tools::unit::Unit;

#[derive(Default)]
pub struct Units {
    found: Memo<Unit, Reading<Arc<Object>>>,
    /// How many were looked for with no namespace. After a few, one list of their kind serves the rest.
    searches: AtomicUsize,
    everywhere: Memo<&'static str, Reading<Arc<Vec<Object>>>>,
}

impl Units {
    pub fn get(&self, group: &str, unit: &Unit, source: &dyn Source) -> Reading<Arc<Object>> {
        self.found.get(unit.clone(), || self.find(group, unit, source).map(Arc::new))
    }

    fn namesakes(&self, api_version: &str, unit: &Unit, source: &dyn Source) -> Reading<Vec<Object>> {
        if self.searches.fetch_add(1, Ordering::Relaxed) < MOST_SINGLES {
            return source.list(api_version, unit.kind, &Query::default().named(&unit.name));
        }
        let all =
            self.everywhere.get(unit.kind, || source.list(api_version, unit.kind, &Query::default()).map(Arc::new))?;
        let namesakes: Vec<_> = all.iter().filter(|resource| resource.id.name == unit.name).cloned().collect();

        // Files may lack any resource.
        if namesakes.is_empty() && source.live().is_none() { Err(Miss::OutOfReach) } else { Ok(namesakes) }
    }

    fn find(&self, group: &str, unit: &Unit, source: &dyn Source) -> Reading<Object> {
        let api_version = source.version_of(group, unit.kind)?;
        if unit.namespace.is_some() {
            let (namespace, name) = (unit.namespace.clone(), unit.name.clone());
            return source.look_up(&Identity { api_version, kind: unit.kind.into(), namespace, name });
        }

        let mut namesakes = self.namesakes(&api_version, unit, source)?;
        match namesakes.len() {
            0 | 1 => namesakes.pop().ok_or(Miss::Absent),
            // Nothing tells which of them is meant.
            _ => Err(Miss::OutOfReach),
        }
    }
}
