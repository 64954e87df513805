//! Server-side applies.

use super::{Halt, Rehearsal};
use crate::apply::conflicts;
use crate::apply::forecast::DryRunReply;
use crate::apply::rejection::Rejection;
use crate::apply::server_side::{self, ApplyRequest, Force};
use crate::model::object::Object;
use crate::model::patch::Patch;

impl Rehearsal<'_> {
    /// A server-side apply. Conflicts are noted, and it then goes on as if it had been forced.
    pub fn apply(&mut self, request: ApplyRequest) -> Result<(), Halt> {
        if std::mem::replace(&mut self.has_applied, true) {
            return self.apply_again(request);
        }
        let is_from_live_state = self.forecast.result.is_none();

        match self.ask_to_apply(request)? {
            None => self.estimate_apply(request),
            Some(Ok(result)) if is_from_live_state => {
                self.forecast.result = Some(result);
                Ok(())
            }
            // With no fields named, the request itself was refused and there is no result to explain.
            Some(Err(Rejection::Server(rejection))) if rejection.fields.is_empty() => {
                self.forecast.result = None;
                Err(Halt::Refused(Rejection::Server(rejection)))
            }
            Some(Err(rejection)) if is_from_live_state => {
                self.settle(server_side::apply(self.live, request, self.ty).object);
                Err(Halt::Refused(rejection))
            }
            // The server has not seen the takeover, so its result is not the one that will arise.
            Some(_) => self.store_applied(server_side::apply(self.state(), request, self.ty).object, request.manager),
        }
    }

    /// The server's answer to the forced apply, after its conflicts have been noted.
    fn ask_to_apply(&mut self, request: ApplyRequest) -> Result<Option<Result<Object, Rejection>>, Halt> {
        let ApplyRequest { manifest, manager, force } = request;
        let mut reply = self.ask(&Patch::Apply { manifest, manager, force: force == Force::Always })?;

        if let DryRunReply::Conflicts(reported) = reply {
            let (mut clashes, unmatched) = conflicts::identify(reported, self.live, manifest);
            clashes.retain(|clash| !self.forecast.taken_over.contains(&clash.owner));
            (self.forecast.clashes, self.forecast.unmatched) = (clashes, unmatched);
            reply = self.ask(&Patch::Apply { manifest, manager, force: true })?;
        }
        self.verdict(reply)
    }

    fn estimate_apply(&mut self, request: ApplyRequest) -> Result<(), Halt> {
        if let Some(rejection) = Rejection::of_manifest(request.manifest, self.ty) {
            self.forecast.result = None;
            return Err(Halt::Refused(rejection));
        }

        let applied = server_side::apply(self.state(), request, self.ty);
        self.forecast.clashes = applied.clashes;
        self.store_applied(applied.object, request.manager)
    }

    /// The same manifest changes nothing a second time, unless it now prunes what was taken over.
    fn apply_again(&mut self, request: ApplyRequest) -> Result<(), Halt> {
        let applied = server_side::apply(self.state(), request, self.ty);
        if applied.has_pruned {
            return self.store_applied(applied.object, request.manager);
        }
        Ok(())
    }

    fn store_applied(&mut self, computed: Object, manager: &str) -> Result<(), Halt> {
        // A JSON patch would have the null dropped, where an apply has it refused.
        if let Some(rejection) = Rejection::of_pruning(&self.state().body, &computed.body, self.ty) {
            self.settle(computed);
            return Err(Halt::Refused(rejection));
        }
        self.store(computed, manager)
    }
}
