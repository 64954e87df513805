//! The tables of known credential formats, and [`has_keyword`], a quick test of whether any rule could match a text.
//!
//! `prefixes.tsv` lists how tokens start, `patterns.tsv` has regular expressions for lines, and [`PasswordFlag`] has
//! the short flags by which well-known programs take a password.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::keyword_search::KeywordSearch;

/// How likely a value is to be a credential, judged by its name and its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likelihood {
    #[default]
    None,
    /// The name often holds something else, such as the name of a Secret. The value is hidden only if it looks random.
    Possible,
    Certain,
}

/// These are keywords only at the end of a word, since `path` and `ping` are everywhere.
const ENDINGS: [&str; 4] = ["pat", "pin", "sig", "seed"];

/// Every rule needs one of these, or one of the endings, prefixes, programs or keywords of the other tables.
const STEMS: &str = "pass pw psw token secret secure stringdata key cred auth cookie psk salt pepper hmac encrypt mnemonic \
    signature bearer basic userlist :// eyJ AKIA ASIA";

#[derive(Clone, Copy)]
enum Keyword {
    Anywhere,
    Ending,
    /// With the number of its row in `patterns.tsv`.
    OfPattern(usize),
}

static SEARCH: LazyLock<KeywordSearch<Keyword>> = LazyLock::new(|| {
    let anywhere = STEMS.split_ascii_whitespace().chain(prefixes()).chain(programs());
    let of_patterns = rows(PATTERN_TABLE)
        .enumerate()
        .flat_map(|(row, (keywords, ..))| keywords.split(',').map(move |keyword| (keyword, Keyword::OfPattern(row))));

    let anywhere = anywhere.map(|keyword| (keyword, Keyword::Anywhere));
    KeywordSearch::new(anywhere.chain(ENDINGS.map(|ending| (ending, Keyword::Ending))).chain(of_patterns))
});

pub fn load_keywords() {
    LazyLock::force(&SEARCH);
}

/// Whether any rule could find a credential in the text. This runs on every string, so it must stay fast.
pub fn has_keyword(text: &str) -> bool {
    SEARCH.any(text, |_, end, keyword| match keyword {
        Keyword::Ending => !text.as_bytes().get(end).is_some_and(u8::is_ascii_alphabetic),
        Keyword::Anywhere | Keyword::OfPattern(_) => true,
    })
}

/// Where each keyword of `patterns.tsv` starts in the text, with the number of its row.
pub fn pattern_keywords_in(text: &str) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    SEARCH.any(text, |start, _, keyword| {
        if let Keyword::OfPattern(row) = keyword {
            found.push((start, row));
        }
        false
    });
    found
}

pub const PATTERN_TABLE: &str = include_str!("patterns.tsv");

/// The rows of a table of rules, whose middle column says what a value must look like.
pub fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, Likelihood, &'static str)> {
    table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (first, rest) = line.split_once('\t')?;
        let (value, last) = rest.split_once('\t')?;
        Some((first, if value == "random" { Likelihood::Possible } else { Likelihood::Certain }, last))
    })
}

/// How tokens start, and how likely each prefix makes a credential.
pub static PREFIXES: LazyLock<Vec<(&str, Likelihood)>> = LazyLock::new(|| {
    let issuers = rows(include_str!("prefixes.tsv"));
    issuers.flat_map(|(_, likelihood, prefixes)| prefixes.split(' ').map(move |prefix| (prefix, likelihood))).collect()
});

fn prefixes() -> impl Iterator<Item = &'static str> {
    PREFIXES.iter().map(|(prefix, _)| *prefix)
}

/// How a program takes a password on its command line.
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

static FLAGS_BY_PROGRAM: LazyLock<HashMap<&[u8], PasswordFlag>> = LazyLock::new(|| {
    PROGRAMS.iter().flat_map(|(flag, programs)| programs.iter().map(|program| (program.as_bytes(), *flag))).collect()
});

fn programs() -> impl Iterator<Item = &'static str> {
    PROGRAMS.iter().flat_map(|(_, programs)| programs.iter().copied())
}

impl PasswordFlag {
    pub fn of_program(word: &str) -> Option<Self> {
        let name = word.as_bytes().rsplit(|byte| *byte == b'/').next()?;
        FLAGS_BY_PROGRAM.get(name).copied()
    }

    /// The length of the flag, if `rest` starts with it and its argument follows in the same word.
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

    /// Where the password starts in the flag's argument.
    pub fn password_start(self, argument: &str) -> Option<usize> {
        match self {
            Self::WithUser => Some(argument.find(':')? + 1),
            Self::Literal => {
                let (_key, value) = argument.split_once('=')?;
                Some(argument.len() - value.trim_start_matches(['"', '\'']).len())
            }
            Self::Joined | Self::Separate(_) => Some(0),
        }
    }
}
