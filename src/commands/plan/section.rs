//! The parts of a plan, in the order in which a reviewer should read them.

use strum::IntoStaticStr;

/// The most harmful comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Section {
    Invalid,
    Conflicts,
    Deletes,
    /// Hand edits that will be lost.
    Undoes,
    /// The same for what other managers wrote.
    Overwrites,
    Restarts,
    /// The number of replicas changes.
    Scales,
    Creates,
    Changes,
    /// Fields that stay although the manifest lacks them.
    Keeps,
    Skips,
    /// Hooks.
    Runs,
}
