//! Walks a JSON value, replaces each credential in it with a placeholder, and leaves the rest as it is.

use std::collections::HashSet;
use std::ops::Range;

use compact_str::CompactString;
use serde_json::{Map, Value};

use super::context::ValueContext;
use super::names::{is_flag, is_value_field, likelihood};
use super::patterns::credentials_by_pattern;
use super::rules::{Likelihood, PasswordFlag};
use super::syntax::TextKind;
use super::text::{credentials_in, is_credential_in_name, merged};
use super::values::{credential_in, password_in, shifted};
use crate::model::object::LAST_APPLIED;
use crate::model::value::{from_base64, parse_json};
use crate::redact::known_values::KnownValues;

/// A credential, with what distinguishes it from the others in its value.
pub struct FoundCredential<'a> {
    pub name: &'a str,
    /// The text before it on its line, back to the previous credential.
    pub text_before: &'a str,
    pub credential: &'a str,
}

/// Replaces credentials in place.
pub struct Masker<'e, F> {
    /// Gives the placeholder for each credential. It is always called in the same order for the same value.
    placeholder: F,
    replaced: usize,
    /// Credentials from elsewhere in the object, which are hidden wherever they stand.
    known_values: Option<&'e KnownValues>,
}

impl<'e, F: FnMut(FoundCredential) -> &'static str> Masker<'e, F> {
    pub fn new(placeholder: F) -> Self {
        Self { placeholder, replaced: 0, known_values: None }
    }

    pub fn with_known_values(self, known_values: Option<&'e KnownValues>) -> Self {
        Self { known_values, ..self }
    }

    pub fn value(&mut self, value: &mut Value, context: ValueContext) {
        match value {
            Value::Object(fields) => self.map(fields, context),
            Value::Array(items) => self.list(items, context),
            Value::String(text) => self.string(text, context),
            Value::Number(number) if context.likelihood == Likelihood::Certain => {
                let mut text = number.to_string();
                let replaced = self.replaced;
                self.string(&mut text, context);
                if self.replaced > replaced {
                    *value = text.into();
                }
            }
            Value::Number(_) | Value::Bool(_) | Value::Null => {}
        }
    }

    /// Masks a text that has no name to judge it by.
    pub fn text(&mut self, text: &mut String, text_kind: TextKind) {
        let found = credentials_in(text, text_kind);
        self.replace(text, "", &found);
    }

    fn map(&mut self, fields: &mut Map<String, Value>, context: ValueContext) {
        let has_value_field = fields.keys().any(|field| is_value_field(field));
        let item_name = has_value_field.then(|| context.named(|field| fields.get(field)?.as_str()).item_name).flatten();
        let item_name = item_name.map(CompactString::from);
        let context = ValueContext { item_name: item_name.as_deref(), ..context };
        let is_secret = fields.get("kind").is_some_and(|kind| kind == "Secret");

        for (field, value) in fields.iter_mut() {
            let context = context.of_field(field);
            self.value(value, if is_secret && field == "data" { context.in_secret() } else { context });
        }
        if fields.keys().any(|field| is_credential_in_name(field)) {
            self.keys(fields);
        }
    }

    /// Keys that differ only in what is hidden are numbered, so that no entry is lost.
    fn keys(&mut self, fields: &mut Map<String, Value>) {
        for (position, (mut key, value)) in std::mem::take(fields).into_iter().enumerate() {
            self.text(&mut key, TextKind::Message);
            if fields.contains_key(&key) {
                key = format!("{key} ({})", position + 1);
            }
            fields.insert(key, value);
        }
    }

    /// Reads any list of strings as a command line, in which a flag can name the next item.
    fn list(&mut self, items: &mut [Value], context: ValueContext) {
        let (mut program, mut previous_flag) = (None, String::new());
        let by_position = positional_credentials(items);

        for (position, item) in items.iter_mut().enumerate() {
            let flag = std::mem::take(&mut previous_flag);
            let mut context = context.of_item();
            let word = item.as_str().unwrap_or_default();
            program = PasswordFlag::of_program(word).or(program);

            if is_flag(word) {
                previous_flag = word.into();
            } else if !flag.is_empty() {
                context = ValueContext {
                    name: &flag,
                    likelihood: context.likelihood.max(likelihood_after_flag(&flag)),
                    ..context
                };
            }
            if by_position.binary_search(&position).is_ok() {
                context = context.certain();
            }
            match (program.and_then(|program| flag_password(program, &flag, word)), item) {
                (Some(password), Value::String(text)) => self.replace(text, context.name, &[password]),
                (_, item) => self.value(item, context),
            }
        }
    }

    fn string(&mut self, text: &mut String, context: ValueContext) {
        let likelihood = if encodes_credential(text) { Likelihood::Certain } else { context.likelihood };
        if let Some(credential) = credential_in(text, likelihood) {
            return self.replace(text, context.name, &[credential]);
        }

        let is_copy = context.field == LAST_APPLIED || text.starts_with(r#"{"apiVersion":"#);
        match is_copy.then(|| parse_json(text.as_bytes()).ok()).flatten() {
            Some(object) => self.object_copy(text, object),
            None => {
                let mut found = credentials_in(text, TextKind::Value);
                found.extend(self.known_values.iter().flat_map(|known_values| known_values.find_in(text)));
                self.replace(text, context.name, &merged(found));
            }
        }
    }

    /// Masks JSON text that is a copy of an object by the rules for objects, so that it hides exactly what the object
    /// does.
    fn object_copy(&mut self, text: &mut String, mut object: Value) {
        let before = self.replaced;
        self.value(&mut object, ValueContext::default());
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
            let text_before = kept.rsplit('\n').next().unwrap_or(kept);
            masked.extend([
                kept,
                (self.placeholder)(FoundCredential { name, text_before, credential: &text[range.clone()] }),
            ]);
            copied = range.end;
        }
        self.replaced += credentials.len();
        *text = masked + &text[copied..];
    }
}

/// Whether this is base64 for a text that has a credential in it.
fn encodes_credential(text: &str) -> bool {
    let is_base64 =
        text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\n".contains(&byte));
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
