//! Which credential plugins a kubeconfig may run.

use std::path::{Component, Path, PathBuf};

#[derive(Default)]
pub enum PluginPolicy {
    #[default]
    AllowAll,
    DenyAll,
    Allowlist(Vec<PathBuf>),
}

/// A plugin's command, and the file that it means.
pub struct PluginProgram {
    command: PathBuf,
    /// Found on our own PATH, so that the PATH that a kubeconfig sets for its plugin cannot swap the program.
    pub file: Option<PathBuf>,
}

impl PluginProgram {
    pub fn find(command: &str) -> Self {
        let command = cleaned(Path::new(command));
        Self { file: which::which(&command).ok(), command }
    }

    fn is_named_by(&self, entry: &Path) -> bool {
        entry == self.command || which::which(entry).is_ok_and(|file| Some(file) == self.file)
    }
}

impl PluginPolicy {
    /// Why `program` may not run, if it may not.
    pub fn objection_to(&self, program: &PluginProgram) -> Option<&'static str> {
        match self {
            Self::AllowAll => None,
            Self::DenyAll => Some("kuberc has `credentialPluginPolicy: DenyAll`"),
            Self::Allowlist(entries) if entries.iter().any(|entry| program.is_named_by(entry)) => None,
            Self::Allowlist(_) => Some("it is not in kuberc's credentialPluginAllowlist"),
        }
    }
}

/// Takes `..` out by the text alone, as Go does. A command with a folder is absolute by now.
fn cleaned(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = clean.pop(),
            component => clean.push(component),
        }
    }
    clean
}
