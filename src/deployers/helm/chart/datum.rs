//! The values that a template computes with, and the placeholders that stand for them in its output.
//!
//! A placeholder is a number between two private-use characters. The number is an index into [`Placeholders`], which
//! records the values key and the real text. So the key survives when the template quotes, indents or concatenates the
//! text.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use serde_json::Value;

use crate::model::path::{Element, Path};
use crate::model::value::{is_collection, is_zero};

/// The private-use characters that enclose a placeholder's number.
const PLACEHOLDER_START: char = '\u{e000}';
const PLACEHOLDER_END: char = '\u{e001}';
/// Stands for any text that could not be worked out.
pub const UNKNOWN_TEXT: &str = "\u{e000}\u{e001}";

/// The limit on nested lists and dicts. A loop could nest them without bound, and dropping them recurses.
const MAX_DEPTH: usize = 32;

/// How much of a function's arguments is searched for values.
const MAX_ARGUMENT_PARTS: usize = 64;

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

/// The result of a template expression.
#[derive(Clone)]
pub enum TemplateValue<'v> {
    Keyed(KeyedValue<'v>),
    /// A number, boolean or nil that does not come from the release's values.
    Plain(Value),
    /// A string, which may contain placeholders.
    Text(Rc<str>),
    /// A dict or list that the template built, with its depth of nesting.
    Dict(Rc<BTreeMap<String, TemplateValue<'v>>>, usize),
    List(Rc<[TemplateValue<'v>]>, usize),
    /// The result of something that we do not implement, or that the release's record lacks.
    Unknown,
}

impl<'v> TemplateValue<'v> {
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
        let entries: BTreeMap<_, _> =
            entries.into_iter().map(|(name, template_value)| (name.into(), template_value)).collect();
        Self::nesting_around(entries.values()).map_or(Self::Unknown, |nesting| Self::Dict(entries.into(), nesting))
    }

    pub fn list(items: &[Self]) -> Self {
        Self::nesting_around(items.iter()).map_or(Self::Unknown, |nesting| Self::List(items.into(), nesting))
    }

    fn nesting_around<'a>(parts: impl Iterator<Item = &'a TemplateValue<'v>>) -> Option<usize>
    where
        'v: 'a,
    {
        let nestings =
            parts.map(|part| if let Self::Dict(_, nesting) | Self::List(_, nesting) = part { *nesting } else { 0 });
        Some(nestings.max().unwrap_or(0) + 1).filter(|nesting| *nesting <= MAX_DEPTH)
    }

    pub fn child(&self, element: Element) -> Self {
        match self {
            Self::Keyed(keyed) => keyed.child(element).map_or(Self::Plain(Value::Null), Self::Keyed),
            Self::Plain(Value::Null) => self.clone(),
            // A missing entry is unknown, not nil: a function that we do not implement may have added it.
            Self::Dict(entries, _) => {
                element.name().and_then(|name| entries.get(name)).cloned().unwrap_or(Self::Unknown)
            }
            Self::List(items, _) => {
                let Element::Index(index) = element else { return Self::Unknown };
                usize::try_from(index).ok().and_then(|index| items.get(index)).cloned().unwrap_or(Self::Unknown)
            }
            _ => Self::Unknown,
        }
    }

    /// The index or name, and the value, of each step of a `range`. `None` if they are unknown.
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

/// What a placeholder stands for.
pub enum Placeholder<'v> {
    Scalar {
        key: Path,
        text: String,
        /// It went through `quote`, which escapes it. Quotes in the template's own text do not.
        is_escaped: bool,
    },
    /// A map or list that was printed as YAML or JSON.
    Structure(KeyedValue<'v>),
    /// The result of a function or a helper that we cannot run, and the values that it was given. It may have printed
    /// any of them, so the manifest has to show which.
    Derived(Vec<KeyedValue<'v>>),
}

impl<'v> Placeholder<'v> {
    pub fn scalar(key: &Path, text: String) -> Self {
        Self::Scalar { key: key.clone(), text, is_escaped: false }
    }

    /// The values that it may stand for as YAML.
    pub fn structures(&self) -> &[KeyedValue<'v>] {
        match self {
            Self::Scalar { .. } => &[],
            Self::Structure(keyed) => std::slice::from_ref(keyed),
            Self::Derived(inputs) => inputs,
        }
    }
}

/// A part of the template's output.
pub enum Segment<'t, 'v> {
    Literal(&'t str),
    Placeholder(&'t Placeholder<'v>),
    Unknown,
}

/// The placeholders of one run of a template, by number.
#[derive(Default)]
pub struct Placeholders<'v> {
    all: Vec<Placeholder<'v>>,
    /// How many calls of the run would make Helm fail.
    pub failures: usize,
    /// Each function or helper that we could not run, with the values that it was given.
    pub unknown_calls: Vec<(String, Vec<KeyedValue<'v>>)>,
}

impl<'v> Placeholders<'v> {
    /// Registers a placeholder, and returns its text.
    pub fn add(&mut self, placeholder: Placeholder<'v>) -> String {
        self.all.push(placeholder);
        format!("{PLACEHOLDER_START}{}{PLACEHOLDER_END}", self.all.len() - 1)
    }

    /// The result of something that we cannot run on these arguments. `values` are all of the release's.
    pub fn derived(&mut self, name: &str, arguments: &[TemplateValue<'v>], values: &'v Value) -> TemplateValue<'v> {
        let (mut inputs, mut pending) = (Vec::new(), VecDeque::from_iter(arguments));
        for _ in 0..MAX_ARGUMENT_PARTS {
            match pending.pop_front() {
                None => break,
                Some(TemplateValue::Keyed(keyed)) => inputs.push(keyed.clone()),
                Some(TemplateValue::Dict(entries, _)) => pending.extend(entries.values().take(MAX_ARGUMENT_PARTS)),
                Some(TemplateValue::List(items, _)) => pending.extend(items.iter().take(MAX_ARGUMENT_PARTS)),
                Some(TemplateValue::Text(text)) => inputs.extend(self.values_in(text, values)),
                Some(TemplateValue::Plain(_) | TemplateValue::Unknown) => {}
            }
        }

        // Nearly every helper is handed all the values, so that says nothing.
        inputs.retain(|input| !input.key.is_empty());
        inputs.sort_by(|a, b| a.key.cmp(&b.key));
        inputs.dedup_by(|a, b| a.key == b.key);
        inputs.truncate(MAX_ARGUMENT_PARTS);
        if inputs.is_empty() {
            TemplateValue::Unknown
        } else {
            self.unknown_calls.push((name.into(), inputs.clone()));
            TemplateValue::text(self.add(Placeholder::Derived(inputs)))
        }
    }

    fn values_in(&self, text: &str, values: &'v Value) -> Vec<KeyedValue<'v>> {
        let of_segment = |segment: Segment<'_, 'v>| match segment {
            Segment::Placeholder(Placeholder::Scalar { key, .. }) => {
                Vec::from_iter(key.find(values).map(|value| KeyedValue { key: key.clone(), value }))
            }
            Segment::Placeholder(other) => other.structures().to_vec(),
            Segment::Literal(_) | Segment::Unknown => Vec::new(),
        };
        self.segments(text).into_iter().flat_map(of_segment).take(MAX_ARGUMENT_PARTS).collect()
    }

    pub fn segments<'t>(&'t self, text: &'t str) -> Vec<Segment<'t, 'v>> {
        let mut parts = text.split(PLACEHOLDER_START);
        let mut segments = vec![Segment::Literal(parts.next().unwrap_or_default())];
        for part in parts {
            let (number, literal) = part.split_once(PLACEHOLDER_END).unwrap_or(("", part));
            let placeholder = number.parse().ok().and_then(|number: usize| self.all.get(number));
            segments.extend([placeholder.map_or(Segment::Unknown, Segment::Placeholder), Segment::Literal(literal)]);
        }
        segments.retain(|segment| !matches!(segment, Segment::Literal("")));
        segments
    }

    /// The placeholder that makes up the whole of `text`, if there is one.
    pub fn only<'t>(&'t self, text: &'t str) -> Option<&'t Placeholder<'v>> {
        if let [Segment::Placeholder(placeholder)] = self.segments(text)[..] { Some(placeholder) } else { None }
    }

    /// The text as Helm printed it, if all of that is known.
    pub fn resolved(&self, text: &str) -> Option<String> {
        let known = |segment| match segment {
            Segment::Literal(text) => Some(text),
            Segment::Placeholder(Placeholder::Scalar { text, .. }) => Some(text.as_str()),
            Segment::Placeholder(_) | Segment::Unknown => None,
        };
        self.segments(text).into_iter().map(known).collect()
    }

    /// How many bytes a function has to read from this argument. Used for the budget.
    pub fn size_of(&self, template_value: &TemplateValue) -> usize {
        let size = |segment| match segment {
            Segment::Literal(text) => text.len(),
            Segment::Placeholder(Placeholder::Scalar { text, .. }) => text.len() + UNKNOWN_TEXT.len(),
            Segment::Placeholder(_) | Segment::Unknown => UNKNOWN_TEXT.len(),
        };
        match template_value {
            TemplateValue::Text(text) => self.segments(text).into_iter().map(size).sum(),
            TemplateValue::Keyed(keyed) => keyed.value.as_str().map_or(0, str::len),
            _ => 0,
        }
    }

    /// The text that the template prints for a value. A scalar from the release's values becomes a placeholder.
    pub fn text_of(&mut self, template_value: &TemplateValue<'v>) -> String {
        match template_value {
            TemplateValue::Keyed(KeyedValue { key, value }) if !is_collection(value) => {
                self.add(Placeholder::scalar(key, scalar_text(value)))
            }
            TemplateValue::Plain(value) => scalar_text(value),
            TemplateValue::Text(text) => text.to_string(),
            _ => UNKNOWN_TEXT.into(),
        }
    }

    /// The text that `quote` prints for a value.
    pub fn quoted(&mut self, template_value: &TemplateValue<'v>) -> String {
        let mut inner = self.text_of(template_value);
        if let Some(Placeholder::Scalar { key, text, .. }) = self.only(&inner) {
            inner = self.add(Placeholder::Scalar { key: key.clone(), text: text.clone(), is_escaped: true });
        }
        format!("\"{inner}\"")
    }

    pub fn scalar(&self, template_value: &TemplateValue) -> Option<Value> {
        match template_value {
            TemplateValue::Keyed(keyed) => (!is_collection(keyed.value)).then(|| keyed.value.clone()),
            TemplateValue::Plain(value) => Some(value.clone()),
            TemplateValue::Text(text) => self.resolved(text).map(Value::from),
            _ => None,
        }
    }

    /// The value's truth in a condition. `None` if it is unknown.
    pub fn is_true(&self, template_value: &TemplateValue) -> Option<bool> {
        match template_value {
            TemplateValue::Keyed(keyed) => Some(!is_zero(keyed.value)),
            TemplateValue::Dict(entries, _) => (!entries.is_empty()).then_some(true),
            TemplateValue::List(items, _) => Some(!items.is_empty()),
            _ => self.scalar(template_value).map(|value| !is_zero(&value)),
        }
    }
}

pub fn scalar_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        Value::Number(number) if let Some(float) = number.as_f64().filter(|_| number.is_f64()) => float_text(float),
        other => other.to_string(),
    }
}

/// As Go's `%v` prints it: `2` for 2.0, and `1e+06` for a million.
fn float_text(float: f64) -> String {
    let scientific = format!("{float:e}");
    let parts = scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    match parts {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => float.to_string(),
    }
}

/// The value with each whole float as an integer, which is how `toYaml` prints it, and how people write it.
pub fn with_integers(value: &Value) -> Value {
    match value {
        Value::Number(number) if let Some(float) = number.as_f64().filter(|_| number.is_f64()) => {
            let integer = float as i64;
            if integer as f64 == float { integer.into() } else { value.clone() }
        }
        Value::Array(items) => items.iter().map(with_integers).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), with_integers(field))).collect(),
        _ => value.clone(),
    }
}

#[test]
fn a_float_is_printed_as_go_prints_it() {
    let table = [(2.0, "2"), (0.5, "0.5"), (999_999.0, "999999"), (1_234_567.0, "1.234567e+06"), (0.00001, "1e-05")];
    for (float, text) in table {
        assert_eq!(scalar_text(&float.into()), text);
    }
}
