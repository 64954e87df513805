//! Finds, reads and merges kubeconfig files, and picks the context, cluster and user to connect with.
//!
//! Mirrors kubernetes/client-go v0.34.0, `clientcmd.(*ClientConfigLoadingRules).Load`: `--kubeconfig` wins over
//! `KUBECONFIG`, which wins over `~/.kube/config`, and the first file to define a name wins. We never migrate or write
//! a file.

use std::env;
use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster, Kubeconfig};
use serde_json::{Map, Value, json};

use super::flags::{ConnectionFlags, given};
use super::{in_kube_folder, non_empty};
use crate::model::object::map_at;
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
    let config = decode(read(file)?, folder);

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

/// Each list of named entries, and the key under which an entry has its fields.
const SECTIONS: [(&str, &str); 3] = [("clusters", "cluster"), ("users", "user"), ("contexts", "context")];

/// Decodes one kubeconfig into kube's types, with relative paths resolved against `folder`. `None` if it is not valid.
///
/// kube is stricter than kubectl: it requires some fields that kubectl does not, and it treats an empty string as a
/// value. So the document is first normalised, until both would read it in the same way.
fn decode(mut document: Value, folder: &Path) -> Option<Kubeconfig> {
    if !(document.is_object() || document.is_null()) {
        return None;
    }

    let mut normalised = json!({"current-context": document["current-context"]});
    for (section, key) in SECTIONS {
        let mut entries = document[section].take();
        drop_unset(&mut entries);
        for entry in entries.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            complete_entry(entry, key, folder);
        }
        normalised[section] = entries;
    }

    let mut config: Kubeconfig = serde_json::from_value(normalised).ok()?;
    config.current_context = non_empty(config.current_context);
    Some(config)
}

fn drop_unset(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        Value::Object(fields) => fields.retain(|name, value| {
            // An extension is passed to a credential plugin as it is.
            if name != "extension" {
                drop_unset(value);
            }
            !value.is_null() && value != ""
        }),
        _ => {}
    }
}

fn complete_entry(entry: &mut Map<String, Value>, key: &str, folder: &Path) {
    entry.entry("name").or_insert("".into());
    map_at(entry, key, |fields| {
        if key == "context" {
            fields.entry("cluster").or_insert("".into());
        }
        for (name, value) in fields {
            complete_field(name, value, folder);
        }
    });
}

fn complete_field(name: &str, value: &mut Value, folder: &Path) {
    match (name, value) {
        ("certificate-authority" | "client-certificate" | "client-key" | "tokenFile", path) => {
            make_absolute(path, folder)
        }
        ("extensions", Value::Array(extensions)) => extensions.retain(is_complete_extension),
        ("exec", plugin) if is_path(&plugin["command"]) => make_absolute(&mut plugin["command"], folder),
        _ => {}
    }
}

fn is_complete_extension(extension: &Value) -> bool {
    extension["name"].is_string() && !extension["extension"].is_null()
}

/// Whether the command has a folder in it. A bare name is looked up on PATH instead.
fn is_path(command: &Value) -> bool {
    command.as_str().is_some_and(|command| command.contains(std::path::is_separator))
}

fn make_absolute(path: &mut Value, folder: &Path) {
    let absolute = folder.join(path.as_str().unwrap_or_default());
    *path = absolute.display().to_string().into();
}
