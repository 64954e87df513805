//! The flags with which a printed command reaches the cluster that this run reached.

use std::path::{Path, PathBuf};

use crate::cluster::{ConnectionFlags, Settings};
use crate::report::{Aim, Kubeconfigs};

/// The context is named even if it is the current one, which may have changed by the time a command is pasted.
pub fn at_cluster(settings: &Settings) -> Aim {
    let server = settings.flags.server.as_ref().map(|_| settings.server());
    let flags = ConnectionFlags { context: settings.context.clone(), server, ..settings.flags.clone() };
    let context = settings.context.clone().filter(|name| !name.is_empty() && !settings.is_in_cluster);
    Aim { context, ..aim(&flags, kubeconfigs(&settings.files)) }
}

/// Saved objects say nothing of their cluster, so only what the user typed is passed on.
pub fn as_typed(flags: &ConnectionFlags) -> Aim {
    let server = flags.server.as_deref().map(without_password);
    let named = flags.kubeconfig.as_ref().map_or(Kubeconfigs::None, |file| Kubeconfigs::One(absolute(file)));
    aim(&ConnectionFlags { server, ..flags.clone() }, named)
}

fn aim(flags: &ConnectionFlags, kubeconfigs: Kubeconfigs) -> Aim {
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
    Aim { kubeconfigs, flags: given.collect(), needs_token: flags.token.is_some(), ..Aim::default() }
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
