//! A deployer's writes to one object, played in order on a copy.
//!
//! Dry runs do not build on each other. So the first write is sent as it is, and any other is computed here and
//! sent as a patch from the live object, for the server's defaults, admission and validation. With no server, the
//! same steps run on the computation alone.

mod applies;
mod takeover;
mod updates;

pub use self::takeover::OtherVersions;
use super::forecast::{DryRunReply, DryRunner, Forecast, Unasked, Upset};
use super::rejection::Rejection;
use super::{json_patch, stored};
use crate::model::object::Object;
use crate::model::patch::Patch;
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
    excuses_faults: bool,
    tracks_owners: bool,
}

impl<'a> Rehearsal<'a> {
    pub fn play(
        live: &'a Object,
        ty: Type<'a>,
        judge: Judge<'a>,
        writes: impl FnOnce(&mut Self) -> Result<(), Halt>,
    ) -> Result<Forecast, Upset> {
        let mut rehearsal = Self {
            live,
            ty,
            judge,
            forecast: Forecast::default(),
            has_applied: false,
            excuses_faults: false,
            tracks_owners: true,
        };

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

    pub fn ty(&self) -> Type<'a> {
        self.ty
    }

    /// For a manifest that is only a part of the real one, and so need not give a valid result.
    pub fn excuse_faults(&mut self) {
        self.excuses_faults = true;
    }

    /// For writes that take no notice of owners, when only the values are wanted. A result then has no entries.
    pub fn ignore_owners(&mut self) {
        self.tracks_owners = false;
    }

    fn state_mut(&mut self) -> &mut Object {
        self.forecast.result.get_or_insert_with(|| self.live.clone())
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

    /// Makes a computed object the state, as the server would store it.
    fn store(&mut self, mut computed: Object, manager: &str) -> Result<(), Halt> {
        stored::forget_trial_allocations(&mut computed, self.live, self.ty);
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
            None => {
                self.settle(computed);
                return self.foresee_refusal();
            }
        }
        Ok(())
    }

    /// Stands in for the server's validation of the state.
    fn foresee_refusal(&self) -> Result<(), Halt> {
        let rejection = Rejection::of_result(self.live, self.state(), self.ty).filter(|_| !self.excuses_faults);
        rejection.map_or(Ok(()), |rejection| Err(Halt::Refused(rejection)))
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
