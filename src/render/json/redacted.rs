//! Adds `"redacted": true` to each record from which a part of a value, a path or a message was hidden.
//!
//! It works on the finished JSON, so that no key of any command can be forgotten.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::report::Secrets;

/// What these keys hold is the user's data, whose maps are not records.
const VALUE_KEYS: [&str; 6] = ["value", "declared", "live", "wanted", "before", "after"];

pub fn mark(json: String, secrets: Secrets) -> String {
    let mut records = Vec::new();
    collect_records(&json, secrets, &mut records);
    if records.is_empty() {
        return json;
    }

    // Each record is a slice of the text, so its address gives its place.
    let closing_brace = |record: &&str| record.as_ptr().addr() - json.as_ptr().addr() + record.len() - 1;
    let mut places: Vec<_> = records.iter().map(closing_brace).collect();
    places.sort_unstable();

    let (mut marked, mut copied) = (String::new(), 0);
    for place in places {
        marked.extend([&json[copied..place], r#","redacted":true"#]);
        copied = place;
    }
    marked + &json[copied..]
}

/// Returns whether `json` has hidden text that is in none of its records, and so marks the record around it.
fn collect_records<'j>(json: &'j str, secrets: Secrets, records: &mut Vec<&'j str>) -> bool {
    if !secrets.are_hidden_in(json) {
        return false;
    }
    let mut has_hidden_text = false;

    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
        for item in items {
            has_hidden_text |= collect_records(item.get(), secrets, records);
        }
        return has_hidden_text;
    }
    let Ok(members) = serde_json::from_str::<BTreeMap<&str, &RawValue>>(json) else { return true };

    for (key, member) in &members {
        has_hidden_text |= if VALUE_KEYS.contains(key) {
            secrets.are_hidden_in(member.get())
        } else {
            collect_records(member.get(), secrets, records)
        };
    }
    if has_hidden_text && !members.contains_key("redacted") {
        records.push(json);
    }
    false
}
