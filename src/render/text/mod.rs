//! Reports for people: in colour and cut to fit on a terminal, whole and one line each in a pipe.

pub(super) mod changes;
mod contrast;
pub(super) mod drift;
mod field_rows;
mod fields;
mod history;
mod image;
mod line_diff;
mod list_diff;
mod outline;
mod plan;
mod rbac;
mod scan;
pub(super) mod sheet;
mod show;
pub(super) mod values;
pub(super) mod watch;
mod why;
pub(super) mod words;

use self::sheet::Sheet;
use super::printer::{Cell, Label, Look, Page};
use super::{Closing, Ending, Format, Piece};
use crate::report::{Brevity, Report, ReportBody, Summary};

pub struct Text(pub Look);

impl Format for Text {
    fn render(&self, report: &Report) -> Piece {
        let text = Page::of(self.0, |page| match &report.body {
            ReportBody::Show(show) => show::write(page, report, show),
            ReportBody::Why(answers) => why::write(page, report, answers),
            ReportBody::Change(change) => watch::line(page, &report.id, change),
            _ => write_report(page, report),
        });
        if text.is_empty() {
            return Piece::default();
        }

        let separator = if matches!(report.body, ReportBody::Change(_)) { "" } else { "\n" };
        Piece { text, separator, ..Piece::default() }
    }

    fn close(&self, ending: &Ending) -> Closing {
        let text = Page::of(self.0, |page| match ending.summary {
            Some(Summary::Watch(summary)) => watch::summary(page, summary),
            summary => summary.into_iter().for_each(|summary| write_summary(page, summary)),
        });

        // A watch is ended by Ctrl-C, which the terminal echoes.
        let follows_text = ending.has_pieces || matches!(ending.summary, Some(Summary::Watch(_)));
        let stands_alone = matches!(ending.summary, Some(Summary::Timeline(_)));
        if follows_text && !stands_alone && !text.is_empty() { format!("\n{text}").into() } else { text.into() }
    }

    fn is_data(&self) -> bool {
        false
    }

    fn brevity(&self) -> Brevity {
        if self.0.width.is_some() { Brevity::Brief } else { Brevity::Whole }
    }
}

/// The reports that can be written on any sheet.
pub(super) fn write_report(sheet: &mut dyn Sheet, report: &Report) {
    match &report.body {
        ReportBody::Drift(drift) => drift::write(sheet, report, drift),
        ReportBody::Plan(plan) => plan::write(sheet, report, plan),
        ReportBody::History(history) if !history.is_in_timeline => history::write(sheet, report, history),
        ReportBody::Findings(findings) => scan::findings(sheet, report, findings),
        _ => {}
    }
}

pub(super) fn write_summary(sheet: &mut dyn Sheet, summary: &Summary) {
    match summary {
        Summary::Totals { line, notes } => {
            sheet.notes(notes);
            sheet.heading(line);
        }
        Summary::Scan(summary) => scan::summary(sheet, summary),
        Summary::Timeline(summary) => history::timeline(sheet, summary),
        Summary::Watch(_) | Summary::Repairs(_) => {}
    }
}

fn name(report: &Report) -> Cell {
    Cell::new(Label::Heading, report.id.to_string())
}

fn deployer(sheet: &mut dyn Sheet, report: &Report) {
    report.deployer.iter().for_each(|deployer| sheet.paragraph(0, "", Label::Detail, &deployer.line));
}

/// An object's name, and what stands under it.
fn introduce(sheet: &mut dyn Sheet, report: &Report) {
    sheet.title(&[name(report)]);
    deployer(sheet, report);
    sheet.notes(&report.notes);
}
