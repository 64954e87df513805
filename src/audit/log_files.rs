//! Finds the files behind each `--audit-log`, and opens them, a second time if need be.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use crate::model::problem::Problem;
use crate::store::files::{self, unreadable};

/// A path that the user named.
pub struct LogPath {
    pub path: PathBuf,
    pub is_folder: bool,
    pub files: Vec<LogFile>,
}

pub struct LogFile {
    pub path: PathBuf,
    /// What came through a pipe. The file has no name, and is gone when the program ends.
    copy: Option<File>,
}

impl LogPath {
    /// A folder that cannot be listed is added to `failures`.
    pub fn list(path: &Path, failures: &mut Vec<Problem>) -> Self {
        let is_folder = path.is_dir() && !files::is_stdin(path);
        let paths = if is_folder { files_below(path, failures) } else { vec![path.into()] };
        let files = paths.into_iter().map(|path| LogFile { path, copy: None }).collect();
        Self { path: path.into(), is_folder, files }
    }

    /// A pipe can only be read once.
    pub fn copy_pipes(&mut self) -> Result<(), Problem> {
        for file in self.files.iter_mut().filter(|file| file.size().is_none()) {
            let mut pipe = files::open_raw(&file.path).map_err(|problem| problem.about(files::name_of(&file.path)))?;
            let copy = tempfile::tempfile().and_then(|mut copy| io::copy(&mut pipe, &mut copy).map(|_| copy));
            file.copy = Some(copy.map_err(|error| not_copied(&error).about(files::name_of(&file.path)))?);
        }
        Ok(())
    }
}

fn not_copied(error: &io::Error) -> Problem {
    Problem::new(format!("cannot be copied to a temporary file: {error}")).hint("name the log's file, or set TMPDIR")
}

/// Rotated and exported logs have no common file extension, so every file that is not hidden is tried.
fn files_below(folder: &Path, failures: &mut Vec<Problem>) -> Vec<PathBuf> {
    let entries = files::sorted_paths(folder).unwrap_or_else(|error| {
        failures.push(unreadable(error).about(files::name_of(folder)));
        Vec::new()
    });

    let mut found = Vec::new();
    for path in entries {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        // Links to folders can form a loop.
        if is_hidden || (path.is_dir() && path.is_symlink()) {
            continue;
        }
        found.extend(if path.is_dir() { files_below(&path, failures) } else { vec![path] });
    }
    found
}

impl LogFile {
    /// `None` for a pipe. A file that cannot be found counts as empty, and fails when it is opened.
    pub fn size(&self) -> Option<u64> {
        let metadata = match &self.copy {
            Some(copy) => copy.metadata(),
            None if files::is_stdin(&self.path) => return None,
            None => self.path.metadata(),
        };
        metadata.map_or(Some(0), |metadata| metadata.is_file().then_some(metadata.len()))
    }

    /// Its text. `on_read` is told how many of the stored bytes each read took.
    pub fn open<'a>(&'a self, on_read: impl FnMut(usize) + 'a) -> Result<Box<dyn Read + 'a>, Problem> {
        let source: Box<dyn Read> = match self.copy.as_ref() {
            Some(mut copy) => copy.rewind().map(|()| Box::new(copy)).map_err(unreadable)?,
            None => files::open_raw(&self.path)?,
        };
        files::decoded(CountingReader { source, on_read }).map_err(unreadable)
    }
}

struct CountingReader<R, F> {
    source: R,
    on_read: F,
}

impl<R: Read, F: FnMut(usize)> Read for CountingReader<R, F> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        self.source.read(target).inspect(|bytes| (self.on_read)(*bytes))
    }
}
