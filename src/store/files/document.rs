//! The text of one object, cut out of a stream and not yet parsed.
//!
//! The text of one document, and how it is to be parsed.
//!
//! The objects in a value, which may be one object or a list of them.
//!
//! YAML that was cut short or mistyped is often still valid, so this looks for what a whole object would have.
//!
//! What several readers say about text that holds no object.

use std::io;
use std::sync::Arc;

use serde_json::Value;

use super::IsArchive;
use super::json_stream::indentation;
use super::yaml::{self, YamlAnchors};
use crate::model::entry::Operation;
use crate::model::lookup::Lookup;
use crate::model::object::{self, Identity, ItemType, Object, may_be_owned_but_absent};
use crate::model::problem::Problem;
use crate::model::{schema, value};

pub struct Document {
    pub file: Arc<str>,
    pub line: usize,
    /// Counts the file's documents from 1. The items of a list share their list's number.
    pub number: usize,
    pub content: DocumentContent,
    pub item_type: Option<ItemType>,
}

impl Document {
    pub fn fault(file: &str, problem: Problem) -> Self {
        Self { file: file.into(), line: 0, number: 0, content: DocumentContent::Fault(problem), item_type: None }
    }

    pub fn value(&self) -> Result<Value, Problem> {
        self.content.parse(self.line).map_err(|problem| self.content.explain(problem))
    }

    pub fn parse(self) -> Vec<Result<Object, Problem>> {
        match self.value() {
            Ok(value) => {
                let objects = objects_in(value, self.item_type.as_ref());
                objects.into_iter().map(|object| self.checked_and_located(object)).collect()
            }
            Err(problem) => vec![Err(problem.about(&self.file))],
        }
    }

    /// A quick test, which spares most documents their parsing.
    pub fn may_hold(&self, kind: &str) -> bool {
        self.item_type.as_ref().is_some_and(|item_type| item_type.kind == kind) || self.content.may_mention(kind)
    }

    /// False for an empty List, and for anything that cannot be read.
    pub fn holds_an_object(&self) -> bool {
        let objects = self.value().map(|value| objects_in(value, self.item_type.as_ref()));
        objects.is_ok_and(|objects| objects.iter().any(Result::is_ok))
    }

    fn checked_and_located(&self, object: Result<Object, Problem>) -> Result<Object, Problem> {
        let origin = format!("{}, document {} (line {})", self.file, self.number, self.line);
        match object.and_then(|object| checked(object, self.content.ends_mid_line())) {
            Ok(object) => Ok(Object { origin: Some(origin), ..object }),
            Err(problem) => Err(self.content.explain(problem).about(origin)),
        }
    }
}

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

fn objects_in(value: Value, item_type: Option<&ItemType>) -> Vec<Result<Object, Problem>> {
    let mut objects = Vec::new();
    flatten(value, item_type, &mut objects);
    objects
}

fn flatten(mut value: Value, item_type: Option<&ItemType>, objects: &mut Vec<Result<Object, Problem>>) {
    if is_list(&value) {
        let items = value["items"].take();
        let fault = list_fault(&value, items.as_array().map_or(0, Vec::len));
        flatten(items, item_type_of(&value).as_ref(), objects);
        objects.extend(fault.map(Err));
        return;
    }

    match value {
        Value::Null => {}
        Value::Array(items) => items.into_iter().for_each(|item| flatten(item, item_type, objects)),
        value => objects.push(one_object(value, item_type)),
    }
}

fn one_object(value: Value, item_type: Option<&ItemType>) -> Result<Object, Problem> {
    if value["kind"] == "Status" && value.get("code").is_some() {
        let reason = value["reason"].as_str().unwrap_or("no reason given");
        return Err(Problem::new(format!("this is an error from the API server ({reason}), not an object")));
    }

    let is_servers_table = value["kind"] == "Table" && value.get("columnDefinitions").is_some();
    let is_printed_table = value.as_str().is_some_and(|text| is_table(text.as_bytes()));
    if is_servers_table || is_printed_table {
        return Err(table_output());
    }

    Object::new(value, item_type)
}

fn is_list(value: &Value) -> bool {
    value.get("items").is_some_and(|items| items.is_array() || has_list_kind(value) || is_counted_list(value))
}

fn has_list_kind(value: &Value) -> bool {
    value["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
}

/// Dashboards' APIs answer `{items, totalItems}`, with no kind.
fn is_counted_list(value: &Value) -> bool {
    value["totalItems"].is_u64() && value["kind"].is_null()
}

/// A `DeploymentList` holds Deployments. A plain `List` says nothing of its items.
pub fn item_type_of(list: &Value) -> Option<ItemType> {
    let kind = list["kind"].as_str()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
    Some(ItemType { api_version: list["apiVersion"].as_str()?.into(), kind: kind.into() })
}

/// Why a list, in which `length` items were found, may not hold all of its objects.
pub fn list_fault(list: &Value, length: usize) -> Option<Problem> {
    // kubectl writes a list's kind after its items, so a list without one has lost its end.
    let is_named_object = list["kind"].is_string() && list["metadata"]["name"].is_string();
    if !has_list_kind(list) && !is_named_object && !is_counted_list(list) {
        return Some(Problem::new("the list has no kind, so objects may be missing from it").hint(MAYBE_CUT));
    }

    let has_next_page = list["metadata"]["continue"].as_str().is_some_and(|token| !token.is_empty());
    let counts_more = list["totalItems"].as_u64().is_some_and(|total| total > length as u64);
    (has_next_page || counts_more)
        .then(|| Problem::new("this is one page of a longer list; the other objects are not in the file"))
}

fn checked(object: Object, ends_mid_line: bool) -> Result<Object, Problem> {
    check_kind(&object.id)?;
    object::check_last_applied(&object)?;

    if object.id.name.is_empty() && object.body.get("spec").is_none() {
        return Err(Problem::new("the object has no metadata.name").hint(MAYBE_CUT));
    }
    if ends_mid_line && lacks_updated_fields(&object) {
        return Err(Problem::new("the text ends in mid-line, before fields that managedFields lists").hint(MAYBE_CUT));
    }
    Ok(object)
}

/// A misspelled kind would otherwise pass for a custom one, and lose its schema without a word.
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

/// An update's entry lists only fields that were stored, unlike an apply's.
fn lacks_updated_fields(object: &Object) -> bool {
    let updates = object.entries.iter().filter(|entry| entry.owner.operation == Operation::Update);
    let in_this_version = updates.filter(|entry| entry.owner.api_version == object.id.api_version);

    let lookup = Lookup::default();
    let mut paths = in_this_version.flat_map(|entry| entry.fields.leaves());
    paths.any(|path| lookup.find(&object.body, &path).is_none() && !may_be_owned_but_absent(&object.id, &path))
}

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
