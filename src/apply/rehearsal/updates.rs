//! The writes that take no notice of ownership: a patch, a replacement, and a new object.

use serde_json::Value;

use super::{Halt, Rehearsal};
use crate::apply::forecast::Unasked;
use crate::apply::foresee::{self, Fault, Rule};
use crate::apply::three_way::{ClientPatch, PatchKind};
use crate::apply::{entries, stored, typed};
use crate::model::entry::{Entry, Operation, Owner};
use crate::model::object::Object;
use crate::model::patch::{Patch, Validation};

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Refused(fault.into())
    }
}

impl Rehearsal<'_> {
    pub fn patch(&mut self, computed: &ClientPatch, manager: &str, validation: Validation) -> Result<(), Halt> {
        let patch = &computed.body;
        let reply = self.ask(&match computed.kind {
            PatchKind::Strategic => Patch::Strategic { patch, manager, validation },
            PatchKind::Merge => Patch::Merge { patch, manager, validation },
        })?;
        let verdict = self.verdict(reply)?;

        // No client sends an empty patch, so what admission would make of it does not count.
        if computed.is_empty() {
            self.state_mut();
            return Ok(());
        }

        match verdict {
            Some(Ok(result)) => self.forecast.result = Some(result),
            Some(Err(rejection)) => {
                if let Ok(body) = computed.apply_to(&self.live.body, self.ty) {
                    self.forecast.result = Some(self.updated(body, manager));
                }
                return Err(Halt::Refused(rejection));
            }
            None => {
                self.forecast.result = Some(self.updated(self.patched(computed, validation)?, manager));
                self.foresee_refusal()?;
            }
        }
        Ok(())
    }

    fn patched(&self, computed: &ClientPatch, validation: Validation) -> Result<Value, Fault> {
        if validation == Validation::Lenient {
            return computed.apply_to(&self.live.body, self.ty);
        }
        let body = computed.apply_strictly_to(&self.live.body, self.ty)?;
        let unknown_field = |body| foresee::in_manifest(body, self.ty).filter(|fault| fault.rule == Rule::NotAField);

        // A field that the server has stored is only newer than our schema.
        match unknown_field(&body).filter(|fault| fault.path.find(&self.live.body).is_none()) {
            Some(fault) => Err(fault),
            None => Ok(body),
        }
    }

    /// Sends the whole object. The server is asked with the patch that has the same effect.
    pub fn replace(&mut self, manifest: &Value, manager: &str) -> Result<(), Halt> {
        let mut body = manifest.clone();
        stored::keep_servers_fields(&mut body, self.live, self.ty);
        self.store(self.updated(body, manager), manager)
    }

    /// Deletes the object and creates it again.
    pub fn recreate(&mut self, manifest: &Value, manager: &str) {
        let mut created = self.live.with_state(manifest.clone(), Vec::new());
        let unsettled = created.clone();
        stored::settle(&mut created, &unsettled, self.ty);

        let creator = Owner::new(manager, Operation::Apply, &self.live.id.api_version);
        created.entries.push(Entry::new(creator, typed::field_set(manifest, self.ty)));

        self.judge = self.judge.and(Err(Unasked::OnlyByCreating));
        self.forecast.is_recreated = true;
        self.forecast.result = Some(created);
    }

    fn updated(&self, body: Value, manager: &str) -> Object {
        // The server decodes and defaults an update before it records who wrote what.
        let mut updated = self.live.with_state(body, Vec::new());
        stored::settle(&mut updated, self.live, self.ty);

        if self.tracks_owners {
            let deltas = typed::compare(&self.live.body, &updated.body, self.ty);
            let writer = Owner::new(manager, Operation::Update, &self.live.id.api_version);
            updated.entries.clone_from(&self.live.entries);
            entries::record_update(&mut updated.entries, &deltas, writer);
        }
        updated
    }
}
