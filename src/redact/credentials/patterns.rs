//! Finds credentials that can be recognised without a name: the lines of `patterns.tsv`, well-known tokens, private
//! keys, and passwords in URLs.
//!
//! As in gitleaks, a pattern's keywords decide whether its regular expression is run at all.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};

use super::rules::{Likelihood, PATTERN_TABLE, PREFIXES, pattern_keywords_in, rows};
use super::values::{credential_in, looks_random, shifted};

const WORD: &str = r#"(?:"([^"]*)"|'([^']*)'|([^\s"';|&][^\s;|&]*))"#;
const SKIP: &str = r#"(?:"[^"]*"|'[^']*'|[^\s"';|&-][^\s;|&]*)"#;

/// A row of `patterns.tsv`.
struct LinePattern {
    likelihood: Likelihood,
    source: &'static str,
    /// Most runs need none of them, and compiling all would slow the start.
    compiled: OnceLock<Option<Regex>>,
}

static PATTERNS: LazyLock<Vec<LinePattern>> = LazyLock::new(|| {
    let pattern = |(_, likelihood, source)| LinePattern { likelihood, source, compiled: OnceLock::new() };
    rows(PATTERN_TABLE).map(pattern).collect()
});

/// The credentials that `patterns.tsv` finds. Each pattern reads each line at most once.
pub fn credentials_by_pattern(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut tried) = (Vec::new(), Vec::new());
    let mut line = 0..0;

    for (start, position) in pattern_keywords_in(text) {
        if start >= line.end {
            line = line_around(text, start);
            tried.clear();
        }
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
            Some(shifted(credential_in(line.get(value.clone())?, self.likelihood)?, value.start))
        })
    }
}

/// How far a rule looks for a closing mark that may never come. The limit keeps the search linear.
const LOOKAHEAD: usize = 256;

/// The credential that is the word at `word`, or that this word introduces, as `Bearer` does.
pub fn credential_at(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let (name, rest) = (&text[word.clone()], &text[word.end..]);
    if is_token(name) {
        return Some(word.start..word.start + name.trim_end_matches('.').len());
    }

    let in_rest = match rest.as_bytes().first()? {
        b':' if rest.starts_with("://") => in_url(rest),
        b' ' if name.ends_with("--BEGIN") => private_key(rest),
        b' ' if matches!(name, "Bearer" | "bearer" | "Basic") => after_scheme(rest),
        _ => None,
    };
    in_rest.map(|range| shifted(range, word.end))
}

pub fn lookahead(text: &str) -> &str {
    &text[..text.floor_char_boundary(LOOKAHEAD)]
}

fn is_token(word: &str) -> bool {
    if word.len() < 10 {
        return false;
    }
    let has_prefix = |&(prefix, likelihood): &(&str, Likelihood)| match word.strip_prefix(prefix) {
        Some(tail) if likelihood == Likelihood::Certain => tail.len() >= 6,
        Some(tail) => tail.len() >= 20 && looks_random(tail),
        None => false,
    };
    let is_upper = |tail: &str| tail.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    let aws_key = word.strip_prefix("AKIA").or(word.strip_prefix("ASIA"));
    let is_jwt = word.starts_with("eyJ") && word.matches('.').count() >= 2;

    is_jwt || aws_key.is_some_and(|tail| tail.len() >= 16 && is_upper(tail)) || PREFIXES.iter().any(has_prefix)
}

/// The body of a PEM private key, as one range so that the number of lines does not reveal its size. A key that was cut
/// short ends with the text.
fn private_key(rest: &str) -> Option<Range<usize>> {
    let (title, _) = lookahead(rest).split_once("-----").filter(|(title, _)| title.contains("PRIVATE KEY"))?;
    let start = title.len() + "-----".len();
    let body = rest[start..].split("-----END").next()?;

    let indent = body.len() - body.trim_start().len();
    (!body.trim().is_empty()).then(|| shifted(indent..body.trim_end().len(), start))
}

fn after_scheme(rest: &str) -> Option<Range<usize>> {
    let word = rest[1..].split(|c: char| !c.is_ascii_alphanumeric() && !"-._~+/=".contains(c)).next()?;
    (looks_random(word) || word.ends_with('=')).then(|| 1..1 + word.len())
}

/// `rest` starts with `://`.
fn in_url(rest: &str) -> Option<Range<usize>> {
    const START: usize = "://".len();
    let rest = &rest[START..];
    let ends_url = |&(at, c): &(usize, char)| c.is_whitespace() || c == '"' || rest[at..].starts_with("://");
    let url = &rest[..rest.char_indices().find(ends_url).map_or(rest.len(), |(at, _)| at)];

    Some(shifted(in_user_info(url)?, START))
}

/// People leave `@` and `/` in a password unescaped, so it reaches to the last `@` before any query.
fn in_user_info(url: &str) -> Option<Range<usize>> {
    let url = url.split("@sha256:").next()?;
    let first_at = url.find('@')?;
    let query = url[first_at..].find('?').map_or(url.len(), |length| first_at + length);
    let user_info = &url[..url[..query].rfind('@')?];

    let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = after_digits.len() < password.len() && after_digits.starts_with(['/', '?', ',']);
    if user.contains(['/', '?', '[']) || is_port {
        return None;
    }

    // A token can stand in the user's place.
    if is_token(user) || (user.len() >= 20 && looks_random(user)) {
        return Some(0..user_info.len());
    }
    Some(shifted(credential_in(password, Likelihood::Certain)?, user.len() + 1))
}

#[test]
fn every_row_is_a_pattern_with_a_group() {
    let lines = PATTERN_TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    assert_eq!(PATTERNS.len(), lines.count());
    for pattern in PATTERNS.iter() {
        assert!(pattern.regex().is_some_and(|regex| regex.captures_len() > 1), "{}", pattern.source);
    }
}
