//! Events, newest first: those of one object, or of many in one timeline.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::changes::{self, Row};
use super::words;
use crate::model::named::Named;
use crate::model::problem::{abridged, counted};
use crate::render::printer::{Cell, Label, Look, Page};
use crate::report::history::{
    EventReport, EventSource, HistoryReport, Moment, PastReport, ReleaseSource, Requester, TimelineSummary, UndoReport,
};
use crate::report::{Identity, Report, Verb};

const INDENT: usize = 2;
const MOST_CANDIDATES: usize = 5;
const MOST_HELD_FIELDS: usize = 3;
/// A created object's fields are all new, and few of them are news.
const MOST_CREATED_FIELDS: usize = 8;

pub fn write(page: &mut Page, report: &Report, history: &HistoryReport) {
    page.heading(&report.id);
    history.pod.iter().for_each(|pod| page.paragraph(0, "", Label::Plain, &pod.words));
    page.notes(&report.notes);

    let mut needs_undo = true;
    for event in &history.events {
        page.blank();
        headline(page, event, &happening(event, &event.sources));
        details(page, event, &mut needs_undo);
    }

    page.blank();
    if history.events.is_empty() {
        page.paragraph(0, "", Label::Plain, "No event was found.");
    }
    history.limits.iter().for_each(|limit| page.paragraph(0, "", Label::Detail, &limit.message));
}

pub fn timeline(page: &mut Page, summary: &TimelineSummary) {
    let mut with_undo = BTreeSet::new();

    for group in
        summary.events.chunk_by(|(_, one), (_, next)| one.release().is_some() && one.release() == next.release())
    {
        let (first_id, first) = &group[0];
        page.blank();
        match first.release() {
            Some(release) => headline(
                page,
                first,
                &format!("{}/{}, {}", release.release.namespace, release.release.name, revision(release)),
            ),
            None => headline(page, first, &format!("{}, {}", name(first_id), happening(first, &first.sources))),
        }

        for (id, event) in group {
            if event.release().is_some() {
                part_of_release(page, id, event);
            }
            let mut needs_undo = !with_undo.contains(id);
            details(page, event, &mut needs_undo);
            with_undo.extend((!needs_undo).then_some(id));
        }
    }

    page.blank();
    summary.warnings.iter().for_each(|warning| page.paragraph(0, "Note: ", Label::Warning, warning));
    page.paragraph(0, "", Label::Detail, &summary.closing.join(" "));
}

fn part_of_release(page: &mut Page, id: &Identity, event: &EventReport) {
    let own: Vec<_> =
        event.sources.iter().filter(|source| matches!(source, EventSource::Rollout { .. })).cloned().collect();
    let parts: Vec<_> = [id.reference()].into_iter().chain(told(event, &own)).collect();
    page.paragraph(INDENT, "", Label::Heading, &parts.join(", "));
}

fn name(id: &Identity) -> String {
    id.namespace.as_ref().map_or_else(|| id.reference(), |namespace| format!("{namespace}/{}", id.reference()))
}

/// On a terminal, what does not fit goes to the next line.
fn headline(page: &mut Page, event: &EventReport, happening: &str) {
    let cells =
        [Cell::detail(when(&page.look, event.moment)), Cell::new(Label::Heading, happening), Cell::plain(who(event))];
    if page.fits(0, &[cells.to_vec()]) {
        return page.row(0, &cells, &[0, 0]);
    }

    let [time, _, _] = cells;
    if page.fits(0, &[vec![time.clone(), Cell::plain(happening)]]) {
        page.row(0, &[time, Cell::new(Label::Heading, happening)], &[0]);
    } else {
        page.line(0, time);
        page.paragraph(INDENT, "", Label::Heading, happening);
    }
    Some(who(event)).filter(|who| !who.is_empty()).inspect(|who| page.paragraph(INDENT, "", Label::Plain, who));
}

fn when(look: &Look, moment: Moment) -> String {
    match moment {
        Moment::At(time) => format!("{}  {}", clock(look, time), words::age(look.now, time)),
        Moment::Between(Some(earliest), Some(latest)) => {
            format!("{} to {}", clock(look, earliest), clock(look, latest))
        }
        Moment::Between(Some(earliest), None) => format!("after {}", clock(look, earliest)),
        Moment::Between(None, Some(latest)) => format!("before {}", clock(look, latest)),
        Moment::Between(None, None) => "time not recorded".into(),
    }
}

/// A terminal leaves today's date out.
fn clock(look: &Look, time: Timestamp) -> String {
    let [day, today] = [time, look.now].map(|time| time.strftime("%F").to_string());
    time.strftime(if look.width.is_some() && day == today { "%TZ" } else { "%FT%TZ" }).to_string()
}

fn happening(event: &EventReport, sources: &[EventSource]) -> String {
    let told = told(event, sources);
    if !told.is_empty() {
        return told.join(", ");
    }
    let action = event.verb.as_deref().unwrap_or("last write");
    event.subresource.as_ref().map_or(action.into(), |subresource| format!("{action} of {subresource}"))
}

fn told(event: &EventReport, sources: &[EventSource]) -> Vec<String> {
    let revisions = sources.iter().filter_map(|source| match source {
        EventSource::Rollout { number, repeats: Some(earlier), .. } => {
            Some(format!("rollout {number} (back to {earlier})"))
        }
        EventSource::Rollout { number, .. } => Some(format!("rollout {number}")),
        EventSource::Release(release) => Some(revision(release)),
        EventSource::Sync { title, revision: Some(revision), .. } => Some(format!("{title} sync of {revision}")),
        EventSource::Sync { title, .. } => Some(format!("{title} sync")),
        EventSource::Audit | EventSource::Entry => None,
    });
    event.fate.map(|fate| fate.name().to_string()).into_iter().chain(revisions).collect()
}

fn revision(release: &ReleaseSource) -> String {
    let rollback = release.rolls_back_to.map(|number| format!("back to {number}"));
    let outcome = (!release.has_succeeded).then(|| release.status.clone());
    let remarks: Vec<_> = [release.chart.clone(), rollback, outcome].into_iter().flatten().collect();

    let title = format!("Helm revision {}", release.number);
    if remarks.is_empty() { title } else { format!("{title} ({})", remarks.join(", ")) }
}

fn who(event: &EventReport) -> String {
    let candidates: Vec<_> = event.candidates.iter().map(candidate).collect();
    let person = match (&event.user, &candidates[..]) {
        (Some(user), _) => Some(format!("by {}", person(user))),
        (None, []) => None,
        (None, [only]) => return format!("perhaps by {only}"),
        (None, several) => return format!("by one of: {}", abridged(several, MOST_CANDIDATES)),
    };

    let tool = event.manager.as_ref().or(event.program.as_ref()).map(|name| format!("with {name}"));
    [person, tool].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn candidate(requester: &Requester) -> String {
    let tool = requester.manager.as_ref().map(|manager| format!(" with {manager}")).unwrap_or_default();
    person(requester) + &tool
}

fn person(requester: &Requester) -> String {
    let caller = requester.caller.as_ref().map(|caller| format!(" ({caller})")).unwrap_or_default();
    let acting = requester.impersonated.as_ref().map(|user| format!(" impersonating {user}")).unwrap_or_default();
    format!("{}{caller}{acting}", requester.user)
}

/// Only an object's newest undo is printed, except with `-o wide`.
fn details(page: &mut Page, event: &EventReport, needs_undo: &mut bool) {
    changed_fields(page, event);
    if !event.holds.is_empty() {
        let fields = abridged(&event.holds, if page.look.wide { usize::MAX } else { MOST_HELD_FIELDS });
        page.paragraph(INDENT, "", Label::Detail, &format!("No values are kept. This manager now holds {fields}"));
    }
    if !event.webhooks.is_empty() {
        page.paragraph(
            INDENT,
            "",
            Label::Warning,
            &format!("Changed on the way by webhook {}.", event.webhooks.join(", ")),
        );
    }
    event.caveats.iter().for_each(|caveat| page.paragraph(INDENT, "", Label::Detail, caveat));

    if let Some(way_back) = event.undo.as_ref().filter(|_| *needs_undo || page.look.wide) {
        undo(page, way_back);
        *needs_undo = false;
    }
}

fn changed_fields(page: &mut Page, event: &EventReport) {
    let Some(all) = &event.changes else { return };
    let is_abridged = event.fate == Some(Verb::Created) && !page.look.wide;
    let shown = if is_abridged { MOST_CREATED_FIELDS } else { usize::MAX };

    let rows = all.iter().take(shown).map(|(verb, field)| Row {
        verb: words::verb(*verb),
        field,
        who: Cell::default(),
        remark: "",
    });
    changes::write(page, &rows.collect::<Vec<_>>());

    if all.len() > shown {
        page.line(INDENT, Cell::detail(format!("and {}", counted(all.len() - shown, "more field"))));
    } else if all.is_empty() && event.fate.is_none() {
        page.line(INDENT, Cell::detail("No field changed."));
    }
}

fn undo(page: &mut Page, undo: &UndoReport) {
    const LEAD: &str = "Undo: ";
    let remarks = undo.remarks.join(" ");

    match &undo.command {
        None => page.paragraph(INDENT, LEAD, Label::Plain, &remarks),
        Some(command) => {
            page.line(INDENT, Cell::plain(format!("{LEAD}{command}")));
            if !remarks.is_empty() {
                page.paragraph(INDENT + LEAD.len(), "", Label::Warning, &remarks);
            }
        }
    }
}

/// For `why`: the earlier value with its end, and the event that ended it.
pub fn past(look: &Look, past: &PastReport) -> [String; 2] {
    let value = past.previous.as_ref().map(words::value);
    let unknown = if past.was_removed { words::UNKNOWN } else { "<absent>" };
    let end = match past.event.moment {
        Moment::At(time) => format!("{time:.0} ({})", words::age(look.now, time)),
        bounded => format!("some time, {}", when(look, bounded)),
    };

    let action = if past.was_removed { "removed" } else { "set" };
    let cause = format!("{action} in {} {}", happening(&past.event, &past.event.sources), who(&past.event));
    [format!("{} until {end}", value.as_deref().unwrap_or(unknown)), cause.trim_end().into()]
}
