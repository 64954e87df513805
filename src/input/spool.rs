//! A stream that can be read only once, kept in a nameless temporary file so that it can be read again.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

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

#[test]
fn a_reader_that_runs_ahead_takes_nothing_from_another() {
    let spool = Spool::new(Box::new(&b"one stream"[..]));
    let (mut slow, mut start) = (spool.reader(), [0; 4]);
    slow.read_exact(&mut start).unwrap();

    assert_eq!(io::read_to_string(spool.reader()).unwrap(), "one stream");
    assert_eq!(io::read_to_string(slow).unwrap(), "stream");
}
