//! Finds hidden values where other text repeats them.

use std::collections::HashSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use serde_json::Value;

use crate::model::server_syntax::go_quoted;
use crate::model::value::{from_base64, to_base64};

/// A shorter value would be found in any text by chance.
const SHORTEST_SOUGHT: usize = 6;
/// A shorter value counts only where it is a whole word.
const SHORTEST_INSIDE_WORD: usize = 8;
/// The start of a value is enough to find it, and keeps the search small.
const LONGEST_SOUGHT: usize = 64;
/// Stands in for a value while others are still being looked for.
const GAP: &str = "\0";

pub struct Echoes {
    /// Every spelling in which a value may be repeated, sorted.
    spellings: Vec<String>,
    search: Option<AhoCorasick>,
}

impl Echoes {
    pub fn of(values: Vec<String>) -> Self {
        Self::except(values, &HashSet::new())
    }

    pub fn except(values: Vec<String>, harmless: &HashSet<&str>) -> Self {
        let mut spellings: Vec<_> = values.iter().flat_map(|value| spellings(value)).collect();
        spellings.retain(|spelling| !spelling.is_empty() && !harmless.contains(spelling.as_str()));
        spellings.sort_unstable();
        spellings.dedup();

        let sought = spellings.iter().map(String::as_bytes).filter(|spelling| spelling.len() >= SHORTEST_SOUGHT);
        let starts = sought.map(|spelling| &spelling[..spelling.len().min(LONGEST_SOUGHT)]);
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostLongest);
        Self { search: builder.build(starts).ok(), spellings }
    }

    /// With more values than can be searched for, any text may hold one.
    pub fn occur_in(&self, text: &str) -> bool {
        self.search.as_ref().is_none_or(|search| search.is_match(text))
    }

    /// Where `text` repeats a value, in order.
    pub fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        let Some(search) = &self.search else { return std::iter::once(0..text.len()).collect() };
        let (mut found, mut from) = (Vec::new(), 0);

        while let Some(hit) = search.find(Input::new(text).range(from..)) {
            let start = hit.start();
            let length = if hit.len() == LONGEST_SOUGHT { self.longest_start_of(&text[start..]) } else { hit.len() };
            from = text.ceil_char_boundary(start + length);
            if length >= SHORTEST_INSIDE_WORD || is_whole_word(text, start..from) {
                found.push(start..from);
            }
        }
        found
    }

    /// How many bytes at the start of `text` some spelling shares. The closest is a neighbour in sorted order.
    fn longest_start_of(&self, text: &str) -> usize {
        let place = self.spellings.partition_point(|spelling| spelling.as_str() < text);
        let neighbours = self.spellings[place.saturating_sub(1)..].iter().take(2);
        let shared = |spelling: &String| spelling.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
        neighbours.map(shared).fold(LONGEST_SOUGHT, usize::max)
    }

    pub fn scrub(&self, message: &str, stand_in: &str) -> String {
        // A dump of the object can be spelled in any way, so it goes whole.
        let dump = ["{", "map[", "[]byte", "[]uint8"].iter().filter_map(|mark| message.find(mark)).min();
        self.replace(&dump.map_or(message.into(), |start| format!("{}{GAP}", &message[..start])), stand_in)
    }

    pub fn replace(&self, message: &str, stand_in: &str) -> String {
        let mut message = message.to_string();
        let mut longest_first: Vec<_> = self.spellings.iter().collect();
        longest_first.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));

        for spelling in longest_first {
            message =
                if spelling.len() >= 4 { message.replace(spelling, GAP) } else { replace_word(&message, spelling) };
        }
        message.replace(GAP, stand_in)
    }
}

fn spellings(value: &str) -> Vec<String> {
    let decoded = from_base64(value).and_then(|bytes| String::from_utf8(bytes).ok());

    let mut spellings = vec![to_base64(value)];
    for text in decoded.as_deref().into_iter().chain([value]) {
        spellings.push(text.trim().into());
        spellings.push(form_urlencoded::byte_serialize(text.trim().as_bytes()).collect());
        for quoted in [go_quoted(text), Value::from(text).to_string()] {
            spellings.push(quoted[1..quoted.len() - 1].into());
        }
    }
    spellings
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
            result.extend([&message[copied..start], GAP]);
            copied = end;
        }
    }
    result + &message[copied..]
}
