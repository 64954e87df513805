//! The line of each key and item of a YAML document, for errors in a file that people write by hand.

use std::collections::HashMap;

use granit_parser::{Event, Parser};

use crate::model::problem::Problem;
use crate::store::files::at_line;

/// Keys, and the positions of items, from the top of the document.
type Steps = Vec<String>;

/// Nothing deeper is ever asked for.
const MOST_STEPS: usize = 3;

#[derive(Default)]
pub struct YamlPlaces {
    lines: HashMap<Steps, usize>,
    /// The line of a `---` that only empty documents follow.
    pub end: Option<usize>,
}

/// A collection that has begun, and what comes next in it.
enum OpenCollection {
    List { next: usize },
    MapAtKey,
    MapAtValue { key: String },
}

impl YamlPlaces {
    /// Refuses what would silently lose part of the file. Invalid YAML is left for the reader of values to explain.
    pub fn of(text: &str) -> Result<Self, Problem> {
        let mut walk = PlaceWalk::default();
        let mut parser = Parser::new_from_str(text);
        while let Some(Ok((event, span))) = parser.next_event() {
            let line = span.start.line();
            walk.visit(event, line).map_err(|problem| at_line(line, problem))?;
        }
        Ok(walk.places)
    }

    /// What an alias brought in has the line of the nearest thing around it.
    pub fn line(&self, steps: &[String]) -> usize {
        (0..=steps.len()).rev().find_map(|length| self.lines.get(&steps[..length]).copied()).unwrap_or(1)
    }
}

#[derive(Default)]
struct PlaceWalk {
    places: YamlPlaces,
    open: Vec<OpenCollection>,
    documents: usize,
}

impl PlaceWalk {
    fn visit(&mut self, event: Event, line: usize) -> Result<(), Problem> {
        match event {
            Event::DocumentStart(..) => {
                self.documents += 1;
                self.places.end = self.places.end.or((self.documents > 1).then_some(line));
            }
            Event::Scalar(text, ..) if self.documents > 1 && matches!(&*text, "" | "~") => {}
            Event::Scalar(text, ..) => {
                self.begin_node(&text, line)?;
                self.end_node(&text);
            }
            Event::Alias(_) => {
                self.begin_node("", line)?;
                self.end_node("");
            }
            Event::SequenceStart(..) => {
                self.begin_node("", line)?;
                self.open.push(OpenCollection::List { next: 0 });
            }
            Event::MappingStart(..) => {
                self.begin_node("", line)?;
                self.open.push(OpenCollection::MapAtKey);
            }
            Event::SequenceEnd | Event::MappingEnd => {
                self.open.pop();
                self.end_node("");
            }
            _ => {}
        }
        Ok(())
    }

    /// `text` is a scalar's, and empty for any other node.
    fn begin_node(&mut self, text: &str, line: usize) -> Result<(), Problem> {
        if self.documents > 1 {
            return Err(Problem::new("a second document starts here").hint("join the two, and remove the `---`"));
        }
        let is_value = matches!(self.open.last(), Some(OpenCollection::MapAtValue { .. }));
        if is_value || self.open.len() > MOST_STEPS {
            return Ok(());
        }

        let steps = self.open.iter().map(|collection| match collection {
            OpenCollection::List { next } => next.to_string(),
            OpenCollection::MapAtKey => text.into(),
            OpenCollection::MapAtValue { key } => key.clone(),
        });
        match self.places.lines.insert(steps.collect(), line) {
            Some(first) if !text.is_empty() => {
                Err(Problem::new(format!("the key \"{text}\" is already on line {first}")).hint("join the two"))
            }
            _ => Ok(()),
        }
    }

    fn end_node(&mut self, text: &str) {
        let Some(collection) = self.open.last_mut() else { return };
        *collection = match collection {
            OpenCollection::List { next } => OpenCollection::List { next: *next + 1 },
            OpenCollection::MapAtKey => OpenCollection::MapAtValue { key: text.into() },
            OpenCollection::MapAtValue { .. } => OpenCollection::MapAtKey,
        };
    }
}
