//! Finds passwords in `kubernetes.io/change-cause`, where people write notes such as "rotated to X".
//!
//! The annotation outlives the value that it names, and is copied to every new ReplicaSet. After the next rotation no
//! field of the object has that value, so it can only be recognised by its shape.

use std::collections::HashSet;

use serde_json::Value;

use super::values::looks_random;

const ANNOTATION: &str = "kubernetes.io/change-cause";
const SHORTEST_PASSWORD: usize = 8;

/// The words that look like a password. One that a spec has too, such as an image's tag, is judged there instead.
pub fn possible_passwords<'a>(states: &[&'a Value]) -> Vec<&'a str> {
    let causes = states.iter().filter_map(|state| state["metadata"]["annotations"][ANNOTATION].as_str());
    let words = causes.clone().flat_map(|cause| cause.split([' ', '\t', '\n', '=', '"', '\'', ',']));

    let mut passwords: Vec<_> = words.map(|word| word.trim_matches(['.', ';', ':', '(', ')'])).collect();
    passwords.retain(|word| looks_like_password(word));
    passwords.extend(causes.flat_map(patched_texts).filter(|text| text.len() >= SHORTEST_PASSWORD));
    if passwords.is_empty() {
        return passwords;
    }

    let mut spec_texts = HashSet::new();
    states.iter().for_each(|state| collect_texts(&state["spec"], &mut spec_texts));
    passwords.retain(|word| !spec_texts.contains(word));
    passwords
}

/// `kubectl patch --record` copies a JSON patch here, which names a variable only by its position.
fn patched_texts(cause: &str) -> impl Iterator<Item = &str> {
    let after_keys = cause.split(r#""value":"#).skip(1);
    after_keys.filter_map(|rest| rest.trim_start().strip_prefix('"')?.split('"').next())
}

fn looks_like_password(word: &str) -> bool {
    let has = |test: fn(char) -> bool| word.contains(test);
    let mixes_cases_and_digits = has(char::is_lowercase) && has(char::is_uppercase) && has(char::is_numeric);

    looks_random(word) || (word.len() >= SHORTEST_PASSWORD && mixes_cases_and_digits)
}

/// Every string, and its last part, which for an image is the tag.
fn collect_texts<'v>(value: &'v Value, texts: &mut HashSet<&'v str>) {
    match value {
        Value::String(text) => texts.extend(text.rsplit(':').take(1).chain([text.as_str()])),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(fields) => fields.values().for_each(|field| collect_texts(field, texts)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
