//! The files that `-i` names, which can be read any number of times, even from a pipe.
//!
//! A stream that can be read only once, kept in a nameless temporary file so that it can be read again.
//!
//! Passes each saved object on once, however often the input has it. A Velero backup has every object twice.
//!
//! Copies that differ are different facts, and are all kept. Of equal ones the first is kept, although batches are
//! parsed on many threads: after parsing, each batch waits until the one before it has been checked.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::quality::FixedState;

use super::document::Document;
use super::sink::DocumentReceiver;
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::problem::Problem;

/// Waking three threads for each small document costs a tenth of the work on it.
const BATCH_BYTES: usize = 32 << 10;
/// The first documents go one by one, so that a few are still spread over all cores.
const SINGLE_DOCUMENTS: usize = 64;

pub struct Dump {
    parts: Vec<DumpPart>,
    recursive: bool,
}

struct DumpPart {
    path: PathBuf,
    /// Set for a pipe, once it is opened.
    spool: OnceLock<Option<Spool>>,
}

impl Dump {
    pub fn new(paths: &[PathBuf], recursive: bool) -> Self {
        let parts = paths.iter().map(|path| DumpPart { path: path.clone(), spool: OnceLock::new() });
        Self { parts: parts.collect(), recursive }
    }

    pub fn read(&self, emit: DocumentReceiver) -> ControlFlow<()> {
        self.parts.iter().try_for_each(|part| part.read(self.recursive, emit))
    }

    /// The same in batches, which leave out the copies of earlier objects.
    pub fn read_batches(&self, emit: &mut dyn FnMut(DocumentBatch) -> ControlFlow<()>) -> ControlFlow<()> {
        // A pipe may pause, and a document must not wait for the next.
        let has_pipe = self.parts.iter().any(|part| is_pipe(&part.path));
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

    /// Reads the files once more, for objects of one kind. What is damaged is for the first reading to report.
    pub fn search(&self, kind: &str, is_wanted: impl Fn(&Object) -> bool) -> Result<Vec<Object>, Problem> {
        if let Some(part) = self.parts.iter().find(|part| part.spool().is_some_and(|spool| !spool.can_be_reread())) {
            let name = super::name_of(&part.path);
            return Err(Problem::new(format!("{name} can be read only once, as no temporary file can be written")));
        }

        let mut found = Vec::new();
        _ = self.read(&mut |document| {
            if document.may_hold(kind) {
                let objects = document.parse().into_iter().flatten();
                found.extend(objects.filter(|object| object.id.kind == kind && is_wanted(object)));
            }
            ControlFlow::Continue(())
        });
        Ok(found)
    }
}

impl DumpPart {
    fn read(&self, recursive: bool, emit: DocumentReceiver) -> ControlFlow<()> {
        match self.spool() {
            Some(spool) => super::read_stream(&self.path, spool.reader(), emit),
            None => super::read(std::slice::from_ref(&self.path), recursive, emit),
        }
    }

    fn spool(&self) -> Option<&Spool> {
        self.spool.get_or_init(|| spool_of_pipe(&self.path)).as_ref()
    }
}

fn is_pipe(path: &Path) -> bool {
    super::is_stdin(path) || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

fn spool_of_pipe(path: &Path) -> Option<Spool> {
    if super::is_stdin(path) {
        return Some(Spool::new(Box::new(io::stdin())));
    }
    let pipe = is_pipe(path).then(|| File::open(path))?.ok()?;
    Some(Spool::new(Box::new(pipe)))
}

#[derive(Clone)]
pub struct Spool(Arc<Mutex<SpoolState>>);

struct SpoolState {
    stream: Box<dyn Read + Send>,
    /// Every reader has to meet the same end, whichever of them met it first.
    end: Option<Result<(), String>>,
    taken: u64,
    /// All that was taken from the stream. Without it, only one reader can go on.
    copy: Option<File>,
}

pub struct SpoolReader {
    spool: Spool,
    position: u64,
}

impl Spool {
    pub fn new(stream: Box<dyn Read + Send>) -> Self {
        Self(Arc::new(Mutex::new(SpoolState { stream, end: None, taken: 0, copy: tempfile::tempfile().ok() })))
    }

    /// Starts at the beginning. Readers do not disturb each other.
    pub fn reader(&self) -> SpoolReader {
        SpoolReader { spool: self.clone(), position: 0 }
    }

    pub fn can_be_reread(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).copy.is_some()
    }
}

impl Read for SpoolReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut state = self.spool.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count =
            if self.position < state.taken { state.reread(self.position, buffer)? } else { state.take(buffer)? };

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

    fn take(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(end) = &self.end {
            return end.clone().map(|()| 0).map_err(io::Error::other);
        }

        let read = self.stream.read(buffer);
        match &read {
            Ok(0) if !buffer.is_empty() => self.end = Some(Ok(())),
            Ok(count) => self.keep(&buffer[..*count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => self.end = Some(Err(error.to_string())),
        }
        read
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.taken += bytes.len() as u64;
        self.copy.take_if(|copy| copy.seek(SeekFrom::End(0)).and_then(|_| copy.write_all(bytes)).is_err());
    }
}

/// Hashes of the objects that were seen. Each is paired with a hash of its name, so a false match needs both to collide.
#[derive(Default)]
pub struct SeenObjects {
    contents: HashSet<[u64; 2]>,
    /// The stored states, by uid and resourceVersion, and the same with the API version in which each was saved.
    states: HashSet<[u64; 2]>,
    states_in_version: HashSet<[u64; 2]>,
}

struct Fingerprint {
    name: u64,
    content: u64,
    /// Without and with the API version. `None` unless a server has stored the object.
    state: Option<[u64; 2]>,
}

impl Fingerprint {
    fn of(object: &Object) -> Self {
        let entries =
            object.entries.iter().map(|entry| (&entry.owner.manager, entry.owner.time, hash_of_fields(&entry.fields)));
        let state = object.metadata("uid").zip(object.metadata("resourceVersion"));
        Self {
            name: hash((object.id.group(), &object.id.kind, &object.id.namespace, &object.id.name)),
            content: hash((&object.body, entries.collect::<Vec<_>>(), object.damage.len())),
            state: state.map(|state| [hash(state), hash((state, &object.id.api_version))]),
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

fn hash_of_fields(fields: &FieldSet) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    let (mut pending, mut step_text) = (vec![fields], String::new());
    while let Some(set) = pending.pop() {
        (set.is_member(), set.children().len()).hash(&mut hasher);
        for (step, child) in set.children() {
            step_text.clear();
            step.write(&mut step_text);
            step_text.hash(&mut hasher);
            pending.push(child);
        }
    }
    hasher.finish()
}

impl SeenObjects {
    /// False for a copy of an earlier object: one that is equal, or is the same stored state in another API version.
    pub fn is_first(&mut self, object: &Object) -> bool {
        self.insert(&Fingerprint::of(object))
    }

    fn insert(&mut self, &Fingerprint { name, content, state }: &Fingerprint) -> bool {
        if let Some([state, in_version]) = state {
            if !self.states.insert([name, state]) && !self.states_in_version.contains(&[name, in_version]) {
                return false;
            }
            self.states_in_version.insert([name, in_version]);
        }
        self.contents.insert([name, content])
    }
}

/// Makes batches in the order of the input.
#[derive(Default)]
pub struct BatchQueue {
    seen: Arc<Mutex<SeenObjects>>,
    last: Option<Receiver<()>>,
}

impl BatchQueue {
    pub fn batch(&mut self, documents: Vec<Document>) -> DocumentBatch {
        let (done, receiver) = channel();
        DocumentBatch { documents, seen: self.seen.clone(), previous: self.last.replace(receiver), _done: done }
    }
}

/// Documents that one thread parses. Batches have to be started, or dropped, in their order.
pub struct DocumentBatch {
    documents: Vec<Document>,
    seen: Arc<Mutex<SeenObjects>>,
    /// Nothing is ever sent: a batch lets the next one go on by being dropped.
    previous: Option<Receiver<()>>,
    _done: Sender<()>,
}

impl DocumentBatch {
    /// The wanted objects that no earlier document has, and what cannot be read.
    pub fn parse(self, is_wanted: impl Fn(&Object) -> bool) -> Vec<Result<Object, Problem>> {
        let mut objects: Vec<_> = self.documents.into_iter().flat_map(Document::parse).collect();
        objects.retain(|object| object.as_ref().map_or(true, &is_wanted));
        let fingerprints: Vec<_> = objects.iter().map(|object| object.as_ref().ok().map(Fingerprint::of)).collect();

        self.previous.iter().for_each(|previous| _ = previous.recv());
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let mut is_first = fingerprints.iter().map(|one| one.as_ref().is_none_or(|one| seen.insert(one)));
        objects.retain(|_| is_first.next().unwrap_or(true));
        objects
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
