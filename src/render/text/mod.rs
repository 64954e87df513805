//! Reports for people: in colour and cut to fit on a terminal, whole and one line each in a pipe.

mod changes;
pub(super) mod drift;
mod fields;
mod history;
mod line_diff;
mod outline;
mod plan;
mod scan;
mod show;
pub(super) mod watch;
mod why;
pub(super) mod words;

use super::printer::{Label, Look, Page};
use super::{Closing, Ending, Format, Piece};
use crate::report::{Report, ReportBody, Summary};

pub struct Text(pub Look);

impl Format for Text {
    fn render(&self, report: &Report) -> Piece {
        if matches!(&report.body, ReportBody::History(history) if history.is_in_timeline) {
            return Piece::default();
        }

        let text = Page::of(self.0, |page| match &report.body {
            ReportBody::Show(show) => show::write(page, report, show),
            ReportBody::Drift(drift) => drift::write(page, report, drift),
            ReportBody::Plan(plan) => plan::write(page, report, plan),
            ReportBody::Why(answers) => why::write(page, report, answers),
            ReportBody::History(history) => history::write(page, report, history),
            ReportBody::Findings(findings) => scan::findings(page, report, findings),
            ReportBody::Change(change) => watch::line(page, &report.id, change),
            // Repairs are printed as a script.
            ReportBody::Repair(_) | ReportBody::Suggestions(_) => {}
        });

        let separator = if matches!(report.body, ReportBody::Change(_)) { "" } else { "\n" };
        Piece { text, separator, ..Piece::default() }
    }

    fn close(&self, ending: &Ending) -> Closing {
        let text = Page::of(self.0, |page| match ending.summary {
            Some(Summary::Totals { line, notes }) => {
                page.notes(notes);
                page.heading(line);
            }
            Some(Summary::Scan(summary)) => scan::summary(page, summary),
            Some(Summary::Watch(summary)) => watch::summary(page, summary),
            Some(Summary::Timeline(summary)) => history::timeline(page, summary),
            Some(Summary::Repairs(_)) | None => {}
        });

        // A watch is ended by Ctrl-C, which the terminal echoes.
        let follows_text = ending.has_pieces || matches!(ending.summary, Some(Summary::Watch(_)));
        let stands_alone = matches!(ending.summary, Some(Summary::Timeline(_)));
        if follows_text && !stands_alone && !text.is_empty() { format!("\n{text}").into() } else { text.into() }
    }

    fn is_data(&self) -> bool {
        false
    }
}

/// What stands under an object's name.
fn introduce(page: &mut Page, report: &Report) {
    report.deployer.iter().for_each(|deployer| page.paragraph(0, "", Label::Detail, &deployer.line));
    page.notes(&report.notes);
}
