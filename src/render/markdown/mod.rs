//! Reports as a comment on a pull request: the views of text, on another sheet.

mod comment;
mod inline;

use self::comment::Comment;
use super::printer::{Label, Look};
use super::text::sheet::Sheet;
use super::text::{write_report, write_summary};
use super::{Closing, Ending, Format, Piece};
use crate::model::problem::{Problem, counted};
use crate::report::{Brevity, Report};

/// GitHub refuses a comment of more than 65,536 characters. The rest is for the words on what was left out.
const MOST_BYTES: usize = 60_000;
/// For one object, and for the ending. One of them cannot crowd out all the others.
const MOST_BYTES_OF_A_PART: usize = 15_000;
const MOST_PROBLEMS: usize = 5;

pub struct Markdown(pub Look);

impl Format for Markdown {
    fn render(&self, report: &Report) -> Piece {
        let text = Comment::of(self.0, MOST_BYTES_OF_A_PART, |comment| write_report(comment, report));
        Piece { separator: if text.is_empty() { "" } else { "\n" }, text, ..Piece::default() }
    }

    fn close(&self, ending: &Ending) -> Closing {
        let room = if ending.has_pieces { MOST_BYTES_OF_A_PART } else { MOST_BYTES };
        let text = Comment::of(self.0, room, |comment| {
            problems(comment, ending.problems);
            if ending.pieces_left_out > 0 {
                let objects = counted(ending.pieces_left_out, "more object");
                comment
                    .heading(&format!("{objects} did not fit in a comment. Run it without `-o markdown` to see all."));
            }
            ending.summary.into_iter().for_each(|summary| write_summary(comment, summary));
        });

        if ending.has_pieces && !text.is_empty() { format!("\n{text}").into() } else { text.into() }
    }

    fn is_data(&self) -> bool {
        false
    }

    fn brevity(&self) -> Brevity {
        Brevity::Brief
    }

    fn room(&self) -> usize {
        MOST_BYTES - MOST_BYTES_OF_A_PART
    }
}

/// Whoever reads the comment sees neither standard error nor the exit code.
fn problems(comment: &mut Comment, problems: &[Problem]) {
    if problems.is_empty() {
        return;
    }

    comment.heading(&format!("This result is incomplete, because of {}:", counted(problems.len(), "error")));
    problems.iter().take(MOST_PROBLEMS).for_each(|problem| comment.paragraph(0, "- ", Label::Plain, &problem.message));
}
