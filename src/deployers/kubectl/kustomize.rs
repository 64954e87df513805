//! Runs `kubectl kustomize` to build the manifests that `-k` names, and makes its messages safe to print.
//!
//! Kustomize quotes literals, lines of env files and whole patches in its messages, in no fixed form. So we do not
//! search a message for values. We keep only its opening words, and the parts that a rule in `RULES` knows to be safe.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use regex::Regex;

use super::{KUSTOMIZE, PROGRAM};
use crate::model::problem::Problem;
use crate::model::shell::quote;

/// What `kubectl kustomize` printed.
pub struct BuiltManifests {
    /// The command that prints them again, which stands where a file's name would.
    pub name: String,
    pub text: Vec<u8>,
    pub warnings: Vec<String>,
}

/// With `hides_secrets`, its errors and warnings lose whatever may be a value.
pub fn build(folder: &Path, hides_secrets: bool) -> Result<BuiltManifests, Problem> {
    build_with(&[], folder, hides_secrets)
}

pub(super) fn build_with(flags: &[&str], folder: &Path, hides_secrets: bool) -> Result<BuiltManifests, Problem> {
    let operand = as_operand(folder);
    let typed = operand.to_string_lossy();
    let without_login = |text: &str| login_in(&typed).map_or(text.into(), |login| text.replace(login, ""));
    let name = format!("{PROGRAM} {KUSTOMIZE} {}", quote(&without_login(&typed)));

    let output = Command::new(PROGRAM).arg(KUSTOMIZE).args(flags).arg(&operand).stdin(Stdio::null()).output();
    let output = output.map_err(not_started)?;

    let messages = without_login(&String::from_utf8_lossy(&output.stderr));
    let messages: Vec<_> = messages.lines().map(without_severity).filter(|line| !line.is_empty()).collect();
    let redacted = |text: &str| if hides_secrets { without_values(text) } else { None };

    if !output.status.success() {
        let failure = |cause: &str| Problem::new(format!("`{name}` failed: {cause}"));
        let cause = if messages.is_empty() { output.status.to_string() } else { messages.join(" ") };
        return Err(match redacted(&cause) {
            Some(cause) => failure(&cause).hint("--show-secrets prints its whole message, which may quote values"),
            None => failure(&cause),
        });
    }

    let warning = |line: &&str| format!("{name}: {}", redacted(line).as_deref().unwrap_or(line));
    let warnings = messages.iter().map(warning).collect();
    Ok(BuiltManifests { name, text: output.stdout, warnings })
}

/// A name that starts with a dash would be taken for a flag.
fn as_operand(folder: &Path) -> PathBuf {
    if folder.as_os_str().as_encoded_bytes().starts_with(b"-") { Path::new(".").join(folder) } else { folder.into() }
}

/// The `token@` of a repository's address.
fn login_in(address: &str) -> Option<&str> {
    let rest = address.strip_prefix("https://").or(address.strip_prefix("http://"))?;
    let authority = rest.split('/').next()?;
    authority.rfind('@').map(|at| &authority[..=at])
}

fn without_severity(line: &str) -> &str {
    let severities = ["error: ", "Error: ", "# Warning: ", "Warning: "];
    severities.iter().find_map(|severity| line.strip_prefix(severity)).unwrap_or(line).trim()
}

fn not_started(error: std::io::Error) -> Problem {
    let cause = if error.kind() == ErrorKind::NotFound { "it is not on PATH".into() } else { error.to_string() };
    Problem::new(format!("-k needs kubectl, which cannot be run: {cause}"))
        .hint("install kubectl, or pipe `kustomize build DIR` to -f -")
}

/// Whatever kustomize quotes comes after one of these.
const QUOTING_MARKS: [char; 7] = ['[', '{', '"', '\'', '`', '=', '\n'];

/// A pattern, and what is said in its place. They follow kubernetes-sigs/kustomize 5.7, as kubectl 1.34 has it.
const RULES: &[(&str, &str)] = &[
    // Places
    (r"accumulating resources from '([^' \n]+)'", "in $1"),
    (r"literal sources \[([A-Za-z0-9_.-]+)=[^= \]]", "in the generator whose first key is $1"),
    (r"(?:file sources|env source files): \[([A-Za-z0-9_/ -]*[./][A-Za-z0-9_./ -]*)\]", "in $1"),
    (r"trouble configuring builtin [A-Za-z]+", "$0"),
    (r"line [0-9]+", "$0"),
    // Generators
    (r"invalid literal source", "a literal is not of the form key=value"),
    (r"has invalid utf8 bytes", "a line is not UTF-8"),
    (r"is not a valid key name", "a key is not valid"),
    (r"[a-z]+ [a-z0-9.-]+ illegally repeats the key `[A-Za-z0-9_.-]+`", "$0"),
    (r#"Kind:"([A-Za-z]+)".*?Name:"([a-z0-9.-]+)".*?does not exist"#, "$1 $2 does not exist to be merged or replaced"),
    // Syntax
    (r#"unknown field "[A-Za-z]+""#, "$0"),
    (r"cannot unmarshal [a-z]+ into Go [A-Za-z. ]+ of type [\[\]A-Za-z.]+", "$0"),
    (r#"mapping key "[A-Za-z0-9_.-]+" already defined"#, "$0"),
    (r"unknown anchor", "a value starts with * and is not quoted"),
    (r"cannot decode !![a-z]+", "a value does not fit its tag"),
    (r"(?:mapping values|block sequence entries) are not allowed in this context", "$0"),
    (r"(?:did|could) not find expected (?:'.'|[a-z -]+)|found (?:character|unexpected|unknown)[a-z ]+", "$0"),
    (r"missing (?:metadata\.name|kind)", "$0"),
    // Patches and resources
    (r"unable to parse SM or JSON patch|must specify a target for JSON patch", "$0"),
    (r"(?:no matches for Id|already registered id:) [A-Za-z0-9_./\[\]-]+", "$0"),
    (r"[a-z]+ operation does not apply|doc is missing (?:path|key)|testing value [^ ]+ failed", "$0"),
    (r"unable to find one of 'kustomization.yaml'", "it has no kustomization.yaml"),
    (r"no such file or directory|permission denied|cycle detected|must specify --enable-helm", "$0"),
    (r"is not in or below", "a file is outside the kustomization's folder"),
    // Git
    (r"Authentication failed|could not read Username|Permission denied|[Rr]epository not found", "$0"),
    (r"Could not resolve host|Failed to connect|couldn't find remote ref|no 'git' program|hit [0-9a-z]+ timeout", "$0"),
    // Warnings
    (r"'[A-Za-z0-9]+' is deprecated\. Please use '[A-Za-z]+' instead", "$0"),
];

/// `None` if the message quotes nothing, and can be passed on as it is.
fn without_values(message: &str) -> Option<String> {
    let opening = &message[..message.find(QUOTING_MARKS)?];

    let mut found = Vec::new();
    for (pattern, replacement) in RULES {
        for groups in Regex::new(pattern).iter().flat_map(|regex| regex.captures_iter(message)) {
            let mut words = String::new();
            groups.expand(replacement, &mut words);
            found.push((groups.get(0).map_or(0, |whole| whole.start()), words));
        }
    }
    found.sort();

    // The opening's last clause was cut short, unless it is all that there is to say.
    let clauses = if found.is_empty() { opening } else { opening.rsplit_once(": ").map_or("", |(whole, _)| whole) };
    let mut parts: Vec<_> = clauses.split(": ").map(str::trim).filter(|clause| !clause.is_empty()).collect();
    for (_, words) in &found {
        if !parts.iter().any(|part| part.contains(words.as_str())) {
            parts.push(words);
        }
    }
    Some(if parts.is_empty() { "its message may quote a value".into() } else { parts.join(": ") })
}

#[test]
fn every_rule_compiles() {
    RULES.iter().for_each(|(pattern, _)| assert!(Regex::new(pattern).is_ok(), "{pattern}"));
}
