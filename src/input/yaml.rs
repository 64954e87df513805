//! One YAML document as the JSON that kubectl would make of it.
//!
//! Errors give a position and never quote the text, which may be a Secret's.

use std::collections::HashMap;

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Value};

use super::{limits, yaml_scalar};
use crate::model::problem::Problem;
use crate::model::value;

/// Anchors by name. They outlive one parse, because a list's items are parsed one at a time.
#[derive(Default)]
pub struct Anchors {
    values: HashMap<String, Value>,
    held_bytes: usize,
}

impl Anchors {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

/// `line` and `margin` say where `text` stands in its file.
pub fn parse(text: &[u8], line: usize, margin: usize, anchors: &mut Anchors) -> Result<Value, Problem> {
    let text = std::str::from_utf8(text).map_err(|error| {
        let line = line + memchr::memchr_iter(b'\n', &text[..error.valid_up_to()]).count();
        Problem::new(format!("line {line}: the text is not UTF-8")).hint("save the file as UTF-8 or UTF-16")
    })?;
    let mut options = Options::default();
    options.emit_comments = false;
    options.emit_anchor_events = true;
    options.emit_unresolved_aliases = true;
    options.flow_nesting_limit = limits::MAX_DEPTH + 1;
    options.block_nesting_limit = limits::MAX_DEPTH + 1;
    let parser = Parser::new_from_str_with_options(text, options);
    let mut builder =
        Builder { parser, at: Marker::default(), anchors, names: HashMap::new(), values: 0, copied_bytes: 0 };
    builder.document().map_err(|problem| {
        let line = line + builder.at.line().saturating_sub(1);
        problem.about(format!("line {line}, column {}", margin + builder.at.col() + 1))
    })
}

struct Builder<'t, 'a> {
    parser: Parser<'t, StrInput<'t>>,
    at: Marker,
    anchors: &'a mut Anchors,
    /// The parser's ids for the anchors of this text.
    names: HashMap<usize, String>,
    values: usize,
    copied_bytes: usize,
}

fn invalid(cause: impl std::fmt::Display) -> Problem {
    Problem::new(format!("invalid YAML: {cause}"))
}

impl<'t> Builder<'t, '_> {
    fn next(&mut self) -> Result<Event<'t>, Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.at = span.start;
                Ok(event)
            }
            Some(Err(error)) => {
                self.at = *error.marker();
                let cause = error.info();
                Err(if cause.contains("recursion limit") { limits::too_deep() } else { invalid(cause) })
            }
            None => Ok(Event::StreamEnd),
        }
    }

    fn document(&mut self) -> Result<Value, Problem> {
        let mut document = None;
        loop {
            match self.next()? {
                Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => {}
                Event::StreamEnd => return Ok(document.unwrap_or_default()),
                event if document.is_none() => document = Some(self.node(event, 0)?),
                _ => return Err(invalid("a second document starts without `---`")),
            }
        }
    }

    fn node(&mut self, event: Event<'t>, depth: usize) -> Result<Value, Problem> {
        self.values += 1;
        if self.values > limits::MAX_VALUES {
            return Err(limits::too_many_values());
        }
        if depth > limits::MAX_DEPTH {
            return Err(limits::too_deep());
        }
        // An anchor's name is the event after its node's first.
        let anchor = event.anchor_id();
        if anchor.is_some()
            && let Event::Anchor(id, name) = self.next()?
        {
            self.names.insert(id, name.into());
        }
        let value = match event {
            Event::Scalar(text, style, _, tag) => scalar(&text, style, tag.as_deref())?,
            Event::SequenceStart(..) => self.sequence(depth)?,
            Event::MappingStart(..) => self.mapping(depth)?,
            Event::Alias(id) => return self.alias(&self.names.get(&id).cloned().unwrap_or_default(), depth),
            Event::UnresolvedAlias(name) => return self.alias(&name, depth),
            _ => return Err(invalid("the document ends early")),
        };
        if let Some(name) = anchor.and_then(|id| self.names.get(&id)) {
            self.anchors.held_bytes += measure(&value).0;
            if self.anchors.held_bytes > limits::MAX_ALIAS_BYTES {
                return Err(limits::too_many_aliases());
            }
            if let Some(replaced) = self.anchors.values.insert(name.clone(), value.clone()) {
                self.anchors.held_bytes -= measure(&replaced).0;
            }
        }
        Ok(value)
    }

    fn alias(&mut self, name: &str, depth: usize) -> Result<Value, Problem> {
        let value = self.anchors.values.get(name).ok_or_else(|| {
            invalid("an alias names no earlier anchor").hint("a value that starts with * needs quotes")
        })?;
        let (bytes, height) = measure(value);
        self.copied_bytes += bytes;
        match () {
            () if self.copied_bytes > limits::MAX_ALIAS_BYTES => Err(limits::too_many_aliases()),
            () if depth + height > limits::MAX_DEPTH => Err(limits::too_deep()),
            () => Ok(value.clone()),
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items.into()),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    /// As in kubectl, the last of two equal keys wins, and so does a merge over the keys before it.
    fn mapping(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut fields = Map::new();
        let mut repeats_kind = false;
        loop {
            let event = self.next()?;
            let merges = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<");
            let key = match event {
                Event::MappingEnd => {
                    // A map with contents takes far more memory than any other value.
                    self.values += if fields.is_empty() { 0 } else { 4 };
                    return Ok(fields.into());
                }
                event => match self.node(event, depth + 1)? {
                    Value::String(key) => key,
                    key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                    Value::Null => return Err(invalid("a key is null")),
                    _ => return Err(invalid("a key is a map or a list").hint("if this is a template, render it first")),
                },
            };
            if depth == 0 && fields.contains_key(&key) {
                repeats_kind |= key == "kind";
                if repeats_kind && key == "metadata" {
                    return Err(invalid("two objects run together").hint("put a line of `---` between them"));
                }
            }
            let event = self.next()?;
            match self.node(event, depth + 1)? {
                value if !merges => _ = fields.insert(key, value),
                Value::Array(sources) => sources.into_iter().rev().try_for_each(|source| merge(&mut fields, source))?,
                source => merge(&mut fields, source)?,
            }
        }
    }
}

fn merge(fields: &mut Map<String, Value>, source: Value) -> Result<(), Problem> {
    let Value::Object(source) = source else {
        return Err(invalid("`<<` merges something that is not a map"));
    };
    fields.extend(source);
    Ok(())
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Problem> {
    let resolved = || yaml_scalar::resolve(text).ok_or_else(|| invalid("JSON has no infinity and no NaN"));
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")).as_ref().map(Option::as_deref) {
        None if style == ScalarStyle::Plain => resolved(),
        Some(Some("int" | "float" | "bool" | "null")) => resolved(),
        Some(Some("binary")) => {
            let bytes = value::from_base64(text).ok_or_else(|| invalid("a !!binary value is not base64"))?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        _ => Ok(text.into()),
    }
}

/// Roughly the memory that a copy of `value` takes, and how deep it goes.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(bytes, height): (usize, usize), child: (usize, usize)| (bytes + child.0, height.max(child.1 + 1));
    match value {
        Value::String(text) => (48 + text.len(), 0),
        Value::Array(items) => items.iter().map(measure).fold((32, 0), add),
        Value::Object(fields) => {
            fields.values().map(measure).fold((640 + fields.keys().map(|key| 32 + key.len()).sum::<usize>(), 0), add)
        }
        _ => (32, 0),
    }
}
