//! Finds the files that `-i` and `-f` name, and opens them.

use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use super::decoding::decoded;
use super::document::Document;
pub use super::faults::unreadable;
use super::sink::DocumentReceiver;
use super::split::split;
use crate::model::problem::Problem;

const ENDINGS: [&str; 4] = [".json", ".jsonl", ".yaml", ".yml"];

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
pub fn read(paths: &[PathBuf], recursive: bool, emit: DocumentReceiver) -> ControlFlow<()> {
    for path in paths {
        let documents = if path.is_dir() { read_folder(path, recursive, emit)? } else { read_file(path, emit)? };
        if documents == 0 {
            emit_fault(path, holds_nothing(path, recursive), emit)?;
        }
    }
    ControlFlow::Continue(())
}

fn holds_nothing(path: &Path, recursive: bool) -> Problem {
    if !path.is_dir() {
        return Problem::new("is empty: it holds no objects");
    }
    let problem = Problem::new("holds no objects in .json, .yaml or .yml files");
    if recursive { problem } else { problem.hint("-R reads its subfolders") }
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

fn read_folder(folder: &Path, recursive: bool, emit: DocumentReceiver) -> ControlFlow<(), usize> {
    let paths = match sorted_entries(folder) {
        Ok(paths) => paths,
        Err(error) => return emit_fault(folder, unreadable(error), emit),
    };

    let mut documents = 0;
    for path in paths {
        if path.is_dir() {
            // Like kubectl, do not follow links to folders: they can form a loop.
            if recursive && !path.is_symlink() {
                documents += read_folder(&path, recursive, emit)?;
            }
        } else if has_known_ending(&path) {
            documents += read_file(&path, emit)?;
        }
    }
    ControlFlow::Continue(documents)
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn has_known_ending(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}
