//! The short flags by which well-known programs take a password.

use std::ops::Range;

use super::names::Suspicion;
use super::values::{credential_in, shifted};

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
