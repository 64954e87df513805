//! Combines the kubeconfig, the flags and a pod's environment into the settings of one connection. A flag wins over the
//! kubeconfig, and the pod's service account is used only if neither names a server.
//!
//! Compare kubernetes/client-go v0.34.0, `clientcmd.(*DeferredLoadingClientConfig).ClientConfig`. Where nothing is
//! configured, we report that, and do not try a default server.

use std::path::{Path, PathBuf};

use http::Uri;
use kube::config::{AuthInfo, Cluster, Kubeconfig};

use super::flags::ConnectionFlags;
use super::kubeconfig::NeededConfig;
use super::kubeconfig::{self, ChosenContext, ConfigReader};
use super::kuberc::Kuberc;
use super::{in_kube_folder, non_empty, variable};
use crate::model::problem::Problem;

/// Where to connect, and as whom.
pub struct Settings {
    pub flags: ConnectionFlags,
    pub needed: NeededConfig,
    pub context: Option<String>,
    /// Whether the server comes from the pod's environment, and not from the context.
    pub is_in_cluster: bool,
    pub namespace: String,
    pub(super) url: Uri,
    pub(super) cluster: Cluster,
    pub(super) user: AuthInfo,
    pub(super) kuberc: Kuberc,
    pub cache_dir: Option<PathBuf>,
}

impl Settings {
    pub fn load(flags: ConnectionFlags, read: ConfigReader) -> Result<Self, Problem> {
        let files = kubeconfig::files(&flags);
        let (config, names) = kubeconfig::merged(&files, read)?;
        let needed = NeededConfig::of(&files, &names, &config, &flags);
        let kuberc = Kuberc::load(&flags, read)?;
        Ok(Self { kuberc, needed, ..Self::resolve(flags, config, PodEnvironment::current())? })
    }

    fn resolve(flags: ConnectionFlags, config: Kubeconfig, pod: Option<PodEnvironment>) -> Result<Self, Problem> {
        let mut context = ChosenContext::pick(config, &flags)?;
        let names_no_server = context.cluster.server.is_none() && flags.server.is_none();
        let is_in_cluster = names_no_server && pod.is_some();
        if names_no_server && let Some(pod) = pod {
            context = pod.complete(context);
        }

        let ChosenContext { name, mut cluster, mut user, namespace } = context;
        flags.override_cluster(&mut cluster);
        flags.override_user(&mut user);

        Ok(Self {
            url: server_url(&cluster)?,
            namespace: non_empty(namespace).unwrap_or("default".into()),
            cache_dir: cache_dir(&flags),
            context: name,
            is_in_cluster,
            flags,
            cluster,
            user,
            kuberc: Kuberc::default(),
            needed: NeededConfig::default(),
        })
    }

    /// The server's address, without any password that it was written with.
    pub fn server(&self) -> String {
        let scheme = self.url.scheme_str().unwrap_or_default();
        let authority = self.url.authority().map_or("", |authority| authority.as_str());
        let host = authority.rsplit_once('@').map_or(authority, |(_login, host)| host);
        format!("{scheme}://{host}{}", self.url.path().trim_end_matches('/'))
    }

    pub fn kuberc_warning(&self) -> Option<String> {
        let problem = self.kuberc.ignored_because.as_ref()?;
        Some(format!("{}; its preferences are ignored", problem.message))
    }

    /// Whether asking again may give other credentials.
    pub fn can_renew_credentials(&self) -> bool {
        self.user.exec.is_some() || self.user.token_file.is_some()
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.url.scheme_str() == Some("https")
    }
}

/// An empty `--cache-dir` turns the cache off.
fn cache_dir(flags: &ConnectionFlags) -> Option<PathBuf> {
    match &flags.cache_dir {
        Some(folder) if folder == Path::new("") => None,
        Some(folder) => Some(folder.clone()),
        None => variable("KUBECACHEDIR").map(PathBuf::from).or_else(|| in_kube_folder("cache")),
    }
}

fn server_url(cluster: &Cluster) -> Result<Uri, Problem> {
    let Some(server) = &cluster.server else {
        let hint =
            "set KUBECONFIG, or pass --kubeconfig, --context or --server; -i FILE reads saved objects without one";
        return Err(Problem::new("no cluster is configured").hint(hint));
    };

    // kubectl treats an address without a scheme as plain HTTP, and so sends no credentials to it.
    let url = if server.contains("://") { server.clone() } else { format!("http://{server}") };
    match url.parse() {
        Ok(url) if is_web_address(&url) => Ok(url),
        _ => Err(Problem::new("the cluster's server is not a URL").hint("write it as https://HOST:PORT")),
    }
}

fn is_web_address(url: &Uri) -> bool {
    matches!(url.scheme_str(), Some("http" | "https")) && non_empty(url.host()).is_some()
}

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What Kubernetes tells a pod about its cluster.
///
/// Mirrors kubernetes/client-go v0.34.0, `clientcmd.(*inClusterClientConfig).Possible` and `rest.InClusterConfig`.
struct PodEnvironment {
    pub server: String,
    /// The folder with the service account's token, authority and namespace.
    pub account: PathBuf,
    pub namespace: Option<String>,
}

impl PodEnvironment {
    /// Returns `None` outside a pod, and in a pod without a service account token.
    pub fn current() -> Option<Self> {
        let host = variable("KUBERNETES_SERVICE_HOST")?;
        let port = variable("KUBERNETES_SERVICE_PORT")?;
        let account = PathBuf::from(SERVICE_ACCOUNT);
        if !account.join("token").is_file() {
            return None;
        }

        let host = if host.contains(':') { format!("[{host}]") } else { host };
        Some(Self { server: format!("https://{host}:{port}"), account, namespace: variable("POD_NAMESPACE") })
    }

    /// Fills in the pod's cluster and service account, for a context that names no server.
    pub fn complete(self, context: ChosenContext) -> ChosenContext {
        let cluster = Cluster {
            server: Some(self.server.clone()),
            certificate_authority: Some(self.account_file("ca.crt")),
            ..Cluster::default()
        };
        let user = AuthInfo { token_file: Some(self.account_file("token")), ..AuthInfo::default() };
        let namespace = context.namespace.or(self.namespace.clone()).or_else(|| self.mounted_namespace());

        ChosenContext { name: context.name, cluster, user, namespace }
    }

    fn account_file(&self, name: &str) -> String {
        self.account.join(name).display().to_string()
    }

    fn mounted_namespace(&self) -> Option<String> {
        let text = std::fs::read_to_string(self.account.join("namespace")).ok()?;
        Some(text.trim().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve_in_a_pod(flags: ConnectionFlags, config: &str) -> Result<Settings, Problem> {
        let account = tempfile::tempdir().unwrap();
        std::fs::write(account.path().join("namespace"), "team\n").unwrap();

        let server = "https://127.0.0.1:1".into();
        let pod = PodEnvironment { server, account: account.path().into(), namespace: None };
        Settings::resolve(flags, Kubeconfig::from_yaml(config).unwrap(), Some(pod))
    }

    #[test]
    fn a_pod_uses_its_service_account_when_nothing_else_is_configured() {
        let settings = resolve_in_a_pod(ConnectionFlags::default(), "{}").unwrap();

        assert_eq!(settings.server(), "https://127.0.0.1:1");
        assert_eq!(settings.namespace, "team");
        assert!(settings.is_in_cluster);
        assert!(settings.user.token_file.unwrap().ends_with("token"));
    }

    #[test]
    fn a_pod_prefers_its_kubeconfig() {
        let config = "{current-context: a, contexts: [{name: a, context: {cluster: a}}], \
                      clusters: [{name: a, cluster: {server: 'https://127.0.0.1:2'}}]}";
        let settings = resolve_in_a_pod(ConnectionFlags::default(), config).unwrap();

        assert_eq!(settings.server(), "https://127.0.0.1:2");
        assert_eq!(settings.user.token_file, None);
        assert!(!settings.is_in_cluster);
    }

    #[test]
    fn a_mistyped_context_does_not_fall_back_to_the_pod() {
        let flags = ConnectionFlags { context: Some("typo".into()), ..ConnectionFlags::default() };
        assert!(resolve_in_a_pod(flags, "{}").is_err());
    }
}
