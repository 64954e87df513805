//! Guesses at the values that would make a chart print an edit. Nothing here is trusted: each guess is rendered.

use regex::Regex;
use serde_json::{Value, json};

use crate::deployers::helm::chart::datum::{scalar_text, with_integers};
use crate::deployers::helm::chart::occurrence::leaves;
use crate::model::edit;
use crate::model::path::{Element, Path};
use crate::model::value::{has_contents, is_collection, same};

/// Keys, each with its new value. `None` removes the key.
pub type Guess = Vec<(Path, Option<Value>)>;

pub fn applied(values: &Value, guess: &Guess) -> Value {
    let mut values = values.clone();
    for (key, value) in guess {
        // A chart may declare an empty map or list as null.
        if let Some((last, parent)) = key.split_last()
            && Path(parent.to_vec()).find(&values).is_some_and(Value::is_null)
        {
            edit::put(&mut values, parent, Some(if last.is_item() { json!([]) } else { json!({}) }));
        }
        edit::put(&mut values, key, value.clone());
    }
    values
}

/// The sets of keys that may have to change together to give a scalar: each of `keys` alone, and then all. An empty
/// key beside them, such as an image's `tag`, may stand for a default.
pub fn key_sets(keys: &[Path], values: &Value) -> Vec<Vec<Path>> {
    let mut empty = Vec::new();
    for (_, parent) in keys.iter().filter_map(|key| key.split_last()) {
        let parent = Path(parent.to_vec());
        for (name, value) in parent.find(values).and_then(Value::as_object).into_iter().flatten() {
            let key = child(&parent, Element::field(name));
            if (value.is_null() || value == "") && !keys.contains(&key) && !empty.contains(&key) {
                empty.push(key);
            }
        }
    }

    let alone = keys.iter().chain(&empty).map(|key| vec![key.clone()]);
    let with_empty = empty.iter().map(|key| [keys, std::slice::from_ref(key)].concat());
    alone.chain((keys.len() > 1).then(|| keys.to_vec())).chain(with_empty).collect()
}

/// The keys whose values occur in a scalar. They stand in where the template's layout hides its keys, as flow style does.
pub fn keys_found_in(scalar: &Value, values: &Value) -> Vec<Path> {
    const MAX_KEYS: usize = 16;

    let text = scalar_text(scalar);
    let mut found: Vec<_> =
        leaves(&Path::default(), values).into_iter().map(|(key, value)| (key, scalar_text(value))).collect();
    found.retain(|(_, own)| !own.is_empty() && text.contains(own));
    found.sort_by_key(|(_, own)| std::cmp::Reverse(own.len()));
    found.into_iter().take(MAX_KEYS).map(|(key, _)| key).collect()
}

/// What a key is set to, to see where the template puts it. Only a number gets through a function such as `int`.
#[derive(Clone, Copy)]
pub enum Marker {
    Word,
    Number,
}

impl Marker {
    /// Gives each key a marker of its own.
    pub fn on(self, keys: &[Path]) -> Guess {
        keys.iter().enumerate().map(|(index, key)| (key.clone(), Some(self.value(index)))).collect()
    }

    fn value(self, index: usize) -> Value {
        match self {
            Self::Word => format!("zq{index}marker").into(),
            Self::Number => (730_100 + index).into(),
        }
    }
}

/// The values that turn `pattern`, which has the markers of `keys` in it, into `wanted`. The first guess keeps each
/// key's type.
pub fn solutions(keys: &[Path], marker: Marker, pattern: &str, wanted: &Value, values: &Value) -> Vec<Guess> {
    let mut expression = regex::escape(pattern);
    for index in 0..keys.len() {
        expression = expression.replacen(&scalar_text(&marker.value(index)), &format!("(?P<k{index}>.*)"), 1);
    }

    let wanted_text = scalar_text(&with_integers(wanted));
    let Some(found) = Regex::new(&format!("(?s)^{expression}$")).ok().and_then(|regex| regex.captures(&wanted_text))
    else {
        return Vec::new();
    };
    let text_of = |index| Some(found.name(&format!("k{index}"))?.as_str());
    let Some(texts) = (0..keys.len()).map(text_of).collect::<Option<Vec<_>>>() else { return Vec::new() };

    let guess = |is_typed: &dyn Fn(&Path) -> bool| -> Guess {
        let value_of = |key, text: &str| {
            let typed = serde_json::from_str(text).ok().and_then(as_helm_reads);
            typed.filter(|_| is_typed(key)).unwrap_or_else(|| text.into())
        };
        keys.iter().zip(&texts).map(|(key, text)| (key.clone(), Some(value_of(key, text)))).collect()
    };
    let keeps_type = |key: &Path| key.find(values).is_some_and(|old| old.is_number() || old.is_boolean());
    vec![guess(&keeps_type), guess(&|_| false), guess(&|_| !wanted.is_string())]
}

/// Helm reads every number in a values file as a float. `None` for anything but a number or a boolean.
fn as_helm_reads(value: Value) -> Option<Value> {
    if value.is_boolean() { Some(value) } else { value.as_f64().map(Value::from) }
}

/// The guesses for the key `key`, whose value is `current`, if a field or item `step` went from `old` to `new`.
pub fn for_collection(
    key: &Path,
    current: &Value,
    step: &Element,
    old: Option<&Value>,
    new: Option<&Value>,
) -> Vec<Guess> {
    let mut guesses = Vec::new();
    let mut set = |key: Path, value: Option<Value>| guesses.push(vec![(key, value)]);
    let items = current.as_array().map_or(&[][..], Vec::as_slice);
    let (may_be_map, may_be_list) = (!current.is_array(), !current.is_object());

    // The template prints the key whole.
    let is_empty = |value: Option<&Value>| {
        value.is_none_or(|value| value.is_null() || (is_collection(value) && !has_contents(value)))
    };
    if old.is_some_and(|old| same(old, current)) || (is_empty(old) && is_empty(Some(current))) {
        let emptied = if current.is_array() { json!([]) } else { json!({}) };
        set(key.clone(), Some(new.cloned().unwrap_or(emptied)));
    }

    // It prints the key's fields or items, perhaps among its own.
    let has_old = |name: &str, old: Option<&Value>| may_be_map && current.get(name).is_some() == old.is_some();
    match step.name() {
        Some(name) if has_old(name, old) => set(child(key, step.clone()), new.cloned()),
        None if may_be_list && old.is_none_or(|old| items.contains(old)) => {
            let replaced = items.iter().filter_map(|item| if Some(item) == old { new } else { Some(item) });
            set(key.clone(), Some(replaced.chain(new.filter(|_| old.is_none())).cloned().collect()));
        }
        _ => {}
    }

    // It makes an item with a name and a value, such as an environment variable, of each field.
    if let Some(name) =
        new.or(old).and_then(|item| item["name"].as_str()).filter(|name| step.is_item() && has_old(name, old))
    {
        set(child(key, Element::field(name)), new.map(|item| item["value"].clone()));
    }

    // It prints the key's items after its own, in a list that is owned whole.
    if let (Some(Value::Array(old)), Some(Value::Array(new))) = (old, new)
        && may_be_list
        && let Some(own) = old.strip_suffix(items)
        && let Some(rest) = new.strip_prefix(own)
    {
        set(key.clone(), Some(rest.into()));
    }
    guesses
}

/// Charts offer an optional field, such as `priorityClassName`, as a key of that name whose value is `""`.
pub fn for_added_scalar(path: &Path, added: &Value, values: &Value) -> Vec<Guess> {
    let Some(field) = path.last().and_then(Element::name).filter(|_| !is_collection(added)) else { return Vec::new() };
    let field = field.to_lowercase();
    let is_named_alike = |name: &str| name.to_lowercase().contains(&field) || field.contains(&name.to_lowercase());

    let mut guesses = Vec::new();
    for (parent, map) in [(Path::default(), values)].into_iter().chain(collection_keys(values)) {
        let offered =
            map.as_object().into_iter().flatten().filter(|(name, value)| *value == "" && is_named_alike(name));
        guesses.extend(offered.map(|(name, _)| vec![(child(&parent, Element::field(name)), Some(added.clone()))]));
    }
    guesses
}

/// The keys of the maps, lists and nulls in `values`, parents first.
pub fn collection_keys(values: &Value) -> Vec<(Path, &Value)> {
    let mut keys = vec![(Path::default(), values)];
    let mut next = 0;
    while let Some((parent, value)) = keys.get(next).cloned() {
        let fields =
            value.as_object().into_iter().flatten().filter(|(_, value)| value.is_null() || is_collection(value));
        keys.extend(fields.map(|(name, value)| (child(&parent, Element::field(name)), value)));
        next += 1;
    }
    keys.split_off(1)
}

fn child(parent: &Path, element: Element) -> Path {
    Path(parent.iter().cloned().chain([element]).collect())
}
