//! Tries deploys on a copy of an object, with no server. Every prediction outside `plan` is made here.

use std::borrow::Cow;

use serde_json::Value;

use super::Deployer;
use crate::apply::defaults::string_data;
use crate::apply::dry_run::NoDryRun;
use crate::apply::simulation::{Simulation, SimulationError, SimulationResult};
use crate::apply::{server_side, typed};
use crate::model::edit;
use crate::model::entry::fields_of;
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::{InferredSchema, Type};
use crate::model::value::same;

pub struct Predictor<'a> {
    object: Cow<'a, Object>,
    known_type: Type<'a>,
    inferred: InferredSchema,
}

/// What becomes of a field that its deployer's manifest no longer has.
#[derive(Clone, Copy, PartialEq)]
pub enum Dropped {
    Removed,
    Reset,
    Stays,
    Refused,
}

impl<'a> Predictor<'a> {
    pub fn new(object: &'a Object, known_type: Type<'a>) -> Self {
        let mut object = Cow::Borrowed(object);
        if object.entries.is_empty() {
            server_side::start_tracking(object.to_mut(), known_type);
        }
        let evidence = if known_type.is_unknown() { &object.entries[..] } else { &[] };
        Self { inferred: InferredSchema::from(evidence), object, known_type }
    }

    pub fn ty(&self) -> Type<'_> {
        self.inferred.as_fallback_for(self.known_type)
    }

    pub fn play(&self, writes: impl FnOnce(&mut Simulation) -> Result<(), SimulationError>) -> SimulationResult {
        // A simulation fails only through a dry run, and there is none here.
        Simulation::play(&self.object, self.ty(), Err(NoDryRun::Offline), writes).unwrap_or_default()
    }

    /// What the deployer last sent: its record, or else the fields that it still owns.
    pub fn last_request(&self, deployer: &dyn Deployer) -> Value {
        match deployer.record() {
            Some(Ok(record)) => deployer.request(Value::clone(&record.manifest)),
            _ => self.manifest_with(&fields_of(self.object.entries_where(|owner| deployer.wrote(owner)))),
        }
    }

    /// A manifest that has just these fields, with their live values.
    pub fn manifest_with(&self, fields: &FieldSet) -> Value {
        let names = [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]].map(Path::of);
        typed::extract(&self.object.body, &fields.union(&FieldSet::from_paths(&names)), self.ty())
    }

    /// `None` where the deploy has no result to look at.
    pub fn dropping(&self, path: &Path, request: &Value, deployer: &dyn Deployer) -> Option<Dropped> {
        let mut request = request.clone();
        for path in [path.clone()].into_iter().chain(string_data::written_as(&self.object.id, path)) {
            edit::put(&mut request, &path, None);
        }

        let simulated = self.play(|simulation| deployer.deploy(&request, simulation));
        if simulated.rejection.is_some() {
            return Some(Dropped::Refused);
        }
        Some(match (path.find(&self.object.body), path.find(&simulated.result?.body)) {
            (_, None) => Dropped::Removed,
            (Some(before), Some(after)) if same(before, after) => Dropped::Stays,
            _ => Dropped::Reset,
        })
    }
}
