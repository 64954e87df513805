//! The limits on one object, and the errors that several of the readers give.
//!
//! An API server accepts an object of 3 MiB, which is at most 1.5 million values. The limits lie well above that.

use std::{fmt, io};

use crate::model::problem::Problem;

/// The size of one object's text, including its indentation.
pub const MAX_BYTES: usize = 64 << 20;
pub const MAX_VALUES: usize = 4_000_000;
/// What YAML anchors and aliases may copy, counted as the bytes that it would take in memory.
pub const MAX_ALIAS_BYTES: usize = 128 << 20;

pub fn too_large() -> Problem {
    Problem::new("an object is larger than the limit of 64 MiB")
}

pub fn too_many_values() -> Problem {
    Problem::new("an object has more than the limit of 4,000,000 values")
}

pub fn too_many_aliases() -> Problem {
    Problem::new("YAML aliases expand past the limit of 128 MiB")
}

/// The I/O error for a file that is an archive. It holds the kind of archive.
#[derive(Debug)]
pub struct IsArchive(pub &'static str);

impl fmt::Display for IsArchive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "is {}", self.0)
    }
}

impl std::error::Error for IsArchive {}

pub const TRUNCATED_HINT: &str = "the file may be cut short; save it again";

pub fn unreadable(error: io::Error) -> Problem {
    match error.downcast::<IsArchive>() {
        Ok(archive) => Problem::new(archive.to_string()).hint("unpack it, and name its files, or its folder with -R"),
        Err(error) => Problem::new(format!("cannot be read: {error}")),
    }
}

pub fn at_line(line: usize, problem: Problem) -> Problem {
    problem.about(format!("line {line}"))
}

/// Whether the text starts like the table that `kubectl get` prints.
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
