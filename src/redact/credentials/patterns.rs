//! Finds credentials by the rules of `patterns.tsv`.
//!
//! As in gitleaks, a rule's keywords decide whether its regular expression is run at all.
//!
//! Credentials that need no name: private keys, well-known tokens, and passwords in addresses.
//!
//! The short flags by which well-known programs take a password.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

use super::names::{Suspicion, credential_in, looks_random, shifted};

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

#[derive(Clone, Copy)]
pub enum PasswordFlag {
    /// `-pPASSWORD`. With a space, the program prompts for it.
    Joined,
    Separate(&'static str),
    /// `-u user:password`.
    WithUser,
    /// `--from-literal=key=value`, after `kubectl create secret generic`.
    Literal,
}

const PROGRAMS: [(PasswordFlag, &[&str]); 7] = [
    (PasswordFlag::Joined, &["mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump", "mariadb-admin"]),
    (
        PasswordFlag::Separate("-p"),
        &[
            "sshpass",
            "login",
            "mongo",
            "mongosh",
            "mongodump",
            "mongorestore",
            "cqlsh",
            "cypher-shell",
            "rabbitmqadmin",
        ],
    ),
    (PasswordFlag::Separate("-P"), &["sqlcmd", "mosquitto_pub", "mosquitto_sub", "ipmitool"]),
    (PasswordFlag::Separate("-a"), &["redis-cli", "valkey-cli", "keydb-cli", "redis-benchmark"]),
    (PasswordFlag::Separate("-w"), &["ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami"]),
    (PasswordFlag::WithUser, &["curl", "etcdctl"]),
    (PasswordFlag::Literal, &["generic"]),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    PROGRAMS.iter().flat_map(|(_, programs)| programs.iter().copied())
}

impl PasswordFlag {
    pub fn of_program(word: &str) -> Option<Self> {
        let name = word.rsplit('/').next()?;
        PROGRAMS.iter().find(|(_, programs)| programs.contains(&name)).map(|(flag, _)| *flag)
    }

    /// The length of the flag, if `rest` starts with it and goes on with its argument.
    pub fn joined_at(self, rest: &str) -> Option<usize> {
        let flag = match self {
            Self::Joined => "-p",
            Self::Separate(_) => return None,
            Self::WithUser => "--user=",
            Self::Literal => "--from-literal=",
        };
        rest.starts_with(flag).then_some(flag.len())
    }

    pub fn takes_word_after(self, flag: &str) -> bool {
        match self {
            Self::Joined => false,
            Self::Separate(own) => flag == own,
            Self::WithUser => matches!(flag, "-u" | "--user"),
            Self::Literal => flag == "--from-literal",
        }
    }

    /// `argument` is what follows the flag.
    pub fn password_in(self, argument: &str) -> Option<Range<usize>> {
        let start = match self {
            Self::WithUser => argument.find(':')? + 1,
            Self::Literal => argument.len() - argument.split_once('=')?.1.trim_start_matches(['"', '\'']).len(),
            Self::Joined | Self::Separate(_) => 0,
        };
        Some(shifted(credential_in(&argument[start..], Suspicion::Certain)?, start))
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
