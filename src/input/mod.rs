//! Bytes to objects: files as people save them, Helm releases, audit logs and pasted errors.
//!
//! A reader only cuts a stream into [`Document`](document::Document)s, one per object. Parsing them is separate, so that
//! it can run on every core and one damaged object does not hide the rest.

mod archives;
pub mod audit;
mod brackets;
pub mod chart;
pub mod config;
pub mod copies;
mod cursor;
mod decoding;
mod document;
pub mod dump;
mod faults;
pub mod files;
mod folders;
pub mod helm;
pub mod helm_revision;
mod json_stream;
mod limits;
mod lists;
mod noise;
pub mod pasted_error;
mod sink;
mod split;
mod spool;
mod unparsed;
mod wholeness;
mod yaml;
mod yaml_anchors;
mod yaml_lines;
mod yaml_places;
pub mod yaml_scalar;
mod yaml_stream;

pub use self::sink::DocumentReceiver;
pub use self::split::objects;
