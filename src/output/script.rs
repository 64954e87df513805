//! `-o script`: the shell script that `fix` prints. The command writes the comments and the commands.

use super::report::Report;
use super::{Chunk, Closing, Ending, Format};

pub struct Script;

impl Format for Script {
    fn render(&self, report: &Report) -> Chunk {
        report.body.to_script(report)
    }

    fn close(&self, ending: &Ending) -> Closing {
        match ending.summary {
            Some(summary) if ending.has_pieces => summary.to_script(&ending.held.concat()).into(),
            _ => Closing::default(),
        }
    }

    fn is_data(&self) -> bool {
        false
    }
}
