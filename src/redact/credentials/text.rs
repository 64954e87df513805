//! Finds the credentials in a text, such as a script or a configuration file, in one pass over its words.

use std::ops::Range;

use super::map_contents::{MapContents, likelihood_of_dotted};
use super::name_cache::{MAX_NAME_BYTES, NameCache};
use super::names::{NAME_FIELDS, is_value_field, is_word, likelihood, likelihood_of_directive};
use super::patterns::{credential_at, credentials_by_pattern};
use super::rules::{Likelihood, PasswordFlag, has_keyword};
use super::syntax::{NameInText, TextKind, argument, closing_quote, content_after_attribute, next_argument};
use super::values::{credential_in, password_in, shifted};

/// A value is searched again as a text of its own. Beyond this depth it is hidden whole, which keeps the time linear.
const MAX_DEPTH: usize = 8;

/// The ranges of the credentials in `text`. They are sorted, and do not touch each other.
pub fn credentials_in(text: &str, text_kind: TextKind) -> Vec<Range<usize>> {
    if !has_keyword(text) || (text_kind == TextKind::Value && is_short_and_clean(text)) {
        return Vec::new();
    }
    merged(search(text, text_kind, 0))
}

/// Short values repeat as names do: every Pod mounts `/var/run/secrets/kubernetes.io/serviceaccount`.
fn is_short_and_clean(value: &str) -> bool {
    thread_local!(static CACHE: NameCache<bool> = NameCache::default());
    let is_clean = |value: &str| search(value, TextKind::Value, 0).is_empty();
    value.len() <= MAX_NAME_BYTES && CACHE.with(|cache| cache.get_or_compute(value, is_clean))
}

/// Whether the name of a field has a credential in it, as after a typing slip in YAML.
pub fn is_credential_in_name(name: &str) -> bool {
    thread_local!(static CACHE: NameCache<bool> = NameCache::default());

    let search = |name: &str| !credentials_in(name, TextKind::Message).is_empty();
    !is_word(name) && CACHE.with(|cache| cache.get_or_compute(name, search))
}

/// Sorts the ranges, and joins those that touch or overlap.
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

fn search(text: &str, text_kind: TextKind, depth: usize) -> Vec<Range<usize>> {
    if !has_keyword(text) {
        return Vec::new();
    }
    if depth > MAX_DEPTH {
        return std::iter::once(0..text.len()).collect();
    }

    let mut search = TextSearch {
        text,
        text_kind,
        depth,
        has_manifest_of_secret: has_manifest_of_secret(text),
        open_maps: Vec::new(),
        pair: NameValuePair::Unseen,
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
enum NameValuePair {
    Unseen,
    Name(Likelihood),
    Value(Range<usize>),
}

/// The state of one pass over a text.
struct TextSearch<'t> {
    text: &'t str,
    text_kind: TextKind,
    depth: usize,
    has_manifest_of_secret: bool,
    /// The maps such as `passwords` that the search is in, each with its end. Each is stricter than the one before.
    open_maps: Vec<(MapContents, usize)>,
    pair: NameValuePair,
    /// The password flag of the program whose arguments are being read.
    flag: Option<PasswordFlag>,
    found: Vec<Range<usize>>,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

impl<'t> TextSearch<'t> {
    /// Reads what starts at `at`. This and the methods that it calls return the position at which to go on.
    fn step(&mut self, at: usize) -> usize {
        match self.text.as_bytes()[at] {
            b'"' => return self.string(at),
            b'\\' => return at + 2,
            byte if is_in_word(byte) => return self.word(at),
            b'}' => self.pair = NameValuePair::Unseen,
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
            self.pair = NameValuePair::Unseen;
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
        self.found.extend(password_in(flag, &text[value.clone()]).map(|password| shifted(password, value.start)));
        Some(self.after(value))
    }

    fn name(&mut self, name: &'t str, span: Range<usize>) -> Option<usize> {
        let contents = self.contents_at(span.start);
        let occurrence = NameInText { text: self.text, name, span, text_kind: self.text_kind, is_entry: false };
        let of_map =
            if occurrence.has_sign() && name != "name" { contents.likelihood_of(name) } else { Likelihood::None };
        let occurrence = NameInText { is_entry: of_map == Likelihood::Certain, ..occurrence };
        if self.has_manifest_of_secret && matches!(name, "data" | "stringData") && occurrence.opens_map() {
            return occurrence.map().map(|map| self.value(map, Likelihood::Certain));
        }

        let inner = MapContents::of(name);
        if inner > contents && self.text_kind == TextKind::Value {
            self.open_maps.extend(occurrence.map().map(|map| (inner, map.end)));
        }

        let own = match likelihood(name) {
            Likelihood::None => of_map,
            _ if occurrence.is_directive() => likelihood_of_directive(name),
            own => own.max(of_map),
        };
        let is_half_of_pair = is_value_field(name) || NAME_FIELDS.contains(&name);
        if own == Likelihood::None && !is_half_of_pair {
            return None;
        }
        let Some(value) = occurrence.value() else {
            if occurrence.opens_map() && !is_half_of_pair {
                self.pair = NameValuePair::Name(own);
            }
            return None;
        };

        if name == "name"
            && let Some(content) = content_after_attribute(self.text, value.end)
        {
            self.hide(content, likelihood(&self.text[value.clone()]));
        }
        let of_pair = if is_half_of_pair { self.join_pair(name, value.clone()) } else { Likelihood::None };
        Some(self.value(value, own.max(of_pair)))
    }

    fn contents_at(&mut self, at: usize) -> MapContents {
        self.open_maps.retain(|(_, end)| at < *end);
        self.open_maps.last().map_or(MapContents::Ordinary, |(contents, _)| *contents)
    }

    /// Records one half of a name and value pair, and returns what the other half says about it.
    fn join_pair(&mut self, field: &str, value: Range<usize>) -> Likelihood {
        let earlier = std::mem::replace(&mut self.pair, NameValuePair::Unseen);
        let name = &self.text[value.clone()];
        let of_name = || likelihood(name).max(likelihood_of_dotted(name));
        match (earlier, is_value_field(field)) {
            (NameValuePair::Name(likelihood), true) => return likelihood,
            (_, true) => self.pair = NameValuePair::Value(value),
            (NameValuePair::Value(earlier), false) => _ = self.hide(earlier, of_name()),
            (_, false) => self.pair = NameValuePair::Name(of_name()),
        }
        Likelihood::None
    }

    fn value(&mut self, value: Range<usize>, likelihood: Likelihood) -> usize {
        if !self.hide(value.clone(), likelihood) {
            self.hide_items(value.clone(), likelihood);
            self.search_inside(value.clone());
        }
        self.after(value)
    }

    /// A list under a vague name such as `tokens` does not look random as a whole, so each item is judged by itself.
    fn hide_items(&mut self, list: Range<usize>, likelihood: Likelihood) {
        let mut start = list.start;
        for part in self.text[list].split_inclusive(['\n', ',']).filter(|_| likelihood == Likelihood::Possible) {
            let rest = part.trim_start().trim_start_matches("- ").trim_start_matches([' ', '"', '\'']);
            let item = rest.trim_end_matches([' ', '\r', '\n', ',', '"', '\'']);

            let item_start = start + part.len() - rest.len();
            self.hide(item_start..item_start + item.len(), likelihood);
            start += part.len();
        }
    }

    fn hide(&mut self, value: Range<usize>, likelihood: Likelihood) -> bool {
        let credential = credential_in(&self.text[value.clone()], likelihood);
        self.found.extend(credential.clone().map(|credential| shifted(credential, value.start)));
        credential.is_some()
    }

    /// The position after a value and its closing quote, which must not be taken for an opening one.
    fn after(&self, value: Range<usize>) -> usize {
        value.end + usize::from(self.text[value.end..].starts_with('"'))
    }

    fn search_inside(&mut self, value: Range<usize>) {
        let inner = &self.text[value.clone()];
        let is_escaped = self.text[..value.start].ends_with('"') && inner.contains('\\');

        let found = if is_escaped {
            let (plain, origins) = unescaped(inner);
            let found = search(&plain, TextKind::Value, self.depth + 1);
            found.into_iter().map(|range| origins[range.start]..origins[range.end]).collect()
        } else {
            search(inner, TextKind::Value, self.depth + 1)
        };
        self.found.extend(found.into_iter().map(|range| shifted(range, value.start)));
    }
}

/// Unescapes a string in double quotes. Also returns the offset in `escaped` of each byte of the result, and of its
/// end.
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
