//! Declares kubectl's connection flags for clap, and converts them into the store's [`ConnectionFlags`].

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args};

use crate::model::duration;
use crate::store::connection::ConnectionFlags;

#[derive(Args, Clone)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArguments {
    /// The kubeconfig file to use
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kuberc file, for its policy on credential plugins [default: ~/.kube/kuberc]
    #[arg(long, value_name = "FILE")]
    kuberc: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig cluster to use
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The address of the API server
    #[arg(short, long, value_name = "URL")]
    server: Option<String>,
    /// A bearer token for the API server
    #[arg(long)]
    token: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", value_name = "USER")]
    impersonate: Option<String>,
    /// A group to impersonate; repeatable
    #[arg(long, value_name = "GROUP")]
    as_group: Vec<String>,
    /// The UID to impersonate
    #[arg(long, value_name = "UID")]
    as_uid: Option<String>,
    /// Extra information on the user to impersonate; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    as_user_extra: Vec<String>,
    /// The certificate authority's file
    #[arg(long, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// The client certificate's file
    #[arg(long, value_name = "FILE")]
    client_certificate: Option<String>,
    /// The client key's file
    #[arg(long, value_name = "FILE")]
    client_key: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, hide_possible_values = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The name to expect in the server's certificate
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Ask the server not to compress its answers
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, hide_possible_values = true)]
    disable_compression: Option<bool>,
    /// How long one request may take, such as 10s or 2m
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    request_timeout: Option<Duration>,
    /// The cache folder [default: ~/.kube/cache]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<std::ffi::OsString>,
    /// Objects in each page of a list; 0 for one page [default: 500, and up to 2000 if they are small]
    #[arg(long, value_name = "N")]
    chunk_size: Option<u32>,
    /// Log each request, without credentials; a level is optional
    #[arg(short = 'v', long = "v", value_name = "LEVEL")]
    pub verbosity: Option<u8>,
}

fn key_and_value(text: &str) -> Result<String, &'static str> {
    match text.split_once('=') {
        Some((key, _)) if !key.is_empty() => Ok(text.into()),
        _ => Err("expected KEY=VALUE"),
    }
}

impl From<ConnectionArguments> for ConnectionFlags {
    fn from(flags: ConnectionArguments) -> Self {
        Self {
            kubeconfig: flags.kubeconfig,
            kuberc: flags.kuberc,
            context: flags.context,
            cluster: flags.cluster,
            user: flags.user,
            server: flags.server,
            token: flags.token,
            impersonate: flags.impersonate,
            impersonate_groups: flags.as_group,
            impersonate_uid: flags.as_uid,
            impersonate_extra: flags.as_user_extra,
            certificate_authority: flags.certificate_authority,
            client_certificate: flags.client_certificate,
            client_key: flags.client_key,
            insecure_skip_tls_verify: flags.insecure_skip_tls_verify == Some(true),
            tls_server_name: flags.tls_server_name,
            disable_compression: flags.disable_compression == Some(true),
            request_timeout: flags.request_timeout,
            cache_dir: flags.cache_dir.map(PathBuf::from),
            chunk_size: flags.chunk_size,
        }
    }
}
