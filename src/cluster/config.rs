//! Resolves a kubeconfig and flags into one connection, by kubectl's rules.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::Uri;
use kube::config::{AuthInfo, Cluster, Kubeconfig};

use super::kubeconfig::{Names, Reader, kube_folder, load, set};
use crate::model::problem::{Problem, abridged};
use crate::model::value::from_base64;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// kubectl's connection flags.
#[derive(Clone, Default)]
pub struct Flags {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub impersonate_uid: Option<String>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: Option<String>,
    pub request_timeout: Option<Duration>,
    pub cache_dir: Option<PathBuf>,
    /// Objects in a page of a list. 0 asks for all at once.
    pub chunk_size: u32,
}

pub struct Settings {
    pub flags: Flags,
    /// The kubeconfig files that were read.
    pub files: Vec<PathBuf>,
    pub context: Option<String>,
    pub namespace: String,
    pub(super) url: Uri,
    pub(super) cluster: Cluster,
    pub(super) user: AuthInfo,
    pub(super) cache_dir: Option<PathBuf>,
}

impl Settings {
    pub fn load(flags: Flags, read: Reader) -> Result<Self, Problem> {
        let (config, files) = load(&flags, read)?;
        Self::resolve(flags, config, files, Pod::current())
    }

    fn resolve(flags: Flags, config: Kubeconfig, files: Vec<PathBuf>, pod: Option<Pod>) -> Result<Self, Problem> {
        let names = Names::of(&config);
        let context_name = set(flags.context.clone()).or(config.current_context);
        require("context", context_name.as_ref(), &names.contexts)?;
        require("cluster", set(flags.cluster.as_ref()), &names.clusters)?;
        require("user", set(flags.user.as_ref()), &names.users)?;
        let context = config.contexts.into_iter().find(|named| Some(&named.name) == context_name.as_ref());
        let context = context.and_then(|named| named.context).unwrap_or_default();
        let cluster_name = set(flags.cluster.clone()).unwrap_or(context.cluster);
        let user_name = set(flags.user.clone()).or(context.user);
        let cluster = config.clusters.into_iter().find(|named| named.name == cluster_name);
        let user = config.auth_infos.into_iter().find(|named| Some(&named.name) == user_name.as_ref());
        let mut cluster = cluster.and_then(|named| named.cluster).unwrap_or_default();
        let mut user = user.and_then(|named| named.auth_info).unwrap_or_default();
        let mut namespace = set(context.namespace);
        if let Some(pod) = pod.filter(|_| cluster.server.is_none() && flags.server.is_none()) {
            let file = |name| Some(pod.account.join(name).display().to_string());
            cluster = Cluster { server: Some(pod.server), certificate_authority: file("ca.crt"), ..Cluster::default() };
            user = AuthInfo { token_file: file("token"), ..AuthInfo::default() };
            let mounted = || std::fs::read_to_string(pod.account.join("namespace")).ok().map(|text| text.trim().into());
            namespace = namespace.or(pod.namespace).or_else(mounted);
        }
        apply_flags(&flags, &mut cluster, &mut user);
        let cache_dir = flags.cache_dir.clone().or_else(|| set(env::var("KUBECACHEDIR").ok()).map(PathBuf::from));
        Ok(Self {
            url: server_url(&cluster)?,
            namespace: set(namespace).unwrap_or("default".into()),
            cache_dir: cache_dir.or_else(|| Some(kube_folder()?.join("cache"))).filter(|dir| dir != Path::new("")),
            context: context_name,
            flags,
            files,
            cluster,
            user,
        })
    }

    /// The server's address, without any password that it was written with.
    pub fn server(&self) -> String {
        let host = self.url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        format!("{}://{host}{}", self.url.scheme_str().unwrap_or_default(), self.url.path().trim_end_matches('/'))
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.url.scheme_str() == Some("https")
    }
}

/// The surroundings of a process that runs in a pod.
struct Pod {
    server: String,
    account: PathBuf,
    namespace: Option<String>,
}

impl Pod {
    fn current() -> Option<Self> {
        let variable = |name| set(env::var(name).ok());
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let server =
            if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") };
        let account = PathBuf::from(SERVICE_ACCOUNT);
        account.join("token").is_file().then(|| Self { server, account, namespace: variable("POD_NAMESPACE") })
    }
}

fn require(what: &str, name: Option<&String>, defined: &[String]) -> Result<(), Problem> {
    match name.filter(|name| !defined.contains(name)) {
        None => Ok(()),
        Some(name) => {
            let known = if defined.is_empty() { "none".into() } else { abridged(defined, 8) };
            Err(Problem::new(format!("{what} \"{name}\" is not in the kubeconfig"))
                .hint(format!("it defines: {known}")))
        }
    }
}

fn apply_flags(flags: &Flags, cluster: &mut Cluster, user: &mut AuthInfo) {
    let flag = |value: &Option<String>| set(value.clone());
    if let Some(server) = flag(&flags.server) {
        (cluster.server, cluster.tls_server_name) = (Some(server), None);
    }
    cluster.tls_server_name = flag(&flags.tls_server_name).or(cluster.tls_server_name.take());
    if flags.insecure_skip_tls_verify || flag(&flags.certificate_authority).is_some() {
        cluster.insecure_skip_tls_verify = Some(flags.insecure_skip_tls_verify);
        (cluster.certificate_authority, cluster.certificate_authority_data) =
            (flag(&flags.certificate_authority), None);
    }
    if let Some(token) = flag(&flags.token) {
        (user.token, user.token_file) = (Some(token.into()), None);
    }
    if let Some(certificate) = flag(&flags.client_certificate) {
        (user.client_certificate, user.client_certificate_data) = (Some(certificate), None);
    }
    if let Some(key) = flag(&flags.client_key) {
        (user.client_key, user.client_key_data) = (Some(key), None);
    }
    user.impersonate = flag(&flags.impersonate).or(user.impersonate.take());
    user.impersonate_uid = flag(&flags.impersonate_uid).or(user.impersonate_uid.take());
    if !flags.impersonate_groups.is_empty() {
        user.impersonate_groups = Some(flags.impersonate_groups.clone());
    }
}

fn server_url(cluster: &Cluster) -> Result<Uri, Problem> {
    let server = cluster.server.as_deref().ok_or_else(|| {
        Problem::new("no cluster is configured").hint(
            "set KUBECONFIG, or pass --kubeconfig, --context or --server; -i FILE reads saved objects without one",
        )
    })?;
    // kubectl takes an address without a scheme for plain HTTP, and so sends it no credentials.
    let url = if server.contains("://") { server.into() } else { format!("http://{server}") };
    let usable =
        |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some_and(|h| !h.is_empty());
    url.parse()
        .ok()
        .filter(usable)
        .ok_or_else(|| Problem::new("the cluster's server is not a URL").hint("write it as https://HOST:PORT"))
}

/// A certificate or key that a kubeconfig gives inline or as a file.
pub(super) fn inline_or_file(what: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, Problem> {
    match (data, file) {
        (Some(_), Some(_)) => {
            Err(Problem::new(format!("the kubeconfig has both {what} and {what}-data")).hint("remove one"))
        }
        (Some(data), None) => from_base64(data)
            .map(Some)
            .ok_or_else(|| Problem::new(format!("the kubeconfig's {what}-data is not base64"))),
        (None, Some(file)) => std::fs::read(file)
            .map(Some)
            .map_err(|error| Problem::new(format!("{what} {file} cannot be read: {error}"))),
        (None, None) => Ok(None),
    }
}

#[test]
fn a_pod_uses_its_service_account_only_when_nothing_else_is_configured() {
    let account = tempfile::tempdir().unwrap();
    std::fs::write(account.path().join("namespace"), "team\n").unwrap();
    let resolve = |flags, config| {
        let pod = Pod { server: "https://127.0.0.1:1".into(), account: account.path().into(), namespace: None };
        Settings::resolve(flags, Kubeconfig::from_yaml(config).unwrap(), Vec::new(), Some(pod))
    };
    let settings = resolve(Flags::default(), "{}").unwrap();
    assert_eq!((settings.server().as_str(), settings.namespace.as_str()), ("https://127.0.0.1:1", "team"));
    assert!(settings.user.token_file.unwrap().ends_with("token"));
    let configured = "{current-context: a, contexts: [{name: a, context: {cluster: a}}], \
                      clusters: [{name: a, cluster: {server: 'https://127.0.0.1:2'}}]}";
    let settings = resolve(Flags::default(), configured).unwrap();
    assert_eq!((settings.server().as_str(), settings.user.token_file), ("https://127.0.0.1:2", None));
    assert!(resolve(Flags { context: Some("typo".into()), ..Flags::default() }, "{}").is_err());
}
