//! Replaces the credentials in a value, and leaves the rest as it is.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Map, Value};

use super::names::{Suspicion, credential_in, is_flag, is_value_field, shifted, suspicion};
use super::patterns::{PasswordFlag, credentials_by_pattern};
use super::position::ValueSlot;
use super::syntax::Genre;
use super::text::{credentials_in, merged};
use crate::model::object::LAST_APPLIED;
use crate::model::value::{from_base64, parse_json};
use crate::redact::repeats::Echoes;

/// A credential, with what tells it from the others in its value.
pub struct Sighting<'a> {
    pub name: &'a str,
    /// What stands before it on its line, back to any other credential.
    pub lead: &'a str,
    pub credential: &'a str,
}

pub struct Mask<'e, F> {
    /// Is asked for each credential, always in the same order.
    stand_in: F,
    replaced: usize,
    /// Credentials from elsewhere in the object, which are hidden wherever they stand.
    echoes: Option<&'e Echoes>,
}

impl<'e, F: FnMut(Sighting) -> &'static str> Mask<'e, F> {
    pub fn new(stand_in: F) -> Self {
        Self { stand_in, replaced: 0, echoes: None }
    }

    pub fn with_echoes(self, echoes: Option<&'e Echoes>) -> Self {
        Self { echoes, ..self }
    }

    pub fn value(&mut self, value: &mut Value, slot: ValueSlot) {
        match value {
            Value::Object(fields) => self.map(fields, slot),
            Value::Array(items) => self.list(items, slot),
            Value::String(text) => self.string(text, slot),
            Value::Number(number) if slot.suspicion == Suspicion::Certain => {
                let mut text = number.to_string();
                self.string(&mut text, slot);
                *value = text.into();
            }
            Value::Number(_) | Value::Bool(_) | Value::Null => {}
        }
    }

    /// A text with no name to go by.
    pub fn text(&mut self, text: &mut String, genre: Genre) {
        let found = credentials_in(text, genre);
        self.replace(text, "", &found);
    }

    fn map(&mut self, fields: &mut Map<String, Value>, slot: ValueSlot) {
        let has_value_field = fields.keys().any(|field| is_value_field(field));
        let item_name = has_value_field.then(|| slot.named(|field| fields.get(field)?.as_str()).item_name).flatten();
        let item_name = item_name.map(String::from);
        let slot = ValueSlot { item_name: item_name.as_deref(), ..slot };
        let is_secret = fields.get("kind").is_some_and(|kind| kind == "Secret");

        for (field, value) in fields.iter_mut() {
            let slot = slot.of_field(field);
            self.value(value, if is_secret && field == "data" { slot.in_secret() } else { slot });
        }
        if fields.keys().any(|field| !credentials_in(field, Genre::Prose).is_empty()) {
            self.keys(fields);
        }
    }

    /// Keys that differ only in what is hidden are numbered, so that no entry is lost.
    fn keys(&mut self, fields: &mut Map<String, Value>) {
        for (position, (mut key, value)) in std::mem::take(fields).into_iter().enumerate() {
            self.text(&mut key, Genre::Prose);
            if fields.contains_key(&key) {
                key = format!("{key} ({})", position + 1);
            }
            fields.insert(key, value);
        }
    }

    /// Any list of strings may be a command line.
    fn list(&mut self, items: &mut [Value], slot: ValueSlot) {
        let (mut program, mut previous_flag) = (None, String::new());
        let by_position = positional_credentials(items);

        for (position, item) in items.iter_mut().enumerate() {
            let flag = std::mem::take(&mut previous_flag);
            let mut slot = slot.of_item();
            let word = item.as_str().unwrap_or_default();
            program = PasswordFlag::of_program(word).or(program);

            if is_flag(word) {
                previous_flag = word.into();
            } else if !flag.is_empty() {
                slot = ValueSlot { name: &flag, suspicion: slot.suspicion.max(of_flag(&flag)), ..slot };
            }
            if by_position.binary_search(&position).is_ok() {
                slot = slot.certain();
            }
            match (program.and_then(|program| short_flags_password(program, &flag, word)), item) {
                (Some(password), Value::String(text)) => self.replace(text, slot.name, &[password]),
                (_, item) => self.value(item, slot),
            }
        }
    }

    fn string(&mut self, text: &mut String, slot: ValueSlot) {
        let suspicion = if encodes_credential(text) { Suspicion::Certain } else { slot.suspicion };
        if let Some(credential) = credential_in(text, suspicion) {
            return self.replace(text, slot.name, &[credential]);
        }

        let is_copy = slot.field == LAST_APPLIED || text.starts_with(r#"{"apiVersion":"#);
        match is_copy.then(|| parse_json(text.as_bytes()).ok()).flatten() {
            Some(object) => self.copy(text, object),
            None => {
                let mut found = credentials_in(text, Genre::Value);
                found.extend(self.echoes.iter().flat_map(|echoes| echoes.find_in(text)));
                self.replace(text, slot.name, &merged(found));
            }
        }
    }

    /// A copy of an object must hide exactly what the object does, so it goes by the same rules.
    fn copy(&mut self, text: &mut String, mut object: Value) {
        let before = self.replaced;
        self.value(&mut object, ValueSlot::default());
        if self.replaced > before {
            *text = format!("{object}{}", &text[text.trim_end().len()..]);
        }
    }

    fn replace(&mut self, text: &mut String, name: &str, credentials: &[Range<usize>]) {
        if credentials.is_empty() {
            return;
        }
        let (mut masked, mut copied) = (String::new(), 0);
        for range in credentials {
            let kept = &text[copied..range.start];
            let lead = kept.rsplit('\n').next().unwrap_or(kept);
            masked.extend([kept, (self.stand_in)(Sighting { name, lead, credential: &text[range.clone()] })]);
            copied = range.end;
        }
        self.replaced += credentials.len();
        *text = masked + &text[copied..];
    }
}

/// Whether this is a text with a credential in it, in base64.
fn encodes_credential(text: &str) -> bool {
    let is_base64 =
        text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\n".contains(&byte));
    let decoded = is_base64.then(|| String::from_utf8(from_base64(text)?).ok()).flatten();
    decoded.is_some_and(|decoded| !credentials_in(&decoded, Genre::Value).is_empty())
}

/// The positions of the words that a pattern takes for credentials, when the list is read as one command line.
fn positional_credentials(items: &[Value]) -> Vec<usize> {
    let Some(words) = items.iter().map(Value::as_str).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let found: HashSet<_> = credentials_by_pattern(&words.join(" ")).into_iter().collect();

    let (mut positions, mut start) = (Vec::new(), 0);
    for (position, word) in words.iter().enumerate() {
        if found.contains(&(start..start + word.len())) {
            positions.push(position);
        }
        start += word.len() + 1;
    }
    positions
}

/// What a flag says about the word after it.
pub fn of_flag(flag: &str) -> Suspicion {
    if is_flag(flag) && !flag.contains('=') { suspicion(flag) } else { Suspicion::None }
}

fn short_flags_password(program: PasswordFlag, previous_flag: &str, word: &str) -> Option<Range<usize>> {
    if let Some(length) = program.joined_at(word) {
        return Some(shifted(program.password_in(&word[length..])?, length));
    }
    program.takes_word_after(previous_flag).then(|| program.password_in(word)).flatten()
}
