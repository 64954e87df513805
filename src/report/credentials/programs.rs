//! The short flags by which well-known programs take a password.

use std::ops::Range;

use super::names::Suspicion;
use super::shapes::shifted;
use super::values::credential_in;

#[derive(Clone, Copy)]
pub enum PasswordFlag {
    /// `-pPASSWORD`. With a space, the program prompts for it.
    Joined,
    Separate(&'static str),
    /// `-u user:password`.
    WithUser,
}

impl PasswordFlag {
    pub fn of_program(word: &str) -> Option<Self> {
        match word.rsplit('/').next()? {
            "mysql" | "mysqldump" | "mysqladmin" | "mariadb" | "mariadb-dump" | "mariadb-admin" => Some(Self::Joined),
            "sshpass" | "login" | "mongo" | "mongosh" | "mongodump" | "mongorestore" => Some(Self::Separate("-p")),
            "redis-cli" => Some(Self::Separate("-a")),
            "curl" => Some(Self::WithUser),
            _ => None,
        }
    }

    pub fn is_joined_to(self, word: &str) -> bool {
        matches!(self, Self::Joined) && word.starts_with("-p")
    }

    pub fn takes_word_after(self, flag: &str) -> bool {
        match self {
            Self::Joined => false,
            Self::Separate(own) => flag == own,
            Self::WithUser => matches!(flag, "-u" | "--user"),
        }
    }

    /// `argument` is what follows the flag.
    pub fn password_in(self, argument: &str) -> Option<Range<usize>> {
        let start = if matches!(self, Self::WithUser) { argument.find(':')? + 1 } else { 0 };
        Some(shifted(credential_in(&argument[start..], Suspicion::Certain)?, start))
    }
}
