//! Finds, reads and merges kubeconfig files.

use std::env;
use std::path::{Path, PathBuf};

use kube::config::{Kubeconfig, KubeconfigError};

use super::config::Flags;
use crate::model::problem::Problem;

/// What a kubeconfig defines, for completion.
pub struct Names {
    pub contexts: Vec<String>,
    pub clusters: Vec<String>,
    pub users: Vec<String>,
}

impl Names {
    pub fn load(flags: &Flags) -> Result<Self, Problem> {
        Ok(Self::of(&load(flags)?.0))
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

pub fn load(flags: &Flags) -> Result<(Kubeconfig, Vec<PathBuf>), Problem> {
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
        let unusable = |error| unusable(error).about(format!("kubeconfig {}", file.display()));
        let mut config = Kubeconfig::read_from(&file).map_err(unusable)?;
        (config.kind, config.api_version, config.current_context) = (None, None, set(config.current_context));
        merged = merged.merge(config).map_err(unusable)?;
    }
    Ok((merged, files))
}

/// The parser's own message quotes the file, credentials included, so only its position is passed on.
fn unusable(error: KubeconfigError) -> Problem {
    match error {
        KubeconfigError::ReadConfig(cause, _) => Problem::new(format!("cannot be read: {cause}")),
        KubeconfigError::Parse(cause) => {
            let position = cause.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
            Problem::new(format!("is not valid{}", position.unwrap_or_default()))
                .hint("check it with `kubectl config view`")
        }
        _ => Problem::new("is not a valid kubeconfig"),
    }
}
