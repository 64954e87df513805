//! The next commands that advice suggests, safe to paste into a shell.

use crate::model::entry::{Operation, Owner};
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::value::is_unsafe_char;

pub const FIX: &str = "kubectl owners fix";
/// More paths than this make a command too long to read, and it is then left to `fix` to list them.
const MOST_FIELDS: usize = 4;

/// One word for a POSIX shell. Characters that must not be printed are written in octal.
pub fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c)) {
        return word.into();
    }
    let piece = |c: char| match c {
        '\'' => r"'\''".to_string(),
        // A command substitution would drop a line break, which is the third character of a script's IFS.
        '\n' => r#"'"${IFS#??}"'"#.to_string(),
        _ if is_unsafe_char(c) => {
            let octal: String = c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect();
            format!("'\"$(printf '{octal}')\"'")
        }
        _ => c.to_string(),
    };
    format!("'{}'", word.chars().map(piece).collect::<String>())
}

#[derive(Default)]
pub struct Commands {
    /// The flags that chose this cluster, so that a pasted command reaches the same one.
    pub connection: Vec<String>,
}

impl Commands {
    /// `start` is such as `kubectl owners fix`.
    pub fn about(&self, start: &str, id: &Identity, arguments: &[&str]) -> String {
        let reference = id.reference();
        let namespace = id.namespace.iter().flat_map(|namespace| ["-n", namespace]);
        let words = [reference.as_str()].into_iter().chain(namespace).chain(arguments.iter().copied());
        let words: Vec<_> = words.chain(self.connection.iter().map(String::as_str)).map(quote).collect();
        format!("{start} {}", words.join(" "))
    }

    pub fn fix(&self, id: &Identity, arguments: &[&str]) -> String {
        self.about(FIX, id, arguments)
    }

    /// Moves `paths`, or with none all that `from` holds, into `to`'s Apply entry.
    pub fn transfer(&self, id: &Identity, from: &Owner, to: &str, paths: &[Path]) -> String {
        let name = if from.manager.is_empty() { from.label() } else { from.manager.clone() };
        let mut arguments = vec!["--transfer", &name, "--to", to];
        if from.manager == to || (from.manager == "kubectl" && from.operation == Operation::Update) {
            arguments.extend(["--operation", from.operation.name()]);
        }
        let paths: Vec<_> = paths.iter().filter(|_| paths.len() <= MOST_FIELDS).map(Path::to_string).collect();
        arguments.extend(paths.iter().flat_map(|path| ["--field", path]));
        self.fix(id, &arguments)
    }

    /// Keeps a field's value in place under another name, so that `manager` can drop it from its manifest.
    pub fn park(&self, id: &Identity, manager: &str, path: &Path) -> String {
        self.fix(id, &["--release", manager, "--field", &path.to_string(), "--park", "handover"])
    }
}
