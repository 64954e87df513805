//! What a history, or one of its events, cannot tell.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use crate::analysis::history::{HistoryEvent, HistoryLimit, Predecessor, keeper_kind};
use crate::model::audit::LogSpan;
use crate::report::Wording;
use crate::report::note::{NoteCode, WordedNote};

impl Wording<'_> {
    pub(super) fn limit(&self, limit: &HistoryLimit, is_live: bool) -> WordedNote {
        let (code, message) = match limit {
            HistoryLimit::RolloutsBegin(number, moment) => {
                (NoteCode::HistoryBegins, beginning("rollout", *number, moment.exact()))
            }
            HistoryLimit::ReleaseBegins(number, time) => {
                (NoteCode::HistoryBegins, beginning("Helm revision", *number, Some(*time)))
            }
            HistoryLimit::RolloutsGone(holes) => (NoteCode::RevisionsGone, gone("rollouts", holes)),
            HistoryLimit::RevisionsGone(holes) => (NoteCode::RevisionsGone, gone("Helm revisions", holes)),
            HistoryLimit::NoRollouts => (
                NoteCode::RevisionsGone,
                format!("No {} of it was found, so its rollouts are not known.", self.keeper_kind()),
            ),
            HistoryLimit::OnlyTemplates => {
                (NoteCode::NoValuesKept, "Earlier values are kept only for the pod template.".into())
            }
            HistoryLimit::NoValues if is_live => {
                let watch = self.about("kubectl owners watch", &[]);
                let message = format!(
                    "No earlier values are kept for this object, only the time of each manager's last write. An audit \
                     log with bodies has them, and `{watch}` shows changes as they happen."
                );
                (NoteCode::NoValuesKept, message)
            }
            HistoryLimit::NoValues => {
                (NoteCode::NoValuesKept, "The audit log has no bodies, so no values are kept.".into())
            }
            HistoryLimit::NotFound => {
                (NoteCode::Missing, "This object was not found, and is known only from the audit log.".into())
            }
            HistoryLimit::LogCovers(span) => return log_covers(*span),
        };
        WordedNote { code, message }
    }

    fn keeper_kind(&self) -> &'static str {
        keeper_kind(self.id).unwrap_or_default()
    }
}

pub(super) fn log_covers(LogSpan { first, last }: LogSpan) -> WordedNote {
    let message = if first <= last {
        format!("The audit log was read from {first:.0} to {last:.0}.")
    } else {
        format!("The audit log ends at {last:.0}, before the time asked about.")
    };
    WordedNote { code: NoteCode::LogSpan, message }
}

fn beginning(noun: &str, number: u64, time: Option<Timestamp>) -> String {
    let time = time.map(|time| format!(" ({time:.0})")).unwrap_or_default();
    match number {
        ..=1 => format!("The record begins with {noun} {number}{time}."),
        _ => format!("Nothing is kept from before {noun} {number}{time}."),
    }
}

fn gone(plural: &str, holes: &[RangeInclusive<u64>]) -> String {
    let spelled: Vec<_> = holes.iter().map(numbers).collect();
    format!("These {plural} are gone: {}.", spelled.join(", "))
}

fn numbers(hole: &RangeInclusive<u64>) -> String {
    if hole.start() == hole.end() { hole.start().to_string() } else { format!("{} to {}", hole.start(), hole.end()) }
}

pub(super) fn caveats(event: &HistoryEvent) -> Vec<String> {
    let mut caveats = Vec::new();
    if event.moment.exact().is_none() && event.rollout.is_some_and(|mark| mark.repeats.is_some()) {
        caveats.push("Its ReplicaSet was reused, so its time is not recorded.".into());
    }

    let numbered = event.rollout.map(|mark| ("rollout", mark.predecessor));
    match numbered.or(event.release.map(|mark| ("revision", mark.predecessor))) {
        Some((noun, Predecessor::Older(kept))) => caveats.push(format!(
            "It is compared with {noun} {kept}. Those in between are gone, and can have made some of these changes."
        )),
        Some((noun, Predecessor::Gone)) => {
            caveats.push(format!("The {noun} before it is gone, so what it changed is not known."))
        }
        Some((_, Predecessor::Known)) | None => {}
    }

    if event.release.is_some_and(|mark| mark.drops_object) && event.fate.is_none() {
        caveats.push("The revision does not declare this object.".into());
    }
    if event.release.is_some_and(|mark| mark.revision.writes_from().is_none()) {
        caveats.push("A hook stopped the revision before it wrote anything.".into());
    } else if event.release.is_some_and(|mark| !mark.revision.has_succeeded()) && event.request.is_none() {
        caveats.push("The revision did not finish, so what it declares may not all have been written.".into());
    }
    if event.sync.is_some_and(|sync| sync.has_failed) {
        caveats.push("The sync failed.".into());
    }
    if event.sync.is_some() && event.manager.is_none() && event.rollout.is_none() {
        caveats.push("Whether it changed this object is not recorded.".into());
    }
    if event.may_miss_field {
        caveats.push("Whether it changed the field that you asked about is not recorded.".into());
    }
    caveats
}
