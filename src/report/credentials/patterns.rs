//! Finds credentials by the rules of `patterns.tsv`.
//!
//! As in gitleaks, a rule's keywords decide whether its regular expression is run at all.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

use super::names::Suspicion;
use super::values::{credential_in, shifted};

const WORD: &str = r#"(?:"([^"]*)"|'([^']*)'|([^\s"';|&][^\s;|&]*))"#;
const SKIP: &str = r#"(?:"[^"]*"|'[^']*'|[^\s"';|&-][^\s;|&]*)"#;

struct LinePattern {
    keywords: &'static str,
    suspicion: Suspicion,
    source: &'static str,
    /// Most runs need none of them, and compiling all would slow the start.
    compiled: OnceLock<Option<Regex>>,
}

static PATTERNS: LazyLock<Vec<LinePattern>> = LazyLock::new(|| {
    let pattern =
        |(keywords, suspicion, source)| LinePattern { keywords, suspicion, source, compiled: OnceLock::new() };
    rows(include_str!("patterns.tsv")).map(pattern).collect()
});

/// Each keyword, with the position of its pattern.
static KEYWORDS: LazyLock<Vec<(&str, usize)>> = LazyLock::new(|| {
    let patterns = PATTERNS.iter().enumerate();
    patterns.flat_map(|(at, pattern)| pattern.keywords.split(',').map(move |keyword| (keyword, at))).collect()
});

static SEARCH: LazyLock<Option<AhoCorasick>> =
    LazyLock::new(|| AhoCorasick::builder().ascii_case_insensitive(true).build(keywords()).ok());

/// The rows of a table of rules, whose middle column says what a value must look like.
pub fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, Suspicion, &'static str)> {
    table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (first, rest) = line.split_once('\t')?;
        let (value, last) = rest.split_once('\t')?;
        Some((first, if value == "random" { Suspicion::Doubtful } else { Suspicion::Certain }, last))
    })
}

pub fn keywords() -> impl Iterator<Item = &'static str> {
    KEYWORDS.iter().map(|(keyword, _)| *keyword)
}

/// Each pattern reads each line once at most.
pub fn credentials_by_pattern(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut tried) = (Vec::new(), Vec::new());
    let mut line = 0..0;

    for keyword in SEARCH.iter().flat_map(|search| search.find_overlapping_iter(text)) {
        if keyword.start() >= line.end {
            line = line_around(text, keyword.start());
            tried.clear();
        }
        let (_, position) = KEYWORDS[keyword.pattern().as_usize()];
        if !tried.contains(&position) {
            tried.push(position);
            found.extend(PATTERNS[position].find(&text[line.clone()]).map(|range| shifted(range, line.start)));
        }
    }
    found
}

fn line_around(text: &str, at: usize) -> Range<usize> {
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    start..text[at..].find('\n').map_or(text.len(), |length| at + length)
}

impl LinePattern {
    fn regex(&self) -> Option<&Regex> {
        let compile = || {
            let source = self.source.replace("WORD", WORD).replace("SKIP", SKIP);
            RegexBuilder::new(&source).unicode(false).case_insensitive(true).build().ok()
        };
        self.compiled.get_or_init(compile).as_ref()
    }

    fn find(&self, line: &str) -> impl Iterator<Item = Range<usize>> {
        let matches = self.regex().into_iter().flat_map(|regex| regex.captures_iter(line.as_bytes()));
        matches.filter_map(|groups| {
            let value = groups.iter().skip(1).flatten().next()?.range();
            Some(shifted(credential_in(line.get(value.clone())?, self.suspicion)?, value.start))
        })
    }
}

#[test]
fn every_row_is_a_pattern_with_a_group() {
    let lines = include_str!("patterns.tsv").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    assert_eq!(PATTERNS.len(), lines.count());
    for pattern in PATTERNS.iter() {
        assert!(pattern.regex().is_some_and(|regex| regex.captures_len() > 1), "{}", pattern.source);
    }
}
