//! `-o yaml`: one YAML document for each object, as `show` prints it.

use super::printer::{Page, TextOptions};
use super::report::Report;
use super::{Chunk, Closing, Ending, Format};
use crate::redact::Secrets;

pub struct Yaml(pub TextOptions, pub Secrets);

impl Format for Yaml {
    fn render(&self, report: &Report) -> Chunk {
        let text = Page::of(self.0, |page| report.body.write_yaml(page, report, self.1));
        Chunk { text, ..Chunk::default() }
    }

    fn close(&self, _: &Ending) -> Closing {
        Closing::default()
    }

    fn is_data(&self) -> bool {
        true
    }
}
