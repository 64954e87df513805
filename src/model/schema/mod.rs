//! What we need from a kind's OpenAPI schema: whether a value is owned as a whole or in parts, how list items are
//! identified, which defaults it has, and how a strategic merge patch treats it.
//!
//! `openapi` reduces a server's documents to a [`Table`] of [`Shape`]s. The table for built-in kinds is embedded. Other
//! code walks a table through [`Type`], in step with the value that it describes.

mod inferred;
mod naming;
pub mod openapi;
mod place;
mod shape;
mod table;

pub use self::inferred::Inferred;
pub use self::naming::{Group, Naming};
pub use self::place::{Grain, Type};
pub use self::shape::Shape;
pub use self::table::{LazyLines, Table, built_in_spelling};
