//! Bytes as UTF-8 text.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Undoes gzip, and the encoding that a byte order mark names. Bytes that are not UTF-8 are left for the parser to locate.
pub fn decoded<'a>(bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let bytes = unzipped(bytes)?;
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

fn unzipped<'a>(mut bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    bytes.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    let is_zipped = start == GZIP_MAGIC;

    let bytes = Cursor::new(start).chain(bytes);
    Ok(if is_zipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) })
}
