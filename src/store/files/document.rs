//! The text of one object, cut out of a stream, and how it is parsed.
//!
//! YAML that was truncated or mistyped is often still valid. So each parsed object is also checked for what a whole
//! object would have.

use std::sync::Arc;

use serde_json::Value;

use super::errors::{TRUNCATED_HINT, as_utf8, at_line};
use super::json_scan::without_indentation;
use super::lists::{is_list, objects_in, one_object};
use super::yaml::{self, YamlAnchors};
use crate::model::chart_file::ChartFile;
use crate::model::entry::Operation;
use crate::model::lookup::PathIndex;
use crate::model::object::{self, Identity, ItemType, Object, may_be_owned_but_absent};
use crate::model::problem::Problem;
use crate::model::{object_json, schema, value};

/// One object's text that has not been parsed yet, and where it came from.
pub struct Document {
    pub file: Arc<str>,
    pub line: usize,
    /// Counts the file's documents from 1. The items of a list share their list's number.
    pub number: usize,
    pub content: DocumentContent,
    /// The type that the enclosing list gives to items that have none.
    pub item_type: Option<ItemType>,
    pub chart_file: Option<ChartFile>,
}

impl Document {
    pub fn error(file: &str, problem: Problem) -> Self {
        let content = DocumentContent::Error(problem);
        Self { file: file.into(), line: 0, number: 0, content, item_type: None, chart_file: None }
    }

    pub fn value(&self) -> Result<Value, Problem> {
        self.content.parse(self.line).map_err(|problem| self.content.explain(problem))
    }

    pub fn parse(self) -> Vec<Result<Object, Problem>> {
        if let Some(object) = self.as_one_json_object() {
            return vec![self.check_and_set_origin(object)];
        }
        match self.value() {
            Ok(value) => {
                let objects = objects_in(value, self.item_type.as_ref());
                objects.into_iter().map(|object| self.check_and_set_origin(object)).collect()
            }
            Err(problem) => vec![Err(problem.about(&self.file))],
        }
    }

    /// The quick way to parse most JSON documents. `None` for any other.
    fn as_one_json_object(&self) -> Option<Result<Object, Problem>> {
        let DocumentContent::Json(text) = &self.content else { return None };
        let (body, entries) = object_json::parse(&without_indentation(text)).filter(|(body, _)| !is_list(body))?;
        Some(one_object(body, self.item_type.as_ref()).map(|object| Object { entries, ..object }))
    }

    /// Leaves out what is damaged. Most documents of other kinds are not even parsed.
    pub fn objects_of_kind(self, kind: &str) -> impl Iterator<Item = Object> {
        let is_listed_kind = self.item_type.as_ref().is_some_and(|item_type| item_type.kind == kind);
        let objects = if is_listed_kind || self.content.may_mention(kind) { self.parse() } else { Vec::new() };
        objects.into_iter().flatten().filter(move |object| object.id.kind == kind)
    }

    /// False for an empty List, and for anything that cannot be read.
    pub fn holds_an_object(&self) -> bool {
        let objects = self.value().map(|value| objects_in(value, self.item_type.as_ref()));
        objects.is_ok_and(|objects| objects.iter().any(Result::is_ok))
    }

    fn check_and_set_origin(&self, object: Result<Object, Problem>) -> Result<Object, Problem> {
        let origin = format!("{}, document {} (line {})", self.file, self.number, self.line);
        match object.and_then(|object| check_object(object, self.content.ends_mid_line())) {
            Ok(object) => Ok(Object { origin: Some(origin), chart_file: self.chart_file.clone(), ..object }),
            Err(problem) => Err(self.content.explain(problem).about(origin)),
        }
    }
}

/// A document's text with its format, or the result if it had to be parsed early.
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
    Error(Problem),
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
            Self::Error(problem) => Err(problem.clone()),
        }
    }

    pub fn may_mention(&self, word: &str) -> bool {
        match self {
            Self::Json(text) | Self::Yaml { text, .. } | Self::YamlItem { text, .. } => {
                memchr::memmem::find(text, word.as_bytes()).is_some()
            }
            Self::Parsed(_) => true,
            Self::Error(_) => false,
        }
    }

    /// `None` unless it is still text.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::Json(text) | Self::Yaml { text, .. } | Self::YamlItem { text, .. } => Some(text.len()),
            Self::Parsed(_) | Self::Error(_) => None,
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

/// If the text starts with a line of prose, the error names that line. The parser would name the next one.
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

/// Like kubectl, falls back to YAML for what is almost JSON, such as a trailing comma. JSON is tried first, because the
/// YAML parser takes several times as long.
fn parse_json(text: &[u8], line: usize) -> Result<Value, Problem> {
    match value::parse_json(text) {
        Ok(value) => Ok(value),
        Err(error) if value::is_too_deep(&error) => Err(value::too_deep().about(position(&error, line))),
        Err(error) => {
            let as_yaml = yaml::parse(utf8(text, line)?, line, 0, &mut YamlAnchors::default());
            as_yaml.map_err(|_| invalid_json(&error).about(position(&error, line)))
        }
    }
}

fn invalid_json(error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    let cause = message.split_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Problem::new(format!("invalid JSON: {cause}"))
}

fn position(error: &serde_json::Error, first_line: usize) -> String {
    format!("line {}, column {}", first_line + error.line().saturating_sub(1), error.column())
}

fn check_object(object: Object, ends_mid_line: bool) -> Result<Object, Problem> {
    check_kind(&object.id)?;
    object::check_last_applied(&object)?;

    if object.id.name.is_empty() && object.body.get("spec").is_none() && object.metadata("generateName").is_none() {
        return Err(Problem::new("the object has no metadata.name").hint(TRUNCATED_HINT));
    }
    if ends_mid_line && lacks_updated_fields(&object) {
        return Err(
            Problem::new("the text ends in mid-line, before fields that managedFields lists").hint(TRUNCATED_HINT)
        );
    }
    Ok(object)
}

/// A misspelled kind would otherwise be taken for a custom one, and silently lose its schema.
fn check_kind(id: &Identity) -> Result<(), Problem> {
    let hint = match schema::built_in_kind_name(&id.api_version, &id.kind) {
        Some(spelling) if spelling != id.kind => format!("write {spelling}"),
        _ if is_spelled_like_a_kind(&id.kind) => return Ok(()),
        _ => "a kind has only ASCII letters, digits and dashes".into(),
    };
    Err(Problem::new(format!("\"{}\" is not a kind", id.kind)).hint(hint))
}

fn is_spelled_like_a_kind(kind: &str) -> bool {
    kind.starts_with(|c: char| c.is_ascii_alphabetic()) && kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// Whether a field that an Update entry owns is missing. Unlike an Apply entry, it lists only fields that were stored.
fn lacks_updated_fields(object: &Object) -> bool {
    let updates = object.entries.iter().filter(|entry| entry.owner.operation == Operation::Update);
    let in_this_version = updates.filter(|entry| entry.owner.api_version == object.id.api_version);

    let lookup = PathIndex::default();
    let mut paths = in_this_version.flat_map(|entry| entry.fields.leaves());
    paths.any(|path| lookup.find(&object.body, &path).is_none() && !may_be_owned_but_absent(&object.id, &path))
}
