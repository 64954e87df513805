//! Tells a program that embeds Helm from one that only copied Helm's marks, as a backup tool does when it restores.
//!
//! Both own the release's annotation under a name of their own. Only the first wrote it during a revision.

use super::revision::CurrentRevisions;
use crate::deployers::kubectl::last_applied::KUBECTL;
use crate::deployers::managers::{KnownManager, family};
use crate::model::entry::{Class, Owner};

/// A revision's end may be known only by the client's clock.
const MOST_SKEW_SECONDS: i64 = 1;

/// `owner` holds the annotation, and `known` is the latest entry under a name that is known to be Helm's.
pub fn is_embedder(owner: &Owner, known: Option<&Owner>, release: Option<&CurrentRevisions>) -> bool {
    if matches!(owner.class(), Class::Manual | Class::Controller) || family(owner) == Some(KUBECTL) {
        return false;
    }
    // An apply that changed nothing has no time.
    let Some(time) = owner.time else { return known.is_none() };
    if known.is_some_and(|known| known.time.is_none_or(|own| own >= time)) {
        return false;
    }
    let Some(CurrentRevisions { base, attempt, .. }) = release else { return true };

    let is_before = |end: Option<i64>| end.is_none_or(|end| time.as_second() <= end.saturating_add(MOST_SKEW_SECONDS));
    let is_in_attempt = attempt
        .as_ref()
        .is_some_and(|one| one.record_created <= Some(time.as_second()) && is_before(one.record_updated));
    is_before(base.record_updated) || is_in_attempt
}
