//! Hides passwords, tokens and keys in objects of any kind, and in messages. Only the credential is replaced, so
//! `postgres://web:hunter2@db` becomes `postgres://web:<hidden>@db`.
//!
//! [`CredentialRedactor`] is the entry point. Each file uses only those below it:
//!
//! - `change_cause` finds former passwords in the annotation that describes a rollout.
//! - `mask` walks a JSON value and replaces what is found.
//! - `text` searches a string, such as a script or a configuration file.
//! - `syntax` finds the value that such a text assigns to a name.
//! - `context` judges a value by its place in the object.
//! - `map_contents` judges the entries of a map by its name.
//! - `patterns` finds credentials that need no name, such as a private key.
//! - `values` tells a credential from a reference to one.
//! - `shared` has the credentials of other objects that this one may repeat.
//! - `names` judges the name of a field, a variable or a flag.
//! - `name_cache` remembers what the rules said about a name.
//! - `rules` has the tables, and the keyword test that lets most text skip all of the above.
//! - `keyword_search` is the search behind that test.

mod change_cause;
mod context;
mod keyword_search;
mod map_contents;
mod mask;
mod name_cache;
mod names;
mod patterns;
mod rules;
mod shared;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use self::context::ValueContext;
use self::map_contents::MapContents;
use self::mask::{FoundCredential, Masker, likelihood_after_flag};
use self::names::{is_command_line, is_flag, is_value_field};
pub use self::rules::load_keywords;
use self::rules::{Likelihood, has_keyword};
pub use self::shared::SharedCredentials;
use self::syntax::TextKind;
use self::text::is_credential_in_name;
use super::known_values::KnownValues;
use crate::model::path::Element;

/// The placeholder for a credential or a hidden value.
pub const HIDDEN: &str = "<hidden>";
/// The placeholder for a credential that differs from the one that was there before.
pub const HIDDEN_AND_CHANGED: &str = "<hidden, changed>";
/// A JSON patch's step to the end of a list.
const APPENDED: &str = "-";
/// A longer credential is not searched for in other fields. It is a whole file or a Helm release.
const LONGEST_REPEATED: usize = 8192;

/// Whether the whole text is a placeholder, which is printed without quotes.
pub fn is_placeholder(text: &str) -> bool {
    text == HIDDEN || text == HIDDEN_AND_CHANGED
}

/// Hides the credentials that can be recognised from the message alone.
pub fn without_credentials(message: &str) -> String {
    Masker::new(|_: FoundCredential| HIDDEN).text(message, TextKind::Message).unwrap_or_else(|| message.into())
}

/// Hides the credentials of one object, also where another field repeats one without its name.
pub struct CredentialRedactor<'a> {
    /// Every state of the object that was read.
    states: Vec<&'a Value>,
    /// Those of other objects, which this one may repeat.
    pub(super) shared: Vec<Arc<SharedCredentials>>,
    /// The credentials in all of those states.
    known: OnceCell<HashSet<String>>,
    /// Searches other text for them. `None` if there are none.
    known_values: OnceCell<Option<KnownValues>>,
}

impl<'a> CredentialRedactor<'a> {
    pub fn new(states: Vec<&'a Value>) -> Self {
        Self { states, shared: Vec::new(), known: OnceCell::new(), known_values: OnceCell::new() }
    }

    pub fn value(&self, path: &[Element], value: &Value) -> Value {
        self.masked(path, value, |_| HIDDEN)
    }

    /// The same for a value that is a part of one of the states. Most objects have no credential, and the search of the
    /// whole object that showed this need not be repeated for each field.
    pub fn own_value(&self, path: &[Element], value: &Value) -> Value {
        if self.known().is_empty() {
            debug_assert_eq!(self.value(path, value), *value, "the search of the whole object missed a credential");
            return value.clone();
        }
        self.value(path, value)
    }

    /// Redacts both values. A credential that has changed is marked in the later one, so that the two still differ.
    pub fn change(&self, path: &[Element], before: &Value, after: &Value) -> [Value; 2] {
        let [(before, old), (masked, new)] = [before, after].map(|value| {
            let mut found_credentials = CredentialsByContext::default();
            let masked = self.masked(path, value, |found_credential| {
                found_credentials.add(found_credential);
                HIDDEN
            });
            (masked, found_credentials)
        });

        let changed = new.changed_since(&old);
        if changed.is_empty() {
            return [before, masked];
        }
        let mut marks = (0..).map(|position| if changed.contains(&position) { HIDDEN_AND_CHANGED } else { HIDDEN });
        [before, self.masked(path, after, |_| marks.next().unwrap_or(HIDDEN))]
    }

    /// Whether the path leads to or into a field that is named as a credential.
    pub fn is_credential_path(path: &[Element]) -> bool {
        (1..=path.len()).any(|length| {
            let context = ValueContext::at(&path[..length]);
            // Inside a mixed map, such as a volume's `secret`, the name of each entry decides.
            let is_mixed_parent = length < path.len() && context.contents == MapContents::Mixed;
            !is_mixed_parent && context.of_field("value").likelihood == Likelihood::Certain
        })
    }

    /// Redacts `step`, the last element of `path`. A set's member or an item's key can hold a credential too.
    pub fn element(&self, path: &[Element], step: &Element) -> Element {
        match step {
            Element::Field(name) if is_credential_in_name(name) => Element::field(&without_credentials(name)),
            Element::Key(key) if key.iter().any(|(field, value)| may_be_credential(field, &value.0)) => {
                let item: Value = key.iter().map(|(field, value)| (field.as_str(), value.0.clone())).collect();
                let item =
                    Masker::new(|_: FoundCredential| HIDDEN).value(&item, ValueContext::at(path)).unwrap_or(item);
                let fields = item.as_object().into_iter().flatten();
                Element::key(fields.map(|(field, value)| (field.into(), value.clone())))
            }
            Element::Value(member) => Element::value(self.value(path, &member.0)),
            Element::Unknown(step) => Element::Unknown(Arc::new((without_credentials(&step.0), step.1.clone()))),
            Element::Field(_) | Element::Key(_) | Element::Index(_) => step.clone(),
        }
    }

    /// Redacts a message from a server or a webhook, which can quote a credential without its name.
    pub fn message(&self, message: &str) -> String {
        let known_values = KnownValues::of(self.known().iter().cloned().collect());
        without_credentials(&known_values.replace(message, HIDDEN))
    }

    fn masked(
        &self,
        path: &[Element],
        value: &Value,
        placeholder: impl FnMut(FoundCredential) -> &'static str,
    ) -> Value {
        let mut context = ValueContext::at(path);
        if self.is_in_secret(path, value) {
            context = context.in_secret();
        } else if self.is_named_by_neighbour(path, value) {
            context = context.certain();
        }

        let masked = Masker::new(placeholder).with_known_values(self.known_values()).value(value, context);
        masked.unwrap_or_else(|| value.clone())
    }

    /// Whether the path leads to or into the `data` of a Secret's manifest that the object wraps.
    fn is_in_secret(&self, path: &[Element], value: &Value) -> bool {
        let mut places = (1..path.len()).filter(|at| path[*at].name() == Some("data"));
        places.any(|at| {
            let mut manifests = self.found_at(&path[..at]).peekable();
            // The manifest may be left only in last-applied, whose credentials are among the known ones.
            let is_gone = manifests.peek().is_none();
            manifests.any(|manifest| manifest["kind"] == "Secret") || (is_gone && self.is_known(value))
        })
    }

    /// A credential that is also a name in the object, as `postgres` can be, is left alone there. Hiding the name
    /// would tell what the credential is.
    fn known_values(&self) -> Option<&KnownValues> {
        let find = || {
            let mut names = HashSet::new();
            self.states.iter().for_each(|state| collect_names(state, &mut names));
            let searched = self.known().iter().filter(|credential| credential.len() <= LONGEST_REPEATED);
            KnownValues::except(searched.cloned().collect(), &names)
        };
        self.known_values.get_or_init(|| (!self.known().is_empty()).then(find)).as_ref()
    }

    /// Whether this is a credential because of something that is not in its path: a sibling field, or the flag before
    /// it.
    fn is_named_by_neighbour(&self, path: &[Element], value: &Value) -> bool {
        match path {
            [Element::Field(top), ..] if top == "metadata" => false,
            [list @ .., step] if is_bare_argument(list, step, value) && self.lacks_neighbours(list, step) => true,
            [list @ .., Element::Index(index)] => self.is_known(value) || self.follows_flag(list, *index),
            [.., Element::Value(_)] => self.is_known(value),
            [_, .., Element::Field(parent), Element::Field(_)] if parent == "data" => self.is_known(value),
            [parent @ .., Element::Field(field)] if is_value_field(field) => match parent {
                [list @ .., Element::Index(_)] if !self.is_found(path, value) => self.may_name_credential(list),
                _ => ValueContext::at(parent).item_name.is_none() && self.is_known(value),
            },
            _ => false,
        }
    }

    /// Whether the item before this one is unknown. `scan` reads only metadata, and a logged patch can append to a
    /// list, or name one that was not read.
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
        self.states.iter().filter_map(|state| path.iter().try_fold(*state, |value, step| step.find(value)))
    }

    fn is_found(&self, path: &[Element], value: &Value) -> bool {
        self.found_at(path).any(|found| found == value)
    }

    fn follows_flag(&self, list: &[Element], index: i64) -> bool {
        let previous = Element::Index(index.saturating_sub(1));
        let mut flags = self.found_at(list).filter_map(|list| previous.find(list)?.as_str());
        flags.any(|flag| likelihood_after_flag(flag) == Likelihood::Certain)
    }

    /// A logged patch names an item by its position at the time, so it can have been any item of the list.
    fn may_name_credential(&self, list: &[Element]) -> bool {
        let mut items = self.found_at(list).filter_map(Value::as_array).flatten().peekable();
        let names_credential = |item: &Value| {
            let context = ValueContext::at(list).of_item().named(|field| item[field].as_str());
            context.of_field("value").likelihood == Likelihood::Certain
        };
        items.peek().is_none() || items.any(names_credential)
    }

    fn known(&self) -> &HashSet<String> {
        self.known.get_or_init(|| {
            let mut known = HashSet::new();
            let mut masker = Masker::new(|found_credential: FoundCredential| {
                known.insert(found_credential.credential.to_string());
                HIDDEN
            });
            self.states.iter().for_each(|state| _ = masker.value(state, ValueContext::default()));

            self.shared.iter().for_each(|shared| shared.collect_from(&self.states, &mut known));

            // Only an object that has credentials can have had others.
            if !known.is_empty() {
                known.extend(change_cause::possible_passwords(&self.states));
            }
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

/// A quick test that saves copying the keys of most list items.
fn may_be_credential(field: &str, value: &Value) -> bool {
    is_value_field(field) || has_keyword(field) || value.as_str().is_some_and(has_keyword)
}

/// Whether this is a word of a command line whose meaning depends on the flag before it.
fn is_bare_argument(list: &[Element], step: &Element, value: &Value) -> bool {
    let is_item = matches!(step, Element::Value(_) | Element::Index(_)) || step.name() == Some(APPENDED);
    is_item
        && list.last().and_then(Element::name).is_some_and(is_command_line)
        && value.as_str().is_some_and(|word| !is_flag(word))
}

/// The credentials of one value, grouped by their name and the text before them, so that two values can be compared.
#[derive(Default)]
struct CredentialsByContext {
    /// Each credential has its position among all of the value's.
    by_context: HashMap<(String, String), Vec<(usize, String)>>,
    count: usize,
}

impl CredentialsByContext {
    fn add(&mut self, FoundCredential { name, text_before, credential }: FoundCredential) {
        self.by_context.entry((name.into(), text_before.into())).or_default().push((self.count, credential.into()));
        self.count += 1;
    }

    /// The positions of the credentials that have replaced another.
    fn changed_since(&self, earlier: &Self) -> HashSet<usize> {
        let pairs = self.by_context.iter().filter_map(|(context, new)| Some((earlier.by_context.get(context)?, new)));
        pairs.flat_map(|(old, new)| replacements(old, new)).collect()
    }
}

fn replacements(old: &[(usize, String)], new: &[(usize, String)]) -> Vec<usize> {
    if old.len() == new.len() {
        return old.iter().zip(new).filter(|(old, new)| old.1 != new.1).map(|(_, new)| new.0).collect();
    }

    // Some were added or removed, so they cannot be paired by position. If all the old ones remain, none changed.
    let [olds, news] = [old, new].map(|side| side.iter().map(|(_, credential)| credential).collect::<HashSet<_>>());
    if olds.is_subset(&news) {
        return Vec::new();
    }
    new.iter().filter(|(_, credential)| !olds.contains(credential)).map(|(position, _)| *position).collect()
}

#[test]
fn in_a_mixed_map_each_entry_decides_whether_it_is_a_credential() {
    let is_credential = |names: &[&str]| CredentialRedactor::is_credential_path(&crate::model::path::Path::of(names));

    assert!(!is_credential(&["volume", "secret", "secretName"]));
    assert!(is_credential(&["secret", "password"]));
    assert!(is_credential(&["secrets", "db"]));
    assert!(is_credential(&["passwords", "admin", "name"]));
}
