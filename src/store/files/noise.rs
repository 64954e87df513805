//! Recognises the lines that get saved along with objects, such as a shell's prompt, so that they can be skipped. Any
//! other stray line is an error.

use super::errors::{TRUNCATED_HINT, at_line};
use super::stream::{SplitError, TextReader};
use crate::model::problem::Problem;

const PROMPT_SIGNS: [char; 6] = ['$', '%', '#', '>', '❯', '✗'];
/// Programs that print objects.
const PROGRAMS: [&str; 7] = ["kubectl", "k", "oc", "helm", "kustomize", "flux", "cat"];
const LOGS_START: &str = "==== START logs for container ";
const LOGS_END: &str = "==== END logs for container ";

/// A kind of text that is known not to be part of an object.
pub enum Noise {
    /// What Helm prints when it pulls a chart from a registry, or one of kubectl's warnings.
    Message,
    /// A shell's prompt, with the command that printed what follows.
    Command { continues: bool },
    /// A container's log in `kubectl cluster-info dump`.
    ContainerLog { end_marker: String },
}

impl Noise {
    /// `line` comes without its document's margin, so if it is still indented it is part of an object.
    pub fn of(line: &[u8]) -> Option<Self> {
        if line.first().is_none_or(|first| first.is_ascii_whitespace() || b"-#?{".contains(first)) {
            return None;
        }
        let line = std::str::from_utf8(line).ok()?.trim_end();

        if let Some(container) = line.strip_prefix(LOGS_START) {
            return Some(Self::ContainerLog { end_marker: format!("{LOGS_END}{container}") });
        }
        if is_from_helm_pull(line) {
            return Some(Self::Message);
        }
        is_command(line).then(|| Self::Command { continues: line.ends_with('\\') })
    }

    /// Before a document starts, a line cannot be one of its keys, so a warning is recognised too.
    pub fn before_a_document(line: &[u8]) -> Option<Self> {
        if line.starts_with(b"Warning: ") { Some(Self::Message) } else { Self::of(line) }
    }

    /// Skips the lines after the first, which was line `first_line`.
    pub fn skip_rest(self, first_line: usize, text: &mut TextReader) -> Result<(), SplitError> {
        match self {
            Self::Message | Self::Command { continues: false } => Ok(()),
            Self::Command { continues: true } => skip_through(text, |line| !line.ends_with(b"\\")).map(drop),
            Self::ContainerLog { end_marker } => {
                // The marker shares its line with a log that does not end in a line break.
                if skip_through(text, |line| line.ends_with(end_marker.as_bytes()))? {
                    return Ok(());
                }
                let problem = Problem::new("the container's log that starts here never ends").hint(TRUNCATED_HINT);
                Err(SplitError::Failed(at_line(first_line, problem)))
            }
        }
    }
}

/// False if the text ends before such a line.
fn skip_through(text: &mut TextReader, is_last: impl Fn(&[u8]) -> bool) -> Result<bool, SplitError> {
    let mut line = Vec::new();
    while text.read_line(&mut line)? {
        if is_last(line.trim_ascii_end()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_from_helm_pull(line: &str) -> bool {
    let chart = line.strip_prefix("Pulled: ");
    let digest = line.strip_prefix("Digest: sha256:");
    chart.is_some_and(|chart| chart.contains('/') && !chart.contains(' '))
        || digest.is_some_and(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// `$` before anything, another prompt before a known program, a prompt left at the end, or a bare `kubectl ...`.
fn is_command(line: &str) -> bool {
    let mut words = line.split_whitespace();
    match words.clone().next() {
        Some("$") => return true,
        Some("kubectl") => return !line.contains(": ") && !line.ends_with(':'),
        _ => {}
    }

    let prompt_end = words.find(|word| word.ends_with(PROMPT_SIGNS) || is_yaml(word));
    match (prompt_end, words.next()) {
        (Some(word), _) if is_yaml(word) => false,
        (Some(_), Some(program)) => PROGRAMS.contains(&program.trim_end_matches(".exe")),
        (Some(sign), None) => line.contains('@') || sign == line,
        (None, _) => false,
    }
}

/// A key, or something quoted.
fn is_yaml(word: &str) -> bool {
    word.ends_with(':') || word.contains(['"', '\''])
}

#[test]
fn only_known_lines_are_noise() {
    let known = [
        "$ kubectl get cm a -o yaml",
        "$ ./render.sh",
        "$",
        "% k get cm -o yaml",
        "❯ helm template web .",
        "ana@laptop:~/work$ kubectl get cm -o jsonpath='{a: b}'",
        "[root@node1 ~]# kubectl get cm",
        "[root@node1 ~]#",
        r"PS C:\Users\ana> kubectl.exe get cm",
        "kubectl get cm -o yaml",
        "Pulled: registry.test/charts/web:1.0.0",
        "Digest: sha256:0123abcd",
        "==== START logs for container app of pod shop/web ====",
    ];
    for line in known {
        assert!(Noise::of(line.as_bytes()).is_some(), "{line}");
    }

    let others = [
        "  $ kubectl get cm",
        "- $ kubectl get cm",
        "note: run $ kubectl get cm",
        "note: >",
        "mail: ana@laptop#",
        r#""run $ kubectl get cm","#,
        "$schema: x",
        "kubectl version: 1",
        "Digest: none",
        "Warning: a key",
        "Here is the output",
        "==== logs ====",
    ];
    for line in others {
        assert!(Noise::of(line.as_bytes()).is_none(), "{line}");
    }
}
