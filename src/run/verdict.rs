//! Keeps `drift`, `plan` and `scan` from passing when they did not see something, unless the team's file accepts that.

use super::Run;
use super::context::ObjectContext;
use super::reporter::Verdict;
use crate::config::Need;
use crate::report::unread;
use crate::store::ReadError;

impl ObjectContext<'_> {
    /// Declares what the verdict on this object rests on. Call it once, after the last read and before the notes are
    /// taken. A forbidden read of one of `needs` becomes an error, and one of `lacking`, which is not there to be
    /// read, becomes exit code 3. The team's file can accept either, but not a read that failed.
    pub fn require(&self, needs: &[Need], lacking: &[Need]) -> Verification {
        let (log, id) = (&self.run.unseen, &self.object.id);
        let mut needs = [needs, lacking].concat();
        needs.sort();
        needs.dedup();
        log.needed(&needs, id);

        let mut verification = Verification::Complete;
        for need in needs {
            let refusal = match self.claim_gaps(need) {
                Some((sought, ReadError::Forbidden(cause))) => Some(unread::problem(&sought, &cause)),
                Some(_) => {
                    verification = Verification::Incomplete;
                    continue;
                }
                None if lacking.contains(&need) => None,
                None => continue,
            };

            match log.accept_object(need, id) {
                Some(acceptance) => {
                    self.note_acceptance(need, acceptance);
                    verification = verification.max(Verification::Accepted);
                }
                None => {
                    log.add(need, id, refusal);
                    verification = Verification::Incomplete;
                }
            }
        }
        verification
    }
}

impl Run {
    /// Ends a run that called [`ObjectContext::require`]: says once what was not seen, and withholds an all-clear.
    pub fn final_verdict(&self, verdict: Verdict) -> Verdict {
        let unchecked = self.unseen.take_unchecked();
        for (need, objects) in &unchecked {
            match objects.problem(*need) {
                Some(problem) => self.problem(problem),
                None if verdict == Verdict::Clean => self.reporter.final_notice(objects.warning(*need)),
                None => {}
            }
        }

        let absent_types = self.store.absent_types();
        if verdict == Verdict::Clean {
            absent_types.iter().for_each(|term| self.reporter.final_notice(unread::absent_type(term)));
        }
        let warnings = self.unseen.warnings_on_rules(self.selection.all_kinds);
        warnings.into_iter().for_each(|warning| self.reporter.final_notice(warning));

        let saw_all = unchecked.is_empty() && absent_types.is_empty();
        if verdict == Verdict::Clean && !saw_all { Verdict::Incomplete } else { verdict }
    }
}

/// How much was seen of what the verdict on one object needs. Later variants are worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verification {
    Complete,
    /// The team's file accepts all that was not seen.
    Accepted,
    Incomplete,
}
