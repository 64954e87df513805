//! Decides whether a kubeconfig's credential plugin may run, by the policy in kuberc.
//!
//! Mirrors kubernetes/client-go v0.35.0, `(*Authenticator).checkAllowlistLocked` in `plugin/pkg/client/auth/exec`.

use std::path::{Component, Path, PathBuf};

/// kuberc's `credentialPluginPolicy`.
#[derive(Default)]
pub enum PluginPolicy {
    #[default]
    AllowAll,
    DenyAll,
    Allowlist(Vec<PathBuf>),
}

/// A plugin's command, and the file that it resolves to.
pub struct PluginProgram {
    command: PathBuf,
    /// Looked up on our own PATH. A kubeconfig can set another PATH for its plugin, which must not change the program.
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

/// Resolves `..` without looking at the file system, like Go's `filepath.Clean`. A command that has a folder is already
/// absolute here.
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
