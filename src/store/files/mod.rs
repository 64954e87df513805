//! Reads objects from files, folders and pipes, in the forms in which people save and paste them.
//!
//! It works in three stages. `paths.rs` finds the files, and `decode.rs` turns their bytes into UTF-8. `split.rs` cuts
//! that text into one [`Document`](document::Document) per object, without parsing it. Each document is then parsed on
//! its own, so that parsing can use every core and one damaged object does not hide the rest.

mod decode;
pub mod document;
pub mod dump;
pub mod duplicates;
mod errors;
mod json_scan;
pub mod json_stream;
mod lists;
mod noise;
mod paths;
pub mod split;
mod stream;
pub mod yaml;
mod yaml_stream;

pub use self::decode::{decoded, is_stdin, name_of, open, open_raw};
pub use self::errors::{MAX_BYTES, as_utf8, at_line, too_large, unreadable};
pub use self::paths::{read_manifests, read_output, read_value, sorted_paths};
pub use self::split::objects;
