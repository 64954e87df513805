//! Reads kuberc, kubectl's file of preferences. We use only its policy on credential plugins: a plugin that the user
//! has forbidden kubectl to run must not run through us either.
//!
//! The check mirrors kubernetes/client-go v0.35.0, `(*Authenticator).checkAllowlistLocked` in
//! `plugin/pkg/client/auth/exec`.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::flags::ConnectionFlags;
use super::kubeconfig::ConfigReader;
use super::{in_kube_folder, non_empty, variable};
use crate::model::problem::Problem;

const GROUP: &str = "kubectl.config.k8s.io/";

/// The part of kuberc that we obey.
#[derive(Default)]
pub struct Kuberc {
    pub policy: PluginPolicy,
    /// Why the default file could not be read. As in kubectl, that is only a warning.
    pub ignored_because: Option<Problem>,
}

/// Where kuberc is. A named file must be readable, and the default one need not be.
enum KubercFile {
    /// By `--kuberc` or `KUBERC`.
    Named(PathBuf),
    Default(PathBuf),
}

/// The kuberc document.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Preference {
    api_version: String,
    kind: String,
    credential_plugin_policy: Option<String>,
    credential_plugin_allowlist: Option<Vec<AllowlistEntry>>,
}

/// kubectl 1.36 renames `name` to `command`.
#[derive(Deserialize)]
struct AllowlistEntry {
    name: Option<String>,
    command: Option<String>,
}

impl Kuberc {
    pub fn load(flags: &ConnectionFlags, read: ConfigReader) -> Result<Self, Problem> {
        let Some(file) = KubercFile::find(flags)? else { return Ok(Self::default()) };
        let (KubercFile::Named(path) | KubercFile::Default(path)) = &file;
        let about = format!("kuberc {}", path.display());

        let policy = match (read_preference(path, read), &file) {
            (Ok(preference), _) => preference.map_or(Ok(PluginPolicy::AllowAll), Preference::policy),
            (Err(problem), KubercFile::Named(_)) => Err(problem),
            (Err(problem), KubercFile::Default(_)) => {
                return Ok(Self { policy: PluginPolicy::AllowAll, ignored_because: Some(problem.about(about)) });
            }
        };
        Ok(Self { policy: policy.map_err(|problem| problem.about(about))?, ignored_because: None })
    }
}

impl KubercFile {
    fn find(flags: &ConnectionFlags) -> Result<Option<Self>, Problem> {
        let from_environment = variable("KUBERC");
        let is_off = from_environment.as_deref() == Some("off")
            || variable("KUBECTL_KUBERC").is_some_and(|value| value.eq_ignore_ascii_case("false"));

        match &flags.kuberc {
            Some(_) if is_off => {
                Err(Problem::new("--kuberc cannot be combined with KUBERC=off or KUBECTL_KUBERC=false"))
            }
            None if is_off => Ok(None),
            Some(path) => Ok(Some(Self::Named(path.clone()))),
            None => Ok(from_environment.map(|path| Self::Named(path.into())).or_else(Self::in_home)),
        }
    }

    fn in_home() -> Option<Self> {
        in_kube_folder("kuberc").filter(|path| path.exists()).map(Self::Default)
    }
}

/// `None` for an empty file.
fn read_preference(path: &Path, read: ConfigReader) -> Result<Option<Preference>, Problem> {
    // Prefix `./`, because the reader would take a bare `-` for standard input.
    let document = read(&Path::new(".").join(path))?;
    match serde_json::from_value::<Option<Preference>>(document) {
        Ok(preference) if preference.as_ref().is_none_or(Preference::is_kubectl_preference) => Ok(preference),
        _ => Err(Problem::new(format!("is not a valid Preference of {GROUP}v1beta1"))),
    }
}

impl Preference {
    fn is_kubectl_preference(&self) -> bool {
        self.api_version.starts_with(GROUP) && self.kind == "Preference"
    }

    fn policy(self) -> Result<PluginPolicy, Problem> {
        let name = self.credential_plugin_policy.unwrap_or_default();
        match (name.as_str(), self.credential_plugin_allowlist) {
            ("" | "AllowAll", None) => Ok(PluginPolicy::AllowAll),
            ("DenyAll", None) => Ok(PluginPolicy::DenyAll),
            ("" | "AllowAll" | "DenyAll", Some(_)) => {
                Err(Problem::new("credentialPluginAllowlist needs `credentialPluginPolicy: Allowlist`"))
            }
            ("Allowlist", entries) => allowlist(entries.unwrap_or_default()),
            (unknown, _) => Err(Problem::new(format!("\"{unknown}\" is not a credentialPluginPolicy"))
                .hint("write AllowAll, DenyAll or Allowlist")),
        }
    }
}

fn allowlist(entries: Vec<AllowlistEntry>) -> Result<PluginPolicy, Problem> {
    if entries.is_empty() {
        let problem = Problem::new("the policy is Allowlist, but credentialPluginAllowlist is missing or empty");
        return Err(problem.hint("DenyAll allows no plugin"));
    }
    entries.into_iter().map(AllowlistEntry::program).collect::<Result<_, _>>().map(PluginPolicy::Allowlist)
}

impl AllowlistEntry {
    fn program(self) -> Result<PathBuf, Problem> {
        match (non_empty(self.name), non_empty(self.command)) {
            (Some(name), Some(command)) if name != command => {
                Err(Problem::new("an entry of credentialPluginAllowlist has a name and another command"))
            }
            (Some(program), _) | (_, Some(program)) => Ok(program.into()),
            (None, None) => Err(Problem::new("an entry of credentialPluginAllowlist names no plugin")),
        }
    }
}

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
    pub fn denial_reason(&self, program: &PluginProgram) -> Option<&'static str> {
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
