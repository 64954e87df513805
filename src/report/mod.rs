//! What every format prints: owned, redacted and worded.
//!
//! A report holds no object. Its values and paths have passed [`ReportBuilder`], which is the only way from facts to a
//! report, so a renderer has nothing raw to reach.

mod builder;
pub mod command_line;
mod deployer_notes;
pub mod next_step;
pub mod note;
pub mod ownership_notes;
mod totals;
pub mod unread;

pub use self::builder::ReportBuilder;
pub use self::command_line::ClusterFlags;
pub use self::totals::Totals;
