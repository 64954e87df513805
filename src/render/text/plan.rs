//! One object's plan, and the totals of many.

use std::sync::Arc;

use super::changes::{self, Row};
use super::page::{Cell, Page, Tone};
use super::words;
use crate::analysis::plan::{Change, Outcome, Plan, Stay, Way};
use crate::model::entry::Owner;
use crate::model::object::Identity;
use crate::model::problem::counted;
use crate::render::Privacy;

pub fn write(page: &mut Page, id: &Identity, plan: &Plan, privacy: &Privacy) {
    let look = page.look;
    let losses = plan.changes.iter().filter(|change| change.is_loss()).count();
    let (tone, verdict) = match plan.outcome {
        Outcome::Creates => (Tone::Good, "will be created".into()),
        Outcome::Invalid => (Tone::Bad, "invalid".into()),
        Outcome::Conflicts if plan.conflicts.is_empty() => (Tone::Bad, "conflicts".into()),
        Outcome::Conflicts => (Tone::Bad, counted(plan.conflicts.len(), "conflict")),
        Outcome::Applies if plan.fails_later => (Tone::Bad, "applies only in part, and only once".into()),
        Outcome::Applies if losses > 0 => {
            (Tone::Caution, format!("applies, and removes or resets {}", counted(losses, "field")))
        }
        Outcome::Applies if plan.changes.is_empty() => (Tone::Good, "applies, with no change".into()),
        Outcome::Applies => (Tone::Good, "applies".into()),
    };
    let estimate = look.cell(Tone::Caution, if plan.is_estimate { " (estimate)" } else { "" });
    page.line(0, look.cell(Tone::Strong, format!("{id}: ")).and(look.cell(tone, verdict)).and(estimate));
    page.notes(0, &privacy.notes(&plan.notes));
    if let Some(reason) = &plan.reason {
        page.paragraph(2, "", Tone::Plain, &privacy.scrub(reason));
    }
    let stay = |stay| stay_row(page, stay);
    let conflicts = plan.conflicts.iter().map(|conflict| Row {
        verb: look.cell(Tone::Bad, "conflict"),
        path: &conflict.path,
        before: conflict.live.as_ref(),
        after: conflict.wanted.as_ref(),
        who: words::owners(&look, &conflict.owners),
        remark: if conflict.equivalent { "equivalent values, spelled differently" } else { "" },
    });
    let changes_title = match plan.outcome {
        Outcome::Conflicts => "Changes, if forced",
        Outcome::Invalid => "Changes that it attempts",
        _ => "Changes",
    };
    let is_culprit = |stay: &&Stay| plan.culprits.iter().any(|culprit| culprit.path == stay.path);
    let sections: [(_, Vec<_>); 4] = [
        ("Invalid because these stay", plan.culprits.iter().map(stay).collect()),
        ("Conflicts (live -> wanted)", conflicts.collect()),
        (changes_title, change_rows(page, &plan.changes)),
        ("Stays, although the manifest lacks it", plan.stays.iter().filter(|s| !is_culprit(s)).map(stay).collect()),
    ];
    for (title, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
        page.blank();
        page.heading(title);
        changes::write(page, privacy, rows);
        if title.starts_with("Conflicts") {
            introduce(page, plan.conflicts.iter().flat_map(|conflict| &conflict.owners));
        }
    }
    if !plan.advice.is_empty() {
        page.blank();
        page.heading("Advice");
        plan.advice.iter().for_each(|advice| page.paragraph(2, "- ", Tone::Plain, advice));
    }
}

fn introduce<'a>(page: &mut Page, owners: impl Iterator<Item = &'a Arc<Owner>>) {
    let mut seen = Vec::new();
    for owner in owners {
        if !seen.contains(&owner) {
            seen.push(owner);
            page.line(2, page.look.faint("held by ").and(words::introduced(&page.look, owner)));
        }
    }
}

fn stay_row<'a>(page: &Page, stay: &'a Stay) -> Row<'a> {
    let who = words::owners(&page.look, &stay.owners);
    Row { verb: page.look.plain("stays"), path: &stay.path, before: stay.live.as_ref(), after: None, who, remark: "" }
}

/// Losses come first. A list item that comes or goes is one row, unless its fields have different owners.
fn change_rows<'a>(page: &Page, changes: &'a [Change]) -> Vec<Row<'a>> {
    let look = &page.look;
    let row = |change: &'a Change| {
        let (tone, verb) = match change.way {
            Way::Reset => (Tone::Bad, "reset"),
            _ if change.is_loss() => (Tone::Bad, change.verb()),
            _ if change.live.is_none() => (Tone::Good, change.verb()),
            _ => (Tone::Caution, change.verb()),
        };
        Row {
            verb: look.cell(tone, verb),
            path: &change.path,
            before: change.live.as_ref(),
            after: change.wanted.as_ref(),
            who: if change.live.is_some() { words::owners(look, &change.owners) } else { Cell::default() },
            remark: if change.way == Way::Overwrite { "overwritten with no conflict" } else { "" },
        }
    };
    let same_item =
        |a: &Change, b: &Change| a.item.as_ref().zip(b.item.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
    let mut groups: Vec<_> = changes.chunk_by(same_item).collect();
    groups.sort_by_key(|group| !group[0].is_loss());
    let rows_of = |group: &'a [Change]| {
        let owned = || group.iter().filter(|change| !change.owners.is_empty());
        let first = owned().next().unwrap_or(&group[0]);
        match first.item.as_deref().filter(|_| owned().all(|change| change.owners == first.owners)) {
            Some((path, item)) => {
                vec![Row {
                    path,
                    before: first.live.as_ref().map(|_| item),
                    after: first.wanted.as_ref().map(|_| item),
                    ..row(first)
                }]
            }
            None => group.iter().map(row).collect(),
        }
    };
    groups.into_iter().flat_map(rows_of).collect()
}

#[derive(Default)]
pub struct Totals {
    pub applies: usize,
    pub creates: usize,
    pub conflicts: usize,
    pub invalid: usize,
    /// Objects that lose a field which another manager wrote.
    pub destructive: usize,
    pub estimates: usize,
}

pub fn totals(page: &mut Page, totals: &Totals, applied_as: &str) {
    let Totals { applies, creates, conflicts, invalid, destructive, estimates } = totals;
    let mut line = format!(
        "{} {applied_as}: {applies} to apply, {creates} to create, {conflicts} with conflicts, {invalid} invalid",
        counted(applies + creates + conflicts + invalid, "object")
    );
    let extras = [(destructive, "losing other managers' fields"), (estimates, "estimated")];
    line.extend(extras.iter().filter(|(count, _)| **count > 0).map(|(count, what)| format!("; {count} {what}")));
    page.heading(line);
}
