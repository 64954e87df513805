//! The ways to undo an event.

use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::release::ReleaseName;

#[derive(Clone)]
pub enum Undo {
    Rollout {
        to: u64,
        /// What later rollouts changed.
        also: Vec<Path>,
        is_paused: bool,
        /// The deployer that made the change, and will make it again.
        redeployer: Option<String>,
    },
    Release {
        release: ReleaseName,
        to: u64,
        later_revisions: usize,
        also: Vec<Identity>,
        has_hand_edits: bool,
    },
    /// The words of the steward's own command.
    Sync {
        command: Vec<String>,
        later_syncs: usize,
    },
    /// The steward would put the change back.
    AtSource,
    /// So would the controller of this owner.
    AtOwner(String),
}
