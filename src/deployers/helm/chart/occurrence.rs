//! Finds which values stand in a rendered text, for when we cannot run what printed them.

use std::ops::Range;

use serde_json::Value;

use crate::model::path::{Element, Path};

/// A value that is itself a template must have this much plain text to be recognised by.
const MIN_PLAIN_TEXT: usize = 6;

/// The scalars at and below `key`, with their keys. A null or an empty text prints nothing, and is left out.
pub fn leaves<'v>(key: &Path, value: &'v Value) -> Vec<(Path, &'v Value)> {
    let (mut found, mut pending) = (Vec::new(), vec![(key.clone(), value)]);
    while let Some((key, value)) = pending.pop() {
        let below = |element| Path([&key[..], &[element]].concat());
        match value {
            Value::Object(fields) => {
                pending.extend(fields.iter().rev().map(|(name, child)| (below(Element::field(name)), child)));
            }
            Value::Array(items) => {
                let numbered = items.iter().enumerate().rev();
                pending.extend(numbered.map(|(index, item)| (below(Element::Index(index as i64)), item)));
            }
            _ if value.is_null() || value == "" => {}
            _ => found.push((key, value)),
        }
    }
    found
}

/// The keys of the `candidates` that stand in `text`, in the order in which they do. A value inside a longer one does
/// not count, and nor do two keys with the same value.
pub fn keys_in(text: &str, mut candidates: Vec<(Path, String)>) -> Vec<Path> {
    candidates.sort_by(|(a_key, a), (b_key, b)| (b.len(), b, a_key).cmp(&(a.len(), a, b_key)));
    candidates.dedup();

    let (mut taken, mut keys) = (Vec::<Range<usize>>::new(), Vec::new());
    for equals in candidates.chunk_by(|(_, a), (_, b)| a == b) {
        let is_free =
            |place: &Range<usize>| taken.iter().all(|other| other.end <= place.start || place.end <= other.start);
        let places: Vec<_> = places_of(&equals[0].1, text).into_iter().filter(is_free).collect();
        if let (Some(first), [(key, _)]) = (places.first(), equals) {
            keys.push((first.start, key.clone()));
        }
        taken.extend(places);
    }
    keys.sort();
    keys.into_iter().map(|(_, key)| key).collect()
}

/// Where `value` stands in `text` as whole words. A value with lines or template actions has no exact place.
pub fn places_of(value: &str, text: &str) -> Vec<Range<usize>> {
    if value.contains("{{") || value.trim_end().contains('\n') {
        let plain = value.split("{{").map(|part| part.rsplit("}}").next().unwrap_or_default().to_string());
        let parts: Vec<_> = [String::new()].into_iter().chain(plain).chain([String::new()]).collect();
        let is_enough = parts.iter().map(|part| part.trim().len()).sum::<usize>() >= MIN_PLAIN_TEXT;
        return Vec::from_iter((is_enough && has_parts(text, &parts)).then_some(0..0));
    }

    let value = value.trim();
    let is_whole = |place: &Range<usize>| {
        let continues_before =
            text[..place.start].ends_with(char::is_alphanumeric) && value.starts_with(char::is_alphanumeric);
        let continues_after =
            text[place.end..].starts_with(char::is_alphanumeric) && value.ends_with(char::is_alphanumeric);
        !value.is_empty() && !continues_before && !continues_after
    };
    text.match_indices(value).map(|(start, _)| start..start + value.len()).filter(is_whole).collect()
}

/// Whether `text` consists of these parts in order, with anything between them. Ignores white space, because YAML folds
/// and indents it.
pub fn has_parts(text: &str, parts: &[String]) -> bool {
    let without_spaces = |text: &str| text.split_whitespace().collect::<String>();
    let (text, parts) = (without_spaces(text), parts.iter().map(|part| without_spaces(part)).collect::<Vec<_>>());
    let [first, middle @ .., last] = &parts[..] else { return parts == [text] };

    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let Some(mut rest) = inner else { return false };
    for part in middle {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    true
}
