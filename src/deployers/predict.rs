//! Predicts what a deploy does, by playing it on a copy of the object with no server. Every prediction outside `plan`
//! is made here.

use std::borrow::Cow;

use serde_json::Value;

use super::{Caveat, Deployer};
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

/// One object, ready for deploys to be played on it.
pub struct Predictor<'a> {
    object: Cow<'a, Object>,
    known_type: Type<'a>,
    /// Taken from the object's entries, for a kind whose schema is not known.
    inferred: InferredSchema,
}

/// What becomes of a field that its deployer's manifest no longer has.
#[derive(Clone, Copy, PartialEq)]
pub enum DropOutcome {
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
        let entries = if known_type.is_unknown() { &object.entries[..] } else { &[] };
        Self { inferred: InferredSchema::from(entries), object, known_type }
    }

    pub fn ty(&self) -> Type<'_> {
        self.inferred.as_fallback_for(self.known_type)
    }

    pub fn play(&self, writes: impl FnOnce(&mut Simulation) -> Result<(), SimulationError>) -> SimulationResult {
        // A simulation fails only through a dry run, and there is none here.
        Simulation::play(&self.object, self.ty(), Err(NoDryRun::Offline), writes).unwrap_or_default()
    }

    /// What the deployer last sent: its stored manifest, or else the fields that it still owns.
    pub fn last_request(&self, deployer: &dyn Deployer) -> Value {
        match deployer.stored_manifest() {
            Some(Ok(stored)) => deployer.request(Value::clone(&stored.manifest)),
            _ => self.manifest_with(&fields_of(self.object.entries_where(|owner| deployer.wrote(owner)))),
        }
    }

    /// A manifest that has just these fields, with their live values.
    pub fn manifest_with(&self, fields: &FieldSet) -> Value {
        let identity =
            [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]].map(Path::of);
        typed::extract(&self.object.body, &fields.union(&FieldSet::from_paths(&identity)), self.ty())
    }

    /// What a deploy of `request` without `path` does to that field. `None` if that is not known.
    pub fn without_field(&self, path: &Path, request: &Value, deployer: &dyn Deployer) -> Option<DropOutcome> {
        let mut request = request.clone();
        for path in [path.clone()].into_iter().chain(string_data::written_as(&self.object.id, path)) {
            edit::put(&mut request, &path, None);
        }

        let simulated = self.play(|simulation| deployer.deploy(&request, simulation));
        if simulated.rejection.is_some() {
            return Some(DropOutcome::Refused);
        }
        let outcome = match (path.find(&self.object.body), path.find(&simulated.result?.body)) {
            (_, None) => DropOutcome::Removed,
            (Some(before), Some(after)) if same(before, after) => DropOutcome::Stays,
            _ => DropOutcome::Reset,
        };

        // A patch removes what the old manifest had, whoever owns it now.
        let caveats = deployer.caveats(&request, Some(&self.object));
        let lacks_old_manifest = caveats.iter().any(|caveat| matches!(caveat, Caveat::OldManifestUnknown { .. }));
        (outcome != DropOutcome::Stays || !lacks_old_manifest).then_some(outcome)
    }
}
