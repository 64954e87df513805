//! Bytes to objects: files as people save them, Helm releases, audit logs and pasted errors.
//!
//! A reader only cuts a stream into [`Document`](document::Document)s, one per object. Parsing them is separate, so that
//! it can run on every core and one damaged object does not hide the rest.
//!
//! Finds the files that `-i` and `-f` name, and opens them.
//!
//! What a folder holds.
//!
//! Bytes as UTF-8 text.
//!
//! Tells an archive from text by its first bytes, so that the error can say what to do with it.
//!
//! Bounds on one object. An API server accepts 3 MiB, so at most 1.5 million values.

mod cursor;
pub mod document;
pub mod dump;
pub mod json_stream;
mod noise;
pub mod sink;
pub mod split;
pub mod yaml;
mod yaml_stream;

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use self::document::Document;
pub use self::document::unreadable;
pub use self::sink::DocumentReceiver;
pub use self::split::objects;
use self::split::split;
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
pub fn read_stream(path: &Path, bytes: impl Read + 'static, emit: DocumentReceiver) -> ControlFlow<()> {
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

fn has_known_ending(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn entry_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Undoes gzip, and the encoding that a byte order mark names. Bytes that are not UTF-8 are left for the parser to locate.
pub fn decoded<'a>(bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut bytes = BufReader::with_capacity(HEAD_BYTES, unzipped(bytes)?);
    refuse(bytes.fill_buf()?)?;

    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

fn unzipped<'a>(mut bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    bytes.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    if start == GZIP_MAGIC {
        return Ok(Box::new(MultiGzDecoder::new(Cursor::new(start).chain(bytes))));
    }

    // The first read has to give the whole head. A slow pipe is not waited for: an archive comes in blocks.
    let mut bytes = BufReader::with_capacity(HEAD_BYTES, bytes);
    start.extend_from_slice(bytes.fill_buf()?);
    bytes.consume(bytes.buffer().len());
    Ok(Box::new(Cursor::new(start).chain(bytes)))
}

/// Enough for any of the signatures.
const HEAD_BYTES: usize = 512;

/// Where a signature starts, its bytes, and what such a file is.
const SIGNATURES: [(usize, &[u8], &str); 8] = [
    (257, b"ustar\0", "a tar archive"),
    (257, b"ustar  \0", "a tar archive"),
    (0, b"PK\x03\x04", "a zip archive"),
    (0, b"PK\x05\x06", "a zip archive"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7z archive"),
    (0, b"\xfd7zXZ\0", "an xz archive"),
    (0, b"\x28\xb5\x2f\xfd", "a zstd archive"),
    (4, b"1AY&SY", "a bzip2 archive"),
];

/// Why a file was not read.
#[derive(Debug)]
pub struct IsArchive(&'static str);

impl fmt::Display for IsArchive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "is {}", self.0)
    }
}

impl std::error::Error for IsArchive {}

fn refuse(head: &[u8]) -> io::Result<()> {
    let found = SIGNATURES.iter().find(|(at, signature, _)| head.get(*at..at + signature.len()) == Some(signature));
    found.map_or(Ok(()), |(.., name)| Err(io::Error::other(IsArchive(name))))
}

/// Of text, with its indentation.
pub const MAX_BYTES: usize = 64 << 20;
pub const MAX_VALUES: usize = 4_000_000;
/// What YAML anchors and aliases may copy, counted as the bytes that it would take in memory.
pub const MAX_ALIAS_BYTES: usize = 128 << 20;

pub fn too_large() -> Problem {
    Problem::new("an object is larger than the limit of 64 MiB")
}

pub fn too_many_values() -> Problem {
    Problem::new("an object has more than the limit of 4,000,000 values")
}

pub fn too_many_aliases() -> Problem {
    Problem::new("YAML aliases expand past the limit of 128 MiB")
}
