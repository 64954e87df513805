//! What several readers say about text that holds no object.

use std::io;

use super::archives::IsArchive;
use crate::model::problem::Problem;

pub const MAYBE_CUT: &str = "the file may be cut short; save it again";

pub fn unreadable(error: io::Error) -> Problem {
    match error.downcast::<IsArchive>() {
        Ok(archive) => Problem::new(archive.to_string()).hint("unpack it, and name its files, or its folder with -R"),
        Err(error) => Problem::new(format!("cannot be read: {error}")),
    }
}

pub fn at_line(line: usize, problem: Problem) -> Problem {
    problem.about(format!("line {line}"))
}

pub fn is_table(text: &[u8]) -> bool {
    let mut words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    matches!(words.next(), Some(b"NAME" | b"NAMESPACE"))
}

pub fn table_output() -> Problem {
    Problem::new("this is kubectl's table output, not an object")
        .hint("save objects with `kubectl get ... -o yaml --show-managed-fields`")
}

/// `line` is where the text starts in its file.
pub fn as_utf8(text: &[u8], line: usize) -> Result<&str, Problem> {
    std::str::from_utf8(text).map_err(|error| {
        let lines_before = memchr::memchr_iter(b'\n', &text[..error.valid_up_to()]).count();
        at_line(line + lines_before, Problem::new("the text is not UTF-8"))
    })
}
