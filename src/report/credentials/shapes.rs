//! Credentials that need no name: private keys, well-known tokens, and passwords in addresses.

use std::ops::Range;
use std::sync::LazyLock;

use super::names::Suspicion;
use super::patterns::rows;
use super::values::{credential_in, looks_random, shifted};

/// How far a rule looks for a mark that may never come. It keeps the search linear.
const REACH: usize = 256;

/// How tokens start, and how sure that makes us.
static PREFIXES: LazyLock<Vec<(&str, Suspicion)>> = LazyLock::new(|| {
    let issuers = rows(include_str!("prefixes.tsv"));
    issuers.flat_map(|(_, suspicion, prefixes)| prefixes.split(' ').map(move |prefix| (prefix, suspicion))).collect()
});

pub fn prefixes() -> impl Iterator<Item = &'static str> {
    PREFIXES.iter().map(|(prefix, _)| *prefix)
}

/// The credential that the word at `word` is, or opens.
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

pub fn within_reach(text: &str) -> &str {
    &text[..text.floor_char_boundary(REACH)]
}

fn is_token(word: &str) -> bool {
    if word.len() < 10 {
        return false;
    }
    let has_prefix = |&(prefix, suspicion): &(&str, Suspicion)| match word.strip_prefix(prefix) {
        Some(tail) if suspicion == Suspicion::Certain => tail.len() >= 6,
        Some(tail) => tail.len() >= 20 && looks_random(tail),
        None => false,
    };
    let is_upper = |tail: &str| tail.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    let aws_key = word.strip_prefix("AKIA").or(word.strip_prefix("ASIA"));
    let is_jwt = word.starts_with("eyJ") && word.matches('.').count() >= 2;

    is_jwt || aws_key.is_some_and(|tail| tail.len() >= 16 && is_upper(tail)) || PREFIXES.iter().any(has_prefix)
}

/// All its lines as one range, so that their number does not tell its size. A key that was cut short ends with the text.
fn private_key(rest: &str) -> Option<Range<usize>> {
    let (title, _) = within_reach(rest).split_once("-----").filter(|(title, _)| title.contains("PRIVATE KEY"))?;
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
    Some(shifted(credential_in(password, Suspicion::Certain)?, user.len() + 1))
}
