//! Compares two atomic lists or maps item by item.
//!
//! No schema says what identifies an item of such a list, so items are paired by their content. A poor pairing only
//! makes the result longer: every difference is reported, whichever items are paired.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::FixedState;
use serde_json::Value;
use similar::{DiffOp, TextDiff};

use super::policy_rule::PolicyRule;
use crate::model::path::Element;
use crate::output::flow;

/// The fields that name an item, in order of preference.
const NAME_FIELDS: [&str; 8] = ["name", "host", "path", "key", "ip", "topologyKey", "secretName", "port"];
/// How many new items an old one is compared with for similarity. The limit keeps the time linear.
const MAX_CANDIDATES: usize = 16;
/// Only a huge, shuffled list takes this long. More of its items are then reported as moved.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// One difference inside a list or a map.
pub struct ItemChange {
    /// Where it is inside the value. Empty for an item of the list itself.
    pub place: String,
    pub edit: ItemEdit,
}

pub enum ItemEdit {
    Added(String),
    Removed(String),
    Changed(Value, Value),
    /// The position counts from 1.
    Moved {
        item: String,
        position: usize,
    },
}

/// One value of a list, or a command line's flag with the value after it.
type Item<'v> = &'v [Value];

/// Empty unless both values are lists, or both are maps.
pub fn changes(before: &Value, after: &Value) -> Vec<ItemChange> {
    let mut diff = ListDiff::default();
    if matches!((before, after), (Value::Array(_), Value::Array(_)) | (Value::Object(_), Value::Object(_))) {
        diff.values("", before, after);
    }
    diff.changes
}

/// Each item of a list, in words.
pub fn item_texts(list: &[Value]) -> Vec<String> {
    items(list).into_iter().map(item_text).collect()
}

#[derive(Default)]
struct ListDiff {
    changes: Vec<ItemChange>,
}

impl ListDiff {
    fn push(&mut self, place: &str, edit: ItemEdit) {
        self.changes.push(ItemChange { place: place.trim_start_matches(['.', ' ']).into(), edit });
    }

    fn values(&mut self, place: &str, before: &Value, after: &Value) {
        match (before, after) {
            (Value::Array(before), Value::Array(after)) => self.lists(place, &items(before), &items(after)),
            (Value::Object(before), Value::Object(after)) => {
                for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                    self.field(place, name, before.get(name), after.get(name));
                }
            }
            _ if before == after => {}
            _ => self.push(place, ItemEdit::Changed(before.clone(), after.clone())),
        }
    }

    fn field(&mut self, parent: &str, name: &str, before: Option<&Value>, after: Option<&Value>) {
        let mut place = parent.to_string();
        Element::field(name).write(&mut place);

        match (before, after) {
            (Some(before), Some(after)) => self.values(&place, before, after),
            (Some(before), None) => self.push(&place, ItemEdit::Removed(flow::value_or_placeholder(before))),
            (None, Some(after)) => self.push(&place, ItemEdit::Added(flow::value_or_placeholder(after))),
            (None, None) => {}
        }
    }

    fn lists(&mut self, place: &str, before: &[Item], after: &[Item]) {
        let mut pairs = Pairs::in_order(before, after);
        let moved: HashSet<_> = pairs.join_by(Some).into_iter().collect();

        pairs.join_by(|item| rule(item).map(|rule| rule.without_verbs()));
        pairs.join_by(|item| rule(item).map(|rule| rule.without_resources()));
        // An Ingress can have one host twice, and a node one taint with two effects.
        pairs.join_similar(|old, new| name_of(old) == name_of(new) && rule(old).is_none());
        pairs.join_by(name_of);
        pairs.join_replaced();

        for old in pairs.unpaired_before() {
            self.push(place, ItemEdit::Removed(item_text(before[old])));
        }
        for (position, (item, partner)) in after.iter().zip(&pairs.partners).enumerate() {
            match partner {
                None => self.push(place, ItemEdit::Added(item_text(item))),
                Some(_) if moved.contains(&position) => {
                    self.push(place, ItemEdit::Moved { item: item_text(item), position: position + 1 });
                }
                Some(old) => self.item(place, position, before[*old], item),
            }
        }
    }

    fn item(&mut self, place: &str, position: usize, before: Item, after: Item) {
        if before == after {
            return;
        }
        if let Some((old, new)) = rule(before).zip(rule(after)) {
            let [removed, added] = old.difference(&new);
            removed.iter().for_each(|rights| self.push(place, ItemEdit::Removed(rights.to_string())));
            added.iter().for_each(|rights| self.push(place, ItemEdit::Added(rights.to_string())));
            return;
        }

        match (before, after) {
            ([old @ Value::Object(_)], [new @ Value::Object(_)]) => {
                let name = name_of(after).filter(|name| name_of(before).as_ref() == Some(name));
                self.values(&format!("{place}[{}]", name.unwrap_or_else(|| position.to_string())), old, new);
            }
            ([old @ Value::Array(_)], [new @ Value::Array(_)]) => {
                self.values(&format!("{place}[{position}]"), old, new)
            }
            ([old], [new]) => self.values(place, old, new),
            ([flag, old], [same_flag, new]) if flag == same_flag => {
                self.values(&format!("{place} {}", word(flag)), old, new);
            }
            _ => {
                self.push(place, ItemEdit::Removed(item_text(before)));
                self.push(place, ItemEdit::Added(item_text(after)));
            }
        }
    }
}

/// Matches the items of the later list to those of the earlier one.
struct Pairs<'a> {
    before: &'a [Item<'a>],
    after: &'a [Item<'a>],
    /// One for each item of `after`.
    partners: Vec<Option<usize>>,
    /// One for each item of `before`.
    is_paired: Vec<bool>,
}

impl<'a> Pairs<'a> {
    /// Pairs the equal items that have kept their order.
    fn in_order(before: &'a [Item<'a>], after: &'a [Item<'a>]) -> Self {
        let mut pairs = Self { before, after, partners: vec![None; after.len()], is_paired: vec![false; before.len()] };

        // The search is quadratic in the number of differences, so it gets only the items that both lists have.
        let [old_texts, new_texts] = [before, after].map(|list| list.iter().map(as_json).collect::<Vec<_>>());
        let (old_positions, old_items) = also_in(&new_texts, &old_texts);
        let (new_positions, new_items) = also_in(&old_texts, &new_texts);

        for operation in TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old_items, &new_items).ops() {
            if let DiffOp::Equal { old_index, new_index, len } = *operation {
                (0..len).for_each(|step| pairs.join(old_positions[old_index + step], new_positions[new_index + step]));
            }
        }
        pairs
    }

    fn join(&mut self, old: usize, new: usize) {
        self.is_paired[old] = true;
        self.partners[new] = Some(old);
    }

    fn unpaired_before(&self) -> Vec<usize> {
        (0..self.before.len()).filter(|old| !self.is_paired[*old]).collect()
    }

    fn unpaired_after(&self) -> Vec<usize> {
        (0..self.after.len()).filter(|new| self.partners[*new].is_none()).collect()
    }

    /// Pairs items that have the same key, and returns their new positions.
    fn join_by<K: Eq + std::hash::Hash>(&mut self, key_of: impl Fn(Item<'a>) -> Option<K>) -> Vec<usize> {
        let mut waiting = HashMap::<K, VecDeque<usize>>::new();
        for old in self.unpaired_before() {
            if let Some(key) = key_of(self.before[old]) {
                waiting.entry(key).or_default().push_back(old);
            }
        }

        let mut joined = Vec::new();
        for new in self.unpaired_after() {
            if let Some(old) = key_of(self.after[new]).and_then(|key| waiting.get_mut(&key)?.pop_front()) {
                self.join(old, new);
                joined.push(new);
            }
        }
        joined
    }

    /// Pairs each item with the nearby one that it shares most with, if that is at least half of it.
    fn join_similar(&mut self, may_pair: impl Fn(Item, Item) -> bool) {
        let mut candidates: VecDeque<_> =
            self.unpaired_after().into_iter().map(|new| (new, leaves(self.after[new]))).collect();

        for old in self.unpaired_before() {
            let own = leaves(self.before[old]);
            let nearby = candidates.iter().take(MAX_CANDIDATES).enumerate();
            let allowed = nearby.filter(|(_, (new, _))| may_pair(self.before[old], self.after[*new]));
            let scores = allowed.map(|(index, (_, other))| (index, own.intersection(other).count()));

            let best = scores.rev().max_by_key(|(_, shared)| *shared).filter(|(_, shared)| 2 * shared >= own.len());
            if let Some((new, _)) = best.and_then(|(index, _)| candidates.remove(index)) {
                self.join(old, new);
            }
        }
    }

    /// Pairs an item that has no name with one that stands in its place, where the list has kept its length.
    fn join_replaced(&mut self) {
        if self.before.len() != self.after.len() {
            return;
        }
        for position in self.unpaired_before() {
            let is_nameless = |item| name_of(item).is_none() && rule(item).is_none();
            if self.partners[position].is_none()
                && is_nameless(self.before[position])
                && is_nameless(self.after[position])
            {
                self.join(position, position);
            }
        }
    }
}

fn as_json(item: &Item) -> String {
    item.iter().map(Value::to_string).collect()
}

/// The texts of `list` that `other` has too, and their positions.
fn also_in<'t>(other: &[String], list: &'t [String]) -> (Vec<usize>, Vec<&'t str>) {
    let others: HashSet<_> = other.iter().map(String::as_str).collect();
    list.iter().map(String::as_str).enumerate().filter(|(_, text)| others.contains(text)).unzip()
}

/// A hash of each plain value in an item, with the name of its field.
fn leaves(item: Item) -> HashSet<u64> {
    let mut leaves = HashSet::new();
    let mut pending: Vec<_> = item.iter().map(|value| ("", value)).collect();
    while let Some((name, value)) = pending.pop() {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                pending.extend(fields.iter().map(|(name, value)| (name.as_str(), value)));
            }
            Value::Array(items) if !items.is_empty() => pending.extend(items.iter().map(|item| (name, item))),
            _ => _ = leaves.insert(FixedState::default().hash_one((name, value))),
        }
    }
    leaves
}

fn items(mut list: &[Value]) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    while !list.is_empty() {
        let has_value = match list {
            [Value::String(flag), Value::String(value), ..] => is_flag(flag) && !flag.contains('=') && !is_flag(value),
            _ => false,
        };
        let (item, rest) = list.split_at(if has_value { 2 } else { 1 });
        items.push(item);
        list = rest;
    }
    items
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_alphabetic)
}

fn rule(item: Item<'_>) -> Option<PolicyRule<'_>> {
    PolicyRule::parse(item.first()?)
}

/// A flag without its value, or the value of a map's naming field.
fn name_of(item: Item) -> Option<String> {
    match item.first()? {
        Value::String(word) if is_flag(word) => word.split('=').next().map(String::from),
        Value::Object(fields) => {
            let named = NAME_FIELDS.iter().find_map(|field| fields.get(*field));
            match named.or_else(|| fields.get("metadata")?.get("name"))? {
                Value::String(name) => Some(flow::key(name)),
                Value::Number(number) => Some(number.to_string()),
                _ => None,
            }
        }
        _ => None,
    }
}

fn item_text(item: Item) -> String {
    match rule(item) {
        Some(rule) => rule.to_string(),
        None => item.iter().map(word).collect::<Vec<_>>().join(" "),
    }
}

/// A flag needs no quotes outside a list.
pub fn word(value: &Value) -> String {
    match value {
        Value::String(text) if is_flag(text) && !text.contains(|c: char| c.is_whitespace() || c == '"') => text.clone(),
        _ => flow::value_or_placeholder(value),
    }
}

#[test]
fn two_lists_have_changes_exactly_when_they_differ() {
    use serde_json::json;

    let rule = |verbs: &[&str]| json!({"apiGroups": [""], "resources": ["pods"], "verbs": verbs});
    let samples = [
        json!("--a"),
        json!("--a=1"),
        json!("--a=2"),
        json!("1"),
        json!(1),
        json!([1]),
        json!({}),
        json!({"name": "a", "list": [1, 2]}),
        json!({"name": "a", "list": [2, 1]}),
        json!({"port": 80}),
        rule(&["get", "list"]),
        rule(&["list", "get"]),
        rule(&["get"]),
    ];

    crate::model::arbitrary::check(3000, |rng| {
        let before: Vec<_> = (0..rng.usize(1..6)).map(|_| samples[rng.usize(..samples.len())].clone()).collect();
        let mut after = before.clone();
        let position = rng.usize(..after.len());
        match rng.u8(..4) {
            0 => rng.shuffle(&mut after),
            1 => _ = after.remove(position),
            2 => after.insert(position, samples[rng.usize(..samples.len())].clone()),
            _ => after[position] = samples[rng.usize(..samples.len())].clone(),
        }
        assert_eq!(changes(&json!(before), &json!(after)).is_empty(), before == after, "{before:?} {after:?}");
    });
}
