//! Opens a file or standard input as UTF-8 text. It undoes gzip and UTF-16, and recognises an archive by its first
//! bytes, so that the error can say what to do with it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::errors::{IsArchive, unreadable};
use crate::model::problem::Problem;

/// Opens a file, or standard input for `-`, and undoes gzip and UTF-16.
pub fn open(path: &Path) -> Result<Box<dyn Read>, Problem> {
    decoded(open_raw(path)?).map_err(unreadable)
}

/// The same, with the bytes as they are stored.
pub fn open_raw(path: &Path) -> Result<Box<dyn Read>, Problem> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin()));
    }
    let file = File::open(path).map_err(|error| match path.to_str() {
        Some(url) if url.contains("://") => {
            unreadable(error).hint("URLs are not fetched; pipe the file in and name it `-`")
        }
        _ => unreadable(error),
    })?;
    Ok(Box::new(file))
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Undoes gzip, and the encoding that a byte order mark names. Bytes that are not UTF-8 are left for the parser to locate.
pub fn decoded<'a>(bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut bytes = BufReader::with_capacity(HEAD_BYTES, gunzipped(bytes)?);
    reject_archive(bytes.fill_buf()?)?;

    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

fn gunzipped<'a>(mut bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    bytes.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    if start == GZIP_MAGIC {
        return Ok(Box::new(MultiGzDecoder::new(Cursor::new(start).chain(bytes))));
    }

    // The caller's first read has to return the whole head. We do not wait for a slow pipe to fill it, because an
    // archive arrives in large blocks.
    let mut bytes = BufReader::with_capacity(HEAD_BYTES, bytes);
    start.extend_from_slice(bytes.fill_buf()?);
    bytes.consume(bytes.buffer().len());
    Ok(Box::new(Cursor::new(start).chain(bytes)))
}

/// How much of a file's start is needed to find any of the signatures.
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

fn reject_archive(head: &[u8]) -> io::Result<()> {
    let found = SIGNATURES.iter().find(|(at, signature, _)| head.get(*at..at + signature.len()) == Some(signature));
    found.map_or(Ok(()), |(.., name)| Err(io::Error::other(IsArchive(name))))
}
