//! Files under kubectl's cache folder. They can always be thrown away, so no failure here is an error.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// As long as kubectl trusts its own.
const DISCOVERY_LIFE: Duration = Duration::from_secs(6 * 3600);

pub struct DiskCache {
    ours: Option<PathBuf>,
    /// kubectl's discovery cache: read as a hint, never written.
    kubectl: Option<PathBuf>,
}

impl DiskCache {
    pub fn new(root: Option<&Path>, server: &str) -> Self {
        let host = server.split_once("://").map_or(server, |(_, host)| host);
        Self {
            ours: root.map(|root| root.join("owners").join(file_name(host, '-'))),
            kubectl: root.map(|root| root.join("discovery").join(file_name(host, '/'))),
        }
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        read_json(&self.file(name)?)
    }

    pub fn read_recent<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        read_recent_json(&self.file(name)?)
    }

    pub fn read_kubectl<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        read_recent_json(&self.kubectl.as_ref()?.join(name))
    }

    pub fn write(&self, name: &str, value: &impl Serialize) {
        let Some(file) = self.file(name) else { return };
        let draft = file.with_extension(format!("{}.tmp", std::process::id()));
        if write_through(&draft, &file, value).is_err() {
            _ = fs::remove_file(draft);
        }
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.ours.as_ref()?.join(file_name(name, '-')))
    }
}

fn file_name(text: &str, also_allowed: char) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != also_allowed, "_")
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let bytes = fs::read(file).ok()?;
    serde_json::from_slice(&bytes).ok()
}

fn read_recent_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let modified = fs::metadata(file).and_then(|metadata| metadata.modified()).ok()?;
    let is_recent = modified.elapsed().is_ok_and(|age| age < DISCOVERY_LIFE);
    if is_recent { read_json(file) } else { None }
}

/// Renames a draft into place, so that another run never reads half a file.
fn write_through(draft: &Path, file: &Path, value: &impl Serialize) -> io::Result<()> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(draft, serde_json::to_vec(value)?)?;
    fs::rename(draft, file)
}
