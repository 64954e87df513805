//! A line for each change, and the summary at the end.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::changes::Row;
use super::page::{Cell, Page, Tone};
use super::words;
use crate::analysis::change::Change;
use crate::analysis::fights::{Fight, Fights};
use crate::model::object::Identity;
use crate::model::problem::counted;
use crate::render::Privacy;

const NOT_RECORDED: &str = "not recorded";

/// `object` is left out when only one is watched.
pub fn line(
    page: &mut Page,
    time: Timestamp,
    object: Option<&Identity>,
    change: &Change,
    fight: Option<&Fight>,
    privacy: &Privacy,
) {
    let look = page.look;
    let time = time.strftime(if look.width.is_some() { "%H:%M:%SZ" } else { "%Y-%m-%dT%H:%M:%SZ" }).to_string();
    let (before, after) = (change.before.as_ref(), change.after.as_ref());
    let row = Row { verb: Cell::default(), path: &change.path, before, after, who: Cell::default(), remark: "" };
    let values = match change.verb {
        "ownership" => words::owners(&look, &change.owners_before)
            .and(look.plain(" -> "))
            .and(words::owners(&look, &change.owners_after)),
        _ => row.values(&look, privacy, look.width.map(|width| width / 2)),
    };
    let place = object.map(|id| {
        format!("{}{}", id.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default(), id.reference())
    });
    let cells = [
        look.faint(time),
        look.plain(place.unwrap_or_default()),
        look.plain(change.verb),
        look.cell(Tone::Strong, if change.path.is_empty() { String::new() } else { change.path.to_string() }),
        values,
        change.by.as_ref().map_or(look.faint(NOT_RECORDED), |owner| words::owner(&look, owner)),
        fight.map(|fight| look.cell(Tone::Bad, describe(fight))).unwrap_or_default(),
    ];
    page.row(0, &cells, &[0, 0, 7, 0, 0]);
    row.line_diff(page, privacy, 4);
}

fn describe(fight: &Fight) -> String {
    format!("fight: {} ({})", fight.managers.join(" vs "), counted(fight.flips, "flip"))
}

/// `writers` counts the changes by each manager; `None` stands for those with no known author.
pub fn summary(page: &mut Page, writers: &BTreeMap<Option<String>, usize>, fights: &Fights, gaps: usize) {
    let look = page.look;
    page.heading(format!(
        "Saw {} and {}.",
        counted(writers.values().sum(), "change"),
        counted(fights.all().count(), "fight")
    ));
    let row = |(name, count): (&Option<String>, &usize)| {
        vec![look.plain(count.to_string()), look.plain(name.as_deref().unwrap_or(NOT_RECORDED))]
    };
    page.columns(2, &writers.iter().map(row).collect::<Vec<_>>());
    for (id, path, fight) in fights.all() {
        page.paragraph(2, "", Tone::Bad, &format!("{} over {path} of {id}", describe(fight)));
    }
    if gaps > 0 {
        page.paragraph(
            0,
            "",
            Tone::Caution,
            &format!("The watch had {}, so it may have missed changes.", counted(gaps, "gap")),
        );
    }
}
