//! Scans JSON text eight bytes at a time. Two thirds of kubectl's JSON is indentation, and most of the rest is short
//! strings. A loop over bytes is too slow for those, and so is a call to `memchr` for each.

use std::borrow::Cow;

const WORD: usize = 8;
const LOW_BITS: u64 = u64::from_le_bytes([0x01; WORD]);
const HIGH_BITS: u64 = u64::from_le_bytes([0x80; WORD]);
/// A string that is longer than this is worth a call to `memchr`.
const SHORT_STRING_WORDS: usize = 4;

/// The position of the first byte of `word` that is one of `wanted`.
fn position_in<const N: usize>(word: [u8; WORD], wanted: [u8; N]) -> Option<usize> {
    // Subtracting 1 borrows from the high bit of a zero byte. It can also mark later bytes, but never an earlier one.
    let zero_bytes = |word: u64| word.wrapping_sub(LOW_BITS) & !word & HIGH_BITS;
    let equal_bytes = |byte: u8| zero_bytes(u64::from_le_bytes(word) ^ u64::from_le_bytes([byte; WORD]));

    let found = wanted.into_iter().fold(0, |found, byte| found | equal_bytes(byte));
    (found != 0).then_some(found.trailing_zeros() as usize / 8)
}

/// The position of the first quote, backslash or line break.
#[inline(always)]
pub fn next_in_string(text: &[u8]) -> Option<usize> {
    let mut start = 0;
    for word in text.as_chunks().0.iter().take(SHORT_STRING_WORDS) {
        if let Some(position) = position_in(*word, *b"\"\\\n") {
            return Some(start + position);
        }
        start += WORD;
    }
    memchr::memchr3(b'"', b'\\', b'\n', &text[start..]).map(|position| start + position)
}

/// The number of leading spaces. It may stop short of those in the last few bytes of `text`.
pub fn indentation(text: &[u8]) -> usize {
    let mut length = 0;
    for word in text.as_chunks::<WORD>().0 {
        let others = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b' '; WORD]);
        if others != 0 {
            return length + others.trailing_zeros() as usize / 8;
        }
        length += WORD;
    }
    length
}

/// The same JSON with less white space, which the parser would skip one byte at a time.
pub fn without_indentation(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\n', text).is_none() {
        return text.into();
    }

    let (mut kept, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some((word, after)) = rest.split_first_chunk::<WORD>() {
        kept.extend_from_slice(word);
        rest = match position_in(*word, [b'\n']) {
            None => after,
            Some(position) => {
                kept.truncate(kept.len() - WORD + position + 1);
                let next_line = &rest[position + 1..];
                &next_line[indentation(next_line)..]
            }
        };
    }
    kept.extend_from_slice(rest);
    kept.into()
}

#[test]
fn words_give_what_single_bytes_give() {
    crate::model::arbitrary::check(2000, |rng| {
        let pieces = ["a", "!#", "\"", "\\", "\n", " ", "        ", "é", "\u{b}", "]", "0123456789abcdef"];
        let text: String = (0..rng.usize(..20)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        assert_eq!(next_in_string(text.as_bytes()), text.find(['"', '\\', '\n']), "{text:?}");

        // The first line keeps its indentation, and the last few bytes may.
        let text = format!("{{{text}12345678");
        let lines: Vec<_> = text.split('\n').map(|line| line.trim_start_matches(' ')).collect();
        assert_eq!(without_indentation(text.as_bytes()), lines.join("\n").as_bytes(), "{text:?}");
    });
}
