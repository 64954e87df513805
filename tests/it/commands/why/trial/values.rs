//! Random values for a chart, made from its `values.yaml` alone. They come from small pools, so that many keys share a
//! value and an equal value cannot pass for evidence.

use std::fmt;

use fastrand::Rng;
use serde_json::{Value, json};

/// What is added to a text to change it.
const ENDING: &str = "q";
/// How many keys a round sets, if the chart has twice as many.
const MAX_SETTINGS: usize = 120;

const WORDS: [&str; 12] =
    ["shop", "prod", "team-a", "edge", "blue", "payments", "eu-west", "internal", "gold", "tier2", "main", "ops"];
const NUMBERS: [u64; 10] = [2, 3, 5, 10, 30, 60, 1000, 2000, 8080, 9443];
const QUANTITIES: [&str; 4] = ["128Mi", "512Mi", "2Gi", "20Gi"];
/// Words of the Kubernetes API, each with another that fits the same field.
const CHOICES: [(&str, &str); 7] = [
    ("IfNotPresent", "Always"),
    ("ClusterIP", "NodePort"),
    ("LoadBalancer", "ClusterIP"),
    ("Parallel", "OrderedReady"),
    ("OrderedReady", "Parallel"),
    ("RuntimeDefault", "Unconfined"),
    ("ReadWriteOnce", "ReadWriteMany"),
];

/// A key of the values. Each step is a name or an index.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Vec<Step>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Name(String),
    Index(usize),
}

pub type Setting = (Key, Value);

impl Key {
    /// Reads the syntax of `--set`.
    pub fn parse(text: &str) -> Self {
        let (mut steps, mut name, mut characters) = (Vec::new(), String::new(), text.chars());
        while let Some(character) = characters.next() {
            match character {
                '\\' => name.extend(characters.next()),
                '.' | '[' if name.is_empty() => {}
                '.' | '[' => steps.push(Step::Name(std::mem::take(&mut name))),
                ']' => steps.push(Step::Index(std::mem::take(&mut name).parse().unwrap())),
                _ => name.push(character),
            }
        }
        steps.extend((!name.is_empty()).then_some(Step::Name(name)));
        Self(steps)
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    pub fn find<'v>(&self, values: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(values, |parent, step| match step {
            Step::Name(name) => parent.get(name),
            Step::Index(index) => parent.get(index),
        })
    }

    fn slot<'v>(&self, values: &'v mut Value) -> &'v mut Value {
        self.0.iter().fold(values, |parent, step| match step {
            Step::Name(name) => &mut parent[name],
            Step::Index(index) => &mut parent[index],
        })
    }

    fn child(&self, step: Step) -> Self {
        Self([&self.0[..], &[step]].concat())
    }

    /// The keys of the scalars in `value`, which stands at this key.
    pub fn leaves(&self, value: &Value) -> Vec<Self> {
        let children: Vec<_> = match value {
            Value::Object(fields) => fields.iter().map(|(name, child)| (Step::Name(name.clone()), child)).collect(),
            Value::Array(items) => items.iter().enumerate().map(|(index, item)| (Step::Index(index), item)).collect(),
            _ => return vec![self.clone()],
        };
        children.into_iter().flat_map(|(step, child)| self.child(step).leaves(child)).collect()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            Step::Name(name) => write!(formatter, ".{name}"),
            Step::Index(index) => write!(formatter, "[{index}]"),
        })
    }
}

pub fn given(settings: &[Setting]) -> Value {
    let mut values = json!({});
    for (key, value) in settings {
        *key.slot(&mut values) = value.clone();
    }
    values
}

pub fn merged(defaults: &Value, given: &Value) -> Value {
    let (Value::Object(fields), Value::Object(given)) = (defaults, given) else { return given.clone() };
    let mut fields = fields.clone();
    for (name, value) in given {
        fields.insert(name.clone(), merged(&defaults[name], value));
    }
    fields.into()
}

/// `given`, with another value for each scalar at or below `key`. A list is given whole, as Helm replaces it.
pub fn with_other_value(given: &Value, merged: &Value, key: &Key) -> Value {
    let mut changed = merged.clone();
    let value = key.find(merged).unwrap_or_else(|| panic!("the values have no key {key}"));
    for leaf in key.leaves(value) {
        let slot = leaf.slot(&mut changed);
        *slot = match &*slot {
            Value::Bool(truth) => (!truth).into(),
            Value::Number(number) => (number.as_i64().unwrap_or_default() + 1).into(),
            other => format!("{}{ENDING}", other.as_str().unwrap_or_default().trim_end()).into(),
        };
    }
    if value.as_object().is_some_and(|fields| fields.is_empty()) {
        *key.slot(&mut changed) = json!({ENDING: ENDING});
    } else if value.as_array().is_some_and(Vec::is_empty) {
        *key.slot(&mut changed) = json!([ENDING]);
    }

    let above_lists = Key(key.0.iter().take_while(|step| matches!(step, Step::Name(_))).cloned().collect());
    let mut given = given.clone();
    *above_lists.slot(&mut given) = above_lists.slot(&mut changed).take();
    given
}

pub fn random_settings(defaults: &Value, rng: &mut Rng) -> Vec<Setting> {
    let mut settings = Vec::new();
    add_settings(&Key::default(), defaults, rng, &mut settings);
    rng.shuffle(&mut settings);
    settings.truncate(MAX_SETTINGS.min(settings.len() / 2));
    settings
}

fn add_settings(key: &Key, defaults: &Value, rng: &mut Rng, settings: &mut Vec<Setting>) {
    for (name, default) in defaults.as_object().unwrap() {
        let key = key.child(Step::Name(name.clone()));
        match default {
            Value::Object(fields) if !fields.is_empty() => add_settings(&key, default, rng, settings),
            _ => settings.extend(random_value(&name.to_lowercase(), default, rng).map(|value| (key, value))),
        }
    }
}

/// `None` where neither the key's name nor its default tells what it takes.
fn random_value(name: &str, default: &Value, rng: &mut Rng) -> Option<Value> {
    let (word, number, quantity) = (rng.choice(WORDS)?, rng.choice(NUMBERS)?, rng.choice(QUANTITIES)?);
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));

    Some(match default {
        // Switching a part off would leave less to judge.
        Value::Bool(true) if name.starts_with("enable") || name == "create" => return None,
        Value::Bool(truth) => rng.bool().then_some(!truth)?.into(),
        Value::Number(_) => number.into(),
        Value::String(text) if text.contains('\n') => format!("{}\n# {word}\n", text.trim_end()).into(),
        Value::String(text) if text.starts_with(char::is_uppercase) => {
            CHOICES.iter().find(|pair| pair.0 == text)?.1.into()
        }
        Value::String(text) if text.ends_with("Gi") || text.ends_with("Mi") => quantity.into(),
        Value::String(text) if text.starts_with('/') => format!("/srv/{word}").into(),

        Value::Object(_) | Value::Null if ends_with(&["annotations", "labels", "nodeselector"]) => {
            json!({rng.choice(["team", "example.com/owner", "zone"])?: word})
        }
        Value::Object(_) if name == "resources" => json!({"requests": {"cpu": "250m"}, "limits": {"memory": quantity}}),
        Value::Object(_) if ends_with(&["securitycontext"]) => json!({"runAsUser": number}),
        Value::Object(_) if ends_with(&["env", "environmentvars"]) => json!({"MODE": word}),
        Value::Array(_) if ends_with(&["env", "envvars"]) => json!([{"name": "MODE", "value": word}]),
        Value::Array(_) if ends_with(&["args", "arguments", "flags"]) => json!([format!("--mode={word}")]),
        Value::Array(_) if ends_with(&["tolerations"]) => json!([{"key": word, "operator": "Exists"}]),
        Value::Array(_) if ends_with(&["pullsecrets"]) => json!([{"name": word}]),
        Value::Array(_) | Value::Object(_) => return None,

        _ if ends_with(&["registry"]) => format!("{word}.example.com").into(),
        _ if ends_with(&["repository"]) => format!("{word}/app").into(),
        _ if ends_with(&["tag"]) => format!("v3.{}.{}", rng.u8(6..9), rng.u8(..9)).into(),
        _ if ends_with(&["port", "seconds", "replicas", "limit"]) => number.into(),
        _ => word.into(),
    })
}
