//! Prints events as text or Markdown, newest first: those of one object, or those of many in one timeline.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::event::EventTime;
use super::report::{AuthorReport, EventReport, Headline, HistoryReport, LastChangeReport, UserReport};
use super::timeline::TimelineReport;
use super::undo::Undo;
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::output::changes::Row;
use crate::output::printer::{Cell, Style};
use crate::output::report::{Body, Report, Summary};
use crate::output::writer::{NOTE, TextWriter};
use crate::output::{self, TextOptions, cells, flow};

const INDENT: usize = 2;
const MOST_CANDIDATES: usize = 5;
const MOST_HELD_FIELDS: usize = 3;
/// Every field of a created object is new, so only the first few are listed.
const MOST_CREATED_FIELDS: usize = 8;

impl Body for HistoryReport {
    fn write_view(&self, out: &mut dyn TextWriter, report: &Report) {
        if self.is_in_timeline {
            return;
        }

        out.title(&[report.title()]);
        if let Some(pod) = &self.pod {
            out.paragraph(0, "", Style::Plain, &pod.sentence);
        }
        out.notes(&report.notes);

        let mut has_printed_undo = false;
        for event in &self.events {
            out.blank();
            write_headline(out, &event.headline, &event.headline.title);
            write_details(out, event, has_printed_undo);
            has_printed_undo |= event.undo.is_some();
        }

        out.blank();
        if self.events.is_empty() {
            out.paragraph(0, "", Style::Plain, "No event was found.");
        }
        for limit in &self.limits {
            out.paragraph(0, "", Style::Detail, &limit.message);
        }
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &self.limits, self)
    }
}

impl Summary for TimelineReport {
    fn write_view(&self, out: &mut dyn TextWriter) {
        let mut with_printed_undo = BTreeSet::new();

        for events in self.events.chunk_by(|(_, one), (_, next)| one.group().is_some() && one.group() == next.group()) {
            let (first_id, first) = &events[0];
            let title = match first.group() {
                Some(group) => group.title.clone(),
                None => format!("{}, {}", qualified_name(first_id), first.headline.title),
            };
            out.blank();
            write_headline(out, &first.headline, &title);

            for (id, event) in events {
                if event.group().is_some() {
                    write_group_member(out, id, event);
                }
                write_details(out, event, with_printed_undo.contains(id));
                if event.undo.is_some() {
                    with_printed_undo.insert(id);
                }
            }
        }

        out.blank();
        for warning in &self.warnings {
            out.paragraph(0, NOTE, Style::Warning, warning);
        }
        out.paragraph(0, "", Style::Detail, &self.closing);
    }

    /// The objects' reports printed nothing, since their events are in the timeline.
    fn needs_blank_line(&self, _follows_reports: bool) -> bool {
        false
    }
}

impl LastChangeReport {
    /// Two lines for `why`: the earlier value and when it ended, and the event that ended it.
    pub fn describe(&self, options: &TextOptions) -> [String; 2] {
        let value = match &self.previous {
            Some(value) => flow::redacted(value).to_string(),
            None if self.was_removed => cells::UNKNOWN.into(),
            None => "<absent>".into(),
        };
        let end = match self.headline.time {
            EventTime::At(time) => format!("{time:.0} ({})", cells::age(options.now, time)),
            bounds => format!("some time, {}", when(options, bounds)),
        };

        let action = if self.was_removed { "removed" } else { "set" };
        let cause = format!("{action} in {} {}", self.headline.title, who(&self.headline));
        [format!("{value} until {end}"), cause.trim_end().into()]
    }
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

fn qualified_name(id: &Identity) -> String {
    id.namespace.as_ref().map_or_else(|| id.reference(), |namespace| format!("{namespace}/{}", id.reference()))
}

fn write_headline(out: &mut dyn TextWriter, headline: &Headline, title: &str) {
    let time = Cell::detail(when(&out.options(), headline.time));
    out.title(&[time, Cell::new(Style::Heading, title), Cell::plain(who(headline))]);
}

/// The object's name, and the parts of its event's title that the group's headline lacks.
fn write_group_member(out: &mut dyn TextWriter, id: &Identity, event: &EventReport) {
    let mut parts = vec![id.reference()];
    parts.extend(event.created.then(|| "created".into()));
    parts.extend(event.deleted.then(|| "deleted".into()));

    let own_sources = event.headline.sources.iter().filter(|source| source.group.is_none());
    parts.extend(own_sources.filter_map(|source| source.title.clone()));
    out.paragraph(INDENT, "", Style::Heading, &parts.join(", "));
}

fn when(options: &TextOptions, time: EventTime) -> String {
    let clock = |time| clock(options, time);
    match time {
        EventTime::At(time) if options.absolute_times => clock(time),
        EventTime::At(time) => format!("{}  {}", clock(time), cells::age(options.now, time)),
        EventTime::Between(Some(earliest), Some(latest)) => format!("{} to {}", clock(earliest), clock(latest)),
        EventTime::Between(Some(earliest), None) => format!("after {}", clock(earliest)),
        EventTime::Between(None, Some(latest)) => format!("before {}", clock(latest)),
        EventTime::Between(None, None) => "time not recorded".into(),
    }
}

/// A terminal leaves today's date out.
fn clock(options: &TextOptions, time: Timestamp) -> String {
    let [day, today] = [time, options.now].map(|time| time.strftime("%F").to_string());
    let is_terminal = options.width.is_some() && !options.absolute_times;
    time.strftime(if is_terminal && day == today { "%TZ" } else { "%FT%TZ" }).to_string()
}

fn who(headline: &Headline) -> String {
    let candidates: Vec<_> = headline.author.candidates.iter().map(candidate).collect();
    match &candidates[..] {
        [] => {}
        [only] => return format!("perhaps by {only}"),
        several => return format!("by one of: {}", abridged(several, MOST_CANDIDATES)),
    }

    let user = headline.author.user.as_ref().map(|user| format!("by {}", person(user)));
    let tool = headline.manager.as_ref().or(headline.program.as_ref()).map(|name| format!("with {name}"));
    [user, tool].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn candidate(user: &UserReport) -> String {
    let tool = user.manager.as_ref().map(|manager| format!(" with {manager}")).unwrap_or_default();
    person(user) + &tool
}

fn person(user: &UserReport) -> String {
    let caller = user.caller.as_ref().map(|caller| format!(" ({caller})")).unwrap_or_default();
    let acting = user.impersonated.as_ref().map(|other| format!(" impersonating {other}")).unwrap_or_default();
    format!("{}{caller}{acting}", user.user)
}

/// Only an object's newest undo is printed, except with `-o wide`.
fn write_details(out: &mut dyn TextWriter, event: &EventReport, has_printed_undo: bool) {
    let is_wide = out.options().wide;
    write_changes(out, event);

    if !event.holds.is_empty() {
        let fields = abridged(&event.held_names, if is_wide { usize::MAX } else { MOST_HELD_FIELDS });
        out.paragraph(INDENT, "", Style::Detail, &format!("No values are kept. This manager now holds {fields}"));
    }
    if !event.webhooks.is_empty() {
        let sentence = format!("Changed on the way by webhook {}.", event.webhooks.join(", "));
        out.paragraph(INDENT, "", Style::Warning, &sentence);
    }
    for caveat in &event.caveats {
        out.paragraph(INDENT, "", Style::Detail, caveat);
    }

    if let Some(undo) = event.undo.as_ref().filter(|_| is_wide || !has_printed_undo) {
        write_undo(out, undo);
    }
}

fn write_changes(out: &mut dyn TextWriter, event: &EventReport) {
    let changes = &event.changes;
    if changes.is_empty() {
        if !event.changes_unknown && !event.created && !event.deleted {
            out.line(INDENT, Cell::detail("No field changed."));
        }
        return;
    }

    let most = if event.created && !out.options().wide { MOST_CREATED_FIELDS } else { usize::MAX };
    let rows = changes.iter().take(most).map(|change| Row {
        kind: cells::change_kind(change.kind),
        change,
        who: Cell::default(),
        remark: "".into(),
    });
    out.changes(&rows.collect::<Vec<_>>());

    if changes.len() > most {
        out.line(INDENT, Cell::detail(format!("and {}", counted(changes.len() - most, "more field"))));
    }
}

fn write_undo(out: &mut dyn TextWriter, undo: &Undo) {
    const LEAD: &str = "Undo: ";
    let notes = undo.notes.join(" ");

    match &undo.command {
        None => out.paragraph(INDENT, LEAD, Style::Plain, &notes),
        Some(command) => {
            out.command(INDENT, LEAD, command);
            if !notes.is_empty() {
                out.paragraph(INDENT + LEAD.len(), "", Style::Warning, &notes);
            }
        }
    }
}
