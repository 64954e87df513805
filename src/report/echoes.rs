//! Finds hidden values where other text repeats them.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

use crate::model::server_syntax::go_quoted;
use crate::model::value::{from_base64, to_base64};

/// A shorter value would be found in any text by chance.
const SHORTEST_SOUGHT: usize = 6;
/// The start of a value is enough to find it, and keeps the search small.
const LONGEST_SOUGHT: usize = 64;
/// Stands in for a value while others are still being looked for.
const GAP: &str = "\0";

pub struct Echoes {
    /// Every spelling in which a value may be repeated, longest first.
    spellings: Vec<String>,
    search: Option<AhoCorasick>,
}

impl Echoes {
    pub fn of(values: Vec<String>) -> Self {
        let mut spellings: Vec<_> = values.iter().flat_map(|value| spellings(value)).collect();
        spellings.retain(|spelling| !spelling.is_empty());
        spellings.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        spellings.dedup();

        let sought = spellings.iter().map(String::as_bytes).filter(|spelling| spelling.len() >= SHORTEST_SOUGHT);
        let starts = sought.map(|spelling| &spelling[..spelling.len().min(LONGEST_SOUGHT)]);
        let search = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(starts).ok();
        Self { spellings, search }
    }

    /// With more values than can be searched for, any text may hold one.
    pub fn occur_in(&self, text: &str) -> bool {
        self.search.as_ref().is_none_or(|search| search.is_match(text))
    }

    pub fn scrub(&self, message: &str, stand_in: &str) -> String {
        // A dump of the object can be spelled in any way, so it goes whole.
        let dump = ["{", "map[", "[]byte", "[]uint8"].iter().filter_map(|mark| message.find(mark)).min();
        self.replace(&dump.map_or(message.into(), |start| format!("{}{GAP}", &message[..start])), stand_in)
    }

    pub fn replace(&self, message: &str, stand_in: &str) -> String {
        let mut message = message.to_string();
        for spelling in &self.spellings {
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
        for quoted in [go_quoted(text), Value::from(text).to_string()] {
            spellings.push(quoted[1..quoted.len() - 1].into());
        }
    }
    spellings
}

/// A very short value is replaced only where it stands alone, or no message would survive.
fn replace_word(message: &str, word: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (start, _) in message.match_indices(word) {
        let end = start + word.len();
        if !message[..start].ends_with(char::is_alphanumeric) && !message[end..].starts_with(char::is_alphanumeric) {
            result.extend([&message[copied..start], GAP]);
            copied = end;
        }
    }
    result + &message[copied..]
}
