//! An object's findings, and a scan's closing summary.

use super::words;
use crate::model::named::Named;
use crate::model::path::Path;
use crate::render::printer::{Cell, Label, Look, Page};
use crate::report::Report;
use crate::report::scan::{CensusRow, FindingCode, FindingReport, ScanSummary};

/// On a terminal. A pipe and `-o wide` get every path.
const MOST_PATHS: usize = 5;

pub fn findings(page: &mut Page, report: &Report, findings: &[FindingReport]) {
    page.heading(&report.id);
    super::introduce(page, report);

    for finding in findings {
        let label = if finding.code == FindingCode::Holds { Label::Plain } else { Label::Warning };
        page.paragraph(2, "", label, &format!("{}: {}", finding.code.name(), finding.message));
        paths(page, &finding.paths);
        page.line(4, Cell::detail(format!("Next: {}", finding.next)));
    }
}

fn paths(page: &mut Page, paths: &[Path]) {
    let is_abridged = page.look.width.is_some() && paths.len() > MOST_PATHS + 1;
    let (shown, rest) = paths.split_at(if is_abridged { MOST_PATHS } else { paths.len() });

    shown.iter().for_each(|path| page.line(4, Cell::plain(path.to_string())));
    if is_abridged {
        page.line(4, Cell::detail(format!("and {} more", rest.len())));
    }
}

pub fn summary(page: &mut Page, summary: &ScanSummary) {
    if !summary.managers.is_empty() {
        let mut rows = vec![Cell::header(&["MANAGER", "OBJECTS", "FIELDS", "LAST WRITE", "WHAT IT IS"])];
        rows.extend(summary.managers.iter().map(|row| census_row(&page.look, row)));
        page.table(&rows);
        page.blank();
    }
    page.heading(&summary.verdict);

    if !summary.unseen.is_empty() {
        page.paragraph(0, "", Label::Warning, "What it could not see:");
        summary.unseen.iter().for_each(|gap| page.paragraph(2, "- ", Label::Plain, gap));
    }
}

fn census_row(look: &Look, CensusRow { manager, objects, fields }: &CensusRow) -> Vec<Cell> {
    vec![
        words::owner(&manager.without_subresource()),
        Cell::plain(objects.to_string()),
        Cell::plain(fields.to_string()),
        Cell::plain(words::when(look, manager.time)),
        Cell::plain(&*manager.description),
    ]
}
