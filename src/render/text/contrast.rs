//! Two values side by side, cut in the parts that they share.

use unicode_width::UnicodeWidthStr;

use crate::render::escape::escape;
use crate::render::printer::cut;
use crate::report::{HIDDEN, HIDDEN_AND_CHANGED};

const ARROW: &str = " -> ";
/// Kept before a difference that is itself too long, so that its place can be told.
const LEAST_CONTEXT: usize = 3;
/// More shared text than this never fits a screen.
const MOST_CONTEXT: usize = 200;

pub fn contrast(before: &str, after: &str, room: usize) -> String {
    let [before, after] = [before, after].map(escape);
    if before.width() + after.width() + ARROW.len() <= room {
        return format!("{before}{ARROW}{after}");
    }

    // The mark says all that the pair would, and a part of it says nothing.
    let unmarked = after.replace(HIDDEN_AND_CHANGED, HIDDEN);
    if let Some(marked) = ValuePair::around_mark(&after).filter(|_| unmarked == before) {
        let mut attempts = (0..=MOST_CONTEXT.min(room)).rev().map(|context| marked.with_context(context));
        return attempts
            .find_map(|[_, text]| (text.width() <= room).then_some(text))
            .unwrap_or(HIDDEN_AND_CHANGED.into());
    }

    let pair = ValuePair::split(&before, &after);
    let room = room.saturating_sub(ARROW.len());
    let mut attempts = (0..=MOST_CONTEXT.min(room)).rev().map(|context| pair.with_context(context));
    if let Some([before, after]) = attempts.find(|[before, after]| before.width() + after.width() <= room) {
        return format!("{before}{ARROW}{after}");
    }

    let [before, after] = pair.with_context(LEAST_CONTEXT);
    let room_before = (room / 2).max(room.saturating_sub(after.width()));
    let before = cut(&before, room_before);
    format!("{before}{ARROW}{}", cut(&after, room.saturating_sub(before.width())))
}

struct ValuePair<'t> {
    start: &'t str,
    middles: [&'t str; 2],
    end: &'t str,
}

impl<'t> ValuePair<'t> {
    fn split(before: &'t str, after: &'t str) -> Self {
        let shared_start = &before[..shared_bytes(before.chars(), after.chars())];
        let start_length = shared_start.strip_suffix(HIDDEN.trim_end_matches('>')).unwrap_or(shared_start).len();
        let rests = [before, after].map(|text| &text[start_length..]);
        let end_length = shared_bytes(rests[0].chars().rev(), rests[1].chars().rev());

        let middles = rests.map(|rest| first_characters(&rest[..rest.len() - end_length], 2 * MOST_CONTEXT));
        Self { start: &before[..start_length], middles, end: &before[before.len() - end_length..] }
    }

    fn around_mark(after: &'t str) -> Option<Self> {
        let (start, end) = after.split_once(HIDDEN_AND_CHANGED)?;
        Some(Self { start, middles: [HIDDEN, HIDDEN_AND_CHANGED], end })
    }

    /// With so many shared characters around the difference. Those before it say more, and get two thirds.
    fn with_context(&self, context: usize) -> [String; 2] {
        let reserved_for_end = first_characters(self.end, context / 3).chars().count();
        let start = last_characters(self.start, context - reserved_for_end);
        let end = first_characters(self.end, context - start.chars().count());

        let opening = if start.len() < self.start.len() { "…" } else { "" };
        let closing = if end.len() < self.end.len() { "…" } else { "" };
        self.middles.map(|middle| [opening, start, middle, end, closing].concat())
    }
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

#[test]
fn what_differs_is_kept_wherever_it_is() {
    let table = [
        ("1", "2", "1 -> 2"),
        ("registry.example.com/shop/web:1.27", "registry.example.com/shop/web:1.28", "…hop/web:1.27 -> …hop/web:1.28"),
        ("eu.example.com/shop/web:1.27", "us.example.com/shop/web:1.27", "eu.example.c… -> us.example.c…"),
        (
            "[--port=8080, --v=2, --leader-elect]",
            "[--port=8080, --v=9, --leader-elect]",
            "…0, --v=2, -… -> …0, --v=9, -…",
        ),
        ("short", "another value that is far too long", "short -> another value that i…"),
        ("pg://web:<hidden>@db", "pg://web:<hidden, changed>@db", "pg://web:<hidden, changed>@db"),
        (
            "postgres://web:<hidden>@db/shop",
            "postgres://web:<hidden, changed>@db/shop",
            "…s://web:<hidden, changed>@db…",
        ),
        ("ääääääääääääääääääää1", "ääääääääääääääääääää2", "…äääääääääää1 -> …äääääääääää2"),
    ];
    for (before, after, expected) in table {
        assert_eq!(contrast(before, after, 30), expected);
    }
}
