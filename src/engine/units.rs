//! Finds the Kustomizations, HelmReleases and Applications that objects name, each once.

use std::sync::Arc;

use super::memo::Memo;
use super::source::Source;
use crate::cluster::Query;
use crate::model::object::{Identity, Object};
use crate::model::reading::{Miss, Reading};
use crate::tools::unit::Unit;

#[derive(Default)]
pub struct Units(Memo<Unit, Reading<Arc<Object>>>);

impl Units {
    pub fn get(&self, group: &str, unit: &Unit, source: &dyn Source) -> Reading<Arc<Object>> {
        self.0.get(unit.clone(), || find(group, unit, source).map(Arc::new))
    }
}

fn find(group: &str, unit: &Unit, source: &dyn Source) -> Reading<Object> {
    let api_version = source.version_of(group, unit.kind)?;
    if unit.namespace.is_some() {
        let (namespace, name) = (unit.namespace.clone(), unit.name.clone());
        return source.look_up(&Identity { api_version, kind: unit.kind.into(), namespace, name });
    }

    let mut namesakes = source.list(&api_version, unit.kind, &Query::default().named(&unit.name))?;
    match namesakes.len() {
        0 | 1 => namesakes.pop().ok_or(Miss::Absent),
        // Nothing tells which of them is meant.
        _ => Err(Miss::OutOfReach),
    }
}
