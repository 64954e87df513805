//! Shortens paths for display, so that `.spec.template.spec.containers[name="app"].image` becomes `image`. The user can
//! paste a short path back: a [`Selector`](super::selector::Selector) matches it to that field and no other.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use compact_str::CompactString;
use serde_json::Value;

use super::lookup::PathIndex;
use super::path::{Element, Literal, is_plain};

type KeyFields = [(CompactString, Literal)];
/// A list's items, indexed by the text of each of their key fields.
type ItemsByWord<'v> = Rc<HashMap<String, Vec<&'v Value>>>;

/// A short path must not start with one of these, or it would look like a path from the root.
const ROOT_NAMES: [&str; 4] = ["metadata", "spec", "status", "data"];

/// Shortens the paths of one object, and caches the indexes that this needs.
pub struct ShortPaths<'v> {
    /// The versions of the object, such as live and declared. A short path must be unambiguous across all of them.
    states: Vec<&'v Value>,
    /// Every field at any depth of any state, by name.
    fields: OnceCell<HashMap<&'v str, Vec<&'v Value>>>,
    lists: RefCell<HashMap<(*const Value, Vec<CompactString>), ItemsByWord<'v>>>,
    lookup: PathIndex<'v>,
}

impl<'v> ShortPaths<'v> {
    pub fn among(states: Vec<&'v Value>) -> Self {
        Self { states, fields: OnceCell::new(), lists: RefCell::default(), lookup: PathIndex::default() }
    }

    /// The short form, such as `env[CACHE_TTL]`. A path that must be written from the root keeps its leading dot.
    pub fn of(&self, path: &[Element]) -> String {
        let mut starts = (1..=latest_start(path)).rev().filter(|start| can_start(&path[*start]));
        match starts.find(|start| self.is_unique(path, *start)) {
            Some(start) => self.from(path, start).split_off(1),
            None if path.is_empty() => ".".into(),
            None => self.from(path, 0),
        }
    }

    /// Writes the elements from `start` on, each in its shortest form.
    pub fn from(&self, path: &[Element], start: usize) -> String {
        let mut text = String::new();
        for depth in start..path.len() {
            match self.bracketed_words(&path[..depth], &path[depth]) {
                Some(words) => text.extend(["[", &words, "]"]),
                None => path[depth].write(&mut text),
            }
        }
        text
    }

    fn bracketed_words(&self, parent: &[Element], step: &Element) -> Option<String> {
        match step {
            Element::Field(name) if !is_plain(name) => needs_no_quotes(name).then(|| name.to_string()),
            Element::Value(member) => member.0.as_str().filter(|text| needs_no_quotes(text)).map(String::from),
            Element::Key(key) => self.item_words(parent, key),
            _ => None,
        }
    }

    /// `53` for a port, or `53,UDP` if the list has another port 53. `None` if only the full form is unambiguous.
    fn item_words(&self, list_path: &[Element], key: &KeyFields) -> Option<String> {
        let words = key_values_as_text(key)?;
        let lists: Vec<_> = self.at(list_path).collect();
        let is_usable = |word: &String| needs_no_quotes(word) && !lists.iter().any(|list| is_position(word, list));
        if !words.iter().all(is_usable) {
            return None;
        }

        let differs =
            |item: &&Value| key.iter().any(|(name, own)| item.get(&**name).is_some_and(|other| *other != own.0));
        let is_ambiguous_in =
            |list: &&'v Value| self.by_word(list, key).get(&words[0]).is_some_and(|all| all.iter().any(differs));
        match (lists.iter().any(is_ambiguous_in), words.len()) {
            (false, _) => words.into_iter().next(),
            (true, 1) => None,
            (true, _) => Some(words.join(",")),
        }
    }

    fn at<'s>(&'s self, path: &'s [Element]) -> impl Iterator<Item = &'v Value> + 's {
        self.states.iter().filter_map(|state| self.lookup.find(state, path))
    }

    fn is_unique(&self, path: &[Element], start: usize) -> bool {
        let fields = self.fields.get_or_init(|| fields_by_name(&self.states));
        let own: Vec<_> = self.at(&path[..=start]).collect();
        let is_own = |value: &Value| own.iter().any(|own| std::ptr::eq(*own, value));

        let same_name = path[start].name().and_then(|name| fields.get(name)).into_iter().flatten();
        let matches_another =
            same_name.filter(|value| !is_own(value)).any(|value| self.reaches(value, &path[start + 1..]));

        // `a.b` could also mean a single key with a dot in it.
        let names: Vec<_> = path[start..].iter().map_while(Element::name).collect();
        let is_dotted_key = |count: usize| fields.contains_key(&*names[..count].join("."));
        !matches_another && !(2..=names.len()).any(is_dotted_key)
    }

    /// Whether the short form of `steps` matches anything below `value`.
    fn reaches(&self, value: &'v Value, steps: &[Element]) -> bool {
        let Some((step, rest)) = steps.split_first() else { return true };
        let Element::Key(key) = step else {
            return self.lookup.step(value, step).is_some_and(|next| self.reaches(next, rest));
        };
        let Some(words) = key_values_as_text(key) else { return value.is_array() };

        let items = self.by_word(value, key);
        is_position(&words[0], value) || items.get(&words[0]).into_iter().flatten().any(|item| self.reaches(item, rest))
    }

    fn by_word(&self, list: &'v Value, key: &KeyFields) -> ItemsByWord<'v> {
        let names = key.iter().map(|(name, _)| name.clone()).collect();
        let mut lists = self.lists.borrow_mut();
        lists.entry((list, names)).or_insert_with(|| items_by_word(list, key).into()).clone()
    }
}

/// The last index at which a short path may start. It keeps enough context for a reader to recognise the field, even
/// where less would be unique.
fn latest_start(path: &[Element]) -> usize {
    let name_at = |depth: usize| path.get(depth).and_then(Element::name);
    let Some(parent) = path.len().checked_sub(2).filter(|parent| *parent > 0 && name_at(0) != Some("status")) else {
        return 0;
    };

    // A field of a spec or a container (`nodeSelector`, `image`) is clear alone. Others (`path`, `memory`) need their
    // parent.
    let is_container = |depth: usize| depth > 0 && name_at(depth - 1) == Some("containers");
    let stands_alone = name_at(parent) == Some("spec") || is_container(parent);
    let by_name = parent + usize::from(stands_alone);

    let item = (1..path.len()).rfind(|depth| path[*depth].is_item() && !is_container(*depth));
    let nested_metadata = (1..path.len()).rfind(|depth| name_at(*depth) == Some("metadata"));
    // Probes and lifecycle hooks have the same fields, so only their own names tell them apart.
    let is_handler = |name: &str| name.ends_with("Probe") || matches!(name, "postStart" | "preStop");
    let in_handler = (2..path.len()).find(|depth| name_at(depth - 1).is_some_and(is_handler));
    [item, nested_metadata, in_handler].into_iter().flatten().map(|depth| depth - 1).fold(by_name, usize::min)
}

fn can_start(step: &Element) -> bool {
    let is_word = |name: &str| is_plain(name) && !name.starts_with('-');
    step.name().is_some_and(|name| is_word(name) && !ROOT_NAMES.contains(&name))
}

/// The key's values as text, the most recognisable first: `name` comes first, and `protocol` last.
pub fn key_values_as_text(key: &KeyFields) -> Option<Vec<String>> {
    let mut fields: Vec<_> = key.iter().collect();
    fields.sort_by_key(|(name, _)| (name != "name", name == "protocol"));

    let words: Option<Vec<_>> = fields.into_iter().map(|(_, value)| word(&value.0)).collect();
    words.filter(|words| !words.is_empty())
}

fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}

fn needs_no_quotes(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._/:@+".contains(&byte))
}

fn is_position(word: &str, list: &Value) -> bool {
    word.parse().is_ok_and(|position: usize| list.get(position).is_some())
}

fn items_by_word<'v>(list: &'v Value, key: &KeyFields) -> HashMap<String, Vec<&'v Value>> {
    let mut items = HashMap::<_, Vec<_>>::new();
    for item in list.as_array().into_iter().flatten() {
        for word in key.iter().filter_map(|(name, _)| word(item.get(&**name)?)) {
            items.entry(word).or_default().push(item);
        }
    }
    items
}

fn fields_by_name<'v>(states: &[&'v Value]) -> HashMap<&'v str, Vec<&'v Value>> {
    let mut fields = HashMap::<_, Vec<_>>::new();
    let mut unvisited = states.to_vec();

    while let Some(value) = unvisited.pop() {
        unvisited.extend(value.as_array().into_iter().flatten());
        for (name, child) in value.as_object().into_iter().flatten() {
            fields.entry(name.as_str()).or_default().push(child);
            unvisited.push(child);
        }
    }
    fields
}

#[test]
fn a_path_is_cut_as_far_as_it_stays_clear_and_unique() {
    use serde_json::json;

    let ports = json!([{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}, {"port": 1}, {"port": 80}]);
    let containers = json!([
        {"name": "app", "image": "a", "env": [{"name": "A"}, {"name": "B"}], "resources": {"limits": {"cpu": 1}}},
        {"name": "side", "env": [{"name": "A"}]},
    ]);
    let live = json!({"spec": {"replicas": 1, "ports": ports, "containers": containers}, "data": {"x.y": 1}});
    let declared = json!({"spec": {"containers": [{"name": "side", "args": []}, {"name": "app", "args": []}]}});

    let step = |text: &str| match text.split_once('=') {
        Some(("", name)) => Element::key([("name".into(), json!(name))]),
        Some((port, protocol)) => {
            Element::key([("port".into(), json!(port.parse::<u16>().unwrap())), ("protocol".into(), json!(protocol))])
        }
        None => Element::field(text),
    };
    let table = [
        ("spec replicas", ".spec.replicas"),
        ("spec containers =app image", "image"),
        ("spec containers =side image", "containers[side].image"),
        ("spec containers =app args", "containers[app].args"),
        ("spec containers =app env =B", "env[B]"),
        ("spec containers =app env =A", "containers[app].env[A]"),
        ("spec containers =app env =B valueFrom secretKeyRef key", "env[B].valueFrom.secretKeyRef.key"),
        ("spec containers =app resources limits cpu", "limits.cpu"),
        ("spec containers =app readinessProbe httpGet path", "readinessProbe.httpGet.path"),
        ("spec ports 80=TCP name", "ports[80].name"),
        ("spec ports 53=UDP", "ports[53,UDP]"),
        ("spec ports 1=TCP", r#"ports[port=1,protocol="TCP"]"#),
        ("spec template metadata labels tier", "template.metadata.labels.tier"),
        ("metadata labels example.com/a", "labels[example.com/a]"),
        ("spec w x y", "w.x.y"),
        ("status conditions =Ready reason", ".status.conditions[Ready].reason"),
    ];
    let short = ShortPaths::among(vec![&live, &declared]);
    for (steps, expected) in table {
        assert_eq!(short.of(&steps.split(' ').map(step).collect::<Vec<_>>()), expected);
    }
}
