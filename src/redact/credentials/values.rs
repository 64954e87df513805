//! Decides whether a value with a suspect name is a credential. A switch, a file name or a reference such as
//! `$(DB_PASSWORD)` is not one, and stays visible.

use std::ops::Range;

use super::names::{is_among, likelihood};
use super::rules::{Likelihood, PasswordFlag};

const SETTING_VALUES: &str =
    "true false yes no on off null nil none ~ enabled disabled required optional auto - ... {} [] 0 1 { \\";
const FILE_ENDINGS: &str = "key pem crt json yaml yml txt csv conf p12 jks";
/// How a value starts that names an entry of a store of secrets, or reads a variable.
const LOOKUPS: &str = "vault: op:// ref+ sm:// arn:aws $__env{ $__file{ $__vault{ <%= %{ %env( #{ENV ENV[ process.env. \
    os.environ os.getenv( getenv( env( System.getenv( $_ENV[";
const SCHEMES: [&str; 4] = ["Bearer ", "bearer ", "Basic ", "token "];

/// The part of `value` to hide. White space around it and a scheme such as `Bearer` stay.
pub fn credential_in(value: &str, likelihood: Likelihood) -> Option<Range<usize>> {
    if likelihood == Likelihood::None {
        return None;
    }
    let start = value.trim_start();
    let start = SCHEMES.iter().find_map(|scheme| start.strip_prefix(scheme)).unwrap_or(start);
    let core = start.trim_end();

    let is_credential = (likelihood == Likelihood::Certain || looks_random(core)) && !is_not_credential(core);
    let offset = value.len() - start.len();
    is_credential.then_some(offset..offset + core.len())
}

/// The part to hide of the argument of a program's password flag.
pub fn password_in(flag: PasswordFlag, argument: &str) -> Option<Range<usize>> {
    let start = flag.password_start(argument)?;
    Some(shifted(credential_in(&argument[start..], Likelihood::Certain)?, start))
}

/// Turns a range of a slice that starts at `by` into a range of the whole text.
pub fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

fn is_not_credential(value: &str) -> bool {
    let is_setting = value.len() <= 8 && is_among(&value.to_ascii_lowercase(), SETTING_VALUES);
    value.is_empty() || is_setting || is_reference(value) || is_lookup(value) || is_file(value)
}

/// Whether the value reads a variable or a template. `${VAR:-fallback}` does not count, since its fallback is a
/// credential.
fn is_reference(value: &str) -> bool {
    let between = |open: &str, close: &str| value.strip_prefix(open)?.strip_suffix(close);

    if let Some(inner) = between("${", "}") {
        return !inner.contains([':', '=', '}']) || inner.contains(":?") || inner.starts_with("env:");
    }
    if let Some(inner) = between("$(", ")") {
        return !inner.starts_with("echo ");
    }
    let is_template = between("{{", "}}").is_some_and(|inner| !inner.contains("default "));
    is_template || value.starts_with("<hidden") || value.strip_prefix('$').is_some_and(is_variable)
}

/// Whether the value reads from a secret store or the environment. One with a fallback does not count either.
fn is_lookup(value: &str) -> bool {
    let has_fallback = || value.contains([',', '|', '?', '\n']) || value.contains(" or ");
    LOOKUPS.split_ascii_whitespace().any(|start| value.starts_with(start)) && !has_fallback()
}

/// Whether `$name` is a variable. `$ecret1` is more likely a password.
fn is_variable(name: &str) -> bool {
    let is_upper = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.-".contains(&byte));
    (is_upper && (name.contains('_') || !looks_random(name))) || (is_word && likelihood(name) != Likelihood::None)
}

/// Whether the value is the name of a file. Base64 can start with a slash too, but seldom goes on in lower case.
fn is_file(value: &str) -> bool {
    let value = value.strip_prefix("file://").or(value.strip_prefix("file:")).unwrap_or(value);
    if !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-~".contains(&byte)) {
        return false;
    }

    let first_folder = value.strip_prefix('/').and_then(|rest| rest.split_once('/')).map(|(first, _)| first);
    let is_top_folder = value.strip_prefix('/').is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_lowercase()));
    is_top_folder
        || first_folder.is_some_and(|folder| !folder.contains(|c: char| c.is_ascii_uppercase()))
        || ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.rsplit_once('.').is_some_and(|(_, ending)| is_among(ending, FILE_ENDINGS))
}

/// Whether the value is one word, with a stretch that mixes letters and digits or keeps changing case.
pub fn looks_random(value: &str) -> bool {
    let is_mixed = |run: &str| {
        let has_both = run.contains(|c: char| c.is_ascii_digit()) && run.contains(|c: char| c.is_ascii_alphabetic());
        let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
        (run.len() >= 8 && has_both) || (run.len() >= 16 && (run.len() / 4..run.len()).contains(&capitals))
    };
    let is_one_word = !value.contains(char::is_whitespace) && !value.contains("://");
    is_one_word && value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_mixed)
}
