//! Has kubectl build the manifests that `-k` names.

mod message;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::model::problem::Problem;
use crate::report::{Secrets, quote};
use crate::tools::{KUSTOMIZE, PROGRAM};

pub struct BuiltManifests {
    /// The command that prints them again, which stands where a file's name would.
    pub name: String,
    pub text: Vec<u8>,
    pub warnings: Vec<String>,
}

pub fn build(folder: &Path, secrets: Secrets) -> Result<BuiltManifests, Problem> {
    let operand = as_operand(folder);
    let typed = operand.to_string_lossy();
    let safe = |text: &str| login_in(&typed).map_or(text.into(), |login| text.replace(login, ""));
    let name = format!("{PROGRAM} {KUSTOMIZE} {}", quote(&safe(&typed)));

    let output = Command::new(PROGRAM).arg(KUSTOMIZE).arg(&operand).stdin(Stdio::null()).output();
    let output = output.map_err(not_started)?;

    let said = safe(&String::from_utf8_lossy(&output.stderr));
    let said: Vec<_> = said.lines().map(without_severity).filter(|line| !line.is_empty()).collect();
    let reduced = |text: &str| if secrets == Secrets::Hidden { message::without_values(text) } else { None };

    if !output.status.success() {
        let failure = |cause: &str| Problem::new(format!("`{name}` failed: {cause}"));
        let cause = if said.is_empty() { output.status.to_string() } else { said.join(" ") };
        return Err(match reduced(&cause) {
            Some(cause) => failure(&cause).hint("--show-secrets prints its whole message, which may quote values"),
            None => failure(&cause),
        });
    }

    let warning = |line: &&str| format!("{name}: {}", reduced(line).as_deref().unwrap_or(line));
    let warnings = said.iter().map(warning).collect();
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
