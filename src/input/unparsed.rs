//! The text of one document, and how it is to be parsed.

use serde_json::Value;

use super::brackets::indentation;
use super::faults::{as_utf8, at_line};
use super::yaml;
use super::yaml_anchors::YamlAnchors;
use crate::model::problem::Problem;
use crate::model::value;

pub enum DocumentContent {
    Json(Vec<u8>),
    /// `margin` is how many columns of pasted indentation were taken off the text.
    Yaml {
        text: Vec<u8>,
        margin: usize,
    },
    /// One item of a block list, with its dash.
    YamlItem {
        text: Vec<u8>,
        margin: usize,
    },
    Parsed(Value),
    Fault(Problem),
}

impl DocumentContent {
    /// `line` is where the text starts in its file.
    pub fn parse(&self, line: usize) -> Result<Value, Problem> {
        self.parse_with(line, &mut YamlAnchors::default())
    }

    pub fn parse_with(&self, line: usize, anchors: &mut YamlAnchors) -> Result<Value, Problem> {
        match self {
            Self::Json(text) => parse_json(text, line),
            Self::Yaml { text, margin } => parse_yaml(utf8(text, line)?, line, *margin, anchors),
            Self::YamlItem { text, margin } => yaml::parse_item(utf8(text, line)?, line, *margin, anchors),
            Self::Parsed(value) => Ok(value.clone()),
            Self::Fault(problem) => Err(problem.clone()),
        }
    }

    pub fn may_mention(&self, word: &str) -> bool {
        match self {
            Self::Json(text) | Self::Yaml { text, .. } | Self::YamlItem { text, .. } => {
                memchr::memmem::find(text, word.as_bytes()).is_some()
            }
            Self::Parsed(_) => true,
            Self::Fault(_) => false,
        }
    }

    /// `None` unless it is still text.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::Json(text) | Self::Yaml { text, .. } | Self::YamlItem { text, .. } => Some(text.len()),
            Self::Parsed(_) | Self::Fault(_) => None,
        }
    }

    pub fn ends_mid_line(&self) -> bool {
        matches!(self, Self::Yaml { text, .. } if !text.ends_with(b"\n"))
    }

    /// Adds a hint for the causes that are hard to see in an editor.
    pub fn explain(&self, problem: Problem) -> Problem {
        let (Self::Json(text) | Self::Yaml { text, .. } | Self::YamlItem { text, .. }) = self else { return problem };

        if text.contains(&0) {
            problem.hint("the text has NUL bytes, as UTF-16 without a byte order mark has; save it as UTF-8")
        } else if memchr::memmem::find(text, "\u{a0}".as_bytes()).is_some() {
            problem.hint("the text has no-break spaces, as if copied from a web page; replace them with spaces")
        } else if problem.hint.is_none() && has_slash_comment(text) {
            problem.hint("// does not start a comment in JSON or YAML")
        } else {
            problem
        }
    }
}

fn has_slash_comment(text: &[u8]) -> bool {
    text.split(|&byte| byte == b'\n').any(|line| line.trim_ascii_start().starts_with(b"//"))
}

fn utf8(text: &[u8], line: usize) -> Result<&str, Problem> {
    as_utf8(text, line).map_err(|problem| problem.hint("save the file as UTF-8 or UTF-16"))
}

/// A line of prose only becomes invalid with the line after it, which the parser would blame.
fn parse_yaml(text: &str, line: usize, margin: usize, anchors: &mut YamlAnchors) -> Result<Value, Problem> {
    yaml::parse(text, line, margin, anchors).map_err(|problem| {
        if !starts_with_prose(text) {
            return problem;
        }
        let stray = Problem::new("invalid YAML: this line is not part of an object");
        at_line(line, stray).hint("remove it, or start it with #")
    })
}

fn starts_with_prose(text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default().trim_end();
    let has_key = first.contains(": ") || first.contains(":\t") || first.ends_with(':');
    first.starts_with(char::is_alphanumeric) && !has_key
}

/// Like kubectl, gives YAML a try at what is almost JSON, such as a trailing comma.
/// The YAML parser could read all JSON, but takes several times as long.
fn parse_json(text: &[u8], line: usize) -> Result<Value, Problem> {
    // Only the text as it was saved gives an error its column.
    match value::parse_json(&unindented(text)).or_else(|_| value::parse_json(text)) {
        Ok(value) => Ok(value),
        Err(error) if value::is_too_deep(&error) => Err(value::too_deep().about(position(&error, line))),
        Err(error) => {
            let as_yaml = yaml::parse(utf8(text, line)?, line, 0, &mut YamlAnchors::default());
            as_yaml.map_err(|_| invalid_json(&error).about(position(&error, line)))
        }
    }
}

/// Two thirds of what kubectl prints is indentation, which the parser would pass over a byte at a time.
fn unindented(text: &[u8]) -> Vec<u8> {
    let (mut kept, mut start) = (Vec::with_capacity(text.len()), 0);
    for end in memchr::memchr_iter(b'\n', text) {
        kept.extend_from_slice(&text[start..=end]);
        start = end + 1 + indentation(&text[end + 1..]);
    }
    kept.extend_from_slice(&text[start..]);
    kept
}

fn invalid_json(error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    let cause = message.split_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Problem::new(format!("invalid JSON: {cause}"))
}

fn position(error: &serde_json::Error, first_line: usize) -> String {
    format!("line {}, column {}", first_line + error.line().saturating_sub(1), error.column())
}
