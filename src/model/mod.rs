//! The vocabulary that all other modules share: objects, paths, field sets, managedFields entries and schemas. Start
//! with `object`, `entry`, `field_set` and `path`.
//!
//! This is plain data. Nothing here reads a clock, a file or a socket.

#[cfg(test)]
pub mod arbitrary;
pub mod byte_set;
pub mod catalog;
pub mod change;
pub mod chart_file;
pub mod duration;
pub mod edit;
pub mod entry;
pub mod field_set;
pub mod globs;
pub mod labels;
pub mod lookup;
pub mod object;
pub mod object_json;
pub mod ownership;
pub mod patch;
pub mod path;
pub mod problem;
pub mod quantity;
pub mod references;
pub mod schema;
pub mod selector;
pub mod server_syntax;
pub mod shell;
pub mod short_path;
pub mod spelling;
pub mod value;
pub mod workload;

/// Gives a `name()` method to every enum that derives strum's `IntoStaticStr`. Flags and JSON use that name.
pub trait Named: Copy + Into<&'static str> {
    fn name(self) -> &'static str {
        self.into()
    }
}

impl<T: Copy + Into<&'static str>> Named for T {}
