//! What a folder holds.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

const ENDINGS: [&str; 4] = [".json", ".jsonl", ".yaml", ".yml"];

pub enum FolderEntry {
    /// A file whose name says that it may hold objects.
    File(PathBuf),
    Subfolder(PathBuf),
}

/// Lists folders, and decides which links to folders count as subfolders.
pub enum FolderWalk {
    /// As `kubectl apply -f` does.
    SkippingLinks,
    /// It holds where the links have led so far, since they can form a loop.
    FollowingLinks(HashSet<PathBuf>),
}

impl FolderWalk {
    /// In order of name.
    pub fn entries(&mut self, folder: &Path) -> io::Result<Vec<FolderEntry>> {
        Ok(sorted_paths(folder)?.into_iter().filter_map(|path| self.entry(folder, path)).collect())
    }

    fn entry(&mut self, folder: &Path, path: PathBuf) -> Option<FolderEntry> {
        if path.is_dir() {
            (!path.is_symlink() || self.follows(folder, &path)).then_some(FolderEntry::Subfolder(path))
        } else {
            has_known_ending(&path).then_some(FolderEntry::File(path))
        }
    }

    /// A link that leads up would take in what the user did not name.
    fn follows(&mut self, folder: &Path, link: &Path) -> bool {
        match (self, folder.canonicalize(), link.canonicalize()) {
            (Self::FollowingLinks(targets), Ok(folder), Ok(target)) => {
                !folder.starts_with(&target) && targets.insert(target)
            }
            _ => false,
        }
    }

    /// The names of the subfolders in which `-R` may find objects. Hidden ones, such as `.github`, do not count.
    pub fn promising_subfolders(&mut self, folder: &Path) -> Vec<String> {
        let subfolders = self.entries(folder).into_iter().flatten().filter_map(|entry| match entry {
            FolderEntry::Subfolder(path) if self.may_hold_objects(&path) => Some(name_of(&path)),
            _ => None,
        });
        subfolders.collect()
    }

    /// A folder that cannot be listed may hold anything.
    fn may_hold_objects(&mut self, folder: &Path) -> bool {
        if name_of(folder).starts_with('.') {
            return false;
        }
        let Ok(entries) = self.entries(folder) else { return true };

        entries.iter().any(|entry| match entry {
            FolderEntry::File(_) => true,
            FolderEntry::Subfolder(path) => self.may_hold_objects(path),
        })
    }
}

pub fn sorted_paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn has_known_ending(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
