//! Shortens values for a narrow screen without losing what matters. Of two values, only the parts that they share are
//! cut. An image keeps its tag.

use std::time::Duration;

use similar::TextDiff;
use unicode_width::UnicodeWidthStr;

use super::escape::escape;
use super::printer::truncate;
use crate::redact::credentials::{HIDDEN, HIDDEN_AND_CHANGED};

const ARROW: &str = " -> ";
/// The characters that are always kept around a difference, to show where it is.
const MIN_CONTEXT: usize = 6;
/// More shared text than this never fits a screen.
const MAX_CONTEXT: usize = 200;
/// The words that are kept on each side of a difference in a long text.
const CONTEXT_WORDS: usize = 2;

/// A text before and after, split into what the two share at each end and what differs in between.
pub struct TextPair {
    start: String,
    middles: [String; 2],
    end: String,
    /// Both texts in full.
    whole: [String; 2],
    is_image: bool,
}

impl TextPair {
    pub fn new(before: &str, after: &str) -> Self {
        let whole = [before, after].map(|text| escape(text).into_owned());
        let is_image = whole.iter().all(|text| is_image(text));

        let short = whole.each_ref().map(|text| if is_image { with_short_digest(text) } else { short_checksum(text) });
        let [before, after] = if short[0] == short[1] { &whole } else { &short };
        let (start, end) = if is_image { (shared_name(before, after), "") } else { shared_ends(before, after) };

        let middles = [before, after].map(|text| text[start.len()..text.len() - end.len()].to_string());
        Self { start: start.into(), middles, end: end.into(), is_image, whole }
    }

    pub fn whole(&self) -> String {
        self.whole.join(ARROW)
    }

    /// The width that it needs to show all that differs.
    pub fn min_width(&self) -> usize {
        self.joined(MIN_CONTEXT).width().min(self.whole().width())
    }

    /// `before -> after`, with as much of the shared text as fits. What differs is never cut, so the result can be too
    /// wide.
    pub fn within(&self, max_width: usize) -> String {
        let whole = self.whole();
        if whole.width() <= max_width.max(self.min_width()) {
            return whole;
        }
        let mut attempts = (MIN_CONTEXT..=MAX_CONTEXT.min(max_width)).rev().map(|context| self.joined(context));
        attempts.find(|text| text.width() <= max_width).unwrap_or_else(|| self.joined(MIN_CONTEXT))
    }

    /// Each text with `context` shared characters around the difference. Two thirds of them go before it.
    pub fn sides(&self, context: usize) -> [String; 2] {
        let reserved_for_end = first_characters(&self.end, context / 3).chars().count();
        let start = last_characters(&self.start, context - reserved_for_end);
        let end = first_characters(&self.end, context - start.chars().count());

        let opening = if start.len() < self.start.len() { "…" } else { "" };
        let closing = if end.len() < self.end.len() { "…" } else { "" };
        self.middles.each_ref().map(|middle| [opening, start, middle, end, closing].concat())
    }

    /// Splits texts that differ in places far apart into one pair for each place.
    pub fn by_place(self) -> Vec<Self> {
        if self.is_image {
            return vec![self];
        }
        let [before, after] = self.whole.each_ref().map(|text| text.split_inclusive(ends_word).collect::<Vec<_>>());
        let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&before, &after);

        let places = diff.grouped_ops(CONTEXT_WORDS).into_iter().filter_map(|place| {
            let (first, last) = (place.first()?, place.last()?);
            let old = excerpt(&before, first.old_range().start, last.old_range().end);
            let new = excerpt(&after, first.new_range().start, last.new_range().end);
            Some(Self::new(&old, &new))
        });
        let places: Vec<_> = places.collect();
        if places.is_empty() { vec![self] } else { places }
    }

    fn joined(&self, context: usize) -> String {
        if self.whole.iter().all(|text| text == HIDDEN) {
            return self.whole();
        }
        let [before, after] = self.sides(context);
        // `<hidden, changed>` alone says as much as the pair would.
        if self.middles == [HIDDEN, HIDDEN_AND_CHANGED] { after } else { format!("{before}{ARROW}{after}") }
    }
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | ',' | ';' | '&')
}

fn excerpt(words: &[&str], start: usize, end: usize) -> String {
    let opening = if start > 0 { "…" } else { "" };
    let closing = if end < words.len() { "…" } else { "" };
    [opening, &words[start..end].concat(), closing].concat()
}

/// The start that two image names share. It ends before the tag, so that both tags are shown whole.
fn shared_name<'t>(before: &'t str, after: &str) -> &'t str {
    let shared = &before[..shared_bytes(before.chars(), after.chars())];
    let name_start = before.rfind('/').map_or(0, |slash| slash + 1);
    let tag_start = before[name_start..].find(':').map_or(before.len(), |colon| name_start + colon);
    if tag_start < shared.len() && !after[tag_start..].contains('/') {
        return &shared[..tag_start];
    }
    shared.rfind('/').map_or("", |slash| &shared[..=slash])
}

/// The start and the end that two texts share. Neither splits a placeholder.
fn shared_ends<'t>(before: &'t str, after: &str) -> (&'t str, &'t str) {
    let start = &before[..shared_bytes(before.chars(), after.chars())];
    let start = start.strip_suffix(HIDDEN.trim_end_matches('>')).unwrap_or(start);

    let rests = [before, after].map(|text| &text[start.len()..]);
    let mut end = &before[before.len() - shared_bytes(rests[0].chars().rev(), rests[1].chars().rev())..];
    if after[..after.len() - end.len()].ends_with(HIDDEN_AND_CHANGED.trim_end_matches('>')) {
        end = end.strip_prefix('>').unwrap_or(end);
    }
    (start, end)
}

fn shared_bytes(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

fn first_characters(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

fn last_characters(text: &str, count: usize) -> &str {
    let start = text.char_indices().rev().take(count).last().map_or(text.len(), |(start, _)| start);
    &text[start..]
}

/// As many as `docker images` shows.
const DIGEST_DIGITS: usize = 12;

/// Whether the text looks like `NAME:TAG` or `NAME@DIGEST`, perhaps after a flag or in quotes.
pub fn is_image(text: &str) -> bool {
    let text = text.trim_matches('"');
    let has_ordinary_characters = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:@=".contains(&byte));
    has_ordinary_characters && !text.contains("://") && last_part(text).contains(':')
}

/// The name without its registry and folders.
fn last_part(image: &str) -> &str {
    image.rsplit('/').next().unwrap_or(image)
}

/// A SHA-256 in hexadecimal, as a chart writes into a template, says no more than its first digits do.
fn short_checksum(text: &str) -> String {
    let digits = text.trim_matches('"');
    let is_checksum = digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_checksum { truncate(digits, DIGEST_DIGITS + 1) } else { text.into() }
}

pub fn with_short_digest(image: &str) -> String {
    match image.split_once("@sha256:") {
        Some((name, digest)) if digest.len() > DIGEST_DIGITS + 1 => {
            format!("{name}@sha256:{}", truncate(digest, DIGEST_DIGITS + 1))
        }
        _ => image.into(),
    }
}

/// Cuts a value to `max_width` columns. An image loses its digest and then its start, but always keeps its tag.
pub fn shortened(text: &str, max_width: usize) -> String {
    if text.width() <= max_width || !is_image(text) {
        return truncate(text, max_width);
    }

    let mut image = with_short_digest(text);
    if let Some((tagged, _digest)) = text.split_once('@').filter(|(name, _)| last_part(name).contains(':'))
        && image.width() > max_width
    {
        image = format!("{tagged}@…");
    }
    if image.width() <= max_width {
        return image;
    }

    let tag = image.rsplit(':').next().unwrap_or_default();
    let kept = max_width.saturating_sub(1).max(tag.width() + 1);
    let dropped = image.chars().count().saturating_sub(kept);
    ['…'].into_iter().chain(image.chars().skip(dropped)).collect()
}

#[test]
fn what_differs_is_kept_wherever_it_is() {
    let table = [
        ("1", "2", "1 -> 2"),
        ("registry.example.com/shop/web:1.27", "registry.example.com/shop/web:1.28", "…hop/web:1.27 -> …hop/web:1.28"),
        ("eu.example.com/web:1.27", "us.example.com/web:1.27", "eu.example.com/web:1.27 -> us.example.com/web:1.27"),
        ("--port=8080 --v=2 --leader-elect", "--port=8080 --v=9 --leader-elect", "…80 --v=2 --… -> …80 --v=9 --…"),
        ("short", "another value that is far too long", "short -> another value that is far too long"),
        ("pg://web:<hidden>@db", "pg://web:<hidden, changed>@db", "pg://web:<hidden, changed>@db"),
        (
            "postgres://web:<hidden>@db/shop",
            "postgres://web:<hidden, changed>@db/shop",
            "…s://web:<hidden, changed>@db…",
        ),
        ("ääääääääääääääääääää1", "ääääääääääääääääääää2", "…äääääääääää1 -> …äääääääääää2"),
    ];
    for (before, after, expected) in table {
        assert_eq!(TextPair::new(before, after).within(30), expected);
    }
}

#[test]
fn an_image_keeps_its_tag_and_other_text_its_start() {
    let pinned = format!("registry.example.com/shop/web:1.27@sha256:{}", "ab".repeat(32));
    let table = [
        ("registry.example.com/shop/web:1.27", 14, "…shop/web:1.27"),
        ("registry.example.com/web:2026-01-01-release", 8, "…:2026-01-01-release"),
        (&pinned, 60, "registry.example.com/shop/web:1.27@sha256:abababababab…"),
        (&pinned, 16, "…shop/web:1.27@…"),
        ("https://example.com/a:b/c:d", 14, "https://examp…"),
    ];
    for (text, max_width, expected) in table {
        assert_eq!(shortened(text, max_width), expected);
    }
}

#[test]
fn a_placeholder_is_never_cut() {
    assert_eq!(TextPair::new(HIDDEN, HIDDEN).within(10), "<hidden> -> <hidden>");
}
