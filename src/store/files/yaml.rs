//! Parses one YAML document into the JSON that kubectl would make of it. Like kubectl, it reads unquoted scalars by the
//! rules of YAML 1.1. Depth, size and the expansion of aliases are limited.
//!
//! Errors give a position and never quote the text, which may be a Secret's.

use std::collections::HashMap;

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Value};

use super::errors::{MAX_ALIAS_BYTES, MAX_VALUES, too_many_aliases, too_many_values};
use crate::model::problem::Problem;
use crate::model::value;

/// `line` is where `text` starts in its file, and `margin` how many columns of indentation were taken off it.
pub fn parse(text: &str, line: usize, margin: usize, anchors: &mut YamlAnchors) -> Result<Value, Problem> {
    YamlValueBuilder::new(text, value::MAX_DEPTH, anchors).build(line, margin)
}

/// Parses one item of a block list, with its dash. The list does not count towards the depth.
pub fn parse_item(text: &str, line: usize, margin: usize, anchors: &mut YamlAnchors) -> Result<Value, Problem> {
    let mut list = YamlValueBuilder::new(text, value::MAX_DEPTH + 1, anchors).build(line, margin)?;
    Ok(list.get_mut(0).map(Value::take).unwrap_or_default())
}

fn parser_options() -> Options {
    let mut options = Options::default();
    options.emit_comments = false;
    options.emit_anchor_events = true;
    options.emit_unresolved_aliases = true;
    options.flow_nesting_limit = value::MAX_DEPTH + 2;
    options.block_nesting_limit = value::MAX_DEPTH + 2;
    options
}

/// Builds a value from the parser's events.
struct YamlValueBuilder<'t, 'a> {
    parser: Parser<'t, StrInput<'t>>,
    at: Marker,
    anchors: &'a mut YamlAnchors,
    /// The parser's ids for the anchors of this text.
    names: HashMap<usize, String>,
    max_depth: usize,
    values: usize,
    copied_bytes: usize,
}

fn invalid(cause: impl std::fmt::Display) -> Problem {
    Problem::new(format!("invalid YAML: {cause}"))
}

impl<'t, 'a> YamlValueBuilder<'t, 'a> {
    fn new(text: &'t str, max_depth: usize, anchors: &'a mut YamlAnchors) -> Self {
        let parser = Parser::new_from_str_with_options(text, parser_options());
        Self { parser, at: Marker::default(), anchors, names: HashMap::new(), max_depth, values: 0, copied_bytes: 0 }
    }

    fn build(mut self, first_line: usize, margin: usize) -> Result<Value, Problem> {
        self.document().map_err(|problem| {
            let line = first_line + self.at.line().saturating_sub(1);
            problem.about(format!("line {line}, column {}", margin + self.at.col() + 1))
        })
    }

    fn next(&mut self) -> Result<Event<'t>, Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.at = span.start;
                Ok(event)
            }
            Some(Err(error)) => {
                self.at = *error.marker();
                let cause = error.info();
                Err(if cause.contains("recursion limit") { value::too_deep() } else { invalid(cause) })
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
        self.count_node(&event, depth)?;
        let anchor = self.anchor_name(&event)?;

        let value = match event {
            Event::Scalar(text, style, _, tag) => scalar(&text, style, tag.as_deref())?,
            Event::SequenceStart(..) => self.sequence(depth)?,
            Event::MappingStart(..) => self.mapping(depth)?,
            Event::Alias(id) => self.alias(&self.names.get(&id).cloned().unwrap_or_default(), depth)?,
            Event::UnresolvedAlias(name) => self.alias(&name, depth)?,
            _ => return Err(invalid("the document ends early")),
        };

        if let Some(name) = anchor {
            self.anchors.define(&name, &value)?;
        }
        Ok(value)
    }

    fn count_node(&mut self, first: &Event, depth: usize) -> Result<(), Problem> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(too_many_values());
        }

        let opens_a_level = matches!(first, Event::SequenceStart(..) | Event::MappingStart(..));
        if opens_a_level && depth >= self.max_depth {
            return Err(value::too_deep());
        }
        Ok(())
    }

    /// An anchor's name is the event after its node's first.
    fn anchor_name(&mut self, first: &Event) -> Result<Option<String>, Problem> {
        if first.anchor_id().is_none() {
            return Ok(None);
        }
        let Event::Anchor(id, name) = self.next()? else { return Ok(None) };
        self.names.insert(id, name.to_string());
        Ok(Some(name.into()))
    }

    fn alias(&mut self, name: &str, depth: usize) -> Result<Value, Problem> {
        let Some((value, cost)) = self.anchors.get(name) else {
            return Err(invalid("an alias names no earlier anchor").hint("a value that starts with * needs quotes"));
        };

        self.copied_bytes += cost.bytes;
        if self.copied_bytes > MAX_ALIAS_BYTES {
            return Err(too_many_aliases());
        }
        if depth + cost.height > self.max_depth {
            return Err(value::too_deep());
        }
        Ok(value.clone())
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
            if matches!(event, Event::MappingEnd) {
                break;
            }
            let is_merge = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<");
            let key = key_text(self.node(event, depth + 1)?)?;

            if depth == 0 && fields.contains_key(&key) {
                repeats_kind |= key == "kind";
                if repeats_kind && key == "metadata" {
                    return Err(invalid("two objects run together").hint("put a line of `---` between them"));
                }
            }

            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            if is_merge {
                merge(&mut fields, value)?;
            } else {
                fields.insert(key, value);
            }
        }

        // A map with contents takes far more memory than any other value.
        if !fields.is_empty() {
            self.values += 4;
        }
        Ok(fields.into())
    }
}

fn key_text(key: Value) -> Result<String, Problem> {
    match key {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        Value::Null => Err(invalid("a key is null")),
        _ => Err(invalid("a key is a map or a list").hint("if this is a template, render it first")),
    }
}

/// `sources` is a map, or a list of maps of which the first wins.
fn merge(fields: &mut Map<String, Value>, sources: Value) -> Result<(), Problem> {
    let sources = match sources {
        Value::Array(sources) => sources,
        source => vec![source],
    };

    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            return Err(invalid("`<<` merges something that is not a map"));
        };
        fields.extend(source);
    }
    Ok(())
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Problem> {
    let Some(tag) = tag else {
        return if style == ScalarStyle::Plain { resolved(text) } else { Ok(text.into()) };
    };

    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("int" | "float" | "bool" | "null") => resolved(text),
        Some("binary") => {
            let bytes = value::from_base64(text).ok_or_else(|| invalid("a !!binary value is not base64"))?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        _ => Ok(text.into()),
    }
}

fn resolved(text: &str) -> Result<Value, Problem> {
    resolve(text).ok_or_else(|| invalid("JSON has no infinity and no NaN"))
}

/// Anchors by name. They outlive one parse, because a list's items are parsed one at a time.
#[derive(Default)]
pub struct YamlAnchors {
    values: HashMap<String, (Value, CopyCost)>,
    held_bytes: usize,
}

/// Roughly the memory that a copy of a value takes, and how deep it goes.
#[derive(Clone, Copy)]
struct CopyCost {
    bytes: usize,
    height: usize,
}

impl YamlAnchors {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    fn get(&self, name: &str) -> Option<&(Value, CopyCost)> {
        self.values.get(name)
    }

    fn define(&mut self, name: &str, value: &Value) -> Result<(), Problem> {
        let cost = CopyCost::of(value);
        self.held_bytes += cost.bytes;
        if self.held_bytes > MAX_ALIAS_BYTES {
            return Err(too_many_aliases());
        }

        if let Some((_, replaced)) = self.values.insert(name.into(), (value.clone(), cost)) {
            self.held_bytes -= replaced.bytes;
        }
        Ok(())
    }
}

impl CopyCost {
    fn of(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::flat(48 + text.len()),
            Value::Array(items) => items.iter().fold(Self::flat(32), Self::with_child),
            Value::Object(fields) => {
                let key_bytes: usize = fields.keys().map(|key| 32 + key.len()).sum();
                fields.values().fold(Self::flat(640 + key_bytes), Self::with_child)
            }
            _ => Self::flat(32),
        }
    }

    fn flat(bytes: usize) -> Self {
        Self { bytes, height: 0 }
    }

    fn with_child(self, child: &Value) -> Self {
        let child = Self::of(child);
        Self { bytes: self.bytes + child.bytes, height: self.height.max(child.height + 1) }
    }
}

/// `None` for infinity and NaN, which kubectl refuses too.
fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        ".nan" | ".NaN" | ".NAN" => None,
        _ => number_or_text(text),
    }
}

fn number_or_text(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return Some(text.into());
    }
    if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") {
        return None;
    }

    let digits = text.replace('_', "");
    Some(integer(&digits).or_else(|| float(&digits)).unwrap_or_else(|| text.into()))
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = unsigned(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };

    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0i64.checked_sub_unsigned(magnitude).map(Value::from) } else { Some(magnitude.into()) }
}

/// A whole float, such as `1.0` or `1e3`, reaches the server as an integer.
fn float(text: &str) -> Option<Value> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let is_whole = number.fract() == 0.0 && number.abs() < 9e18;
    Some(if is_whole { (number as i64).into() } else { number.into() })
}
