//! Finds the files that `-i` and `-f` name, and opens them.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use super::decoding::decoded;
use super::document::Document;
pub use super::faults::unreadable;
use super::folders::{FolderEntry, FolderWalk};
use super::sink::DocumentReceiver;
use super::split::split;
use crate::model::problem::{Problem, abridged};

const EMPTY: &str = "is empty: it holds no objects";
const RECURSE_HINT: &str = "-R reads them too";

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// Opens a file, or standard input for `-`, and undoes gzip and UTF-16.
pub fn open(path: &Path) -> Result<Box<dyn Read>, Problem> {
    let text = if is_stdin(path) { decoded(io::stdin()) } else { File::open(path).and_then(decoded) };
    text.map_err(|error| match path.to_str() {
        Some(url) if url.contains("://") => {
            unreadable(error).hint("URLs are not fetched; pipe the file in and name it `-`")
        }
        _ => unreadable(error),
    })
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

/// Emits the documents of files and folders in order. What cannot be read is emitted as a fault.
/// So are subfolders that were left out, since an answer about saved objects would pass for complete.
pub fn read(paths: &[PathBuf], recursive: bool, emit: DocumentReceiver) -> ControlFlow<()> {
    for path in paths {
        let walk = &mut FolderWalk::FollowingLinks(HashSet::new());
        match subfolders_left_out(path, recursive, walk) {
            None => read_whole(path, recursive, walk, emit)?,
            Some(left_out) => {
                read_folder(path, recursive, walk, emit)?;
                emit_fault(path, left_out, emit)?;
            }
        }
    }
    ControlFlow::Continue(())
}

/// The same for one file that is open already.
pub(super) fn read_stream(path: &Path, bytes: impl Read + 'static, emit: DocumentReceiver) -> ControlFlow<()> {
    let documents = match decoded(bytes) {
        Ok(text) => split(&name_of(path), text, emit)?,
        Err(error) => emit_fault(path, unreadable(error), emit)?,
    };

    if documents == 0 {
        emit_fault(path, Problem::new(EMPTY), emit)?;
    }
    ControlFlow::Continue(())
}

/// The same for what a program has printed.
pub fn read_output(name: &str, text: &[u8], emit: DocumentReceiver) -> ControlFlow<()> {
    if split(name, text, emit)? == 0 {
        emit(Document::fault(name, Problem::new("printed no objects")))?;
    }
    ControlFlow::Continue(())
}

/// The same for manifests. kubectl would apply a folder without its subfolders too, so those only
/// go to `warn`, unless the folder itself holds no object.
pub fn read_manifests(
    paths: &[PathBuf],
    recursive: bool,
    emit: DocumentReceiver,
    warn: &mut dyn FnMut(String),
) -> ControlFlow<()> {
    let walk = &mut FolderWalk::SkippingLinks;
    for path in paths {
        let Some(left_out) = subfolders_left_out(path, recursive, walk) else {
            read_whole(path, recursive, walk, emit)?;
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
            emit_fault(path, left_out, emit)?;
        }
    }
    ControlFlow::Continue(())
}

fn subfolders_left_out(path: &Path, recursive: bool, walk: &mut FolderWalk) -> Option<Problem> {
    if recursive || !is_folder(path) {
        return None;
    }
    let names = walk.promising_subfolders(path);
    let message = format!("its subfolders were not read ({})", abridged(&names, 3));
    (!names.is_empty()).then(|| Problem::new(message).hint(RECURSE_HINT))
}

fn is_folder(path: &Path) -> bool {
    !is_stdin(path) && path.is_dir()
}

/// A file, or a folder of which nothing is left out. It has to hold something.
fn read_whole(path: &Path, recursive: bool, walk: &mut FolderWalk, emit: DocumentReceiver) -> ControlFlow<()> {
    let (documents, complaint) = if is_folder(path) {
        (read_folder(path, recursive, walk, emit)?, "holds no objects in .json, .yaml or .yml files")
    } else {
        (read_file(path, emit)?, EMPTY)
    };

    if documents == 0 {
        emit_fault(path, Problem::new(complaint), emit)?;
    }
    ControlFlow::Continue(())
}

/// A fault counts as one document.
fn emit_fault(path: &Path, problem: Problem, emit: DocumentReceiver) -> ControlFlow<(), usize> {
    emit(Document::fault(&name_of(path), problem))?;
    ControlFlow::Continue(1)
}

fn read_file(path: &Path, emit: DocumentReceiver) -> ControlFlow<(), usize> {
    match open(path) {
        Ok(text) => split(&name_of(path), text, emit),
        Err(problem) => emit_fault(path, problem, emit),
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
        Err(error) => return emit_fault(folder, unreadable(error), emit),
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
