//! From kubectl's flags and kubeconfig to a client that is logged in.

mod connector;
mod credentials;
mod exec_plugin;
mod flags;
mod impersonation;
mod kubeconfig;
mod kubeconfig_format;
mod kuberc;
mod login;
mod pem;
mod plugin_policy;
mod pod;
mod proxy;
mod settings;
mod tls;
mod verifier;

pub use self::flags::ConnectionFlags;
pub use self::kubeconfig::KubeconfigNames;
pub use self::login::{LoggedInClient, Login};
pub use self::settings::Settings;

/// To kubectl, an empty string is no value.
fn non_empty<T: AsRef<str>>(text: Option<T>) -> Option<T> {
    text.filter(|text| !text.as_ref().is_empty())
}

fn variable(name: &str) -> Option<String> {
    non_empty(std::env::var(name).ok())
}

/// `name` in kubectl's folder.
fn in_kube_folder(name: &str) -> Option<std::path::PathBuf> {
    Some(std::env::home_dir()?.join(".kube").join(name))
}
