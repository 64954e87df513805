//! Reads a team's file. Whatever is not understood is an error, since a key that was passed over widens a rule.

use std::io::Read;
use std::path::Path;

use jiff::civil::Date;
use serde_json::Value;
use strum::VariantArray;

use super::yaml_places::YamlPlaces;
use super::{AcceptRule, ClassRule, Config, KindPattern, Need, UnseenRule};
use crate::model::Named;
use crate::model::entry::Class;
use crate::model::globs::Globs;
use crate::model::problem::Problem;
use crate::model::selector::Selector;
use crate::store::files::yaml::{self, YamlAnchors};
use crate::store::files::{self, unreadable};
use crate::store::files::{as_utf8, at_line};

const MOST_BYTES: u64 = 1 << 20;

const FILE_KEYS: [&str; 3] = ["managers", "accept", "acceptUnseen"];
const MANAGER_KEYS: [&str; 3] = ["name", "class", "description"];
const RULE_KEYS: [&str; 7] = ["kind", "namespace", "name", "field", "manager", "reason", "until"];
const UNSEEN_KEYS: [&str; 6] = ["what", "kind", "namespace", "name", "reason", "until"];

pub fn read(path: &Path) -> Result<Config, Problem> {
    let config = text_of(path).and_then(|text| parse(&text));
    config.map_err(|problem| problem.about(format!("config {}", path.display())))
}

fn text_of(path: &Path) -> Result<String, Problem> {
    if files::is_stdin(path) {
        return Err(Problem::new("it has to be a file, as standard input is for objects"));
    }

    let mut bytes = Vec::new();
    files::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Problem::new("it is larger than the limit of 1 MiB"));
    }

    as_utf8(&bytes, 1).map(String::from).map_err(|problem| problem.hint("save the file as UTF-8"))
}

fn parse(text: &str) -> Result<Config, Problem> {
    let places = YamlPlaces::of(text)?;
    let lines = places.end.map_or(usize::MAX, |end| end - 1);
    let document: String = text.split_inclusive('\n').take(lines).collect();

    let value = yaml::parse(&document, 1, 0, &mut YamlAnchors::default())?;
    if value.is_null() {
        return Ok(Config::default());
    }

    let file = ConfigNode { value: &value, steps: Vec::new(), places: &places };
    file.check_keys("the file", &FILE_KEYS)?;
    Ok(Config {
        managers: file.list("managers", class_rule)?,
        accept: file.list("accept", accept_rule)?,
        accept_unseen: file.list("acceptUnseen", unseen_rule)?,
    })
}

fn class_rule(node: &ConfigNode) -> Result<ClassRule, Problem> {
    node.check_keys("a manager", &MANAGER_KEYS)?;
    let name = node.text("name")?.ok_or_else(|| node.fault("this manager has no name"))?;

    let classes: Vec<_> = Class::VARIANTS.iter().map(|class| class.name()).collect();
    let Some(class) = node.text("class")? else {
        return Err(node.fault("this manager has no class").hint(format!("the classes are {}", classes.join(", "))));
    };
    let unknown = |_| node.at("class").fault(format!("unknown class \"{class}\"")).hint(nearest(class, &classes));

    let description = node.text("description")?.map(one_line);
    Ok(ClassRule::of_file(Globs::new(&[name]), class.parse().map_err(unknown)?, description))
}

fn accept_rule(node: &ConfigNode) -> Result<AcceptRule, Problem> {
    node.check_keys("a rule", &RULE_KEYS)?;

    Ok(AcceptRule {
        line: node.line(),
        kind: node.text("kind")?.map(KindPattern::new),
        namespace: node.glob("namespace")?,
        name: node.glob("name")?,
        field: node.text("field")?.map(Selector::new),
        manager: node.glob("manager")?,
        until: node.date("until")?,
        reason: node.reason()?,
    })
}

fn unseen_rule(node: &ConfigNode) -> Result<UnseenRule, Problem> {
    node.check_keys("a rule", &UNSEEN_KEYS)?;

    let names: Vec<_> = Need::VARIANTS.iter().map(|need| need.name()).collect();
    let Some(what) = node.text("what")? else {
        let problem = node.fault("this rule does not say what may go unseen");
        return Err(problem.hint(format!("add `what`, which is one of {}", names.join(", "))));
    };
    let unknown = |_| node.at("what").fault(format!("unknown value \"{what}\" of what")).hint(nearest(what, &names));

    let rule = UnseenRule {
        line: node.line(),
        what: what.parse().map_err(unknown)?,
        kinds: node.texts("kind")?.into_iter().map(KindPattern::new).collect(),
        namespace: node.glob("namespace")?,
        name: node.glob("name")?,
        until: node.date("until")?,
        reason: node.reason()?,
    };

    // With no kinds, a reader who lost the right to list Deployments would still pass.
    if rule.what == Need::Objects && rule.kinds.is_empty() {
        return Err(node.fault("this rule names no kind").hint("list them, as in `kind: [secrets, roles]`"));
    }
    if rule.what == Need::Objects && rule.name.is_some() {
        return Err(node.at("name").fault("a kind that cannot be listed has no names to match"));
    }
    Ok(rule)
}

/// It is printed in a table's row.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A hint for a word that is none of `known`.
fn nearest(word: &str, known: &[&str]) -> String {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let similarity = |other: &str| strsim::jaro_winkler(&word, other);
    let best = known.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b))).unwrap_or(&"");
    format!("the nearest is \"{best}\", of {}", known.join(", "))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// A value, and where it stands.
struct ConfigNode<'a> {
    value: &'a Value,
    steps: Vec<String>,
    places: &'a YamlPlaces,
}

impl<'a> ConfigNode<'a> {
    fn line(&self) -> usize {
        self.places.line(&self.steps)
    }

    fn fault(&self, message: impl Into<String>) -> Problem {
        at_line(self.line(), Problem::new(message))
    }

    fn child(&self, step: String, value: &'a Value) -> Self {
        Self { value, steps: [&self.steps[..], &[step]].concat(), places: self.places }
    }

    fn at(&self, key: &str) -> Self {
        self.child(key.into(), &self.value[key])
    }

    fn check_keys(&self, what: &str, known: &[&str]) -> Result<(), Problem> {
        let Some(map) = self.value.as_object() else {
            let problem = self.fault(format!("{what} has to be a map, and is {}", type_of(self.value)));
            return Err(problem.hint(format!("its keys are {}", known.join(", "))));
        };

        let unknown = map.keys().filter(|key| !known.contains(&key.as_str()));
        match unknown.min_by_key(|key| self.at(key).line()) {
            Some(key) => Err(self.at(key).fault(format!("unknown key \"{key}\" in {what}")).hint(nearest(key, known))),
            None => Ok(()),
        }
    }

    /// A list whose items have all been commented out is null.
    fn list<T>(&self, key: &str, read: fn(&ConfigNode) -> Result<T, Problem>) -> Result<Vec<T>, Problem> {
        let list = self.at(key);
        match list.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| read(&list.child(index.to_string(), item))).collect()
            }
            other => {
                let problem = list.fault(format!("{key} has to be a list, and is {}", type_of(other)));
                Err(problem.hint("start each item with `- `"))
            }
        }
    }

    /// A key that was left blank must not pass for one that was left out, which stands for anything.
    fn text(&self, key: &str) -> Result<Option<&'a str>, Problem> {
        self.value.get(key).map(|_| self.at(key).as_text(key)).transpose()
    }

    fn as_text(&self, key: &str) -> Result<&'a str, Problem> {
        let mistyped = || self.fault(format!("{key} has to be text, and is {}", type_of(self.value)));

        match self.value {
            Value::String(text) if !text.trim().is_empty() => Ok(text.trim()),
            Value::String(_) | Value::Null => Err(self.fault(format!("{key} is empty"))),
            Value::Array(_) => Err(mistyped().hint("it takes one value, so write an item for each")),
            _ => Err(mistyped().hint("put the value in quotes")),
        }
    }

    /// One text, or a list of them.
    fn texts(&self, key: &str) -> Result<Vec<&'a str>, Problem> {
        let list = self.at(key);
        match list.value {
            Value::Array(items) if items.is_empty() => Err(list.fault(format!("{key} is empty"))),
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| list.child(index.to_string(), item).as_text(key)).collect()
            }
            _ => Ok(self.text(key)?.into_iter().collect()),
        }
    }

    fn reason(&self) -> Result<String, Problem> {
        let missing =
            || self.fault("this rule has no reason").hint("say why it is accepted, as in `reason: sale week`");
        self.text("reason")?.map(one_line).ok_or_else(missing)
    }

    fn glob(&self, key: &str) -> Result<Option<Globs>, Problem> {
        Ok(self.text(key)?.map(|pattern| Globs::new(&[pattern])))
    }

    /// The library also reads times and other spellings, which would leave the meaning in doubt.
    fn date(&self, key: &str) -> Result<Option<Date>, Problem> {
        let Some(value) = self.value.get(key) else { return Ok(None) };
        let text = value.as_str().unwrap_or_default().trim();

        match text.parse::<Date>() {
            Ok(date) if date.to_string() == text => Ok(Some(date)),
            _ => {
                let problem = self.at(key).fault(format!("{key} is not a date"));
                Err(problem.hint("write the last day as YYYY-MM-DD, such as 2027-01-15"))
            }
        }
    }
}
