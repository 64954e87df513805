//! Finds, reads and merges kubeconfig files.

use std::env;
use std::path::{Path, PathBuf};

use kube::config::Kubeconfig;
use serde_json::{Map, Value, json};

use super::config::Flags;
use crate::model::object::map_at;
use crate::model::problem::Problem;

/// Reads a YAML or JSON file as kubectl would.
pub type Reader = fn(&Path) -> Result<Value, Problem>;

/// What a kubeconfig defines, for completion.
pub struct Names {
    pub contexts: Vec<String>,
    pub clusters: Vec<String>,
    pub users: Vec<String>,
}

impl Names {
    pub fn load(flags: &Flags, read: Reader) -> Result<Self, Problem> {
        Ok(Self::of(&load(flags, read)?.0))
    }

    pub fn of(config: &Kubeconfig) -> Self {
        Self {
            contexts: config.contexts.iter().map(|named| named.name.clone()).collect(),
            clusters: config.clusters.iter().map(|named| named.name.clone()).collect(),
            users: config.auth_infos.iter().map(|named| named.name.clone()).collect(),
        }
    }
}

/// To kubectl, an empty string is no value.
pub fn set<T: AsRef<str>>(text: Option<T>) -> Option<T> {
    text.filter(|text| !text.as_ref().is_empty())
}

pub fn kube_folder() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".kube"))
}

pub fn load(flags: &Flags, read: Reader) -> Result<(Kubeconfig, Vec<PathBuf>), Problem> {
    let mut files: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => kube_folder().map(|folder| folder.join("config")).into_iter().collect(),
    };
    files.retain(|file| file.exists());
    if let Some(explicit) = flags.kubeconfig.clone().filter(|file| file != Path::new("")) {
        files = vec![explicit];
    }
    let mut merged = Kubeconfig::default();
    for file in &mut files {
        *file = std::path::absolute(&file).unwrap_or_else(|_| file.clone());
        let config = read(file).and_then(|value| typed(value, file.parent().unwrap_or(file)));
        let merging = config.and_then(|config| merged.merge(config).map_err(|_| invalid()));
        merged = merging.map_err(|problem| problem.about(format!("kubeconfig {}", file.display())))?;
    }
    Ok((merged, files))
}

/// A decoder's own message would quote the value, which may be a credential.
fn invalid() -> Problem {
    Problem::new("is not a valid kubeconfig").hint("check it with `kubectl config view`")
}

/// kube's types demand fields that kubectl does not, and take an empty string for a value. So the
/// document is first brought into the form on which the two agree.
fn typed(mut document: Value, folder: &Path) -> Result<Kubeconfig, Problem> {
    if !(document.is_object() || document.is_null()) {
        return Err(invalid());
    }
    let mut config = json!({"current-context": document["current-context"]});
    for (list, key) in [("clusters", "cluster"), ("users", "user"), ("contexts", "context")] {
        let mut named = document[list].take();
        drop_unset(&mut named);
        for entry in named.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            entry.entry("name").or_insert("".into());
            map_at(entry, key, |fields| complete(key, fields, folder));
        }
        config[list] = named;
    }
    let mut config: Kubeconfig = serde_json::from_value(config).map_err(|_| invalid())?;
    config.current_context = set(config.current_context);
    Ok(config)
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

fn complete(what: &str, fields: &mut Map<String, Value>, folder: &Path) {
    let resolve =
        |path: &mut Value| *path = folder.join(path.as_str().unwrap_or_default()).display().to_string().into();
    if what == "context" {
        fields.entry("cluster").or_insert("".into());
    }
    for (name, value) in fields {
        match (name.as_str(), value) {
            ("certificate-authority" | "client-certificate" | "client-key" | "tokenFile", path) => resolve(path),
            ("extensions", Value::Array(all)) => {
                all.retain(|one| one["name"].is_string() && !one["extension"].is_null())
            }
            // A bare name is looked up on PATH.
            ("exec", plugin)
                if plugin["command"].as_str().is_some_and(|path| path.contains(std::path::is_separator)) =>
            {
                resolve(&mut plugin["command"]);
            }
            _ => {}
        }
    }
}
