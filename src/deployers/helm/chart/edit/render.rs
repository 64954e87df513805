//! Turns the output of `expand` into objects, as far as it is known. Two runs with different values can then be
//! compared. What we could not work out is the same word in both.

use serde_json::Value;

use crate::deployers::helm::chart::datum::{Placeholder, Placeholders, Segment, with_integers};
use crate::deployers::helm::chart::syntax::{self, Definitions, Statement};
use crate::deployers::helm::chart::{ChartIndex, expand};
use crate::deployers::helm::metadata::hook;
use crate::model::object::Object;
use crate::store::files;

/// Stands for unknown text within a line. A line that is wholly unknown is left out.
const UNKNOWN_WORD: &str = "unknown-text";

/// One template of a chart, parsed.
pub struct Template<'c> {
    pub name: &'c str,
    index: &'c ChartIndex,
    statements: Vec<Statement>,
}

impl<'c> Template<'c> {
    /// The templates that Helm renders into manifests. `None` if one of them cannot be parsed.
    pub fn all(index: &'c ChartIndex) -> Option<Vec<Self>> {
        let is_manifest = |name: &str| {
            let file = name.rsplit('/').next().unwrap_or(name);
            !file.starts_with('_') && file != "NOTES.txt"
        };
        let parse = |(name, text): (&'c String, &String)| {
            Some(Self { name, index, statements: syntax::parse(text, &mut Definitions::new())? })
        };
        index.chart.templates.iter().filter(|(name, _)| is_manifest(name)).map(parse).collect()
    }

    /// `None` if the template exceeds its budget.
    pub fn text(&self, values: &Value) -> Option<String> {
        let (index, mut placeholders) = (self.index, Placeholders::default());
        let text = expand::expand(&self.statements, &index.definitions, &index.chart, values, &mut placeholders)?;
        Some(text.lines().filter_map(|line| resolved_line(line, &placeholders)).collect())
    }

    /// How often a function gets an argument whose type Go refuses.
    pub fn type_errors(&self, values: &Value) -> usize {
        let (index, mut placeholders) = (self.index, Placeholders::default());
        expand::expand(&self.statements, &index.definitions, &index.chart, values, &mut placeholders);
        placeholders.type_errors
    }

    /// Its objects, without hooks. `None` if a document cannot be read, as where both branches of a condition clash.
    pub fn objects(&self, values: &Value) -> Option<Vec<Object>> {
        let objects = files::objects(self.name, self.text(values)?.as_bytes());
        let mut objects: Vec<_> = objects.into_iter().collect::<Result<_, _>>().ok()?;
        objects.retain(|object| hook(&object.body).is_none());
        Some(objects)
    }
}

fn resolved_line(line: &str, placeholders: &Placeholders) -> Option<String> {
    let content = line.trim();
    let margin = &line[..line.len() - line.trim_start().len()];

    // A value that has a line to itself was printed with `indent`.
    let text = match placeholders.segments(content)[..] {
        [Segment::Unknown | Segment::Placeholder(Placeholder::Derived(_))] => return None,
        [Segment::Placeholder(Placeholder::Structure(keyed))] => as_block(&with_integers(keyed.value)),
        [Segment::Placeholder(Placeholder::Scalar { text, .. })] => text.clone(),
        ref segments => return Some(format!("{margin}{}\n", segments.iter().map(inline_text).collect::<String>())),
    };
    Some(text.split('\n').map(|line| format!("{margin}{line}\n")).collect())
}

fn inline_text(segment: &Segment) -> String {
    match segment {
        Segment::Literal(text) => (*text).into(),
        Segment::Placeholder(Placeholder::Scalar { text, .. }) => text.clone(),
        Segment::Placeholder(Placeholder::Structure(keyed)) => with_integers(keyed.value).to_string(),
        Segment::Unknown | Segment::Placeholder(Placeholder::Derived(_)) => UNKNOWN_WORD.into(),
    }
}

/// A line for each field or item, so that the template can print others beside them.
fn as_block(value: &Value) -> String {
    let lines: Vec<_> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| format!("{}: {field}", Value::from(&**name))).collect()
        }
        Value::Array(items) => items.iter().map(|item| format!("- {item}")).collect(),
        _ => Vec::new(),
    };
    if lines.is_empty() { value.to_string() } else { lines.join("\n") }
}
