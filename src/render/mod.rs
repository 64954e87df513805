//! Reports to text. Every value passes through [`Privacy`], and every string through [`escape`].

pub mod escape;
mod flow;
pub mod json;
mod privacy;
pub mod script;
pub mod text;
pub mod yaml;

pub use self::privacy::Privacy;
