//! The disk cache for discovery and schemas, in a folder of our own under kubectl's cache folder. Everything in it can
//! be fetched again, so a failure to read or write it is ignored.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The same lifetime that kubectl gives its own discovery cache.
const DISCOVERY_TTL: Duration = Duration::from_secs(6 * 3600);

/// The cache folders for one server. Both are `None` if caching is off.
pub struct DiskCache {
    ours: Option<PathBuf>,
    /// kubectl's discovery cache. We read it to save requests, and never write it.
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
        let temporary = file.with_extension(format!("{}.tmp", std::process::id()));
        if write_atomically(&temporary, &file, value).is_err() {
            _ = fs::remove_file(temporary);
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
    let is_recent = modified.elapsed().is_ok_and(|age| age < DISCOVERY_TTL);
    if is_recent { read_json(file) } else { None }
}

/// Writes a temporary file and renames it, so that another run never reads half a file.
fn write_atomically(temporary: &Path, file: &Path, value: &impl Serialize) -> io::Result<()> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(temporary, serde_json::to_vec(value)?)?;
    fs::rename(temporary, file)
}
