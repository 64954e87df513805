//! Prints events on a terminal as a log: a line or a few for each, with the newest last, beside the prompt.
//!
//! A line has the time, the user, the tool and what happened. `text.rs` has the view that leaves nothing out.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::event::EventTime;
use super::groups::{Group, Member, Weight, by_weight};
use super::report::{EventReport, Headline};
use super::sources::EventGroup;
use super::sources::baseline::GENERAL_CAVEATS;
use super::sources::syncs::MAY_FOLLOW_SYNC;
use crate::deployers::kubectl::{REVERT_MANAGER, command_of};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::output::cells;
use crate::output::changes::values::ValueDiff;
use crate::output::printer::{Cell, Page, Style, truncate};
use crate::redact::Redacted;

const GAP: usize = 2;
const TIME_WIDTH: usize = "14:20:00".len();
/// A longer name overflows, and does not widen its column.
const MOST_NAME_WIDTH: usize = 17;
/// With less room beside the names, further lines start under them.
const LEAST_DETAIL_WIDTH: usize = 40;
const MOST_LINES_OF_A_VALUE: usize = 6;
const MOST_NAMED_OBJECTS: usize = 3;
const DECLARED_MARK: &str = " *";

/// What a log is about, which decides how much it says of each event.
#[derive(Clone, Copy)]
pub enum Subject<'s> {
    /// This object, which its own lines need not name, and its configuration.
    Object(&'s Identity),
    /// Many objects. Those in this namespace, which was asked about, need not name it.
    Many(Option<&'s str>),
}

impl Subject<'_> {
    fn most_details(self) -> usize {
        match self {
            Self::Object(_) => 12,
            Self::Many(_) => 5,
        }
    }
}

/// Prints the groups, and returns the sentences that explain the marks in them.
pub fn write(page: &mut Page, groups: &[Group], subject: Subject, screen_width: usize) -> Vec<String> {
    let mut namespaces: BTreeSet<_> = members(groups).filter_map(|(id, _)| id.namespace.as_deref()).collect();
    if let Subject::Many(asked_about) = subject {
        namespaces.extend(asked_about);
    }
    let names = Names { subject, has_namespaces: namespaces.len() > 1 };
    let rows = rows(groups, &names);

    let mut log = Log::new(page, &rows, subject, screen_width);
    let mut heading = today(log.page.options.now);
    for row in &rows {
        let own_heading = if row.is_undated { "Time not recorded:".into() } else { today(row.day) };
        if own_heading != heading {
            log.page.blank();
            log.page.line(0, Cell::new(Style::Heading, own_heading.clone()));
            heading = own_heading;
        }
        log.write_row(row);
    }

    let mut legend = Vec::new();
    if !rows.is_empty() {
        legend.push(format!("Times are in UTC, where it is now {}.", log.page.options.now.strftime("%R")));
    }
    if members(groups).any(|(_, event)| event.summary.is_dated_by_last_write) {
        legend.push("An edit has the time of its tool's last write to the object.".into());
    }
    for (mark, meaning) in [('<', "no later than"), ('>', "no earlier than")] {
        if rows.iter().any(|row| row.time.text().starts_with(mark)) {
            legend.push(format!("{mark} means \"{meaning}\"."));
        }
    }
    if log.has_marked_declared {
        legend.push("* The old value is the declared one: other edits may lie between.".into());
    }
    legend
}

fn members<'g>(groups: &'g [Group]) -> impl Iterator<Item = Member<'g>> {
    groups.iter().flat_map(|group| group.members.iter().copied())
}

fn today(time: Timestamp) -> String {
    time.strftime("%F").to_string()
}

/// One group, before it is fitted to the screen.
struct Row<'e> {
    time: Cell,
    day: Timestamp,
    is_undated: bool,
    user: Cell,
    tool: Cell,
    title: Cell,
    details: Vec<Detail<'e>>,
    /// These are printed however many details there are.
    remarks: Vec<(Style, String)>,
}

/// A line under a row's title.
enum Detail<'e> {
    Change { object: Cell, change: &'e Redacted<Change>, is_declared: bool },
    Text(Cell),
}

/// An autoscaler can scale all day, so only its last scaling of each object is a row.
fn rows<'e>(groups: &[Group<'e>], names: &Names) -> Vec<Row<'e>> {
    let mut scalings = HashMap::<_, (usize, usize)>::new();
    for (position, group) in groups.iter().enumerate() {
        if let [(id, event)] = group.members[..]
            && event.summary.is_by_autoscaler
        {
            let (count, last) = scalings.entry(id).or_default();
            (*count, *last) = (*count + 1, position);
        }
    }

    let mut rows = Vec::new();
    for (position, group) in groups.iter().enumerate() {
        let mut row = Row::of(group, names);
        if let [(id, event)] = group.members[..]
            && let Some(&(count, last)) = scalings.get(id).filter(|_| event.summary.is_by_autoscaler)
        {
            if position != last {
                continue;
            }
            row.remarks.extend((count > 1).then(|| (Style::Detail, format!("The last of {count} scalings."))));
        }
        rows.push(row);
    }
    rows
}

impl<'e> Row<'e> {
    fn of(group: &Group<'e>, names: &Names) -> Self {
        let first = group.first();
        let mut row = Self {
            time: time_cell(first),
            day: first.sort_time,
            is_undated: group.is_undated(),
            user: user_cell(group.headline()),
            tool: tool_cell(group),
            title: Cell::default(),
            details: Vec::new(),
            remarks: Vec::new(),
        };

        match group.members[..] {
            [member] if group.deploy().is_none() => row.describe_event(member, names),
            _ => row.describe_deploy(group, names),
        }
        row.remarks.extend(group.members.iter().filter_map(|member| pods_remark(*member, group, names)));
        if row.is_undated {
            row.remarks.extend(bounds(first.headline.time).map(|bounds| (Style::Detail, bounds)));
        }
        row
    }

    fn describe_event(&mut self, (id, event): Member<'e>, names: &Names) {
        let is_restart = event.is_restart();
        let is_revert = event.headline.manager.as_deref() == Some(REVERT_MANAGER);
        let what = match event.object_change {
            Some(kind) if event.is_hand_made => cells::change_kind(kind).and(Cell::plain(" by hand")),
            Some(kind) => cells::change_kind(kind).and(deleted_with(event)),
            None if is_restart => Cell::plain("restarted"),
            None if event.changes_unknown => Cell::detail("written; no record has the values"),
            None if event.changes.is_empty() && is_revert => Cell::detail("gave its fields to the deployer"),
            None if event.changes.is_empty() => Cell::detail("no field changed"),
            None => match event.summary.back_to_rollout.filter(|_| !names.is_subject(id)) {
                Some(number) => Cell::plain(format!("back to rollout {number}")),
                None => Cell::default(),
            },
        };
        self.title = joined([names.of_single(id, event), what]);

        // The fields of a whole object would fill the screen. One that was made again shows how it differs.
        let mut changes = if is_restart { Vec::new() } else { by_weight(event) };
        if event.object_change.is_some() && matches!(names.subject, Subject::Many(_)) {
            changes.retain(|change| event.created && event.declared_before.contains(&change.path));
        }
        self.details.extend(changes.into_iter().map(|change| Detail::of(Cell::default(), change, event)));
        self.add_caveats(event);
    }

    fn describe_deploy(&mut self, group: &Group<'e>, names: &Names) {
        let is_changed = |event: &EventReport| !matches!(Weight::of_event(event), Weight::Nothing);
        let changed: Vec<_> = group.members.iter().copied().filter(|(_, event)| is_changed(event)).collect();

        let count = counted(changed.len(), "object");
        let title = match (group.deploy(), names.subject) {
            (None, _) if changed.is_empty() => {
                format!("no field changed in {}", counted(group.members.len(), "object"))
            }
            (None, _) => count,
            (Some(deploy), Subject::Object(_)) => deploy.title.clone(),
            (Some(deploy), Subject::Many(_)) if changed.is_empty() => {
                format!("{}: no known change", names.of_deploy(deploy))
            }
            (Some(deploy), Subject::Many(_)) => format!("{}: {count}", names.of_deploy(deploy)),
        };
        let has_failed = group.deploy().is_some_and(|deploy| deploy.has_failed);
        self.title = Cell::new(if has_failed { Style::Failure } else { Style::Heading }, title);

        for (id, event) in &group.members {
            let refusal = event.summary.refusal.map(|why| Cell::new(Style::Failure, format!("not written: {why}")));
            let dropped = event.summary.only_drops_object.then(|| Cell::plain("no longer declared"));
            self.details.extend(refusal.or(dropped).map(|what| Detail::Text(joined([names.of(id), what]))));
        }

        let mut details = changes_of_deploy(&changed, names);
        details.extend(whole_objects_of_deploy(&changed, names));
        details.sort_by_key(|(weight, _)| *weight);
        self.details.extend(details.into_iter().map(|(_, detail)| detail));

        for (id, event) in changed {
            if names.is_subject(id) {
                self.add_caveats(event);
            } else if event.caveats.iter().any(|caveat| caveat == MAY_FOLLOW_SYNC) {
                self.remarks.push((Style::Warning, format!("{}: {MAY_FOLLOW_SYNC}", names.of(id).text())));
            }
        }
    }

    fn add_caveats(&mut self, event: &EventReport) {
        if !event.webhooks.is_empty() {
            self.remarks.push((Style::Warning, event.webhook_sentence()));
        }
        let own = event.caveats.iter().filter(|caveat| !GENERAL_CAVEATS.contains(&caveat.as_str()));
        self.remarks.extend(own.map(|caveat| (Style::Detail, caveat.clone())));
    }
}

/// A change that several objects share, as they do a chart's label, is one line.
fn changes_of_deploy<'e>(members: &[Member<'e>], names: &Names) -> Vec<(Weight, Detail<'e>)> {
    let mut shared: Vec<(&Redacted<Change>, Vec<Member>)> = Vec::new();
    let mut positions = HashMap::new();

    for &member @ (_, event) in members.iter().filter(|(_, event)| event.object_change.is_none()) {
        for change in &event.changes {
            let last_step = change.path.last().filter(|_| Weight::of(change) == Weight::Metadata);
            let key = last_step.map(|step| (step.name(), ValueDiff::new(change, None).cell(usize::MAX).text()));
            let position = key.map_or(shared.len(), |key| *positions.entry(key).or_insert(shared.len()));

            if position == shared.len() {
                shared.push((change, Vec::new()));
            }
            if shared[position].1.last().is_none_or(|(last, _)| *last != member.0) {
                shared[position].1.push(member);
            }
        }
    }

    let detail = |(change, members): (&'e Redacted<Change>, Vec<Member>)| {
        let (id, event) = members[0];
        let object =
            if members.len() > 1 { Cell::plain(counted(members.len(), "object")) } else { names.of_member(id) };
        (Weight::of(change), Detail::of(object, change, event))
    };
    shared.into_iter().map(detail).collect()
}

type EventTest = fn(&EventReport) -> bool;

/// A line each for the objects that were deleted, created, or written with values that are not kept.
fn whole_objects_of_deploy<'e>(members: &[Member], names: &Names) -> Vec<(Weight, Detail<'e>)> {
    let lines: [(Weight, Cell, EventTest); 4] = [
        (Weight::Deletion, cells::change_kind(ChangeKind::Deleted), |_| true),
        (Weight::Creation, cells::change_kind(ChangeKind::Created), |_| true),
        (Weight::Unknown, Cell::detail("wrote (values not recorded)"), |event| !event.summary.may_not_have_written),
        (Weight::Unknown, Cell::detail("perhaps written:"), |event| event.summary.may_not_have_written),
    ];

    let line = |(weight, verb, fits): (Weight, Cell, EventTest)| {
        let own = members.iter().filter(|(_, event)| Weight::of_event(event) == weight && fits(event));
        let own: Vec<_> = own.map(|(id, _)| names.of(id).text()).collect();
        let objects = match &own[..] {
            [] => return None,
            _ if weight == Weight::Creation && own.len() > MOST_NAMED_OBJECTS => counted(own.len(), "object"),
            _ => abridged(&own, MOST_NAMED_OBJECTS),
        };
        Some((weight, Detail::Text(verb.and(Cell::plain(format!(" {objects}"))))))
    };
    lines.into_iter().filter_map(line).collect()
}

fn pods_remark((id, event): Member, group: &Group, names: &Names) -> Option<(Style, String)> {
    let pods = event.pods.as_ref()?;
    let is_stale = !pods.started_before.is_empty();
    let sentence = match group.deploy() {
        Some(_) if !is_stale => return None,
        Some(_) => format!("{}: {}", names.of(id).text(), pods.sentence()),
        None => pods.sentence(),
    };
    Some((pods.style(), sentence))
}

impl<'e> Detail<'e> {
    fn of(object: Cell, change: &'e Redacted<Change>, event: &EventReport) -> Self {
        let has_both_values = change.before.is_some() && change.after.is_some();
        Self::Change { object, change, is_declared: has_both_values && event.declared_before.contains(&change.path) }
    }
}

/// How objects are named in one log.
struct Names<'s> {
    subject: Subject<'s>,
    has_namespaces: bool,
}

impl Names<'_> {
    fn of(&self, id: &Identity) -> Cell {
        let namespace = id.namespace.as_ref().filter(|_| self.has_namespaces).map(|name| format!("{name}/"));
        Cell::plain(format!("{}{}/{}", namespace.unwrap_or_default(), id.kind.to_lowercase(), id.name))
    }

    fn is_subject(&self, id: &Identity) -> bool {
        matches!(self.subject, Subject::Object(own) if own == id)
    }

    fn of_member(&self, id: &Identity) -> Cell {
        if self.is_subject(id) { Cell::default() } else { self.of(id) }
    }

    /// The subject's own lines have the number of the rollout in place of its name.
    fn of_single(&self, id: &Identity, event: &EventReport) -> Cell {
        let name = if self.is_subject(id) { event.summary.rollout_title.clone() } else { Some(self.of(id).text()) };
        Cell::new(Style::Heading, name.unwrap_or_default())
    }

    fn of_deploy(&self, deploy: &EventGroup) -> String {
        let namespace =
            deploy.release.namespace.as_ref().filter(|_| self.has_namespaces).map(|name| format!("{name}/"));
        format!("{}{}, {}", namespace.unwrap_or_default(), deploy.release.name, deploy.title)
    }
}

fn deleted_with(event: &EventReport) -> Cell {
    let titles = event.headline.sources.iter().filter_map(|source| source.title.as_ref());
    titles.filter(|_| !event.created).fold(Cell::default(), |all, title| all.and(Cell::plain(format!(" {title}"))))
}

fn time_cell(event: &EventReport) -> Cell {
    Cell::detail(match event.headline.time {
        _ if event.is_undated => String::new(),
        EventTime::At(time) => time.strftime("%T").to_string(),
        EventTime::Between(_, Some(latest)) => format!("<{}", latest.strftime("%T")),
        EventTime::Between(Some(earliest), None) => format!(">{}", earliest.strftime("%T")),
        EventTime::Between(None, None) => "?".into(),
    })
}

fn bounds(time: EventTime) -> Option<String> {
    let clock = |time: Timestamp| time.strftime("%F %T").to_string();
    match (time.earliest(), time.latest()) {
        (Some(earliest), Some(latest)) => Some(format!("Between {} and {}.", clock(earliest), clock(latest))),
        (Some(earliest), None) => Some(format!("After {}.", clock(earliest))),
        (None, latest) => latest.map(|latest| format!("Before {}.", clock(latest))),
    }
}

fn user_cell(headline: &Headline) -> Cell {
    let mut candidates: Vec<_> = headline.author.candidates.iter().map(|one| one.describe()).collect();
    candidates.dedup();
    match &headline.author.user {
        Some(user) => Cell::plain(user.describe()),
        None if candidates.is_empty() => Cell::default(),
        None => {
            let in_doubt: Vec<_> = candidates.iter().map(|name| format!("{name}?")).collect();
            Cell::detail(abridged(&in_doubt, MOST_NAMED_OBJECTS))
        }
    }
}

fn tool_cell(group: &Group) -> Cell {
    let (headline, first) = (group.headline(), group.first());
    if let Some(deploy) = group.deploy() {
        return Cell::plain(deploy.command.clone());
    }
    if first.summary.is_by_autoscaler {
        return Cell::plain("autoscaler");
    }
    let name = headline.manager.as_ref().or(headline.program.as_ref());
    Cell::plain(name.map(|name| command_of(name, first.action())).unwrap_or_default())
}

fn joined(cells: impl IntoIterator<Item = Cell>) -> Cell {
    let present = cells.into_iter().filter(|cell| cell.width > 0);
    present.reduce(|all, next| all.and(Cell::plain(" ".repeat(GAP))).and(next)).unwrap_or_default()
}

/// The page, and the columns that all its rows share.
struct Log<'p> {
    page: &'p mut Page,
    screen_width: usize,
    most_details: usize,
    /// Of the time, the user and the tool.
    widths: [usize; 3],
    /// Where the lines under a title start.
    indent: usize,
    has_marked_declared: bool,
}

impl<'p> Log<'p> {
    fn new(page: &'p mut Page, rows: &[Row], subject: Subject, screen_width: usize) -> Self {
        let widest = |cell: fn(&Row) -> usize| rows.iter().map(cell).map(|width| width.min(MOST_NAME_WIDTH)).max();
        let [user, tool] = [widest(|row| row.user.width), widest(|row| row.tool.width)].map(Option::unwrap_or_default);
        let time = rows.iter().map(|row| row.time.width).fold(TIME_WIDTH, usize::max);
        let widths = [time, user, tool];

        let title_start = widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum();
        let has_room = screen_width >= title_start + LEAST_DETAIL_WIDTH;
        let indent = if has_room { title_start } else { time + GAP };
        Self { page, screen_width, most_details: subject.most_details(), widths, indent, has_marked_declared: false }
    }

    fn detail_width(&self) -> usize {
        self.screen_width.saturating_sub(self.indent)
    }

    /// What follows a title goes on its line if it is alone and fits.
    fn write_row(&mut self, row: &Row) {
        let start = [row.time.clone(), row.user.clone(), row.tool.clone()];
        let used = start.iter().zip(self.widths).map(|(cell, width)| cell.width.max(width));
        let room = self.screen_width.saturating_sub(used.filter(|width| *width > 0).map(|width| width + GAP).sum());

        let (mut title, mut details) = (row.title.clone(), &row.details[..]);
        if let [first, rest @ ..] = details
            && (rest.is_empty() || title.width == 0)
            && let Some(line) = self.one_line(title.clone(), first, room)
        {
            (title, details) = (line, rest);
        }

        if title.width <= room {
            self.page.row(0, &[&start[..], &[title]].concat(), &self.widths);
        } else {
            self.page.row(0, &start, &self.widths);
            self.write_wrapped(&title);
        }

        let shown = if details.len() > self.most_details + 1 { self.most_details } else { details.len() };
        details[..shown].iter().for_each(|detail| self.write_detail(detail));
        if shown < details.len() {
            self.write_wrapped(&Cell::detail(format!(
                "and {} (-o wide)",
                counted(details.len() - shown, "more change")
            )));
        }
        for (style, remark) in &row.remarks {
            self.page.paragraph(self.indent, "", *style, remark);
        }
    }

    fn write_wrapped(&mut self, cell: &Cell) {
        match cell.spans() {
            [first, ..] if cell.width > self.detail_width() => {
                self.page.paragraph(self.indent, "", first.style, &cell.text())
            }
            _ => self.page.line(self.indent, cell.clone()),
        }
    }

    /// `lead` and the whole detail, if they fit in `width`.
    fn one_line(&mut self, lead: Cell, detail: &Detail, width: usize) -> Option<Cell> {
        let (object, change, is_declared) = match detail {
            Detail::Text(text) => return Some(joined([lead, text.clone()])).filter(|line| line.width <= width),
            Detail::Change { object, change, is_declared } => (object, change, *is_declared),
        };

        let lead = joined([lead, object.clone(), field_cell(change)]);
        let left = width.checked_sub(lead.width + GAP + if is_declared { DECLARED_MARK.len() } else { 0 })?;
        let values = ValueDiff::new(change, Some(self.detail_width()));
        if !values.below.is_empty() || values.min_width() > left {
            return None;
        }
        Some(joined([lead, values.cell(left).and(self.mark(is_declared))]))
    }

    fn write_detail(&mut self, detail: &Detail) {
        if let Some(line) = self.one_line(Cell::default(), detail, self.detail_width()) {
            return self.page.line(self.indent, line);
        }
        let (object, change, is_declared) = match detail {
            Detail::Text(text) => return self.write_wrapped(text),
            Detail::Change { object, change, is_declared } => (object, change, *is_declared),
        };

        let mark = self.mark(is_declared);
        let (indent, width) = (self.indent + GAP, self.detail_width().saturating_sub(GAP));
        let values = ValueDiff::new(change, Some(width.saturating_sub(mark.width)));
        let name = joined([object.clone(), field_cell(change)]);
        if values.below.is_empty() {
            self.write_wrapped(&name);
            return self.page.line(indent, values.cell(width.saturating_sub(mark.width)).and(mark));
        }

        self.write_wrapped(&name.and(mark));
        for (style, line) in values.below.iter().take(MOST_LINES_OF_A_VALUE) {
            self.page.line(indent, Cell::new(*style, truncate(line, width)));
        }
        if let Some(more) = values.below.len().checked_sub(MOST_LINES_OF_A_VALUE).filter(|more| *more > 0) {
            self.page.line(indent, Cell::detail(format!("and {} (-o wide)", counted(more, "more line"))));
        }
    }

    fn mark(&mut self, is_declared: bool) -> Cell {
        self.has_marked_declared |= is_declared;
        Cell::detail(if is_declared { DECLARED_MARK } else { "" })
    }
}

/// The field's name, after the kind of change unless two values and an arrow say it.
fn field_cell(change: &Redacted<Change>) -> Cell {
    let verb = match change.kind {
        ChangeKind::Changed if change.before.is_some() => return Cell::code(&change.name),
        ChangeKind::Changed => Cell::new(Style::Changed, "set"),
        kind => cells::change_kind(kind),
    };
    verb.and(Cell::code(format!(" {}", change.name)))
}
