//! What a template computes with, and the marks that stand for values in the text that it prints.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use crate::model::path::{Element, Path};
use crate::model::value::{is_collection, is_zero};

/// Private-use characters, which enclose a mark's number.
const MARK_START: char = '\u{e000}';
const MARK_END: char = '\u{e001}';
/// Stands for any text that could not be worked out.
pub const OPAQUE: &str = "\u{e000}\u{e001}";

/// A loop could nest lists without bound, and dropping them recurses.
const DEEPEST: usize = 32;

/// A part of the release's values, and its key.
#[derive(Clone)]
pub struct KeyedValue<'v> {
    pub key: Path,
    pub value: &'v Value,
}

impl<'v> KeyedValue<'v> {
    pub fn child(&self, element: Element) -> Option<Self> {
        let value = element.find(self.value)?;
        let mut key = self.key.clone();
        key.push(element);
        Some(Self { key, value })
    }

    pub fn items(&self) -> impl Iterator<Item = Self> {
        (0..).map_while(|index| self.child(Element::Index(index)))
    }
}

#[derive(Clone)]
pub enum Datum<'v> {
    Keyed(KeyedValue<'v>),
    /// A number, a truth value or nil that is not from the values.
    Plain(Value),
    /// It may hold marks.
    Text(Rc<str>),
    /// Each with how deeply it nests.
    Dict(Rc<BTreeMap<String, Datum<'v>>>, usize),
    List(Rc<[Datum<'v>]>, usize),
    Unknown,
}

impl<'v> Datum<'v> {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::Text(text.as_ref().into())
    }

    pub fn constant(value: &Value) -> Self {
        value.as_str().map_or_else(|| Self::Plain(value.clone()), Self::text)
    }

    pub fn truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::Unknown, |truth| Self::Plain(truth.into()))
    }

    pub fn dict(entries: impl IntoIterator<Item = (impl Into<String>, Self)>) -> Self {
        let entries: BTreeMap<_, _> = entries.into_iter().map(|(name, datum)| (name.into(), datum)).collect();
        Self::nesting_around(entries.values()).map_or(Self::Unknown, |nesting| Self::Dict(entries.into(), nesting))
    }

    pub fn list(items: &[Self]) -> Self {
        Self::nesting_around(items.iter()).map_or(Self::Unknown, |nesting| Self::List(items.into(), nesting))
    }

    fn nesting_around<'a>(parts: impl Iterator<Item = &'a Datum<'v>>) -> Option<usize>
    where
        'v: 'a,
    {
        let nestings =
            parts.map(|part| if let Self::Dict(_, nesting) | Self::List(_, nesting) = part { *nesting } else { 0 });
        Some(nestings.max().unwrap_or(0) + 1).filter(|nesting| *nesting <= DEEPEST)
    }

    pub fn child(&self, element: Element) -> Self {
        match self {
            Self::Keyed(keyed) => keyed.child(element).map_or(Self::Plain(Value::Null), Self::Keyed),
            Self::Plain(Value::Null) => self.clone(),
            // A function that is not followed may have added the entry.
            Self::Dict(entries, _) => {
                element.name().and_then(|name| entries.get(name)).cloned().unwrap_or(Self::Unknown)
            }
            _ => Self::Unknown,
        }
    }

    /// What `range` visits: each index or name, and what stands there.
    pub fn entries(&self) -> Option<Vec<(Self, Self)>> {
        let numbered = |items: Vec<Self>| (0..).map(|index: u64| Self::Plain(index.into())).zip(items).collect();
        match self {
            Self::Keyed(keyed) if keyed.value.is_array() => Some(numbered(keyed.items().map(Self::Keyed).collect())),
            Self::Keyed(keyed) => {
                let names = keyed.value.as_object().into_iter().flat_map(|fields| fields.keys());
                Some(names.map(|name| (Self::text(name), self.child(Element::field(name)))).collect())
            }
            Self::List(items, _) => Some(numbered(items.to_vec())),
            Self::Plain(Value::Null) => Some(Vec::new()),
            _ => None,
        }
    }
}

/// What a mark stands for.
pub enum Insertion<'v> {
    Scalar {
        key: Path,
        text: String,
    },
    /// A map or list that was printed as YAML or JSON.
    Structure(KeyedValue<'v>),
}

/// A stretch of printed text.
pub enum Stretch<'t, 'v> {
    Literal(&'t str),
    Inserted(&'t Insertion<'v>),
    Opaque,
}

#[derive(Default)]
pub struct MarkTable<'v>(Vec<Insertion<'v>>);

impl<'v> MarkTable<'v> {
    pub fn add(&mut self, insertion: Insertion<'v>) -> String {
        self.0.push(insertion);
        format!("{MARK_START}{}{MARK_END}", self.0.len() - 1)
    }

    pub fn stretches<'t>(&'t self, text: &'t str) -> Vec<Stretch<'t, 'v>> {
        let mut parts = text.split(MARK_START);
        let mut stretches = vec![Stretch::Literal(parts.next().unwrap_or_default())];
        for part in parts {
            let (number, literal) = part.split_once(MARK_END).unwrap_or(("", part));
            let insertion = number.parse().ok().and_then(|number: usize| self.0.get(number));
            stretches.extend([insertion.map_or(Stretch::Opaque, Stretch::Inserted), Stretch::Literal(literal)]);
        }
        stretches.retain(|stretch| !matches!(stretch, Stretch::Literal("")));
        stretches
    }

    /// The insertion that is all of `text`.
    pub fn only<'t>(&'t self, text: &'t str) -> Option<&'t Insertion<'v>> {
        if let [Stretch::Inserted(insertion)] = self.stretches(text)[..] { Some(insertion) } else { None }
    }

    /// The text as Helm printed it, if all of that is known.
    pub fn resolved(&self, text: &str) -> Option<String> {
        let known = |stretch| match stretch {
            Stretch::Literal(text) => Some(text),
            Stretch::Inserted(Insertion::Scalar { text, .. }) => Some(text.as_str()),
            Stretch::Inserted(Insertion::Structure(_)) | Stretch::Opaque => None,
        };
        self.stretches(text).into_iter().map(known).collect()
    }

    /// The bytes that a function has to read.
    pub fn size_of(&self, datum: &Datum) -> usize {
        let size = |stretch| match stretch {
            Stretch::Literal(text) => text.len(),
            Stretch::Inserted(Insertion::Scalar { text, .. }) => text.len() + OPAQUE.len(),
            Stretch::Inserted(Insertion::Structure(_)) | Stretch::Opaque => OPAQUE.len(),
        };
        match datum {
            Datum::Text(text) => self.stretches(text).into_iter().map(size).sum(),
            Datum::Keyed(keyed) => keyed.value.as_str().map_or(0, str::len),
            _ => 0,
        }
    }

    pub fn marked_text(&mut self, datum: &Datum<'v>) -> String {
        match datum {
            Datum::Keyed(KeyedValue { key, value }) if !is_collection(value) => {
                self.add(Insertion::Scalar { key: key.clone(), text: scalar_text(value) })
            }
            Datum::Plain(value) => scalar_text(value),
            Datum::Text(text) => text.to_string(),
            _ => OPAQUE.into(),
        }
    }

    pub fn scalar(&self, datum: &Datum) -> Option<Value> {
        match datum {
            Datum::Keyed(keyed) => (!is_collection(keyed.value)).then(|| keyed.value.clone()),
            Datum::Plain(value) => Some(value.clone()),
            Datum::Text(text) => self.resolved(text).map(Value::from),
            _ => None,
        }
    }

    pub fn is_true(&self, datum: &Datum) -> Option<bool> {
        match datum {
            Datum::Keyed(keyed) => Some(!is_zero(keyed.value)),
            Datum::Dict(entries, _) => (!entries.is_empty()).then_some(true),
            Datum::List(items, _) => Some(!items.is_empty()),
            _ => self.scalar(datum).map(|value| !is_zero(&value)),
        }
    }
}

pub fn scalar_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
