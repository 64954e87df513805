//! Walks a JSON value, replaces each credential in it with a placeholder, and leaves the rest as it is.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde_json::{Map, Value};

use super::context::ValueContext;
use super::names::{is_flag, is_value_field, likelihood};
use super::patterns::credentials_by_pattern;
use super::rules::{Likelihood, PasswordFlag};
use super::syntax::TextKind;
use super::text::{credentials_in, merged};
use super::values::{credential_in, password_in, shifted};
use crate::model::byte_set::ByteSet;
use crate::model::object::{LAST_APPLIED, parse_embedded};
use crate::model::value::from_base64;
use crate::redact::known_values::KnownValues;

/// A credential, with what distinguishes it from the others in its value.
pub struct FoundCredential<'a> {
    pub name: &'a str,
    /// The text before it on its line, back to the previous credential.
    pub text_before: &'a str,
    pub credential: &'a str,
}

/// Replaces credentials. Each method returns the masked copy, or `None` if there was nothing to mask, as is usual.
pub struct Masker<'e, F> {
    /// Gives the placeholder for each credential. It is always called in the same order for the same value.
    placeholder: F,
    /// Credentials from elsewhere in the object, which are hidden wherever they stand.
    known_values: Option<&'e KnownValues>,
}

impl<'e, F: FnMut(FoundCredential) -> &'static str> Masker<'e, F> {
    pub fn new(placeholder: F) -> Self {
        Self { placeholder, known_values: None }
    }

    pub fn with_known_values(self, known_values: Option<&'e KnownValues>) -> Self {
        Self { known_values, ..self }
    }

    pub fn value(&mut self, value: &Value, context: ValueContext) -> Option<Value> {
        match value {
            Value::Object(fields) => self.map(fields, context).map(Value::Object),
            Value::Array(items) => self.list(items, context).map(Value::Array),
            Value::String(text) => self.string(text, context).map(Value::String),
            Value::Number(number) if context.likelihood == Likelihood::Certain => {
                self.string(&number.to_string(), context).map(Value::String)
            }
            Value::Number(_) | Value::Bool(_) | Value::Null => None,
        }
    }

    /// Masks a text that has no name to judge it by.
    pub fn text(&mut self, text: &str, text_kind: TextKind) -> Option<String> {
        self.replace(text, "", &credentials_in(text, text_kind))
    }

    fn map(&mut self, fields: &Map<String, Value>, context: ValueContext) -> Option<Map<String, Value>> {
        let has_value_field = fields.keys().any(|field| is_value_field(field));
        let item_name = has_value_field.then(|| context.named(|field| fields.get(field)?.as_str()).item_name).flatten();
        let context = ValueContext { item_name, ..context };
        let is_secret = || fields.get("kind").is_some_and(|kind| kind == "Secret");

        let (mut masked_values, mut masks_keys) = (Vec::new(), false);
        for (field, value) in fields {
            let context = context.of_field(field);
            masks_keys |= context.field_has_credential;
            let context = if field == "data" && is_secret() { context.in_secret() } else { context };
            if let Some(masked) = self.value(value, context) {
                masked_values.push((field, masked));
            }
        }

        if masked_values.is_empty() && !masks_keys {
            return None;
        }
        let mut masked_values = BTreeMap::from_iter(masked_values);
        let mut value_of = |field, value: &Value| masked_values.remove(field).unwrap_or_else(|| value.clone());
        let masked = fields.iter().map(|(field, value)| (field.clone(), value_of(field, value))).collect();
        Some(if masks_keys { self.keys(masked) } else { masked })
    }

    /// Keys that differ only in what is hidden are numbered, so that no entry is lost.
    fn keys(&mut self, fields: Map<String, Value>) -> Map<String, Value> {
        let mut masked = Map::new();
        for (position, (key, value)) in fields.into_iter().enumerate() {
            let mut key = self.text(&key, TextKind::Message).unwrap_or(key);
            if masked.contains_key(&key) {
                key = format!("{key} ({})", position + 1);
            }
            masked.insert(key, value);
        }
        masked
    }

    /// Reads any list of strings as a command line, in which a flag can name the next item.
    fn list(&mut self, items: &[Value], context: ValueContext) -> Option<Vec<Value>> {
        let (mut program, mut previous_flag) = (None, "");
        let by_position = positional_credentials(items);

        let mut masked_items = BTreeMap::new();
        for (position, item) in items.iter().enumerate() {
            let flag = std::mem::take(&mut previous_flag);
            let mut context = context.of_item();
            let word = item.as_str().unwrap_or_default();
            program = item.as_str().and_then(PasswordFlag::of_program).or(program);

            if is_flag(word) {
                previous_flag = word;
            } else if !flag.is_empty() {
                let likelihood = context.likelihood.max(likelihood_after_flag(flag));
                context = ValueContext { name: flag, likelihood, ..context };
            }
            if by_position.binary_search(&position).is_ok() {
                context = context.certain();
            }

            let masked = match (program.and_then(|program| flag_password(program, flag, word)), item) {
                (Some(password), Value::String(text)) => {
                    self.replace(text, context.name, &[password]).map(Value::String)
                }
                _ => self.value(item, context),
            };
            if let Some(masked) = masked {
                masked_items.insert(position, masked);
            }
        }

        if masked_items.is_empty() {
            return None;
        }
        let item_at =
            |(position, item): (usize, &Value)| masked_items.remove(&position).unwrap_or_else(|| item.clone());
        Some(items.iter().enumerate().map(item_at).collect())
    }

    fn string(&mut self, text: &str, context: ValueContext) -> Option<String> {
        let likelihood = if encodes_credential(text) { Likelihood::Certain } else { context.likelihood };
        if let Some(credential) = credential_in(text, likelihood) {
            return self.replace(text, context.name, &[credential]);
        }

        let is_copy = context.field == LAST_APPLIED || text.starts_with(r#"{"apiVersion":"#);
        if is_copy && let Some(object) = parse_embedded(text) {
            return self.object_copy(text, &object);
        }

        let mut found = credentials_in(text, TextKind::Value);
        if let Some(known_values) = self.known_values {
            found.extend(known_values.find_in(text));
            found = merged(found);
        }
        self.replace(text, context.name, &found)
    }

    /// Masks JSON text that is a copy of an object by the rules for objects, so that it hides exactly what the object
    /// does.
    fn object_copy(&mut self, text: &str, object: &Value) -> Option<String> {
        let masked = self.value(object, ValueContext::default())?;
        Some(format!("{masked}{}", &text[text.trim_end().len()..]))
    }

    fn replace(&mut self, text: &str, name: &str, credentials: &[Range<usize>]) -> Option<String> {
        if credentials.is_empty() {
            return None;
        }
        let (mut masked, mut copied) = (String::new(), 0);
        for range in credentials {
            let kept = &text[copied..range.start];
            let text_before = kept.rsplit('\n').next().unwrap_or(kept);
            masked.extend([
                kept,
                (self.placeholder)(FoundCredential { name, text_before, credential: &text[range.clone()] }),
            ]);
            copied = range.end;
        }
        Some(masked + &text[copied..])
    }
}

/// Whether this is base64 for a text that has a credential in it.
fn encodes_credential(text: &str) -> bool {
    static BASE64: ByteSet = ByteSet::alphanumeric_and(b"+/=\n");
    let is_base64 = text.len() >= 16 && BASE64.has_all_of(text);
    let decoded = is_base64.then(|| String::from_utf8(from_base64(text)?).ok()).flatten();
    decoded.is_some_and(|decoded| !credentials_in(&decoded, TextKind::Value).is_empty())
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

/// How likely the word after this flag is to be a credential.
pub fn likelihood_after_flag(flag: &str) -> Likelihood {
    if is_flag(flag) && !flag.contains('=') { likelihood(flag) } else { Likelihood::None }
}

/// The password in `word`, if it is the argument of the program's password flag or is joined to that flag.
fn flag_password(program: PasswordFlag, previous_flag: &str, word: &str) -> Option<Range<usize>> {
    if let Some(length) = program.joined_at(word) {
        return Some(shifted(password_in(program, &word[length..])?, length));
    }
    program.takes_word_after(previous_flag).then(|| password_in(program, word)).flatten()
}
