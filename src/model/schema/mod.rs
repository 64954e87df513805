//! What a schema says about a value: whether it is owned whole, how its items are named, how it is patched.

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
