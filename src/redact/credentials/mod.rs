//! Hides the passwords, tokens and keys of any kind of object from every format.
//!
//! Tells which credentials of a value have changed, as their stand-ins would otherwise look alike.

mod mask;
mod names;
mod patterns;
mod position;
mod syntax;
#[cfg(test)]
mod tests;
mod text;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use self::mask::{Mask, Sighting, of_flag};
use self::names::{Suspicion, is_command_line, is_flag, is_value_field};
use self::position::ValueSlot;
use self::syntax::Genre;
use super::repeats::Echoes;
use crate::model::path::Element;

pub const HIDDEN: &str = "<hidden>";
pub const HIDDEN_AND_CHANGED: &str = "<hidden, changed>";
/// A JSON patch's step to the end of a list.
const APPENDED: &str = "-";
/// A longer value is a whole file or a Helm release, which nobody repeats in another field.
const LONGEST_ECHO: usize = 8192;

/// Whether this is all that is left of a value, and so needs no quotes.
pub fn is_stand_in(text: &str) -> bool {
    text == HIDDEN || text == HIDDEN_AND_CHANGED
}

/// A message, without the credentials that can be told by their looks.
pub fn without_credentials(message: &str) -> String {
    let mut message = message.into();
    Mask::new(|_: Sighting| HIDDEN).text(&mut message, Genre::Prose);
    message
}

pub struct CredentialScreen<'a> {
    /// Every state of the object that was read.
    copies: Vec<&'a Value>,
    /// All their credentials.
    known: OnceCell<HashSet<String>>,
    /// Finds those again. `None` if there are none.
    echoes: OnceCell<Option<Echoes>>,
}

impl<'a> CredentialScreen<'a> {
    pub fn new(copies: Vec<&'a Value>) -> Self {
        Self { copies, known: OnceCell::new(), echoes: OnceCell::new() }
    }

    pub fn value(&self, path: &[Element], value: &Value) -> Value {
        self.masked(path, value, |_| HIDDEN)
    }

    /// Each credential that has replaced another is marked in the later value, so the two differ where the real ones do.
    pub fn change(&self, path: &[Element], before: &Value, after: &Value) -> [Value; 2] {
        let [(before, old), (masked, new)] = [before, after].map(|value| {
            let mut sightings = Sightings::default();
            let masked = self.masked(path, value, |sighting| {
                sightings.add(sighting);
                HIDDEN
            });
            (masked, sightings)
        });

        let changed = new.changed_since(&old);
        if changed.is_empty() {
            return [before, masked];
        }
        let mut marks = (0..).map(|position| if changed.contains(&position) { HIDDEN_AND_CHANGED } else { HIDDEN });
        [before, self.masked(path, after, |_| marks.next().unwrap_or(HIDDEN))]
    }

    /// Whether the path is, or is inside, something that is named as a credential.
    pub fn is_named_so(path: &[Element]) -> bool {
        (1..=path.len()).any(|length| ValueSlot::at(&path[..length]).of_field("value").suspicion == Suspicion::Certain)
    }

    /// `step` is the last of `path`. A set's member and an item's key are values too.
    pub fn step(&self, path: &[Element], step: &Element) -> Element {
        match step {
            Element::Field(name) if !is_word(name) && text::has_clue(name) => {
                Element::field(&without_credentials(name))
            }
            Element::Key(key) if key.iter().any(|(field, value)| may_be_credential(field, &value.0)) => {
                let mut item: Value = key.iter().map(|(field, value)| (field.as_str(), value.0.clone())).collect();
                Mask::new(|_: Sighting| HIDDEN).value(&mut item, ValueSlot::at(path));
                let fields = item.as_object().into_iter().flatten();
                Element::key(fields.map(|(field, value)| (field.into(), value.clone())))
            }
            Element::Value(member) => Element::value(self.value(path, &member.0)),
            Element::Unknown(step) => Element::Unknown(Arc::new((without_credentials(&step.0), step.1.clone()))),
            Element::Field(_) | Element::Key(_) | Element::Index(_) => step.clone(),
        }
    }

    /// A message from a server or a webhook, which can quote a credential without its name.
    pub fn scrub(&self, message: &str) -> String {
        let echoes = Echoes::of(self.known().iter().cloned().collect());
        without_credentials(&echoes.replace(message, HIDDEN))
    }

    fn masked(&self, path: &[Element], value: &Value, stand_in: impl FnMut(Sighting) -> &'static str) -> Value {
        let mut slot = ValueSlot::at(path);
        if self.is_in_secret(path, value) {
            slot = slot.in_secret();
        } else if self.is_named_by_neighbour(path, value) {
            slot = slot.certain();
        }

        let mut masked = value.clone();
        Mask::new(stand_in).with_echoes(self.echoes()).value(&mut masked, slot);
        masked
    }

    /// Whether the path leads to or into the `data` of a Secret's manifest that the object wraps.
    fn is_in_secret(&self, path: &[Element], value: &Value) -> bool {
        let mut places = (1..path.len()).filter(|at| path[*at].name() == Some("data"));
        places.any(|at| {
            let mut manifests = self.found_at(&path[..at]).peekable();
            // Only last-applied may have the manifest, and its credentials are known too.
            let is_gone = manifests.peek().is_none();
            manifests.any(|manifest| manifest["kind"] == "Secret") || (is_gone && self.is_known(value))
        })
    }

    /// A credential that is also a name in the object, as `postgres` can be, is left alone there. Hiding the name
    /// would tell what the credential is.
    fn echoes(&self) -> Option<&Echoes> {
        let find = || {
            let mut names = HashSet::new();
            self.copies.iter().for_each(|copy| collect_names(copy, &mut names));
            let sought = self.known().iter().filter(|credential| credential.len() <= LONGEST_ECHO);
            Echoes::except(sought.cloned().collect(), &names)
        };
        self.echoes.get_or_init(|| (!self.known().is_empty()).then(find)).as_ref()
    }

    /// Whether a sibling that the path does not tell of, or the item before, makes this a credential.
    fn is_named_by_neighbour(&self, path: &[Element], value: &Value) -> bool {
        match path {
            [Element::Field(top), ..] if top == "metadata" => false,
            [list @ .., step] if is_bare_argument(list, step, value) && self.lacks_neighbours(list, step) => true,
            [list @ .., Element::Index(index)] => self.is_known(value) || self.follows_flag(list, *index),
            [.., Element::Value(_)] => self.is_known(value),
            [_, .., Element::Field(parent), Element::Field(_)] if parent == "data" => self.is_known(value),
            [parent @ .., Element::Field(field)] if is_value_field(field) => match parent {
                [list @ .., Element::Index(_)] if !self.is_found(path, value) => self.may_name_credential(list),
                _ => ValueSlot::at(parent).item_name.is_none() && self.is_known(value),
            },
            _ => false,
        }
    }

    /// `scan` reads only metadata, and a logged patch can name a list that was not read, or append to one.
    fn lacks_neighbours(&self, list: &[Element], step: &Element) -> bool {
        step.name() == Some(APPENDED) || self.found_at(list).next().is_none()
    }

    fn is_known(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.known().contains(text.trim()),
            Value::Number(number) => self.known().contains(&number.to_string()),
            Value::Array(items) => items.iter().any(|item| self.is_known(item)),
            Value::Object(fields) => fields.values().any(|field| self.is_known(field)),
            _ => false,
        }
    }

    fn found_at<'s>(&'s self, path: &'s [Element]) -> impl Iterator<Item = &'a Value> + 's {
        self.copies.iter().filter_map(|copy| path.iter().try_fold(*copy, |value, step| step.find(value)))
    }

    fn is_found(&self, path: &[Element], value: &Value) -> bool {
        self.found_at(path).any(|found| found == value)
    }

    fn follows_flag(&self, list: &[Element], index: i64) -> bool {
        let previous = Element::Index(index.saturating_sub(1));
        let mut flags = self.found_at(list).filter_map(|list| previous.find(list)?.as_str());
        flags.any(|flag| of_flag(flag) == Suspicion::Certain)
    }

    /// A logged patch names an item by its position at the time, so it can have been any item of the list.
    fn may_name_credential(&self, list: &[Element]) -> bool {
        let mut items = self.found_at(list).filter_map(Value::as_array).flatten().peekable();
        let names_credential = |item: &Value| {
            let slot = ValueSlot::at(list).of_item().named(|field| item[field].as_str());
            slot.of_field("value").suspicion == Suspicion::Certain
        };
        items.peek().is_none() || items.any(names_credential)
    }

    fn known(&self) -> &HashSet<String> {
        self.known.get_or_init(|| {
            let mut known = HashSet::new();
            let mut mask = Mask::new(|sighting: Sighting| {
                known.insert(sighting.credential.to_string());
                HIDDEN
            });
            self.copies.iter().for_each(|copy| mask.value(&mut Value::clone(copy), ValueSlot::default()));
            known
        })
    }
}

/// The names of objects, containers and images, whole and word by word.
fn collect_names<'v>(value: &'v Value, names: &mut HashSet<&'v str>) {
    let is_name = |field: &str| matches!(field, "name" | "namespace" | "kind" | "image") || field.ends_with("Name");
    match value {
        Value::Object(fields) => {
            for (field, value) in fields {
                match value.as_str() {
                    Some(name) if is_name(field) => names.extend(name.split(['-', '.', '/', ':']).chain([name])),
                    _ => collect_names(value, names),
                }
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect_names(item, names)),
        _ => {}
    }
}

/// As the fields of a struct are named. No rule finds a credential in one.
fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// Spares most keys of list items a copy.
fn may_be_credential(field: &str, value: &Value) -> bool {
    is_value_field(field) || text::has_clue(field) || value.as_str().is_some_and(text::has_clue)
}

/// A word of a command line that only the flag before it can explain.
fn is_bare_argument(list: &[Element], step: &Element, value: &Value) -> bool {
    let is_item = matches!(step, Element::Value(_) | Element::Index(_)) || step.name() == Some(APPENDED);
    is_item
        && list.last().and_then(Element::name).is_some_and(is_command_line)
        && value.as_str().is_some_and(|word| !is_flag(word))
}

/// The credentials of one value, by what stands before them.
#[derive(Default)]
pub struct Sightings {
    /// Each with its position among all.
    by_context: HashMap<(String, String), Vec<(usize, String)>>,
    count: usize,
}

impl Sightings {
    pub fn add(&mut self, Sighting { name, lead, credential }: Sighting) {
        self.by_context.entry((name.into(), lead.into())).or_default().push((self.count, credential.into()));
        self.count += 1;
    }

    /// The positions of those that have taken the place of another.
    pub fn changed_since(&self, earlier: &Self) -> HashSet<usize> {
        let pairs = self.by_context.iter().filter_map(|(context, new)| Some((earlier.by_context.get(context)?, new)));
        pairs.flat_map(|(old, new)| replacements(old, new)).collect()
    }
}

fn replacements(old: &[(usize, String)], new: &[(usize, String)]) -> Vec<usize> {
    if old.len() == new.len() {
        return old.iter().zip(new).filter(|(old, new)| old.1 != new.1).map(|(_, new)| new.0).collect();
    }

    // Some came or went, so places cannot be paired. If every old one is still there, the others are only new.
    let [olds, news] = [old, new].map(|side| side.iter().map(|(_, credential)| credential).collect::<HashSet<_>>());
    if olds.is_subset(&news) {
        return Vec::new();
    }
    new.iter().filter(|(_, credential)| !olds.contains(credential)).map(|(position, _)| *position).collect()
}
