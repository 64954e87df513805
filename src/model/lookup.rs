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
struct Index<'v> {
    items: BTreeMap<Element, &'v Value>,
    /// Some item leaves a key field to its default.
    has_partial_keys: bool,
}

#[derive(Default)]
pub struct Lookup<'v>(RefCell<HashMap<(*const Value, Vec<CompactString>), Index<'v>>>);

impl<'v> Lookup<'v> {
    pub fn find(&self, root: &'v Value, path: &[Element]) -> Option<&'v Value> {
        path.iter().try_fold(root, |parent, element| self.step(parent, element))
    }

    /// The same as [`Element::find`].
    pub fn step(&self, parent: &'v Value, element: &Element) -> Option<&'v Value> {
        let (items, names) = match (parent, element) {
            (Value::Array(items), _) if items.len() < INDEXED_FROM => return element.find(parent),
            (Value::Array(items), Element::Key(key)) => (items, key.iter().map(|(name, _)| name.clone()).collect()),
            (Value::Array(items), Element::Value(_)) => (items, Vec::new()),
            _ => return element.find(parent),
        };
        let mut indexes = self.0.borrow_mut();
        let index = indexes.entry((parent, names)).or_insert_with_key(|(_, names)| Index::new(items, names));
        index.items.get(element).copied().or_else(|| index.has_partial_keys.then(|| element.find(parent)).flatten())
    }
}

impl<'v> Index<'v> {
    fn new(items: &'v [Value], names: &[CompactString]) -> Self {
        let name_of = |item: &Value| match names {
            [] => Some(Element::value(item.clone())),
            _ => names
                .iter()
                .map(|name| Some((name.clone(), item.get(name.as_str())?.clone())))
                .collect::<Option<Vec<_>>>()
                .map(Element::key),
        };
        // Reversed, so that the first of two items with one key wins.
        let named: Vec<_> = items.iter().rev().filter_map(|item| Some((name_of(item)?, item))).collect();
        Self { has_partial_keys: named.len() < items.len(), items: named.into_iter().collect() }
    }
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
