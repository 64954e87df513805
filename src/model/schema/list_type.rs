//! How the items of a list are identified in a path: by key fields (`x-kubernetes-list-type: map`), by value (`set`),
//! or by index.

use std::borrow::Cow;
use std::collections::{BTreeMap, btree_map};

use compact_str::CompactString;
use serde_json::Value;

use super::Type;
use crate::model::path::Element;

/// How the items of one list are identified.
#[derive(Clone, Debug, PartialEq)]
pub enum ListType {
    Key(Vec<CompactString>),
    Value,
    Index,
}

impl Type<'_> {
    /// How this list's items are identified. `None` if the list is atomic or unknown.
    pub fn list_type(self) -> Option<ListType> {
        let list = self.list()?;
        if list.set {
            return Some(ListType::Value);
        }

        let keys: Vec<_> = list.keys.iter().map(CompactString::from).collect();
        (!keys.is_empty()).then_some(ListType::Key(keys))
    }

    /// The path element for an item of this list: its key or value, or its index if the list is atomic.
    pub fn element_of(self, item: &Value, position: usize) -> Element {
        self.list_type().unwrap_or(ListType::Index).element(item, position, self.item())
    }
}

impl ListType {
    /// Derives the list type from the path elements in managedFields. The server wrote those, so they win over
    /// `schema`. If `schema` agrees with them it is used, because it also knows the key fields that they all omit.
    pub fn from_managed_fields<'e>(
        steps: impl IntoIterator<Item = &'e Element>,
        schema: Option<ListType>,
    ) -> Option<ListType> {
        let mut key_fields: Vec<CompactString> = Vec::new();
        let mut keyless = None;

        for step in steps {
            match step {
                Element::Key(key) => {
                    for (name, _) in key.iter() {
                        if !key_fields.contains(name) {
                            key_fields.push(name.clone());
                        }
                    }
                }
                Element::Value(_) => keyless = Some(Self::Value),
                Element::Index(_) => keyless = keyless.or(Some(Self::Index)),
                Element::Field(_) | Element::Unknown(_) => {}
            }
        }

        let schema_agrees = match &schema {
            Some(Self::Key(keys)) => keyless != Some(Self::Value) && key_fields.iter().all(|name| keys.contains(name)),
            Some(Self::Value) => key_fields.is_empty(),
            Some(Self::Index) | None => false,
        };
        if schema_agrees {
            return schema;
        }

        if key_fields.is_empty() { keyless } else { Some(Self::Key(key_fields)) }
    }

    /// Groups the items by their path element. A group has several items if a key is duplicated.
    pub fn group<'v>(&self, items: &'v [Value], item_type: Type) -> BTreeMap<Element, ItemGroup<'v>> {
        let mut groups = BTreeMap::<_, ItemGroup>::new();

        for (position, item) in items.iter().enumerate() {
            match groups.entry(self.element(item, position, item_type)) {
                btree_map::Entry::Vacant(slot) => {
                    _ = slot.insert(ItemGroup { position, first: item, repeats: Vec::new() })
                }
                // A member that is listed twice is still one member of its set.
                btree_map::Entry::Occupied(_) if *self == Self::Value => {}
                btree_map::Entry::Occupied(group) => group.into_mut().repeats.push(item),
            }
        }

        groups
    }

    /// The path element for `item`. A missing key field takes its default, or is left out if it has none.
    pub fn element(&self, item: &Value, position: usize, item_type: Type) -> Element {
        match self {
            Self::Key(names) => Element::key(names.iter().filter_map(|name| {
                let value = item.get(name.as_str()).or_else(|| item_type.defaults()?.get(name.as_str()))?;
                Some((name.clone(), value.clone()))
            })),
            Self::Value => Element::value(item.clone()),
            Self::Index => Element::Index(position as i64),
        }
    }
}

/// The items of a list that have the same path element. There is nearly always just one.
pub struct ItemGroup<'v> {
    /// The index of `first` in the list.
    pub position: usize,
    pub first: &'v Value,
    pub repeats: Vec<&'v Value>,
}

impl<'v> ItemGroup<'v> {
    /// The item, or for a duplicated key the list of all its items, which are owned as one.
    pub fn value(&self) -> Cow<'v, Value> {
        if self.repeats.is_empty() {
            Cow::Borrowed(self.first)
        } else {
            Cow::Owned([self.first].iter().chain(&self.repeats).copied().cloned().collect())
        }
    }
}
