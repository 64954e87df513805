//! Events, newest first: those of one object, or of many in one timeline.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::event::Moment;
use super::json;
use super::report::LastChangeReport;
use super::report::{AuthorReport, EventReport, EventSource, HistoryReport, ReleaseSource, Requester, TimelineSummary};
use super::undo::UndoReport;
use crate::model::Named;
use crate::model::change::ChangeKind;
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::output::changes::Row;
use crate::output::printer::{Cell, Label, Page};
use crate::output::report::{Body, Report, Summary};
use crate::output::text::{NOTE, TextWriter};
use crate::output::{self, TextOptions, words};

const INDENT: usize = 2;
const MOST_CANDIDATES: usize = 5;
const MOST_HELD_FIELDS: usize = 3;
/// A created object's fields are all new, and few of them are news.
const MOST_CREATED_FIELDS: usize = 8;

pub fn write(out: &mut dyn TextWriter, report: &Report, history: &HistoryReport) {
    if history.is_in_timeline {
        return;
    }

    out.title(&[output::text::name(report)]);
    history.pod.iter().for_each(|pod| out.paragraph(0, "", Label::Plain, &pod.words));
    out.notes(&report.notes);

    let mut needs_undo = true;
    for event in &history.events {
        out.blank();
        headline(out, event, &happening(event, &event.sources));
        details(out, event, &mut needs_undo);
    }

    out.blank();
    if history.events.is_empty() {
        out.paragraph(0, "", Label::Plain, "No event was found.");
    }
    history.limits.iter().for_each(|limit| out.paragraph(0, "", Label::Detail, &limit.message));
}

pub fn timeline(out: &mut dyn TextWriter, summary: &TimelineSummary) {
    let mut with_undo = BTreeSet::new();

    for group in
        summary.events.chunk_by(|(_, one), (_, next)| one.release().is_some() && one.release() == next.release())
    {
        let (first_id, first) = &group[0];
        out.blank();
        match first.release() {
            Some(release) => headline(
                out,
                first,
                &format!("{}/{}, {}", release.release.namespace, release.release.name, revision(release)),
            ),
            None => headline(out, first, &format!("{}, {}", name(first_id), happening(first, &first.sources))),
        }

        for (id, event) in group {
            if event.release().is_some() {
                part_of_release(out, id, event);
            }
            let mut needs_undo = !with_undo.contains(id);
            details(out, event, &mut needs_undo);
            with_undo.extend((!needs_undo).then_some(id));
        }
    }

    out.blank();
    summary.warnings.iter().for_each(|warning| out.paragraph(0, NOTE, Label::Warning, warning));
    out.paragraph(0, "", Label::Detail, &summary.closing.join(" "));
}

fn part_of_release(out: &mut dyn TextWriter, id: &Identity, event: &EventReport) {
    let own: Vec<_> =
        event.sources.iter().filter(|source| matches!(source, EventSource::Rollout { .. })).cloned().collect();
    let parts: Vec<_> = [id.reference()].into_iter().chain(told(event, &own)).collect();
    out.paragraph(INDENT, "", Label::Heading, &parts.join(", "));
}

fn name(id: &Identity) -> String {
    id.namespace.as_ref().map_or_else(|| id.reference(), |namespace| format!("{namespace}/{}", id.reference()))
}

fn headline(out: &mut dyn TextWriter, event: &EventReport, happening: &str) {
    let time = Cell::detail(when(&out.look(), event.moment));
    out.title(&[time, Cell::new(Label::Heading, happening), Cell::plain(who(event))]);
}

fn when(look: &TextOptions, moment: Moment) -> String {
    match moment {
        Moment::At(time) if look.is_kept => clock(look, time),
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
fn clock(look: &TextOptions, time: Timestamp) -> String {
    let [day, today] = [time, look.now].map(|time| time.strftime("%F").to_string());
    time.strftime(if look.width.is_some() && !look.is_kept && day == today { "%TZ" } else { "%FT%TZ" }).to_string()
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
    let candidates: Vec<_> = event.author.candidates.iter().map(candidate).collect();
    let person = match (&event.author.user, &candidates[..]) {
        (Some(user), _) => Some(format!("by {}", person(user))),
        (None, []) => None,
        (None, [only]) => return format!("perhaps by {only}"),
        (None, several) => return format!("by one of: {}", abridged(several, MOST_CANDIDATES)),
    };

    let tool = event.manager.as_ref().or(event.program.as_ref()).map(|name| format!("with {name}"));
    [person, tool].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl AuthorReport {
    /// The author or the candidates, for `why`. `None` if nobody is known.
    pub fn describe(&self) -> Option<String> {
        let mut candidates: Vec<_> = self.candidates.iter().map(person).collect();
        candidates.dedup();
        match &candidates[..] {
            [] => self.user.as_ref().map(person),
            [only] => Some(format!("perhaps {only}")),
            several => Some(format!("one of: {}", abridged(several, MOST_CANDIDATES))),
        }
    }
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
fn details(out: &mut dyn TextWriter, event: &EventReport, needs_undo: &mut bool) {
    changed_fields(out, event);
    if !event.holds.is_empty() {
        let fields = abridged(&event.held_fields, if out.look().wide { usize::MAX } else { MOST_HELD_FIELDS });
        out.paragraph(INDENT, "", Label::Detail, &format!("No values are kept. This manager now holds {fields}"));
    }
    if !event.webhooks.is_empty() {
        out.paragraph(
            INDENT,
            "",
            Label::Warning,
            &format!("Changed on the way by webhook {}.", event.webhooks.join(", ")),
        );
    }
    event.caveats.iter().for_each(|caveat| out.paragraph(INDENT, "", Label::Detail, caveat));

    if let Some(way_back) = event.undo.as_ref().filter(|_| *needs_undo || out.look().wide) {
        undo(out, way_back);
        *needs_undo = false;
    }
}

fn changed_fields(out: &mut dyn TextWriter, event: &EventReport) {
    let Some(all) = &event.changes else { return };
    let is_abridged = event.fate == Some(ChangeKind::Created) && !out.look().wide;
    let shown = if is_abridged { MOST_CREATED_FIELDS } else { usize::MAX };

    let rows = all.iter().take(shown).map(|(verb, field)| Row {
        verb: words::verb(*verb),
        field,
        who: Cell::default(),
        remark: "".into(),
    });
    out.changes(&rows.collect::<Vec<_>>());

    if all.len() > shown {
        out.line(INDENT, Cell::detail(format!("and {}", counted(all.len() - shown, "more field"))));
    } else if all.is_empty() && event.fate.is_none() {
        out.line(INDENT, Cell::detail("No field changed."));
    }
}

fn undo(out: &mut dyn TextWriter, undo: &UndoReport) {
    const LEAD: &str = "Undo: ";
    let remarks = undo.remarks.join(" ");

    match &undo.command {
        None => out.paragraph(INDENT, LEAD, Label::Plain, &remarks),
        Some(command) => {
            out.command(INDENT, LEAD, command);
            if !remarks.is_empty() {
                out.paragraph(INDENT + LEAD.len(), "", Label::Warning, &remarks);
            }
        }
    }
}

impl LastChangeReport {
    /// Two lines: the earlier value with its end, and the event that ended it.
    pub fn describe(&self, look: &TextOptions) -> [String; 2] {
        let past = self;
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
}

impl Body for HistoryReport {
    fn write_text(&self, page: &mut Page, report: &Report) {
        write(page, report, self);
    }

    fn write_markdown(&self, out: &mut dyn TextWriter, report: &Report) {
        write(out, report, self);
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &self.limits, json::keys(self))
    }
}

impl Summary for TimelineSummary {
    fn write_text(&self, page: &mut Page) {
        timeline(page, self);
    }

    fn write_markdown(&self, out: &mut dyn TextWriter) {
        timeline(out, self);
    }

    /// The reports printed nothing, since their events are in the timeline.
    fn needs_blank_line(&self, _follows_reports: bool) -> bool {
        false
    }
}
