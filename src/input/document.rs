//! The text of one object, cut out of a stream and not yet parsed.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::Value;

use super::yaml;
use crate::model::entry::Operation;
use crate::model::lookup::Lookup;
use crate::model::object::{Identity, ItemType, Object};
use crate::model::problem::Problem;
use crate::model::{schema, value};

pub type Emit<'a> = &'a mut dyn FnMut(Document) -> ControlFlow<()>;

pub const MAYBE_CUT: &str = "the file may be cut short; save it again";

/// Why a reader ended early.
pub enum Stop {
    Cancelled,
    Failed(Problem),
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(super::files::unreadable(error))
    }
}

pub enum Content {
    Json(Vec<u8>),
    /// A whole document, and how many columns of pasted indentation were taken off it.
    Yaml(Vec<u8>, usize),
    /// One item of a block list, with its dash.
    YamlItem(Vec<u8>, usize),
    Parsed(Value),
    Fault(Problem),
}

impl Content {
    /// Adds a hint for the causes that are hard to see in an editor.
    fn explain(&self, problem: Problem) -> Problem {
        let (Self::Json(text) | Self::Yaml(text, _) | Self::YamlItem(text, _)) = self else { return problem };
        match text.split(|&byte| byte == b'\n').any(|line| line.trim_ascii_start().starts_with(b"//")) {
            _ if memchr::memmem::find(text, "\u{a0}".as_bytes()).is_some() => {
                problem.hint("the text has no-break spaces, as if copied from a web page; replace them with spaces")
            }
            true if problem.hint.is_none() => problem.hint("// does not start a comment in JSON or YAML"),
            _ => problem,
        }
    }

    /// `line` is where the text starts in its file.
    pub fn parse(&self, line: usize, anchors: &mut yaml::Anchors) -> Result<Value, Problem> {
        match self {
            Self::Json(text) => parse_json(text, line),
            Self::Yaml(text, indent) => yaml::parse(text, line, *indent, anchors),
            Self::YamlItem(text, indent) => {
                Ok(yaml::parse(text, line, *indent, anchors)?.get_mut(0).map(Value::take).unwrap_or_default())
            }
            Self::Parsed(value) => Ok(value.clone()),
            Self::Fault(problem) => Err(problem.clone()),
        }
    }
}

/// Like kubectl, gives YAML a try at what is almost JSON, such as a trailing comma.
fn parse_json(text: &[u8], line: usize) -> Result<Value, Problem> {
    value::parse_json(text).or_else(|error| {
        yaml::parse(text, line, 0, &mut yaml::Anchors::default()).map_err(|_| {
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            let position = format!("line {}, column {}", line + error.line().saturating_sub(1), error.column());
            Problem::new(format!("invalid JSON: {cause}")).about(position)
        })
    })
}

pub struct Document {
    file: Arc<str>,
    line: usize,
    /// Counts the file's documents from 1. The items of a list share their list's number.
    number: usize,
    content: Content,
    item_type: Option<ItemType>,
}

impl Document {
    pub fn fault(file: &str, problem: Problem) -> Self {
        Self { file: file.into(), line: 0, number: 0, content: Content::Fault(problem), item_type: None }
    }

    pub fn value(&self) -> Result<Value, Problem> {
        self.content.parse(self.line, &mut yaml::Anchors::default()).map_err(|problem| self.content.explain(problem))
    }

    pub fn parse(self) -> Vec<Result<Object, Problem>> {
        let value = match self.value() {
            Ok(value) => value,
            Err(problem) => return vec![Err(problem.about(&self.file))],
        };
        let origin = format!("{}, document {} (line {})", self.file, self.number, self.line);
        let ends_mid_line = matches!(&self.content, Content::Yaml(text, _) if !text.ends_with(b"\n"));
        let mut objects = Vec::new();
        flatten(value, self.item_type.as_ref(), &mut objects);
        let located = |object: Result<Object, Problem>| match object.and_then(|o| whole(o, ends_mid_line)) {
            Ok(object) => Ok(Object { origin: Some(origin.clone()), ..object }),
            Err(problem) => Err(self.content.explain(problem).about(&origin)),
        };
        objects.into_iter().map(located).collect()
    }
}

fn flatten(mut value: Value, item_type: Option<&ItemType>, objects: &mut Vec<Result<Object, Problem>>) {
    let is_list = value["items"].is_array()
        || (value.get("items").is_some() && value["kind"].as_str().is_some_and(|kind| kind.ends_with("List")));
    match value {
        Value::Null => {}
        Value::Array(items) => items.into_iter().for_each(|item| flatten(item, item_type, objects)),
        Value::Object(_) if is_list => {
            flatten(value["items"].take(), item_type_of(&value).as_ref(), objects);
            objects.extend(list_fault(&value).map(Err));
        }
        Value::Object(_) if value["kind"] == "Status" && value.get("code").is_some() => {
            let reason = value["reason"].as_str().unwrap_or("no reason given");
            objects.push(Err(Problem::new(format!("this is an error from the API server ({reason}), not an object"))));
        }
        Value::Object(_) if value["kind"] == "Table" && value.get("columnDefinitions").is_some() => {
            objects.push(Err(table_output()));
        }
        Value::String(text) if is_table(text.as_bytes()) => objects.push(Err(table_output())),
        _ => objects.push(Object::new(value, item_type)),
    }
}

pub fn is_table(text: &[u8]) -> bool {
    let mut words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    matches!(words.next(), Some(b"NAME" | b"NAMESPACE"))
}

pub fn table_output() -> Problem {
    Problem::new("this is kubectl's table output, not an object")
        .hint("save objects with `kubectl get ... -o yaml --show-managed-fields`")
}

fn item_type_of(list: &Value) -> Option<ItemType> {
    let kind = list["kind"].as_str()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
    Some(ItemType { api_version: list["apiVersion"].as_str()?.into(), kind: kind.into() })
}

/// kubectl writes a list's kind after its items, so a list without one has lost its end.
fn list_fault(list: &Value) -> Option<Problem> {
    if !list["kind"].as_str().is_some_and(|kind| kind.ends_with("List") || list["metadata"]["name"].is_string()) {
        return Some(Problem::new("the list has no kind, so objects may be missing from it").hint(MAYBE_CUT));
    }
    let more = list["metadata"]["continue"].as_str().is_some_and(|token| !token.is_empty());
    more.then(|| Problem::new("this is one page of a longer list; the other objects are not in the file"))
}

/// A misspelled kind would otherwise pass for a custom one, and lose its schema without a word.
fn check_kind(id: &Identity) -> Result<(), Problem> {
    let is_name = id.kind.starts_with(|c: char| c.is_ascii_alphabetic())
        && id.kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let problem = || Problem::new(format!("\"{}\" is not a kind", id.kind));
    match schema::built_in_spelling(&id.api_version, &id.kind) {
        Some(spelling) if spelling != id.kind => Err(problem().hint(format!("write {spelling}"))),
        _ if is_name => Ok(()),
        _ => Err(problem().hint("a kind has only ASCII letters, digits and dashes")),
    }
}

/// YAML that was cut short is often still valid, so look for what a whole object would have.
fn whole(object: Object, ends_mid_line: bool) -> Result<Object, Problem> {
    check_kind(&object.id)?;
    if object.id.name.is_empty() && object.body.get("spec").is_none() {
        return Err(Problem::new("the object has no metadata.name").hint(MAYBE_CUT));
    }
    let updated = object
        .entries
        .iter()
        .filter(|entry| entry.owner.operation == Operation::Update && entry.owner.api_version == object.id.api_version);
    let lacks_fields = || {
        let lookup = Lookup::default();
        updated.flat_map(|entry| entry.fields.leaves()).any(|path| lookup.find(&object.body, &path).is_none())
    };
    if ends_mid_line && lacks_fields() {
        return Err(Problem::new("the text ends in mid-line, before fields that managedFields lists").hint(MAYBE_CUT));
    }
    Ok(object)
}

/// Numbers a stream's documents, and gives the items of a list their type.
pub struct Emitter<'a> {
    file: Arc<str>,
    emit: Emit<'a>,
    number: usize,
    item_type: Option<ItemType>,
    /// Whether the list's items need a type that only its end will give. Unknown before its first item.
    type_comes_last: Option<bool>,
    waiting: Vec<(usize, Content)>,
}

impl<'a> Emitter<'a> {
    pub fn new(file: &str, emit: Emit<'a>) -> Self {
        Self { file: file.into(), emit, number: 0, item_type: None, type_comes_last: None, waiting: Vec::new() }
    }

    pub fn documents(&self) -> usize {
        self.number
    }

    pub fn document(&mut self, line: usize, content: Content) -> Result<(), Stop> {
        self.number += 1;
        self.item_type = None;
        self.send(line, content)
    }

    pub fn fault(&mut self, problem: Problem) -> Result<(), Stop> {
        self.document(0, Content::Fault(problem))
    }

    /// `head` is what the list says before its items. A bare array has none.
    pub fn begin_list(&mut self, head: Option<&Value>) {
        self.number += 1;
        self.item_type = head.and_then(item_type_of);
        self.type_comes_last =
            head.is_none_or(|head| head.get("kind").is_some() && head.get("apiVersion").is_some()).then_some(false);
    }

    pub fn item(&mut self, line: usize, content: Content) -> Result<(), Stop> {
        let lacks_kind = || content.parse(line, &mut yaml::Anchors::default()).is_ok_and(|item| item["kind"].is_null());
        if *self.type_comes_last.get_or_insert_with(lacks_kind) {
            self.waiting.push((line, content));
            return Ok(());
        }
        self.send(line, content)
    }

    /// `list` is the whole list without its items.
    pub fn end_list(&mut self, line: usize, list: Result<Value, Problem>) -> Result<(), Stop> {
        self.item_type = list.as_ref().ok().and_then(item_type_of);
        for (line, content) in std::mem::take(&mut self.waiting) {
            self.send(line, content)?;
        }
        let fault = list.map_or_else(Some, |list| Some(list_fault(&list)?.about(format!("line {line}"))));
        fault.map_or(Ok(()), |problem| self.send(line, Content::Fault(problem)))
    }

    fn send(&mut self, line: usize, content: Content) -> Result<(), Stop> {
        let (file, item_type) = (self.file.clone(), self.item_type.clone());
        match (self.emit)(Document { file, line, number: self.number, content, item_type }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Stop::Cancelled),
        }
    }
}
