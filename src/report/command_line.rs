//! [`ClusterFlags`], which make a command that we print reach the same cluster as this run, as the same user. They
//! never hold a credential.

use std::path::{Path, PathBuf};

use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::store::connection::{ConnectionFlags, Settings};

/// Stops a pasted command if TOKEN is not set. With an empty token it would silently run as another user.
const TOKEN_FLAG: &str = r#"--token="${TOKEN:?}""#;

/// The connection flags to add to a printed command.
#[derive(Clone, Default)]
pub struct ClusterFlags {
    pub kubeconfigs: Kubeconfigs,
    /// Names without dashes, and values.
    pub flags: Vec<(&'static str, String)>,
    /// The cluster was reached with `--token`, which is not written down.
    pub needs_token: bool,
    /// The kubeconfig context that was read. Saved objects and a pod's own cluster have none.
    pub context: Option<String>,
    /// The file that is named has no other context. A script names it all the same, since that may be kept for long.
    is_context_implied: bool,
    /// The file given with `--config`. Our own commands need it to come to the same verdict.
    pub config: Option<String>,
    /// The values of `--class`, for the same reason.
    pub classes: Vec<String>,
}

/// The kubeconfig files that this run needed.
#[derive(Clone, Default)]
pub enum Kubeconfigs {
    #[default]
    None,
    /// The file that kubectl reads when none is named.
    Default(String),
    One(String),
    /// A value for KUBECONFIG, which unlike the flag can name several files.
    Several(String),
}

impl ClusterFlags {
    /// For a run against a cluster. Even the current context is named, since it may change before a command is pasted,
    /// unless the command names a file that has no other.
    pub fn of_connection(settings: &Settings) -> Self {
        let server = settings.flags.server.as_ref().map(|_| settings.server());
        let flags = ConnectionFlags { context: settings.context.clone(), server, ..settings.flags.clone() };
        let context = settings.context.clone().filter(|name| !name.is_empty() && !settings.is_in_cluster);
        let kubeconfigs = kubeconfigs(&settings.needed.files);
        let is_context_implied = settings.needed.has_one_context && matches!(kubeconfigs, Kubeconfigs::One(_));
        ClusterFlags { context, is_context_implied, ..cluster_flags(&flags, kubeconfigs) }
    }

    /// For a run on saved objects. They do not say which cluster they are from, so only the flags that the user gave
    /// are passed on.
    pub fn as_given(flags: &ConnectionFlags) -> Self {
        let server = flags.server.as_deref().map(without_password);
        let named = flags.kubeconfig.as_ref().map_or(Kubeconfigs::None, |file| Kubeconfigs::One(absolute(file)));
        cluster_flags(&ConnectionFlags { server, ..flags.clone() }, named)
    }

    /// Whether a command with these flags goes to whichever cluster is current.
    pub fn is_empty(&self) -> bool {
        self.flags.is_empty() && matches!(self.kubeconfigs, Kubeconfigs::None)
    }

    /// The flags, already quoted, that only our own commands take.
    pub fn own_flags(&self) -> Vec<String> {
        let config = self.config.iter().map(|file| format!("--config={file}"));
        config.chain(self.classes.iter().map(|rule| format!("--class={rule}"))).map(|flag| quote(&flag)).collect()
    }

    /// Adds the flags to a kubectl command that is already quoted. The result is for the shell that ran us.
    pub fn command(&self, command: &str) -> String {
        let line = Self { flags: self.needed_flags().cloned().collect(), ..self.clone() }
            .with_flags(command, &self.kubeconfigs);
        if self.needs_token { format!("{line} {TOKEN_FLAG}") } else { line }
    }

    /// The same for a script, which may run in any environment and is given a token as an argument.
    pub fn script_command(&self, command: &str) -> String {
        match &self.kubeconfigs {
            Kubeconfigs::Default(file) => self.with_flags(command, &Kubeconfigs::One(file.clone())),
            named => self.with_flags(command, named),
        }
    }

    /// For a command of ours that a script runs. It cannot take the script's arguments, which are kubectl's.
    pub fn nested_command(&self, command: &str) -> String {
        let line = self.script_command(command);
        if self.needs_token { format!("{line} {TOKEN_FLAG}") } else { line }
    }

    /// For a program that has other names for the flags. `None` if it lacks one that is needed.
    pub fn renamed_command(&self, command: &str, name_for: fn(&str) -> Option<&'static str>) -> Option<String> {
        let flags = self.needed_flags().map(|(name, value)| Some((name_for(name)?, value.clone())));
        let line = Self { flags: flags.collect::<Option<_>>()?, needs_token: false, ..self.clone() }.command(command);
        if self.needs_token {
            Some(format!("{line} {}", TOKEN_FLAG.replacen("token", name_for("token")?, 1)))
        } else {
            Some(line)
        }
    }

    fn needed_flags(&self) -> impl Iterator<Item = &(&'static str, String)> {
        self.flags.iter().filter(|(name, _)| !(self.is_context_implied && *name == "context"))
    }

    fn with_flags(&self, command: &str, kubeconfigs: &Kubeconfigs) -> String {
        let mut line = match kubeconfigs {
            Kubeconfigs::None | Kubeconfigs::Default(_) => command.into(),
            Kubeconfigs::One(file) => format!("{command} {}", quote(&format!("--kubeconfig={file}"))),
            Kubeconfigs::Several(files) => format!("KUBECONFIG={} {command}", quote(files)),
        };
        for (name, value) in &self.flags {
            line += &format!(" {}", quote(&format!("--{name}={value}")));
        }
        line
    }

    /// Adds the flags to the command in a problem's hint.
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
    // With KUBECONFIG set, kubectl has no default file.
    let default_file =
        std::env::home_dir().filter(|_| std::env::var_os("KUBECONFIG").is_none()).map(|home| home.join(".kube/config"));
    match files {
        [] => Kubeconfigs::None,
        [only] if Some(only) == default_file.as_ref() => Kubeconfigs::Default(absolute(only)),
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
