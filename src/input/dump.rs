//! The files that `-i` names, which can be read any number of times, even from a pipe.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::files;
use super::sink::DocumentReceiver;
use super::spool::Spool;
use crate::model::object::Object;
use crate::model::problem::Problem;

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

    pub fn has_pipe(&self) -> bool {
        self.parts.iter().any(|part| is_pipe(&part.path))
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
