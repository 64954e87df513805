//! Finds many paths in the same value quickly. [`Path::find`](super::path::Path::find) scans each list on its way, so
//! calling it for every item of a list is quadratic. [`PathIndex`] indexes each long list once instead.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::marker::PhantomData;

use compact_str::CompactString;
use serde_json::Value;

use super::path::Element;

/// A list of fewer items is scanned, not indexed.
const MIN_INDEXED_LENGTH: usize = 16;

/// The positions of one list's items, by key. An item that lacks some key fields is indexed by those that it has. The
/// members of a set are indexed by value.
struct ListIndex {
    positions: BTreeMap<Element, usize>,
    /// The incomplete combinations of key fields that occur in the list.
    partial_keys: BTreeSet<Vec<CompactString>>,
}

/// A cache of list indexes, for values that live for `'v`.
#[derive(Default)]
pub struct PathIndex<'v> {
    indexes: RefCell<HashMap<(*const Value, Vec<CompactString>), ListIndex>>,
    /// The cache identifies a list by its address, so the list must outlive the cache.
    lists: PhantomData<fn(&'v Value) -> &'v Value>,
}

impl<'v> PathIndex<'v> {
    pub fn find(&self, root: &'v Value, path: &[Element]) -> Option<&'v Value> {
        path.iter().try_fold(root, |parent, element| self.step(parent, element))
    }

    /// The same as [`Element::find`].
    pub fn step(&self, parent: &'v Value, element: &Element) -> Option<&'v Value> {
        let long_list = parent.as_array().filter(|items| items.len() >= MIN_INDEXED_LENGTH);
        let Some(items) = long_list else { return element.find(parent) };
        let key_names = match element {
            Element::Key(key) => key.iter().map(|(name, _)| name.clone()).collect(),
            Element::Value(_) => Vec::new(),
            _ => return element.find(parent),
        };

        let mut indexes = self.indexes.borrow_mut();
        let index = indexes.entry((parent, key_names)).or_insert_with_key(|(_, names)| ListIndex::new(items, names));
        items.get(index.position_of(element)?)
    }
}

impl ListIndex {
    fn new(items: &[Value], key_names: &[CompactString]) -> Self {
        let mut index = Self { positions: BTreeMap::new(), partial_keys: BTreeSet::new() };

        for (position, item) in items.iter().enumerate() {
            let present: Vec<_> = key_names.iter().filter(|name| item.get(name.as_str()).is_some()).cloned().collect();
            let element = match key_names {
                [] => Element::value(item.clone()),
                _ if present.is_empty() => continue,
                _ => Element::key(present.iter().map(|name| (name.clone(), item[name.as_str()].clone()))),
            };

            index.positions.entry(element).or_insert(position);
            if present.len() < key_names.len() {
                index.partial_keys.insert(present);
            }
        }
        index
    }

    /// The first item that has the whole key. Otherwise, the first item whose partial key matches.
    fn position_of(&self, element: &Element) -> Option<usize> {
        let full_match = self.positions.get(element).copied();
        let Element::Key(key) = element else { return full_match };

        let by_part = |names: &Vec<CompactString>| {
            let part = key.iter().filter(|(name, _)| names.contains(name)).cloned().collect();
            self.positions.get(&Element::Key(part)).copied()
        };
        full_match.or_else(|| self.partial_keys.iter().filter_map(by_part).min())
    }
}

#[test]
fn finds_what_a_scan_finds() {
    use serde_json::json;
    super::arbitrary::check(200, |rng| {
        let mut item = |_| match rng.u8(..8) {
            0 => json!({"port": rng.u8(..9)}),
            1 => json!(rng.u8(..9)),
            2 => json!({"protocol": rng.bool()}),
            _ => json!({"port": rng.u8(..9), "protocol": rng.bool(), "other": rng.u32(..)}),
        };
        let (list, lookup) = ((0..30).map(&mut item).collect::<Value>(), PathIndex::default());
        for number in 0..10 {
            let key = Element::key([("port".into(), json!(number)), ("protocol".into(), json!(rng.bool()))]);
            for element in [key, Element::value(json!(number))] {
                assert_eq!(lookup.step(&list, &element), element.find(&list));
            }
        }
    });
}
