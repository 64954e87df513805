//! The shape of an expanded template, read from its indentation.
//!
//! It is not YAML yet: a key stands twice where both branches were printed, and a mark can stand for many lines.

use std::iter::Peekable;

use super::datum::{Insertion, MarkTable, OPAQUE};

/// Deeper lines are read as if they stood side by side.
const DEEPEST: usize = 400;

pub struct SkeletonLine {
    pub head: LineHead,
    pub below: Vec<SkeletonLine>,
}

pub enum LineHead {
    Key(String),
    Dash,
    /// A scalar without its quotes, or a mark.
    Content(String),
}

/// A head and how deep it stands. A list may stand in its key's column, so each column counts as two.
type PlacedHead = (usize, LineHead);

pub fn documents(text: &str, marks: &MarkTable) -> Vec<Vec<SkeletonLine>> {
    let lines: Vec<_> = text.lines().collect();
    let documents = lines.split(|line| line.trim_end() == "---");
    documents.map(|lines| nest(&mut heads(lines, marks).into_iter().peekable(), 0)).collect()
}

fn nest(heads: &mut Peekable<impl Iterator<Item = PlacedHead>>, least_depth: usize) -> Vec<SkeletonLine> {
    let mut lines = Vec::new();
    while let Some((depth, head)) = heads.next_if(|(depth, _)| *depth >= least_depth) {
        let is_leaf = depth >= DEEPEST || matches!(head, LineHead::Content(_));
        lines.push(SkeletonLine { head, below: if is_leaf { Vec::new() } else { nest(heads, depth + 1) } });
    }
    lines
}

fn heads(lines: &[&str], marks: &MarkTable) -> Vec<PlacedHead> {
    let (mut heads, mut lines) = (Vec::new(), lines.iter().copied().peekable());
    while let Some(line) = lines.next() {
        let (mut rest, mut parent_column) = (line.trim(), column_of(line));
        let mut column = parent_column;

        while let Some(item) = rest.strip_prefix('-').filter(|item| item.is_empty() || item.starts_with(' ')) {
            heads.push((2 * column + 1, LineHead::Dash));
            (parent_column, column, rest) = (column, column + 1 + column_of(item), item.trim_start());
        }
        if let Some((key, value)) = split_key(rest) {
            heads.push((2 * column, LineHead::Key(unquoted(key))));
            (parent_column, column, rest) = (column, column + 1, value.trim_start());
        }

        if rest.starts_with(['|', '>']) {
            let is_inside = |line: &&str| line.trim().is_empty() || column_of(line) > parent_column;
            let block: Vec<_> = std::iter::from_fn(|| lines.next_if(is_inside)).collect();
            heads.push((2 * column, LineHead::Content(block.join("\n").trim().into())));
        } else if !rest.is_empty() && !rest.starts_with('#') {
            heads.extend(content(rest, column, marks));
        }
    }
    heads
}

fn content(text: &str, column: usize, marks: &MarkTable) -> Vec<PlacedHead> {
    if let Some(items) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        let item = |text: &str| [(2 * column, LineHead::Dash), (2 * column + 1, LineHead::Content(unquoted(text)))];
        return items.split(',').map(str::trim).filter(|text| !text.is_empty()).flat_map(item).collect();
    }

    let is_list = matches!(marks.only(text), Some(Insertion::Structure(keyed)) if keyed.value.is_array());
    vec![(2 * column + usize::from(is_list), LineHead::Content(unquoted(text)))]
}

fn column_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn split_key(text: &str) -> Option<(&str, &str)> {
    let key_goes_on_from = match text.chars().next()? {
        '#' | '[' | '{' => return None,
        quote @ ('"' | '\'') => text[1..].find(quote)? + 1,
        _ => 0,
    };
    let rest = &text[key_goes_on_from..];
    let colon = key_goes_on_from + rest.find(": ").or(rest.strip_suffix(':').map(str::len))?;
    Some((text[..colon].trim_end(), &text[colon + 1..]))
}

fn unquoted(text: &str) -> String {
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        return text.split_once(" #").map_or(text, |(value, _)| value).trim_end().into();
    };
    match text[1..].rsplit_once(quote) {
        Some((inner, _)) if quote == '"' => inner.replace("\\\"", "\""),
        Some((inner, _)) => inner.into(),
        // It goes on in the next line.
        None => OPAQUE.into(),
    }
}
