//! What a folder holds.

use std::io;
use std::path::{Path, PathBuf};

const ENDINGS: [&str; 4] = [".json", ".jsonl", ".yaml", ".yml"];

pub enum FolderEntry {
    /// A file whose name says that it may hold objects.
    File(PathBuf),
    Subfolder(PathBuf),
}

/// In order of name.
pub fn entries(folder: &Path) -> io::Result<Vec<FolderEntry>> {
    Ok(sorted_paths(folder)?.into_iter().filter_map(entry).collect())
}

pub fn sorted_paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn entry(path: PathBuf) -> Option<FolderEntry> {
    if path.is_dir() {
        // Like kubectl, do not follow links to folders: they can form a loop.
        (!path.is_symlink()).then_some(FolderEntry::Subfolder(path))
    } else {
        has_known_ending(&path).then_some(FolderEntry::File(path))
    }
}

fn has_known_ending(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// The names of the subfolders in which `-R` may find objects. Hidden ones, such as `.github`, do not count.
pub fn promising_subfolders(folder: &Path) -> Vec<String> {
    let subfolders = entries(folder).into_iter().flatten().filter_map(|entry| match entry {
        FolderEntry::Subfolder(path) if may_hold_objects(&path) => Some(name_of(&path)),
        _ => None,
    });
    subfolders.collect()
}

/// A folder that cannot be listed may hold anything.
fn may_hold_objects(folder: &Path) -> bool {
    if name_of(folder).starts_with('.') {
        return false;
    }
    let Ok(entries) = entries(folder) else { return true };

    entries.iter().any(|entry| match entry {
        FolderEntry::File(_) => true,
        FolderEntry::Subfolder(path) => may_hold_objects(path),
    })
}

fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
