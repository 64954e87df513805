//! Reports as a comment on a pull request: the views of text, on another sheet.

mod comment;
mod inline;

use std::collections::HashSet;

use self::comment::Comment;
use super::printer::Look;
use super::text::sheet::Sheet;
use super::text::{write_report, write_summary};
use super::{Closing, Ending, Format, Piece};
use crate::model::problem::counted;
use crate::report::{Brevity, Report};

/// GitHub refuses a comment of more than 65,536 characters. The rest is for notes, and words on what was left out.
const MOST_BYTES: usize = 59_000;
/// For one object, and for the summary. One of them cannot crowd out all the others.
const MOST_BYTES_OF_A_PART: usize = 15_000;
/// The errors and the warnings leave only the room that the totals need.
const MOST_BYTES_OF_MESSAGES: usize = 55_000;

pub struct Markdown(pub Look);

impl Format for Markdown {
    /// Objects are held back, since a warning that comes later takes their room.
    fn render(&self, report: &Report) -> Piece {
        let held = Comment::of(self.0, MOST_BYTES_OF_A_PART, |comment| write_report(comment, report));
        Piece { held, ..Piece::default() }
    }

    fn close(&self, ending: &Ending) -> Closing {
        let messages = self.messages(ending);
        let mut room = MOST_BYTES.saturating_sub(messages.len());

        let summary_room = if ending.held.is_empty() { room } else { room.min(MOST_BYTES_OF_A_PART) };
        let summary = Comment::of(self.0, summary_room, |comment| {
            ending.summary.into_iter().for_each(|summary| write_summary(comment, summary));
        });
        room = room.saturating_sub(summary.len());

        let mut parts = Vec::new();
        for object in ending.held {
            if let Some(left) = room.checked_sub(object.len() + 1) {
                room = left;
                parts.push(object.as_str());
            }
        }
        let left_out = self.left_out(ending.pieces_left_out + ending.held.len() - parts.len());

        parts.extend([&left_out, &messages, &summary].map(String::as_str));
        parts.retain(|part| !part.is_empty());
        parts.join("\n").into()
    }

    fn is_data(&self) -> bool {
        false
    }

    fn brevity(&self) -> Brevity {
        Brevity::Brief
    }

    fn repeats_notices(&self) -> bool {
        true
    }

    fn room(&self) -> usize {
        MOST_BYTES
    }
}

impl Markdown {
    /// Whoever reads the comment sees neither standard error nor the exit code.
    fn messages(&self, ending: &Ending) -> String {
        let errors: Vec<_> = ending.problems.iter().map(|problem| problem.message.as_str()).collect();
        let mut seen = HashSet::new();
        let notices: Vec<_> = ending.notices.iter().map(String::as_str).filter(|notice| seen.insert(*notice)).collect();

        // Any one error says that the result is incomplete, so it is the errors that make way.
        let notices = Comment::of(self.0, MOST_BYTES_OF_MESSAGES - MOST_BYTES_OF_A_PART / 3, |comment| {
            comment.list(&notices, "more warning");
        });
        if errors.is_empty() {
            return notices;
        }

        let room = MOST_BYTES_OF_A_PART.min(MOST_BYTES_OF_MESSAGES.saturating_sub(notices.len()));
        let errors = Comment::of(self.0, room, |comment| {
            comment.heading(&format!("This result is incomplete, because of {}:", counted(errors.len(), "error")));
            comment.list(&errors, "more error");
        });
        if notices.is_empty() { errors } else { format!("{notices}\n{errors}") }
    }

    fn left_out(&self, objects: usize) -> String {
        Comment::of(self.0, MOST_BYTES_OF_A_PART, |comment| {
            if objects > 0 {
                let objects = counted(objects, "more object");
                comment
                    .heading(&format!("{objects} did not fit in a comment. Run it without `-o markdown` to see all."));
            }
        })
    }
}
