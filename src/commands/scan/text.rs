//! An object's findings, and a scan's closing summary.

use super::analysis::FindingCode;
use super::json;
use super::report::{CensusRow, FindingReport, ScanSummary};
use crate::model::Named;
use crate::output::printer::{Cell, Label, Page};
use crate::output::report::{Body, Report, Summary};
use crate::output::text::TextWriter;
use crate::output::{self, TextOptions, words};

/// On a terminal. A pipe and `-o wide` get every path.
const MOST_PATHS: usize = 5;

pub fn findings(out: &mut dyn TextWriter, report: &Report, findings: &[FindingReport]) {
    output::text::introduce(out, report);

    for finding in findings {
        let label = if finding.code == FindingCode::Holds { Label::Plain } else { Label::Warning };
        out.paragraph(2, "", label, &format!("{}: {}", finding.code.name(), finding.message));
        fields(out, &finding.fields);
        out.command(4, "Next: ", &finding.next);
    }
}

fn fields(out: &mut dyn TextWriter, paths: &[String]) {
    let is_abridged = out.look().width.is_some() && paths.len() > MOST_PATHS + 1;
    let (shown, rest) = paths.split_at(if is_abridged { MOST_PATHS } else { paths.len() });

    shown.iter().for_each(|path| out.line(4, Cell::code(path)));
    if is_abridged {
        out.line(4, Cell::detail(format!("and {} more", rest.len())));
    }
}

pub fn summary(out: &mut dyn TextWriter, summary: &ScanSummary) {
    if !summary.managers.is_empty() {
        let mut rows = vec![Cell::header(&["MANAGER", "OBJECTS", "FIELDS", "LAST WRITE", "WHAT IT IS"])];
        rows.extend(summary.managers.iter().map(|row| census_row(&out.look(), row)));
        out.table(&rows);
        out.blank();
    }
    out.heading(&summary.verdict);

    if !summary.unseen.is_empty() {
        out.paragraph(0, "", Label::Warning, "What it could not see:");
        summary.unseen.iter().for_each(|gap| out.paragraph(2, "- ", Label::Plain, gap));
    }
}

fn census_row(look: &TextOptions, CensusRow { manager, objects, fields }: &CensusRow) -> Vec<Cell> {
    vec![
        words::owner(&manager.without_subresource()),
        Cell::plain(objects.to_string()),
        Cell::plain(fields.to_string()),
        Cell::plain(words::when(look, manager.time)),
        Cell::plain(&*manager.description),
    ]
}

impl Body for Vec<FindingReport> {
    fn write_text(&self, page: &mut Page, report: &Report) {
        findings(page, report, self);
    }

    fn write_markdown(&self, out: &mut dyn TextWriter, report: &Report) {
        findings(out, report, self);
    }

    fn to_json(&self, report: &Report) -> String {
        output::json::object(report, &[], json::keys(self))
    }
}

impl Summary for ScanSummary {
    fn write_text(&self, page: &mut Page) {
        summary(page, self);
    }

    fn write_markdown(&self, out: &mut dyn TextWriter) {
        summary(out, self);
    }

    fn to_json(&self) -> Option<String> {
        Some(output::json::line(&json::summary(self)))
    }
}
