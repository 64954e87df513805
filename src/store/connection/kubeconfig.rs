//! Finds, reads and merges kubeconfig files, and picks the context, cluster and user to connect with.
//!
//! Mirrors kubernetes/client-go v0.34.0, `clientcmd.(*ClientConfigLoadingRules).Load`: `--kubeconfig` wins over
//! `KUBECONFIG`, which wins over `~/.kube/config`, and the first file to define a name wins. We never migrate or write
//! a file.

use std::collections::BTreeSet;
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

/// What a kubeconfig defines.
pub struct KubeconfigNames {
    current_context: Option<String>,
    pub contexts: Vec<String>,
    pub clusters: Vec<String>,
    pub users: Vec<String>,
}

impl KubeconfigNames {
    pub fn load(flags: &ConnectionFlags, read: ConfigReader) -> Result<Self, Problem> {
        Ok(Self::of(&merged(&files(flags), read)?.0))
    }

    fn of(config: &Kubeconfig) -> Self {
        Self {
            current_context: config.current_context.clone(),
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

/// Also returns what each of the files defines.
pub fn merged(files: &[PathBuf], read: ConfigReader) -> Result<(Kubeconfig, Vec<KubeconfigNames>), Problem> {
    let mut names = Vec::new();
    let config = files.iter().try_fold(Kubeconfig::default(), |earlier, file| {
        let about_file = |problem: Problem| problem.about(format!("kubeconfig {}", file.display()));
        let config = decode(read(file).map_err(about_file)?, file.parent().unwrap_or(file));
        names.extend(config.iter().map(KubeconfigNames::of));

        // Do not pass on the decoder's own message. It would quote the value, which may be a credential.
        config.and_then(|config| earlier.merge(config).ok()).ok_or_else(|| {
            let problem = Problem::new("is not a valid kubeconfig");
            about_file(problem.hint_to_run("kubectl config view", "says what is wrong with it"))
        })
    })?;
    Ok((config, names))
}

/// The least that names a connection's cluster and user in the kubeconfig.
#[derive(Default)]
pub struct NeededConfig {
    /// The files that define its context, cluster and user.
    pub files: Vec<PathBuf>,
    /// They have no other context, and make this one current.
    pub has_one_context: bool,
}

impl NeededConfig {
    pub fn of(files: &[PathBuf], names: &[KubeconfigNames], config: &Kubeconfig, flags: &ConnectionFlags) -> Self {
        let name = given(&flags.context).or(config.current_context.clone());
        let context = config.contexts.iter().find(|named| Some(&named.name) == name.as_ref());
        let context = context.and_then(|named| named.context.clone()).unwrap_or_default();
        let (cluster, user) = (given(&flags.cluster).or(Some(context.cluster)), given(&flags.user).or(context.user));

        let first_with = |name: &Option<String>, section: fn(&KubeconfigNames) -> &Vec<String>| {
            names.iter().position(|file| name.as_ref().is_some_and(|name| section(file).contains(name)))
        };
        let Some(with_context) = first_with(&name, |file| &file.contexts) else {
            return Self { files: files.to_vec(), has_one_context: false };
        };
        let others = [first_with(&cluster, |file| &file.clusters), first_with(&user, |file| &file.users)];
        let needed: BTreeSet<_> = others.into_iter().flatten().chain([with_context]).collect();

        let own = &names[with_context];
        Self {
            has_one_context: needed.len() == 1 && own.contexts.len() == 1 && own.current_context == name,
            files: needed.into_iter().map(|position| files[position].clone()).collect(),
        }
    }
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
