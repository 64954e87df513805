//! How every command that we print reaches the cluster that was read, as the same user. It holds no credential.
//!
//! The flags with which a printed command reaches the cluster that this run reached.

use std::path::{Path, PathBuf};

use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::store::connection::{ConnectionFlags, Settings};

/// It stops a pasted command, where an empty token would quietly run it as someone else.
const TOKEN_FLAG: &str = r#"--token="${TOKEN:?}""#;

#[derive(Clone, Default)]
pub struct ClusterFlags {
    pub kubeconfigs: Kubeconfigs,
    /// Names without dashes, and values.
    pub flags: Vec<(&'static str, String)>,
    /// The cluster was reached with `--token`, which is not written down.
    pub needs_token: bool,
    /// The kubeconfig context that was read. Saved objects and a pod's own cluster have none.
    pub context: Option<String>,
    /// The file given with `--config`, without which our own commands would judge otherwise.
    pub config: Option<String>,
}

#[derive(Clone, Default)]
pub enum Kubeconfigs {
    #[default]
    None,
    /// The file that kubectl reads when none is named.
    Usual(String),
    One(String),
    /// A value for KUBECONFIG, which unlike the flag can name several files.
    Several(String),
}

impl ClusterFlags {
    /// The context is named even if it is the current one, which may have changed by the time a command is pasted.
    pub fn of_connection(settings: &Settings) -> Self {
        let server = settings.flags.server.as_ref().map(|_| settings.server());
        let flags = ConnectionFlags { context: settings.context.clone(), server, ..settings.flags.clone() };
        let context = settings.context.clone().filter(|name| !name.is_empty() && !settings.is_in_cluster);
        ClusterFlags { context, ..cluster_flags(&flags, kubeconfigs(&settings.files)) }
    }

    /// Saved objects say nothing of their cluster, so only what the user typed is passed on.
    pub fn as_given(flags: &ConnectionFlags) -> Self {
        let server = flags.server.as_deref().map(without_password);
        let named = flags.kubeconfig.as_ref().map_or(Kubeconfigs::None, |file| Kubeconfigs::One(absolute(file)));
        cluster_flags(&ConnectionFlags { server, ..flags.clone() }, named)
    }

    pub fn is_empty(&self) -> bool {
        self.flags.is_empty() && matches!(self.kubeconfigs, Kubeconfigs::None)
    }

    /// `command` is a kubectl command, already quoted, for pasting into the shell that ran us.
    pub fn command(&self, command: &str) -> String {
        let line = self.spell(command, &self.kubeconfigs);
        if self.needs_token { format!("{line} {TOKEN_FLAG}") } else { line }
    }

    /// The same for a script, which may run in any environment and is given a token as an argument.
    pub fn script_command(&self, command: &str) -> String {
        match &self.kubeconfigs {
            Kubeconfigs::Usual(file) => self.spell(command, &Kubeconfigs::One(file.clone())),
            named => self.spell(command, named),
        }
    }

    fn spell(&self, command: &str, kubeconfigs: &Kubeconfigs) -> String {
        let mut line = match kubeconfigs {
            Kubeconfigs::None | Kubeconfigs::Usual(_) => command.into(),
            Kubeconfigs::One(file) => format!("{command} {}", quote(&format!("--kubeconfig={file}"))),
            Kubeconfigs::Several(files) => format!("KUBECONFIG={} {command}", quote(files)),
        };
        for (name, value) in &self.flags {
            line += &format!(" {}", quote(&format!("--{name}={value}")));
        }
        line
    }

    /// Aims the command in a problem's hint.
    pub fn add_to_hint(&self, problem: Problem) -> Problem {
        Problem { command: problem.command.map(|command| self.command(&command)), ..problem }
    }
}

fn cluster_flags(flags: &ConnectionFlags, kubeconfigs: Kubeconfigs) -> ClusterFlags {
    let file = |path: &Option<String>| path.as_ref().filter(|path| !path.is_empty()).map(absolute);
    let mut all = vec![
        ("kuberc", flags.kuberc.as_ref().map(absolute)),
        ("context", flags.context.clone()),
        ("cluster", flags.cluster.clone()),
        ("user", flags.user.clone()),
        ("server", flags.server.clone()),
        ("tls-server-name", flags.tls_server_name.clone()),
        ("certificate-authority", file(&flags.certificate_authority)),
        ("client-certificate", file(&flags.client_certificate)),
        ("client-key", file(&flags.client_key)),
        ("insecure-skip-tls-verify", flags.insecure_skip_tls_verify.then(|| "true".into())),
        ("as", flags.impersonate.clone()),
        ("as-uid", flags.impersonate_uid.clone()),
    ];
    all.extend(flags.impersonate_groups.iter().map(|group| ("as-group", Some(group.clone()))));
    all.extend(flags.impersonate_extra.iter().map(|extra| ("as-user-extra", Some(extra.clone()))));

    let given = all.into_iter().filter_map(|(name, value)| Some((name, value?)));
    ClusterFlags { kubeconfigs, flags: given.collect(), needs_token: flags.token.is_some(), ..ClusterFlags::default() }
}

fn kubeconfigs(files: &[PathBuf]) -> Kubeconfigs {
    // With KUBECONFIG set, even the usual file is read only where it is named.
    let usual =
        std::env::home_dir().filter(|_| std::env::var_os("KUBECONFIG").is_none()).map(|home| home.join(".kube/config"));
    match files {
        [] => Kubeconfigs::None,
        [only] if Some(only) == usual.as_ref() => Kubeconfigs::Usual(absolute(only)),
        [only] => Kubeconfigs::One(absolute(only)),
        several => {
            Kubeconfigs::Several(std::env::join_paths(several).unwrap_or_default().to_string_lossy().into_owned())
        }
    }
}

pub fn absolute(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}

fn without_password(server: &str) -> String {
    let Some((login, address)) = server.rsplit_once('@') else { return server.into() };
    login.split_once("://").map_or(address.into(), |(scheme, _)| format!("{scheme}://{address}"))
}
