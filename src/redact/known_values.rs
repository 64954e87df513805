//! Finds hidden values where other text repeats them, such as an error message or an annotation. A value is also found
//! in base64, URL-encoded, or quoted as Go or JSON would quote it.

use std::collections::HashSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use serde_json::Value;

use crate::model::server_syntax::go_quoted;
use crate::model::value::{from_base64, to_base64};

/// A shorter value would be found in any text by chance.
const SHORTEST_SEARCHED: usize = 6;
/// A shorter value counts only where it is a whole word.
const SHORTEST_INSIDE_WORD: usize = 8;
/// The start of a value is enough to find it, and keeps the search small.
const LONGEST_SEARCHED: usize = 64;
/// Takes the place of a value until all are replaced, so that no value is found inside a placeholder.
const MARKER: &str = "\0";

/// Values that must not be printed, ready to be searched for.
pub struct KnownValues {
    /// Every spelling in which a value may be repeated, sorted.
    spellings: Vec<String>,
    search: Option<AhoCorasick>,
}

impl KnownValues {
    pub fn of(values: Vec<String>) -> Self {
        Self::except(values, &HashSet::new())
    }

    /// Leaves out any spelling that is in `harmless`.
    pub fn except(values: Vec<String>, harmless: &HashSet<&str>) -> Self {
        let mut spellings: Vec<_> = values.iter().flat_map(|value| spellings(value)).collect();
        spellings.retain(|spelling| !spelling.is_empty() && !harmless.contains(spelling.as_str()));
        spellings.sort_unstable();
        spellings.dedup();

        let searched = spellings.iter().map(String::as_bytes).filter(|spelling| spelling.len() >= SHORTEST_SEARCHED);
        let starts = searched.map(|spelling| &spelling[..spelling.len().min(LONGEST_SEARCHED)]);
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostLongest);
        Self { search: builder.build(starts).ok(), spellings }
    }

    /// Whether `text` repeats a value. If there were too many values to build a search, any text is taken to.
    pub fn occur_in(&self, text: &str) -> bool {
        self.search.as_ref().is_none_or(|search| search.is_match(text))
    }

    /// Where `text` repeats a value, in order.
    pub fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        let Some(search) = &self.search else { return std::iter::once(0..text.len()).collect() };
        let (mut found, mut from) = (Vec::new(), 0);

        while let Some(hit) = search.find(Input::new(text).range(from..)) {
            let start = hit.start();
            let length = if hit.len() == LONGEST_SEARCHED { self.longest_start_of(&text[start..]) } else { hit.len() };
            from = text.ceil_char_boundary(start + length);
            if length >= SHORTEST_INSIDE_WORD || is_whole_word(text, start..from) {
                found.push(start..from);
            }
        }
        found
    }

    /// The length of the longest prefix that `text` shares with a spelling. That spelling is its neighbour in sorted
    /// order.
    fn longest_start_of(&self, text: &str) -> usize {
        let place = self.spellings.partition_point(|spelling| spelling.as_str() < text);
        let neighbours = self.spellings[place.saturating_sub(1)..].iter().take(2);
        let shared = |spelling: &String| spelling.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
        neighbours.map(shared).fold(LONGEST_SEARCHED, usize::max)
    }

    /// Like [`Self::replace`], but also drops the rest of the message from where it starts to dump an object.
    pub fn replace_in_message(&self, message: &str, placeholder: &str) -> String {
        // A dump can spell a value in any way, so searching it is not safe.
        let dump = ["{", "map[", "[]byte", "[]uint8"].iter().filter_map(|mark| message.find(mark)).min();
        let without_dump = dump.map_or(message.into(), |start| format!("{}{MARKER}", &message[..start]));
        self.replace(&without_dump, placeholder)
    }

    pub fn replace(&self, message: &str, placeholder: &str) -> String {
        let mut message = message.to_string();
        let mut longest_first: Vec<_> = self.spellings.iter().collect();
        longest_first.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));

        for spelling in longest_first {
            message =
                if spelling.len() >= 4 { message.replace(spelling, MARKER) } else { replace_word(&message, spelling) };
        }
        message.replace(MARKER, placeholder)
    }
}

fn spellings(value: &str) -> Vec<String> {
    let decoded = from_base64(value).and_then(|bytes| String::from_utf8(bytes).ok());

    let mut spellings = vec![to_base64(value)];
    for text in decoded.as_deref().into_iter().chain([value]) {
        spellings.push(text.trim().into());
        spellings.push(form_urlencoded::byte_serialize(text.trim().as_bytes()).collect());

        // A message can quote a text that has quoted the value already.
        for once in escaped_forms(text).into_iter().filter(|once| once != text) {
            spellings.extend(escaped_forms(&once));
            spellings.push(once);
        }
        spellings.push(text.into());
    }
    spellings
}

/// What stands between the quotes of Go's `%q`, of JSON, and of Go's JSON, which also escapes what HTML would read.
fn escaped_forms(text: &str) -> [String; 3] {
    let [by_go, json] =
        [go_quoted(text), Value::from(text).to_string()].map(|quoted| quoted[1..quoted.len() - 1].to_string());

    let mut go_json = String::new();
    for character in json.chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => go_json += &format!("\\u{:04x}", u32::from(character)),
            _ => go_json.push(character),
        }
    }
    [by_go, json, go_json]
}

fn is_whole_word(text: &str, word: Range<usize>) -> bool {
    !text[..word.start].ends_with(char::is_alphanumeric) && !text[word.end..].starts_with(char::is_alphanumeric)
}

/// A very short value is replaced only where it stands alone, or no message would survive.
fn replace_word(message: &str, word: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (start, _) in message.match_indices(word) {
        let end = start + word.len();
        if is_whole_word(message, start..end) {
            result.extend([&message[copied..start], MARKER]);
            copied = end;
        }
    }
    result + &message[copied..]
}

#[test]
fn a_value_is_found_however_go_has_escaped_it() {
    let known = KnownValues::of(vec!["<a&b>\"Hunter2".into()]);
    for quoted in [r#"<a&b>\"Hunter2"#, r#"\u003ca\u0026b\u003e\"Hunter2"#, r#"\\u003ca\\u0026b\\u003e\\\"Hunter2"#] {
        assert_eq!(known.replace(&format!("[{quoted}]"), "*"), "[*]");
    }
}
