//! A deployer's writes to one object, played in order on a copy.
//!
//! Dry runs do not build on each other. So the first write is sent as it is, and any other is computed here and
//! sent as a patch from the live object, for the server's defaults, admission and validation. With no server, the
//! same steps run on the computation alone.

use super::conflicts;
use super::entries::{give, take};
use super::forecast::{DryRunReply, DryRunner, Forecast, Unasked, Upset};
use super::rejection::Rejection;
use super::server_side::{self, ApplyRequest, Force};
use super::{json_patch, stored};
use crate::model::entry::{Entry, Operation, Owner};
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::patch::Patch;
use crate::model::path::Path;
use crate::model::schema::Type;

/// A server to ask, or the reason why there is none.
pub type Judge<'a> = Result<&'a dyn DryRunner, Unasked>;

/// Why a deployer's writes end early.
pub enum Halt {
    Refused(Rejection),
    Upset(Upset),
}

pub struct Rehearsal<'a> {
    live: &'a Object,
    ty: Type<'a>,
    judge: Judge<'a>,
    /// Its `result` is the state so far, once anything has been written.
    forecast: Forecast,
    has_applied: bool,
}

impl<'a> Rehearsal<'a> {
    pub fn play(
        live: &'a Object,
        ty: Type<'a>,
        judge: Judge<'a>,
        writes: impl FnOnce(&mut Self) -> Result<(), Halt>,
    ) -> Result<Forecast, Upset> {
        let mut rehearsal = Self { live, ty, judge, forecast: Forecast::default(), has_applied: false };

        let rejection = match writes(&mut rehearsal) {
            Ok(()) => None,
            Err(Halt::Refused(rejection)) => Some(rejection),
            Err(Halt::Upset(upset)) => return Err(upset),
        };
        Ok(Forecast { rejection, unasked: rehearsal.judge.err(), ..rehearsal.forecast })
    }

    pub fn state(&self) -> &Object {
        self.forecast.result.as_ref().unwrap_or(self.live)
    }

    fn entries_mut(&mut self) -> &mut Vec<Entry> {
        &mut self.forecast.result.get_or_insert_with(|| self.live.clone()).entries
    }

    /// Merges entries into `heir`'s Apply entry. One in another API version is dropped, and leaves its fields unowned.
    pub fn take_over(&mut self, heir: &str, is_taken: impl Fn(&Owner) -> bool) {
        if self.state().entries_where(&is_taken).is_empty() {
            return;
        }
        let heir = Owner::new(heir, Operation::Apply, &self.live.id.api_version);
        let chosen = |entry: &Entry| if is_taken(&entry.owner) { entry.fields.clone() } else { FieldSet::default() };

        for (owner, fields) in take(self.entries_mut(), chosen) {
            if owner.api_version == heir.api_version {
                give(self.entries_mut(), Entry::new(heir.clone(), fields));
            }
            self.forecast.taken_over.push(owner);
        }
    }

    /// An apply of one field with its live value, which makes `manager` an owner and changes nothing.
    pub fn share(&mut self, manager: &str, path: &Path) {
        let owner = Owner::new(manager, Operation::Apply, &self.live.id.api_version);
        give(self.entries_mut(), Entry::new(owner, FieldSet::from_paths([path])));
    }

    /// Writes whose refusal leaves the earlier ones in place.
    pub fn follow_up(&mut self, writes: impl FnOnce(&mut Self) -> Result<(), Halt>) -> Result<(), Halt> {
        let earlier = self.forecast.result.clone();
        match writes(self) {
            Err(Halt::Refused(rejection)) => {
                self.forecast.result = earlier;
                self.forecast.later_rejection = Some(rejection);
                Ok(())
            }
            outcome => outcome,
        }
    }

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

    /// Makes a computed object the state, as the server would store it.
    fn store(&mut self, computed: Object, manager: &str) -> Result<(), Halt> {
        let verdict = match self.judge {
            Ok(_) => {
                let operations = &json_patch::between(&self.live.body, &computed.body);
                let reply = self.ask(&Patch::Json { operations, manager })?;
                self.verdict(reply)?
            }
            Err(_) => None,
        };

        match verdict {
            Some(Ok(stored)) => self.forecast.result = Some(Object { body: stored.body, ..computed }),
            Some(Err(rejection)) => {
                self.settle(computed);
                return Err(Halt::Refused(rejection));
            }
            None => self.settle(computed),
        }
        Ok(())
    }

    fn settle(&mut self, mut computed: Object) {
        stored::settle(&mut computed, self.live, self.ty);
        self.forecast.result = Some(computed);
    }

    fn ask(&self, patch: &Patch) -> Result<DryRunReply, Halt> {
        match self.judge {
            Ok(server) => server.dry_run(patch).map_err(|problem| Halt::Upset(Upset::Failed(problem))),
            Err(why) => Ok(DryRunReply::Unasked(why)),
        }
    }

    /// `None` if the server will not judge. The rest of the rehearsal is then an estimate.
    fn verdict(&mut self, reply: DryRunReply) -> Result<Option<Result<Object, Rejection>>, Halt> {
        let version_read = self.live.metadata("resourceVersion");
        match reply {
            DryRunReply::Accepted(result) if result.metadata("resourceVersion") == version_read => {
                Ok(Some(Ok(*result)))
            }
            DryRunReply::Invalid(rejection) => Ok(Some(Err(Rejection::Server(rejection)))),
            DryRunReply::Unasked(why) => {
                self.judge = Err(why);
                Ok(None)
            }
            DryRunReply::Accepted(_) | DryRunReply::Conflicts(_) | DryRunReply::NoNamespace(_) => {
                Err(Halt::Upset(Upset::Outdated))
            }
        }
    }
}
