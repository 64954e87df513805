//! Prints one change as a line of text or of JSON.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::analysis::WatchedChange;
use super::fights::Fight;
use crate::model::Named;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::Identity;
use crate::model::problem::counted;
use crate::output::changes::values::ValueDiff;
use crate::output::manager::Manager;
use crate::output::printer::{Cell, Page, Style};
use crate::output::report::{Body, Report};
use crate::output::{cells, json};
use crate::redact::Redacted;
use crate::report::ReportBuilder;

/// Stands in place of an unknown author.
pub(super) const NOT_RECORDED: &str = "not recorded";
/// Only the kind of change is padded: lines are printed as they come, so no other column's width is known.
const COLUMN_WIDTHS: [usize; 5] = [0, 0, 7, 0, 0];
/// Of values that are too long for the line, and go below it.
const INDENT: usize = 4;

/// A [`WatchedChange`], ready to print. Each line of JSON stands alone, so it names its object and its context.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ChangeReport {
    #[serde(serialize_with = "with_milliseconds")]
    time: Timestamp,
    #[serde(flatten)]
    id: Identity,
    #[serde(flatten)]
    change: Redacted<Change>,
    #[serde(rename = "by")]
    author: Option<Manager>,
    owners_before: Vec<Manager>,
    owners_after: Vec<Manager>,
    #[serde(flatten)]
    fight: Option<FightReport>,
    /// The kubeconfig context.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<String>,
    /// Text leaves the name out when only one object is watched.
    #[serde(skip)]
    pub shows_object_name: bool,
    /// The field is only the key of a list item, about which another change says more. Text leaves the change out.
    #[serde(skip)]
    pub is_redundant: bool,
}

/// A [`Fight`], ready to print.
#[derive(Serialize)]
struct FightReport {
    #[serde(rename = "fight")]
    managers: Vec<String>,
    flips: usize,
    #[serde(skip)]
    description: String,
}

fn with_milliseconds<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}

impl ChangeReport {
    pub fn new(builder: &ReportBuilder, time: Timestamp, watched: &WatchedChange, fight: Option<&Fight>) -> Self {
        let fight = fight.map(|fight| FightReport {
            managers: fight.managers.iter().map(|owner| owner.manager.clone()).collect(),
            flips: fight.flips,
            description: describe_fight(fight),
        });
        Self {
            time,
            id: builder.id.clone(),
            change: builder.change(&watched.change),
            author: watched.author.as_ref().map(Manager::of),
            owners_before: Manager::all(&watched.owners_before),
            owners_after: Manager::all(&watched.owners_after),
            fight,
            context: builder.cluster_flags.context.clone(),
            shows_object_name: true,
            is_redundant: false,
        }
    }
}

impl Body for ChangeReport {
    fn write_text(&self, page: &mut Page, _report: &Report) {
        if self.is_redundant {
            return;
        }

        let (change, width) = (&self.change, page.options.width);
        let time = self.time.strftime(if width.is_some() { "%H:%M:%SZ" } else { "%Y-%m-%dT%H:%M:%SZ" });
        let values = ValueDiff::new(change, width.map(|width| width.saturating_sub(INDENT)));
        let before_and_after = if change.kind == ChangeKind::Ownership {
            cells::owners(&self.owners_before).and(Cell::plain(" -> ")).and(cells::owners(&self.owners_after))
        } else {
            values.cell(width.map_or(usize::MAX, |width| width / 2))
        };

        let cells = [
            Cell::detail(time.to_string()),
            if self.shows_object_name { object_name(&self.id) } else { Cell::default() },
            Cell::plain(change.kind.name()),
            if change.path.is_empty() { Cell::default() } else { Cell::new(Style::Heading, &change.name) },
            before_and_after,
            self.author.as_ref().map_or(Cell::detail(NOT_RECORDED), cells::owner),
            self.fight.as_ref().map(|fight| Cell::new(Style::Failure, &fight.description)).unwrap_or_default(),
        ];
        page.row(0, &cells, &COLUMN_WIDTHS);
        values.write_below(page, INDENT);
    }

    fn to_json(&self, _report: &Report) -> String {
        json::line(self)
    }

    fn text_separator(&self) -> &'static str {
        ""
    }
}

fn object_name(id: &Identity) -> Cell {
    let namespace = id.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
    Cell::plain(namespace + &id.reference())
}

pub(super) fn describe_fight(fight: &Fight) -> String {
    let managers: Vec<_> = fight.managers.iter().map(|owner| owner.label()).collect();
    format!("fight: {} ({})", managers.join(" vs "), counted(fight.flips, "flip"))
}
