//! Finds, reads and merges kubeconfig files, and picks the context, cluster and user to connect with.
//!
//! Mirrors kubernetes/client-go v0.34.0, `clientcmd.(*ClientConfigLoadingRules).Load`: `--kubeconfig` wins over
//! `KUBECONFIG`, which wins over `~/.kube/config`, and the first file to define a name wins. We never migrate or write
//! a file.

use std::env;
use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster, Kubeconfig};
use serde_json::Value;

use super::flags::{ConnectionFlags, given};
use super::{in_kube_folder, kubeconfig_format, non_empty};
use crate::model::problem::{Problem, abridged};

/// Reads a YAML or JSON file as kubectl would.
pub type ConfigReader = fn(&Path) -> Result<Value, Problem>;

/// What a kubeconfig defines, for completion.
pub struct KubeconfigNames {
    pub contexts: Vec<String>,
    pub clusters: Vec<String>,
    pub users: Vec<String>,
}

impl KubeconfigNames {
    pub fn load(flags: &ConnectionFlags, read: ConfigReader) -> Result<Self, Problem> {
        Ok(Self::of(&merged(&files(flags), read)?))
    }

    fn of(config: &Kubeconfig) -> Self {
        Self {
            contexts: config.contexts.iter().map(|named| named.name.clone()).collect(),
            clusters: config.clusters.iter().map(|named| named.name.clone()).collect(),
            users: config.auth_infos.iter().map(|named| named.name.clone()).collect(),
        }
    }
}

/// The files to read, as absolute paths. Only the one that `--kubeconfig` names has to exist.
pub fn files(flags: &ConnectionFlags) -> Vec<PathBuf> {
    let files = match &flags.kubeconfig {
        Some(explicit) if explicit != Path::new("") => vec![explicit.clone()],
        _ => default_files().into_iter().filter(|file| file.exists()).collect(),
    };
    files.into_iter().map(|file| std::path::absolute(&file).unwrap_or(file)).collect()
}

fn default_files() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG") {
        Some(list) if !list.is_empty() => env::split_paths(&list).collect(),
        _ => in_kube_folder("config").into_iter().collect(),
    }
}

pub fn merged(files: &[PathBuf], read: ConfigReader) -> Result<Kubeconfig, Problem> {
    files.iter().try_fold(Kubeconfig::default(), |earlier, file| {
        merge_file(earlier, file, read).map_err(|problem| problem.about(format!("kubeconfig {}", file.display())))
    })
}

fn merge_file(earlier: Kubeconfig, file: &Path, read: ConfigReader) -> Result<Kubeconfig, Problem> {
    let folder = file.parent().unwrap_or(file);
    let config = kubeconfig_format::decode(read(file)?, folder);

    // Do not pass on the decoder's own message. It would quote the value, which may be a credential.
    config.and_then(|config| earlier.merge(config).ok()).ok_or_else(|| {
        Problem::new("is not a valid kubeconfig").hint_to_run("kubectl config view", "says what is wrong with it")
    })
}

/// The parts of a kubeconfig that one connection uses.
pub struct ChosenContext {
    pub name: Option<String>,
    pub cluster: Cluster,
    pub user: AuthInfo,
    pub namespace: Option<String>,
}

impl ChosenContext {
    pub fn pick(config: Kubeconfig, flags: &ConnectionFlags) -> Result<Self, Problem> {
        let defined = KubeconfigNames::of(&config);
        let name = given(&flags.context).or(config.current_context);
        check_defined("context", name.clone(), &defined.contexts)?;
        check_defined("cluster", given(&flags.cluster), &defined.clusters)?;
        check_defined("user", given(&flags.user), &defined.users)?;

        let context = config.contexts.into_iter().find(|named| Some(&named.name) == name.as_ref());
        let context = context.and_then(|named| named.context).unwrap_or_default();

        let cluster_name = given(&flags.cluster).unwrap_or(context.cluster);
        let cluster = config.clusters.into_iter().find(|named| named.name == cluster_name);

        let user_name = given(&flags.user).or(context.user);
        let user = config.auth_infos.into_iter().find(|named| Some(&named.name) == user_name.as_ref());

        Ok(Self {
            name,
            cluster: cluster.and_then(|named| named.cluster).unwrap_or_default(),
            user: user.and_then(|named| named.auth_info).unwrap_or_default(),
            namespace: non_empty(context.namespace),
        })
    }
}

fn check_defined(what: &str, name: Option<String>, defined: &[String]) -> Result<(), Problem> {
    let Some(unknown) = name.filter(|name| !defined.contains(name)) else { return Ok(()) };

    let known = if defined.is_empty() { "none".into() } else { abridged(defined, 8) };
    Err(Problem::new(format!("{what} \"{unknown}\" is not in the kubeconfig")).hint(format!("it defines: {known}")))
}
