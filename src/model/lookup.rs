//! Finds many paths in plain values. [`Path::find`](super::path::Path::find) scans each list on its way,
//! which is quadratic when it is done for every item.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use compact_str::CompactString;
use serde_json::Value;

use super::path::Element;

/// Shorter lists are scanned.
const INDEXED_FROM: usize = 16;

/// One list's items by the key fields that were asked for. With none, by their own value.
struct ListIndex<'v> {
    items: BTreeMap<Element, &'v Value>,
    /// Some item leaves a key field to its default.
    has_partial_keys: bool,
}

#[derive(Default)]
pub struct Lookup<'v>(RefCell<HashMap<(*const Value, Vec<CompactString>), ListIndex<'v>>>);

impl<'v> Lookup<'v> {
    pub fn find(&self, root: &'v Value, path: &[Element]) -> Option<&'v Value> {
        path.iter().try_fold(root, |parent, element| self.step(parent, element))
    }

    /// The same as [`Element::find`].
    pub fn step(&self, parent: &'v Value, element: &Element) -> Option<&'v Value> {
        let long_list = parent.as_array().filter(|items| items.len() >= INDEXED_FROM);
        let Some(items) = long_list else { return element.find(parent) };
        let key_names = match element {
            Element::Key(key) => key.iter().map(|(name, _)| name.clone()).collect(),
            Element::Value(_) => Vec::new(),
            _ => return element.find(parent),
        };

        let mut indexes = self.0.borrow_mut();
        let index = indexes.entry((parent, key_names)).or_insert_with_key(|(_, names)| ListIndex::new(items, names));
        match index.items.get(element) {
            Some(item) => Some(item),
            None if index.has_partial_keys => element.find(parent),
            None => None,
        }
    }
}

impl<'v> ListIndex<'v> {
    fn new(items: &'v [Value], key_names: &[CompactString]) -> Self {
        // Reversed, so that the first of two items with one key wins.
        let named: Vec<_> = items.iter().rev().filter_map(|item| Some((element_of(item, key_names)?, item))).collect();
        Self { has_partial_keys: named.len() < items.len(), items: named.into_iter().collect() }
    }
}

/// `None` if the item lacks one of the key's fields.
fn element_of(item: &Value, key_names: &[CompactString]) -> Option<Element> {
    if key_names.is_empty() {
        return Some(Element::value(item.clone()));
    }

    let fields = key_names.iter().map(|name| Some((name.clone(), item.get(name.as_str())?.clone())));
    fields.collect::<Option<Vec<_>>>().map(Element::key)
}

#[test]
fn finds_what_a_scan_finds() {
    use serde_json::json;
    super::arbitrary::check(200, |rng| {
        let mut item = |_| match rng.u8(..8) {
            0 => json!({"port": rng.u8(..9)}),
            1 => json!(rng.u8(..9)),
            _ => json!({"port": rng.u8(..9), "protocol": rng.bool(), "other": rng.u32(..)}),
        };
        let (list, lookup) = ((0..30).map(&mut item).collect::<Value>(), Lookup::default());
        for number in 0..10 {
            let key = Element::key([("port".into(), json!(number)), ("protocol".into(), json!(rng.bool()))]);
            for element in [key, Element::value(json!(number))] {
                assert_eq!(lookup.step(&list, &element), element.find(&list));
            }
        }
    });
}
