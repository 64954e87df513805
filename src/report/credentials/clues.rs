//! The quick test that spares most text any closer look.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{patterns, programs, shapes};

/// A clue only at the end of a word, as `path` and `ping` are everywhere.
const ENDINGS: [&str; 4] = ["pat", "pin", "sig", "seed"];

/// Every rule needs one of these, or an ending, a prefix, a program or a keyword from its own table.
const STEMS: &str = "pass pw psw token secret secure stringdata key cred auth cookie psk salt pepper hmac encrypt mnemonic \
    signature bearer basic userlist :// eyJ AKIA ASIA";

static SEARCH: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let words = ENDINGS.into_iter().chain(STEMS.split_ascii_whitespace());
    let clues = words.chain(shapes::prefixes()).chain(programs::names()).chain(patterns::keywords());
    AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA)).build(clues).ok()
});

pub fn has_clue(text: &str) -> bool {
    let Some(search) = SEARCH.as_ref() else { return true };
    search.find_overlapping_iter(text).any(|clue| {
        let is_ending = clue.pattern().as_usize() < ENDINGS.len();
        !is_ending || !text.as_bytes().get(clue.end()).is_some_and(u8::is_ascii_alphabetic)
    })
}
