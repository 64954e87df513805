//! `-o yaml`: one YAML document for each object, as `show` prints it.

use super::printer::{Page, TextOptions};
use super::report::Report;
use super::{Chunk, Footer, Format, RunEnd};
use crate::redact::Secrets;

pub struct Yaml(pub TextOptions, pub Secrets);

impl Format for Yaml {
    fn render(&self, report: &Report) -> Chunk {
        let text = Page::render(self.0, |page| report.body.write_yaml(page, report, self.1));
        Chunk { text, ..Chunk::default() }
    }

    fn footer(&self, _: &RunEnd) -> Footer {
        Footer::default()
    }

    fn is_machine_readable(&self) -> bool {
        true
    }
}
