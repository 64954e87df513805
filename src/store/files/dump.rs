//! The saved objects that `-i` names. Side reads go over them again, so they can be read any number of times. A pipe is
//! copied to an unnamed temporary file for that.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use super::decode::{is_stdin, name_of};
use super::duplicates::{BatchQueue, DocumentBatch};
use super::paths;
use super::stream::DocumentReceiver;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::store::cache::lock;

/// Small documents are batched up to this size. Handing each to a thread would cost a tenth of the work on it.
const BATCH_BYTES: usize = 256 << 10;
/// The first documents are not batched, so that a small input is still spread over all cores.
const SINGLE_DOCUMENTS: usize = 64;

/// All the files, folders and pipes of `-i`.
pub struct Dump {
    inputs: Vec<DumpInput>,
    recursive: bool,
}

/// One of them.
struct DumpInput {
    path: PathBuf,
    /// Set for a pipe, once it is opened.
    spool: OnceLock<Option<Spool>>,
}

impl Dump {
    pub fn new(paths: &[PathBuf], recursive: bool) -> Self {
        let inputs = paths.iter().map(|path| DumpInput { path: path.clone(), spool: OnceLock::new() });
        Self { inputs: inputs.collect(), recursive }
    }

    pub fn read(&self, emit: DocumentReceiver) -> ControlFlow<()> {
        self.inputs.iter().try_for_each(|input| input.read(self.recursive, emit))
    }

    /// Emits the documents in batches. Parsing a batch drops the copies of earlier objects.
    pub fn read_batches(&self, emit: &mut dyn FnMut(DocumentBatch) -> ControlFlow<()>) -> ControlFlow<()> {
        // A pipe may pause, and a document must not wait for the next.
        let has_pipe = self.inputs.iter().any(|input| is_pipe(&input.path));
        let mut queue = BatchQueue::default();
        let (mut waiting, mut bytes, mut count) = (Vec::new(), 0, 0);

        self.read(&mut |document| {
            bytes += document.content.size().unwrap_or(BATCH_BYTES);
            count += 1;
            waiting.push(document);
            if !has_pipe && count > SINGLE_DOCUMENTS && bytes < BATCH_BYTES {
                return ControlFlow::Continue(());
            }
            bytes = 0;
            emit(queue.batch(std::mem::take(&mut waiting)))
        })?;
        emit(queue.batch(waiting))
    }

    /// Reads the files again, for objects of one kind. It ignores damaged documents, which the first pass reports.
    pub fn search(&self, kind: &str, is_wanted: impl Fn(&Object) -> bool) -> Result<Vec<Object>, Problem> {
        if let Some(input) = self.inputs.iter().find(|input| input.spool().is_some_and(|spool| !spool.can_be_reread()))
        {
            let name = name_of(&input.path);
            return Err(Problem::new(format!("{name} can be read only once, as no temporary file can be written")));
        }

        let mut found = Vec::new();
        _ = self.read(&mut |document| {
            found.extend(document.objects_of_kind(kind).filter(&is_wanted));
            ControlFlow::Continue(())
        });
        Ok(found)
    }
}

impl DumpInput {
    fn read(&self, recursive: bool, emit: DocumentReceiver) -> ControlFlow<()> {
        match self.spool() {
            Some(spool) => paths::read_stream(&self.path, spool.reader(), emit),
            None => paths::read(std::slice::from_ref(&self.path), recursive, emit),
        }
    }

    fn spool(&self) -> Option<&Spool> {
        self.spool.get_or_init(|| spool_of_pipe(&self.path)).as_ref()
    }
}

fn is_pipe(path: &Path) -> bool {
    is_stdin(path) || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

fn spool_of_pipe(path: &Path) -> Option<Spool> {
    if is_stdin(path) {
        return Some(Spool::new(Box::new(io::stdin())));
    }
    let pipe = is_pipe(path).then(|| File::open(path))?.ok()?;
    Some(Spool::new(Box::new(pipe)))
}

/// A stream that can be read only once, and a copy of what has been read from it.
#[derive(Clone)]
struct Spool(Arc<Mutex<SpoolState>>);

struct SpoolState {
    stream: Box<dyn Read + Send>,
    /// How the stream ended. It is kept so that every reader sees the same end or error.
    end: Option<Result<(), String>>,
    bytes_read: u64,
    /// The temporary file. If it cannot be written, only one reader can continue.
    copy: Option<File>,
}

struct SpoolReader {
    spool: Spool,
    position: u64,
}

impl Spool {
    fn new(stream: Box<dyn Read + Send>) -> Self {
        Self(Arc::new(Mutex::new(SpoolState { stream, end: None, bytes_read: 0, copy: tempfile::tempfile().ok() })))
    }

    /// Starts at the beginning. Readers do not disturb each other.
    fn reader(&self) -> SpoolReader {
        SpoolReader { spool: self.clone(), position: 0 }
    }

    fn can_be_reread(&self) -> bool {
        lock(&self.0).copy.is_some()
    }
}

impl Read for SpoolReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut state = lock(&self.spool.0);
        let count = if self.position < state.bytes_read {
            state.reread(self.position, buffer)?
        } else {
            state.read_new(buffer)?
        };

        self.position += count as u64;
        Ok(count)
    }
}

impl SpoolState {
    fn reread(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let copy = self.copy.as_mut().ok_or_else(|| io::Error::other("its temporary copy could not be written"))?;
        copy.seek(SeekFrom::Start(position))?;
        copy.read(buffer)
    }

    fn read_new(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(end) = &self.end {
            return end.clone().map(|()| 0).map_err(io::Error::other);
        }

        let read = self.stream.read(buffer);
        match &read {
            Ok(0) if !buffer.is_empty() => self.end = Some(Ok(())),
            Ok(count) => self.append_to_copy(&buffer[..*count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => self.end = Some(Err(error.to_string())),
        }
        read
    }

    fn append_to_copy(&mut self, bytes: &[u8]) {
        self.bytes_read += bytes.len() as u64;
        self.copy.take_if(|copy| copy.seek(SeekFrom::End(0)).and_then(|_| copy.write_all(bytes)).is_err());
    }
}

#[test]
fn a_reader_that_runs_ahead_takes_nothing_from_another() {
    let spool = Spool::new(Box::new(&b"one stream"[..]));
    let (mut slow, mut start) = (spool.reader(), [0; 4]);
    slow.read_exact(&mut start).unwrap();

    assert_eq!(io::read_to_string(spool.reader()).unwrap(), "one stream");
    assert_eq!(io::read_to_string(slow).unwrap(), "stream");
}
