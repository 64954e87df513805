//! Reads the files and folders that `-i` and `-f` name, and emits their documents in order. A file that cannot be read
//! or holds nothing is emitted as an error, so that the others are still read.

use std::collections::HashSet;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::decode::{decoded, is_stdin, name_of, open};
use super::document::Document;
use super::errors::unreadable;
use super::split::split;
use super::stream::DocumentReceiver;
use crate::model::problem::{Problem, abridged};

const EMPTY: &str = "is empty: it holds no objects";
const RECURSE_HINT: &str = "-R reads them too";

/// Reads saved objects. Subfolders that were left out are an error, because the answer would otherwise pass for
/// complete.
pub fn read(paths: &[PathBuf], recursive: bool, emit: DocumentReceiver) -> ControlFlow<()> {
    for path in paths {
        let walk = &mut FolderWalk::FollowingLinks(HashSet::new());
        match subfolders_left_out(path, recursive, walk) {
            None => read_non_empty(path, recursive, walk, emit)?,
            Some(left_out) => {
                read_folder(path, recursive, walk, emit)?;
                emit_error(path, left_out, emit)?;
            }
        }
    }
    ControlFlow::Continue(())
}

/// Reads one file that is already open.
pub fn read_stream(path: &Path, bytes: impl Read + 'static, emit: DocumentReceiver) -> ControlFlow<()> {
    let documents = match decoded(bytes) {
        Ok(text) => split(&name_of(path), text, emit)?,
        Err(error) => emit_error(path, unreadable(error), emit)?,
    };

    if documents == 0 {
        emit_error(path, Problem::new(EMPTY), emit)?;
    }
    ControlFlow::Continue(())
}

/// Reads what a program has printed.
pub fn read_output(name: &str, text: &[u8], emit: DocumentReceiver) -> ControlFlow<()> {
    if split(name, text, emit)? == 0 {
        emit(Document::error(name, Problem::new("printed no objects")))?;
    }
    ControlFlow::Continue(())
}

/// Reads manifests. kubectl would also apply a folder without its subfolders, so leaving them out is only a warning,
/// unless the folder itself holds no object.
pub fn read_manifests(
    paths: &[PathBuf],
    recursive: bool,
    emit: DocumentReceiver,
    warn: &mut dyn FnMut(String),
) -> ControlFlow<()> {
    let walk = &mut FolderWalk::SkippingLinks;
    for path in paths {
        let Some(left_out) = subfolders_left_out(path, recursive, walk) else {
            read_non_empty(path, recursive, walk, emit)?;
            continue;
        };

        let mut holds_an_object = false;
        read_folder(path, recursive, walk, &mut |document| {
            holds_an_object = holds_an_object || document.holds_an_object();
            emit(document)
        })?;

        if holds_an_object {
            warn(format!("{}; {RECURSE_HINT}", left_out.about(name_of(path)).message));
        } else {
            emit_error(path, left_out, emit)?;
        }
    }
    ControlFlow::Continue(())
}

/// The first document of a file that holds something other than objects. Null if it is empty.
pub fn read_value(path: &Path) -> Result<Value, Problem> {
    let mut first = Ok(Value::Null);
    _ = split("", open(path)?, &mut |document| {
        first = document.value();
        ControlFlow::Break(())
    });
    first
}

fn subfolders_left_out(path: &Path, recursive: bool, walk: &mut FolderWalk) -> Option<Problem> {
    if recursive || !is_folder(path) {
        return None;
    }
    let names = walk.subfolders_with_objects(path);
    let message = format!("its subfolders were not read ({})", abridged(&names, 3));
    (!names.is_empty()).then(|| Problem::new(message).hint(RECURSE_HINT))
}

fn is_folder(path: &Path) -> bool {
    !is_stdin(path) && path.is_dir()
}

/// Reads a file, or a folder of which nothing is left out. It is an error if that has no document.
fn read_non_empty(path: &Path, recursive: bool, walk: &mut FolderWalk, emit: DocumentReceiver) -> ControlFlow<()> {
    let (documents, message) = if is_folder(path) {
        (read_folder(path, recursive, walk, emit)?, "holds no objects in .json, .yaml or .yml files")
    } else {
        (read_file(path, emit)?, EMPTY)
    };

    if documents == 0 {
        emit_error(path, Problem::new(message), emit)?;
    }
    ControlFlow::Continue(())
}

/// Returns 1, because an error counts as one document.
fn emit_error(path: &Path, problem: Problem, emit: DocumentReceiver) -> ControlFlow<(), usize> {
    emit(Document::error(&name_of(path), problem))?;
    ControlFlow::Continue(1)
}

fn read_file(path: &Path, emit: DocumentReceiver) -> ControlFlow<(), usize> {
    match open(path) {
        Ok(text) => split(&name_of(path), text, emit),
        Err(problem) => emit_error(path, problem, emit),
    }
}

fn read_folder(
    folder: &Path,
    recursive: bool,
    walk: &mut FolderWalk,
    emit: DocumentReceiver,
) -> ControlFlow<(), usize> {
    let entries = match walk.entries(folder) {
        Ok(entries) => entries,
        Err(error) => return emit_error(folder, unreadable(error), emit),
    };

    let mut documents = 0;
    for entry in entries {
        documents += match entry {
            FolderEntry::File(path) => read_file(&path, emit)?,
            FolderEntry::Subfolder(path) if recursive => read_folder(&path, recursive, walk, emit)?,
            FolderEntry::Subfolder(_) => 0,
        };
    }
    ControlFlow::Continue(documents)
}

const EXTENSIONS: [&str; 4] = [".json", ".jsonl", ".yaml", ".yml"];

enum FolderEntry {
    /// A file whose name says that it may hold objects.
    File(PathBuf),
    Subfolder(PathBuf),
}

/// Lists folders, and decides which links to folders count as subfolders.
enum FolderWalk {
    /// As `kubectl apply -f` does.
    SkippingLinks,
    /// The set has the targets of the links followed so far, because links can form a loop.
    FollowingLinks(HashSet<PathBuf>),
}

impl FolderWalk {
    /// Sorted by name.
    fn entries(&mut self, folder: &Path) -> io::Result<Vec<FolderEntry>> {
        Ok(sorted_paths(folder)?.into_iter().filter_map(|path| self.entry(folder, path)).collect())
    }

    fn entry(&mut self, folder: &Path, path: PathBuf) -> Option<FolderEntry> {
        if path.is_dir() {
            (!path.is_symlink() || self.follows(folder, &path)).then_some(FolderEntry::Subfolder(path))
        } else {
            has_known_extension(&path).then_some(FolderEntry::File(path))
        }
    }

    /// A link to a parent folder is not followed, because it would read files that the user did not name.
    fn follows(&mut self, folder: &Path, link: &Path) -> bool {
        match (self, folder.canonicalize(), link.canonicalize()) {
            (Self::FollowingLinks(targets), Ok(folder), Ok(target)) => {
                !folder.starts_with(&target) && targets.insert(target)
            }
            _ => false,
        }
    }

    /// The names of the subfolders in which `-R` may find objects. Hidden ones, such as `.github`, do not count.
    fn subfolders_with_objects(&mut self, folder: &Path) -> Vec<String> {
        let subfolders = self.entries(folder).into_iter().flatten().filter_map(|entry| match entry {
            FolderEntry::Subfolder(path) if self.may_hold_objects(&path) => Some(entry_name(&path)),
            _ => None,
        });
        subfolders.collect()
    }

    /// A folder that cannot be listed may hold anything.
    fn may_hold_objects(&mut self, folder: &Path) -> bool {
        if entry_name(folder).starts_with('.') {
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

fn has_known_extension(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    EXTENSIONS.iter().any(|extension| name.ends_with(extension))
}

fn entry_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
