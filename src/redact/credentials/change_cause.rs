//! Finds passwords in `kubernetes.io/change-cause`, where people write notes such as "rotated to X".
//!
//! The annotation outlives the value that it names, and is copied to every new ReplicaSet. After the next rotation no
//! field of the object has that value, so it can only be recognised by its shape.

use std::collections::HashSet;

use serde_json::Value;

use super::names::{is_flag, is_value_field, likelihood};
use super::rules::Likelihood;
use super::values::looks_random;
use crate::model::value::items;

const ANNOTATION: &str = "kubernetes.io/change-cause";
const SHORTEST_PASSWORD: usize = 8;

/// The texts that may be a password. One that a spec has too, such as an image's tag, is judged there instead.
pub fn possible_passwords(states: &[&Value]) -> Vec<String> {
    let causes = states.iter().filter_map(|state| state["metadata"]["annotations"][ANNOTATION].as_str());
    let words = causes.clone().flat_map(|cause| cause.split([' ', '\t', '\n', '=', '"', '\'', ',']));
    let words = words.map(|word| word.trim_matches(['.', ';', ':', '(', ')'])).filter(|word| looks_like_password(word));

    let mut passwords: Vec<_> = words.map(String::from).chain(causes.flat_map(patched_texts)).collect();
    if passwords.is_empty() {
        return passwords;
    }

    let mut spec_texts = HashSet::new();
    states.iter().for_each(|state| collect_texts(&state["spec"], &mut spec_texts));
    passwords.retain(|word| !spec_texts.contains(word.as_str()));
    passwords
}

/// `kubectl patch --record` copies a JSON patch here, in JSON or YAML. It names a variable or an argument only by its
/// position, so the text that it gives to either can be a password.
fn patched_texts(cause: &str) -> Vec<String> {
    let in_brackets = cause.find('[').zip(cause.rfind(']')).and_then(|(start, end)| cause.get(start..=end));
    let patch = in_brackets.and_then(|text| serde_saphyr::from_str::<Value>(text).ok());

    let may_be_password = |operation: &&Value| {
        let step = operation["path"].as_str().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        is_value_field(step) || step == "-" || step.parse::<u32>().is_ok() || likelihood(step) == Likelihood::Certain
    };
    let texts = patch.iter().flat_map(items).filter(may_be_password).filter_map(|one| one["value"].as_str());
    texts.filter(|text| text.len() >= SHORTEST_PASSWORD && !is_flag(text)).map(String::from).collect()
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
