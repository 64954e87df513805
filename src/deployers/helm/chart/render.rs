//! Turns the output of `expand` into objects, as far as it is known. Two runs with different values can then be
//! compared. What we could not work out is the same word in both.

use serde_json::Value;

use super::datum::{KeyedValue, Placeholder, Placeholders, Segment, with_integers};
use super::syntax::{self, Definitions, Statement};
use super::{ChartIndex, expand};
use crate::deployers::helm::metadata::hook;
use crate::deployers::hook::ReleaseAction;
use crate::model::object::Object;
use crate::model::value::same;
use crate::store::files;

/// Stands for unknown text within a line. A line that is wholly unknown is left out.
pub const UNKNOWN_WORD: &str = "unknown-text";

const NOTES: &str = "templates/NOTES.txt";
const CHECKSUMS: [&str; 4] = ["sha1sum", "sha256sum", "sha512sum", "adler32sum"];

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
        self.text_in_revision(values, self.index.chart.revision)
    }

    fn text_in_revision(&self, values: &Value, revision: u64) -> Option<String> {
        let mut placeholders = Placeholders::default();
        let text = expand::expand(&self.statements, self.index, values, revision, &mut placeholders)?;
        Some(text.lines().filter_map(|line| resolved_line(line, &placeholders)).collect())
    }

    /// Its objects, with the hooks that an upgrade runs.
    pub fn objects_of_upgrade(&self, values: &Value) -> Option<Vec<Object>> {
        let mut objects = self.objects_in_revision(values, self.index.chart.revision)?;
        objects.retain(|object| hook(&object.body).is_none_or(|hook| hook.runs_on(ReleaseAction::Upgrade)));
        Some(objects)
    }

    /// With hooks. `None` if a document cannot be read, as where both branches of a condition clash.
    pub fn objects_in_revision(&self, values: &Value, revision: u64) -> Option<Vec<Object>> {
        let objects = files::objects(self.name, self.text_in_revision(values, revision)?.as_bytes());
        objects.into_iter().collect::<Result<_, _>>().ok()
    }
}

/// What a run of a whole chart met, beside the text that it printed.
#[derive(Default)]
pub struct ChartCalls<'v> {
    pub failures: usize,
    /// Each function or helper that we could not run, with each key and value that it was given.
    unknown: Vec<(String, KeyedValue<'v>)>,
}

impl<'v> ChartCalls<'v> {
    /// Helm also runs `NOTES.txt`, and charts put their checks there.
    pub fn of(index: &ChartIndex, templates: &[Template], values: &'v Value) -> Self {
        let notes = index.chart.templates.get(NOTES).and_then(|text| syntax::parse(text, &mut Definitions::new()));
        let mut calls = Self::default();

        for statements in templates.iter().map(|template| &template.statements).chain(&notes) {
            let mut placeholders = Placeholders::default();
            expand::expand(statements, index, values, index.chart.revision, &mut placeholders);

            calls.failures += placeholders.failures;
            for (name, inputs) in placeholders.unknown_calls {
                calls.unknown.extend(inputs.into_iter().map(|input| (name.clone(), input)));
            }
        }
        calls
    }

    /// A function that we cannot run, and that is given another value than `before` has. A checksum does not count: it
    /// cannot fail, and is there to change.
    pub fn unknown_function_with_new_input(&self, before: &Value) -> Option<&str> {
        let is_new = |input: &KeyedValue| input.key.find(before).is_none_or(|old| !same(old, input.value));
        let mut calls = self.unknown.iter().filter(|(name, _)| !CHECKSUMS.contains(&name.as_str()));
        calls.find(|(_, input)| is_new(input)).map(|(name, _)| name.as_str())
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
        Segment::Placeholder(Placeholder::Scalar { text, is_escaped: false, .. }) => text.clone(),
        Segment::Placeholder(Placeholder::Scalar { text, is_escaped: true, .. }) => {
            let quoted = Value::from(text.as_str()).to_string();
            quoted[1..quoted.len() - 1].into()
        }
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
