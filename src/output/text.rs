//! `-o table` and `-o wide`: text for people. On a terminal it has colour and is cut to fit. In a pipe nothing is cut,
//! and each row is one line.

use super::printer::{Page, TextOptions};
use super::report::{Report, Summary};
use super::{Chunk, Footer, Format, PathStyle, RunEnd};

pub struct Text(pub TextOptions);

impl Format for Text {
    fn render(&self, report: &Report) -> Chunk {
        let text = Page::render(self.0, |page| report.body.write_text(page, report));
        if text.is_empty() {
            return Chunk::default();
        }

        let separator = report.body.text_separator();
        Chunk { text, separator, ..Chunk::default() }
    }

    fn render_heading(&self, heading: &dyn Summary) -> Chunk {
        let separator = if heading.needs_blank_line(true) { "\n" } else { "" };
        Chunk { text: Page::render(self.0, |page| heading.write_text(page)), separator, ..Chunk::default() }
    }

    fn footer(&self, end: &RunEnd) -> Footer {
        let Some(summary) = end.summary else { return Footer::default() };

        let text = Page::render(self.0, |page| summary.write_text(page));
        let has_blank_line = !text.is_empty() && summary.needs_blank_line(end.has_chunks);
        if has_blank_line { format!("\n{text}").into() } else { text.into() }
    }

    fn is_machine_readable(&self) -> bool {
        false
    }

    fn path_style(&self) -> PathStyle {
        if self.0.width.is_some() { PathStyle::Brief } else { PathStyle::Whole }
    }
}
