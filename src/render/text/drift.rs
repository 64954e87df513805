//! An object's drift, and the totals of many.

use super::changes::{self, Row};
use super::page::{Page, Tone};
use super::words;
use crate::analysis::drift::{Cause, Change, Drift, Kind, NextApply, Source};
use crate::render::Privacy;

pub fn write(page: &mut Page, drift: &Drift, privacy: &Privacy) {
    let ignored =
        if drift.ignored > 0 { format!(" ({} left out by your filters)", drift.ignored) } else { String::new() };
    match &drift.baseline {
        None => page.paragraph(0, "", Tone::Faint, "Drift: no baseline to compare with."),
        Some((source, title)) if drift.changes.is_empty() => {
            let verdict = match source {
                Source::Applier => format!("No edits beside {title}, whose declared values are unknown{ignored}."),
                _ if drift.ignored > 0 => format!("No other drift from {title}{ignored}."),
                _ if drift.partial => format!("No difference from {title} in what could be compared."),
                _ => format!("No drift from {title}."),
            };
            page.paragraph(0, "", Tone::Good, &verdict);
        }
        Some((_, title)) => {
            let count = |kind: Kind| (drift.changes.iter().filter(|change| change.kind == kind).count(), kind.name());
            let counts: Vec<_> =
                Kind::ALL.map(count).iter().filter(|(n, _)| *n > 0).map(|(n, kind)| format!("{n} {kind}")).collect();
            page.heading(format!("Drift from {title}: {}{ignored}", counts.join(", ")));
            let rows: Vec<_> = drift.changes.iter().map(|change| row(page, change)).collect();
            changes::write(page, privacy, &rows);
        }
    }
    page.notes(0, &drift.notes);
}

fn row<'a>(page: &Page, change: &'a Change) -> Row<'a> {
    let look = &page.look;
    let tone = match change.kind {
        Kind::Changed | Kind::Edited => Tone::Caution,
        Kind::Added => Tone::Good,
        Kind::Removed => Tone::Bad,
    };
    let owned = |why: &str| words::owners(look, &change.owners).and(look.plain(format!(" still owns it: {why}")));
    let who = match change.cause {
        None => words::owners(look, &change.owners),
        Some(Cause::NotRecorded) => look.faint("author not recorded"),
        Some(Cause::Admission) => owned("probably admission"),
        Some(Cause::AdmissionOrOtherManifest) => owned("probably admission, or it applied another manifest"),
    };
    let remark = next_apply(change);
    Row {
        verb: look.cell(tone, change.kind.name()),
        path: &change.path,
        before: change.declared.as_ref(),
        after: change.live.as_ref(),
        who,
        remark,
    }
}

pub fn next_apply(change: &Change) -> &'static str {
    match change.next_apply {
        NextApply::Reverts if change.path.is_empty() => "next apply creates it",
        NextApply::Reverts => "next apply reverts it",
        NextApply::Conflicts => "next apply conflicts on it",
        NextApply::Leaves => "next apply leaves it in place",
        NextApply::Unknown => "next apply leaves it, unless the manifest sets it",
    }
}

#[derive(Default)]
pub struct Totals {
    pub clean: usize,
    pub drifted: usize,
    pub not_compared: usize,
    /// Of the clean ones, those compared only in part or only for edits.
    pub partly_compared: usize,
}

pub fn totals(page: &mut Page, totals: &Totals) {
    let Totals { clean, drifted, not_compared, partly_compared } = totals;
    let partly =
        if *partly_compared > 0 { format!(" ({partly_compared} compared only in part)") } else { String::new() };
    let why = if *not_compared > 0 { " (no baseline)" } else { "" };
    page.heading(format!("{clean} clean{partly}, {drifted} drifted, {not_compared} not compared{why}"));
}
