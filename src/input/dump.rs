//! The files that `-i` names, which can be read any number of times, even from a pipe.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::copies::{BatchQueue, DocumentBatch};
use super::files;
use super::sink::DocumentReceiver;
use super::spool::Spool;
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
            let name = files::name_of(&part.path);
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
            Some(spool) => files::read_stream(&self.path, spool.reader(), emit),
            None => files::read(std::slice::from_ref(&self.path), recursive, emit),
        }
    }

    fn spool(&self) -> Option<&Spool> {
        self.spool.get_or_init(|| spool_of_pipe(&self.path)).as_ref()
    }
}

fn is_pipe(path: &Path) -> bool {
    files::is_stdin(path) || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

fn spool_of_pipe(path: &Path) -> Option<Spool> {
    if files::is_stdin(path) {
        return Some(Spool::new(Box::new(io::stdin())));
    }
    let pipe = is_pipe(path).then(|| File::open(path))?.ok()?;
    Some(Spool::new(Box::new(pipe)))
}
