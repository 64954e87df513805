//! How a list's items get the path elements that name them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use compact_str::CompactString;
use serde_json::Value;

use super::Type;
use crate::model::path::Element;

/// How the items of a granular list are told apart.
#[derive(Clone, Debug, PartialEq)]
pub enum Naming {
    Key(Vec<CompactString>),
    Value,
    Index,
}

impl Naming {
    /// The naming that recorded steps show. The server wrote them, so they outrank `schema`,
    /// which only adds the key fields that they all omit.
    pub fn shown_by<'e>(steps: impl IntoIterator<Item = &'e Element>, schema: Option<Naming>) -> Option<Naming> {
        let mut names: Vec<CompactString> = Vec::new();
        let mut other = None;
        for step in steps {
            match step {
                Element::Key(key) => {
                    for (name, _) in key.iter() {
                        if !names.contains(name) {
                            names.push(name.clone());
                        }
                    }
                }
                Element::Value(_) => other = Some(Self::Value),
                Element::Index(_) => other = other.or(Some(Self::Index)),
                Element::Field(_) | Element::Unknown(_) => {}
            }
        }
        match schema {
            Some(Self::Key(keys)) if other != Some(Self::Value) && names.iter().all(|n| keys.contains(n)) => {
                Some(Self::Key(keys))
            }
            _ if !names.is_empty() => Some(Self::Key(names)),
            Some(Self::Value) => schema,
            _ => other,
        }
    }

    /// The items grouped by name, with their positions. A group of several is a duplicated key.
    pub fn group<'v>(&self, items: &'v [Value], item_type: Type) -> BTreeMap<Element, Group<'v>> {
        let mut groups = BTreeMap::<_, Group>::new();
        for (position, item) in items.iter().enumerate() {
            groups
                .entry(self.element(item, position, item_type))
                .and_modify(|group| group.repeats.extend((*self != Self::Value).then_some(item)))
                .or_insert(Group { position, first: item, repeats: Vec::new() });
        }
        groups
    }

    /// An omitted key field takes its default, or is left out of the key if it has none.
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

/// The items of a list that share one name.
pub struct Group<'v> {
    pub position: usize,
    pub first: &'v Value,
    pub repeats: Vec<&'v Value>,
}

impl<'v> Group<'v> {
    /// The item, or for a duplicated key the list of all its items, which are owned as one.
    pub fn value(&self) -> Cow<'v, Value> {
        if self.repeats.is_empty() {
            Cow::Borrowed(self.first)
        } else {
            Cow::Owned([self.first].iter().chain(&self.repeats).copied().cloned().collect())
        }
    }
}
