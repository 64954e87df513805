//! Builds a kustomization with one more patch, to see what its other settings make of that.
//!
//! The user's files are only read. A copy of the kustomization file is built in a temporary folder, and its paths lead
//! back to theirs.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::kustomize;
use crate::model::edit;
use crate::model::object::Object;
use crate::model::path::Element;
use crate::model::problem::Problem;
use crate::model::value::items;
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

    /// Its objects, with `patch` as the last of its `patches`.
    pub fn build_with_patch(&self, patch: &Value) -> Result<Vec<Object>, Problem> {
        let mut kustomization = self.kustomization.clone();
        let earlier = items(&self.kustomization["patches"]).cloned();
        kustomization["patches"] = earlier.chain([json!({"patch": patch.to_string()})]).collect();
        self.build(kustomization)
    }

    /// Its objects, in the namespaces that its patches have to name.
    pub fn build_without_namespace(&self) -> Result<Vec<Object>, Problem> {
        let mut kustomization = self.kustomization.clone();
        edit::put(&mut kustomization, &[Element::field("namespace")], None);
        self.build(kustomization)
    }

    fn build(&self, kustomization: Value) -> Result<Vec<Object>, Problem> {
        let cannot_write = |error: io::Error| Problem::new(format!("no temporary file can be written: {error}"));
        let scratch = tempfile::tempdir().map_err(cannot_write)?;
        let _file = self.write_copy(kustomization, scratch.path()).map_err(cannot_write)?;

        let built = kustomize::build_with(&["--load-restrictor=LoadRestrictionsNone"], scratch.path(), true)?;
        files::objects(&built.name, &built.text).into_iter().collect()
    }

    /// The copy can hold a generator's passwords, so only its owner may read it. Dropping the result deletes it.
    fn write_copy(&self, mut kustomization: Value, scratch: &Path) -> io::Result<tempfile::NamedTempFile> {
        let to_folder = relative_path(&scratch.canonicalize()?, &self.folder);
        self.redirect_paths(&mut kustomization, "", &to_folder);

        let mut file = tempfile::Builder::new().prefix("kustomization.yaml").rand_bytes(0).tempfile_in(scratch)?;
        file.write_all(kustomization.to_string().as_bytes())?;
        Ok(file)
    }

    /// A text that names no file is an address or an inline patch, and stays.
    fn redirect_paths(&self, value: &mut Value, key: &str, to_folder: &Path) {
        match value {
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, field)| self.redirect_paths(field, key, to_folder));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redirect_paths(item, key, to_folder)),
            Value::String(text) if PATH_KEYS.contains(&key) => {
                // A generator's file can be given as KEY=PATH.
                let start = text.find('=').filter(|_| key == "files").map_or(0, |position| position + 1);
                let (name, path) = text.split_at(start);
                if self.folder.join(path).exists() {
                    *text = format!("{name}{}", to_folder.join(path).display());
                }
            }
            _ => {}
        }
    }
}

/// Kustomize takes no absolute path for a folder. Both of these are canonical.
fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    let up = from.components().filter(is_name).map(|_| Component::ParentDir);
    up.chain(to.components().filter(is_name)).collect()
}
