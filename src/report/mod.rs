//! The parts of a report that commands share.
//!
//! A command's analysis produces facts about an object. [`ReportBuilder`] turns them into a report: it redacts their
//! values and paths, and puts notes, rejections and next steps into words. A report holds no object, so a format has
//! nothing unredacted within reach.

mod builder;
pub mod command_line;
pub mod data_loss;
mod deployer;
pub mod next_step;
pub mod note;
pub mod note_text;
pub mod ownership_notes;
mod rejection;
pub mod release;
mod totals;
pub mod unread;

pub use self::builder::ReportBuilder;
pub use self::command_line::ClusterFlags;
pub use self::totals::Totals;
