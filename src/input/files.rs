//! Finds the files that `-i` and `-f` name, and opens them as UTF-8 whatever they were saved as.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::document::{Document, Emit};
use crate::model::problem::Problem;

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn unreadable(error: io::Error) -> Problem {
    Problem::new(format!("cannot be read: {error}"))
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// Opens a file, or standard input for `-`, and undoes gzip and UTF-16.
pub fn open(path: &Path) -> Result<Box<dyn Read>, Problem> {
    let bytes =
        if is_stdin(path) { Ok(Box::new(io::stdin()) as _) } else { File::open(path).map(|f| Box::new(f) as _) };
    bytes.and_then(decoded).map_err(|error| {
        let problem = unreadable(error);
        match path.to_str() {
            Some(url) if url.contains("://") => problem.hint("URLs are not fetched; pipe the file in and name it `-`"),
            _ => problem,
        }
    })
}

pub fn decoded<'a>(bytes: Box<dyn Read + 'a>) -> io::Result<Box<dyn Read + 'a>> {
    let (mut start, mut bytes) = peek(bytes)?;
    if start.starts_with(b"\x1f\x8b") {
        (start, bytes) = peek(Box::new(MultiGzDecoder::new(bytes)))?;
    }
    let missing_mark: &[u8] = match start[..] {
        [1..=127, 0, 1..=127, 0] => b"\xFF\xFE",
        [0, 1..=127, 0, 1..=127] => b"\xFE\xFF",
        _ => b"",
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoder.utf8_passthru(true).strip_bom(true).build(missing_mark.chain(bytes))))
}

fn peek<'a>(mut bytes: Box<dyn Read + 'a>) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut start = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}

/// The first document of a file that holds something other than objects. Null if it is empty.
pub fn read_value(path: &Path) -> Result<Value, Problem> {
    let mut first = None;
    _ = super::split("", open(path)?, &mut |document| {
        first = Some(document.value());
        ControlFlow::Break(())
    });
    first.unwrap_or(Ok(Value::Null))
}

/// Emits the documents of files and folders in order. What cannot be read is emitted as a fault.
pub fn read(paths: &[PathBuf], recursive: bool, emit: Emit) -> ControlFlow<()> {
    for path in paths {
        let found = if path.is_dir() { read_folder(path, recursive, emit)? } else { read_file(path, emit)? };
        if found == 0 {
            let problem = match path.is_dir() {
                true if recursive => Problem::new("holds no objects in .json, .yaml or .yml files"),
                true => Problem::new("holds no objects in .json, .yaml or .yml files").hint("-R reads its subfolders"),
                false => Problem::new("is empty: it holds no objects"),
            };
            emit(Document::fault(&name_of(path), problem))?;
        }
    }
    ControlFlow::Continue(())
}

fn read_file(path: &Path, emit: Emit) -> ControlFlow<(), usize> {
    match open(path) {
        Ok(text) => super::split(&name_of(path), text, emit),
        Err(problem) => emit(Document::fault(&name_of(path), problem)).map_continue(|()| 1),
    }
}

fn read_folder(folder: &Path, recursive: bool, emit: Emit) -> ControlFlow<(), usize> {
    let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listed {
        Ok(paths) => paths,
        Err(error) => {
            let problem = unreadable(error);
            return emit(Document::fault(&name_of(folder), problem)).map_continue(|()| 1);
        }
    };
    paths.sort();
    let mut found = 0;
    for path in paths {
        let name = path.to_string_lossy().to_lowercase();
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        if path.is_dir() {
            // Like kubectl, do not follow links to folders: they can form a loop.
            if recursive && !path.is_symlink() {
                found += read_folder(&path, recursive, emit)?;
            }
        } else if [".json", ".jsonl", ".yaml", ".yml"].iter().any(|ending| name.ends_with(ending)) {
            found += read_file(&path, emit)?;
        }
    }
    ControlFlow::Continue(found)
}
