//! `-o script`: the shell script that `fix` prints. The command writes the comments and the commands.

use super::report::Report;
use super::{Chunk, Footer, Format, RunEnd};

pub struct Script;

impl Format for Script {
    fn render(&self, report: &Report) -> Chunk {
        report.body.to_script(report)
    }

    fn footer(&self, end: &RunEnd) -> Footer {
        match end.summary {
            Some(summary) if end.has_chunks => summary.to_script(&end.deferred.concat()).into(),
            _ => Footer::default(),
        }
    }

    fn is_machine_readable(&self) -> bool {
        false
    }
}
