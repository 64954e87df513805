//! Bytes as UTF-8 text.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::archives;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Undoes gzip, and the encoding that a byte order mark names. Bytes that are not UTF-8 are left for the parser to locate.
pub fn decoded<'a>(bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut bytes = BufReader::with_capacity(archives::HEAD_BYTES, unzipped(bytes)?);
    archives::refuse(bytes.fill_buf()?)?;

    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

fn unzipped<'a>(mut bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    bytes.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    if start == GZIP_MAGIC {
        return Ok(Box::new(MultiGzDecoder::new(Cursor::new(start).chain(bytes))));
    }

    // The first read has to give the whole head. A slow pipe is not waited for: an archive comes in blocks.
    let mut bytes = BufReader::with_capacity(archives::HEAD_BYTES, bytes);
    start.extend_from_slice(bytes.fill_buf()?);
    bytes.consume(bytes.buffer().len());
    Ok(Box::new(Cursor::new(start).chain(bytes)))
}
