//! Prints events in full, as a block each: in a pipe, with `-o wide` and in Markdown. A terminal gets `compact.rs`.
//!
//! Text ends with the newest event, as a log does. Markdown is read from the top, so it begins with it.

use std::collections::HashMap;

use jiff::Timestamp;

use super::compact::{self, Subject};
use super::event::EventTime;
use super::groups::{self, Group, Member, Weight, by_weight};
use super::report::{EventReport, Headline, HistoryReport, LastChangeReport, MOST_CANDIDATES, UserReport};
use super::timeline::TimelineReport;
use super::undo::Undo;
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::output::changes::Row;
use crate::output::printer::{Cell, Page, Style};
use crate::output::report::{Body, Report, Summary};
use crate::output::writer::{NOTE, TextWriter};
use crate::output::{self, TextOptions, cells, flow};

const INDENT: usize = 2;
const UNDO_LEAD: &str = "Undo: ";
const MOST_HELD_FIELDS: usize = 3;
/// Every field of an object that is created or deleted changes, so only the first few are listed.
const MOST_CREATED_FIELDS: usize = 8;

impl Body for HistoryReport {
    fn write_view(&self, out: &mut dyn TextWriter, report: &Report) {
        if !self.is_in_timeline {
            self.write_heading(out, report);
            write_blocks(out, &self.groups(report), Subject::Object(self.subject(report)), Order::NewestFirst);
            self.write_limits(out, Vec::new());
        }
    }

    fn write_text(&self, page: &mut Page, report: &Report) {
        if !self.is_in_timeline {
            self.write_heading(page, report);
            let groups = self.groups(report);
            let legend = write_log(page, &groups, Subject::Object(self.subject(report)));
            self.write_limits(page, legend);
            write_last_undo(page, &groups);
        }
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &self.limits, self)
    }
}

impl HistoryReport {
    /// The object whose events it has. For a Pod that is its workload.
    fn subject<'r>(&'r self, report: &'r Report) -> &'r Identity {
        self.pod.as_ref().map_or(&report.id, |pod| &pod.workload)
    }

    fn groups<'r>(&'r self, report: &'r Report) -> Vec<Group<'r>> {
        let own = self.events.iter().map(|event| (self.subject(report), event));
        let related = self.related.iter().flat_map(|one| one.events.iter().map(move |event| (&one.id, event)));
        groups::of(own.chain(related))
    }

    fn write_heading(&self, out: &mut dyn TextWriter, report: &Report) {
        out.title(&[report.title()]);
        if let Some(pod) = &self.pod {
            out.paragraph(0, "", Style::Plain, &pod.sentence);
        }
        out.notes(&report.notes);
        out.blank();
    }

    fn write_limits(&self, out: &mut dyn TextWriter, legend: Vec<String>) {
        out.blank();
        if self.events.is_empty() && self.related.iter().all(|related| related.events.is_empty()) {
            out.paragraph(0, "", Style::Plain, "No event was found.");
        }
        for sentence in legend.iter().chain(self.limits.iter().map(|limit| &limit.message)) {
            out.paragraph(0, "", Style::Detail, sentence);
        }
    }
}

impl Summary for TimelineReport {
    fn write_view(&self, out: &mut dyn TextWriter) {
        self.write_heading(out);
        write_blocks(out, &self.groups(), Subject::Many(self.namespace.as_deref()), Order::NewestFirst);
        self.write_closing(out, Vec::new());
    }

    fn write_text(&self, page: &mut Page) {
        self.write_heading(page);
        let groups = self.groups();
        let legend = write_log(page, &groups, Subject::Many(self.namespace.as_deref()));
        self.write_closing(page, legend);
        write_last_undo(page, &groups);
    }

    /// The objects' reports printed nothing, since their events are in the timeline.
    fn needs_blank_line(&self, _follows_reports: bool) -> bool {
        false
    }
}

impl TimelineReport {
    fn groups(&self) -> Vec<Group<'_>> {
        groups::of(self.events.iter().map(|(id, event)| (id, event)))
    }

    fn write_heading(&self, out: &mut dyn TextWriter) {
        self.heading.iter().for_each(|heading| out.heading(heading));
        out.blank();
    }

    fn write_closing(&self, out: &mut dyn TextWriter, legend: Vec<String>) {
        out.blank();
        for warning in &self.warnings {
            out.paragraph(0, NOTE, Style::Warning, warning);
        }
        for sentence in legend.iter().chain([&self.closing]) {
            out.paragraph(0, "", Style::Detail, sentence);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    OldestFirst,
    NewestFirst,
}

/// Returns the sentences that explain the marks of a compact log.
fn write_log(page: &mut Page, groups: &[Group], subject: Subject) -> Vec<String> {
    match page.options.width {
        Some(width) => compact::write(page, groups, subject, width),
        None => {
            write_blocks(page, groups, subject, Order::OldestFirst);
            Vec::new()
        }
    }
}

/// A compact log has no undo among its lines, so it ends with that of its newest event that has one. A restart
/// is seldom the cause of anything, and cannot be taken back.
fn write_last_undo(page: &mut Page, groups: &[Group]) {
    let mut with_undo = groups.iter().rev().filter_map(|group| {
        let mut members = group.members.iter().filter(|(_, event)| !event.is_restart());
        members.find_map(|&(id, event)| Some((id, event, event.undo.as_ref()?)))
    });
    let Some((id, event, undo)) = with_undo.next().filter(|_| page.options.width.is_some()) else { return };

    // A rollback is most often the repair, and the last line must not offer to break things again.
    let offers_undo = event.summary.back_to_rollout.is_none() || event.summary.is_by_deployer;
    page.blank();
    if offers_undo && undo.command.is_some() {
        let lead =
            event.headline.time.exact().map_or(UNDO_LEAD.into(), |time| format!("Undo {}: ", time.strftime("%T")));
        write_undo(page, 0, &lead, undo);
    } else if offers_undo {
        page.paragraph(0, "", Style::Plain, &format!("No undo for {}: {}", id.reference(), undo.notes.join(" ")));
    }

    if !offers_undo || with_undo.any(|(.., earlier)| earlier.command.is_some() && earlier.command != undo.command) {
        page.paragraph(0, "", Style::Detail, "-o wide says which events can be undone, and how.");
    }
}

/// Only an object's newest undo is printed, except with `-o wide`.
fn write_blocks(out: &mut dyn TextWriter, groups: &[Group], subject: Subject, order: Order) {
    let members = groups.iter().flat_map(|group| &group.members);
    let newest_undos: HashMap<_, _> = members.filter(|(_, event)| event.undo.is_some()).copied().collect();
    let is_wide = out.options().wide;
    let has_undo = |(id, event): Member| is_wide || newest_undos.get(id).is_some_and(|own| std::ptr::eq(*own, event));

    let mut groups: Vec<_> = groups.iter().collect();
    if order == Order::NewestFirst {
        groups.reverse();
    }

    let mut was_undated = false;
    for group in groups {
        out.blank();
        if group.is_undated() != was_undated {
            was_undated = group.is_undated();
            out.heading(if was_undated { "Time not recorded:" } else { "In order of time:" });
            out.blank();
        }
        write_block(out, group, subject, &has_undo);
    }
}

fn write_block(out: &mut dyn TextWriter, group: &Group, subject: Subject, has_undo: &dyn Fn(Member) -> bool) {
    let single_title = match (&group.members[..], subject) {
        ([(id, event)], Subject::Object(own)) if *id == own => Some(event.headline.title.clone()),
        ([(id, event)], Subject::Object(_)) => Some(format!("{}, {}", id.reference(), event.headline.title)),
        ([(id, event)], Subject::Many(_)) if group.deploy().is_none() => {
            Some(format!("{}, {}", qualified_name(id), event.headline.title))
        }
        _ => None,
    };
    let title = single_title.clone().unwrap_or_else(|| group_title(group));
    write_headline(out, group.first().headline.time, &title, group.headline());

    // A failed revision is an event of every object that it declares.
    let has_news = |(_, event): &&Member| {
        Weight::of_event(event) != Weight::Nothing || event.summary.refusal.is_some() || event.summary.only_drops_object
    };
    let mut members: Vec<_> = group.members.iter().filter(has_news).collect();
    if members.is_empty() {
        members.push(&group.members[0]);
    }

    for &member @ (id, event) in members {
        if single_title.is_none() {
            write_group_member(out, id, event, subject);
        }
        write_details(out, event, has_undo(member));
    }
}

fn group_title(group: &Group) -> String {
    let mut sources = group.members[0].1.headline.sources.iter();
    let named = sources.find_map(|source| source.group.as_ref().zip(source.title.as_ref()));

    named.map_or(counted(group.members.len(), "object"), |(deploy, title)| {
        let namespace = deploy.release.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
        format!("{namespace}{}, {title}", deploy.release.name)
    })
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

        let action = match &self.previous {
            _ if self.was_removed => "removed",
            Some(_) => "replaced",
            None => "added",
        };
        let cause = format!("{action} in {} {}", self.headline.title, who(&self.headline));
        let doubt = if self.is_declared { ", as declared; other edits may lie between" } else { "" };
        [format!("{value} until {end}{doubt}"), cause.trim_end().into()]
    }
}

fn qualified_name(id: &Identity) -> String {
    id.namespace.as_ref().map_or_else(|| id.reference(), |namespace| format!("{namespace}/{}", id.reference()))
}

fn write_headline(out: &mut dyn TextWriter, time: EventTime, title: &str, headline: &Headline) {
    let time = Cell::detail(when(&out.options(), time));
    out.title(&[time, Cell::new(Style::Heading, title), Cell::plain(who(headline))]);
}

/// The object's name, and the parts of its event's title that the group's headline lacks.
fn write_group_member(out: &mut dyn TextWriter, id: &Identity, event: &EventReport, subject: Subject) {
    let is_elsewhere =
        matches!(subject, Subject::Many(Some(asked_about)) if id.namespace.as_deref() != Some(asked_about));
    let mut parts = vec![if is_elsewhere { qualified_name(id) } else { id.reference() }];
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

    let user = headline.author.user.as_ref().map(|user| format!("by {}", user.describe()));
    let tool = headline.manager.as_ref().or(headline.program.as_ref()).map(|name| format!("with {name}"));
    [user, tool].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn candidate(user: &UserReport) -> String {
    let tool = user.manager.as_ref().map(|manager| format!(" with {manager}")).unwrap_or_default();
    user.describe() + &tool
}

fn write_details(out: &mut dyn TextWriter, event: &EventReport, has_undo: bool) {
    let is_wide = out.options().wide;
    write_changes(out, event);

    if !event.holds.is_empty() {
        let fields = abridged(&event.held_names, if is_wide { usize::MAX } else { MOST_HELD_FIELDS });
        out.paragraph(INDENT, "", Style::Detail, &format!("No values are kept. This manager now holds {fields}"));
    }
    if !event.webhooks.is_empty() {
        out.paragraph(INDENT, "", Style::Warning, &event.webhook_sentence());
    }
    if event.is_hand_made {
        out.paragraph(INDENT, "", Style::Warning, "It was made by hand, and nothing deploys it.");
    }
    if let Some(pods) = &event.pods {
        out.paragraph(INDENT, "", pods.style(), &pods.sentence());
    }
    for caveat in &event.caveats {
        out.paragraph(INDENT, "", Style::Detail, caveat);
    }

    if let Some(undo) = event.undo.as_ref().filter(|_| has_undo) {
        write_undo(out, INDENT, UNDO_LEAD, undo);
    }
}

fn write_changes(out: &mut dyn TextWriter, event: &EventReport) {
    let changes = by_weight(event);
    if changes.is_empty() {
        if !event.changes_unknown && event.object_change.is_none() {
            // With no request, only two manifests were compared.
            let is_by_manifests = event.group().is_some() && event.verb.is_none() && event.caveats.is_empty();
            let doubt = "It declared nothing new, but can have put a hand edit back.";
            out.line(INDENT, Cell::detail(if is_by_manifests { doubt } else { "No field changed." }));
        }
        return;
    }

    let most = if event.object_change.is_some() && !out.options().wide { MOST_CREATED_FIELDS } else { usize::MAX };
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

fn write_undo(out: &mut dyn TextWriter, indent: usize, lead: &str, undo: &Undo) {
    let notes = undo.notes.join(" ");

    match &undo.command {
        None => out.paragraph(indent, lead, Style::Plain, &notes),
        Some(command) => {
            out.command(indent, lead, command);
            if !notes.is_empty() {
                out.paragraph(indent + lead.len(), "", Style::Warning, &notes);
            }
        }
    }
}
