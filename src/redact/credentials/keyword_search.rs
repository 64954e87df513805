//! Finds a few hundred short keywords in a text, in any case.
//!
//! Every run builds this search, and an Aho-Corasick automaton took a fifth of a short run to build. Here a table of
//! the keywords' first three bytes rules out nearly every position, and the rest are compared.

use foldhash::HashMap;

const START_BYTES: usize = 3;
/// The low five bits of a letter are the same in both cases. Other bytes may be taken for letters until compared.
const BITS_PER_BYTE: usize = 5;
const STARTS: usize = 1 << (START_BYTES * BITS_PER_BYTE);

/// Each keyword has a `T`, which says what it means.
pub struct KeywordSearch<T> {
    /// A bit for each start that some keyword has.
    known_starts: [u64; STARTS / 64],
    by_start: HashMap<usize, Vec<(&'static str, T)>>,
}

impl<T: Copy> KeywordSearch<T> {
    pub fn new(all: impl Iterator<Item = (&'static str, T)>) -> Self {
        let mut by_start = HashMap::<_, Vec<_>>::default();
        for (keyword, meaning) in all {
            // Anything can follow a keyword that is shorter than a start.
            let free_bits = START_BYTES.saturating_sub(keyword.len()) * BITS_PER_BYTE;
            let first = start_of(keyword.as_bytes());
            for start in first..first + (1 << free_bits) {
                by_start.entry(start).or_default().push((keyword, meaning));
            }
        }

        let mut known_starts = [0; STARTS / 64];
        by_start.keys().for_each(|start| known_starts[start / 64] |= 1 << (start % 64));
        Self { known_starts, by_start }
    }

    /// Calls `is_wanted` with the position and the end of each occurrence, from the left, until it returns true.
    pub fn any(&self, text: &str, mut is_wanted: impl FnMut(usize, usize, T) -> bool) -> bool {
        let text = text.as_bytes();
        let mut start = start_of(text);

        for position in 0..text.len() {
            if self.known_starts[start / 64] & (1 << (start % 64)) != 0 {
                let mut found = self.keywords_at(&text[position..], start);
                if found.any(|(length, meaning)| is_wanted(position, position + length, meaning)) {
                    return true;
                }
            }
            start = followed_by(start, text.get(position + START_BYTES));
        }
        false
    }

    fn keywords_at(&self, rest: &[u8], start: usize) -> impl Iterator<Item = (usize, T)> {
        self.by_start.get(&start).into_iter().flatten().filter_map(|&(keyword, meaning)| {
            rest.get(..keyword.len())?.eq_ignore_ascii_case(keyword.as_bytes()).then_some((keyword.len(), meaning))
        })
    }
}

fn start_of(text: &[u8]) -> usize {
    (0..START_BYTES).fold(0, |start, position| followed_by(start, text.get(position)))
}

/// The start of the next position. Past the end of the text, the bits are zero.
fn followed_by(start: usize, byte: Option<&u8>) -> usize {
    let bits = byte.map_or(0, |byte| usize::from(*byte) % (1 << BITS_PER_BYTE));
    (start << BITS_PER_BYTE | bits) % STARTS
}

#[test]
fn it_finds_what_a_comparison_at_every_position_finds() {
    let keywords = ["p", "pw", "pass", "PAT", "://", "0w"];
    let search = KeywordSearch::new(keywords.into_iter().map(|keyword| (keyword, keyword)));

    crate::model::arbitrary::check(2000, |rng| {
        let pieces = ["p", "W", "pAss", "at", ":", "/", "0", "é", " "];
        let text: String = (0..rng.usize(..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect();

        let mut found = Vec::new();
        search.any(&text, |position, _, keyword| {
            found.push((position, keyword));
            false
        });
        let is_at = |(position, keyword): &(usize, &str)| {
            text.as_bytes()[*position..].to_ascii_lowercase().starts_with(keyword.to_lowercase().as_bytes())
        };
        let expected = (0..text.len()).flat_map(|position| keywords.map(|keyword| (position, keyword))).filter(is_at);
        assert_eq!(found, expected.collect::<Vec<_>>(), "{text}");
    });
}
