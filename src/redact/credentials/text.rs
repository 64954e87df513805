//! Finds the credentials in a text, in one pass over its words.
//!
//! The quick test that spares most text any closer look.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::names::{NAME_FIELDS, Suspicion, credential_in, is_value_field, shifted, suspicion, suspicion_of_directive};
use super::patterns::{self, PasswordFlag, credential_at, credentials_by_pattern};
use super::position::{MapContents, suspicion_of_flat};
use super::syntax::{Genre, Mention, argument, closing_quote, content_after_attribute, next_argument};

/// A value is searched again as a text of its own. Deeper than this it is hidden, which keeps the time linear.
const DEEPEST: usize = 8;

/// In order, and apart from each other.
pub fn credentials_in(text: &str, genre: Genre) -> Vec<Range<usize>> {
    merged(search(text, genre, 0))
}

pub fn merged(mut found: Vec<Range<usize>>) -> Vec<Range<usize>> {
    found.sort_by_key(|range| range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    found
}

fn search(text: &str, genre: Genre, depth: usize) -> Vec<Range<usize>> {
    if !has_clue(text) {
        return Vec::new();
    }
    if depth > DEEPEST {
        return std::iter::once(0..text.len()).collect();
    }

    let mut search = TextSearch {
        text,
        genre,
        depth,
        has_manifest_of_secret: has_manifest_of_secret(text),
        open_maps: Vec::new(),
        pair: NamedPair::Unseen,
        flag: None,
        found: credentials_by_pattern(text),
    };

    let mut at = 0;
    while at < text.len() {
        at = search.step(at);
    }
    search.found
}

/// Whether a `kind` is `Secret`, however it is quoted and spaced.
fn has_manifest_of_secret(text: &str) -> bool {
    const AROUND: [char; 7] = [' ', '\t', '\r', '\n', '"', '\'', '\\'];
    text.match_indices("Secret").any(|(at, word)| {
        let key = text[..at].trim_end_matches(AROUND).strip_suffix([':', '=']);
        let goes_on = text[at + word.len()..].starts_with(|c: char| c.is_ascii_alphanumeric());
        !goes_on && key.is_some_and(|key| key.trim_end_matches(AROUND).ends_with("kind"))
    })
}

/// What has been read of an item such as `{name: DB_PASSWORD, value: ...}`, whose halves come in either order.
enum NamedPair {
    Unseen,
    Name(Suspicion),
    Value(Range<usize>),
}

struct TextSearch<'t> {
    text: &'t str,
    genre: Genre,
    depth: usize,
    has_manifest_of_secret: bool,
    /// The maps such as `passwords` that the search is in, each with its end. Each is stricter than the one before.
    open_maps: Vec<(MapContents, usize)>,
    pair: NamedPair,
    /// Of the program whose arguments are being read.
    flag: Option<PasswordFlag>,
    found: Vec<Range<usize>>,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

impl<'t> TextSearch<'t> {
    /// This and the functions below return where to go on.
    fn step(&mut self, at: usize) -> usize {
        match self.text.as_bytes()[at] {
            b'"' => return self.string(at),
            b'\\' => return at + 2,
            byte if is_in_word(byte) => return self.word(at),
            b'}' => self.pair = NamedPair::Unseen,
            b'\n' | b';' | b'|' | b'&' => self.flag = None,
            _ => {}
        }
        at + 1
    }

    fn string(&mut self, open: usize) -> usize {
        let text = self.text;
        let can_open = !text[..open].ends_with(|c: char| c.is_ascii_alphanumeric());
        let Some(close) = can_open.then(|| closing_quote(text, open, Some(b'\n'))).flatten() else { return open + 1 };
        self.search_inside(open + 1..close);

        let content = &text[open + 1..close];
        let is_name = content.bytes().all(|byte| is_in_word(byte) || byte == b'/');
        let after_value = is_name.then(|| self.name(content, open..close + 1)).flatten();
        after_value.unwrap_or(close + 1)
    }

    fn word(&mut self, start: usize) -> usize {
        let text = self.text;
        let end = start + text[start..].bytes().take_while(|byte| is_in_word(*byte)).count();
        if let Some(credential) = credential_at(text, start..end) {
            self.found.push(credential.clone());
            return credential.end;
        }

        let word = &text[start..end];
        if word == "-" {
            self.pair = NamedPair::Unseen;
        }
        let is_quoted = text[..start].ends_with('\'') && text[end..].starts_with('\'');
        let span = if is_quoted { start - 1..end + 1 } else { start..end };
        self.short_flag(word, start).or_else(|| self.name(word, span)).unwrap_or(end)
    }

    fn short_flag(&mut self, word: &str, start: usize) -> Option<usize> {
        let (text, end) = (self.text, start + word.len());
        self.flag = PasswordFlag::of_program(word).or(self.flag);

        let flag = self.flag?;
        let value = match flag.joined_at(&text[start..]) {
            Some(length) => argument(text, start + length),
            None if flag.takes_word_after(word) => next_argument(text, end)?,
            None => return None,
        };
        self.found.extend(flag.password_in(&text[value.clone()]).map(|password| shifted(password, value.start)));
        Some(self.after(value))
    }

    fn name(&mut self, name: &'t str, span: Range<usize>) -> Option<usize> {
        let contents = self.contents_at(span.start);
        let mention = Mention { text: self.text, name, span, genre: self.genre, is_entry: false };
        let of_map = if mention.has_sign() && name != "name" { contents.suspicion_of(name) } else { Suspicion::None };
        let mention = Mention { is_entry: of_map == Suspicion::Certain, ..mention };
        if self.has_manifest_of_secret && matches!(name, "data" | "stringData") && mention.opens_map() {
            return mention.map().map(|map| self.value(map, Suspicion::Certain));
        }

        let inner = MapContents::of(name);
        if inner > contents && self.genre == Genre::Value {
            self.open_maps.extend(mention.map().map(|map| (inner, map.end)));
        }

        let own = match suspicion(name) {
            Suspicion::None => of_map,
            _ if mention.is_directive() => suspicion_of_directive(name),
            own => own.max(of_map),
        };
        let is_half_of_pair = is_value_field(name) || NAME_FIELDS.contains(&name);
        if own == Suspicion::None && !is_half_of_pair {
            return None;
        }
        let Some(value) = mention.value() else {
            if mention.opens_map() && !is_half_of_pair {
                self.pair = NamedPair::Name(own);
            }
            return None;
        };

        if name == "name"
            && let Some(content) = content_after_attribute(self.text, value.end)
        {
            self.hide(content, suspicion(&self.text[value.clone()]));
        }
        let of_pair = if is_half_of_pair { self.join_pair(name, value.clone()) } else { Suspicion::None };
        Some(self.value(value, own.max(of_pair)))
    }

    fn contents_at(&mut self, at: usize) -> MapContents {
        self.open_maps.retain(|(_, end)| at < *end);
        self.open_maps.last().map_or(MapContents::Ordinary, |(contents, _)| *contents)
    }

    /// Returns what the other half says about this one.
    fn join_pair(&mut self, field: &str, value: Range<usize>) -> Suspicion {
        let earlier = std::mem::replace(&mut self.pair, NamedPair::Unseen);
        let name = &self.text[value.clone()];
        let of_name = || suspicion(name).max(suspicion_of_flat(name));
        match (earlier, is_value_field(field)) {
            (NamedPair::Name(suspicion), true) => return suspicion,
            (_, true) => self.pair = NamedPair::Value(value),
            (NamedPair::Value(earlier), false) => _ = self.hide(earlier, of_name()),
            (_, false) => self.pair = NamedPair::Name(of_name()),
        }
        Suspicion::None
    }

    fn value(&mut self, value: Range<usize>, suspicion: Suspicion) -> usize {
        if !self.hide(value.clone(), suspicion) {
            self.search_inside(value.clone());
        }
        self.after(value)
    }

    fn hide(&mut self, value: Range<usize>, suspicion: Suspicion) -> bool {
        let credential = credential_in(&self.text[value.clone()], suspicion);
        self.found.extend(credential.clone().map(|credential| shifted(credential, value.start)));
        credential.is_some()
    }

    /// A closing quote must not be taken for an opening one.
    fn after(&self, value: Range<usize>) -> usize {
        value.end + usize::from(self.text[value.end..].starts_with('"'))
    }

    fn search_inside(&mut self, value: Range<usize>) {
        let inner = &self.text[value.clone()];
        let is_escaped = self.text[..value.start].ends_with('"') && inner.contains('\\');

        let found = if is_escaped {
            let (plain, origins) = unescaped(inner);
            let found = search(&plain, Genre::Value, self.depth + 1);
            found.into_iter().map(|range| origins[range.start]..origins[range.end]).collect()
        } else {
            search(inner, Genre::Value, self.depth + 1)
        };
        self.found.extend(found.into_iter().map(|range| shifted(range, value.start)));
    }
}

/// What a string in double quotes stands for, and where each byte of that, and its end, came from.
fn unescaped(escaped: &str) -> (String, Vec<usize>) {
    let (mut plain, mut origins) = (String::new(), Vec::new());
    let mut at = 0;

    while let Some(first) = escaped[at..].chars().next() {
        let (character, length) = match escaped.as_bytes()[at..] {
            [b'\\', b'n', ..] => ('\n', 2),
            [b'\\', b'r', ..] => ('\r', 2),
            [b'\\', b't', ..] => ('\t', 2),
            [b'\\', mark @ (b'"' | b'\\' | b'/'), ..] => (char::from(mark), 2),
            [b'\\', b'u', ..] => code_point(&escaped[at + 2..]).map_or((first, 1), |character| (character, 6)),
            _ => (first, first.len_utf8()),
        };
        plain.push(character);
        origins.resize(plain.len(), at);
        at += length;
    }
    origins.push(at);
    (plain, origins)
}

fn code_point(digits: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(digits.get(..4)?, 16).ok()?)
}

/// A clue only at the end of a word, as `path` and `ping` are everywhere.
const ENDINGS: [&str; 4] = ["pat", "pin", "sig", "seed"];

/// Every rule needs one of these, or an ending, a prefix, a program or a keyword from its own table.
const STEMS: &str = "pass pw psw token secret secure stringdata key cred auth cookie psk salt pepper hmac encrypt mnemonic \
    signature bearer basic userlist :// eyJ AKIA ASIA";

static SEARCH: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let words = ENDINGS.into_iter().chain(STEMS.split_ascii_whitespace());
    let clues = words.chain(patterns::prefixes()).chain(patterns::names()).chain(patterns::keywords());
    AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA)).build(clues).ok()
});

pub fn has_clue(text: &str) -> bool {
    let Some(search) = SEARCH.as_ref() else { return true };
    search.find_overlapping_iter(text).any(|clue| {
        let is_ending = clue.pattern().as_usize() < ENDINGS.len();
        !is_ending || !text.as_bytes().get(clue.end()).is_some_and(u8::is_ascii_alphabetic)
    })
}
