//! The values of kubectl's connection flags, and how they override the cluster and the user of a kubeconfig.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use kube::config::{AuthInfo, Cluster};

use super::non_empty;

/// kubectl's connection flags, free of the argument parser.
#[derive(Clone, Default)]
pub struct ConnectionFlags {
    pub kubeconfig: Option<PathBuf>,
    pub kuberc: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub impersonate_uid: Option<String>,
    /// Each is `KEY=VALUE`, and a key may repeat.
    pub impersonate_extra: Vec<String>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: Option<String>,
    pub disable_compression: bool,
    pub request_timeout: Option<Duration>,
    pub cache_dir: Option<PathBuf>,
    /// Objects in a page of a list. 0 asks for all at once, and `None` leaves the choice to us.
    pub chunk_size: Option<u32>,
}

impl ConnectionFlags {
    pub(super) fn override_cluster(&self, cluster: &mut Cluster) {
        if let Some(server) = given(&self.server) {
            cluster.server = Some(server);
            cluster.tls_server_name = None;
        }
        if let Some(name) = given(&self.tls_server_name) {
            cluster.tls_server_name = Some(name);
        }
        if self.disable_compression {
            cluster.disable_compression = Some(true);
        }

        // Either flag replaces the kubeconfig's certificate authority and its insecure-skip-tls-verify.
        let authority = given(&self.certificate_authority);
        if self.insecure_skip_tls_verify || authority.is_some() {
            cluster.insecure_skip_tls_verify = Some(self.insecure_skip_tls_verify);
            cluster.certificate_authority = authority;
            cluster.certificate_authority_data = None;
        }
    }

    pub(super) fn override_user(&self, user: &mut AuthInfo) {
        if let Some(token) = given(&self.token) {
            user.token = Some(token.into());
            user.token_file = None;
        }
        if let Some(certificate) = given(&self.client_certificate) {
            user.client_certificate = Some(certificate);
            user.client_certificate_data = None;
        }
        if let Some(key) = given(&self.client_key) {
            user.client_key = Some(key);
            user.client_key_data = None;
        }

        if let Some(name) = given(&self.impersonate) {
            user.impersonate = Some(name);
        }
        if let Some(uid) = given(&self.impersonate_uid) {
            user.impersonate_uid = Some(uid);
        }
        if !self.impersonate_groups.is_empty() {
            user.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        for (key, values) in self.extra_by_key() {
            user.impersonate_user_extra.get_or_insert_default().insert(key, values);
        }
    }

    fn extra_by_key(&self) -> HashMap<String, Vec<String>> {
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (key, value) in self.impersonate_extra.iter().filter_map(|pair| pair.split_once('=')) {
            by_key.entry(key.into()).or_default().push(value.into());
        }
        by_key
    }
}

/// A flag's value, unless it is empty.
pub(super) fn given(flag: &Option<String>) -> Option<String> {
    non_empty(flag.clone())
}
