//! Reads the team's file. `serde-saphyr` parses it and checks its keys, and this file checks the values.
//!
//! Anything that is not understood is an error that names its line. A key that is left out matches everything, so
//! ignoring a misspelled or blank key would make a rule accept more than it was meant to.

use std::io::Read;
use std::path::Path;

use jiff::civil::Date;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::{MessageFormatter, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};
use strum::VariantArray;

use super::accept::Acceptance;
use super::{AcceptRule, ClassRule, Config, KindPattern, ObjectFinding, RequiredData, UnseenRule};
use crate::model::Named;
use crate::model::entry::Class;
use crate::model::globs::Globs;
use crate::model::problem::Problem;
use crate::model::selector::Selector;
use crate::store::files::{self, as_utf8, at_line, unreadable};

const MAX_BYTES: u64 = 1 << 20;

pub fn read(path: &Path) -> Result<Config, Problem> {
    let config = read_text(path).and_then(|text| parse(&text));
    config.map_err(|problem| problem.about(format!("config {}", path.display())))
}

fn read_text(path: &Path) -> Result<String, Problem> {
    if files::is_stdin(path) {
        return Err(Problem::new("it has to be a file, as standard input is for objects"));
    }

    let mut bytes = Vec::new();
    files::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Problem::new("it is larger than the limit of 1 MiB"));
    }

    as_utf8(&bytes, 1).map(String::from).map_err(|problem| problem.hint("save the file as UTF-8"))
}

fn parse(text: &str) -> Result<Config, Problem> {
    // The file's size already limits its rules, and any number of them may share one anchor.
    let budget = serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_nodes: MAX_BYTES as usize };
    // Every value in the file is text, so words such as `no` and `1e999` are read as text too.
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: budget,
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString
    };

    let documents: Vec<Spanned<FileYaml>> = serde_saphyr::from_multiple_with_options(text, options).map_err(explain)?;
    let file = match &documents[..] {
        [] => return Ok(Config::default()),
        [file] => &file.value,
        [_, second, ..] => {
            return Err(error_at(second, "a second document starts here").hint("join the two, and remove the `---`"));
        }
    };

    Ok(Config {
        managers: file.managers.iter().flatten().map(class_rule).collect::<Result<_, _>>()?,
        accept: file.accept.iter().flatten().map(accept_rule).collect::<Result<_, _>>()?,
        accept_unseen: file.accept_unseen.iter().flatten().map(unseen_rule).collect::<Result<_, _>>()?,
    })
}

/// The file as it is written. A list may be null, as it is when all of its items are commented out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct FileYaml {
    managers: Option<Vec<Spanned<ManagerYaml>>>,
    accept: Option<Vec<Spanned<AcceptYaml>>>,
    accept_unseen: Option<Vec<Spanned<UnseenYaml>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ManagerYaml {
    name: Field,
    class: Field,
    description: Field,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AcceptYaml {
    kind: Field,
    namespace: Field,
    name: Field,
    field: Field,
    manager: Field,
    finding: Field,
    reason: Field,
    until: Field,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct UnseenYaml {
    what: Field,
    kind: Field,
    namespace: Field,
    name: Field,
    reason: Field,
    until: Field,
}

fn class_rule(item: &Spanned<ManagerYaml>) -> Result<ClassRule, Problem> {
    let yaml = &item.value;
    let name = yaml.name.glob("name")?.ok_or_else(|| error_at(item, "this manager has no name"))?;

    let classes: Vec<_> = Class::VARIANTS.iter().map(|class| class.name()).collect();
    let Some(class) = yaml.class.text("class")? else {
        return Err(error_at(item, "this manager has no class").hint(format!("the classes are {}", classes.join(", "))));
    };
    let unknown = |_| yaml.class.error(format!("unknown class \"{class}\"")).hint(nearest(class, &classes));

    let description = yaml.description.text("description")?.map(one_line);
    Ok(ClassRule::of_file(name, class.parse().map_err(unknown)?, description))
}

fn accept_rule(item: &Spanned<AcceptYaml>) -> Result<AcceptRule, Problem> {
    let yaml = &item.value;
    let finding = yaml.finding.text("finding")?.map(|code| object_finding(code, &yaml.finding)).transpose()?;
    if finding.is_some() && yaml.field.value().is_some() {
        return Err(yaml.field.error("a finding is about a whole object, so its rule has no field"));
    }

    Ok(AcceptRule {
        line: line_of(item),
        kind: yaml.kind.text("kind")?.map(KindPattern::new),
        namespace: yaml.namespace.glob("namespace")?,
        name: yaml.name.glob("name")?,
        field: yaml.field.text("field")?.map(Selector::new),
        manager: yaml.manager.glob("manager")?,
        finding,
        acceptance: acceptance(item, &yaml.reason, &yaml.until)?,
    })
}

fn object_finding(code: &str, field: &Field) -> Result<ObjectFinding, Problem> {
    let codes: Vec<_> = ObjectFinding::VARIANTS.iter().map(|finding| finding.name()).collect();
    code.parse().map_err(|_| field.error(format!("no rule can accept \"{code}\"")).hint(nearest(code, &codes)))
}

fn unseen_rule(item: &Spanned<UnseenYaml>) -> Result<UnseenRule, Problem> {
    let yaml = &item.value;
    let names: Vec<_> = RequiredData::VARIANTS.iter().map(|need| need.name()).collect();
    let Some(what) = yaml.what.text("what")? else {
        let problem = error_at(item, "this rule does not say what may go unseen");
        return Err(problem.hint(format!("add `what`, which is one of {}", names.join(", "))));
    };
    let unknown = |_| yaml.what.error(format!("unknown value \"{what}\" of what")).hint(nearest(what, &names));

    let rule = UnseenRule {
        line: line_of(item),
        what: what.parse().map_err(unknown)?,
        kinds: yaml.kind.texts("kind")?.into_iter().map(KindPattern::new).collect(),
        namespace: yaml.namespace.glob("namespace")?,
        name: yaml.name.glob("name")?,
        acceptance: acceptance(item, &yaml.reason, &yaml.until)?,
    };

    // With no kinds, a reader who lost the right to list Deployments would still pass.
    if rule.what == RequiredData::Objects && rule.kinds.is_empty() {
        return Err(error_at(item, "this rule names no kind").hint("list them, as in `kind: [secrets, roles]`"));
    }
    if rule.what == RequiredData::Objects && rule.name.is_some() {
        return Err(yaml.name.error("a kind that cannot be listed has no names to match"));
    }
    Ok(rule)
}

fn acceptance<T>(rule: &Spanned<T>, reason: &Field, until: &Field) -> Result<Acceptance, Problem> {
    let until = until.date("until")?;
    let Some(reason) = reason.text("reason")? else {
        return Err(error_at(rule, "this rule has no reason").hint("say why it is accepted, as in `reason: sale week`"));
    };
    Ok(Acceptance { reason: one_line(reason), until })
}

/// The value of one key, with its line. Unlike a plain `Option`, it tells a blank key from one that is left out.
#[derive(Default, Deserialize)]
#[serde(from = "Spanned<Value>")]
struct Field(Option<Spanned<Value>>);

impl From<Spanned<Value>> for Field {
    fn from(value: Spanned<Value>) -> Self {
        Self(Some(value))
    }
}

impl Field {
    fn value(&self) -> Option<&Value> {
        self.0.as_ref().map(|spanned| &spanned.value)
    }

    fn text(&self, key: &str) -> Result<Option<&str>, Problem> {
        self.value().map(|value| self.as_text(key, value)).transpose()
    }

    /// One text, or a list of them.
    fn texts(&self, key: &str) -> Result<Vec<&str>, Problem> {
        match self.value() {
            Some(Value::Array(items)) if items.is_empty() => Err(self.error(format!("{key} is empty"))),
            Some(Value::Array(items)) => items.iter().map(|item| self.as_text(key, item)).collect(),
            _ => Ok(self.text(key)?.into_iter().collect()),
        }
    }

    fn glob(&self, key: &str) -> Result<Option<Globs>, Problem> {
        Ok(self.text(key)?.map(|pattern| Globs::new(&[pattern])))
    }

    /// Takes only `YYYY-MM-DD`. jiff also reads times and other spellings, whose meaning here would be in doubt.
    fn date(&self, key: &str) -> Result<Option<Date>, Problem> {
        let Some(value) = self.value() else { return Ok(None) };
        let text = value.as_str().unwrap_or_default().trim();

        match text.parse::<Date>() {
            Ok(date) if date.to_string() == text => Ok(Some(date)),
            _ => {
                let problem = self.error(format!("{key} is not a date"));
                Err(problem.hint("write the last day as YYYY-MM-DD, such as 2027-01-15"))
            }
        }
    }

    fn as_text<'v>(&self, key: &str, value: &'v Value) -> Result<&'v str, Problem> {
        const QUOTE: &str = "put the value in quotes";
        let (found, hint) = match value {
            Value::String(text) if !text.trim().is_empty() => return Ok(text.trim()),
            Value::String(_) | Value::Null => return Err(self.error(format!("{key} is empty"))),
            Value::Array(_) => ("a list", "it takes one value, so write an item for each"),
            Value::Bool(_) => ("true or false", QUOTE),
            Value::Number(_) => ("a number", QUOTE),
            Value::Object(_) => ("a map", QUOTE),
        };
        Err(self.error(format!("{key} has to be text, and is {found}")).hint(hint))
    }

    fn error(&self, message: impl Into<String>) -> Problem {
        at_line(self.0.as_ref().map_or(1, line_of), Problem::new(message))
    }
}

/// Words the library's error like our own.
fn explain(error: serde_saphyr::Error) -> Problem {
    let problem = match &error {
        serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
            Problem::new(format!("unknown key \"{field}\"")).hint(nearest(field, expected))
        }
        serde_saphyr::Error::Unexpected { expected: "sequence start", .. } => {
            Problem::new("this has to be a list").hint("start each item with `- `")
        }
        serde_saphyr::Error::Unexpected { expected: "mapping start", .. } => {
            Problem::new("this has to be a map of keys")
        }
        serde_saphyr::Error::UnknownAnchor { .. } => {
            Problem::new("an alias names no earlier anchor").hint("a value that starts with * needs quotes")
        }
        _ => Problem::new(UserMessageFormatter.format_message(&error)),
    };

    match error.location() {
        Some(location) => problem.about(format!("line {}, column {}", location.line(), location.column())),
        None => problem,
    }
}

fn error_at<T>(node: &Spanned<T>, message: &str) -> Problem {
    at_line(line_of(node), Problem::new(message))
}

fn line_of<T>(node: &Spanned<T>) -> usize {
    node.referenced.line() as usize
}

/// Joins lines, because the text is printed in a row of a table.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A hint for a word that is none of `known`.
fn nearest(word: &str, known: &[&str]) -> String {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let divergence = |other: &str| strsim::jaro_winkler(&word, other);
    let best = known.iter().max_by(|a, b| divergence(a).total_cmp(&divergence(b))).unwrap_or(&"");
    format!("the nearest is \"{best}\", of {}", known.join(", "))
}

#[test]
fn many_rules_can_share_one_anchor_and_each_has_its_own_line() {
    let text = format!("accept:\n- &base {{reason: shared}}\n{}", "- {<<: *base, name: web}\n".repeat(200));
    let rules = parse(&text).unwrap().accept;

    assert_eq!(rules.iter().map(|rule| rule.line).collect::<Vec<_>>(), Vec::from_iter(2..=202));
    assert!(rules.iter().all(|rule| rule.acceptance.reason == "shared"));
}
