//! Reads the structure of an expanded template from its indentation, as a tree of keys, list items and scalars.
//!
//! A YAML parser cannot do this. A key appears twice where both branches of a condition were printed, and one
//! placeholder can stand for many lines.

use std::iter::Peekable;

use super::datum::{Placeholder, Placeholders, UNKNOWN_TEXT};

/// Lines that are indented more than this are read as siblings, which bounds the recursion.
const MAX_DEPTH: usize = 400;

/// One node of the tree, with the nodes that are indented under it.
pub struct SkeletonLine {
    pub head: LineHead,
    pub below: Vec<SkeletonLine>,
}

/// What a node is: a map key, the dash of a list item, or a value.
pub enum LineHead {
    Key(String),
    Dash,
    /// A scalar without its quotes, or a placeholder.
    Content(String),
}

/// A node and its depth. The depth is twice the column, plus one for a dash, because YAML lets a list start in the same
/// column as its key.
type IndentedHead = (usize, LineHead);

pub fn documents(text: &str, placeholders: &Placeholders) -> Vec<Vec<SkeletonLine>> {
    let lines: Vec<_> = text.lines().collect();
    let documents = lines.split(|line| line.trim_end() == "---");
    documents.map(|lines| nest(&mut heads(lines, placeholders).into_iter().peekable(), 0)).collect()
}

fn nest(heads: &mut Peekable<impl Iterator<Item = IndentedHead>>, min_depth: usize) -> Vec<SkeletonLine> {
    let mut lines = Vec::new();
    while let Some((depth, head)) = heads.next_if(|(depth, _)| *depth >= min_depth) {
        let is_leaf = depth >= MAX_DEPTH || matches!(head, LineHead::Content(_));
        lines.push(SkeletonLine { head, below: if is_leaf { Vec::new() } else { nest(heads, depth + 1) } });
    }
    lines
}

/// Splits each line into its nodes. `- name: web` is a dash, a key and a scalar.
fn heads(lines: &[&str], placeholders: &Placeholders) -> Vec<IndentedHead> {
    let mut heads = Vec::new();
    let mut lines = lines.iter().copied().peekable();

    while let Some(line) = lines.next() {
        let mut rest = line.trim();
        let mut parent_column = column_of(line);
        let mut column = parent_column;

        while let Some(item) = rest.strip_prefix('-').filter(|item| item.is_empty() || item.starts_with(' ')) {
            heads.push((2 * column + 1, LineHead::Dash));
            parent_column = column;
            column += 1 + column_of(item);
            rest = item.trim_start();
        }
        if let Some((key, value)) = split_key(rest) {
            heads.push((2 * column, LineHead::Key(unquoted(key))));
            parent_column = column;
            column += 1;
            rest = value.trim_start();
        }

        if rest.starts_with(['|', '>']) {
            let is_inside = |line: &&str| line.trim().is_empty() || column_of(line) > parent_column;
            let block: Vec<_> = std::iter::from_fn(|| lines.next_if(is_inside)).collect();
            heads.push((2 * column, LineHead::Content(block.join("\n").trim().into())));
        } else if !rest.is_empty() && !rest.starts_with('#') {
            heads.extend(content(rest, column, placeholders));
        }
    }
    heads
}

fn content(text: &str, column: usize, placeholders: &Placeholders) -> Vec<IndentedHead> {
    if let Some(items) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        let item = |text: &str| [(2 * column, LineHead::Dash), (2 * column + 1, LineHead::Content(unquoted(text)))];
        return items.split(',').map(str::trim).filter(|text| !text.is_empty()).flat_map(item).collect();
    }

    let is_list = matches!(placeholders.only(text), Some(Placeholder::Structure(keyed)) if keyed.value.is_array());
    vec![(2 * column + usize::from(is_list), LineHead::Content(unquoted(text)))]
}

fn column_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn split_key(text: &str) -> Option<(&str, &str)> {
    let search_from = match text.chars().next()? {
        '#' | '[' | '{' => return None,
        quote @ ('"' | '\'') => text[1..].find(quote)? + 1,
        _ => 0,
    };
    let rest = &text[search_from..];
    let colon = search_from + rest.find(": ").or(rest.strip_suffix(':').map(str::len))?;
    Some((text[..colon].trim_end(), &text[colon + 1..]))
}

fn unquoted(text: &str) -> String {
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        return text.split_once(" #").map_or(text, |(value, _)| value).trim_end().into();
    };
    match text[1..].rsplit_once(quote) {
        Some((inner, _)) if quote == '"' => inner.replace("\\\"", "\""),
        Some((inner, _)) => inner.into(),
        // The quoted string continues on the next line.
        None => UNKNOWN_TEXT.into(),
    }
}
