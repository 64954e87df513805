//! Builds a kustomization with one more patch, to see what its other settings make of that.
//!
//! The user's files are only read. A copy of the kustomization file is built in a temporary folder, and its paths lead
//! back to theirs.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::kustomize;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::store::files;

/// The keys whose values can be paths. See `Kustomization` in kubernetes-sigs/kustomize 5.7, api/types.
const PATH_KEYS: [&str; 13] = [
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "generators",
    "transformers",
    "validators",
    "patchesStrategicMerge",
    "path",
    "files",
    "envs",
    "env",
];

/// A kustomization in a local folder.
pub struct Overlay {
    folder: PathBuf,
    kustomization: Value,
}

impl Overlay {
    /// `kustomization` is the content of the folder's file.
    pub fn new(folder: &Path, kustomization: &Value) -> Option<Self> {
        let folder = folder.canonicalize().ok()?;
        kustomization.is_object().then(|| Self { folder, kustomization: kustomization.clone() })
    }

    /// Its objects, with `patch` as the last of its `patches`. That is aimed by kind and name, in any namespace.
    pub fn build(&self, patch: Option<&Value>) -> Result<Vec<Object>, Problem> {
        let mut kustomization = self.kustomization.clone();
        if let Some(patch) = patch {
            let name = regex::escape(patch["metadata"]["name"].as_str().unwrap_or_default());
            let entry = json!({"patch": patch.to_string(), "target": {"kind": patch["kind"], "name": name}});
            let earlier = kustomization["patches"].as_array().cloned().unwrap_or_default();
            kustomization["patches"] = earlier.into_iter().chain([entry]).collect();
        }

        let cannot_write = |error: io::Error| Problem::new(format!("no temporary file can be written: {error}"));
        let scratch = tempfile::tempdir().map_err(cannot_write)?;
        let _file = self.write_copy(kustomization, scratch.path()).map_err(cannot_write)?;

        let built = kustomize::build_with(&["--load-restrictor=LoadRestrictionsNone"], scratch.path(), true)?;
        files::objects(&built.name, &built.text).into_iter().collect()
    }

    /// The copy can hold a generator's passwords, so only its owner may read it, and it goes with the result.
    fn write_copy(&self, mut kustomization: Value, scratch: &Path) -> io::Result<tempfile::NamedTempFile> {
        let way_back = way_between(&scratch.canonicalize()?, &self.folder);
        self.redirect_paths(&mut kustomization, "", &way_back);

        let mut file = tempfile::Builder::new().prefix("kustomization.yaml").rand_bytes(0).tempfile_in(scratch)?;
        file.write_all(kustomization.to_string().as_bytes())?;
        Ok(file)
    }

    /// A text that names no file is an address or an inline patch, and stays.
    fn redirect_paths(&self, value: &mut Value, key: &str, way_back: &Path) {
        match value {
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, field)| self.redirect_paths(field, key, way_back));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redirect_paths(item, key, way_back)),
            Value::String(text) if PATH_KEYS.contains(&key) => {
                // A generator's file can be given as KEY=PATH.
                let start = text.find('=').filter(|_| key == "files").map_or(0, |position| position + 1);
                let (name, path) = text.split_at(start);
                if self.folder.join(path).exists() {
                    *text = format!("{name}{}", way_back.join(path).display());
                }
            }
            _ => {}
        }
    }
}

/// Kustomize takes no absolute path for a folder. Both of these are canonical.
fn way_between(from: &Path, to: &Path) -> PathBuf {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    let up = from.components().filter(is_name).map(|_| Component::ParentDir);
    up.chain(to.components().filter(is_name)).collect()
}
