//! In-cluster configuration. When the plugin runs in a pod and no server is configured, it connects to the pod's own
//! cluster with the pod's service account.
//!
//! Mirrors kubernetes/client-go v0.34.0, `clientcmd.(*inClusterClientConfig).Possible` and `rest.InClusterConfig`.

use std::path::PathBuf;

use kube::config::{AuthInfo, Cluster};

use super::kubeconfig::ChosenContext;
use super::variable;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What Kubernetes tells a pod about its cluster.
pub struct PodEnvironment {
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
