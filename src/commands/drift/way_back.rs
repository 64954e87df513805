//! Whether `fix --revert` would work on an object, for the commands that end by suggesting it.
//!
//! The revert and the deployer's next run are played in the apply engine alone, so a command that only reads sends no
//! dry run. `fix` makes those.

use super::hand_edits::HandEdits;
use super::revert::{NoRevert, Revert};
use crate::apply::dry_run::NoDryRun;
use crate::model::path::Path;

#[derive(Clone)]
pub enum WayBack {
    /// It puts these fields back.
    Revert(Vec<Path>),
    /// The object was edited by hand, and `fix` needs its manifest.
    NeedsManifest,
    /// These fields cannot be put back. The reason is redacted.
    Refused {
        paths: Vec<Path>,
        reason: String,
    },
    NoHandEdits,
}

impl WayBack {
    pub fn of(edits: &HandEdits) -> Self {
        if edits.edits.is_empty() {
            return Self::NoHandEdits;
        }
        let refused =
            |reason| Self::Refused { paths: edits.edits.iter().map(|edit| edit.path().clone()).collect(), reason };

        if edits.may_be_meant_to_stay() {
            return refused("its chart may mean the live values to stay. If not, name it to `fix --revert`".into());
        }

        match Revert::play(edits, Err(NoDryRun::Offline)) {
            Ok(Some(revert)) if !revert.changes.is_empty() => {
                Self::Revert(revert.changes.into_iter().map(|change| change.path).collect())
            }
            Ok(_) => Self::NoHandEdits,
            Err(NoRevert::NoManifest) => Self::NeedsManifest,
            Err(obstacle) => refused(edits.context.builder().no_revert(&obstacle).message),
        }
    }
}
