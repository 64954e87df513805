//! Turns kubectl's flags and kubeconfig into an authenticated HTTP client, so that the plugin connects wherever kubectl
//! does.
//!
//! [`Settings`] resolves the kubeconfig, kuberc and flags, and touches no network. [`Login`] then gets the credentials,
//! and has `client.rs` build a client with the right TLS and proxy.

mod client;
mod credentials;
mod flags;
mod kubeconfig;
mod kuberc;
mod login;
mod pem;
mod proxy;
mod settings;
mod tls;

pub use self::flags::ConnectionFlags;
pub use self::kubeconfig::KubeconfigNames;
pub use self::login::{LoggedInClient, Login};
pub use self::settings::Settings;

/// kubectl treats an empty string as an unset value.
fn non_empty<T: AsRef<str>>(text: Option<T>) -> Option<T> {
    text.filter(|text| !text.as_ref().is_empty())
}

/// An environment variable, unless it is unset or empty.
fn variable(name: &str) -> Option<String> {
    non_empty(std::env::var(name).ok())
}

/// The path `~/.kube/NAME`.
fn in_kube_folder(name: &str) -> Option<std::path::PathBuf> {
    Some(std::env::home_dir()?.join(".kube").join(name))
}
