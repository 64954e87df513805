//! An object's findings, and a scan's closing summary.

use super::sheet::Sheet;
use super::words;
use crate::model::named::Named;
use crate::render::printer::{Cell, Label, Look};
use crate::report::Report;
use crate::report::scan::{CensusRow, FindingCode, FindingReport, ScanSummary};

/// On a terminal. A pipe and `-o wide` get every path.
const MOST_PATHS: usize = 5;

pub fn findings(sheet: &mut dyn Sheet, report: &Report, findings: &[FindingReport]) {
    super::introduce(sheet, report);

    for finding in findings {
        let label = if finding.code == FindingCode::Holds { Label::Plain } else { Label::Warning };
        sheet.paragraph(2, "", label, &format!("{}: {}", finding.code.name(), finding.message));
        fields(sheet, &finding.fields);
        sheet.command(4, "Next: ", &finding.next);
    }
}

fn fields(sheet: &mut dyn Sheet, paths: &[String]) {
    let is_abridged = sheet.look().width.is_some() && paths.len() > MOST_PATHS + 1;
    let (shown, rest) = paths.split_at(if is_abridged { MOST_PATHS } else { paths.len() });

    shown.iter().for_each(|path| sheet.line(4, Cell::code(path)));
    if is_abridged {
        sheet.line(4, Cell::detail(format!("and {} more", rest.len())));
    }
}

pub fn summary(sheet: &mut dyn Sheet, summary: &ScanSummary) {
    if !summary.managers.is_empty() {
        let mut rows = vec![Cell::header(&["MANAGER", "OBJECTS", "FIELDS", "LAST WRITE", "WHAT IT IS"])];
        rows.extend(summary.managers.iter().map(|row| census_row(&sheet.look(), row)));
        sheet.table(&rows);
        sheet.blank();
    }
    sheet.heading(&summary.verdict);

    if !summary.unseen.is_empty() {
        sheet.paragraph(0, "", Label::Warning, "What it could not see:");
        summary.unseen.iter().for_each(|gap| sheet.paragraph(2, "- ", Label::Plain, gap));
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
