//! Tells an archive from text by its first bytes, so that the error can say what to do with it.

use std::{fmt, io};

/// Enough for any of the signatures.
pub const HEAD_BYTES: usize = 512;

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

pub fn refuse(head: &[u8]) -> io::Result<()> {
    let found = SIGNATURES.iter().find(|(at, signature, _)| head.get(*at..at + signature.len()) == Some(signature));
    found.map_or(Ok(()), |(.., name)| Err(io::Error::other(IsArchive(name))))
}
