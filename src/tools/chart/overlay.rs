//! Lays a template's skeleton over the object that Helm rendered from it, and keeps the keys on which they agree.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use super::datum::{Insertion, KeyedValue, MarkTable, Stretch, scalar_text};
use super::skeleton::{LineHead, SkeletonLine};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::value::{self, is_collection};

/// Items that cannot be paired by position are each compared with all, so only in lists up to this length.
const LONGEST_SEARCHED: usize = 300;

/// The keys behind the values of one object, by their addresses in it.
#[derive(Default)]
pub struct Overlay(HashMap<*const Value, Vec<Path>>);

/// Something in the template that can have printed a value.
#[derive(Clone)]
enum Producer<'s, 'v> {
    Lines(&'s [SkeletonLine]),
    Values(KeyedValue<'v>),
}

impl Overlay {
    pub fn of(documents: &[Vec<SkeletonLine>], object: &Object, marks: &MarkTable) -> Self {
        let mut pairing = OverlayMaker { marks, overlay: Self::default() };

        let mut producers: Vec<_> = documents.iter().map(|lines| Producer::Lines(lines)).collect();
        producers.retain(|document| pairing.can_print(document, &["kind"], &object.body));
        if producers.len() > 1 {
            producers.retain(|document| pairing.can_print(document, &["metadata", "name"], &object.body));
        }

        pairing.pair(&producers, &object.body);
        pairing.overlay
    }

    /// `declared` is a part of the object. The keys come in its order, each once.
    pub fn keys_within(&self, declared: &Value) -> Vec<Path> {
        let (mut keys, mut seen) = (Vec::new(), BTreeSet::new());
        self.collect(declared, &mut keys);
        keys.into_iter().filter(|key| seen.insert(*key)).cloned().collect()
    }

    fn collect<'o>(&'o self, declared: &Value, keys: &mut Vec<&'o Path>) {
        match (self.0.get(&std::ptr::from_ref(declared)), declared) {
            (Some(own), _) => keys.extend(own),
            (None, Value::Object(fields)) => fields.values().for_each(|child| self.collect(child, keys)),
            (None, Value::Array(items)) => items.iter().for_each(|item| self.collect(item, keys)),
            (None, _) => {}
        }
    }
}

struct OverlayMaker<'m, 'v> {
    marks: &'m MarkTable<'v>,
    overlay: Overlay,
}

impl<'v> OverlayMaker<'_, 'v> {
    fn pair(&mut self, producers: &[Producer<'_, 'v>], declared: &Value) {
        if producers.is_empty() {
            return;
        }
        if let Some(keys) = self.agreed_keys(producers, declared) {
            self.overlay.0.insert(declared, keys);
        }

        match declared {
            Value::Object(fields) => self.pair_fields(producers, fields),
            Value::Array(items) => self.pair_items(producers, items),
            _ => {}
        }
    }

    /// Where two producers could each have printed the value from other keys, neither is believed.
    fn agreed_keys(&self, producers: &[Producer<'_, 'v>], declared: &Value) -> Option<Vec<Path>> {
        if is_collection(declared) && producers.len() > 1 {
            return None;
        }
        let mut explanations = producers.iter().filter_map(|producer| self.explain(producer, declared));
        let first = explanations.next().filter(|keys| !keys.is_empty())?;
        explanations.all(|keys| keys == first).then_some(first)
    }

    fn pair_fields(&mut self, producers: &[Producer<'_, 'v>], fields: &Map<String, Value>) {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (name, producer) in producers.iter().flat_map(|producer| self.fields_of(producer)) {
            by_name.entry(name).or_default().push(producer);
        }

        for (name, child) in fields {
            self.pair(by_name.get(name).map_or(&[], Vec::as_slice), child);
        }
    }

    fn pair_items(&mut self, producers: &[Producer<'_, 'v>], items: &[Value]) {
        let printed: Vec<_> = producers.iter().flat_map(|producer| self.items_of(producer)).collect();
        let is_in_step = printed.len() == items.len()
            && !producers.iter().any(|producer| self.has_unknown_items(producer))
            && printed.iter().zip(items).all(|(producer, item)| self.can_be_item(producer, item));

        if is_in_step {
            printed.chunks(1).zip(items).for_each(|(producer, item)| self.pair(producer, item));
        } else if printed.len().max(items.len()) <= LONGEST_SEARCHED {
            for item in items {
                let fitting: Vec<_> = printed.iter().filter(|one| self.can_be_item(one, item)).cloned().collect();
                self.pair(&fitting, item);
            }
        }
    }

    /// An item is known by its name, or else by all its scalars.
    fn can_be_item(&self, producer: &Producer<'_, 'v>, item: &Value) -> bool {
        let Value::Object(fields) = item else { return item.is_array() || self.explain(producer, item).is_some() };
        if fields.contains_key("name") {
            return self.can_print(producer, &["name"], item);
        }
        let mut scalars = fields.iter().filter(|(_, value)| !is_collection(value));
        scalars.all(|(name, _)| self.can_print(producer, &[name], item))
    }

    fn can_print(&self, producer: &Producer<'_, 'v>, names: &[&str], declared: &Value) -> bool {
        let Some((wanted, rest)) = names.split_first() else { return self.explain(producer, declared).is_some() };
        let fields = self.fields_of(producer);
        fields.iter().any(|(name, child)| name == wanted && self.can_print(child, rest, &declared[name]))
    }

    fn fields_of<'s>(&self, producer: &Producer<'s, 'v>) -> Vec<(String, Producer<'s, 'v>)> {
        let of_values = |keyed: &KeyedValue<'v>| -> Vec<_> {
            let names = keyed.value.as_object().into_iter().flat_map(Map::keys);
            let child = |name: &String| Some((name.clone(), Producer::Values(keyed.child(Element::field(name))?)));
            names.filter_map(child).collect()
        };
        let lines = match producer {
            Producer::Values(keyed) => return of_values(keyed),
            Producer::Lines(lines) => *lines,
        };

        let mut fields = Vec::new();
        for line in lines {
            match &line.head {
                LineHead::Key(key) => {
                    fields.extend(self.marks.resolved(key).map(|name| (name, Producer::Lines(&line.below))));
                }
                _ => fields.extend(self.structure(line).into_iter().flat_map(of_values)),
            }
        }
        fields
    }

    fn items_of<'s>(&self, producer: &Producer<'s, 'v>) -> Vec<Producer<'s, 'v>> {
        let lines = match producer {
            Producer::Values(keyed) => return keyed.items().map(Producer::Values).collect(),
            Producer::Lines(lines) => *lines,
        };

        let mut items = Vec::new();
        for line in lines {
            match line.head {
                LineHead::Dash => items.push(Producer::Lines(&line.below)),
                _ => items.extend(self.structure(line).into_iter().flat_map(KeyedValue::items).map(Producer::Values)),
            }
        }
        items
    }

    fn has_unknown_items(&self, producer: &Producer) -> bool {
        let Producer::Lines(lines) = producer else { return false };
        lines.iter().any(|line| !matches!(line.head, LineHead::Dash) && self.structure(line).is_none())
    }

    fn structure<'a>(&'a self, line: &'a SkeletonLine) -> Option<&'a KeyedValue<'v>> {
        let LineHead::Content(text) = &line.head else { return None };
        if let Insertion::Structure(keyed) = self.marks.only(text)? { Some(keyed) } else { None }
    }

    /// The keys from which `producer` prints exactly this value. `None` if it cannot have printed it.
    fn explain(&self, producer: &Producer<'_, 'v>, declared: &Value) -> Option<Vec<Path>> {
        let keyed = match producer {
            Producer::Values(keyed) => keyed,
            Producer::Lines([line]) if is_collection(declared) => self.structure(line)?,
            Producer::Lines(_) if is_collection(declared) => return None,
            Producer::Lines(lines) => return self.explain_text(&content_of(lines)?, &scalar_text(declared)),
        };
        (value::same(keyed.value, declared) && !keyed.key.is_empty()).then(|| vec![keyed.key.clone()])
    }

    fn explain_text(&self, printed: &str, declared: &str) -> Option<Vec<Path>> {
        let stretches = self.marks.stretches(printed);
        let (mut known_parts, mut keys) = (vec![String::new()], Vec::new());

        for stretch in &stretches {
            match stretch {
                Stretch::Literal(text) => known_parts.last_mut()?.push_str(text),
                Stretch::Inserted(Insertion::Scalar { key, text }) => {
                    known_parts.last_mut()?.push_str(text);
                    keys.extend((!text.is_empty() || stretches.len() == 1).then(|| key.clone()));
                }
                Stretch::Inserted(Insertion::Structure(keyed)) => {
                    known_parts.push(String::new());
                    keys.extend(occurs_in(keyed.value, declared).then(|| keyed.key.clone()));
                }
                Stretch::Opaque => known_parts.push(String::new()),
            }
        }
        has_parts(declared, &known_parts).then_some(keys)
    }
}

/// A scalar can go on over several lines.
fn content_of(lines: &[SkeletonLine]) -> Option<String> {
    let texts = lines.iter().map(|line| if let LineHead::Content(text) = &line.head { Some(&**text) } else { None });
    Some(texts.collect::<Option<Vec<_>>>()?.join(" "))
}

/// Whether a structure that was printed into a string is really there.
fn occurs_in(structure: &Value, text: &str) -> bool {
    match structure {
        Value::Object(fields) => fields.iter().all(|(name, child)| text.contains(name) && occurs_in(child, text)),
        Value::Array(items) => items.iter().all(|item| occurs_in(item, text)),
        scalar => scalar_text(scalar).split_whitespace().next().is_none_or(|word| text.contains(word)),
    }
}

/// Whether `text` is these parts with anything between them. White space is left out, as YAML folds and indents it.
fn has_parts(text: &str, parts: &[String]) -> bool {
    let dense = |text: &str| text.split_whitespace().collect::<String>();
    let (text, parts) = (dense(text), parts.iter().map(|part| dense(part)).collect::<Vec<_>>());
    let [first, middle @ .., last] = &parts[..] else { return parts == [text] };

    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner.and_then(|inner| middle.iter().try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
