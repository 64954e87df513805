//! Files under kubectl's cache folder. They can always be thrown away, so no failure here is an error.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;

/// As long as kubectl trusts its own.
const DISCOVERY_LIFE: Duration = Duration::from_secs(6 * 3600);

pub struct Cache {
    ours: Option<PathBuf>,
    /// kubectl's discovery cache: read as a hint, never written.
    kubectl: Option<PathBuf>,
}

fn file_name(text: &str, also_allowed: char) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != also_allowed, "_")
}

fn recent_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let age = fs::metadata(file).ok()?.modified().ok()?.elapsed().ok()?;
    serde_json::from_slice(&fs::read(file).ok().filter(|_| age < DISCOVERY_LIFE)?).ok()
}

impl Cache {
    pub fn new(root: Option<&Path>, server: &str) -> Self {
        let host = server.split_once("://").map_or(server, |(_, host)| host);
        Self {
            ours: root.map(|root| root.join("owners").join(file_name(host, '-'))),
            kubectl: root.map(|root| root.join("discovery").join(file_name(host, '/'))),
        }
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.ours.as_ref()?.join(file_name(name, '-')))
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.file(name)?).ok()?).ok()
    }

    pub fn read_recent<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        recent_json(&self.file(name)?)
    }

    pub fn read_kubectl<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        recent_json(&self.kubectl.as_ref()?.join(name))
    }

    /// Renames into place, so that another run never reads half a file.
    pub fn write(&self, name: &str, value: &impl serde::Serialize) {
        let (Some(folder), Some(file), Ok(bytes)) = (&self.ours, self.file(name), serde_json::to_vec(value)) else {
            return;
        };
        let draft = file.with_extension(format!("{}.tmp", std::process::id()));
        let written =
            fs::create_dir_all(folder).and_then(|()| fs::write(&draft, bytes)).and_then(|()| fs::rename(&draft, file));
        if written.is_err() {
            _ = fs::remove_file(draft);
        }
    }
}
